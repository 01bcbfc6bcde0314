//! One row per chip.

/// What sets a chip apart from others of its generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Feature {
    Xnor,
    Bitop3,
    /// `v_mov_b64` and `v_lshl_add_u64`.
    Vector64,
    PackedMove,
    DotProducts,
    /// Dot products that add to their destination.
    DotsInPlace,
    /// The scalar unit compares floats.
    ScalarFloats,
    /// `v_mul_lo_i32`, after generation 9.
    SignedLowMultiply,
    EvenVgprPairs,
    /// The hardware addresses scratch memory, so s[0:3] holds no descriptor.
    FlatScratch,
    /// The assembler wants 16-bit operands written as `v0.l` and `v0.h`.
    NamedHalves,
    /// Vector results reach the next vector instructions only after wait states.
    SlowForwarding,
    /// A 64-bit shift misreads a count in the last VGPR of the wave's allocation.
    ShiftCountBug,
    /// A 64-bit multiply-add may write its result before it has read its factors.
    MultiplyOverlapBug,
    /// Matrix and dot instructions use VGPRs, and the hardware does not wait for them.
    MatrixInVgprs,
    /// The slowest matrix instruction takes one more wait state.
    LongMatrix,
    /// `v_permlane16_swap` and `v_permlane32_swap`.
    LaneSwaps,
    /// A move to or from an accumulation register hides the last result from a memory instruction.
    /// llc spills to those registers in any function.
    SlowAccumulatorMoves,
    /// A memory or scalar instruction may read its scalar sources after another unit has overwritten them.
    LateScalarReads,
    /// llc never makes `null` the mask result of a vector instruction.
    NoDroppedMasks,
    /// The hardware does not wait for the result of a transcendental instruction.
    SlowTranscendentals,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Chip {
    pub name: &'static str,
    pub generation: u8,
    /// How many SGPRs an instruction can name.
    sgprs: u16,
    /// The most waves on a SIMD.
    waves: u32,
    /// A SIMD's VGPRs and the step they are handed out in, for waves of 64.
    vgpr_pool: (u32, u32),
    features: &'static [Feature],
}

use Feature::*;

const CDNA2: &[Feature] = &[Xnor, DotProducts, DotsInPlace, PackedMove, EvenVgprPairs, MatrixInVgprs, ShiftCountBug];
const CDNA3: &[Feature] =
    &[Xnor, DotProducts, DotsInPlace, PackedMove, EvenVgprPairs, MatrixInVgprs, Vector64, FlatScratch, SlowForwarding];
#[rustfmt::skip]
const CDNA4: &[Feature] = &[
    Xnor, PackedMove, EvenVgprPairs, MatrixInVgprs, Vector64, FlatScratch, SlowForwarding, Bitop3, LongMatrix, LaneSwaps,
    DotProducts, DotsInPlace,
];
const RDNA1: &[Feature] = &[Xnor, SignedLowMultiply, LateScalarReads, NoDroppedMasks];
const RDNA1_WITH_DOTS: &[Feature] =
    &[Xnor, SignedLowMultiply, LateScalarReads, NoDroppedMasks, DotProducts, DotsInPlace];
const RDNA2: &[Feature] = &[Xnor, DotProducts, DotsInPlace];
const RDNA3: &[Feature] = &[Xnor, DotProducts, FlatScratch, NamedHalves, MultiplyOverlapBug, SlowTranscendentals];
const RDNA3_5: &[Feature] = &[Xnor, DotProducts, FlatScratch, NamedHalves, ScalarFloats];
const RDNA4: &[Feature] = &[Xnor, DotProducts, FlatScratch, ScalarFloats];

#[rustfmt::skip]
pub(super) const CHIPS: &[Chip] = &[
    Chip { name: "gfx700", generation: 7, sgprs: 104, waves: 10, vgpr_pool: (256, 4), features: &[] },
    Chip { name: "gfx803", generation: 8, sgprs: 102, waves: 10, vgpr_pool: (256, 4), features: &[] },
    Chip { name: "gfx900", generation: 9, sgprs: 102, waves: 10, vgpr_pool: (256, 4), features: &[] },
    Chip { name: "gfx902", generation: 9, sgprs: 102, waves: 10, vgpr_pool: (256, 4), features: &[] },
    Chip { name: "gfx904", generation: 9, sgprs: 102, waves: 10, vgpr_pool: (256, 4), features: &[] },
    Chip { name: "gfx906", generation: 9, sgprs: 102, waves: 10, vgpr_pool: (256, 4), features: &[Xnor, DotProducts] },
    Chip { name: "gfx908", generation: 9, sgprs: 102, waves: 10, vgpr_pool: (256, 4), features: &[Xnor, DotProducts, DotsInPlace, SlowAccumulatorMoves] },
    Chip { name: "gfx909", generation: 9, sgprs: 102, waves: 10, vgpr_pool: (256, 4), features: &[] },
    Chip { name: "gfx90a", generation: 9, sgprs: 102, waves: 8, vgpr_pool: (512, 8), features: CDNA2 },
    Chip { name: "gfx90c", generation: 9, sgprs: 102, waves: 10, vgpr_pool: (256, 4), features: &[] },
    Chip { name: "gfx942", generation: 9, sgprs: 102, waves: 8, vgpr_pool: (512, 8), features: CDNA3 },
    Chip { name: "gfx950", generation: 9, sgprs: 102, waves: 8, vgpr_pool: (512, 8), features: CDNA4 },
    Chip { name: "gfx1010", generation: 10, sgprs: 106, waves: 20, vgpr_pool: (512, 4), features: RDNA1 },
    Chip { name: "gfx1011", generation: 10, sgprs: 106, waves: 20, vgpr_pool: (512, 4), features: RDNA1_WITH_DOTS },
    Chip { name: "gfx1012", generation: 10, sgprs: 106, waves: 20, vgpr_pool: (512, 4), features: RDNA1_WITH_DOTS },
    Chip { name: "gfx1013", generation: 10, sgprs: 106, waves: 20, vgpr_pool: (512, 4), features: RDNA1 },
    Chip { name: "gfx1030", generation: 10, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA2 },
    Chip { name: "gfx1031", generation: 10, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA2 },
    Chip { name: "gfx1032", generation: 10, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA2 },
    Chip { name: "gfx1033", generation: 10, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA2 },
    Chip { name: "gfx1034", generation: 10, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA2 },
    Chip { name: "gfx1035", generation: 10, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA2 },
    Chip { name: "gfx1036", generation: 10, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA2 },
    Chip { name: "gfx1100", generation: 11, sgprs: 106, waves: 16, vgpr_pool: (768, 12), features: RDNA3 },
    Chip { name: "gfx1101", generation: 11, sgprs: 106, waves: 16, vgpr_pool: (768, 12), features: RDNA3 },
    Chip { name: "gfx1102", generation: 11, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA3 },
    Chip { name: "gfx1103", generation: 11, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA3 },
    Chip { name: "gfx1150", generation: 11, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA3_5 },
    Chip { name: "gfx1151", generation: 11, sgprs: 106, waves: 16, vgpr_pool: (768, 12), features: RDNA3_5 },
    Chip { name: "gfx1152", generation: 11, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA3_5 },
    Chip { name: "gfx1153", generation: 11, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: RDNA3_5 },
    Chip { name: "gfx1200", generation: 12, sgprs: 106, waves: 16, vgpr_pool: (768, 12), features: RDNA4 },
    Chip { name: "gfx1201", generation: 12, sgprs: 106, waves: 16, vgpr_pool: (768, 12), features: RDNA4 },
];

