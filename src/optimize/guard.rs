//! Lets the compiler choose among replacements, so that no function gets longer or loses occupancy.

use std::cmp::Reverse;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::OptimizeOptions;
use super::inlined::Form;
use super::kernels::{Choices, Plan};
use crate::error::Error;
use crate::llvm::Module;
use crate::target::{Machine, Target, ptx};
use crate::toolchain::{Chip, Llvm, Measure, Mode, Ptxas, Toolchain};

/// How many of each function's largest regions are tried one by one.
const TRIED_SINGLY: usize = 3;

/// What the compiler made of one function.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub instructions: u32,
    pub registers: u32,
    /// The waves that fit on a SIMD, or the warps on a multiprocessor.
    pub occupancy: u32,
}

/// By function. One that has no code of its own has no size.
type Sizes = Vec<Option<Size>>;

/// By function: its size before and after.
type Changes = Vec<Option<[Size; 2]>>;

pub struct Guard {
    toolchain: Toolchain,
    target: Target,
    symbols: Vec<String>,
}

impl Guard {
    /// `None` if the options name no compiler.
    pub fn new(module: &Module, target: Target, options: &OptimizeOptions) -> Result<Option<Guard>, Error> {
        let is_ptx = matches!(target.0, Machine::Ptx(_));
        let llc = match (&options.llc, &options.ptxas) {
            (None, Some(_)) if is_ptx => {
                return Err(Error::new("ptxas reads what llc makes of the IR; give --llc too"));
            }
            (None, _) => return Ok(None),
            (Some(llc), _) => llc,
        };
        let toolchain = Toolchain { llvm: Llvm::new(llc), ptxas: options.ptxas.as_ref().map(Ptxas::new) };
        let names = module.functions.iter().map(|function| &function.name);
        let symbols = names.map(|name| if is_ptx { ptx::symbol(name) } else { name.clone() }).collect();
        Ok(Some(Guard { toolchain, target, symbols }))
    }

    /// The best plan found, and each function's size before and after it.
    pub(super) fn choose(&self, choices: &Choices) -> Result<(Plan, Changes), Error> {
        let unchanged = choices.plan(|_| None);
        let before = self.measure(&choices.module.text)?;
        let mut best = (unchanged.clone(), before.clone());
        let all_in = |form: Form| choices.plan(|solved| solved.forms.iter().position(|(own, _)| *own == form));
        self.adopt(&mut best, &before, choices, vec![choices.by_model(), all_in(Form::Plain), all_in(Form::Assembly)]);
        for rank in 0..TRIED_SINGLY {
            let plans = [1, 2].map(|step| vary(choices, &best.0, rank, step));
            self.adopt(&mut best, &before, choices, plans.into());
        }
        // Functions were measured beside other versions of their callees, which ptxas may inline.
        let after = if best.0 == unchanged { before.clone() } else { self.measure(&choices.text(&best.0))? };
        let pairs = |after: &Sizes| izip!(&before, after).map(|(old, new)| Some([(*old)?, (*new)?])).collect_vec();
        let is_worse = |[old, new]: &[Size; 2]| new.instructions > old.instructions || new.occupancy < old.occupancy;
        Ok(if pairs(&after).iter().flatten().any(is_worse) {
            (unchanged, pairs(&before))
        } else {
            (best.0, pairs(&after))
        })
    }

    /// Compiles `plans`, and takes each function from the one that does best by it.
    fn adopt(&self, (best, sizes): &mut (Plan, Sizes), before: &[Option<Size>], choices: &Choices, plans: Vec<Plan>) {
        let plans = plans.into_iter().unique().filter(|plan| plan != best).collect_vec();
        // A plan that the compiler refuses, as for want of registers, is only a bad plan.
        let measured: Vec<_> =
            plans.par_iter().map(|plan| self.measure(&choices.text(plan)).unwrap_or_default()).collect();
        for (plan, found) in plans.into_iter().zip(measured) {
            for (picks, size, old, new_picks, new) in izip!(&mut *best, &mut *sizes, before, plan, found) {
                let (Some(size), Some(old), Some(new)) = (size, old, new) else { continue };
                let is_better = (new.instructions, new.registers) < (size.instructions, size.registers);
                if is_better && new.instructions < old.instructions && new.occupancy >= old.occupancy {
                    (*picks, *size) = (new_picks, new);
                }
            }
        }
    }

    fn measure(&self, module_text: &str) -> Result<Sizes, Error> {
        let chip = Chip { name: self.target.name(), lanes: self.target.lanes() };
        let costs = self.toolchain.llvm_costs(module_text, chip, Mode::default(), Measure::Whole)?;
        let size = |symbol: &String| {
            let cost = costs.get(symbol)?;
            let occupancy = match self.target.0 {
                Machine::Gcn(chip) => chip.occupancy(cost.registers, cost.scalars),
                Machine::Ptx(chip) => chip.occupancy(cost.registers),
            };
            Some(Size { instructions: cost.instructions, registers: cost.registers, occupancy })
        };
        Ok(self.symbols.iter().map(size).collect())
    }
}

/// `plan` with another choice for the region of this rank in each function: `step` further on, among
/// its forms and leaving it.
fn vary(choices: &Choices, plan: &Plan, rank: usize, step: usize) -> Plan {
    let mut plan = plan.clone();
    for (picks, regions) in plan.iter_mut().zip(&choices.regions) {
        let solved = (0..regions.len()).filter(|&index| !regions[index].1.forms.is_empty());
        if let Some(index) = solved.sorted_by_key(|&index| Reverse(regions[index].0.shape.size)).nth(rank) {
            let count = regions[index].1.forms.len();
            picks[index] = Some((picks[index].unwrap_or(count) + step) % (count + 1)).filter(|&pick| pick < count);
        }
    }
    plan
}
