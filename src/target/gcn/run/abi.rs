//! What the registers hold when a kernel, a shader or a function starts, by llc's conventions. Proofs trust this.
//!
//! It is worked out from the source's attributes, as llc does it. `descriptor.rs` holds a kernel's descriptor to it.

use super::view::View;
use crate::kernel::Scalar;
use crate::machine::{Access, Followed, Hint, Passed, Port, Space, World};
use crate::target::gcn::chip::Feature;
use crate::target::gcn::{Entry, File, Gcn, Register, Span, Wave};
use crate::target::{Convention, Extension, Parameter, Piece, Place, Platform, Signature, Type};
use crate::term::{Spread, Term, Terms};

/// The bytes of a lane's stack that a function may use.
pub const STACK_BYTES: u64 = 1 << 17;
pub(super) const AXES: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Implicit {
    Dispatch,
    Queue,
    Arguments,
    HiddenArguments,
    DispatchId,
    Group(usize),
    Item(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Hsa,
    Pal,
    Mesa,
    Other,
}

#[derive(Clone, Debug)]
pub struct Abi {
    pub(super) gcn: Gcn,
    pub(super) signature: Signature,
    pub(super) results: Vec<Place>,
    pub(super) system: System,
    /// The bytes of a kernel's arguments.
    pub(super) kernel_bytes: Option<u64>,
    /// Whether an access may be at any address. llc takes that of HSA's drivers.
    pub(super) allows_unaligned: bool,
    /// Whether the source has no generic pointer, so that a proof shows every flat access to be to global memory.
    pub has_only_global_flat: bool,
    /// The most threads of a group along each axis, and in all.
    limits: [u64; 3],
    pub(super) largest_group: u64,
    hidden_bytes: u64,
    /// From generation 10: whether a group's waves run on one compute unit, and not on a pair.
    pub(super) is_in_unit_mode: bool,
    pub(super) is_ieee: bool,
    /// Of a kernel: the bytes of its variables in LDS, and where each argument is.
    pub shared_bytes: u64,
    pub argument_offsets: Vec<u64>,
    /// What is compared, if the source is assembly too. There is no convention then.
    pub(super) view: Option<View>,
}

impl Implicit {
    /// What the intrinsic `llvm.amdgcn.name` gives.
    pub fn read_by(name: &str) -> Option<Implicit> {
        let axis = |start: &str| AXES.iter().position(|axis| name.strip_prefix(start) == Some(axis));
        match name {
            "dispatch.ptr" => Some(Implicit::Dispatch),
            "queue.ptr" => Some(Implicit::Queue),
            "kernarg.segment.ptr" => Some(Implicit::Arguments),
            "implicitarg.ptr" => Some(Implicit::HiddenArguments),
            "dispatch.id" => Some(Implicit::DispatchId),
            _ => axis("workgroup.id.").map(Implicit::Group).or(axis("workitem.id.").map(Implicit::Item)),
        }
    }

    /// Whether the attributes of `signature` leave a function this input.
    fn is_kept_by(self, signature: &Signature) -> bool {
        let lacks = |name: String| signature.unused_implicit_inputs.contains(&format!("amdgpu-no-{name}"));
        !match self {
            Implicit::Dispatch => lacks("dispatch-ptr".into()),
            Implicit::Queue => lacks("queue-ptr".into()),
            Implicit::Arguments => false,
            Implicit::HiddenArguments => lacks("implicitarg-ptr".into()),
            Implicit::DispatchId => lacks("dispatch-id".into()),
            Implicit::Group(axis) => {
                ["workgroup", "cluster"].iter().all(|kind| lacks(format!("{kind}-id-{}", AXES[axis])))
            }
            Implicit::Item(axis) => lacks(format!("workitem-id-{}", AXES[axis])),
        }
    }

    /// The SGPRs in which a callable function gets it.
    fn in_calls(self) -> Option<Span> {
        let (first, words) = match self {
            Implicit::Dispatch => (4, 2),
            Implicit::Queue => (6, 2),
            Implicit::HiddenArguments => (8, 2),
            Implicit::DispatchId => (10, 2),
            Implicit::Group(axis) => (12 + axis as u16, 1),
            Implicit::Arguments | Implicit::Item(_) => return None,
        };
        Some(Span::new(File::Scalar, first, words))
    }
}

impl Abi {
    pub fn new(
        gcn: Gcn,
        signature: &Signature,
        results: &[Piece],
        kernel_bytes: Option<u64>,
        triple: &str,
        properties: &[(String, String)],
    ) -> Result<Abi, String> {
        let property = |key: &str| properties.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str());
        let numbers = |key| {
            property(key).map(|list| Vec::from_iter(list.split(',').filter_map(|it| it.trim().parse::<u64>().ok())))
        };
        let system = match triple.split('-').nth(2) {
            Some("amdhsa") => System::Hsa,
            Some("amdpal") => System::Pal,
            Some("mesa3d") => System::Mesa,
            _ => System::Other,
        };
        if let Platform::Unchecked(what) = &signature.platform {
            return Err(format!("llc's calling convention under {what} is not modelled"));
        }
        if kernel_bytes.is_some() && (system == System::Mesa || signature.parameters.iter().any(|it| it.uniform)) {
            return Err("a kernel for Mesa, or one whose arguments are preloaded, is not modelled".into());
        }
        let required = numbers("reqd_work_group_size").and_then(|sizes| <[u64; 3]>::try_from(sizes).ok());
        let stated = numbers("amdgpu-flat-work-group-size").and_then(|range| range.get(1).copied());
        let largest_group = stated.filter(|most| (1..=1024).contains(most)).unwrap_or(1024);
        let features = property("target-features").unwrap_or_default();
        if features.contains("+tgsplit") {
            return Err("a group that is split over compute units is not modelled".into());
        }
        let hidden = numbers("amdgpu-implicitarg-num-bytes").and_then(|bytes| bytes.first().copied()).unwrap_or(256);
        Ok(Abi {
            gcn,
            signature: signature.clone(),
            results: results.iter().map(|piece| piece.place).collect(),
            system,
            kernel_bytes,
            has_only_global_flat: false,
            allows_unaligned: features.contains("+unaligned-access-mode")
                || system == System::Hsa && !features.contains("-unaligned"),
            limits: required.map_or([largest_group; 3], |sizes| sizes.map(|size| size.clamp(1, 1024))),
            largest_group,
            is_in_unit_mode: features.contains("+cumode"),
            is_ieee: property("amdgpu-ieee") != Some("false"),
            shared_bytes: 0,
            argument_offsets: Vec::new(),
            view: None,
            hidden_bytes: if Implicit::HiddenArguments.is_kept_by(signature) { hidden.min(1 << 16) } else { 0 },
        })
    }

    /// For two pieces of assembly. Unless `text` names another system, accesses need no alignment, as under HSA.
    pub fn of_assembly(gcn: Gcn, view: View, text: &str) -> Abi {
        let nothing = Parameter { ty: Type::Void, uniform: false, extension: Extension::Unspecified };
        let is_other = text.contains("amdgcn-amd-amdpal") || text.contains("amdgcn-amd-mesa3d");
        let triple = if is_other { "amdgcn" } else { "amdgcn-amd-amdhsa" };
        let plain = Abi::new(gcn, &Signature::plain("", Vec::new(), nothing), &[], None, triple, &[]);
        Abi { view: Some(view), ..plain.expect("a plain function is modelled") }
    }

    /// Whether other code may have run in this wave.
    pub(super) fn is_called(&self) -> bool {
        self.view.as_ref().map_or(self.is_callable(), |view| view.entry == Entry::Called)
    }

    pub fn is_callable(&self) -> bool {
        self.view.is_none() && self.kernel_bytes.is_none() && self.signature.convention != Convention::PixelShader
    }

    /// Whether a group has no other wave to wait for.
    pub fn is_one_wave(&self) -> bool {
        self.largest_group <= self.gcn.lanes.into()
    }

    /// Where a kernel's arguments begin in their segment.
    pub fn first_argument(&self) -> u64 {
        if self.system == System::Other { 36 } else { 0 }
    }

    fn hidden_arguments(&self) -> u64 {
        self.first_argument()
            + self.kernel_bytes.unwrap_or(0).next_multiple_of(if self.system == System::Hsa { 8 } else { 4 })
    }

    /// The SGPRs in which a kernel gets each input, and the one after them all.
    pub(super) fn launch_registers(&self) -> (Vec<(Implicit, Span)>, u16) {
        let has_descriptor = self.system == System::Hsa && !self.gcn.has(Feature::FlatScratch);
        let (mut inputs, mut next) = (Vec::new(), if has_descriptor { 4 } else { 0 });
        let has_arguments = !self.signature.parameters.is_empty() || self.hidden_bytes > 0;
        for input in [Implicit::Dispatch, Implicit::Queue, Implicit::Arguments, Implicit::DispatchId] {
            if input.is_kept_by(&self.signature) && (input != Implicit::Arguments || has_arguments) {
                inputs.push((input, Span::new(File::Scalar, next, 2)));
                next += 2;
            }
        }
        let sets_up_flat_scratch =
            !self.signature.unused_implicit_inputs.iter().any(|it| it == "amdgpu-no-flat-scratch-init");
        next += if has_descriptor && sets_up_flat_scratch { 2 } else { 0 };
        // Generation 12 has these in registers of their own.
        let axes = (0..3).filter(|&axis| {
            self.gcn.generation() < 12 && (axis == 0 || Implicit::Group(axis).is_kept_by(&self.signature))
        });
        let axes: Vec<usize> = axes.collect();
        if matches!(self.gcn.name(), "gfx1100" | "gfx1102") && self.gcn.lanes == 32 {
            // These chips need 16 SGPRs to be set up.
            next = next.max(16 - axes.len() as u16);
        }
        inputs.extend(
            axes.iter().zip(next..).map(|(&axis, index)| (Implicit::Group(axis), Span::new(File::Scalar, index, 1))),
        );
        (inputs, next + axes.len() as u16)
    }

    /// How many of a thread's three numbers a kernel is given.
    pub(super) fn item_axes(&self) -> usize {
        (1..3)
            .rfind(|&axis| Implicit::Item(axis).is_kept_by(&self.signature) && self.limits[axis] > 1)
            .map_or(1, |last| last + 1)
    }

    /// A kernel's thread's number, in 10 bits.
    fn item(&self, axis: usize, terms: &mut Terms) -> Term {
        match self.limits[axis].next_power_of_two().ilog2() {
            width if width == 0 || axis >= self.item_axes() => terms.constant(0, 10),
            width => {
                let number = terms.input(&format!("workitem.{}", AXES[axis]), width, Spread::PerLane);
                terms.zext(number, 10)
            }
        }
    }

    /// The address of a lane's stack. For a kernel it stands for the 0 that its own addresses count from.
    pub(super) fn stack(&self, terms: &mut Terms) -> Term {
        // A lane has at most 2^18 bytes of scratch memory, or 2^21 from generation 12.
        let width = if self.gcn.generation() >= 12 { 17 } else { 14 };
        let (number, zeros) = (terms.input("stack / 16", width, Spread::Uniform), terms.constant(0, 4));
        let address = terms.concat(number, zeros);
        terms.zext(address, 32)
    }

    /// The stack pointer counts the bytes of a whole wave, unless the hardware addresses scratch memory.
    pub(super) fn stack_shift(&self) -> u64 {
        if self.gcn.has(Feature::FlatScratch) { 0 } else { self.gcn.lanes.ilog2().into() }
    }

    pub(super) fn on_entry(&self, register: Register, terms: &mut Terms) -> Term {
        let is_packed = self.gcn.has(Feature::PackedMove) || self.gcn.generation() >= 11;
        match (register.file, usize::from(register.index)) {
            (File::Exec, _) if self.view.as_ref().is_some_and(|view| view.is_idle) => terms.constant(0, 32),
            (File::Scalar, 32) if self.is_callable() => {
                let (stack, count) = (self.stack(terms), terms.constant(self.stack_shift(), 32));
                terms.shl(stack, count)
            }
            (File::Vector, 0) if self.kernel_bytes.is_some() && is_packed => {
                let items = [0, 1, 2].map(|axis| self.item(axis, terms));
                let packed = terms.join(&items);
                terms.zext(packed, 32)
            }
            (File::Vector, axis) if self.kernel_bytes.is_some() && !is_packed && axis < self.item_axes() => {
                let item = self.item(axis, terms);
                terms.zext(item, 32)
            }
            _ => Wave::on_entry(terms, register),
        }
    }

    pub(super) fn span_on_entry(&self, span: Span, terms: &mut Terms) -> Term {
        let words: Vec<Term> = span.registers().map(|register| self.on_entry(register, terms)).collect();
        terms.join(&words)
    }

    /// The SGPR with the offset of a kernel's wave in scratch memory.
    pub(super) fn wave_offset(&self) -> Span {
        Span::new(File::Scalar, self.launch_registers().1, 1)
    }

    pub fn value(&self, input: Implicit, world: &mut dyn World) -> Followed<Term> {
        let terms = world.terms();
        let missing = || "the function does not get this input".to_owned();
        let is_always_given = self.kernel_bytes.is_some() && matches!(input, Implicit::Item(0) | Implicit::Group(0));
        let is_given =
            (is_always_given || input.is_kept_by(&self.signature)) && self.signature.convention == Convention::Default;
        let span = match (input, self.kernel_bytes) {
            _ if !is_given => return Err(missing()),
            (Implicit::Item(axis), Some(_)) => return Ok(self.item(axis, terms)).map(|item| terms.zext(item, 32)),
            (Implicit::Item(axis), None) => {
                let packed = Wave::on_entry(terms, Register { file: File::Vector, index: 31 });
                let item = terms.extract(packed, 10 * axis as u32, 10);
                return Ok(terms.zext(item, 32));
            }
            (Implicit::HiddenArguments, Some(_)) => {
                let offset = terms.constant(self.hidden_arguments(), 64);
                return self.value(Implicit::Arguments, world).map(|segment| world.terms().add(segment, offset));
            }
            (_, Some(_)) => self.launch_registers().0.into_iter().find(|(own, _)| *own == input).map(|(_, span)| span),
            (_, None) => {
                input.in_calls().filter(|_| self.gcn.generation() < 12 || !matches!(input, Implicit::Group(_)))
            }
        };
        let value = self.span_on_entry(span.ok_or_else(missing)?, terms);
        if !matches!(input, Implicit::Group(_) | Implicit::DispatchId) {
            world.suggest(value, Hint::Pointer);
        }
        Ok(value)
    }

    /// Tells the world what holds of every launch, where `when` is the active lanes.
    pub fn assume_launch(&self, when: Term, world: &mut dyn World) -> Followed<()> {
        for axis in 0..3 {
            let Ok(item) = self.value(Implicit::Item(axis), world) else { continue };
            world.suggest(item, Hint::Thread(axis));
            let limit = world.terms().constant(self.limits[axis], 32);
            if self.limits[axis] < 1024 && (self.kernel_bytes.is_none() || !self.limits[axis].is_power_of_two()) {
                let within = world.terms().ult(item, limit);
                world.demand(when, within, "the thread is within its group")?;
            }
        }
        let Ok(segment) = self.value(Implicit::Arguments, world) else { return Ok(()) };
        let bytes = (self.hidden_arguments() + self.hidden_bytes).next_multiple_of(16) as u32;
        world.permit(&Access { align: 16, is_constant: true, ..Access::new(Space::Global, segment, bytes, when) })
    }

    /// The implicit inputs that a call must pass to a function of this signature.
    pub fn handed_on(&self, callee: &Signature, world: &mut dyn World) -> Followed<Vec<Passed>> {
        if self.kernel_bytes.is_some() && self.system == System::Hsa && !self.gcn.has(Feature::FlatScratch) {
            return Err("how a kernel sets up flat scratch memory for a call is not modelled".into());
        }
        let pointers = [Implicit::Dispatch, Implicit::Queue, Implicit::HiddenArguments, Implicit::DispatchId];
        let inputs = pointers.into_iter().chain((0..3).flat_map(|axis| [Implicit::Group(axis), Implicit::Item(axis)]));
        let mut passed = Vec::new();
        for input in inputs.filter(|input| callee.convention == Convention::Default && input.is_kept_by(callee)) {
            // What the caller does not get, the callee cannot use.
            let Ok(value) = self.value(input, world) else { continue };
            let terms = world.terms();
            let mut pass = |place, low, from, width| {
                let bits = terms.extract(value, from, width);
                passed.push(Passed { port: Port::At(place), low, value: Scalar::defined(terms, bits) });
            };
            match (input, input.in_calls()) {
                (Implicit::Item(axis), _) => pass(Place::Vgpr(31), 10 * axis as u32, 0, 10),
                (_, span) => {
                    let registers = span.into_iter().flat_map(Span::registers);
                    registers.zip(0..).for_each(|(register, word)| pass(Place::Sgpr(register.index), 0, 32 * word, 32));
                }
            }
        }
        Ok(passed)
    }
}
