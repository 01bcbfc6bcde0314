//! Seeded Boolean and carry functions, as IR text.

use fastrand::Rng;
use itertools::Itertools;
use num_bigint::BigUint;

use crate::term::ones;

const WIDTHS: [u32; 12] = [1, 8, 16, 32, 32, 32, 32, 32, 64, 64, 64, 128];
const INTEGER_PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const FLOAT_PREDICATES: [&str; 14] =
    ["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une"];

/// What functions may contain besides the basics. With the default they run on any machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Profile {
    /// `inreg` parameters.
    pub uniform: bool,
    /// AMD ballots, for this wave size.
    pub ballots: Option<u32>,
    /// Multiplies, divisions, bit counts, vectors and odd widths, which are slow to prove.
    pub everything: bool,
}

/// A function from integers to an integer. It may give poison, but its behaviour is never undefined.
#[derive(Clone, Debug)]
pub struct Generated {
    /// `f` and the seed.
    pub name: String,
    pub text: String,
    /// The width of each parameter.
    pub parameters: Vec<u32>,
    pub result: u32,
}

impl Generated {
    pub fn new(seed: u64, profile: Profile) -> Self {
        let mut body = Body { rng: Rng::with_seed(seed), profile, lines: Vec::new(), values: Vec::new(), usual: 32 };
        body.usual = body.rng.choice([16, 32, 32, 32, 64, 64]).unwrap();
        let parameters: Vec<u32> = (0..body.rng.usize(2..=4)).map(|_| body.width()).collect();
        let uniform_share = if profile.uniform { body.rng.choice([0, 0, 1, 2]).unwrap() } else { 0 };
        let declare = |(index, &width): (usize, &u32)| {
            body.values.push(Value { name: format!("%a{index}"), width, used: false });
            format!("i{width}{} %a{index}", if body.rng.u8(..2) < uniform_share { " inreg" } else { "" })
        };
        let declared = parameters.iter().enumerate().map(declare).join(", ");
        (0..body.rng.usize(2..=7)).for_each(|_| body.step());
        let (value, result) = body.gather();
        let (name, lines) = (format!("f{seed}"), body.lines.concat());
        let text = format!("define i{result} @{name}({declared}) {{\n{lines}  ret i{result} {value}\n}}\n");
        Generated { name, text, parameters, result }
    }

    /// One value for each parameter.
    pub fn arguments(&self, rng: &mut Rng) -> Vec<BigUint> {
        self.parameters.iter().map(|&width| number(rng, width)).collect()
    }
}

/// The functions as one module. LLVM declares the intrinsics by itself.
pub fn module(functions: &[Generated]) -> String {
    functions.iter().map(|function| &function.text).join("\n")
}

/// A number that is often at or near a corner.
fn number(rng: &mut Rng, width: u32) -> BigUint {
    let value = match rng.u8(..8) {
        0 | 1 => rng.u8(..3).into(),
        2 => ones(width) ^ BigUint::from(rng.u8(..2)),
        3 => ones(width - 1) + rng.u8(..2),
        4 => ones(rng.u32(..width)) + rng.u8(..2),
        5 => rng.u8(..).into(),
        _ => rng.u128(..).into(),
    };
    value & ones(width)
}

struct Value {
    name: String,
    width: u32,
    used: bool,
}

struct Body {
    rng: Rng,
    profile: Profile,
    lines: Vec<String>,
    values: Vec<Value>,
    /// Most of a function has one width, or it would be all casts.
    usual: u32,
}

