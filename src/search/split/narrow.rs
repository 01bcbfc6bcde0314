//! Values of less than a word, alone and side by side in one word.

use egg::Id;
use itertools::Itertools;
use strum::IntoEnumIterator;

use super::{Fill, Split, Splitter};
use crate::rule::{Operator, Packed};
use crate::term::{Op, Term};

/// A deeper expression over halves is packed from there on, which keeps the recursion short.
const DEEPEST_PACKING: u32 = 64;

/// The lanes of a word, lowest first: two halves or four bytes.
pub type Lanes = Vec<Term>;

impl Splitter<'_> {
    /// The operator and operands of a minimum or a maximum.
    pub(super) fn as_extreme(&self, term: Term) -> Option<(Operator, [Term; 2])> {
        let (Op::Ite, &[condition, yes, no]) = (&self.terms.node(term).op, &self.terms.node(term).args[..]) else {
            return None;
        };
        let test = self.terms.node(condition);
        let [least, greatest] = match test.op {
            Op::Ult => [Operator::UMin, Operator::UMax],
            Op::Slt => [Operator::SMin, Operator::SMax],
            _ => return None,
        };
        let op =
            if test.args[..] == [yes, no] { least } else { Some(greatest).filter(|_| test.args[..] == [no, yes])? };
        Some((op, [yes, no]))
    }

    pub(super) fn narrow_extreme(&mut self, op: Operator, operands: [Term; 2]) -> Split {
        let fill = if matches!(op, Operator::UMin | Operator::UMax) { Fill::Zero } else { Fill::Sign };
        let operands = operands.map(|operand| self.limbs(operand, fill)[0]);
        Split::Limbs(vec![self.op(op, operands)], fill)
    }

    /// Offers whole-word operators for a word that is put together from halves or bytes.
    pub(super) fn offer_packed(&mut self, term: Term) -> Result<(), String> {
        let truncated =
            |part: &Term| Some(self.terms.node(*part)).filter(|it| (&it.op, it.width) == (&Op::Extract(0), 8));
        let halves: Option<Lanes> =
            self.terms.node(term).args.iter().rev().map(|it| Some(truncated(it)?.args[0])).collect();
        if let Some(halves) = halves.filter(|halves| halves.iter().all(|&half| self.terms.width(half) == 16))
            && let Some(packed) = self.by_one_operator(&halves, DEEPEST_PACKING)?
        {
            let low_bytes = self.graph.word(0x0504_0200);
            let bytes = self.op(Operator::Permute, [packed, packed, low_bytes]);
            let (own, bytes) = (self.limbs(term, Fill::Zero)[0], self.with_constant(Operator::And, bytes, 0xffff));
            self.graph.union(own, bytes);
        }
        let sizes: &[u32] = if self.terms.width(term) == 32 { &[16, 8] } else { &[] };
        for &bits in sizes {
            let lanes = (0..32 / bits).map(|index| self.terms.extract(term, index * bits, bits)).collect_vec();
            if let Some(packed) = self.by_one_operator(&lanes, DEEPEST_PACKING)? {
                let word = self.limbs(term, Fill::Any)[0];
                self.graph.union(word, packed);
            }
        }
        Ok(())
    }

    fn packed(&mut self, lanes: Lanes, depth: u32) -> Result<Id, String> {
        if let Some(&known) = self.packings.get(&lanes) {
            return Ok(known);
        }
        let word = match self.by_one_operator(&lanes, depth)? {
            Some(word) => word,
            None => {
                let joined = self.terms.join(&lanes);
                self.lower_cone([joined])?;
                self.limbs(joined, Fill::Any)[0]
            }
        };
        self.packings.insert(lanes, word);
        Ok(word)
    }

    /// The word, if all lanes have the same operator and some operator does that to a whole word.
    fn by_one_operator(&mut self, lanes: &[Term], depth: u32) -> Result<Option<Id>, String> {
        let steps = lanes.iter().map(|&lane| self.as_step(lane)).collect_vec();
        let Some((op, model)) = steps.iter().flatten().next().cloned().filter(|_| depth > 0) else { return Ok(None) };
        let is_logic = op.is_bitwise() || op == Operator::Select;
        let packed = Packed::iter().find(|packed| packed.on_one() == op).filter(|_| lanes.len() == 2);
        let Some(whole) = packed.map(Operator::Packed).or(is_logic.then_some(op)) else { return Ok(None) };
        let mut rows = Vec::new();
        for (&lane, step) in lanes.iter().zip(steps) {
            let Some(mut operands) =
                step.filter(|step| step.0 == op).map(|step| step.1).or_else(|| self.padded(lane, op, &model))
            else {
                return Ok(None);
            };
            let affinity =
                |operands: [Term; 2]| self.affinity(operands[0], model[0]) + self.affinity(operands[1], model[1]);
            if op.commutes() && affinity([operands[1], operands[0]]) > affinity([operands[0], operands[1]]) {
                operands.swap(0, 1);
            }
            rows.push(operands);
        }
        let mut args = Vec::new();
        for position in 0..model.len() {
            let column = rows.iter().map(|row| row[position]).collect_vec();
            args.push(match self.terms.width(column[0]) {
                1 if column.iter().all_equal() => {
                    self.lower_cone([column[0]])?;
                    self.boolean(column[0])
                }
                1 => return Ok(None),
                _ => self.packed(column, depth - 1)?,
            });
        }
        Ok(Some(self.graph.add(whole, &args)))
    }

    fn as_step(&mut self, term: Term) -> Option<(Operator, Vec<Term>)> {
        use Operator::*;
        let noted = self.terms.note(term).and_then(|note| {
            let packed = crate::rule::Packed::iter().find(|&packed| note.name == <&str>::from(packed))?;
            Some((packed.on_one(), note.operands.to_vec()))
        });
        if let Some(step) = noted.or_else(|| self.as_extreme(term).map(|(op, operands)| (op, operands.into()))) {
            return Some(step);
        }
        if let Some(other) = self.stand_in(term) {
            return self.as_step(other);
        }
        let steps =
            [(Op::Add, Sum), (Op::Sub, Diff), (Op::Mul, Mul), (Op::Shl, Shl), (Op::Lshr, Lshr), (Op::Ashr, Ashr)];
        let logic = [(Op::Not, Not), (Op::And, And), (Op::Or, Or), (Op::Xor, Xor), (Op::Ite, Select)];
        let node = self.terms.node(term);
        steps.into_iter().chain(logic).find(|(op, _)| *op == node.op).map(|(_, op)| (op, node.args.to_vec()))
    }

    /// `lane` as `op` with a constant that changes nothing, since another lane has `op` with a constant.
    fn padded(&mut self, lane: Term, op: Operator, model: &[Term]) -> Option<Vec<Term>> {
        use Operator::*;
        self.terms.as_constant(*model.get(1)?).filter(|_| self.terms.as_constant(lane).is_none())?;
        let neutral = match op {
            Sum | Diff | Shl | Lshr | Ashr | Or | Xor => 0,
            Mul => 1,
            And => u64::MAX,
            _ => return None,
        };
        Some(vec![lane, self.terms.constant(neutral, self.terms.width(lane))])
    }

    /// How well two terms would go into one word.
    fn affinity(&self, mut one: Term, mut other: Term) -> u32 {
        for depth in 0..4 {
            let (first, second) = (self.terms.node(one), self.terms.node(other));
            if one == other {
                return 8;
            }
            if std::mem::discriminant(&first.op) != std::mem::discriminant(&second.op) {
                return depth;
            }
            let (Some(&left), Some(&right)) = (first.args.first(), second.args.first()) else { return depth + 1 };
            (one, other) = (left, right);
        }
        4
    }
}
