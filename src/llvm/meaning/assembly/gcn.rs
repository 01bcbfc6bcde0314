//! Runs a block of GCN assembly on registers picked for its operands.

use itertools::Itertools;

use super::template::{Class, Template};
use super::{Meaning, Run, Sharing, Stray};
use crate::target::gcn::{
    Action, Edges, Entry, File, Gcn, Instruction, LaneView, Module, Register, Span, Start, Statement, Wave,
};
use crate::target::{FloatModes, Surroundings};
use crate::term::Terms;

/// With `surroundings`, the block must be safe in them. Without, its edges are its author's care.
pub fn run(
    terms: &mut Terms,
    chip: Gcn,
    float_modes: FloatModes,
    surroundings: Option<Surroundings>,
    template: &Template,
    sharing: Option<Sharing>,
) -> Meaning<Run> {
    let mut spans = pick_registers(chip, template)?;
    if let Some((output, input)) = sharing {
        let (moved, other) =
            if matches!(template.slots[input].class, Class::Any(_)) { (input, output) } else { (output, input) };
        for operand in [Some(moved), template.tied_to(moved)].into_iter().flatten() {
            spans[operand] = spans[operand].zip(spans[other]).map(|(span, other)| Span { first: other.first, ..span });
        }
    }
    let statements = statements(&template.spell(|operand| spans[operand].iter().join(""))?, chip)?;
    let start = Start { entry: Entry::Launched, some_lane_active: true, float_modes };
    let wave = Wave::run(terms, chip, &statements, start).map_err(super::obstacle)?;
    let body = statements.iter().flat_map(|statement| match &statement.action {
        Action::Execute(instructions) => &instructions[..],
        _ => &[],
    });
    let body = body.cloned().collect_vec();
    let (outputs, inputs) = spans.split_at(template.outputs);

    let exec = terms.exec();
    let is_active = terms.lane_bit(exec);
    let [mut inactive, mut active] = [terms.not(is_active), is_active].map(|lanes| LaneView::new(terms, lanes));
    let strays = strays(chip, template, &spans, &body);
    for &register in &wave.written {
        let (before, after) = (Wave::on_entry(terms, register), wave.read(terms, register.into()));
        if register.file == File::Exec || register.file == File::Vector && inactive.word(terms, after) != before {
            return Err("inline assembly that writes exec or inactive lanes is not modelled".into());
        }
    }
    let output = |span: &Span| {
        let words = span.registers().map(|register| {
            let word = wave.read(terms, register.into());
            if register.file == File::Vector { active.word(terms, word) } else { word }
        });
        let words = words.collect_vec();
        terms.join(&words)
    };
    let outputs = outputs.iter().flatten().map(output).collect();
    let mut entries = Vec::new();
    for (operand, span) in (template.outputs..).zip(inputs) {
        let words = span.iter().flat_map(|span| span.registers()).zip(0..);
        entries.extend(words.map(|(register, word)| (Wave::on_entry(terms, register), operand, word)));
    }
    if let Some(surroundings) = surroundings.filter(|_| sharing.is_none() && strays.is_empty()) {
        check_surroundings(chip, surroundings, template, &spans, &body)?;
    }
    let risks = if sharing.is_some() { Vec::new() } else { risks(template, &spans, &body)? };
    Ok(Run { outputs, entries, strays, risks, flag: None })
}

/// The registers that the block uses without having declared them, and the reserved ones that it changes.
fn strays(chip: Gcn, template: &Template, spans: &[Option<Span>], body: &[Instruction]) -> Vec<Stray> {
    let holds = |span: &Span, register: Register| span.overlaps(register.into());
    let operand = |register| spans.iter().position(|span| span.is_some_and(|span| holds(&span, register)));
    let clobbers = template.clobbers.iter().filter_map(|name| Span::parse(name)).collect_vec();
    let is_clobber = |register| clobbers.iter().any(|span| holds(span, register));
    let name = |register: Register| if register.file == File::Vcc { "vcc".into() } else { register.to_string() };

    let written = body.iter().flat_map(Instruction::writes).flat_map(Span::registers).unique().collect_vec();
    // The registers that were picked here stand for any that the compiler is free to pick.
    let picked = |register| operand(register).is_some_and(|at| !matches!(template.slots[at].class, Class::Named(_)));
    let named = template.slots.iter().zip(spans).filter(|(slot, _)| matches!(slot.class, Class::Named(_)));
    let filled = named.flat_map(|(_, span)| span.iter().flat_map(|span| span.registers()));
    let reserved = filled.chain(written.iter().copied()).filter(|&it| chip.is_reserved(it) && !picked(it));
    let reserved = reserved.map(|it| (it, format!("changes {it}, which the compiler reserves; use another register")));
    let undeclared = written.iter().filter(|&&it| !is_clobber(it)).filter_map(|&it| match operand(it) {
        Some(output) if output < template.outputs => None,
        Some(input) => Some((it, format!("writes its input ${input}; make that an output, with the input tied to it"))),
        None => Some((it, format!("writes {0}, which is no output or clobber; add {0} to the clobbers", name(it)))),
    });
    let read = body.iter().flat_map(Instruction::reads).flat_map(Span::registers);
    let read = read.filter(|&it| operand(it).is_none() && !is_clobber(it) && !holds(&chip.exec(), it));
    let read = read.map(|it| (it, format!("reads {}, which is no input; pass the value as an operand", name(it))));
    let faults = reserved.chain(undeclared).chain(read).unique_by(|&(register, _)| name(register));
    faults.map(|(register, fault)| Stray { register: register.to_string(), fault }).collect()
}

