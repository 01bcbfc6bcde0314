//! The output of `llvm-objdump -d`, as assembly with the same line numbers.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rustc_hash::FxHashSet;

use crate::source::pattern;

static SYMBOL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[0-9a-f]+ )?<(.+)>:$"));
/// The text, the address, and the first word of the encoding.
static INSTRUCTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(.*?)\s*// ([0-9A-F]{8,16}): ([0-9A-F]{1,8})"));
static RELOCATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[0-9a-f]+:\s+R_AMDGPU_"));
/// What `--symbolize-operands` calls a branch's target.
static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^L\d+$"));

/// A section's number, and an address in it.
type Place = (usize, u64);

/// `None` if `text` is no listing. Branches get labels, so that no region runs over a place that is jumped to.
pub fn as_assembly(text: &str) -> Option<String> {
    let lines = text.lines().map(str::trim).collect_vec();
    if !lines.iter().any(|line| SYMBOL.is_match(line)) {
        return None;
    }
    let (mut assembly, mut places, mut targets) = (vec![String::new(); lines.len()], Vec::new(), FxHashSet::default());
    let (mut section, mut names) = (0, FxHashSet::default());
    for (index, &line) in lines.iter().enumerate() {
        if let Some((_, [code, address, word])) = INSTRUCTION.captures(line).map(|found| found.extract()) {
            let [address, word] = [address, word].map(|digits| u64::from_str_radix(digits, 16).unwrap_or_default());
            places.push((index, (section, address)));
            assembly[index] = match code.rsplit_once(' ').filter(|_| jumps(code)) {
                Some((branch, _)) => {
                    let target = (section, address.wrapping_add_signed(4 + 4 * i64::from(word as i16)));
                    targets.insert(target);
                    format!("{branch} {}", label(target))
                }
                None => code.to_owned(),
            };
        } else if let Some(found) = SYMBOL.captures(line) {
            if !LABEL.is_match(&found[1]) {
                // Local symbols of different objects may have one name.
                let name =
                    if names.insert(found[1].to_owned()) { &found[1] } else { &format!("{}.{index}", &found[1]) };
                assembly[index] = format!("{name:?}:");
                if let Some(blank) = index.checked_sub(1).filter(|&above| assembly[above].is_empty()) {
                    assembly[blank] = format!(".type {name:?},@function");
                }
            }
        } else if RELOCATION.is_match(line) {
            // The linker will change the last operand, so its value here means nothing.
            if let Some(&(last, _)) = places.last() {
                assembly[last] = format!("{} linked@abs32", assembly[last].rsplit_once(' ').unwrap_or_default().0);
            }
        } else if line.starts_with("Disassembly of section") {
            section += 1;
        } else if line == "..." {
            assembly[index] = ".long 0".to_owned();
        } else if !line.contains("file format elf") {
            assembly[index] = line.to_owned();
        }
    }
    for (index, place) in places.into_iter().filter(|(_, place)| targets.contains(place)) {
        assembly[index] = format!("{}: {}", label(place), assembly[index]);
    }
    Some(assembly.join("\n") + "\n")
}

/// Whether the low half of the instruction's first word is a distance in words.
fn jumps(code: &str) -> bool {
    ["s_branch", "s_cbranch", "s_call_b64"].iter().any(|start| code.starts_with(start))
}

fn label((section, address): Place) -> String {
    format!(".L{section}_{address:x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_get_labels_and_relocated_operands_lose_their_values() {
        let listing = "f.o:\tfile format elf64-amdgpu\nDisassembly of section .text:\n\n0000000000000000 <f>:
            s_mov_b32 s0, 0      // 000000000000: BE800080
            s_add_u32 s4, s4, 0  // 000000000004: 8004FF04 00000000
                0000000000000008:  R_AMDGPU_REL32_LO\tg+0x4
            s_cbranch_scc0 65533 // 00000000000C: BFA1FFFD <f+0x4>";
        let wanted = "\n\n.type \"f\",@function\n\"f\":\ns_mov_b32 s0, 0\n\
                      .L1_4: s_add_u32 s4, s4, linked@abs32\n\ns_cbranch_scc0 .L1_4\n";
        assert_eq!(as_assembly(listing).unwrap(), wanted);
        assert_eq!(as_assembly(wanted), None);
    }
}
