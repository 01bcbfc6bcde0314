//! Vector instructions on 32 and 64 bits.

use super::{
    B16, B32, B64, Bits, Clamp, Dual, Feature, Format, Input, Kind, LATEST, LONG, NARROW, Output, S32, SHORT, SIGNS,
    Table, V32, V64, integer, meaning,
};
use crate::term::Spread;

const TWO: [Input; 2] = [B32; 2];
const THREE: [Input; 3] = [B32; 3];
/// Instructions that lost their 4-byte form after generation 7.
const ONCE_SHORT: Format = Format::Vector(7..=7);

pub fn describe(table: &mut Table) {
    moves(table);
    logic(table);
    for sum in SUMS {
        sums(table, sum);
    }
    fused_sums(table);
    shifts(table);
    fields(table);
    bit_counts(table);
    products(table);
    for (sign, signed) in SIGNS {
        signed_and_unsigned_products(table, sign, signed);
        extremes(table, sign, signed);
    }
    across_lanes(table);
}

fn moves(t: &mut Table) {
    let selected = Input::Data(Kind::Selected, 32);
    t.add("v_nop", Format::Either(0..=LATEST), [], [], |[]| []);
    t.add("v_mov_b32", SHORT, [V32], [B32], |[a]| [a]).dual(Dual::Both);
    t.add("v_mov_b64", SHORT, [V64], [B64], |[a]| [a]).needs(Feature::Vector64);
    t.add("v_swap_b32", Format::Either(0..=LATEST), [V32, V32], [Input::Old(0), Input::Old(1)], |[a, b]| [b, a])
        .since(9);
    t.add("v_cndmask_b32", SHORT, [V32], [selected, selected, Input::Mask], |[a, b, mask]| [mask.ite(b, a)])
        .dual(Dual::Both);
}

fn logic(t: &mut Table) {
    t.add("v_not_b32", SHORT, [V32], [B32], |[a]| [!a]);
    t.add("v_and_b32", SHORT, [V32], TWO, |[a, b]| [a & b]).commutes().dual(Dual::Second);
    t.add("v_or_b32", SHORT, [V32], TWO, |[a, b]| [a | b]).commutes();
    t.add("v_xor_b32", SHORT, [V32], TWO, |[a, b]| [a ^ b]).commutes();
    t.add("v_xnor_b32", SHORT, [V32], TWO, |[a, b]| [!(a ^ b)]).commutes().needs(Feature::Xnor);
    t.add("v_bfi_b32", LONG, [V32], THREE, |[a, b, c]| [a.bit_select(b, c)]);
    t.add("v_or3_b32", LONG, [V32], THREE, |[a, b, c]| [a | b | c]).since(9);
    t.add("v_and_or_b32", LONG, [V32], THREE, |[a, b, c]| [a & b | c]).since(9);
    t.add("v_xor3_b32", LONG, [V32], THREE, |[a, b, c]| [a ^ b ^ c]).since(10);
    t.add("v_bitop3_b32", LONG, [V32], [B32, B32, B32, Input::TruthTable], |[a, b, c, table]| {
        [table.lookup3([a, b, c])]
    })
    .needs(Feature::Bitop3);
}

/// Adding, subtracting, or subtracting in reverse.
#[derive(Clone, Copy)]
pub struct Sum {
    pub name: &'static str,
    pub reversed: &'static str,
    with_carry: &'static str,
    reversed_with_carry: &'static str,
}

pub const SUMS: [Sum; 3] = [
    Sum { name: "add", reversed: "add", with_carry: "addc", reversed_with_carry: "addc" },
    Sum { name: "sub", reversed: "subrev", with_carry: "subb", reversed_with_carry: "subbrev" },
    Sum { name: "subrev", reversed: "sub", with_carry: "subbrev", reversed_with_carry: "subb" },
];

impl Sum {
    pub fn wrapped<'a>(self, a: Bits<'a>, b: Bits<'a>) -> Bits<'a> {
        match self.name {
            "add" => a + b,
            "sub" => a - b,
            _ => b - a,
        }
    }

    pub fn saturated<'a>(self, a: Bits<'a>, b: Bits<'a>, signed: bool) -> Bits<'a> {
        if !signed {
            return self.unsigned_limit(self.carried(a, b, a.boolean(false)));
        }
        let [result, overflow] = if self.name == "add" { a.signed_add(b) } else { a.signed_sub(b) };
        let lowest = a.constant(1 << (a.width() - 1));
        overflow.ite(a.sign().ite(lowest, !lowest), result)
    }

