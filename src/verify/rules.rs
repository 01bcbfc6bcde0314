//! Proves rules. A tile is spelled out, read back, and run on the machine model.

use itertools::Itertools;
use rayon::prelude::*;

use super::gcn::{LiveOut, claim_equal};
use crate::codegen::{self, Allocation, Encoding, Kind, Operand, Program};
use crate::prove::{Budget, Check, Claim, Verdict, prove};
use crate::rule::{
    Expr, Home, Operator, Origin, Peephole, RuleSet, Sort, Tile, Variable, WaveCondition, assume_some_lane,
};
use crate::target::gcn::{self, Gcn, Span, Wave};
use crate::target::ptx::{self, Ptx};
use crate::target::{Convention, Extension, Machine, Parameter, Place, Signature, Target, Type};
use crate::term::{Role, Spread, Term, Terms};

pub struct CheckedRule {
    pub name: String,
    pub origin: Origin,
    pub verdict: Verdict<()>,
}

/// A claim, with the terms that it is made of.
pub type Obligation = (Terms, Claim);

/// Each rule's verdict on `target`, or else on a chip of each wave size that the rule applies to.
pub fn check_rules(rules: &RuleSet, target: Option<Target>) -> Vec<CheckedRule> {
    let rewrites = rules.rewrites.par_iter().map(|rule| {
        let is_lanewise = rule.is_lanewise();
        let obligations = [32, 64].into_iter().take(if is_lanewise { 1 } else { 2 }).map(|lanes| {
            let mut terms = Terms::new(lanes);
            let claim = rule.claim(&mut terms);
            (terms, claim)
        });
        CheckedRule { name: rule.name.clone(), origin: rule.origin.clone(), verdict: prove_all(obligations) }
    });
    let tiles = rules.tiles.par_iter().filter_map(|tile| {
        let attempts =
            || Target::all().filter(|&other| target.is_none_or(|target| target == other) && tile.is_for(other));
        let on_first_chip = |(lanes, instance): (u32, &Tile)| {
            let mut chips = attempts().filter(|&chip| chip.lanes() == lanes && instance.is_for(chip));
            chips.find_map(|chip| instance_obligations(instance, chip).ok())
        };
        let instances = [32, 64].into_iter().cartesian_product(tile.representatives());
        let obligations = instances.filter_map(on_first_chip).flatten().collect_vec();
        let verdict = match (obligations.is_empty(), target) {
            (false, _) => prove_all(obligations),
            (true, Some(_)) => return None,
            (true, None) => {
                Verdict::Unknown(format!("no chip takes it: {}", tile_obligations(tile, attempts().last()?).err()?))
            }
        };
        Some(CheckedRule { name: tile.name.clone(), origin: tile.origin.clone(), verdict })
    });
    let peepholes = rules.peepholes.par_iter().filter(|rule| target.is_none_or(|target| target == rule.target()));
    let peepholes = peepholes.map(|rule| {
        let verdict = peephole_obligation(rule).map_or_else(Verdict::Unknown, |obligation| prove_all([obligation]));
        CheckedRule { name: rule.name.clone(), origin: rule.origin.clone(), verdict }
    });
    rewrites.chain(tiles).chain(peepholes).collect()
}

/// What makes the peephole true, or why its code cannot be run.
pub fn peephole_obligation(rule: &Peephole) -> Result<Obligation, String> {
    let (left, right) = (bare_code(&rule.left, rule.chip)?, bare_code(&rule.right, rule.chip)?);
    let instructions = [&left, &right].into_iter().flat_map(|code| &code.statements).flat_map(|statement| {
        if let gcn::Action::Execute(instructions) = &statement.action { &instructions[..] } else { &[] }
    });
    let is_live = |span: &Span| !rule.dead.iter().any(|dead| span.registers().all(|part| dead.overlaps(part.into())));
    // Exec is always compared, and so the list is never empty.
    let live = instructions.flat_map(gcn::Instruction::writes).filter(is_live).chain([rule.chip.exec()]);
    let live = live.unique().map(|span| LiveOut { span, active_only: false }).collect_vec();
    let mut terms = Terms::new(rule.chip.lanes);
    let some_lane_active = rule.conditions.contains(&WaveCondition::ExecNotZero);
    let mut claim =
        claim_equal(&mut terms, &left, &right, &live, some_lane_active).map_err(|obstacle| obstacle.to_string())?;
    claim.assumptions.extend(rule.conditions.iter().map(|condition| condition.meaning(&mut terms)));
    Ok((terms, claim))
}

