//! The calling conventions, against llc on generated signatures: every convention, triple and kind of type.

use fastrand::Rng;
use itertools::Itertools;

use super::gcn_tools::{assert_none, label, llc_as_stated, scale, target};
use crate::llvm::{self, type_name};
use crate::target::Type;
use crate::target::gcn::Gcn;
use crate::{Outcome, Source, VerifyOptions, verify};

const TRIPLES: [&str; 5] = ["amdgcn", "amdgcn-amd-amdhsa", "amdgcn-amd-amdpal", "amdgcn-mesa-mesa3d", "amdgcn--"];

fn scalar_type(rng: &mut Rng) -> Type {
    match rng.u8(..8) {
        0 => Type::Int(rng.u32(1..=130)),
        1 | 2 => Type::Float(16 << rng.u8(..3)),
        3 => {
            let (address_space, bits) = rng.choice([(0, 64), (1, 64), (3, 32), (4, 64), (5, 32), (6, 32)]).unwrap();
            Type::Pointer { address_space, bits }
        }
        _ => Type::Int(rng.choice([1, 8, 16, 32, 32, 64]).unwrap()),
    }
}

fn any_type(rng: &mut Rng, depth: u8) -> Type {
    match rng.u8(..if depth < 2 { 10 } else { 8 }) {
        0..5 => scalar_type(rng),
        5..8 => Type::Vector(rng.u32(1..=5), Box::new(scalar_type(rng))),
        8 => Type::Array(rng.u32(1..=2), Box::new(any_type(rng, depth + 1))),
        _ => {
            Type::Struct { fields: (0..rng.u8(1..=3)).map(|_| any_type(rng, depth + 1)).collect(), packed: rng.bool() }
        }
    }
}

/// Writes a function that makes each scalar of its result from a scalar of its arguments.
struct Mover {
    rng: Rng,
    lines: Vec<String>,
    parameters: Vec<Type>,
}

impl Mover {
    fn emit(&mut self, instruction: String) -> String {
        self.lines.push(format!("%t{} = {instruction}", self.lines.len()));
        format!("%t{}", self.lines.len() - 1)
    }

    /// One scalar of `value`, as an integer of this many bits.
    fn take(&mut self, ty: &Type, value: String, bits: u32) -> String {
        let (name, own) = (type_name(ty), ty.bits());
        let (inner, instruction) = match ty {
            Type::Vector(count, inner) => {
                (&**inner, format!("extractelement {name} {value}, i32 {}", self.rng.u32(..*count)))
            }
            Type::Array(count, inner) => (&**inner, format!("extractvalue {name} {value}, {}", self.rng.u32(..*count))),
            Type::Struct { fields, .. } => {
                let field = self.rng.usize(..fields.len());
                (&fields[field], format!("extractvalue {name} {value}, {field}"))
            }
            Type::Float(_) => (&Type::Int(own), format!("bitcast {name} {value} to i{own}")),
            Type::Pointer { .. } => (&Type::Int(own), format!("ptrtoint {name} {value} to i{own}")),
            _ if own == bits => return value,
            _ => {
                let cast = if own > bits { "trunc" } else { self.rng.choice(["zext", "sext"]).unwrap() };
                return self.emit(format!("{cast} {name} {value} to i{bits}"));
            }
        };
        let value = self.emit(instruction);
        self.take(inner, value, bits)
    }

    fn make(&mut self, ty: &Type) -> String {
        let (name, bits) = (type_name(ty), ty.bits());
        let (parts, insert, index_type) = match ty {
            Type::Vector(count, inner) => (vec![&**inner; *count as usize], "insertelement", "i32 "),
            Type::Array(count, inner) => (vec![&**inner; *count as usize], "insertvalue", ""),
            Type::Struct { fields, .. } => (fields.iter().collect(), "insertvalue", ""),
            _ => {
                let position = self.rng.usize(..self.parameters.len());
                let value = self.take(&self.parameters[position].clone(), format!("%a{position}"), bits);
                let cast = if matches!(ty, Type::Pointer { .. }) { "inttoptr" } else { "bitcast" };
                return self.emit(format!("{cast} i{bits} {value} to {name}"));
            }
        };
        parts.into_iter().enumerate().fold("poison".into(), |whole, (index, part)| {
            let value = self.make(part);
            self.emit(format!("{insert} {name} {whole}, {} {value}, {index_type}{index}", type_name(part)))
        })
    }

    fn attributes(&mut self, ty: &Type, inreg_in: u8) -> String {
        let extension = if matches!(ty, Type::Int(_)) { ["", "zeroext", "signext"][self.rng.usize(..3)] } else { "" };
        format!("{} {extension}", if self.rng.u8(..inreg_in) == 0 { "inreg" } else { "" })
    }
}

fn mover(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let convention = rng.choice(["", "fastcc", "amdgpu_gfx", "amdgpu_ps", "amdgpu_ps"]).unwrap();
    let (result, parameters) = (any_type(&mut rng, 0), (0..rng.u8(1..=4)).map(|_| any_type(&mut rng, 0)).collect_vec());
    let asked_for = rng.choice(["", "", r#""InitialPSInputAddr"="5""#, r#""InitialPSInputAddr"="0xffff""#]).unwrap();
    let mut mover = Mover { rng, lines: Vec::new(), parameters: parameters.clone() };
    let declare =
        |(position, ty): (usize, &Type)| format!("{} {} %a{position}", type_name(ty), mover.attributes(ty, 3));
    let declared = parameters.iter().enumerate().map(declare).join(", ");
    let (attributes, value, result) = (mover.attributes(&result, 8), mover.make(&result), type_name(&result));
    let body = mover.lines.join("\n ");
    format!(
        "define {convention} {attributes} {result} @f{seed}({declared}) {asked_for} {{\n {body}\n ret {result} {value}\n}}\n"
    )
}

#[test]
fn llc_s_code_is_proven_for_every_signature_that_has_a_layout() {
    let (mut faults, mut seeds) = (Vec::new(), 0..);
    for (gcn, triple) in Gcn::all().cartesian_product(TRIPLES) {
        let head = format!("target triple = \"{triple}\"\n");
        let has_layout = |text: &String| {
            let module = llvm::Module::parse(&(head.clone() + text)).unwrap();
            module.functions[0].signature().is_ok_and(|signature| gcn.layout(&signature).is_ok())
        };
        let functions = seeds.by_ref().map(mover).filter(has_layout).take(12 * scale()).collect_vec();
        let ir = Source::new("movers.ll", &(head + &functions.concat()));
        let code = Source::new("movers.s", &llc_as_stated(gcn, &ir.text));
        let report = verify(&ir, &code, target(gcn), &VerifyOptions::default()).unwrap();
        for (finding, text) in report.findings().iter().zip_eq(&functions) {
            let is_open = finding.outcome() == Outcome::Skipped || finding.to_string().contains("unconfirmed");
            if finding.outcome() != Outcome::Proven && !is_open {
                let (header, said) = (text.lines().next().unwrap(), finding.to_string());
                faults.push(format!("{} {triple}: {header} {}", label(gcn), said.lines().next().unwrap()));
            }
        }
    }
    assert_none(&faults);
}