/// The registers that the constraints or the text name outright.
fn named_registers(chip: Gcn, template: &Template) -> Meaning<Vec<Span>> {
    let named = template.slots.iter().filter_map(|slot| match slot.class {
        Class::Named(name) => Some(name),
        _ => None,
    });
    let written_out = statements(&template.spell(|_| "_".into())?, chip)?;
    let written_out = written_out.iter().flat_map(Statement::named_registers);
    Ok(named.chain(template.clobbers.iter().copied()).filter_map(Span::parse).chain(written_out).collect())
}

/// Registers apart from each other and from all that the block names. An immediate has none.
fn pick_registers(chip: Gcn, template: &Template) -> Meaning<Vec<Option<Span>>> {
    let mut taken = named_registers(chip, template)?;
    let mut spans: Vec<Option<Span>> = Vec::new();
    for slot in &template.slots {
        let words = slot.words() as u16;
        let unused = |file| {
            let spans = (0..).step_by(words.into()).map(|index| Span::new(file, index, words));
            spans.take_while(|span| span.exists_on(chip)).find(|span| !taken.iter().any(|other| other.overlaps(*span)))
        };
        let is_numbered = |span: &Span| matches!(span.file(), File::Vector | File::Scalar) && span.words == words;
        let span = match slot.class {
            Class::Immediate(_) => None,
            Class::Tied(output) => spans[output],
            Class::Any(letter @ ("v" | "s")) => Some(
                unused(if letter == "v" { File::Vector } else { File::Scalar })
                    .ok_or("the inline assembly has more operands than there are registers")?,
            ),
            Class::Named(name) if Span::parse(name).as_ref().is_some_and(is_numbered) => Span::parse(name),
            Class::Any(code) | Class::Named(code) => {
                return Err(format!("the constraint `{code:.40}` is not modelled"));
            }
        };
        taken.extend(span);
        spans.push(span);
    }
    let (outputs, inputs) = spans.split_at(template.outputs);
    let overlap =
        |spans: &[Option<Span>]| spans.iter().flatten().array_combinations().any(|[one, other]| one.overlaps(*other));
    if overlap(outputs) || overlap(inputs) {
        return Err("two operands of the inline assembly ask for the same register".into());
    }
    Ok(spans)
}

/// The block's statements. It is read between two others, so that no label or return goes unseen.
fn statements(text: &str, chip: Gcn) -> Meaning<Vec<Statement>> {
    let module = Module::parse(&format!("s_nop 0\n{text}\ns_setpc_b64 s[30:31]"), chip);
    let functions = module.map_err(|error| format!("in the inline assembly, {}", error.cause))?.functions;
    let is_plain = |statement: &Statement| matches!(statement.action, Action::Execute(_) | Action::Blocked(_));
    match functions.into_iter().exactly_one().map(|function| function.statements) {
        Ok(mut statements) if statements.iter().rev().skip(1).all(is_plain) => {
            statements.pop();
            Ok(statements.into_iter().skip(1).collect())
        }
        _ => Err("inline assembly with a label or a return is not modelled".into()),
    }
}

/// Refuses a block that is right only for some registers, or beside some code.
fn check_surroundings(
    gcn: Gcn,
    surroundings: Surroundings,
    template: &Template,
    spans: &[Option<Span>],
    body: &[Instruction],
) -> Meaning<()> {
    // Exec is reserved too, but may be read.
    let named = named_registers(gcn, template)?.into_iter().filter(|span| span.file() != File::Exec);
    if let Some(register) = named.flat_map(Span::registers).find(|&register| !gcn.is_free_in_blocks(register)) {
        return Err(format!("the inline assembly names {register}, which llc may have reserved"));
    }
    let (outputs, inputs) = spans.split_at(template.outputs);
    let [outputs, inputs] = [outputs, inputs].map(|spans| spans.iter().flatten().copied().collect_vec());
    let edges = Edges { gcn, surroundings, inputs: &inputs, outputs: &outputs };
    let secured = edges.secure(body).map_err(|cause| format!("on {}, {cause}", gcn.name()))?;
    let Some((position, lacking)) = secured.iter().enumerate().find(|&(index, each)| body.get(index) != Some(each))
    else {
        return Ok(());
    };
    let place = match position {
        0 => "at its start".into(),
        _ if position == body.len() => "at its end".into(),
        _ => format!("after its instruction {position}"),
    };
    Err(format!("on {}, this inline assembly needs `{lacking}` {place}, as llc does not look inside it", gcn.name()))
}

fn risks(template: &Template, spans: &[Option<Span>], body: &[Instruction]) -> Meaning<Vec<Sharing>> {
    let mut risks = Vec::new();
    for (output, input) in template.sharings() {
        let (Some(written), Some(read)) = (spans[output], spans[input]) else { continue };
        let reads = |instruction: &Instruction| instruction.reads().any(|span| span.overlaps(read));
        let first = body.iter().position(|instruction| instruction.writes().any(|span| span.overlaps(written)));
        let Some(first) = first.filter(|_| written.file() == read.file()) else { continue };
        let writer = &body[first];
        let apart = if read.file() == File::Vector { writer.keeps_result_apart() } else { writer.keeps_mask_apart() };
        if apart && reads(writer) {
            return Err(format!("{} must not write over its sources, so ${output} needs `&`", writer.name()));
        }
        risks.extend(body[first + 1..].iter().any(reads).then_some((output, input)));
    }
    Ok(risks)
}
