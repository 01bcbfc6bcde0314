//! Holds findings to the functions that they are in. A region alone may cost what it does not cost
//! there, as when a compiler folds it into a load, or only its reproducer returns it in a VGPR.

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::report::Saving;
use super::{File, Found};
use crate::optimize::Form;
use crate::optimize::Optimizer;
use crate::program::Program;
use crate::region::{Cutter, Shape};
use crate::search::Depth;
use crate::solve::{Offer, Replacement, solve};
use crate::splice::splice;
use crate::toolchain::{Compiler, Sizes};

/// Drops each site whose function the compiler makes no shorter with the better code in the place of that shape.
pub fn keep_real(
    optimizer: &Optimizer,
    files: &[File],
    cutters: &[Vec<Cutter>],
    depths: &FxHashMap<&Shape, Depth>,
    gains: &mut Vec<(Vec<&Found>, Saving)>,
) {
    let offer = |(group, _): &(Vec<&Found>, Saving)| {
        let (File { program, compiler, .. }, shape) = (&files[group[0].file], &*group[0].region.shape);
        let forms: &[Form] =
            if matches!(program, Program::Ir(_)) { &[Form::Assembly, Form::Plain] } else { &[Form::Assembly] };
        compiler.as_ref().and_then(|_| solve(optimizer, shape, depths[shape], forms).ok()).unwrap_or_default()
    };
    let offers: Vec<Offer> = gains.par_iter().with_max_len(1).map(offer).collect();
    for (number, file) in files.iter().enumerate() {
        let Some(compiler) = &file.compiler else { continue };
        let own = gains.iter().enumerate().flat_map(|(gain, (group, _))| group.iter().map(move |&found| (gain, found)));
        let own =
            own.filter(|(_, found)| found.file == number).into_group_map_by(|&(gain, found)| (found.function, gain));
        let trial = Trial {
            program: &file.program,
            compiler: compiler.separately().unwrap_or_else(|| compiler.clone()),
            cutters: &cutters[number],
        };
        let sites =
            own.into_iter().map(|(key, sites)| (key, sites.into_iter().map(|(_, found)| found).collect())).collect();
        let unreal = trial.unreal(&sites, &offers);
        for (gain, (group, _)) in gains.iter_mut().enumerate() {
            group.retain(|found| found.file != number || !unreal.contains(&(found.function, gain)));
        }
    }
    gains.retain(|(group, _)| !group.is_empty());
}

struct Trial<'a> {
    program: &'a Program,
    compiler: Compiler,
    cutters: &'a [Cutter<'a>],
}

/// A function and a finding, by their positions.
type Pair = (usize, usize);

impl Trial<'_> {
    /// Each compilation tries one finding in each function. What cannot be compiled is not doubted.
    fn unreal(&self, sites: &FxHashMap<Pair, Vec<&Found>>, offers: &[Offer]) -> FxHashSet<Pair> {
        let Some(before) = (!sites.is_empty()).then(|| self.compiler.sizes(self.program.text()).ok()).flatten() else {
            return FxHashSet::default();
        };
        let (routines, analyses) =
            (self.program.routines(), self.cutters.iter().map(|cutter| &cutter.analysis).collect_vec());
        let length = |sizes: &Sizes, function: usize| {
            Some(sizes.get(&self.compiler.symbol(routines[function].name()?))?.instructions)
        };
        let mut doubted: FxHashSet<Pair> = sites
            .keys()
            .copied()
            .filter(|&(function, gain)| length(&before, function).is_some() && !offers[gain].choices.is_empty())
            .collect();
        for choice in 0..2 {
            let open = doubted.iter().copied().filter(|&(_, gain)| choice < offers[gain].choices.len()).sorted();
            let turns = open
                .chunk_by(|&(function, _)| function)
                .into_iter()
                .flat_map(|(_, own)| own.enumerate())
                .into_group_map();
            let shorter = |(_, pairs): (usize, Vec<Pair>)| {
                let mut replaced = vec![Vec::new(); analyses.len()];
                for &pair @ (function, gain) in &pairs {
                    let choice = &offers[gain].choices[choice];
                    replaced[function].extend(sites[&pair].iter().enumerate().map(|(number, found)| Replacement {
                        number,
                        region: &found.region,
                        choice,
                    }));
                }
                let after = self.compiler.sizes(&splice(self.program, &analyses, &replaced, &[])).unwrap_or_default();
                pairs
                    .into_iter()
                    .filter(|&(function, _)| {
                        length(&after, function).is_some_and(|new| Some(new) < length(&before, function))
                    })
                    .collect_vec()
            };
            turns
                .into_par_iter()
                .flat_map_iter(shorter)
                .collect::<Vec<_>>()
                .iter()
                .for_each(|pair| _ = doubted.remove(pair));
        }
        doubted
    }
}
