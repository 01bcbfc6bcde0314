//! Left sides as the SelectionDAG holds them when instructions are selected.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::records::Code;
use crate::export::algebra::{Pattern, as_compilers_spell, carry_in, is_compare, is_constant, negated};
use crate::export::cost::CostModel;
use crate::export::dialect::{Dialect, Entry, Spelling};
use crate::rule::{Expr, Family, Operator, Rewrite, Sort, Variable};

/// The most forms of one left side.
const MAX_FORMS: usize = 32;
/// How the nodes with a sum and a carry start. AMDGPU has them for i32, and selects them in C++.
const ADDER: &str = "lanefold_u";
const CARRY_TEST: &str = "lanefold_uaddo ?a, ?b";
/// A select of Booleans, which llc widens.
pub const BOOLEAN_SELECT: &str = "lanefold_select_i1";

/// What the DAG combiner rewrites into the same kinds of operators, so that llc's code does not give it away.
const COMBINED: [&str; 6] = [
    "(sub ?a ?a)",
    "(sub ?a (not ?b))",
    "(sub (sub ?k:const ?a) ?b)",
    "(add (add ?a ?k:const) ?b)",
    "(not (neg ?a))",
    "(ne (and ?a 0x80000000) 0)",
];

pub struct Nodes {
    pub width: u32,
    combined: [Pattern; 6],
    dialect: Dialect,
}

pub struct Source {
    pub width: u32,
    /// DAGs over `$src0` and up. TableGen adds the commuted ones.
    pub forms: Vec<String>,
    /// The instructions for it if no two nodes fuse.
    pub length: u32,
    /// The variables that a form names only once.
    pub named_once: Vec<usize>,
}

/// One form of a left side.
struct LeftSide<'a> {
    nodes: &'a Nodes,
    root: &'a Spelling<'a>,
    steps: Vec<(&'a Spelling<'a>, &'a Entry)>,
}

impl Nodes {
    pub fn new(family: Family, width: u32) -> Self {
        let mut dialect = Dialect::new("DAG node", include_str!("../dialects/dag.txt"))
            .commuting_all_but(&["set", "lanefold_uaddo_carry"]);
        let has_adders = family == Family::Gcn && width == 32;
        dialect.entries.retain(|entry| has_adders || !entry.columns[0].starts_with(ADDER));
        dialect.entries.retain(|entry| entry.columns.get(1).is_none_or(|only| *only == family.to_string()));
        Nodes { width, dialect, combined: COMBINED.map(Pattern::new) }
    }

    /// The left side of a rule whose right side is `code`.
    pub fn source(&self, rule: &Rewrite, code: &Code, model: &CostModel) -> Result<Source, String> {
        let lefts = polarities(&rule.left)
            .into_iter()
            .map(|left| self.dialect.all(&as_compilers_spell(&left), &rule.variables));
        let (spellings, failures): (Vec<_>, Vec<String>) = lefts.partition_result();
        let forms = spellings.iter().flatten().map(|root| LeftSide { nodes: self, root, steps: root.steps() });
        let forms = forms.filter(|form| form.has_strict_bounds(&rule.variables)).take(MAX_FORMS).collect_vec();
        let Some(first) = forms.first() else {
            return Err(failures.into_iter().next().unwrap_or("llc makes its compare with a constant strict".into()));
        };
        first.require_reachable(&rule.variables)?;
        let text = |form: &LeftSide| Ok(form.text(form.root, &form.guarded(rule, code, model)?));
        let texts: Vec<String> = forms.iter().map(text).collect::<Result<_, String>>()?;
        let is_single = |index: &usize| {
            texts[0].split([' ', ',', ')']).filter(|word| **word == format!("$src{index}")).count() == 1
        };
        Ok(Source {
            width: self.width,
            length: first.steps.iter().map(|(step, _)| first.weight(step)).sum(),
            named_once: (0..rule.variables.len()).filter(is_single).collect(),
            forms: texts.into_iter().unique().collect(),
        })
    }
}

/// `expr` with each choice of turning its selects round, which inverts their compares.
fn polarities(expr: &Expr) -> Vec<Expr> {
    if expr.args.is_empty() {
        return vec![expr.clone()];
    }
    let forms = |args: Vec<Expr>| {
        let turned = match &args[..] {
            [test, one, other] if expr.op == Operator::Select && !is_extension(expr) => {
                let is_test = is_compare(test) || is_compare(&negated(test));
                is_test.then(|| Expr::new(expr.op, [negated(test), other.clone(), one.clone()]))
            }
            _ => None,
        };
        std::iter::once(Expr::new(expr.op, args)).chain(turned)
    };
    expr.args.iter().map(polarities).multi_cartesian_product().flat_map(forms).take(MAX_FORMS).collect()
}

pub fn is_extension(expr: &Expr) -> bool {
    use Operator::*;
    expr.op == Select && matches!((expr.args[1].op, expr.args[2].op), (Word(1 | u32::MAX), Word(0)))
}

