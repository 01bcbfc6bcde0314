//! Matches the target's tiles on an e-graph, which gives its cover.

use egg::{Id, Language};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cover::{Action, Argument, Candidate, Cover, Demand, View};
use super::shifts::{self, Shifter};
use crate::codegen::{Cost, Encoding, Forms, Kind, Kinds, ONE_INSTRUCTION};
use crate::rule::{Family, Home, OperandForm, Operator, Slot, Sort, Tile};
use crate::search::matcher::{self, Bindings, Pattern};
use crate::search::{Boundary, Graph};
use crate::target::{Machine, Place, Target};

/// For the chance that a register which is written over must be copied first.
const TIED: Cost = ONE_INSTRUCTION / 16;

/// Whether a tile gives only a low half, and the operator at the top of its result.
type Start = (bool, Option<Operator>);

type OperandForms<'r> = FxHashMap<usize, Vec<(usize, Pattern<'r>)>>;

/// The target's tiles, by the operator that a match starts from.
pub struct Tiles<'r> {
    target: Target,
    by_operator: FxHashMap<Start, Vec<(&'r Tile, Pattern<'r>)>>,
    /// Those that are matched on two neighbouring limbs at once.
    for_pairs: Vec<(&'r Tile, Pattern<'r>)>,
    shifters: Vec<Shifter<'r>>,
    /// For each kind of operand, by its address, the forms that the target has with their positions.
    operand_forms: OperandForms<'r>,
}

impl<'r> Tiles<'r> {
    pub fn new(tiles: &'r [Tile], target: Target) -> Self {
        let tiles = tiles.iter().filter(|tile| tile.is_for(target));
        let mut by_operator: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for tile in tiles.clone() {
            for result in tile.results.iter().filter(|result| tile.is_anchor(result)) {
                let mut anchor = &result.value;
                if anchor.op == Operator::BoolNot && !anchor.args[0].args.is_empty() {
                    anchor = &anchor.args[0];
                }
                let pattern = Pattern::new(anchor, &tile.variables[..tile.bound], &tile.conditions);
                by_operator
                    .entry((result.home == Home::LowHalf, anchor.as_variable().is_none().then_some(anchor.op)))
                    .or_default()
                    .push((tile, pattern));
            }
        }
        let on_halves = |tile: &'r Tile| {
            Some((tile, Pattern::of_all(&tile.halves()?, &tile.variables[..tile.bound], &tile.conditions)))
        };
        let mut operand_forms = OperandForms::default();
        for (_, forms) in tiles.clone().flat_map(|tile| &tile.forms) {
            let own = forms.iter().enumerate().filter(|(_, form)| form.chips.has(target));
            let patterns =
                own.map(|(index, form)| (index, Pattern::new(&form.value, &form.variables, &form.conditions)));
            operand_forms.entry(forms.as_ptr().addr()).or_insert_with(|| patterns.collect());
        }
        let shifters = tiles.clone().filter_map(Shifter::new).collect();
        Tiles { target, by_operator, for_pairs: tiles.filter_map(on_halves).collect(), shifters, operand_forms }
    }

    /// `flexible` leaves out the forms that register allocation might not be able to meet.
    pub fn cover(&self, graph: &Graph, boundary: &Boundary, forms: &mut Forms, flexible: bool) -> Cover<'r> {
        let mut builder = Builder {
            graph,
            forms,
            target: self.target,
            family: Family::of(self.target),
            has_parameters: boundary.has_parameters,
            operand_forms: &self.operand_forms,
            readings: FxHashMap::default(),
            flexible,
            cover: Cover::default(),
            indices: vec![None; graph.size() * Home::COUNT],
            inputs: boundary.inputs.iter().map(|&(place, id)| (graph.find(id), place)).collect(),
            results: boundary.outputs.iter().map(|&(place, id)| (graph.find(id), place)).collect(),
            reached: vec![false; graph.size()],
            pending: Vec::new(),
            known: FxHashMap::default(),
        };
        let home = |place| if matches!(place, Place::Sgpr(_)) { Home::Scalar } else { Home::Vector };
        for &(place, id) in &boundary.inputs {
            let demand = builder.demand(id, home(place));
            builder.add_free(Action::Input(place), &[], demand);
        }
        for (&(place, id), &width) in boundary.outputs.iter().zip(&boundary.widths) {
            let immediate = graph.constant(id).filter(|_| builder.family == Family::Ptx);
            let demand = match immediate {
                Some(_) => builder.need(id, Home::Scalar),
                None if width == 32 => builder.need(id, home(place)),
                None => builder.need_low_bits(id, home(place), width, self.first_lane()),
            };
            immediate.into_iter().for_each(|value| builder.add_free(Action::Immediate(value), &[], demand));
            builder.cover.roots.push((place, demand));
        }
        let pairs = graph.pairs().take_while(|_| !self.for_pairs.is_empty()).into_group_map_by(|pair| pair[0]);
        let mut shifts = shifts::matches(graph, &self.shifters);
        while let Some((class, is_half)) = builder.pending.pop() {
            if !is_half {
                builder.add_views(class);
                shifts
                    .remove(&class)
                    .into_iter()
                    .flatten()
                    .for_each(|(tile, bindings)| builder.add_tile(tile, bindings));
            }
            let operators = matcher::operators(graph, class).into_iter().map(|(op, below)| (Some(op), below));
            for (op, below) in operators.chain([(None, 0)]) {
                let fits = |(_, pattern): &&(_, Pattern)| {
                    pattern.may_match(below) && pattern.expr.sort() == graph.data(class).sort
                };
                for (tile, pattern) in self.by_operator.get(&(is_half, op)).into_iter().flatten().filter(fits) {
                    pattern.matches(graph, &[class]).into_iter().for_each(|bindings| builder.add_match(tile, bindings));
                }
            }
            for (pair, (tile, pattern)) in
                pairs.get(&class).filter(|_| !is_half).into_iter().flatten().cartesian_product(&self.for_pairs)
            {
                pattern.matches(graph, pair).into_iter().for_each(|bindings| builder.add_match(tile, bindings));
            }
        }
        builder.cover.keep_multiply_adds_whole(graph);
        builder.cover
    }

    fn first_lane(&self) -> Option<&'r Tile> {
        self.by_operator.get(&(false, Some(Operator::FirstLane)))?.first().map(|&(tile, _)| tile)
    }
}

