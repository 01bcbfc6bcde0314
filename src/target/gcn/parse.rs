//! Reads one instruction: first its words, then what they mean for an opcode.

use itertools::Itertools;
use smallvec::SmallVec;

use super::chip::Feature;
use super::constant::{Constant, Number};
use super::encoding::{Encoding, require};
use super::hazard::Counters;
use super::operand::{Field, Operand, Unused, Value};
use super::table::{Format, Input, Kind, Opcode, Output};
use super::{File, Flaw, Gcn, Instruction, Span};

/// An operand whose type is not known yet.
#[derive(Clone, Copy)]
struct Word {
    operand: Operand,
    number: Option<Number>,
    /// Whether it names a part as only rules may: `.b0` to `.b3`, or the halves of a packed operand, such as `.hl`.
    is_portable: bool,
}

/// In the order that the assembler wants them.
const MODIFIERS: [&str; 9] =
    ["bitop3", "op_sel", "op_sel_hi", "neg_lo", "clamp", "dst_sel", "dst_unused", "src0_sel", "src1_sel"];

#[derive(Clone, Default)]
struct Modifiers {
    /// Positions in [`MODIFIERS`].
    given: SmallVec<[usize; 8]>,
    clamp: bool,
    truth_table: i64,
    signs: i64,
    names_hold_count: bool,
    op_sel: Option<SmallVec<[bool; 4]>>,
    op_sel_hi: Option<SmallVec<[bool; 4]>>,
    /// The SDWA selects of the destination and the two sources.
    selects: [Option<Field>; 3],
    unused: Option<Unused>,
}

