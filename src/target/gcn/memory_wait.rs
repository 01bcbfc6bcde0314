//! Waits for memory: their operands, and whether code waits as much as other code does.

use std::collections::BTreeMap;

use super::constant::Number;
use super::indexed::M0;
use super::{Action, Flaw, Gcn, Instruction, Register, Span, Statement};

/// The hardware's counts of operations in flight. `vmcnt` is `Load`, and `lgkmcnt` is `Data`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Counter {
    Load,
    Store,
    Sample,
    Bvh,
    Export,
    Data,
    Scalar,
}

/// The most operations that each counter may still have in flight. One that is missing may have any number.
type Limits = BTreeMap<Counter, u16>;

const DELAY_CAUSES: &str = "no_dep valu_dep_1 valu_dep_2 valu_dep_3 valu_dep_4 trans32_dep_1 trans32_dep_2 \
    trans32_dep_3 fma_accum_cycle_1 salu_cycle_1 salu_cycle_2 salu_cycle_3";
const DELAY_SKIPS: &str = "same next skip_1 skip_2 skip_3 skip_4";

/// The counters of `s_waitcnt`: their names, and their bits in its operand.
fn fields(gcn: Gcn) -> [(&'static str, Counter, u16); 3] {
    let [load, export, data] = match gcn.generation() {
        ..=8 => [0x000f, 0x0070, 0x0f00],
        9 => [0xc00f, 0x0070, 0x0f00],
        10 => [0xc00f, 0x0070, 0x3f00],
        _ => [0xfc00, 0x0007, 0x03f0],
    };
    [("vmcnt", Counter::Load, load), ("expcnt", Counter::Export, export), ("lgkmcnt", Counter::Data, data)]
}

/// The positions of the set bits, each with its rank among them.
fn positions(bits: u16) -> impl Iterator<Item = (u16, u16)> {
    (0..16).filter(move |position| bits >> position & 1 == 1).zip(0..)
}

/// The 16-bit operand that `text` gives the wait or hint called `name`.
pub(super) fn operand(name: &str, text: &str, gcn: Gcn) -> Result<u16, Flaw> {
    let text = match (name, text.split_once(',')) {
        ("s_waitcnt", _) if gcn.generation() >= 12 => {
            return Flaw::unmodelled("what `s_waitcnt` waits for on this chip is unconfirmed");
        }
        ("s_waitcnt_vscnt", Some((register, count))) if register.trim() == "null" => count.trim(),
        ("s_waitcnt_vscnt", _) => return Flaw::unmodelled("only `null` and a count are modelled as its operands"),
        _ => text,
    };
    let is_list = text.starts_with(|first: char| first.is_ascii_alphabetic()) && text.contains('(');
    match (name, Number::parse(text)) {
        (_, Some(Number::Integer(value @ -0x8000..=0xffff))) => Ok(value as u16),
        ("s_waitcnt", _) if is_list => named_counts(text, gcn),
        ("s_delay_alu", _) if is_list => named_delays(text),
        _ if text.is_empty() => Flaw::invalid("expected an operand"),
        _ => Flaw::unmodelled(format!("`{text}` is not modelled")),
    }
}

/// The name and the value of the `name(value)` that `text` starts with, and the rest.
fn first_field(text: &str) -> Result<[&str; 3], Flaw> {
    let parts = text.split_once('(').and_then(|(name, rest)| Some((name, rest.split_once(')')?)));
    let parts = parts.map(|(name, (value, rest))| [name, value, rest].map(str::trim));
    parts.ok_or_else(|| Flaw::Invalid("expected a name with a value in brackets".into()))
}

fn named_counts(mut text: &str, gcn: Gcn) -> Result<u16, Flaw> {
    let mut operand = fields(gcn).iter().map(|&(_, _, bits)| bits).sum();
    loop {
        let [name, count, rest] = first_field(text)?;
        let plain_name = name.strip_suffix("_sat").unwrap_or(name);
        let Some((_, _, bits)) = fields(gcn).into_iter().find(|&(known, ..)| known == plain_name) else {
            return Flaw::invalid(format!("`{name}` is no counter"));
        };
        let count = match Number::parse(count) {
            Some(Number::Integer(count)) if (0..1 << bits.count_ones()).contains(&count) => count as u16,
            Some(Number::Integer(_)) if name == plain_name => {
                return Flaw::invalid(format!("{count} does not fit in {name}"));
            }
            _ => return Flaw::unmodelled(format!("`{count}` is not modelled as a count")),
        };
        operand = operand & !bits | positions(bits).map(|(at, rank)| (count >> rank & 1) << at).sum::<u16>();
        if rest.is_empty() {
            return Ok(operand);
        }
        text = rest.strip_prefix(['&', ',']).unwrap_or(rest);
    }
}

fn named_delays(text: &str) -> Result<u16, Flaw> {
    text.split('|').try_fold(0, |operand, field| {
        let (values, value, shift) = match first_field(field)? {
            ["instid0", value, ""] => (DELAY_CAUSES, value, 0),
            ["instskip", value, ""] => (DELAY_SKIPS, value, 4),
            ["instid1", value, ""] => (DELAY_CAUSES, value, 7),
            _ => return Flaw::invalid("expected instid0, instskip or instid1, with `|` between them"),
        };
        match values.split(' ').position(|known| known == value) {
            Some(code) => Ok(operand | (code as u16) << shift),
            None => Flaw::invalid(format!("`{}` has no such value", field.trim())),
        }
    })
}

impl Instruction {
    /// The counters that this waits for, each with the count that it lets stay in flight.
    pub(super) fn limits(&self) -> Vec<(Counter, u16)> {
        let counters: &[(Counter, u16)] = match self.name() {
            "s_waitcnt" => &fields(self.gcn).map(|(_, counter, bits)| (counter, bits)),
            "s_wait_loadcnt" => &[(Counter::Load, u16::MAX)],
            "s_wait_storecnt" | "s_waitcnt_vscnt" => &[(Counter::Store, u16::MAX)],
            "s_wait_samplecnt" => &[(Counter::Sample, u16::MAX)],
            "s_wait_bvhcnt" => &[(Counter::Bvh, u16::MAX)],
            "s_wait_expcnt" => &[(Counter::Export, u16::MAX)],
            "s_wait_dscnt" => &[(Counter::Data, u16::MAX)],
            "s_wait_kmcnt" => &[(Counter::Scalar, u16::MAX)],
            "s_wait_loadcnt_dscnt" => &[(Counter::Load, 0x3f00), (Counter::Data, 0x003f)],
            "s_wait_storecnt_dscnt" => &[(Counter::Store, 0x3f00), (Counter::Data, 0x003f)],
            _ => &[],
        };
        let operand = self.immediate_of(self.name()).unwrap_or(u16::MAX);
        let count = |bits| positions(bits).map(|(at, rank)| (operand >> at & 1) << rank).sum();
        // A field of all ones asks for no wait.
        let waited = counters.iter().filter(|&&(_, bits)| operand & bits != bits);
        waited.map(|&(counter, bits)| (counter, count(bits))).collect()
    }
}

impl Gcn {
    /// What a callable function begins with, as its caller may have left loads into any register in flight.
    pub fn entry_wait(self) -> Vec<String> {
        match self.generation() {
            ..12 => vec!["s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)".into()],
            _ => ["loadcnt_dscnt", "expcnt", "samplecnt", "bvhcnt", "kmcnt"]
                .map(|counter| format!("s_wait_{counter} 0x0"))
                .into(),
        }
    }
}

/// What code without memory operations has waited for when it first uses each register, and when it ends.
#[derive(Default)]
pub struct MemoryWaits {
    /// With the line of the use.
    first_uses: BTreeMap<Register, (u32, Limits)>,
    end: (u32, Limits),
}

impl MemoryWaits {
    pub fn of(statements: &[Statement]) -> Self {
        let mut waits = MemoryWaits::default();
        for Statement { line, action, .. } in statements {
            waits.end.0 = *line;
            match action {
                Action::Execute(instructions) => instructions.iter().for_each(|each| waits.record(each)),
                Action::Leave(_) => break,
                // The only such instruction that a straight run gets past is an indexed move.
                Action::Blocked(_) => _ = waits.first_uses.entry(M0).or_insert_with(|| waits.end.clone()),
                Action::Label => {}
            }
        }
        waits
    }

    /// Those of the entry wait alone.
    pub fn on_entry(gcn: Gcn) -> Self {
        let mut waits = MemoryWaits::default();
        for text in gcn.entry_wait() {
            waits.record(&Instruction::assemble(&text, gcn).expect("a chip has its entry wait"));
        }
        waits
    }

    fn record(&mut self, instruction: &Instruction) {
        for (counter, count) in instruction.limits() {
            self.end.1.entry(counter).and_modify(|most| *most = count.min(*most)).or_insert(count);
        }
        for register in instruction.reads().chain(instruction.writes()).flat_map(Span::registers) {
            self.first_uses.entry(register).or_insert_with(|| self.end.clone());
        }
    }

    /// The first line where this code uses a register, or ends, after less waiting than `other` has done by then.
    pub fn first_shortfall(&self, other: &MemoryWaits) -> Option<u32> {
        let theirs = |register| other.first_uses.get(register).unwrap_or(&other.end);
        let uses = self.first_uses.iter().map(|(register, ours)| (ours, theirs(register)));
        let falls_short = |ours: &Limits, theirs: &Limits| {
            theirs.iter().any(|(counter, most)| ours.get(counter).is_none_or(|count| count > most))
        };
        let short = uses.chain([(&self.end, &other.end)]).filter(|((_, ours), (_, theirs))| falls_short(ours, theirs));
        short.map(|(&(line, _), _)| line).min()
    }
}
