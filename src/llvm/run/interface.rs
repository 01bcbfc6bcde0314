//! How llc passes a function its arguments, and what else its machine code must know of it.
//!
//! Proofs trust this. A function's arguments are the words that the convention names. An AMD kernel's are loads from
//! its argument segment, which never changes. Memory that is passed by value is copied to the function's own.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Runner;
use super::memory::own_memory;
use super::origin::address_space;
use crate::error::LineError;
use crate::kernel::ValueId;
use crate::llvm::instruction::{Content, Instruction, Literal, Operand};
use crate::llvm::module::Attributes;
use crate::llvm::whole::{Effect, Manner, Variable};
use crate::llvm::{Function, Operation, Scalar, Whole};
use crate::machine::{Access, Followed, Hint, Space, World};
use crate::target::gcn::{Abi, Implicit};
use crate::target::{Layout, Machine, Parameter, Signature, Target, Type};
use crate::term::Term;

/// AMD's shaders take and give their values as a pixel shader with all its inputs does.
const SHADERS: [&str; 7] = ["amdgpu_ps", "amdgpu_vs", "amdgpu_gs", "amdgpu_cs", "amdgpu_hs", "amdgpu_es", "amdgpu_ls"];

pub struct Interface {
    pub signature: Signature,
    /// Empty for an AMD kernel, whose arguments are in memory.
    pub layout: Layout,
    pub is_kernel: bool,
    pub abi: Option<Abi>,
    /// Whether every product and sum may be fused with another.
    pub may_contract: bool,
    /// The global variables that the function names.
    pub variables: BTreeMap<String, Variable>,
    /// Where each argument of an AMD kernel is in its segment.
    offsets: Vec<u64>,
    /// A guess of where llc puts an AMD kernel's variables in LDS. Any way that keeps them apart is right.
    pub(super) shared_addresses: BTreeMap<String, u64>,
}

impl Interface {
    pub fn new(whole: &Whole, function: &Function, target: Target) -> Result<Interface, LineError> {
        let refuse = |cause: String| LineError::new(function.line, cause);
        let convention = function.convention.as_deref();
        let is_kernel = match target.0 {
            Machine::Gcn(_) => matches!(convention, Some("amdgpu_kernel" | "spir_kernel")),
            Machine::Ptx(_) => convention == Some("ptx_kernel"),
        };
        let mut signature = function.signature_under(match convention {
            _ if is_kernel => None,
            Some(name) if SHADERS.contains(&name) => Some("amdgpu_ps"),
            other => other,
        })?;
        let mut sizes = signature.parameters.iter().map(|parameter| whole.storage.size(&parameter.ty)).collect_vec();
        for ((parameter, size), attributes) in signature.parameters.iter_mut().zip(&mut sizes).zip(&function.parameters)
        {
            if let Some(pointee) = passed_memory(attributes) {
                if matches!(target.0, Machine::Gcn(_)) && !matches!(parameter.ty, Type::Pointer { bits: 64, .. }) {
                    return Err(refuse("memory that is passed through a 32-bit pointer is not modelled".into()));
                }
                (parameter.ty, *size) = (Type::Array(pointee.0 as u32, Box::new(Type::Int(8))), pointee);
            }
        }
        let (mut offsets, mut end) = (Vec::new(), 0u64);
        let layout = match target.0 {
            Machine::Gcn(_) if is_kernel => {
                for (bytes, align) in sizes {
                    offsets.push(end.next_multiple_of(align));
                    end = end.next_multiple_of(align) + bytes;
                }
                Layout::default()
            }
            _ => target.layout(&signature).map_err(refuse)?,
        };
        let mut abi = match target.0 {
            Machine::Gcn(gcn) => {
                let (triple, results) = (function.triple.as_deref().unwrap_or_default(), &layout.results);
                let kernel_bytes = is_kernel.then_some(end);
                let mut abi =
                    Abi::new(gcn, &signature, results, kernel_bytes, triple, &function.properties).map_err(refuse)?;
                let mut operands = function.instructions().flat_map(|instruction| &instruction.operands);
                abi.has_only_global_flat = operands.all(|operand| address_space(&operand.ty) != Some(0));
                Some(abi)
            }
            Machine::Ptx(_) => None,
        };
        let is_rounded = |name: &String| ["add", "mul"].iter().any(|it| name.starts_with(&format!("llvm.nvvm.{it}.r")));
        let is_strict = |it: &Instruction| {
            matches!(&*it.opcode, "fadd" | "fsub" | "fmul") && !it.may_contract()
                || it.callee.as_ref().is_some_and(is_rounded)
        };
        let may_contract = !function.instructions().any(is_strict);
        let variables = named_variables(whole, function);
        let shared_addresses = if is_kernel && abi.is_some() { place_shared(&variables) } else { BTreeMap::new() };
        if let Some(abi) = &mut abi {
            let ends = shared_addresses.iter().map(|(name, start)| start + variables[name].bytes.unwrap_or(0));
            (abi.shared_bytes, abi.argument_offsets) = (ends.max().unwrap_or(0), offsets.clone());
        }
        Ok(Interface { signature, layout, is_kernel, abi, may_contract, variables, offsets, shared_addresses })
    }
}

