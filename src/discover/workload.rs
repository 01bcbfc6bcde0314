//! Workload files: what to look for, and on which target.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Deserialize;
use toml::Spanned;

use super::Reach;
use super::journal::digest;
use super::price::Pricing;
use crate::error::{Error, LineError};
use crate::prove::Budget;
use crate::rule::{Definition, Expr, Family, Operator, Rewrite, RuleSet, Sort, Variable, Vocabulary};
use crate::search::Depth;
use crate::source::Source;
use crate::target::Target;

const FORMAT_VERSION: u32 = 1;
const MAX_SIZE: usize = 15;
const MAX_ROUNDS: usize = 16;
const MAX_REACH: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WorkloadFile {
    version: Spanned<u32>,
    target: Option<Spanned<String>>,
    wave: Option<u32>,
    #[serde(default)]
    given: Given,
    rounds: Option<Spanned<usize>>,
    reach: Option<Spanned<usize>>,
    work: Option<u32>,
    #[serde(default)]
    enumerate: Vec<GrammarTable>,
    harvest: Option<HarvestTable>,
    #[serde(default)]
    peepholes: Vec<Spanned<String>>,
}

/// The rewrites that need not be found again.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
enum Given {
    #[default]
    None,
    Written,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GrammarTable {
    operators: Vec<Spanned<String>>,
    variables: Spanned<Vec<Spanned<String>>>,
    #[serde(default)]
    constants: Vec<Spanned<toml::Value>>,
    size: Spanned<usize>,
    #[serde(default)]
    assume: Vec<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct HarvestTable {
    files: Vec<PathBuf>,
    #[serde(default)]
    least_functions: usize,
    searched: Option<usize>,
    exhausted: Option<usize>,
    places: Option<usize>,
}

/// The code to take fragments from.
pub struct Harvest {
    /// Files and folders, relative to the workload.
    paths: Vec<PathBuf>,
    pub sources: Vec<Source>,
    /// How many functions a fragment must be in.
    pub least_functions: usize,
    /// `Plain` cuts fragments from the code as it is written, and `Rules` from what the written rules make of it.
    pub depth: Depth,
    /// How many of the most frequent fragments are searched, and for how many of those every short program is tried.
    pub searched: usize,
    pub exhausted: usize,
    /// How many of its places a rule names.
    pub places: usize,
}

pub struct Workload {
    /// The file's stem. It names the output and its rules.
    pub name: String,
    pub(super) file: String,
    /// Changes with anything that a journal's entries depend on.
    pub(super) stamp: u64,
    /// With no target, every identity is wanted and not only those that lower a cost.
    pub(super) pricing: Option<Pricing>,
    given: Given,
    pub(super) rounds: usize,
    /// How hard each candidate is tried against the rules before it.
    pub(super) reach: Reach,
    /// It is small, so that `rules check` is quick on whatever is kept.
    pub(super) budget: Budget,
    pub(super) grammars: Vec<Grammar>,
    pub(super) harvest: Option<Harvest>,
    /// Instruction templates, each with its line.
    pub(super) templates: Vec<(u32, String)>,
}

/// The expressions to enumerate.
pub struct Grammar {
    pub line: u32,
    pub operators: Vec<Definition>,
    pub variables: Vec<Variable>,
    pub constants: Vec<Expr>,
    pub size: usize,
    /// If there are any, the enumeration runs once under each of them.
    pub assumptions: Vec<Expr>,
}

impl Workload {
    pub fn read(path: &Path) -> Result<Workload, Error> {
        let source = Source::read(path)?;
        let (mut workload, folder) = (Workload::parse(&source)?, path.parent().unwrap_or(path));
        if let Some(Harvest { paths, sources, .. }) = &mut workload.harvest {
            *sources = paths.iter().map(|path| sources_at(&folder.join(path))).flatten_ok().try_collect()?;
        }
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        workload.name = stem.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_");
        let texts =
            workload.harvest.iter().flat_map(|it| &it.sources).chain([&source]).map(|it| &it.text).collect_vec();
        let given = workload.given().map(super::shape::identity).collect_vec();
        workload.stamp = digest((env!("CARGO_PKG_VERSION"), texts, given));
        Ok(Workload { file: source.name, ..workload })
    }

    /// The files to harvest are not read yet.
    pub fn parse(source: &Source) -> Result<Workload, Error> {
        Text(&source.text).workload().map_err(|error| error.in_file(&source.name))
    }

    pub(super) fn given(&self) -> impl Iterator<Item = &'static Rewrite> + use<> {
        let rules = if self.given == Given::Written { &RuleSet::written().rewrites[..] } else { &[] };
        let family = self.pricing.as_ref().map(|pricing| Family::of(pricing.target));
        rules.iter().filter(move |rule| rule.only.is_none() || rule.only == family)
    }
}

/// A file, or the IR, PTX and assembly in a folder and below.
fn sources_at(path: &Path) -> Result<Vec<Source>, Error> {
    if !path.is_dir() {
        return Ok(vec![Source::read(path)?]);
    }
    let is_code = |path: &Path| path.extension().is_some_and(|it| ["ll", "ptx", "s"].iter().any(|code| it == *code));
    let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter();
    let files: Vec<_> = entries.filter_ok(|entry| is_code(entry.path())).try_collect().map_err(Error::new)?;
    if files.is_empty() {
        return Err(Error::new(format!("{}: this folder has no .ll, .ptx or .s file", path.display())));
    }
    files.iter().map(|entry| Source::read(entry.path())).collect()
}

/// A workload's text, which gives errors their lines.
struct Text<'t>(&'t str);

