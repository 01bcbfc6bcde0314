//! Compares and class tests, scalar and vector.

use super::{Bits, Clamp, Feature, Format, Input, Kind, LATEST, NARROW, Opcode, Output, SHORT, SIGNS, Table, integer};
use crate::term::FloatOrder;

/// The predicates, each at the number of its [`FloatOrder`]. The first eight serve integers too.
const PREDICATES: [&str; 16] =
    ["f", "eq", "gt", "ge", "lt", "le", "lg", "o", "u", "nlg", "nle", "nlt", "nge", "ngt", "neq", "tru"];

pub fn describe(table: &mut Table) {
    for width in [16, 32, 64] {
        for orders in 0..16 {
            float_compares(table, width, orders);
        }
        for (orders, (sign, signed)) in itertools::iproduct!(0..8, SIGNS) {
            integer_compares(table, width, orders, sign, signed);
        }
        let classes = if width == 16 { NARROW } else { integer(32, false) };
        let inputs = [Input::Data(Kind::Float, width), classes];
        vector_compares(table, &format!("class_f{width}"), inputs, |a, classes| a.float_class(classes), |_, _| {});
    }
}

/// The orders that hold with the operands swapped.
fn mirrored(orders: u8) -> u8 {
    let unequal = FloatOrder::LESS | FloatOrder::GREATER;
    if (orders & unequal).count_ones() == 1 { orders ^ unequal } else { orders }
}

fn integer_test<'a>(orders: u8, signed: bool, a: Bits<'a>, b: Bits<'a>) -> Bits<'a> {
    match orders {
        0 => a.boolean(false),
        FloatOrder::EQUAL => a.equals(b),
        FloatOrder::GREATER => b.less(a, signed),
        FloatOrder::LESS => a.less(b, signed),
        _ => !integer_test(orders ^ 7, signed, a, b),
    }
}

fn integer_compares(t: &mut Table, width: u32, orders: u8, sign: char, signed: bool) {
    let vector_name = |orders: u8| match PREDICATES[usize::from(orders)] {
        "lg" => format!("ne_{sign}{width}"),
        "o" => format!("t_{sign}{width}"),
        predicate => format!("{predicate}_{sign}{width}"),
    };
    let (source, constant) = (integer(width, signed), orders == 0 || orders == 7);
    vector_compares(
        t,
        &vector_name(orders),
        [source; 2],
        move |a, b| integer_test(orders, signed, a, b),
        |entry, stem| {
            entry.reverses(format!("{stem}_{}", vector_name(mirrored(orders))));
            if constant {
                entry.until((*entry.generations.end()).min(if width == 16 { 9 } else { 11 }));
            }
        },
    );

    let name = format!("{}_{sign}{width}", PREDICATES[usize::from(orders)]);
    let mut scalar = |stem: &str, inputs: [Input; 2], generations| {
        let entry = t.add(format!("{stem}_{name}"), Format::Scalar, [Output::Scc], inputs, move |[a, b]| {
            [integer_test(orders, signed, a, b)]
        });
        entry.generations = generations;
    };
    if width == 32 && !constant {
        scalar("s_cmp", [source; 2], 0..=LATEST);
        scalar("s_cmpk", [source, Input::Immediate { signed }], 0..=11);
    } else if name == "eq_u64" || name == "lg_u64" {
        scalar("s_cmp", [source; 2], 8..=LATEST);
    }
}

fn float_compares(t: &mut Table, width: u32, orders: u8) {
    let name = |orders: u8| format!("{}_f{width}", PREDICATES[usize::from(orders)]);
    let (inputs, constant) = ([Input::Data(Kind::Float, width); 2], orders == 0 || orders == 15);
    vector_compares(
        t,
        &name(orders),
        inputs,
        move |a, b| a.float_compare(FloatOrder(orders), b),
        |entry, stem| {
            entry.reverses(format!("{stem}_{}", name(mirrored(orders)))).clamp(Clamp::Ignored);
            if constant {
                entry.until((*entry.generations.end()).min(11));
            }
            if orders == 15 {
                entry.spelled(11..=11, format!("{stem}_t_f{width}"));
            }
        },
    );
    if width < 64 && !constant {
        t.add(format!("s_cmp_{}", name(orders)), Format::Scalar, [Output::Scc], inputs, move |[a, b]| {
            [a.float_compare(FloatOrder(orders), b)]
        })
        .needs(Feature::ScalarFloats);
    }
}

/// Adds `v_cmp_NAME` and `v_cmpx_NAME`, and lets `finish` see each with its stem.
fn vector_compares(
    t: &mut Table,
    name: &str,
    inputs: [Input; 2],
    test: impl for<'a> Fn(Bits<'a>, Bits<'a>) -> Bits<'a> + Copy + Send + Sync + 'static,
    finish: impl Fn(&mut Opcode, &str),
) {
    let since = if matches!(inputs[0], Input::Data(_, 16)) { 8 } else { 7 };
    let cost = if matches!(inputs[0], Input::Data(_, 64)) { "compare64" } else { "valu" };
    let plain = t.add(format!("v_cmp_{name}"), SHORT, [Output::Mask], inputs, move |[a, b]| [test(a, b)]);
    finish(plain.since(since).costs(cost), "v_cmp");
    let outputs = [Output::Mask, Output::ExecMask];
    let both = t.add(format!("v_cmpx_{name}"), SHORT, outputs, inputs, move |[a, b]| [test(a, b); 2]);
    finish(both.since(since).until(9).costs(cost), "v_cmpx");
    let exec_only = t.add(format!("v_cmpx_{name}"), SHORT, [Output::ExecMask], inputs, move |[a, b]| [test(a, b)]);
    finish(exec_only.since(10).costs(cost), "v_cmpx");
}
