//! An AMD function as a kernel. Of an instruction that is not modelled, only its name and the
//! registers in its text are known, and a function's results are guessed, so no proof rests on this.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Action, Exit, File, Function, Instruction, LaneView, Register, Span, Statement, Wave};
use crate::kernel::{
    self, Computation, Event, Kernel, Meaning, Reach, RegisterCode, Scalar, Slot, SlotStep, Step, Value,
};
use crate::target::{Machine, Target, Type};
use crate::term::Spread;

/// The registers that may carry arguments and results.
const ARGUMENTS: [Span; 2] = [Span::new(File::Vector, 0, 32), Span::new(File::Scalar, 0, 30)];

/// Parts of an instruction's text that show that it may keep some of its destination.
const KEEPS_DESTINATION: [&str; 10] = ["16", "mac", "dot", "dpp", "sdwa", "op_sel", "lane", "swap", "interp", "_fp8"];

/// Parts of the names of instructions that reach registers that they do not name, or change a mode.
const FAR_REACHING: [&str; 8] = ["exec", "cmpx", "pc_", "call", "movrel", "gpr_idx", "setreg", "_mode"];

/// What a statement does to registers. A write that may not happen, or not in full, is a read too.
#[derive(Default)]
struct Use {
    reads: Vec<Span>,
    writes: Vec<Span>,
    ends_mask: bool,
}

struct Lifter<'f> {
    function: &'f Function,
    kernel: Kernel,
    code: RegisterCode,
    /// By register, and whether it is the copy from when exec last changed.
    slots: FxHashMap<(Register, bool), Slot>,
    /// The VGPRs written under the present mask.
    masked: BTreeSet<Register>,
    /// The registers that nothing has read since their last write.
    unread: BTreeSet<Register>,
}

impl Function {
    pub fn lift(&self) -> Kernel {
        let (kernel, code) =
            (Kernel::new(Target(Machine::Gcn(self.gcn))), RegisterCode { keeps_registers: true, ..Default::default() });
        let (slots, masked, unread) = Default::default();
        let mut lifter = Lifter { function: self, kernel, code, slots, masked, unread };
        let labels = self.statements.iter().filter(|statement| matches!(statement.action, Action::Label));
        let labels = labels.map(|label| label.text.trim_end_matches(':')).collect_vec();
        let branches = self.statements.iter().filter(|it| is_branch(it));
        let targets: BTreeSet<usize> = branches.flat_map(|it| targets(it, &labels)).collect();
        for (origin, statement) in self.statements.iter().enumerate() {
            // Debug information brings labels that nothing branches to.
            if matches!(statement.action, Action::Label) && targets.contains(&lifter.code.labels.len()) {
                lifter.end_mask();
            }
            lifter.statement(origin, statement, &labels);
        }
        lifter.end_mask();
        lifter.code.labels.push(lifter.code.steps.len());
        let end = Step::new(self.line, "the end", kernel::Action::Event(Event::new(Reach::Fence)));
        lifter.add(end, &Use { reads: results(self, &lifter.unread), ..Use::default() }, None);
        lifter.kernel.why_unchangeable = Some("assembly does not say where its results are");
        lifter.code.lift(lifter.kernel)
    }
}

fn is_branch(statement: &Statement) -> bool {
    ["s_branch", "s_cbranch"].iter().any(|start| statement.text.to_ascii_lowercase().starts_with(start))
}

/// The positions of the labels that a branch may go to.
fn targets(branch: &Statement, labels: &[&str]) -> Vec<usize> {
    let named = labels.iter().position(|&label| branch.text.split(' ').next_back() == Some(label));
    named.map_or_else(|| (0..labels.len()).collect(), |label| vec![label])
}

