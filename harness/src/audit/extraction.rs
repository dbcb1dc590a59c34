//! Writes each library's code objects into a folder, for the probe to load.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rocmatrix::amdgpu::messages::probe::TARGET_SEPARATOR;
use rocmatrix::amdgpu::target::TargetId;

use super::inventory::{Inventory, LoadableObject};
use super::names;
use crate::util::files;

pub struct Extraction<'a> {
    dir: &'a Path,
    /// If there are any, the code for other GPUs is left out.
    gpus: &'a [TargetId],
    /// The numbers of the libraries that have a folder.
    libraries: BTreeSet<usize>,
    files: usize,
    result: Result<()>,
}

impl<'a> Extraction<'a> {
    pub fn new(dir: &'a Path, gpus: &'a [TargetId]) -> Self {
        Self { dir, gpus, libraries: BTreeSet::new(), files: 0, result: Ok(()) }
    }

    /// A library's first object is always kept, so that a GPU which it lacks has one to refuse.
    pub fn add(&mut self, object: LoadableObject) {
        let Some(target) = &object.code.target else { return };
        let is_wanted =
            self.gpus.is_empty() || self.gpus.iter().any(|gpu| target.covers(&gpu.processor));
        if (self.libraries.insert(object.library) || is_wanted) && self.result.is_ok() {
            self.files += 1;
            let bundle = object.bundle.map_or("loose".into(), |bundle| bundle.to_string());
            let origin = names::kernel(&names::file(object.location));
            let name = format!("{}-{origin}{TARGET_SEPARATOR}{target}", self.files);
            let file = self.dir.join(object.library.to_string()).join(bundle).join(name);
            self.result =
                files::make_parent(&file).and_then(|_| Ok(fs::write(&file, object.bytes)?));
        }
    }

    /// Each library's folder, by its name on the `kernel` axis.
    pub fn finish(self, inventory: &Inventory) -> Result<BTreeMap<String, PathBuf>> {
        self.result.context("cannot write the code objects into the store")?;
        let mut folders = BTreeMap::new();
        let mut counts = BTreeMap::<String, usize>::new();
        for number in self.libraries {
            let name = names::kernel(&inventory.libraries[number].name);
            let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            // No name has a tilde of its own.
            let name = if *count == 1 { name } else { format!("{name}~{count}") };
            folders.insert(name, self.dir.join(number.to_string()));
        }
        Ok(folders)
    }
}
