//! Orders operations so that flags survive until they are read, and few registers are live.

use itertools::Itertools;

use super::{Operation, Program, Value};

/// What breaks a tie between operations that are ready and harm no flag or result register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Finish one result before starting the next.
    DepthFirst,
    /// Free registers first.
    Frugal,
    /// Start long chains first, and keep dependent operations apart.
    Overlapped,
}

pub fn schedule<'r>(program: &Program<'r>, order: Order) -> Program<'r> {
    let mut scheduler = Scheduler::new(program);
    while let Some(next) = scheduler.ready.iter().copied().min_by_key(|&operation| scheduler.priority(operation, order))
    {
        scheduler.place(next);
    }
    scheduler.scheduled.remove_dead_operations();
    scheduler.scheduled
}

struct Scheduler<'p, 'r> {
    program: &'p Program<'r>,
    producers: Vec<Option<usize>>,
    /// For each value, its readers that are not placed yet.
    readers: Vec<Vec<usize>>,
    is_output: Vec<bool>,
    /// For each operation, how many of the values that it reads are not written yet.
    waiting: Vec<usize>,
    ready: Vec<usize>,
    /// When each operation was placed.
    placed: Vec<Option<usize>>,
    /// For each operation, the length of the longest chain of readers after it.
    heights: Vec<usize>,
    /// For each operation, the values that sit in the registers where its results are due.
    displaces: Vec<Vec<Value>>,
    /// For each operation that starts a chain of flags, the flag writers that the chain needs first.
    needs_first: Vec<Vec<usize>>,
    /// The value in the flag, and what its present copy is called.
    flag: Option<(Value, Value)>,
    scheduled: Program<'r>,
}

impl<'p, 'r> Scheduler<'p, 'r> {
    fn new(program: &'p Program<'r>) -> Self {
        let (count, producers) = (program.operations.len(), program.producers());
        let mut readers = vec![Vec::new(); program.homes.len()];
        let (mut waiting, mut heights) = (vec![0; count], vec![0; count]);
        for (index, operation) in program.operations.iter().enumerate().rev() {
            for value in operation.reads() {
                if readers[value].last() != Some(&index) {
                    readers[value].push(index);
                    waiting[index] += usize::from(producers[value].is_some());
                }
                if let Some(producer) = producers[value] {
                    heights[producer] = heights[producer].max(heights[index] + 1);
                }
            }
        }
        let (mut displaces, mut is_output) = (vec![Vec::new(); count], vec![false; program.homes.len()]);
        for (place, value) in program.outputs.iter().filter_map(|&(place, operand)| Some((place, operand.value()?))) {
            is_output[value] = true;
            if let (Some(producer), Some(&(_, input))) =
                (producers[value], program.inputs.iter().find(|input| input.0 == place))
            {
                displaces[producer].push(input);
            }
        }
        for (operation, displaced) in program.operations.iter().zip(&mut displaces) {
            displaced.extend(operation.tile.tied.and_then(|variable| operation.operands[variable].value()));
        }
        let mut scheduler = Scheduler {
            program,
            producers,
            readers,
            is_output,
            ready: (0..count).filter(|&index| waiting[index] == 0).collect(),
            waiting,
            placed: vec![None; count],
            heights,
            displaces,
            needs_first: Vec::new(),
            flag: None,
            scheduled: Program { operations: Vec::with_capacity(count), ..program.clone() },
        };
        scheduler.needs_first = (0..count).map(|index| scheduler.flag_writers_needed_by_chain(index)).collect();
        scheduler
    }

    fn flag_read(&self, operation: &Operation) -> Option<Value> {
        operation.reads().find(|&value| self.program.homes[value].is_flag())
    }

    fn flag_written(&self, operation: &Operation) -> Option<Value> {
        operation.results.iter().copied().find(|&value| self.program.homes[value].is_flag())
    }

