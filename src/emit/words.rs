//! Values of any type as 32-bit words in IR, and back.

use super::IrWriter;
use crate::llvm::type_name;
use crate::target::Type;

impl IrWriter {
    /// The words of `value`, lowest first and zero-extended. It is frozen, as the code may read it
    /// more often than the source did, or where the source did not pick it.
    pub fn split(&mut self, ty: &Type, value: &str) -> Vec<String> {
        let (name, bits) = (type_name(ty), ty.bits());
        let (exact, padded) = (format!("i{bits}"), format!("i{}", bits.next_multiple_of(32)));
        let frozen = self.value(format!("freeze {name} {value}"));
        let integer = self.cast("bitcast", &name, frozen, &exact);
        let whole = self.cast("zext", &exact, integer, &padded);
        let word = |low: u32| {
            let lowered = if low == 0 { whole.clone() } else { self.value(format!("lshr {padded} {whole}, {low}")) };
            self.cast("trunc", &padded, lowered, "i32")
        };
        (0..bits).step_by(32).map(word).collect()
    }

    /// A value that this writer defines, from its words.
    pub fn join(&mut self, ty: &Type, words: &[String]) -> String {
        let (name, exact, padded) = (type_name(ty), format!("i{}", ty.bits()), format!("i{}", 32 * words.len()));
        let mut whole = self.cast("zext", "i32", words[0].clone(), &padded);
        for (index, word) in words.iter().enumerate().skip(1) {
            let wide = self.cast("zext", "i32", word.clone(), &padded);
            let raised = self.value(format!("shl {padded} {wide}, {}", 32 * index));
            whole = self.value(format!("or {padded} {raised}, {whole}"));
        }
        let integer = self.cast("trunc", &padded, whole, &exact);
        let value = self.cast("bitcast", &exact, integer, &name);
        if value.starts_with('%') { value } else { self.value(format!("bitcast {name} {value} to {name}")) }
    }

    fn cast(&mut self, opcode: &str, from: &str, value: String, to: &str) -> String {
        if from == to { value } else { self.value(format!("{opcode} {from} {value} to {to}")) }
    }
}
