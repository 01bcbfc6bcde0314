//! A kernel's HSA descriptor and metadata, held to the launch that a proof is about. Proofs trust this.
//!
//! The descriptor must put each input that the code reads where the proof takes it to be, and give the wave its
//! registers, its LDS and its float mode. The metadata must put each argument at its offset.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::abi::{AXES, Abi, Implicit};
use super::decode::Operation;
use super::transfer::Unit;
use crate::target::Denormals;
use crate::target::gcn::chip::Feature;
use crate::target::gcn::constant::Number;
use crate::target::gcn::table::{Input, Kind};
use crate::target::gcn::{File, Register, Span};

/// The inputs that come first in SGPRs, in their order, each with its words.
const USER_INPUTS: [(&str, Option<Implicit>, u64); 7] = [
    ("private_segment_buffer", None, 4),
    ("dispatch_ptr", Some(Implicit::Dispatch), 2),
    ("queue_ptr", Some(Implicit::Queue), 2),
    ("kernarg_segment_ptr", Some(Implicit::Arguments), 2),
    ("dispatch_id", Some(Implicit::DispatchId), 2),
    ("flat_scratch_init", None, 2),
    ("private_segment_size", None, 1),
];
/// The fields that follow from the code, so that two versions of one kernel may differ in them.
const OF_CODE: [&str; 5] = ["next_free_vgpr", "next_free_sgpr", "accum_offset", "reserve_vcc", "inst_pref_size"];

#[derive(Clone, Debug, Default)]
pub struct Descriptor {
    pub line: u32,
    /// By their names without `.amdhsa_`.
    fields: BTreeMap<String, String>,
    metadata: Option<Metadata>,
    /// Whether it or one of its fields is given twice, or the metadata has no entry for it that can be read.
    is_unclear: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Metadata {
    offsets: Vec<u64>,
    largest_group: u64,
}

/// The descriptors in a file, by the names of their kernels.
pub fn descriptors(text: &str) -> FxHashMap<String, Descriptor> {
    let (mut found, mut open) = (FxHashMap::<String, Descriptor>::default(), None);
    for (line, text) in (1..).zip(text.lines()) {
        let code = text.split(';').next().unwrap_or_default().trim();
        let (directive, value) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
        match (directive.strip_prefix(".amdhsa_"), open) {
            (Some("kernel"), _) => {
                let name = value.trim().trim_matches('"');
                let is_unclear = found.contains_key(name);
                found.insert(name.to_owned(), Descriptor { line, is_unclear, ..Descriptor::default() });
                open = Some(name);
            }
            (Some(field), Some(name)) => {
                let descriptor = found.get_mut(name).expect("it was opened");
                descriptor.is_unclear |= descriptor.fields.insert(field.to_owned(), value.trim().to_owned()).is_some();
            }
            _ => open = open.filter(|_| directive != ".end_amdhsa_kernel"),
        }
    }
    if text.contains(".amdgpu_metadata") {
        let mut kernels: FxHashMap<String, Metadata> = kernels_in_metadata(text).into_iter().collect();
        for (name, descriptor) in &mut found {
            descriptor.metadata = kernels.remove(name);
            descriptor.is_unclear |= descriptor.metadata.is_none();
        }
    }
    found
}

/// The entries of `amdhsa.kernels`, in the layout that compilers print.
fn kernels_in_metadata(text: &str) -> Vec<(String, Metadata)> {
    let lines = text.lines().skip_while(|line| !line.starts_with("amdhsa.kernels:")).skip(1);
    let mut kernels: Vec<(String, Metadata)> = Vec::new();
    for line in lines.take_while(|line| line.starts_with(' ')) {
        kernels.extend(line.starts_with("  - ").then(Default::default));
        let Some(((name, metadata), (key, value))) = kernels.last_mut().zip(line.split_once(':')) else { continue };
        let value = value.trim().trim_matches(['"', '\'']);
        match key.trim_start_matches([' ', '-']) {
            ".offset" => metadata.offsets.push(value.parse().unwrap_or(u64::MAX)),
            ".max_flat_workgroup_size" => metadata.largest_group = value.parse().unwrap_or(u64::MAX),
            ".symbol" => *name = value.trim_end_matches(".kd").to_owned(),
            _ => {}
        }
    }
    kernels
}

impl Descriptor {
    /// Whether the two launch their kernels in the same way.
    pub fn is_like(&self, other: &Descriptor) -> bool {
        let [ours, theirs] =
            [self, other].map(|it| it.fields.iter().filter(|(name, _)| !OF_CODE.contains(&name.as_str())));
        ours.eq(theirs) && self.metadata == other.metadata
    }

    /// The value of a field, or `default` as the assembler has it.
    fn number(&self, field: &str, default: u64) -> Result<u64, String> {
        match self.fields.get(field).map(|text| Number::parse(text)) {
            None => Ok(default),
            Some(Some(Number::Integer(value @ 0..))) => Ok(value as u64),
            Some(_) => Err(format!("an expression for `.amdhsa_{field}` is not modelled")),
        }
    }

    fn expect(&self, field: &str, default: u64, wanted: u64) -> Result<(), String> {
        let is_right = self.number(field, default)? == wanted;
        is_right.then_some(()).ok_or_else(|| format!("the source needs `.amdhsa_{field} {wanted}`"))
    }

    fn expect_at_least(&self, field: &str, default: u64, least: u64) -> Result<(), String> {
        let is_enough = self.number(field, default)? >= least;
        is_enough.then_some(()).ok_or_else(|| format!("the code needs `.amdhsa_{field}` to be at least {least}"))
    }