impl<'a> LeftSide<'a> {
    /// The node's line of the dialect. A sum whose carry is tested has become one node with it.
    fn node(&self, step: &Spelling) -> &'static str {
        if self.is_tested(step) { CARRY_TEST } else { step.entry.map_or("", |entry| entry.columns[0]) }
    }

    fn is_tested(&self, step: &Spelling) -> bool {
        let tests_carry = |(test, entry): &(&Spelling, &Entry)| {
            entry.columns[0].starts_with(ADDER) && test.value.op == Operator::Borrow && test.value.args[0] == step.value
        };
        self.steps.iter().any(tests_carry)
    }

    /// Fails if llc is known never to offer this form to a pattern.
    fn require_reachable(&self, scope: &[Variable]) -> Result<(), String> {
        for (step, entry) in &self.steps {
            let is_spelled_already = self.node(step).starts_with(ADDER) && entry.meaning.expr.op == Operator::Not;
            let is_combined = |shape: &Pattern| !shape.matches(&step.value, scope, false).is_empty();
            if let Some(index) = self.nodes.combined.iter().position(is_combined).filter(|_| !is_spelled_already) {
                return Err(format!("llc rewrites {} before selection", COMBINED[index]));
            }
            if entry.columns[0] == CARRY_TEST && step.operands.iter().any(|operand| is_extension(&operand.value)) {
                return Err("it tests the carry of a sum with a Boolean, which llc holds in several ways".into());
            }
        }
        if self.node(self.root).starts_with(ADDER) {
            return Err("it ends in an add with carry, which llc selects in C++ before it tries any pattern".into());
        }
        Ok(())
    }

    fn has_strict_bounds(&self, scope: &[Variable]) -> bool {
        !self.steps.iter().any(|(step, _)| {
            let is_loose = ["setuge", "setule", "setge", "setle"].iter().any(|node| self.node(step).starts_with(node));
            is_loose && step.operands.iter().any(|operand| is_constant(&operand.value, scope))
        })
    }

    /// The instructions for one node.
    fn weight(&self, step: &Spelling) -> u32 {
        match step.value.sort() {
            _ if self.node(step).starts_with(BOOLEAN_SELECT) => 3,
            Sort::Bool => u32::from(!self.node(step).starts_with(ADDER)),
            Sort::Word if is_extension(&step.value) => 1,
            Sort::Word => self.nodes.width / 32,
        }
    }

    /// Each read of `value`, by its reader.
    fn readers<'f>(&'f self, value: &'f Expr) -> impl Iterator<Item = &'a Expr> + 'f {
        let reads = self.steps.iter().flat_map(|&(step, _)| step.operands.iter().map(move |operand| (step, operand)));
        reads.filter(move |(_, operand)| operand.value == *value).map(|(step, _)| &step.value)
    }

    /// The nodes that nothing outside the match may read. Going down from the root, there are as few
    /// as outweigh the new code, so that a carry still matches while other code reads its sum.
    fn guarded(&self, rule: &Rewrite, code: &Code, model: &CostModel) -> Result<Vec<&'a Expr>, String> {
        let needed = code.length() + code.moves();
        let (mut dying, mut level) = (vec![&self.root.value], Vec::new());
        while self.least_length(&dying, rule, model) <= needed {
            if level.is_empty() {
                let steps = self.steps.iter().map(|&(step, _)| step).filter(|step| !self.node(step).starts_with(ADDER));
                let is_next =
                    |value: &&Expr| !dying.contains(value) && self.readers(value).all(|reader| dying.contains(&reader));
                level = steps.map(|step| &step.value).filter(is_next).collect();
            }
            let Some(next) = level.pop() else { break };
            dying.push(next);
        }
        if self.least_length(&dying, rule, model) < needed {
            return Err("it would be longer where other code reads one of its values".to_owned());
        }
        // llc merges an instruction that the new code repeats.
        let is_repeated = |value: &Expr| {
            let is_plain = self.nodes.width == 32 && carry_in(value).is_none();
            let as_limb = crate::export::widen::limbs(value, 32).unwrap_or_default();
            is_plain && code.steps().iter().any(|(step, _)| as_limb.contains(&step.value))
        };
        Ok(dying.into_iter().skip(1).filter(|value| !is_repeated(value)).collect())
    }

    /// The fewest instructions that llc could make of these nodes, given all others.
    fn least_length(&self, nodes: &[&Expr], rule: &Rewrite, model: &CostModel) -> u32 {
        fn cut(expr: &Expr, given: &[&Expr], first: usize) -> Expr {
            match given.iter().position(|&value| value == expr) {
                Some(index) => Expr::variable(first + index, expr.sort()),
                None => Expr::new(expr.op, expr.args.iter().map(|arg| cut(arg, given, first)).collect_vec()),
            }
        }
        let given = self.steps.iter().map(|(step, _)| &step.value).filter(|value| !nodes.contains(value)).collect_vec();
        let more = given.iter().map(|value| Variable::new("", value.sort()));
        let scope = rule.variables.iter().cloned().chain(more).collect_vec();
        let low_words =
            model.instructions(&cut(&self.root.value, &given, rule.variables.len()), &scope, &mut FxHashSet::default());
        let is_pair = |value: &&&Expr| self.nodes.width == 64 && value.sort() == Sort::Word && !is_extension(value);
        low_words + nodes.iter().filter(is_pair).count() as u32
    }

    fn text(&self, part: &Spelling, guarded: &[&Expr]) -> String {
        let ty = ir_type(part.value.sort(), self.nodes.width);
        let Some(entry) = part.entry else {
            return match part.value.as_variable() {
                Some(index) => format!("$src{index}"),
                None => format!("({ty} {})", part.value.op.as_constant().unwrap_or(0) as i32),
            };
        };
        let text = entry.fill(0, &part.operands.iter().map(|operand| self.text(operand, guarded)).collect_vec());
        let (operands, (node, slots)) =
            (text.split_once(' ').unwrap_or_default().1, self.node(part).split_once(' ').unwrap_or_default());
        if !guarded.contains(&&part.value) {
            return format!("({ty} ({node} {operands}))");
        }
        let (arity, uses) = (slots.split(',').count(), self.readers(&part.value).count());
        format!("({ty} (LanefoldUses{arity}<{node}, {uses}> {operands}))")
    }
}

pub fn ir_type(sort: Sort, width: u32) -> String {
    format!("i{}", if sort == Sort::Bool { 1 } else { width })
}
