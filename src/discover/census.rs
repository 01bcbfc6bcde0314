//! Counts the fragments of a body of code.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Journal;
use super::workload::Harvest;
use crate::error::{Error, contain};
use crate::kernel::{Analysis, Side};
use crate::optimize::Optimizer;
use crate::program::{Program, Routine};
use crate::region::Cutter;
use crate::search::{Depth, Fragment};
use crate::source::Source;
use crate::target::Target;
use crate::verify::{Specification, specify, specify_shape};

/// Where a fragment or a rule's left side occurs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Occurrences {
    pub times: u32,
    /// The numbers of the files and of the functions in them, each with its first line that has it.
    pub functions: Vec<(usize, usize, u32)>,
}

pub struct Counted {
    pub fragment: Fragment,
    /// The most that are spent on it in any place.
    pub instructions: u32,
    pub occurrences: Occurrences,
}

/// A function or a shape of region, with each function and line where it stands.
struct Piece {
    specification: Specification,
    places: Vec<(usize, u32)>,
}

/// A file's fragments. Each is JSON of its own, which takes far less memory in the journal than a tree does.
type Tally = Vec<String>;

/// The fragments that are in enough functions. Those in the most files come first, as other code is likeliest to have them.
pub fn census(harvest: &Harvest, optimizer: &Optimizer, journal: &Journal) -> Result<Vec<Counted>, Error> {
    let programs: Vec<Program> =
        harvest.sources.iter().map(|source| Program::read_mixed(source, optimizer.target())).try_collect()?;
    let files = programs.iter().enumerate().collect_vec();
    let count = |&(file, program): &(usize, &Program)| {
        tally(file, &pieces(program, optimizer.target()), optimizer, harvest.depth)
    };
    let mut all = BTreeMap::<Fragment, (u32, Occurrences)>::new();
    for entry in journal.map("harvesting", &files, |&(file, _)| file, count)?.into_iter().flatten() {
        let (fragment, instructions, occurrences): (Fragment, u32, Occurrences) =
            serde_json::from_str(&entry).map_err(|_| Error::new("the journal is damaged; remove it"))?;
        let known = all.entry(fragment).or_default();
        known.0 = known.0.max(instructions);
        known.1.add(&occurrences);
    }
    let counted =
        all.into_iter().map(|(fragment, (instructions, occurrences))| Counted { fragment, instructions, occurrences });
    let frequent = counted.filter(|it| it.occurrences.functions.len() >= harvest.least_functions);
    let rank = |Counted { occurrences, instructions, .. }: &Counted| {
        let files = occurrences.functions.iter().map(|place| place.0).dedup().count() as u32;
        (Reverse(files * files * occurrences.times), *instructions)
    };
    Ok(frequent.sorted_by_cached_key(rank).collect())
}

/// Each function that `opt` has code for as a whole, and the regions of the others.
fn pieces(program: &Program, target: Target) -> Vec<Piece> {
    let (mut pieces, mut regions) = (Vec::new(), Vec::new());
    let kernels = program.lift(target, Side::Source);
    for (function, (routine, kernel)) in program.routines().into_iter().zip(&kernels).enumerate() {
        if let Routine::Ir(module, whole) = routine
            && let Ok(specification) = specify(module, whole, target)
        {
            pieces.push(Piece { specification, places: vec![(function, routine.line())] });
            continue;
        }
        let cutter = Cutter::new(Analysis::new(kernel));
        regions.extend(cutter.regions().iter().map(|it| (it.shape.clone(), (function, it.line(&cutter.analysis)))));
    }
    for (shape, places) in regions.into_iter().into_group_map().into_iter().sorted_by_key(|(_, places)| places[0]) {
        pieces.extend(specify_shape(&shape, target).map(|specification| Piece { specification, places }));
    }
    pieces
}

fn tally(file: usize, pieces: &[Piece], optimizer: &Optimizer, depth: Depth) -> Tally {
    // What `opt` has no code for has no fragments.
    let fragments = |piece: &Piece| {
        let search = || Some(optimizer.search(&piece.specification, depth).ok()?.fragments());
        contain(search).ok().flatten().unwrap_or_default()
    };
    let mut own = BTreeMap::<Fragment, (u32, Occurrences)>::new();
    for (piece, fragments) in pieces.iter().zip(pieces.par_iter().with_max_len(1).map(fragments).collect::<Vec<_>>()) {
        let functions = piece.places.iter().map(|&(function, line)| (file, function, line)).collect();
        let occurrences = Occurrences { times: piece.places.len() as u32, functions };
        for (fragment, instructions) in fragments {
            let known = own.entry(fragment).or_default();
            known.0 = known.0.max(instructions);
            known.1.add(&occurrences);
        }
    }
    let entry = |(fragment, (instructions, occurrences))| serde_json::json!([fragment, instructions, occurrences]);
    own.into_iter().map(|it| entry(it).to_string()).collect()
}

impl Occurrences {
    pub fn add(&mut self, more: &Occurrences) {
        self.times += more.times;
        self.functions.extend_from_slice(&more.functions);
        self.functions.sort_unstable();
        self.functions.dedup_by_key(|&mut (file, function, _)| (file, function));
    }

    /// How many functions, and the first `places` of them by file and line.
    pub fn describe(&self, sources: &[Source], places: usize) -> String {
        let place = |&(file, _, line): &(usize, usize, u32)| {
            format!("{}:{line}", Path::new(&sources[file].name).file_name().unwrap_or_default().display())
        };
        let (count, named) = (self.functions.len(), self.functions.iter().take(places).map(place).join(" "));
        format!("{count} function{}{}{named}", if count == 1 { "" } else { "s" }, if places == 0 { "" } else { ": " })
    }
}
