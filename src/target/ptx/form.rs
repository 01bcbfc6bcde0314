//! Every spelling of every table entry, with its operand types worked out.

use std::sync::LazyLock;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::table::{self, Entry, Of, Slot};
use super::types::{Kind, Type};

/// One spelling of one entry.
#[derive(Debug)]
pub struct Variant {
    pub entry: &'static Entry,
    /// The mnemonic, modifiers and types, in the manual's order.
    pub words: Vec<&'static str>,
    pub types: Vec<Type>,
    pub cost_class: String,
}

static FORMS: LazyLock<Vec<Variant>> = LazyLock::new(|| table::entries().flat_map(spellings).collect());

static BY_KEY: LazyLock<FxHashMap<Vec<&str>, Vec<&Variant>>> = LazyLock::new(|| {
    let mut by_key: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for form in Variant::all() {
        by_key.entry(key(form.words.clone())).or_default().push(form);
    }
    by_key
});

/// Modifiers may stand anywhere; only the types keep their order.
fn key(mut words: Vec<&str>) -> Vec<&str> {
    words[1..].sort_by_key(|&word| Type::named(word).is_none().then_some(word));
    words
}

fn spellings(entry: &'static Entry) -> impl Iterator<Item = Variant> {
    let choices = entry.spelling.iter().map(|group| group.split('|')).multi_cartesian_product();
    choices.map(move |mut words| {
        words.retain(|word| !word.is_empty());
        let types: Vec<Type> = words.iter().filter_map(|word| Type::named(word)).collect();
        let cost_class = match types.iter().map(|ty| ty.bits).max() {
            Some(1) => "predicate".to_owned(),
            Some(64) if !matches!(entry.cost_class, "move" | "parameter") => format!("{}64", entry.cost_class),
            _ => entry.cost_class.to_owned(),
        };
        Variant { entry, words, types, cost_class }
    })
}

impl Variant {
    pub fn all() -> impl Iterator<Item = &'static Variant> {
        FORMS.iter()
    }

    /// The forms that `opcode` spells. They differ in their operands.
    pub fn spelled(opcode: &str) -> Vec<&'static Variant> {
        let by_key: &FxHashMap<Vec<&str>, Vec<&'static Variant>> = &BY_KEY;
        by_key.get(&key(opcode.split('.').collect())).cloned().unwrap_or_default()
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    /// The operands that this spelling takes.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let combines = self.words[1..].iter().any(|word| matches!(*word, "and" | "or" | "xor"));
        self.entry.operands.iter().copied().filter(move |&slot| slot != Slot::Combined || combines)
    }

    /// How many registers a `.v2` or `.v4` access moves.
    pub fn elements(&self) -> u32 {
        [("v2", 2), ("v4", 4)].into_iter().find(|(word, _)| self.has(word)).map_or(1, |(_, count)| count)
    }

    /// How many elements an operand in braces has.
    pub fn length(&self, of: Of) -> u32 {
        if let Of::Part(count) = of { count } else { self.elements() }
    }

    pub fn resolve(&self, of: Of) -> Type {
        let first = self.types[0];
        match of {
            Of::First => first,
            Of::Second => self.types[1],
            Of::Product if self.has("wide") => Type::new(first.kind, 2 * first.bits),
            Of::Product => first,
            Of::Part(count) => Type::new(Kind::Bits, first.bits / count),
            Of::Word => Type::U32,
            Of::Predicate => Type::PREDICATE,
        }
    }
}
