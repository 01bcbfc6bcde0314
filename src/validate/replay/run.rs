//! Runs a kernel in one thread, on terms that are mostly constants.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::launch::{Cell, Launch, Outcome, name};
use crate::kernel::{
    Action, Address, BlockId, Computation, Effect, EffectKind, Evaluation, Kernel, Reach, Scalar, Step, ValueId,
};
use crate::target::Type;
use crate::term::{Node, Op, Role, Spread, Term, Terms};

/// The most steps in one run, and the most bytes in one copy.
const MAX_RUN: usize = 40_000;
const MAX_COPY: u64 = 1 << 12;

const UNMODELLED: Role = Role::Unconfirmed("what an operation that is not modelled gives");

pub struct Run<'a> {
    launch: &'a mut Launch,
    kernel: &'a Kernel,
    values: Evaluation<'a>,
    /// Each byte that was written, with the line that did.
    written: BTreeMap<Cell, (Scalar, u32)>,
    allocations: usize,
    /// For a scout, where each value that is still to be matched was loaded from.
    sought: Option<FxHashMap<ValueId, Cell>>,
}

/// `term` where the first lane alone is active.
fn in_first_lane(terms: &mut Terms, term: Term) -> Term {
    let (exec, mut images) = (terms.exec(), FxHashMap::<Term, Term>::default());
    for part in terms.cone([term]) {
        let Node { op, args, width } = terms.node(part).clone();
        let args = args.iter().map(|arg| images[arg]).collect_vec();
        let image = match op {
            _ if part == exec => terms.constant(1, width),
            Op::LaneId => terms.constant(0, width),
            Op::LaneBit | Op::Ballot => terms.zext(args[0], width),
            Op::ReadLane if terms.is_zero(args[1]) => args[0],
            _ => terms.make(op, &args, width),
        };
        images.insert(part, image);
    }
    images[&term]
}

impl<'a> Run<'a> {
    fn new(launch: &'a mut Launch, kernel: &'a Kernel) -> Self {
        Run {
            launch,
            kernel,
            values: Evaluation::new(kernel, &[]),
            written: BTreeMap::new(),
            allocations: 0,
            sought: None,
        }
    }

    /// Puts into memory what the kernel compares it with, so that code behind a test for a match is reached too.
    pub fn scout(launch: &mut Launch, kernel: &Kernel, steps: &mut usize) {
        Run { sought: Some(FxHashMap::default()), ..Run::new(launch, kernel) }.finish(steps);
        launch.inputs.retain(|input| !input.writes[0].0.starts_with('['));
    }

    /// `None` if the run is given up, or meets undefined behaviour. It counts `steps` down.
    pub fn outcome(launch: &'a mut Launch, kernel: &'a Kernel, steps: &mut usize) -> Option<Outcome> {
        Run::new(launch, kernel).finish(steps)
    }

