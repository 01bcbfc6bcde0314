//! The things that a candidate must do as its source does, in the same order. Proofs trust this.
//!
//! One of the candidate's events stands for one of the source's if the same lanes make it, within the same loop,
//! and every earlier one of the source's is either matched already or made by other lanes. A fence is no one
//! instruction, so the candidate is taken to pass it at a point of our choosing, where it must have the fence's steps.

use itertools::Itertools;

use super::Symbolic;
use super::locate::Spot;
use super::memory::{Change, Write, word_pairs};
use super::oracle::{Answer, Effort, undefined};
use crate::kernel::Scalar;
use crate::machine::{
    Access, Contact, Followed, Guarantee, Order, Port, Scope, Signal, Space, Spaces, Steps, garbage, split_bytes,
};
use crate::term::{Role, Spread, Term};

#[derive(Clone)]
pub struct Event {
    line: u32,
    when: Term,
    scope: Option<usize>,
    /// The length of the source's history before it.
    history: usize,
    contact: Contact,
    kind: Kind,
    is_matched: bool,
}

#[derive(Clone)]
enum Kind {
    Fence(Vec<Steps>),
    /// A border of a loop.
    Border {
        is_end: bool,
    },
    Signal(Signal, Vec<Term>),
    Access(Ordered),
}

#[derive(Clone)]
struct Ordered {
    /// `load`, `store` or an atomic operation.
    operation: String,
    spot: Spot,
    /// Whether its address is `undef`, so that any will do.
    is_anywhere: bool,
    may_be_split: bool,
    guarantee: Guarantee,
    /// A store's bytes, or an operation's operands.
    operands: Vec<Scalar>,
    loaded: Vec<Scalar>,
    stored: Vec<Scalar>,
    /// For each byte, whether the candidate has accessed it.
    is_done: Vec<bool>,
}

impl Event {
    fn name(&self) -> String {
        let what = match &self.kind {
            Kind::Fence(_) => "the fence".to_owned(),
            Kind::Border { .. } => "the loop".to_owned(),
            Kind::Signal(signal, _) => signal.name.clone(),
            Kind::Access(access) => format!("the ordered `{}`", access.operation),
        };
        format!("{what} at line {} of the source", self.line)
    }
}

impl Symbolic {
    fn record(&mut self, when: Term, contact: Contact, kind: Kind) -> usize {
        let (line, scope, history, when) =
            (self.line, self.scope, self.memory.histories[0].len(), self.shared_guard(when));
        self.events.push(Event { line, when, scope, history, contact, kind, is_matched: false });
        self.events.len() - 1
    }

    /// What an event does to memory once it has looked at it.
    fn finish_event(&mut self, event: usize) {
        let Event { when, contact, .. } = self.events[event];
        let written = if contact == Contact::Writes { Spaces::ALL } else { Spaces::default() };
        if matches!(contact, Contact::Synchronizes | Contact::Writes) {
            self.memory.histories[self.side as usize]
                .push((when, Change::Unknown { event, spaces: Spaces::ALL, written }));
        }
    }

    pub(super) fn record_fence(&mut self, steps: Vec<Steps>, when: Term) {
        self.progress.is_wanted |= !steps.is_empty();
        let event = self.record(when, Contact::Synchronizes, Kind::Fence(steps));
        self.finish_event(event);
    }

    pub(super) fn record_border(&mut self, when: Term, is_end: bool) -> usize {
        self.record(when, Contact::Reads, Kind::Border { is_end })
    }

    /// The lanes in which a loop ends among the source's first `count` events that the candidate has yet to finish.
    pub(super) fn before_a_loop(&mut self, count: usize) -> Term {
        let is_open = |event: &&Event| !event.is_matched && matches!(event.kind, Kind::Border { is_end: true });
        let scopes = self.events[..count].iter().filter(is_open).filter_map(|event| event.scope);
        self.oracle.terms.any(scopes.map(|scope| self.summaries[&scope].entered()))
    }

