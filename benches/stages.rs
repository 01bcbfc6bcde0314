//! Times each stage of optimizing a few functions: `cargo bench`, or `cargo bench -- prove`.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use lanefold::{Source, Target, stage_times};

/// Short Boolean code, a carry chain, and wide field arithmetic.
const FUNCTIONS: [(&str, &str, &str); 3] = [
    (include_str!("hackers_delight/problems.ll"), "p21_cycle_three", "gfx900"),
    (include_str!("corpus/carry.ll"), "add4x64_cmp", "gfx1100"),
    (include_str!("corpus/modular.ll"), "bn254_add", "sm_90"),
];

fn stages(criterion: &mut Criterion) {
    for (text, function, target) in FUNCTIONS {
        let (source, target) = (Source::new("bench.ll", text), Target::new(target, None).unwrap());
        // The stages take turns within one search, so each sample runs them all and keeps one's time.
        let run = || stage_times(&source, function, target).unwrap();
        let mut group = criterion.benchmark_group(format!("{function}/{target}"));
        group.sampling_mode(SamplingMode::Flat).sample_size(10);
        group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
        for (index, (stage, _)) in run().into_iter().enumerate() {
            group.bench_function(stage, |bencher| bencher.iter_custom(|runs| (0..runs).map(|_| run()[index].1).sum()));
        }
        group.finish();
    }
}

criterion_group!(benches, stages);
criterion_main!(benches);
