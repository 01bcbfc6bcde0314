//! The results as CSV.

use itertools::{Itertools, iproduct};
use serde_json::Value;

use crate::bench::results::Results;
use crate::error::Error;

/// A line for each function and target. The headings are the paths in the JSON.
pub fn functions(results: &Results) -> Result<Vec<u8>, Error> {
    let own = "suite family name target verdict reason time.search_ms time.proof_ms egraph.nodes egraph.classes \
               estimate.instructions estimate.registers estimate.cost";
    let sizes = iproduct!(["lanefold", "llvm", "gcc"], ["instructions", "registers", "scalars", "bytes", "cycles"]);
    let columns =
        own.split(' ').map(String::from).chain(sizes.map(|(who, what)| format!("{who}.{what}"))).collect_vec();
    let mut lines = vec![columns.clone()];
    for row in &results.functions {
        let row = serde_json::to_value(row).map_err(Error::new)?;
        lines.push(columns.iter().map(|column| cell(column.split('.').fold(&row, |value, key| &value[key]))).collect());
    }
    csv(lines)
}

/// The format's version, the tools' versions and the hardware.
pub fn environment(results: &Results) -> Result<Vec<u8>, Error> {
    let environment = &results.environment;
    let own = [
        ("key", "value".into()),
        ("version", results.version.into()),
        ("hardware", environment.hardware.as_str().into()),
        ("threads", environment.threads.into()),
        ("release_build", environment.release_build.into()),
    ];
    let tools =
        environment.tools.iter().map(|(name, version)| (&**name, version.as_deref().unwrap_or("absent").into()));
    csv(own.into_iter().chain(tools).map(|(key, value)| vec![key.to_owned(), cell(&value)]))
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run it as a formula.
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn csv(lines: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>, Error> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    lines.into_iter().try_for_each(|line| writer.write_record(line)).map_err(Error::new)?;
    writer.into_inner().map_err(Error::new)
}
