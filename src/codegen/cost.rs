//! Cost tables: what instructions and live registers cost on a target.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Registers;
use crate::error::{Error, LineError};
use crate::rule::Family;
use crate::source::Source;
use crate::target::Target;

/// Thousandths of a plain instruction. Whole numbers keep comparisons exact.
pub type Cost = u32;

pub const ONE_INSTRUCTION: Cost = 1000;

const FORMAT_VERSION: u32 = 1;
/// Keeps every sum of costs far inside `Cost`.
const MAX_WEIGHT: f64 = 100.0;

type Weights = BTreeMap<String, f64>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CostFile {
    version: u32,
    #[serde(default)]
    registers: Weights,
    #[serde(default)]
    classes: Weights,
    /// Classes that differ on one chip.
    #[serde(default)]
    chips: BTreeMap<String, Weights>,
}

#[derive(Clone, Debug)]
pub struct Costs {
    classes: Weights,
    registers: Weights,
    pressure_weight: f64,
}

impl Costs {
    pub const DEFAULT_PRESSURE_WEIGHT: f64 = 0.03;

    /// The built-in table for `target`, with the entries of `custom` in place of its own.
    pub fn new(target: Target, custom: Option<&Source>, pressure_weight: f64) -> Result<Costs, Error> {
        if !(0.0..=MAX_WEIGHT).contains(&pressure_weight) {
            return Err(Error::new(format!("the pressure weight must be between 0 and {MAX_WEIGHT}")));
        }
        let text = match Family::of(target) {
            Family::Gcn => include_str!("../../costs/gcn.toml"),
            Family::Ptx => include_str!("../../costs/ptx.toml"),
        };
        let CostFile { registers, classes, mut chips, .. } = read(text).expect("the built-in tables are well formed");
        let mut costs = Costs { classes, registers, pressure_weight };
        costs.classes.extend(chips.remove(target.hardware_name()).unwrap_or_default());
        if let Some(source) = custom {
            costs.adjust(&source.text, target).map_err(|error| error.in_file(&source.name))?;
        }
        Ok(costs)
    }

    fn adjust(&mut self, text: &str, target: Target) -> Result<(), LineError> {
        let CostFile { registers, classes, mut chips, .. } = read(text)?;
        let line_of =
            |name: &str| text.lines().position(|line| line.contains(name)).map_or(0, |index| index as u32 + 1);
        for chip in chips.keys() {
            Target::new(chip, None).map_err(|error| LineError::new(line_of(chip), error.to_string()))?;
        }
        let own = [target.hardware_name(), target.name()].into_iter().filter_map(|name| chips.remove(name));
        let classes = classes.into_iter().chain(own.flatten()).collect::<Weights>();
        for (table, changes) in [(&mut self.registers, registers), (&mut self.classes, classes)] {
            for (name, weight) in changes {
                let cause = match table.get_mut(&name) {
                    Some(entry) if (0.0..=MAX_WEIGHT).contains(&weight) => {
                        *entry = weight;
                        continue;
                    }
                    Some(_) => format!("`{name}` must be between 0 and {MAX_WEIGHT}"),
                    None => {
                        format!("{target} has no weight `{name}` here; it has {}", itertools::join(table.keys(), ", "))
                    }
                };
                return Err(LineError::new(line_of(&name), cause));
            }
        }
        Ok(())
    }

    /// A class that the table does not list costs one instruction.
    pub fn class(&self, name: &str) -> Cost {
        self.classes.get(name).map_or(ONE_INSTRUCTION, |&weight| scaled(weight))
    }

    pub fn pressure(&self, registers: Registers) -> Cost {
        let weighted = f64::from(registers.vector) * self.registers["vector"]
            + f64::from(registers.scalar) * self.registers["scalar"];
        scaled(weighted * self.pressure_weight).min(Cost::MAX / 4)
    }
}

fn scaled(weight: f64) -> Cost {
    (weight * f64::from(ONE_INSTRUCTION)).round() as Cost
}

fn read(text: &str) -> Result<CostFile, LineError> {
    let file: CostFile = toml::from_str(text).map_err(|error| {
        let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count() as u32 + 1);
        LineError::new(line, error.message())
    })?;
    match file.version {
        FORMAT_VERSION => Ok(file),
        other => {
            Err(LineError::new(0, format!("this lanefold reads cost tables of version {FORMAT_VERSION}, not {other}")))
        }
    }
}
