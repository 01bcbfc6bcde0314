//! Vector instructions on 16 bits, alone and packed in pairs.

use super::vector::{SUMS, extremes_of_three};
use super::{
    B16, B64, Bits, Clamp, Feature, Format, Input, Kind, LATEST, LONG, SHORT, SIGNS, Table, V16, V32, V64, meaning,
};

const TWO: [Input; 2] = [B16; 2];
const THREE: [Input; 3] = [B16; 3];
/// Generation 10 dropped the 4-byte forms of 16-bit integer arithmetic.
const ONCE_SHORT: Format = Format::Vector(8..=9);

type Binary = for<'a> fn([Bits<'a>; 2]) -> [Bits<'a>; 1];

/// What exists both alone and packed, and whether it commutes.
const BINARY: [(&str, bool, Binary); 8] = [
    ("mul_lo_u16", true, |[a, b]| [a * b]),
    ("min_u16", true, |[a, b]| [a.umin(b)]),
    ("max_u16", true, |[a, b]| [a.umax(b)]),
    ("min_i16", true, |[a, b]| [a.smin(b)]),
    ("max_i16", true, |[a, b]| [a.smax(b)]),
    ("lshlrev_b16", false, |[n, a]| [a.shift_left(n)]),
    ("lshrrev_b16", false, |[n, a]| [a.shift_right(n, false)]),
    ("ashrrev_i16", false, |[n, a]| [a.shift_right(n, true)]),
];

pub fn describe(t: &mut Table) {
    for (name, commutes, formula) in BINARY {
        let alone = t.add(format!("v_{name}"), ONCE_SHORT, [V16], TWO, formula).since(8).clears_high_half(true);
        if commutes {
            alone.commutes();
        }
        t.add(format!("v_pk_{name}"), Format::Packed, [V16], TWO, formula).since(9);
    }
    for (sign, signed) in SIGNS {
        sums(t, sign, signed);
        multiply_adds(t, sign);
        extremes_of_three(t, sign, signed, 16, 9);
        t.add(format!("v_cvt_{sign}32_{sign}16"), SHORT, [V32], [B16], move |[a]| [a.extend(32, signed)]).since(11);
    }
    moves_and_logic(t);
}

fn sums(t: &mut Table, sign: char, signed: bool) {
    for sum in SUMS {
        let name = sum.name;
        let saturating = || Clamp::Means(meaning(move |[a, b]| [sum.saturated(a, b, signed)]));
        if name != "subrev" {
            t.add(format!("v_pk_{name}_{sign}16"), Format::Packed, [V16], TWO, move |[a, b]| [sum.wrapped(a, b)])
                .since(9)
                .clamp(saturating());
        } else if signed {
            continue;
        }
        let (format, since) = if signed { (LONG, 9) } else { (ONCE_SHORT, 8) };
        let entry = t.add(format!("v_{name}_{sign}16"), format, [V16], TWO, move |[a, b]| [sum.wrapped(a, b)]);
        entry
            .since(since)
            .clears_high_half(!signed)
            .clamp(saturating())
            .reverses(format!("v_{}_{sign}16", sum.reversed));
        match name {
            "subrev" => entry.until(9),
            _ => entry.renamed(10..=LATEST, format!("v_{name}_nc_{sign}16")),
        };
    }
}

fn multiply_adds(t: &mut Table, sign: char) {
    // Generation 8's instruction clears the high half, and lives on as `legacy`.
    t.add(format!("v_mad_legacy_{sign}16"), LONG, [V16], THREE, |[a, b, c]| [a * b + c])
        .since(8)
        .until(9)
        .renamed(8..=8, format!("v_mad_{sign}16"))
        .clamp(Clamp::Unconfirmed)
        .clears_high_half(true);
    for (stem, format) in [("v_mad", LONG), ("v_pk_mad", Format::Packed)] {
        t.add(format!("{stem}_{sign}16"), format, [V16], THREE, |[a, b, c]| [a * b + c])
            .since(9)
            .clamp(Clamp::Unconfirmed);
    }
}

fn moves_and_logic(t: &mut Table) {
    let selected = Input::Data(Kind::Selected, 16);
    t.add("v_mov_b16", SHORT, [V16], [B16], |[a]| [a]).since(11);
    t.add("v_not_b16", SHORT, [V16], [B16], |[a]| [!a]).since(11);
    t.add("v_and_b16", LONG, [V16], TWO, |[a, b]| [a & b]).since(11);
    t.add("v_or_b16", LONG, [V16], TWO, |[a, b]| [a | b]).since(11);
    t.add("v_xor_b16", LONG, [V16], TWO, |[a, b]| [a ^ b]).since(11);
    t.add("v_cndmask_b16", LONG, [V16], [selected, selected, Input::Mask], |[a, b, mask]| [mask.ite(b, a)]).since(11);
    t.add("v_bitop3_b16", LONG, [V16], [B16, B16, B16, Input::TruthTable], |[a, b, c, table]| {
        [table.lookup3([a, b, c])]
    })
    .needs(Feature::Bitop3);
    // `op_sel` picks a word of each source.
    t.add("v_pk_mov_b32", Format::WordPicks, [V64], [B64, B64], |[a, b]| [b.low(32).concat(a.low(32))])
        .needs(Feature::PackedMove);
}
