//! The exact archives behind each release, as the `[archives]` section of `matrix.lock` holds them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::release::lock_file::LockFile;
use crate::release::part::NeededPart;
use crate::store::{Area, Store};
use crate::util::exit::bad_input;
use crate::util::{digest, files};

const SECTION: &str = "archives";

/// The pins by the kind of release, and then by its name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ArchivePins(BTreeMap<String, BTreeMap<String, ReleasePins>>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReleasePins {
    /// A digest of what the matrix asked for when these were pinned.
    pub request: String,
    pub files: Vec<Pin>,
}

/// One exact archive.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub file: String,
    pub sha256: String,
    /// This is unknown while only the matrix's `sha256` pins the archive.
    pub size: Option<u64>,
}

impl ArchivePins {
    pub fn read(lock: &LockFile) -> Result<Self> {
        let pins: Self = lock.section(SECTION)?;
        for pin in pins.0.values().flat_map(BTreeMap::values).flat_map(|release| &release.files) {
            let file = &pin.file;
            ensure!(
                is_sha256(&pin.sha256),
                bad_input(format!(
                    "the sha256 of {file:?} in matrix.lock is not 64 hexadecimal digits"
                ))
            );
        }
        Ok(pins)
    }

    pub fn get(&self, need: &NeededPart) -> Option<&ReleasePins> {
        self.0.get(need.part.kind().key())?.get(&need.name)
    }

    /// Changes the pins of one release, and keeps all others.
    pub fn set(lock: &mut LockFile, need: &NeededPart, release: ReleasePins) -> Result<()> {
        let mut pins = Self::read(lock)?;
        pins.0.entry(need.part.kind().key().into()).or_default().insert(need.name.clone(), release);
        lock.set_section(SECTION, pins)
    }
}

impl Pin {
    pub fn of_download(name: String, file: &Path) -> Result<Self> {
        let size = Some(file.metadata()?.len());
        Ok(Self { file: name, sha256: digest::sha256_of_file(file)?, size })
    }

    /// Hashing gigabytes takes seconds, so the store remembers the digest until the file changes.
    pub fn of_local_file(file: &Path, store: &Store) -> Result<Self> {
        let unreadable = || format!("cannot read {}", file.display());
        let stat = file.metadata().with_context(unreadable)?;
        ensure!(stat.is_file(), "{} is not a file; a folder is named with `path`", file.display());
        let times = [stat.mtime(), stat.mtime_nsec(), stat.ctime(), stat.ctime_nsec()];
        let key = digest::key(&(file.to_string_lossy(), stat.ino(), stat.size(), times));
        let record = store.area(Area::Index).join("digests").join(key);
        let sha256 = match fs::read_to_string(&record) {
            Ok(sha256) if is_sha256(&sha256) => sha256,
            _ => {
                let sha256 = digest::sha256_of_file(file).with_context(unreadable)?;
                files::replace(&record, &sha256)?;
                sha256
            }
        };
        Ok(Self { file: file_name(file), sha256, size: Some(stat.size()) })
    }
}

pub fn file_name(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
