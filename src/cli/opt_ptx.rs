//! `lanefold opt` on PTX, which is rewritten in place.

use std::path::Path;

use super::{Status, output};
use crate::error::Error;
use crate::optimize::{OptimizeOptions, RewrittenFunction, rewrite_ptx};
use crate::source::Source;
use crate::target::ptx::{Module, Ptx};

pub fn run(source: &Source, chip: Ptx, options: &OptimizeOptions, path: Option<&Path>) -> Result<Status, Error> {
    let module = Module::parse(&source.text, chip).map_err(|error| error.in_file(&source.name))?;
    let rewritten = rewrite_ptx(source, &module, chip, options)?;
    output::write(path, source.as_saved(&rewritten.text).as_bytes())?;
    summarize(&rewritten.functions, options.ptxas.is_some());
    for reason in &rewritten.unknown {
        output::note(format!("unknown: {}", reason.clone().in_file(&source.name)));
    }
    Ok(if rewritten.unknown.is_empty() { Status::Success } else { Status::Incomplete })
}

fn summarize(functions: &[RewrittenFunction], is_measured: bool) {
    let width = functions.iter().map(|function| function.name.len()).max().unwrap_or(0).clamp(8, 48);
    let headings = if is_measured { "        SASS   registers" } else { "SASS saved (model)" };
    output::note(format!("{:width$}  regions  replaced  {headings}", "function"));
    for RewrittenFunction { name, regions, replaced, saving, sass } in functions {
        let figures = match sass {
            Some([old, new]) => {
                format!("{:4} -> {:4}  {:3} -> {:3}", old.instructions, new.instructions, old.registers, new.registers)
            }
            None if is_measured => "     inlined".to_owned(),
            None => format!("{saving:18}"),
        };
        output::note(format!("{name:width$}  {regions:7}  {replaced:8}  {figures}"));
    }
    let replaced: usize = functions.iter().map(|function| function.replaced).sum();
    output::note(match (replaced, is_measured) {
        (0, _) => "nothing to gain: the file is unchanged".to_owned(),
        (_, true) => format!("{replaced} replaced and proven"),
        (_, false) => format!("{replaced} replaced and proven; with --ptxas, only what shortens the SASS is kept"),
    });
}
