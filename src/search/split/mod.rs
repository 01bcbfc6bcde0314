//! Splits terms of any width into 32-bit limbs in the e-graph, each in one way.

mod arithmetic;
mod bits;
mod narrow;
mod notes;

use egg::Id;
use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::{Facts, Goal, Graph};
use crate::rule::{Family, Operator, Sort, Vocabulary};
use crate::target::Place;
use crate::term::{Bounds, FloatOrder, Op, Role, Term, Terms};

/// What the top limb holds above a value whose width is no multiple of 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fill {
    Any,
    Zero,
    Sign,
}

#[derive(Clone, Debug)]
enum Split {
    Boolean(Id),
    /// Lowest first.
    Limbs(Vec<Id>, Fill),
}

/// The classes at a function's boundary.
#[derive(Clone, Debug)]
pub struct Boundary {
    pub inputs: Vec<(Place, Id)>,
    /// The bits above an output's width are zero in its class, but may be anything in its place.
    pub outputs: Vec<(Place, Id)>,
    pub widths: Vec<u32>,
    pub has_parameters: bool,
}

struct Splitter<'a> {
    graph: &'a mut Graph,
    terms: &'a mut Terms,
    family: Family,
    done: FxHashMap<Term, Split>,
    spellings: &'a FxHashMap<Term, Term>,
    stand_ins: FxHashMap<Term, Option<Term>>,
    packings: FxHashMap<narrow::Lanes, Id>,
    /// The bits of each term that the results depend on.
    demands: FxHashMap<Term, BigUint>,
    bounds: Bounds,
}

/// Fails with the operation that no target has code for.
pub fn split(graph: &mut Graph, terms: &mut Terms, goal: &Goal, family: Family) -> Result<Boundary, String> {
    let mut splitter = Splitter::new(graph, terms, family, &goal.spellings);
    let inputs = goal.inputs.iter().map(|&place| (place, splitter.input(place))).collect();
    goal.assumptions.iter().for_each(|&assumption| splitter.assume(assumption));
    let results: Vec<Term> = goal.outputs.iter().map(|&(_, term)| term).collect();
    let spelled = goal.spellings.iter().flat_map(|(&one, &other)| [one, other]);
    splitter.demands = splitter.terms.demanded_bits(&Vec::from_iter(results.iter().copied().chain(spelled)));
    splitter.lower_cone(results.iter().copied())?;
    let widths = results.iter().map(|&term| splitter.terms.width(term)).collect();
    let outputs = goal.outputs.iter().map(|&(place, term)| {
        let word = splitter.limbs(term, Fill::Zero)[0];
        let from_first_lane = matches!(place, Place::Sgpr(_)) && !splitter.graph.data(word).uniform;
        (place, if from_first_lane { splitter.op(Operator::FirstLane, [word]) } else { word })
    });
    Ok(Boundary { inputs, outputs: outputs.collect(), widths, has_parameters: goal.has_parameters })
}

/// Whether there is code for `roots`, whatever their variables hold.
pub fn has_code(terms: &mut Terms, roots: &[Term], family: Family) -> bool {
    let (mut graph, spellings, exec) = (Graph::default(), FxHashMap::default(), terms.exec());
    let mut splitter = Splitter::new(&mut graph, terms, family, &spellings);
    for variable in splitter.terms.variables(roots.iter().copied()) {
        if variable != exec && splitter.terms.as_variable(variable).is_some_and(|it| it.role == Role::Input) {
            let (width, is_uniform) = (splitter.terms.width(variable), splitter.terms.is_uniform(variable));
            let mut input = |sort| splitter.graph.input(sort, Facts::unknown(sort), is_uniform);
            let split = match width {
                1 => Split::Boolean(input(Sort::Bool)),
                _ => Split::Limbs((0..width.div_ceil(32)).map(|_| input(Sort::Word)).collect(), Fill::Any),
            };
            splitter.done.insert(variable, split);
        }
    }
    splitter.lower_cone(roots.iter().copied()).is_ok()
}

impl<'a> Splitter<'a> {
    fn new(graph: &'a mut Graph, terms: &'a mut Terms, family: Family, spellings: &'a FxHashMap<Term, Term>) -> Self {
        let (done, stand_ins, packings, demands, bounds) = Default::default();
        Splitter { graph, terms, family, done, spellings, stand_ins, packings, demands, bounds }
    }

