//! The table and the user's rules. They follow the built-in search, and count only where they beat it, so neither makes code longer.

use super::{Optimizer, Unproven, goal};
use crate::prove::Counterexample;
use crate::rule::{Family, Table};
use crate::search::{Candidate, Depth, Engine, Search};
use crate::verify::Specification;

pub struct Extended<'r> {
    /// The search with the best code.
    pub search: Search<'r>,
    /// The candidates of the built-in search, if they were beaten.
    pub beaten: Option<Vec<Candidate<'r>>>,
}

impl<'r> Optimizer<'r> {
    /// The built-in search, and then the others if it `may_extend`.
    pub fn search_extended(
        &self,
        specification: &Specification,
        depth: Depth,
        may_extend: bool,
        refutations: &[Counterexample],
    ) -> Result<Extended<'r>, Unproven> {
        let generator = self.generator(specification);
        let run = |engine: &Engine<'r>| {
            let mut terms = specification.terms.clone();
            let mut goal = goal::goal(&mut terms, specification);
            goal.traps = refutations.iter().map(|counterexample| goal::trap(&goal, counterexample)).collect();
            let mut search = engine.search(&mut terms, &goal, generator, depth).map_err(Unproven::Unsupported)?;
            let looks_up = may_extend && self.setup.uses_table && depth != Depth::Plain;
            let table = looks_up.then(|| Table::shipped(Family::of(self.target())));
            let added = table.map_or(0, |table| engine.look_up(&mut search, table, generator));
            Ok(Extended { beaten: (added > 0).then(|| search.candidates[added..].to_vec()), search })
        };
        let own = run(&self.engine);
        let Some(Ok(more)) = self.with_more_rules.as_ref().filter(|_| may_extend).map(run) else { return own };
        // The user's tiles may be all that gives the function code.
        let Some(own) = own.ok().filter(|own| !own.search.candidates.is_empty()) else { return Ok(more) };
        let best = &own.search.candidates[0].code;
        let wins = more.search.candidates.first().is_some_and(|it| {
            it.code.instructions <= best.instructions && generator.rank(&it.code) < generator.rank(best)
        });
        Ok(if wins {
            Extended { search: more.search, beaten: own.beaten.or(Some(own.search.candidates)) }
        } else {
            own
        })
    }
}
