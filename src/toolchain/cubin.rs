//! Measures the functions in a cubin. nvdisasm would take ten times as long as ptxas on a small module.

use std::collections::BTreeMap;

use object::{Object, ObjectSection, ObjectSymbol, SymbolIndex};

pub const INSTRUCTION_BYTES: u32 = 16;

/// An instruction's low twelve bits, on every architecture since sm_70.
const OPCODE_MASK: u16 = 0xfff;
const NOP: u16 = 0x918;

/// A record in `.nv.info` has a format, an attribute and 16 bits. In this format they count the bytes that follow.
const SIZED_FORMAT: u8 = 4;
/// `EIATTR_REGCOUNT`: a function's symbol and its registers, in 32 bits each.
const REGISTER_COUNT: u8 = 0x2f;

pub struct Function {
    pub name: String,
    /// Without nops.
    pub instructions: u32,
    /// What a thread is given.
    pub registers: u32,
}

/// `None` if this is no cubin, or one that is laid out in another way.
pub fn functions(cubin: &[u8]) -> Option<Vec<Function>> {
    let file = object::File::parse(cubin).ok()?;
    let registers = register_counts(&file)?;
    let named = file.sections().filter_map(|section| Some((section.name().ok()?.strip_prefix(".text.")?, section)));
    let functions = named.map(|(name, section)| {
        let code = section.data().ok()?.chunks_exact(INSTRUCTION_BYTES as usize);
        let instructions = code.filter(|word| u16::from_le_bytes([word[0], word[1]]) & OPCODE_MASK != NOP).count();
        Some(Function { name: name.to_owned(), instructions: instructions as u32, registers: *registers.get(name)? })
    });
    functions.collect()
}

fn register_counts<'a>(file: &object::File<'a>) -> Option<BTreeMap<&'a str, u32>> {
    let mut rest = file.section_by_name(".nv.info").map_or(Ok(&[][..]), |section| section.data()).ok()?;
    let mut counts = BTreeMap::new();
    while let Some((&[format, attribute, low, high], after)) = rest.split_first_chunk() {
        let length = if format == SIZED_FORMAT { u16::from_le_bytes([low, high]) } else { 0 };
        let value;
        (value, rest) = after.split_at_checked(length.into())?;
        if attribute == REGISTER_COUNT {
            let [symbol, count] = [value.first_chunk()?, value.last_chunk()?].map(|&word| u32::from_le_bytes(word));
            counts.insert(file.symbol_by_index(SymbolIndex(symbol as usize)).ok()?.name().ok()?, count);
        }
    }
    Some(counts)
}
