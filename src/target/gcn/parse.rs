//! Reads one instruction: first its words, then what they mean for an opcode.

use smallvec::SmallVec;

use super::constant::{Constant, Number};
use super::encoding::Encoding;
use super::hazard::Counters;
use super::operand::{Field, Operand, Unused, Value};
use super::table::{Format, Input, Kind, Opcode, Output};
use super::{File, Flaw, Gcn, Instruction, Span};

/// An operand whose type is not known yet.
#[derive(Clone, Copy)]
struct Word {
    operand: Operand,
    number: Option<Number>,
}

#[derive(Default)]
struct Modifiers {
    clamp: bool,
    truth_table: i64,
    op_sel: Option<SmallVec<[bool; 4]>>,
    op_sel_hi: Option<SmallVec<[bool; 4]>>,
    /// The SDWA selects of the destination and the two sources.
    selects: [Option<Field>; 3],
    unused: Option<Unused>,
}

pub(super) struct Syntax<'a> {
    /// Without its encoding suffix.
    pub mnemonic: &'a str,
    encoding: Option<Encoding>,
    words: SmallVec<[Word; 5]>,
    modifiers: Modifiers,
}

impl<'a> Syntax<'a> {
    /// The mnemonic, and the encoding that its suffix asks for.
    pub fn split_mnemonic(text: &'a str) -> (&'a str, Option<Encoding>) {
        let first = text.split_whitespace().next().unwrap_or_default();
        let suffixed = Encoding::SUFFIXES
            .iter()
            .find_map(|&(suffix, encoding)| Some((first.strip_suffix(suffix)?, Some(encoding))));
        suffixed.unwrap_or((first, None))
    }

    pub fn parse(text: &'a str) -> Result<Self, Flaw> {
        let (mnemonic, encoding) = Syntax::split_mnemonic(text);
        let mut syntax = Syntax { mnemonic, encoding, words: SmallVec::new(), modifiers: Modifiers::default() };
        let rest = text.trim().split_once(char::is_whitespace).map_or("", |(_, rest)| rest.trim());
        if rest.starts_with("depctr_") {
            let number = Some(Number::Integer(Counters::parse(rest)?.into()));
            syntax.words.push(Word { operand: Operand::new(Value::Null), number });
            return Ok(syntax);
        }
        for piece in split_outside_brackets(rest, |character| character == ',') {
            for (position, word) in split_outside_brackets(piece, char::is_whitespace).enumerate() {
                if !syntax.modifiers.read(word)? {
                    let operand = parse_operand(word).filter(|_| position == 0);
                    syntax.words.push(operand.ok_or_else(|| Flaw::Unmodelled(format!("`{word}` is not modelled")))?);
                }
            }
        }
        Ok(syntax)
    }

    /// The instruction that these operands make with `opcode`, in the encoding asked for or else the shortest.
    pub fn bind(&self, opcode: &'static Opcode, gcn: Gcn, swap_sources: bool) -> Result<Instruction, Flaw> {
        let mut words = self.words_with_masks(opcode, gcn)?.into_iter();
        let mut instruction = Instruction {
            gcn,
            opcode,
            encoding: Encoding::Scalar,
            outputs: SmallVec::new(),
            inputs: SmallVec::new(),
            clamp: self.modifiers.clamp,
            unused: self.modifiers.unused.unwrap_or(Unused::Kept),
        };
        for &output in &opcode.outputs {
            instruction.outputs.push(match output {
                Output::Scc => Span::SCC.into(),
                Output::ExecMask => gcn.exec().into(),
                Output::Exec(bits) => exec(bits),
                _ => match words.next() {
                    Some(Word { operand, number: None }) => operand,
                    _ => return Flaw::invalid("a destination must be a register"),
                },
            });
        }
        let mut sources: SmallVec<[Word; 4]> = words.collect();
        self.modifiers.pick_fields(&mut instruction, &mut sources)?;
        if swap_sources {
            sources.swap(0, 1);
        }
        let mut sources = sources.into_iter();
        for &input in &opcode.inputs {
            instruction.inputs.push(match input {
                Input::Scc => Span::SCC.into(),
                Input::Exec(bits) => exec(bits.unwrap_or(gcn.lanes)),
                Input::Old(position) => instruction.outputs[position],
                Input::TruthTable => Operand::new(Value::Constant(Constant::Inline(self.modifiers.truth_table))),
                _ => sources.next().expect("the operands were counted").typed(input, &opcode.format, gcn)?,
            });
        }
        let wanted = if self.modifiers.is_sdwa() { self.encoding.or(Some(Encoding::Sdwa)) } else { self.encoding };
        if self.modifiers.is_sdwa() && wanted != Some(Encoding::Sdwa) {
            return Flaw::invalid("only the SDWA encoding has selects");
        }
        instruction.encode(wanted)
    }

