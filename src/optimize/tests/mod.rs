//! The optimizer as a whole, held to outside tools and to itself.

mod generated;
mod mutation;
mod oracle;
mod products;
mod respelling;
mod scale;

use fastrand::Rng;

use crate::llvm::Module;
use crate::term::{Batch, Column, Spread, Terms};
use crate::verify::{Specification, specify};
use crate::{OptimizeOptions, Optimized, Source, Target, optimize};

fn target(name: &str) -> Target {
    let (name, wave) = name.split_once(':').map_or((name, None), |(name, wave)| (name, wave.parse().ok()));
    Target::new(name, wave).unwrap()
}

fn corpus(name: &str) -> String {
    std::fs::read_to_string(format!("{}/benches/corpus/{name}.ll", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn optimized(ir: &str, target: Target) -> Optimized {
    optimize(&Source::new("test.ll", ir), target, &OptimizeOptions::default()).unwrap()
}

fn specifications(ir: &str, target: Target) -> Vec<Specification> {
    let module = Module::parse(ir).unwrap();
    module.functions.iter().map(|function| specify(&module, function, target).unwrap()).collect()
}

/// One wave with some lanes on, and with corners and noise in every register.
fn random_wave(terms: &Terms, roots: impl IntoIterator<Item = crate::term::Term>, rng: &mut Rng) -> Batch {
    let lanes = terms.lanes() as usize;
    let mut batch = Batch::new(lanes);
    for variable in terms.variables(roots) {
        let (about, mask) = (terms.as_variable(variable).unwrap(), u64::MAX >> (64 - terms.width(variable)));
        let mut draw = || match about.name.as_str() {
            "exec" => (rng.u64(..) | 1 << rng.usize(..lanes)) & mask,
            _ => [0, 1, u64::MAX, 1 << 31, rng.u64(..), rng.u64(..)][rng.usize(..6)] & mask,
        };
        let values =
            if about.spread == Spread::Uniform { vec![draw(); lanes] } else { (0..lanes).map(|_| draw()).collect() };
        batch.set(variable, Column::Narrow(values));
    }
    batch
}
