//! Finding out whether an entry is still as it was installed, and installing it again if not.
//!
//! A release is checked only once something has failed, so a run in which all passes reads no file twice.

use std::collections::HashSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::manifest::{self, Damage, Manifest};
use super::{Area, Store};
use crate::util::memo::ResultMemo;
use crate::util::{files, progress};

/// What this process knows of damage.
#[derive(Default)]
pub struct Repairs {
    whole_since: ResultMemo<PathBuf, SystemTime>,
    /// The entries that are being installed again.
    under_way: Mutex<HashSet<PathBuf>>,
    count: AtomicU64,
}

/// What the file system says of an entry's files, without reading them.
struct Listing {
    /// An empty file that exists if the entry was whole when it last looked like this.
    proof: PathBuf,
    last_change: SystemTime,
}

impl Store {
    /// Whether the entry exists, and is not known to be damaged.
    pub fn has(&self, dir: &Path) -> bool {
        dir.is_dir() && !self.being_repaired().contains(dir)
    }

    /// Checks the entry, once in a run. If it is damaged, `reinstall` must ask for it again through
    /// [`Store::entry`]. Returns the time since which its files have been as they are.
    pub fn make_whole(
        &self,
        dir: &Path,
        reinstall: impl FnOnce() -> Result<()>,
    ) -> Result<SystemTime> {
        self.0.repairs.whole_since.get(dir.to_owned(), || {
            let name = dir.strip_prefix(self.root())?.display().to_string();
            let listing = self.list(dir);
            if listing.proof.exists() {
                return Ok(listing.last_change);
            }
            // Another job may be repairing it, and this one then finds it whole.
            let _lock = self.lock(&format!("whole-{}", name.replace('/', "-")))?;
            if let Some(damage) = self.verify(dir)? {
                if damage != Damage::NoDigests {
                    progress::warn(format_args!("in the store's {name}, {damage}; replacing it"));
                }
                let repaired = self.repair(dir, reinstall);
                repaired
                    .with_context(|| format!("the store's {name} needs replacing ({damage})"))?;
            }
            Ok(self.list(dir).last_change)
        })
    }

    fn repair(&self, dir: &Path, reinstall: impl FnOnce() -> Result<()>) -> Result<()> {
        self.being_repaired().insert(dir.to_owned());
        let reinstalled = reinstall();
        // Cells that do not touch the damage may go on using an entry that cannot be replaced.
        let is_still_damaged = self.being_repaired().remove(dir);
        reinstalled?;
        ensure!(!is_still_damaged, "its source now has other files; run again");
        Ok(())
    }

    /// Reads every file of the entry, even if it was whole a moment ago.
    pub fn verify(&self, dir: &Path) -> Result<Option<Damage>> {
        let listing = self.list(dir);
        let damage = manifest::check(dir)?;
        listing.note(damage.is_none());
        Ok(damage)
    }

    /// How many entries this process has replaced. What was learnt of one before is out of date.
    pub fn repairs(&self) -> u64 {
        self.0.repairs.count.load(Ordering::Acquire)
    }

    /// When the folder of the shipped kernels was last replaced.
    pub fn assets_last_change(&self) -> Result<SystemTime> {
        let dir = self.assets()?;
        self.0.repairs.whole_since.get(dir.clone(), || Ok(self.list(&dir).last_change))
    }

    /// Has `fill` write a draft, and puts that in the entry's place. `fill` returns the digests that
    /// it already knows.
    pub(super) fn replace_entry(
        &self,
        dir: &Path,
        fill: impl FnOnce(&Path) -> Result<Manifest>,
    ) -> Result<()> {
        let draft = self.scratch()?;
        let manifest = Manifest::of(draft.path(), fill(draft.path())?)?;
        let exists = dir.symlink_metadata().is_ok();
        if dir.is_dir() && manifest.first_damage(dir)?.is_none() {
            // Only its digests were lacking, so what was built with it stays good.
            manifest.write(dir, SystemTime::UNIX_EPOCH)?;
        } else {
            manifest.write(draft.path(), SystemTime::now())?;
            files::make_parent(dir)?;
            // Deleting the old files is slow, so it waits until the new ones are in place.
            let _old = exists.then(|| self.move_to_trash(dir)).transpose()?;
            fs::rename(draft.path(), dir)
                .with_context(|| format!("cannot create {}", dir.display()))?;
            if exists {
                self.0.repairs.count.fetch_add(1, Ordering::Release);
                // A cell that began a moment ago has still used the old files.
                manifest.write(dir, SystemTime::now())?;
            }
        }
        self.being_repaired().remove(dir);
        if !dir.starts_with(self.area(Area::Unpacked)) {
            self.list(dir).note(true);
        }
        Ok(())
    }

    fn being_repaired(&self) -> MutexGuard<'_, HashSet<PathBuf>> {
        self.0.repairs.under_way.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// No program can change a file and keep its `ctime`. A power cut can, so a proof holds only
    /// until the machine starts again.
    fn list(&self, dir: &Path) -> Listing {
        let mut hasher = Sha256::new();
        hasher.update(fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default());
        hasher.update(dir.as_os_str().as_bytes());
        let (now, mut last_change) = (SystemTime::now(), SystemTime::UNIX_EPOCH);
        // The folder's own time is that of its last use.
        for found in WalkDir::new(dir).min_depth(1).into_iter().flatten() {
            let Ok(stat) = found.path().symlink_metadata() else { continue };
            hasher.update(found.file_name().as_bytes());
            hasher.update(format!("/{} {} {}/", stat.len(), stat.ctime(), stat.ctime_nsec()));
            // An archive may give its files any date.
            let modified = stat.modified().ok().filter(|time| *time <= now);
            last_change = last_change.max(modified.unwrap_or(last_change));
        }
        let proof = self.area(Area::Index).join("whole").join(hex::encode(hasher.finalize()));
        Listing { proof, last_change }
    }
}

impl Listing {
    /// A failure to write costs only another reading of the entry.
    fn note(&self, is_whole: bool) {
        if !is_whole {
            let _ = fs::remove_file(&self.proof);
        } else if files::make_parent(&self.proof).is_ok() {
            let _ = fs::write(&self.proof, "");
        }
    }
}
