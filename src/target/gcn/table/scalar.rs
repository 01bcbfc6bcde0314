//! Scalar instructions. They ignore exec.

use super::Format::{Idle, Scalar};
use super::{B32, B64, Bits, Input, LATEST, Output, S32, SIGNS, Table, integer};
use crate::term::Spread;

const SCC: Output = Output::Scc;
const OLD: Input = Input::Old(0);
const SIMM16: Input = Input::Immediate { signed: true };

type Logic = for<'a> fn(Bits<'a>, Bits<'a>) -> Bits<'a>;

/// Each operation's name up to generation 10 and after it.
const LOGIC: [(&str, &str, Logic); 8] = [
    ("and", "and", |a, b| a & b),
    ("or", "or", |a, b| a | b),
    ("xor", "xor", |a, b| a ^ b),
    ("nand", "nand", |a, b| !(a & b)),
    ("nor", "nor", |a, b| !(a | b)),
    ("xnor", "xnor", |a, b| !(a ^ b)),
    ("andn2", "and_not1", |a, b| a & !b),
    ("orn2", "or_not1", |a, b| a | !b),
];

/// The operations that exist only on exec.
const NEGATING_FIRST: [(&str, &str, Logic); 2] =
    [("andn1", "and_not0", |a, b| !a & b), ("orn1", "or_not0", |a, b| !a | b)];

pub fn describe(table: &mut Table) {
    for width in [32, 64] {
        moves_and_logic(table, width);
        exec_logic(table, width);
        shifts_and_fields(table, width);
        bit_counts(table, width);
    }
    sums(table);
    products_and_extremes(table);
    halves(table);
    waits(table);
}

/// A result, with SCC set if it is not zero.
fn tested(result: Bits) -> [Bits; 2] {
    [result, result.nonzero()]
}

fn moves_and_logic(t: &mut Table, width: u32) {
    let (dst, src) = (Output::Scalar(width), integer(width, false));
    t.add(format!("s_mov_b{width}"), Scalar, [dst], [src], |[a]| [a]);
    t.add(format!("s_cmov_b{width}"), Scalar, [dst], [src, Input::Scc, OLD], |[a, scc, old]| [scc.ite(a, old)]);
    t.add(format!("s_cselect_b{width}"), Scalar, [dst], [src, src, Input::Scc], |[a, b, scc]| [scc.ite(a, b)]);
    t.add(format!("s_not_b{width}"), Scalar, [dst, SCC], [src], |[a]| tested(!a));
    t.add(format!("s_brev_b{width}"), Scalar, [dst], [src], |[a]| [a.reverse()]);
    t.add(format!("s_wqm_b{width}"), Scalar, [dst, SCC], [src], move |[a]| {
        let quad = |index: u32| a.extract(4 * index, 4).nonzero().sext(4);
        tested((1..width / 4).fold(quad(0), |below, index| quad(index).concat(below)))
    });
    for (name, later, logic) in LOGIC {
        t.add(format!("s_{name}_b{width}"), Scalar, [dst, SCC], [src, src], move |[a, b]| tested(logic(a, b)))
            .spelled(11..=LATEST, format!("s_{later}_b{width}"));
    }
}

fn exec_logic(t: &mut Table, width: u32) {
    let outputs = [Output::Scalar(width), Output::Exec(width), SCC];
    let inputs = [integer(width, false), Input::Exec(Some(width))];
    let since = |generation| if width == 32 { 10 } else { generation };
    for (operations, first) in [(&LOGIC[..], 7), (&NEGATING_FIRST[..], 9)] {
        for &(name, later, logic) in operations {
            t.add(format!("s_{name}_saveexec_b{width}"), Scalar, outputs, inputs, move |[a, exec]| {
                [exec, logic(a, exec), logic(a, exec).nonzero()]
            })
            .since(since(first))
            .spelled(11..=LATEST, format!("s_{later}_saveexec_b{width}"));
            if name.starts_with("andn") {
                t.add(format!("s_{name}_wrexec_b{width}"), Scalar, outputs, inputs, move |[a, exec]| {
                    [logic(a, exec), logic(a, exec), logic(a, exec).nonzero()]
                })
                .since(since(9))
                .spelled(11..=LATEST, format!("s_{later}_wrexec_b{width}"));
            }
        }
    }
}

