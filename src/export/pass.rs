//! `llvm-pass`: the rules as a table, in one C++ file with the engine that applies them.

use itertools::Itertools;

use super::algebra::name;
use super::cost::CostModel;
use super::text::fill;
use super::{Backend, Combine, File};
use crate::rule::Operator::{self, *};
use crate::rule::{Expr, Family, MAX_VARIABLES, Variable};
use crate::target::Target;

/// What the engine knows, with the intrinsic where that is the whole meaning.
#[rustfmt::skip]
const OPERATORS: [(Operator, &str); 31] = [
    (Not, ""), (And, ""), (Or, ""), (Xor, ""), (Sum, ""), (Diff, ""), (Mul, ""), (Shl, ""), (Lshr, ""), (Ashr, ""),
    (Select, ""), (BoolNot, ""), (BoolAnd, ""), (BoolXor, ""), (Eq, ""), (Carry, ""), (Borrow, ""), (SignedBorrow, ""),
    (Funnel, "fshr"), (UMin, "umin"), (UMax, "umax"), (SMin, "smin"), (SMax, "smax"), (UAddSat, "uadd_sat"),
    (USubSat, "usub_sat"), (SAddSat, "sadd_sat"), (SSubSat, "ssub_sat"), (Popcount, "ctpop"), (Clz, "ctlz"),
    (Ctz, "cttz"), (Reverse, "bitreverse"),
];

const ENGINE: [&str; 4] = [
    include_str!("templates/graph.cpp"),
    include_str!("templates/split.cpp"),
    include_str!("templates/write.cpp"),
    include_str!("templates/judge.cpp"),
];

pub struct Pass<'a> {
    pub target: Target,
    pub model: &'a CostModel,
}

impl Backend for Pass<'_> {
    fn tests_carries(&self) -> bool {
        true
    }

    fn express(&self, rule: &Combine) -> Result<Vec<String>, String> {
        // The engine keeps a Boolean and its negation together, so `a or b` is found as its `and`.
        let negates = rule.left.op == BoolNot;
        let sides = [&rule.left, &rule.right]
            .map(|side| if negates { Expr::new(BoolNot, [side.clone()]) } else { side.clone() });
        let parts: Vec<String> =
            sides.iter().chain(&rule.conditions).map(|side| pattern(side, &rule.variables)).try_collect()?;
        Ok(vec![format!("{}    \"{}\",\n", rule.comment("    //"), parts.join(" "))])
    }

    fn files(&self, rules: &[(&Combine, Vec<String>)]) -> Vec<File> {
        let best_first = rules
            .iter()
            .sorted_by_key(|(rule, _)| (!rule.right.args.is_empty(), rule.after as i32 - rule.before as i32));
        let shapes = self.model.shapes.iter().filter_map(|shape| pattern(&shape.expr, &shape.variables).ok());
        let operator = |&(op, intrinsic): &(Operator, &str)| {
            let (arity, cost) = (op.operands().len(), self.model.operator(op));
            let intrinsic = if intrinsic.is_empty() { "not_intrinsic" } else { intrinsic };
            format!("    {{\"{op:?}\", {arity}, {}, {cost}, Intrinsic::{intrinsic}}},", op.commutes())
        };
        let tables = fill(
            include_str!("templates/tables.cpp"),
            &[
                ("NVPTX", &(Family::of(self.target) == Family::Ptx).to_string()),
                ("LOOKUP", &self.model.has_truth_tables.to_string()),
                ("VARIABLES", &MAX_VARIABLES.to_string()),
                (
                    "NAMES",
                    &OPERATORS
                        .chunks(8)
                        .map(|row| row.iter().map(|(op, _)| format!("{op:?}")).join(", "))
                        .join(",\n  "),
                ),
                ("OPERATORS", &OPERATORS.iter().map(operator).join("\n")),
                ("SHAPES", &shapes.map(|shape| format!("    \"{shape}\",")).join("\n")),
                ("RULES", &best_first.map(|(_, text)| &text[0]).join("")),
            ],
        );
        let values = [("TARGET", self.target.name()), ("TABLES", &tables), ("ENGINE", &ENGINE.join("\n"))];
        vec![File::new("LanefoldPass.cpp", fill(include_str!("templates/pass.cpp"), &values))]
    }
}

/// The text that `Pattern::read` in `graph.cpp` takes.
fn pattern(expr: &Expr, scope: &[Variable]) -> Result<String, String> {
    Ok(match expr.op {
        Var(index, _) => format!("{}{index}", if scope[usize::from(index)].constant { '#' } else { '$' }),
        Word(value @ 0..256) => value.to_string(),
        Word(value) => format!("{value:#x}"),
        Bool(value) => value.to_string(),
        op if OPERATORS.iter().all(|(known, _)| *known != op) => {
            return Err(format!("the pass has no operator `{}`", name(op)));
        }
        op => {
            let args: Vec<String> = expr.args.iter().map(|arg| pattern(arg, scope)).try_collect()?;
            format!("({op:?} {})", args.join(" "))
        }
    })
}
