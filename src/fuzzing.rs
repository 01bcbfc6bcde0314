//! What the fuzzer drives: each reader, and all that looks at its result short of the solver.

use crate::codegen::Costs;
use crate::discover::Workload;
use crate::error::Error;
use crate::kernel::{Analysis, Side};
use crate::program::{Program, Routine};
use crate::region::Cutter;
use crate::rule::RuleSet;
use crate::source::Source;
use crate::target::Target;
use crate::term::Terms;
use crate::verify::{self, specify};

/// Reads `text` as a file with this extension. It may fail, but must not panic.
pub fn read_as(extension: &str, text: &str) -> Result<(), Error> {
    let source = Source::new(format!("input.{extension}"), text);
    let chips: &[&str] = match extension {
        "ll" => &["gfx1100", "sm_90"],
        "s" => &["gfx900", "gfx1100"],
        "ptx" => &["sm_90"],
        "rules" => return read_rules(&source),
        "toml" => {
            let costs = Costs::new(Target::new("gfx900", None)?, Some(&source), Costs::DEFAULT_PRESSURE_WEIGHT);
            return Workload::parse(&source).map(drop).or(costs.map(drop));
        }
        _ => return Err(Error::new(format!("there is no reader for .{extension}"))),
    };
    chips.iter().map(|chip| read_program(&source, Target::new(chip, None)?)).reduce(Result::or).unwrap_or(Ok(()))
}

fn read_rules(source: &Source) -> Result<(), Error> {
    let mut rules = RuleSet::default();
    rules.add_source(source)?;
    rules.rewrites.iter().for_each(|rule| drop(rule.claim(&mut Terms::new(32))));
    Ok(())
}

fn read_program(source: &Source, target: Target) -> Result<(), Error> {
    let program = Program::read(source, target)?;
    for (routine, kernel) in program.routines().into_iter().zip(program.lift(target, Side::Source)) {
        let terms = &mut Terms::new(target.lanes());
        match routine {
            Routine::Ir(module, it) => drop(specify(module, it, target)),
            Routine::Gcn(it) => drop(verify::gcn::claim_equal(terms, it, it, &[], false)),
            Routine::Ptx(it) => drop(verify::ptx::claim_equal(terms, it, it)),
        }
        Cutter::new(Analysis::new(&kernel)).regions();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A fuzzer whose inputs never got past the first check would find nothing.
    #[test]
    fn each_reader_takes_a_seed_and_refuses_noise() {
        for path in [
            "benches/corpus/carry.ll",
            "benches/corpus/reference/gfx900.s",
            "benches/corpus/reference/sm_90.ptx",
            "rewrites/algebra/carry.rules",
            "benches/workloads/bool.toml",
            "costs/gcn.toml",
        ] {
            let (extension, seed) = (path.rsplit('.').next().unwrap(), std::fs::read_to_string(path).unwrap());
            read_as(extension, &seed).unwrap();
            assert!(read_as(extension, &format!("{seed}\n/* (")).is_err(), "{path}");
        }
    }
}
