//! Terms in Z3's theory of bit-vectors. Proofs trust this.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use z3::ast::{Ast, BV, Bool, forall_const};

use super::{Answer, Budget, Model, solver};
use crate::term::{Node, Op, Term, Terms};

/// The size of 32 multipliers of 64 bits. Z3 counts no work while it builds them, and more take gigabytes.
const MOST_ARRAY_CELLS: u64 = 32 * 64 * 64;
/// The bits of 2,048 adders of words, which take about a gigabyte. A larger budget allows more.
const MOST_ADDER_BITS: u64 = 2048 * 32;

/// Looks for values that make `goal` true whatever the `bound` variables hold.
pub fn solve(terms: &Terms, goal: Term, bound: &[Term], work: u32) -> Answer<Model> {
    if terms.is_zero(goal) {
        return Answer::Impossible;
    }
    if is_too_large(terms, goal, work) {
        return Answer::Undecided;
    }
    solver::in_fresh_context(|| {
        let (formula, variables) = encode(terms, goal, bound);
        let solver = solver::for_logic(logic(bound));
        solver.assert(formula);
        solver::check(&solver, work, |model| {
            Model(variables.iter().filter_map(|(term, ast)| Some((*term, model.eval(ast, true)?.as_u64()?))).collect())
        })
    })
}

fn is_too_large(terms: &Terms, goal: Term, work: u32) -> bool {
    let cone = terms.cone([goal]);
    let nodes = cone.iter().map(|&term| terms.node(term));
    let adders = nodes.filter(|node| matches!(node.op, Op::Add | Op::Sub | Op::Ult | Op::Slt));
    let adder_bits: u64 = adders.map(|node| u64::from(terms.width(node.args[0]))).sum();
    array_cells(terms, &cone) > MOST_ARRAY_CELLS
        || adder_bits > MOST_ADDER_BITS * u64::from(work / Budget::default().work).max(1)
}

/// The size of the multipliers and dividers in `cone`.
pub fn array_cells(terms: &Terms, cone: &[Term]) -> u64 {
    let nodes = cone.iter().map(|&term| terms.node(term));
    let arrays = nodes.filter(|node| matches!(node.op, Op::Mul | Op::UDiv | Op::URem));
    arrays.map(|node| u64::from(node.width).pow(2)).sum()
}

fn logic(bound: &[Term]) -> &'static str {
    if bound.is_empty() { "QF_BV" } else { "BV" }
}

/// The formula and its free variables.
fn encode(terms: &Terms, goal: Term, bound: &[Term]) -> (Bool, Vec<(Term, BV)>) {
    let mut encoded: FxHashMap<Term, BV> = FxHashMap::default();
    let mut variables = Vec::new();
    for term in terms.cone([goal]) {
        let node = terms.node(term);
        let ast = if let Some(variable) = terms.as_variable(term) {
            let name = variable.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            let ast = BV::new_const(format!("_{name}.{}", term.index()), node.width);
            variables.push((term, ast.clone()));
            ast
        } else {
            operation(node, &node.args.iter().map(|arg| &encoded[arg]).collect_vec())
        };
        encoded.insert(term, ast);
    }
    let (bound, free): (Vec<_>, Vec<_>) = variables.into_iter().partition(|(term, _)| bound.contains(term));
    let bound = bound.iter().map(|(_, ast)| ast as &dyn Ast).collect_vec();
    let formula = is_set(&encoded[&goal]);
    (if bound.is_empty() { formula } else { forall_const(&bound, &[], &formula) }, free)
}

fn is_set(bit: &BV) -> Bool {
    bit.eq(BV::from_u64(1, 1))
}

fn operation(node: &Node, args: &[&BV]) -> BV {
    let width = node.width;
    let number = |value: u32| BV::from_u64(value.into(), width);
    let from_bool = |condition: Bool| condition.ite(&number(1), &number(0));
    let bits = || (0..width).map(|position| args[0].extract(position, position));
    let zeros_before_one = |from_far_end: Vec<BV>| {
        let counts = from_far_end.iter().zip((0..width).rev());
        counts.fold(number(width), |further, (bit, count)| is_set(bit).ite(&number(count), &further))
    };
    match &node.op {
        Op::Const(value) => BV::from_str(width, &value.to_string()).expect("a decimal number is a numeral"),
        Op::Not => args[0].bvnot(),
        Op::And => args[0].bvand(args[1]),
        Op::Or => args[0].bvor(args[1]),
        Op::Xor => args[0].bvxor(args[1]),
        Op::Add => args[0].bvadd(args[1]),
        Op::Sub => args[0].bvsub(args[1]),
        Op::Mul => args[0].bvmul(args[1]),
        Op::UDiv => args[0].bvudiv(args[1]),
        Op::URem => args[0].bvurem(args[1]),
        Op::Shl => args[0].bvshl(args[1]),
        Op::Lshr => args[0].bvlshr(args[1]),
        Op::Ashr => args[0].bvashr(args[1]),
        Op::Eq => from_bool(args[0].eq(args[1])),
        Op::Ult => from_bool(args[0].bvult(args[1])),
        Op::Slt => from_bool(args[0].bvslt(args[1])),
        Op::Ite => is_set(args[0]).ite(args[1], args[2]),
        Op::Extract(low) => args[0].extract(low + width - 1, *low),
        Op::Concat => args[0].concat(args[1]),
        Op::Sext => args[0].sign_ext(width - args[0].get_size()),
        Op::Popcount => {
            let enough = width.ilog2() + 1;
            let count = bits().map(|bit| bit.zero_ext(enough - 1)).tree_reduce(|left, right| left.bvadd(right));
            count.expect("a term has bits").zero_ext(width - enough)
        }
        Op::Clz => zeros_before_one(bits().collect()),
        Op::Ctz => zeros_before_one(bits().rev().collect()),
        Op::Reverse => bits().tree_reduce(|high, low| high.concat(low)).expect("a term has bits"),
        Op::Var(_) | Op::LaneId | Op::LaneBit | Op::Ballot | Op::ReadLane | Op::FloatCompare(_) | Op::FloatClass(_) => {
            unreachable!("{:?} does not outlast the removal of lanes", node.op)
        }
    }
}
