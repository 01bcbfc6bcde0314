//! Special registers, barriers and shuffles, as both sides read them. Proofs trust this.
//!
//! A register that keeps its value is a variable within the hardware's limits, which both sides share. A read of any
//! other, a barrier and a shuffle are signals, which the candidate must make in the source's order and lanes.

use super::{Runner, fence_steps, of_fence};
use crate::machine::{Contact, Followed, Hint, Port, Signal, World};
use crate::target::ptx::Operand;
use crate::term::{Spread, Term};

/// The registers that keep their value, each with the least and the most that it holds along x, y and z.
const STEADY: [(&str, u64, [u64; 3]); 11] = [
    ("tid", 0, [1023, 1023, 63]),
    ("ntid", 1, [1024, 1024, 64]),
    ("ctaid", 0, [0x7fff_fffe, 0xfffe, 0xfffe]),
    ("nctaid", 1, [0x7fff_ffff, 0xffff, 0xffff]),
    ("clusterid", 0, [0xffff_ffff; 3]),
    ("nclusterid", 0, [0xffff_ffff; 3]),
    ("cluster_ctaid", 0, [0xffff_ffff; 3]),
    ("cluster_nctaid", 0, [0xffff_ffff; 3]),
    ("cluster_ctarank", 0, [0xffff_ffff; 3]),
    ("cluster_nctarank", 0, [0xffff_ffff; 3]),
    ("gridid", 0, [0xffff_ffff; 3]),
];

/// A barrier for some threads is not one for all.
const COUNTED: &str = " with a count";

/// Each read of one of these may give another value.
const UNSTEADY: &str = "clock clock64 globaltimer smid nsmid warpid nwarpid pm0 pm1 pm2 pm3";

/// The value of `%name` in `width` bits, or `None` if that is not modelled.
pub fn special_register(name: &str, width: u32, when: Term, world: &mut dyn World) -> Option<Followed<Term>> {
    if UNSTEADY.split(' ').any(|known| known == name) {
        let results = (0..width.div_ceil(32)).map(Port::Nth).collect();
        let signal = Signal { results, ..Signal::new(&format!("a read of %{name}"), when, Contact::None) };
        return width.is_multiple_of(32).then(|| world.signal(&signal).map(|words| world.terms().join(&words)));
    }
    let terms = Some(world.terms()).filter(|_| width == 32)?;
    let (lane, one) = (terms.lane_id(), terms.constant(1, 32));
    let own = terms.shl(one, lane);
    let below = terms.sub(own, one);
    let up_to = terms.or(below, own);
    let value = match name {
        "laneid" => lane,
        "warpsize" => terms.constant(32, 32),
        "lanemask_eq" => own,
        "lanemask_lt" => below,
        "lanemask_le" => up_to,
        "lanemask_ge" => terms.not(below),
        "lanemask_gt" => terms.not(up_to),
        _ => return steady(&name.replace("cluster.", "cluster_"), world).map(Ok),
    };
    Some(Ok(value))
}

fn steady(name: &str, world: &mut dyn World) -> Option<Term> {
    let (stem, axis) = name.split_once('.').unwrap_or((name, "x"));
    let axis = ["x", "y", "z"].iter().position(|known| *known == axis)?;
    let &(_, least, limits) = STEADY.iter().find(|(known, ..)| *known == stem)?;
    // The limits are built into the term, so that neither side has to assume them.
    let (terms, span) = (world.terms(), limits[axis] - least);
    let spread = if stem == "tid" { Spread::PerLane } else { Spread::Uniform };
    let label = if least == 0 { format!("%{name}") } else { format!("%{name} - {least}") };
    let number = terms.input(&label, span.ilog2() + 1, spread);
    let (wide, least, most) = (terms.zext(number, 32), terms.constant(least, 32), terms.constant(span, 32));
    let capped = if (span + 1).is_power_of_two() { wide } else { terms.umin(wide, most) };
    let value = terms.add(capped, least);
    if stem == "tid" {
        world.suggest(number, Hint::Thread(axis));
    }
    Some(value)
}

/// The signal that `llvm.nvvm.name` is, without its operands.
pub fn signal_of_intrinsic(name: &str, when: Term) -> Option<Signal> {
    let instruction = match name {
        "barrier0" | "barrier.cta.sync.aligned.all" | "barrier.cta.sync.aligned.count" | "bar.sync" => "bar.sync",
        "barrier.cta.sync.all" | "barrier.cta.sync.count" => "barrier.sync",
        "bar.warp.sync" => name,
        _ => name.strip_suffix(".i32p").or(name.strip_suffix(".f32p")).unwrap_or(name),
    };
    let signal = signal_of(instruction, when)?;
    Some(if name.ends_with(".count") { Signal { name: signal.name.clone() + COUNTED, ..signal } } else { signal })
}

/// `instruction` is an opcode without its type.
fn signal_of(instruction: &str, when: Term) -> Option<Signal> {
    match instruction {
        "bar.sync" | "barrier.sync" | "bar.warp.sync" => {
            Some(Signal::new(&format!("`{instruction}`"), when, Contact::Synchronizes))
        }
        "shfl.sync.up" | "shfl.sync.down" | "shfl.sync.bfly" | "shfl.sync.idx" => Some(Signal {
            results: vec![Port::Nth(0), Port::Nth(1)],
            ..Signal::new(&format!("`{instruction}`"), when, Contact::None)
        }),
        _ => None,
    }
}

impl Runner<'_> {
    /// `None` unless the words are those of a barrier, a fence or a shuffle.
    pub(super) fn signal(
        &self,
        words: &[&str],
        operands: &[Operand],
        when: Term,
        world: &mut dyn World,
    ) -> Option<Followed<()>> {
        if let Some(steps) = of_fence(words).as_ref().map(fence_steps) {
            if self.is_source {
                return Some(world.fence(steps, when));
            }
            steps.into_iter().for_each(|steps| world.pass_steps(steps, when));
            return Some(Ok(()));
        }
        let mut signal = signal_of(words.join(".").trim_end_matches(".b32"), when)?;
        let (results, arguments) = match operands {
            // The intrinsic has the mask of members first.
            [result, value, lane, bounds, members] if words[0] == "shfl" => {
                (result.leaves(), vec![members, value, lane, bounds])
            }
            _ if words[0] == "shfl" => return None,
            _ => (Vec::new(), operands.iter().collect()),
        };
        if words[0] != "shfl" && arguments.len() > 1 {
            signal.name += COUNTED;
        }
        let mut run = || {
            for (number, argument) in (0..).zip(&arguments) {
                let value = self.value(argument, 32, when, world)?;
                signal.pass(world.terms(), Port::Nth(number), value);
            }
            world.signal(&signal)?.into_iter().zip(&results).zip([32, 1]).try_for_each(|((word, result), width)| {
                let value = world.terms().zext(word, width);
                self.set(result, value, false, when, world)
            })
        };
        Some(run())
    }
}
