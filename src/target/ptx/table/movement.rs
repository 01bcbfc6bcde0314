//! Moves, integer conversions, and the way in and out of a function.

use super::{A, D, Entry, Of, Operation, SCALARS, Slot, Values, entry, one};
use crate::term::{Term, ones};

const CONVERTIBLE: &str = "u8|u16|u32|u64|s8|s16|s32|s64";
const IN_MEMORY: &str = "b8|b16|b32|b64|u8|u16|u32|u64|s8|s16|s32|s64|f32|f64";
const IN_QUADS: &str = "b8|b16|b32|u8|u16|u32|s8|s16|s32|f32";
const PARAM: &str = "param|param::func";

const CONVERT: &[Slot] = &[D, Slot::Input(Of::Second)];
const LOAD_VECTOR: &[Slot] = &[Slot::Outputs(Of::First), Slot::Load];
const STORE_VECTOR: &[Slot] = &[Slot::Store, Slot::Inputs(Of::First)];

pub const ENTRIES: &[Entry] = &[
    entry(&["mov", SCALARS], &[D, A], "move", join),
    entry(&["mov", "pred"], &[D, A], "move", join),
    entry(&["mov", "b16|b32|b64"], &[D, Slot::Inputs(Of::Part(2))], "move", join),
    entry(&["mov", "b32|b64"], &[D, Slot::Inputs(Of::Part(4))], "move", join),
    entry(&["mov", "b16|b32|b64"], &[Slot::Outputs(Of::Part(2)), A], "move", split::<2>),
    entry(&["mov", "b32|b64"], &[Slot::Outputs(Of::Part(4)), A], "move", split::<4>),
    entry(&["mov", "b128"], &[D, A], "move", join).since((8, 3), 70),
    entry(&["mov", "b128"], &[D, Slot::Inputs(Of::Part(2))], "move", join).since((8, 3), 70),
    entry(&["mov", "b128"], &[D, Slot::Inputs(Of::Part(4))], "move", join).since((8, 3), 70),
    entry(&["mov", "b128"], &[Slot::Outputs(Of::Part(2)), A], "move", split::<2>).since((8, 3), 70),
    entry(&["mov", "b128"], &[Slot::Outputs(Of::Part(4)), A], "move", split::<4>).since((8, 3), 70),
    entry(&["cvt", CONVERTIBLE, CONVERTIBLE], CONVERT, "convert", convert).with_wider_registers(),
    // `.sat` is legal only where the source can be out of range.
    entry(&["cvt", "sat", "u8|u16|u32|u64", "s8|s16|s32|s64"], CONVERT, "saturate", saturate).with_wider_registers(),
    entry(&["cvt", "sat", "u8", "u16|u32|u64"], CONVERT, "saturate", saturate).with_wider_registers(),
    entry(&["cvt", "sat", "u16", "u32|u64"], CONVERT, "saturate", saturate).with_wider_registers(),
    entry(&["cvt", "sat", "s8", "u8|u16|u32|u64|s16|s32|s64"], CONVERT, "saturate", saturate).with_wider_registers(),
    entry(&["cvt", "sat", "s16", "u16|u32|u64|s32|s64"], CONVERT, "saturate", saturate).with_wider_registers(),
    entry(&["cvt", "sat", "s32", "u32|s64"], CONVERT, "saturate", saturate).with_wider_registers(),
    entry(&["cvt", "sat", "u32|s32|s64", "u64"], CONVERT, "saturate", saturate).with_wider_registers(),
    entry(&["ld", PARAM, IN_MEMORY], &[D, Slot::Load], "parameter", join).with_wider_registers(),
    entry(&["ld", PARAM, "b128"], &[D, Slot::Load], "parameter", join).since((8, 3), 70),
    entry(&["ld", PARAM, "v2", IN_MEMORY], LOAD_VECTOR, "parameter", split::<2>).with_wider_registers(),
    entry(&["ld", PARAM, "v4", IN_QUADS], LOAD_VECTOR, "parameter", split::<4>).with_wider_registers(),
    entry(&["st", PARAM, IN_MEMORY], &[Slot::Store, A], "parameter", join).with_wider_registers(),
    entry(&["st", PARAM, "b128"], &[Slot::Store, A], "parameter", join).since((8, 3), 70),
    entry(&["st", PARAM, "v2", IN_MEMORY], STORE_VECTOR, "parameter", join).with_wider_registers(),
    entry(&["st", PARAM, "v4", IN_QUADS], STORE_VECTOR, "parameter", join).with_wider_registers(),
    entry(&["ret", "|uni"], &[], "return", |_, _| Values::new()),
];

fn join(c: &mut Operation, x: &[Term]) -> Values {
    one(c.join(x))
}

fn split<const PARTS: u32>(c: &mut Operation, x: &[Term]) -> Values {
    let width = c.width(x[0]) / PARTS;
    (0..PARTS).map(|part| c.extract(x[0], part * width, width)).collect()
}

fn convert(c: &mut Operation, x: &[Term]) -> Values {
    one(c.extend(x[0], c.form.types[0].bits))
}

fn saturate(c: &mut Operation, x: &[Term]) -> Values {
    let to = c.form.types[0];
    let width = to.bits.max(c.width(x[0])) + 1;
    let highest = c.big_constant(ones(to.bits - u32::from(to.is_signed())), width);
    let lowest = if to.is_signed() { c.not(highest) } else { c.constant(0, width) };
    let exact = c.extend(x[0], width);
    let capped = c.smin(exact, highest);
    let clamped = c.smax(capped, lowest);
    one(c.extract(clamped, 0, to.bits))
}
