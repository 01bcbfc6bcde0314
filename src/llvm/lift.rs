//! A function of IR as a kernel, with the same numbers for its values. Proofs trust this.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::instruction::{Access, BLOCK, Content, Instruction, Operand, Operation, VALUE, element, type_name};
use super::module::Attributes;
use super::{Function, Interpreter, Intrinsic, Module, Wave, carry, effects, names};
use crate::kernel::{
    Action, Agreement, Block, Computation, Freedom, Kernel, Meaning, Outcome, Scalar, Side, Step, ValueId,
};
use crate::target::{Machine, Target, Type};
use crate::term::{Bound, Bounds, Spread, Term};

impl Module {
    /// A kernel for each function.
    pub fn lift(&self, target: Target, side: Side) -> Vec<Kernel> {
        use rayon::prelude::*;
        let mut kernels: Vec<Kernel> = self.functions.par_iter().map(|each| lift(each, target, side)).collect();
        let near_carries = carry::near_open_carries(self, &kernels);
        let types: FxHashSet<String> = self.type_names().map(names::plain).collect();
        for (function, kernel) in self.functions.iter().zip(&mut kernels) {
            kernel.why_unchangeable = if near_carries.contains(function.name.as_str()) {
                Some("inline assembly in or around it passes the carry flag in a way that cannot be followed")
            } else {
                self.naming_hindrance(function, &types)
            };
        }
        kernels
    }

    fn type_names(&self) -> impl Iterator<Item = &str> {
        self.frame.iter().filter_map(|statement| Some(statement.split_once(" = type ")?.0))
    }

    fn naming_hindrance(&self, function: &Function, types: &FxHashSet<String>) -> Option<&'static str> {
        let mut has_numbered_type = false;
        names::rename(&self.text[function.span.clone()], |name| {
            has_numbered_type |= name[1..].parse::<u64>().is_ok() && types.contains(name);
            None
        });
        let is_like_block =
            |each: &Instruction| !each.blocks.is_empty() && each.opcode != "phi" && each.result.is_some();
        if has_numbered_type {
            Some("it has a numbered type; name the types")
        } else if function.instructions().any(|each| matches!(each.opcode.as_str(), "indirectbr" | "callbr")) {
            Some("the addresses of its blocks are taken")
        } else if function.values.iter().any(|value| types.contains(&names::plain(&value.name)))
            || function.instructions().any(|each| is_like_block(each) && each.opcode != "invoke")
        {
            Some("a value or block in it has the name of a type")
        } else {
            None
        }
    }
}

struct Lifter<'a> {
    function: &'a Function,
    side: Side,
    kernel: Kernel,
    /// The steps for parameters and constants, which go first.
    given: Vec<Step>,
    constants: FxHashMap<String, ValueId>,
    /// What each computed value is in terms of its operands, so that flags that can make no poison add none.
    computed: FxHashMap<ValueId, Vec<Scalar>>,
    bounds: Bounds,
    /// PTX's flag, if inline assembly in this block has left it.
    flag: Option<[ValueId; 2]>,
    is_in_entry: bool,
    /// Whether inline assembly may be ordered or padded for the sake of other statements that are not understood.
    keeps_timing: bool,
}

fn lift(function: &Function, target: Target, side: Side) -> Kernel {
    let (kernel, instructions) = (lift_with(function, target, side, false), function.instructions().collect_vec());
    let events = kernel.steps.iter().filter(|step| step.reach().is_some()).filter_map(|step| step.origin);
    let is_timed = events
        .map(|origin| &instructions[origin].operation)
        .any(|operation| matches!(operation, Operation::Assembly(assembly) if assembly.may_need_timing(target)));
    if is_timed { lift_with(function, target, side, true) } else { kernel }
}

fn lift_with(function: &Function, target: Target, side: Side, keeps_timing: bool) -> Kernel {
    let has_loose_carry = matches!(target.0, Machine::Ptx(_));
    let mut kernel = Kernel {
        frame: function.header.clone(),
        surroundings: function.surroundings,
        has_poison: true,
        has_loose_carry,
        ..Kernel::new(target)
    };
    function.values.iter().for_each(|value| _ = kernel.add_value(&value.name, value.ty.clone()));
    let (given, constants, computed, bounds, flag) = Default::default();
    let mut lifter =
        Lifter { function, side, kernel, given, constants, computed, bounds, flag, is_in_entry: true, keeps_timing };
    function.parameters.iter().enumerate().for_each(|(index, attributes)| lifter.parameter(index, attributes));

    let mut origins = 0..;
    let mut blocks = Vec::new();
    for block in &function.blocks {
        lifter.flag = None;
        let code = block.instructions.iter().zip(origins.by_ref()).filter(|(each, _)| !each.is_debug());
        let steps = code
            .enumerate()
            .map(|(position, (each, origin))| Step { origin: Some(origin), ..lifter.step(each, position) });
        blocks.push(steps.collect_vec());
        lifter.is_in_entry = false;
    }
    let Lifter { mut kernel, given, .. } = lifter;
    kernel.steps = given;
    for (steps, block) in blocks.into_iter().zip(&function.blocks) {
        let start = kernel.blocks.last().map_or(0, |before| before.steps.end);
        kernel.steps.extend(steps);
        let successors = block.instructions.last().into_iter().flat_map(|last| &last.blocks).map(|next| next.0);
        kernel.blocks.push(Block { steps: start..kernel.steps.len(), successors: successors.collect() });
    }
    kernel
}

