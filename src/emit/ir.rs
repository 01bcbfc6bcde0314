//! Writes the rule language as plain LLVM IR. No instruction gets a flag, and none makes poison
//! that a result could show.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::rule::{Expr, Operator, Sort, Variable};
use crate::search::{Circuit, Gate};
use crate::target::Target;

/// Collects instructions, and the intrinsics that they call.
pub struct IrWriter {
    /// What each new value's name starts with.
    prefix: String,
    lanes: u32,
    /// The target whose own intrinsics may stand for what plain instructions spell at length.
    pub intrinsics_of: Option<Target>,
    pub lines: Vec<String>,
    pub declarations: BTreeSet<String>,
    /// Each instruction's name, so that a sum and its carry share one intrinsic.
    named: FxHashMap<String, String>,
}

impl Sort {
    pub fn ir_type(self) -> &'static str {
        match self {
            Sort::Word => "i32",
            Sort::Bool => "i1",
        }
    }
}

/// A module with one function that computes `expr`, with an argument for each variable.
pub fn function_from_expr(name: &str, expr: &Expr, variables: &[Variable], lanes: u32) -> String {
    let mut circuit = Circuit::default();
    let root = circuit
        .add_expr(expr, &mut |circuit, index| circuit.add(Operator::Var(index as u16, variables[index].sort), &[]));
    let names = variables.iter().map(|variable| format!("%{}", variable.name)).collect_vec();
    let mut writer = IrWriter::new("%t.", lanes);
    let result = writer.write(&circuit, &names, &[root]).remove(0);
    let extension = |sort| if sort == Sort::Bool { "zeroext " } else { "" };
    let parameter = |(variable, name): (&Variable, &String)| {
        format!(
            "{} {}{}{name}",
            variable.sort.ir_type(),
            if variable.uniform { "inreg " } else { "" },
            extension(variable.sort)
        )
    };
    let (parameters, ty) = (variables.iter().zip(&names).map(parameter).join(", "), expr.sort().ir_type());
    let body: String = writer.lines.iter().flat_map(|line| ["  ", line, "\n"]).collect();
    let declarations: String = writer.declarations.iter().flat_map(|line| [line, "\n"]).collect();
    format!(
        "define {}{ty} @{name}({parameters}) {{\n{body}  ret {ty} {result}\n}}\n{declarations}",
        extension(expr.sort())
    )
}

impl IrWriter {
    pub fn new(prefix: &str, lanes: u32) -> Self {
        IrWriter {
            prefix: prefix.to_owned(),
            lanes,
            intrinsics_of: None,
            lines: Vec::new(),
            declarations: BTreeSet::new(),
            named: FxHashMap::default(),
        }
    }

    /// Writes what `outputs` need, and returns their values. `inputs` are the values of the variables.
    pub fn write(&mut self, circuit: &Circuit, inputs: &[String], outputs: &[Gate]) -> Vec<String> {
        let needed = circuit.cone(outputs.iter().copied());
        let mut values = vec![String::new(); circuit.size()];
        for gate in (0..circuit.size()).filter(|&gate| needed[gate]) {
            let gates = circuit.args(gate);
            let args = gates.iter().map(|&arg| values[arg].as_str()).collect_vec();
            let has_carry = |out| {
                (0..circuit.size())
                    .any(|other| needed[other] && circuit.op(other) == out && circuit.args(other) == gates)
            };
            values[gate] = match circuit.op(gate) {
                Operator::Var(index, _) => inputs[usize::from(index)].clone(),
                Operator::Sum if args[2] == "false" && !has_carry(Operator::Carry) => self.binary("add", &args),
                Operator::Diff if args[2] == "false" && !has_carry(Operator::Borrow) => self.binary("sub", &args),
                Operator::Borrow if args[2] == "false" && !has_carry(Operator::Diff) => self.binary("icmp ult", &args),
                op @ (Operator::Shl | Operator::Lshr | Operator::Ashr) => {
                    self.shift(op, &args, is_small(circuit, gates[1]))
                }
                op => self.operator(op, &args),
            };
        }
        outputs.iter().map(|&output| values[output].clone()).collect()
    }

    /// The name of the value of `instruction`, which is written unless it was before.
    pub fn value(&mut self, instruction: String) -> String {
        let name = self.named.entry(instruction).or_insert_with_key(|instruction| {
            let name = format!("{}{}", self.prefix, self.lines.len());
            self.lines.push(format!("{name} = {instruction}"));
            name
        });
        name.clone()
    }

    pub fn call(&mut self, result: &str, intrinsic: &str, args: &[(&str, &str)]) -> String {
        self.declarations
            .insert(format!("declare {result} @llvm.{intrinsic}({})", args.iter().map(|(ty, _)| ty).join(", ")));
        self.value(format!(
            "call {result} @llvm.{intrinsic}({})",
            args.iter().map(|(ty, value)| format!("{ty} {value}")).join(", ")
        ))
    }

