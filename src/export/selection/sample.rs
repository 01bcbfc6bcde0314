//! A case as a function: its left side in IR, and the values that a patched llc should compute for it.

use itertools::Itertools;

use super::source::ir_type;
use crate::export::algebra::{NO, fold};
use crate::export::dialect::{Dialect, Spelling};
use crate::export::instance::sample_constants;
use crate::rule::{Expr, Operator, Rewrite, Sort, Variable};

/// The columns of `dialects/ir.txt`.
const INSTRUCTION: usize = 0;
const MNEMONICS: usize = 1;

pub struct Sampler(Dialect);

/// Each constant has a number. A Boolean input is a compare of two arguments, and a Boolean result picks one of two more.
pub struct Sample {
    result_type: String,
    /// The function from its parameters on.
    rest: String,
    /// A variable for each word of the arguments.
    pub words: Vec<Variable>,
    /// The words of the result by the right side.
    pub wanted: Vec<Expr>,
    /// For each instruction of the IR, the mnemonics that can compute it, set apart by spaces.
    pub mnemonics: Vec<&'static str>,
}

#[derive(Default)]
struct Arguments {
    declared: Vec<String>,
    words: Vec<Variable>,
}

impl Arguments {
    /// The name of a new argument, and its words.
    fn add(&mut self, width: u32) -> (String, Vec<Expr>) {
        let (name, first) = (format!("%x{}", self.declared.len()), self.words.len());
        self.declared.push(format!("i{width} {name}"));
        self.words
            .extend((first..).take(width as usize / 32).map(|index| Variable::new(format!("x{index}"), Sort::Word)));
        (name, (first..self.words.len()).map(|index| Expr::variable(index, Sort::Word)).collect())
    }
}

impl Sampler {
    pub fn new() -> Self {
        Sampler(Dialect::new("IR instruction", include_str!("../dialects/ir.txt")).with_constants_anywhere())
    }

    pub fn sample(&self, rule: &Rewrite, limbs: &[Expr], width: u32) -> Result<Sample, String> {
        let (numbers, mut arguments) = (sample_constants(rule)?, Arguments::default());
        let (mut lines, mut mnemonics, mut names, mut values) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (index, variable) in rule.variables.iter().enumerate() {
            let (name, words) = match variable.sort {
                sort if variable.constant => {
                    let number = Expr::leaf(Operator::constant(numbers[index], sort));
                    (literal(&number), vec![number])
                }
                Sort::Word => arguments.add(width),
                Sort::Bool => {
                    let [(one, low), (other, high)] = [32; 2].map(|width| arguments.add(width));
                    lines.push(format!("%p{index} = icmp slt i32 {one}, {other}"));
                    mnemonics.push("cmp setp");
                    (
                        format!("%p{index}"),
                        vec![Expr::new(Operator::SignedBorrow, [low, high, vec![NO.clone()]].concat())],
                    )
                }
            };
            names.push(name);
            values.extend(words.iter().cycle().take(2).cloned());
        }
        let left = self.0.left(&rule.left, &rule.variables)?;
        let name = |part: &Spelling| match (part.value.as_variable(), left.position(&part.value)) {
            (Some(index), _) => names[index].clone(),
            (_, Some(step)) => format!("%t{step}"),
            _ => literal(&part.value),
        };
        for (step, entry) in left.steps() {
            let instruction = entry.fill(INSTRUCTION, &step.operands.iter().map(name).collect_vec());
            lines.push(format!("{} = {}", name(step), instruction.replace("iN", &ir_type(Sort::Word, width))));
            mnemonics.push(entry.columns[MNEMONICS]);
        }
        let (mut result, mut wanted) =
            (name(&left), limbs.iter().map(|limb| fold(&limb.substitute(&values))).collect_vec());
        if rule.left.sort() == Sort::Bool {
            let [(one, first), (other, second)] = [32; 2].map(|width| arguments.add(width));
            lines.push(format!("%picked = select i1 {result}, i32 {one}, i32 {other}"));
            mnemonics.push("cndmask selp");
            (result, wanted) =
                ("%picked".to_owned(), vec![Expr::new(Operator::Select, [wanted, first, second].concat())]);
        }
        let result_type = ir_type(Sort::Word, 32 * wanted.len() as u32);
        let rest = format!(
            "({}) {{\n  {}\n  ret {result_type} {result}\n}}\n",
            arguments.declared.join(", "),
            lines.join("\n  ")
        );
        Ok(Sample { result_type, rest, words: arguments.words, wanted, mnemonics })
    }
}

fn literal(constant: &Expr) -> String {
    match constant.op {
        Operator::Bool(value) => value.to_string(),
        op => (op.as_constant().unwrap_or(0) as i32).to_string(),
    }
}

impl Sample {
    pub fn function(&self, name: &str) -> String {
        format!("define {} @{name}{}", self.result_type, self.rest)
    }
}