    pub(super) fn record_signal(&mut self, signal: &Signal) -> Vec<Term> {
        let name = format!("what {} gives at line {}", signal.name, self.line);
        let results = signal
            .results
            .iter()
            .map(|_| self.oracle.terms.fresh(&name, 32, Spread::PerLane, Role::Input))
            .collect_vec();
        let event = self.record(signal.when, signal.contact, Kind::Signal(signal.clone(), results.clone()));
        self.finish_event(event);
        if signal.name == Signal::CALL {
            let stuck = self.stuck_in(event);
            self.horizon = self.oracle.without(self.horizon, stuck);
            self.returned = self.oracle.without(self.returned, stuck);
        }
        results
    }

    /// Where this call is made and never returns.
    fn stuck_in(&mut self, event: usize) -> Term {
        let stays = self.oracle.terms.input(&format!("call {event} never returns"), 1, Spread::Uniform);
        self.oracle.terms.and(self.events[event].when, stays)
    }

    /// The candidate has come to `event`: it has done all that the source does before it, and has the same memory.
    pub(super) fn reach_event(&mut self, event: usize) -> Followed<()> {
        let Event { when, scope, history, contact, .. } = self.events[event];
        if scope != self.scope || self.events[event].is_matched {
            return Err(format!("{} is in another loop", self.events[event].name()));
        }
        for earlier in 0..event {
            let Event { when: theirs, is_matched, .. } = self.events[earlier];
            if is_matched || self.oracle.plainly_excludes(when, theirs) {
                continue;
            }
            if matches!(self.events[earlier].kind, Kind::Fence(_)) && self.events[earlier].scope == scope {
                self.pass(earlier)?;
            } else {
                let (name, apart) = (self.events[earlier].name(), self.oracle.terms.not(theirs));
                self.require(when, apart, || format!("{name} comes before this"))?;
            }
        }
        match (&self.events[event].kind, contact) {
            (Kind::Access(access), Contact::None) if !access.loaded.is_empty() => {
                self.agree(when, history, Some((access.spot, access.loaded.len())))
            }
            (_, Contact::None) => Ok(()),
            _ => self.agree(when, history, None),
        }
    }

    /// The candidate makes an event that has no operands.
    pub(super) fn pass(&mut self, event: usize) -> Followed<()> {
        self.reach_event(event)?;
        match self.events[event].clone() {
            ref whole @ Event { kind: Kind::Fence(ref steps), when, .. } => {
                self.require_steps(steps, when, &whole.name())?
            }
            Event { when, .. } => self.note_access(when)?,
        }
        self.events[event].is_matched = true;
        self.finish_event(event);
        Ok(())
    }

    /// Passes the fences that the source has before its own access to these bytes.
    pub(super) fn pass_fences_for(&mut self, spot: Spot, access: &Access, is_store: bool, when: Term) -> Followed<()> {
        if access.guarantee.scope == Scope::System {
            self.require_plain_use(spot, access.bytes, is_store, when)?;
        }
        let uses = self.memory.roots[spot.root].uses.iter_mut();
        let near = uses.filter(|it| {
            it.is_store == is_store && it.left > 0 && it.phase.is_some() && it.overlap(spot.offset, access.bytes) > 0
        });
        let mut near = near.filter(|it| !self.oracle.plainly_excludes(it.when, when)).peekable();
        let Some(phase) = near.peek().and_then(|first| first.phase) else { return Ok(()) };
        near.filter(|it| it.phase == Some(phase)).for_each(|it| it.left -= it.overlap(spot.offset, access.bytes));
        for event in 0..phase {
            match self.events[event] {
                Event { is_matched: true, .. } => {}
                Event { when: theirs, .. } if self.oracle.plainly_excludes(when, theirs) => {}
                Event { kind: Kind::Fence(_), scope, .. } if scope == self.scope => self.pass(event)?,
                _ => break,
            }
        }
        Ok(())
    }

