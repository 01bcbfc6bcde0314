//! Finds peepholes: two dependent AMD instructions that one, or none, can stand for.

use itertools::Itertools;
use rayon::prelude::*;

use super::waves::{Digests, Waves, agreement};
use super::{Counts, Journal, Workload, shape};
use crate::error::{Error, LineError};
use crate::prove::{Budget, Verdict, prove};
use crate::rule::{Origin, Peephole, Record, WaveCondition};
use crate::target::gcn::{Action, Span, Statement};
use crate::target::{Machine, Target};
use crate::verify::{bare_code, peephole_obligation};

const MAX_INSTRUCTIONS: usize = 5000;
/// How many right sides are left to the prover under each condition.
const FALLBACKS: usize = 2;

// A state lists exec and the three results, which must always agree, then SCC, then the scratch.
const SCC: usize = 4;

/// No instruction or one, with the state that it leaves by itself.
#[derive(Clone, Default)]
struct Single {
    lines: Vec<String>,
    statements: Vec<Statement>,
    reads: Vec<Span>,
    writes: Vec<Span>,
    state: Vec<Digests>,
}

struct Search {
    waves: Waves,
    /// The registers of a state.
    observed: Vec<Span>,
}

pub fn discover(workload: &Workload, journal: &Journal, counts: &mut Counts) -> Result<Vec<Peephole>, Error> {
    let Some(&(line, _)) = workload.templates.first() else { return Ok(Vec::new()) };
    let Some(Target(Machine::Gcn(chip))) = workload.pricing.as_ref().map(|pricing| pricing.target) else {
        return Err(LineError::new(line, "peepholes are for AMD targets").in_file(&workload.file));
    };
    let waves = Waves::new(chip);
    let [results, scratch] = [waves.banks.map(|bank| bank.result), waves.banks.map(|bank| bank.scratch)];
    let search = Search { observed: [&[chip.exec()][..], &results, &[Span::SCC], &scratch].concat(), waves };
    let steps = search.steps(&workload.templates).map_err(|error| error.in_file(&workload.file))?;

    let nothing = Single { state: search.waves.run(&[], &search.observed).unwrap_or_default(), ..Single::default() };
    let reads_inputs = |step: &&Single| !step.reads.iter().any(|span| scratch.contains(span));
    let rights = [&nothing].into_iter().chain(steps.iter().flatten()).filter(reads_inputs).collect_vec();
    let entry =
        search.waves.run(&[], &search.waves.banks.map(|bank| [bank.inputs[0], bank.inputs[1], bank.scratch]).concat());
    let plain = entry.into_iter().flatten().chain([nothing.state[0]]).collect_vec();
    let useful = steps.iter().filter(|[_, last]| search.computes_something(last, &plain)).collect_vec();
    let firsts = useful.iter().map(|[first, _]| first).filter(reads_inputs);
    let pairs = firsts.cartesian_product(useful.iter().map(|[_, last]| last));
    let pairs = pairs.filter(|(first, last)| search.is_chain(first, last)).collect_vec();

    let key = |(first, last): &(&Single, &Single)| (first.lines.clone(), last.lines.clone());
    let tried = journal.share("peepholes", &pairs, key, |(first, last)| {
        proven(search.proposals(first, last, &rights), workload.budget)
    })?;
    counts.enumerated += pairs.len();
    for Tried { kept, refuted, unknown } in &tried {
        counts.candidates += kept.len() + refuted + unknown;
        counts.refuted += refuted;
        counts.unknown_peepholes += unknown;
    }
    Ok(shape::read(&tried.into_iter().flat_map(|it| it.kept).collect_vec())?.peepholes)
}

/// What became of the proposals for one pair.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Tried {
    kept: Vec<String>,
    refuted: usize,
    unknown: usize,
}

/// Keeps those that are proven, but for any that another one, under no more conditions, is as good as.
fn proven(proposals: Vec<(Peephole, usize)>, budget: Budget) -> Tried {
    let (mut kept, mut tried) = (Vec::<(Peephole, usize)>::new(), Tried::default());
    for (peephole, writes) in proposals {
        let covers = |(other, other_writes): &(Peephole, usize)| {
            *other_writes <= writes && other.conditions.iter().all(|condition| peephole.conditions.contains(condition))
        };
        let obligation = (!kept.iter().any(covers)).then(|| peephole_obligation(&peephole).ok()).flatten();
        match obligation.map(|(mut terms, claim)| prove(&mut terms, &claim, (), budget)) {
            Some(Verdict::Proven(_)) => kept.push((peephole, writes)),
            Some(Verdict::Refuted(_)) => tried.refuted += 1,
            Some(Verdict::Unknown(_)) => tried.unknown += 1,
            None => {}
        }
    }
    Tried { kept: kept.iter().map(|(peephole, _)| peephole.to_string()).collect(), ..tried }
}