impl Body {
    fn step(&mut self) {
        let width = self.width().max(8);
        let (name, width) = match self.rng.u8(..if self.profile.everything { 30 } else { 22 }) {
            0..=2 => (self.binary(&["add", "sub"], &[" nuw", " nsw"], width), width),
            3..=4 => (self.binary(&["and", "or", "xor"], &[], width), width),
            5..=6 => (self.binary(&["and", "or", "xor"], &[], 1), 1),
            7 => (self.shift(width), width),
            8..=9 => (self.compare(), 1),
            10..=11 => (self.select(width), width),
            12 => (self.select(1), 1),
            13..=15 => (self.with_overflow(&["uadd", "uadd", "usub", "usub", "sadd", "ssub"], width), 1),
            16..=17 => (self.add_condition(width), width),
            18..=19 => (self.intrinsic(width), width),
            20 => (self.float_test(), 1),
            21 => self.ballot_or_freeze(width),
            22 => (self.binary(&["mul"], &[" nuw", " nsw"], width), width),
            23 => (self.with_overflow(&["umul", "smul"], width), 1),
            24 => (self.divide(width), width),
            25..=27 => (self.rare_intrinsic(width), width),
            _ => (self.through_vector(), 32),
        };
        self.values.push(Value { name, width, used: false });
    }

    /// Combines the values that nothing uses yet, so that no code is dead.
    fn gather(&mut self) -> (String, u32) {
        let unused = self.values.iter().enumerate().filter(|(_, value)| !value.used && !value.name.starts_with("%a"));
        let (indices, widths): (Vec<usize>, Vec<u32>) = unused.map(|(index, value)| (index, value.width)).unzip();
        let width = widths.into_iter().max().expect("the last value is unused");
        let parts: Vec<String> = indices.into_iter().map(|index| self.cast(index, width)).collect();
        let combined = parts.into_iter().reduce(|total, part| {
            let opcode = self.pick(&["xor", "add", "sub"]);
            self.emit(format!("{opcode} i{width} {total}, {part}"))
        });
        (combined.expect("the last value is unused"), width)
    }

    fn emit(&mut self, instruction: String) -> String {
        let name = format!("%t{}", self.lines.len());
        self.lines.push(format!("  {name} = {instruction}\n"));
        name
    }

