//! NVIDIA PTX.

use super::{Layout, Signature};

/// An NVIDIA architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ptx {
    name: &'static str,
}

impl Ptx {
    pub fn all() -> impl Iterator<Item = Ptx> {
        [Ptx { name: "sm_90" }].into_iter()
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn layout(self, _: &Signature) -> Result<Layout, String> {
        Err("no calling convention is described yet".into())
    }
}