/// Instructions with no label, directive or way out among them.
pub fn bare_code(lines: &[String], chip: Gcn) -> Result<gcn::Function, String> {
    let mut functions = gcn::Module::parse(&lines.join("\n"), chip).map_err(|error| error.cause)?.functions;
    let code = functions.pop().unwrap_or(gcn::Function { gcn: chip, name: None, line: 0, statements: Vec::new() });
    let is_instruction =
        |statement: &gcn::Statement| matches!(statement.action, gcn::Action::Execute(_) | gcn::Action::Blocked(_));
    let is_bare = functions.is_empty() && code.name.is_none() && code.statements.iter().all(is_instruction);
    if is_bare && code.statements.len() == lines.len() {
        Ok(code)
    } else {
        Err("a peephole holds plain instructions only".to_owned())
    }
}

fn prove_all(obligations: impl IntoIterator<Item = Obligation>) -> Verdict<()> {
    let verdicts = obligations.into_iter().map(|(mut terms, claim)| prove(&mut terms, &claim, (), Budget::default()));
    verdicts
        .find_or_last(|verdict| !matches!(verdict, Verdict::Proven(_)))
        .unwrap_or(Verdict::Unknown("there is nothing to prove".to_owned()))
}

/// What makes the tile true on `target`, with each of its operand forms that can be encoded there.
pub fn tile_obligations(tile: &Tile, target: Target) -> Result<Vec<Obligation>, String> {
    let instances = tile.representatives().into_iter().filter(|instance| instance.is_for(target));
    let (claims, causes): (Vec<_>, Vec<_>) = instances.map(|it| instance_obligations(it, target)).partition_result();
    match claims.is_empty() {
        true => Err(causes.into_iter().next().unwrap_or_else(|| format!("it is not for {target}"))),
        false => Ok(claims.into_iter().flatten().collect()),
    }
}

/// One claim, or one for each value of the tile's table. Operands are registers, which stand for any constant too.
fn instance_obligations(tile: &Tile, target: Target) -> Result<Vec<Obligation>, String> {
    let obligation = |table: u32, unit: Home| {
        let kind = |(index, variable): (usize, &Variable)| match variable.sort {
            _ if tile.table == Some(index) => Kind::Constant(table),
            Sort::Word => Kind::Register(tile.homes[index].unwrap_or(unit), index as u8),
            Sort::Bool => Kind::Register(tile.boolean_home(index), index as u8),
        };
        let program =
            Program::of_tile(tile, &tile.variables.iter().enumerate().map(kind).collect_vec(), Encoding::default());
        let mut terms = Terms::new(target.lanes());
        let run = match target.0 {
            Machine::Gcn(chip) => run_on_gcn(&mut terms, &program, chip),
            Machine::Ptx(chip) => run_on_ptx(&mut terms, &program, chip),
        };
        run.map(|run| run.claim(&mut terms, &program)).map(|claim| (terms, claim))
    };
    let tables = 0..if tile.table.is_some() { 256 } else { 1 };
    tables
        .map(|table| {
            obligation(table, Home::Vector).or_else(|cause| obligation(table, Home::Scalar).map_err(|_| cause))
        })
        .collect()
}

/// A tile's one operation, run on a machine.
struct Run {
    /// By value: what an operand held before, and a result holds after, in this lane.
    values: Vec<Term>,
    trace: Vec<crate::term::Step>,
}

