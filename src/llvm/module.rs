//! A parsed module: its functions, their blocks and their values.

use std::ops::Range;
use std::sync::Arc;

use num_bigint::BigUint;

use super::{Instruction, Operation};
use crate::error::LineError;
pub use crate::kernel::ValueId;
use crate::target::{
    Convention, Denormals, Extension, FloatModes, Machine, Parameter, Platform, Signature, Surroundings, Target, Type,
};

#[derive(Clone, Debug)]
pub struct Module {
    /// What all spans index.
    pub text: String,
    pub triple: Option<String>,
    /// The definitions, in order.
    pub functions: Vec<Function>,
    /// The tokens of each statement outside the functions, but for names of files and declarations of intrinsics.
    pub frame: Vec<String>,
}

/// An index into `Function::blocks`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub usize);

#[derive(Clone, Debug)]
pub struct Function {
    /// Without the `@`, quotes or escapes.
    pub name: String,
    pub line: u32,
    /// From `define` to the closing brace.
    pub span: Range<usize>,
    /// Its tokens up to the body, without the names of parameters.
    pub header: String,
    /// The module's.
    pub triple: Option<String>,
    /// As spelled, such as `amdgpu_kernel`.
    pub convention: Option<String>,
    /// Parameter `n` is `ValueId(n)`.
    pub parameters: Vec<Attributes>,
    pub result: Attributes,
    /// `None` if the type is not modelled.
    pub result_type: Option<Type>,
    pub variadic: bool,
    /// String attributes such as `target-cpu`, those of attribute groups included.
    pub properties: Vec<(String, String)>,
    /// What may end up beside the function's code, wherever that is inlined.
    pub surroundings: Surroundings,
    /// The parameters, then the instructions' results.
    pub values: Vec<Value>,
    /// The entry block comes first, and each block ends with a terminator.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub struct Value {
    /// As spelled in operands, with the `%`.
    pub name: String,
    /// Known if the type is modelled, and the definition or a modelled use states it.
    pub ty: Option<Type>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub instructions: Vec<Instruction>,
}

/// What is said about a parameter, an argument or a result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub inreg: bool,
    pub extension: Extension,
    /// Poison here is undefined behaviour.
    pub noundef: bool,
    /// The value is poison outside each of these half-open ranges, which may wrap.
    pub ranges: Vec<(BigUint, BigUint)>,
    /// The value is poison in these float classes.
    pub excluded_classes: u16,
    /// The value is poison unless this many low bits are zero.
    pub aligned_bits: u32,
    pub noalias: bool,
    pub readonly: bool,
    /// Promises that have no meaning here, such as `returned`.
    pub unmodelled: Vec<String>,
    /// The attribute, such as `byval`, that passes the value through memory.
    pub in_memory: Option<String>,
    /// For a whole run, the bytes and the alignment of what such a pointer points to.
    pub pointee: Option<(u64, u64)>,
}

/// A place in the program that the IR was compiled from.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub file: Arc<str>,
    pub line: u32,
}

impl Module {
    /// Appends to `text` those of `declarations` whose function this module does not declare.
    pub fn declare<'a>(&self, text: &mut String, declarations: impl IntoIterator<Item = &'a String>) {
        let callee = |line: &str| Some(line.split_once('@')?.1.split_once('(')?.0.trim_matches('"').to_owned());
        let declared = self.text.lines().filter(|line| line.trim_start().starts_with("declare"));
        let declared: rustc_hash::FxHashSet<_> = declared.map(callee).collect();
        let missing = declarations.into_iter().filter(|line| !declared.contains(&callee(line)));
        text.extend(missing.flat_map(|line| ["\n", line, "\n"]));
    }

    /// Refuses a module that was compiled for the other vendor's GPUs, or for another chip or wave size.
    pub fn check_target(&self, target: Target) -> Result<(), LineError> {
        self.check_vendor(target)?;
        self.functions.iter().try_for_each(|function| function.check_target(target))
    }

    pub fn check_vendor(&self, target: Target) -> Result<(), LineError> {
        let triple = self.triple.as_deref().unwrap_or_default();
        let example = match target.0 {
            Machine::Ptx(_) if triple.starts_with("amdgcn") => "gfx1100",
            Machine::Gcn(_) if triple.starts_with("nvptx") => "sm_90",
            _ => return Ok(()),
        };
        let chip = self.functions.iter().find_map(|function| function.property("target-cpu")).unwrap_or(example);
        Err(LineError::new(0, format!("this IR is for {triple}; pass --target {chip}, or compile it for {target}")))
    }
}

