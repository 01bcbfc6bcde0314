//! A function of any language, as a control-flow graph in SSA form. Proofs trust this.
//!
//! A *step* reads values and defines others. What it computes is either given as terms, or it is an
//! *event*: something outside the model, of which only the text and a few bounds on its effect are
//! known. Two steps with the same text do the same to the same operands.

mod analysis;
mod effect;
mod evaluate;
mod flow;
mod print;
mod registers;
#[cfg(test)]
mod tests;
mod uniformity;

use std::ops::Range;

use num_bigint::BigUint;

pub use analysis::{Analysis, Definitions};
pub use effect::{Address, Effect, EffectKind};
pub use evaluate::Evaluation;
pub use flow::Flow;
pub use registers::{Exit, RegisterCode, Slot, SlotStep};
pub use uniformity::Uniformity;

use crate::target::{Surroundings, Target, Type};
use crate::term::{Bound, Op, Role, Spread, Term, Terms};

/// An index into a function's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub usize);

/// An index into [`Kernel::steps`].
pub type StepId = usize;

/// An index into [`Kernel::blocks`].
pub type BlockId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub bits: Term,
    pub poison: Term,
}

impl Scalar {
    pub fn defined(terms: &mut Terms, bits: Term) -> Self {
        Scalar { bits, poison: terms.boolean(false) }
    }
}

/// Where a language leaves a value open, an implementation of a source may pick one, while a
/// candidate must be right for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Source,
    Candidate,
}

impl Side {
    /// Who picks an open value.
    pub fn role(self) -> Role {
        if self == Side::Source { Role::Choice } else { Role::Input }
    }
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub target: Target,
    /// The arena of all steps' meanings.
    pub terms: Terms,
    pub values: Vec<Value>,
    /// In the order of the text.
    pub steps: Vec<Step>,
    /// The entry comes first.
    pub blocks: Vec<Block>,
    /// All of the function's text that is no step and bears on what it does, such as its header.
    pub frame: String,
    /// What may end up beside its code.
    pub surroundings: Surroundings,
    /// Whether a value can be poison.
    pub has_poison: bool,
    /// Whether a compiler may move code that changes the carry flag, as it does inline assembly in IR.
    pub has_loose_carry: bool,
    /// Why no change to the function can be shown to be right.
    pub why_unchangeable: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub struct Value {
    pub name: String,
    /// `None` if it is not modelled, or is not stated.
    pub ty: Option<Type>,
    /// Whether it is half of PTX's carry flag, which no register can keep.
    pub is_flag: bool,
    /// What its register file says, on AMD.
    pub spread: Option<Spread>,
}

#[derive(Clone, Debug)]
pub struct Block {
    /// The phis come first.
    pub steps: Range<StepId>,
    pub successors: Vec<BlockId>,
}

#[derive(Clone, Debug)]
pub struct Step {
    /// Its position among the function's instructions, unless lifting made it up.
    pub origin: Option<usize>,
    pub line: u32,
    /// What it does, without the names of its values.
    pub text: String,
    pub uses: Vec<ValueId>,
    pub results: Vec<ValueId>,
    /// Earlier steps of its block that it must follow, besides those that it reads.
    pub follows: Vec<StepId>,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// What the function starts with: a parameter, a register, or a constant outside the model.
    Given(Outcome),
    /// Each use comes from one of these blocks.
    Phi(Vec<BlockId>),
    Compute(Box<Computation>),
    /// Its one use is true, or else behaviour is undefined.
    Assume,
    Event(Event),
}

/// What is known of results that are not modelled.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub agreement: Agreement,
    /// It holds unless the result is poison.
    pub bound: Option<Bound>,
    /// A value that it may have, if some are ruled out.
    pub example: Option<BigUint>,
}

/// When all active lanes get the same result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Agreement {
    Always,
    /// If they have the same operands.
    WithOperands,
    #[default]
    Never,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub reach: Reach,
    pub outcome: Outcome,
    /// What it does in a lane that runs alone, if that is known. It serves to replay counterexamples.
    pub effect: Option<Box<Effect>>,
}

/// How much an event may change or depend on. Each takes in those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Its results are a function of its operands.
    Operands,
    /// And of memory.
    Load,
    /// It changes nothing, but may give other results each time.
    Unsteady,
    /// It may write memory.
    Memory,
    /// It may change which lanes are active.
    Lanes,
    /// No work may move across it.
    Fence,
}

#[derive(Clone, Debug)]
pub struct Computation {
    /// An error if the step is fit only to be kept from the source.
    pub meaning: Result<Meaning, String>,
    pub freedom: Freedom,
    /// Whether the results depend on which lanes are active.
    pub sees_lanes: bool,
    /// Whether its behaviour may be undefined, so that it must keep its place among the events.
    pub may_trap: bool,
    /// Whether it turns poison into some value.
    pub freezes: bool,
    /// Whether compilers do it for nothing, so that a region gains nothing by it.
    pub is_free: bool,
    /// How many instructions it stands for.
    pub size: usize,
}

/// What a step's results depend on, besides its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freedom {
    None,
    /// A hardware fact that is not confirmed.
    Unconfirmed,
    /// A pick that is made anew each time.
    Choice,
}

