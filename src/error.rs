//! What can be wrong with input, and where.

use std::fmt;

/// A cause tied to a line of some text. Line 0 stands for the text as a whole.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("line {line}: {cause}")]
pub struct LineError {
    pub line: u32,
    pub cause: String,
}

impl LineError {
    pub fn new(line: u32, cause: impl Into<String>) -> Self {
        LineError { line, cause: cause.into() }
    }

    pub fn in_file(self, file: &str) -> Error {
        match self.line {
            0 => Error::new(format!("{file}: {}", self.cause)),
            line => Error::new(format!("{file}:{line}: {}", self.cause)),
        }
    }
}

/// Bad input or usage. The message names the file and line where there is one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    is_transient: bool,
}

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Error { message: message.to_string(), is_transient: false }
    }

    /// One that is no fault of the input, such as a full disk or a tool that was killed.
    pub(crate) fn transient(message: impl fmt::Display) -> Self {
        Error { is_transient: true, ..Error::new(message) }
    }

    pub(crate) fn is_transient(&self) -> bool {
        self.is_transient
    }
}

/// The result of `work`, or what it said if it panicked. A bug that one function meets then costs only that function.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).map_err(|panic| {
        let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("this met a bug in lanefold: {}", said.unwrap_or("a panic"))
    })
}
