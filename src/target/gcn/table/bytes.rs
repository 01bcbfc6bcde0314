//! Vector instructions on the bytes or nibbles of a word, and dot products.

use super::{B32, Bits, Clamp, Feature, Format, Input, LATEST, LONG, SHORT, SIGNS, Table, V16, V32, meaning};
use crate::term::Spread;

const THREE: [Input; 3] = [B32; 3];

pub fn describe(t: &mut Table) {
    t.add("v_sat_pk_u8_i16", SHORT, [V16], [B32], |[a]| {
        let [low, high] = [0, 16].map(|at| a.extract(at, 16).saturate(8, false));
        [high.concat(low)]
    })
    .since(9);
    t.add("v_lerp_u8", LONG, [V32], THREE, |[a, b, c]| {
        let mean = |at| (a.extract(at, 8).zext(9) + b.extract(at, 8).zext(9) + c.extract(at, 1).zext(9)).extract(1, 8);
        [mean(24).concat(mean(16)).concat(mean(8).concat(mean(0)))]
    });
    for (name, bits, skips_zeros, shift) in
        [("sad_u8", 8, false, 0), ("sad_hi_u8", 8, false, 16), ("sad_u16", 16, false, 0), ("msad_u8", 8, true, 0)]
    {
        t.add(format!("v_{name}"), LONG, [V32], THREE, move |[a, b, c]| {
            let distances = (0..32).step_by(bits as usize).map(|at| {
                let [a, b] = [a, b].map(|word| word.extract(at, bits).zext(32));
                let distance = a.umax(b) - a.umin(b);
                if skips_zeros { b.nonzero().ite(distance, b) } else { distance }
            });
            let total = distances.fold(a.constant(0), |total, distance| total + distance);
            let total = if name == "sad_u8" { total.noted("bytes.distance", &[a, b]) } else { total };
            [total.shift_left(a.constant(shift)) + c]
        })
        .clamp(Clamp::Unconfirmed);
    }
    for ((sign, signed), bits) in itertools::iproduct!(SIGNS, [4, 8, 16]) {
        dot_products(t, sign, signed, bits);
    }
}

fn dot_products(t: &mut Table, sign: char, signed: bool, bits: u8) {
    let (count, signs) = (32 / bits, [signed; 2]);
    let name = format!("v_dot{count}_{sign}32_{sign}{bits}");
    t.add(&name, Format::Dot, [V32], THREE, move |[a, b, c]| [a.dot_plus(b, c, bits, signs, false)])
        .clamp(Clamp::Means(meaning(move |[a, b, c]| [a.dot_plus(b, c, bits, signs, true)])))
        .needs(Feature::DotProducts)
        .until(if signed || bits == 16 { 10 } else { LATEST });
    if !signed {
        return;
    }
    let (format, inputs) = (Format::Either(0..=LATEST), [B32, B32, Input::Old(0)]);
    t.add(format!("v_dot{count}c_i32_i{bits}"), format, [V32], inputs, move |[a, b, c]| {
        [a.dot_plus(b, c, bits, signs, false)]
    })
    .needs(Feature::DotsInPlace)
    .until(if bits == 8 { 10 } else { 9 });
    if bits == 16 {
        return;
    }
    // The old name still assembles, and then means unsigned operands.
    let inputs = [B32, B32, B32, Input::Signs];
    t.add(name, Format::Dot, [V32], inputs, move |[a, b, c, signs]| [a.dot_plus(b, c, bits, flags(signs), false)])
        .clamp(Clamp::Means(meaning(move |[a, b, c, signs]| match flags(signs) {
            [false, false] => [c.unconfirmed("how a dot product of unsigned operands is clamped", Spread::PerLane)],
            signs => [a.dot_plus(b, c, bits, signs, true)],
        })))
        .since(11)
        .spelled(11..=LATEST, format!("v_dot{count}_i32_iu{bits}"));
}

fn flags(signs: Bits) -> [bool; 2] {
    [0, 1].map(|bit| signs.as_u64().expect("the signs are a constant") >> bit & 1 == 1)
}