/// What a candidate reads, in order, and writes. Of those that agree on both, one is enough.
type Effect = (SmallVec<[Demand; 4]>, SmallVec<[Option<Demand>; 3]>, bool, bool);

struct Builder<'a, 'c, 'r> {
    graph: &'a Graph,
    forms: &'a mut Forms<'c>,
    target: Target,
    family: Family,
    has_parameters: bool,
    operand_forms: &'a OperandForms<'r>,
    /// For a kind of operand and a class, each form that gives the class, with the class that it reads.
    readings: FxHashMap<(usize, Id), Readings>,
    flexible: bool,
    cover: Cover<'r>,
    indices: Vec<Option<Demand>>,
    inputs: FxHashMap<Id, Place>,
    results: FxHashMap<Id, Place>,
    reached: Vec<bool>,
    /// Classes that are yet to be covered: whole, or as a low half.
    pending: Vec<(Id, bool)>,
    known: FxHashMap<Effect, usize>,
}

type Readings = SmallVec<[(usize, Id); 4]>;

/// The most classes that one operand form is tried on, for one operand.
const MAX_READINGS: usize = 3;

/// One choice for an operand: a constant, or a class in a home.
#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Constant(u32),
    Register(Id, Home),
}

impl<'r> Builder<'_, '_, 'r> {
    fn demand(&mut self, class: Id, home: Home) -> Demand {
        let class = self.graph.find(class);
        *self.indices[usize::from(class) * Home::COUNT + home as usize].get_or_insert_with(|| {
            self.cover.demands.push((class, home));
            self.cover.demands.len() - 1
        })
    }

    /// A demand that something reads, so its class must be covered in turn.
    fn need(&mut self, class: Id, home: Home) -> Demand {
        let negation =
            self.graph.nodes(class).iter().find(|node| node.op == Operator::BoolNot).map(|node| node.children()[0]);
        for class in negation.into_iter().chain([class]).map(|class| self.graph.find(class)) {
            if !std::mem::replace(&mut self.reached[usize::from(class)], true) {
                self.pending.push((class, false));
            }
        }
        let is_new = self.indices[usize::from(self.graph.find(class)) * Home::COUNT + home as usize].is_none();
        let demand = self.demand(class, home);
        if is_new && home.storage() != home {
            self.pending.extend((home == Home::LowHalf).then_some((self.graph.find(class), true)));
            let whole = self.demand(class, Home::Vector);
            self.add_free(Action::View(View::Same), &[whole], demand);
        }
        demand
    }