impl Run {
    fn claim(self, terms: &mut Terms, program: &Program) -> Claim {
        let (operation, mut claim) = (&program.operations[0], Claim { trace: self.trace, ..Claim::default() });
        let (tile, active, no) = (operation.tile, assume_some_lane(terms, &mut claim), terms.boolean(false));
        let operand = |operand: &Operand| match *operand {
            Operand::Constant(value) => terms.constant(value.into(), 32),
            Operand::Value { value, .. } => self.values[value],
        };
        let mut variables = operation.operands.iter().map(operand).collect_vec();
        for index in tile.homes.iter().positions(|&home| home == Some(Home::LowHalf)) {
            let upper = terms.input(&format!("the upper half of ?{}", tile.variables[index].name), 16, Spread::PerLane);
            let low = terms.extract(variables[index], 0, 16);
            variables[index] = terms.concat(upper, low);
        }
        let mut premises = tile.conditions.iter().map(|condition| condition.meaning(terms, &variables)).collect_vec();
        for (derived, &variable) in tile.derived.iter().zip(&variables[tile.bound..]) {
            let value = derived.meaning(terms, &variables);
            premises.push(terms.eq(variable, value));
        }
        for (index, (variable, &value)) in tile.variables.iter().zip(&variables).enumerate() {
            if variable.uniform {
                let common = terms.input(&format!("?{}", variable.name), variable.sort.width(), Spread::Uniform);
                premises.push(terms.eq(value, common));
            }
            if tile.homes[index] == Some(Home::CleanMask) {
                claim.assumptions.push(terms.implies(value, active));
            }
        }
        claim.assumptions.extend(premises.into_iter().map(|premise| terms.implies(active, premise)));
        let variables = narrowed(terms, tile, variables, active, &mut claim);
        for (index, (result, &value)) in tile.results.iter().zip(&operation.results).enumerate() {
            let (name, candidate) = (format!("result {}", index + 1), self.values[value]);
            if result.home == Home::CleanMask {
                claim.checks.push(Check { name: name.clone(), when: terms.not(active), source: no, candidate });
            }
            let (source, bits) = (result.value.meaning(terms, &variables), terms.width(candidate));
            let bits = if result.home == Home::LowHalf { 16 } else { bits };
            let [source, candidate] = [source, candidate].map(|side| terms.extract(side, 0, bits));
            claim.checks.push(Check { name, when: active, source, candidate });
        }
        claim
    }
}

/// The operands without the bits that a condition `(ult X 2^n)` or `fits-signed` rules out, and checks that this
/// changes none of them. A 24-bit product is then the same term on both sides.
fn narrowed(terms: &mut Terms, tile: &Tile, mut operands: Vec<Term>, active: Term, claim: &mut Claim) -> Vec<Term> {
    let mut narrow = |index: usize, bits: u32, extend: fn(&mut Terms, Term, u32) -> Term| {
        let low = terms.extract(operands[index], 0, bits);
        let (source, candidate) = (operands[index], extend(terms, low, 32));
        claim.checks.push(Check { name: format!("?{}", tile.variables[index].name), when: active, source, candidate });
        operands[index] = candidate;
    };
    for condition in tile.conditions.iter().filter(|condition| condition.op == Operator::Borrow) {
        let (bounded, bound) = (&condition.args[0], condition.args[1].op.as_constant());
        let Some(bound) = bound.filter(|&bound| bound > 1 && bound.is_power_of_two()) else { continue };
        if let (Operator::Sum, [value, bias, _]) = (bounded.op, &bounded.args[..])
            && let (Some(index), true) = (value.as_variable(), bias.op == Operator::Word(bound / 2))
        {
            narrow(index, bound.ilog2(), Terms::sext);
        }
        let is_union = bounded.parts().all(|part| matches!(part.op, Operator::Or | Operator::Var(..)));
        let is_exact = condition.args[2].op == Operator::Bool(false);
        for index in bounded.parts().filter_map(Expr::as_variable).filter(|_| is_union && is_exact) {
            narrow(index, bound.ilog2(), Terms::zext);
        }
    }
    operands
}

