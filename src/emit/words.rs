//! Values of any type as 32-bit words in IR, and back.

use rustc_hash::{FxHashMap, FxHashSet};

use super::IrWriter;
use crate::llvm::{names::rename, type_name};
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

    /// A value of `ty` with these fields, or the one that is no structure.
    pub fn aggregate(&mut self, ty: &Type, fields: Vec<String>) -> String {
        let insert = |whole: String, (index, field): (usize, String)| match ty {
            Type::Struct { fields, .. } => self.value(format!(
                "insertvalue {} {whole}, {} {field}, {index}",
                type_name(ty),
                type_name(&fields[index])
            )),
            _ => field,
        };
        fields.into_iter().enumerate().fold("poison".to_owned(), insert)
    }

    /// Gives each of these values, of this type, this name, and drops the lines that none of them needs.
    pub fn finish(&mut self, results: &[(String, &Type, String)]) {
        let mut names: FxHashMap<&str, &str> = FxHashMap::default();
        for (value, ty, name) in results {
            if *names.entry(value).or_insert(name) != name {
                self.lines.push(format!("{name} = select i1 true, {ty} {value}, {ty} {value}", ty = type_name(ty)));
            }
        }
        let mut needed: FxHashSet<String> = results.iter().map(|(.., name)| name.clone()).collect();
        let renamed =
            self.lines.iter().rev().map(|line| rename(line, |name| names.get(name).map(|&new| new.to_owned())));
        let is_needed = |line: &String| {
            let is_needed = line.split(' ').next().is_some_and(|name| needed.contains(name));
            rename(line, |name| {
                needed.extend(is_needed.then(|| name.to_owned()));
                None
            });
            is_needed
        };
        self.lines = renamed.filter(is_needed).collect();
        self.lines.reverse();
    }

    fn cast(&mut self, opcode: &str, from: &str, value: String, to: &str) -> String {
        if from == to { value } else { self.value(format!("{opcode} {from} {value} to {to}")) }
    }
}