    fn carried<'a>(self, a: Bits<'a>, b: Bits<'a>, carry: Bits<'a>) -> [Bits<'a>; 2] {
        match self.name {
            "add" => a.add_with_carry(b, carry),
            "sub" => a.sub_with_borrow(b, carry),
            _ => b.sub_with_borrow(a, carry),
        }
    }

    fn clamped<'a>(self, a: Bits<'a>, b: Bits<'a>, carry: Bits<'a>) -> [Bits<'a>; 2] {
        let carry_out = carry.unconfirmed("the carry out of a clamped add or subtract", Spread::PerLane);
        [self.unsigned_limit(self.carried(a, b, carry)), carry_out]
    }

    fn unsigned_limit(self, [result, carry]: [Bits; 2]) -> Bits {
        carry.ite(result.constant(if self.name == "add" { -1 } else { 0 }), result)
    }
}

fn sums(t: &mut Table, sum: Sum) {
    let Sum { name, reversed, with_carry, reversed_with_carry } = sum;
    let outputs = [V32, Output::Mask];
    t.add(format!("v_{name}_co_u32"), Format::Vector(0..=9), outputs, TWO, move |[a, b]| {
        sum.carried(a, b, a.boolean(false))
    })
    .clamp(Clamp::Means(meaning(move |[a, b]| sum.clamped(a, b, a.boolean(false)))))
    .reverses(format!("v_{reversed}_co_u32"))
    .spelled(7..=7, format!("v_{name}_i32"))
    .renamed(8..=8, format!("v_{name}_u32"));
    t.add(format!("v_{with_carry}_co_u32"), SHORT, outputs, [B32, B32, Input::Mask], move |[a, b, carry]| {
        sum.carried(a, b, carry)
    })
    .clamp(Clamp::Means(meaning(move |[a, b, carry]| sum.clamped(a, b, carry))))
    .reverses(format!("v_{reversed_with_carry}_co_u32"))
    .renamed(7..=8, format!("v_{with_carry}_u32"))
    .renamed(10..=LATEST, format!("v_{name}_co_ci_u32"));
    t.add(format!("v_{name}_u32"), SHORT, [V32], TWO, move |[a, b]| [sum.wrapped(a, b)])
        .since(9)
        .clamp(Clamp::Means(meaning(move |[a, b]| [sum.saturated(a, b, false)])))
        .reverses(format!("v_{reversed}_u32"))
        .dual(if name == "add" { Dual::Second } else { Dual::Neither })
        .renamed(10..=10, format!("v_{name}_nc_u32"))
        .spelled(11..=LATEST, format!("v_{name}_nc_u32"));
    if name != "subrev" {
        t.add(format!("v_{name}_i32"), LONG, [V32], TWO, move |[a, b]| [sum.wrapped(a, b)])
            .since(9)
            .clamp(Clamp::Means(meaning(move |[a, b]| [sum.saturated(a, b, true)])))
            .renamed(10..=10, format!("v_{name}_nc_i32"))
            .spelled(11..=LATEST, format!("v_{name}_nc_i32"));
    }
}

fn fused_sums(t: &mut Table) {
    t.add("v_add3_u32", LONG, [V32], THREE, |[a, b, c]| [a + b + c]).since(9);
    t.add("v_xad_u32", LONG, [V32], THREE, |[a, b, c]| [(a ^ b) + c]).since(9);
    t.add("v_lshl_add_u32", LONG, [V32], THREE, |[a, n, c]| [a.shift_left(n) + c]).since(9);
    t.add("v_add_lshl_u32", LONG, [V32], THREE, |[a, b, n]| [(a + b).shift_left(n)]).since(9);
    t.add("v_sad_u32", LONG, [V32], THREE, |[a, b, c]| [a.ult(b).ite(b - a, a - b) + c]).clamp(Clamp::Unconfirmed);
    t.add("v_lshl_add_u64", LONG, [V64], [B64, B32, B64], |[a, n, c]| {
        let beyond = a.unconfirmed("v_lshl_add_u64 with a count above 4", Spread::PerLane);
        [n.ult(n.constant(5)).ite(a.shift_left(n) + c, beyond)]
    })
    .needs(Feature::Vector64);
}

