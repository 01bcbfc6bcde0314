//! Evaluates terms on many rows at once, in loops that the compiler vectorises.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::{Node, Op, Term, Terms};

/// One term's value in every row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Column {
    /// For widths up to 64.
    Narrow(Vec<u64>),
    Wide(Vec<BigUint>),
}

impl Column {
    /// The values must fit in `width` bits.
    pub fn new(width: u32, values: impl IntoIterator<Item = BigUint>) -> Self {
        let values = values.into_iter();
        if width <= 64 {
            Column::Narrow(values.map(|value| value.iter_u64_digits().next().unwrap_or(0)).collect())
        } else {
            Column::Wide(values.collect())
        }
    }

    pub fn get(&self, row: usize) -> BigUint {
        match self {
            Column::Narrow(values) => values[row].into(),
            Column::Wide(values) => values[row].clone(),
        }
    }

    /// The rows of a term of at most 64 bits.
    pub fn narrow(&self) -> &[u64] {
        match self {
            Column::Narrow(values) => values,
            Column::Wide(_) => unreachable!("the term has more than 64 bits"),
        }
    }
}

/// Values of terms, a row per lane. Terms that look across lanes need whole waves, one after
/// another, with each uniform variable repeated through its wave; others take any number of rows.
#[derive(Clone, Debug)]
pub struct Batch {
    rows: usize,
    /// How many lanes a wave has here, if fewer than the terms have.
    lanes: Option<usize>,
    columns: FxHashMap<Term, Column>,
}

impl Batch {
    pub fn new(rows: usize) -> Self {
        Batch { rows, lanes: None, columns: FxHashMap::default() }
    }

    /// Waves that are cut short after `lanes`. Their values are good for guesses only.
    pub fn of_short_waves(waves: usize, lanes: usize) -> Self {
        Batch { lanes: Some(lanes), ..Batch::new(waves * lanes) }
    }

    /// Gives a variable its values, or cuts the evaluation at any other term.
    pub fn set(&mut self, term: Term, column: Column) {
        self.columns.insert(term, column);
    }

    /// The values of `root`. A variable that was not set is 0.
    pub fn evaluate(&mut self, terms: &Terms, root: Term) -> &Column {
        let mut pending = vec![root];
        while let Some(&term) = pending.last() {
            if self.columns.contains_key(&term) {
                pending.pop();
                continue;
            }
            let node = terms.node(term);
            let waiting = pending.len();
            pending.extend(node.args.iter().filter(|arg| !self.columns.contains_key(arg)));
            if pending.len() == waiting {
                let column = self.compute(terms, node);
                self.columns.insert(term, column);
            }
        }
        &self.columns[&root]
    }

    fn compute(&self, terms: &Terms, node: &Node) -> Column {
        let args: Vec<&Column> = node.args.iter().map(|arg| &self.columns[arg]).collect();
        let last_width = node.args.last().map_or(0, |&arg| terms.width(arg));
        let (rows, lanes) = (0..self.rows, self.lanes.unwrap_or(terms.lanes() as usize));
        match &node.op {
            Op::Var(_) => Column::new(node.width, rows.map(|_| BigUint::ZERO)),
            Op::LaneId => Column::Narrow(rows.map(|row| (row % lanes) as u64).collect()),
            Op::LaneBit => Column::Narrow(rows.map(|row| args[0].narrow()[row] >> (row % lanes) & 1).collect()),
            Op::Ballot => {
                assert_eq!(self.rows % lanes, 0, "a ballot needs whole waves");
                let masks =
                    args[0].narrow().chunks(lanes).map(|wave| wave.iter().rfold(0, |mask, bit| mask << 1 | bit));
                Column::Narrow(masks.flat_map(|mask| std::iter::repeat_n(mask, lanes)).collect())
            }
            Op::ReadLane => {
                let source = |row: usize| row - row % lanes + args[1].narrow()[row] as usize % lanes;
                Column::new(node.width, rows.map(|row| args[0].get(source(row))))
            }
            op => self.compute_narrow(node, &args, last_width).map(Column::Narrow).unwrap_or_else(|| {
                let row_value = |row| {
                    let values: Vec<BigUint> = args.iter().map(|arg| arg.get(row)).collect();
                    op.apply(&values.iter().collect::<Vec<_>>(), last_width, node.width)
                };
                Column::new(node.width, rows.map(row_value))
            }),
        }
    }

    /// The common operators on machine words.
    fn compute_narrow(&self, node: &Node, args: &[&Column], last_width: u32) -> Option<Vec<u64>> {
        if node.width > 64 || args.iter().any(|arg| matches!(arg, Column::Wide(_))) {
            return None;
        }
        let (width, mask) = (u64::from(node.width), u64::MAX >> (64 - node.width));
        let signed = |value: u64| (value << (64 - last_width)) as i64 >> (64 - last_width);
        macro_rules! rows {
            (|$a:ident| $value:expr) => {
                args[0].narrow().iter().map(|&$a| $value & mask).collect()
            };
            (|$a:ident, $b:ident| $value:expr) => {
                args[0].narrow().iter().zip(args[1].narrow()).map(|(&$a, &$b)| $value & mask).collect()
            };
        }
        Some(match &node.op {
            Op::Const(value) => vec![value.iter_u64_digits().next().unwrap_or(0); self.rows],
            Op::Not => rows!(|a| !a),
            Op::And => rows!(|a, b| a & b),
            Op::Or => rows!(|a, b| a | b),
            Op::Xor => rows!(|a, b| a ^ b),
            Op::Add => rows!(|a, b| a.wrapping_add(b)),
            Op::Sub => rows!(|a, b| a.wrapping_sub(b)),
            Op::Mul => rows!(|a, b| a.wrapping_mul(b)),
            Op::Shl => rows!(|a, b| if b < width { a << b } else { 0 }),
            Op::Lshr => rows!(|a, b| if b < width { a >> b } else { 0 }),
            Op::Ashr => rows!(|a, b| (signed(a) >> b.min(63)) as u64),
            Op::Eq => rows!(|a, b| u64::from(a == b)),
            Op::Ult => rows!(|a, b| u64::from(a < b)),
            Op::Slt => rows!(|a, b| u64::from(signed(a) < signed(b))),
            Op::Extract(low) => rows!(|a| a >> low),
            Op::Concat => rows!(|a, b| a << last_width | b),
            Op::Sext => rows!(|a| signed(a) as u64),
            Op::Ite => itertools::izip!(args[0].narrow(), args[1].narrow(), args[2].narrow())
                .map(|(&condition, &if_true, &if_false)| if condition != 0 { if_true } else { if_false })
                .collect(),
            _ => return None,
        })
    }
}
