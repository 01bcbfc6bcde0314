//! The shipped table: rewrites that shorten what the search leaves. `discover` writes it.

use std::sync::{Arc, LazyLock, OnceLock};

use itertools::Itertools;

use super::{Family, Operator, Origin, Rewrite, Vocabulary, sexp};

/// A rule file with one rule a line. A line is parsed when a search first meets the operator that it starts with.
pub struct Table {
    file: Arc<str>,
    sections: Vec<Section>,
}

/// The rules whose left sides start with one name.
struct Section {
    /// What the name stands for. Logic has one operator on words and one on Booleans.
    roots: Vec<Operator>,
    lines: Vec<(u32, &'static str)>,
    rules: OnceLock<Vec<Rewrite>>,
}

impl Table {
    pub fn shipped(family: Family) -> &'static Table {
        static GCN: LazyLock<Table> = LazyLock::new(|| {
            Table::new("rewrites/discovered/table/gcn.rules", include_str!("../../rewrites/discovered/table/gcn.rules"))
        });
        static PTX: LazyLock<Table> = LazyLock::new(|| {
            Table::new("rewrites/discovered/table/ptx.rules", include_str!("../../rewrites/discovered/table/ptx.rules"))
        });
        if family == Family::Gcn { &GCN } else { &PTX }
    }

    pub fn new(file: &str, text: &'static str) -> Table {
        let first_name = |line: &'static str| line.strip_prefix("(rule ")?.split_once('(')?.1.split(' ').next();
        let named = (1..).zip(text.lines()).filter_map(|(number, line)| Some((first_name(line)?, (number, line))));
        let section = |(name, lines)| {
            let roots = Vocabulary::prelude().definitions(name).iter().map(|it| it.body.op).collect();
            Section { roots, lines, rules: OnceLock::new() }
        };
        Table { file: file.into(), sections: named.into_group_map().into_iter().sorted().map(section).collect() }
    }

    /// The rules whose left side has `root` at the top. One that the rule language has outgrown is passed over.
    pub fn rooted_at(&self, root: Operator) -> impl Iterator<Item = &Rewrite> {
        let read = |&(line, text): &(u32, &str)| {
            let (form, origin) = (sexp::read(text).ok()?.pop()?, Origin { file: self.file.clone(), line });
            Rewrite::read(form.form().ok()?.1, origin, Vocabulary::prelude()).ok()
        };
        let sections = self.sections.iter().filter(move |section| section.roots.contains(&root));
        sections
            .flat_map(move |section| section.rules.get_or_init(|| section.lines.iter().filter_map(read).collect()))
            .filter(move |rule| rule.left.op == root)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_reaches_every_shipped_rule() {
        for family in [Family::Gcn, Family::Ptx] {
            let (table, mut whole) = (Table::shipped(family), crate::rule::RuleSet::default());
            whole.add_path(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(&*table.file)).unwrap();
            let indexed = Operator::named().flat_map(|(root, _)| table.rooted_at(root));
            assert!(!whole.rewrites.is_empty());
            assert_eq!(indexed.count(), whole.rewrites.len());
        }
    }
}
