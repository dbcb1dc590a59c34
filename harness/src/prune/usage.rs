//! What the store holds, how large each entry is, and when it was last used.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;
use walkdir::WalkDir;

use super::images::Engines;
use crate::store::{Area, Store};

/// The unit of `st_blocks`.
const BLOCK: u64 = 512;

#[derive(Debug, Clone, Serialize)]
pub struct Entry {
    pub area: Area,
    pub name: String,
    /// What removing it frees. For an image that is an upper bound, since images share layers.
    pub bytes: u64,
    pub last_used: Timestamp,
    /// The entries of [`Area::Packages`] that a release links to.
    #[serde(skip)]
    pub packages: BTreeSet<String>,
}

/// Least recently used first.
pub fn entries(store: &Store, engines: &Engines) -> Vec<Entry> {
    let mut entries = Vec::new();
    for area in Area::ALL {
        for found in fs::read_dir(store.area(area)).into_iter().flatten().flatten() {
            let (path, name) = (found.path(), found.file_name().to_string_lossy().into_owned());
            // Another process may have removed it just now.
            let Ok(modified) = found.metadata().and_then(|stat| stat.modified()) else { continue };
            let (bytes, packages) = match area {
                // A file with several names belongs to its package.
                Area::Releases => (size(&path, |stat| stat.nlink() == 1), packages_of(&path)),
                Area::Images => (size(&path, |_| true) + engines.size(&path), BTreeSet::new()),
                _ => (size(&path, |_| true), BTreeSet::new()),
            };
            let last_used = Timestamp::try_from(modified).unwrap_or_default();
            entries.push(Entry { area, name, bytes, last_used, packages });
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

/// Each package has a folder, and beside it a file in which rattler keeps its digest.
pub fn packages_of(prefix: &Path) -> BTreeSet<String> {
    let records = fs::read_dir(prefix.join("conda-meta")).into_iter().flatten().flatten();
    let names = records
        .filter_map(|record| Some(record.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
    names.flat_map(|name| [format!("{name}.lock"), name]).collect()
}

/// The number of entries and their size, for each area that has any.
pub fn totals(entries: &[Entry]) -> BTreeMap<Area, Total> {
    let mut totals = BTreeMap::<_, Total>::new();
    for entry in entries {
        let total = totals.entry(entry.area).or_default();
        total.entries += usize::from(!entry.name.ends_with(".lock"));
        total.bytes += entry.bytes;
    }
    totals
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Total {
    pub entries: usize,
    pub bytes: u64,
}
