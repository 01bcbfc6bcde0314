//! The names of entries, and their checksums.

use std::fmt;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub struct Key(blake3::Hash);

impl Key {
    /// The executable holds the code, the built-in rules and costs, and all libraries but Z3.
    pub fn of_build() -> Option<Key> {
        static BUILD: LazyLock<Option<Key>> = LazyLock::new(|| {
            let executable = std::env::current_exe().and_then(File::open).ok()?;
            let key = Key(blake3::Hasher::new().update_reader(executable).ok()?.finalize());
            Some(key.with((env!("CARGO_PKG_VERSION"), z3::full_version())))
        });
        *BUILD
    }

    /// `Hash` may write other bytes in another build, but then the key is another too.
    pub fn with(self, facts: impl Hash) -> Key {
        let mut digest = Digest(blake3::Hasher::new_keyed(self.0.as_bytes()));
        facts.hash(&mut digest);
        Key(digest.0.finalize())
    }

    /// `content` after a checksum, which fits under no other key.
    pub fn seal(self, content: &[u8]) -> Vec<u8> {
        [blake3::keyed_hash(self.0.as_bytes(), content).as_bytes(), content].concat()
    }

    pub fn unseal(self, stored: &[u8]) -> Option<&[u8]> {
        let (checksum, content) = stored.split_first_chunk::<{ blake3::OUT_LEN }>()?;
        (blake3::keyed_hash(self.0.as_bytes(), content) == *checksum).then_some(content)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

struct Digest(blake3::Hasher);

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("a key takes the whole digest")
    }
}
