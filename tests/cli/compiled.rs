//! `lanefold verify` on a compiler's code for whole kernels. The cases are in `verify/cases/compiled`.

use std::fs;

use itertools::Itertools;

use crate::{Folder, project};

/// One statement a line, with single spaces and no comments. Metadata keeps its indentation.
fn plain(code: &str, comment: &str) -> String {
    let line = |line: &str| {
        let indentation = &line[..line.len() - line.trim_start_matches(' ').len()];
        indentation.to_owned() + &line.split(comment).next().unwrap().split_whitespace().join(" ")
    };
    code.lines().map(line).filter(|line| !line.trim().is_empty()).join("\n")
}

#[test]
fn llc_s_code_is_proven_and_each_edit_gets_its_verdict() {
    let cases = project("verify/cases/compiled");
    let edits = fs::read_to_string(cases.join("edits.txt")).unwrap();
    let (mut count, mut wrong) = (0, Vec::new());
    for section in edits.split("\n== ").skip(1) {
        let mut lines = section.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let mut words = lines.next().unwrap().split(' ');
        let ((file, triple, target), options) = (words.next_tuple().unwrap(), words.join(" "));
        let (folder, source) = (Folder::new(), if options.is_empty() { "a.ll" } else { "a.s" });
        folder.write("a.ll", fs::read(cases.join(file)).unwrap());
        let code = folder.tool(&format!("llc-22 -mtriple={triple} -mcpu={target} a.ll -o -"));
        let run = folder.write("a.s", &code).lanefold(&format!("verify {source} a.s -t {target} {options}"));
        wrong.extend(
            run.stdout
                .lines()
                .filter(|line| !line.ends_with(": proven"))
                .map(|line| format!("{target} {options}: {line}")),
        );
        assert!(!run.stdout.is_empty(), "{}", run.stderr);
        let code = plain(&code, if triple.starts_with("amdgcn") { ";" } else { "//" });
        for line in lines {
            let (function, verdict, old, new) = line.split(" | ").collect_tuple().unwrap();
            let [old, new] = [old, new].map(|text| text.replace(" / ", "\n"));
            let start = [format!("\n{function}:"), format!(" {function}(")].iter().find_map(|label| code.find(label));
            let (before, rest) = code.split_at(start.unwrap());
            assert!(rest.contains(&old), "{line}");
            folder.write("b.s", format!("{before}{}", rest.replacen(&old, &new, 1)));
            let run = folder.lanefold(&format!("verify {source} b.s -t {target} --function {function} {options}"));
            let (verdict, reason) = verdict.split_once(": ").unwrap_or((verdict, ""));
            if !run.stdout.starts_with(&format!("{function}: {verdict}")) || !run.stdout.contains(reason) {
                wrong.push(format!("{line}\n{}{}", run.stdout, run.stderr));
            }
            count += 1;
        }
    }
    assert!(count > 20 && wrong.is_empty(), "{}", wrong.join("\n"));
}
