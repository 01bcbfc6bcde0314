//! A function's own memory: the source's `alloca`s, and the candidate's stack. Proofs trust this.
//!
//! Nobody else sees it, so each side's loads are worked out exactly from its own stores. Its address is a variable
//! that only one side has, so a proof fails if that address reaches anything that is compared.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Symbolic;
use super::locate::split_constant;
use crate::kernel::Scalar;
use crate::machine::{Access, Followed, Space, World, garbage, without_addend};
use crate::term::{Op, Role, Spread, Term, Terms};

/// The bits of a set of bases: one for each window, and one for each frame.
const FIRST_FRAME: usize = 8;

struct Frame {
    base: Term,
    variable: Term,
    bytes: u64,
    /// Oldest first. No bytes stand for garbage from the offset up.
    stores: Vec<(Own, Vec<Scalar>)>,
}

/// An access within a frame.
#[derive(Clone, Copy)]
pub struct Own {
    frame: usize,
    /// Of 32 bits.
    offset: Term,
    bytes: u32,
    when: Term,
}

/// Bytes of a frame: from an offset, so many or else all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Extent {
    frame: usize,
    offset: u64,
    bytes: Option<u32>,
}

#[derive(Default)]
pub struct Frames {
    frames: Vec<Frame>,
    /// The windows and frames whose variables a term depends on.
    bases: FxHashMap<Term, u128>,
    /// What each store so far has changed.
    pub changes: Vec<Extent>,
}

impl Frames {
    pub fn add(&mut self, terms: &Terms, base: Term, bytes: u64) {
        self.frames.push(Frame { base, variable: terms.variables([base])[0], bytes, stores: Vec::new() });
        self.bases.clear();
    }

    pub fn store(&mut self, terms: &Terms, own: Own, bytes: &[Scalar]) {
        let offset = terms.as_u64(own.offset);
        self.changes.push(Extent {
            frame: own.frame,
            offset: offset.unwrap_or(0),
            bytes: offset.and(Some(own.bytes).filter(|&count| count > 0)),
        });
        self.frames[own.frame].stores.push((own, bytes.to_vec()));
    }

    /// Puts garbage in `extent`, where `when` holds.
    pub fn spoil(&mut self, terms: &mut Terms, Extent { frame, offset, bytes }: Extent, when: Term) {
        let lost = (0..bytes.unwrap_or(0))
            .map(|_| Scalar { bits: garbage(terms, 8, Spread::PerLane), poison: terms.boolean(false) })
            .collect_vec();
        let own = Own { frame, offset: terms.constant(offset, 32), bytes: lost.len() as u32, when };
        self.store(terms, own, &lost);
    }

    fn bases(&mut self, terms: &Terms, root: Term) -> u128 {
        let mut pending = vec![root];
        while let Some(&term) = pending.last() {
            let (args, waiting) = (&terms.node(term).args, pending.len());
            pending.extend(args.iter().filter(|arg| !self.bases.contains_key(arg)));
            if pending.len() == waiting {
                let own = terms.as_variable(term).and_then(|variable| {
                    let frame = self
                        .frames
                        .iter()
                        .position(|frame| frame.variable == term)
                        .map(|index| (FIRST_FRAME + index).min(127));
                    frame.or_else(|| {
                        Space::WINDOWED
                            .into_iter()
                            .find(|space| space.window_name() == variable.name)
                            .map(|space| space as usize)
                    })
                });
                self.bases
                    .insert(term, args.iter().fold(own.map_or(0, |bit| 1 << bit), |all, arg| all | self.bases[arg]));
                pending.pop();
            }
        }
        self.bases[&root]
    }
}

