//! Every way in which the target's instructions can put a class into a home.

use egg::{Id, Language};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::codegen::{Cost, Form, Forms, Kind, Kinds, ONE_INSTRUCTION};
use crate::rule::{Expr, Family, Home, Operator, Slot, Sort, Tile};
use crate::search::graph::SETTLED;
use crate::search::matcher::{self, Bindings, Pattern};
use crate::search::{Boundary, Graph};
use crate::target::Place;

/// An index into [`Cover::demands`].
pub type Demand = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Constant(u32),
    Demand(Demand),
}

#[derive(Clone, Debug)]
pub enum Action<'r> {
    Input(Place),
    /// A PTX result that is stored as an immediate. Its demand has the home `Scalar`.
    Immediate(u32),
    /// The one input, read another way: a clean mask as a mask or as a word of a ballot, SCC as 0 or 1.
    View {
        word: u16,
    },
    Tile {
        tile: &'r Tile,
        form: Form,
        bindings: Bindings,
        arguments: SmallVec<[Argument; 4]>,
    },
}

#[derive(Clone, Debug)]
pub struct Candidate<'r> {
    pub action: Action<'r>,
    pub cost: Cost,
    pub inputs: SmallVec<[Demand; 4]>,
    /// By result. One that is no class of the e-graph is dropped.
    pub outputs: SmallVec<[Option<Demand>; 3]>,
}

#[derive(Default)]
pub struct Cover<'r> {
    /// A class in a home. A word has the home `Scc` where it is 0 or 1 by that flag.
    pub demands: Vec<(Id, Home)>,
    pub candidates: Vec<Candidate<'r>>,
    pub roots: Vec<(Place, Demand)>,
}

/// The target's tiles, by the operator that a match starts from.
pub struct Tiles<'r> {
    family: Family,
    by_operator: FxHashMap<Option<Operator>, Vec<(&'r Tile, Pattern<'r>)>>,
}

impl<'r> Tiles<'r> {
    pub fn new(tiles: &'r [Tile], family: Family) -> Self {
        let mut by_operator: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for tile in tiles.iter().filter(|tile| tile.family == family) {
            for result in tile.results.iter().filter(|result| tile.is_anchor(result)) {
                let mut anchor = &result.value;
                if anchor.op == Operator::BoolNot && !anchor.args[0].args.is_empty() {
                    anchor = &anchor.args[0];
                }
                let pattern = Pattern::new(anchor, &tile.variables[..tile.bound], &tile.conditions);
                by_operator
                    .entry(anchor.as_variable().is_none().then_some(anchor.op))
                    .or_default()
                    .push((tile, pattern));
            }
        }
        Tiles { family, by_operator }
    }

    /// `flexible` leaves out the forms that register allocation might not be able to meet.
    pub fn cover(&self, graph: &Graph, boundary: &Boundary, forms: &mut Forms, flexible: bool) -> Cover<'r> {
        let mut builder = Builder {
            graph,
            forms,
            family: self.family,
            flexible,
            cover: Cover::default(),
            indices: vec![None; graph.size() * Home::COUNT],
            inputs: boundary.inputs.iter().map(|&(place, id)| (graph.find(id), place)).collect(),
            reached: vec![false; graph.size()],
            pending: Vec::new(),
            known: FxHashMap::default(),
        };
        let home = |place| if matches!(place, Place::Sgpr(_)) { Home::Scalar } else { Home::Vector };
        for &(place, id) in &boundary.inputs {
            let demand = builder.demand(id, home(place));
            builder.add_free(Action::Input(place), &[], demand);
        }
        for &(place, id) in &boundary.outputs {
            let immediate = graph.constant(id).filter(|_| self.family == Family::Ptx);
            let demand = builder.need(id, if immediate.is_some() { Home::Scalar } else { home(place) });
            immediate.into_iter().for_each(|value| builder.add_free(Action::Immediate(value), &[], demand));
            builder.cover.roots.push((place, demand));
        }
        while let Some(class) = builder.pending.pop() {
            builder.add_views(class);
            let operators = matcher::operators(graph, class).into_iter().map(|(op, below)| (Some(op), below));
            for (op, below) in operators.chain([(None, 0)]) {
                let fits = |(_, pattern): &&(_, Pattern)| {
                    pattern.may_match(below) && pattern.expr.sort() == graph.data(class).sort
                };
                for (tile, pattern) in self.by_operator.get(&op).into_iter().flatten().filter(fits) {
                    pattern.matches(graph, class).into_iter().for_each(|bindings| builder.add_tile(tile, bindings));
                }
            }
        }
        builder.cover.keep_multiply_adds_whole(graph);
        builder.cover
    }
}

