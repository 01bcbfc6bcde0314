//! Intrinsics that look across the active lanes.

use super::{Interpreter, Meaning, Scalar};
use crate::llvm::intrinsic::Wave;
use crate::term::Term;

impl Interpreter<'_> {
    pub(super) fn wave(&mut self, operation: Wave, args: &[Vec<Scalar>], width: u32) -> Meaning<Vec<Scalar>> {
        if !self.terms.is_all_ones(self.reached) {
            return Err("a wave operation under a branch is not modelled".into());
        }
        let (exec, lanes) = (self.exec(), self.terms.lanes());
        match operation {
            Wave::ReadFirstLane => {
                let first = |scalar: &Scalar| Scalar {
                    bits: self.terms.read_first_lane(scalar.bits, exec),
                    poison: self.terms.read_first_lane(scalar.poison, exec),
                };
                Ok(args[0].iter().map(first).collect())
            }
            Wave::Ballot if width < lanes => Err(format!("a ballot of {width} bits cannot hold {lanes} lanes")),
            Wave::Ballot => {
                let mask = self.terms.active_ballot(args[0][0].bits, exec);
                Ok(vec![Scalar { bits: self.terms.zext(mask, width), poison: self.in_any(args[0][0].poison, exec) }])
            }
            Wave::InverseBallot => {
                let mask = self.lane_mask(args[0][0])?;
                Ok(vec![Scalar { bits: self.terms.lane_bit(mask), poison: args[0][0].poison }])
            }
            Wave::VoteBallot | Wave::VoteAny | Wave::VoteAll | Wave::VoteSame => {
                Ok(vec![self.vote(operation, args[0][0], args[1][0])?])
            }
        }
    }

    /// Every active lane must be a member, so the voters are the active lanes.
    fn vote(&mut self, operation: Wave, members: Scalar, condition: Scalar) -> Meaning<Scalar> {
        if self.running.is_some() {
            return Err("a vote that only some threads reach is not modelled".into());
        }
        let (mask, exec) = (self.lane_mask(members)?, self.terms.exec());
        let member = self.terms.lane_bit(mask);
        let (outsider, against) = (self.terms.not(member), self.terms.not(condition.bits));
        self.undefined_if(outsider);
        self.undefined_if(members.poison);
        let (some_for, some_against) = (self.in_any(condition.bits, exec), self.in_any(against, exec));
        let bits = match operation {
            Wave::VoteAny => some_for,
            Wave::VoteAll => self.terms.not(some_against),
            Wave::VoteSame => self.terms.xor(some_for, some_against),
            _ => self.terms.active_ballot(condition.bits, exec),
        };
        Ok(Scalar { bits, poison: self.in_any(condition.poison, exec) })
    }

    fn in_any(&mut self, condition: Term, exec: Term) -> Term {
        let lanes = self.terms.active_ballot(condition, exec);
        self.terms.nonzero(lanes)
    }

    fn lane_mask(&mut self, mask: Scalar) -> Meaning<Term> {
        let lanes = self.terms.lanes();
        match self.terms.width(mask.bits) {
            width if width != lanes => Err(format!("a mask of {width} bits does not suit {lanes} lanes")),
            _ if !self.terms.is_uniform(mask.bits) => Err("the lane mask is not known to be uniform".into()),
            _ => Ok(mask.bits),
        }
    }
}
