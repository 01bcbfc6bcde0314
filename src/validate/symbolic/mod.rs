//! The world in which a candidate is proven to do what its source does. Proofs trust this.
//!
//! Both run once, the source first, on terms that stand for all inputs. Every block runs under the condition that
//! leads to it, and a write under a condition leaves the old value elsewhere.
//!
//! The source's run makes a record: what it demands, which is assumed; where it loads and stores; a variable for
//! each value that it takes from memory or from an event; and its *events*, in order. These are the volatile
//! and atomic accesses, the fences, the signals, and the borders of loops that are proven by induction.
//!
//! The candidate's run is held to that record. It gets one of the source's variables only where it is shown to
//! ask for the same thing, and otherwise a value of which nothing is known. It is proven if
//!
//! - all that it demands holds;
//! - in each lane it has the source's events in the source's order, with equal operands, the return among them;
//! - at each event that looks at memory, both have written the same bytes with the same values;
//! - it has the waits, cache operations and scopes that the source's fences and ordered accesses need; and
//! - it loads from no page that the source might not touch.
//!
//! Values need only agree where the source's are neither poison nor `undef`. No two threads are taken to race
//! on memory that one of them accesses plainly, so each lane sees only its own stores until it synchronizes.

mod agree;
mod cells;
mod congruence;
mod drive;
mod events;
mod frame;
mod functions;
mod guards;
mod guess;
mod induction;
mod locate;
mod logic;
mod memory;
mod oracle;
mod order;
mod relation;
mod samples;
mod steady;

use rustc_hash::FxHashMap;

use crate::kernel::{Scalar, Side};
use crate::machine::{Access, Followed, Function, Hint, Signal, Slot, Steps, World};
use crate::prove::{Budget, SPENT};
use crate::term::{Term, Terms};
pub use drive::Loops;
use events::Event;
use frame::Frames;
use functions::Functions;
use guards::Guards;
pub use guess::{Visit, Visits};
pub use induction::Plan;
use induction::Summary;
use memory::Memory;
pub use oracle::Values;
use oracle::{Answer, Effort, Oracle};
use order::Progress;
pub use samples::number;

pub struct Symbolic {
    oracle: Oracle,
    side: Side,
    pub line: u32,
    /// Whether the target is AMD's, where a wave runs in lockstep and only global addresses have 64 bits.
    is_amd: bool,
    /// Whether the source describes a whole wave, and not only the lanes that are on when it starts.
    is_of_wave: bool,
    /// For each slot its values, oldest first, each with where it was written. The first is for all lanes.
    slots: Vec<Vec<(Term, Term)>>,
    memory: Memory,
    frames: Frames,
    events: Vec<Event>,
    functions: Functions,
    guards: Guards,
    progress: Progress,
    /// Of the source's loops that are proven by induction.
    summaries: FxHashMap<usize, Summary>,
    /// The innermost of those that is running.
    scope: Option<usize>,
    /// Holds if each of those that the source has left was in its last trip.
    horizon: Term,
    /// Where all the source's calls so far have returned.
    returned: Term,
    /// The most trips that the source has made round a loop, and whether it was stopped short in one.
    trips: u32,
    pub is_cut: bool,
    /// Holds where the last claim that was not proven fails.
    doubt: Option<Term>,
}

impl Symbolic {
    pub fn new(lanes: u32, is_amd: bool, budget: Budget) -> Self {
        let mut oracle = Oracle::new(lanes, budget);
        Symbolic {
            horizon: oracle.terms.boolean(true),
            returned: oracle.terms.boolean(true),
            oracle,
            side: Side::Source,
            line: 0,
            is_amd,
            is_of_wave: false,
            slots: Vec::new(),
            memory: Memory::default(),
            frames: Frames::default(),
            events: Vec::new(),
            functions: Functions::default(),
            guards: Guards::default(),
            progress: Progress::default(),
            summaries: FxHashMap::default(),
            scope: None,
            trips: 0,
            is_cut: false,
            doubt: None,
        }
    }

    fn is_source(&self) -> bool {
        self.side == Side::Source
    }

    pub fn is_consistent(&mut self) -> bool {
        self.oracle.is_consistent()
    }

    /// Turns what the oracle said of a claim into a reason to stop. `what` is the claim in words.
    fn settle(&mut self, answer: Answer, when: Term, claim: Term, what: impl FnOnce() -> String) -> Followed<()> {
        if answer == Answer::Holds {
            return Ok(());
        }
        let fails = self.oracle.terms.not(claim);
        self.doubt = Some(self.oracle.terms.and(when, fails)).filter(|_| answer == Answer::MayFail);
        Err(match (answer, self.functions.first_unmatched) {
            (Answer::Undecided, _) => format!("{SPENT} while showing that {}", what()),
            (_, Some(line)) => {
                format!("it was not shown that {}; the source has no float operation like that of line {line}", what())
            }
            _ => format!("it was not shown that {}", what()),
        })
    }

    fn require(&mut self, when: Term, claim: Term, what: impl FnOnce() -> String) -> Followed<()> {
        let answer = self.oracle.holds(when, claim, Effort::Full);
        self.settle(answer, when, claim, what)
    }