#[derive(Clone)]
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
            let mut names = rest.split("depctr_").map(|field| field.split('(').next());
            require(matches!(mnemonic, "s_waitcnt_depctr" | "s_wait_alu"), "the instruction takes no counters")?;
            require(names.all_unique(), "a counter is named twice")?;
            let number = Some(Number::Integer(Counters::parse(rest)?.into()));
            syntax.modifiers.names_hold_count = rest.contains("hold_cnt");
            syntax.words.push(Word { operand: Operand::new(Value::Null), number, is_portable: false });
            return Ok(syntax);
        }
        for piece in split_outside_brackets(rest, |character| character == ',') {
            for (position, word) in split_outside_brackets(piece, char::is_whitespace).enumerate() {
                if !syntax.modifiers.read(word)? {
                    let operand = parse_operand(word).filter(|_| position == 0);
                    syntax.words.push(operand.ok_or_else(|| Flaw::Unmodelled(format!("`{word}` is not modelled")))?);
                    require(syntax.modifiers.given.is_empty(), "modifiers come after the operands")?;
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
                    Some(Word { operand, number: None, .. }) => operand,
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
                Input::Signs => Operand::new(Value::Constant(Constant::Inline(self.modifiers.signs))),
                _ => sources.next().expect("the operands were counted").typed(input, &opcode.format, gcn)?,
            });
        }
        let wanted = if self.modifiers.is_sdwa() { self.encoding.or(Some(Encoding::Sdwa)) } else { self.encoding };
        if self.modifiers.is_sdwa() && wanted != Some(Encoding::Sdwa) {
            return Flaw::invalid("only the SDWA encoding has selects");
        }
        instruction.encode(wanted)
    }

    /// The same instruction as this chip encodes it, where a rule names parts of registers and gives constants as words.
    pub fn for_chip(&self, opcode: &Opcode, gcn: Gcn, swap_sources: bool) -> Syntax<'a> {
        let mut syntax = self.clone();
        let outputs = opcode.outputs.iter().filter(|output| output.is_written()).count().min(syntax.words.len());
        let (results, sources) = syntax.words.split_at_mut(outputs);
        let mut inputs = opcode.inputs.iter().copied().filter(|input| input.is_written()).collect_vec();
        if swap_sources {
            inputs.swap(0, 1);
        }
        let (mut needs_sdwa, names_halves) = (false, gcn.has(Feature::NamedHalves));
        for (word, input) in sources.iter_mut().zip(inputs) {
            word.fit(input, &opcode.format);
            let Field { low, bits } = word.operand.field;
            match (input.may_name_half() && bits == 16, low) {
                _ if opcode.format == Format::Packed => {}
                (true, 0) if word.is_portable || !names_halves => word.operand.field = Field::WHOLE,
                (true, _) if names_halves => {}
                _ => needs_sdwa |= bits < 32,
            }
        }
        if let Some(Word { operand: result, .. }) = results.first_mut().filter(|word| word.operand.field.bits < 32) {
            match opcode.outputs[0] == Output::Vector(16) && result.field.bits == 16 {
                true if names_halves => {}
                true if gcn.generation() >= 10 && result.field.low == 0 => result.field = Field::WHOLE,
                _ => needs_sdwa = true,
            }
        }
        if needs_sdwa {
            syntax.encoding = Some(Encoding::Sdwa);
        }
        syntax
    }

    /// Refuses the ways to write `instruction` that [`Self::bind`] understands, but the assembler does not.
    pub fn check_as_written(&self, instruction: &Instruction) -> Result<(), Flaw> {
        let (opcode, generation) = (instruction.opcode, instruction.gcn.generation());
        modelled(!self.words.iter().any(|word| word.is_portable), "this part of a register")?;
        require(
            !self.modifiers.names_hold_count || instruction.gcn.drops_results(),
            "the chip has no `depctr_hold_cnt`",
        )?;
        let outputs = instruction.typed_outputs().filter(|(output, _)| output.is_written());
        let inputs = instruction.typed_inputs().filter(|(input, _)| input.is_written());
        let outputs = outputs.map(|(output, operand)| (output == Output::Vector(16), operand));
        let operands = outputs.chain(inputs.map(|(input, operand)| (input.may_name_half(), operand))).collect_vec();
        if self.words.len() < operands.len() {
            let carries = opcode.outputs.get(1) == Some(&Output::Mask);
            require(instruction.encoding != Encoding::Long, "an e64 form names its masks")?;
            modelled(instruction.encoding == Encoding::Short && (generation > 8 || !carries), "leaving out this mask")?;
        }
        let has_one_form = matches!(opcode.format, Format::Either(_));
        modelled(!has_one_form || self.encoding != Some(Encoding::Long), "`_e64` on this instruction")?;
        if generation == 7 && self.mnemonic.contains("_co_") {
            let is_plain =
                self.encoding != Some(Encoding::Short) && instruction.data().all(|source| source.literal().is_none());
            modelled(instruction.encoding == Encoding::Short && is_plain, "this form under its gfx9 name")?;
        }
        self.check_halves(instruction, &operands)?;
        let extends_constant = self.words.iter().any(|word| word.number.is_some() && word.operand.sign_extend);
        modelled(!extends_constant || self.modifiers.is_sdwa(), "`sext` of a constant without a select")?;

        let mut integers = self.words.iter().filter_map(|word| match word.number? {
            Number::Integer(value) => Some(value),
            Number::Float(_) => None,
        });
        let literal = instruction.typed_inputs().find(|(_, operand)| operand.literal().is_some());
        if let Some((Input::Data(Kind::Float, 64), operand)) = literal {
            modelled(!operand.changes_sign(), "a modifier on an f64 literal")?;
            modelled(integers.all(|value| matches!(value >> 32, 0 | -1)), "an f64 literal of more than 32 bits")?;
        } else if opcode.inputs.contains(&Input::Data(Kind::Float, 16)) && !opcode.is_vector() {
            modelled(integers.all(|value| value < 0xfff0), "this spelling of a negative number")?;
        }
        let extends = |(input, operand): (Input, &Operand)| {
            matches!(input, Input::Data(Kind::Selected, _)) && operand.sign_extend
        };
        modelled(!instruction.typed_inputs().any(extends), "`sext` on a select's operand")
    }

    /// `operands` are those that the text has, each with whether it is of 16 bits.
    fn check_halves(&self, instruction: &Instruction, operands: &[(bool, &Operand)]) -> Result<(), Flaw> {
        let (opcode, gcn, name) = (instruction.opcode, instruction.gcn, instruction.name());
        let fields = || self.words.iter().map(|word| word.operand.field);
        let named = fields().filter(|&field| field != Field::WHOLE).count();
        let halves = operands.iter().filter(|(is_half, operand)| *is_half && operand.is_in(File::Vector)).count();
        let is_packed = instruction.encoding == Encoding::Packed;
        require(named == 0 || gcn.generation() >= 11 && !is_packed, "halves of registers cannot be named here")?;
        require(named == halves || named == 0 && name != "v_mov_b16", "name the half of each 16-bit VGPR operand")?;
        let Some(flags) = self.modifiers.op_sel.as_ref().filter(|_| !is_packed) else { return Ok(()) };
        require(
            opcode.is_vector() && operands.iter().any(|&(is_half, _)| is_half),
            "the instruction takes no `op_sel`",
        )?;
        if named > 0 {
            let high = fields().filter(|&field| field == Field::HIGH_HALF).count();
            let agrees = flags.iter().filter(|&&set| set).count() == high
                && fields().eq(operands.iter().map(|(_, it)| it.field));
            return modelled(agrees && instruction.encoding == Encoding::Long, "this `op_sel` beside named halves");
        }
        // What once had a 4-byte form takes no `op_sel`, but for sums. Nor does what came with named halves.
        let is_sum = gcn.generation() >= 10 && matches!(name, "v_add_u16" | "v_sub_u16");
        let is_new = gcn.generation() >= 11 && name.ends_with("_b16");
        let takes_flags = gcn.generation() >= 9 && !opcode.has_short_form(gcn) && (is_sum || !opcode.clears_high_half);
        modelled(takes_flags && !is_new, "`op_sel` on this instruction")
    }

    /// The operands, with VCC put in for masks that were left out.
    fn words_with_masks(&self, opcode: &Opcode, gcn: Gcn) -> Result<SmallVec<[Word; 5]>, Flaw> {
        let outputs = opcode.outputs.iter().filter(|output| output.is_written()).map(|&output| output == Output::Mask);
        let inputs = opcode.inputs.iter().filter(|input| input.is_written()).map(|&input| input == Input::Mask);
        let is_mask: SmallVec<[bool; 5]> = outputs.chain(inputs).collect();
        let mut words = self.words.clone();
        if words.len() < is_mask.len() && opcode.has_short_form(gcn) && self.encoding != Some(Encoding::Long) {
            for position in (0..is_mask.len()).filter(|&position| is_mask[position]) {
                words.insert(
                    position.min(words.len()),
                    Word { operand: gcn.vcc().into(), number: None, is_portable: false },
                );
            }
        }
        if words.len() != is_mask.len() {
            return Flaw::invalid(format!("expected {} operands, found {}", is_mask.len(), self.words.len()));
        }
        Ok(words)
    }
}

