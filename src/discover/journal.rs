//! Keeps the results of a run's slow steps on disk, shares them out among shards, and shows progress.
//!
//! A journal is a header and then a line of JSON for each result, under a digest of its question.

use std::fs::{self, File, OpenOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use fs4::{FileExt, TryLockError};
use indicatif::ProgressBar;
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Workload;
use crate::error::Error;

const FORMAT_VERSION: u32 = 2;
/// How a header begins.
const START: &[u8] = br#"{"version":"#;
/// The key of the entry that ends a finished shard.
const FINISHED: u64 = 0;

/// Part `number` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let parts = text.split_once('/').and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
        let shard = parts.map(|(number, count)| Shard { number, count });
        shard.filter(|shard| (1..=shard.count).contains(&shard.number)).ok_or("expected K/N, with K from 1 to N")
    }
}

#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Header {
    version: u32,
    stamp: u64,
    shard: Option<Shard>,
}

type Entries = FxHashMap<u64, Value>;

pub struct Journal {
    path: PathBuf,
    header: Header,
    state: Mutex<(File, Entries)>,
    /// How many results were there before this run.
    pub inherited: usize,
    progress: ProgressBar,
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Journal {
    /// Goes on with the journal in `folder` if it is of the same workload, and else starts one.
    pub fn open(
        workload: &Workload,
        folder: &Path,
        shard: Option<Shard>,
        progress: ProgressBar,
    ) -> Result<Self, Error> {
        let part = shard.map(|Shard { number, count }| format!(".{number}-of-{count}")).unwrap_or_default();
        let path = folder.join(format!("{}{part}.journal", workload.name));
        let header = Header { version: FORMAT_VERSION, stamp: workload.stamp, shard };
        let open =
            || fs::create_dir_all(folder).and_then(|()| OpenOptions::new().create(true).append(true).open(&path));
        let mut file = open().map_err(|error| cannot_write(&path, &error))?;
        let refuse = |cause: &str| Err(Error::new(format!("{} {cause}; give another --out", path.display())));
        // A file system without locks gives another error, and the run goes on.
        if let Err(TryLockError::WouldBlock) = FileExt::try_lock(&file) {
            return refuse("is in use by another run");
        }
        if fs::read(&path).is_ok_and(|bytes| bytes.iter().zip(START).any(|(found, wanted)| found != wanted)) {
            return refuse("was not written by `lanefold discover`");
        }
        let earlier = load(&path).filter(|(found, ..)| *found == header);
        let (entries, length) = earlier.map(|(_, entries, length)| (entries, length)).unwrap_or_default();
        let started =
            file.set_len(length as u64).and_then(|()| if length == 0 { append(&mut file, &header) } else { Ok(()) });
        started.map_err(|error| cannot_write(&path, &error))?;
        Ok(Journal { path, header, inherited: entries.len(), state: Mutex::new((file, entries)), progress })
    }

    /// Takes in the shards' journals in `folders`. All of one run's must be there, and finished.
    pub fn absorb(&mut self, workload: &Workload, folders: &[PathBuf]) -> Result<(), Error> {
        let entries = &mut self.state.get_mut().unwrap_or_else(PoisonError::into_inner).1;
        let mut finished = Vec::new();
        for found in folders.iter().flat_map(walkdir::WalkDir::new) {
            let path = found.map_err(Error::new)?.into_path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_ours = name.starts_with(&format!("{}.", workload.name)) && name.ends_with(".journal");
            let Some((header @ Header { shard: Some(shard), .. }, more, _)) = is_ours.then(|| load(&path)).flatten()
            else {
                continue;
            };
            if (header.version, header.stamp) != (FORMAT_VERSION, workload.stamp) {
                return Err(Error::new(format!("{}: this shard is of another workload or lanefold", path.display())));
            }
            finished.extend(more.contains_key(&FINISHED).then_some(shard));
            entries.extend(more);
        }
        self.inherited = entries.len();
        let missing = |count| (1..=count).find(|&number| !finished.contains(&Shard { number, count }));
        let counts = finished.iter().map(|shard| shard.count).sorted();
        match counts.map(|count| (missing(count), count)).min() {
            Some((None, _)) => Ok(()),
            Some((Some(number), count)) => Err(Error::new(format!("shard {number}/{count} is missing or unfinished"))),
            None => Err(Error::new(format!("found no finished shard of {}", workload.file))),
        }
    }

    /// Marks a shard as finished. A whole run's journal has done its work, and is removed.
    pub fn finish(self) -> Result<(), Error> {
        self.progress.finish_and_clear();
        let (mut file, _) = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        let ended = match self.header.shard {
            Some(_) => append(&mut file, &(FINISHED, ())).and_then(|()| file.sync_all()),
            // A run that ended just as this one began has removed it already.
            None if !self.path.exists() => Ok(()),
            None => fs::remove_file(&self.path),
        };
        ended.map_err(|error| cannot_write(&self.path, &error))
    }

    pub fn is_shard(&self) -> bool {
        self.header.shard.is_some()
    }

    /// Starts the progress bar anew.
    pub(super) fn stage(&self, name: &'static str, steps: usize) -> &ProgressBar {
        self.progress.reset();
        self.progress.set_length(steps as u64);
        self.progress.set_message(name);
        &self.progress
    }

    /// The results of this shard's `items`, or of all, in their order.
    pub(super) fn share<I: Sync, K: Hash, T: Serialize + DeserializeOwned + Send>(
        &self,
        stage: &'static str,
        items: &[I],
        key: impl Fn(&I) -> K + Sync,
        compute: impl Fn(&I) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let Shard { number, count } = self.header.shard.unwrap_or(Shard { number: 1, count: 1 });
        let own = items.iter().skip(number - 1).step_by(count).collect_vec();
        self.map(stage, &own, |item| key(item), |item| compute(item))
    }

    /// The results of all `items`, in a shard too.
    pub(super) fn map<I: Sync, K: Hash, T: Serialize + DeserializeOwned + Send>(
        &self,
        stage: &'static str,
        items: &[I],
        key: impl Fn(&I) -> K + Sync,
        compute: impl Fn(&I) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        let progress = self.stage(stage, items.len());
        let one = |item| self.recall((stage, key(item)), || compute(item)).inspect(|_| progress.inc(1));
        items.par_iter().with_max_len(1).map(one).collect()
    }

    /// The result under `key`, which is computed and stored unless it is there.
    pub(super) fn recall<T: Serialize + DeserializeOwned>(
        &self,
        key: impl Hash,
        compute: impl FnOnce() -> T,
    ) -> Result<T, Error> {
        let (key, state) = (digest(key), || self.state.lock().unwrap_or_else(PoisonError::into_inner));
        let known = state().1.get(&key).and_then(|value| T::deserialize(value).ok());
        if let Some(known) = known {
            return Ok(known);
        }
        let result = compute();
        let value = serde_json::to_value(&result).map_err(Error::new)?;
        let (file, entries) = &mut *state();
        append(file, &(key, &value)).map_err(|error| cannot_write(&self.path, &error))?;
        entries.insert(key, value);
        Ok(result)
    }
}

fn append(file: &mut File, entry: &impl Serialize) -> io::Result<()> {
    file.write_all((serde_json::to_string(entry)? + "\n").as_bytes())
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {}", path.display(), error.kind()))
}

/// A journal up to its first torn line, and the length of that much.
fn load(path: &Path) -> Option<(Header, Entries, usize)> {
    let bytes = fs::read(path).ok()?;
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    let first = lines.next()?;
    let (header, mut entries, mut length) = (serde_json::from_slice(first).ok()?, Entries::default(), first.len());
    for line in lines {
        let Ok((key, value)) = serde_json::from_slice(line) else { break };
        entries.insert(key, value);
        length += line.len();
    }
    Some((header, entries, length))
}
