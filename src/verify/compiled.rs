//! Checks a compiler's assembly against IR that has memory, branches, loops, calls or floats.
//!
//! Proofs trust this. It gives `validate` the two functions as code, with the source's convention, the candidate's
//! descriptor, and the bytes that each side has for the constants that the source names.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::{Finding, Outcome};
use crate::error::LineError;
use crate::kernel::Side;
use crate::llvm::{self, Contents, Interface, Whole};
use crate::machine::Space;
use crate::program::{Program, Routine};
use crate::prove::{Budget, Verdict};
use crate::source::Source;
use crate::target::{Machine, Obstacle, Target, gcn, ptx};
use crate::validate::{Judgement, MakeCode, Replay, Stop, Subject, Tables, Translation, copies_of};

/// What all the functions of two files share. It is read when the first needs it.
pub struct Compiled<'a> {
    source: Option<&'a llvm::Module>,
    candidate: &'a Source,
    names: [&'a str; 2],
    target: Target,
    budget: Budget,
    files: OnceLock<Result<Files, Finding>>,
}

struct Files {
    whole: Whole,
    data: Data,
}

/// What a file of assembly has outside its functions.
#[derive(Default)]
pub struct Data {
    pub tables: FxHashMap<String, gcn::Table>,
    pub descriptors: FxHashMap<String, gcn::Descriptor>,
    pub variables: FxHashMap<String, ptx::Variable>,
}

impl Data {
    pub fn read(text: &str, target: Target) -> Result<Data, LineError> {
        Ok(match target.0 {
            Machine::Gcn(_) => {
                Data { tables: gcn::tables(text), descriptors: gcn::descriptors(text), ..Data::default() }
            }
            Machine::Ptx(_) => Data { variables: ptx::variables(text)?, ..Data::default() },
        })
    }

    /// The bytes of one of AMD's tables, unless it is less aligned than this.
    pub fn table(&self, name: &str, align: u64) -> Vec<Option<u8>> {
        let table = self.tables.get(name).filter(|table| table.align >= align);
        table.into_iter().flat_map(|table| &table.bytes).copied().map(Some).collect()
    }
}

/// `names` are those of the two files. `unmodelled` is the verdict if the source cannot be followed.
pub fn finding_of(judgement: Judgement, names: [&str; 2], unmodelled: Outcome) -> Finding {
    let explain = |Stop { side, error }: Stop| error.in_file(names[side as usize]);
    match judgement {
        Judgement::Proven => Finding::proven(),
        Judgement::Bounded(trips, stop) => Finding::bounded(trips, explain(stop)),
        Judgement::Refuted(counterexample) => Finding::new(Verdict::Refuted(counterexample)),
        Judgement::Unknown(stop) if stop.side == Side::Source && stop.error.line > 0 => {
            Finding::stopped(unmodelled, explain(stop))
        }
        Judgement::Unknown(stop) => Finding::stopped(Outcome::Unknown, explain(stop)),
    }
}

impl<'a> Compiled<'a> {
    pub fn new(
        programs: &'a [Program; 2],
        source: &'a Source,
        candidate: &'a Source,
        target: Target,
        budget: Budget,
    ) -> Self {
        let module =
            if let [Program::Ir(module), Program::Gcn(_) | Program::Ptx(_)] = programs { Some(module) } else { None };
        Compiled {
            source: module,
            candidate,
            names: [&source.name, &candidate.name],
            target,
            budget,
            files: OnceLock::new(),
        }
    }

    /// `None` unless the source is IR and the candidate is assembly.
    pub fn check(&self, position: usize, candidate: Routine) -> Option<Finding> {
        let judge = |translation: &Translation| finding_of(translation.judge(), self.names, Outcome::Skipped);
        self.with_translation(position, candidate, judge).map(|finding| finding.unwrap_or_else(|stopped| stopped))
    }

    /// Hands `work` the source's function at this position and its candidate, or says why they cannot be compared.
    fn with_translation<T>(
        &self,
        position: usize,
        candidate: Routine,
        work: impl FnOnce(&Translation) -> T,
    ) -> Option<Result<T, Finding>> {
        let module = self.source.filter(|_| candidate.name().is_some())?;
        let files = self.files.get_or_init(|| self.read(module)).as_ref().map_err(Finding::clone);
        Some(files.and_then(|files| {
            let (function, target) = (&files.whole.module.functions[position], self.target);
            let interface = &Interface::new(&files.whole, function, target).map_err(|error| self.skipped(error))?;
            let source = move || llvm::Runner::new(&files.whole, function, interface, target);
            let code = self.code(files, interface, candidate).map_err(|obstacle| match obstacle {
                Obstacle::Unmodelled(error) => Finding::stopped(Outcome::Unknown, error.in_file(self.names[1])),
                Obstacle::Invalid(error) => Finding::stopped(Outcome::Invalid, error.in_file(self.names[1])),
            })?;
            let [ours, theirs] =
                self.tables(files, interface).map_err(|cause| self.skipped(LineError::new(function.line, cause)))?;
            let sides = [
                Subject { code: Box::new(move || Box::new(source())), tables: ours },
                Subject { code, tables: theirs },
            ];
            let runner = source();
            let replay = Replay {
                refutes: runner.is_replayable(),
                has_caller: interface.abi.as_ref().map_or(!interface.is_kernel, |abi| abi.is_callable()),
                allows_aliases: !runner.has_alias_promises(),
                ignores_shared: runner.may_borrow_shared_memory(),
            };
            Ok(work(&Translation {
                sides,
                lanes: target.lanes(),
                is_amd: interface.abi.is_some(),
                budget: self.budget,
                replay,
            }))
        }))
    }

