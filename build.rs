//! The rule files are built into the binary, so a change to any of them needs a rebuild.

fn main() {
    println!("cargo::rerun-if-changed=rewrites");
}
