//! Instructions, functions and modules as text that the assembler accepts.

use std::fmt;

use itertools::Itertools;

use super::chip::Feature;
use super::encoding::Encoding;
use super::hazard::{Counters, Hazards};
use super::operand::{Field, Operand, Unused, Value};
use super::table::{Input, Output};
use super::{Entry, File, Gcn, Instruction, Span, dual};
use crate::target::{Convention, Signature, Type};

/// A whole function: its symbol, the waits that it needs, `body` between the lines `before` and `after`, and the return.
pub fn function_text(gcn: Gcn, signature: &Signature, body: &[Instruction], [before, after]: [&[String]; 2]) -> String {
    let (entry, symbol) = (Entry::of(signature), symbol(&signature.name));
    let mut lines = if entry == Entry::Called { gcn.entry_wait() } else { Vec::new() };
    lines.extend_from_slice(before);
    let mut body = Hazards::new(gcn, entry).insert_waits(body.to_vec()).into_iter().peekable();
    while let Some(instruction) = body.next() {
        let pair = body.peek().and_then(|next| dual::fuse(&instruction, next));
        body.next_if(|_| pair.is_some());
        lines.push(pair.unwrap_or_else(|| instruction.to_string()));
    }
    lines.extend_from_slice(after);
    match signature.convention {
        Convention::PixelShader if signature.result.ty == Type::Void => lines.push("s_endpgm".into()),
        // A shader with results runs on into the epilogue that the driver appends.
        Convention::PixelShader => {}
        Convention::Default | Convention::Graphics => lines.push("s_setpc_b64 s[30:31]".into()),
    }
    let alignment = if entry == Entry::Launched { 8 } else { 2 };
    let code: String = lines.iter().flat_map(|line| ["\t", line, "\n"]).collect();
    format!(
        "\t.globl\t{symbol}\n\t.p2align\t{alignment}\n\t.type\t{symbol},@function\n\
         {symbol}:\n{code}\t.size\t{symbol}, .-{symbol}\n"
    )
}

/// How many pairs [`function_text`] fuses in a body that has its waits.
pub fn dual_issues(body: &[Instruction]) -> usize {
    let (mut pairs, mut rest) = (0, body);
    while let [first, second, ..] = rest {
        let fuses = usize::from(dual::fuse(first, second).is_some());
        (pairs, rest) = (pairs + fuses, &rest[1 + fuses..]);
    }
    pairs
}

/// A module of the functions that [`function_text`] printed.
pub fn module_text(gcn: Gcn, functions: &[String]) -> String {
    format!("; {}, wave{}\n\t.text\n\n{}", gcn.name(), gcn.lanes, functions.join("\n"))
}

/// `name` as the assembler reads it back.
fn symbol(name: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '$');
    if name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') && name.chars().all(is_plain) {
        return name.to_owned();
    }
    let escaped = name.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        '\0'..' ' | '\x7f' => format!("\\{:03o}", u32::from(character)),
        _ => character.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn name_of<T: PartialEq>(names: &[(&'static str, T)], value: T) -> &'static str {
    names.iter().find(|(_, named)| *named == value).map_or("", |&(name, _)| name)
}

impl Instruction {
    /// `is_half` says that only 16 bits of the operand matter.
    pub(super) fn operand_text(&self, operand: &Operand, is_half: bool) -> String {
        let named_half = is_half && self.gcn.has(Feature::NamedHalves) && self.encoding != Encoding::Packed;
        let mut text = match operand.value {
            Value::Registers(Span::SCC) => "src_scc".to_owned(),
            Value::Registers(span) if named_half && span.file() == File::Vector => {
                format!("{span}.{}", if operand.field.low == 0 { 'l' } else { 'h' })
            }
            Value::Registers(span) => span.to_string(),
            Value::Constant(constant) => constant.to_string(),
            Value::Null => "null".to_owned(),
        };
        if operand.sign_extend {
            text = format!("sext({text})");
        }
        if operand.absolute {
            text = format!("|{text}|");
        }
        match operand.value {
            _ if !operand.negate => text,
            Value::Constant(_) if !operand.absolute => format!("neg({text})"),
            _ => format!("-{text}"),
        }
    }

    fn write_modifiers(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let flags = |flags: Vec<bool>| flags.into_iter().map(u8::from).join(",");
        let result = self.outputs.first().filter(|result| result.is_in(File::Vector));
        let high: Vec<bool> = match self.encoding {
            Encoding::Long => {
                self.data().chain(self.mask_read()).chain(result).map(|operand| operand.field.low != 0).collect()
            }
            Encoding::Packed => self.data().map(|source| source.field.low != 0).collect(),
            _ => Vec::new(),
        };
        if let Some((_, table)) = self.typed_inputs().find(|&(input, _)| input == Input::TruthTable)
            && let Value::Constant(table) = table.value
        {
            write!(f, " bitop3:{:#x}", table.bits())?;
        }
        let named = self.gcn.has(Feature::NamedHalves) && self.encoding == Encoding::Long;
        if high.contains(&true)
            && !(named && self.data().all(|source| source.field.low == 0 || source.is_in(File::Vector)))
        {
            write!(f, " op_sel:[{}]", flags(high))?;
        }
        if self.data().any(|source| source.second_field != Field::HIGH_HALF) {
            write!(f, " op_sel_hi:[{}]", flags(self.data().map(|source| source.second_field.low != 0).collect()))?;
        }
        if let Some((_, signs)) = self.typed_inputs().find(|&(input, _)| input == Input::Signs)
            && let Value::Constant(signs) = signs.value
            && signs.bits() != 0
        {
            write!(f, " neg_lo:[{}]", flags((0..3).map(|bit| signs.bits() >> bit & 1 == 1).collect()))?;
        }
        if self.clamp {
            f.write_str(" clamp")?;
        }
        if self.encoding == Encoding::Sdwa {
            if let Some(result) = result {
                let (field, unused) = (name_of(&Field::NAMED, result.field), name_of(&Unused::NAMED, self.unused));
                write!(f, " dst_sel:{field} dst_unused:{unused}")?;
            }
            for (position, source) in self.data().enumerate() {
                write!(f, " src{position}_sel:{}", name_of(&Field::NAMED, source.field))?;
            }
        }
        Ok(())
    }
}

/// The chip's own spelling, with the encoding's suffix where there is a choice.
impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.opcode.mnemonic(self.gcn))?;
        if self.opcode.has_both_forms(self.gcn) {
            f.write_str(name_of(&Encoding::SUFFIXES, self.encoding))?;
        }
        if let Some(operand) = self.immediate_of("s_waitcnt_depctr") {
            let drained = Counters::drained_by(operand);
            let by_name = drained.operand() == operand && drained != Counters::default();
            return if by_name { write!(f, " {drained}") } else { write!(f, " {operand:#x}") };
        }
        let outputs = self.typed_outputs().filter(|(output, _)| output.is_written());
        let outputs = outputs.map(|(output, operand)| self.operand_text(operand, output == Output::Vector(16)));
        let inputs = self.typed_inputs().filter(|(input, _)| input.is_written());
        let inputs = inputs.map(|(input, operand)| self.operand_text(operand, input.may_name_half()));
        for (position, operand) in outputs.chain(inputs).enumerate() {
            write!(f, "{} {operand}", if position == 0 { "" } else { "," })?;
        }
        self.write_modifiers(f)
    }
}
