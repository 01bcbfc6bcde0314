//! Inline assembly, under every sharing of registers that its constraints allow.
//!
//! An output without `&` may get the register of an input. That changes nothing unless the input
//! is read after the output is written, so the block is run with all operands apart, and once more
//! for each such pair. Inputs may share too, which is harmless as no input may be written.

mod gcn;
mod ptx;
mod template;

use rustc_hash::FxHashMap;

use super::{Interpreter, Meaning, Scalar, Side};
use crate::llvm::instruction::{InlineAssembly, Instruction};
use crate::target::{Denormals, Machine, Obstacle, Type};
use crate::term::{Op, Role, Spread, Term};
use template::Template;

/// The most pairs that are tried in one register each.
const MAX_SHARINGS: usize = 8;

const UNKNOWN_FLAG: &str = "what the carry flag holds before the inline assembly";

/// An output and an input, by their numbers as operands.
type Sharing = (usize, usize);

/// What one run of a block gave, in terms of variables for the registers on entry.
struct Run {
    outputs: Vec<Term>,
    /// For each word of an input: its variable, the operand's number and the word's.
    entries: Vec<(Term, usize, u32)>,
    /// A register that the block has no right to use as it does.
    stray: Option<String>,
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

impl Interpreter<'_> {
    pub(super) fn assembly(
        &mut self,
        assembly: &InlineAssembly,
        instruction: &Instruction,
        arguments: &[Vec<Scalar>],
        result: &Type,
    ) -> Meaning<Vec<Scalar>> {
        let template = Template::new(assembly, &instruction.operands, result)?;
        let arguments = arguments.concat();
        // A user's chain is read as it is meant. A candidate's must also hold wherever llc puts other code.
        let is_ordered = || assembly.has_side_effects && !self.function.may_move_carry_code();
        self.carry = self.carry.filter(|_| self.side == Side::Source || is_ordered());
        let Run { mut outputs, risks, flag, .. } = self.run_block(&template, &arguments, None)?;
        let carried = self.carry.filter(|_| flag.is_some_and(|flag| flag.is_read)).map(|[carry, _]| carry);
        if let (Some((output, input)), Side::Source) = (risks.first(), self.side) {
            return Err(format!("the inline assembly reads ${input} after it writes ${output}, which has no `&`"));
        }
        let mut poison = self.terms.any(arguments.iter().chain(&carried).map(|argument| argument.poison));
        // The block may ignore a poison input, so calling its result poison would free the candidate.
        if self.side == Side::Source && !self.is_from_arguments(poison) {
            return Err("inline assembly on a value that may be poison is not modelled".into());
        }
        for &(output, input) in risks.iter().take(MAX_SHARINGS) {
            let mut shares = self.terms.fresh(&format!("shared(${output},${input})"), 1, Spread::Uniform, Role::Input);
            // A register that already brings one input can only bring another of the same value.
            if let Some(tied) = template.tied_to(output) {
                let [first, second] = [tied, input].map(|operand| arguments[operand - template.outputs].bits);
                let width = self.terms.width(first).min(self.terms.width(second));
                let (first, second) = (self.terms.zext(first, width), self.terms.zext(second, width));
                let same = self.terms.eq(first, second);
                shares = self.terms.and(shares, same);
            }
            let shared = self.run_block(&template, &arguments, Some((output, input)))?.outputs;
            outputs = shared.into_iter().zip(outputs).map(|(new, old)| self.terms.ite(shares, new, old)).collect();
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

    fn run_block(&mut self, template: &Template, arguments: &[Scalar], sharing: Option<Sharing>) -> Meaning<Run> {
        let run = match self.target.ok_or("inline assembly is not modelled")?.0 {
            Machine::Gcn(chip) => {
                let surroundings = (self.side == Side::Candidate).then_some(self.function.surroundings);
                gcn::run(self.terms, chip, self.float_modes(), surroundings, template, sharing)?
            }
            Machine::Ptx(chip) => ptx::run(self.terms, chip, template, sharing)?,
        };
        if let Some(register) = &run.stray {
            if self.side == Side::Source {
                return Err(format!("the inline assembly uses {register}, which is neither an output nor a clobber"));
            }
            let disturbs = self.terms.fresh(&format!("undeclared({register})"), 1, Spread::Uniform, Role::Input);
            self.undefined_if(disturbs);
        }
        let entry = self.entry_values(&run, template.outputs, arguments)?;
        Ok(Run { outputs: self.terms.substitute(&run.outputs, &entry), ..run })
    }

    /// What each variable under the outputs stands for: a word of an argument, or else anything.
    fn entry_values(&mut self, run: &Run, first_input: usize, arguments: &[Scalar]) -> Meaning<FxHashMap<Term, Term>> {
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
                let (active, other) = (self.terms.lane_bit(exec), self.open_value("inactive lane", 32));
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
            if self.side == Side::Source {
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
