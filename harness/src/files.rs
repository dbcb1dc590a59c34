//! Writing files and folders so that a reader sees all of one or none of it, and naming content.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{interrupt, progress};

/// In a run's output folder. `schedule` writes it, and `slurm` follows those of its jobs.
pub const JOURNAL: &str = "journal.jsonl";

/// Replaces the file in one step, creating its folder. A device or a pipe is simply written to.
pub fn replace(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> Result<()> {
        if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Ok(fs::write(path, &content)?);
        }
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(make_parent(path)?)?;
        file.write_all(content.as_ref())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Makes a folder once: `fill` works on a temporary one, which is then renamed. If the folder
/// exists, or another process gets there first, that one stands.
pub fn create_dir_once(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let create = || -> Result<()> {
        let draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o777))
            .tempdir_in(make_parent(path)?)?;
        fill(draft.path())?;
        match fs::rename(draft.path(), path) {
            Err(error) if !path.is_dir() => Err(error.into()),
            _ => Ok(()),
        }
    };
    create().with_context(|| format!("cannot create {}", path.display()))
}

/// Opens a file whose only purpose is to be locked.
pub fn lock_file(path: &Path) -> Result<File> {
    let open = || -> Result<File> {
        make_parent(path)?;
        Ok(File::options().create(true).append(true).open(path)?)
    };
    open().with_context(|| format!("cannot open the lock {}", path.display()))
}

/// Polls, because a blocking lock would not notice Ctrl-C.
pub fn wait_for_lock(try_lock: impl Fn() -> Result<(), TryLockError>, what: &str) -> Result<()> {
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

fn make_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let parent = parent.unwrap_or(Path::new("."));
    fs::create_dir_all(parent)?;
    Ok(parent)
}

pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

/// A name for a value that is short, safe in a path, and the same in every process.
pub fn key(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("keys are made of plain data");
    hex::encode(&Sha256::digest(json)[..16])
}
