//! The rule files and benchmark suites are built into the binary, so a change to any of them needs a rebuild.

fn main() {
    println!("cargo::rerun-if-changed=rewrites");
    println!("cargo::rerun-if-changed=benches");
}