    fn on_words(&mut self, intrinsic: &str, args: &[&str]) -> String {
        self.call("i32", &format!("{intrinsic}.i32"), &args.iter().map(|&arg| ("i32", arg)).collect_vec())
    }

    fn binary(&mut self, opcode: &str, args: &[&str]) -> String {
        self.value(format!("{opcode} i32 {}, {}", args[0], args[1]))
    }

    fn operator(&mut self, op: Operator, args: &[&str]) -> String {
        use Operator::*;
        match op {
            Var(..) | Shl | Lshr | Ashr => unreachable!("{op:?} is written by the caller"),
            Word(value) => (value as i32).to_string(),
            Bool(value) => value.to_string(),
            Not => self.binary("xor", &[args[0], "-1"]),
            And => self.binary("and", args),
            Or => self.binary("or", args),
            Xor => self.binary("xor", args),
            Mul => self.binary("mul", args),
            Eq => self.binary("icmp eq", args),
            Sum | Carry => self.adder("uadd", args, op == Carry),
            Diff | Borrow => self.adder("usub", args, op == Borrow),
            SignedBorrow if args[2] == "false" => self.binary("icmp slt", args),
            SignedBorrow => {
                let (less, equal) = (self.binary("icmp slt", args), self.binary("icmp eq", args));
                self.value(format!("select i1 {equal}, i1 {}, i1 {less}", args[2]))
            }
            MulHigh | SignedMulHigh => {
                let [left, right] = [0, 1].map(|index| {
                    self.value(format!("{} i32 {} to i64", if op == MulHigh { "zext" } else { "sext" }, args[index]))
                });
                let product = self.value(format!("mul i64 {left}, {right}"));
                self.word_of(&product, "32")
            }
            Funnel => self.on_words("fshr", args),
            UMin => self.on_words("umin", args),
            UMax => self.on_words("umax", args),
            SMin => self.on_words("smin", args),
            SMax => self.on_words("smax", args),
            UAddSat => self.on_words("uadd.sat", args),
            USubSat => self.on_words("usub.sat", args),
            SAddSat => self.on_words("sadd.sat", args),
            SSubSat => self.on_words("ssub.sat", args),
            Popcount => self.on_words("ctpop", args),
            Reverse => self.on_words("bitreverse", args),
            Clz | Ctz => {
                self.call("i32", if op == Clz { "ctlz.i32" } else { "cttz.i32" }, &[("i32", args[0]), ("i1", "false")])
            }
            Select => match args {
                [bit, "1", "0"] => self.value(format!("zext i1 {bit} to i32")),
                [bit, "-1", "0"] => self.value(format!("sext i1 {bit} to i32")),
                _ => self.value(format!("select i1 {}, i32 {}, i32 {}", args[0], args[1], args[2])),
            },
            Lookup => self.lookup(args),
            Permute | AmdPermute | NvidiaPermute => {
                self.permute(op, args).unwrap_or_else(|| self.spelled_out(op, args))
            }
            Packed(op) => self.packed(op, args),
            Dot(dot) => self.dot(dot, args).unwrap_or_else(|| self.spelled_out(op, args)),
            LaneBit if self.lanes == 32 => self.call("i1", "amdgcn.inverse.ballot.i32", &[("i32", args[0])]),
            LaneBit => {
                let mask = self.pair(args[0], args[1]);
                self.call("i1", "amdgcn.inverse.ballot.i64", &[("i64", &mask)])
            }
            BallotHigh if self.lanes == 32 => "0".to_owned(),
            BallotLow if self.lanes == 32 => self.call("i32", "amdgcn.ballot.i32", &[("i1", args[0])]),
            BallotLow | BallotHigh => {
                let mask = self.call("i64", "amdgcn.ballot.i64", &[("i1", args[0])]);
                self.word_of(&mask, if op == BallotLow { "0" } else { "32" })
            }
            FirstLane => self.on_words("amdgcn.readfirstlane", args),
            BoolNot => self.value(format!("xor i1 {}, true", args[0])),
            BoolAnd => self.value(format!("and i1 {}, {}", args[0], args[1])),
            BoolXor => self.value(format!("xor i1 {}, {}", args[0], args[1])),
            Compare16(orders) | Compare32(orders) | Compare64(orders) => {
                let (left, right) = args.split_at(args.len() / 2);
                let ((ty, left), (_, right)) = (self.float(op, left), self.float(op, right));
                self.value(format!("fcmp {} {ty} {left}, {right}", crate::rule::order_name(orders)))
            }
            Class16 | Class32 | Class64 => self.class(op, args),
        }
    }

