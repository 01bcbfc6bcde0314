//! Translation validation: llc compiles generated functions, and lanefold checks the code. A
//! refutation is a fault of the model unless it is one of llc's known miscompiles.
//!
//! `LANEFOLD_VALIDATE` is the number of functions, and `LANEFOLD_VALIDATE_FROM` the first seed.

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::generator::{Generated, Profile, module};
use super::translation_faults::known_fault;
use crate::target::Machine;
use crate::toolchain::Tool;
use crate::{Error, Finding, Outcome, Source, Target, VerifyOptions, verify};

const MAX_BATCH: u64 = 50;

/// One way to run llc.
#[derive(Clone, Copy)]
pub struct Compiler {
    pub target: Target,
    pub global_isel: bool,
    /// The last part of AMD's triple.
    pub system: &'static str,
}

impl Compiler {
    /// NVPTX has one selector only, and llc 22 does not know sm_107.
    fn all() -> Vec<Compiler> {
        let both = Target::distinct()
            .flat_map(|target| [false, true].map(|global_isel| Compiler { target, global_isel, system: "unknown" }));
        both.filter(|compiler| compiler.is_amd() || !compiler.global_isel && compiler.target.name() != "sm_107")
            .collect()
    }

    /// A chip of each generation and one of NVIDIA's, with the systems in turn.
    pub fn for_kernels() -> Vec<Compiler> {
        let chips = ["gfx803", "gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1200", "sm_90"];
        let is_chosen = |compiler: &Compiler| {
            chips.contains(&compiler.target.name()) && Target::new(compiler.target.name(), None) == Ok(compiler.target)
        };
        let systems = ["amdhsa", "amdpal", "amdhsa"].into_iter().cycle();
        Compiler::all()
            .into_iter()
            .filter(is_chosen)
            .zip(systems)
            .map(|(compiler, system)| Compiler { system, ..compiler })
            .collect()
    }

    pub fn is_amd(self) -> bool {
        matches!(self.target.0, Machine::Gcn(_))
    }

    pub fn flags(self) -> String {
        let Compiler { target, global_isel, system } = self;
        let selector = if global_isel { " -global-isel" } else { "" };
        match target.0 {
            Machine::Gcn(_) => {
                format!("-mtriple=amdgcn-amd-{system} -mcpu={target} -mattr=+wavefrontsize{}{selector}", target.lanes())
            }
            Machine::Ptx(_) => format!("-mtriple=nvptx64 -mcpu={target}"),
        }
    }

    pub fn compile(self, ir: &str, more_flags: &str) -> Result<String, Error> {
        Tool::new("llc-22").run(self.flags().split(' ').chain(more_flags.split_whitespace()), ir)
    }

    pub fn verify(self, ir: &str, code: &str) -> Vec<Finding> {
        let (ir, code) = (Source::new("generated.ll", ir), Source::new("llc.s", code));
        verify(&ir, &code, self.target, &VerifyOptions::default()).unwrap().findings().to_vec()
    }

    /// Splits the batch until the functions that llc cannot compile stand alone.
    fn validate(self, functions: &[Generated]) -> Vec<Class> {
        let ir = module(functions);
        match (self.compile(&ir, ""), functions) {
            (Ok(code), _) => functions
                .iter()
                .zip_eq(self.verify(&ir, &code))
                .map(|(function, finding)| self.judge(function, finding))
                .collect(),
            (Err(error), [_]) => {
                println!("=== llc-22 {} fails: {:.300}", self.flags(), error.to_string());
                vec![Class::NotCompiled]
            }
            (Err(error), _) => {
                let parts = split(functions, &error, |function, name| function.text.contains(&format!("@{name}(")));
                parts.into_iter().flat_map(|part| self.validate(part)).collect()
            }
        }
    }

    fn judge(self, function: &Generated, finding: Finding) -> Class {
        let class = match finding.outcome() {
            Outcome::Refuted | Outcome::Invalid => {
                known_fault(self, &function.text).map_or(Class::Unexplained, Class::Miscompiled)
            }
            _ => Class::of_unrefuted(&finding),
        };
        if matches!(class, Class::Unknown | Class::Unexplained) {
            println!("=== llc-22 {}\n{}{finding}\n", self.flags(), function.text);
        }
        class
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    Proven,
    Bounded,
    /// By the known fault of this name.
    Miscompiled(&'static str),
    /// Unknown, as llc emitted a form that AMD's manuals forbid and whose effect is unconfirmed.
    Unconfirmed,
    Unknown,
    Unexplained,
    /// llc crashed or gave up.
    NotCompiled,
}

impl Class {
    pub fn of_unrefuted(finding: &Finding) -> Class {
        match finding.outcome() {
            Outcome::Proven => Class::Proven,
            Outcome::Bounded => Class::Bounded,
            _ if finding.to_string().contains("is unconfirmed") => Class::Unconfirmed,
            _ => Class::Unknown,
        }
    }
}

/// The parts of a batch on which llc failed: the function that it names and those around it, or else two halves.
pub fn split<'a, T>(batch: &'a [T], error: &Error, is_named: impl Fn(&T, &str) -> bool) -> Vec<&'a [T]> {
    let message = error.to_string();
    let name = message.split_once("(in function: ").and_then(|(_, rest)| rest.split_once(')'));
    match name.and_then(|(name, _)| batch.iter().position(|each| is_named(each, name))) {
        Some(at) => [&batch[..at], &batch[at..=at], &batch[at + 1..]].into_iter().filter(|it| !it.is_empty()).collect(),
        None => batch.chunks(batch.len().div_ceil(2)).collect(),
    }
}

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

#[test]
fn what_llc_compiles_is_proven() {
    let compilers = Compiler::all();
    let (count, first) =
        (setting("LANEFOLD_VALIDATE", 2 * compilers.len() as u64), setting("LANEFOLD_VALIDATE_FROM", 0));
    let seeds: Vec<u64> = (first..first + count).collect();
    let batches = seeds.par_chunks(count.div_ceil(compilers.len() as u64).min(MAX_BATCH) as usize);
    let validate = |(index, seeds): (usize, &[u64])| {
        let compiler = compilers[index % compilers.len()];
        let ballots = compiler.is_amd().then_some(compiler.target.lanes());
        let profile = Profile { uniform: compiler.is_amd(), ballots, everything: false };
        compiler.validate(&seeds.iter().map(|&seed| Generated::new(seed, profile)).collect_vec())
    };
    let cases: Vec<Class> = batches.enumerate().flat_map_iter(validate).collect();

    let counts: BTreeMap<Class, usize> = cases.iter().copied().counts().into_iter().collect();
    println!("{count} functions from seed {first}, {} ways to run llc: {counts:?}", compilers.len());
    let count_of = |class| counts.get(&class).copied().unwrap_or(0);
    assert_eq!(count_of(Class::Unexplained), 0, "refuted or invalid, and not by a known fault");
    // A small run cannot measure so low a rate.
    assert!(count_of(Class::Unknown) <= (cases.len() / 200).max(3), "over 0.5% have no verdict for another reason");
    assert!(count_of(Class::NotCompiled) <= (cases.len() / 20).max(8), "llc fails on over 5%");
}