impl Text<'_> {
    fn line(&self, offset: usize) -> u32 {
        self.0.bytes().take(offset).filter(|&byte| byte == b'\n').count() as u32 + 1
    }

    fn error<T>(&self, item: &Spanned<T>, cause: impl ToString) -> LineError {
        LineError::new(self.line(item.span().start), cause.to_string())
    }

    fn bounded(&self, item: &Spanned<usize>, name: &str, most: usize) -> Result<usize, LineError> {
        let value = Some(*item.get_ref()).filter(|value| (1..=most).contains(value));
        value.ok_or_else(|| self.error(item, format!("`{name}` must be between 1 and {most}")))
    }

    fn workload(&self) -> Result<Workload, LineError> {
        let file: WorkloadFile = toml::from_str(self.0)
            .map_err(|error| LineError::new(error.span().map_or(0, |span| self.line(span.start)), error.message()))?;
        if *file.version.get_ref() != FORMAT_VERSION {
            return Err(self.error(&file.version, format!("this lanefold reads workloads of version {FORMAT_VERSION}")));
        }
        let pricing = |name: &Spanned<String>| {
            Target::new(name.get_ref(), file.wave).and_then(Pricing::new).map_err(|error| self.error(name, error))
        };
        let pricing = file.target.as_ref().map(pricing).transpose()?;
        let assumes = file.enumerate.iter().any(|table| !table.assume.is_empty());
        let has_target_work = file.harvest.is_some() || !file.peepholes.is_empty();
        if pricing.is_none() && (has_target_work || assumes) {
            return Err(LineError::new(0, "`harvest`, `peepholes` and `assume` need a `target`"));
        }
        if file.enumerate.is_empty() && !has_target_work {
            return Err(LineError::new(0, "there is nothing to do; add [[enumerate]], [harvest] or `peepholes`"));
        }
        let harvest = file.harvest.map(|table| Harvest {
            paths: table.files,
            sources: Vec::new(),
            least_functions: table.least_functions,
            depth: if file.given == Given::Written { Depth::Rules } else { Depth::Plain },
            searched: table.searched.unwrap_or(1000),
            exhausted: table.exhausted.unwrap_or(100),
            places: table.places.unwrap_or(3),
        });
        Ok(Workload {
            name: String::new(),
            file: String::new(),
            stamp: 0,
            pricing,
            given: file.given,
            rounds: file.rounds.map_or(Ok(3), |rounds| self.bounded(&rounds, "rounds", MAX_ROUNDS))?,
            reach: Reach(file.reach.map_or(Ok(200), |reach| self.bounded(&reach, "reach", MAX_REACH))?),
            budget: Budget { work: file.work.unwrap_or(Budget::quick().work), ..Budget::default() },
            grammars: file.enumerate.iter().map(|table| self.grammar(table)).try_collect()?,
            harvest,
            templates: file
                .peepholes
                .into_iter()
                .map(|text| (self.line(text.span().start), text.into_inner()))
                .collect(),
        })
    }

    fn grammar(&self, table: &GrammarTable) -> Result<Grammar, LineError> {
        let mut variables = Vec::new();
        for (index, name) in table.variables.get_ref().iter().enumerate() {
            let expr = self.expr(name, name.get_ref(), &mut variables)?;
            if expr.as_variable() != Some(index) || variables[index].constant {
                return Err(self.error(name, "expected a new variable, such as a, p:bool or s:uniform"));
            }
        }
        if variables.is_empty() {
            return Err(self.error(&table.variables, "there must be a variable"));
        }
        let assumption = |text: &Spanned<String>| {
            let expr = self.expr(text, text.get_ref(), &mut variables.clone())?;
            let fits = expr.sort() == Sort::Bool && expr.is_lanewise() && expr.variables() >> variables.len() == 0;
            fits.then_some(expr).ok_or_else(|| self.error(text, "expected a lanewise Boolean of the listed variables"))
        };
        Ok(Grammar {
            line: self.line(table.size.span().start),
            operators: table.operators.iter().map(|name| self.operator(name)).flatten_ok().try_collect()?,
            constants: table.constants.iter().map(|value| self.constant(value)).try_collect()?,
            size: self.bounded(&table.size, "size", MAX_SIZE)?,
            assumptions: table.assume.iter().map(assumption).try_collect()?,
            variables,
        })
    }

    fn expr<T>(&self, item: &Spanned<T>, text: &str, variables: &mut Vec<Variable>) -> Result<Expr, LineError> {
        Vocabulary::prelude().parse(text, variables).map_err(|error| self.error(item, error.cause))
    }

    fn operator(&self, name: &Spanned<String>) -> Result<Vec<Definition>, LineError> {
        match Vocabulary::prelude().definitions(name.get_ref()) {
            [] => Err(self.error(name, format!("unknown operator `{}`; docs/rules.md lists them", name.get_ref()))),
            [only] if !only.body.is_lanewise() => {
                Err(self.error(name, "only lanewise operators are enumerated; `peepholes` look across lanes"))
            }
            definitions => Ok(definitions.to_vec()),
        }
    }

    fn constant(&self, value: &Spanned<toml::Value>) -> Result<Expr, LineError> {
        match *value.get_ref() {
            toml::Value::Boolean(truth) => Ok(Expr::leaf(Operator::Bool(truth))),
            toml::Value::Integer(number) => self.expr(value, &number.to_string(), &mut Vec::new()),
            _ => Err(self.error(value, "a constant is a 32-bit number, true or false")),
        }
    }
}
