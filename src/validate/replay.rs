//! Looks for a launch of one thread in which two functions leave different memory or results.
//!
//! Both run on the same arguments and memory, which are made up as they are first read. What an
//! event outside the model gives stays a variable, and a difference counts only if it is there
//! whatever those hold. A run is given up where its way depends on one.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::kernel::{Action, Address, BlockId, Effect, EffectKind, Evaluation, Kernel, Reach, Scalar, Step, ValueId};
use crate::prove::{Budget, Check, Claim, Counterexample, Verdict, prove};
use crate::target::Type;
use crate::term::{self, Role, Spread, Term, Terms};

const LAUNCHES: u64 = 48;
/// The most steps in one run, and in all.
const MAX_RUN: usize = 60_000;
const MAX_STEPS: usize = 1_200_000;
const MAX_COPY: u64 = 1 << 12;
/// How many launches may end in a question to the prover.
const MAX_QUESTIONS: usize = 6;
/// How many of the values that were made up a counterexample lists.
const SHOWN_INPUTS: usize = 48;

/// Addresses fit in 32 bits. Each argument and each allocation has this much room.
const ROOM: u64 = 1 << 20;
const ARGUMENTS: u64 = 0x1000_0000;
const PRIVATE: std::ops::Range<u64> = 0x6000_0000..0x7000_0000;

const UNMODELLED: Role = Role::Unconfirmed("what an operation that is not modelled gives");

/// A parameter of a PTX function or else memory, and an offset.
type Cell = (Option<usize>, u64);

/// What is the same for both runs.
struct Launch {
    terms: Terms,
    rng: Rng,
    /// Made-up numbers are below this, but for those in memory when `has_large_data`.
    small: u64,
    has_large_data: bool,
    given: FxHashMap<String, Vec<Term>>,
    memory: FxHashMap<Cell, Term>,
    unmodelled: FxHashMap<(String, Vec<Term>, usize), Term>,
    inputs: Vec<term::Step>,
}

struct Run<'a> {
    launch: &'a mut Launch,
    kernel: &'a Kernel,
    values: Evaluation<'a>,
    /// Each byte that was written, with the line that did.
    written: BTreeMap<Cell, (Scalar, u32)>,
    allocations: u64,
}

/// Both kernels must be lifted as sources, so that what they leave open refutes nothing.
pub fn counterexample(source: &Kernel, candidate: &Kernel) -> Option<Box<Counterexample>> {
    let (mut steps, mut questions) = (0, 0);
    for seed in 0..LAUNCHES {
        let (given, memory, unmodelled, inputs) = Default::default();
        let (terms, rng) = (Terms::new(source.target.lanes()), Rng::with_seed(seed));
        let (small, has_large_data) = ([2, 4, 9, 80, 300, 1 << 32][seed as usize % 6], seed / 6 % 2 == 0);
        let mut launch = Launch { terms, rng, small, has_large_data, given, memory, unmodelled, inputs };
        let Some(old) = Run::outcome(&mut launch, source, &mut steps) else { continue };
        let Some(claim) = Run::outcome(&mut launch, candidate, &mut steps).and_then(|new| launch.claim(&old, &new))
        else {
            continue;
        };
        if let Verdict::Refuted(counterexample) = prove(&mut launch.terms, &claim, (), Budget::quick()) {
            return Some(counterexample);
        }
        questions += 1;
        if questions == MAX_QUESTIONS {
            break;
        }
    }
    None
}

/// What a run leaves: its results, and the bytes that it wrote outside its own memory.
type Outcome = (Vec<Scalar>, BTreeMap<Cell, (Scalar, u32)>);

impl Launch {
    fn number(&mut self, bits: u32, is_large: bool) -> Term {
        let word = |_| match self.rng.u8(..8) {
            _ if !is_large => 0,
            0 => u32::MAX,
            1 => 0,
            _ => self.rng.u32(..),
        };
        let words = num_bigint::BigUint::new((0..bits.div_ceil(32)).map(word).collect());
        let low = if is_large { 0 } else { self.rng.u64(..self.small) };
        self.terms.big_constant(words + low, bits)
    }

    fn note(&mut self, step: &Step, name: String, value: Term) {
        if self.inputs.len() < SHOWN_INPUTS {
            self.inputs.push(term::Step { line: step.line, text: "is given".to_owned(), writes: vec![(name, value)] });
        }
    }