/// The bytes and the alignment of what a parameter points to, if that is what the caller passes.
fn passed_memory(attributes: &Attributes) -> Option<(u64, u64)> {
    let stated = (attributes.aligned_bits > 0).then(|| 1 << attributes.aligned_bits.min(12));
    attributes.pointee.map(|(bytes, align)| (bytes, stated.unwrap_or(align)))
}

fn named_variables(whole: &Whole, function: &Function) -> BTreeMap<String, Variable> {
    let constants = function.instructions().flat_map(|it| &it.operands).flat_map(|operand| match &operand.content {
        Content::Constant(literals) => &literals[..],
        Content::Value(_) => &[],
    });
    let names = constants.filter_map(|literal| if let Literal::Address(it) = literal { Some(&it.name) } else { None });
    names.unique().filter_map(|name| Some((name.clone(), whole.variables.get(name)?.clone()))).collect()
}

/// llc aligns each variable for the widest access that fits it, and puts the most aligned and largest first.
fn place_shared(variables: &BTreeMap<String, Variable>) -> BTreeMap<String, u64> {
    let shared = variables.iter().filter(|(_, variable)| variable.address_space == 3);
    let sized = shared.filter_map(|(name, variable)| {
        let bytes = variable.bytes.filter(|&bytes| bytes < 1 << 20)?;
        Some((name, bytes, variable.align.max(bytes.next_power_of_two().min(16))))
    });
    let mut end = 0u64;
    let place = |(name, bytes, align): (&String, u64, u64)| {
        let start = end.next_multiple_of(align);
        end = start + bytes;
        (name.clone(), start)
    };
    sized.sorted_by_key(|&(_, bytes, align)| std::cmp::Reverse((bytes > 0, align, bytes))).map(place).collect()
}

