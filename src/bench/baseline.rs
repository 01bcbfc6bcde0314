//! Counts lanefold's code and the compilers' with the same outside tools.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::function::Attempt;
use super::results::{Row, Size};
use super::suite::Unit;
use super::tools::{Tools, chip};
use crate::codegen;
use crate::error::Error;
use crate::rule::Family;
use crate::target::{Target, ptx};
use crate::toolchain::{Costs, Measure, Mode, Toolchain};

/// The functions of one module.
#[derive(Default)]
pub struct Sizes {
    by_symbol: BTreeMap<String, Size>,
}

impl Sizes {
    fn new(costs: Costs, cycles: &BTreeMap<String, u32>) -> Sizes {
        let size = |(name, cost)| {
            let cycles = cycles.get(&name).copied();
            (name, Size { cost, cycles })
        };
        Sizes { by_symbol: costs.into_iter().map(size).collect() }
    }

    /// Of proven functions.
    pub fn of_lanefold(texts: &[String], target: Target, toolchain: &Toolchain) -> Result<Sizes, Error> {
        if texts.is_empty() {
            return Ok(Sizes::default());
        }
        Sizes::of_code(&codegen::module_text(target, texts), target, toolchain, Measure::Inlined)
    }

    fn of_code(code: &str, target: Target, toolchain: &Toolchain, measure: Measure) -> Result<Sizes, Error> {
        let chip = chip(target);
        // One pass through a whole routine, with its loops and branches, would mean nothing.
        let is_timed = !chip.is_nvidia() && measure == Measure::Inlined;
        let cycles = if is_timed { toolchain.llvm.cycles(code, chip)? } else { BTreeMap::new() };
        Ok(Sizes::new(toolchain.costs(code, chip, measure)?, &cycles))
    }

    fn of_ir(ir: &str, target: Target, mode: Mode, toolchain: &Toolchain, measure: Measure) -> Result<Sizes, Error> {
        match Family::of(target) {
            Family::Gcn => Sizes::of_code(&toolchain.llvm.compile(ir, chip(target), mode)?, target, toolchain, measure),
            Family::Ptx => Ok(Sizes::new(toolchain.llvm_costs(ir, chip(target), mode, measure)?, &BTreeMap::new())),
        }
    }

    pub fn get(&self, function: &str, target: Target) -> Option<Size> {
        let symbol = if Family::of(target) == Family::Ptx { ptx::symbol(function) } else { function.to_owned() };
        self.by_symbol.get(&symbol).copied()
    }
}

/// What each of LLVM's modes makes of a module.
pub struct Compiled {
    target: Target,
    modes: Vec<(Mode, Sizes)>,
}

impl Compiled {
    /// A mode that fails takes no part, and leaves a note.
    pub fn new(ir: &str, unit: &Unit, toolchain: &Toolchain, notes: &mut Vec<String>) -> Compiled {
        let measure = if unit.workload.is_whole { Measure::Whole } else { Measure::Inlined };
        let compile = |mode| match Sizes::of_ir(ir, unit.target, mode, toolchain, measure) {
            Ok(sizes) => Ok((mode, sizes)),
            Err(error) => Err(unit.note(&format!("LLVM's mode {mode}"), &error)),
        };
        let (modes, failures): (_, Vec<String>) =
            Mode::all(chip(unit.target)).into_iter().map(compile).partition_result();
        notes.extend(failures);
        Compiled { target: unit.target, modes }
    }

    pub fn best(&self, function: &str) -> Option<Size> {
        self.sizes(function).map(|(_, size)| size).min()
    }

    pub fn enter_as_baseline(&self, row: &mut Row) {
        row.llvm = self.best(&row.name);
        row.llvm_modes = self.sizes(&row.name).map(|(mode, size)| (mode.to_string(), size.cost.instructions)).collect();
    }

    fn sizes(&self, function: &str) -> impl Iterator<Item = (Mode, Size)> {
        self.modes.iter().filter_map(move |(mode, sizes)| Some((*mode, sizes.get(function, self.target)?)))
    }
}

/// The attempts' rows with all that the tools at hand can add, and notes on what failed.
pub fn count(unit: &Unit, attempts: Vec<Attempt>, tools: &Tools) -> (Vec<Row>, Vec<String>) {
    let (mut rows, texts): (Vec<Row>, Vec<_>) = attempts.into_iter().map(|Attempt { row, text }| (row, text)).unzip();
    let (target, mut notes) = (unit.target, Vec::new());
    let Some(toolchain) = tools.toolchain(target) else { return (rows, notes) };

    let llvm = Compiled::new(&unit.module.text, unit, toolchain, &mut notes);
    let mut or_note = |what: &str, sizes: Result<Sizes, Error>| {
        sizes.inspect_err(|error| notes.push(unit.note(what, error))).unwrap_or_default()
    };
    let texts = texts.into_iter().flatten().collect_vec();
    let lanefold = or_note("a count of lanefold's code", Sizes::of_lanefold(&texts, target, toolchain));
    let gcc = tools.gcc.as_ref().filter(|_| unit.workload.is_c()).map(|gcc| {
        let code = gcc.compile(unit.workload, target)?;
        Ok(Sizes::new(toolchain.costs(&code, chip(target), Measure::Inlined)?, &BTreeMap::new()))
    });
    let gcc = gcc.map(|sizes| or_note("GCC", sizes)).unwrap_or_default();
    for row in &mut rows {
        llvm.enter_as_baseline(row);
        (row.lanefold, row.gcc) = (lanefold.get(&row.name, target), gcc.get(&row.name, target));
    }
    (rows, notes)
}