    /// That the wave has all the registers that are `named`.
    pub(super) fn check_registers(&self, abi: &Abi, named: &BTreeSet<Register>) -> Result<(), String> {
        if self.is_unclear {
            return Err(
                "the descriptor repeats itself, or the kernel's metadata is not laid out as llc prints it".into()
            );
        }
        let count = |file| named.iter().rfind(|it| it.file == file).map_or(0, |it| u64::from(it.index) + 1);
        self.expect_at_least("next_free_vgpr", 0, count(File::Vector))?;
        self.expect_at_least("accum_offset", u64::MAX, count(File::Vector))?;
        if abi.gcn.generation() < 10 {
            self.expect_at_least("next_free_sgpr", 0, count(File::Scalar))?;
            return self.expect_at_least("reserve_vcc", 1, count(File::Vcc).min(1));
        }
        let is_narrow = u64::from(abi.gcn.lanes == 32);
        self.expect("wavefront_size32", is_narrow, is_narrow)
    }

    /// That it launches code with these operations as `abi` says. Gives the bytes of each lane's stack.
    pub(super) fn check_launch(
        &self,
        abi: &Abi,
        named: &BTreeSet<Register>,
        operations: &[&Operation],
    ) -> Result<u64, String> {
        let is_unit_mode = u64::from(!abi.is_in_unit_mode);
        self.expect("workgroup_processor_mode", is_unit_mode, is_unit_mode)?;
        self.expect("memory_ordered", 1, 1)?;
        self.expect("tg_split", 0, 0)?;
        self.expect("user_sgpr_kernarg_preload_length", 0, 0)?;
        self.expect("system_vgpr_workitem_id", 0, abi.item_axes() as u64 - 1)?;
        let may_reach_shared = |operation: &&Operation| match operation {
            Operation::Transfer(transfer) => {
                transfer.unit == Unit::Shared || transfer.unit == Unit::Flat && !abi.has_only_global_flat
            }
            _ => false,
        };
        if operations.iter().any(may_reach_shared) {
            self.expect_at_least("group_segment_fixed_size", 0, abi.shared_bytes)?;
        }
        if operations.iter().copied().any(reads_floats) {
            self.check_float_mode(abi)?;
        }
        self.check_metadata(abi)?;
        let has_scratch = self.number("enable_private_segment", 0)?
            | self.number("system_sgpr_private_segment_wavefront_offset", 0)?;
        let stack_bytes = if has_scratch == 0 { 0 } else { self.number("private_segment_fixed_size", 0)? };
        self.check_inputs(abi, named, stack_bytes > 0).map(|()| stack_bytes)
    }

    fn check_inputs(&self, abi: &Abi, named: &BTreeSet<Register>, has_stack: bool) -> Result<(), String> {
        let (mut places, mut next) = (Vec::new(), 0);
        for (name, input, words) in USER_INPUTS {
            let is_given = self.number(&format!("user_sgpr_{name}"), 0)? != 0;
            places.extend(input.filter(|_| is_given).map(|input| (input, next)));
            next += if is_given { words } else { 0 };
        }
        next = self.number("user_sgpr_count", next)?;
        for (axis, name) in AXES.iter().enumerate() {
            let is_given = self.number(&format!("system_sgpr_workgroup_id_{name}"), u64::from(axis == 0))? != 0;
            places.extend(is_given.then_some((Implicit::Group(axis), next)));
            next += u64::from(is_given);
        }
        let is_misplaced = |&(input, span): &(Implicit, Span)| {
            span.registers().any(|it| named.contains(&it)) && !places.contains(&(input, span.first.index.into()))
        };
        if let Some((_, span)) = abi.launch_registers().0.into_iter().find(is_misplaced) {
            return Err(format!("the descriptor does not put in {span} what llc's convention has there"));
        }
        if has_stack && !abi.gcn.has(Feature::FlatScratch) {
            self.expect("user_sgpr_private_segment_buffer", 0, 1)?;
            if next + self.number("system_sgpr_workgroup_info", 0)? != u64::from(abi.wave_offset().first.index) {
                return Err(format!("the descriptor does not put the wave's scratch offset in {}", abi.wave_offset()));
            }
        }
        Ok(())
    }

    fn check_float_mode(&self, abi: &Abi) -> Result<(), String> {
        let modes = abi.signature.float_modes;
        for (widths, default, mode) in [("32", 0, modes.single), ("16_64", 3, modes.other)] {
            self.expect(&format!("float_round_mode_{widths}"), 0, 0)?;
            if mode != Denormals::Dynamic {
                self.expect(
                    &format!("float_denorm_mode_{widths}"),
                    default,
                    if mode == Denormals::Kept { 3 } else { 0 },
                )?;
            }
        }
        self.expect("fp16_overflow", 0, 0)?;
        if abi.gcn.generation() < 12 { self.expect("ieee_mode", 1, abi.is_ieee.into()) } else { Ok(()) }
    }

    fn check_metadata(&self, abi: &Abi) -> Result<(), String> {
        let Some(Metadata { offsets, largest_group }) = &self.metadata else { return Ok(()) };
        if !offsets.starts_with(&abi.argument_offsets) {
            return Err(format!("the metadata must put the arguments at {}", abi.argument_offsets.iter().join(", ")));
        }
        let is_within = *largest_group <= abi.largest_group;
        is_within
            .then_some(())
            .ok_or_else(|| format!("the metadata allows groups of over {} threads", abi.largest_group))
    }
}

fn reads_floats(operation: &Operation) -> bool {
    let Operation::Compute(instructions) = operation else { return false };
    instructions.iter().any(|each| {
        each.opcode.arithmetic().is_some() || matches!(each.opcode.inputs.first(), Some(Input::Data(Kind::Float, _)))
    })
}
