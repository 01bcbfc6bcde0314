//! llc's calling conventions: where arguments and results are, and what a function must keep.

use std::ops::Range;

use itertools::Itertools;

use super::chip::{Feature, VGPRS};
use super::{Entry, File, Gcn, Register};
use crate::target::{Convention, Extension, Layout, Parameter, Piece, Place, Platform, Signature, Type};

/// The SGPRs that carry implicit inputs, each with the `amdgpu-no-` attributes that together free it.
const IMPLICIT_INPUTS: [(Range<u16>, &[&str]); 8] = [
    (4..6, &["dispatch-ptr"]),
    (6..8, &["queue-ptr"]),
    (8..10, &["implicitarg-ptr"]),
    (10..12, &["dispatch-id"]),
    (12..13, &["workgroup-id-x", "cluster-id-x"]),
    (13..14, &["workgroup-id-y", "cluster-id-y"]),
    (14..15, &["workgroup-id-z", "cluster-id-z"]),
    (15..16, &["lds-kernel-id"]),
];

impl Entry {
    pub fn of(signature: &Signature) -> Entry {
        if signature.convention == Convention::PixelShader { Entry::Launched } else { Entry::Called }
    }
}

/// Hands out registers to the arguments, or to the result.
struct Assigner {
    gcn: Gcn,
    /// What is placed, for messages.
    subject: &'static str,
    vgprs: Range<u16>,
    sgprs: std::vec::IntoIter<u16>,
    scalars: usize,
    pieces: Vec<Piece>,
}

impl Gcn {
    /// Where llc puts a function's arguments and results, or why they do not fit in registers.
    pub fn layout(self, signature: &Signature) -> Result<Layout, String> {
        check_known(signature)?;
        let (argument_vgprs, argument_sgprs, result_vgprs) = match signature.convention {
            // v31 holds the work-item's number.
            Convention::Default => (31, self.inreg_registers(signature), 32),
            Convention::Graphics => (32, (4..30).collect(), 136),
            // s[0:1] points to the driver's buffer.
            Convention::PixelShader if signature.platform == Platform::Mesa => (136, (2..44).collect(), 136),
            Convention::PixelShader => (136, (0..44).collect(), 136),
        };
        if signature.convention == Convention::Graphics && signature.argument_scalars().any(|ty| ty.bits() == 1) {
            return Err("under amdgpu_gfx, an i1 argument may go through memory".into());
        }
        let assigner = |subject, vgprs, sgprs: Vec<u16>| Assigner {
            gcn: self,
            subject,
            vgprs: 0..vgprs,
            sgprs: sgprs.into_iter(),
            scalars: 0,
            pieces: Vec::new(),
        };
        let mut arguments = assigner("arguments", argument_vgprs, argument_sgprs);
        let mut results = assigner("result", result_vgprs, (0..44).collect());
        let late = late_inputs(signature)?;
        // Dropped inputs are given the registers after all others, which nothing will read.
        for position in (0..signature.parameters.len()).sorted_by_key(|position| late.contains(position)) {
            let parameter = &signature.parameters[position];
            arguments.scalars = signature.parameters[..position].iter().map(|before| before.ty.scalars().len()).sum();
            arguments.place(&parameter.ty, parameter, &|_| parameter.uniform)?;
        }
        let shader = signature.convention == Convention::PixelShader;
        results.place(&signature.result.ty, &signature.result, &|ty| shader && !matches!(ty, Type::Float(16 | 32)))?;
        Ok(Layout { arguments: arguments.pieces, results: results.pieces })
    }

    /// The VGPRs and the SGPRs that a function may overwrite. VCC and SCC are free too.
    pub fn scratch_registers(self, signature: &Signature) -> (Vec<u16>, Vec<u16>) {
        // Under amdgpu_gfx llc overwrites s34, though a caller may have its base pointer there.
        let is_base = |it: Register| {
            signature.convention == Convention::Graphics && it == Register { file: File::Scalar, index: 34 }
        };
        let is_free = |register| !self.must_keep(signature, register) && !is_base(register);
        let free = |file, count| (0..count).filter(|&index| is_free(Register { file, index })).collect();
        (free(File::Vector, VGPRS), free(File::Scalar, self.sgprs()))
    }

    /// The numbers of all VGPRs and of all SGPRs.
    pub fn all_registers(self) -> (Vec<u16>, Vec<u16>) {
        ((0..VGPRS).collect(), (0..self.sgprs()).collect())
    }

    /// Whether the caller counts on finding `register` unchanged, unless a result is in it. Inactive
    /// lanes of all VGPRs are the caller's besides.
    pub fn must_keep(self, signature: &Signature, register: Register) -> bool {
        let index = register.index;
        match (register.file, signature.convention) {
            (File::Exec, _) => index < self.mask_words(),
            (File::Vcc | File::M0 | File::Scc, _) | (_, Convention::PixelShader) => false,
            (File::Vector, _) => index >= 40 && index % 16 >= 8,
            (File::Scalar, _) if index < 4 => !self.has(Feature::FlatScratch),
            (File::Scalar, Convention::Graphics) => !(34..64).contains(&index),
            (File::Scalar, Convention::Default) => matches!(index, 30..=39 | 48..=55 | 64..=71 | 80..=87 | 96..),
        }
    }

