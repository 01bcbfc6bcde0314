//! Finds cost regressions against an earlier run. It reads only lanefold's own cost model, so neither
//! times nor outside tools have a say.

use std::collections::{HashMap, HashSet};

use super::counts::Count;
use super::results::{Estimate, Results, Row};
use super::{Counts, Plan};

#[derive(Debug, Default)]
pub struct Comparison {
    /// How many functions that were proven before were looked for again.
    pub compared: usize,
    pub regressions: Vec<String>,
    pub improvements: usize,
}

pub fn compare(old: &Counts, new: &Results, plan: &Plan) -> Comparison {
    fn file(row: &Row) -> (&str, &str, &str) {
        (&row.suite, &row.family, &row.target)
    }
    fn old_file(count: &Count) -> (&str, &str, &str) {
        (&count.suite, &count.family, &count.target)
    }
    let rows: HashMap<_, &Row> = new.functions.iter().map(|row| ((file(row), &row.name), row)).collect();
    let files: HashSet<_> = new.functions.iter().map(file).collect();
    let mut comparison = Comparison::default();
    for earlier in old.functions.iter().filter(|row| files.contains(&old_file(row)) && plan.wants(&row.name)) {
        let Some(before) = earlier.estimate else { continue };
        comparison.compared += 1;
        let change = match rows.get(&(old_file(earlier), &earlier.name)) {
            None => "is gone".to_owned(),
            Some(Row { estimate: None, verdict, .. }) => format!("was proven, and is now {verdict}"),
            Some(Row { estimate: Some(after), .. }) if is_worse(after, &before) => format!(
                "went from {} instructions and cost {} to {} and {}",
                before.instructions, before.cost, after.instructions, after.cost
            ),
            Some(row) => {
                comparison.improvements += usize::from(row.estimate != Some(before));
                continue;
            }
        };
        comparison.regressions.push(format!("{:?} of {} on {} {change}", earlier.name, earlier.family, earlier.target));
    }
    comparison
}

fn is_worse(after: &Estimate, before: &Estimate) -> bool {
    after.instructions > before.instructions || after.cost > before.cost
}
