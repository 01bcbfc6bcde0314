//! Finds words whose every bit is a constant or a bit of another word, however they were shifted, masked and merged,
//! and offers the direct ways to make them.

mod draw;

use egg::{Id, Language};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::graph::SETTLED;
use super::{Graph, Node};
use crate::rule::{Family, Operator, Sort};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Wire {
    Zero,
    /// A bit that does not matter.
    Any,
    Of(Id, u8),
}

type Wires = [Wire; 32];

/// A word is its wires with the bits of `flips` inverted. A Boolean is bit 0.
#[derive(Clone, Copy, Debug)]
struct Wiring {
    wires: Wires,
    flips: u32,
    /// How many operators were seen through, up to 255.
    operators: u8,
}

type Bit = (Wire, bool);

/// `function` of bits that are constant or follow one and the same wire.
fn of_one_wire<const N: usize>(bits: [Bit; N], function: impl Fn([u32; N]) -> u32) -> Option<Bit> {
    let wire = bits.iter().map(|bit| bit.0).filter(|&wire| wire != Wire::Zero).dedup().at_most_one().ok()?;
    let value =
        |is_set: bool| function(bits.map(|(wire, flip)| u32::from((is_set && wire != Wire::Zero) != flip))) == 1;
    let wire = wire.filter(|_| value(false) != value(true)).unwrap_or(Wire::Zero);
    (wire != Wire::Any).then_some((wire, value(false)))
}

impl Wiring {
    fn from_bits(bits: impl Iterator<Item = Option<Bit>>) -> Option<Wiring> {
        let mut wiring = Wiring { wires: [Wire::Zero; 32], flips: 0, operators: 0 };
        for (position, bit) in bits.enumerate() {
            wiring.wires[position] = bit?.0;
            wiring.flips |= u32::from(bit?.1) << position;
        }
        Some(wiring)
    }

    /// A class as its own source, but for the bits that are known.
    fn opaque(graph: &Graph, class: Id) -> Wiring {
        let facts = graph.data(class).facts;
        let wire = |bit: usize| {
            if (facts.zeros | facts.ones) >> bit & 1 == 1 { Wire::Zero } else { Wire::Of(class, bit as u8) }
        };
        Wiring { wires: std::array::from_fn(wire), flips: facts.ones, operators: 0 }
    }

    fn bit(&self, position: usize) -> Bit {
        (self.wires[position], self.flips >> position & 1 == 1)
    }

    fn constant(&self) -> Option<u32> {
        (self.wires == [Wire::Zero; 32]).then_some(self.flips)
    }

    fn of(op: Operator, args: &[&Wiring]) -> Option<Wiring> {
        use Operator::*;
        let pairs = || (0..32).map(|position| (args[0].bit(position), args[1].bit(position)));
        let last = args.last()?.constant();
        match op {
            And | Or | Xor => Wiring::from_bits(
                pairs().map(|(one, other)| of_one_wire([one, other], |[one, other]| op.apply([one, other, 0, 0]))),
            ),
            Sum | Diff => {
                let (out, mut carry) = (if op == Sum { Carry } else { Borrow }, args[2].bit(0));
                Wiring::from_bits(pairs().map(|(one, other)| {
                    let bits = [one, other, carry];
                    // At the top of a word, the bits carry as whole words do. Below that, they pass the carry in on.
                    let below = if op == Sum { u32::MAX >> 1 } else { 0 };
                    carry =
                        of_one_wire(bits, |[one, other, carry]| out.apply([one << 31 | below, other << 31, carry, 0]))?;
                    of_one_wire(bits, |[one, other, carry]| one ^ other ^ carry)
                }))
            }
            Shl | Lshr | Ashr | Funnel | Permute | AmdPermute | NvidiaPermute => Wiring::moved(op, args, last?),
            Mul => (0..2).find_map(|side| args[side].copies(args[1 - side].constant()?)),
            BoolNot => Some(Wiring { flips: args[0].flips ^ 1, ..*args[0] }),
            SignedBorrow if (args[1].constant(), last) == (Some(0), Some(0)) => Wiring::boolean(args[0].bit(31)),
            Eq => (0..2).find_map(|side| args[side].equals(args[1 - side].constant()?)),
            Select if args[0].wires[0] != Wire::Any => {
                let ((wire, flip), yes, no) = (args[0].bit(0), args[1].constant()?, last?);
                let changes = |position: usize| (yes ^ no) >> position & 1 == 1;
                let wires = std::array::from_fn(|position| if changes(position) { wire } else { Wire::Zero });
                Some(Wiring { wires, flips: if flip { yes } else { no }, operators: 0 })
            }
            _ => None,
        }
    }

