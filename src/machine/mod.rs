//! Whole functions as code that acts on a world. Proofs trust this.
//!
//! Each language gives the meaning of a block as calls to a [`World`]: reads and writes of slots, accesses
//! to memory, and signals. The world decides what those come to. One keeps terms for all inputs and proves
//! two functions equal; the other keeps numbers and runs a wave. Both are in `validate`.
//!
//! Every call names the lanes that it is for by a Boolean, `when`. What it returns counts only in those lanes.

mod access;
mod float;
mod nest;
mod order;

pub use access::{Access, Object, Order, Space, Spaces, join_bytes, split_bytes, symbol, window, without_addend};
pub use float::{float, float_name, loose_float};
pub use nest::{Item, Loop, Nest};
pub use order::{Guarantee, Request, Scope, Steps};

use crate::kernel::Scalar;
use crate::target::Place;
use crate::term::{Role, Spread, Term, Terms};

/// A value, or why the function cannot be followed further.
pub type Followed<T> = Result<T, String>;

/// An index into [`Outline::slots`].
pub type Slot = usize;

/// A register, or one scalar of a value in IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotType {
    pub width: u32,
    pub holder: Holder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Lane,
    Wave,
    /// It says whether another slot is poison, so a source stays a source if it is cleared.
    Poison,
}

/// What is known of a function without running it.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The entry comes first, and nothing leads to it.
    pub blocks: Vec<Block>,
    pub slots: Vec<SlotType>,
    /// Whether each lane takes its own way at a branch. If not, the wave takes one.
    pub branches_by_lane: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub line: u32,
    pub successors: Vec<usize>,
    /// The slots that it reads before it writes them. These only guide guesses.
    pub reads: Vec<Slot>,
    /// Every slot that it may write.
    pub writes: Vec<Slot>,
    /// Of a source: where it may store.
    pub stores: Spaces,
    /// Of a source: whether it may let the stores of other threads be seen.
    pub synchronizes: bool,
}

pub trait Code {
    fn outline(&self) -> &Outline;

    /// Gives the slots their values on entry.
    fn start(&mut self, world: &mut dyn World) -> Followed<()>;

    /// Runs a block, and gives the condition for each of its successors.
    fn run(&mut self, block: usize, when: Term, world: &mut dyn World) -> Followed<Vec<Term>>;

    /// Hands the results to the caller, once all lanes have left.
    fn finish(&mut self, world: &mut dyn World) -> Followed<()>;
}

pub trait World {
    fn terms(&mut self) -> &mut Terms;

    /// Says which line the next calls are for.
    fn at(&mut self, line: u32);

    /// Says what values are worth trying for `input`, which is made of variables. Proofs cover all.
    fn suggest(&mut self, input: Term, hint: Hint);

    /// Says that a source moves a pointer by `index` elements. LLVM takes that not to overflow, and proofs do not.
    fn note_index(&mut self, _index: Term, _when: Term) {}

    /// A Boolean that equals `condition`, in a plain form.
    fn tidy(&mut self, condition: Term) -> Term;

    /// A Boolean that equals `condition` where `when` holds, and is uniform if `condition` is.
    fn given(&mut self, condition: Term, when: Term) -> Term;

    /// The uniform Boolean that says whether `condition` holds in some lane.
    fn in_some_lane(&mut self, condition: Term) -> Term;

    /// Behaviour is undefined unless `condition` holds where `when` does. A source is taken to meet this, and
    /// a candidate must. `what` says it in words.
    fn demand(&mut self, when: Term, condition: Term, what: &str) -> Followed<()>;

    /// `None` if it was never written.
    fn read(&mut self, slot: Slot, when: Term) -> Option<Term>;

    /// The first write to a slot is for all lanes.
    fn write(&mut self, slot: Slot, value: Term, when: Term);

    /// What `freeze` makes of a source's value.
    fn frozen(&mut self, value: Scalar) -> Term;

    /// Says that private memory from `base`, which is a variable with zeros around it, is this function's alone.
    fn own(&mut self, base: Term, bytes: u64);