    /// A result whose place may have anything above `width` bits. Those are zero in `class`.
    fn need_low_bits(&mut self, class: Id, home: Home, width: u32, first_lane: Option<&'r Tile>) -> Demand {
        let (graph, mask, demand) = (self.graph, u32::MAX >> (32 - width), self.cover.demands.len());
        self.cover.demands.push((graph.find(class), home));
        let masked = graph.nodes(class).iter().filter(|node| node.op == Operator::And).map(Language::children);
        let unmasked = masked
            .filter_map(|args| (0..2).find(|&side| graph.constant(args[side]) == Some(mask)).map(|it| args[1 - it]));
        for source in unmasked.chain([class]).filter(|&source| home == Home::Vector || graph.data(source).uniform) {
            let is_half = self.family == Family::Gcn && home == Home::Vector && width <= 16;
            let input = self.need(source, if is_half { Home::LowHalf } else { home });
            self.add_free(Action::View(View::Masked(mask)), &[input], demand);
        }
        let read =
            graph.nodes(class).iter().find(|node| node.op == Operator::FirstLane).map_or(class, |it| it.children()[0]);
        if let Some(tile) = first_lane.filter(|_| home == Home::Scalar)
            && let Some(form) = self.forms.form(tile, &[Kind::Register(Home::Vector, 0)])
        {
            let input = self.need_low_bits(read, Home::Vector, width, None);
            let (bindings, arguments) = ([graph.find(read)][..].into(), [Argument::Demand(input)][..].into());
            let (inputs, outputs) = ([input][..].into(), [Some(demand)][..].into());
            let action = Action::Tile { tile, form, bindings, arguments };
            self.cover.candidates.push(Candidate { action, cost: form.cost, inputs, outputs });
        }
        demand
    }

    fn add_free(&mut self, action: Action<'r>, inputs: &[Demand], output: Demand) {
        self.cover.candidates.push(Candidate {
            action,
            cost: 0,
            inputs: inputs.into(),
            outputs: [Some(output)][..].into(),
        });
    }

    fn add_views(&mut self, class: Id) {
        if self.family != Family::Gcn {
            return;
        }
        let mut views = Vec::new();
        if self.graph.data(class).sort == Sort::Bool {
            views.push((class, Home::CleanMask, View::Same, Home::Mask));
        }
        views.extend(self.bit_in_scc(class).map(|flag| (flag, Home::Scc, View::Bit, Home::Scc)));
        views.extend(self.graph.nodes(class).iter().filter_map(|node| match node.op {
            Operator::BallotLow => Some((node.children()[0], Home::CleanMask, View::Ballot(0), Home::Scalar)),
            Operator::BallotHigh => Some((node.children()[0], Home::CleanMask, View::Ballot(1), Home::Scalar)),
            Operator::LaneBit if self.target.lanes() == 32 => {
                Some((node.children()[0], Home::Scalar, View::LaneBit, Home::Mask))
            }
            _ => None,
        }));
        for (source, source_home, view, home) in views {
            let (input, output) = (self.need(source, source_home), self.demand(class, home));
            self.add_free(Action::View(view), &[input], output);
        }
    }

    /// The uniform Boolean that `class` is 0 or 1 by.
    fn bit_in_scc(&self, class: Id) -> Option<Id> {
        let selects = self.graph.nodes(class).iter().filter(|node| node.op == Operator::Select).map(Language::children);
        let is_bit = |args: &&[Id]| (self.graph.constant(args[1]), self.graph.constant(args[2])) == (Some(1), Some(0));
        selects.filter(is_bit).map(|args| args[0]).find(|&flag| self.graph.data(flag).uniform)
    }

    fn choices(&self, tile: &Tile, variable: usize, bindings: &[Id]) -> SmallVec<[Choice; 4]> {
        let Some(&class) = bindings.get(variable) else {
            let value = self.graph.plain_facts(&tile.derived[variable - tile.bound], bindings).ones;
            return [Choice::Constant(value)][..].into();
        };
        let (data, fixed) = (self.graph.data(class), tile.homes[variable]);
        if data.sort == Sort::Bool {
            let home = tile.boolean_home(variable);
            return (home != Home::Scc || data.uniform).then_some(Choice::Register(class, home)).into_iter().collect();
        }
        let constant = data.facts.constant();
        if let Some(value) = constant.filter(|_| tile.table == Some(variable) || !tile.reads(variable)) {
            return [Choice::Constant(value)][..].into();
        }
        if fixed == Some(Home::Parameter) {
            let is_loaded = self.has_parameters && self.inputs.contains_key(&class);
            return is_loaded.then_some(Choice::Register(class, Home::Parameter)).into_iter().collect();
        }
        // Any operand has a low half, but only a VGPR is written over.
        let vector = fixed.filter(|&home| home == Home::LowHalf).unwrap_or(Home::Vector);
        let fixed = fixed.filter(|&home| home != Home::LowHalf || tile.tied == Some(variable));
        let mut choices: SmallVec<_> = constant.filter(|_| fixed.is_none()).map(Choice::Constant).into_iter().collect();
        let scalars = self.family == Family::Gcn && data.uniform;
        let homes = [(Home::Scalar, scalars), (Home::Scc, scalars && self.bit_in_scc(class).is_some()), (vector, true)];
        let homes = homes.into_iter().filter(|&(home, possible)| possible && fixed.is_none_or(|fixed| fixed == home));
        choices.extend(homes.map(|(home, _)| Choice::Register(class, home)));
        choices
    }