    fn boolean(bit: Bit) -> Option<Wiring> {
        Wiring::from_bits([Some(bit)].into_iter())
    }

    /// For an operator that only moves bits, as its last operand says.
    fn moved(op: Operator, args: &[&Wiring], how: u32) -> Option<Wiring> {
        let apply = |words: [u32; 2]| {
            op.apply(if args.len() == 2 { [words[0], how, 0, 0] } else { [words[0], words[1], how, 0] })
        };
        let (mut wires, fixed) = ([Wire::Zero; 32], apply([0; 2]));
        for (side, bit) in (0..args.len() - 1).cartesian_product(0..32) {
            let reached = apply(std::array::from_fn(|own| u32::from(own == side) << bit)) ^ fixed;
            (0..32).filter(|to| reached >> to & 1 == 1).for_each(|to| wires[to] = args[side].wires[bit]);
        }
        Some(Wiring { wires, flips: apply([args[0].flips, args[1].flips]), operators: 0 })
    }

    /// The product, if no two of its copies meet.
    fn copies(&self, factor: u32) -> Option<Wiring> {
        let copies =
            |to: usize| (0..=to).filter(move |shift| factor >> shift & 1 == 1).map(move |shift| self.bit(to - shift));
        let only = |to| copies(to).filter(|&bit| bit != (Wire::Zero, false)).at_most_one().ok();
        Wiring::from_bits((0..32).map(|to| Some(only(to)?.unwrap_or((Wire::Zero, false)))))
    }

    fn equals(&self, value: u32) -> Option<Wiring> {
        let position = self.wires.iter().positions(|&wire| wire != Wire::Zero).exactly_one().ok()?;
        let differing = self.flips ^ value;
        Wiring::boolean((self.wires[position], differing == 0)).filter(|_| differing & !(1 << position) == 0)
    }
}

/// Adds other ways to make each class that `is_wanted`.
pub fn redraw(graph: &mut Graph, family: Family, is_wanted: impl Fn(Id) -> bool) {
    graph.rebuild();
    let (mut wirings, mut found) = (FxHashMap::<Id, Wiring>::default(), Vec::new());
    for class in graph.classes() {
        let data = graph.data(class);
        let through = |node: &Node| {
            let args: Vec<&Wiring> = node.children().iter().map(|child| wirings.get(child)).collect::<Option<_>>()?;
            let operators = args.iter().fold(1u8, |count, arg| count.saturating_add(arg.operators));
            Some(Wiring { operators, ..Wiring::of(node.op, &args)? })
        };
        let is_open = data.generation != SETTLED && data.facts.constant().is_none();
        let wiring = graph.nodes(class).iter().filter(|_| is_open).filter_map(through).min_by_key(|it| it.operators);
        let wiring = wiring.unwrap_or_else(|| match (data.sort, data.facts.constant()) {
            (Sort::Bool, None) => Wiring { wires: [Wire::Any; 32], flips: 0, operators: 0 },
            _ => Wiring::opaque(graph, class),
        });
        let is_permute = graph.nodes(class).iter().any(|node| matches!(node.op, Operator::Permute | Operator::Mul));
        if data.sort == Sort::Word && wiring.operators > u8::from(!is_permute) && is_wanted(class) {
            found.push((class, wiring));
        }
        wirings.insert(class, wiring);
    }
    // What is drawn is as direct as it can be, so only rules that shrink things need look at it.
    graph.set_generation_of_new_classes(1);
    for (class, wiring) in found {
        for other in (draw::Drawer { graph, family }).all(&wiring) {
            graph.union(class, other);
        }
    }
    graph.set_generation_of_new_classes(0);
}
