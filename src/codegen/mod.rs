//! From selected instructions to code: schedule, allocate, spell. Nothing here is trusted.

mod allocate;
mod cost;
mod form;
pub mod gcn;
mod pressure;
mod program;
pub mod ptx;
mod schedule;

pub use allocate::{Allocation, Register, VCC};
pub use cost::{Cost, Costs, ONE_INSTRUCTION};
pub use form::{Encoding, Forms, Kind, Kinds};
pub use pressure::Registers;
pub use program::{Operand, Operation, Program, Value};

use crate::target::{self, Machine, Signature, Target};
use schedule::Order;

/// The most values that are computed again to lower the pressure of one schedule.
const MAX_RECOMPUTED: usize = 32;

/// A function's finished code, and what it costs.
#[derive(Clone, Debug)]
pub struct Code<'r> {
    /// The operations in their final order.
    pub program: Program<'r>,
    /// ALU instructions on GCN; on PTX, the estimate of SASS instructions.
    pub instructions: u32,
    pub waits: u32,
    pub registers: Registers,
    /// The weight of the instructions and waits.
    pub work: Cost,
    /// `work`, and the weight of the registers.
    pub cost: Cost,
    body: Body,
}

#[derive(Clone, Debug)]
enum Body {
    Gcn(target::gcn::Gcn, Vec<target::gcn::Instruction>, Around),
    Ptx(target::ptx::Ptx),
}

/// Lines of AMD assembly that are not from tiles.
#[derive(Clone, Debug, Default)]
pub struct Around {
    pub before: Vec<String>,
    pub after: Vec<String>,
    /// How many SGPRs they name that the code between them does not.
    pub spare_scalars: u32,
}

impl Around {
    pub fn lines(&self) -> impl Iterator<Item = &String> {
        self.before.iter().chain(&self.after)
    }
}

impl Code<'_> {
    /// Puts the code between these lines, and pays for them.
    pub fn surround(&mut self, lines: &Around) {
        let Body::Gcn(_, _, around) = &mut self.body else { return };
        around.clone_from(lines);
        self.registers.scalar += lines.spare_scalars;
        let (all, waits) =
            (lines.lines().count() as u32, lines.lines().filter(|it| it.starts_with("s_nop")).count() as u32);
        (self.instructions, self.waits) = (self.instructions + all - waits, self.waits + waits);
        (self.work, self.cost) = (self.work + all * ONE_INSTRUCTION, self.cost + all * ONE_INSTRUCTION);
    }

    /// Whether it has more than its program.
    pub fn is_surrounded(&self) -> bool {
        matches!(&self.body, Body::Gcn(_, _, around) if around.lines().next().is_some())
    }

    /// The whole function, as it stands in a module.
    pub fn text(&self, signature: &Signature) -> String {
        match &self.body {
            Body::Gcn(chip, body, Around { before, after, .. }) => {
                target::gcn::function_text(*chip, signature, body, [before, after])
            }
            Body::Ptx(chip) => target::ptx::function_text(*chip, signature, &ptx::body(&self.program)),
        }
    }
}

/// A module of functions that [`Code::text`] printed.
pub fn module_text(target: Target, functions: &[String]) -> String {
    match target.0 {
        Machine::Gcn(chip) => target::gcn::module_text(chip, functions),
        Machine::Ptx(chip) => target::ptx::module_text(chip, functions),
    }
}

/// What it costs to compute flags again that no order keeps until they are read.
pub fn cost_of_lost_flags(program: &Program) -> Cost {
    let work = |program: &Program| program.operations.iter().map(|operation| operation.form.cost).sum::<Cost>();
    let flags = program.homes.iter().filter(|home| home.is_flag()).count();
    if flags == 0 { 0 } else { work(&schedule::schedule(program, Order::DepthFirst)).saturating_sub(work(program)) }
}

/// What code is generated for.
#[derive(Clone, Copy)]
pub struct Generator<'a> {
    pub target: Target,
    pub signature: &'a Signature,
    pub costs: &'a Costs,
    /// The most vector registers that the code may use.
    pub max_registers: Option<u32>,
}

impl Generator<'_> {
    /// Code for `program` in each order, and with values computed again where that can pay.
    pub fn generate<'r>(&self, program: &Program<'r>) -> Vec<Code<'r>> {
        let mut schedules: Vec<Program> = Vec::new();
        for order in [Order::DepthFirst, Order::Frugal, Order::Overlapped] {
            let scheduled = schedule::schedule(program, order);
            let results =
                |program: &Program| program.operations.iter().map(|operation| operation.results[0]).collect::<Vec<_>>();
            if schedules.iter().all(|other| results(other) != results(&scheduled)) {
                schedules.push(scheduled);
            }
        }
        let mut codes: Vec<Code> = schedules.into_iter().filter_map(|scheduled| self.assemble(scheduled)).collect();
        let best = codes.iter().min_by_key(|code| self.rank(code)).filter(|best| self.wants_fewer_registers(best));
        let lighter = std::iter::successors(best.map(|best| best.program.clone()), |last| {
            pressure::recompute_one(last, self.target.lanes())
        });
        codes.extend(lighter.skip(1).take(MAX_RECOMPUTED).filter_map(|program| self.assemble(program)));
        codes
    }

    /// Smaller is better: by how much the code is over the register cap, then its cost.
    pub fn rank(&self, code: &Code) -> (u32, Cost) {
        (self.max_registers.map_or(0, |cap| code.registers.vector.saturating_sub(cap)), code.cost)
    }

    fn wants_fewer_registers(&self, code: &Code) -> bool {
        let most_to_gain = self.costs.pressure(Registers { vector: 1, scalar: 2 });
        self.rank(code).0 > 0 || most_to_gain > ONE_INSTRUCTION / 2
    }

    fn assemble<'r>(&self, program: Program<'r>) -> Option<Code<'r>> {
        let dependent = |pair: &&[Operation]| pair[1].reads().any(|value| pair[0].results.contains(&value));
        let stalls = program.operations.windows(2).filter(dependent).count() as Cost;
        let mut code = match self.target.0 {
            Machine::Gcn(chip) => gcn::assemble(program, chip, self.signature, self.costs)?,
            Machine::Ptx(chip) => ptx::assemble(program, chip),
        };
        code.work += stalls * self.costs.class("stall");
        code.cost = code.work + self.costs.pressure(code.registers);
        Some(code)
    }
}
