//! Search and proof time against the width of the operands.

use super::Workload;
use super::function::{self, Front};
use super::results::Scaling;
use super::suite::Unit;
use crate::error::Error;
use crate::llvm;
use crate::optimize::{OptimizeOptions, Optimizer, Setup};
use crate::source::Source;
use crate::target::Target;

/// AMD would pass such wide arguments through memory.
pub const TARGET: &str = "sm_90";

const OPERATIONS: &str = "
define iN @add(iN %a, iN %b) {
  %sum = add iN %a, %b
  ret iN %sum
}

define iN @modular_add(iN %a, iN %b, iN %modulus) {
  %sum = add iN %a, %b
  %carried = icmp ult iN %sum, %a
  %reached = icmp uge iN %sum, %modulus
  %over = or i1 %carried, %reached
  %reduced = sub iN %sum, %modulus
  %result = select i1 %over, iN %reduced, iN %sum
  ret iN %result
}

define iN @distance(iN %a, iN %b) {
  %below = icmp ult iN %a, %b
  %up = sub iN %b, %a
  %down = sub iN %a, %b
  %result = select i1 %below, iN %up, iN %down
  ret iN %result
}";

/// One at a time, so that nothing disturbs the times.
pub fn measure(widths: &[u32]) -> Result<Vec<Scaling>, Error> {
    if widths.is_empty() {
        return Ok(Vec::new());
    }
    let target = Target::new(TARGET, None)?;
    let setup = Setup::new(target, &OptimizeOptions::default())?;
    let (optimizer, mut points) = (Optimizer::new(&setup), Vec::new());
    for &bits in widths {
        let source = Source::new(format!("i{bits}"), &OPERATIONS.replace("iN", &format!("i{bits}")));
        let module = llvm::Module::parse(&source.text).map_err(|error| error.in_file(&source.name))?;
        let unit = Unit { workload: &Workload::generated(source), target, module };
        let attempt = |function| function::attempt(&optimizer, &unit, function, Front::Omitted).row;
        points.extend(unit.module.functions.iter().map(|function| Scaling { bits, function: attempt(function) }));
    }
    Ok(points)
}
