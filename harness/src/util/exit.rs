//! The exit codes, and which errors lead to which.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::ExitCode;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// The command did its job. Incompatible cells are findings, not errors.
    Done = 0,
    /// This wins over `HarnessFailed`, so that a faulty runner cannot hide a regression.
    GateFailed = 1,
    /// Nothing was run or overwritten.
    BadInput = 2,
    /// The harness or the machine failed, no cell could run, or a bisection found no boundary.
    HarnessFailed = 3,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl Exit {
    pub fn for_error(error: &anyhow::Error) -> Self {
        let closed_pipe = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
        if error.is::<BadInput>() {
            Self::BadInput
        } else if error.is::<Interrupted>() {
            Self::Interrupted
        } else if error.chain().count() == 1 && error.downcast_ref().is_some_and(closed_pipe) {
            // The reader of stdout closed it, as `head` does. Errors of other pipes have a context.
            Self::Done
        } else {
            Self::HarnessFailed
        }
    }
}

/// The user's mistake. Return it as the error, or attach it as the context of another.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

impl BadInput {
    pub fn unreadable(path: &Path) -> Self {
        Self(format!("cannot read {}", path.display()))
    }
}

pub fn bad_input(message: impl fmt::Display) -> anyhow::Error {
    BadInput(message.to_string()).into()
}

/// Work was stopped because of Ctrl-C or SIGTERM.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;
