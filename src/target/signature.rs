//! A function's interface, as far as calling conventions care.

/// The type of an argument or result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Int(u32),
    /// An IEEE float of 16, 32 or 64 bits.
    Float(u32),
    Pointer {
        address_space: u32,
        bits: u32,
    },
    Vector(u32, Box<Type>),
    Array(u32, Box<Type>),
    Struct {
        fields: Vec<Type>,
        packed: bool,
    },
}

impl Type {
    /// The integers, floats and pointers inside, in order.
    pub fn scalars(&self) -> Vec<&Type> {
        match self {
            Type::Void => Vec::new(),
            Type::Int(_) | Type::Float(_) | Type::Pointer { .. } => vec![self],
            Type::Vector(count, element) | Type::Array(count, element) => element.scalars().repeat(*count as usize),
            Type::Struct { fields, .. } => fields.iter().flat_map(Type::scalars).collect(),
        }
    }

    /// The values that a function with this result gives: a structure's fields, or else the one.
    pub fn fields(&self) -> &[Type] {
        match self {
            Type::Void => &[],
            Type::Struct { fields, .. } => fields,
            single => std::slice::from_ref(single),
        }
    }

    /// The bits of all scalars, without padding.
    pub fn bits(&self) -> u32 {
        match self {
            Type::Int(bits) | Type::Float(bits) | Type::Pointer { bits, .. } => *bits,
            _ => self.scalars().into_iter().map(Type::bits).sum(),
        }
    }
}

/// What fills a word above a narrow value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extension {
    #[default]
    Unspecified,
    Zero,
    Sign,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub ty: Type,
    /// `inreg`: the same in all lanes.
    pub uniform: bool,
    pub extension: Extension,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Convention {
    #[default]
    Default,
    /// `amdgpu_gfx`.
    Graphics,
    /// `amdgpu_ps`.
    PixelShader,
}

/// The system that an AMD function is built for, as its triple says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Platform {
    /// None, or `amdpal`.
    #[default]
    Plain,
    Hsa,
    Mesa,
    /// Something under which llc's conventions have not been checked, for messages.
    Unchecked(String),
}

/// How float compares read denormals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Denormals {
    #[default]
    Kept,
    Flushed,
    /// Decided at run time.
    Dynamic,
}

impl Denormals {
    /// The name of the input that says whether floats of this width are flushed, where that is open.
    pub fn switch(width: u32) -> &'static str {
        if width == 32 { "flush_f32" } else { "flush_f16_f64" }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatModes {
    pub single: Denormals,
    /// For halves and doubles.
    pub other: Denormals,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub name: String,
    pub convention: Convention,
    pub platform: Platform,
    pub parameters: Vec<Parameter>,
    pub result: Parameter,
    /// The `amdgpu-no-*` attributes, which free scalar registers for `inreg` arguments.
    pub unused_implicit_inputs: Vec<String>,
    /// The positions of a pixel shader's parameters that get no register, as nothing reads them.
    pub dropped_inputs: Vec<usize>,
    /// What an AMD caller has put in the mode register.
    pub float_modes: FloatModes,
}

impl Signature {
    /// Of the default convention, with no attributes.
    pub fn plain(name: &str, parameters: Vec<Parameter>, result: Parameter) -> Self {
        let (convention, unused_implicit_inputs, dropped_inputs, float_modes, platform) = Default::default();
        Signature {
            name: name.to_owned(),
            convention,
            parameters,
            result,
            unused_implicit_inputs,
            dropped_inputs,
            float_modes,
            platform,
        }
    }

    /// The scalars of all arguments, in order.
    pub fn argument_scalars(&self) -> impl Iterator<Item = &Type> {
        self.parameters.iter().flat_map(|parameter| parameter.ty.scalars())
    }
}
