//! Keeps results between runs. Nothing here is trusted: whatever code comes out of it is proven again.
//!
//! An entry is found by a hash of all that its result depends on. A missing, damaged or unwritable
//! entry only costs the time to work it out again.

mod folder;
mod key;
#[cfg(test)]
mod tests;

use std::hash::Hash;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;
use key::Key;

const DEFAULT_MIB: u64 = 1024;

/// A folder in which solved regions and rewritten modules are kept. Any number of processes may share it.
///
/// Its entries belong to the executable that wrote them, and another build does not see them.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    max_bytes: u64,
}

impl Cache {
    /// The folder is made when it is first written. The entries used longest ago go when it outgrows `max_bytes`.
    pub fn new(folder: impl Into<PathBuf>, max_bytes: u64) -> Self {
        Cache { folder: folder.into(), max_bytes }
    }

    /// The one that the command line uses: `LANEFOLD_CACHE`, or else `lanefold` in the user's cache folder, of
    /// `LANEFOLD_CACHE_MIB` mebibytes. `None` if `LANEFOLD_CACHE` is `off`, or the user has no such folder.
    ///
    /// # Errors
    ///
    /// If `LANEFOLD_CACHE_MIB` is not a number.
    pub fn from_environment() -> Result<Option<Self>, Error> {
        let setting = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let folder = match setting("LANEFOLD_CACHE") {
            Some(named) => (named != "off").then(|| named.into()),
            None => dirs::cache_dir().map(|folder| folder.join("lanefold")),
        };
        let mib = setting("LANEFOLD_CACHE_MIB").map_or(Ok(DEFAULT_MIB), |text| {
            let number = text.to_str().and_then(|text| text.parse().ok());
            number.ok_or_else(|| Error::new(format!("LANEFOLD_CACHE_MIB is {text:?}; give a whole number")))
        })?;
        Ok(folder.map(|folder| Cache::new(folder, mib.saturating_mul(1 << 20))))
    }
}

/// The place of one result in a cache, or of none where there is no cache.
#[derive(Clone, Copy)]
pub struct Entry<'c>(Option<(&'c Cache, Key)>);

impl<'c> Entry<'c> {
    /// What depends on this build of lanefold and on its Z3.
    pub fn root(cache: Option<&'c Cache>) -> Self {
        Entry(cache.and_then(|cache| Some((cache, Key::of_build()?))))
    }

    /// What depends on `facts` as well. Their `Hash` must leave out nothing that matters.
    pub fn with(self, facts: impl Hash) -> Self {
        self.with_found(|| Some(facts))
    }

    /// The same for facts that take work to find. If they cannot be found, nothing is kept.
    pub fn with_found<T: Hash>(self, find: impl FnOnce() -> Option<T>) -> Self {
        Entry(self.0.and_then(|(cache, key)| Some((cache, key.with(find()?)))))
    }

    pub fn get<T: DeserializeOwned>(self) -> Option<T> {
        let (cache, key) = self.0?;
        let found = cache.read(key).ok().and_then(|stored| serde_json::from_slice(key.unseal(&stored)?).ok());
        tracing::debug!(%key, kind = std::any::type_name::<T>(), "{}", if found.is_some() { "hit" } else { "miss" });
        found
    }

    pub fn put(self, value: &impl Serialize) {
        let Some((cache, key)) = self.0 else { return };
        let content = serde_json::to_vec(value).map_err(std::io::Error::other);
        if let Err(error) = content.and_then(|content| cache.write(key, &key.seal(&content))) {
            tracing::debug!(%key, %error, "not stored");
        }
    }
}
