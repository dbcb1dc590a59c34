//! The folder that a run writes to.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::slice;

use anyhow::{Context, Result};

use crate::results::{self, Outcome, Results};
use crate::util::exit::BadInput;
use crate::util::{files, locks, progress};
use crate::{report, slurm};

pub const PAGE: &str = "index.html";
/// Holds the last complete results for as long as `results.json` holds those of an unfinished run.
const LAST_COMPLETE: &str = "last-complete-results.json";
/// Earlier releases used this name for the same purpose. Users also give it to their own baselines,
/// so this file is never written or removed.
const PREVIOUS: &str = "previous.json";

pub struct OutputFolder {
    dir: PathBuf,
    /// Keeps a second run out, since two would mix their journals.
    _lock: File,
}

impl OutputFolder {
    pub fn open(dir: &Path) -> Result<Self> {
        let lock = fs::create_dir_all(dir).and_then(|()| File::open(dir));
        let lock = lock.context(BadInput(format!("cannot use {} for --out", dir.display())))?;
        let lock = match lock.try_lock() {
            // Some network file systems cannot lock a folder, which is no reason to refuse it.
            Ok(()) | Err(fs::TryLockError::Error(_)) => lock,
            Err(fs::TryLockError::WouldBlock) => {
                locks::wait_for(|| lock.try_lock(), &format!("another run in {}", dir.display()))?;
                lock
            }
        };
        Ok(Self { dir: dir.to_owned(), _lock: lock })
    }

    pub fn write(
        &self,
        results: &Results,
        baseline: Option<&Results>,
        layout: report::LayoutFlags,
    ) -> Result<()> {
        // The old `results.json` may be the baseline, so it is replaced last, once all else has worked.
        let page = report::html(slice::from_ref(results), baseline, layout)?;
        files::replace(&self.dir.join(PAGE), page)?;
        let file = self.dir.join(results::FILE_NAME);
        let kept = self.dir.join(LAST_COMPLETE);
        if !results.run.complete && results::read(&file).is_ok_and(|last| last.run.complete) {
            files::replace(&kept, fs::read(&file)?)?;
        }
        files::replace(&file, results::to_json(results))?;
        if results.run.complete {
            let _ = fs::remove_file(kept);
        }
        self.remove_leftovers(results);
        Ok(())
    }

    /// Removes the logs and objects of earlier runs, and nothing that we would not have written.
    fn remove_leftovers(&self, results: &Results) {
        let ids: HashSet<&str> = results.cells.iter().map(|cell| cell.id.as_str()).collect();
        for (name, dir) in self.entries("cells") {
            if name.starts_with("rocm-") && !ids.contains(name.as_str()) {
                let _ = fs::remove_file(dir.join("log.txt")).and_then(|()| fs::remove_dir(dir));
            }
        }
        // The message of an `error` may point to the log of a Slurm job that died.
        if results.run.complete && results.cells.iter().all(|cell| cell.outcome != Outcome::Error) {
            slurm::remove_job_folders(&self.dir);
        }
        let objects = results.cells.iter().filter_map(|cell| cell.details.object.as_ref());
        let digests: HashSet<&str> = objects.map(|object| object.sha256.as_str()).collect();
        for (name, file) in self.entries("objects") {
            let digest = name.strip_suffix(".hsaco").filter(|stem| is_digest(stem));
            if digest.is_some_and(|digest| !digests.contains(digest)) {
                let _ = fs::remove_file(file);
            }
        }
    }

    fn entries(&self, folder: &str) -> impl Iterator<Item = (String, PathBuf)> {
        let entries = fs::read_dir(self.dir.join(folder)).into_iter().flatten().flatten();
        entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
    }
}

/// Whether these are the results that a run into `out` will replace.
pub fn is_in(out: &Path, results: &Path) -> bool {
    let file = |path| results::file_in(path).canonicalize().ok();
    file(results) == file(out)
}

/// An interrupted run has replaced the results in `out` with its own. Comparing with those would hide
/// its regressions when it is resumed, so the last complete results are read instead.
pub fn read_baseline(out: &Path, path: &Path) -> Result<Results> {
    let results = results::read(path)?;
    let kept = [LAST_COMPLETE, PREVIOUS].map(|name| out.join(name));
    match kept.iter().find(|file| file.exists()) {
        Some(kept) if !results.run.complete && is_in(out, path) => {
            progress::note(format_args!("The last run did not finish; reading {}", kept.display()));
            results::read(kept)
        }
        _ => Ok(results),
    }
}

fn is_digest(name: &str) -> bool {
    hex::decode(name).is_ok_and(|bytes| bytes.len() == 32)
}
