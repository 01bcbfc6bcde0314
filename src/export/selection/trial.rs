//! Runs each case's test on llc, and drops the cases that would change nothing.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::lit::{counted, flags, test_name};
use super::{Case, Selection};
use crate::emit::function_from_expr;
use crate::error::Error;
use crate::export::Choice;
use crate::export::instance::{NO_GAIN, lengths};
use crate::rule::Family;
use crate::source::pattern;
use crate::target::Target;
use crate::toolchain::Tool;

/// The mnemonics of each function.
type Listings = FxHashMap<String, Vec<String>>;

pub(super) fn judge<'c, 'r: 'c>(
    selection: &Selection,
    slots: impl Iterator<Item = &'c mut Result<Case<'r>, String>>,
    choice: &Choice,
) -> Result<(), Error> {
    let Some(tools) = &choice.tools else { return Ok(()) };
    let (target, mut slots) = (selection.target, slots.collect_vec());
    let lefts = |slots: &[&mut Result<Case, String>]| {
        slots.iter().flat_map(|slot| slot.as_ref()).map(|case| case.sample.function(&test_name(case))).collect_vec()
    };
    let stock = listings(&tools.llvm.llc, target, &lefts(&slots))?;
    sift(&mut slots, |case| {
        let (code, wanted) =
            (stock.get(&test_name(case)).ok_or("llc gave no code for its test")?, selection.wanted(case)?);
        case.saving = gain(code.len() as u32, wanted.length() + wanted.moves())?;
        gain(count(code, target), wanted.length())?;
        require_same_operators(code, &case.sample.mnemonics)
    });

    // PTX is not the machine's code, so there both sides are counted as SASS.
    let is_nvidia = Family::of(target) == Family::Ptx;
    if is_nvidia || choice.beats_llc {
        let right = |case: &Case| function_from_expr(&test_name(case), &case.sample.wanted[0], &case.sample.words, 32);
        let rights = slots.iter().flat_map(|slot| slot.as_ref()).filter(|_| is_nvidia).map(right).collect_vec();
        let (theirs, ours) =
            (lengths(tools, target, &lefts(&slots), choice.beats_llc)?, lengths(tools, target, &rights, false)?);
        sift(&mut slots, |case| {
            let (name, wanted) = (test_name(case), selection.wanted(case)?);
            let ours = ours.get(&name).copied().unwrap_or(wanted.length() + wanted.moves());
            gain(theirs.get(&name).copied().unwrap_or(0), ours).map(|saving| case.saving = saving)
        });
    }

    if let Some(llc) = &choice.patched {
        let patched = listings(llc, target, &lefts(&slots))?;
        sift(&mut slots, |case| match patched.get(&test_name(case)) {
            Some(code) if count(code, target) <= selection.wanted(case)?.length() => Ok(()),
            _ => Err("its test still fails on the patched llc".to_owned()),
        });
    }
    Ok(())
}

fn sift(slots: &mut [&mut Result<Case, String>], test: impl Fn(&mut Case) -> Result<(), String>) {
    for slot in slots {
        if let Ok(Err(reason)) = slot.as_mut().map(&test) {
            **slot = Err(reason);
        }
    }
}

fn gain(theirs: u32, ours: u32) -> Result<u32, String> {
    if theirs > ours { Ok(theirs - ours) } else { Err(NO_GAIN.to_owned()) }
}

/// The instructions that a test counts.
fn count(code: &[String], target: Target) -> u32 {
    let counted = pattern(&format!("^{}", counted(target)));
    code.iter().filter(|mnemonic| counted.is_match(mnemonic)).count() as u32
}

/// A stock llc cannot show its DAG. But if its code has an operator that the left side lacks, or lacks
/// one that it has, then it rewrote the left side before selection, and the pattern would never match.
fn require_same_operators(code: &[String], operators: &[&str]) -> Result<(), String> {
    let computes = |mnemonic: &String, names: &&str| names.split(' ').any(|name| mnemonic.contains(name));
    let mut work = code.iter().filter(|mnemonic| !mnemonic.contains("mov"));
    let is_same = work.all(|mnemonic| operators.iter().any(|names| computes(mnemonic, names)))
        && operators.iter().all(|names| code.iter().any(|mnemonic| computes(mnemonic, names)));
    if is_same { Ok(()) } else { Err(format!("llc rewrites it before selection, and ends with {}", code.join(", "))) }
}

fn listings(llc: &Tool, target: Target, functions: &[String]) -> Result<Listings, Error> {
    let label = pattern(r"^(?:\.visible .* )?(test_\w+)[:(]");
    let instruction = pattern(r"^\s+([a-z][\w.]*)");
    let overhead = pattern(r"^(s_wait|s_delay|s_nop|s_setpc|s_set_pc|ld\.|st\.|ret$)");
    let (mut listings, mut name) = (Listings::default(), String::new());
    for line in llc.run(flags(target).split(' '), &functions.concat())?.lines() {
        if let Some(found) = label.captures(line) {
            name = found[1].to_owned();
            listings.insert(name.clone(), Vec::new());
        } else if let Some(found) = instruction.captures(line).filter(|found| !overhead.is_match(&found[1])) {
            listings.get_mut(&name).into_iter().for_each(|code| code.push(found[1].to_owned()));
        }
    }
    Ok(listings)
}