    /// Some of AMD's instructions look the same whether or not they are volatile. Bytes that the source has a
    /// volatile access to get no more of those than the source has accesses.
    fn require_plain_use(&mut self, spot: Spot, bytes: u32, is_store: bool, when: Term) -> Followed<()> {
        let mut here = self.memory.roots[spot.root].uses.iter().filter(|it| it.overlap(spot.offset, bytes) > 0);
        let due = here.clone().filter(|it| it.is_store == is_store && it.phase.is_some() && it.left > 0);
        if !here.any(|it| it.phase.is_none() && it.is_volatile) {
            return Ok(());
        }
        let due = self.oracle.terms.any(due.map(|it| it.when));
        self.require(when, due, || "the source has a plain access left to these volatile bytes".into())
    }

    /// The source's next event for the lanes of `when`, fences aside.
    fn next_event(&mut self, when: Term) -> Option<usize> {
        let (oracle, is_open) =
            (&mut self.oracle, |event: &Event| !event.is_matched && !matches!(event.kind, Kind::Fence(_)));
        let exact = self.events.iter().position(|event| is_open(event) && event.when == when);
        exact.or_else(|| {
            self.events.iter().position(|event| is_open(event) && !oracle.plainly_excludes(event.when, when))
        })
    }

    fn require_same_lanes(&mut self, event: usize, when: Term) -> Followed<()> {
        let (name, terms) = (self.events[event].name(), &mut self.oracle.terms);
        let (always, differs) = (terms.boolean(true), terms.xor(self.events[event].when, when));
        let same = terms.not(differs);
        self.require(always, same, || format!("the lanes here are those of {name}"))
    }

    pub(super) fn match_signal(&mut self, signal: &Signal) -> Followed<Vec<Term>> {
        let when = self.shared_guard(signal.when);
        let found = self.next_event(when).map(|event| (event, self.events[event].clone()));
        let (event, name, own, results) = match found {
            Some((event, ref whole @ Event { kind: Kind::Signal(ref own, ref results), .. }))
                if own.name == signal.name =>
            {
                (event, whole.name(), own, results)
            }
            _ => {
                let (never, next) =
                    (self.oracle.terms.boolean(false), found.map_or("nothing".into(), |(_, event)| event.name()));
                self.require(when, never, || format!("the source has {} here, where {next} is next", signal.name))?;
                return Ok(signal
                    .results
                    .iter()
                    .map(|_| garbage(&mut self.oracle.terms, 32, Spread::PerLane))
                    .collect());
            }
        };
        self.require_same_lanes(event, when)?;
        let (when, mut pairs) = (self.events[event].when, Vec::new());
        for wanted in &own.operands {
            let (width, terms) = (self.oracle.terms.width(wanted.value.bits), &mut self.oracle.terms);
            let passed = signal
                .operands
                .iter()
                .find(|it| it.port == wanted.port && terms.width(it.value.bits) >= wanted.low + width);
            let bits = passed.map(|it| terms.extract(it.value.bits, wanted.low, width));
            pairs.push((wanted.value, bits.unwrap_or_else(|| garbage(terms, width, Spread::PerLane))));
        }
        let answer = self.oracle.same(when, &pairs, Effort::Full);
        if answer == Answer::MayFail {
            for (wanted, pair) in own.operands.iter().zip(&pairs) {
                self.require_same(when, &[*pair], || format!("{} is right for {name}", wanted.port))?;
            }
        } else {
            self.settle(answer, when, when, || format!("the operands are right for {name}"))?;
        }
        // A callee begins by waiting for all loads.
        if own.contact == Contact::Writes && signal.name != Signal::CALL {
            self.require_no_overtaking_in(Spaces::ALL, when)?;
        }
        self.pass(event)?;
        if signal.name == Signal::CALL {
            let (stuck, never) = (self.stuck_in(event), self.oracle.terms.boolean(false));
            self.oracle.assume(stuck, never);
        }
        let result = |port: &Port| match own.results.iter().position(|known| known == port) {
            Some(position) => results[position],
            None if *port == Port::Variant => self.oracle.terms.constant(own.variant, 32),
            None => garbage(&mut self.oracle.terms, 32, Spread::PerLane),
        };
        Ok(signal.results.iter().map(result).collect())
    }