    /// Two overflow intrinsics and an `or`, which is the form that llc turns into a carry chain.
    fn adder(&mut self, name: &str, args: &[&str], wants_carry: bool) -> String {
        let step = |writer: &mut Self, left: &str, right: &str| {
            let pair =
                writer.call("{ i32, i1 }", &format!("{name}.with.overflow.i32"), &[("i32", left), ("i32", right)]);
            [0, 1].map(|field| writer.value(format!("extractvalue {{ i32, i1 }} {pair}, {field}")))
        };
        let [mut value, mut carry] = step(self, args[0], args[1]);
        if args[2] != "false" {
            let bit = self.value(format!("zext i1 {} to i32", args[2]));
            let [total, second] = step(self, &value, &bit);
            value = total;
            if wants_carry {
                carry = self.value(format!("or i1 {carry}, {second}"));
            }
        }
        if wants_carry { carry } else { value }
    }

    fn shift(&mut self, op: Operator, args: &[&str], count_is_small: bool) -> String {
        let opcode = if op == Operator::Shl {
            "shl"
        } else if op == Operator::Lshr {
            "lshr"
        } else {
            "ashr"
        };
        if count_is_small {
            return self.binary(opcode, args);
        }
        let beyond = if op == Operator::Ashr { self.binary(opcode, &[args[0], "31"]) } else { "0".to_owned() };
        let (fits, shifted) = (self.binary("icmp ult", &[args[1], "32"]), self.binary(opcode, args));
        self.value(format!("select i1 {fits}, i32 {shifted}, i32 {beyond}"))
    }

    pub(super) fn word_of(&mut self, pair: &str, low_bit: &str) -> String {
        let shifted = self.value(format!("lshr i64 {pair}, {low_bit}"));
        self.value(format!("trunc i64 {shifted} to i32"))
    }

    pub(super) fn pair(&mut self, low: &str, high: &str) -> String {
        let [low, high] = [low, high].map(|half| self.value(format!("zext i32 {half} to i64")));
        let raised = self.value(format!("shl i64 {high}, 32"));
        self.value(format!("or i64 {raised}, {low}"))
    }

    fn float(&mut self, op: Operator, words: &[&str]) -> (&'static str, String) {
        match words {
            [word] if matches!(op, Operator::Compare16(_) | Operator::Class16) => {
                let bits = self.value(format!("trunc i32 {word} to i16"));
                ("half", self.value(format!("bitcast i16 {bits} to half")))
            }
            [low, high] => {
                let bits = self.pair(low, high);
                ("double", self.value(format!("bitcast i64 {bits} to double")))
            }
            _ => ("float", self.value(format!("bitcast i32 {} to float", words[0]))),
        }
    }

    /// The intrinsic takes only a constant set, so any other is tested class by class.
    fn class(&mut self, op: Operator, args: &[&str]) -> String {
        let (classes, (ty, value)) = (args[args.len() - 1], self.float(op, &args[..args.len() - 1]));
        let test = |writer: &mut Self, set: i32| {
            writer.call(
                "i1",
                &format!("is.fpclass.f{}", if ty == "half" { 16 } else { 32 * (args.len() - 1) }),
                &[(ty, &value), ("i32", &set.to_string())],
            )
        };
        if let Ok(set) = classes.parse::<i32>() {
            return test(self, set & 0x3ff);
        }
        let own = (0..10).fold("0".to_owned(), |own, class| {
            let inside = test(self, 1 << class);
            self.value(format!("select i1 {inside}, i32 {}, i32 {own}", 1 << class))
        });
        let common = self.binary("and", &[&own, classes]);
        self.binary("icmp ne", &[&common, "0"])
    }

    /// A tree of bit selects, most of which a constant table folds away.
    fn lookup(&mut self, args: &[&str]) -> String {
        let row = |index: u32| match args[0].parse::<i32>() {
            Ok(table) => (-(table >> index & 1)).to_string(),
            Err(_) => {
                let raised = self.binary("shl", &[args[0], &(31 - index).to_string()]);
                self.binary("ashr", &[&raised, "31"])
            }
        };
        let mut rows = (0..8).map(row).collect_vec();
        for &input in args[1..].iter().rev() {
            rows = rows.chunks(2).map(|pair| self.bit_select(input, &pair[1], &pair[0])).collect();
        }
        rows.remove(0)
    }

    fn bit_select(&mut self, mask: &str, set: &str, clear: &str) -> String {
        let mut xor = |left: &str, right: &str| match (left, right) {
            _ if left == right => "0".to_owned(),
            (other, "0") | ("0", other) => other.to_owned(),
            _ => self.binary("xor", &[left, right]),
        };
        let changes = match xor(set, clear).as_str() {
            "0" => return clear.to_owned(),
            "-1" => mask.to_owned(),
            difference => self.binary("and", &[mask, difference]),
        };
        if clear == "0" { changes } else { self.binary("xor", &[&changes, clear]) }
    }
}

/// Whether a shift count shows by its form that it is below 32.
fn is_small(circuit: &Circuit, count: Gate) -> bool {
    let is_below_32 = |gate: Gate| circuit.op(gate).as_constant().is_some_and(|value| value < 32);
    is_below_32(count) || (circuit.op(count) == Operator::And && circuit.args(count).into_iter().any(is_below_32))
}
