//! Inputs that tell near-equal values apart: corners, long carry runs, and ties at every compare.

use fastrand::Rng;

use crate::rule::{Expr, Operator, Sort};
use crate::search::{Circuit, Facts, Gate};

/// Each gate's value in every row: its fingerprint.
pub type Values = Vec<Vec<u32>>;

const CORNERS: [u32; 10] = [0, 1, 2, u32::MAX, u32::MAX - 1, 0x8000_0000, 0x7fff_ffff, 0x8000_0001, 0xffff, 0x1_0000];
/// Where the classes of a float, of a double's high word and of two halves begin.
const FLOAT_EDGES: [u32; 12] = [
    0,
    0x0080_0000,
    0x7f80_0000,
    0x7fc0_0000,
    0x0010_0000,
    0x7ff0_0000,
    0x7ff8_0000,
    0x3f80_0000,
    0x0400_0400,
    0x7c00_7c00,
    0x7e00_fc00,
    0x8000,
];
const STEERING_ROUNDS: usize = 3;

/// Values for a circuit whose first gates are its inputs, which have these facts.
pub fn sample(circuit: &Circuit, inputs: &[Facts], rows: usize, seed: u64) -> Values {
    let mut rng = Rng::with_seed(seed);
    let gates = || (0..circuit.size()).map(|gate| circuit.op(gate));
    let constants: Vec<u32> =
        gates().filter_map(|op| if let Operator::Word(value) = op { Some(value) } else { None }).collect();
    let has_floats = gates().any(Operator::reads_floats);
    let mut values = vec![vec![0; rows]; circuit.size()];
    #[expect(clippy::needless_range_loop, reason = "a row is one place in each input's column")]
    for row in 0..rows {
        // Some rows are all of one kind, so that many inputs agree or are extreme at once.
        let theme = (row % 4 == 0).then(|| rng.u8(..8));
        for (input, facts) in inputs.iter().enumerate() {
            let earlier = if input == 0 { rng.u32(..) } else { values[rng.usize(..input)][row] };
            let nudge = |rng: &mut Rng| [0, 0, 1, u32::MAX][rng.usize(..4)];
            let value = match theme.unwrap_or_else(|| rng.u8(..12)) {
                _ if circuit.op(input).sort() == Sort::Bool => rng.u32(..2),
                0 => CORNERS[rng.usize(..CORNERS.len())],
                1 => [earlier, earlier, !earlier, earlier.wrapping_neg()][rng.usize(..4)].wrapping_add(nudge(&mut rng)),
                2 => rng
                    .choice(&constants)
                    .map_or(0, |&constant| if rng.bool() { constant } else { !constant })
                    .wrapping_add(nudge(&mut rng)),
                3 | 4 | 8 if has_floats => {
                    FLOAT_EDGES[rng.usize(..FLOAT_EDGES.len())].wrapping_add(nudge(&mut rng)) ^ rng.u32(..2) << 31
                }
                3 => [0, u32::MAX][rng.usize(..2)],
                4 => (1u32 << rng.u32(..32)).wrapping_add(nudge(&mut rng)) ^ [0, u32::MAX][rng.usize(..2)],
                5 => rng.u32(..70),
                6 => (rng.i32(..) >> rng.u32(..32)) as u32,
                _ => rng.u32(..),
            };
            values[input][row] = facts.admit(value);
        }
    }
    evaluate(circuit, &mut values, inputs.len());

    let tests: Vec<Gate> = (inputs.len()..circuit.size())
        .filter(|&gate| circuit.op(gate).sort() == Sort::Bool && circuit.args(gate).len() > 1)
        .collect();
    for round in (0..STEERING_ROUNDS).take_while(|_| !tests.is_empty()) {
        for row in rows / 3..rows {
            let (test, wanted) = (tests[row / 2 % tests.len()], row as u32 % 2);
            let mut steering = Steering { circuit, inputs, values: &mut values, row, rng: &mut rng, steps: 48 };
            if round == 0 || steering.get(test) != wanted {
                steering.steer(test, wanted);
            } else if round == 1 {
                let other = tests[steering.rng.usize(..tests.len())];
                steering.steer(other, steering.get(other) ^ 1);
            }
        }
        evaluate(circuit, &mut values, inputs.len());
    }
    values
}

/// The values of a circuit, for these rows of values of its inputs.
pub fn values_at(circuit: &Circuit, rows: &[Vec<u32>]) -> Values {
    let column = |gate: Gate| rows.iter().map(|row| row.get(gate).copied().unwrap_or(0)).collect();
    let mut values = (0..circuit.size()).map(column).collect();
    evaluate(circuit, &mut values, rows[0].len());
    values
}