    /// Whether llc keeps `register` for itself in some function, and so takes no notice of it as a clobber.
    pub fn is_reserved(self, register: Register) -> bool {
        match (register.file, register.index) {
            (File::Exec | File::M0, _) => true,
            (File::Scalar, ..4) => !self.has(Feature::FlatScratch),
            // The stack, frame and base pointers, and the last ones, where a kernel has its scratch descriptor.
            (File::Scalar, index) => matches!(index, 32..=34 | 96..),
            (File::Vector | File::Vcc | File::Scc, _) => false,
        }
    }

    /// The SGPRs that the default convention gives to `inreg` arguments: all below s30 that carry nothing else.
    fn inreg_registers(self, signature: &Signature) -> Vec<u16> {
        let unused = &signature.unused_implicit_inputs;
        let is_dropped = |input: &&str| unused.iter().any(|name| name.strip_prefix("amdgpu-no-") == Some(input));
        let freed = IMPLICIT_INPUTS.into_iter().filter(|(_, inputs)| inputs.iter().all(is_dropped));
        let descriptor = (0..4).filter(|_| self.has(Feature::FlatScratch));
        descriptor.chain(freed.flat_map(|(registers, _)| registers)).chain(16..30).collect()
    }
}

/// Refuses what has not been held to llc, and what llc does not pass in registers.
fn check_known(signature: &Signature) -> Result<(), String> {
    match (&signature.platform, signature.convention) {
        (Platform::Unchecked(what), _) => Err(format!("llc's calling convention under {what} is not modelled")),
        (Platform::Hsa, Convention::PixelShader | Convention::Graphics) => {
            Err("llc compiles no graphics code for amdhsa".into())
        }
        (_, Convention::Graphics) if signature.result.uniform => {
            Err("under amdgpu_gfx, an `inreg` result goes through memory".into())
        }
        (_, Convention::PixelShader) if signature.result.ty.scalars().iter().any(|ty| ty.bits() == 1) => {
            Err("llc has no register for a shader's i1 result".into())
        }
        _ => Ok(()),
    }
}

/// The dropped inputs, unless llc then moves the others in ways that are not modelled.
fn late_inputs(signature: &Signature) -> Result<&[usize], String> {
    let dropped = &signature.dropped_inputs;
    let inputs = || signature.parameters.iter().enumerate().filter(|(_, parameter)| !parameter.uniform);
    let kept = inputs().map(|(position, _)| !dropped.contains(&position)).collect_vec();
    let has_aggregate = inputs().any(|(_, parameter)| matches!(parameter.ty, Type::Struct { .. } | Type::Array(..)));
    // The hardware needs an interpolation mode, so llc adds an input if none of the first is kept.
    let adds_input = kept.iter().position(|&kept| kept).is_some_and(|first| first >= 4);
    if !dropped.is_empty() && (has_aggregate || adds_input) {
        return Err("the shader has unread inputs, for which llc moves the others".into());
    }
    Ok(dropped)
}

impl Assigner {
    /// `in_sgprs` says whether a scalar of this type goes in SGPRs.
    fn place(&mut self, ty: &Type, parameter: &Parameter, in_sgprs: &dyn Fn(&Type) -> bool) -> Result<(), String> {
        match ty {
            Type::Void => Ok(()),
            Type::Struct { fields, .. } => fields.iter().try_for_each(|field| self.place(field, parameter, in_sgprs)),
            Type::Vector(count, element) if element.bits() == 16 && self.gcn.generation() >= 8 => {
                let mut place = Place::Vgpr(0);
                for position in 0..*count {
                    if position % 2 == 0 {
                        place = self.next(in_sgprs(element))?;
                    }
                    let (scalar, extension) = (self.scalars, Extension::Unspecified);
                    self.pieces.push(Piece {
                        scalar,
                        scalar_bit: 0,
                        bits: 16,
                        place,
                        place_bit: position % 2 * 16,
                        extension,
                    });
                    self.scalars += 1;
                }
                Ok(())
            }
            Type::Vector(_, element) if !matches!(element.bits(), 1..=32 | 64 | 128) => {
                Err(format!("how llc passes a vector of i{} is not modelled", element.bits()))
            }
            Type::Vector(count, element) | Type::Array(count, element) => {
                (0..*count).try_for_each(|_| self.place(element, parameter, in_sgprs))
            }
            Type::Float(16) if self.gcn.generation() < 8 => {
                Err(format!("{} passes a half as a float", self.gcn.name()))
            }
            Type::Int(bits) | Type::Float(bits) | Type::Pointer { bits, .. } => {
                for scalar_bit in (0..*bits).step_by(32) {
                    let (scalar, place, extension) = (self.scalars, self.next(in_sgprs(ty))?, parameter.extension);
                    self.pieces.push(Piece {
                        scalar,
                        scalar_bit,
                        bits: (bits - scalar_bit).min(32),
                        place,
                        place_bit: 0,
                        extension,
                    });
                }
                self.scalars += 1;
                Ok(())
            }
        }
    }

    fn next(&mut self, scalar: bool) -> Result<Place, String> {
        let subject = self.subject;
        match scalar {
            true => {
                self.sgprs.next().map(Place::Sgpr).ok_or_else(|| format!("the {subject} would not fit in the SGPRs"))
            }
            false => self.vgprs.next().map(Place::Vgpr).ok_or_else(|| format!("the {subject} would go through memory")),
        }
    }
}
