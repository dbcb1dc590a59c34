//! Reading every entry of the store, to find those that are damaged.

use std::fs;
use std::path::Path;

use anyhow::Result;
use rattler_cache::validation::{
    PackageValidationError, ValidationMode, validate_package_directory,
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::images::ImageEngines;
use super::usage::{self, StoreEntry};
use crate::store::manifest::{self, Damage};
use crate::store::{Area, BUILD_RECORD, Store};
use crate::util::{digest, progress};

#[derive(Debug, Default, Serialize)]
pub struct VerifyReport {
    /// How many entries are whole.
    pub whole: usize,
    pub damaged: Vec<DamagedEntry>,
    /// An earlier rocmatrix wrote these, with no digests.
    pub unchecked: Vec<StoreEntry>,
}

#[derive(Debug, Serialize)]
pub struct DamagedEntry {
    #[serde(flatten)]
    pub entry: StoreEntry,
    /// The first thing that is wrong with it.
    pub problem: String,
}

pub fn verify(store: &Store) -> Result<VerifyReport> {
    let mut entries = usage::entries(store, &ImageEngines::default());
    entries.retain(|entry| has_lasting_files(store, entry));
    let bar = progress::bytes_bar("Checking", entries.iter().map(|entry| entry.bytes).sum());
    let check = |entry: StoreEntry| {
        let damage = damage_in(store, &entry)?;
        bar.inc(entry.bytes);
        anyhow::Ok((entry, damage))
    };
    let mut report = VerifyReport::default();
    for (entry, damage) in entries.into_par_iter().map(check).collect::<Result<Vec<_>>>()? {
        match damage {
            None => report.whole += 1,
            // Another job has pruned it meanwhile.
            Some(_) if !entry.path(store).exists() => {}
            Some(Damage::NoDigests) => report.unchecked.push(entry),
            Some(damage) => {
                report.damaged.push(DamagedEntry { entry, problem: damage.to_string() })
            }
        }
    }
    Ok(report)
}

/// The index has no digests. rattler keeps its locks and its drafts among the packages.
fn has_lasting_files(store: &Store, entry: &StoreEntry) -> bool {
    !matches!(entry.area, Area::Index | Area::Scratch)
        && !entry.name.starts_with('.')
        && entry.path(store).is_dir()
}

fn damage_in(store: &Store, entry: &StoreEntry) -> Result<Option<Damage>> {
    let dir = entry.path(store);
    match entry.area {
        Area::Packages => Ok(package_damage(&dir)),
        Area::Builds => build_damage(&dir),
        _ => store.verify(&dir),
    }
}

/// Compares an unpacked conda package with the digests that it came with. This uses rayon's pool.
pub fn package_damage(dir: &Path) -> Option<Damage> {
    Some(match validate_package_directory(dir, ValidationMode::Full).err()? {
        PackageValidationError::CorruptedEntry(name, _) if dir.join(&name).exists() => {
            Damage::Changed(name)
        }
        PackageValidationError::CorruptedEntry(name, _) => Damage::Missing(name),
        _ => Damage::Changed("info".into()),
    })
}

#[derive(Deserialize)]
struct BuildRecord {
    output: Option<BuildOutput>,
}

#[derive(Deserialize)]
struct BuildOutput {
    /// This is also the name of its file.
    sha256: String,
}

fn build_damage(dir: &Path) -> Result<Option<Damage>> {
    // Nothing reuses a step that has no record.
    let Ok(record) = fs::read(dir.join(BUILD_RECORD)) else { return Ok(None) };
    let Ok(BuildRecord { output }) = serde_json::from_slice(&record) else {
        return Ok(Some(Damage::Changed(BUILD_RECORD.into())));
    };
    if let Some(BuildOutput { sha256 }) = output {
        match digest::sha256_of_file(&dir.join(&sha256)) {
            Ok(found) if found == sha256 => {}
            Ok(_) => return Ok(Some(Damage::Changed(sha256.into()))),
            Err(_) => return Ok(Some(Damage::Missing(sha256.into()))),
        }
    }
    Ok(manifest::check(&dir.join("setup"))?.filter(|damage| *damage != Damage::NoDigests))
}