#[derive(Clone, Debug)]
pub struct Meaning {
    /// Variables for the scalars of each use.
    pub operands: Vec<Vec<Scalar>>,
    pub results: Vec<Vec<Scalar>>,
    /// Holds where behaviour is undefined.
    pub undefined: Term,
}

impl Meaning {
    fn roots(&self) -> impl Iterator<Item = Term> {
        self.results.iter().flatten().flat_map(|scalar| [scalar.bits, scalar.poison]).chain([self.undefined])
    }

    /// The use that this result is a plain copy of.
    pub fn copied(&self, result: usize) -> Option<usize> {
        self.operands.iter().position(|operand| *operand == self.results[result])
    }
}

impl Computation {
    /// One instruction with this meaning.
    pub fn new(terms: &Terms, meaning: Meaning) -> Self {
        let (mut freedom, mut sees_lanes) = (Freedom::None, false);
        let is_operand = |term| meaning.operands.iter().flatten().any(|it| it.bits == term || it.poison == term);
        for term in terms.cone(meaning.roots()) {
            match terms.as_variable(term) {
                None => sees_lanes |= !terms.node(term).op.is_lanewise(),
                Some(_) if is_operand(term) => {}
                Some(_) if terms.is_named(term) => sees_lanes |= Some(term) == terms.find_input("exec"),
                Some(variable) if matches!(variable.role, Role::Unconfirmed(_)) => {
                    freedom = freedom.max(Freedom::Unconfirmed);
                }
                Some(_) => freedom = Freedom::Choice,
            }
        }
        let may_trap = !terms.is_zero(meaning.undefined);
        Computation { meaning: Ok(meaning), freedom, sees_lanes, may_trap, freezes: false, is_free: false, size: 1 }
    }
}

impl Step {
    pub fn new(line: u32, text: impl Into<String>, action: Action) -> Self {
        let (origin, uses, results, follows) = Default::default();
        Step { origin, line, text: text.into(), uses, results, follows, action }
    }

    pub fn computation(&self) -> Option<&Computation> {
        if let Action::Compute(computation) = &self.action { Some(computation) } else { None }
    }

    pub fn meaning(&self) -> Option<&Meaning> {
        self.computation()?.meaning.as_ref().ok()
    }

    /// `None` unless it is an event or an assumption, which keep their order.
    pub fn reach(&self) -> Option<Reach> {
        match &self.action {
            Action::Event(event) => Some(event.reach),
            Action::Assume => Some(Reach::Unsteady),
            _ => None,
        }
    }
}

impl Event {
    /// One of which nothing more is known.
    pub fn new(reach: Reach) -> Self {
        Event { reach, outcome: Outcome::default(), effect: None }
    }
}

impl Kernel {
    pub fn new(target: Target) -> Self {
        let (values, steps, blocks, frame, has_poison, has_loose_carry, why_unchangeable) = Default::default();
        let terms = Terms::new(target.lanes());
        Kernel {
            target,
            terms,
            surroundings: Surroundings::ANY,
            values,
            steps,
            blocks,
            frame,
            has_poison,
            has_loose_carry,
            why_unchangeable,
        }
    }

    pub fn add_value(&mut self, name: impl Into<String>, ty: Option<Type>) -> ValueId {
        self.values.push(Value { name: name.into(), ty, is_flag: false, spread: None });
        ValueId(self.values.len() - 1)
    }

    /// Variables for an operand of this type.
    pub fn operand(&mut self, ty: &Type, spread: Spread) -> Vec<Scalar> {
        let scalar = |scalar: &Type| Scalar {
            bits: self.terms.fresh("operand", scalar.bits(), spread, Role::Input),
            poison: match self.has_poison {
                true => self.terms.fresh("poison", 1, spread, Role::Input),
                false => self.terms.boolean(false),
            },
        };
        ty.scalars().into_iter().map(scalar).collect()
    }

    /// A step that gives this constant.
    pub fn constant(&mut self, line: u32, text: String, scalars: Vec<Scalar>) -> Step {
        let meaning = Meaning { operands: Vec::new(), results: vec![scalars], undefined: self.terms.boolean(false) };
        Step::new(line, text, Action::Compute(Box::new(Computation::new(&self.terms, meaning))))
    }

    /// Whether a step only gives constants, or widens one value. Whoever needs that can do it again.
    pub fn is_trivial(&self, step: &Step) -> bool {
        let Some(meaning) = step.meaning() else { return false };
        let widens = |scalar: &Scalar| {
            let node = self.terms.node(scalar.bits);
            let is_operand = |term: Term| meaning.operands.iter().flatten().any(|operand| operand.bits == term);
            match (&node.op, &node.args[..]) {
                (Op::Concat, &[high, low]) => self.terms.is_zero(high) && is_operand(low),
                (Op::Sext, &[low]) => is_operand(low),
                _ => false,
            }
        };
        let is_plain = step.computation().is_some_and(|it| it.freedom == Freedom::None && !it.sees_lanes);
        is_plain && (step.uses.is_empty() || meaning.results.iter().flatten().all(widens))
    }

    /// Whether one step leaves the carry flag to another where a compiler may put code between them.
    pub fn passes_loose_carry(&self, step: &Step) -> bool {
        self.has_loose_carry && step.uses.iter().any(|value| self.values[value.0].is_flag)
    }
}
