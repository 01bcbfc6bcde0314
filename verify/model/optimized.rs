//! The optimizer's real output on every target, held to the assemblers and to llc's hazard passes.

use super::gcn_hazards::waits_that_llc_adds;
use crate::target::Machine;
use crate::toolchain::{Chip, Llvm, Ptxas};
use crate::{OptimizeOptions, Source, Target, optimize};

/// The targets take turns.
const FILES: [&str; 3] = [
    include_str!("../../benches/corpus/modular.ll"),
    include_str!("../../benches/corpus/bool_logic.ll"),
    include_str!("../../benches/corpus/wide.ll"),
];

#[test]
fn optimized_code_assembles_and_has_its_waits_on_every_target() {
    let is_sampled =
        |target: &Target| matches!(target.0, Machine::Gcn(_)) || ["sm_75", "sm_120"].contains(&target.name());
    for (target, ir) in Target::distinct().filter(is_sampled).zip(FILES.into_iter().cycle()) {
        let optimized = optimize(&Source::new("corpus.ll", ir), target, &OptimizeOptions::default()).unwrap();
        let (code, chip) = (optimized.assembly(), Chip { name: target.name(), lanes: target.lanes() });
        let counted = match target.0 {
            Machine::Gcn(gcn) => {
                assert_eq!(waits_that_llc_adds(gcn, &code), [""; 0], "on {target:?}");
                Llvm::new("llc-22").amd_costs(&code, chip)
            }
            Machine::Ptx(_) => Ptxas::new("ptxas").inlined_costs(&code, chip.name),
        };
        assert_eq!(counted.unwrap().len(), optimized.functions().len(), "on {target:?}");
    }
}
