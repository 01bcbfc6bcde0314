//! Claims about PTX functions. Only results are live.
//!
//! Proofs trust this. In each active lane, the function must return each bit of the source's result that is not poison,
//! or against PTX each byte that the source writes. The two must have parameters of the same sizes.

use itertools::Itertools;

use super::{Blame, Specification};
use crate::error::LineError;
use crate::prove::{Check, Claim};
use crate::target::ptx::{Function, execute};
use crate::target::{Obstacle, Place};
use crate::term::{Role, Terms};

/// That `function` leaves the specified results in every active lane.
pub fn claim(specification: &mut Specification, function: &Function) -> Result<Claim, Obstacle> {
    let Specification { terms, signature, assumptions, results, .. } = specification;
    let outcome = execute(terms, function, Role::Input)?;
    function.check_signature(signature).map_err(|cause| mismatch(function, cause))?;
    let exec = terms.exec();
    let active = terms.lane_bit(exec);
    let checks = results.iter().map(|expected| {
        let piece = expected.piece;
        let Place::Result { word } = piece.place else { unreachable!("{} is not a PTX result", piece.place) };
        let first_bit = 32 * u32::from(word) + piece.place_bit;
        let bits = terms.width(piece.value);
        let defined = terms.not(expected.poison);
        Check {
            name: name(first_bit / 8),
            when: terms.and(active, defined),
            source: piece.value,
            candidate: outcome.read(terms, first_bit, bits),
        }
    });
    Ok(Claim { assumptions: assumptions.clone(), checks: checks.collect(), trace: outcome.trace })
}

/// That `candidate` returns every byte that `source` does, given the same arguments by position.
/// `terms` must have 32 lanes.
pub fn claim_equal(terms: &mut Terms, source: &Function, candidate: &Function) -> Result<Claim, Blame> {
    let wanted = execute(terms, source, Role::Choice).map_err(Blame::Source)?;
    let found = execute(terms, candidate, Role::Input)?;
    let [wanted_sizes, found_sizes] = [source, candidate].map(interface);
    if wanted_sizes != found_sizes {
        let cause = format!("`{}` is {found_sizes}, but the source is {wanted_sizes}", candidate.name);
        return Err(mismatch(candidate, cause).into());
    }
    let exec = terms.exec();
    let when = terms.lane_bit(exec);
    let runs = wanted.written_bytes().map(|byte| byte..byte + 1).coalesce(|run, next| {
        if run.end == next.start && next.start % 4 != 0 { Ok(run.start..next.end) } else { Err((run, next)) }
    });
    let checks = runs.map(|run| {
        let [source, candidate] = [&wanted, &found].map(|side| side.read(terms, 8 * run.start, 8 * run.len() as u32));
        Check { name: name(run.start), when, source, candidate }
    });
    Ok(Claim { checks: checks.collect(), assumptions: vec![terms.nonzero(exec)], trace: found.trace })
}

/// The sizes at a function's boundary. They are in words, as a narrow `.param` fills one.
fn interface(function: &Function) -> String {
    let kind = if function.is_kernel { "kernel" } else { "function" };
    let arguments = function.parameters.iter().map(|parameter| parameter.bytes.div_ceil(4)).join(", ");
    format!("a {kind} from ({arguments}) words to {}", function.result_bytes().div_ceil(4))
}

fn name(byte: u32) -> String {
    if byte == 0 { "result".to_owned() } else { format!("result+{byte}") }
}

fn mismatch(function: &Function, cause: String) -> Obstacle {
    Obstacle::Invalid(LineError::new(function.line, cause))
}