impl Lifter<'_> {
    fn statement(&mut self, origin: usize, statement: &Statement, labels: &[&str]) {
        let text = statement.text.to_ascii_lowercase();
        let exit = |labels, falls_through| Some(kernel::Exit { labels, falls_through });
        let reading = |reads| Use { reads, writes: Vec::new(), ends_mask: true };
        let (used, exit) = match &statement.action {
            Action::Label => return self.code.labels.push(self.code.steps.len()),
            Action::Execute(instructions) => (modelled(instructions), None),
            Action::Leave(Exit::EndsProgram) => (reading(Vec::new()), exit(Vec::new(), false)),
            Action::Leave(_) => (reading(statement.named_registers()), exit(vec![labels.len()], false)),
            Action::Blocked(_) if is_branch(statement) => {
                let flags = [("_vcc", self.function.gcn.vcc()), ("_scc", Span::SCC)];
                let reads = flags.into_iter().filter(|(name, _)| text.contains(name)).map(|(_, span)| span).collect();
                (reading(reads), exit(targets(statement, labels), text.starts_with("s_cbranch")))
            }
            Action::Blocked(_) => (unmodelled(self.function, statement, &text), None),
        };
        let (used, action) = match &statement.action {
            Action::Execute(instructions) if !used.ends_mask && instructions[0].cost_class() != "wait" => {
                self.computation(instructions, used)
            }
            _ => {
                let reach = if used.ends_mask { Reach::Fence } else { Reach::Memory };
                (used, kernel::Action::Event(Event::new(reach)))
            }
        };
        if used.ends_mask {
            self.end_mask();
        }
        self.add(Step { origin: Some(origin), ..Step::new(statement.line, text, action) }, &used, exit);
    }

    fn slot(&mut self, register: Register, is_copy: bool) -> Slot {
        *self.slots.entry((register, is_copy)).or_insert_with(|| {
            let (ty, spread) = kind(register);
            let value = Value { name: register.to_string(), ty: Some(ty), is_flag: false, spread: Some(spread) };
            self.code.slots.push((value, format!("{register} {is_copy}")));
            self.code.slots.len() - 1
        })
    }

    fn add(&mut self, step: Step, used: &Use, exit: Option<kernel::Exit>) {
        let [reads, writes] =
            [&used.reads, &used.writes].map(|it| it.iter().flat_map(|span| span.registers()).collect_vec());
        reads.iter().for_each(|register| _ = self.unread.remove(register));
        self.unread.extend(&writes);
        for &register in writes.iter().filter(|register| register.file == File::Vector) {
            if self.masked.insert(register) {
                self.made_up("before this mask", &[(register, false)], (register, true));
            }
        }
        let [reads, writes] =
            [reads, writes].map(|it| it.into_iter().map(|register| self.slot(register, false)).collect());
        self.code.steps.push(SlotStep { step, reads, writes, exit });
    }

    /// Other lanes may be active from here on, and they hold what the VGPRs held before.
    fn end_mask(&mut self) {
        for register in std::mem::take(&mut self.masked) {
            self.made_up("in all lanes", &[(register, false), (register, true)], (register, false));
        }
    }

    fn made_up(&mut self, text: &str, reads: &[(Register, bool)], (register, is_copy): (Register, bool)) {
        let step = Step::new(0, text, kernel::Action::Event(Event::new(Reach::Unsteady)));
        let reads = reads.iter().map(|&(register, is_copy)| self.slot(register, is_copy)).collect();
        let writes = vec![self.slot(register, is_copy)];
        self.code.steps.push(SlotStep { step, reads, writes, exit: None });
    }

    /// What the instructions give in active lanes, and the registers that this depends on.
    fn computation(&mut self, instructions: &[Instruction], used: Use) -> (Use, kernel::Action) {
        let (gcn, terms) = (self.function.gcn, &mut self.kernel.terms);
        let (wave, exec) = (Wave::after(terms, gcn, std::iter::once(instructions)), terms.exec());
        let active = terms.lane_bit(exec);
        let mut view = LaneView::new(terms, active);
        let written = used.writes.iter().flat_map(|span| span.registers()).unique().collect_vec();
        let value = |&register: &Register| {
            let word = wave.read(terms, register.into());
            if register.file == File::Vector { view.word(terms, word) } else { word }
        };
        let values = written.iter().map(value).collect_vec();
        let named = used.reads.iter().flat_map(|span| span.registers()).chain(written.iter().copied());
        let (mut variables, mut offered) = (FxHashMap::default(), Vec::new());
        for register in named.chain(gcn.vcc().registers()).unique().filter(|it| it.file != File::Exec) {
            let (ty, spread) = kind(register);
            let operand = self.kernel.operand(&ty, spread);
            variables.insert(Wave::on_entry(&mut self.kernel.terms, register), operand[0].bits);
            offered.push((register, operand));
        }
        let terms = &mut self.kernel.terms;
        let halves = gcn.vcc().registers().map(|half| Wave::on_entry(terms, half)).collect_vec();
        let whole = terms.join(&halves.iter().map(|half| variables[half]).collect_vec());
        variables.insert(terms.join(&halves), whole);
        let values = terms.substitute(&values, &variables);
        let needed = terms.variables(values.iter().copied());
        offered.retain(|(_, operand)| needed.contains(&operand[0].bits));
        let (reads, operands) = offered.into_iter().map(|(register, operand)| (Span::from(register), operand)).unzip();
        let results = values.into_iter().map(|value| vec![Scalar::defined(terms, value)]).collect();
        let meaning = Meaning { operands, results, undefined: terms.boolean(false) };
        // Exec is the same between two fences, so that lanes give no further reason to keep a step in place.
        let computation =
            Computation { size: instructions.len(), sees_lanes: false, ..Computation::new(terms, meaning) };
        let writes = written.into_iter().map(Span::from).collect();
        (Use { reads, writes, ends_mask: false }, kernel::Action::Compute(Box::new(computation)))
    }
}

