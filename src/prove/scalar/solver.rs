//! Runs one query in Z3.

use z3::{Config, Params, SatResult, Solver, Tactic};

use super::{Answer, Model};

/// Runs `query` in a context of its own, as only there does a limit on work repeat exactly.
pub fn in_fresh_context<R: Send + Sync>(query: impl FnOnce() -> R + Send + Sync) -> R {
    z3::with_z3_config(&Config::new(), query)
}

pub fn for_logic(logic: &str) -> Solver {
    Solver::new_for_logic(logic).expect("every Z3 has the standard logics")
}

pub fn for_integers() -> Solver {
    // Z3's default arithmetic solver can run for hours without counting work. Its simplex solver counts.
    let mut params = Params::new();
    params.set_u32("arith.solver", 2);
    Tactic::new("simplify").and_then(&Tactic::new("smt").with(&params)).solver()
}

pub fn check(solver: &Solver, work: u32, read: impl FnOnce(&z3::Model) -> Model) -> Answer<Model> {
    let mut params = Params::new();
    // To Z3, 0 means no limit.
    params.set_u32("rlimit", work.max(1));
    // Z3 would otherwise take over the process's interrupt handler.
    params.set_bool("ctrl_c", false);
    solver.set_params(&params);
    match solver.check() {
        SatResult::Unsat => Answer::Impossible,
        SatResult::Sat => solver.get_model().map_or(Answer::Undecided, |model| Answer::Found(read(&model))),
        SatResult::Unknown => Answer::Undecided,
    }
}