    /// `None` if the outcomes are the same.
    fn claim(&mut self, old: &Outcome, new: &Outcome) -> Option<Claim> {
        let results = old.0.iter().zip(&new.0).map(|(&old, &new)| ("the result".to_owned(), old, new));
        let mut pairs =
            results.filter(|(_, old, new)| self.terms.width(old.bits) == self.terms.width(new.bits)).collect_vec();
        for cell in old.1.keys().merge(new.1.keys()).dedup() {
            let initial = *self.memory.entry(*cell).or_insert_with(|| self.terms.constant(self.rng.u64(..), 8));
            let initial = (Scalar::defined(&mut self.terms, initial), 0);
            let [(before, _), (after, line)] = [&old.1, &new.1].map(|side| side.get(cell).copied().unwrap_or(initial));
            let writer =
                if line > 0 { format!("that line {line} stores") } else { "that only the source stores".to_owned() };
            pairs.push((format!("the byte {writer} at {}", name(*cell)), before, after));
        }
        pairs.retain(|(_, old, new)| old.bits != new.bits && self.terms.is_zero(old.poison));
        // A difference of plain numbers needs no solver.
        let is_plain = |(_, old, new): &(String, Scalar, Scalar)| {
            [old.bits, new.bits].iter().all(|&it| self.terms.as_constant(it).is_some())
        };
        if let Some(first) = pairs.iter().position(is_plain) {
            pairs = vec![pairs.swap_remove(first)];
        }
        let (exec, first_lane) = (self.terms.exec(), self.terms.constant(1, self.terms.lanes()));
        let (when, assumptions) = (self.terms.lane_bit(exec), vec![self.terms.eq(exec, first_lane)]);
        let checks = pairs
            .into_iter()
            .map(|(name, old, new)| Check { name, when, source: old.bits, candidate: new.bits })
            .collect_vec();
        (!checks.is_empty()).then(|| Claim { assumptions, checks, trace: std::mem::take(&mut self.inputs) })
    }
}

fn name((parameter, offset): Cell) -> String {
    parameter.map_or(format!("{offset:#x}"), |index| format!("parameter {index} + {offset}"))
}

impl<'a> Run<'a> {
    /// `None` if the run is given up, or meets undefined behaviour.
    fn outcome(launch: &'a mut Launch, kernel: &'a Kernel, steps: &mut usize) -> Option<Outcome> {
        let mut run =
            Run { launch, kernel, values: Evaluation::new(kernel, &[]), written: BTreeMap::new(), allocations: 0 };
        let (mut block, mut from, limit) = (0, 0, MAX_STEPS.min(*steps + MAX_RUN));
        loop {
            let code = &kernel.steps[kernel.blocks[block].steps.clone()];
            *steps += code.len() + 1;
            (*steps < limit).then_some(())?;
            run.enter(code, from);
            let mut exit = 0;
            for step in code {
                match run.step(step)? {
                    Some(Next::Successor(index)) => exit = index,
                    Some(Next::Return) => {
                        let results = step
                            .uses
                            .iter()
                            .map(|&value| run.values.get(value).cloned())
                            .collect::<Option<Vec<_>>>()?;
                        run.written.retain(|(_, address), _| !PRIVATE.contains(address));
                        return Some((results.concat(), run.written));
                    }
                    None => {}
                }
            }
            (from, block) = (block, *kernel.blocks[block].successors.get(exit)?);
        }
    }

    fn enter(&mut self, code: &[Step], from: BlockId) {
        let incoming = |step: &Step| {
            let Action::Phi(sources) = &step.action else { return None };
            let value =
                sources.iter().position(|&source| source == from).and_then(|index| self.values.get(step.uses[index]));
            Some((step.results[0], value.cloned()))
        };
        for (result, value) in code.iter().filter_map(incoming).collect_vec() {
            self.values.values.remove(&result);
            self.values.values.extend(value.map(|value| (result, value)));
        }
    }

