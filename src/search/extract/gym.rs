//! A cover in the format of extraction-gym, the benchmark of e-graph extractors.
//!
//! A class there is a value in a home, and a node is an instruction that puts it there. A node has one class,
//! so an instruction with several results gets a class of its own, from which free nodes pick each result.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::cover::Demand;
use super::{Action, Candidate, Cover, View};
use crate::codegen::ONE_INSTRUCTION;

impl Cover<'_> {
    pub fn gym(&self) -> Value {
        let makers = self.first_makers();
        let class = |demand: Demand| format!("{}:{:?}", self.demands[demand].0, self.demands[demand].1);
        let result_node = |index: usize, demand: Demand| format!("{index}@{}", class(demand));
        // The format names a child class by any one of its nodes.
        let child = |&demand: &Demand| makers[demand].map(|index| result_node(index, demand));
        let mut nodes = Map::new();
        let mut add = |name: String, op: String, children: Vec<String>, class: String, cost: f64| {
            nodes.insert(name, json!({"op": op, "children": children, "eclass": class, "cost": cost}));
        };
        for (index, candidate) in self.candidates.iter().enumerate() {
            let Some(children) = candidate.inputs.iter().map(child).collect() else { continue };
            let cost = f64::from(candidate.cost) / f64::from(ONE_INSTRUCTION);
            let results = candidate.outputs.iter().enumerate().filter_map(|(at, output)| Some((at, (*output)?)));
            let results = results.unique_by(|&(_, demand)| demand).collect_vec();
            if let [(_, demand)] = results[..] {
                add(result_node(index, demand), operation(candidate), children, class(demand), cost);
                continue;
            }
            add(index.to_string(), operation(candidate), children, format!("instruction-{index}"), cost);
            for (at, demand) in results {
                add(result_node(index, demand), format!("result {at}"), vec![index.to_string()], class(demand), 0.0);
            }
        }
        let roots = self.roots.iter().map(|&(_, root)| class(root)).unique().collect_vec();
        json!({"nodes": nodes, "root_eclasses": roots})
    }

    /// For each demand that can be met at all, a candidate that meets it.
    fn first_makers(&self) -> Vec<Option<usize>> {
        let mut makers = vec![None; self.demands.len()];
        let mut waiting = (0..self.candidates.len()).collect_vec();
        loop {
            let count = waiting.len();
            waiting.retain(|&index| {
                let Candidate { inputs, outputs, .. } = &self.candidates[index];
                let is_ready = inputs.iter().all(|&input| makers[input].is_some());
                for &output in outputs.iter().flatten().filter(|_| is_ready) {
                    makers[output].get_or_insert(index);
                }
                !is_ready
            });
            if waiting.len() == count {
                return makers;
            }
        }
    }
}

fn operation(candidate: &Candidate) -> String {
    match &candidate.action {
        Action::Input(place) => format!("input {place}"),
        Action::Immediate(value) => format!("immediate {value:#x}"),
        Action::View(View::Same | View::Masked(_)) => "view".to_owned(),
        Action::View(View::Bit) => "view as a bit".to_owned(),
        Action::View(View::Ballot(word)) => format!("view as ballot word {word}"),
        Action::View(View::LaneBit) => "view as a mask".to_owned(),
        Action::Tile { tile, .. } => tile.name.clone(),
    }
}