/// What `range` attributes say of an integer.
pub(super) fn stated_bound(attributes: &Attributes) -> Option<Bound> {
    attributes.ranges.iter().find(|(low, high)| low < high).map(|(_, high)| Bound::up_to(high - 1u8))
}

impl Lifter<'_> {
    fn parameter(&mut self, index: usize, attributes: &Attributes) {
        let is_uniform = matches!(self.kernel.target.0, Machine::Gcn(_))
            && (attributes.inreg || self.function.convention.as_deref() == Some("amdgpu_kernel"));
        let agreement = if is_uniform { Agreement::Always } else { Agreement::Never };
        let example = attributes.ranges.first().map(|(low, _)| low.clone());
        let action = Action::Given(Outcome { agreement, bound: stated_bound(attributes), example });
        let kind = if attributes.excluded_classes == 0 { "parameter" } else { "restricted parameter" };
        let step = Step::new(self.function.line, format!("{kind} {index}"), action);
        self.given.push(Step { results: vec![ValueId(index)], ..step });
    }

    fn step(&mut self, instruction: &Instruction, position: usize) -> Step {
        self.flag.take_if(|_| instruction.disturbs_carry());
        let (mut text, mut uses) = (instruction.pattern.clone(), instruction.uses.clone());
        let mut results = Vec::from_iter(instruction.result);
        let action = match (&instruction.operation, instruction.access.as_deref()) {
            _ if instruction.opcode == "phi" => {
                text = format!("{position}: {}", text.split(" [").next().unwrap_or_default());
                uses = self.incoming(instruction);
                Action::Phi(instruction.blocks.iter().map(|block| block.0).collect())
            }
            (Operation::Intrinsic(Intrinsic::Assume), _) if uses.len() == 1 => Action::Assume,
            // A constant here is an operand like any other, so that a change of it is a change of value.
            (Operation::Return | Operation::Branch | Operation::Switch, _) => {
                let types = instruction.operands.iter().map(|operand| type_name(&operand.ty)).join(", ");
                let attachments = text.find(" , !").map_or("", |start| &text[start..]);
                text = format!("{} {types}{attachments}", instruction.opcode);
                uses = instruction.operands.iter().map(|operand| self.value(operand, instruction.line)).collect();
                effects::event(&mut self.kernel, self.function, instruction, &uses)
            }
            (_, Some(Access::Store { value, .. }))
                if value.ty.scalars().len() == 1 && value.ty == *element(&value.ty) =>
            {
                if let (Content::Constant(_), Some((before, after))) = (&value.content, text.split_once(" , ")) {
                    text = format!("{} {VALUE} , {after}", before.rsplit_once(' ').map_or(before, |(start, _)| start));
                    uses.insert(0, self.value(value, instruction.line));
                }
                effects::event(&mut self.kernel, self.function, instruction, &uses)
            }
            _ => self.computation(instruction, &mut uses, &mut results).unwrap_or_else(|| {
                // Inline assembly that is not understood may do anything with the flag.
                self.flag.take_if(|_| instruction.is_call() && instruction.callee.is_none());
                effects::event(&mut self.kernel, self.function, instruction, &uses)
            }),
        };
        Step { uses, results, ..Step::new(instruction.line, text, action) }
    }

    fn incoming(&mut self, phi: &Instruction) -> Vec<ValueId> {
        if phi.operation == Operation::Phi {
            return phi.operands.iter().map(|operand| self.value(operand, phi.line)).collect();
        }
        let (separator, mut values) = (format!(" , {BLOCK} ]"), phi.uses.iter().copied());
        let ty = phi.pattern.split(" [").next().unwrap_or_default();
        let value = |piece: &str| match piece.ends_with(VALUE).then(|| values.next()).flatten() {
            Some(value) => value,
            None => self.given_once(format!("{ty}: {piece}"), None, |_, text| {
                Step::new(phi.line, text, Action::Given(Outcome::default()))
            }),
        };
        phi.pattern
            .split(&separator)
            .take(phi.blocks.len())
            .chain(std::iter::repeat(""))
            .take(phi.blocks.len())
            .map(value)
            .collect()
    }

    fn value(&mut self, operand: &Operand, line: u32) -> ValueId {
        let Content::Constant(literals) = &operand.content else {
            return if let Content::Value(id) = operand.content { id } else { unreachable!() };
        };
        let (function, side) = (self.function, self.side);
        self.given_once(format!("{} {literals:?}", type_name(&operand.ty)), Some(operand.ty.clone()), |kernel, text| {
            let scalars = Interpreter::new(&mut kernel.terms, function, side).operand(operand).unwrap_or_default();
            kernel.constant(line, text, scalars)
        })
    }

    fn given_once(
        &mut self,
        text: String,
        ty: Option<Type>,
        make: impl FnOnce(&mut Kernel, String) -> Step,
    ) -> ValueId {
        *self.constants.entry(text).or_insert_with_key(|text| {
            let (value, step) = (self.kernel.add_value("a constant", ty), make(&mut self.kernel, text.clone()));
            self.given.push(Step { results: vec![value], ..step });
            value
        })
    }

    /// `None` unless it is modelled as a source, so that both sides of a claim have the same events.
    fn computation(
        &mut self,
        instruction: &Instruction,
        uses: &mut Vec<ValueId>,
        results: &mut Vec<ValueId>,
    ) -> Option<Action> {
        let assembly = match &instruction.operation {
            Operation::Unmodelled(_) | Operation::Effect(_) | Operation::Ignored | Operation::Unreachable => {
                return None;
            }
            Operation::Assembly(assembly) if assembly.does_more_than_compute(self.keeps_timing) => return None,
            Operation::Assembly(assembly) => Some(assembly),
            _ => None,
        };
        let types = instruction
            .operands
            .iter()
            .map(|it| &it.ty)
            .chain(instruction.result.and_then(|it| self.function.values[it.0].ty.as_ref()));
        if types.flat_map(Type::scalars).any(|scalar| matches!(scalar, Type::Pointer { .. })) {
            return None;
        }
        let operands = self.operands(instruction)?;
        let flag = assembly
            .filter(|_| self.kernel.has_loose_carry)
            .map(|_| [0, 1].map(|_| self.kernel.operand(&Type::Int(1), Spread::PerLane)[0]));
        let meaning = self.meaning(instruction, &operands, flag, Side::Source);
        let (mut source, flag_after) =
            meaning.inspect_err(|cause| tracing::debug!(line = instruction.line, cause, "not modelled")).ok()?;
        let roots = source.results.iter().flatten().chain(flag_after.iter().flatten().filter(|_| flag_after != flag));
        let variables = self.kernel.terms.variables(roots.map(|scalar| scalar.bits));
        let read =
            flag.iter().flatten().copied().zip(0..2).filter(|(half, _)| variables.contains(&half.bits)).collect_vec();
        let read: Vec<(Scalar, ValueId)> =
            read.into_iter().map(|(half, index)| Some((half, self.flag?[index]))).collect::<Option<_>>()?;
        let writes_flag = flag_after != flag;
        // Past a branch, threads that went another way may take part in a vote.
        let votes = matches!(instruction.operation, Operation::Intrinsic(Intrinsic::Wave(_)))
            || assembly.is_some_and(|it| it.text.contains("vote") || it.text.contains("activemask"));
        let is_open_vote = votes && self.kernel.has_loose_carry && !self.is_in_entry;
        if is_open_vote || assembly.is_some() && results.is_empty() && !writes_flag {
            return None;
        }
        uses.extend(read.iter().map(|&(_, value)| value));
        if writes_flag {
            let halves =
                ["the carry flag", "the borrow flag"].map(|name| self.kernel.add_value(name, Some(Type::Int(1))));
            halves.iter().for_each(|half| self.kernel.values[half.0].is_flag = true);
            results.extend(halves);
            self.flag = Some(halves);
        }
        let complete = |meaning: &mut Meaning, after: Option<[Scalar; 2]>| {
            meaning.operands.extend(read.iter().map(|&(half, _)| vec![half]));
            meaning.results.extend(after.into_iter().flatten().filter(|_| writes_flag).map(|half| vec![half]));
        };
        complete(&mut source, flag_after);
        let mut computation = Computation::new(&self.kernel.terms, source);
        if self.side == Side::Candidate {
            // The flag that a candidate leaves is known only to its source's twin.
            let unknown = || "the carry flag passes between statements".to_owned();
            computation.meaning =
                self.meaning(instruction, &operands, None, Side::Candidate).and_then(|(mut meaning, _)| {
                    let loose = [0, 1].map(|_| self.kernel.operand(&Type::Int(1), Spread::PerLane)[0]);
                    complete(&mut meaning, Some(loose));
                    read.is_empty().then_some(meaning).ok_or_else(unknown)
                });
        }
        if let (Some(result), Ok(meaning), None) = (instruction.result, &computation.meaning, assembly) {
            self.computed.insert(result, meaning.results[0].clone());
        }
        computation.freezes = instruction.operation == Operation::Freeze;
        computation.is_free = moves_elements(instruction);
        if let Some(assembly) = assembly {
            // It takes poison to be some value.
            computation.freedom = Freedom::Choice;
            computation.size = assembly.text.split(['\n', ';']).filter(|line| line.contains(',')).count().max(1);
        }
        Some(Action::Compute(Box::new(computation)))
    }

    /// Variables for each use.
    fn operands(&mut self, instruction: &Instruction) -> Option<Vec<Vec<Scalar>>> {
        let mut made: FxHashMap<ValueId, Vec<Scalar>> = FxHashMap::default();
        let uniform = uniform_uses(instruction);
        for &value in instruction.uses.iter().unique() {
            let spread = if uniform.contains(&value) { Spread::Uniform } else { Spread::PerLane };
            let scalars = self.kernel.operand(self.function.values[value.0].ty.as_ref()?, spread);
            for (variable, known) in scalars.iter().zip(self.computed.get(&value).into_iter().flatten()) {
                self.bounds.equate(&self.kernel.terms, variable.bits, known.bits);
            }
            made.insert(value, scalars);
        }
        Some(instruction.uses.iter().map(|value| made[value].clone()).collect())
    }

    /// What the instruction does, and what it leaves in PTX's flag.
    fn meaning(
        &mut self,
        instruction: &Instruction,
        operands: &[Vec<Scalar>],
        flag: Option<[Scalar; 2]>,
        side: Side,
    ) -> Result<(Meaning, Option<[Scalar; 2]>), String> {
        let (target, no): (Target, Term) = (self.kernel.target, self.kernel.terms.boolean(false));
        // A source's inline assembly may take poison for whatever its bits are.
        let freezes = side == Side::Source && matches!(instruction.operation, Operation::Assembly(_));
        let given = |scalar: &Scalar| if freezes { Scalar { poison: no, ..*scalar } } else { *scalar };
        let mut interpreter =
            Interpreter::new(&mut self.kernel.terms, self.function, side).on(target).in_any_float_mode(true);
        let before = flag.map(|flag| flag.each_ref().map(given));
        interpreter.carry = before;
        for (&value, scalars) in instruction.uses.iter().zip(operands) {
            interpreter.bind(value, scalars.iter().map(given).collect());
        }
        interpreter.within(&mut self.bounds, |it| it.execute(instruction)).map_err(|error| error.cause)?;
        let results = instruction.result.and_then(|result| interpreter.value(result)).map(<[Scalar]>::to_vec);
        let meaning = Meaning {
            operands: operands.to_vec(),
            results: Vec::from_iter(results),
            undefined: interpreter.undefined(),
        };
        Ok((meaning, if interpreter.carry == before { flag } else { interpreter.carry }))
    }
}

