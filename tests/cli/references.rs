//! The reference sequences, which results are measured against, are right.

use std::fs;

use lanefold::{Outcome, Source, Target, VerifyOptions, verify};

use crate::project;

#[test]
fn every_reference_sequence_is_proven() {
    let paths = fs::read_dir(project("benches/corpus")).unwrap().map(|entry| entry.unwrap().path());
    let corpus = paths.filter(|path| path.is_file()).filter(|path| path.extension().is_some_and(|end| end == "ll"));
    let corpus: Vec<Source> = corpus.map(|path| Source::new("corpus.ll", &fs::read_to_string(path).unwrap())).collect();
    for (target, file, each_has) in
        [("gfx900", "gfx900.s", ":\n"), ("gfx1100", "gfx1100.s", ":\n"), ("sm_90", "sm_90.ptx", ".func ")]
    {
        let text = fs::read_to_string(project("benches/corpus/reference").join(file)).unwrap();
        let (reference, target) = (Source::new(file, &text), Target::new(target, None).unwrap());
        let mut proven = 0;
        for source in &corpus {
            let report = verify(source, &reference, target, &VerifyOptions::default()).unwrap();
            for finding in report.findings().iter().filter(|finding| finding.outcome() != Outcome::Skipped) {
                assert_eq!(finding.outcome(), Outcome::Proven, "{file}: {:?}", finding.name());
                proven += 1;
            }
        }
        assert_eq!(proven, text.matches(each_has).count(), "{file} has sequences that were not checked");
    }
}
