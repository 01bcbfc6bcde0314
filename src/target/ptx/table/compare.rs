//! Compares, selects and votes.

use smallvec::smallvec;

use super::{A, BITS, D, Entry, Of, Operation, PREDICATE, SCALARS, SIGNED, Slot, UNSIGNED, Values, WORD, entry, one};
use crate::target::ptx::types::Kind;
use crate::term::{FloatClass, FloatOrder, Spread, Term};

const MASKS_DIFFER: &str = "what a vote gives when threads pass different member masks";
const RECONVERGENCE: &str = "whether two reads of activemask agree";

const EQUALITY: &str = "eq|ne";
const SIGNED_ORDER: &str = "eq|ne|lt|le|gt|ge";
const UNSIGNED_ORDER: &str = "eq|ne|lt|le|gt|ge|lo|ls|hi|hs";
/// In the order of their `FloatOrder` numbers, from 1.
const FLOAT_ORDER: &str = "eq|gt|ge|lt|le|ne|num|nan|equ|gtu|geu|ltu|leu|neu";
const JOIN: &str = "|and|or|xor";
const SET_RESULT: &str = "u32|s32|f32";
const CLASSES: &str = "finite|infinite|number|notanumber|normal|subnormal";

const SETP: &[Slot] = &[Slot::OneOrBoth(Of::Predicate), A, A, Slot::Combined];
const SETP_HALF: &[Slot] = &[Slot::Output(Of::Predicate), A, A, Slot::Combined];
const SETP_HALVES: &[Slot] = &[Slot::Both(Of::Predicate), A, A, Slot::Combined];
const SET: &[Slot] = &[D, Slot::Input(Of::Second), Slot::Input(Of::Second), Slot::Combined];
const SLCT: &[Slot] = &[D, A, A, Slot::Input(Of::Second)];

pub const ENTRIES: &[Entry] = &[
    entry(&["setp", EQUALITY, JOIN, BITS], SETP, "compare", set_predicates),
    entry(&["setp", SIGNED_ORDER, JOIN, SIGNED], SETP, "compare", set_predicates),
    entry(&["setp", UNSIGNED_ORDER, JOIN, UNSIGNED], SETP, "compare", set_predicates),
    entry(&["setp", FLOAT_ORDER, JOIN, "|ftz", "f32"], SETP, "compare", set_predicates),
    entry(&["setp", FLOAT_ORDER, JOIN, "f64"], SETP, "compare", set_predicates),
    entry(&["setp", FLOAT_ORDER, JOIN, "|ftz", "f16"], SETP_HALF, "compare", set_predicates).since((4, 2), 53),
    entry(&["setp", FLOAT_ORDER, JOIN, "|ftz", "f16x2"], SETP_HALVES, "compare", compare_halves).since((4, 2), 53),
    entry(&["set", EQUALITY, JOIN, SET_RESULT, BITS], SET, "set", set),
    entry(&["set", SIGNED_ORDER, JOIN, SET_RESULT, SIGNED], SET, "set", set),
    entry(&["set", UNSIGNED_ORDER, JOIN, SET_RESULT, UNSIGNED], SET, "set", set),
    entry(&["set", FLOAT_ORDER, JOIN, "|ftz", SET_RESULT, "f32"], SET, "set", set),
    entry(&["set", FLOAT_ORDER, JOIN, SET_RESULT, "f64"], SET, "set", set),
    entry(&["testp", CLASSES, "f32|f64"], &[Slot::Output(Of::Predicate), A], "class", test_class).since((2, 0), 20),
    entry(&["cnot", BITS], &[D, A], "set", is_zero),
    entry(&["selp", SCALARS], &[D, A, A, PREDICATE], "select", |c, x| one(c.ite(x[2], x[0], x[1]))),
    entry(&["slct", SCALARS, "s32"], SLCT, "set", select_by_sign),
    entry(&["slct", "|ftz", SCALARS, "f32"], SLCT, "set", select_by_sign),
    entry(&["vote", "sync", "all|any|uni", "pred"], &[D, PREDICATE, WORD], "vote", vote).since((6, 0), 30),
    entry(&["vote", "sync", "ballot", "b32"], &[D, PREDICATE, WORD], "vote", vote).since((6, 0), 30),
    entry(&["activemask", "b32"], &[D], "vote", active_mask).since((6, 2), 30),
];

fn is_float(c: &Operation) -> bool {
    c.form.types.last().is_some_and(|ty| ty.kind == Kind::Float)
}

