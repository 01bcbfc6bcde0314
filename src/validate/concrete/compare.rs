//! What differs between two runs, as a counterexample.

use itertools::Itertools;

use super::launch::{Launch, Location};
use super::{Outcome, lanes_of};
use crate::machine::Space;
use crate::prove::{Counterexample, Reading, TraceLine};

/// How many words of memory, and how many blocks of the path, a counterexample shows.
const SHOWN_WORDS: usize = 48;
const SHOWN_BLOCKS: usize = 64;

pub struct Difference {
    /// The source's and the candidate's.
    readings: [Reading; 2],
    /// What differs, in words.
    check: String,
    /// Whether the candidate's value rests on nothing that is left open.
    pub is_certain: bool,
}

fn name(location: Location) -> String {
    format!("{}[{:#x}]", location.space, location.address)
}

/// The first difference between runs from `launch`, a certain one if there is one. `None` also if the source's run shows nothing.
/// With `ignores_shared`, the candidate may write what it likes to shared memory that the source does not.
pub fn difference([source, candidate]: &[Outcome; 2], launch: &mut Launch, ignores_shared: bool) -> Option<Difference> {
    let (wanted, found) = (
        source.results.as_ref().filter(|_| !source.is_doubtful && source.fault.is_none())?,
        candidate.results.as_ref()?,
    );
    let mut differences = Vec::new();
    let mut note = |name: String, origin: String, lane, values: [u64; 2], is_open: bool| {
        let readings = values.map(|value| Reading { name: name.clone(), lane, value: value.into() });
        differences.extend((values[0] != values[1]).then_some(Difference {
            readings,
            check: name + &origin,
            is_certain: !is_open && !candidate.is_doubtful,
        }));
    };
    for (port, low, width, (values, ignored)) in wanted {
        let bytes =
            found.iter().filter(|(own, at, ..)| own == port && (low / 8 * 8..low + width).contains(at)).collect_vec();
        for lane in lanes_of(!ignored).take_while(|&lane| lane < launch.lanes as usize) {
            let theirs = bytes.iter().fold(0, |word, (_, at, _, (values, _))| word | values.narrow()[lane] << at)
                >> low
                & u64::MAX >> (64 - width);
            note(
                port.to_string(),
                String::new(),
                Some(lane as u32),
                [values.narrow()[lane], theirs],
                bytes.iter().any(|(.., (_, open))| open >> lane & 1 == 1),
            );
        }
    }
    for &location in source.written.keys().chain(candidate.written.keys()).filter(|location| !location.is_own()) {
        let [ours, theirs] = [source, candidate].map(|outcome| outcome.written.get(&location));
        if ours.is_some_and(|byte| byte.is_open || byte.is_poison)
            || ours.is_none() && ignores_shared && location.space == Space::Shared
        {
            continue;
        }
        let values =
            [ours, theirs].map(|byte| byte.map_or_else(|| launch.byte(location, false), |byte| byte.value).into());
        let origin = match (ours, theirs) {
            (Some(byte), _) => format!(", which line {} of the source stores,", byte.line),
            (None, byte) => format!(", which only line {} of the candidate stores,", byte.map_or(0, |byte| byte.line)),
        };
        note(name(location), origin, location.lane, values, theirs.is_some_and(|byte| byte.is_open));
    }
    differences.into_iter().min_by_key(|difference| !difference.is_certain)
}

impl Difference {
    /// `read` has the names of the inputs that the source's run used.
    pub fn counterexample(self, launch: &Launch, read: &[String], candidate: &Outcome) -> Counterexample {
        let exec = launch.inputs.get("exec").map_or(0, |values| values[0]);
        let mut inputs = Vec::new();
        for (name, values) in
            read.iter().sorted_by_key(|name| *name != "exec").filter_map(|name| launch.inputs.get_key_value(name))
        {
            let reading = |lane: Option<usize>| Reading {
                name: name.clone(),
                lane: lane.map(|lane| lane as u32),
                value: values[lane.unwrap_or(0)].into(),
            };
            let lanes = if values.iter().all_equal() { vec![None] } else { lanes_of(exec).map(Some).collect() };
            inputs.extend(lanes.into_iter().map(reading));
        }
        let words =
            launch.memory.iter().chunk_by(|(location, _)| Location { address: location.address & !3, ..**location });
        for (location, bytes) in words.into_iter().take(SHOWN_WORDS) {
            let value = bytes.fold(0u32, |word, (own, &byte)| word | u32::from(byte) << (8 * (own.address % 4)));
            inputs.push(Reading { name: name(location), lane: location.lane, value: value.into() });
        }
        let block = |&(line, lanes): &(u32, u64)| TraceLine {
            line,
            text: "the block runs".to_owned(),
            writes: Vec::from_iter((lanes.count_ones() < launch.lanes).then(|| Reading {
                name: "lanes".to_owned(),
                lane: None,
                value: lanes.into(),
            })),
        };
        Counterexample::of_runs(
            self.check,
            inputs,
            self.readings,
            candidate.path.iter().dedup().take(SHOWN_BLOCKS).map(block).collect(),
        )
    }
}
