//! Functions that run PTX instructions on words, and what the evaluator expects of them.

use fastrand::Rng;
use itertools::Itertools;

use crate::target::Place;
use crate::target::ptx::{Function, Kind, Of, Ptx, Slot, Type, Variant, execute, module_text};
use crate::term::{Batch, Column, Role, Terms, ones};

/// Each operand is made of its own four input words.
pub const INPUT_WORDS: usize = 24;
/// The most output words of one function.
const OUTPUT_WORDS: usize = 120;

/// One instruction between code that feeds it from `%in0` up and code that keeps what it wrote.
pub struct Probe {
    pub form: &'static Variant,
    pub instruction: String,
    /// How many words it leaves, from `%out0` up.
    pub outputs: usize,
    before: Vec<String>,
    after: Vec<String>,
    inputs: usize,
}

impl Probe {
    pub fn new(form: &'static Variant, random: &mut Rng) -> Probe {
        let mut probe =
            Probe { form, instruction: String::new(), outputs: 0, before: vec![], after: vec![], inputs: 0 };
        let operands = form.slots().map(|slot| probe.operand(slot, random)).join(", ");
        probe.instruction = format!("{} {operands}", form.words.join("."));
        let chain = if form.words[0].starts_with("sub") { "sub" } else { "add" };
        if form.entry.cost_class.contains("carry") {
            probe.before.push(format!("{chain}.cc.u32 %spare, %in20, %in21"));
            probe.keep(|word| format!("{chain}c.u32 {word}, 0, 0"));
        }
        probe
    }

    fn operand(&mut self, slot: Slot, random: &mut Rng) -> String {
        let form = self.form;
        match slot {
            // Every thread must name itself in a member mask.
            Slot::Input(Of::Word) if form.has("vote") => "0xffffffff".into(),
            Slot::Input(of) => self.input(form.resolve(of)),
            Slot::Position => self.input(Type::U32),
            Slot::Combined => format!("{}{}", ["", "!"][random.usize(..2)], self.input(Type::PREDICATE)),
            Slot::Byte => random.u8(..).to_string(),
            Slot::Output(of) => self.output(form.resolve(of)),
            Slot::Both(of) | Slot::OneOrBoth(of) => {
                format!("{}|{}", self.output(form.resolve(of)), self.output(Type::PREDICATE))
            }
            Slot::Inputs(of) => {
                format!("{{{}}}", (0..form.length(of)).map(|_| self.input(form.resolve(of))).join(", "))
            }
            Slot::Outputs(of) => {
                format!("{{{}}}", (0..form.length(of)).map(|_| self.output(form.resolve(of))).join(", "))
            }
            Slot::Load => "[arguments+16]".into(),
            Slot::Store => format!("[results+{}]", 4 * OUTPUT_WORDS),
        }
    }

    fn declare(&mut self, name: &str, ty: Type) -> Type {
        let register = if ty == Type::PREDICATE { ty } else { Type::new(Kind::Bits, ty.bits) };
        self.before.push(format!(".reg {register} {name}"));
        register
    }

    fn input(&mut self, ty: Type) -> String {
        let (name, first) = (format!("%a{}", self.inputs), 4 * self.inputs);
        self.inputs += 1;
        let register = self.declare(&name, ty);
        self.before.push(match ty.bits {
            1 => format!("setp.lt.s32 {name}, %in{first}, 0"),
            bits @ (8 | 16 | 32) => format!("cvt.u{bits}.u32 {name}, %in{first}"),
            bits => format!("mov{register} {name}, {{%in{}}}", (first..first + bits as usize / 32).join(", %in")),
        });
        name
    }

    fn output(&mut self, ty: Type) -> String {
        let name = format!("%d{}", self.outputs);
        let register = self.declare(&name, ty);
        match ty.bits {
            1 => self.keep(|word| format!("selp.u32 {word}, 1, 0, {name}")),
            bits @ (8 | 16 | 32) => self.keep(|word| format!("cvt.u32.u{bits} {word}, {name}")),
            bits => {
                let words = self.outputs..self.outputs + bits as usize / 32;
                self.outputs = words.end;
                self.after.push(format!("mov{register} {{%out{}}}, {name}", words.format(", %out")));
            }
        }
        name
    }

    fn keep(&mut self, line: impl Fn(String) -> String) {
        self.after.push(line(format!("%out{}", self.outputs)));
        self.outputs += 1;
    }

    /// Replaces the inputs with constants.
    pub fn with_constants(mut self, words: &[u32]) -> Probe {
        let text = self.before.join(" ");
        let used = words.iter().enumerate().filter(|(index, _)| text.contains(&format!("%in{index}")));
        let moves = used.map(|(index, word)| format!("mov.b32 %in{index}, {word:#x}"));
        self.before = [format!(".reg .b32 %in<{INPUT_WORDS}>")].into_iter().chain(moves).chain(self.before).collect();
        self
    }

