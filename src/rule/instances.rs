//! A tile with one choice of its operand forms written in.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::{Expr, OperandForm, Segment, Slot, Tile};

/// A copy of a tile starts with none.
#[derive(Debug, Default)]
pub struct Instances(OnceLock<Box<[OnceLock<Box<Tile>>]>>);

impl Clone for Instances {
    fn clone(&self) -> Self {
        Instances::default()
    }
}

impl Tile {
    pub(super) fn instance_count(&self) -> usize {
        self.forms.iter().map(|(_, forms)| forms.len()).product()
    }

    /// Whether the tile is right as it stands, with no operand form written in.
    fn takes_plain_operands(&self) -> bool {
        self.forms.iter().all(|(_, forms)| forms.iter().any(OperandForm::is_plain))
    }

    /// Whether it also has only homes that any word can be in.
    pub fn is_on_whole_words(&self) -> bool {
        let mut homes = self.homes.iter().flatten().chain(self.results.iter().map(|result| &result.home));
        self.takes_plain_operands() && homes.all(|home| home.storage() == *home)
    }

    /// The tile with these of its operand forms written in.
    pub fn instance(&self, choices: &[usize]) -> &Tile {
        let chosen = || self.forms.iter().zip(choices).map(|((variable, forms), &choice)| (*variable, &forms[choice]));
        if chosen().all(|(_, form)| form.is_plain()) {
            return self;
        }
        let index = self.forms.iter().zip(choices).fold(0, |index, ((_, forms), choice)| index * forms.len() + choice);
        let instances = self.instances.0.get_or_init(|| (0..self.instance_count()).map(|_| OnceLock::new()).collect());
        instances[index].get_or_init(|| {
            let mut tile = Tile { forms: Vec::new(), ..self.clone() };
            chosen().for_each(|(variable, form)| tile.write_in(variable, form));
            Box::new(tile)
        })
    }

    /// Instances that have each form of each operand at least once. One operand's form has no bearing on another's.
    pub fn representatives(&self) -> Vec<&Tile> {
        let alone = |(varied, (_, forms)): (usize, &(usize, Arc<[OperandForm]>))| {
            (0..forms.len())
                .map(move |form| (0..self.forms.len()).map(|it| if it == varied { form } else { 0 }).collect_vec())
        };
        let choices = std::iter::once(vec![0; self.forms.len()]).chain(self.forms.iter().enumerate().flat_map(alone));
        choices.unique().map(|choices| self.instance(&choices)).collect()
    }

    fn write_in(&mut self, variable: usize, form: &OperandForm) {
        let mut values =
            self.variables.iter().enumerate().map(|(index, it)| Expr::variable(index, it.sort)).collect_vec();
        let own = [values[variable].clone()];
        values[variable] = form.value.substitute(&own);
        for expr in self.results.iter_mut().map(|result| &mut result.value).chain(&mut self.conditions) {
            *expr = expr.substitute(&values);
        }
        self.conditions.extend(form.conditions.iter().map(|condition| condition.substitute(&own)));
        self.homes[variable] = self.homes[variable].or(form.home);
        let (own, theirs) = (&self.chips.0, &form.chips.0);
        self.chips.0 = *own.start().max(theirs.start())..=*own.end().min(theirs.end());
        let [before, after] = form.text.clone().map(Segment::Text);
        let wrapped = |segment: &Segment| match *segment == Segment::One(Slot::Variable(variable)) {
            true => vec![before.clone(), segment.clone(), after.clone()],
            false => vec![segment.clone()],
        };
        self.lines.iter_mut().for_each(|line| *line = line.iter().flat_map(wrapped).collect());
    }
}