    fn readings(&mut self, forms: &'r [OperandForm], class: Id) -> Readings {
        let (graph, kind, patterns) = (self.graph, forms.as_ptr().addr(), self.operand_forms);
        let of_form = |(index, pattern): &(usize, Pattern)| {
            let (index, found) = (*index, pattern.matches(graph, &[class]));
            found.into_iter().take(MAX_READINGS).map(move |bindings| (index, bindings[0]))
        };
        self.readings.entry((kind, class)).or_insert_with(|| patterns[&kind].iter().flat_map(of_form).collect()).clone()
    }

    /// Adds the tile with each choice of operand forms that gives what the match has bound.
    fn add_match(&mut self, tile: &'r Tile, bindings: Bindings) {
        if tile.forms.is_empty() {
            return self.add_tile(tile, bindings);
        }
        let readings =
            tile.forms.iter().map(|(variable, forms)| self.readings(forms, bindings[*variable])).collect_vec();
        for chosen in readings.into_iter().multi_cartesian_product() {
            let mut bindings = bindings.clone();
            tile.forms.iter().zip(&chosen).for_each(|(&(variable, _), &(_, class))| bindings[variable] = class);
            self.add_tile(tile.instance(&chosen.iter().map(|&(form, _)| form).collect_vec()), bindings);
        }
    }

    fn add_tile(&mut self, tile: &'r Tile, bindings: Bindings) {
        let is_scalar = |home| matches!(home, Home::Scalar | Home::Scc);
        let classes: SmallVec<[Option<Id>; 3]> =
            tile.results.iter().map(|result| self.graph.class_of(&result.value, &bindings)).collect();
        let diverges = |class: &Option<Id>| class.is_some_and(|class| !self.graph.data(class).uniform);
        if tile.results.iter().zip(&classes).any(|(result, class)| is_scalar(result.home) && diverges(class)) {
            return;
        }
        // An instruction that wastes a mask is worth it only for all of its results.
        if tile.has_scratch_mask && classes.contains(&None) {
            return;
        }
        let choices: SmallVec<[_; 6]> =
            (0..tile.variables.len()).map(|variable| self.choices(tile, variable, &bindings)).collect();
        let mut accepted: Vec<SmallVec<[Choice; 6]>> = Vec::new();
        for number in 0..choices.iter().map(SmallVec::len).product() {
            let digits = choices.iter().scan(number, |rest, options| {
                Some(options[std::mem::replace(rest, *rest / options.len()) % options.len()])
            });
            let operands: SmallVec<[Choice; 6]> = digits.collect();
            // A constant in a register is of use only where it cannot be an immediate.
            let improves = |better: &SmallVec<[Choice; 6]>| {
                better
                    .iter()
                    .zip(&operands)
                    .all(|(better, this)| better == this || matches!(better, Choice::Constant(_)))
            };
            if accepted.iter().any(improves) {
                continue;
            }
            // The upper half of a pair has a register of its own, even if it repeats the lower.
            let is_upper = |variable| tile.pairs().any(|(_, high)| high == Slot::Variable(variable));
            let kind = |(variable, choice): (usize, &Choice)| match *choice {
                Choice::Constant(value) => Kind::Constant(value),
                Choice::Register(_, home) => {
                    let first = operands.iter().take_while(|&other| other != choice).count();
                    Kind::Register(home, if first < variable && is_upper(variable) { variable } else { first } as u8)
                }
            };
            let kinds: Kinds = operands.iter().enumerate().map(kind).collect();
            if let Some(form) = self.forms.form(tile, &kinds).filter(|form| !(self.flexible && form.needs_vcc)) {
                self.add_candidate(tile, form, &bindings, &operands, &classes);
                accepted.extend((!form.needs_vcc).then_some(operands));
            }
        }
    }