impl Runner<'_> {
    /// The scalars of each argument.
    pub(super) fn arguments(&mut self, when: Term, world: &mut dyn World) -> Followed<Vec<Vec<Scalar>>> {
        let Interface { signature, layout, abi, is_kernel, offsets, .. } = self.interface;
        if let Some(abi) = abi.as_ref().filter(|_| *is_kernel) {
            abi.assume_launch(when, world)?;
            if offsets.is_empty() {
                return Ok(Vec::new());
            }
            let segment = abi.value(Implicit::Arguments, world)?;
            let load = |((parameter, &offset), attributes): ((&Parameter, &u64), &Attributes)| {
                let offset = world.terms().constant(offset + abi.first_argument(), 64);
                let access = Access::new(Space::Global, world.terms().add(segment, offset), 0, when);
                if attributes.pointee.is_some() {
                    return Ok(super::defined(world, [access.address]));
                }
                self.load_value(&parameter.ty, &Access { is_constant: true, ..access }, false, world)
            };
            return signature.parameters.iter().zip(offsets).zip(&self.function.parameters).map(load).collect();
        }
        abi.iter().try_for_each(|abi| abi.assume_launch(when, world))?;
        let terms = world.terms();
        let mut bound = layout.bind_arguments(terms, signature);
        if *is_kernel {
            // All threads of a kernel get the same.
            let words = terms.variables(bound.scalars.iter().chain(&bound.promises).copied());
            let shared = words.into_iter().map(|word| (word, crate::target::ptx::launch_word(terms, word))).collect();
            bound.scalars = terms.substitute(&bound.scalars, &shared);
            bound.promises = terms.substitute(&bound.promises, &shared);
        }
        bound.promises.iter().try_for_each(|&promise| world.demand(when, promise, "the argument is extended"))?;
        let mut scalars = super::defined(world, bound.scalars).into_iter();
        let argument = |(position, parameter): (usize, &Parameter)| {
            let own = scalars.by_ref().take(parameter.ty.scalars().len()).collect_vec();
            let (Some((bytes, align)), Some(ty)) =
                (passed_memory(&self.function.parameters[position]), &self.function.values[position].ty)
            else {
                return Ok(own);
            };
            let address = own_memory(position, bytes, align, ty, world);
            let space = if address_space(ty) == Some(0) { Space::Generic } else { Space::Private };
            world
                .store(&Access::new(space, address, bytes as u32, when), &own)
                .map(|()| super::defined(world, [address]))
        };
        signature.parameters.iter().enumerate().map(argument).collect()
    }

    /// Tells the world that the argument at `position` holds pointers, and how far they may be read.
    pub(super) fn note_pointer(
        &self,
        position: usize,
        scalars: &[Scalar],
        when: Term,
        world: &mut dyn World,
    ) -> Followed<()> {
        let Some(ty) =
            self.function.values[position].ty.as_ref().filter(|_| self.function.parameters[position].pointee.is_none())
        else {
            return Ok(());
        };
        let pointers = ty.scalars().into_iter().zip(scalars).filter(|(ty, _)| matches!(ty, Type::Pointer { .. }));
        pointers.for_each(|(_, scalar)| world.suggest(scalar.bits, Hint::Pointer));
        let attributes = &self.function.parameters[position];
        let reach = attributes.unmodelled.iter().find_map(|it| it.strip_prefix("dereferenceable ")?.parse().ok());
        if let (Some(bytes), Type::Pointer { .. }) = (reach, ty) {
            let operand = Operand { ty: ty.clone(), content: Content::Value(ValueId(position)) };
            let manner = Manner::plain(1);
            if let Ok(access) = self.access(&operand, scalars[0], manner, when, world) {
                world.permit(&Access { bytes, ..access })?;
            }
        }
        Ok(())
    }

    /// Whether two runs that differ show the candidate wrong. They do not where llc has a freedom that a run fixes.
    pub fn is_replayable(&self) -> bool {
        let is_amd = self.interface.abi.is_some();
        let has_unread_promise =
            |pattern: &str| [" !nonnull ", " !align ", " !nofpclass "].iter().any(|it| pattern.contains(it));
        let is_open = |instruction: &Instruction| match &instruction.operation {
            Operation::Effect(effect) => match **effect {
                Effect::Load(_) => {
                    let has_range = instruction.attributes.iter().any(|it| !it.ranges.is_empty());
                    has_unread_promise(&instruction.pattern) || instruction.pattern.contains(" !range ") && !has_range
                }
                Effect::CastSpace => {
                    is_amd && instruction.pattern.contains("( 3 )") | instruction.pattern.contains("( 5 )")
                }
                Effect::Allocate { .. } => self.shows_address(instruction.result),
                _ => false,
            },
            _ => false,
        };
        let may_move_inputs = self.function.optional_inputs().len() > 1;
        let shows_copy = |(position, attributes): (usize, &Attributes)| {
            attributes.pointee.is_some() && self.shows_address(Some(ValueId(position)))
        };
        // llc makes up a symbol for a variable that has only a number.
        let has_nameless = self.interface.variables.keys().any(|name| name.parse::<u32>().is_ok());
        // Nothing says what fills the last byte of such an argument.
        let is_padded = |parameter: &Parameter| parameter.ty.scalars().iter().any(|ty| !ty.bits().is_multiple_of(8));
        !(may_move_inputs
            || self.interface.is_kernel && self.interface.signature.parameters.iter().any(is_padded)
            || has_nameless
            || self.function.parameters.iter().enumerate().any(shows_copy)
            || self.interface.shared_addresses.len() > 1
            || self.function.instructions().any(is_open))
    }

    /// Whether its metadata may rule out that pointers meet.
    pub fn has_alias_promises(&self) -> bool {
        self.function.instructions().any(|it| it.pattern.contains(" !tbaa") || it.pattern.contains(" !noalias "))
    }

    /// Whether llc may keep some of its private memory in LDS.
    pub fn may_borrow_shared_memory(&self) -> bool {
        self.interface.is_kernel && self.function.instructions().any(|instruction| instruction.opcode == "alloca")
    }
}