    fn input(&mut self, place: Place) -> Id {
        let id = self.graph.input(Sort::Word, Facts::unknown(Sort::Word), matches!(place, Place::Sgpr(_)));
        self.done.insert(place.on_entry(self.terms), Split::Limbs(vec![id], Fill::Any));
        id
    }

    /// Tells the e-graph what it can use of an assumption. The rest still steers the samples.
    fn assume(&mut self, assumption: Term) {
        let node = self.terms.node(assumption).clone();
        match (&node.op, &node.args[..]) {
            (Op::And, _) => node.args.iter().for_each(|&part| self.assume(part)),
            _ if self.lower_cone([assumption]).is_err() => {}
            (Op::Eq, &[left, right]) => {
                let (left, right) = (self.limbs(left, Fill::Zero), self.limbs(right, Fill::Zero));
                left.into_iter().zip(right).for_each(|(left, right)| _ = self.graph.union(left, right));
            }
            (op, args) => {
                let inner = self.terms.node(args.first().copied().unwrap_or(assumption)).clone();
                match (op, args, &inner.op) {
                    (Op::Ult, &[value, limit], _) => self.bound(value, limit, 1),
                    (Op::Not, _, Op::Ult) => self.bound(inner.args[1], inner.args[0], 0),
                    _ => {}
                }
                let (holds, truth) = (self.boolean(assumption), self.graph.boolean(true));
                self.graph.union(holds, truth);
            }
        }
    }

    /// Notes that `value` is at most `limit - slack`.
    fn bound(&mut self, value: Term, limit: Term, slack: u8) {
        let Some(limit) = self.terms.as_constant(limit).filter(|&limit| *limit >= slack.into()) else { return };
        let digits = (limit - slack).to_u32_digits();
        for (index, limb) in self.limbs(value, Fill::Zero).into_iter().enumerate().skip(digits.len().saturating_sub(1))
        {
            self.graph.refine(limb, Facts::at_most(digits.get(index).copied().unwrap_or(0)));
        }
    }

    fn lower_cone(&mut self, roots: impl IntoIterator<Item = Term>) -> Result<(), String> {
        let mut pending: Vec<Term> = roots.into_iter().collect();
        pending.reverse();
        while let Some(&term) = pending.last() {
            if self.done.contains_key(&term) {
                pending.pop();
            } else if let Some(operand) =
                self.operands(term).into_iter().find(|operand| !self.done.contains_key(operand))
            {
                pending.push(operand);
            } else {
                let split = self.lower(term)?;
                if let Split::Limbs(limbs, _) = &split {
                    limbs.chunks_exact(2).for_each(|pair| self.graph.add_pair([pair[0], pair[1]]));
                }
                self.done.insert(term, split);
                self.offer_noted(term)?;
                if self.terms.node(term).op == Op::Concat {
                    self.offer_packed(term)?;
                }
                if let Some(&other) = self.spellings.get(&term) {
                    self.lower_cone([other])?;
                    self.unite(term, other);
                }
            }
        }
        Ok(())
    }

    /// For equal terms.
    fn unite(&mut self, one: Term, other: Term) {
        let [one, other] = [one, other].map(|term| {
            if self.terms.width(term) == 1 { vec![self.boolean(term)] } else { self.limbs(term, Fill::Zero) }
        });
        one.into_iter().zip(other).for_each(|(one, other)| _ = self.graph.union(one, other));
    }

    /// The operands whose values the lowering of `term` uses.
    fn operands(&mut self, term: Term) -> Vec<Term> {
        let (stand_in, exec) = (self.stand_in(term), self.terms.exec());
        let node = self.terms.node(term);
        match node.op {
            Op::LaneBit if node.args[0] == exec => Vec::new(),
            Op::ReadLane => vec![node.args[0]],
            _ => stand_in.map_or_else(|| node.args.to_vec(), |value| vec![value]),
        }
    }

