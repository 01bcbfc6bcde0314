//! Gives each value of a scheduled GCN program its registers, with as few moves as it can.

use itertools::Itertools;

use super::{Operand, Program, Value, pressure};
use crate::rule::{Home, Slot, Sort};
use crate::target::Place;
use crate::target::gcn::Gcn;

/// VCC's number among the scalar registers.
pub const VCC: u16 = 106;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    pub vector: bool,
    pub number: u16,
}

impl Register {
    pub fn at(place: Place) -> Option<Register> {
        match place {
            Place::Vgpr(number) => Some(Register { vector: true, number }),
            Place::Sgpr(number) => Some(Register { vector: false, number }),
            Place::Parameter { .. } | Place::Result { .. } => None,
        }
    }

    pub fn plus(self, offset: u16) -> Register {
        Register { number: self.number + offset, ..self }
    }

    fn index(self) -> usize {
        2 * usize::from(self.number) + usize::from(self.vector)
    }
}

pub struct Allocation<'r> {
    /// The program, with its pairs reading copies where their halves could not be neighbours.
    pub program: Program<'r>,
    /// Each value's first register. A flag has none, nor has a mask that goes to `null`.
    pub registers: Vec<Option<Register>>,
    /// Copies, to and from, before each operation and after the last.
    pub moves: Vec<Vec<(Register, Register)>>,
}

/// First and last moment, both included. Operation `i` has its copies made at `4i + 1`, reads at
/// `4i + 2` and writes at `4i + 3`.
type Interval = (usize, usize);

struct Allocator<'r> {
    chip: Gcn,
    program: Program<'r>,
    intervals: Vec<Interval>,
    registers: Vec<Option<Register>>,
    copies: Vec<(usize, Value, Operand)>,
    /// By [`Register::index`]: when it is taken, if the function may write it at all.
    taken: Vec<Option<Vec<Interval>>>,
    scratch: Vec<Register>,
}

/// `scratch` has the VGPRs and the SGPRs that may be overwritten.
/// Nothing is spilled: `None` if the registers run out, or two masks need VCC at once.
pub fn allocate<'r>(program: &Program<'r>, chip: Gcn, scratch: (Vec<u16>, Vec<u16>)) -> Option<Allocation<'r>> {
    let mut allocator = Allocator::new(program, chip, scratch);
    allocator.join_tied_values()?;
    for &(place, value) in &program.inputs {
        allocator.assign(value, Register::at(place)?);
    }
    allocator.place_masks_that_need_vcc()?;
    allocator.copy_inputs_out_of_the_way();
    allocator.place_results();
    allocator.place_written_pairs()?;
    allocator.place_read_pairs()?;
    allocator.place_the_rest()?;
    allocator.finish()
}

impl<'r> Allocator<'r> {
    fn new(program: &Program<'r>, chip: Gcn, (vectors, scalars): (Vec<u16>, Vec<u16>)) -> Self {
        let starts = program.producers().into_iter().map(|producer| producer.map_or(0, |position| 4 * position + 3));
        let interval = |(start, last): (usize, Option<usize>)| (start, last.map_or(start, |position| 4 * position + 2));
        let mut intervals = starts.zip(program.last_reads()).map(interval).collect_vec();
        for (position, operation) in program.operations.iter().enumerate() {
            let data = operation
                .operands
                .iter()
                .zip(&operation.tile.variables)
                .filter(|(_, variable)| variable.sort == Sort::Word);
            for value in data.filter_map(|(operand, _)| operand.value()) {
                let vector = program.homes[value] == Home::Vector;
                if if vector { operation.form.apart_from_vectors } else { operation.form.apart_from_scalars } {
                    intervals[value].1 = intervals[value].1.max(4 * position + 3);
                }
            }
        }
        let file = |vector: bool, numbers: Vec<u16>| numbers.into_iter().map(move |number| Register { vector, number });
        let scratch = file(true, vectors).chain(file(false, scalars)).collect_vec();
        let mut taken = vec![None; 2 * 258];
        for register in scratch.iter().copied().chain(file(false, vec![VCC, VCC + 1])) {
            taken[register.index()] = Some(Vec::new());
        }
        let registers = vec![None; intervals.len()];
        Allocator { chip, program: program.clone(), intervals, registers, copies: Vec::new(), taken, scratch }
    }

    fn words(&self, value: Value) -> u16 {
        let size = pressure::size(self.program.homes[value], self.chip.lanes);
        (size.vector + size.scalar) as u16
    }

    fn is_free(&self, register: Register, (start, end): Interval) -> bool {
        self.taken[register.index()]
            .as_ref()
            .is_some_and(|taken| taken.iter().all(|&(from, to)| to < start || end < from))
    }

