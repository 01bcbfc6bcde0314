//! The instructions' meaning, against results recorded from an independent RDNA3 emulator.
//!
//! Each line of the file is `{"asm": ..., "in": {...}, "out": {...}}`. A scalar is a number or a hex
//! string, and a VGPR a list of the first lanes. What is not listed is 0 on entry, and unknown after.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::gcn_tools::{assert_none, chip};
use crate::target::gcn::{Entry, Module, Span, Start, Wave};
use crate::target::{FloatModes, Obstacle};
use crate::term::{Batch, Column, Terms};

const LANES: usize = 32;

#[derive(Deserialize)]
struct Vector {
    asm: String,
    #[serde(rename = "in")]
    before: BTreeMap<String, Value>,
    #[serde(rename = "out")]
    after: BTreeMap<String, Value>,
}

fn lanes(value: &Value) -> Vec<u64> {
    match value {
        Value::Array(values) => values.iter().map(|value| lanes(value)[0]).collect(),
        Value::String(hex) => vec![u64::from_str_radix(hex.trim_start_matches("0x"), 16).unwrap(); LANES],
        _ => vec![value.as_u64().unwrap(); LANES],
    }
}

/// The registers on which the model disagrees.
fn replay(vector: &Vector) -> Result<Vec<String>, Obstacle> {
    let (gcn, mut terms) = (chip("gfx1100", LANES as u32), Terms::new(LANES as u32));
    let function = Module::parse(&vector.asm, gcn).unwrap().functions.remove(0);
    let start = Start { entry: Entry::Called, some_lane_active: false, float_modes: FloatModes::default() };
    let wave = Wave::run(&mut terms, gcn, &function.statements, start)?;
    let mut batch = Batch::new(LANES);
    for (name, value) in &vector.before {
        let mut values = lanes(value);
        values.resize(LANES, 0);
        batch.set(Wave::on_entry(&mut terms, Span::parse(name).unwrap().first), Column::Narrow(values));
    }
    let differences = vector.after.iter().filter_map(|(name, value)| {
        let (term, wanted) = (wave.read(&mut terms, Span::parse(name).unwrap()), lanes(value));
        let found = &batch.evaluate(&terms, term).narrow()[..wanted.len()];
        (found != wanted).then(|| format!("{:?}: {name} is {:x?}, not {:x?}", vector.asm, &found[..8], &wanted[..8]))
    });
    Ok(differences.collect())
}

#[test]
#[ignore = "needs the file that LANEFOLD_VECTORS names"]
fn replays_emulator_vectors() {
    let path = std::env::var("LANEFOLD_VECTORS").expect("LANEFOLD_VECTORS names the file of vectors");
    let text = std::fs::read_to_string(&path).expect(&path);
    let (mut replayed, mut faults) = (0, Vec::new());
    for line in text.lines() {
        match replay(&serde_json::from_str(line).unwrap()) {
            Ok(differences) => {
                replayed += 1;
                faults.extend(differences);
            }
            Err(Obstacle::Unmodelled(reason)) => println!("not replayed: {}", reason.cause),
            Err(Obstacle::Invalid(reason)) => faults.push(reason.cause),
        }
    }
    let total = text.lines().count();
    println!("replayed {replayed} of {total} vectors");
    assert_none(&faults);
    assert!(total > 0 && replayed * 100 >= total * 95);
}