fn shifts_and_fields(t: &mut Table, width: u32) {
    let (dst, src) = (Output::Scalar(width), integer(width, false));
    t.add(format!("s_lshl_b{width}"), Scalar, [dst, SCC], [src, B32], |[a, n]| tested(a.shift_left(n)));
    for (name, signed) in [("s_lshr_b", false), ("s_ashr_i", true)] {
        let inputs = [integer(width, signed), B32];
        t.add(format!("{name}{width}"), Scalar, [dst, SCC], inputs, move |[a, n]| tested(a.shift_right(n, signed)));
    }
    for (sign, signed) in SIGNS {
        t.add(format!("s_bfe_{sign}{width}"), Scalar, [dst, SCC], [integer(width, signed), B32], move |[a, b]| {
            tested(a.field(b, b.extract(16, 7), signed))
        });
    }
    t.add(format!("s_bfm_b{width}"), Scalar, [dst], [B32, B32], move |[count, offset]| {
        [count.zext(width).low_ones(count).shift_left(offset)]
    });
    t.add(format!("s_bitset0_b{width}"), Scalar, [dst], [B32, OLD], |[n, old]| [old & !old.constant(1).shift_left(n)]);
    t.add(format!("s_bitset1_b{width}"), Scalar, [dst], [B32, OLD], |[n, old]| [old | old.constant(1).shift_left(n)]);
    t.add(format!("s_bitcmp0_b{width}"), Scalar, [SCC], [src, B32], |[a, n]| [!a.shift_right(n, false).low(1)]);
    t.add(format!("s_bitcmp1_b{width}"), Scalar, [SCC], [src, B32], |[a, n]| [a.shift_right(n, false).low(1)]);
}

fn bit_counts(t: &mut Table, width: u32) {
    let src = [integer(width, false)];
    t.add(format!("s_bcnt0_i32_b{width}"), Scalar, [S32, SCC], src, |[a]| tested((!a).popcount().low(32)));
    t.add(format!("s_bcnt1_i32_b{width}"), Scalar, [S32, SCC], src, |[a]| tested(a.popcount().low(32)));
    t.add(format!("s_ff0_i32_b{width}"), Scalar, [S32], src, |[a]| [(!a).or_none((!a).ctz())]).until(10);
    t.add(format!("s_ff1_i32_b{width}"), Scalar, [S32], src, |[a]| [a.or_none(a.ctz())])
        .spelled(11..=LATEST, format!("s_ctz_i32_b{width}"));
    t.add(format!("s_flbit_i32_b{width}"), Scalar, [S32], src, |[a]| [a.or_none(a.clz())])
        .spelled(11..=LATEST, format!("s_clz_i32_u{width}"));
    let suffix = if width == 64 { "_i64" } else { "" };
    t.add(format!("s_flbit_i32{suffix}"), Scalar, [S32], [integer(width, true)], |[a]| [a.leading_signs()])
        .spelled(11..=LATEST, format!("s_cls_i32{suffix}"));
}

fn sums(t: &mut Table) {
    let (outputs, two, three) = ([S32, SCC], [B32, B32], [B32, B32, Input::Scc]);
    t.add("s_add_u32", Scalar, outputs, two, |[a, b]| a.add_with_carry(b, a.boolean(false)))
        .spelled(12..=LATEST, "s_add_co_u32");
    t.add("s_sub_u32", Scalar, outputs, two, |[a, b]| a.sub_with_borrow(b, a.boolean(false)))
        .spelled(12..=LATEST, "s_sub_co_u32");
    t.add("s_addc_u32", Scalar, outputs, three, |[a, b, scc]| a.add_with_carry(b, scc))
        .spelled(12..=LATEST, "s_add_co_ci_u32");
    t.add("s_subb_u32", Scalar, outputs, three, |[a, b, scc]| a.sub_with_borrow(b, scc))
        .spelled(12..=LATEST, "s_sub_co_ci_u32");
    t.add("s_add_i32", Scalar, outputs, two, |[a, b]| a.signed_add(b)).spelled(12..=LATEST, "s_add_co_i32");
    t.add("s_sub_i32", Scalar, outputs, two, |[a, b]| a.signed_sub(b)).spelled(12..=LATEST, "s_sub_co_i32");
    t.add("s_addk_i32", Scalar, outputs, [SIMM16, OLD], |[k, old]| old.signed_add(k))
        .spelled(12..=LATEST, "s_addk_co_i32");
    for count in 1..=4 {
        t.add(format!("s_lshl{count}_add_u32"), Scalar, outputs, two, move |[a, b]| {
            let [sum, carry] = a.shift_left(a.constant(count.into())).add_with_carry(b, a.boolean(false));
            [sum, carry | a.extract(32 - count, count).nonzero()]
        })
        .since(9);
    }
    t.add("s_abs_i32", Scalar, outputs, [B32], |[a]| tested(a.magnitude()));
    t.add("s_absdiff_i32", Scalar, outputs, two, |[a, b]| tested((a - b).magnitude()));
    t.add("s_add_nc_u64", Scalar, [Output::Scalar(64)], [B64, B64], |[a, b]| [a + b]).since(12);
    t.add("s_sub_nc_u64", Scalar, [Output::Scalar(64)], [B64, B64], |[a, b]| [a - b]).since(12);
}

