//! A formula without lanes as SMT-LIB text, with one line for each term.

use itertools::Itertools;

use crate::term::{Op, Term, Terms};

/// A script that is satisfiable if some values make `goal` true whatever the `bound` variables hold.
pub fn script(terms: &Terms, goal: Term, bound: &[Term]) -> String {
    let (variables, others): (Vec<Term>, Vec<Term>) =
        terms.cone([goal]).into_iter().partition(|&term| terms.as_variable(term).is_some());
    let (bound, free): (Vec<Term>, Vec<Term>) = variables.into_iter().partition(|term| bound.contains(term));
    let typed = |&term: &Term| format!("{} (_ BitVec {})", name(terms, term), terms.width(term));
    let mut text = format!("(set-logic {})\n", if bound.is_empty() { "QF_BV" } else { "BV" });
    text.extend(free.iter().map(|term| format!("(declare-const {})\n", typed(term))));
    text += "(assert\n";
    if !bound.is_empty() {
        text += &format!("(forall (({}))\n", bound.iter().map(typed).join(") ("));
    }
    let named = others.into_iter().filter(|&term| terms.as_constant(term).is_none()).collect_vec();
    text.extend(named.iter().map(|&term| format!("(let (({} {}))\n", name(terms, term), definition(terms, term))));
    let closing = ")".repeat(named.len() + usize::from(!bound.is_empty()));
    text + &format!("(= {} #b1){closing})\n(check-sat)\n", name(terms, goal))
}

fn name(terms: &Terms, term: Term) -> String {
    match (terms.as_constant(term), terms.as_variable(term)) {
        (Some(value), _) => format!("(_ bv{value} {})", terms.width(term)),
        (_, Some(variable)) => {
            format!("_{}.{}", variable.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"), term.index())
        }
        _ => format!("t{}", term.index()),
    }
}

fn definition(terms: &Terms, term: Term) -> String {
    let node = terms.node(term);
    let (width, args) = (node.width, node.args.iter().map(|&arg| name(terms, arg)).collect_vec());
    let apply = |function: &str| format!("({function} {})", args.join(" "));
    let test = |predicate: &str| format!("(ite {} #b1 #b0)", apply(predicate));
    let bits = || (0..width).map(|at| format!("((_ extract {at} {at}) {})", args[0]));
    let zeros_before_one = |from_far_end: Vec<String>| {
        from_far_end.iter().zip((0..width).rev()).fold(format!("(_ bv{width} {width})"), |further, (bit, count)| {
            format!("(ite (= {bit} #b1) (_ bv{count} {width}) {further})")
        })
    };
    match node.op {
        Op::Not => apply("bvnot"),
        Op::And => apply("bvand"),
        Op::Or => apply("bvor"),
        Op::Xor => apply("bvxor"),
        Op::Add => apply("bvadd"),
        Op::Sub => apply("bvsub"),
        Op::Mul => apply("bvmul"),
        Op::UDiv => apply("bvudiv"),
        Op::URem => apply("bvurem"),
        Op::Shl => apply("bvshl"),
        Op::Lshr => apply("bvlshr"),
        Op::Ashr => apply("bvashr"),
        Op::Eq => test("="),
        Op::Ult => test("bvult"),
        Op::Slt => test("bvslt"),
        Op::Ite => format!("(ite (= {} #b1) {} {})", args[0], args[1], args[2]),
        Op::Extract(low) => apply(&format!("(_ extract {} {low})", low + width - 1)),
        Op::Concat => apply("concat"),
        Op::Sext => apply(&format!("(_ sign_extend {})", width - terms.width(node.args[0]))),
        Op::Popcount => {
            let enough = width.ilog2() + 1;
            let ones = bits().map(|bit| format!("((_ zero_extend {}) {bit})", enough - 1));
            let count = ones.tree_reduce(|left, right| format!("(bvadd {left} {right})")).expect("a term has bits");
            format!("((_ zero_extend {}) {count})", width - enough)
        }
        Op::Clz => zeros_before_one(bits().collect()),
        Op::Ctz => zeros_before_one(bits().rev().collect()),
        Op::Reverse => bits().tree_reduce(|high, low| format!("(concat {high} {low})")).expect("a term has bits"),
        Op::Const(_) | Op::Var(_) => name(terms, term),
        Op::LaneId | Op::LaneBit | Op::Ballot | Op::ReadLane | Op::FloatCompare(_) | Op::FloatClass(_) => {
            unreachable!("{:?} does not outlast the removal of lanes", node.op)
        }
    }
}
