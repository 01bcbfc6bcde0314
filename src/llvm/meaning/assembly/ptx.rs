//! Runs a block of PTX as the body of a function. llc joins the virtual registers of a value that
//! a loop carries, so operands can share here too.

use itertools::Itertools;

use super::template::{Class, Template};
use super::{Flag, Meaning, Run, Sharing};
use crate::target::Place;
use crate::target::ptx::{Function, Module, Operand, Ptx, execute, module_text};
use crate::term::{Role, Terms};

const PREFIX: &str = "%operand_";

pub fn run(terms: &mut Terms, chip: Ptx, template: &Template, sharing: Option<Sharing>) -> Meaning<Run> {
    let home = |operand: usize| match (template.slots[operand].class, sharing) {
        (Class::Tied(output), _) => output,
        (_, Some((output, input))) if input == operand => output,
        _ => operand,
    };
    let is_register = |&operand: &usize| !matches!(template.slots[operand].class, Class::Immediate(_));
    let inputs = (template.outputs..template.slots.len()).filter(is_register).collect_vec();
    let function = as_function(chip, template, &inputs, home)?;
    let outcome = execute(terms, &function, Role::Input).map_err(super::obstacle)?;

    let steps = function.statements.iter().filter_map(|statement| statement.instruction.as_ref());
    let accesses = steps.skip(inputs.len()).enumerate().flat_map(|(step, instruction)| {
        instruction.accesses().into_iter().filter_map(move |access| match access.operand {
            Operand::Register(register) => {
                Some((step, register.name.strip_prefix(PREFIX)?.parse::<usize>().ok()?, access.written))
            }
            _ => None,
        })
    });
    let (writes, reads): (Vec<_>, Vec<_>) = accesses.partition(|&(_, _, written)| written);
    if let Some((_, input, _)) = writes.iter().find(|&&(_, operand, _)| operand >= template.outputs) {
        return Err(format!("the inline assembly writes its input ${input}"));
    }
    let is_risk = |&(output, input): &Sharing| {
        let first = writes.iter().find(|write| write.1 == output).map_or(usize::MAX, |write| write.0);
        template.slots[output].bits == template.slots[input].bits
            && reads.iter().any(|&(step, operand, _)| operand == input && step > first)
    };
    let output = |(operand, slot): (u32, &super::template::Slot)| outcome.read(terms, 64 * operand, slot.bits);
    let outputs = (0..).zip(&template.slots[..template.outputs]).map(output).chain(outcome.flag_after).collect_vec();
    let (before, is_written) = (outcome.flag_before, outcome.flag_after != outcome.flag_before);
    let given = &outputs[..template.outputs + if is_written { 2 } else { 0 }];
    let is_read = terms.variables(given.iter().copied()).iter().any(|variable| before.contains(variable));
    let mut entries = Vec::new();
    for (index, &operand) in (0..).zip(&inputs) {
        let entry = |word: u32| (Place::Parameter { index, word: word as u16 }.on_entry(terms), operand, word);
        entries.extend((0..template.slots[operand].words()).map(entry));
    }
    let risks = template.sharings().filter(is_risk).collect();
    Ok(Run { outputs, entries, strays: Vec::new(), risks, flag: Some(Flag { before, is_read, is_written }) })
}

/// A function that loads `inputs`, runs the block, and stores each output in eight bytes of its result.
fn as_function(chip: Ptx, template: &Template, inputs: &[usize], home: impl Fn(usize) -> usize) -> Meaning<Function> {
    let bits = |operand: usize| template.slots[operand].bits;
    for slot in &template.slots {
        match (slot.class, slot.bits) {
            (Class::Any("r" | "f"), 32) | (Class::Any("l" | "d"), 64) | (Class::Tied(_) | Class::Immediate(_), _) => {}
            (Class::Any(code) | Class::Named(code), _) => {
                return Err(format!("the constraint `{code:.40}` is not modelled"));
            }
        }
    }
    let text = template.spell(|operand| format!("{PREFIX}{}", home(operand)))?;
    if template.text.contains("operand_") {
        return Err("inline assembly with a name that has `operand_` in it is not modelled".into());
    }
    let parameters = inputs.iter().map(|&input| format!(".param .b{} operand_in{input}", bits(input))).join(", ");
    let registers = (0..template.slots.len()).map(|each| format!(".reg .b{} {PREFIX}{each};", bits(each))).join("");
    let load = |&input: &usize| format!("ld.param.b{} {PREFIX}{}, [operand_in{input}];", bits(input), home(input));
    let store = |output| format!("st.param.b{} [operand_out+{}], {PREFIX}{output};", bits(output), 8 * output);
    let function = format!(
        ".func (.param .align 8 .b8 operand_out[{}]) block({parameters})\n{{\n{registers}{}\n{text}\n{}ret;\n}}\n",
        8 * template.outputs.max(1),
        inputs.iter().map(load).join(""),
        (0..template.outputs).map(store).join(""),
    );
    let module = Module::parse(&module_text(chip, &[function]), chip);
    let functions = module.map_err(|error| format!("in the inline assembly, {}", error.cause))?.functions;
    let returns = |function: &Function| {
        let instructions = function.statements.iter().filter_map(|statement| statement.instruction.as_ref());
        instructions.filter(|instruction| instruction.cost_class() == "return").count()
    };
    let function = functions.into_iter().exactly_one().ok().filter(|function| returns(function) == 1);
    function.ok_or_else(|| "inline assembly that ends its function is not modelled".into())
}
