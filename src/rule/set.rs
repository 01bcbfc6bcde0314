//! Collections of rules, read from files.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};

use include_dir::{Dir, include_dir};
use itertools::Itertools;

use super::operand::{Kinds, OperandForm};
use super::sexp::{self, Sexp};
use super::{Family, Idiom, Peephole, Rewrite, Tile, Vocabulary};
use crate::error::{Error, LineError};
use crate::source::Source;

/// The version in a rule file's first form, `(lanefold-rules 1)`.
const FORMAT_VERSION: u32 = 1;
/// The most atoms and lists that one `for` may expand to.
const MAX_EXPANSION: usize = 200_000;

/// The folder of `rewrites/` that `discover` writes.
const DISCOVERED: &str = "discovered";
/// The folder of the rules that only exports use.
const FOR_COMPILERS: &str = "compilers";
/// The folder of the rules that are for all targets.
const ALGEBRA: &str = "algebra";

static REWRITES: Dir = include_dir!("$CARGO_MANIFEST_DIR/rewrites");

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub file: Arc<str>,
    pub line: u32,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    pub rewrites: Vec<Rewrite>,
    pub tiles: Vec<Tile>,
    pub peepholes: Vec<Peephole>,
    pub idioms: Vec<Idiom>,
    /// They last from one file to the next.
    pub kinds: Kinds,
}

impl RuleSet {
    /// All rules of `rewrites/`, written and discovered.
    pub fn built_in() -> &'static RuleSet {
        static BUILT_IN: LazyLock<RuleSet> =
            LazyLock::new(|| RuleSet::written().with_built_in(|path| !is_for_search(path)));
        &BUILT_IN
    }

    /// The built-in rules without the discovered ones, and without those for compilers alone.
    pub fn written() -> &'static RuleSet {
        static WRITTEN: LazyLock<RuleSet> = LazyLock::new(|| RuleSet::default().with_built_in(is_for_search));
        &WRITTEN
    }

    /// What a search uses: the written rules for `family`. No other file is parsed.
    pub fn for_search(family: Family) -> &'static RuleSet {
        static SETS: [OnceLock<RuleSet>; 2] = [OnceLock::new(), OnceLock::new()];
        let is_wanted = |path: &Path| path.starts_with(ALGEBRA) || path.starts_with(family.to_string());
        SETS[family as usize].get_or_init(|| RuleSet::default().with_built_in(is_wanted))
    }

    fn with_built_in(&self, wanted: impl Fn(&Path) -> bool) -> RuleSet {
        let mut rules = self.clone();
        let files = REWRITES.dirs().flat_map(Dir::files);
        for file in files.filter(|file| is_rule_file(file.path()) && wanted(file.path())) {
            let source =
                Source::new(format!("rewrites/{}", file.path().display()), &String::from_utf8_lossy(file.contents()));
            rules.add_source(&source).unwrap_or_else(|error| panic!("a built-in rule is malformed: {error}"));
        }
        rules
    }

    pub fn extend(&mut self, other: &RuleSet) {
        self.rewrites.extend_from_slice(&other.rewrites);
        self.tiles.extend_from_slice(&other.tiles);
        self.peepholes.extend_from_slice(&other.peepholes);
        self.idioms.extend_from_slice(&other.idioms);
    }

    /// Adds a rule file, or every `.rules` file in a folder and below.
    pub fn add_path(&mut self, path: &Path) -> Result<(), Error> {
        if !path.is_dir() {
            return self.add_source(&Source::read(path)?);
        }
        let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter();
        let files: Vec<_> = entries.filter_ok(|entry| is_rule_file(entry.path())).try_collect().map_err(Error::new)?;
        if files.is_empty() {
            return Err(Error::new(format!("{}: this folder has no .rules file", path.display())));
        }
        files.iter().try_for_each(|entry| self.add_source(&Source::read(entry.path())?))
    }

    pub fn add_source(&mut self, source: &Source) -> Result<(), Error> {
        self.add_text(&source.text, &source.name.as_str().into()).map_err(|error| error.in_file(&source.name))
    }

    fn add_text(&mut self, text: &str, file: &Arc<str>) -> Result<(), LineError> {
        let forms = sexp::read(text)?;
        match forms.first().map(Sexp::form).transpose()? {
            Some(("lanefold-rules", [version])) if version.atom()?.parse() == Ok(FORMAT_VERSION) => {}
            Some(("lanefold-rules", [version])) => {
                return Err(
                    version.error(format!("this lanefold reads rule files of version {FORMAT_VERSION}; upgrade it"))
                );
            }
            _ => return Err(LineError::new(1, format!("a rule file starts with (lanefold-rules {FORMAT_VERSION})"))),
        }
        let mut vocabulary = std::borrow::Cow::Borrowed(Vocabulary::prelude());
        let mut pending: Vec<Sexp> = forms.into_iter().skip(1).rev().collect();
        let mut expanded = 0;
        while let Some(form) = pending.pop() {
            let origin = Origin { file: file.clone(), line: form.line };
            match form.form()? {
                ("rule", items) => self.rewrites.push(Rewrite::read(items, origin, &vocabulary)?),
                ("gcn", items) => self.tiles.push(Tile::read(Family::Gcn, items, origin, &vocabulary, &self.kinds)?),
                ("ptx", items) => self.tiles.push(Tile::read(Family::Ptx, items, origin, &vocabulary, &self.kinds)?),
                ("operand", _) => OperandForm::read(&form, &vocabulary, &mut self.kinds)?,
                ("idiom", _) => self.idioms.push(Idiom::read(&form, &vocabulary)?),
                ("peephole", items) => self.peepholes.push(Peephole::read(items, origin)?),
                ("define", _) => vocabulary.to_mut().define(&form)?,
                ("for", [names, rows, body @ ..]) => {
                    expanded += form.size() * rows.list()?.len();
                    if expanded > MAX_EXPANSION {
                        return Err(
                            form.error(format!("`for` expands past the limit of {MAX_EXPANSION} items in a file"))
                        );
                    }
                    pending.extend(expand(names, rows, body)?.into_iter().rev());
                }
                (other, _) => {
                    return Err(form.error(format!(
                        "unknown form `{other}`; there are rule, gcn, ptx, operand, idiom, peephole, define and for"
                    )));
                }
            }
        }
        Ok(())
    }
}

fn is_for_search(path: &Path) -> bool {
    !path.starts_with(DISCOVERED) && !path.starts_with(FOR_COMPILERS)
}

fn is_rule_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rules")
}

/// The forms of `(for ($a $b) ((a1 b1) (a2 b2)) BODY...)`, or of `(for $a (a1 a2) BODY...)`.
fn expand(names: &Sexp, rows: &Sexp, body: &[Sexp]) -> Result<Vec<Sexp>, LineError> {
    let mut forms = Vec::new();
    for row in rows.list()? {
        let (names, values) = match names.list() {
            Ok(names) => (names, row.list()?),
            Err(_) => (std::slice::from_ref(names), std::slice::from_ref(row)),
        };
        if names.len() != values.len() {
            return Err(row.error(format!("this row needs {} values", names.len())));
        }
        for form in body {
            let fill = |form: Sexp, (name, value): (&Sexp, &Sexp)| Ok(form.replace(name.atom()?, value));
            forms.push(names.iter().zip(values).try_fold(form.clone(), fill)?);
        }
    }
    Ok(forms)
}