    /// The operands, with VCC put in for masks that were left out.
    fn words_with_masks(&self, opcode: &Opcode, gcn: Gcn) -> Result<SmallVec<[Word; 5]>, Flaw> {
        let outputs = opcode.outputs.iter().filter(|output| output.is_written()).map(|&output| output == Output::Mask);
        let inputs = opcode.inputs.iter().filter(|input| input.is_written()).map(|&input| input == Input::Mask);
        let is_mask: SmallVec<[bool; 5]> = outputs.chain(inputs).collect();
        let mut words = self.words.clone();
        if words.len() < is_mask.len() && opcode.has_short_form(gcn) && self.encoding != Some(Encoding::Long) {
            for position in (0..is_mask.len()).filter(|&position| is_mask[position]) {
                words.insert(position.min(words.len()), Word { operand: gcn.vcc().into(), number: None });
            }
        }
        if words.len() != is_mask.len() {
            return Flaw::invalid(format!("expected {} operands, found {}", is_mask.len(), self.words.len()));
        }
        Ok(words)
    }
}

fn exec(bits: u32) -> Operand {
    Span::new(File::Exec, 0, (bits / 32) as u16).into()
}

/// The non-empty pieces of `text` between separators that stand outside all brackets.
fn split_outside_brackets(text: &str, is_separator: impl Fn(char) -> bool) -> impl Iterator<Item = &str> {
    let mut depth = 0i32;
    let pieces = text.split(move |character| {
        depth += i32::from(matches!(character, '[' | '(')) - i32::from(matches!(character, ']' | ')'));
        depth == 0 && is_separator(character)
    });
    pieces.map(str::trim).filter(|piece| !piece.is_empty())
}

fn parse_operand(mut text: &str) -> Option<Word> {
    let is_number = Number::parse(text).is_some();
    let mut unwrap = |open: &str, close: &str| {
        let inner = text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
        text = inner.map_or(text, str::trim);
        inner.is_some()
    };
    let mut operand = Operand::new(Value::Null);
    let minus = !is_number && unwrap("-", "");
    operand.negate = minus || unwrap("neg(", ")");
    operand.absolute = unwrap("|", "|") || unwrap("abs(", ")");
    operand.sign_extend = unwrap("sext(", ")");
    if let Some(number) = Number::parse(text) {
        // A second minus sign is arithmetic, not a modifier.
        return (!minus || operand.absolute).then_some(Word { operand, number: Some(number) });
    }
    if text != "null" {
        let (name, half) = text.split_once('.').map_or((text, None), |(name, half)| (name, Some(half)));
        operand.value = Value::Registers(Span::parse(name)?);
        operand.field = match half {
            None => Field::WHOLE,
            Some("l") if operand.is_in(File::Vector) => Field::LOW_HALF,
            Some("h") if operand.is_in(File::Vector) => Field::HIGH_HALF,
            Some(_) => return None,
        };
    }
    Some(Word { operand, number: None })
}

impl Word {
    fn typed(self, input: Input, format: &Format, gcn: Gcn) -> Result<Operand, Flaw> {
        let Some(number) = self.number else { return Ok(self.operand) };
        let constant = match (input, number) {
            (Input::Data(..), _) if *format == Format::Packed => match Constant::new(number, Kind::Plain, 32, gcn)? {
                Constant::InlineFloat { .. } => {
                    return Flaw::unmodelled("a float constant in a packed integer operand is unconfirmed");
                }
                _ if matches!(number, Number::Float(_)) => {
                    return Flaw::unmodelled("write a packed literal as its bits");
                }
                constant => constant,
            },
            (Input::Data(kind, width), _) => Constant::new(number, kind, width, gcn)?,
            (Input::Uniform, _) => Constant::new(number, Kind::Plain, 32, gcn)?,
            (Input::Immediate { signed: true }, Number::Integer(value @ -0x8000..=0xffff)) => {
                Constant::Inline((value as i16).into())
            }
            (Input::Immediate { .. } | Input::Counters, Number::Integer(value @ 0..=0xffff)) => Constant::Inline(value),
            (Input::Immediate { .. } | Input::Counters, _) => return Flaw::invalid("the constant must fit in 16 bits"),
            _ => return Flaw::invalid("a mask or a register read across lanes cannot be a constant"),
        };
        Ok(Operand { value: Value::Constant(constant), ..self.operand })
    }
}