/// How many low bits of `term` are plainly zero.
pub fn trailing_zeros(terms: &Terms, term: Term, depth: u32) -> u32 {
    let node = terms.node(term);
    let of = |position: usize| if depth == 0 { 0 } else { trailing_zeros(terms, node.args[position], depth - 1) };
    let count = match &node.op {
        Op::Const(value) => value.trailing_zeros().map_or(node.width, |count| count as u32),
        Op::Add | Op::Sub | Op::Or => of(0).min(of(1)),
        Op::Ite => of(1).min(of(2)),
        Op::And => of(0).max(of(1)),
        Op::Mul => of(0) + of(1),
        Op::Shl => of(0) + terms.as_u64(node.args[1]).unwrap_or(0).min(64) as u32,
        Op::Concat => of(1),
        Op::Extract(0) | Op::Sext => of(0),
        _ => 0,
    };
    count.min(node.width)
}

impl Symbolic {
    /// The access in the space that it really goes to, or else its place in the function's own memory.
    pub(super) fn resolve(&mut self, access: &Access) -> Followed<Result<Access, Own>> {
        let mut access = access.clone();
        let is_any = access.space == Space::Generic || access.space == Space::Private && !self.frames.frames.is_empty();
        let bases = if is_any { self.frames.bases(&self.oracle.terms, access.address) } else { 0 };
        if let Ok(space) = Space::WINDOWED.into_iter().filter(|&space| bases >> space as u32 & 1 == 1).exactly_one()
            && access.space == Space::Generic
        {
            let base = crate::machine::window(self, space);
            if let Some(offset) = self.offset_from(access.address, base, base, access.when) {
                if self.is_amd {
                    let (high, zero) = (self.oracle.terms.extract(offset, 32, 32), self.oracle.terms.constant(0, 32));
                    let is_within = self.oracle.terms.eq(high, zero);
                    self.demand(access.when, is_within, "the address is within its window")?;
                }
                (access.space, access.address) =
                    (space, self.oracle.terms.zext(offset, if self.is_amd { 32 } else { 64 }));
            }
        }
        let frames = bases >> FIRST_FRAME;
        if frames == 0 {
            return Ok(Ok(Access { when: self.shared_guard(access.when), ..access }));
        }
        let (index, unclear) =
            (frames.trailing_zeros() as usize, "the address may or may not be in the function's own memory");
        if access.space != Space::Private || frames.count_ones() > 1 || bases >> 127 == 1 {
            return Err(unclear.into());
        }
        let Frame { base, variable, bytes: size, .. } = self.frames.frames[index];
        let base = self.oracle.terms.zext(base, self.oracle.terms.width(access.address));
        let offset = self.offset_from(access.address, base, variable, access.when).ok_or(unclear)?;
        let terms = &mut self.oracle.terms;
        let limit = terms.constant((size + 1).saturating_sub(access.bytes.into()), terms.width(offset));
        let (within, address) = (terms.ult(offset, limit), terms.add(base, offset));
        self.demand(access.when, within, "the access is within the function's own memory")?;
        self.demand_aligned(address, access.align, access.when)?;
        Ok(Err(Own {
            frame: index,
            offset: self.oracle.terms.zext(offset, 32),
            bytes: access.bytes,
            when: access.when,
        }))
    }

    pub(super) fn demand_aligned(&mut self, address: Term, align: u32, when: Term) -> Followed<()> {
        let terms = &mut self.oracle.terms;
        if trailing_zeros(terms, address, 8) >= align.ilog2() {
            return Ok(());
        }
        let (low, zero) = (terms.extract(address, 0, align.ilog2()), terms.constant(0, align.ilog2()));
        let is_aligned = terms.eq(low, zero);
        self.demand(when, is_aligned, &format!("the address is a multiple of {align}"))
    }