fn compare(c: &mut Operation, x: &[Term]) -> Term {
    let relation = c.form.words[1];
    if is_float(c) {
        let index = FLOAT_ORDER.split('|').position(|order| order == relation).expect("a spelling of the table");
        let (left, right) = (c.flushed(x[0]), c.flushed(x[1]));
        return c.float_compare(FloatOrder(index as u8 + 1), left, right);
    }
    let strict = match relation {
        "eq" | "ne" => c.eq(x[0], x[1]),
        "lt" | "lo" | "ge" | "hs" => c.less(x[0], x[1]),
        _ => c.less(x[1], x[0]),
    };
    if matches!(relation, "ne" | "ge" | "hs" | "le" | "ls") { c.not(strict) } else { strict }
}

/// The second predicate negates the compare alone, not what it is joined with.
fn set_predicates(c: &mut Operation, x: &[Term]) -> Values {
    let holds = compare(c, x);
    let fails = c.not(holds);
    smallvec![c.combine(holds, x), c.combine(fails, x)]
}

fn compare_halves(c: &mut Operation, x: &[Term]) -> Values {
    let both = c.per_element(&x[..2], compare);
    let [low, high] = [0, 1].map(|half| c.extract(both, half, 1));
    smallvec![c.combine(low, x), c.combine(high, x)]
}

/// True is all ones, or 1.0 for a float.
fn set(c: &mut Operation, x: &[Term]) -> Values {
    let holds = set_predicates(c, x)[0];
    let truth = if c.form.types[0].kind == Kind::Float { 1f32.to_bits() } else { u32::MAX };
    let [truth, zero] = [truth, 0].map(|value| c.constant(value.into(), 32));
    one(c.ite(holds, truth, zero))
}

fn is_zero(c: &mut Operation, x: &[Term]) -> Values {
    let (zero, width) = (c.like(x[0], 0), c.width(x[0]));
    let is_zero = c.eq(x[0], zero);
    one(c.zext(is_zero, width))
}

fn test_class(c: &mut Operation, x: &[Term]) -> Values {
    let classes = match c.form.words[1] {
        "finite" => FloatClass::ALL & !FloatClass::NAN & !FloatClass::INFINITE,
        "infinite" => FloatClass::INFINITE,
        "number" => FloatClass::ALL & !FloatClass::NAN,
        "notanumber" => FloatClass::NAN,
        // Zero counts as normal here, unlike in IEEE 754.
        "normal" => FloatClass::NORMAL | FloatClass::ZERO,
        _ => FloatClass::DENORMAL,
    };
    one(c.float_class(FloatClass(classes), x[0]))
}

fn select_by_sign(c: &mut Operation, x: &[Term]) -> Values {
    let (selector, zero) = (c.flushed(x[2]), c.constant(0, 32));
    let below = FloatOrder(FloatOrder::LESS | FloatOrder::UNORDERED);
    let second = if is_float(c) { c.float_compare(below, selector, zero) } else { c.slt(selector, zero) };
    one(c.ite(second, x[1], x[0]))
}

/// Threads outside exec count as exited.
fn vote(c: &mut Operation, x: &[Term]) -> Values {
    let (exec, members, against) = (c.exec(), x[1], c.not(x[0]));
    let [ayes, noes] = [x[0], against].map(|side| {
        let voters = c.active_ballot(side, exec);
        c.and(voters, members)
    });
    let [some_aye, some_no] = [ayes, noes].map(|voters| c.nonzero(voters));
    let split = c.and(some_aye, some_no);
    let result = match c.form.words[2] {
        "all" => c.not(some_no),
        "any" => some_aye,
        "uni" => c.not(split),
        _ => ayes,
    };
    let first = c.read_first_lane(members, exec);
    let differs = c.ne(members, first);
    let (dissenters, nobody) = (c.active_ballot(differs, exec), c.constant(0, 32));
    let agreed = c.eq(dissenters, nobody);
    let result = c.confirmed_if(agreed, result, MASKS_DIFFER);
    let (is_member, width, role) = (c.lane_bit(first), c.width(result), c.undefined);
    let (is_outsider, undefined) = (c.not(is_member), c.fresh("undefined", width, Spread::PerLane, role));
    let is_undefined = c.and(agreed, is_outsider);
    one(c.ite(is_undefined, undefined, result))
}

fn active_mask(c: &mut Operation, _: &[Term]) -> Values {
    let again = std::mem::replace(&mut c.flags.has_read_active_mask, true);
    one(if again { c.unconfirmed(RECONVERGENCE, 32) } else { c.exec() })
}
