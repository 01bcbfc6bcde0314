//! AMD GCN, CDNA and RDNA.

use super::{Layout, Signature};

/// A chip in one of its wave sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gcn {
    name: &'static str,
    pub lanes: u32,
}

impl Gcn {
    pub fn all() -> impl Iterator<Item = Gcn> {
        [Gcn { name: "gfx900", lanes: 64 }, Gcn { name: "gfx1100", lanes: 32 }].into_iter()
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn layout(self, _: &Signature) -> Result<Layout, String> {
        Err("no calling convention is described yet".into())
    }
}
