//! Seeded kernels and functions with divergent branches, loops, memory, vectors and odd widths.
//!
//! A kernel is a tree of statements over a few variables, so that any statement can be taken out. Its text keeps
//! the variables in `alloca`s, of which `opt` makes phis. Each thread has a record of its own in memory, so none race.

use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;

use crate::Target;
use crate::target::Machine;

/// The elements, and the bits of each.
type Type = (u32, u32);

const BOOLEAN: Type = (1, 1);
const WORD: Type = (1, 32);
const TYPES: [Type; 14] =
    [BOOLEAN, BOOLEAN, WORD, WORD, WORD, (1, 64), (1, 16), (1, 8), (1, 7), (1, 24), (1, 48), (2, 16), (2, 32), (4, 8)];
const PREDICATES: [&str; 8] = ["eq", "ne", "ult", "ule", "ugt", "slt", "sge", "sgt"];

#[derive(Clone, Debug)]
pub struct Statement {
    kind: Kind,
    /// It decides all about the statement but for what is inside.
    seed: u64,
    inside: [Vec<Statement>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Compute,
    Load,
    Store,
    If,
    Loop,
    Break,
    /// A ballot or a read of the first lane, or on NVIDIA a computation.
    Wave,
    Atomic,
    /// Threads pass a value on through shared memory, between barriers.
    Exchange,
    /// An array in private memory, indexed by variables.
    Table,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub seed: u64,
    body: Vec<Statement>,
}

fn statements(rng: &mut Rng, count: usize, depth: u32, is_in_loop: bool) -> Vec<Statement> {
    let statement = |_| {
        let kind = match rng.u8(..32) {
            0..=3 if depth < 2 => Kind::If,
            4..=6 if depth < 2 && !is_in_loop => Kind::Loop,
            4..=6 if is_in_loop => Kind::Break,
            7..=10 => Kind::Load,
            11..=14 => Kind::Store,
            15 => Kind::Wave,
            16 => Kind::Atomic,
            17 if depth == 0 => Kind::Exchange,
            18 if !is_in_loop => Kind::Table,
            _ => Kind::Compute,
        };
        let sizes = [
            (kind == Kind::If || kind == Kind::Loop).then(|| rng.usize(1..4)),
            (kind == Kind::If).then(|| rng.usize(..3)),
        ];
        let inside = sizes.map(|size| statements(rng, size.unwrap_or(0), depth + 1, is_in_loop || kind == Kind::Loop));
        Statement { kind, seed: rng.u64(..), inside }
    };
    (0..count).map(statement).collect()
}

/// `body` with one statement taken out, or put in the place of what is around it, in each way.
fn shorter(body: &[Statement]) -> Vec<Vec<Statement>> {
    let with = |position: usize, new: &[Statement]| [&body[..position], new, &body[position + 1..]].concat();
    let removals = (0..body.len()).map(|position| with(position, &[]));
    let changes = body.iter().enumerate().cartesian_product(0..2).flat_map(|((position, statement), side)| {
        let inner = shorter(&statement.inside[side]).into_iter().map(move |inner| {
            let mut changed = statement.clone();
            changed.inside[side] = inner;
            with(position, &[changed])
        });
        (!statement.inside[side].is_empty()).then(|| with(position, &statement.inside[side])).into_iter().chain(inner)
    });
    removals.chain(changes).collect()
}

impl Kernel {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let count = rng.usize(2..6);
        let mut body = statements(&mut rng, count, 0, false);
        body.extend((0..2).map(|_| Statement { kind: Kind::Store, seed: rng.u64(..), inside: Default::default() }));
        Kernel { seed, body }
    }

    pub fn shorter(&self) -> impl Iterator<Item = Kernel> {
        shorter(&self.body).into_iter().map(|body| Kernel { seed: self.seed, body })
    }