    /// Says that the function's own memory from `address` up holds anything.
    fn release(&mut self, address: Term, when: Term) -> Followed<()>;

    /// Says that a source could make this load without a fault.
    fn permit(&mut self, access: &Access) -> Followed<()>;

    /// The bytes, lowest first.
    fn load(&mut self, access: &Access) -> Followed<Vec<Scalar>>;

    fn store(&mut self, access: &Access, bytes: &[Scalar]) -> Followed<()>;

    /// An atomic operation, named as `atomicrmw` names it, or `cmpxchg` with the expected value first. Gives the old value.
    fn update(&mut self, access: &Access, operation: &str, operands: &[Scalar]) -> Followed<Term>;

    /// A point of a source that no access may be moved across. A candidate must go through `steps` there, in turn.
    fn fence(&mut self, steps: Vec<Steps>, when: Term) -> Followed<()>;

    /// Says that a candidate has come to a point with these steps.
    fn pass_steps(&mut self, _steps: Steps, _when: Term) {}

    /// Gives a word for each of the signal's results.
    fn signal(&mut self, signal: &Signal) -> Followed<Vec<Term>>;

    /// A function of which nothing is known but that equal arguments give equal results.
    /// Where `commutes`, the first two may change places.
    fn apply(&mut self, function: Function, arguments: &[Scalar], when: Term) -> Followed<Term>;
}

#[derive(Clone, Copy, Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    pub width: u32,
    pub commutes: bool,
    /// Of a source: a product and a sum that both have this may be fused.
    pub is_loose: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    Pointer,
    /// A thread's number along this axis.
    Thread(usize),
    Exactly(u64),
}

/// Something that the world outside can see, and that is not an access: a call, a barrier, the return.
#[derive(Clone, Debug)]
pub struct Signal {
    pub name: String,
    pub when: Term,
    /// A source lists what matters. A candidate lists whatever might.
    pub operands: Vec<Passed>,
    pub results: Vec<Port>,
    pub contact: Contact,
    /// A number that the source tells the candidate, which asks for it as the result [`Port::Variant`].
    pub variant: u64,
}

/// What a signal has to do with memory. Only the source's word counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contact {
    None,
    Reads,
    /// It reads memory, and lets other threads change it.
    Synchronizes,
    /// It also writes memory itself.
    Writes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Port {
    At(Place),
    Nth(u32),
    Named(&'static str),
    Variant,
}

/// Bits of a port, from `low` up.
#[derive(Clone, Copy, Debug)]
pub struct Passed {
    pub port: Port,
    pub low: u32,
    pub value: Scalar,
}

impl Signal {
    pub const RETURN: &str = "the return";
    pub const BARRIER: &str = "a barrier";
    pub const CALL: &str = "a call";

    pub fn new(name: &str, when: Term, contact: Contact) -> Self {
        Signal { name: name.to_owned(), when, operands: Vec::new(), results: Vec::new(), contact, variant: 0 }
    }

    /// Adds an operand that fills a port from its lowest bit, and is not poison.
    pub fn pass(&mut self, terms: &mut Terms, port: Port, bits: Term) {
        self.operands.push(Passed { port, low: 0, value: Scalar::defined(terms, bits) });
    }
}

impl std::fmt::Display for Port {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Port::At(place) => place.fmt(f),
            Port::Nth(number) => write!(f, "operand {number}"),
            Port::Named(name) => f.write_str(name),
            Port::Variant => f.write_str("the variant"),
        }
    }
}

/// The lanes that are active on entry.
pub fn entry_lanes(terms: &mut Terms) -> Term {
    let exec = terms.exec();
    terms.lane_bit(exec)
}

/// A value that a proof must hold for whatever it is, and that refutes nothing.
pub fn garbage(terms: &mut Terms, width: u32, spread: Spread) -> Term {
    terms.fresh("garbage", width, spread, Role::Unconfirmed("a value that is left open"))
}

/// Whether all the lanes that entered the function are among `when`.
pub fn is_everyone(world: &mut dyn World, when: Term) -> bool {
    let entered = entry_lanes(world.terms());
    let known = world.given(when, entered);
    world.terms().is_all_ones(known)
}
