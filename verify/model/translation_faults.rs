use super::translation::Compiler;
pub fn known_fault(_: Compiler, _: &str) -> Option<&'static str> {
    None
}