    fn step(&mut self, step: &Step) -> Option<Option<Next>> {
        if !matches!(step.action, Action::Phi(_)) {
            step.results.iter().for_each(|result| _ = self.values.values.remove(result));
        }
        match &step.action {
            Action::Phi(_) => {}
            Action::Given(outcome) if step.text.starts_with("parameter ") => {
                let (value, launch) = (&self.kernel.values[step.results[0].0], &mut *self.launch);
                if !launch.given.contains_key(&step.text) {
                    let base = ARGUMENTS + ROOM * launch.given.len() as u64;
                    let scalar = |ty: &Type| match ty {
                        Type::Pointer { bits, .. } => launch.terms.constant(base, *bits),
                        _ if outcome.bound.is_some() => launch.terms.constant(0, ty.bits()),
                        _ => launch.number(ty.bits(), launch.small >> 32 > 0),
                    };
                    let scalars = value.ty.iter().flat_map(Type::scalars).map(scalar).collect_vec();
                    scalars.iter().for_each(|&scalar| launch.note(step, value.name.clone(), scalar));
                    launch.given.insert(step.text.clone(), scalars);
                }
                self.give(step, &self.launch.given[&step.text].clone());
            }
            Action::Given(_) => self.give_unmodelled(step),
            Action::Compute(computation) => {
                let meaning = computation.meaning.as_ref().ok()?;
                let mut images = self.images(step, &meaning.operands);
                let undefined = self.launch.terms.import(&self.kernel.terms, &[meaning.undefined], &mut images)[0];
                self.launch.terms.is_zero(undefined).then_some(())?;
                self.values.run(&mut self.launch.terms, step).ok()?;
            }
            Action::Assume => self.launch.terms.is_all_ones(self.values.get(step.uses[0])?[0].bits).then_some(())?,
            Action::Event(event) => match &event.effect {
                Some(effect) => return self.effect(step, effect),
                None if event.reach < Reach::Memory => self.give_unmodelled(step),
                None => return None,
            },
        }
        Some(None)
    }

    /// What the variables for a step's operands stand for. An address takes the width that its reader gives it.
    fn images(&mut self, step: &Step, operands: &[Vec<Scalar>]) -> FxHashMap<Term, Term> {
        let (mut images, own) = (FxHashMap::default(), &self.kernel.terms);
        for (variables, &value) in operands.iter().zip(&step.uses) {
            for (index, variable) in variables.iter().enumerate() {
                let (terms, width) = (&mut self.launch.terms, own.width(variable.bits));
                let scalar =
                    self.values.get(value).and_then(|scalars| scalars.get(index).copied()).unwrap_or_else(|| {
                        let bits = terms.fresh("unmodelled", width, Spread::PerLane, UNMODELLED);
                        Scalar::defined(terms, bits)
                    });
                images.insert(variable.bits, terms.zext(scalar.bits, width));
                images.extend(own.as_variable(variable.poison).map(|_| (variable.poison, scalar.poison)));
            }
        }
        images
    }

    fn effect(&mut self, step: &Step, Effect { operands, kind }: &Effect) -> Option<Option<Next>> {
        let mut images = self.images(step, operands);
        let poisons =
            step.uses.iter().filter_map(|&value| self.values.get(value)).flatten().map(|it| it.poison).collect_vec();
        let poison = self.launch.terms.any(poisons);
        let kernel = self.kernel;
        let mut value = |run: &mut Self, term: Term| run.launch.terms.import(&kernel.terms, &[term], &mut images)[0];
        let mut number = |run: &mut Self, term: Term| {
            let term = value(run, term);
            run.launch.terms.as_u64(term)
        };
        let is_defined = self.launch.terms.is_zero(poison);
        match kind {
            EffectKind::Returns => return Some(Some(Next::Return)),
            EffectKind::Branch(conditions) => {
                let taken: Vec<u64> =
                    conditions.iter().map(|&it| number(self, it)).collect::<Option<_>>().filter(|_| is_defined)?;
                return taken.iter().position(|&holds| holds == 1).map(|index| Some(Next::Successor(index)));
            }
            EffectKind::Allocates => {
                self.allocations += 1;
                let address = Some(PRIVATE.start + ROOM * self.allocations).filter(|it| PRIVATE.contains(it))?;
                let words = [address, 0].map(|word| self.launch.terms.constant(word, 64));
                self.give(step, &words[..step.results.len()]);
            }
            EffectKind::Gives(parts) if is_defined => {
                let parts = parts.iter().map(|&part| value(self, part)).collect_vec();
                self.give(step, &parts);
            }
            EffectKind::Gives(_) => self.give_unmodelled(step),
            EffectKind::Load { address: Address { parameter, offset }, bytes, parts } => {
                let Some(offset) = number(self, *offset) else {
                    self.give_unmodelled(step);
                    return Some(None);
                };
                let loaded = self.load(step, (*parameter, offset), kernel.terms.width(*bytes) / 8);
                let whole = self.launch.terms.join(&loaded.iter().map(|byte| byte.bits).collect_vec());
                let parts =
                    self.launch.terms.import(&kernel.terms, parts, &mut FxHashMap::from_iter([(*bytes, whole)]));
                let is_defined = loaded.iter().all(|byte| self.launch.terms.is_zero(byte.poison));
                if is_defined { self.give(step, &parts) } else { self.give_unmodelled(step) }
            }
            EffectKind::Store { address: Address { parameter, offset }, bytes } => {
                let (offset, mut bytes) = (number(self, *offset)?, value(self, *bytes));
                let terms = &mut self.launch.terms;
                // Where a thread's own memory lies is not for the program to say.
                if !PRIVATE.contains(&offset)
                    && terms.as_u64(bytes).is_some_and(|it| PRIVATE.contains(&it) && it % ROOM < MAX_COPY)
                {
                    bytes = terms.fresh("an address", terms.width(bytes), Spread::PerLane, UNMODELLED);
                }
                for byte in 0..terms.width(bytes) / 8 {
                    let scalar = Scalar { bits: terms.extract(bytes, 8 * byte, 8), poison };
                    self.written.insert((*parameter, offset.wrapping_add(byte.into())), (scalar, step.line));
                }
            }
            EffectKind::Copy { to, from, byte, count } => {
                let (to, count) = (number(self, to.offset)?, number(self, *count).filter(|&it| it <= MAX_COPY)?);
                let bytes = match from {
                    Some(from) => number(self, from.offset).map(|from| self.load(step, (None, from), count as u32))?,
                    None => vec![Scalar { bits: value(self, *byte), poison }; count as usize],
                };
                self.written
                    .extend((0..).zip(bytes).map(|(index, byte)| ((None, to.wrapping_add(index)), (byte, step.line))));
            }
        }
        Some(None)
    }

