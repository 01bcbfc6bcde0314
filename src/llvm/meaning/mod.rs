//! The meaning of instructions: for each scalar its bits and whether it is poison, and for each
//! lane whether its behaviour is undefined.

mod arithmetic;
mod assembly;
mod control;
mod float;
mod intrinsic;
mod vector;
mod wave;

use rustc_hash::{FxHashMap, FxHashSet};

use super::instruction::{Content, Instruction, Literal, Operand, Operation, element};
use super::module::{Attributes, Function, ValueId};
use crate::error::LineError;
use crate::kernel::{Scalar, Side};
use crate::target::{Target, Type};
use crate::term::{Bounds, FloatClass, Role, Spread, Step, Term, Terms};

/// The most terms that one function may take, far beyond what can be proven.
const MAX_TERMS: usize = 1 << 20;

/// Runs a whole function with `call`, or some of its instructions with `bind` and `execute`.
/// A value is the list of its type's scalars.
pub struct Interpreter<'a> {
    terms: &'a mut Terms,
    function: &'a Function,
    side: Side,
    target: Option<Target>,
    /// A candidate's arguments that are free variables, and that it has not frozen yet.
    unfrozen: FxHashSet<Scalar>,
    values: FxHashMap<ValueId, Vec<Scalar>>,
    bounds: Bounds,
    /// Whether the lane runs the current block.
    reached: Term,
    undefined: Term,
    scalars_made: usize,
    /// Whether a compiler's flag may yet make the function flush denormals.
    mode_is_open: bool,
    /// The mask of the lanes that run the instructions, if those are not all that entered the function.
    running: Option<Term>,
    /// PTX's flag as a carry and as a borrow, if the last inline assembly left it.
    pub carry: Option<[Scalar; 2]>,
}

/// A value, or why there is none.
type Meaning<T> = Result<T, String>;

impl<'a> Interpreter<'a> {
    pub fn new(terms: &'a mut Terms, function: &'a Function, side: Side) -> Self {
        let (reached, undefined) = (terms.boolean(true), terms.boolean(false));
        let (target, unfrozen, values, bounds, scalars_made, mode_is_open, carry) = Default::default();
        Interpreter {
            terms,
            function,
            side,
            target,
            unfrozen,
            values,
            bounds,
            reached,
            undefined,
            scalars_made,
            mode_is_open,
            running: None,
            carry,
        }
    }

    /// Gives inline assembly the meaning that it has on `target`.
    pub fn on(self, target: Target) -> Self {
        Interpreter { target: Some(target), ..self }
    }

    /// Takes the code to be compiled with or without a flag that flushes denormals.
    pub fn in_any_float_mode(self, mode_is_open: bool) -> Self {
        Interpreter { mode_is_open, ..self }
    }

    /// Takes only the lanes of the mask `running` to run the instructions.
    pub fn among(self, running: Option<Term>) -> Self {
        Interpreter { running, ..self }
    }

    fn exec(&mut self) -> Term {
        self.running.unwrap_or_else(|| self.terms.exec())
    }

