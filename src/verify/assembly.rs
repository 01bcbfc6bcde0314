//! Checks assembly with branches, loops or memory against other assembly for the same target.
//!
//! Proofs trust this. The two must have the same interface, descriptor and constants. Both are then run as `validate`
//! runs a compiler's output. On AMD that is done once with some lane active, and once more with none if exec may be 0.

use std::sync::OnceLock;

use itertools::Itertools;

use super::compiled::{Data, finding_of};
use super::gcn::{LiveOut, whole_mask};
use super::{Blame, Checker, Finding, Outcome};
use crate::error::LineError;
use crate::kernel::Side;
use crate::program::Routine;
use crate::source::Source;
use crate::target::gcn::{Abi, Entry, Exit, View};
use crate::target::{Obstacle, gcn, ptx};
use crate::validate::{MakeCode, Replay, Subject, Tables, Translation, copies_of};

/// What all the functions of two files share. It is read when the first needs it.
pub struct Assembly<'a> {
    files: [&'a Source; 2],
    checker: &'a Checker<'a>,
    data: OnceLock<Result<[Data; 2], Blame>>,
}

const SIDES: [Side; 2] = [Side::Source, Side::Candidate];

fn blame(side: Side) -> fn(Obstacle) -> Blame {
    if side == Side::Source { Blame::Source } else { Blame::Candidate }
}

fn unmodelled(line: u32, cause: impl Into<String>) -> Blame {
    Obstacle::Unmodelled(LineError::new(line, cause.into())).into()
}

fn for_both<T>(make: impl Fn(Side) -> Result<T, Obstacle>) -> Result<[T; 2], Blame> {
    let [source, candidate] = SIDES.map(|side| make(side).map_err(blame(side)));
    Ok([source?, candidate?])
}

impl<'a> Assembly<'a> {
    pub(super) fn new(files: [&'a Source; 2], checker: &'a Checker<'a>) -> Self {
        Assembly { files, checker, data: OnceLock::new() }
    }

    /// `None` unless both are assembly.
    pub fn check(&self, source: Routine, candidate: Routine) -> Option<Finding> {
        let finding = match (source, candidate) {
            (Routine::Gcn(source), Routine::Gcn(candidate)) => self.amd([source, candidate]),
            (Routine::Ptx(source), Routine::Ptx(candidate)) => self.nvidia([source, candidate]),
            _ => return None,
        };
        Some(finding.unwrap_or_else(|blame| self.checker.stopped(blame)))
    }

    fn data(&self) -> Result<&[Data; 2], Blame> {
        let read =
            |side: Side| Data::read(&self.files[side as usize].text, self.checker.target).map_err(Obstacle::Invalid);
        self.data.get_or_init(|| for_both(read)).as_ref().map_err(Blame::clone)
    }

    fn judge(&self, code: [MakeCode; 2], tables: [Tables; 2], is_amd: bool, refutes: bool) -> Finding {
        let sides = code.into_iter().zip(tables).map(|(code, tables)| Subject { code, tables });
        let translation = Translation {
            sides: sides.collect_array().expect("there are two"),
            lanes: self.checker.target.lanes(),
            is_amd,
            budget: self.checker.budget,
            replay: Replay { refutes, has_caller: true, allows_aliases: true, ignores_shared: false },
        };
        finding_of(translation.judge(), self.files.map(|file| &*file.name), Outcome::Unknown)
    }

    fn amd(&self, functions @ [source, candidate]: [&gcn::Function; 2]) -> Result<Finding, Blame> {
        let data = self.data()?;
        let descriptors = [0, 1].map(|side| data[side].descriptors.get(functions[side].name.as_ref()?));
        match descriptors {
            [None, None] => {}
            [Some(ours), Some(theirs)] if ours.is_like(theirs) => {}
            _ => return Err(unmodelled(candidate.line, "its descriptor or its metadata differs from the source's")),
        }
        if let Some(line) = gcn::opening_waits(candidate).first_shortfall(&gcn::opening_waits(source)) {
            let cause = "the source has waited for memory by this point, and this code has not";
            return Err(Obstacle::Invalid(LineError::new(line.max(candidate.line), cause)).into());
        }
        let is_named =
            |name: &&String| source.statements.iter().any(|it| it.text.contains('@') && it.text.contains(*name));
        let named = data[0].tables.keys().filter(is_named).sorted().collect_vec();
        let tables = data.each_ref().map(|own| {
            named.iter().map(|&name| (name.clone(), own.table(name, data[0].tables[name].align))).collect_vec()
        });
        let is_called = source.name.is_none() || matches!(source.exit(), Exit::Returns(_));
        let entry = if is_called { Entry::Called } else { Entry::Launched };
        let check = |is_idle: bool| {
            let abi =
                Abi::of_assembly(source.gcn, View { live: self.live(functions), is_idle, entry }, &self.files[0].text);
            let make = |side: Side| gcn::Runner::new(functions[side as usize], &abi, descriptors[side as usize], side);
            let code = for_both(make)?.map(copies_of);
            Ok::<_, Blame>(self.judge(code, tables.clone(), true, !is_idle))
        };
        let finding = check(false)?;
        // A kernel is launched with some lane on.
        let may_be_idle = !self.checker.assume_active && descriptors[0].is_none();
        if !may_be_idle || !matches!(finding.outcome(), Outcome::Proven | Outcome::Bounded) {
            return Ok(finding);
        }
        let idle = check(true)?;
        Ok(if idle.outcome() == Outcome::Proven {
            finding
        } else {
            idle.noting("exec is 0 here, which --assume-active rules out")
        })
    }

    /// With none named, all that bare instructions write is live, and nothing after a kernel.
    fn live(&self, functions: [&gcn::Function; 2]) -> Vec<(gcn::Span, bool)> {
        if self.checker.live_out.is_empty() && functions[0].name.is_none() {
            let written = functions.into_iter().flat_map(gcn::written_by).map(|it| whole_mask(functions[0].gcn, it));
            return written.unique().map(|span| (span, false)).collect();
        }
        self.checker.live_out.iter().map(|&LiveOut { span, active_only }| (span, active_only)).collect()
    }

    fn nvidia(&self, functions @ [source, candidate]: [&ptx::Function; 2]) -> Result<Finding, Blame> {
        let data = self.data()?;
        let [ours, theirs] = functions.map(|function| {
            let sizes =
                |all: &[ptx::Parameter]| all.iter().map(|it| (it.bytes, it.align, it.register.is_some())).collect_vec();
            (function.is_kernel, sizes(&function.parameters), sizes(&function.results))
        });
        if ours != theirs {
            return Err(unmodelled(candidate.line, "its parameters or results differ from the source's"));
        }
        // A function's local memory is its own affair.
        for name in ptx::symbols_in(source) {
            let [ours, theirs] = data.each_ref().map(|own| own.variables.get(name).filter(|it| !it.is_local()));
            if ours != theirs {
                return Err(unmodelled(candidate.line, format!("`{name:.60}` is not declared as in the source")));
            }
        }
        let make = |side: Side| {
            let variables = &data[side as usize].variables;
            ptx::Runner::new(functions[side as usize], variables, ptx::may_contract(source), side)
        };
        let code = for_both(make)?.map(copies_of);
        Ok(self.judge(code, Default::default(), false, true))
    }
}
