//! The part of a run that `--compare` reads: lanefold's own count for each function.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::results::{Estimate, FORMAT_VERSION, Results, Row};
use crate::error::{Error, LineError};
use crate::source::Source;

/// The JSON of a whole run has these fields too.
#[derive(Debug, Deserialize)]
pub struct Counts {
    pub functions: Vec<Count>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Count {
    pub suite: String,
    pub family: String,
    pub name: String,
    pub target: String,
    pub estimate: Option<Estimate>,
}

impl Counts {
    pub fn read(source: &Source) -> Result<Counts, Error> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let malformed =
            |error| Error::new(format!("{}: this is not the JSON of `lanefold bench`: {error}", source.name));
        match serde_json::from_str::<Header>(&source.text).map_err(malformed)?.version {
            FORMAT_VERSION => serde_json::from_str(&source.text).map_err(malformed),
            other => {
                let cause = format!("this lanefold reads results of version {FORMAT_VERSION}, not {other}");
                Err(LineError::new(0, cause).in_file(&source.name))
            }
        }
    }

    /// JSON with a line for each proven function and no times, so that it changes only when a count does.
    pub fn text(results: &Results) -> Result<String, Error> {
        let line = |row: &Row| {
            let Row { suite, family, name, target, estimate, .. } = row.clone();
            serde_json::to_string(&Count { suite, family, name, target, estimate }).map_err(Error::new)
        };
        let lines: Vec<String> =
            results.functions.iter().filter(|row| row.estimate.is_some()).map(line).try_collect()?;
        Ok(format!("{{\"version\": {FORMAT_VERSION}, \"functions\": [\n{}\n]}}\n", lines.join(",\n")))
    }
}
