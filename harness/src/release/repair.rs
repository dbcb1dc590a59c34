//! Remembering how each entry of the store was installed, so that a damaged one can be replaced.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::SystemTime;

use anyhow::{Result, bail};

use super::installer::Installer;
use super::part::NeededPart;
use crate::store::Area;
use crate::store::manifest::MANIFEST;

type Reinstall = Arc<dyn Fn(&Installer) -> Result<()> + Send + Sync>;

/// The entries that this run has asked for.
#[derive(Default)]
pub struct KnownEntries {
    reinstalls: HashMap<PathBuf, Reinstall>,
    of_part: HashMap<NeededPart, PathBuf>,
}

impl Installer {
    /// `install` asks the store for the entry at `dir` once more.
    pub fn remember<T>(
        &self,
        dir: &Path,
        install: impl Fn(&Self) -> Result<T> + Send + Sync + 'static,
    ) {
        let reinstall = Arc::new(move |installer: &Self| install(installer).map(drop));
        self.known_entries().reinstalls.insert(dir.to_owned(), reinstall);
    }

    /// The same, for the entry that holds a part of a release.
    pub fn remember_part<T>(
        &self,
        need: &NeededPart,
        dir: &Path,
        install: impl Fn(&Self) -> Result<T> + Send + Sync + 'static,
    ) {
        self.known_entries().of_part.insert(need.clone(), dir.to_owned());
        self.remember(dir, install);
    }

    /// Makes sure that the entry with this path in it is whole, and returns since when it has been.
    /// `None` for files that rocmatrix has not installed, and so cannot judge.
    pub fn make_whole(&self, path: &Path) -> Result<Option<SystemTime>> {
        let store = &self.context.store;
        let Some(dir) = store.entry_of(path) else { return Ok(None) };
        let reinstall = self.known_entries().reinstalls.get(&dir).cloned();
        if let Some(reinstall) = reinstall {
            return store.make_whole(&dir, || reinstall(self)).map(Some);
        }
        if !dir.starts_with(store.area(Area::Images)) || !dir.join(MANIFEST).exists() {
            return Ok(None);
        }
        // A new image of Apptainer's would get a new id, which the run's containers do not know.
        let remove = || {
            store.move_to_trash(&dir)?;
            bail!("it has been removed, and the next run will get it again")
        };
        store.make_whole(&dir, remove).map(Some)
    }

    pub fn make_all_whole(&self) -> Result<()> {
        let dirs: Vec<_> = self.known_entries().reinstalls.keys().cloned().collect();
        dirs.iter().try_for_each(|dir| self.make_whole(dir).map(drop))
    }

    /// Calls `find` again if it failed because the part was damaged, as when a tool is missing.
    pub fn with_repair<T>(&self, need: &NeededPart, find: impl Fn() -> Result<T>) -> Result<T> {
        let repairs_before = self.context.store.repairs();
        find().or_else(|error| {
            let Some(dir) = self.known_entries().of_part.get(need).cloned() else {
                return Err(error);
            };
            self.make_whole(&dir)?;
            if self.context.store.repairs() == repairs_before { Err(error) } else { find() }
        })
    }

    fn known_entries(&self) -> MutexGuard<'_, KnownEntries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
