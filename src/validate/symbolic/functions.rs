//! Functions of which only this is known: equal arguments give equal results. Proofs trust this.
//!
//! Two laws of floats are here, as they need to know where a value came from.
//!
//! - The maximum of a value and itself is its canonical form, and a candidate may take that form of an argument
//!   before a minimum or a maximum.
//! - A source may let a sum be fused with a product. Its result is then a variable with several *ways* to compute it.
//!   The first that the candidate asks for is the source's from then on, so the candidate never gets two.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Symbolic;
use super::oracle::{Answer, Effort};
use crate::kernel::Scalar;
use crate::machine::{Function, garbage};
use crate::term::{Role, Spread, Term};

/// How many of the source's uses of a function the prover compares with one of the candidate's.
const GUESSES: usize = 3;

/// One way to compute a result of the source's.
struct Way {
    arguments: Vec<Scalar>,
    when: Term,
    /// The source's variable, and what the function gives in terms of that.
    variable: Term,
    result: Term,
}

#[derive(Default)]
pub struct Functions {
    /// By name and width.
    ways: FxHashMap<(String, u32), Vec<Way>>,
    /// For each variable that the candidate has been given, the function and the position of its way.
    chosen: FxHashMap<Term, (String, usize)>,
    /// The source's results, by function, arguments and looseness.
    results: FxHashMap<(String, u32, Vec<Term>, bool), Term>,
    /// The source's loose products and their negations, each with its name and the ways to write its factors.
    products: FxHashMap<Term, (String, Vec<[Scalar; 2]>)>,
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
                Function { name: &format!("canonicalize.{ty}"), width, commutes: false, is_loose: false },
                &arguments[..1],
                when,
            );
            self.functions.canonical.extend((!self.is_source()).then_some((result, first)));
            return result;
        }
        if function.commutes {
            bits[..2].sort();
        }
        let key = (name.to_owned(), width, bits.clone(), function.is_loose);
        if let Some(&result) = self.functions.results.get(&key) {
            return result;
        }
        let spread =
            if bits.iter().all(|&term| self.oracle.terms.is_uniform(term)) { Spread::Uniform } else { Spread::PerLane };
        if self.is_source() {
            let result = self.oracle.terms.fresh(name, width, spread, Role::Input);
            self.add_way(function, arguments.to_vec(), when, [result; 2]);
            if function.is_loose {
                self.add_loose_ways(function, arguments, when, result);
            }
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

    fn add_way(&mut self, function: Function, arguments: Vec<Scalar>, when: Term, [variable, result]: [Term; 2]) {
        let ways = self.functions.ways.entry((function.name.to_owned(), function.width)).or_default();
        ways.push(Way { arguments, when, variable, result });
    }

    /// A sum may take in a product, and a product's sign may move to a factor.
    fn add_loose_ways(&mut self, function: Function, arguments: &[Scalar], when: Term, variable: Term) {
        let (Some((operation, rest)), &[left, right]) = (function.name.split_once('.'), arguments) else { return };
        let terms = &mut self.oracle.terms;
        let sign = terms.constant(1 << (function.width - 1), function.width);
        let [minus_left, minus_right] = [left, right].map(|it| Scalar { bits: terms.xor(it.bits, sign), ..it });
        let (negated, opposites) = (terms.xor(variable, sign), vec![[minus_left, right], [left, minus_right]]);
        if operation == "mul" {
            opposites.iter().for_each(|factors| self.add_way(function, factors.to_vec(), when, [variable, negated]));
            let products = [(variable, vec![[left, right]]), (negated, opposites)];
            self.functions.products.extend(products.map(|(term, factors)| (term, (rest.to_owned(), factors))));
        }
        for [product, addend] in [[left, right], [right, left]].into_iter().filter(|_| operation == "add") {
            let known = self.functions.products.get(&product.bits).filter(|(own, _)| own == rest).cloned();
            for [left, right] in known.into_iter().flat_map(|(_, factors)| factors) {
                let fused = Function { name: &format!("fma.{rest}"), ..function };
                self.add_way(fused, vec![left, right, addend], when, [variable; 2]);
            }
        }
    }

    /// A result of the source's for one of these lists of arguments, and where among the lanes of `when` it counts.
    fn equal_use(&mut self, key: &(String, u32), spellings: &[Vec<Term>], when: Term) -> Option<(Term, Term)> {
        let (oracle, mut likely) = (&mut self.oracle, Vec::new());
        let Functions { ways, chosen, .. } = &mut self.functions;
        let is_open = |&(position, way): &(usize, &Way)| {
            chosen.get(&way.variable).is_none_or(|(name, own)| (name, *own) == (&key.0, position))
        };
        for ((position, own), bits) in ways.get(key)?.iter().enumerate().filter(is_open).cartesian_product(spellings) {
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
                let equal = oracle.terms.all(equal);
                // Few samples may reach a late trip of a loop, so those that agree in all samples come first.
                let misses = oracle.samples.rows(&oracle.terms, equal).count_zeros();
                likely.push(((!oracle.terms.is_all_ones(equal), misses), equal, known, matters, (position, own)));
            }
        }
        likely.sort_by_key(|&(rank, ..)| rank);
        let (known, (position, way)) =
            likely.into_iter().take(GUESSES).find_map(|(_, equal, known, matters, way)| {
                match oracle.holds(when, equal, Effort::Full) {
                    Answer::Holds => Some((oracle.terms.boolean(true), way)),
                    Answer::MayFail => oracle.implies(matters, equal).then(|| (oracle.given(known, when), way)),
                    Answer::Undecided => None,
                }
            })?;
        chosen.insert(way.variable, (key.0.clone(), position));
        Some((known, way.result))
    }
}