    fn skipped(&self, error: LineError) -> Finding {
        Finding::stopped(Outcome::Skipped, error.in_file(self.names[0]))
    }

    fn read(&self, module: &llvm::Module) -> Result<Files, Finding> {
        let whole =
            Whole::parse(&module.text, &self.triple(module.triple.as_deref())).map_err(|error| self.skipped(error))?;
        let data = Data::read(&self.candidate.text, self.target);
        Ok(Files {
            whole,
            data: data.map_err(|error| Finding::stopped(Outcome::Invalid, error.in_file(self.names[1])))?,
        })
    }

    /// The triple that the candidate was compiled for. llc's flag overrides the module's own.
    fn triple(&self, own: Option<&str>) -> String {
        let stated =
            self.candidate.text.lines().find_map(|line| line.trim().strip_prefix(".amdgcn_target")?.split('"').nth(1));
        let vendor = if matches!(self.target.0, Machine::Gcn(_)) { "amdgcn" } else { "nvptx64" };
        stated.or(own).filter(|triple| triple.starts_with(&vendor[..5])).unwrap_or(vendor).to_owned()
    }

    fn code<'s>(
        &self,
        files: &'s Files,
        interface: &'s Interface,
        candidate: Routine<'s>,
    ) -> Result<MakeCode<'s>, Obstacle> {
        match (candidate, &interface.abi) {
            (Routine::Gcn(function), Some(abi)) => {
                let descriptor = function.name.as_ref().and_then(|name| files.data.descriptors.get(name));
                if descriptor.is_some() && !interface.is_kernel {
                    return Err(Obstacle::Unmodelled(LineError::new(
                        function.line,
                        "only one of the two functions is a kernel",
                    )));
                }
                gcn::Runner::new(function, abi, descriptor, Side::Candidate).map(copies_of)
            }
            (Routine::Ptx(function), None) => {
                let kind = (function.is_kernel != interface.is_kernel)
                    .then(|| "only one of the two functions is a kernel".to_owned());
                let fits = kind.map_or(Ok(()), Err).and_then(|()| function.check_signature(&interface.signature));
                fits.map_err(|cause| Obstacle::Unmodelled(LineError::new(function.line, cause)))?;
                ptx::Runner::new(function, &files.data.variables, interface.may_contract, Side::Candidate)
                    .map(copies_of)
            }
            _ => unreachable!("the languages were checked"),
        }
    }

    /// The bytes that each side has for the constants that the source names.
    fn tables(&self, files: &Files, interface: &Interface) -> Result<[Tables; 2], String> {
        let mut tables = [Vec::new(), Vec::new()];
        for (name, variable) in &interface.variables {
            let symbol = if interface.abi.is_some() { name.clone() } else { ptx::symbol(name) };
            let declared = files.data.variables.get(&symbol);
            let space = [(3, Space::Shared), (4, Space::Constant)]
                .into_iter()
                .find(|(number, _)| *number == variable.address_space);
            let is_unlike = |own: &ptx::Variable| {
                own.space != space.map_or(Space::Global, |(_, space)| space)
                    || own.bytes < variable.bytes.unwrap_or(0)
                    || own.align < variable.align
            };
            if declared.is_some_and(is_unlike) {
                return Err(format!("the candidate's `{symbol}` is smaller, less aligned or in another space"));
            }
            let wanted = match &variable.contents {
                Contents::Bytes(bytes) => bytes,
                Contents::Open => continue,
                Contents::Unread => return Err(format!("what the constant @{name} holds is not modelled")),
            };
            let padded = declared.and_then(|own| {
                Some(
                    own.contents
                        .as_ref()?
                        .iter()
                        .copied()
                        .chain(std::iter::repeat(0))
                        .take(wanted.len())
                        .map(Some)
                        .collect(),
                )
            });
            let found = padded.unwrap_or_else(|| files.data.table(&symbol, variable.align));
            // What the candidate does not spell out refutes nothing.
            tables[1]
                .push((symbol.clone(), found.into_iter().chain(std::iter::repeat(None)).take(wanted.len()).collect()));
            tables[0].push((symbol, wanted.clone()));
        }
        Ok(tables)
    }
}

/// Whether the first function of `candidate` behaves unlike its source in one of `launches` runs. `None` if it cannot be run.
#[cfg(test)]
pub fn differs_when_run(source: &Source, candidate: &Source, target: Target, launches: u64) -> Option<bool> {
    let original = Program::read(source, target).ok()?;
    let counterpart = original.read_counterpart(candidate, target).ok()?;
    let programs = [original, counterpart];
    let compiled = Compiled::new(&programs, source, candidate, target, Budget::default());
    compiled
        .with_translation(0, *programs[1].routines().first()?, |translation| translation.differs_when_run(launches))?
        .ok()
}
