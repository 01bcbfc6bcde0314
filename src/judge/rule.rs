//! When a function is worse for a change.

use crate::toolchain::Size;

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// The least saving of instructions, in percent, for which a function may lose occupancy.
    pub occupancy_trade: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
pub enum Refusal {
    #[error("the compiler's code is no shorter with it")]
    NoShorter,
    #[error("it would cost occupancy for a small saving; --occupancy-trade sets the least that is worth that")]
    Occupancy,
    #[error("it would take more scratch memory")]
    Scratch,
    #[error("the compiler does not take it")]
    Rejected,
    #[error("its function has no compiled code to judge it by")]
    Unmeasured,
    #[error("the model sees no saving in it")]
    NoSaving,
}

impl Rule {
    pub const DEFAULT_TRADE: u32 = 15;

    pub fn harm(self, old: Size, new: Size) -> Option<Refusal> {
        let pays = 100 * u64::from(new.instructions)
            <= u64::from(100u32.saturating_sub(self.occupancy_trade)) * u64::from(old.instructions);
        match () {
            () if new.scratch > old.scratch => Some(Refusal::Scratch),
            () if new.instructions > old.instructions => Some(Refusal::NoShorter),
            () if new.occupancy < old.occupancy && !pays => Some(Refusal::Occupancy),
            () => None,
        }
    }
}
