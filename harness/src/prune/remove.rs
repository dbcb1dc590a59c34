//! Removing entries, least recently used first, and never one that a running job may need.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use walkdir::WalkDir;

use super::images::Engines;
use super::usage::{self, Entry};
use crate::store::{Area, Store};
use crate::util::{locks, progress};

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub used_since: Option<Timestamp>,
    pub max_bytes: Option<u64>,
    pub dry_run: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Pruned {
    pub removed: Vec<Entry>,
    /// Beyond the limits, but in use.
    pub in_use: Vec<Entry>,
    /// Beyond the limits, but a warning says why it could not be removed.
    pub failed: Vec<Entry>,
    pub remaining_bytes: u64,
}

pub fn prune(store: &Store, limits: Limits) -> Result<Pruned> {
    let engines = Engines::default();
    // Measuring takes long, and new runs wait while the store is ours alone.
    let entries = usage::entries(store, &engines);
    let remaining_bytes = entries.iter().map(|entry| entry.bytes).sum();
    let (packages, others): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|entry| entry.area == Area::Packages);
    let (leftovers, others): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|entry| entry.area == Area::Scratch);
    let pruned = Pruned { remaining_bytes, ..Pruned::default() };
    let mut pruner =
        Pruner { store, engines, limits, alone: store.try_be_alone(), packages, pruned };

    if pruner.alone {
        leftovers.into_iter().try_for_each(|entry| pruner.remove(entry))?;
    }
    pruner.sweep_packages()?;
    for entry in others {
        if pruner.is_beyond_limits(&entry) {
            let frees_packages = !entry.packages.is_empty();
            pruner.remove(entry)?;
            if frees_packages {
                pruner.sweep_packages()?;
            }
        }
    }
    Ok(pruner.pruned)
}

struct Pruner<'a> {
    store: &'a Store,
    engines: Engines,
    limits: Limits,
    /// Whether no other process has the store open.
    alone: bool,
    /// These go when the last release that links to them has gone.
    packages: Vec<Entry>,
    pruned: Pruned,
}

impl Pruner<'_> {
    fn is_beyond_limits(&self, entry: &Entry) -> bool {
        // A run may have come and gone since the entry was measured.
        let modified = fs::symlink_metadata(self.store.area(entry.area).join(&entry.name))
            .and_then(|stat| stat.modified());
        let last_used = modified.ok().and_then(|time| Timestamp::try_from(time).ok());
        self.limits.used_since.is_some_and(|since| last_used.unwrap_or(entry.last_used) < since)
            || self.limits.max_bytes.is_some_and(|max| self.pruned.remaining_bytes > max)
    }

    fn remove(&mut self, entry: Entry) -> Result<()> {
        let lock = match entry.area {
            Area::Releases | Area::DeviceLibs | Area::Images => {
                self.claim(entry.area, &entry.name)?
            }
            _ => None,
        };
        if self.alone || lock.is_some() {
            self.delete(entry);
        } else {
            self.pruned.in_use.push(entry);
        }
        Ok(())
    }

    fn sweep_packages(&mut self) -> Result<()> {
        let Some(_no_installs) = self.claim(Area::Packages, crate::store::ALL_ENTRIES)? else {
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

    /// `None` while some process holds the entry.
    fn claim(&self, area: Area, name: &str) -> Result<Option<File>> {
        let lock = locks::open(&self.store.use_lock(area, name))?;
        Ok(lock.try_lock().is_ok().then_some(lock))
    }

    fn delete(&mut self, entry: Entry) {
        let path = self.store.area(entry.area).join(&entry.name);
        let deleted = match entry.area {
            _ if self.limits.dry_run => Ok(()),
            Area::Images => self.engines.remove(&path).and_then(|()| self.discard(&path)),
            _ => self.discard(&path),
        };
        match deleted {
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

    /// Renames first, so that an interruption cannot leave half an entry under its name.
    fn discard(&self, path: &Path) -> Result<()> {
        // A run that ended since the measuring has taken its scratch folder along.
        if fs::symlink_metadata(path).is_err() {
            return Ok(());
        }
        let bin = self.store.scratch()?;
        fs::rename(path, bin.path().join("entry"))?;
        if fs::remove_dir_all(bin.path()).is_err() {
            // A user's `setup` may have left read-only folders.
            let all = WalkDir::new(bin.path()).into_iter().flatten();
            for dir in all.filter(|found| found.file_type().is_dir()) {
                fs::set_permissions(dir.path(), Permissions::from_mode(0o700))?;
            }
            fs::remove_dir_all(bin.path())?;
        }
        Ok(())
    }
}