    /// Makes an access as an event, and gives the bytes that it loads. `None` if it is a plain one.
    pub(super) fn ordered(
        &mut self,
        access: &Access,
        operation: &str,
        operands: &[Scalar],
    ) -> Followed<Option<Vec<Scalar>>> {
        match access.order {
            Order::Plain => Ok(None),
            _ if self.is_source() => self.record_access(access, operation, operands).map(Some),
            Order::Unstated { .. } => self.match_access(access, operation, operands),
            _ => self
                .match_access(access, operation, operands)?
                .map(Some)
                .ok_or_else(|| format!("the source's next event is not this `{operation}`")),
        }
    }

    fn record_access(&mut self, access: &Access, operation: &str, operands: &[Scalar]) -> Followed<Vec<Scalar>> {
        let (mut access, terms) = (access.clone(), &mut self.oracle.terms);
        let is_anywhere = undefined(terms, access.address, 12) == terms.boolean(true);
        if is_anywhere {
            access.address = terms.fresh("any address", terms.width(access.address), Spread::Uniform, Role::Input);
            access.align = 1;
        }
        let spot = self.note_use(&access, operation == "store", None)?;
        // The lanes of a wave that load one address in one instruction get one value.
        let spread = if operation == "load" && self.is_amd { self.spread_at(spot.root) } else { Spread::PerLane };
        let (name, terms) = (format!("what line {} loads", self.line), &mut self.oracle.terms);
        let mut fresh = |is_needed: bool| {
            let word = |low: u32| {
                let bits = terms.fresh(&name, 8 * (access.bytes - low).min(4), spread, Role::Input);
                let word = Scalar::defined(terms, bits);
                split_bytes(terms, word)
            };
            (0..access.bytes).step_by(4).filter(|_| is_needed).flat_map(word).collect_vec()
        };
        let (loaded, stored) = (
            fresh(operation != "store"),
            if operation == "store" { operands.to_vec() } else { fresh(operation != "load") },
        );
        self.memory
            .loads
            .extend((operation == "load").then(|| (self.line, loaded.iter().map(|byte| byte.bits).collect())));
        let ordered = Ordered {
            operation: operation.to_owned(),
            spot,
            is_anywhere,
            may_be_split: access.order == Order::Volatile && !is_anywhere,
            guarantee: access.guarantee.clone(),
            operands: operands.to_vec(),
            loaded: loaded.clone(),
            stored: stored.clone(),
            is_done: vec![false; access.bytes as usize],
        };
        self.progress.is_wanted |= !access.guarantee.before.is_empty() || !access.guarantee.after.is_empty();
        let contact = if access.order == Order::Synchronizing { Contact::Synchronizes } else { Contact::None };
        let event = self.record(access.when, contact, Kind::Access(ordered));
        if !stored.is_empty() {
            self.change(access.when, Change::Write(Write { line: self.line, spot, bytes: stored }))?;
        }
        self.finish_event(event);
        Ok(loaded)
    }

