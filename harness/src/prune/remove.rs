//! Removing entries, least recently used first, and never one that a running job may need.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use walkdir::WalkDir;

use super::images::ImageEngines;
use super::usage::{self, StoreEntry};
use crate::store::{ALL_ENTRIES, Area, Store};
use crate::util::{locks, progress};

/// Entries are removed until the store is within these limits.
#[derive(Debug, Clone, Copy)]
pub struct PruneLimits {
    pub used_since: Option<Timestamp>,
    pub max_bytes: Option<u64>,
    pub dry_run: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct PruneReport {
    pub removed: Vec<StoreEntry>,
    /// These are beyond the limits, but a running job uses them.
    pub in_use: Vec<StoreEntry>,
    /// These could not be removed. A warning has said why.
    pub failed: Vec<StoreEntry>,
    pub remaining_bytes: u64,
}

pub fn prune(store: &Store, limits: PruneLimits) -> Result<PruneReport> {
    let engines = ImageEngines::default();
    // Measure before locking the store: measuring is slow, and the lock makes new runs wait.
    let entries = usage::entries(store, &engines);
    let remaining_bytes = entries.iter().map(|entry| entry.bytes).sum();
    let (packages, others): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|entry| entry.area == Area::Packages);
    let (scratch_folders, others): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|entry| entry.area == Area::Scratch);
    let pruned = PruneReport { remaining_bytes, ..PruneReport::default() };
    let mut pruner = Pruner {
        store,
        engines,
        limits,
        is_only_user: store.try_lock_exclusively(),
        packages,
        pruned,
    };

    if pruner.is_only_user {
        scratch_folders.into_iter().try_for_each(|entry| pruner.remove_unless_in_use(entry))?;
    }
    pruner.remove_unlinked_packages()?;
    for entry in others {
        if pruner.is_beyond_limits(&entry) {
            let frees_packages = !entry.packages.is_empty();
            pruner.remove_unless_in_use(entry)?;
            if frees_packages {
                pruner.remove_unlinked_packages()?;
            }
        }
    }
    Ok(pruner.pruned)
}

/// Removes these entries, other than those that a running job may need.
pub fn remove(store: &Store, entries: Vec<StoreEntry>) -> Result<PruneReport> {
    let remaining_bytes = entries.iter().map(|entry| entry.bytes).sum();
    let mut pruner = Pruner {
        store,
        engines: ImageEngines::default(),
        limits: PruneLimits { used_since: None, max_bytes: None, dry_run: false },
        is_only_user: store.try_lock_exclusively(),
        packages: Vec::new(),
        pruned: PruneReport { remaining_bytes, ..PruneReport::default() },
    };
    entries.into_iter().try_for_each(|entry| pruner.remove_unless_in_use(entry))?;
    Ok(pruner.pruned)
}

struct Pruner<'a> {
    store: &'a Store,
    engines: ImageEngines,
    limits: PruneLimits,
    /// Whether no other process has the store open.
    is_only_user: bool,
    /// A package is removed once no release links to it.
    packages: Vec<StoreEntry>,
    pruned: PruneReport,
}

impl Pruner<'_> {
    fn is_beyond_limits(&self, entry: &StoreEntry) -> bool {
        // A run may have used the entry since it was measured.
        let modified =
            fs::symlink_metadata(entry.path(self.store)).and_then(|stat| stat.modified());
        let last_used = modified.ok().and_then(|time| Timestamp::try_from(time).ok());
        self.limits.used_since.is_some_and(|since| last_used.unwrap_or(entry.last_used) < since)
            || self.limits.max_bytes.is_some_and(|max| self.pruned.remaining_bytes > max)
    }

    fn remove_unless_in_use(&mut self, entry: StoreEntry) -> Result<()> {
        let lock = match entry.area {
            Area::Releases | Area::DeviceLibs | Area::Images => {
                self.try_lock(entry.area, &entry.name)?
            }
            _ => None,
        };
        if self.is_only_user || lock.is_some() {
            self.delete(entry);
        } else {
            self.pruned.in_use.push(entry);
        }
        Ok(())
    }

    fn remove_unlinked_packages(&mut self) -> Result<()> {
        let Some(_no_installs) = self.try_lock(Area::Packages, ALL_ENTRIES)? else {
            return Ok(());
        };
        let removed = self.pruned.removed.iter().filter(|entry| entry.area == Area::Releases);
        let removed: BTreeSet<_> = removed.map(|entry| entry.name.as_str()).collect();
        let releases =
            fs::read_dir(self.store.area(Area::Releases)).into_iter().flatten().flatten();
        let linked: BTreeSet<_> = releases
            .filter(|release| !removed.contains(&*release.file_name().to_string_lossy()))
            .flat_map(|release| usage::packages_of(&release.path()))
            .collect();
        let orphans: Vec<_> =
            self.packages.extract_if(.., |entry| !linked.contains(&entry.name)).collect();
        orphans.into_iter().for_each(|entry| self.delete(entry));
        Ok(())
    }

    /// Returns `None` if some process is using the entry.
    fn try_lock(&self, area: Area, name: &str) -> Result<Option<File>> {
        let lock = locks::open(&self.store.use_lock(area, name))?;
        Ok(lock.try_lock().is_ok().then_some(lock))
    }

    fn delete(&mut self, entry: StoreEntry) {
        let path = entry.path(self.store);
        match self.delete_files(entry.area, &path) {
            Ok(()) => {
                self.pruned.remaining_bytes -= entry.bytes;
                self.pruned.removed.push(entry);
            }
            Err(error) => {
                progress::warn(format_args!("cannot remove {}: {error:#}", path.display()));
                self.pruned.failed.push(entry);
            }
        }
    }

    fn delete_files(&self, area: Area, path: &Path) -> Result<()> {
        if self.limits.dry_run {
            return Ok(());
        }
        if area == Area::Images {
            self.engines.remove(path)?;
        }
        // A run that ended after the measuring has removed its own scratch folder.
        if fs::symlink_metadata(path).is_err() {
            return Ok(());
        }
        let trash = self.store.move_to_trash(path)?;
        if fs::remove_dir_all(trash.path()).is_err() {
            // A user's `setup` may have left read-only folders.
            let all = WalkDir::new(trash.path()).into_iter().flatten();
            for dir in all.filter(|found| found.file_type().is_dir()) {
                fs::set_permissions(dir.path(), Permissions::from_mode(0o700))?;
            }
            fs::remove_dir_all(trash.path())?;
        }
        Ok(())
    }
}
