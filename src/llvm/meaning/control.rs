//! Whole functions. Without loops, every block runs in every lane and branches become selects.

use super::{Interpreter, Meaning, Scalar};
use crate::error::LineError;
use crate::llvm::instruction::{Content, Instruction, Literal, Operand, Operation};
use crate::llvm::module::{BlockId, Function, ValueId};
use crate::term::Term;

/// The way into a block from another, and the lanes that take it.
#[derive(Clone, Copy)]
struct Edge {
    from: BlockId,
    taken: Term,
}

/// Values, each with the lanes where it is the one that counts.
type Alternatives = Vec<(Term, Vec<Scalar>)>;

impl Interpreter<'_> {
    /// Runs the function. `arguments` are the scalars of all parameters of its `interface`, in order.
    pub fn call(&mut self, arguments: &[Scalar]) -> Result<Vec<Scalar>, LineError> {
        let (function, mut arguments) = (self.function, arguments.iter().copied());
        let (parameters, result) = function.interface()?;
        for (index, (parameter, attributes)) in parameters.iter().zip(&function.parameters).enumerate() {
            let mut scalars: Vec<Scalar> = arguments.by_ref().take(parameter.ty.scalars().len()).collect();
            self.apply_attributes(&mut scalars, attributes);
            self.bind(ValueId(index), scalars);
        }
        let mut returns = self.run_blocks()?;
        self.reached = self.terms.boolean(true);
        if returns.is_empty() {
            let poison = self.operand(&Operand { ty: result.ty, content: Content::Constant(vec![Literal::Poison]) });
            returns.extend(poison.map(|poison| (self.reached, poison)));
        }
        let mut scalars = self.merge(returns).unwrap_or_default();
        self.apply_attributes(&mut scalars, &function.result);
        Ok(scalars)
    }

    fn run_blocks(&mut self) -> Result<Alternatives, LineError> {
        let function = self.function;
        let mut edges: Vec<Vec<Edge>> = vec![Vec::new(); function.blocks.len()];
        let (mut returns, mut edges_ahead) = (Alternatives::new(), 0);
        for block in forward_order(function)? {
            let incoming = std::mem::take(&mut edges[block.0]);
            if is_dead_end(function, block) && block.0 > 0 {
                continue;
            }
            self.carry = None;
            // If no path has gone round this block, all lanes meet in it.
            edges_ahead -= incoming.len();
            self.reached = match edges_ahead == 0 && returns.is_empty() {
                true => self.terms.boolean(true),
                false => self.terms.any(incoming.iter().map(|edge| edge.taken)),
            };
            for instruction in &function.blocks[block.0].instructions {
                let at_line = |cause| LineError::new(instruction.line, cause);
                match instruction.operation {
                    Operation::Phi => {
                        let value = self.phi(instruction, &incoming).map_err(at_line)?;
                        self.define(instruction, value)?;
                    }
                    Operation::Return => {
                        returns.push((self.reached, self.operands(instruction).map_err(at_line)?.concat()))
                    }
                    Operation::Unreachable => self.undefined_if(self.reached),
                    Operation::Branch | Operation::Switch => {
                        for (&to, condition) in instruction.blocks.iter().zip(self.exits(instruction).map_err(at_line)?)
                        {
                            if is_dead_end(function, to) {
                                self.undefined_if(condition);
                            } else {
                                edges[to.0].push(Edge { from: block, taken: self.terms.and(self.reached, condition) });
                                edges_ahead += 1;
                            }
                        }
                    }
                    _ => self.execute(instruction)?,
                }
            }
        }
        Ok(returns)
    }

    /// The condition for each successor of a branch or switch.
    fn exits(&mut self, instruction: &Instruction) -> Meaning<Vec<Term>> {
        let operands = self.operands(instruction)?.concat();
        let Some((tested, cases)) = operands.split_first() else { return Ok(vec![self.terms.boolean(true)]) };
        self.undefined_if(tested.poison);
        if instruction.operation == Operation::Branch {
            return Ok(vec![tested.bits, self.terms.not(tested.bits)]);
        }
        let mut conditions: Vec<Term> = cases.iter().map(|case| self.terms.eq(tested.bits, case.bits)).collect();
        let matched = self.terms.any(conditions.iter().copied());
        conditions.insert(0, self.terms.not(matched));
        Ok(conditions)
    }

    fn phi(&mut self, instruction: &Instruction, incoming: &[Edge]) -> Meaning<Vec<Scalar>> {
        let unmatched = "the phi does not name each block that leads to it";
        let by_source: rustc_hash::FxHashMap<_, _> = instruction.blocks.iter().zip(&instruction.operands).collect();
        let alternative = |edge: &Edge| Ok((edge.taken, self.operand(by_source.get(&edge.from).ok_or(unmatched)?)?));
        let alternatives = incoming.iter().map(alternative).collect::<Meaning<_>>()?;
        let mut value = self.merge(alternatives).ok_or(unmatched)?;
        self.apply_float_flags(&mut value, &instruction.operands[0].ty, instruction);
        Ok(value)
    }

    fn merge(&mut self, mut alternatives: Alternatives) -> Option<Vec<Scalar>> {
        let (_, last) = alternatives.pop()?;
        Some(alternatives.into_iter().rfold(last, |otherwise, (taken, value)| {
            value.into_iter().zip(otherwise).map(|(chosen, other)| self.choose(taken, chosen, other)).collect()
        }))
    }
}

/// Whether the block is `unreachable` and nothing else, like the default of a complete switch.
fn is_dead_end(function: &Function, block: BlockId) -> bool {
    function.blocks[block.0].instructions[0].operation == Operation::Unreachable
}

/// The reachable blocks, each after all that lead to it.
fn forward_order(function: &Function) -> Result<Vec<BlockId>, LineError> {
    #[derive(Clone, Copy)]
    enum Visit {
        Never,
        Open,
        Done,
    }
    let mut visits = vec![Visit::Never; function.blocks.len()];
    let (mut order, mut path) = (Vec::new(), vec![(BlockId(0), 0)]);
    while let Some((block, followed)) = path.pop() {
        let instructions = &function.blocks[block.0].instructions;
        let terminator = &instructions[instructions.len() - 1];
        let Some(&next) = terminator.blocks.iter().nth_back(followed) else {
            visits[block.0] = Visit::Done;
            order.push(block);
            continue;
        };
        visits[block.0] = Visit::Open;
        path.push((block, followed + 1));
        match visits[next.0] {
            Visit::Never => path.push((next, 0)),
            Visit::Open => return Err(LineError::new(terminator.line, "a loop is not modelled")),
            Visit::Done => {}
        }
    }
    order.reverse();
    Ok(order)
}
