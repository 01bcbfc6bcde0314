//! Float arithmetic, which only a whole run reads. Its meaning is a name for `machine::float`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{B16, B32, Clamp, Dual, Feature, Format, Gcn, Input, Kind, LATEST, LONG, Opcode, Output, SHORT, Table};

/// What an instruction computes.
#[derive(Clone, Debug)]
pub struct Arithmetic {
    /// Each operation, with the positions of its arguments among the inputs and then the earlier results.
    pub steps: Vec<(String, Vec<usize>)>,
}

#[derive(Default)]
struct Floats {
    table: Table,
    arithmetic: FxHashMap<String, Arithmetic>,
}

fn float(width: u32) -> Input {
    Input::Data(Kind::Float, width)
}

/// No text can spell it.
fn mixture_name(halves: [bool; 3]) -> String {
    format!("v_fma_mix_f32 {halves:?}")
}

impl Floats {
    fn add(
        &mut self,
        name: &str,
        format: Format,
        width: u32,
        inputs: &[Input],
        steps: &[(&str, &[usize])],
    ) -> &mut Opcode {
        let steps = steps.iter().map(|(operation, arguments)| ((*operation).to_owned(), arguments.to_vec())).collect();
        self.arithmetic.insert(name.to_owned(), Arithmetic { steps });
        let has_half = width == 16 || inputs.contains(&float(16));
        let clears = format == SHORT;
        let opcode =
            self.table.add(name, format, [Output::Vector(width)], [], |[]| unreachable!("a run gives the meaning"));
        opcode.inputs = inputs.to_vec();
        opcode
            .since(if has_half && !name.contains("f32") { 8 } else { 0 })
            .clamp(Clamp::Unconfirmed)
            .clears_high_half(clears)
    }

    fn arithmetic(&mut self, width: u32) {
        let (ty, [one, two, three]) = (format!("f{width}"), [1, 2, 3].map(|count| vec![float(width); count]));
        let binary = if width == 64 { Format::Vector(12..=LATEST) } else { SHORT };
        let paired = if width == 32 { Dual::Both } else { Dual::Neither };
        let named = |operation: &str| format!("{operation}.{ty}");
        let (min, max, fma) = (named("min"), named("max"), named("fma"));
        for (name, operation, order) in
            [("add", "add", [0, 1]), ("mul", "mul", [0, 1]), ("sub", "sub", [0, 1]), ("subrev", "sub", [1, 0])]
        {
            if width < 64 || operation != "sub" {
                self.add(&format!("v_{name}_{ty}"), binary.clone(), width, &two, &[(&named(operation), &order)])
                    .dual(paired);
            }
        }
        for (name, operation) in [("min", &min), ("max", &max)] {
            let entry = self.add(&format!("v_{name}_{ty}"), binary.clone(), width, &two, &[(operation, &[0, 1])]);
            entry.dual(paired).spelled(12..=LATEST, format!("v_{name}_num_{ty}"));
            self.add(&format!("v_{name}imum_{ty}"), LONG, width, &two, &[(&named(&format!("{name}.nan")), &[0, 1])])
                .since(12);
        }
        let unary = "rcp:rcp.approx rsq:rsqrt.approx sqrt:sqrt.approx fract:fract frexp_mant:mantissa \
                     exp:ex2.approx log:lg2.approx sin:sin.turns cos:cos.turns";
        for (name, operation) in
            unary.split_whitespace().filter_map(|pair| pair.split_once(':')).take(if width == 64 { 5 } else { 9 })
        {
            self.add(&format!("v_{name}_{ty}"), SHORT, width, &one, &[(&named(operation), &[0])]);
        }
        for (name, rounding) in [("floor", "rmi"), ("ceil", "rpi"), ("trunc", "rzi"), ("rndne", "rni")] {
            self.add(&format!("v_{name}_{ty}"), SHORT, width, &one, &[(&format!("cvt.{rounding}.{ty}.{ty}"), &[0])]);
        }
        self.add(&format!("v_fma_{ty}"), LONG, width, &three, &[(&fma, &[0, 1, 2])]);
        self.add(&format!("v_div_fixup_{ty}"), LONG, width, &three, &[(&named("fixup"), &[0, 1, 2])]);
        let (format, count) = if width == 16 { (SHORT, B16) } else { (LONG, B32) };
        self.add(&format!("v_ldexp_{ty}"), format, width, &[float(width), count], &[(&named("ldexp"), &[0, 1])]);
        if width == 64 {
            return;
        }
        let accumulating = [float(width), float(width), Input::Old(0)];
        let first = if width == 32 { 9 } else { 10 };
        self.add(&format!("v_fmac_{ty}"), SHORT, width, &accumulating, &[(&fma, &[0, 1, 2])])
            .since(first)
            .needs(Feature::Xnor)
            .dual(paired);
        for name in ["fmaak", "fmamk"] {
            self.add(&format!("v_{name}_{ty}"), Format::Either(0..=LATEST), width, &three, &[(&fma, &[0, 1, 2])])
                .since(10);
        }
        self.add(&format!("v_med3_{ty}"), LONG, width, &three, &[(&named("med3"), &[0, 1, 2])]).since(if width == 16 {
            9
        } else {
            0
        });
        for (name, inner, outer, since) in
            [("min3", &min, &min, 0), ("max3", &max, &max, 0), ("minmax", &min, &max, 11), ("maxmin", &max, &min, 11)]
        {
            self.add(&format!("v_{name}_{ty}"), LONG, width, &three, &[(inner, &[0, 1]), (outer, &[3, 2])])
                .since(since.max(if width == 16 { 9 } else { 0 }));
        }
    }

