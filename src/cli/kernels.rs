//! `lanefold opt --emit ir`.

use std::path::Path;

use super::{Status, output};
use crate::error::Error;
use crate::optimize::{Form, FunctionChange, OptimizeOptions, rewrite_ir};
use crate::source::Source;
use crate::target::Target;

pub fn ir(source: &Source, target: Target, options: &OptimizeOptions, out: Option<&Path>) -> Result<Status, Error> {
    let rewritten = rewrite_ir(source, target, options)?;
    let notes: String = options.assumption_notes().iter().flat_map(|note| ["; ", note, "\n"]).collect();
    output::write(out, source.as_saved(&(notes + &rewritten.text)).as_bytes())?;

    let functions = &rewritten.functions;
    let width = name_width(functions.iter().map(|function| &function.name));
    let effect = if options.llc.is_some() { "  instructions   registers" } else { "  saved (model)" };
    output::note(format!("{:width$}  regions  plain  asm{effect}", "function"));
    for function in functions.iter().filter(|function| function.regions > 0) {
        let FunctionChange { name, regions, replaced, saved, sizes } = function;
        let plain = replaced.iter().filter(|&&form| form == Form::Plain).count();
        let effect = match sizes {
            Some([old, new]) => {
                format!("{:5} -> {:<5}{:3} -> {}", old.instructions, new.instructions, old.registers, new.registers)
            }
            None if options.llc.is_some() => "no code of its own".to_owned(),
            None => format!("{saved:13}"),
        };
        output::note(format!("{name:width$}  {regions:7}  {plain:5}  {:3}  {effect}", replaced.len() - plain));
    }
    rewritten.doubts.iter().for_each(|doubt| output::note(doubt.to_string()));
    let total = |count: &dyn Fn(&FunctionChange) -> usize| functions.iter().map(count).sum::<usize>();
    let [before, after] =
        [0, 1].map(|side| total(&|each| each.sizes.map_or(0, |sizes| sizes[side].instructions as usize)));
    let measured = options.llc.as_ref().map(|_| format!("; {before} -> {after} instructions in all"));
    let measured = measured.unwrap_or_else(|| "; with --llc, the compiler's own count decides".to_owned());
    output::note(format!(
        "{} of {} regions ({} shapes) replaced by proven code for {target}{measured}",
        total(&|function| function.replaced.len()),
        total(&|function| function.regions),
        rewritten.shapes,
    ));
    Ok(if rewritten.doubts.is_empty() { Status::Success } else { Status::Incomplete })
}

fn name_width<'a>(names: impl Iterator<Item = &'a String>) -> usize {
    names.map(|name| name.chars().count()).max().unwrap_or(0).clamp(8, 48)
}