    /// What `address` is beyond `base`, if that does not depend on `variable`, which `base` is made of.
    fn offset_from(&mut self, address: Term, base: Term, variable: Term, when: Term) -> Option<Term> {
        let terms = Some(&mut self.oracle.terms).filter(|terms| terms.width(address) == terms.width(base))?;
        let plain = without_addend(terms, address, base);
        if self.frames.bases(terms, plain) & self.frames.bases(terms, variable) == 0 {
            return Some(plain);
        }
        let (rest, constant) = split_constant(terms, address);
        let zeros = [(variable, terms.constant(0, terms.width(variable)))].into_iter().collect();
        let offset = terms.substitute(&[rest], &zeros)[0];
        let (sum, constant) = (terms.add(base, offset), terms.constant(constant as u64, terms.width(offset)));
        let (equal, offset) = (terms.eq(rest, sum), terms.add(offset, constant));
        self.oracle.implies(when, equal).then_some(offset)
    }

    /// A callee may use the memory of lanes that are off too.
    pub(super) fn release_frame(&mut self, address: Term, when: Term) -> Followed<()> {
        let Err(own) = self.resolve(&Access::new(Space::Private, address, 0, when))? else {
            return Err("the stack pointer does not point into the stack".into());
        };
        let always = self.oracle.terms.boolean(true);
        let offset = self.oracle.terms.as_u64(own.offset).ok_or("a stack of a variable size is not modelled")?;
        self.frames.spoil(&mut self.oracle.terms, Extent { frame: own.frame, offset, bytes: None }, always);
        Ok(())
    }

    pub(super) fn load_own(&mut self, own: &Own) -> Vec<Scalar> {
        let (oracle, is_source) = (&mut self.oracle, self.side == crate::kernel::Side::Source);
        let (rest, first) = split_constant(&mut oracle.terms, own.offset);
        // For each byte, the values that it may have, newest first, and whether the last of them is certain.
        let mut choices: Vec<(Vec<(Term, Scalar)>, bool)> = vec![(Vec::new(), false); own.bytes as usize];
        for (store, bytes) in self.frames.frames[own.frame].stores.iter().rev() {
            let (theirs, start) = split_constant(&mut oracle.terms, store.offset);
            let is_far = rest == theirs
                && !bytes.is_empty()
                && (start >= first + i64::from(own.bytes) || first >= start + bytes.len() as i64);
            if is_far || oracle.plainly_excludes(own.when, store.when) {
                continue;
            }
            let (made, terms) = (oracle.given(store.when, own.when), &mut oracle.terms);
            let distance = terms.sub(rest, theirs);
            let step = 1i64 << trailing_zeros(terms, distance, 8).min(32);
            for (index, (values, is_certain)) in (first..).zip(&mut choices).filter(|(_, (_, is_certain))| !is_certain)
            {
                let mut hits = Vec::new();
                if bytes.is_empty() {
                    let index = terms.constant(index as u64, 32);
                    let offset = terms.add(rest, index);
                    let (is_kept, lost) = (terms.ult(offset, store.offset), garbage(terms, 8, Spread::PerLane));
                    hits.push((terms.not(is_kept), Scalar::defined(terms, lost)));
                }
                for (at, &byte) in (start..).zip(bytes).filter(|(at, _)| (at - index) % step == 0) {
                    let gap = terms.constant((at - index) as u64, 32);
                    hits.push((terms.eq(distance, gap), byte));
                }
                for (is_hit, byte) in hits {
                    let condition = terms.and(made, is_hit);
                    values.extend((!terms.is_zero(condition)).then_some((condition, byte)));
                    *is_certain |= terms.is_all_ones(condition);
                }
            }
            if choices.iter().all(|(_, is_certain)| *is_certain) {
                break;
            }
        }
        let terms = &mut oracle.terms;
        let unwritten = if is_source {
            terms.fresh("undef", 8 * own.bytes, Spread::PerLane, Role::Choice)
        } else {
            garbage(terms, 8 * own.bytes, Spread::PerLane)
        };
        let byte = |(low, (values, _)): (u32, (Vec<(Term, Scalar)>, bool))| {
            let bits = terms.extract(unwritten, low, 8);
            let oldest = Scalar::defined(terms, bits);
            super::memory::choose(terms, values, oldest)
        };
        (0..).step_by(8).zip(choices).map(byte).collect()
    }
}
