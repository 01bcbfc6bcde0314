//! Writes replacements into LLVM IR.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::emit::IrWriter;
use crate::kernel::{Analysis, StepId, ValueId};
use crate::llvm::{Function, Module, names, type_name};
use crate::solve::Replacement;
use crate::source::edit;
use crate::target::Type;
use crate::validate::Namer;

pub fn splice(module: &Module, analyses: &[&Analysis], replaced: &[Vec<Replacement>], emptied: &[usize]) -> String {
    let (namer, mut declarations) = (Namer::new(&module.text), BTreeSet::new());
    let changed = itertools::izip!(&module.functions, analyses, replaced).filter(|(.., replaced)| !replaced.is_empty());
    let edits = changed.map(|(function, analysis, replaced)| {
        let splicer = Splicer::new(module, function, analysis, replaced, &namer);
        (function.span.clone(), names::without_use_lists(&splicer.text(&mut declarations)))
    });
    let empty = |&function: &usize| {
        let function = &module.functions[function];
        Some((function.instructions().next()?.span.start..function.span.end, "unreachable\n}".to_owned()))
    };
    let edits = edits.merge_by(emptied.iter().filter_map(empty), |one, other| one.0.start < other.0.start);
    let mut text = edit(&module.text, 0..module.text.len(), edits.collect_vec(), str::to_owned);
    module.declare(&mut text, &declarations);
    if text == module.text { text } else { names::without_shared_use_lists(&text) }
}

struct Splicer<'a> {
    module: &'a Module,
    function: &'a Function,
    analysis: &'a Analysis<'a>,
    replaced: &'a [Replacement<'a>],
    namer: &'a Namer,
    removed: FxHashSet<StepId>,
    /// What each removed value is from now on, by its plain name. Only debug records can still name
    /// one that is no result.
    new_names: FxHashMap<String, String>,
    /// The numbers of removed values, which later ones close up over.
    gaps: Vec<u64>,
}

impl<'a> Splicer<'a> {
    fn new(
        module: &'a Module,
        function: &'a Function,
        analysis: &'a Analysis,
        replaced: &'a [Replacement],
        namer: &'a Namer,
    ) -> Self {
        let (kernel, regions) = (analysis.kernel, || replaced.iter().map(|it| it.region));
        let mut removed: FxHashSet<StepId> = regions().flat_map(|region| &region.members).copied().collect();
        let inputs: FxHashSet<&ValueId> = regions().flat_map(|region| &region.inputs).collect();
        for &step in regions().flat_map(|region| &region.borrowed) {
            let is_dead = |value: &ValueId| {
                !inputs.contains(value) && analysis.links.readers[value.0].iter().all(|it| removed.contains(it))
            };
            if kernel.steps[step].results.iter().all(is_dead) {
                removed.insert(step);
            }
        }
        let name = |value: &ValueId| Some(names::plain(&function.values.get(value.0)?.name));
        let gone = removed.iter().flat_map(|&step| &kernel.steps[step].results).filter_map(name);
        let mut new_names: FxHashMap<_, _> = gone.map(|name| (name, "poison".to_owned())).collect();
        let gaps = new_names.keys().filter_map(|name| name[1..].parse().ok()).sorted().collect();
        for Replacement { number, region, .. } in replaced {
            new_names.extend(
                region.outputs.iter().filter_map(|output| Some((name(output)?, namer.result(*number, *output)))),
            );
        }
        Splicer { module, function, analysis, replaced, namer, removed, new_names, gaps }
    }

    fn text(&self, declarations: &mut BTreeSet<String>) -> String {
        let (text, instructions) = (&self.module.text, self.function.instructions().collect_vec());
        let mut inserted = self.replaced.iter().into_group_map_by(|it| it.region.anchor);
        let mut edits = Vec::new();
        for (id, step) in self.analysis.kernel.steps.iter().enumerate() {
            let Some(Range { start, end }) = step.origin.map(|origin| instructions[origin].span.clone()) else {
                continue;
            };
            let line_start = text[..start].trim_end_matches([' ', '\t']).len();
            let attachment = names::debug_attachment(&text[start..end]);
            for replacement in inserted.remove(&id).unwrap_or_default() {
                let writer = self.write(replacement);
                edits.push((
                    line_start..line_start,
                    writer.lines.iter().map(|line| format!("  {line}{attachment}\n")).collect(),
                ));
                declarations.extend(writer.declarations);
            }
            if self.removed.contains(&id) {
                edits.push((line_start..end + usize::from(text[end..].starts_with('\n')), String::new()));
            }
        }
        edit(text, self.function.span.clone(), edits, |kept| names::rename(kept, |name| self.new_name(name)))
    }

    fn new_name(&self, name: &str) -> Option<String> {
        let closed_up = |number: u64| format!("%{}", number - self.gaps.partition_point(|&gap| gap < number) as u64);
        self.new_names.get(&names::plain(name)).cloned().or_else(|| name[1..].parse().ok().map(closed_up))
    }

    fn write(&self, &Replacement { number, region, choice }: &Replacement) -> IrWriter {
        let (kernel, triple) = (self.analysis.kernel, self.module.triple.as_deref());
        let mut writer = IrWriter::new(&format!("{}t", self.namer.prefix(number)), kernel.target.lanes());
        writer.intrinsics_of =
            triple.is_none_or(|it| it.starts_with("amdgcn") || it.starts_with("nvptx")).then_some(kernel.target);
        let ty = |value: &ValueId| kernel.values[value.0].ty.as_ref().unwrap_or(&Type::Void);
        let (mut ports, mut words) = (region.shape.inputs.iter(), Vec::new());
        for input in &region.inputs {
            let own = &kernel.values[input.0].name;
            let name = self.new_name(own).unwrap_or_else(|| own.clone());
            for ((index, field), port) in ty(input).fields().iter().enumerate().zip(ports.by_ref()) {
                let value = if field == ty(input) {
                    name.clone()
                } else {
                    writer.value(format!("extractvalue {} {name}, {index}", type_name(ty(input))))
                };
                words.extend(writer.split(field, &value).into_iter().take(port.ty.bits().div_ceil(32) as usize));
            }
        }
        let types = region.shape.outputs.iter().map(|port| &port.ty);
        let mut fields = choice.draft.write_ir(&mut writer, choice.form, &words, types).into_iter();
        let mut results = Vec::new();
        for output in &region.outputs {
            let own = fields.by_ref().take(ty(output).fields().len()).collect_vec();
            results.push((writer.aggregate(ty(output), own), ty(output), self.namer.result(number, *output)));
        }
        writer.finish(&results);
        writer
    }
}
