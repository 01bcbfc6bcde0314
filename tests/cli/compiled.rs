//! `lanefold verify` on a compiler's code for whole kernels. The cases are in `verify/cases/compiled`.

use std::fs;

use itertools::Itertools;

use crate::{Folder, project};

/// One statement a line, with single spaces and no comments.
fn plain(code: &str, comment: &str) -> String {
    let lines = code.lines().map(|line| line.split(comment).next().unwrap().split_whitespace().join(" "));
    lines.filter(|line| !line.is_empty()).join("\n")
}

#[test]
fn llc_s_code_is_proven_and_each_edit_gets_its_verdict() {
    let cases = project("verify/cases/compiled");
    let edits = fs::read_to_string(cases.join("edits.txt")).unwrap();
    let (mut count, mut wrong) = (0, Vec::new());
    for section in edits.split("\n== ").skip(1) {
        let mut lines = section.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let (file, triple, target) = lines.next().unwrap().split(' ').collect_tuple().unwrap();
        let folder = Folder::new();
        folder.write("a.ll", fs::read(cases.join(file)).unwrap());
        let code = folder.tool(&format!("llc-22 -mtriple={triple} -mcpu={target} a.ll -o -"));
        folder.write("a.s", &code).lanefold(&format!("verify a.ll a.s -t {target}")).expect(0, "proven");

        let code = plain(&code, if triple.starts_with("amdgcn") { ";" } else { "//" });
        for line in lines {
            let (function, verdict, old, new) = line.split(" | ").collect_tuple().unwrap();
            let [old, new] = [old, new].map(|text| text.replace(" / ", "\n"));
            let start = [format!("\n{function}:"), format!(" {function}(")].iter().find_map(|label| code.find(label));
            let (before, rest) = code.split_at(start.unwrap());
            assert!(rest.contains(&old), "{line}");
            folder.write("b.s", format!("{before}{}", rest.replacen(&old, &new, 1)));
            let run = folder.lanefold(&format!("verify a.ll b.s -t {target} --function {function}"));
            if !run.stdout.starts_with(&format!("{function}: {verdict}")) {
                wrong.push(format!("{line}\n{}{}", run.stdout, run.stderr));
            }
            count += 1;
        }
    }
    assert!(count > 20 && wrong.is_empty(), "{}", wrong.join("\n"));
}
