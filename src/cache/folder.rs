//! The files of a cache. Readers take no lock, as an entry appears whole by a rename.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use fs4::FileExt;
use itertools::Itertools;
use walkdir::WalkDir;

use super::{Cache, Key};

/// No file without it is ever removed, as the folder may hold others' files too.
const SUFFIX: &str = ".lanefold-entry";
/// It has the bytes in use, and is the writers' lock.
const TALLY: &str = "size.lanefold";
/// A file takes whole blocks.
const BLOCK: u64 = 4096;

impl Cache {
    fn path(&self, key: Key) -> PathBuf {
        let name = key.to_string();
        self.folder.join(&name[..2]).join(format!("{}{SUFFIX}", &name[2..]))
    }

    pub(super) fn read(&self, key: Key) -> io::Result<Vec<u8>> {
        let (mut file, mut stored) = (File::open(self.path(key))?, Vec::new());
        Read::by_ref(&mut file).take(self.max_bytes).read_to_end(&mut stored)?;
        // A cache that cannot be written is still of use.
        _ = file.set_modified(SystemTime::now());
        Ok(stored)
    }

    pub(super) fn write(&self, key: Key, stored: &[u8]) -> io::Result<()> {
        let (path, size) = (self.path(key), (stored.len() as u64).next_multiple_of(BLOCK));
        let room = self.max_bytes.checked_sub(size).ok_or(io::ErrorKind::FileTooLarge)?;
        let shard = path.parent().expect("an entry is in a folder");
        fs::create_dir_all(shard)?;
        let mut tally =
            File::options().read(true).write(true).create(true).truncate(false).open(self.folder.join(TALLY))?;
        FileExt::lock(&tally)?;
        let stated = io::read_to_string(&tally).ok().and_then(|text| text.trim().parse::<u64>().ok());
        // Making more room than is needed keeps the walks rare.
        let used = stated.filter(|&used| used <= room).unwrap_or_else(|| self.trim(room / 5 * 4));
        // The entry is counted first, so that a kill can only make the tally too large.
        let text = format!("{:20}\n", used + size);
        tally.rewind()?;
        tally.write_all(text.as_bytes())?;
        tally.set_len(text.len() as u64)?;
        // Unlike `tempfile_in`, this gives the permissions of any other new file.
        let mut file = tempfile::Builder::new().suffix(SUFFIX).make_in(shard, |path| File::create_new(path))?;
        file.write_all(stored)?;
        file.persist(&path).map(drop).map_err(|error| error.error)
    }

    /// Removes the entries that were used longest ago, and returns how many bytes are left.
    fn trim(&self, most: u64) -> u64 {
        let files = WalkDir::new(&self.folder).min_depth(2).max_depth(2).into_iter().flatten();
        let entries = files.filter(|file| file.file_name().to_string_lossy().ends_with(SUFFIX)).filter_map(|file| {
            let facts = file.metadata().ok()?;
            Some((facts.modified().ok()?, facts.len().next_multiple_of(BLOCK), file.into_path()))
        });
        let entries = entries.sorted().collect_vec();
        let mut used = entries.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in entries {
            if used > most && fs::remove_file(path).is_ok() {
                used -= size;
            }
        }
        used
    }
}