    /// A definition of `@k` and the seed, and of the shared array that it may use.
    pub fn text(&self, target: Target) -> String {
        let (mut rng, is_amd) = (Rng::with_seed(!self.seed), matches!(target.0, Machine::Gcn(_)));
        let types = [WORD, BOOLEAN].into_iter().chain((0..3).map(|_| TYPES[rng.usize(..TYPES.len())])).collect_vec();
        let (is_kernel, apart) = (rng.u8(..3) > 0, if rng.bool() { " noalias" } else { "" });
        let mut writer =
            Writer { text: String::new(), rng, types, target, is_kernel, seed: self.seed, names: 0, exits: Vec::new() };
        writer.start();
        writer.all(&self.body);
        let (convention, result) = match (is_kernel, is_amd) {
            (true, true) => ("amdgpu_kernel void", "void".to_owned()),
            (true, false) => ("ptx_kernel void", "void".to_owned()),
            (false, _) => ("i32", format!("i32 {}", writer.read(0))),
        };
        let (seed, body, uniform) = (self.seed, writer.text, if is_amd && !is_kernel { " inreg" } else { "" });
        let parameters = format!("ptr addrspace(1){apart} %out, ptr addrspace(1){apart} %in, i32{uniform} %a, i64 %b");
        format!(
            "@shared{seed} = internal addrspace(3) global [1024 x i32] poison\ndefine {convention} @k{seed}({parameters}) {{\n{body}  ret {result}\n}}\n"
        )
    }
}

fn name((count, bits): Type) -> String {
    if count == 1 { format!("i{bits}") } else { format!("<{count} x i{bits}>") }
}

struct Writer {
    text: String,
    rng: Rng,
    /// Of the variables.
    types: Vec<Type>,
    target: Target,
    is_kernel: bool,
    seed: u64,
    names: usize,
    /// The block after each loop that is open.
    exits: Vec<String>,
}

impl Writer {
    fn is_amd(&self) -> bool {
        matches!(self.target.0, Machine::Gcn(_))
    }

    fn line(&mut self, text: String) {
        writeln!(self.text, "  {text}").expect("a string takes any text");
    }

