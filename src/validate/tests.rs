use crate::{Source, Target, VerifyOptions, verify};

/// `wrap` makes a module of a case's code.
fn check_edits(cases: &str, name: &str, chip: &str, wrap: impl Fn(&str) -> String) {
    let target = Target::new(chip, None).unwrap();
    let is_wrong = |case: &&str| {
        let [_, old, new, code] = case.splitn(4, '\n').collect::<Vec<_>>()[..] else { panic!("{case}") };
        let [old, new] = [old, new].map(|edit| edit["; -".len()..].trim().replace(" / ", "\n"));
        let code = code.replace("\n  ", "\n");
        assert!(code.contains(&old), "{case}");
        let [source, candidate] = [&code, &code.replacen(&old, &new, 1)].map(|text| Source::new(name, &wrap(text)));
        let report = verify(&source, &candidate, target, &VerifyOptions::default()).unwrap();
        let is_right = case.starts_with(&format!("{}:", report.findings()[0].outcome()));
        (!is_right).then(|| println!("{case}{report}")).is_some()
    };
    assert_eq!(cases.split("\n;; ").skip(1).filter(is_wrong).count(), 0);
}

#[test]
fn each_edit_of_ir_gets_its_verdict() {
    check_edits(include_str!("../../verify/cases/whole/edits.ll"), "case.ll", "gfx1100", str::to_owned);
    check_edits(include_str!("../../verify/cases/whole/edits_nvptx.ll"), "case.ll", "sm_90", str::to_owned);
}

#[test]
fn each_edit_of_ptx_gets_its_verdict() {
    let wrap = |code: &str| {
        format!(
            ".version 8.3\n.target sm_90\n.entry f(.param .b64 p) {{\n.reg .b32 %r<9>; .reg .b64 %p, %d; .reg .pred %q;\n\
             ld.param.b64 %p, [p]; ld.u32 %r0, [%p]; ld.u32 %r1, [%p+4];\n{code}\nret;\n}}\n"
        )
    };
    check_edits(include_str!("../../verify/cases/whole/edits.ptx"), "case.ptx", "sm_90", wrap);
}