    /// Each pair is a value of the source and one of the candidate.
    fn require_same(&mut self, when: Term, pairs: &[(Scalar, Term)], what: impl FnOnce() -> String) -> Followed<()> {
        let (answer, (_, claim)) = (self.oracle.same(when, pairs, Effort::Full), self.oracle.agreement(pairs));
        self.settle(answer, when, claim, what)
    }
}

impl World for Symbolic {
    fn terms(&mut self) -> &mut Terms {
        &mut self.oracle.terms
    }

    fn at(&mut self, line: u32) {
        self.line = line;
    }

    fn suggest(&mut self, input: Term, hint: Hint) {
        if hint == Hint::Pointer {
            self.oracle.samples.note_pointer(&self.oracle.terms, input);
        }
    }

    fn tidy(&mut self, condition: Term) -> Term {
        let always = self.oracle.terms.boolean(true);
        self.share_atoms(condition, always);
        self.oracle.logic.tidy(&mut self.oracle.terms, condition)
    }

    fn given(&mut self, condition: Term, when: Term) -> Term {
        self.share_atoms(condition, when);
        self.oracle.given(condition, when)
    }

    fn in_some_lane(&mut self, condition: Term) -> Term {
        let condition = self.tidy(condition);
        self.oracle.logic.in_some_lane(&mut self.oracle.terms, condition)
    }

    fn demand(&mut self, when: Term, condition: Term, what: &str) -> Followed<()> {
        if self.oracle.terms.is_all_ones(condition) {
            return Ok(());
        }
        if !self.is_source() {
            return self.require(when, condition, || what.to_owned());
        }
        // Values are those of a real run only if each loop's trip was its last, and each call returned.
        let when = self.oracle.terms.and(when, self.horizon);
        self.oracle.assume(when, condition);
        Ok(())
    }

    fn read(&mut self, slot: Slot, when: Term) -> Option<Term> {
        let ((_, oldest), newer) = self.slots.get(slot)?.split_first()?;
        let (oracle, mut rest, mut arms, mut last) = (&mut self.oracle, when, Vec::new(), *oldest);
        for &(written, value) in newer.iter().rev() {
            if oracle.plainly_implies(rest, written) {
                last = value;
                break;
            }
            if !oracle.plainly_excludes(rest, written) {
                arms.push((oracle.given(written, rest), value));
                let elsewhere = oracle.terms.not(written);
                rest = oracle.terms.and(rest, elsewhere);
            }
        }
        Some(arms.into_iter().rfold(last, |older, (written, value)| oracle.terms.ite(written, value, older)))
    }

    fn write(&mut self, slot: Slot, value: Term, when: Term) {
        self.slots.resize(self.slots.len().max(slot + 1), Vec::new());
        let values = &mut self.slots[slot];
        if self.oracle.terms.is_all_ones(when) {
            values.clear();
        }
        while values.len() > 1 && self.oracle.plainly_implies(values[values.len() - 1].0, when) {
            values.pop();
        }
        values.push((when, value));
    }

    /// The bits that the operation gave are one of the values allowed, and the one that compilers pick.
    fn frozen(&mut self, value: Scalar) -> Term {
        self.oracle.without_choices(&[value.bits])[0]
    }

    fn own(&mut self, base: Term, bytes: u64) {
        self.frames.add(&self.oracle.terms, base, bytes);
    }

    fn release(&mut self, address: Term, when: Term) -> Followed<()> {
        self.release_frame(address, when)
    }

    fn permit(&mut self, access: &Access) -> Followed<()> {
        self.note_reach(access).map(drop)
    }

    fn load(&mut self, access: &Access) -> Followed<Vec<Scalar>> {
        match self.resolve(access)? {
            Err(own) => Ok(self.load_own(&own)),
            Ok(access) => match self.ordered(&access, "load", &[])? {
                Some(bytes) => Ok(bytes),
                None => self.load_plainly(&access),
            },
        }
    }

    fn store(&mut self, access: &Access, bytes: &[Scalar]) -> Followed<()> {
        match self.resolve(access)? {
            Err(own) => self.frames.store(&self.oracle.terms, own, bytes),
            Ok(access) if self.ordered(&access, "store", bytes)?.is_none() => self.store_plainly(&access, bytes)?,
            Ok(_) => {}
        }
        Ok(())
    }

    fn update(&mut self, access: &Access, operation: &str, operands: &[Scalar]) -> Followed<Term> {
        let access =
            self.resolve(access)?.map_err(|_| "an atomic operation on the function's own memory is not modelled")?;
        let old = self.ordered(&access, operation, operands)?.ok_or("the source has no such atomic operation here")?;
        Ok(crate::machine::join_bytes(&mut self.oracle.terms, &old).bits)
    }

    fn fence(&mut self, steps: Vec<Steps>, when: Term) -> Followed<()> {
        self.record_fence(steps, when);
        Ok(())
    }

    fn pass_steps(&mut self, steps: Steps, when: Term) {
        self.note_steps(steps, when);
    }

    fn signal(&mut self, signal: &Signal) -> Followed<Vec<Term>> {
        if self.is_source() { Ok(self.record_signal(signal)) } else { self.match_signal(signal) }
    }

    fn apply(&mut self, function: Function, arguments: &[Scalar], when: Term) -> Followed<Term> {
        Ok(self.result_of(function, arguments, when))
    }
}
