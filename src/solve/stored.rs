//! Offers as the cache holds them.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Choice, Draft, Offer};
use crate::emit::Assembly;
use crate::optimize::Form;
use crate::rule::Operator;
use crate::search::{Gate, Solution};

#[derive(Serialize, Deserialize)]
pub struct StoredOffer {
    choices: Vec<(StoredDraft, Form)>,
    saved: i64,
    is_sure: bool,
    extended: Option<Box<StoredOffer>>,
}

/// Of its solution it has the circuit, which is all that writing it needs.
#[derive(Serialize, Deserialize)]
struct StoredDraft {
    gates: Vec<(Operator, Vec<Gate>)>,
    outputs: Vec<Gate>,
    assembly: Option<Assembly>,
    instructions: u32,
    sees_lanes: bool,
}

impl StoredOffer {
    pub fn new(Offer { choices, saved, is_sure, extended }: &Offer) -> Self {
        let choices = choices.iter().map(|Choice { draft, form }| (StoredDraft::new(draft), *form)).collect();
        let extended = extended.as_ref().map(|offer| Box::new(StoredOffer::new(offer)));
        StoredOffer { choices, saved: *saved, is_sure: *is_sure, extended }
    }

    pub fn into_offer<'r>(self) -> Offer<'r> {
        let choice = |(draft, form): (StoredDraft, Form)| Choice { draft: Arc::new(draft.into_draft()), form };
        let (choices, extended) = (self.choices.into_iter().map(choice).collect(), self.extended);
        let extended = extended.map(|stored| Arc::new(stored.into_offer()));
        Offer { choices, saved: self.saved, is_sure: self.is_sure, extended }
    }
}

impl StoredDraft {
    fn new(Draft { solution, assembly, instructions, sees_lanes }: &Draft) -> Self {
        let circuit = &solution.circuit;
        StoredDraft {
            gates: (0..circuit.size()).map(|gate| (circuit.op(gate), circuit.args(gate).to_vec())).collect_vec(),
            outputs: solution.outputs.clone(),
            assembly: assembly.clone(),
            instructions: *instructions,
            sees_lanes: *sees_lanes,
        }
    }

    fn into_draft<'r>(self) -> Draft<'r> {
        let StoredDraft { gates, outputs, assembly, instructions, sees_lanes } = self;
        let mut solution = Solution::default();
        // The gates are distinct, so each gets its old number.
        gates.iter().for_each(|(op, args)| _ = solution.circuit.add(*op, args));
        solution.outputs = outputs;
        Draft { solution: Arc::new(solution), assembly, instructions, sees_lanes }
    }
}