    fn starts_pair(&self, register: Register) -> bool {
        register.number.is_multiple_of(2) || (register.vector && !self.chip.needs_even_vgpr_pairs())
    }

    /// Whether `value` is in `register` already, or could be put there.
    fn fits(&self, value: Value, register: Register) -> bool {
        match (self.registers[value], self.words(value)) {
            (Some(assigned), _) => assigned == register,
            (None, words) => {
                register.vector == (self.program.homes[value] == Home::Vector)
                    && (words == 1 || self.starts_pair(register))
                    && (0..words).all(|word| self.is_free(register.plus(word), self.intervals[value]))
            }
        }
    }

    fn assign(&mut self, value: Value, register: Register) {
        if self.registers[value].replace(register).is_none() {
            for word in 0..self.words(value) {
                if let Some(taken) = &mut self.taken[register.plus(word).index()] {
                    taken.push(self.intervals[value]);
                }
            }
        }
    }

    fn try_assign(&mut self, value: Value, register: Register) -> bool {
        let fits = self.fits(value, register);
        if fits {
            self.assign(value, register);
        }
        fits
    }

    fn try_assign_pair(&mut self, (low, high): (Value, Value), register: Register) -> bool {
        let fits = self.starts_pair(register) && self.fits(low, register) && self.fits(high, register.plus(1));
        fits && self.try_assign(low, register) && self.try_assign(high, register.plus(1))
    }

    /// Frees `register`, which holds `value`, after the moment `end`.
    fn shorten(&mut self, value: Value, register: Register, end: usize) {
        let taken = self.taken[register.index()].iter_mut().flatten();
        taken.filter(|interval| **interval == self.intervals[value]).for_each(|interval| interval.1 = end);
        self.intervals[value].1 = end;
    }

    /// A value that is copied from `source` before the operation at `position`, and lives until the moment `end`.
    fn new_copy(&mut self, source: Operand, home: Home, position: usize, end: usize) -> Value {
        let copy = self.program.new_value(home);
        self.intervals.push((4 * position + 1, end));
        self.registers.push(None);
        self.copies.push((position, copy, source));
        copy
    }

    /// A result that is written over an operand becomes the same value, or else starts as a copy of it.
    fn join_tied_values(&mut self) -> Option<()> {
        for position in 0..self.program.operations.len() {
            let operation = &self.program.operations[position];
            let Some(tied) = operation.tile.tied.map(|variable| operation.operands[variable]) else { continue };
            let (old, new) = (tied.value()?, operation.results[0]);
            if self.intervals[old].1 > 4 * position + 2 || self.program.homes[old] != self.program.homes[new] {
                self.intervals[new].0 = 4 * position + 1;
                self.copies.push((position, new, tied));
                continue;
            }
            self.intervals[old].1 = self.intervals[new].1;
            self.program.operations[position].results[0] = old;
            self.program.operations.iter_mut().for_each(|later| later.rename(new, old));
            let outputs = self.program.outputs.iter_mut().filter(|(_, operand)| operand.value() == Some(new));
            outputs.for_each(|(_, operand)| *operand = Operand::whole(old));
        }
        Some(())
    }

    fn place_masks_that_need_vcc(&mut self) -> Option<()> {
        let operations = self.program.operations.iter().filter(|operation| operation.form.needs_vcc);
        let values = operations.flat_map(|operation| operation.reads().chain(operation.results.iter().copied()));
        let masks = values.filter(|&value| self.program.homes[value].is_mask()).collect_vec();
        masks.into_iter().all(|mask| self.try_assign(mask, Register { vector: false, number: VCC })).then_some(())
    }

    fn written_pairs(&self) -> Vec<(Value, Value)> {
        let pairs = self.program.operations.iter().flat_map(|operation| {
            operation.tile.pairs().filter_map(|pair| match pair {
                (Slot::Result(low), Slot::Result(high)) => Some((operation.results[low], operation.results[high])),
                _ => None,
            })
        });
        pairs.collect()
    }