fn products_and_extremes(t: &mut Table) {
    t.add("s_mul_i32", Scalar, [S32], [B32, B32], |[a, b]| [a * b]);
    t.add("s_mulk_i32", Scalar, [S32], [SIMM16, OLD], |[k, old]| [old * k]);
    t.add("s_mul_u64", Scalar, [Output::Scalar(64)], [B64, B64], |[a, b]| [a * b]).since(12);
    for (sign, signed) in SIGNS {
        t.add(format!("s_mul_hi_{sign}32"), Scalar, [S32], [B32, B32], move |[a, b]| {
            [a.wide_mul(b, signed).extract(32, 32)]
        })
        .since(9);
        t.add(format!("s_min_{sign}32"), Scalar, [S32, SCC], [B32, B32], move |[a, b]| {
            [a.least(b, signed), a.less(b, signed)]
        });
        t.add(format!("s_max_{sign}32"), Scalar, [S32, SCC], [B32, B32], move |[a, b]| {
            let tie = a.equals(b);
            let on_tie = tie.unconfirmed("SCC after s_max of equal operands", Spread::Uniform);
            [a.greatest(b, signed), tie.ite(on_tie, b.less(a, signed))]
        });
    }
}

fn halves(t: &mut Table) {
    t.add("s_movk_i32", Scalar, [S32], [SIMM16], |[k]| [k]);
    t.add("s_cmovk_i32", Scalar, [S32], [SIMM16, Input::Scc, OLD], |[k, scc, old]| [scc.ite(k, old)]);
    for width in [8, 16] {
        t.add(format!("s_sext_i32_i{width}"), Scalar, [S32], [B32], move |[a]| [a.low(width).sext(32)]);
    }
    for (halves, first, second, since) in [("ll", 0, 0, 9), ("lh", 0, 16, 9), ("hh", 16, 16, 9), ("hl", 16, 0, 11)] {
        t.add(format!("s_pack_{halves}_b32_b16"), Scalar, [S32], [B32, B32], move |[a, b]| {
            [b.extract(second, 16).concat(a.extract(first, 16))]
        })
        .since(since);
    }
}

fn waits(t: &mut Table) {
    t.add("s_nop", Scalar, [], [Input::Immediate { signed: false }], |[_]| []);
    t.add("s_waitcnt_depctr", Scalar, [], [Input::Counters], |[_]| []).since(10).spelled(12..=LATEST, "s_wait_alu");
    let fields = [Input::Immediate { signed: false }];
    t.add("s_waitcnt", Idle, [], fields, |[_]| []);
    t.add("s_waitcnt_vscnt", Idle, [], fields, |[_]| []).since(10).until(11);
    t.add("ds_nop", Idle, [], [], |[]| []).since(12);
    t.add("s_delay_alu", Idle, [], fields, |[_]| []).since(11);
    for counter in "loadcnt storecnt samplecnt bvhcnt expcnt dscnt kmcnt loadcnt_dscnt storecnt_dscnt".split(' ') {
        t.add(format!("s_wait_{counter}"), Idle, [], fields, |[_]| []).since(12);
    }
}
