//! `lanefold opt --emit gym`, solved by a greedy extractor that knows nothing but the format.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use crate::Folder;

#[derive(Deserialize)]
struct Problem {
    nodes: BTreeMap<String, Node>,
    root_eclasses: Vec<String>,
}

#[derive(Deserialize)]
struct Node {
    op: String,
    children: Vec<String>,
    eclass: String,
    cost: f64,
}

/// The node that is chosen for each class.
type Choice<'p> = BTreeMap<&'p str, &'p Node>;

fn cost(choice: &Choice) -> f64 {
    choice.values().map(|node| node.cost).sum()
}

/// Gives each class the cheapest set of nodes that it finds, until none improves.
fn extract(problem: &Problem) -> Choice<'_> {
    let mut best: HashMap<&str, Choice> = HashMap::new();
    let mut improved = true;
    while std::mem::take(&mut improved) {
        for node in problem.nodes.values() {
            let below = node.children.iter().map(|child| best.get(&*problem.nodes[child].eclass));
            let Some(below) = below.collect::<Option<Vec<_>>>() else { continue };
            let mut choice: Choice = below.into_iter().flat_map(Choice::clone).collect();
            let is_acyclic = choice.insert(&node.eclass, node).is_none();
            if is_acyclic && best.get(&*node.eclass).is_none_or(|old| cost(&choice) < cost(old) - 1e-9) {
                best.insert(&node.eclass, choice);
                improved = true;
            }
        }
    }
    problem.root_eclasses.iter().flat_map(|root| best[&**root].clone()).collect()
}

#[test]
fn the_extraction_problem_has_instructions_homes_and_their_costs() {
    let folder = Folder::new();
    folder.write("f.ll", "define i256 @f(i256 %a, i256 %b) {\n  %r = add i256 %a, %b\n  ret i256 %r\n}\n");
    let run = folder.lanefold("opt f.ll --target gfx1100 --emit gym");
    let problem: Problem = serde_json::from_str(&run.expect(0, " 8 instructions").stdout).unwrap();
    let choice = extract(&problem);
    let paid: Vec<&str> = choice.values().filter(|node| node.cost > 0.0).map(|node| &*node.op).collect();
    // A greedy choice may add the lowest words twice: once for the sum, and once for the carry.
    assert!((8..=9).contains(&paid.len()) && paid.iter().all(|op| op.contains("add")), "{paid:?}");
    assert!((8.0..10.5).contains(&cost(&choice)), "{}", cost(&choice));
    assert!(choice.keys().any(|class| class.ends_with("CleanMask")));
}