    fn lower(&mut self, term: Term) -> Result<Split, String> {
        if let Some(value) = self.stand_in(term) {
            return Ok(self.done[&value].clone());
        }
        if let Some((op, operands)) = self.as_extreme(term).filter(|_| (2..32).contains(&self.terms.width(term))) {
            return Ok(self.narrow_extreme(op, operands));
        }
        let node = self.terms.node(term).clone();
        let (width, exec) = (node.width, self.terms.exec());
        Ok(match (&node.op, &node.args[..]) {
            (Op::Const(value), _) => self.constant(&value.to_u32_digits(), width),
            (Op::Var(_), _) if self.terms.as_variable(term).is_some_and(|variable| variable.role == Role::Choice) => {
                self.constant(&[], width)
            }
            (Op::Not | Op::And | Op::Or | Op::Xor | Op::Ite, args) if width == 1 => {
                self.logic_on_booleans(&node.op, args)
            }
            (Op::Not | Op::And | Op::Or | Op::Xor | Op::Ite, args) => self.logic_on_limbs(&node.op, args),
            (Op::Add, &[left, right]) => self.add_or_subtract([Operator::Sum, Operator::Carry], left, right),
            (Op::Sub, &[left, right]) => self.add_or_subtract([Operator::Diff, Operator::Borrow], left, right),
            (Op::Mul, &[left, right]) => self.multiply(term, left, right)?,
            (Op::UDiv | Op::URem, &[left, right]) => self.divide(left, right, node.op == Op::URem)?,
            (Op::Shl | Op::Lshr | Op::Ashr, &[value, count]) => self.shift(&node.op, value, count),
            (Op::Eq, &[left, right]) => Split::Boolean(self.equal(left, right)),
            (Op::Ult | Op::Slt, &[left, right]) => Split::Boolean(self.less(left, right, node.op == Op::Slt)),
            (&Op::Extract(low), &[value]) => self.extract(value, low, width),
            (Op::Concat, &[high, low]) => self.concat(high, low),
            (Op::Sext, &[value]) => Split::Limbs(self.extended(value, Fill::Sign, width), Fill::Sign),
            (Op::Popcount | Op::Clz | Op::Ctz, &[value]) => self.count_bits(&node.op, value),
            (Op::Reverse, &[value]) => self.reverse(value),
            (&Op::FloatCompare(orders), &[left, right]) => Split::Boolean(self.compare_floats(orders, left, right)),
            (&Op::FloatClass(classes), &[value]) => {
                let in_bits = self.terms.float_class_in_bits(classes, value);
                self.lower_cone([in_bits])?;
                let (test, mut operands) = (self.boolean(in_bits), self.limbs(value, Fill::Any));
                operands.push(self.graph.word(classes.0.into()));
                let op = match self.terms.width(value) {
                    16 => Operator::Class16,
                    32 => Operator::Class32,
                    _ => Operator::Class64,
                };
                let class = self.graph.add(op, &operands);
                self.graph.union(test, class);
                Split::Boolean(test)
            }
            // Results are due in active lanes only.
            (Op::LaneBit, &[mask]) if mask == exec => Split::Boolean(self.graph.boolean(true)),
            (Op::LaneBit, &[mask]) if self.family == Family::Gcn => {
                let words = self.extended(mask, Fill::Zero, 64);
                Split::Boolean(self.graph.add(Operator::LaneBit, &words))
            }
            (Op::Ballot, &[condition]) if self.family == Family::Gcn => {
                let (condition, halves) = (self.boolean(condition), [Operator::BallotLow, Operator::BallotHigh]);
                Split::Limbs(
                    halves[..width as usize / 32].iter().map(|&half| self.op(half, [condition])).collect(),
                    Fill::Any,
                )
            }
            (Op::Var(_), _) if term == exec && self.family == Family::Gcn => {
                let everywhere = self.terms.boolean(true);
                let ballot = self.terms.ballot(everywhere);
                self.lower_cone([ballot])?;
                self.done[&ballot].clone()
            }
            (Op::ReadLane, &[value, _])
                if self.family == Family::Gcn && self.terms.read_first_lane(value, exec) == term =>
            {
                let limbs = self.limbs(value, Fill::Any);
                Split::Limbs(limbs.into_iter().map(|limb| self.op(Operator::FirstLane, [limb])).collect(), Fill::Any)
            }
            _ => return Err("there is no code for this use of other lanes; `verify` can still check it".to_owned()),
        })
    }