fn shifts(t: &mut Table) {
    for (name, sign, width) in [("lshl", 'b'), ("lshr", 'b'), ("ashr", 'i')]
        .into_iter()
        .flat_map(|(name, sign)| [(name, sign, 32), (name, sign, 64)])
    {
        fn shift<'a>(name: &str, value: Bits<'a>, count: Bits<'a>) -> [Bits<'a>; 1] {
            [if name == "lshl" { value.shift_left(count) } else { value.shift_right(count, name == "ashr") }]
        }
        let (plain, reversed) = (format!("v_{name}_{sign}{width}"), format!("v_{name}rev_{sign}{width}"));
        let (result, value) = ([Output::Vector(width)], integer(width, sign == 'i'));
        let (format, since) = match (width, name) {
            (32, _) => (SHORT, 7),
            (_, "lshl") => (Format::Vector(12..=LATEST), 8),
            _ => (LONG, 8),
        };
        t.add(&plain, format.clone(), result, [value, B32], move |[a, n]| shift(name, a, n))
            .until(7)
            .reverses(&reversed);
        t.add(reversed, format, result, [B32, value], move |[n, a]| shift(name, a, n))
            .since(since)
            .reverses(plain)
            .dual(if (name, width) == ("lshl", 32) { Dual::Second } else { Dual::Neither });
    }
    t.add("v_lshl_or_b32", LONG, [V32], THREE, |[a, n, c]| [a.shift_left(n) | c]).since(9);
    t.add("v_alignbit_b32", LONG, [V32], [B32, B32, NARROW], |[high, low, n]| {
        [high.concat(low).shift_right(n.low(5).zext(32), false).low(32)]
    });
    t.add("v_alignbyte_b32", LONG, [V32], [B32, B32, NARROW], |[high, low, n]| {
        [high.concat(low).shift_right(n.low(2).concat(n.constant(0).low(3)).zext(32), false).low(32)]
    });
}

fn fields(t: &mut Table) {
    for (sign, signed) in SIGNS {
        t.add(format!("v_bfe_{sign}32"), LONG, [V32], THREE, move |[a, offset, n]| [a.field(offset, n.low(5), signed)]);
        t.add(format!("v_cvt_pk_{sign}16_{sign}32"), ONCE_SHORT, [V32], TWO, move |[low, high]| {
            let (least, most) = if signed { (-0x8000, 0x7fff) } else { (0, 0xffff) };
            let [low, high] =
                [low, high].map(|a| a.greatest(a.constant(least), signed).least(a.constant(most), signed));
            [high.low(16).concat(low.low(16))]
        });
    }
    t.add("v_bfm_b32", ONCE_SHORT, [V32], TWO, |[count, offset]| [count.low_ones(count).shift_left(offset)]);
    t.add("v_bfrev_b32", SHORT, [V32], [B32], |[a]| [a.reverse()]);
    t.add("v_perm_b32", LONG, [V32], THREE, |[high, low, selectors]| {
        let byte = |index: u32| permuted_byte(high.concat(low), selectors.extract(8 * index, 8));
        [byte(3).concat(byte(2)).concat(byte(1).concat(byte(0))).noted("perm", &[high, low, selectors])]
    })
    .since(8);
}

fn permuted_byte<'a>(bytes: Bits<'a>, selector: Bits<'a>) -> Bits<'a> {
    (0..=12).fold(selector.constant(-1), |otherwise, choice: u32| {
        let byte = match choice {
            0..8 => bytes.extract(8 * choice, 8),
            8..12 => bytes.extract(16 * (choice - 8) + 15, 1).sext(8),
            _ => selector.constant(0),
        };
        selector.equals(selector.constant(choice.into())).ite(byte, otherwise)
    })
}

fn bit_counts(t: &mut Table) {
    t.add("v_bcnt_u32_b32", ONCE_SHORT, [V32], TWO, |[a, b]| [a.popcount() + b]);
    t.add("v_ffbh_u32", SHORT, [V32], [B32], |[a]| [a.or_none(a.clz())]).spelled(11..=LATEST, "v_clz_i32_u32");
    t.add("v_ffbl_b32", SHORT, [V32], [B32], |[a]| [a.or_none(a.ctz())]).spelled(11..=LATEST, "v_ctz_i32_b32");
    t.add("v_ffbh_i32", SHORT, [V32], [B32], |[a]| [a.leading_signs()]).spelled(11..=LATEST, "v_cls_i32");
    for (half, low) in [("lo", 0), ("hi", 32)] {
        t.add(format!("v_mbcnt_{half}_u32_b32"), ONCE_SHORT, [V32], TWO, move |[a, b]| {
            let lanes_below = a.zext(64).low_ones(a.lane_id());
            [(a & lanes_below.extract(low, 32)).popcount() + b]
        });
    }
}