    fn finish(self, steps: &mut usize) -> Option<Outcome> {
        let (kernel, mut run) = (self.kernel, self);
        let (mut block, mut from, limit) = (0, 0, steps.saturating_sub(MAX_RUN));
        loop {
            let code = &kernel.steps[kernel.blocks[block].steps.clone()];
            *steps = steps.checked_sub(code.len() + 1).filter(|&left| left >= limit)?;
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
                        run.written.retain(|(_, address), _| !Address::PRIVATE.contains(address));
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
                    let base = Address::of_argument(launch.given.len());
                    let scalar = |ty: &Type| match (ty, &outcome.example) {
                        (Type::Pointer { bits, .. }, _) => launch.terms.constant(base, *bits),
                        (_, Some(example)) => launch.terms.big_constant(example.clone(), ty.bits()),
                        _ => launch.number(ty.bits(), launch.small >> 32 > 0),
                    };
                    let scalars = value.ty.iter().flat_map(Type::scalars).map(scalar).collect_vec();
                    scalars.iter().for_each(|&scalar| launch.note(step, value.name.clone(), scalar));
                    launch.given.insert(step.text.clone(), scalars);
                }
                self.give(step, &self.launch.given[&step.text].clone());
            }
            Action::Given(_) => self.give_unmodelled(step),
            Action::Compute(computation) => self.compute(step, computation)?,
            Action::Assume => self.launch.terms.is_all_ones(self.values.get(step.uses[0])?[0].bits).then_some(())?,
            Action::Event(event) => match &event.effect {
                Some(effect) => return self.effect(step, effect),
                None if event.reach < Reach::Memory => self.give_unmodelled(step),
                None => return None,
            },
        }
        Some(None)
    }

    fn compute(&mut self, step: &Step, computation: &Computation) -> Option<()> {
        let meaning = computation.meaning.as_ref().ok()?;
        if !self.kernel.terms.is_zero(meaning.undefined) {
            let mut images = self.images(step, &meaning.operands);
            let undefined = self.launch.terms.import(&self.kernel.terms, &[meaning.undefined], &mut images)[0];
            let undefined = in_first_lane(&mut self.launch.terms, undefined);
            self.launch.terms.is_zero(undefined).then_some(())?;
        }
        let matched = self.matched(step, &meaning.results);
        let kept = matched.and_then(|(large, small)| {
            Some((small, self.values.values.insert(small, self.values.get(large)?.clone())?))
        });
        self.values.run(&mut self.launch.terms, step).ok()?;
        self.values.values.extend(kept);
        for result in step.results.iter().filter(|_| computation.sees_lanes) {
            for Scalar { bits, poison } in self.values.values.get_mut(result)? {
                (*bits, *poison) =
                    (in_first_lane(&mut self.launch.terms, *bits), in_first_lane(&mut self.launch.terms, *poison));
            }
        }
        Some(())
    }

    /// A scout takes a large number to equal whatever it is tested against, and puts it where that was loaded from.
    /// Gives the two operands of such a test, the large one first.
    fn matched(&mut self, step: &Step, results: &[Vec<Scalar>]) -> Option<(ValueId, ValueId)> {
        let (own, terms) = (&self.kernel.terms, &mut self.launch.terms);
        let test = own.node(results.first()?.first()?.bits);
        let test = if test.op == Op::Not { own.node(test.args[0]) } else { test };
        let (Some(sought), Op::Eq, &[first, second]) = (&mut self.sought, &test.op, &step.uses[..]) else {
            return None;
        };
        let (large, small) = if sought.contains_key(&first) { (second, first) } else { (first, second) };
        let whole = terms.join(&self.values.get(large)?.iter().map(|scalar| scalar.bits).collect_vec());
        terms.as_constant(whole).filter(|value| value.bits() > 20)?;
        if let Some((parameter, start)) = sought.remove(&small) {
            let byte = |index: u32| ((parameter, start.wrapping_add(index.into())), terms.extract(whole, 8 * index, 8));
            let count = own.width(test.args[0]) * results[0].len() as u32 / 8;
            self.launch.memory.extend((0..count).map(byte));
        }
        Some((large, small))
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
                let address = Address::of_allocation(self.allocations)?;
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
                if let (Some(sought), &[result]) = (&mut self.sought, &step.results[..]) {
                    sought.insert(result, (*parameter, offset));
                }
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
                if !Address::PRIVATE.contains(&offset)
                    && terms
                        .as_u64(bytes)
                        .is_some_and(|it| Address::PRIVATE.contains(&it) && it % Address::ROOM < MAX_COPY)
                {
                    bytes = terms.fresh("an address", terms.width(bytes), Spread::PerLane, UNMODELLED);
                }
                self.store(step, (*parameter, offset), Scalar { bits: bytes, poison });
            }
            EffectKind::Update { address, old, new } => {
                let (start, count) =
                    (number(self, address.offset).filter(|_| is_defined)?, kernel.terms.width(*old) / 8);
                let loaded = self.load(step, (None, start), count).iter().map(|byte| byte.bits).collect_vec();
                images.insert(*old, self.launch.terms.join(&loaded));
                let both = self.launch.terms.import(&kernel.terms, &[*old, *new], &mut images);
                self.give(step, &both[..1]);
                self.store(step, (None, start), Scalar { bits: both[1], poison });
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

    fn store(&mut self, step: &Step, (parameter, start): Cell, value: Scalar) {
        for byte in 0..self.launch.terms.width(value.bits) / 8 {
            let scalar = Scalar { bits: self.launch.terms.extract(value.bits, 8 * byte, 8), ..value };
            self.written.insert((parameter, start.wrapping_add(byte.into())), (scalar, step.line));
        }
    }

    fn load(&mut self, step: &Step, (parameter, start): Cell, count: u32) -> Vec<Scalar> {
        let launch = &mut *self.launch;
        let cells = (0..u64::from(count)).map(|index| (parameter, start.wrapping_add(index))).collect_vec();
        if cells.iter().any(|cell| !self.written.contains_key(cell) && !launch.memory.contains_key(cell)) {
            let value = match parameter {
                _ if Address::PRIVATE.contains(&start) => {
                    launch.terms.fresh("unwritten", 8 * count, Spread::PerLane, UNMODELLED)
                }
                // PTX does not say which arguments are addresses.
                Some(index) if count == 8 && launch.rng.u8(..8) > 0 => {
                    launch.terms.constant(Address::of_argument(index), 64)
                }
                Some(_) => launch.number(8 * count, launch.small >> 32 > 0),
                None => launch.number(8 * count, launch.has_large_data),
            };
            for (index, cell) in (0..).zip(&cells) {
                launch.memory.entry(*cell).or_insert_with(|| launch.terms.extract(value, 8 * index, 8));
            }
        }
        if !Address::PRIVATE.contains(&start) && cells.iter().all(|cell| !self.written.contains_key(cell)) && count > 0
        {
            let given = launch.terms.join(&cells.iter().map(|cell| launch.memory[cell]).collect_vec());
            launch.note(step, format!("[{}]", name((parameter, start))), given);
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