impl Search {
    /// Each distinct instruction of the templates, writing the scratch register and writing the result.
    fn steps(&self, templates: &[(u32, String)]) -> Result<Vec<[Single; 2]>, LineError> {
        let mut steps = Vec::new();
        for (line, template) in templates {
            let words = template.split([' ', '\t', ',']).filter(|word| !word.is_empty());
            let choices = words.map(|word| word.split('|').flat_map(|choice| self.sources(choice)).collect_vec());
            let spell = |words: Vec<String>| Some(format!("{} {}", words.first()?, words[1..].join(", ")));
            let texts = choices.multi_cartesian_product().filter_map(spell).take(MAX_INSTRUCTIONS + 1).collect_vec();
            if steps.len() + texts.len() > MAX_INSTRUCTIONS {
                return Err(LineError::new(*line, format!("over the limit of {MAX_INSTRUCTIONS} instructions")));
            }
            let both = |text: &String| Ok([self.step(text, false)?, self.step(text, true)?]);
            let tried: Vec<Result<[Single; 2], String>> = texts.par_iter().map(both).collect();
            // The chip cannot encode every choice of operands, but it must take some.
            let (valid, causes): (Vec<_>, Vec<_>) = tried.into_iter().partition_result();
            if valid.is_empty() {
                return Err(LineError::new(*line, causes.into_iter().next().unwrap_or("the template is empty".into())));
            }
            steps.extend(valid);
        }
        Ok(steps.into_iter().unique_by(|[_, last]| (last.state.clone(), last.writes.clone())).collect())
    }

    /// The registers that `?mask`, `?sgpr` or `?vgpr` stands for. Anything else stands for itself.
    fn sources(&self, choice: &str) -> Vec<String> {
        match self.waves.banks.iter().find(|bank| choice.strip_prefix('?') == Some(bank.name)) {
            Some(bank) => bank.inputs.iter().chain([&bank.scratch]).map(Span::to_string).collect(),
            None => vec![choice.to_owned()],
        }
    }

    fn step(&self, text: &str, is_last: bool) -> Result<Single, String> {
        let text = self.waves.banks.iter().fold(text.to_owned(), |text, bank| {
            text.replace(&format!("!{}", bank.name), &if is_last { bank.result } else { bank.scratch }.to_string())
        });
        let lines = vec![text];
        let statements = bare_code(&lines, self.waves.chip)?.statements;
        let (reads, writes) = match statements.first().map(|statement| &statement.action) {
            Some(Action::Execute(all)) => (
                all.iter().flat_map(|each| each.reads()).collect(),
                all.iter().flat_map(|each| each.writes()).collect_vec(),
            ),
            Some(Action::Blocked(obstacle)) => return Err(obstacle.to_string()),
            _ => return Err("expected an instruction".to_owned()),
        };
        if writes.iter().any(|span| !self.observed.contains(span)) {
            return Err("an instruction may write only !mask, !sgpr, !vgpr, exec and SCC".to_owned());
        }
        let state = self.waves.run(&statements, &self.observed).ok_or("this instruction needs a wait")?;
        Ok(Single { lines, statements, reads, writes, state })
    }

    /// Whether the step is more than a copy or a constant, which other passes remove.
    fn computes_something(&self, step: &Single, inputs: &[Digests]) -> bool {
        let written = self.observed.iter().position(|span| step.writes.contains(span));
        written.is_some_and(|index| !step.state[index].iter().all_equal() && !inputs.contains(&step.state[index]))
    }

    /// Whether `last` uses what `first` wrote, and the two take their inputs in order.
    fn is_chain(&self, first: &Single, last: &Single) -> bool {
        let mut reads = first.reads.iter().chain(&last.reads);
        last.reads.iter().any(|span| first.writes.contains(span))
            && self.waves.banks.iter().all(|bank| {
                reads.clone().find(|span| bank.inputs.contains(span)) != Some(&bank.inputs[1])
                    && (first.writes.contains(&bank.scratch) || !last.reads.contains(&bank.scratch))
            })
            && reads.all(|span| !self.observed[1..SCC].contains(span))
    }

    /// The peepholes that the waves allow, weakest condition first, each with how many registers
    /// its right side writes.
    fn proposals(&self, first: &Single, last: &Single, rights: &[&Single]) -> Vec<(Peephole, usize)> {
        let statements = [first, last].map(|step| step.statements.clone()).concat();
        let Some(state) = self.waves.run(&statements, &self.observed) else { return Vec::new() };
        let is_read =
            |span: &Span| first.reads.contains(span) || last.reads.contains(span) || *span == self.observed[0];
        let live = if last.writes == [Span::SCC] { SCC + 1 } else { SCC };
        let agreeing = |right: &Single| (0..live).fold(!0, |set, at| set & agreement(&state[at], &right.state[at]));
        let rights =
            rights.iter().filter(|right| right.reads.iter().all(is_read)).map(|&right| (right, agreeing(right)));
        let rights = rights.sorted_by_key(|(right, _)| right.writes.len()).collect_vec();
        let is_relevant = |condition: &WaveCondition| match condition {
            WaveCondition::ExecNotZero => true,
            WaveCondition::InactiveZero(span) | WaveCondition::Uniform(span) => is_read(span),
        };
        let mut proposals = Vec::new();
        for (conditions, waves) in self.waves.premises.iter().filter(|(list, _)| list.iter().all(is_relevant)) {
            for (right, _) in rights.iter().filter(|(_, agrees)| waves & !agrees == 0).take(FALLBACKS) {
                let differs = |&at: &usize| waves & !agreement(&state[at], &right.state[at]) != 0;
                let chip = self.waves.chip;
                let savings = vec![(Target(Machine::Gcn(chip)), 2 - right.lines.len() as u32)];
                let peephole = Peephole {
                    name: "found".to_owned(),
                    origin: Origin::default(),
                    chip,
                    left: [first, last].map(|step| step.lines.clone()).concat(),
                    right: right.lines.clone(),
                    dead: (live..state.len()).filter(differs).map(|at| self.observed[at]).collect(),
                    conditions: conditions.clone(),
                    record: Record { savings, origin: Some("enumerated".to_owned()), ..Record::default() },
                };
                proposals.push((peephole, right.writes.len()));
            }
        }
        proposals
    }
}