    fn load(&mut self, step: &Step, (parameter, start): Cell, count: u32) -> Vec<Scalar> {
        let launch = &mut *self.launch;
        let cells = (0..u64::from(count)).map(|index| (parameter, start.wrapping_add(index))).collect_vec();
        if cells.iter().any(|cell| !self.written.contains_key(cell) && !launch.memory.contains_key(cell)) {
            let value = match parameter {
                _ if PRIVATE.contains(&start) => {
                    launch.terms.fresh("unwritten", 8 * count, Spread::PerLane, UNMODELLED)
                }
                // PTX does not say which arguments are addresses.
                Some(index) if count == 8 && launch.rng.u8(..8) > 0 => {
                    launch.terms.constant(ARGUMENTS + ROOM * index as u64, 64)
                }
                Some(_) => launch.number(8 * count, launch.small >> 32 > 0),
                None => launch.number(8 * count, launch.has_large_data),
            };
            for (index, cell) in (0..).zip(&cells) {
                launch.memory.entry(*cell).or_insert_with(|| launch.terms.extract(value, 8 * index, 8));
            }
            let kept = launch.terms.join(&cells.iter().map(|cell| launch.memory[cell]).collect_vec());
            if !PRIVATE.contains(&start) {
                launch.note(step, format!("[{}]", name((parameter, start))), kept);
            }
        }
        let byte = |cell| {
            self.written.get(cell).map_or_else(|| Scalar::defined(&mut launch.terms, launch.memory[cell]), |it| it.0)
        };
        cells.iter().map(byte).collect()
    }

    /// Shares `parts` out among the results.
    fn give(&mut self, step: &Step, parts: &[Term]) {
        let (mut parts, terms) = (parts.iter().copied(), &mut self.launch.terms);
        for &result in &step.results {
            let widths = self.kernel.values[result.0]
                .ty
                .as_ref()
                .map_or(vec![64], |ty| ty.scalars().iter().map(|it| it.bits()).collect());
            let scalar = |(width, part): (u32, Term)| {
                let bits = terms.zext(part, width);
                Scalar::defined(terms, bits)
            };
            self.values.values.insert(result, widths.into_iter().zip(parts.by_ref()).map(scalar).collect());
        }
    }

    /// The same operation on the same operands gives the same in both runs.
    fn give_unmodelled(&mut self, step: &Step) {
        let operands =
            step.uses.iter().filter_map(|&value| self.values.get(value)).flatten().map(|it| it.bits).collect_vec();
        let types = |result: &ValueId| {
            self.kernel.values[result.0]
                .ty
                .as_ref()
                .map_or(vec![64], |ty| ty.scalars().iter().map(|it| it.bits()).collect())
        };
        let Launch { terms, unmodelled, .. } = &mut *self.launch;
        let part = |(index, width): (usize, u32)| {
            let key = (step.text.clone(), operands.clone(), index);
            *unmodelled.entry(key).or_insert_with(|| terms.fresh("unmodelled", width, Spread::PerLane, UNMODELLED))
        };
        let parts = step.results.iter().flat_map(types).enumerate().map(part).collect_vec();
        self.give(step, &parts);
    }
}

enum Next {
    Successor(usize),
    Return,
}