    /// Runs `run` on what `bounds` know of the arguments.
    pub fn within<T>(&mut self, bounds: &mut Bounds, run: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.bounds, bounds);
        let result = run(self);
        std::mem::swap(&mut self.bounds, bounds);
        result
    }

    /// Holds in a lane that has met undefined behaviour.
    pub fn undefined(&self) -> Term {
        self.undefined
    }

    /// Says that these have variables of their own as bits and as poison. Nothing else can see the
    /// bits of poison, so they can stand for what the first `freeze` of it gives.
    pub fn with_free_arguments(self, arguments: &[Scalar]) -> Self {
        Interpreter { unfrozen: arguments.iter().copied().collect(), ..self }
    }

    /// The scalars must have the widths of the value's type.
    pub fn bind(&mut self, id: ValueId, scalars: Vec<Scalar>) {
        self.values.insert(id, scalars);
    }

    pub fn value(&self, id: ValueId) -> Option<&[Scalar]> {
        self.values.get(&id).map(Vec::as_slice)
    }

    /// Holds in every lane if no active lane has met undefined behaviour or a false `llvm.assume`.
    pub fn well_defined(&mut self) -> Term {
        let exec = self.terms.exec();
        let active = self.terms.lane_bit(exec);
        let failed = self.terms.and(active, self.undefined);
        self.terms.not(failed)
    }

    /// Binds the result of an instruction that is neither a phi nor a terminator.
    pub fn execute(&mut self, instruction: &Instruction) -> Result<(), LineError> {
        self.carry.take_if(|_| instruction.disturbs_carry());
        let result = self.result_of(instruction).map_err(|cause| LineError::new(instruction.line, cause))?;
        self.define(instruction, result)
    }

    /// What the instructions that have run gave. `text` is the module's.
    pub fn trace(&self, text: &str) -> Vec<Step> {
        let step = |instruction: &Instruction| {
            let id = instruction.result?;
            let (name, scalars) = (&self.function.values[id.0].name, self.value(id)?);
            let writes = scalars.iter().enumerate().map(|(index, scalar)| match scalars.len() {
                1 => (name.clone(), scalar.bits),
                _ => (format!("{name}#{index}"), scalar.bits),
            });
            let text = text[instruction.span.clone()].to_owned();
            Some(Step { line: instruction.line, text, writes: writes.collect() })
        };
        self.function.instructions().filter_map(step).collect()
    }

    fn define(&mut self, instruction: &Instruction, result: Vec<Scalar>) -> Result<(), LineError> {
        self.scalars_made += result.len();
        if self.terms.count().max(self.scalars_made) > MAX_TERMS {
            return Err(LineError::new(instruction.line, "the function is over the limit of 2^20 operations"));
        }
        self.values.extend(instruction.result.map(|id| (id, result)));
        Ok(())
    }

    fn result_of(&mut self, instruction: &Instruction) -> Meaning<Vec<Scalar>> {
        let promise = instruction.attributes.iter().flat_map(|attributes| &attributes.unmodelled).next();
        if let (Some(promise), Side::Candidate) = (promise, self.side) {
            return Err(format!("the attribute `{promise}` on a call is not modelled"));
        }
        let operands = self.operands(instruction)?;
        self.result_from(instruction, operands)
    }

    /// The result of an instruction whose operands have these values.
    pub(super) fn result_from(
        &mut self,
        instruction: &Instruction,
        mut operands: Vec<Vec<Scalar>>,
    ) -> Meaning<Vec<Scalar>> {
        let ty = instruction.result.and_then(|id| self.function.values[id.0].ty.as_ref()).unwrap_or(&Type::Void);
        for (operand, attributes) in operands.iter_mut().zip(instruction.attributes.iter().skip(1)) {
            self.apply_attributes(operand, attributes);
        }
        if instruction.operation != Operation::Select {
            for (scalars, operand) in operands.iter_mut().zip(&instruction.operands) {
                self.apply_float_flags(scalars, &operand.ty, instruction);
            }
        }
        let mut result = self.operate(instruction, operands, ty)?;
        self.apply_float_flags(&mut result, ty, instruction);
        if let Some(attributes) = instruction.attributes.first() {
            self.apply_attributes(&mut result, attributes);
        }
        Ok(result)
    }

    fn operate(
        &mut self,
        instruction: &Instruction,
        mut operands: Vec<Vec<Scalar>>,
        ty: &Type,
    ) -> Meaning<Vec<Scalar>> {
        let (flags, width) = (instruction.flags, element(ty).bits());
        Ok(match &instruction.operation {
            &Operation::Binary(op) => {
                self.each(&operands, |this, args| Ok(this.binary(op, flags, args[0], args[1])))?
            }
            &Operation::Compare(predicate) => {
                self.each(&operands, |this, args| Ok(this.compare(predicate, flags, args[0].bits, args[1].bits)))?
            }
            &Operation::FloatCompare(orders) => {
                self.each(&operands, |this, args| this.float_compare(orders, args[0].bits, args[1].bits))?
            }
            Operation::FloatNegate => self.each(&operands, |this, args| Ok(this.float_negate(args[0].bits)))?,
            Operation::Resize => self.each(&operands, |this, args| Ok(this.resize(args[0].bits, width, flags)))?,
            Operation::SignExtend => self.each(&operands, |this, args| {
                let bits = this.terms.sext(args[0].bits, width);
                Ok(this.defined(bits))
            })?,
            Operation::Bitcast => self.bitcast(&operands[0], width),
            Operation::Select => {
                let rows = itertools::izip!(operands[0].iter().cycle(), &operands[1], &operands[2]);
                rows.map(|(&condition, &if_true, &if_false)| self.select(condition, if_true, if_false)).collect()
            }
            Operation::Freeze => operands[0].iter().map(|&scalar| self.freeze(scalar)).collect(),
            Operation::ExtractValue(field) => operands[0][field.clone()].to_vec(),
            Operation::InsertValue(field) => {
                let mut whole = std::mem::take(&mut operands[0]);
                whole[field.clone()].copy_from_slice(&operands[1]);
                whole
            }
            Operation::ExtractElement => vec![self.extract_element(&operands[0], operands[1][0])],
            Operation::InsertElement => self.insert_element(&operands[0], operands[1][0], operands[2][0]),
            Operation::Shuffle => self.shuffle(&operands[..2].concat(), &operands[2]),
            &Operation::Intrinsic(intrinsic) => self.intrinsic(intrinsic, &operands, width)?,
            Operation::Assembly(assembly) => self.assembly(assembly, instruction, &operands, ty)?,
            Operation::Ignored => Vec::new(),
            Operation::Unmodelled(reason) => return Err(reason.clone()),
            Operation::Effect(_)
            | Operation::Phi
            | Operation::Branch
            | Operation::Switch
            | Operation::Return
            | Operation::Unreachable => {
                return Err(format!("`{}` has a meaning only within its whole function", instruction.opcode));
            }
        })
    }

    /// Applies `operation` to each element in turn. Poison in any operand spreads to the result.
    fn each(
        &mut self,
        operands: &[Vec<Scalar>],
        mut operation: impl FnMut(&mut Self, &[Scalar]) -> Meaning<Scalar>,
    ) -> Meaning<Vec<Scalar>> {
        let element = |index| {
            let args: Vec<Scalar> = operands.iter().map(|operand| operand[index % operand.len()]).collect();
            let result = operation(self, &args)?;
            Ok(self.poisoned(result, args.iter().map(|arg| arg.poison)))
        };
        (0..operands[0].len()).map(element).collect()
    }

    fn operands(&mut self, instruction: &Instruction) -> Meaning<Vec<Vec<Scalar>>> {
        instruction.operands.iter().map(|operand| self.operand(operand)).collect()
    }

    pub fn operand(&mut self, operand: &Operand) -> Meaning<Vec<Scalar>> {
        match &operand.content {
            Content::Value(id) => {
                let missing = || format!("{} is used before it has a value", self.function.values[id.0].name);
                self.values.get(id).cloned().ok_or_else(missing)
            }
            Content::Constant(literals) => {
                let scalars = operand.ty.scalars().into_iter().zip(literals.iter().cycle());
                Ok(scalars.map(|(ty, literal)| self.literal(literal, ty.bits())).collect())
            }
        }
    }

    pub(super) fn literal(&mut self, literal: &Literal, width: u32) -> Scalar {
        match literal {
            Literal::Bits(bits) => {
                let bits = self.terms.big_constant(bits.clone(), width);
                self.defined(bits)
            }
            Literal::Poison => Scalar { bits: self.terms.constant(0, width), poison: self.terms.boolean(true) },
            // Only a whole run has these, and it puts in their values itself.
            Literal::Address(_) => {
                let bits = crate::machine::garbage(self.terms, width, Spread::Uniform);
                self.defined(bits)
            }
            Literal::Undef => {
                let bits = self.open_value("undef", width);
                if self.side == Side::Source {
                    return self.defined(bits);
                }
                // One value would be too kind to a candidate, and poison too harsh to refute it.
                let role = Role::Unconfirmed("what is computed from `undef` may differ at each use");
                Scalar { bits, poison: self.terms.fresh("undef varies", 1, Spread::PerLane, role) }
            }
        }
    }

    /// A value that the IR leaves open, in each lane anew.
    fn open_value(&mut self, name: &str, width: u32) -> Term {
        let role = if self.side == Side::Source { Role::Choice } else { Role::Input };
        self.terms.fresh(name, width, Spread::PerLane, role)
    }

    fn defined(&mut self, bits: Term) -> Scalar {
        Scalar::defined(self.terms, bits)
    }

    /// `scalar`, made poison under any of `conditions` too.
    fn poisoned(&mut self, scalar: Scalar, conditions: impl IntoIterator<Item = Term>) -> Scalar {
        Scalar { poison: self.terms.any(conditions.into_iter().chain([scalar.poison])), ..scalar }
    }

    fn undefined_if(&mut self, condition: Term) {
        let here = self.terms.and(self.reached, condition);
        self.undefined = self.terms.or(self.undefined, here);
    }

    fn choose(&mut self, condition: Term, if_true: Scalar, if_false: Scalar) -> Scalar {
        Scalar {
            bits: self.terms.ite(condition, if_true.bits, if_false.bits),
            poison: self.terms.ite(condition, if_true.poison, if_false.poison),
        }
    }

    fn select(&mut self, condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar {
        let chosen = self.choose(condition.bits, if_true, if_false);
        self.poisoned(chosen, [condition.poison])
    }

    fn freeze(&mut self, scalar: Scalar) -> Scalar {
        if self.terms.is_zero(scalar.poison) {
            return scalar;
        }
        if self.unfrozen.remove(&scalar) {
            return self.defined(scalar.bits);
        }
        let frozen = self.open_value("frozen", self.terms.width(scalar.bits));
        let bits = self.terms.ite(scalar.poison, frozen, scalar.bits);
        self.defined(bits)
    }

    pub(super) fn apply_attributes(&mut self, scalars: &mut [Scalar], attributes: &Attributes) {
        for scalar in scalars {
            let (bits, width) = (scalar.bits, self.terms.width(scalar.bits));
            let mut broken: Vec<Term> = attributes.ranges.iter().map(|range| self.outside(bits, range)).collect();
            if attributes.excluded_classes != 0 && matches!(width, 16 | 32 | 64) {
                broken.push(self.terms.float_class(FloatClass(attributes.excluded_classes), bits));
            }
            if attributes.aligned_bits > 0 {
                let low = self.terms.zext(bits, attributes.aligned_bits);
                broken.push(self.terms.nonzero(low));
            }
            *scalar = self.poisoned(*scalar, broken);
            if attributes.noundef {
                self.undefined_if(scalar.poison);
                *scalar = self.defined(bits);
            }
        }
    }
}
