//! How many registers a schedule keeps live, and lowering that by computing values again.

use serde::Serialize;

use super::{Program, Value};
use crate::rule::Home;

/// Registers by file. On PTX, the scalars are the predicates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Registers {
    pub vector: u32,
    pub scalar: u32,
}

/// The registers that a value takes in a wave of this size.
pub fn size(home: Home, lanes: u32) -> Registers {
    match home {
        Home::Vector | Home::LowHalf | Home::Parameter => Registers { vector: 1, scalar: 0 },
        Home::Scalar | Home::Predicate => Registers { vector: 0, scalar: 1 },
        Home::Mask | Home::CleanMask => Registers { vector: 0, scalar: lanes / 32 },
        Home::Scc | Home::Carry | Home::Borrow => Registers::default(),
    }
}

/// What is live before each operation, and after the last.
fn live(program: &Program, lanes: u32) -> Vec<Registers> {
    let mut changes = vec![[0i32; 2]; program.operations.len() + 2];
    for ((&home, producer), last) in program.homes.iter().zip(program.producers()).zip(program.last_reads()) {
        let (Registers { vector, scalar }, Some(last)) = (size(home, lanes), last) else { continue };
        for (position, sign) in [(producer.map_or(0, |position| position + 1), 1), (last + 1, -1)] {
            changes[position][0] += sign * vector as i32;
            changes[position][1] += sign * scalar as i32;
        }
    }
    let running = changes.iter().scan([0, 0], |sum, change| {
        *sum = [sum[0] + change[0], sum[1] + change[1]];
        Some(Registers { vector: sum[0] as u32, scalar: sum[1] as u32 })
    });
    running.take(program.operations.len() + 1).collect()
}

pub fn peak(program: &Program, lanes: u32) -> Registers {
    live(program, lanes).into_iter().fold(Registers::default(), |peak, here| Registers {
        vector: peak.vector.max(here.vector),
        scalar: peak.scalar.max(here.scalar),
    })
}

/// `program` with one value that is idle across a peak computed again where it is next read.
/// Only values whose operands are live there anyway qualify, so nothing else grows.
pub fn recompute_one<'r>(program: &Program<'r>, lanes: u32) -> Option<Program<'r>> {
    let (live, peak) = (live(program, lanes), peak(program, lanes));
    let (producers, last_reads) = (program.producers(), program.last_reads());
    let chance = |value: Value| {
        let producer = producers[value]?;
        let operation = &program.operations[producer];
        let size = size(program.homes[value], lanes);
        let is_peak = |here: Registers| {
            (size.vector > 0 && here.vector == peak.vector) || (size.scalar > 0 && here.scalar == peak.scalar)
        };
        if operation.form.writes_flag || operation.reads().any(|read| program.homes[read].is_flag()) {
            return None;
        }
        let reads = (producer + 1..program.operations.len())
            .filter(|&at| program.operations[at].reads().any(|read| read == value));
        let gaps = itertools::Itertools::tuple_windows(std::iter::once(producer).chain(reads));
        gaps.filter(|&(_, next)| operation.reads().all(|read| last_reads[read] >= Some(next)))
            .map(|(previous, next)| {
                ((previous + 1..next).filter(|&at| is_peak(live[at])).count(), next - previous, next, value)
            })
            .max()
    };
    let (_, _, next, value) = (0..program.homes.len()).filter_map(chance).filter(|&(peaks, ..)| peaks > 0).max()?;

    let mut changed = program.clone();
    let original = &program.operations[producers[value]?];
    let again = changed.duplicate(original);
    let renamed = again.results[original.results.iter().position(|&result| result == value)?];
    changed.operations[next..].iter_mut().for_each(|operation| operation.rename(value, renamed));
    changed.operations.insert(next, again);
    changed.remove_dead_operations();
    Some(changed)
}
