//! Shows that a candidate orders its accesses for other threads as its source asks. Proofs trust this.
//!
//! The candidate's run leaves a log of its accesses, and of the waits and cache operations between them. A fence of
//! the source needs a list of steps. It is met in a lane if the log has those steps, in turn, after the lane's last
//! access. An acquiring access leaves such a list owed, which must be met before the lane's next access or event.
//!
//! A scalar load takes another way to memory than a store does, so it must be done before a store that may hit it.

use super::Symbolic;
use super::locate::{Spot, may_overlap};
use crate::machine::{Followed, Spaces, Steps};
use crate::term::Term;

#[derive(Clone, Copy)]
enum Entry {
    Access,
    Steps(Steps),
}

#[derive(Default)]
pub struct Progress {
    /// Whether the source needs any steps. If not, there is no log.
    pub is_wanted: bool,
    log: Vec<(Term, Entry)>,
    /// Steps that are due, with their lanes and the name of the event that they follow.
    owed: Vec<(Vec<Steps>, Term, String)>,
    /// The scalar loads of memory that may change, each with its bytes and where it may be in flight.
    scalar_loads: Vec<(Spot, u32, Term)>,
}

impl Symbolic {
    pub(super) fn note_steps(&mut self, steps: Steps, when: Term) {
        if self.is_source() {
            return;
        }
        let Progress { is_wanted, log, scalar_loads, .. } = &mut self.progress;
        log.extend(is_wanted.then_some((when, Entry::Steps(steps))));
        if steps.contains(Steps::SCALAR_LOADS_DONE) {
            scalar_loads.iter_mut().for_each(|(.., lanes)| *lanes = self.oracle.without(*lanes, when));
            scalar_loads.retain(|&(.., lanes)| !self.oracle.terms.is_zero(lanes));
        }
    }

    /// That the lanes of `when` have gone through `wanted` since their last access. `name` is the source's event.
    pub(super) fn require_steps(&mut self, wanted: &[Steps], when: Term, name: &str) -> Followed<()> {
        let (oracle, log) = (&mut self.oracle, &self.progress.log);
        if wanted.is_empty() {
            return Ok(());
        }
        let start = log
            .iter()
            .rposition(|&(lanes, entry)| matches!(entry, Entry::Access) && oracle.plainly_implies(when, lanes));
        let mut done = vec![oracle.terms.boolean(false); wanted.len()];
        for &(lanes, entry) in &log[start.unwrap_or(0)..] {
            let mut ready = lanes;
            for (done, &step) in done.iter_mut().zip(wanted) {
                *done = match entry {
                    Entry::Access => oracle.without(*done, lanes),
                    Entry::Steps(steps) if steps.contains(step) => oracle.either(*done, ready),
                    Entry::Steps(_) => *done,
                };
                ready = oracle.both(lanes, *done);
            }
        }
        self.require(when, done[wanted.len() - 1], || format!("the code has the waits and cache operations for {name}"))
    }

    pub(super) fn owe_steps(&mut self, steps: Vec<Steps>, when: Term, name: String) {
        self.progress.owed.extend((!steps.is_empty()).then_some((steps, when, name)));
    }

    /// The lanes of `when` make an access or an event, so what they owe is due.
    pub(super) fn note_access(&mut self, when: Term) -> Followed<()> {
        for (steps, lanes, name) in std::mem::take(&mut self.progress.owed) {
            let (due, rest) = (self.oracle.both(lanes, when), self.oracle.without(lanes, when));
            self.require_steps(&steps, due, &name)?;
            self.progress.owed.extend((!self.oracle.terms.is_zero(rest)).then_some((steps, rest, name)));
        }
        self.progress.log.extend(self.progress.is_wanted.then_some((when, Entry::Access)));
        Ok(())
    }

    pub(super) fn note_scalar_load(&mut self, spot: Spot, bytes: u32, when: Term) {
        self.progress.scalar_loads.push((spot, bytes, when));
    }

    /// That a store of so many bytes cannot overtake a scalar load of one of them.
    pub(super) fn require_no_overtaking(&mut self, store: Spot, count: usize, when: Term) -> Followed<()> {
        let roots = &self.memory.roots;
        let may_be_hit =
            |&&(load, bytes, _): &&(Spot, u32, Term)| may_overlap(roots, (load, bytes as usize), (store, count));
        let some =
            self.oracle.terms.any(self.progress.scalar_loads.iter().filter(may_be_hit).map(|&(.., lanes)| lanes));
        self.require_scalar_loads_done(some, when)
    }

    /// The same for the stores of a loop's next trip, which go to these spaces.
    pub(super) fn require_no_overtaking_in(&mut self, spaces: Spaces, when: Term) -> Followed<()> {
        let loads =
            self.progress.scalar_loads.iter().filter(|(load, ..)| spaces.meets(self.memory.roots[load.root].space));
        let some = self.oracle.terms.any(loads.map(|&(.., lanes)| lanes));
        self.require_scalar_loads_done(some, when)
    }

    fn require_scalar_loads_done(&mut self, in_flight: Term, when: Term) -> Followed<()> {
        let none = self.oracle.terms.not(in_flight);
        self.require(when, none, || "each scalar load is done before a store that may change its bytes".into())
    }
}
