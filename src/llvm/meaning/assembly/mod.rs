//! Inline assembly, under every sharing of registers that its constraints allow.
//!
//! An output without `&` may get the register of an input. That changes nothing unless the input
//! is read after the output is written, so the block is run with all operands apart, and once more
//! for each such pair. Inputs may share too, which is harmless as no input may be written.
//!
//! A call that is not `convergent` may be merged with one that more lanes make, so it is run with
//! any further lanes on.

mod gcn;
mod ptx;
mod template;

use rustc_hash::FxHashMap;

use super::{Interpreter, Meaning, Scalar, Side};
use crate::llvm::instruction::{InlineAssembly, Instruction};
use crate::target::{Denormals, Machine, Obstacle, Type};
use crate::term::{Op, Role, Spread, Term};
use template::{Class, Template};

/// The most pairs that are tried in one register each.
const MAX_SHARINGS: usize = 8;

const UNKNOWN_FLAG: &str = "what the carry flag holds before the inline assembly";
/// The most registers that a refutation names.
const MAX_STRAYS: usize = 4;

/// An output and an input, by their numbers as operands.
type Sharing = (usize, usize);

/// What one run of a block gave, in terms of variables for the registers on entry.
struct Run {
    outputs: Vec<Term>,
    /// For each word of an input: its variable, the operand's number and the word's.
    entries: Vec<(Term, usize, u32)>,
    /// The registers that the block has no right to use as it does.
    strays: Vec<Stray>,
    /// The sharings that may change the result.
    risks: Vec<Sharing>,
    /// On PTX. What the block leaves in the flag follows the outputs.
    flag: Option<Flag>,
}

#[derive(Clone, Copy)]
struct Flag {
    /// The variables for it on entry, as a carry and as a borrow.
    before: [Term; 2],
    is_read: bool,
    is_written: bool,
}

struct Stray {
    register: String,
    /// What the block does with it, and how to mend that.
    fault: String,
}

#[derive(Clone, Copy)]
struct Call<'a> {
    template: &'a Template<'a>,
    arguments: &'a [Scalar],
    line: u32,
    /// The lanes that run the block.
    exec: Term,
}

/// The outputs of one run, in terms of the call's arguments.
struct Values {
    outputs: Vec<Term>,
    /// The inputs that they depend on, by their numbers as operands.
    read: Vec<usize>,
    risks: Vec<Sharing>,
    flag: Option<Flag>,
}

