//! Results go to standard output or, whole or not at all, to a file. Notes go to standard error.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once, OnceLock};

use same_file::Handle;
use tempfile::TempPath;

use super::protect;
use crate::error::Error;

/// What shells report for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Held while a temporary file exists.
static REPLACING: Mutex<()> = Mutex::new(());

/// Writes to `path`, or to standard output for `None` and `-`. A reader that has left is no error.
pub fn write(path: Option<&Path>, content: impl AsRef<[u8]>) -> Result<(), Error> {
    let (path, content) = (path.filter(|path| *path != Path::new("-")), content.as_ref());
    let Some(path) = path.filter(|path| !is_stream(path, Handle::stdout())) else {
        let written = io::stdout().write_all(content).and_then(|()| io::stdout().flush());
        return outcome(Path::new("standard output"), written);
    };
    // A device, a pipe or a file that the shell opened must not be replaced.
    let is_open = ["/dev/fd", "/proc"].iter().any(|folder| path.starts_with(folder));
    if is_stream(path, Handle::stderr()) {
        outcome(path, io::stderr().write_all(content))
    } else if is_open || fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        outcome(path, fs::File::options().append(true).open(path).and_then(|mut file| file.write_all(content)))
    } else {
        write_set(&[(path.to_owned(), content)], &[])
    }
}

/// Writes `files` and removes those that are `stale`. An interrupt or a full disk leaves all of it done, or none.
pub fn write_set(files: &[(PathBuf, &[u8])], stale: &[PathBuf]) -> Result<(), Error> {
    delay_interrupts();
    let _guard = REPLACING.lock();
    let staged = files.iter().map(|(path, content)| stage(path, content).map_err(|error| failure(path, &error)));
    for (temporary, path) in staged.collect::<Result<Vec<_>, _>>()? {
        outcome(&path, temporary.persist(&path).map_err(|error| error.error))?;
    }
    stale.iter().filter(|path| path.is_file()).try_for_each(|path| outcome(path, fs::remove_file(path)))
}

/// Prints results from any thread as they come, and keeps the first failure to do so.
#[derive(Default)]
pub struct Printer(OnceLock<Error>);

impl Printer {
    pub fn print(&self, text: &str) {
        _ = write(None, text).map_err(|error| self.0.set(error));
    }

    pub fn finish(self) -> Result<(), Error> {
        self.0.into_inner().map_or(Ok(()), Err)
    }
}

/// Writes `value` to standard output as JSON.
pub fn json(value: &impl serde::Serialize) -> Result<(), Error> {
    write(None, serde_json::to_string_pretty(value).map_err(Error::new)? + "\n")
}

/// Prints a line on standard error, if anyone is there to read it.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Whether `path` is a regular file that a standard stream is redirected to.
pub fn is_stream(path: &Path, stream: io::Result<Handle>) -> bool {
    protect::handle(path).is_some_and(|file| stream.is_ok_and(|stream| stream == file))
}

/// A temporary file with `content`, and the path beside it that it is to replace.
fn stage(path: &Path, content: &[u8]) -> io::Result<(TempPath, PathBuf)> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    // Unlike `tempfile_in`, this gives the permissions of any other new file.
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    match fs::metadata(&path) {
        Ok(old) if old.is_file() => file.as_file().set_permissions(old.permissions())?,
        Ok(_) => return Err(io::ErrorKind::AlreadyExists.into()),
        Err(_) => {}
    }
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok((file.into_temp_path(), path))
}

fn outcome(path: &Path, written: io::Result<()>) -> Result<(), Error> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(failure(path, &error)),
        _ => Ok(()),
    }
}

fn failure(path: &Path, error: &io::Error) -> Error {
    let name = path.display();
    Error::new(match error.kind() {
        io::ErrorKind::NotFound => format!("cannot write {name}: its folder does not exist"),
        io::ErrorKind::AlreadyExists => format!("cannot write {name}: it is not a regular file"),
        kind => format!("cannot write {name}: {kind}"),
    })
}

/// From now on, a signal to stop waits until no temporary file exists.
fn delay_interrupts() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // This fails where a signal is ignored, as under nohup. Then a temporary file may stay, but the output is whole.
        let _ = ctrlc::try_set_handler(|| {
            let _guard = REPLACING.lock();
            std::process::exit(INTERRUPTED);
        });
    });
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn replacing_a_file_keeps_links_and_permissions_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("out.s"), folder.path().join("link.s"));
        write(Some(&file), "old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&file, &link).unwrap();
        write(Some(&link), "new").unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "new");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }

    /// Runs itself again as a process that writes without end, and interrupts that in the middle of a write.
    #[test]
    #[cfg(target_os = "linux")]
    fn an_interrupt_leaves_one_whole_file() {
        use std::process::{Command, Stdio};
        const PATH: &str = "LANEFOLD_TEST_REWRITE";
        let content = vec![b'x'; 1 << 22];
        while let Some(path) = std::env::var_os(PATH) {
            write(Some(path.as_ref()), &content).unwrap();
        }
        let folder = tempfile::tempdir().unwrap();
        let (file, files) = (folder.path().join("out.s"), || fs::read_dir(folder.path()).unwrap().count());
        let mut writer = Command::new("env");
        writer.arg("--default-signal").arg(std::env::current_exe().unwrap()).arg("an_interrupt_leaves_one_whole_file");
        let mut writer = writer.env(PATH, &file).stdout(Stdio::null()).spawn().unwrap();
        while files() < 2 && writer.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        Command::new("sh").args(["-c", &format!("kill -INT {}", writer.id())]).status().unwrap();
        assert_eq!(writer.wait().unwrap().code(), Some(INTERRUPTED));
        assert!(files() == 1 && fs::read(&file).unwrap() == content);
    }

    #[test]
    fn a_missing_folder_is_an_error_that_names_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let error = write(Some(&folder.path().join("missing/out.s")), "text").unwrap_err();
        assert!(error.to_string().contains("missing/out.s"), "{error}");
    }
}