impl Modifiers {
    /// Takes in `word` if it is a modifier.
    fn read(&mut self, word: &str) -> Result<bool, Flaw> {
        fn choice<T: Copy>(names: &[(&str, T)], value: &str) -> Option<T> {
            names.iter().find(|(name, _)| name.eq_ignore_ascii_case(value)).map(|&(_, choice)| choice)
        }
        let flags = |value: &str| {
            let list = value.strip_prefix('[')?.strip_suffix(']')?.split(',');
            list.map(|flag| choice(&[("0", false), ("1", true)], flag.trim())).collect::<Option<_>>()
        };
        let (name, value) = word.split_once(':').unwrap_or((word, ""));
        let understood = match name {
            "clamp" => (word == name).then(|| self.clamp = true),
            "bitop3" => match Number::parse(value) {
                Some(Number::Integer(table)) => (0..256).contains(&table).then(|| self.truth_table = table),
                _ => None,
            },
            "op_sel" => flags(value).map(|flags| self.op_sel = Some(flags)),
            "op_sel_hi" => flags(value).map(|flags| self.op_sel_hi = Some(flags)),
            "dst_sel" => choice(&Field::NAMED, value).map(|field| self.selects[0] = Some(field)),
            "src0_sel" => choice(&Field::NAMED, value).map(|field| self.selects[1] = Some(field)),
            "src1_sel" => choice(&Field::NAMED, value).map(|field| self.selects[2] = Some(field)),
            "dst_unused" => choice(&Unused::NAMED, value).map(|unused| self.unused = Some(unused)),
            _ => return Ok(false),
        };
        understood.map(|()| true).ok_or_else(|| Flaw::Unmodelled(format!("`{word}` is not modelled")))
    }

    fn is_sdwa(&self) -> bool {
        self.selects.iter().any(Option::is_some) || self.unused.is_some()
    }

    /// Turns `op_sel` and the SDWA selects into the operands' fields.
    fn pick_fields(&self, instruction: &mut Instruction, sources: &mut [Word]) -> Result<(), Flaw> {
        let opcode = instruction.opcode;
        let packed = matches!(opcode.format, Format::Packed | Format::WordPicks);
        let count = opcode.inputs.iter().filter(|input| matches!(input, Input::Data(..))).count();
        let has_vector_result = matches!(opcode.outputs.first(), Some(Output::Vector(_)));
        let stray_select = self.selects[0].is_some() && !has_vector_result || self.selects[2].is_some() && count < 2;
        let stray_table = self.truth_table != 0 && !opcode.inputs.contains(&Input::TruthTable);
        if stray_select || stray_table || self.op_sel_hi.is_some() && !packed {
            return Flaw::invalid("the instruction has no such modifier");
        }
        let high = if opcode.format == Format::WordPicks { Field { low: 32, bits: 32 } } else { Field::HIGH_HALF };
        for position in self.op_sel.iter().flatten().enumerate().filter(|(_, set)| **set).map(|(position, _)| position)
        {
            match position {
                _ if position < count => sources[position].operand.field = high,
                // On `v_cndmask_b16` the mask has a flag too, which leaves the destination's last.
                _ if has_vector_result && !packed && position == sources.len() => instruction.outputs[0].field = high,
                _ => return Flaw::unmodelled("`op_sel` has a flag that belongs to no operand"),
            }
        }
        if let Some(flags) = &self.op_sel_hi {
            if flags.len() < count || opcode.format == Format::WordPicks && flags.contains(&false) {
                return Flaw::unmodelled("this `op_sel_hi` is not modelled");
            }
            for (source, _) in sources.iter_mut().zip(flags).filter(|(_, set)| !**set) {
                source.operand.second_field = Field::LOW_HALF;
            }
        }
        let destination = instruction.outputs.first_mut();
        let operands = std::iter::once(destination).chain(sources.iter_mut().map(|source| Some(&mut source.operand)));
        for (operand, select) in operands.zip(self.selects) {
            if let (Some(operand), Some(field)) = (operand, select) {
                operand.field = field;
            }
        }
        Ok(())
    }
}