    fn flag_writers_needed_by_chain(&self, head: usize) -> Vec<usize> {
        let operations = &self.program.operations;
        let flag_readers =
            |index: usize| self.flag_written(&operations[index]).map_or(&[][..], |flag| &self.readers[flag]);
        if self.flag_read(&operations[head]).is_some() || flag_readers(head).is_empty() {
            return Vec::new();
        }
        let mut needed = vec![false; operations.len()];
        let mut chain = vec![head];
        while let Some(member) = chain.pop() {
            needed[member] = true;
            chain.extend(flag_readers(member));
        }
        let sources = |index: usize| operations[index].reads().filter_map(|value| self.producers[value]);
        let mut follows_head = vec![false; operations.len()];
        for index in head..operations.len() {
            follows_head[index] = index == head || sources(index).any(|source| follows_head[source]);
        }
        for index in (0..operations.len()).rev() {
            if needed[index] {
                sources(index).for_each(|source| needed[source] = true);
            }
        }
        (0..operations.len())
            .filter(|&index| needed[index] && !follows_head[index] && operations[index].form.writes_flag)
            .collect()
    }

    /// Smaller goes first.
    fn priority(&self, index: usize, order: Order) -> (u8, bool, isize, usize) {
        let operation = &self.program.operations[index];
        let read_by_others = |value: Value| self.readers[value].iter().any(|&reader| reader != index);
        let current = self.flag.map(|(value, _)| value);
        let harm = match self.flag_read(operation) {
            Some(flag) if current != Some(flag) => 3,
            _ if operation.form.writes_flag && current.is_some_and(read_by_others) => 2,
            _ => u8::from(self.needs_first[index].iter().any(|&writer| self.placed[writer].is_none())),
        };
        let displaces = self.displaces[index].iter().any(|&input| read_by_others(input));
        let preference = match order {
            Order::DepthFirst => 0,
            Order::Frugal => {
                let freed = operation.reads().filter(|&value| !read_by_others(value) && !self.is_output[value]).count();
                let taken =
                    operation.results.iter().filter(|&&value| self.is_output[value] || !self.readers[value].is_empty());
                (taken.count() as isize - freed as isize).clamp(-1, 1)
            }
            Order::Overlapped => {
                let latest = operation.reads().filter_map(|value| self.placed[self.producers[value]?]).max();
                let stalls = latest.is_some_and(|latest| latest + 1 == self.scheduled.operations.len());
                2 * isize::from(stalls) - self.heights[index] as isize
            }
        };
        (harm, displaces, preference, index)
    }

    fn place(&mut self, index: usize) {
        let operation = &self.program.operations[index];
        self.append(operation.clone(), operation);
        self.placed[index] = Some(self.scheduled.operations.len() - 1);
        self.ready.retain(|&other| other != index);
        operation.reads().for_each(|value| self.readers[value].retain(|&reader| reader != index));
        for &reader in operation.results.iter().flat_map(|&result| &self.readers[result]) {
            self.waiting[reader] -= 1;
            if self.waiting[reader] == 0 {
                self.ready.push(reader);
            }
        }
    }

    /// Appends `copy` of `original`, after computing again the flag that it reads if that is lost.
    fn append(&mut self, copy: Operation<'r>, original: &'p Operation<'r>) {
        let lost_flag_writer = |operation: &&Operation<'r>| {
            let lost = self.flag_read(operation).filter(|&flag| self.flag.map(|(value, _)| value) != Some(flag))?;
            Some(&self.program.operations[self.producers[lost]?])
        };
        let writers = std::iter::successors(Some(original), lost_flag_writer).skip(1).collect_vec();
        for writer in writers.into_iter().rev() {
            let again = self.scheduled.duplicate(writer);
            self.push(again, writer);
        }
        self.push(copy, original);
    }

    fn push(&mut self, mut copy: Operation<'r>, original: &Operation<'r>) {
        if let Some((value, present)) = self.flag {
            copy.rename(value, present);
        }
        if original.form.writes_flag {
            let names = original.results.iter().copied().zip(copy.results.iter().copied());
            self.flag = names.into_iter().find(|&(value, _)| self.program.homes[value].is_flag());
        }
        self.scheduled.operations.push(copy);
    }
}
