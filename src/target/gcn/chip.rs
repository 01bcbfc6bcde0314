//! One row per chip.

/// What sets a chip apart from others of its generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Feature {
    Xnor,
    Bitop3,
    /// `v_mov_b64` and `v_lshl_add_u64`.
    Vector64,
    PackedMove,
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

#[rustfmt::skip]
pub(super) const CHIPS: [Chip; 9] = [
    Chip { name: "gfx700", generation: 7, sgprs: 104, waves: 10, vgpr_pool: (256, 4), features: &[] },
    Chip { name: "gfx803", generation: 8, sgprs: 102, waves: 10, vgpr_pool: (256, 4), features: &[] },
    Chip { name: "gfx900", generation: 9, sgprs: 102, waves: 10, vgpr_pool: (256, 4), features: &[] },
    Chip { name: "gfx90a", generation: 9, sgprs: 102, waves: 8, vgpr_pool: (512, 8),
           features: &[Xnor, PackedMove, EvenVgprPairs, ShiftCountBug] },
    Chip { name: "gfx942", generation: 9, sgprs: 102, waves: 8, vgpr_pool: (512, 8),
           features: &[Xnor, PackedMove, EvenVgprPairs, Vector64, FlatScratch, SlowForwarding] },
    Chip { name: "gfx950", generation: 9, sgprs: 102, waves: 8, vgpr_pool: (512, 8),
           features: &[Xnor, PackedMove, EvenVgprPairs, Vector64, FlatScratch, SlowForwarding, Bitop3] },
    Chip { name: "gfx1030", generation: 10, sgprs: 106, waves: 16, vgpr_pool: (512, 8), features: &[Xnor] },
    Chip { name: "gfx1100", generation: 11, sgprs: 106, waves: 16, vgpr_pool: (768, 12),
           features: &[Xnor, FlatScratch, NamedHalves, MultiplyOverlapBug] },
    Chip { name: "gfx1200", generation: 12, sgprs: 106, waves: 16, vgpr_pool: (768, 12),
           features: &[Xnor, FlatScratch] },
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

    pub fn name(self) -> &'static str {
        CHIPS[self.row].name
    }

    /// The 9 of gfx900, the 11 of gfx1100.
    pub fn generation(self) -> u8 {
        CHIPS[self.row].generation
    }

    pub fn has_null(self) -> bool {
        self.generation() >= 10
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

    /// The registers in a lane mask.
    pub(super) fn mask_words(self) -> u16 {
        (self.lanes / 32) as u16
    }

    /// Whether a vector instruction may run as two passes of 32 lanes.
    pub(super) fn runs_in_two_passes(self) -> bool {
        self.generation() >= 10 && self.lanes == 64
    }
}