impl Function {
    /// Refuses a function that was compiled for another chip or wave size. IR for a CPU suits every target.
    pub fn check_target(&self, target: Target) -> Result<(), LineError> {
        let is_for_gpu = self.triple.as_ref().is_some_and(|it| it.starts_with("amdgcn") || it.starts_with("nvptx"));
        let refuse = |own: String, advice: String| {
            Err(LineError::new(self.line, format!("`{}` is for {own}; {advice}", self.name)))
        };
        let names_gpu = |chip: &&str| match *chip {
            "" | "generic" | "generic-hsa" => false,
            _ => is_for_gpu || chip.starts_with("gfx") || chip.starts_with("sm_"),
        };
        let suits = |chip: &str| match target.0 {
            Machine::Gcn(gcn) => chip == gcn.name(),
            Machine::Ptx(ptx) => ptx.accepts(chip),
        };
        if let Some(chip) = self.property("target-cpu").filter(names_gpu).filter(|chip| !suits(chip)) {
            return refuse(format!("{chip}, not {target}"), Target::advice_for(chip));
        }
        let mut features = self.property("target-features").unwrap_or_default().split(',');
        match features.find_map(|feature| feature.strip_prefix("+wavefrontsize")) {
            Some(lanes) if matches!(target.0, Machine::Gcn(_)) && lanes != target.lanes().to_string() => {
                refuse(format!("waves of {lanes} lanes"), format!("pass --wave {lanes}, or compile it again"))
            }
            _ => Ok(()),
        }
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    /// The instruction at this position among them all.
    pub fn instruction(&self, mut position: usize) -> Option<&Instruction> {
        self.blocks.iter().find_map(|block| {
            let found = block.instructions.get(position);
            position = position.saturating_sub(block.instructions.len());
            found
        })
    }

    /// Whether it has code that changes NVIDIA's carry flag and that llc may put anywhere.
    pub fn may_move_carry_code(&self) -> bool {
        self.instructions().any(|each| match &each.operation {
            Operation::Assembly(assembly) => !assembly.has_side_effects && assembly.text.contains(".cc"),
            _ => each.disturbs_carry(),
        })
    }

    /// The name of the mode for operands of this width.
    pub fn denormal_mode(&self, width: u32) -> &'static str {
        let single = self.property("denormal-fp-math-f32").filter(|modes| width == 32 && !modes.is_empty());
        // The attribute is "output,input", or one mode for both.
        match single.or(self.property("denormal-fp-math")).and_then(|modes| modes.split(',').rfind(|it| !it.is_empty()))
        {
            None | Some("ieee") => "ieee",
            Some("preserve-sign") => "preserve-sign",
            Some("positive-zero") => "positive-zero",
            Some(_) => "dynamic",
        }
    }

    /// How `fcmp` reads floats of this width.
    pub fn denormals(&self, width: u32) -> Denormals {
        match self.denormal_mode(width) {
            "ieee" => Denormals::Kept,
            "dynamic" => Denormals::Dynamic,
            _ => Denormals::Flushed,
        }
    }

