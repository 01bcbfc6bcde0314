//! Functions of which only this is known: equal arguments give equal results. Proofs trust this.
//!
//! One law of floats is here, as it needs to know where a value came from. The maximum of a value and itself is
//! its canonical form, and a candidate may take that form of an argument before a minimum or a maximum.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Symbolic;
use super::oracle::{Answer, Effort};
use crate::kernel::Scalar;
use crate::machine::{Function, garbage};
use crate::term::{Role, Spread, Term};

/// How many of the source's uses of a function the prover compares with one of the candidate's.
const GUESSES: usize = 3;

#[derive(Clone)]
struct Use {
    arguments: Vec<Scalar>,
    when: Term,
    result: Term,
}

#[derive(Default)]
pub struct Functions {
    /// The source's, by name and width.
    uses: FxHashMap<(String, u32), Vec<Use>>,
    /// What both sides have been given, for these very terms.
    results: FxHashMap<(String, u32, Vec<Term>), Term>,
    /// The candidate's canonical forms, each with the value that it is of.
    canonical: FxHashMap<Term, Term>,
    /// The line of the candidate's first use that the source does not have.
    pub first_unmatched: Option<u32>,
}

impl Symbolic {
    pub(super) fn result_of(&mut self, function: Function, arguments: &[Scalar], when: Term) -> Term {
        let (name, width) = (function.name, function.width);
        let mut bits = arguments.iter().map(|argument| argument.bits).collect_vec();
        if let (Some(ty), &[first, second]) = (name.strip_prefix("max.").filter(|rest| !rest.contains('.')), &bits[..])
            && first == second
            && self.is_amd
        {
            let result = self.result_of(
                Function { name: &format!("canonicalize.{ty}"), width, commutes: false },
                &arguments[..1],
                when,
            );
            self.functions.canonical.extend((!self.is_source()).then_some((result, first)));
            return result;
        }
        if function.commutes {
            bits[..2].sort();
        }
        let key = (name.to_owned(), width, bits.clone());
        if let Some(&result) = self.functions.results.get(&key) {
            return result;
        }
        let spread =
            if bits.iter().all(|&term| self.oracle.terms.is_uniform(term)) { Spread::Uniform } else { Spread::PerLane };
        if self.is_source() {
            let result = self.oracle.terms.fresh(name, width, spread, Role::Input);
            self.functions.uses.entry((key.0.clone(), width)).or_default().push(Use {
                arguments: arguments.to_vec(),
                when,
                result,
            });
            self.functions.results.insert(key, result);
            return result;
        }
        let other = garbage(&mut self.oracle.terms, width, spread);
        let is_extreme = name.starts_with("min.") || name.starts_with("max.");
        let forms = bits.iter().map(|term| {
            self.functions.canonical.get(term).filter(|_| is_extreme).into_iter().chain([term]).copied().collect_vec()
        });
        let swapped = |mut bits: Vec<Term>| {
            let plain = bits.clone();
            bits.swap(0, usize::from(function.commutes));
            [plain, bits].into_iter().dedup()
        };
        let spellings = forms.multi_cartesian_product().flat_map(swapped).collect_vec();
        let found = self.equal_use(&(key.0, width), &spellings, when);
        if found.is_none() && !name.starts_with("canonicalize") {
            self.functions.first_unmatched.get_or_insert(self.line);
        }
        found.map_or(other, |(known, result)| self.oracle.terms.ite(known, result, other))
    }

    /// A result of the source's for one of these lists of arguments, and where among the lanes of `when` it counts.
    fn equal_use(&mut self, key: &(String, u32), spellings: &[Vec<Term>], when: Term) -> Option<(Term, Term)> {
        let (oracle, mut likely) = (&mut self.oracle, Vec::new());
        for (own, bits) in self.functions.uses.get(key)?.iter().cartesian_product(spellings) {
            let pairs = own.arguments.iter().map(|argument| argument.bits).zip(bits.iter().copied());
            if own.arguments.len() != bits.len()
                || pairs.clone().any(|(ours, theirs)| oracle.terms.width(ours) != oracle.terms.width(theirs))
            {
                continue;
            }
            let poison = oracle.terms.any(own.arguments.iter().map(|argument| argument.poison));
            let (defined, both) = (oracle.terms.not(poison), oracle.terms.and(own.when, when));
            let known = oracle.terms.and(own.when, defined);
            let matters = oracle.terms.and(both, defined);
            let rows = oracle.rows(matters);
            if pairs.clone().all(|(ours, theirs)| {
                oracle.terms.width(ours) <= 64
                    && oracle.samples.difference(&oracle.terms, ours, theirs, rows) == Some(0)
            }) {
                let equal = pairs.map(|(ours, theirs)| oracle.terms.eq(ours, theirs)).collect_vec();
                likely.push((oracle.terms.all(equal), known, matters, own.result));
            }
        }
        likely.sort_by_key(|&(equal, ..)| !oracle.terms.is_all_ones(equal));
        likely.into_iter().take(GUESSES).find_map(|(equal, known, matters, result)| {
            match oracle.holds(when, equal, Effort::Guess) {
                Answer::Holds => Some((oracle.terms.boolean(true), result)),
                Answer::MayFail => oracle.implies(matters, equal).then(|| (oracle.given(known, when), result)),
                Answer::Undecided => None,
            }
        })
    }
}
