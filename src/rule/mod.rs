//! Rule files: their language, and the rules that are built in.

mod expr;
mod home;
mod idiom;
mod instances;
mod lanes;
mod meaning;
mod operand;
mod operator;
mod peephole;
mod record;
mod rewrite;
mod set;
mod sexp;
mod table;
mod tile;
mod vocabulary;

pub use expr::Expr;
pub use home::{Family, Home};
pub use idiom::Idiom;
pub use lanes::{Dot, Packed};
pub use operand::OperandForm;
pub use operator::{Operator, Sort, lookup, order_name};
pub use peephole::{Peephole, WaveCondition};
pub use record::Record;
pub use rewrite::{Rewrite, assume_some_lane};
pub use set::{Origin, RuleSet};
pub use table::Table;
pub use tile::{Segment, Slot, Tile};
pub use vocabulary::{Definition, MAX_VARIABLES, Variable, Vocabulary, print_word};