    /// The attributes that give another function the same modes.
    pub fn float_attributes(&self) -> String {
        match [64, 32].map(|width| self.denormal_mode(width)) {
            ["ieee", "ieee"] => String::new(),
            [other, single] => format!(r#" "denormal-fp-math"="{other}" "denormal-fp-math-f32"="{single}""#),
        }
    }

    /// What llc puts in an AMD chip's mode register. That has no `positive-zero`, for which llc keeps denormals.
    pub fn float_modes(&self) -> FloatModes {
        let mode =
            |width| if self.denormal_mode(width) == "positive-zero" { Denormals::Kept } else { self.denormals(width) };
        FloatModes { single: mode(32), other: mode(64) }
    }

    /// The parameters and the result, if all have modelled types.
    pub fn interface(&self) -> Result<(Vec<Parameter>, Parameter), LineError> {
        let describe = |what: &str, ty: &Option<Type>, attributes: &Attributes| match (ty, &attributes.in_memory) {
            (_, Some(attribute)) => Err(format!("{what} goes through memory (`{attribute}`)")),
            (None, _) => Err(format!("the type of {what} is not modelled, or is over a limit")),
            (Some(ty), _) => {
                Ok(Parameter { ty: ty.clone(), uniform: attributes.inreg, extension: attributes.extension })
            }
        };
        let parameters = self.values.iter().zip(&self.parameters);
        let parameters = parameters.map(|(value, attributes)| describe(&value.name, &value.ty, attributes));
        let both =
            || Ok((parameters.collect::<Result<_, _>>()?, describe("the result", &self.result_type, &self.result)?));
        both().map_err(|cause: String| LineError::new(self.line, cause))
    }

    /// The interface, if llc's way of calling the function is modelled too.
    pub fn signature(&self) -> Result<Signature, LineError> {
        self.signature_under(self.convention.as_deref())
    }

    /// The same, were the function of this calling convention.
    pub(super) fn signature_under(&self, convention: Option<&str>) -> Result<Signature, LineError> {
        let refuse = |cause: String| Err(LineError::new(self.line, cause));
        let convention = match convention {
            _ if self.variadic => return refuse("variable arguments go through memory".into()),
            None | Some("ccc" | "fastcc" | "ptx_device") => Convention::Default,
            Some("amdgpu_gfx") => Convention::Graphics,
            Some("amdgpu_ps") => Convention::PixelShader,
            Some(other) => return refuse(format!("the calling convention `{other}` is not modelled")),
        };
        let (parameters, result) = self.interface()?;
        let names = self.properties.iter().map(|(name, _)| name);
        let unused_implicit_inputs = names.filter(|name| name.starts_with("amdgpu-no-")).cloned().collect();
        let float_modes = self.float_modes();
        let (name, dropped_inputs) = (self.name.clone(), self.dropped_inputs());
        let platform = self.platform();
        Ok(Signature {
            name,
            convention,
            platform,
            parameters,
            result,
            unused_implicit_inputs,
            dropped_inputs,
            float_modes,
        })
    }

    fn platform(&self) -> Platform {
        let moves_registers =
            ["enable-flat-scratch", "architected-flat-scratch", "architected-sgprs", "user-sgpr-init16-bug"];
        let mut features = self.property("target-features").unwrap_or_default().split(',');
        if let Some(feature) =
            features.find(|feature| moves_registers.contains(&feature.trim_start_matches(['+', '-'])))
        {
            return Platform::Unchecked(format!("the target feature `{feature}`"));
        }
        let triple = self.triple.as_deref().unwrap_or_default();
        match triple.split('-').collect::<Vec<_>>()[..] {
            _ if self.convention.as_deref() == Some("ptx_device") => Platform::Unchecked("`ptx_device`".into()),
            ["amdgcn"] | ["amdgcn", "" | "amd"] | ["amdgcn", _, "" | "unknown" | "amdpal", ..] => Platform::Plain,
            ["amdgcn", _, "amdhsa", ..] => Platform::Hsa,
            ["amdgcn", _, "mesa3d", ..] => Platform::Mesa,
            ["amdgcn" | "r600", ..] => Platform::Unchecked(format!("the triple {triple}")),
            // IR for a CPU is compiled with `-mtriple=amdgcn`.
            _ => Platform::Plain,
        }
    }

    /// Of a pixel shader's first 16 vector inputs, those that no attribute asks for. llc gives them
    /// registers only if they are read.
    pub fn optional_inputs(&self) -> Vec<usize> {
        if self.convention.as_deref() != Some("amdgpu_ps") {
            return Vec::new();
        }
        let number = |mask: &str| match mask.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16),
            None => u32::from_str_radix(mask, if mask.starts_with('0') { 8 } else { 10 }),
        };
        let asked_for = self.property("InitialPSInputAddr").and_then(|mask| number(mask).ok()).unwrap_or(0);
        let inputs = (0..self.parameters.len()).filter(|&position| !self.parameters[position].inreg);
        // llc numbers each field of an aggregate, so the mask's bits are then not the parameters'.
        let is_aggregate =
            |position: usize| matches!(self.values[position].ty, Some(Type::Struct { .. } | Type::Array(..)));
        let asked_for = if asked_for & 0xffff != 0xffff && inputs.clone().any(is_aggregate) { 0 } else { asked_for };
        inputs.zip(0..16).filter(|&(_, input)| asked_for >> input & 1 == 0).map(|(position, _)| position).collect()
    }

    /// The optional inputs that nothing reads.
    fn dropped_inputs(&self) -> Vec<usize> {
        let is_read =
            |position: usize| self.instructions().flat_map(|user| &user.uses).any(|value| value.0 == position);
        self.optional_inputs().into_iter().filter(|&position| !is_read(position)).collect()
    }
}