impl Cover<'_> {
    /// In a regrouped sum, one half of a multiply-add can look cheaper by itself, and then both are paid for.
    fn keep_multiply_adds_whole(&mut self, graph: &Graph) {
        fn has_high_half(expr: &Expr) -> bool {
            expr.op == Operator::MulHigh || expr.args.iter().any(has_high_half)
        }
        let is_whole = |candidate: &Candidate| match candidate.action {
            Action::Tile { tile, .. } => {
                tile.results.len() > 1 && tile.results.iter().any(|it| has_high_half(&it.value))
            }
            _ => false,
        };
        let class = |&demand: &Demand| self.demands[demand].0;
        let wholes = self.candidates.iter().filter(|it| it.outputs.iter().flatten().count() > 1 && is_whole(it));
        let mut fused: FxHashSet<Id> = wholes.flat_map(|it| it.outputs.iter().flatten()).map(class).collect();
        fused.retain(|&it| graph.data(it).generation == SETTLED && !graph.data(it).uniform);
        self.candidates.retain(|candidate| {
            let is_moved = |output: Id| candidate.inputs.iter().map(class).any(|input| input == output);
            let mut outputs = candidate.outputs.iter().flatten().map(class);
            outputs.all(|output| !fused.contains(&output) || is_moved(output)) || is_whole(candidate)
        });
        let is_half = |class: Id| {
            graph.data(class).generation == SETTLED
                && graph.nodes(class).iter().any(|node| matches!(node.op, Operator::Mul | Operator::MulHigh))
        };
        for candidate in self.candidates.iter_mut().filter(|candidate| !is_whole(candidate)) {
            let halves = candidate.inputs.iter().filter(|&&input| is_half(self.demands[input].0)).count();
            candidate.cost += 2 * ONE_INSTRUCTION * halves as Cost;
        }
    }
}

/// What a candidate reads, in order, and writes. Of those that agree on both, one is enough.
type Effect = (SmallVec<[Demand; 4]>, SmallVec<[Option<Demand>; 3]>, bool, bool);

struct Builder<'a, 'c, 'r> {
    graph: &'a Graph,
    forms: &'a mut Forms<'c>,
    family: Family,
    flexible: bool,
    cover: Cover<'r>,
    indices: Vec<Option<Demand>>,
    inputs: FxHashMap<Id, Place>,
    reached: Vec<bool>,
    pending: Vec<Id>,
    known: FxHashMap<Effect, usize>,
}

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
                self.pending.push(class);
            }
        }
        self.demand(class, home)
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
            views.push((class, Home::CleanMask, 0, Home::Mask));
        }
        views.extend(self.bit_in_scc(class).map(|flag| (flag, Home::Scc, 0, Home::Scc)));
        for node in
            self.graph.nodes(class).iter().filter(|node| matches!(node.op, Operator::BallotLow | Operator::BallotHigh))
        {
            views.push((node.children()[0], Home::CleanMask, u16::from(node.op == Operator::BallotHigh), Home::Scalar));
        }
        for (source, source_home, word, home) in views {
            let (input, output) = (self.need(source, source_home), self.demand(class, home));
            self.add_free(Action::View { word }, &[input], output);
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
            let value = self.graph.inspect(&tile.derived[variable - tile.bound], bindings).0.ones;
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
        let mut choices: SmallVec<_> = constant.filter(|_| fixed.is_none()).map(Choice::Constant).into_iter().collect();
        let scalars = self.family == Family::Gcn && data.uniform;
        let homes =
            [(Home::Scalar, scalars), (Home::Scc, scalars && self.bit_in_scc(class).is_some()), (Home::Vector, true)];
        let homes = homes.into_iter().filter(|&(home, possible)| possible && fixed.is_none_or(|fixed| fixed == home));
        choices.extend(homes.map(|(home, _)| Choice::Register(class, home)));
        choices
    }

    fn add_tile(&mut self, tile: &'r Tile, bindings: Bindings) {
        let is_scalar = |home| matches!(home, Home::Scalar | Home::Scc);
        let classes: SmallVec<[Option<Id>; 3]> =
            tile.results.iter().map(|result| self.graph.inspect(&result.value, &bindings).1).collect();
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
            let kind = |choice: &Choice| match *choice {
                Choice::Constant(value) => Kind::Constant(value),
                Choice::Register(_, home) => {
                    Kind::Register(home, operands.iter().take_while(|&other| other != choice).count() as u8)
                }
            };
            let kinds: Kinds = operands.iter().map(kind).collect();
            if let Some(form) = self.forms.form(tile, &kinds).filter(|form| !(self.flexible && form.needs_vcc)) {
                self.add_candidate(tile, form, &bindings, &operands, &classes);
                accepted.extend((!form.needs_vcc).then_some(operands));
            }
        }
    }

    fn add_candidate(
        &mut self,
        tile: &'r Tile,
        form: Form,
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
        let cost = form.cost + tile.pairs().map(|pair| self.copies_for_pair(pair, operands)).sum::<Cost>();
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

    /// A guess at the moves that make two words neighbours. Arguments cannot be moved for free.
    fn copies_for_pair(&self, pair: (Slot, Slot), operands: &[Choice]) -> Cost {
        let ((Slot::Variable(low), Slot::Variable(high)), Family::Gcn) = (pair, self.family) else { return 0 };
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
            _ => 0,
        }
    }
}