    fn pick(&mut self, words: &[&'static str]) -> &'static str {
        words[self.rng.usize(..words.len())]
    }

    /// Flags are rare, as each makes some results poison and so unchecked.
    fn flag(&mut self, flags: &[&'static str]) -> &'static str {
        if flags.is_empty() || self.rng.u8(..8) > 0 { "" } else { self.pick(flags) }
    }

    fn width(&mut self) -> u32 {
        match self.rng.u8(..8) {
            0 if self.profile.everything => self.rng.u32(1..=128),
            0 | 1 => self.rng.choice(WIDTHS).unwrap(),
            _ => self.usual,
        }
    }

    fn cast(&mut self, index: usize, width: u32) -> String {
        self.values[index].used = true;
        let (name, from) = (self.values[index].name.clone(), self.values[index].width);
        let (opcode, flag) = match from.cmp(&width) {
            std::cmp::Ordering::Equal => return name,
            std::cmp::Ordering::Greater => ("trunc", self.flag(&[" nuw", " nsw", ""])),
            _ if self.rng.bool() => ("zext", self.flag(&[" nneg", ""])),
            _ => ("sext", ""),
        };
        self.emit(format!("{opcode}{flag} i{from} {name} to i{width}"))
    }

    /// An earlier value, by preference an unused one that needs no cast.
    fn value(&mut self, width: u32) -> String {
        let scores = self
            .values
            .iter()
            .map(|value| self.rng.u8(..8) + 3 * u8::from(!value.used) + 5 * u8::from(value.width == width));
        let index = scores.position_max().expect("there are parameters");
        if width == 1 && self.values[index].width > 1 && self.rng.u8(..8) > 0 {
            return self.compare();
        }
        self.cast(index, width)
    }

    fn operand(&mut self, width: u32) -> String {
        if self.rng.u8(..4) == 0 { number(&mut self.rng, width).to_string() } else { self.value(width) }
    }

    fn binary(&mut self, opcodes: &[&'static str], flags: &[&'static str], width: u32) -> String {
        let (left, right, opcode) = (self.value(width), self.operand(width), self.pick(opcodes));
        let flag = self.flag(if opcode == "or" { &[" disjoint"] } else { flags });
        self.emit(format!("{opcode}{flag} i{width} {left}, {right}"))
    }

    fn shift(&mut self, width: u32) -> String {
        let (value, opcode) = (self.value(width), self.pick(&["shl", "lshr", "ashr"]));
        let flag = self.flag(if opcode == "shl" { &[" nuw", " nsw"] } else { &[" exact"] });
        let count = self.count(width);
        self.emit(format!("{opcode}{flag} i{width} {value}, {count}"))
    }

    fn count(&mut self, width: u32) -> String {
        match self.rng.u8(..4) {
            0 if width <= 64 => {
                let count = self.value(width);
                self.emit(format!("and i{width} {count}, {}", width - 1))
            }
            1 => (width - 1).to_string(),
            _ => self.rng.u32(..width).to_string(),
        }
    }

    fn compare(&mut self) -> String {
        let width = self.width().max(8);
        let (left, right) = (self.value(width), self.operand(width));
        let (flag, predicate) = (self.flag(&[" samesign"]), self.pick(&INTEGER_PREDICATES));
        self.emit(format!("icmp{flag} {predicate} i{width} {left}, {right}"))
    }

    fn select(&mut self, width: u32) -> String {
        let (condition, if_true, if_false) = (self.value(1), self.operand(width), self.operand(width));
        self.emit(format!("select i1 {condition}, i{width} {if_true}, i{width} {if_false}"))
    }

    /// Keeps the result for later, and returns the overflow bit.
    fn with_overflow(&mut self, operations: &[&'static str], width: u32) -> String {
        let (left, right, operation) = (self.value(width), self.operand(width), self.pick(operations));
        let (ty, pair) = (format!("i{width}"), format!("{{ i{width}, i1 }}"));
        let both = self.emit(format!("call {pair} @llvm.{operation}.with.overflow.{ty}({ty} {left}, {ty} {right})"));
        let name = self.emit(format!("extractvalue {pair} {both}, 0"));
        self.values.push(Value { name, width, used: self.rng.u8(..4) == 0 });
        self.emit(format!("extractvalue {pair} {both}, 1"))
    }

    fn add_condition(&mut self, width: u32) -> String {
        let (value, condition, extension) = (self.value(width), self.value(1), self.pick(&["zext", "zext", "sext"]));
        let (carry, opcode) =
            (self.emit(format!("{extension} i1 {condition} to i{width}")), self.pick(&["add", "sub"]));
        self.emit(format!("{opcode} i{width} {value}, {carry}"))
    }

    fn intrinsic(&mut self, width: u32) -> String {
        let names = ["umin", "umax", "smin", "smax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"];
        let name =
            if self.rng.bool() { self.pick(&names) } else { self.pick(&["abs", "ucmp", "scmp", "fshl", "fshr"]) };
        self.call(name, width)
    }

    fn rare_intrinsic(&mut self, width: u32) -> String {
        let name = self.pick(&["ctpop", "ctlz", "cttz", "bitreverse", "bswap", "ushl.sat", "sshl.sat"]);
        self.call(if name == "bswap" && !width.is_multiple_of(16) { "bitreverse" } else { name }, width)
    }

    fn call(&mut self, name: &str, width: u32) -> String {
        let (ty, first) = (format!("i{width}"), self.value(width));
        let rest = match name {
            "ctpop" | "bitreverse" | "bswap" => String::new(),
            "abs" | "ctlz" | "cttz" => format!(", i1 {}", self.rng.bool()),
            "fshl" | "fshr" if self.profile.everything => {
                format!(", {ty} {}, {ty} {}", self.value(width), self.operand(width))
            }
            "fshl" | "fshr" => format!(", {ty} {}, {ty} {}", self.operand(width), self.count(width)),
            "ushl.sat" | "sshl.sat" => format!(", {ty} {}", self.count(width)),
            _ => format!(", {ty} {}", self.operand(width)),
        };
        let overloads = if name.ends_with("cmp") { format!("{ty}.{ty}") } else { ty.clone() };
        self.emit(format!("call {ty} @llvm.{name}.{overloads}({ty} {first}{rest})"))
    }

    fn float_test(&mut self) -> String {
        let (ty, width) = if self.usual == 64 { ("double", 64) } else { ("float", 32) };
        let float = |body: &mut Self, bits: String| body.emit(format!("bitcast i{width} {bits} to {ty}"));
        let bits = self.value(width);
        let mut left = float(self, bits);
        match self.rng.u8(..6) {
            0 => left = self.emit(format!("call {ty} @llvm.fabs.f{width}({ty} {left})")),
            1 => left = self.emit(format!("fneg {ty} {left}")),
            2 | 3 => {
                let classes = self.rng.u16(..1024);
                return self.emit(format!("call i1 @llvm.is.fpclass.f{width}({ty} {left}, i32 {classes})"));
            }
            _ => {}
        }
        let (bits, constant) =
            (self.rng.bool().then(|| self.value(width)), self.pick(&["0.0", "-1.0", "0x7FF0000000000000"]));
        let right = bits.map_or(constant.to_owned(), |bits| float(self, bits));
        let (flag, predicate) = (self.flag(&[" nnan"]), self.pick(&FLOAT_PREDICATES));
        self.emit(format!("fcmp{flag} {predicate} {ty} {left}, {right}"))
    }

    fn ballot_or_freeze(&mut self, width: u32) -> (String, u32) {
        if let Some(lanes) = self.profile.ballots.filter(|_| self.rng.u8(..4) > 0) {
            let condition = self.value(1);
            return (self.emit(format!("call i{lanes} @llvm.amdgcn.ballot.i{lanes}(i1 {condition})")), lanes);
        }
        let value = self.value(width);
        (self.emit(format!("freeze i{width} {value}")), width)
    }

    /// The divisor is never poison, 0 or -1.
    fn divide(&mut self, width: u32) -> String {
        let (dividend, divisor, opcode) =
            (self.value(width), self.value(width), self.pick(&["udiv", "urem", "sdiv", "srem"]));
        let divisor = self.emit(format!("freeze i{width} {divisor}"));
        let divisor = self.emit(format!("or i{width} {divisor}, 1"));
        let divisor = self.emit(format!("and i{width} {divisor}, -3"));
        self.emit(format!("{opcode} i{width} {dividend}, {divisor}"))
    }

    fn through_vector(&mut self) -> String {
        let [first, second] =
            [self.value(32), self.value(32)].map(|bits| self.emit(format!("bitcast i32 {bits} to <4 x i8>")));
        let mask = (0..4).map(|_| format!("i32 {}", self.rng.u8(..8))).join(", ");
        let mixed = self.emit(format!("shufflevector <4 x i8> {first}, <4 x i8> {second}, <4 x i32> <{mask}>"));
        let (index, reduction) = (self.value(2), self.pick(&["add", "mul", "and", "or", "xor", "umin", "smax"]));
        let byte = match self.rng.bool() {
            true => self.emit(format!("extractelement <4 x i8> {mixed}, i2 {index}")),
            false => self.emit(format!("call i8 @llvm.vector.reduce.{reduction}.v4i8(<4 x i8> {mixed})")),
        };
        let below = self.emit(format!("icmp slt <4 x i8> {first}, splat (i8 7)"));
        let chosen = self.emit(format!("select <4 x i1> {below}, <4 x i8> {mixed}, <4 x i8> {second}"));
        let position = self.rng.u8(..4);
        let changed = self.emit(format!("insertelement <4 x i8> {chosen}, i8 {byte}, i32 {position}"));
        self.emit(format!("bitcast <4 x i8> {changed} to i32"))
    }
}