/// Whether it only moves whole words into and out of vectors.
fn moves_elements(instruction: &Instruction) -> bool {
    match instruction.operation {
        Operation::ExtractElement | Operation::InsertElement | Operation::Shuffle => {
            element(&instruction.operands[0].ty).bits() >= 32
        }
        Operation::InsertValue(_) => true,
        _ => false,
    }
}

/// The operands that must be the same in all lanes.
fn uniform_uses(instruction: &Instruction) -> Vec<ValueId> {
    let positions = match &instruction.operation {
        Operation::Intrinsic(Intrinsic::Wave(wave)) if !matches!(wave, Wave::Ballot | Wave::ReadFirstLane) => vec![0],
        Operation::Assembly(assembly) => {
            let (outputs, inputs): (Vec<&str>, Vec<&str>) =
                assembly.constraints.split(',').partition(|it| it.starts_with('='));
            let is_scalar = |code: &str| code.trim_start_matches(['=', '&', '{']).starts_with('s');
            let tie = |code: &str| outputs.get(code.parse::<usize>().ok()?).copied();
            inputs.into_iter().positions(|code| is_scalar(tie(code).unwrap_or(code))).collect()
        }
        _ => Vec::new(),
    };
    let value = |position: usize| {
        if let Content::Value(id) = instruction.operands.get(position)?.content { Some(id) } else { None }
    };
    positions.into_iter().filter_map(value).collect()
}
