//! Reads the instructions on floats. Proofs trust this.
//!
//! A packed instruction on `f32` is read as the two plain ones that it does at once.

use itertools::Itertools;

use crate::target::gcn::chip::Feature;
use crate::target::gcn::encoding::Encoding;
use crate::target::gcn::parse::Syntax;
use crate::target::gcn::table::Opcode;
use crate::target::gcn::{File, Flaw, Gcn, Instruction, Span, dual};

/// The modifiers of the packed encoding, in the order that the assembler wants them.
const FLAGS: [&str; 4] = ["op_sel", "op_sel_hi", "neg_lo", "neg_hi"];

/// A flag for each source, if the modifier is given.
type Flags = Option<Vec<bool>>;

/// An instruction on floats, or a pair that has one. `text` is in lower case.
pub fn read(text: &str, gcn: Gcn) -> Option<Vec<Instruction>> {
    let (mnemonic, rest) = text.split_once(' ')?;
    match (mnemonic, text.split_once("::")) {
        (_, Some((first, second))) => dual::assemble_by(first, second, |half| plain(half, gcn)).ok().map(Vec::from),
        ("v_fma_mix_f32", _) => mixed(rest, gcn).map(|instruction| vec![instruction]),
        ("v_pk_add_f32" | "v_pk_mul_f32" | "v_pk_fma_f32", _) if gcn.has(Feature::PackedMove) => {
            packed(&mnemonic["v_pk_".len()..], rest, gcn)
        }
        _ => plain(text, gcn).ok().map(|instruction| vec![instruction]),
    }
}

fn plain(text: &str, gcn: Gcn) -> Result<Instruction, Flaw> {
    let Some(opcode) = Opcode::float(Syntax::split_mnemonic(text).0, gcn) else {
        return Instruction::assemble(text, gcn);
    };
    let syntax = Syntax::parse(text)?;
    let instruction = syntax.bind(opcode, gcn, false)?;
    syntax.check_as_written(&instruction)?;
    let names_half = text.contains(".l") || text.contains(".h");
    if !has_form(&instruction) || names_half && !gcn.has(Feature::NamedHalves) {
        return Flaw::unmodelled("this form is not modelled");
    }
    Ok(instruction)
}

/// The encodings that a few float instructions lack, though others of their format have them.
fn has_form(instruction: &Instruction) -> bool {
    let (gcn, name, is_sdwa) = (instruction.gcn, instruction.name(), instruction.encoding == Encoding::Sdwa);
    // These have a literal in a fixed place, and a VGPR beside it.
    let has_literal_at = |position: usize| {
        let is_plain =
            instruction.data().all(|source| !source.changes_sign()) && instruction.inputs[0].literal().is_none();
        let is_placed =
            instruction.inputs[position].literal().is_some() && instruction.inputs[3 - position].is_in(File::Vector);
        is_plain && is_placed && (name.ends_with("f32") || gcn.generation() == 10)
    };
    match name {
        "v_fmaak_f32" | "v_fmaak_f16" => has_literal_at(2),
        "v_fmamk_f32" | "v_fmamk_f16" => has_literal_at(1),
        "v_mul_legacy_f32" if gcn.has(Feature::PackedMove) => {
            !is_sdwa && instruction.data().all(|it| it.literal().is_none())
        }
        _ => !is_sdwa || !name.starts_with("v_fmac") && !name.starts_with("v_cvt_f64"),
    }
}

/// The operands, the result first, and each of [`FLAGS`].
fn operands(text: &str) -> Option<(Vec<&str>, [Flags; 4])> {
    let (mut flags, mut rest) = (<[Flags; 4]>::default(), text);
    for (name, flags) in FLAGS.iter().zip(&mut flags).rev() {
        if let Some((before, list)) = rest.split_once(&format!(" {name}:[")) {
            let list = list.strip_suffix(']')?.split(',').map(|flag| ["0", "1"].contains(&flag).then(|| flag == "1"));
            (*flags, rest) = (Some(list.collect::<Option<_>>()?), before);
        }
    }
    let words = rest.split(',').map(str::trim).collect_vec();
    let is_whole = flags.iter().flatten().all(|flags| flags.len() + 1 == words.len());
    (is_whole && !words.iter().any(|word| word.contains(' '))).then_some((words, flags))
}

fn is_set(flags: &Flags, source: usize, default: bool) -> bool {
    flags.as_ref().map_or(default, |flags| flags[source])
}

/// `op_sel_hi` says which sources are halves, and `op_sel` which of those are high ones.
fn mixed(text: &str, gcn: Gcn) -> Option<Instruction> {
    let (words, [high, halves, None, None]) = operands(text).filter(|(words, _)| words.len() == 4)? else {
        return None;
    };
    let [high, halves] = [high, halves].map(|flags| [0, 1, 2].map(|source| is_set(&flags, source, false)));
    let is_clear = |source: usize| match Span::parse(words[source + 1].trim_matches(['-', '|'])) {
        Some(_) => halves[source] || !high[source],
        None => words[source + 1] == "0" && !high[source],
    };
    let text = format!("v_fma_mix_f32 {} op_sel:[{}]", words.join(", "), high.map(u8::from).iter().join(","));
    let opcode = Opcode::mixed(halves, gcn).filter(|_| (0..3).all(is_clear))?;
    Syntax::parse(&text).and_then(|syntax| syntax.bind(opcode, gcn, false)).ok()
}

/// `name` is that of the plain instruction, without `v_`.
fn packed(name: &str, text: &str, gcn: Gcn) -> Option<Vec<Instruction>> {
    let (words, [low_picks, high_picks, low_signs, high_signs]) = operands(text)?;
    let is_pair = |span: &Span| span.words == 2 && span.first.index.is_multiple_of(2) && span.exists_on(gcn);
    let word = |operand: &str, is_high: bool| match Span::parse(operand) {
        Some(span) => Some(span).filter(is_pair)?.registers().nth(is_high.into()).map(|it| it.to_string()),
        // What the high word of a constant holds is not modelled.
        None => (!is_high && operand.starts_with(|first: char| first == '-' || first.is_ascii_digit()))
            .then(|| operand.to_owned()),
    };
    let half = |(is_high, picks, signs): (bool, &Flags, &Flags)| {
        let source = |(position, operand): (usize, &&str)| {
            let word = word(operand, is_set(picks, position, is_high))?;
            Some(if is_set(signs, position, false) { format!("neg({word})") } else { word })
        };
        let sources: Vec<String> = words[1..].iter().enumerate().map(source).collect::<Option<_>>()?;
        let text = format!("v_{name}_e64 {}, {}", word(words[0], is_high)?, sources.join(", "));
        plain(&text, gcn).ok().filter(|half| half.outputs[0].is_in(File::Vector))
    };
    [(false, &low_picks, &low_signs), (true, &high_picks, &high_signs)].into_iter().map(half).collect()
}