/// How many VGPRs an instruction can name.
pub(super) const VGPRS: u16 = 256;

/// A chip in one of its wave sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gcn {
    pub(super) row: usize,
    pub lanes: u32,
}

impl Gcn {
    /// Every chip, its default wave size first.
    pub fn all() -> impl Iterator<Item = Gcn> {
        CHIPS.iter().enumerate().flat_map(|(row, chip)| {
            let sizes: &[u32] = if chip.generation >= 10 { &[32, 64] } else { &[64] };
            sizes.iter().map(move |&lanes| Gcn { row, lanes })
        })
    }

    /// The first of each set of chips that run the same code, in each wave size.
    #[cfg(test)]
    pub fn distinct() -> impl Iterator<Item = Gcn> {
        let shape = |gcn: &Gcn| (gcn.generation(), gcn.sgprs(), CHIPS[gcn.row].features, gcn.lanes);
        itertools::Itertools::unique_by(Gcn::all(), shape)
    }

    pub fn name(self) -> &'static str {
        CHIPS[self.row].name
    }

    /// The 9 of gfx900, the 11 of gfx1100.
    pub fn generation(self) -> u8 {
        CHIPS[self.row].generation
    }

    pub fn has_dot_products(self) -> bool {
        self.has(DotProducts)
    }

    pub fn has_null(self) -> bool {
        self.generation() >= 10
    }

    /// Whether a result that nothing reads may go to `null`.
    pub fn drops_results(self) -> bool {
        self.has_null() && !self.has(NoDroppedMasks)
    }

    pub fn needs_even_vgpr_pairs(self) -> bool {
        self.has(EvenVgprPairs)
    }

    /// How many waves that use this many registers fit on a SIMD.
    pub fn occupancy(self, vgprs: u32, sgprs: u32) -> u32 {
        let Chip { waves, vgpr_pool: (pool, step), .. } = CHIPS[self.row];
        let scale = 64 / self.lanes;
        let by_vgprs = pool * scale / vgprs.max(1).next_multiple_of(step * scale);
        // Each step past the first count costs one wave of ten.
        let sgpr_steps: &[u32] = match self.generation() {
            7 => &[48, 56, 64, 72, 80],
            8 | 9 => &[80, 88, 100],
            _ => return by_vgprs.clamp(1, waves),
        };
        let by_sgprs = 10 - sgpr_steps.iter().filter(|&&most| sgprs > most).count() as u32;
        by_vgprs.min(by_sgprs).clamp(1, waves)
    }

    pub(super) fn has(self, feature: Feature) -> bool {
        CHIPS[self.row].features.contains(&feature)
    }

    pub(super) fn sgprs(self) -> u16 {
        CHIPS[self.row].sgprs
    }

    /// The VGPRs of a wave in a workgroup of 1,024 lanes, which llc plans for unless told otherwise.
    pub(super) fn vgprs_in_largest_group(self) -> u16 {
        (CHIPS[self.row].vgpr_pool.0 / 4) as u16
    }

    /// The most wait states that one `s_nop` gives.
    pub(super) fn longest_nop(self) -> u32 {
        if self.generation() >= 8 { 16 } else { 8 }
    }

    /// Whether writes of masks and of exec have the hazards of generation 11 in wave64.
    pub(super) fn has_slow_masks(self) -> bool {
        self.generation() == 11 && self.lanes == 64
    }

    /// The registers in a lane mask.
    pub(super) fn mask_words(self) -> u16 {
        (self.lanes / 32) as u16
    }

    /// Whether a vector instruction may run as two passes of 32 lanes.
    pub(super) fn runs_in_two_passes(self) -> bool {
        self.generation() >= 10 && self.lanes == 64
    }
}
