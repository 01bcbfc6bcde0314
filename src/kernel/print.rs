//! A kernel as text, for people who follow the stages.

use std::fmt;

use itertools::Itertools;

use super::{Action, Kernel, ValueId};

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names =
            |values: &[ValueId]| values.iter().map(|it| format!("{}#{}", self.values[it.0].name, it.0)).join(", ");
        for (number, block) in self.blocks.iter().enumerate() {
            writeln!(f, "block {number}, then {:?}", block.successors)?;
            for step in &self.steps[block.steps.clone()] {
                let kind = match &step.action {
                    Action::Given(_) => "given".to_owned(),
                    Action::Phi(from) => format!("phi {from:?}"),
                    Action::Compute(_) => "compute".to_owned(),
                    Action::Assume => "assume".to_owned(),
                    Action::Event(event) => format!("event {:?}", event.reach),
                };
                writeln!(
                    f,
                    "{:6} | {} <- {kind} `{}` ({})",
                    step.line,
                    names(&step.results),
                    step.text,
                    names(&step.uses)
                )?;
            }
        }
        Ok(())
    }
}