    /// An input that is a result too, and that lies where another result belongs, goes to its own place as soon as that is free.
    fn copy_inputs_out_of_the_way(&mut self) {
        let (outputs, operations) = (self.program.outputs.clone(), self.program.operations.clone());
        for (index, &(place, operand)) in outputs.iter().enumerate() {
            let (Some(to), Some(from), Some(input)) = (Register::at(place), self.register_of(operand), operand.value())
            else {
                continue;
            };
            let is_in_the_way = outputs.iter().any(|&(other, _)| other != place && Register::at(other) == Some(from));
            let is_once = outputs.iter().filter(|(_, other)| other.value() == Some(input)).count() == 1;
            let end = self.intervals[input].1;
            let first_free = (0..operations.len()).find(|position| self.is_free(to, (4 * position + 1, end)));
            let is_word = !self.program.homes[input].is_mask() && to.vector == from.vector;
            let Some(position) = first_free.filter(|_| is_in_the_way && is_once && is_word) else { continue };
            let reads = operations.iter().positions(|operation| operation.reads().any(|value| value == input));
            let last_read = |at: usize| {
                4 * at
                    + 2
                    + usize::from(operations[at].form.apart_from_vectors || operations[at].form.apart_from_scalars)
            };
            let last_moment = reads.map(last_read).fold(4 * position + 1, usize::max);
            self.shorten(input, from, last_moment);
            let copy = self.new_copy(operand, self.program.homes[input], position, end);
            self.assign(copy, to);
            self.program.outputs[index].1 = Operand::whole(copy);
        }
    }

    fn place_results(&mut self) {
        let pairs = self.written_pairs();
        for (place, operand) in self.program.outputs.clone() {
            let (Some(register), Operand::Value { value, word: 0 }) = (Register::at(place), operand) else { continue };
            match pairs.iter().find(|&&(low, high)| value == low || value == high) {
                Some(&pair) if value == pair.0 => {
                    if self.is_result(pair.1, register.plus(1)) {
                        _ = self.copy_operand_out_of(pair, register);
                    }
                    self.try_assign_pair(pair, register)
                }
                Some(&pair) => {
                    register.number > 0
                        && self.try_assign_pair(pair, Register { number: register.number - 1, ..register })
                }
                None => self.try_assign(value, register),
            };
        }
    }

    fn is_result(&self, value: Value, register: Register) -> bool {
        let mut outputs = self.program.outputs.iter();
        outputs.any(|&(place, operand)| Register::at(place) == Some(register) && operand == Operand::whole(value))
    }

    /// Some instructions may not write over their operands. If just one of those keeps a pair of results from `register`,
    /// a copy of it saves copying both results.
    fn copy_operand_out_of(&mut self, (low, high): (Value, Value), register: Register) -> Option<()> {
        let halves = [(low, register), (high, register.plus(1))];
        let (blocked, place) = halves.into_iter().filter(|&(half, at)| !self.fits(half, at)).exactly_one().ok()?;
        let (written, end) = self.intervals[blocked];
        let (position, home) = (written / 4, self.program.homes[blocked]);
        let operation = &self.program.operations[position];
        let value = operation.reads().find(|&value| self.registers[value] == Some(place))?;
        let mut paired = operation.tile.pairs().flat_map(<[Slot; 2]>::from);
        let is_in_pair = paired.any(|slot| operation.slot(slot).value() == Some(value));
        let dies_there = self.intervals[value].1 == written && self.is_free(place, (written + 1, end));
        (dies_there && !is_in_pair && self.starts_pair(register) && self.program.homes[value] == home).then_some(())?;
        let is_spare = |&spare: &Register| {
            halves.iter().all(|&(_, at)| at != spare) && self.is_free(spare, (4 * position + 1, written))
        };
        let spare = self.preferred(place.vector).find(is_spare)?;
        self.shorten(value, place, 4 * position + 1);
        let copy = self.new_copy(Operand::whole(value), home, position, written);
        self.assign(copy, spare);
        self.program.operations[position].rename(value, copy);
        Some(())
    }

    /// The scratch registers, with the scalars that are named already first, as each new one counts.
    fn preferred(&self, vector: bool) -> impl Iterator<Item = Register> + use<'_, 'r> {
        let file = self.scratch.iter().copied().filter(move |register| register.vector == vector);
        let named = move |register: &Register| {
            !vector && self.taken[register.index()].as_ref().is_some_and(|taken| !taken.is_empty())
        };
        file.clone().filter(named).chain(file)
    }

    fn place_written_pairs(&mut self) -> Option<()> {
        for (low, high) in self.written_pairs() {
            let fits = |&register: &Register| {
                self.starts_pair(register) && self.fits(low, register) && self.fits(high, register.plus(1))
            };
            let register = self.preferred(self.program.homes[low] == Home::Vector).find(fits)?;
            self.try_assign_pair((low, high), register);
        }
        Some(())
    }

    fn place_read_pairs(&mut self) -> Option<()> {
        for position in 0..self.program.operations.len() {
            for pair in self.program.operations[position].tile.pairs() {
                match pair {
                    (Slot::Variable(low), Slot::Variable(high)) => self.place_read_pair(position, &[low, high])?,
                    (Slot::Variable(low), _) => self.place_read_pair(position, &[low])?,
                    _ => {}
                }
            }
        }
        Some(())
    }

