//! Writes the operators on halves and bytes as LLVM IR, with the target's intrinsics where it has them.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::IrWriter;
use crate::rule::{Dot, Operator, Packed};
use crate::target::Machine;
use crate::term::{Node, Op, Role, Spread, Term, Terms};

const HALVES: &str = "<2 x i16>";

impl IrWriter {
    fn machine(&self) -> Option<Machine> {
        self.intrinsics_of.map(|target| target.0)
    }

    pub(super) fn packed(&mut self, op: Packed, args: &[&str]) -> String {
        let [left, mut right] = [0, 1].map(|index| self.value(format!("bitcast i32 {} to {HALVES}", args[index])));
        if matches!(op, Packed::Shl | Packed::Lshr | Packed::Ashr) {
            right = self.value(format!("and {HALVES} {right}, <i16 15, i16 15>"));
        }
        let name = <&str>::from(op).replace('-', ".");
        let halves = match op {
            Packed::Add | Packed::Sub | Packed::Mul | Packed::Shl | Packed::Lshr | Packed::Ashr => {
                self.value(format!("{name} {HALVES} {left}, {right}"))
            }
            _ => self.call(HALVES, &format!("{name}.v2i16"), &[(HALVES, &left), (HALVES, &right)]),
        };
        self.value(format!("bitcast {HALVES} {halves} to i32"))
    }

    pub(super) fn permute(&mut self, op: Operator, args: &[&str]) -> Option<String> {
        let selectors = args[2].parse::<i32>().ok().map(|selectors| selectors & 0x0707_0707);
        let nibbles = |selectors: i32| (0..4).map(|byte| (selectors >> (8 * byte) & 7) << (4 * byte)).sum::<i32>();
        let (name, args) = match (self.machine()?, op) {
            (Machine::Gcn(chip), _) if chip.generation() < 8 => return None,
            (Machine::Gcn(_), Operator::Permute) => {
                ("amdgcn.perm", [args[0], args[1], &selectors?.to_string()].map(String::from))
            }
            (Machine::Gcn(_), Operator::AmdPermute) => ("amdgcn.perm", [args[0], args[1], args[2]].map(String::from)),
            (Machine::Ptx(_), Operator::Permute) => {
                ("nvvm.prmt", [args[1], args[0], &nibbles(selectors?).to_string()].map(String::from))
            }
            (Machine::Ptx(_), Operator::NvidiaPermute) => ("nvvm.prmt", [args[1], args[0], args[2]].map(String::from)),
            _ => return None,
        };
        Some(self.call("i32", name, &args.iter().map(|arg| ("i32", arg.as_str())).collect_vec()))
    }

    pub(super) fn dot(&mut self, Dot { bits, signed }: Dot, args: &[&str]) -> Option<String> {
        let ([left, right], zero, no) = ([("i32", args[0]), ("i32", args[1])], ("i32", "0"), ("i1", "false"));
        let ([first, second], count) = (signed.map(|it| if it { "s" } else { "u" }), 32 / bits[0]);
        Some(match (self.machine()?, bits) {
            (Machine::Ptx(_), [8, 8]) => {
                self.call("i32", &format!("nvvm.idp4a.{first}.{second}"), &[left, right, zero])
            }
            (Machine::Ptx(_), [16, 8]) => {
                self.call("i32", &format!("nvvm.idp2a.{first}.{second}"), &[left, right, no, zero])
            }
            (Machine::Gcn(chip), [4, 4] | [8, 8]) if chip.generation() >= 11 && signed.contains(&true) => {
                let [first, second] = signed.map(|it| ("i1", if it { "true" } else { "false" }));
                self.call("i32", &format!("amdgcn.sudot{count}"), &[first, left, second, right, zero, no])
            }
            (Machine::Gcn(chip), [4, 4] | [8, 8]) if chip.has_dot_products() && first == second => {
                self.call("i32", &format!("amdgcn.{first}dot{count}"), &[left, right, zero, no])
            }
            _ => return None,
        })
    }

    /// The operator as the plain instructions of its meaning, which has only constant shifts.
    pub(super) fn spelled_out(&mut self, op: Operator, args: &[&str]) -> String {
        let (mut terms, mut names) = (Terms::new(1), FxHashMap::<Term, String>::default());
        let mut operand = |arg: &&str| match arg.parse::<i32>() {
            Ok(value) => terms.constant(value as u64, 32),
            Err(_) => {
                let variable = terms.fresh(arg, 32, Spread::PerLane, Role::Input);
                names.insert(variable, (*arg).to_owned());
                variable
            }
        };
        let operands = args.iter().map(&mut operand).collect_vec();
        let root = op.meaning(&mut terms, &operands);
        for term in terms.cone([root]).into_iter().filter(|&term| terms.as_variable(term).is_none()) {
            let args =
                terms.node(term).args.iter().map(|arg| format!("i{} {}", terms.width(*arg), names[arg])).collect_vec();
            let name = self.term(&terms, terms.node(term), &args);
            names.insert(term, name);
        }
        names.remove(&root).unwrap_or_default()
    }

    /// `args` come with their types.
    fn term(&mut self, terms: &Terms, Node { op, args: operands, width }: &Node, args: &[String]) -> String {
        let bare = |index: usize| args[index].split_once(' ').map_or("", |(_, name)| name);
        let instruction = match op {
            Op::Const(value) => return value.to_string(),
            Op::Not => format!("xor {}, -1", args[0]),
            Op::Ite => format!("select {}", args.join(", ")),
            Op::Sext => format!("sext {} to i{width}", args[0]),
            Op::Extract(low) => {
                let lowered = self.value(format!("lshr {}, {low}", args[0]));
                format!("trunc i{} {lowered} to i{width}", terms.width(operands[0]))
            }
            Op::Concat => {
                let [high, low] = [0, 1].map(|index| self.value(format!("zext {} to i{width}", args[index])));
                let raised = self.value(format!("shl i{width} {high}, {}", terms.width(operands[1])));
                format!("or i{width} {raised}, {low}")
            }
            Op::Eq => format!("icmp eq {}, {}", args[0], bare(1)),
            Op::Add | Op::Mul | Op::And | Op::Or | Op::Lshr => {
                format!("{} {}, {}", format!("{op:?}").to_lowercase(), args[0], bare(1))
            }
            _ => unreachable!("no permute or dot product has {op:?} in its meaning"),
        };
        self.value(instruction)
    }
}
