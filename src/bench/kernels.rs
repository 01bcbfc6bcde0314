//! Measures whole routines, with their regions replaced as by `opt --emit ir`.

use super::baseline::Compiled;
use super::results::Row;
use super::suite::Unit;
use super::tools::Tools;
use crate::error::Error;
use crate::rewrite::rewrite;
use crate::verify::Outcome;

pub fn measure(unit: &Unit, tools: &Tools, notes: &mut Vec<String>) -> Result<Vec<Row>, Error> {
    let Some(toolchain) = tools.toolchain(unit.target) else {
        notes.push(unit.note("all figures", &Error::new("whole routines are counted by llc, and ptxas on NVIDIA")));
        return Ok(Vec::new());
    };
    let source = unit.workload.as_ir(&unit.module.text);
    let rewritten = rewrite(&source, unit.target, &tools.as_options(unit.target))?;
    notes.extend(
        rewritten.report.doubts.iter().map(|doubt| unit.note("a replacement", &doubt.clone().in_file(&source.name))),
    );
    let [before, after] = [&source.text, rewritten.text()].map(|ir| Compiled::new(ir, unit, toolchain, notes));
    let row = |function| {
        let mut row = Row { verdict: Outcome::Proven.to_string(), ..unit.row(function) };
        before.enter_as_baseline(&mut row);
        Row { lanefold: after.best(&row.name), ..row }
    };
    Ok(unit.module.functions.iter().map(row).collect())
}