    fn match_access(&mut self, access: &Access, operation: &str, operands: &[Scalar]) -> Followed<Option<Vec<Scalar>>> {
        let Some(event) = self.next_event(access.when) else { return Ok(None) };
        let Event { kind: Kind::Access(own), when, .. } = &self.events[event] else { return Ok(None) };
        let (own, when, name) = (own.clone(), *when, self.events[event].name());
        let Some(spot) = (own.operation == operation).then(|| self.spot_within(&own, event, access)).flatten() else {
            return Ok(None);
        };
        let first = (spot.offset - own.spot.offset) as usize;
        let range = first..first + access.bytes as usize;
        self.require_same_lanes(event, access.when)?;
        if !own.is_anywhere {
            self.require_aligned(access, spot, when)?;
            self.require_same_space(access, spot, when)?;
        }
        if access.guarantee.scope < own.guarantee.scope {
            return Err(format!("this access is ordered for fewer threads than {name}"));
        }
        let mut stored = own.stored.get(range.clone()).unwrap_or_default().to_vec();
        let pairs = match operation {
            "store" => word_pairs(&mut self.oracle.terms, &stored, operands),
            _ if own.operands.len() != operands.len() => return Err(format!("{name} has other operands")),
            _ => own.operands.iter().zip(operands).map(|(ours, theirs)| (*ours, theirs.bits)).collect(),
        };
        self.require_same(when, &pairs, || format!("the data is that of {name}"))?;
        self.reach_event(event)?;
        self.require_steps(&own.guarantee.before, when, &name)?;
        self.note_access(when)?;
        self.owe_steps(own.guarantee.after.clone(), when, name.clone());
        // A byte that the source leaves open is what the candidate makes it.
        for (ours, theirs) in stored.iter_mut().zip(operands).filter(|_| operation == "store") {
            let terms = &mut self.oracle.terms;
            let is_open = undefined(terms, ours.bits, 12);
            let is_open = terms.or(is_open, ours.poison);
            *ours = Scalar { bits: terms.ite(is_open, theirs.bits, ours.bits), ..*theirs };
        }
        if !stored.is_empty() {
            self.candidate_write(spot, stored, when)?;
        }
        let Event { kind: Kind::Access(Ordered { is_done, .. }), is_matched, .. } = &mut self.events[event] else {
            unreachable!("it is an access")
        };
        is_done[range.clone()].fill(true);
        *is_matched = !is_done.contains(&false);
        if *is_matched {
            self.finish_event(event);
        }
        let loaded = own.loaded.get(range).unwrap_or_default();
        if access.by_wave.is_some() && !loaded.iter().all(|byte| self.oracle.terms.is_uniform(byte.bits)) {
            return Err(format!("{name} is not known to give all lanes the same"));
        }
        Ok(Some(loaded.to_vec()))
    }

    /// The spot of `access`, if it is a part of `own` that is yet to be made, and no plain access is due there first.
    fn spot_within(&mut self, own: &Ordered, event: usize, access: &Access) -> Option<Spot> {
        let (space, is_store) = (self.memory.roots[own.spot.root].space, own.operation == "store");
        let spot = match own.is_anywhere {
            true => Some(own.spot).filter(|_| space == access.space || access.space == Space::Generic),
            false => self.find_at(own.spot.root, access),
        }?;
        let first = usize::try_from(spot.offset - own.spot.offset).ok()?;
        let part = own.is_done.get(first..first + access.bytes as usize)?;
        let may_be_plain =
            access.order == Order::Unstated { seems_ordered: false } && matches!(&*own.operation, "load" | "store");
        let plain = if own.is_anywhere {
            may_be_plain.then(|| self.find(access, is_store, access.when)).flatten()
        } else {
            Some(spot)
        };
        let is_due = |spot: Spot| {
            let mut uses = self.memory.roots[spot.root]
                .uses
                .iter()
                .filter(|it| it.is_store == is_store && it.overlap(spot.offset, access.bytes) > 0);
            uses.any(|it| {
                it.phase.is_some_and(|phase| own.is_anywhere || phase <= event && it.left > 0 && it.when == access.when)
            })
        };
        let fits = !part.contains(&true) && (own.may_be_split || part.len() == own.is_done.len());
        (fits && !(may_be_plain && plain.is_some_and(is_due))).then_some(spot)
    }
}
