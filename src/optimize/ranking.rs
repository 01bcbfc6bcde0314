//! Picks among a search's candidates: by their cost, or by the SASS that ptxas makes of them.

use itertools::Itertools;

use super::{Optimizer, Unproven};
use crate::codegen::{self, Code, Generator};
use crate::search::{Candidate, Depth, Search};
use crate::target::Signature;
use crate::toolchain::Ptxas;
use crate::verify::Specification;

/// How many of the best candidates ptxas compiles.
const COMPILED: usize = 16;

/// The candidate to prove, with its SASS count if there is one.
pub fn best<'r>(
    optimizer: &Optimizer<'r>,
    specification: &Specification,
    search: &Search<'r>,
) -> Result<(Candidate<'r>, Option<u32>), Unproven> {
    let first = search
        .candidates
        .first()
        .ok_or_else(|| Unproven::Unsupported("its values do not fit in the target's registers".to_owned()))?;
    let fits = |candidate: &&Candidate| optimizer.generator(specification).rank(&candidate.code).0 == 0;
    if let Some(cap) = optimizer.setup.max_registers.filter(|_| !fits(&first)) {
        return Err(Unproven::OverCap { needed: first.code.registers.vector, cap });
    }
    let Some(ptxas) = &optimizer.setup.ptxas else { return Ok((first.clone(), None)) };
    let plain = optimizer.search(specification, Depth::Plain)?;
    let distinct =
        search.candidates.iter().filter(fits).unique_by(|candidate| std::sync::Arc::as_ptr(&candidate.solution));
    let contenders = distinct.take(COMPILED).chain(plain.candidates.iter().filter(fits).take(2)).collect_vec();
    let counts = sass_counts(optimizer, ptxas, &specification.signature, &contenders).map_err(Unproven::Tool)?;
    let (count, winner) = counts.into_iter().zip(contenders).min_by_key(|&(count, _)| count).unwrap_or((0, first));
    Ok((winner.clone(), Some(count)))
}

fn sass_counts(
    optimizer: &Optimizer,
    ptxas: &Ptxas,
    signature: &Signature,
    contenders: &[&Candidate],
) -> Result<Vec<u32>, crate::error::Error> {
    let name = |index: usize| format!("candidate{index}");
    let text = |(index, candidate): (usize, &&Candidate)| {
        candidate.code.text(&Signature { name: name(index), ..signature.clone() })
    };
    let target = optimizer.setup.target;
    let costs = ptxas.inlined_costs(
        &codegen::module_text(target, &contenders.iter().enumerate().map(text).collect_vec()),
        target.name(),
    )?;
    Ok((0..contenders.len()).map(|index| costs.get(&name(index)).map_or(u32::MAX, |cost| cost.instructions)).collect())
}

/// The code that no other beats in work and in both register files at once, least work first.
pub fn pareto_front<'r>(
    optimizer: &Optimizer<'r>,
    specification: &Specification,
    search: &Search<'r>,
) -> Vec<Code<'r>> {
    let squeezing = Generator { max_registers: Some(0), ..optimizer.generator(specification) };
    let plain = search.candidates.iter().take(4).filter(|candidate| !candidate.code.is_surrounded());
    let squeezed = plain.flat_map(|candidate| squeezing.generate(&candidate.code.program));
    let all = search.candidates.iter().map(|candidate| candidate.code.clone()).chain(squeezed);
    let mut front: Vec<Code> = Vec::new();
    for code in all.sorted_by_key(|code| (code.instructions + code.waits, code.registers, code.work)) {
        let is_as_light = |known: &Code| {
            known.registers.vector <= code.registers.vector && known.registers.scalar <= code.registers.scalar
        };
        if !front.iter().any(is_as_light) {
            front.push(code);
        }
    }
    front
}
