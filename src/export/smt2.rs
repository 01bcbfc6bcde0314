//! `smt2`: each proof obligation as a script that any solver can check.

use super::text::one_line;
use super::{File, Subject};
use crate::prove::smt2;
use crate::target::Target;
use crate::term::Terms;
use crate::verify::{peephole_obligation, tile_obligations};

/// One file, or one for each value of an instruction's table.
pub fn files(subject: Subject, id: &str, target: Target) -> Result<Vec<File>, String> {
    let (title, obligations) = match subject {
        Subject::Tile(tile) => (format!("{} on {target}", tile.name), tile_obligations(tile, target)?),
        Subject::Peephole(rule) => (rule.to_string(), vec![peephole_obligation(rule)?]),
        Subject::Rewrite(rule) => {
            let mut terms = Terms::new(target.lanes());
            let claim = rule.claim(&mut terms);
            (rule.to_string(), vec![(terms, claim)])
        }
    };
    let header =
        format!("; {}\n; {}: unsat means that it holds.\n", one_line(&title), one_line(&subject.origin().to_string()));
    let is_single = obligations.len() == 1;
    let file = |(table, (mut terms, claim))| {
        let name = if is_single { format!("{id}.smt2") } else { format!("{id}.{table:02x}.smt2") };
        File::new(name, header.clone() + &smt2(&mut terms, &claim))
    };
    Ok(obligations.into_iter().enumerate().map(file).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::export::tests::rewrite;
    use crate::toolchain::Tool;

    #[test]
    fn a_second_solver_tells_a_true_rule_from_a_broken_one() {
        for (test, answer) in [("ult", "unsat"), ("ule", "sat")] {
            let rule = rewrite(&format!("({test} (add ?a ?b) ?a) (carry ?a ?b false)"));
            let files = files(Subject::Rewrite(&rule), "rule", Target::new("gfx900", None).unwrap()).unwrap();
            assert_eq!(Tool::new("cvc5").run(["--lang=smt2"], &files[0].text).unwrap().trim(), answer);
        }
    }
}