fn modelled(holds: bool, spelling: &str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Flaw::unmodelled(format!("{spelling} is not modelled")) }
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
        return (!minus || operand.absolute).then_some(Word { operand, number: Some(number), is_portable: false });
    }
    let (name, part) = text.split_once('.').map_or((text, None), |(name, part)| (name, Some(part)));
    if text != "null" {
        operand.value = Value::Registers(Span::parse(name)?);
    }
    let half = |letter: u8| [(b'l', Field::LOW_HALF), (b'h', Field::HIGH_HALF)].into_iter().find(|it| it.0 == letter);
    match *part.unwrap_or_default().as_bytes() {
        [] if part.is_none() => {}
        [only] => operand.field = half(only)?.1,
        [b'b', byte @ b'0'..=b'3'] => operand.field = Field::NAMED[usize::from(byte - b'0')].1,
        [first, second] => (operand.field, operand.second_field) = (half(first)?.1, half(second)?.1),
        _ => return None,
    }
    Some(Word {
        operand,
        number: None,
        is_portable: part.is_some_and(|it| it.len() > 1 || !operand.is_in(File::Vector)),
    })
}

impl Word {
    /// Spells a constant as an inline one, if that gives the bits that `input` reads.
    fn fit(&mut self, input: Input, format: &Format) {
        let (Some(Number::Integer(word @ 0..=0xffff_ffff)), Input::Data(kind, 16)) = (self.number, input) else {
            return;
        };
        let is_inline = |value: &i64| (-16..=64).contains(value);
        let [whole, low, high] = [i64::from(word as i32), i64::from(word as i16), i64::from((word >> 16) as i16)];
        if *format != Format::Packed {
            let inline = Some(low).filter(|low| is_inline(low) && kind != Kind::Float);
            self.number = Some(Number::Integer(inline.unwrap_or(word & 0xffff)));
        } else if !is_inline(&whole) && [low, high].iter().all(is_inline) {
            // The high half of an inline constant is its sign.
            let value = if low == high >> 15 { high } else { low };
            let field = |half: i64| if half == value { Field::LOW_HALF } else { Field::HIGH_HALF };
            if [low, high].iter().all(|&half| half == value || half == value >> 15)
                && self.operand.field == Field::WHOLE
            {
                self.number = Some(Number::Integer(value));
                (self.operand.field, self.operand.second_field) = (field(low), field(high));
            }
        }
    }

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
            (Input::Data(..), _) if *format == Format::WordPicks && !matches!(number, Number::Integer(-16..=64)) => {
                return Flaw::unmodelled("the value of this constant in a packed move is unconfirmed");
            }
            // From generation 11 the assembler may take the operand to have 16 bits.
            (Input::Data(Kind::Narrow, _), _) if gcn.generation() >= 11 => match number {
                Number::Integer(-0x1000..0x1000) => Constant::new(number, Kind::Plain, 16, gcn)?,
                _ => return Flaw::unmodelled("only a small integer is modelled as a constant here"),
            },
            (Input::Data(kind, width), _) => Constant::new(number, kind, width, gcn)?,
            (Input::Uniform, _) => Constant::new(number, Kind::Plain, 32, gcn)?,
            (Input::Immediate { signed: true }, Number::Integer(value @ -0x8000..=0xffff)) => {
                Constant::Inline((value as i16).into())
            }
            (Input::Immediate { .. }, Number::Integer(value @ 0..=0xffff)) => Constant::Inline(value),
            (Input::Counters, Number::Integer(value @ -0x8000..=0xffff)) => Constant::Inline(value & 0xffff),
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
            let flags = list.map(|flag| choice(&[("0", false), ("1", true)], flag.trim()));
            flags.collect::<Option<SmallVec<_>>>().filter(|flags| flags.len() <= 4)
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
            "neg_lo" => match flags(value).as_deref() {
                Some(&[first, second, false]) => Some(i64::from(first) | i64::from(second) << 1),
                _ => None,
            }
            .map(|signs| self.signs = signs),
            "dst_sel" => choice(&Field::NAMED, value).map(|field| self.selects[0] = Some(field)),
            "src0_sel" => choice(&Field::NAMED, value).map(|field| self.selects[1] = Some(field)),
            "src1_sel" => choice(&Field::NAMED, value).map(|field| self.selects[2] = Some(field)),
            "dst_unused" => choice(&Unused::NAMED, value).map(|unused| self.unused = Some(unused)),
            _ => return Ok(false),
        };
        understood.ok_or_else(|| Flaw::Unmodelled(format!("`{word}` is not modelled")))?;
        self.given.extend(MODIFIERS.iter().position(|&known| known == name));
        match self.given[..] {
            [.., before, last] if before >= last => {
                Flaw::invalid(format!("`{name}` cannot follow `{}`", MODIFIERS[before]))
            }
            _ => Ok(true),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.given.iter().any(|&position| MODIFIERS[position] == name)
    }

    fn is_sdwa(&self) -> bool {
        self.selects.iter().any(Option::is_some) || self.unused.is_some()
    }

    /// Turns `op_sel` and the SDWA selects into the operands' fields.
    fn pick_fields(&self, instruction: &mut Instruction, sources: &mut [Word]) -> Result<(), Flaw> {
        let opcode = instruction.opcode;
        let packed = matches!(opcode.format, Format::Packed | Format::WordPicks | Format::Dot);
        modelled(!self.has("op_sel") || opcode.format != Format::Dot, "`op_sel` on a dot product")?;
        modelled(!self.has("neg_lo") || opcode.inputs.contains(&Input::Signs), "`neg_lo` here")?;
        let count = opcode.inputs.iter().filter(|input| matches!(input, Input::Data(..))).count();
        let has_vector_result = matches!(opcode.outputs.first(), Some(Output::Vector(_)));
        let places_result = self.selects[0].is_some() || self.unused.is_some();
        let stray_select = places_result && !has_vector_result || self.selects[2].is_some() && count < 2;
        let stray_table = self.has("bitop3") && !opcode.inputs.contains(&Input::TruthTable);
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
