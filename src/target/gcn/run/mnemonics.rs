//! The memory instructions and the modifiers that each chip's assembler takes.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::order::named_scope;
use super::transfer::{Kind, Unit};
use crate::target::gcn::Gcn;
use crate::target::gcn::chip::Feature;

/// From generation 11 the older names are aliases.
const MNEMONICS: [(RangeInclusive<u8>, &str); 16] = [
    (7..=12, "s_load_dword(x2|x4|x8|x16)?"),
    (11..=12, "s_load_b(32|64|128|256|512)"),
    (12..=12, "s_load_([ui](8|16)|b96)"),
    (7..=12, "VECTOR_(load_[us](byte|short)|store_(byte|short)|(load|store)_dword(x[234])?)"),
    (9..=10, "VECTOR_(load_([us]byte|short)_d16(_hi)?|store_(byte|short)_d16_hi)"),
    (11..=12, "VECTOR_(load_[ui](8|16)|store_b(8|16)|(load|store)_b(32|64|96|128))"),
    (11..=12, "VECTOR_(load_d16(_hi)?_([ui]8|b16)|store_d16_hi_b(8|16))"),
    (7..=12, "buffer_(load|store)_format_(x|xy|xyz|xyzw)"),
    (7..=12, "VECTOR_atomic_(swap|cmpswap|add|sub|[su](min|max)|and|or|xor|inc|dec)(_x2)?"),
    (11..=12, "VECTOR_atomic_(((swap|cmpswap|and|or|xor)_b|(add|sub|inc|dec)_u|(min|max)_[iu])(32|64)|add_f32)"),
    (11..=11, "VECTOR_atomic_(min|max)_f32|ds_(min|max)(_rtn)?_f(32|64)"),
    (7..=12, "ds_(read_[ui](8|16)|write_b(8|16)|(read|write)(_b(96|128)|(2|2st64)?_b(32|64))|wrxchg_rtn_b(32|64))"),
    (7..=12, "ds_((add|sub|inc|dec)(_rtn)?_u|(min|max)(_rtn)?_[iu]|(and|or|xor)(_rtn)?_b)(32|64)"),
    (7..=10, "ds_(cmpst(_rtn)?_b|(min|max)(_rtn)?_f)(32|64)"),
    (9..=10, "ds_(read_([ui]8|u16)_d16(_hi)?|write_b(8|16)_d16_hi)"),
    (
        11..=12,
        "ds_(load_[ui](8|16)|store_b(8|16)(_d16_hi)?|(load|store)(_b(96|128)|(_2addr(_stride64)?)?_b(32|64))\
         |load_([ui]8|u16)_d16(_hi)?|(cmpstore(_rtn)?|storexchg_rtn)_b(32|64))",
    ),
];

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^(?:{})$", pattern.replace("VECTOR", "(global|flat|scratch|buffer)"))).expect("it is valid")
}

pub fn exists(mnemonic: &str, gcn: Gcn) -> bool {
    static BY_GENERATION: [std::sync::OnceLock<Regex>; 13] = [const { std::sync::OnceLock::new() }; 13];
    static OF_DATA_CENTRES: LazyLock<Regex> =
        LazyLock::new(|| whole("VECTOR_atomic_((add|min|max)_f64|add_f32)|ds_add(_rtn)?_f64"));
    let generation = gcn.generation();
    let own = || whole(&MNEMONICS.iter().filter(|(own, _)| own.contains(&generation)).map(|(_, text)| text).join("|"));
    match mnemonic {
        "ds_add_f32" | "ds_add_rtn_f32" => generation >= 8,
        "flat_atomic_add_f32" if gcn.name() == "gfx90a" => false,
        _ if BY_GENERATION[usize::from(generation)].get_or_init(own).is_match(mnemonic) => true,
        _ => gcn.has(Feature::PackedMove) && OF_DATA_CENTRES.is_match(mnemonic),
    }
}

/// Whether `word` says how caches treat such an access. A hint that lets a cache drop what was stored is not modelled.
pub fn is_policy(word: &str, unit: Unit, kind: Kind, gcn: Gcn) -> bool {
    let generation = gcn.generation();
    match (word, unit) {
        (_, Unit::Shared) => false,
        _ if generation >= 12 => {
            let hints: &[&str] = match kind {
                Kind::Load => &["th:th_load_nt", "th:th_load_ht"],
                Kind::Store => &["th:th_store_nt", "th:th_store_ht"],
                Kind::Update(_) => &["th:th_atomic_return", "th:th_atomic_nt", "th:th_atomic_nt_return"],
            };
            hints.contains(&word) || named_scope(word).is_some()
        }
        ("dlc", _) => generation >= 10,
        (_, Unit::Scalar) => word == "glc" && generation >= 8,
        _ if gcn.has(Feature::SlowForwarding) => matches!(word, "sc0" | "sc1" | "nt"),
        _ => matches!(word, "glc" | "slc"),
    }
}

/// Whether each modifier is there once, and in the assembler's order.
pub fn are_in_order(modifiers: &[&str]) -> bool {
    let names = modifiers.iter().map(|word| word.split(':').next().unwrap_or_default());
    let ranks = ["idxen", "offen", "offset", "offset0", "offset1", "th"];
    let rank = |name| ranks.iter().position(|&known| known == name).unwrap_or(ranks.len());
    names.clone().all_unique() && names.map(rank).is_sorted()
}
