//! File locks, which work between processes and are released when their holder exits.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::util::{files, interrupt, progress};

/// Opens a file whose only purpose is to be locked.
pub fn open(path: &Path) -> Result<File> {
    let open = || -> Result<File> {
        files::make_parent(path)?;
        Ok(File::options().create(true).append(true).open(path)?)
    };
    open().with_context(|| format!("cannot open the lock {}", path.display()))
}

/// Polls, because a blocking lock would not notice Ctrl-C.
pub fn wait_for(try_lock: impl Fn() -> Result<(), TryLockError>, what: &str) -> Result<()> {
    const RETRY: Duration = Duration::from_millis(50);
    const SILENT_ATTEMPTS: u32 = 40;
    let mut attempts = 0;
    loop {
        match try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => interrupt::check()?,
            Err(TryLockError::Error(error)) => {
                return Err(error).context("the file system does not support locks");
            }
        }
        attempts += 1;
        if attempts == SILENT_ATTEMPTS {
            progress::note(format_args!("Waiting for {what}"));
        }
        thread::sleep(RETRY);
    }
}
