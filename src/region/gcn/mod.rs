//! Regions of AMD assembly. Exec is the same throughout each.

mod effects;

use itertools::Itertools;

use super::flow::{self, Cut};
use crate::target::gcn::{Action, File, Function, Instruction, Register, Span, Statement};

/// The most statements in a region.
const WINDOW: usize = 128;

#[derive(Clone, Debug)]
pub struct Region<'f> {
    pub function: &'f Function,
    pub statements: Vec<&'f Statement>,
    /// The registers that are read afterwards.
    pub outputs: Vec<Register>,
    pub shape: Shape,
}

/// A region apart from the numbers of its registers: its text, and which registers are outputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape(String, Vec<usize>);

impl Shape {
    /// How many statements it has.
    pub fn size(&self) -> usize {
        self.0.matches(';').count()
    }
}

/// The regions of `function`, in order.
pub fn regions(function: &Function) -> Vec<Region<'_>> {
    let is_masked = |slot| effects::register(slot).file == File::Vector;
    let cuts = flow::cuts(&effects::of(function), WINDOW, is_masked);
    cuts.into_iter().map(|cut| Region::new(function, cut)).filter(|region| region.length() > 1).collect()
}

impl<'f> Region<'f> {
    fn new(function: &'f Function, cut: Cut) -> Self {
        let statements = cut.members.iter().map(|&member| &function.statements[member]).collect_vec();
        let mut named: Vec<Register> = Vec::new();
        let mut number = |register: Register| {
            named.iter().position(|&known| known == register).unwrap_or_else(|| {
                named.push(register);
                named.len() - 1
            })
        };
        let mut text = String::new();
        for statement in &statements {
            let lower = statement.text.to_ascii_lowercase();
            for word in lower.split([' ', ',']) {
                text += &match Span::parse(word).filter(|span| span.file() != File::Exec) {
                    Some(span) => format!("{:?}{} ", span.file(), span.registers().map(&mut number).format("+")),
                    None => format!("{word} "),
                };
            }
            // Implicit operands, and those inside modifiers, are told by their numbers too.
            let spans = instructions(statement).iter().flat_map(|it| it.reads().chain(it.writes()));
            text += &format!("{};", spans.flat_map(Span::registers).map(&mut number).format(" "));
        }
        let outputs = cut.outputs.into_iter().map(|slot| (number(effects::register(slot)), effects::register(slot)));
        let (numbers, outputs) = outputs.sorted().unzip();
        Region { function, statements, outputs, shape: Shape(text, numbers) }
    }

    /// The instructions that issue together, in order.
    pub fn issues(&self) -> impl Iterator<Item = &'f [Instruction]> {
        self.statements.iter().map(|statement| instructions(statement))
    }

    /// How many instructions it has, a dual-issue pair counting two.
    pub fn length(&self) -> u32 {
        self.issues().map(|issue| issue.len() as u32).sum()
    }
}

fn instructions(statement: &Statement) -> &[Instruction] {
    match &statement.action {
        Action::Execute(instructions) => instructions,
        _ => &[],
    }
}