impl Interpreter<'_> {
    pub(super) fn assembly(
        &mut self,
        assembly: &InlineAssembly,
        instruction: &Instruction,
        arguments: &[Vec<Scalar>],
        result: &Type,
    ) -> Meaning<Vec<Scalar>> {
        if assembly.waits_for_memory() {
            return Err("inline assembly that waits for memory is not modelled".into());
        }
        let template = Template::new(assembly, &instruction.operands, result)?;
        let arguments = arguments.concat();
        // A user's chain is read as it is meant. A candidate's must also hold wherever llc puts other code.
        let is_ordered = || assembly.has_side_effects && !self.function.may_move_carry_code();
        self.carry = self.carry.filter(|_| self.side == Side::Source || is_ordered());
        let line = instruction.line;
        let exec =
            if assembly.is_convergent || self.side == Side::Source { self.exec() } else { self.more_lanes(line) };
        let call = Call { template: &template, arguments: &arguments, line, exec };
        let Values { mut outputs, mut read, risks, flag } = self.run_block(call, None)?;
        if let (Some((output, input)), Side::Source) = (risks.first(), self.side) {
            return Err(format!("the inline assembly reads ${input} after it writes ${output}, which has no `&`"));
        }
        for &(output, input) in risks.iter().take(MAX_SHARINGS) {
            let blame = format!(
                "line {line} reads ${input} after it writes ${output}, which may be the same register; \
                 mark ${output} with `&`"
            );
            let mut shares = self.terms.freedom(&format!("shared(${output},${input})"), 1, blame);
            // A register that already brings one input can only bring another of the same value.
            if let Some(tied) = template.tied_to(output) {
                let [first, second] = [tied, input].map(|operand| arguments[operand - template.outputs].bits);
                let width = self.terms.width(first).min(self.terms.width(second));
                let (first, second) = (self.terms.zext(first, width), self.terms.zext(second, width));
                let same = self.terms.eq(first, second);
                let may_be_same = self.terms.or(same, arguments[tied - template.outputs].poison);
                shares = self.terms.and(shares, may_be_same);
            }
            let shared = self.run_block(call, Some((output, input)))?;
            read.extend(shared.read);
            let pairs = shared.outputs.into_iter().zip(outputs);
            outputs = pairs.map(|(new, old)| self.terms.ite(shares, new, old)).collect();
        }
        // A tied input that is overwritten unread is scratch, and may hold anything.
        let counts = |operand| read.contains(&operand) || !matches!(template.slots[operand].class, Class::Tied(_));
        let counted = (template.outputs..).zip(&arguments).filter(|&(operand, _)| counts(operand));
        let carried = self.carry.filter(|_| flag.is_some_and(|flag| flag.is_read)).map(|[carry, _]| carry.poison);
        let mut poison = self.terms.any(counted.map(|(_, argument)| argument.poison).chain(carried));
        // The block may ignore a poison input, so calling its result poison would free the candidate.
        if self.side == Side::Source && !self.is_from_arguments(poison) {
            return Err("inline assembly on a value that may be poison is not modelled".into());
        }
        let is_partial = |&(output, input): &Sharing| template.slots[output].words() != template.slots[input].words();
        if risks.len() > 1 || risks.iter().any(is_partial) {
            let role = Role::Unconfirmed("outputs without `&` may share registers with inputs in further ways");
            let harmful = self.terms.fresh("another sharing harms", 1, Spread::Uniform, role);
            poison = self.terms.or(poison, harmful);
        }
        let left = outputs.split_off(template.outputs);
        if flag.is_some_and(|flag| flag.is_written) {
            let is_ordered = self.side == Side::Source || assembly.has_side_effects;
            self.carry = is_ordered.then(|| [0, 1].map(|half| Scalar { bits: left[half], poison }));
        }
        Ok(outputs.into_iter().map(|bits| Scalar { bits, poison }).collect())
    }

    /// Whether `poison` holds only where one of the function's own arguments is poison.
    fn is_from_arguments(&self, poison: Term) -> bool {
        let passes_on = |term| matches!(self.terms.node(term).op, Op::Or | Op::Var(_));
        self.terms.is_zero(poison) || self.terms.cone([poison]).into_iter().all(passes_on)
    }

    /// Exec with any further lanes on.
    fn more_lanes(&mut self, line: u32) -> Term {
        let blame = format!(
            "the result of line {line} depends on which lanes are active, and a compiler may change that; \
             mark the call `convergent`"
        );
        let (exec, further) = (self.terms.exec(), self.terms.freedom("further lanes", self.terms.lanes(), blame));
        self.terms.or(exec, further)
    }

    fn run_block(&mut self, call: Call, sharing: Option<Sharing>) -> Meaning<Values> {
        let Call { template, line, exec, .. } = call;
        let run = match self.target.ok_or("inline assembly is not modelled")?.0 {
            Machine::Gcn(chip) => {
                let surroundings = (self.side == Side::Candidate).then_some(self.function.surroundings);
                gcn::run(self.terms, chip, self.float_modes(), surroundings, template, sharing)?
            }
            Machine::Ptx(chip) => ptx::run(self.terms, chip, template, sharing)?,
        };
        if let Some(Stray { register, fault }) = run.strays.first() {
            if self.side == Side::Source {
                return Err(format!("the inline assembly {fault}"));
            }
            let faults = run.strays.iter().take(MAX_STRAYS).map(|stray| format!("line {line} {}", stray.fault));
            let disturbs = self.terms.freedom(&format!("undeclared({register})"), 1, itertools::join(faults, "\n  "));
            self.undefined_if(disturbs);
        }
        let mut entry = self.entry_values(&run, call)?;
        entry.insert(self.terms.exec(), exec);
        let cone = self.terms.cone(run.outputs.iter().copied());
        let read = run.entries.iter().filter(|(variable, ..)| cone.binary_search(variable).is_ok());
        let read = read.map(|&(_, operand, _)| operand).collect();
        Ok(Values { outputs: self.terms.substitute(&run.outputs, &entry), read, risks: run.risks, flag: run.flag })
    }

    /// What each variable under the outputs stands for: a word of an argument, or else anything.
    fn entry_values(&mut self, run: &Run, call: Call) -> Meaning<FxHashMap<Term, Term>> {
        let (first_input, arguments) = (call.template.outputs, call.arguments);
        let (cone, exec) = (self.terms.cone(run.outputs.iter().copied()), self.terms.exec());
        let reads_lanes = cone.iter().any(|&term| self.terms.node(term).op == Op::ReadLane);
        if (reads_lanes || cone.contains(&exec)) && !self.terms.is_all_ones(self.reached) {
            return Err("inline assembly that uses other lanes or a mask is not modelled under a branch".into());
        }
        let mut values = FxHashMap::default();
        for &(variable, operand, word) in &run.entries {
            let whole = self.terms.zext(arguments[operand - first_input].bits, 32 * (word + 1));
            let mut value = self.terms.extract(whole, 32 * word, 32);
            if self.terms.is_uniform(variable) && !self.terms.is_uniform(value) {
                return Err(format!("${operand} of the inline assembly is an SGPR, but its value may differ by lane"));
            }
            if reads_lanes && !self.terms.is_uniform(variable) {
                let (active, other) = (self.terms.lane_bit(call.exec), self.open_value("inactive lane", 32));
                value = self.terms.ite(active, value, other);
            }
            values.insert(variable, value);
        }
        for (index, variable) in run.flag.iter().flat_map(|flag| flag.before).enumerate() {
            let value = match self.carry {
                Some(flag) => flag[index].bits,
                None if self.side == Side::Source && run.flag.is_some_and(|flag| flag.is_read) => {
                    return Err("the inline assembly reads a carry that no statement just before it sets".into());
                }
                None => self.terms.fresh("carry", 1, Spread::PerLane, Role::Unconfirmed(UNKNOWN_FLAG)),
            };
            values.insert(variable, value);
        }
        for term in cone {
            let Some(variable) = self.terms.as_variable(term).cloned() else { continue };
            let is_mode = [32, 64].map(Denormals::switch).contains(&variable.name.as_str());
            if term == exec || is_mode || variable.role != Role::Input || values.contains_key(&term) {
                continue;
            }
            // The upper word of a pair may be read for a result that is dropped.
            if self.side == Side::Source && self.terms.demanded_bits(&run.outputs)[&term].bits() > 0 {
                return Err(format!("the inline assembly reads {}, which is not one of its inputs", variable.name));
            }
            values.insert(term, self.terms.fresh(&variable.name, self.terms.width(term), variable.spread, Role::Input));
        }
        Ok(values)
    }
}

fn obstacle((Obstacle::Unmodelled(error) | Obstacle::Invalid(error)): Obstacle) -> String {
    format!("in the inline assembly, {}", error.cause)
}