    fn label(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn value(&mut self, instruction: String) -> String {
        let result = format!("%{}", self.label());
        self.line(format!("{result} = {instruction}"));
        result
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn read(&mut self, variable: usize) -> String {
        self.value(format!("load {}, ptr %x{variable}", name(self.types[variable])))
    }

    /// Gives `value` to some variable.
    fn assign(&mut self, value: &str, ty: Type) {
        let variable = self.rng.usize(..self.types.len());
        self.write(variable, value, ty);
    }

    fn write(&mut self, variable: usize, value: &str, ty: Type) {
        let converted = self.convert(value, ty, self.types[variable]);
        self.line(format!("store {} {converted}, ptr %x{variable}", name(self.types[variable])));
    }

    fn convert(&mut self, value: &str, from: Type, to: Type) -> String {
        if from == to {
            return value.to_owned();
        }
        let [old, new] = [from, to].map(|(count, bits)| (1, count * bits));
        let resize = if old.1 > new.1 { "trunc" } else { self.pick(&["zext", "sext"]) };
        let steps = [("bitcast", from, old), (resize, old, new), ("bitcast", new, to)]
            .into_iter()
            .filter(|(_, from, to)| from != to);
        steps.fold(value.to_owned(), |value, (opcode, from, to)| {
            self.value(format!("{opcode} {} {value} to {}", name(from), name(to)))
        })
    }

    fn constant(&mut self, (count, bits): Type, below: Option<u32>) -> String {
        let mut element = || match below {
            Some(limit) => self.rng.u32(..limit).into(),
            None => self.pick(&[0, 1, 2, 5, -1, -7, 63, 0x7f, 0x1234, 0x7fff_ffffi64]) << (64 - bits) >> (64 - bits),
        };
        if count == 1 {
            element().to_string()
        } else {
            format!("<{}>", (0..count).map(|_| format!("i{bits} {}", element())).join(", "))
        }
    }

    fn variable(&mut self, ty: Type) -> String {
        let variable = self.rng.usize(..self.types.len());
        let value = self.read(variable);
        self.convert(&value, self.types[variable], ty)
    }

    fn operand(&mut self, ty: Type) -> String {
        if self.rng.u8(..4) == 0 { self.constant(ty, None) } else { self.variable(ty) }
    }

    /// A word that is below `limit`, a power of two.
    fn index(&mut self, limit: u32) -> String {
        let value = self.variable(WORD);
        self.value(format!("and i32 {value}, {}", limit - 1))
    }

    fn condition(&mut self) -> String {
        let (ty, predicate) = (self.pick(&self.types.clone()), self.pick(&PREDICATES));
        if ty.0 > 1 || ty == BOOLEAN {
            return self.variable(BOOLEAN);
        }
        let (left, right) = (self.variable(ty), self.operand(ty));
        self.value(format!("icmp {predicate} {} {left}, {right}", name(ty)))
    }

    /// A place for a value of type `ty` in the array `base`, and its alignment.
    fn place(&mut self, base: &str, ty: Type) -> String {
        let bytes = (ty.0 * ty.1).div_ceil(8).next_power_of_two();
        let start = if base == "in" && self.rng.u8(..3) == 0 { "%in".to_owned() } else { format!("%own.{base}") };
        let index = if self.rng.u8(..4) == 0 { self.index(32 / bytes) } else { self.rng.u32(..32 / bytes).to_string() };
        let address = self.value(format!("getelementptr [{bytes} x i8], ptr addrspace(1) {start}, i32 {index}"));
        format!("ptr addrspace(1) {address}, align {bytes}")
    }

    fn start(&mut self) {
        let source = if self.is_amd() { "amdgcn.workitem.id.x" } else { "nvvm.read.ptx.sreg.tid.x" };
        self.line(format!("%id = call i32 @llvm.{source}()"));
        self.line(
            "%count = alloca i32\n  %table = alloca [4 x i32]".to_owned()
                + if self.is_amd() { ", addrspace(5)" } else { "" },
        );
        for base in ["in", "out"] {
            self.line(format!("%own.{base} = getelementptr [32 x i8], ptr addrspace(1) %{base}, i32 %id"));
        }
        for (variable, ty) in self.types.clone().into_iter().enumerate() {
            self.line(format!("%x{variable} = alloca {}", name(ty)));
            let (value, own) = match self.rng.u8(..4) {
                0 => ("%a".to_owned(), WORD),
                1 => ("%b".to_owned(), (1, 64)),
                _ => {
                    let address =
                        self.value(format!("getelementptr i64, ptr addrspace(1) %own.in, i32 {}", variable % 4));
                    let own = if ty.0 * ty.1 > 32 { (1, 64) } else { WORD };
                    (self.value(format!("load {}, ptr addrspace(1) {address}", name(own))), own)
                }
            };
            self.write(variable, &value, own);
        }
    }

    fn all(&mut self, body: &[Statement]) {
        for Statement { kind, seed, inside } in body {
            self.rng = Rng::with_seed(*seed);
            let ty = self.pick(&self.types.clone());
            match kind {
                Kind::Load => {
                    // Bits that fill up a byte would have to be zero.
                    let ty = (ty.0, ty.1.next_multiple_of(8));
                    let (base, volatile) =
                        (self.pick(&["in", "in", "out"]), self.pick(&["", "", "", "", "", " volatile"]));
                    let place = self.place(base, ty);
                    let value = self.value(format!("load{volatile} {}, {place}", name(ty)));
                    self.assign(&value, ty);
                }
                Kind::Store => {
                    let (value, place) = (self.variable(ty), self.place("out", ty));
                    self.line(format!("store {} {value}, {place}", name(ty)));
                }
                Kind::If => self.branch(inside),
                Kind::Loop => self.repeat(&inside[0]),
                Kind::Break if !self.exits.is_empty() => {
                    let (condition, next) = (self.condition(), self.label());
                    self.line(format!(
                        "br i1 {condition}, label %{}, label %{next}\n{next}:",
                        self.exits[self.exits.len() - 1]
                    ));
                }
                Kind::Wave if self.is_amd() && self.exits.is_empty() => self.wave(),
                Kind::Atomic => {
                    let (operation, value, place) =
                        (self.pick(&["add", "xchg", "umax"]), self.variable(WORD), self.place("out", WORD));
                    let (pointer, scope) = (
                        place.trim_end_matches(", align 4"),
                        if self.is_amd() { "syncscope(\"agent\") " } else { "syncscope(\"device\") " },
                    );
                    let old = self.value(format!("atomicrmw {operation} {pointer}, i32 {value} {scope}monotonic, !amdgpu.no.fine.grained.memory !{{}}, !amdgpu.no.remote.memory !{{}}"));
                    self.assign(&old, WORD);
                }
                Kind::Exchange if self.is_kernel => self.exchange(),
                Kind::Table => self.table(),
                _ => self.compute(ty),
            }
        }
    }

    fn compute(&mut self, ty: Type) {
        let (left, right, spelled) = (self.variable(ty), self.operand(ty), name(ty));
        let suffix = if ty.0 == 1 { spelled.clone() } else { format!("v{}i{}", ty.0, ty.1) };
        let instruction = match self.rng.u8(..12) {
            0..=4 => format!("{} {spelled} {left}, {right}", self.pick(&["add", "sub", "and", "or", "xor"])),
            5 | 6 => {
                format!("{} {spelled} {left}, {}", self.pick(&["shl", "lshr", "ashr"]), self.constant(ty, Some(ty.1)))
            }
            7 | 8 => format!("select i1 {}, {spelled} {left}, {spelled} {right}", self.condition()),
            9 => format!(
                "call {spelled} @llvm.{}.{suffix}({spelled} {left}, {spelled} {right})",
                self.pick(&["umin", "smax"])
            ),
            _ => {
                let condition = self.condition();
                return self.assign(&condition, BOOLEAN);
            }
        };
        let result = self.value(instruction);
        self.assign(&result, ty);
    }

    fn branch(&mut self, arms: &[Vec<Statement>; 2]) {
        let (condition, [first, second, after]) = (self.condition(), [(); 3].map(|()| self.label()));
        self.line(format!("br i1 {condition}, label %{first}, label %{second}"));
        for (label, arm) in [first, second].into_iter().zip(arms) {
            self.line(format!("{label}:"));
            self.all(arm);
            self.line(format!("br label %{after}"));
        }
        self.line(format!("{after}:"));
    }

    /// The count of trips may be uniform or not, and the body may read it.
    fn repeat(&mut self, body: &[Statement]) {
        let (limit, [header, after]) = (self.index(8), [(); 2].map(|()| self.label()));
        self.line(format!("store i32 0, ptr %count\n  br label %{header}\n{header}:"));
        let count = self.value("load i32, ptr %count".to_owned());
        if self.rng.bool() {
            self.assign(&count, WORD);
        }
        self.exits.push(after.clone());
        self.all(body);
        self.exits.pop();
        let next = self.value(format!("add i32 {count}, 1"));
        let again = self.value(format!("icmp ult i32 {count}, {limit}"));
        self.line(format!("store i32 {next}, ptr %count\n  br i1 {again}, label %{header}, label %{after}\n{after}:"));
    }

    fn wave(&mut self) {
        let (lanes, condition, word) = (self.target.lanes(), self.condition(), self.variable(WORD));
        let (result, ty) = match self.rng.bool() {
            true => (format!("call i{lanes} @llvm.amdgcn.ballot.i{lanes}(i1 {condition})"), (1, lanes)),
            false => (format!("call i32 @llvm.amdgcn.readfirstlane.i32(i32 {word})"), WORD),
        };
        let result = self.value(result);
        self.assign(&result, ty);
    }

    fn exchange(&mut self) {
        let barrier = match self.is_amd() {
            true => {
                "fence syncscope(\"workgroup\") release\n  call void @llvm.amdgcn.s.barrier()\n  fence syncscope(\"workgroup\") acquire"
            }
            false => "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",
        };
        let (value, other) = (self.variable(WORD), self.value("xor i32 %id, 1".to_owned()));
        let [own, theirs] = ["%id", &other]
            .map(|index| self.value(format!("getelementptr i32, ptr addrspace(3) @shared{}, i32 {index}", self.seed)));
        self.line(format!("store i32 {value}, ptr addrspace(3) {own}\n  {barrier}"));
        let passed = self.value(format!("load i32, ptr addrspace(3) {theirs}"));
        self.line(barrier.to_owned());
        self.assign(&passed, WORD);
    }

    fn table(&mut self) {
        let (pointer, value) = (if self.is_amd() { "ptr addrspace(5)" } else { "ptr" }, self.variable(WORD));
        self.line(format!("store <4 x i32> <i32 3, i32 1, i32 4, i32 9>, {pointer} %table, align 4"));
        let [written, read] = [(); 2].map(|()| {
            let index = self.index(4);
            self.value(format!("getelementptr i32, {pointer} %table, i32 {index}"))
        });
        self.line(format!("store i32 {value}, {pointer} {written}"));
        let found = self.value(format!("load i32, {pointer} {read}"));
        self.assign(&found, WORD);
    }
}