    /// Finds the neighbouring registers that need the fewest halves copied into them. The upper half may be open.
    fn place_read_pair(&mut self, position: usize, variables: &[usize]) -> Option<()> {
        let operation = &self.program.operations[position];
        let halves = variables.iter().map(|&variable| operation.operands[variable]).collect_vec();
        let Some(values) = halves.iter().map(|half| half.value()).collect::<Option<Vec<_>>>() else { return Some(()) };
        let apart = operation.form.apart_from_vectors || operation.form.apart_from_scalars;
        let copy_interval = (4 * position + 1, 4 * position + 2 + usize::from(apart));
        let plan = |register: Register| {
            let stays = |half: usize| {
                !self.program.homes[values[half]].is_mask() && self.fits(values[half], register.plus(half as u16))
            };
            let stay = [stays(0), values.len() == 1 || stays(1) && !(values[0] == values[1] && stays(0))];
            let possible =
                (0..2).all(|half| stay[usize::from(half)] || self.is_free(register.plus(half), copy_interval));
            (self.starts_pair(register) && possible).then_some((register, stay))
        };
        let plans = self.preferred(self.program.homes[values[0]] == Home::Vector).filter_map(plan).take(48);
        let (register, stay) = plans.min_by_key(|(_, stay)| stay.iter().filter(|stays| !**stays).count())?;
        for (half, mut value) in values.into_iter().enumerate() {
            if !stay[half] {
                let home = if register.vector { Home::Vector } else { Home::Scalar };
                value = self.new_copy(halves[half], home, position, copy_interval.1);
                self.program.operations[position].operands[variables[half]] = Operand::whole(value);
            }
            self.assign(value, register.plus(half as u16));
        }
        Some(())
    }

    fn place_the_rest(&mut self) -> Option<()> {
        let mut written = self.program.operations.iter().flat_map(|operation| operation.results.clone()).collect_vec();
        written.retain(|&value| self.words(value) > 0 && self.registers[value].is_none());
        // Short-lived masks get VCC first, which keeps most instructions in their short encoding.
        let length = |value: Value| self.intervals[value].1 - self.intervals[value].0;
        let masks = written.iter().copied().filter(|&value| self.program.homes[value].is_mask());
        for mask in masks.sorted_by_key(|&mask| (length(mask) == 0, length(mask))) {
            self.try_assign(mask, Register { vector: false, number: VCC });
        }
        for value in written {
            let (home, (start, end)) = (self.program.homes[value], self.intervals[value]);
            let discarded = home.is_mask() && start == end && self.chip.drops_results();
            if self.registers[value].is_none() && !discarded {
                let register = self.preferred(home == Home::Vector).find(|&register| self.fits(value, register))?;
                self.assign(value, register);
            }
        }
        Some(())
    }

    fn register_of(&self, operand: Operand) -> Option<Register> {
        match operand {
            Operand::Value { value, word } => Some(self.registers[value]?.plus(word)),
            Operand::Constant(_) => None,
        }
    }

    fn finish(self) -> Option<Allocation<'r>> {
        let mut moves = vec![Vec::new(); self.program.operations.len()];
        for &(position, copy, source) in &self.copies {
            moves[position].push((self.registers[copy]?, self.register_of(source)?));
        }
        moves.push(self.moves_to_results()?);
        Some(Allocation { program: self.program, registers: self.registers, moves })
    }

    /// Orders the copies into the result registers, breaking each cycle through a spare register.
    fn moves_to_results(&self) -> Option<Vec<(Register, Register)>> {
        let copy = |&(place, operand): &(Place, Operand)| Some((Register::at(place)?, self.register_of(operand)?));
        let placed = self.program.outputs.iter().filter(|(place, _)| Register::at(*place).is_some());
        let all: Vec<(Register, Register)> = placed.map(copy).collect::<Option<_>>()?;
        let mut pending = all.iter().copied().filter(|(to, from)| to != from).collect_vec();
        let mut moves = Vec::new();
        while let Some(&(blocked, _)) = pending.first() {
            if let Some(safe) = pending.iter().position(|&(to, _)| pending.iter().all(|&(_, from)| from != to)) {
                moves.push(pending.remove(safe));
                continue;
            }
            let unused = |spare: &Register| all.iter().all(|(to, from)| to != spare && from != spare);
            let spare = self.preferred(blocked.vector).find(unused)?;
            moves.push((spare, blocked));
            pending.iter_mut().filter(|(_, from)| *from == blocked).for_each(|(_, from)| *from = spare);
        }
        Some(moves)
    }
}