fn kind(register: Register) -> (Type, Spread) {
    let spread = if register.file == File::Vector { Spread::PerLane } else { Spread::Uniform };
    (Type::Int(if register.file == File::Scc { 1 } else { 32 }), spread)
}

fn modelled(instructions: &[Instruction]) -> Use {
    let writes = instructions.iter().flat_map(Instruction::writes).collect_vec();
    let ends_mask = writes.iter().any(|span| span.file() == File::Exec);
    Use { reads: instructions.iter().flat_map(Instruction::reads).collect(), writes, ends_mask }
}

fn unmodelled(function: &Function, statement: &Statement, text: &str) -> Use {
    let (name, mut reads) = (text.split(' ').next().unwrap_or_default(), statement.named_registers());
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if has(&FAR_REACHING) || name.starts_with('.') || reads.first().is_some_and(|span| span.file() == File::Exec) {
        let unnamed = has(&["pc_", "call"]).then_some(ARGUMENTS).into_iter().flatten();
        return Use { reads: reads.into_iter().chain(unnamed).collect(), writes: Vec::new(), ends_mask: true };
    }
    let (is_load, is_vector) = (has(&["_load", "ds_read"]) && !text.contains("lds"), name.starts_with("v_"));
    let mut writes = match () {
        () if has(&["_store", "ds_write"]) || name == "exp" => Vec::new(),
        () if is_load || is_vector && !has(&["_co_", "div_scale", "swap", "v_dual"]) => {
            Vec::from_iter(reads.first().copied())
        }
        () => reads.clone(),
    };
    if (is_load || is_vector) && writes.len() == 1 && !KEEPS_DESTINATION.iter().any(|part| text.contains(part)) {
        reads.remove(0);
    }
    let flag = match () {
        () if has(&["div_fmas", "v_dual_cndmask"]) || text.contains(":: v_dual_cndmask") => Some(function.gcn.vcc()),
        () => (name.starts_with("s_") && !is_load && !reads.is_empty()).then_some(Span::SCC),
    };
    reads.extend(flag);
    writes.extend(flag);
    Use { reads, writes, ends_mask: false }
}

/// Assembly does not say where a function's results are. Compilers leave no dead code, so they are
/// taken to be the registers that nothing reads after their last write, and the VGPRs below those.
fn results(function: &Function, unread: &BTreeSet<Register>) -> Vec<Span> {
    let mut unread = unread.clone();
    let returns = matches!(function.exit(), Exit::Returns(_));
    unread.retain(|&register| match register.file {
        File::Vector => !returns || ARGUMENTS[0].overlaps(register.into()),
        file => file == File::Scalar && !returns,
    });
    let highest = unread.iter().filter(|register| register.file == File::Vector).map(|register| register.index).max();
    let lowest = Span::new(File::Vector, 0, highest.unwrap_or(0) + 1);
    unread.into_iter().map(Span::from).chain(function.name.as_ref().map(|_| lowest)).collect()
}
