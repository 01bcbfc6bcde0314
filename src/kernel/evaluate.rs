//! Puts the meanings of steps together. Proofs trust this.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Analysis, Freedom, Kernel, Scalar, Step, StepId, ValueId};
use crate::term::{Term, Terms};

/// The most visits to steps that stating an assumption may take.
const MAX_ASSUMPTION: usize = 256;

/// Some of a kernel's values, as terms of another arena.
pub struct Evaluation<'k> {
    kernel: &'k Kernel,
    /// For each value, the one that stands for it. Empty if each stands for itself.
    originals: &'k [ValueId],
    pub values: FxHashMap<ValueId, Vec<Scalar>>,
    /// Scalars with variables of their own as bits and as poison. Nothing else can see the bits of
    /// poison, so they can stand for what the first `freeze` of it gives.
    pub unfrozen: FxHashSet<Scalar>,
}

impl<'k> Evaluation<'k> {
    pub fn new(kernel: &'k Kernel, originals: &'k [ValueId]) -> Self {
        Evaluation { kernel, originals, values: FxHashMap::default(), unfrozen: FxHashSet::default() }
    }

    fn original(&self, value: ValueId) -> ValueId {
        self.originals.get(value.0).copied().unwrap_or(value)
    }

    pub fn get(&self, value: ValueId) -> Option<&Vec<Scalar>> {
        self.values.get(&self.original(value))
    }

    /// What an assumption says, if that is about nothing but known values, and the steps that state it.
    pub fn assumption(
        &mut self,
        terms: &mut Terms,
        analysis: &Analysis,
        assumption: StepId,
    ) -> Option<(Term, Vec<StepId>)> {
        let condition = self.kernel.steps[assumption].uses[0];
        let (mut pending, mut needed) = (vec![(condition, false)], Vec::new());
        for _ in 0..MAX_ASSUMPTION {
            let Some((value, has_operands)) = pending.pop() else { break };
            if self.get(value).is_some() {
                continue;
            }
            let (id, step) = analysis.definition(self.original(value))?;
            // Another run of a wave operation or of a `freeze` need not give what this one did.
            step.computation().filter(|it| it.freedom == Freedom::None && !it.sees_lanes)?;
            if !has_operands {
                pending.push((value, true));
                pending.extend(step.uses.iter().map(|&used| (used, false)));
            } else if !needed.contains(&id) {
                needed.push(id);
            }
        }
        pending.is_empty().then_some(())?;
        needed.iter().try_for_each(|&id| self.run(terms, &self.kernel.steps[id])).ok()?;
        needed.push(assumption);
        Some((self.get(condition)?[0].bits, needed))
    }

    /// Gives a value to each result of `step` that has none. All its uses must have one.
    pub fn run(&mut self, terms: &mut Terms, step: &Step) -> Result<(), String> {
        let computation = step.computation().ok_or("it is not modelled")?;
        let meaning = computation.meaning.as_ref().map_err(String::clone)?;
        if let (true, [value], [result]) = (computation.freezes, &step.uses[..], &step.results[..]) {
            let scalars = self.get(*value).cloned().unwrap_or_default();
            if !scalars.is_empty() && scalars.iter().all(|it| terms.is_zero(it.poison) || self.unfrozen.remove(it)) {
                let frozen = scalars.iter().map(|scalar| Scalar::defined(terms, scalar.bits)).collect();
                self.values.entry(*result).or_insert(frozen);
                return Ok(());
            }
        }
        let mut images = self.images(terms, &meaning.operands, &step.uses)?;
        // The step may be one that never runs, so undefined behaviour cannot be ruled out.
        let undefined = terms.import(&self.kernel.terms, &[meaning.undefined], &mut images)[0];
        for (result, scalars) in step.results.iter().zip(&meaning.results) {
            let roots: Vec<Term> = scalars.iter().flat_map(|scalar| [scalar.bits, scalar.poison]).collect();
            let copies = terms.import(&self.kernel.terms, &roots, &mut images);
            let scalars = copies.chunks(2).map(|pair| Scalar { bits: pair[0], poison: terms.or(pair[1], undefined) });
            self.values.entry(*result).or_insert_with(|| scalars.collect());
        }
        Ok(())
    }

    /// What each variable of `operands` stands for.
    fn images(
        &self,
        terms: &Terms,
        operands: &[Vec<Scalar>],
        uses: &[ValueId],
    ) -> Result<FxHashMap<Term, Term>, String> {
        let (own, mut images) = (&self.kernel.terms, FxHashMap::default());
        for (variables, value) in operands.iter().zip(uses).filter(|(variables, _)| !variables.is_empty()) {
            let name = &self.kernel.values[value.0].name;
            let scalars = self.get(*value).ok_or_else(|| format!("{name} is used before it has a value"))?;
            let widths = scalars.iter().map(|scalar| terms.width(scalar.bits));
            if !widths.eq(variables.iter().map(|variable| own.width(variable.bits))) {
                return Err(format!("{name} has another type elsewhere"));
            }
            for (variable, scalar) in variables.iter().zip(scalars) {
                if own.is_uniform(variable.bits) && !terms.is_uniform(scalar.bits) {
                    return Err(format!("{name} must be the same in all lanes, and may not be"));
                }
                images.insert(variable.bits, scalar.bits);
                images.extend(own.as_variable(variable.poison).map(|_| (variable.poison, scalar.poison)));
            }
        }
        Ok(images)
    }
}