/// Fills in the gates from number `first` on.
pub fn evaluate(circuit: &Circuit, values: &mut Values, first: Gate) {
    for gate in first..circuit.size() {
        let (before, rest) = values.split_at_mut(gate);
        let args = circuit.args(gate);
        match circuit.op(gate).as_constant() {
            Some(value) => rest[0].fill(value),
            None => circuit
                .op(gate)
                .apply_to_rows(std::array::from_fn(|index| &before[args[index.min(args.len() - 1)]][..]), &mut rest[0]),
        }
    }
}

/// Changes one row's inputs so that a gate probably takes a wanted value.
struct Steering<'a> {
    circuit: &'a Circuit,
    inputs: &'a [Facts],
    values: &'a mut Values,
    row: usize,
    rng: &'a mut Rng,
    steps: usize,
}

impl Steering<'_> {
    fn get(&self, gate: Gate) -> u32 {
        self.values[gate][self.row]
    }

    /// Which of the first two operands to change: never a constant.
    fn side(&mut self, args: &[Gate]) -> usize {
        let side = self.rng.usize(..2);
        side ^ usize::from(self.circuit.op(args[side]).as_constant().is_some())
    }

    fn steer(&mut self, gate: Gate, wanted: u32) {
        use Operator::*;
        if let Some(facts) = self.inputs.get(gate) {
            self.values[gate][self.row] = facts.admit(wanted);
            return;
        }
        let (op, args, present) = (self.circuit.op(gate), self.circuit.args(gate), self.get(gate));
        if self.steps == 0 || args.is_empty() {
            return;
        }
        self.steps -= 1;
        let side = if args.len() > 1 { self.side(&args) } else { 0 };
        let (own, other) = (self.get(args[side]), self.get(args[(1 - side).min(args.len() - 1)]));
        let (gap, flips) = (wanted.wrapping_sub(present), wanted ^ present);
        match op {
            BoolAnd if wanted == 1 => args.iter().for_each(|&arg| self.steer(arg, 1)),
            BoolAnd => {
                self.steer(args[1 - side], 1);
                self.steer(args[side], 0);
            }
            Eq => self.steer(args[side], other ^ (wanted ^ 1) << self.rng.clone().u32(..32)),
            Carry | Borrow | SignedBorrow => {
                let tie = if op == Carry { !other } else { other };
                let passes = self
                    .circuit
                    .op(args[2])
                    .as_constant()
                    .map_or_else(|| self.rng.u8(..4) > 0, |carry| carry == wanted);
                let upwards = (op == Carry || side == 1) == (wanted == 1);
                self.steer(
                    args[side],
                    tie.wrapping_add_signed(if passes {
                        0
                    } else if upwards {
                        1
                    } else {
                        -1
                    }),
                );
                self.steer(args[2], if passes { wanted } else { wanted ^ 1 });
            }
            Compare16(_) | Compare32(_) => self.steer(args[side], other),
            Compare64(_) => (0..2).for_each(|half| self.steer(args[half], self.get(args[2 + half]))),
            Class16 | Class32 | Class64 => {}
            Not | BoolNot | Xor | BoolXor | And | Or => {
                self.steer(args[side], if matches!(op, And | Or) { own & !flips | wanted & flips } else { own ^ flips })
            }
            Diff | USubSat | SSubSat if side == 1 => self.steer(args[1], own.wrapping_sub(gap)),
            Sum | Diff | UAddSat | USubSat | SAddSat | SSubSat => self.steer(args[side], own.wrapping_add(gap)),
            Shl => self.steer(args[0], self.get(args[0]) ^ flips.checked_shr(self.get(args[1])).unwrap_or(0)),
            Lshr | Ashr => self.steer(args[0], self.get(args[0]) ^ flips.checked_shl(self.get(args[1])).unwrap_or(0)),
            Funnel => {
                let flips = u64::from(flips) << (self.get(args[2]) & 31);
                self.steer(args[0], self.get(args[0]) ^ (flips >> 32) as u32);
                self.steer(args[1], self.get(args[1]) ^ flips as u32);
            }
            Select if self.circuit.op(args[2 - self.get(args[0]) as usize]).as_constant().is_some() => {
                self.steer(args[0], self.get(args[0]) ^ u32::from(flips != 0));
            }
            Select => self.steer(args[2 - self.get(args[0]) as usize], wanted),
            _ => self.steer(args[side], wanted),
        }
    }
}

/// The values of an expression whose variables are gates.
pub fn evaluate_expr(expr: &Expr, values: &Values) -> Vec<u32> {
    const CHUNK: usize = 64;
    let chunk = |index: usize| expr.evaluate_rows(&|gate| &values[gate].as_chunks::<CHUNK>().0[index]);
    (0..values[0].len() / CHUNK).flat_map(chunk).collect()
}
