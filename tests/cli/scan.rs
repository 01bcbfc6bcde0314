//! `lanefold scan`.

use std::fs::read_to_string;

use itertools::Itertools;
use serde_json::Value;

use super::ptx_kernels::sums;
use super::{Folder, Run};

/// Two loops with the same missed carry, which is on line 3.
const SOURCE: &str = "typedef unsigned u32;
static void add(u32 *s, u32 a, u32 b, u32 c, u32 d) {
  u32 low = a + b, carry = (a & b | (a | b) & ~low) >> 31; s[0] = low, s[1] = c + d + carry;
}
void first(u32 *s, u32 n) { _Pragma(\"nounroll\") for (; n; n--, s += 4) add(s, s[0], s[1], s[2], s[3]); }
void second(u32 *s, u32 n) { _Pragma(\"nounroll\") for (; n; n--, s += 8) add(s, s[0], s[1], s[2], s[3]); }
";

fn compiled(flags: &str) -> Folder {
    let folder = Folder::new();
    folder.write("add.c", SOURCE).tool(&format!("clang-22 -nogpulib -O2 -g -S -fno-slp-vectorize {flags} add.c"));
    folder
}

fn json(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&folder.lanefold(&format!("scan {arguments} --json")).expect(0, "findings").stdout).unwrap()
}

fn field<'a>(list: &'a Value, pointer: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap()).collect()
}

#[test]
fn each_language_merges_shapes_and_finds_source_lines() {
    let (amd, nvidia) =
        ("--target=amdgcn-amd-amdhsa -mcpu=gfx900", "--target=nvptx64 -march=sm_90 --cuda-feature=+ptx83");
    let cases = [
        (format!("{amd} -emit-llvm"), "add.ll", "gfx900", "llc"),
        (format!("{amd} -emit-llvm"), "add.ll", "gfx900 --no-tools", "estimate"),
        (amd.to_owned(), "add.s", "gfx900", "assembly"),
        (format!("{nvidia} -emit-llvm"), "add.ll", "sm_90 --llc llc-22 --ptxas ptxas", "llc-and-ptxas"),
        (nvidia.to_owned(), "add.s", "sm_90", "ptxas"),
    ];
    for (flags, file, target, measure) in cases {
        let folder = compiled(&flags);
        let scan = json(&folder, &format!("{file} --target {target}"));
        let first = &scan["findings"][0];
        assert_eq!((&scan["version"], &first["measure"]), (&1.into(), &measure.into()), "{scan:#}");
        assert_eq!(field(&first["sites"], "/function"), ["first", "second"], "{scan:#}");
        assert_eq!(field(&first["sites"], "/source/line"), [3, 3], "{scan:#}");
        assert_eq!(field(&first["sites"], "/source/file"), ["add.c", "add.c"]);
        let [before, after] = ["before", "after"].map(|side| first[side]["instructions"].as_u64().unwrap());
        assert_eq!(first["total"], 2 * (before - after));

        folder.write(file, first["reproducer"].as_str().unwrap());
        let again = json(&folder, &format!("{file} --target {target}"));
        assert!(again["saving"].as_u64() > Some(0), "{first:#} {again:#}");
    }
}

#[test]
fn findings_are_ranked_across_files_on_any_number_of_threads() {
    let folder = Folder::new();
    let other = sums(&["g"]).replace("add.u32 %t3", "xor.b32 %t3");
    folder.write("a.ptx", other).write("b.ptx", sums(&["f", "h"])).write("c.ptx", sums(&["k"]));
    let scan = json(&folder, "a.ptx b.ptx c.ptx --target sm_90 -j 1");
    assert_eq!(scan, json(&folder, "a.ptx b.ptx c.ptx --target sm_90 -j 3"));
    assert_eq!(field(&scan["findings"], "/sites/0/function"), ["f", "g"]);
    assert_eq!(field(&scan["findings"][0]["sites"], "/file"), ["b.ptx", "b.ptx", "c.ptx"]);
    folder.lanefold("scan b.ptx --target sm_90 --function h").expect(0, "= 1 x").expect(0, "in h").expect(0, "addc");
}

#[test]
fn amd_regions_keep_what_is_read_later_and_stop_where_exec_changes() {
    let folder = Folder::new();
    let saving = |between: &str, after: &str| {
        let code = format!(
            "f:\nv_xor_b32 v2, v0, v1\n{between}\nv_xor_b32 v3, v2, v0\nv_add_u32 v3, v3, v0\n\
             global_store_dword v[4:5], v3, off\n{after}\ns_endpgm\n"
        );
        json(folder.write("f.s", code), "f.s --target gfx900")["saving"].as_u64().unwrap()
    };
    let store = "global_store_dword v[4:5], v2, off";
    assert_eq!(saving("s_waitcnt vmcnt(0)", ""), 2);
    assert_eq!(saving("s_and_saveexec_b64 s[0:1], vcc", ""), 1, "v_xad_u32 does the rest");
    assert_eq!(saving("", &format!("v_mov_b32 v2, 0\n{store}")), 2);
    // Lanes that were switched off still hold the first value.
    let masked = format!("s_and_saveexec_b64 s[0:1], vcc\nv_mov_b32 v2, 0\ns_mov_b64 exec, s[0:1]\n{store}");
    assert!(saving("", &masked) < 2);
    assert!(saving("", &format!("s_cbranch_scc1 .L1\ns_endpgm\n.L1:\n{store}")) < 2);
}

#[test]
fn bad_input_and_missing_verdicts_are_reported() {
    let folder = Folder::new();
    let mixed = super::ptx_kernels::function("f", "\nsub.cc.u32 %s0, %a0, %b0;\naddc.u32 %s1, %a1, %b1;\n");
    folder.write("sum.ptx", sums(&["f"])).write("mixed.ptx", mixed).write("none.ll", "declare void @f()");
    folder.lanefold("scan none.ll --target sm_90").expect(0, "regions: 0");
    folder.lanefold("scan mixed.ptx --target sm_90").expect(3, "unconfirmed");
    folder.lanefold("scan sum.ptx gone.ptx --target sm_90").expect(2, "gone.ptx");
    folder.lanefold("scan sum.ptx --target gfx900").expect(2, "this is PTX");
    folder.lanefold("scan sum.ptx --target sm_90 --llc llc-22").expect(2, "--llc");
    folder.lanefold("scan sum.ptx --target sm_90 --function g").expect(2, "no function is called `g`");
    folder.lanefold("scan sum.ptx --target sm_90 --html no/folder.html").expect(2, "no/folder.html");
}

/// Opens `page` in a frame, and gives what `expression` makes of its document `d` and its window `w`.
#[cfg(unix)]
fn in_browser(folder: &Folder, page: &str, expression: &str) -> Value {
    let probe = format!(
        "<!doctype html><meta charset=utf-8><body><script>function probe(w) {{ const d = w.document;\n\
         document.body.textContent = 'RESULT' + encodeURIComponent(JSON.stringify({expression})) + '=END'; }}</script>\n\
         <iframe src='{page}' width=400 onload='probe(this.contentWindow)'></iframe>"
    );
    folder.write("probe.html", probe);
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom";
    let mut chromium = assert_cmd::Command::new("chromium");
    chromium
        .args(flags.split_whitespace())
        .arg(format!("--user-data-dir={}", folder.0.path().join("profile").display()));
    // Chromium does not start as root with its sandbox.
    chromium.args((folder.tool("id -u").trim() == "0").then_some("--no-sandbox"));
    let run = Run::of(chromium.arg(folder.0.path().join("probe.html")).timeout(std::time::Duration::from_secs(120)));
    let encoded = run.stdout.split_once("<body>RESULT").and_then(|(_, rest)| rest.split_once("=END"));
    let mut parts = encoded.unwrap_or_else(|| panic!("{run:?}")).0.split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    for part in parts {
        bytes.extend([u8::from_str_radix(&part[..2], 16).unwrap()].into_iter().chain(part[2..].bytes()));
    }
    serde_json::from_slice(&bytes).unwrap()
}

#[cfg(unix)]
#[test]
fn a_browser_shows_names_as_text() {
    let folder = compiled("--target=amdgcn-amd-amdhsa -mcpu=gfx900 -emit-llvm");
    let (function, file) = ("</pre><script>document.title='x'</script>&amp;{{7*7}}ü", "<img\"src=x'onerror=1>.ll");
    let ir = read_to_string(folder.0.path().join("add.ll")).unwrap();
    folder.write(file, ir.replace("@first", &format!("@\"{function}\"")).replace("\"add.c\"", "\"<i>add.c\""));
    folder.lanefold(&format!("scan {file} --target gfx900 --html page.html")).expect(0, "findings: 1");
    let scan = json(&folder, &format!("{file} --target gfx900"));

    let texts = |selector| format!("[...d.querySelectorAll('{selector}')].map(it => it.textContent)");
    let questions = [
        texts("li .function"),
        texts("header bdi"),
        texts("li b"),
        texts("script, img, i, link"),
        texts(".after pre"),
        "d.title".to_owned(),
        "[...d.links].map(link => d.querySelector(link.hash).tagName)".to_owned(),
        "d.documentElement.scrollWidth <= w.innerWidth".to_owned(),
        "w.performance.getEntriesByType('resource').length".to_owned(),
    ];
    let wanted = serde_json::json!([
        [function, "second"],
        [file],
        ["<i>add.c:3", "<i>add.c:3"],
        [],
        [scan["findings"][0]["after"]["code"]],
        "lanefold scan for gfx900",
        ["SECTION"],
        true,
        0,
    ]);
    assert_eq!(in_browser(&folder, "page.html", &format!("[{}]", questions.iter().join(", "))), wanted);
}
