//! What the store holds, how large each entry is, and when it was last used.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use strum::VariantArray;
use walkdir::WalkDir;

use super::images::ImageEngines;
use crate::store::{Area, Store};

/// The unit of `st_blocks`.
const BLOCK: u64 = 512;

/// One file or folder in an area of the store.
#[derive(Debug, Clone, Serialize)]
pub struct StoreEntry {
    pub area: Area,
    pub name: String,
    /// What removing it frees. For an image that is an upper bound, since images share layers.
    pub bytes: u64,
    pub last_used: Timestamp,
    /// The entries of [`Area::Packages`] that a release links to.
    #[serde(skip)]
    pub packages: BTreeSet<String>,
}

impl StoreEntry {
    pub fn path(&self, store: &Store) -> PathBuf {
        store.area(self.area).join(&self.name)
    }
}

/// All entries of the store, the least recently used first.
pub fn entries(store: &Store, engines: &ImageEngines) -> Vec<StoreEntry> {
    let mut entries = Vec::new();
    for &area in Area::VARIANTS {
        for found in fs::read_dir(store.area(area)).into_iter().flatten().flatten() {
            let path = found.path();
            let name = found.file_name().to_string_lossy().into_owned();
            // Another process may have removed it just now.
            let Ok(modified) = found.metadata().and_then(|stat| stat.modified()) else { continue };
            let bytes = match area {
                // In a conda prefix, a file with several hard links is counted with its package.
                Area::Releases if path.join("conda-meta").is_dir() => {
                    size(&path, |stat| stat.nlink() == 1)
                }
                Area::Images => size(&path, |_| true) + engines.size(&path),
                _ => size(&path, |_| true),
            };
            let packages =
                if area == Area::Releases { packages_of(&path) } else { BTreeSet::new() };
            let last_used = Timestamp::try_from(modified).unwrap_or_default();
            entries.push(StoreEntry { area, name, bytes, last_used, packages });
        }
    }
    entries.sort_by(|a, b| (a.last_used, &a.name).cmp(&(b.last_used, &b.name)));
    entries
}

fn size(path: &Path, counts: impl Fn(&Metadata) -> bool) -> u64 {
    let all = WalkDir::new(path).into_iter().flatten();
    let stats = all.filter_map(|found| fs::symlink_metadata(found.path()).ok());
    stats.filter(|stat| stat.is_dir() || counts(stat)).map(|stat| stat.blocks() * BLOCK).sum()
}

/// The entries of [`Area::Packages`] that a prefix links to. Each package has two: its folder, and
/// a `.lock` file in which rattler keeps its digest.
pub fn packages_of(prefix: &Path) -> BTreeSet<String> {
    let records = fs::read_dir(prefix.join("conda-meta")).into_iter().flatten().flatten();
    let names = records
        .filter_map(|record| Some(record.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
    names.flat_map(|name| [format!("{name}.lock"), name]).collect()
}

/// The number of entries and their size, for each area that has any.
pub fn totals(entries: &[StoreEntry]) -> BTreeMap<Area, AreaTotal> {
    let mut totals = BTreeMap::<_, AreaTotal>::new();
    for entry in entries {
        let total = totals.entry(entry.area).or_default();
        if !entry.name.ends_with(".lock") {
            total.entries += 1;
        }
        total.bytes += entry.bytes;
    }
    totals
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct AreaTotal {
    pub entries: usize,
    pub bytes: u64,
}