    fn compare_floats(&mut self, orders: FloatOrder, left: Term, right: Term) -> Id {
        let negated = orders.0 & FloatOrder::UNORDERED != 0;
        let ordered = FloatOrder(if negated { !orders.0 & 7 } else { orders.0 });
        // Being ordered with a number is being ordered with itself.
        let is_number =
            self.terms.as_u64(right).is_some_and(|bits| FloatOrder(7).holds(bits, bits, self.terms.width(right)));
        let right = if ordered.0 == 7 && is_number { left } else { right };
        let operands = [self.limbs(left, Fill::Any), self.limbs(right, Fill::Any)].concat();
        let test = match (ordered.0, operands.len()) {
            (0, _) => self.graph.boolean(false),
            _ if self.terms.width(left) == 16 => self.graph.add(Operator::Compare16(ordered), &operands),
            (_, 2) => self.graph.add(Operator::Compare32(ordered), &operands),
            _ => self.graph.add(Operator::Compare64(ordered), &operands),
        };
        if negated { self.op(Operator::BoolNot, [test]) } else { test }
    }

    fn constant(&mut self, digits: &[u32], width: u32) -> Split {
        let mut digits: Vec<u32> =
            (0..width.div_ceil(32) as usize).map(|index| digits.get(index).copied().unwrap_or(0)).collect();
        if width == 1 {
            return Split::Boolean(self.graph.boolean(digits[0] == 1));
        }
        // A small negative number is an inline constant only with its sign extended.
        let spare = spare_bits(width);
        digits.last_mut().into_iter().for_each(|top| *top = ((*top << spare) as i32 >> spare) as u32);
        Split::Limbs(digits.into_iter().map(|digit| self.graph.word(digit)).collect(), Fill::Sign)
    }

    fn op<const N: usize>(&mut self, op: Operator, args: [Id; N]) -> Id {
        self.graph.add(op, &args)
    }

    fn with_constant(&mut self, op: Operator, value: Id, constant: u32) -> Id {
        let constant = self.graph.word(constant);
        self.op(op, [value, constant])
    }

    /// Applies a name of the prelude: its first meaning with this result.
    fn defined(&mut self, name: &str, sort: Sort, args: &[Id]) -> Id {
        let definition =
            Vocabulary::prelude().definitions(name).iter().find(|definition| definition.body.sort() == sort);
        self.graph.add_expr(&definition.expect("the prelude has this name").body, args)
    }

    fn word(&mut self, name: &str, args: &[Id]) -> Id {
        self.defined(name, Sort::Word, args)
    }

    fn test(&mut self, name: &str, args: &[Id]) -> Id {
        self.defined(name, Sort::Bool, args)
    }

    fn boolean(&mut self, term: Term) -> Id {
        match &self.done[&term] {
            Split::Boolean(id) => *id,
            Split::Limbs(..) => {
                let (bit, zero) = (self.limbs(term, Fill::Zero)[0], self.graph.word(0));
                self.test("ne", &[bit, zero])
            }
        }
    }

    fn fill(&self, term: Term) -> Fill {
        match self.done[&term] {
            Split::Boolean(_) => Fill::Zero,
            Split::Limbs(_, fill) => fill,
        }
    }

    fn limbs(&mut self, term: Term, wanted: Fill) -> Vec<Id> {
        let (mut limbs, fill) = match self.done[&term].clone() {
            Split::Boolean(id) => return vec![self.word(if wanted == Fill::Sign { "sext" } else { "zext" }, &[id])],
            Split::Limbs(limbs, fill) => (limbs, fill),
        };
        let spare = spare_bits(self.terms.width(term));
        if let Some(top) = limbs.last_mut().filter(|_| spare != 0 && fill != wanted) {
            *top = match wanted {
                Fill::Any => *top,
                Fill::Zero => self.with_constant(Operator::And, *top, u32::MAX >> spare),
                Fill::Sign => {
                    let raised = self.with_constant(Operator::Shl, *top, spare);
                    self.with_constant(Operator::Ashr, raised, spare)
                }
            };
        }
        limbs
    }

    /// The limbs of `term` extended to `width`.
    fn extended(&mut self, term: Term, fill: Fill, width: u32) -> Vec<Id> {
        let mut limbs = self.limbs(term, fill);
        let above = if fill == Fill::Sign {
            self.with_constant(Operator::Ashr, limbs[limbs.len() - 1], 31)
        } else {
            self.graph.word(0)
        };
        limbs.resize(width.div_ceil(32) as usize, above);
        limbs
    }
}

/// The bits of the top limb that a value of this width leaves over.
fn spare_bits(width: u32) -> u32 {
    width.next_multiple_of(32) - width
}