fn run_on_gcn(terms: &mut Terms, program: &Program, chip: Gcn) -> Result<Run, String> {
    use codegen::gcn::Naming;
    let operation = &program.operations[0];
    let encode = |masks_in_vcc| {
        let registers = Allocation::apart(program, masks_in_vcc).ok_or("a pair's halves must be alike")?;
        gcn::Instruction::portable(&codegen::gcn::spell(operation, chip, &registers), chip).map(|it| (it, registers))
    };
    let (instruction, registers) = encode(false).or_else(|cause| encode(true).map_err(|_| cause))?;
    let text = gcn::insert_waits(vec![instruction], chip).iter().join("\n");
    let module = gcn::Module::parse(&text, chip).map_err(|error| error.cause)?;
    let start = gcn::Start { entry: gcn::Entry::Launched, some_lane_active: true, float_modes: Default::default() };
    let mut run = |statements| Wave::run(terms, chip, statements, start).map_err(|obstacle| obstacle.to_string());
    let (before, after) = (run(&[])?, run(&module.functions[0].statements)?);
    let value = |(value, &home): (usize, &Home)| {
        let wave = if operation.results.contains(&value) { &after } else { &before };
        let words = if home.is_mask() { chip.lanes as u16 / 32 } else { 1 };
        let span = Span::parse(&registers.name(Operand::whole(value), words)).unwrap_or(Span::SCC);
        if !home.is_mask() {
            return wave.read(terms, span);
        }
        let mask = wave.read_mask(terms, span);
        terms.lane_bit(mask)
    };
    Ok(Run { values: program.homes.iter().enumerate().map(value).collect(), trace: after.trace.clone() })
}

/// Wraps the tile in a function that takes and returns each Boolean as the low bit of a word.
fn run_on_ptx(terms: &mut Terms, program: &Program, chip: Ptx) -> Result<Run, String> {
    let operation = &program.operations[0];
    let mut speller = codegen::ptx::Speller::new(program);
    let inputs = program.homes.len() - operation.results.len();
    let (mut loads, mut stores) = (Vec::new(), Vec::new());
    for (value, home) in program.homes.iter().enumerate() {
        if value == inputs {
            speller.write(operation);
        }
        let name = speller.name(Operand::whole(value));
        let word = if home.sort() == Sort::Word { name.clone() } else { speller.fresh("%t") };
        let lines = match (home, value < inputs) {
            (Home::Predicate, true) => {
                vec![format!("and.b32 {word}, {word}, 1"), format!("setp.ne.u32 {name}, {word}, 0")]
            }
            (Home::Carry, true) => vec![format!("and.b32 {word}, {word}, 1"), format!("add.cc.u32 {word}, {word}, -1")],
            (Home::Borrow, true) => vec![format!("and.b32 {word}, {word}, 1"), format!("sub.cc.u32 {word}, 0, {word}")],
            (Home::Predicate, false) => vec![format!("selp.b32 {word}, 1, 0, {name}")],
            (Home::Carry, false) => vec![format!("addc.u32 {word}, 0, 0")],
            (Home::Borrow, false) => vec![format!("subc.u32 {word}, 0, 0")],
            _ => Vec::new(),
        };
        speller.body.lines.extend(lines);
        match value.checked_sub(inputs) {
            None => loads.push((Place::Parameter { index: value as u16, word: 0 }, word)),
            Some(result) => stores.push((Place::Result { word: result as u16 }, word)),
        }
    }
    let parameter = |ty| Parameter { ty, uniform: false, extension: Extension::Unspecified };
    let signature = Signature {
        name: "rule".to_owned(),
        convention: Convention::Default,
        parameters: vec![parameter(Type::Int(32)); inputs],
        result: parameter(Type::Array(operation.results.len() as u32, Box::new(Type::Int(32)))),
        unused_implicit_inputs: Vec::new(),
        dropped_inputs: Vec::new(),
        float_modes: Default::default(),
        platform: Default::default(),
    };
    let places = loads.iter().map(|&(place, _)| place).collect_vec();
    let text =
        ptx::module_text(chip, &[ptx::function_text(chip, &signature, &ptx::Body { loads, stores, ..speller.body })]);
    let module = ptx::Module::parse(&text, chip).map_err(|error| error.cause)?;
    let outcome = ptx::execute(terms, &module.functions[0], Role::Input).map_err(|obstacle| obstacle.to_string())?;
    let value = |(value, home): (usize, &Home)| {
        let word = if value < inputs {
            places[value].on_entry(terms)
        } else {
            outcome.read(terms, 32 * (value - inputs) as u32, 32)
        };
        terms.extract(word, 0, home.sort().width())
    };
    Ok(Run { values: program.homes.iter().enumerate().map(value).collect(), trace: outcome.trace.clone() })
}