    /// Its code in braces, storing its outputs from word `first` of the results if there is one.
    pub fn text(&self, first: Option<usize>) -> String {
        let places = first.into_iter().flat_map(|first| (first..).zip(0..self.outputs));
        let stores = places.map(|(word, output)| format!("st.param.b32 [results+{}], %out{output}", 4 * word));
        let lines = self.before.iter().chain([&self.instruction]).chain(&self.after).cloned().chain(stores);
        format!("{{ .reg .b32 %spare, %out<8>; {}; }}\n", lines.format("; "))
    }
}

/// A function with these blocks of code.
pub fn function(name: &str, code: &str) -> String {
    let loads = (0..INPUT_WORDS).map(|word| format!("ld.param.b32 %in{word}, [arguments+{}];", 4 * word));
    let loads = if code.contains("%in<") { String::new() } else { loads.format(" ").to_string() };
    format!(
        ".visible .func (.param .align 16 .b8 results[512]) {name}(.param .align 16 .b8 arguments[{}])\n\
         {{\n.reg .b32 %in<{INPUT_WORDS}>; {loads}\n{code}ret;\n}}\n",
        4 * INPUT_WORDS
    )
}

/// A module that runs all `probes`, and for each of its functions the probe behind each result word.
pub fn module(ptx: Ptx, probes: &[Probe]) -> (String, Vec<Vec<&Probe>>) {
    let (mut bodies, mut owners) = (Vec::<String>::new(), Vec::<Vec<&Probe>>::new());
    for probe in probes {
        // A probe that stores or returns ends its function.
        let is_full = |words: &Vec<&Probe>| {
            words.len() + probe.outputs > OUTPUT_WORDS || words.last().is_some_and(|last| last.outputs == 0)
        };
        if owners.last().is_none_or(is_full) {
            bodies.push(String::new());
            owners.push(Vec::new());
        }
        let (body, words) = (bodies.last_mut().unwrap(), owners.last_mut().unwrap());
        *body += &probe.text(Some(words.len()));
        words.resize(if probe.outputs == 0 { OUTPUT_WORDS + 4 } else { words.len() + probe.outputs }, probe);
    }
    let functions: Vec<String> =
        bodies.iter().enumerate().map(|(index, body)| function(&format!("probe{index}"), body)).collect();
    (module_text(ptx, &functions), owners)
}

/// Words that lean to corners of integers and floats, to small counts, and to equal operands.
pub fn words(count: usize, random: &mut Rng) -> Vec<u32> {
    const CORNERS: [u32; 16] = [
        0,
        0,
        1,
        !0,
        !0,
        0x8000_0000,
        0x7fff_ffff,
        0x8000,
        0x7f80_0000,
        0xff80_0000,
        0x7fc0_0000,
        0x0080_0000,
        0x7ff0_0000,
        0xfff0_0000,
        0x7c00_fc00,
        0x8000_0001,
    ];
    let mut words: Vec<u32> = Vec::new();
    let repeats = random.u8(..5) == 0;
    for index in 0..count {
        words.push(match random.u8(..8) {
            1.. if repeats && index >= 4 => words[index - 4],
            0..3 => CORNERS[random.usize(..CORNERS.len())],
            3..6 => random.u32(..70),
            _ => random.u32(..),
        });
    }
    words
}

/// The result bytes of `function` in each thread of full warps, given each thread's words for each
/// argument. Bytes that the model leaves open, or that are never written, are left out.
pub fn expected(function: &Function, threads: &[Vec<Vec<u32>>]) -> Vec<Vec<(usize, u8)>> {
    let mut terms = Terms::new(32);
    let outcome =
        execute(&mut terms, function, Role::Choice).unwrap_or_else(|error| panic!("{}: {error}", function.name));
    let mut batch = Batch::new(threads.len());
    batch.set(terms.exec(), Column::Narrow(vec![u32::MAX.into(); threads.len()]));
    for (index, argument) in threads[0].iter().enumerate() {
        for word in 0..argument.len() {
            let place = Place::Parameter { index: index as u16, word: word as u16 };
            let values = threads.iter().map(|thread| thread[index][word].into());
            batch.set(place.on_entry(&mut terms), Column::Narrow(values.collect()));
        }
    }
    let bytes: Vec<_> = outcome
        .written_bytes()
        .map(|byte| (byte, outcome.read(&mut terms, byte / 4 * 32, 32), outcome.read(&mut terms, 8 * byte, 8)))
        .collect();
    // A word is open if it changes when the open variables go from zero to a value with most bits set.
    let mut flipped = batch.clone();
    for term in terms.cone(bytes.iter().map(|&(_, _, value)| value)) {
        if terms.as_variable(term).is_some_and(|variable| variable.role != Role::Input) {
            flipped.set(
                term,
                Column::new(terms.width(term), vec![ones(terms.width(term)) & (ones(128) - 2u8); threads.len()]),
            );
        }
    }
    let mut expected = vec![Vec::new(); threads.len()];
    for (byte, word, value) in bytes {
        let values = batch.evaluate(&terms, value).narrow().to_vec();
        let (first, second) = (batch.evaluate(&terms, word).narrow(), flipped.evaluate(&terms, word).narrow());
        for thread in (0..threads.len()).filter(|&thread| first[thread] == second[thread]) {
            expected[thread].push((byte as usize, values[thread] as u8));
        }
    }
    expected
}