fn products(t: &mut Table) {
    t.add("v_mul_lo_u32", LONG, [V32], TWO, |[a, b]| [a * b]).costs("multiply");
    t.add("v_mul_lo_i32", LONG, [V32], TWO, |[a, b]| [a * b]).costs("multiply").until(9);
    t.add("v_mul_lo_i32", LONG, [V32], TWO, |[a, b]| [a * b]).costs("multiply").needs(Feature::SignedLowMultiply);
    let outputs = [V64, Output::Mask];
    t.add("v_mad_u64_u32", LONG, outputs, [B32, B32, B64], |[a, b, c]| {
        a.wide_mul(b, false).add_with_carry(c, a.boolean(false))
    })
    .clamp(Clamp::Unconfirmed)
    .costs("multiply64")
    .spelled(12..=LATEST, "v_mad_co_u64_u32");
    t.add("v_mad_i64_i32", LONG, outputs, [B32, B32, integer(64, true)], |[a, b, c]| {
        [a.wide_mul(b, true) + c, a.sign().unconfirmed("the mask that v_mad_i64_i32 writes", Spread::PerLane)]
    })
    .clamp(Clamp::Unconfirmed)
    .costs("multiply64")
    .spelled(12..=LATEST, "v_mad_co_i64_i32");
}

fn signed_and_unsigned_products(t: &mut Table, sign: char, signed: bool) {
    fn low24(factor: Bits, signed: bool) -> Bits {
        factor.low(24).extend(32, signed)
    }
    t.add(format!("v_mul_hi_{sign}32"), LONG, [V32], TWO, move |[a, b]| [a.wide_mul(b, signed).extract(32, 32)])
        .costs("multiply");
    t.add(format!("v_mul_{sign}32_{sign}24"), SHORT, [V32], TWO, move |[a, b]| [low24(a, signed) * low24(b, signed)])
        .commutes()
        .clamp(Clamp::Unconfirmed);
    t.add(format!("v_mul_hi_{sign}32_{sign}24"), SHORT, [V32], TWO, move |[a, b]| {
        [low24(a, signed).wide_mul(low24(b, signed), signed).extract(32, 32)]
    })
    .commutes();
    t.add(format!("v_mad_{sign}32_{sign}24"), LONG, [V32], THREE, move |[a, b, c]| {
        [low24(a, signed) * low24(b, signed) + c]
    })
    .clamp(Clamp::Unconfirmed);
    t.add(format!("v_mad_{sign}32_{sign}16"), LONG, [V32], [B16, B16, B32], move |[a, b, c]| {
        [a.wide_mul(b, signed) + c]
    })
    .since(9)
    .clamp(Clamp::Unconfirmed);
}

/// Adds the least, the greatest and the median of three.
pub fn extremes_of_three(t: &mut Table, sign: char, signed: bool, width: u32, since: u8) {
    let (result, inputs) = ([Output::Vector(width)], [integer(width, false); 3]);
    t.add(format!("v_min3_{sign}{width}"), LONG, result, inputs, move |[a, b, c]| {
        [a.least(b, signed).least(c, signed)]
    })
    .since(since);
    t.add(format!("v_max3_{sign}{width}"), LONG, result, inputs, move |[a, b, c]| {
        [a.greatest(b, signed).greatest(c, signed)]
    })
    .since(since);
    t.add(format!("v_med3_{sign}{width}"), LONG, result, inputs, move |[a, b, c]| {
        [a.least(b, signed).greatest(a.greatest(b, signed).least(c, signed), signed)]
    })
    .since(since);
}

fn extremes(t: &mut Table, sign: char, signed: bool) {
    t.add(format!("v_min_{sign}32"), SHORT, [V32], TWO, move |[a, b]| [a.least(b, signed)]).commutes();
    t.add(format!("v_max_{sign}32"), SHORT, [V32], TWO, move |[a, b]| [a.greatest(b, signed)]).commutes();
    t.add(format!("v_minmax_{sign}32"), LONG, [V32], THREE, move |[a, b, c]| [a.least(b, signed).greatest(c, signed)])
        .since(11);
    t.add(format!("v_maxmin_{sign}32"), LONG, [V32], THREE, move |[a, b, c]| [a.greatest(b, signed).least(c, signed)])
        .since(11);
    extremes_of_three(t, sign, signed, 32, 7);
}

fn across_lanes(t: &mut Table) {
    let (exec, once_short) = (Input::Exec(None), Format::Either(7..=7));
    t.add("v_readfirstlane_b32", Format::Either(0..=LATEST), [S32], [Input::Lanes, exec], |[a, exec]| {
        [a.read_first_lane(exec)]
    });
    t.add("v_readlane_b32", once_short.clone(), [S32], [Input::Lanes, Input::Uniform], |[a, lane]| [a.read_lane(lane)]);
    let inputs = [Input::Uniform, Input::Uniform, Input::Old(0)];
    t.add("v_writelane_b32", once_short, [Output::Lanes], inputs, |[a, lane, old]| {
        [a.lane_id().equals(lane.low(a.lanes().ilog2()).zext(32)).ite(a, old)]
    });
}