    fn conversions(&mut self) {
        let pairs = "f32:i32 f32:u32 f64:i32 f64:u32 f16:i16 f16:u16 f16:f32 f32:f64";
        for (first, second) in pairs.split(' ').filter_map(|pair| pair.split_once(':')) {
            for [to, from] in [[first, second], [second, first]] {
                let [to_width, from_width] = [to, from].map(|ty| ty[1..].parse().expect("a width"));
                let input =
                    if from.starts_with('f') { float(from_width) } else { Input::Data(Kind::Plain, from_width) };
                let operation = format!("cvt{}.{to}.{from}", if to.starts_with('f') { "" } else { ".rzi" });
                let operation = operation.replace(".i", ".s");
                self.add(&format!("v_cvt_{to}_{from}"), SHORT, to_width, &[input], &[(&operation, &[0])]);
            }
        }
        for byte in 0..4 {
            self.add(
                &format!("v_cvt_f32_ubyte{byte}"),
                SHORT,
                32,
                &[B32],
                &[(&format!("byte{byte}"), &[0]), ("cvt.f32.u32", &[1])],
            );
        }
    }

    /// `v_fma_mix_f32` has an entry for each choice of the sources that are halves.
    fn mixtures(&mut self) {
        for halves in (0..8).map(|bits| [0, 1, 2].map(|source| bits >> source & 1 == 1)) {
            let (mut steps, mut arguments) = (Vec::new(), [0, 1, 2]);
            for source in (0..3).filter(|&source| halves[source]) {
                arguments[source] = 3 + steps.len();
                steps.push(("cvt.f32.f16", &[0, 1, 2][source..=source]));
            }
            steps.push(("fma.f32", &arguments));
            let inputs = halves.map(|is_half| float(if is_half { 16 } else { 32 }));
            self.add(&mixture_name(halves), LONG, 32, &inputs, &steps).needs(Feature::Xnor);
        }
    }

    fn others(&mut self) {
        for name in ["add", "mul", "min", "max"] {
            self.add(&format!("v_pk_{name}_f16"), Format::Packed, 16, &[B16; 2], &[(&format!("{name}.f16"), &[0, 1])])
                .since(9);
        }
        self.add("v_pk_fma_f16", Format::Packed, 16, &[B16; 3], &[("fma.f16", &[0, 1, 2])]).since(9);
        for name in ["cubeid", "cubema", "cubesc", "cubetc"] {
            self.add(&format!("v_{name}_f32"), LONG, 32, &[float(32); 3], &[(&format!("{name}.f32"), &[0, 1, 2])]);
        }
        let legacy = self.add("v_mul_legacy_f32", SHORT, 32, &[float(32); 2], &[("mul.legacy.f32", &[0, 1])]);
        legacy.spelled(11..=LATEST, "v_mul_dx9_zero_f32");
    }
}

static FLOATS: LazyLock<Floats> = LazyLock::new(|| {
    let mut floats = Floats::default();
    [16, 32, 64].into_iter().for_each(|width| floats.arithmetic(width));
    floats.conversions();
    floats.mixtures();
    floats.others();
    floats
});

impl Opcode {
    /// The float instruction that the chip's assembler reads `mnemonic` as.
    pub fn float(mnemonic: &str, gcn: Gcn) -> Option<&'static Opcode> {
        let is_meant = |opcode: &&Opcode| opcode.name == mnemonic || opcode.mnemonic(gcn) == mnemonic;
        FLOATS.table.0.iter().filter(is_meant).find(|opcode| opcode.exists_on(gcn))
    }

    /// `v_fma_mix_f32`, of which these sources are halves.
    pub fn mixed(halves: [bool; 3], gcn: Gcn) -> Option<&'static Opcode> {
        Opcode::float(&mixture_name(halves), gcn)
    }

    #[cfg(test)]
    pub fn all_floats() -> impl Iterator<Item = &'static Opcode> {
        FLOATS.table.0.iter()
    }

    pub fn arithmetic(&self) -> Option<&'static Arithmetic> {
        FLOATS.arithmetic.get(&self.name)
    }

    /// Whether the unit for transcendental functions runs it.
    pub fn is_transcendental(&self) -> bool {
        ["v_rcp_", "v_rsq_", "v_sqrt_", "v_exp_", "v_log_", "v_sin_", "v_cos_"]
            .iter()
            .any(|start| self.name.starts_with(start))
    }
}