    fn add_candidate(
        &mut self,
        tile: &'r Tile,
        form: Encoding,
        bindings: &Bindings,
        operands: &[Choice],
        classes: &[Option<Id>],
    ) {
        let argument = |&choice: &Choice| match choice {
            Choice::Constant(value) => Argument::Constant(value),
            Choice::Register(class, home) => Argument::Demand(self.need(class, home)),
        };
        let arguments: SmallVec<[Argument; 4]> = operands.iter().map(argument).collect();
        let mut inputs: SmallVec<[Demand; 4]> = arguments
            .iter()
            .filter_map(|argument| if let Argument::Demand(demand) = *argument { Some(demand) } else { None })
            .collect();
        inputs.sort_unstable();
        inputs.dedup();
        let outputs: SmallVec<[_; 3]> = tile
            .results
            .iter()
            .zip(classes)
            .map(|(result, class)| class.map(|class| self.demand(class, result.home)))
            .collect();
        let class_in_flag = |&(class, home): &(Id, Home)| {
            home.is_flag().then(|| if home == Home::Scc { self.bit_in_scc(class).unwrap_or(class) } else { class })
        };
        let flags = inputs.iter().filter_map(|&input| class_in_flag(&self.cover.demands[input]));
        if outputs.iter().flatten().all(|output| inputs.contains(output))
            || !flags.map(|flag| self.graph.find(flag)).all_equal()
        {
            return;
        }
        let copies = tile.pairs().map(|pair| self.copies_for_pair(pair, operands)).sum::<Cost>();
        let cost = form.cost + copies + tile.tied.map_or(0, |tied| self.copies_for_tie(tied, operands, classes[0]));
        let effect = (inputs.clone(), outputs.clone(), form.writes_flag, tile.pairs().next().is_some());
        let candidate = Candidate {
            action: Action::Tile { tile, form, bindings: bindings.clone(), arguments },
            cost,
            inputs,
            outputs,
        };
        match self.known.get(&effect) {
            Some(&index) if self.cover.candidates[index].cost <= cost => {}
            Some(&index) => self.cover.candidates[index] = candidate,
            None => {
                self.known.insert(effect, self.cover.candidates.len());
                self.cover.candidates.push(candidate);
            }
        }
    }

    /// A result that is written over one operand must be moved if it is due where another operand is.
    fn copies_for_tie(&self, tied: usize, operands: &[Choice], result: Option<Id>) -> Cost {
        let place = |operand: &Choice| match operand {
            Choice::Register(class, _) => self.inputs.get(class),
            Choice::Constant(_) => None,
        };
        let due = result.and_then(|class| self.results.get(&class)).filter(|&due| Some(due) != place(&operands[tied]));
        if due.is_some() && operands.iter().any(|operand| place(operand) == due) { ONE_INSTRUCTION } else { TIED }
    }

    /// A guess at the moves that make two words neighbours. Arguments cannot be moved for free.
    fn copies_for_pair(&self, pair: (Slot, Slot), operands: &[Choice]) -> Cost {
        let (Slot::Variable(low), Slot::Variable(high)) = pair else { return 0 };
        if let Machine::Ptx(chip) = self.target.0 {
            // Older architectures work on the halves. A true 64-bit instruction holds a constant of one word.
            return match [low, high].map(|variable| operands[variable]) {
                _ if chip.number() < 120 => 0,
                [Choice::Constant(low), Choice::Constant(high)] if high == (low as i32 >> 31) as u32 => 0,
                [Choice::Register(low, _), Choice::Register(high, _)] => {
                    let is_fixed = low == high || [low, high].iter().any(|half| self.inputs.contains_key(half));
                    if is_fixed && !self.graph.pairs().contains(&[low, high]) { ONE_INSTRUCTION } else { 0 }
                }
                _ => ONE_INSTRUCTION * 3 / 4,
            };
        }
        let place = |choice: Choice| match choice {
            Choice::Register(class, home) => self
                .inputs
                .get(&class)
                .copied()
                .filter(|place| matches!(place, Place::Sgpr(_)) == (home == Home::Scalar)),
            Choice::Constant(_) => None,
        };
        match [low, high].map(|variable| place(operands[variable])).into_iter().flatten().collect_vec()[..] {
            [Place::Vgpr(low), Place::Vgpr(high)] if high == low + 1 => 0,
            [Place::Sgpr(low), Place::Sgpr(high)] if high == low + 1 && low % 2 == 0 => 0,
            [_, _] => 3 * ONE_INSTRUCTION / 2,
            [_] => ONE_INSTRUCTION * 3 / 4,
            _ if operands[low] == operands[high] && matches!(operands[low], Choice::Register(..)) => ONE_INSTRUCTION,
            _ => 0,
        }
    }
}
