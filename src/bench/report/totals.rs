//! Sums over rows.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use crate::bench::results::{Row, Size, Time};

/// A suite or a family on one target.
#[derive(Debug, Serialize)]
pub struct Totals<'r> {
    pub group: &'r str,
    pub target: &'r str,
    pub functions: usize,
    pub proven: usize,
    /// Instructions by the cost model.
    pub estimate: u32,
    pub llvm: Option<Contest<'r>>,
    /// The instructions of each of LLVM's modes, over the functions of the contest.
    pub llvm_modes: BTreeMap<&'r str, u32>,
    pub gcc: Option<Contest<'r>>,
    pub timing: Option<Timing>,
}

#[derive(Debug, Serialize)]
pub struct Timing {
    pub median_ms: f64,
    pub sum: Time,
}

/// lanefold against a compiler, over the functions that both have code for.
#[derive(Debug, Serialize)]
pub struct Contest<'r> {
    pub functions: usize,
    pub theirs: Sums,
    pub ours: Sums,
    /// Of instructions, in percent.
    pub saving: f64,
    pub ties: usize,
    /// Each with the compiler's instructions and lanefold's.
    pub losses: Vec<(&'r str, u32, u32)>,
}

#[derive(Debug, Serialize)]
pub struct Sums {
    pub instructions: u32,
    registers: u32,
    bytes: u32,
    cycles: Option<u32>,
}

/// The totals of each group on each target, in the order in which they first appear.
pub fn totals<'r>(rows: &'r [Row], group: fn(&Row) -> &str) -> Vec<Totals<'r>> {
    let keys = rows.iter().map(group).unique().cartesian_product(rows.iter().map(|row| &*row.target).unique());
    let members = |key| rows.iter().filter(|row| (group(row), &*row.target) == key).collect_vec();
    let groups = keys.map(|key| (key, members(key))).filter(|(_, rows)| !rows.is_empty());
    groups.map(|((group, target), rows)| Totals::new(group, target, &rows)).collect()
}

impl<'r> Totals<'r> {
    fn new(group: &'r str, target: &'r str, rows: &[&'r Row]) -> Self {
        let contested = rows.iter().filter(|row| row.llvm.is_some() && row.lanefold.is_some()).collect_vec();
        let by_mode = contested.iter().flat_map(|row| &row.llvm_modes).map(|(mode, &count)| (&**mode, count));
        let complete = by_mode.into_group_map().into_iter().filter(|(_, counts)| counts.len() == contested.len());
        Totals {
            group,
            target,
            functions: rows.len(),
            proven: rows.iter().filter(|row| row.reason.is_none()).count(),
            estimate: rows.iter().flat_map(|row| row.estimate).map(|code| code.instructions).sum(),
            llvm: Contest::new(rows, |row| row.llvm),
            llvm_modes: complete.map(|(mode, counts)| (mode, counts.iter().sum())).collect(),
            gcc: Contest::new(rows, |row| row.gcc),
            timing: Timing::new(&rows.iter().flat_map(|row| row.time).collect_vec()),
        }
    }
}

impl Timing {
    fn new(times: &[Time]) -> Option<Timing> {
        let sorted = times.iter().map(|time| time.total_ms()).sorted_by(f64::total_cmp).collect_vec();
        let median_ms = f64::midpoint(*sorted.get(sorted.len() / 2)?, sorted[(sorted.len() - 1) / 2]);
        let sum = |part: fn(&Time) -> f64| times.iter().map(part).sum();
        Some(Timing {
            median_ms,
            sum: Time { search_ms: sum(|time| time.search_ms), proof_ms: sum(|time| time.proof_ms) },
        })
    }
}

impl<'r> Contest<'r> {
    fn new(rows: &[&'r Row], rival: fn(&Row) -> Option<Size>) -> Option<Self> {
        let pairs = rows.iter().filter_map(|row| Some((&*row.name, rival(row)?, row.lanefold?))).collect_vec();
        let counts = pairs.iter().map(|&(name, theirs, ours)| (name, theirs.cost.instructions, ours.cost.instructions));
        let theirs = Sums::new(&pairs.iter().map(|&(_, theirs, _)| theirs).collect_vec());
        let ours = Sums::new(&pairs.iter().map(|&(_, _, ours)| ours).collect_vec());
        let saved = f64::from(theirs.instructions) - f64::from(ours.instructions);
        (!pairs.is_empty()).then(|| Contest {
            functions: pairs.len(),
            saving: 100.0 * saved / f64::from(theirs.instructions.max(1)),
            ties: counts.clone().filter(|(_, theirs, ours)| theirs == ours).count(),
            losses: counts.filter(|(_, theirs, ours)| theirs < ours).collect(),
            theirs,
            ours,
        })
    }
}

impl Sums {
    fn new(sizes: &[Size]) -> Sums {
        Sums {
            instructions: sizes.iter().map(|size| size.cost.instructions).sum(),
            registers: sizes.iter().map(|size| size.cost.registers).sum(),
            bytes: sizes.iter().map(|size| size.cost.bytes).sum(),
            cycles: sizes.iter().map(|size| size.cycles).sum(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::toolchain::Cost;

    fn row(name: &str, llvm: u32, lanefold: Option<u32>, search_ms: f64) -> Row {
        let size = |instructions| Size { cost: Cost { instructions, ..Cost::default() }, cycles: None };
        let time = Some(Time { search_ms, proof_ms: 0.0 });
        Row { name: name.into(), llvm: Some(size(llvm)), lanefold: lanefold.map(size), time, ..Row::default() }
    }

    #[test]
    fn a_function_without_code_counts_for_neither_side() {
        let rows = [
            row("win", 6, Some(2), 1.0),
            row("tie", 3, Some(3), 9.0),
            row("loss", 1, Some(3), 2.0),
            row("none", 50, None, 4.0),
        ];
        let [totals] = &totals(&rows, |row| &row.suite)[..] else { panic!("there is one group") };
        let contest = totals.llvm.as_ref().unwrap();
        assert_eq!((contest.theirs.instructions, contest.ours.instructions, contest.saving), (10, 8, 20.0));
        assert_eq!((contest.ties, &contest.losses[..]), (1, &[("loss", 1, 3)][..]));
        assert_eq!(totals.timing.as_ref().unwrap().median_ms, 3.0);
        assert!(totals.gcc.is_none());
    }
}
