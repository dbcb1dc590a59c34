//! Pinning the Debian packages of a release, and installing them into the store.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::DecimalBytes;
use tempfile::TempDir;

use super::archive::Archive;
use super::lookup::Lookup;
use super::pins::{self, DebianPins, Pins, SECTION};
use super::{DebianPart, tree};
use crate::axis::ReleaseKind;
use crate::release::config::{ReleaseConfig, ReleaseOptions};
use crate::release::lock_file::LockFile;
use crate::store::{Area, Store};
use crate::util::exit::{BadInput, bad_input};
use crate::util::{digest, interrupt, progress};

/// The Debian packages of one run.
pub struct DebianPackages {
    store: Store,
    config: ReleaseConfig,
    options: ReleaseOptions,
    locked: DebianPins,
    lookup: Lookup,
    resolved: Mutex<BTreeMap<DebianPart, Result<Pins, String>>>,
    /// Threads queue here first, so that they do not report each other as another job.
    installing: Mutex<()>,
}

/// Pins that are known without asking the mirror.
enum KnownPins {
    InLockFile(Pins),
    BuiltIn(Pins),
}

impl DebianPackages {
    pub fn open(store: &Store, config: &ReleaseConfig, options: ReleaseOptions) -> Result<Self> {
        Ok(Self {
            locked: LockFile::read(config.lock_file.as_deref())?.section(SECTION)?,
            store: store.clone(),
            config: config.clone(),
            options,
            lookup: Lookup::new(store),
            resolved: Mutex::default(),
            installing: Mutex::default(),
        })
    }

    /// Decides the part's pins, and saves them if they are new. Only bad input is an error here.
    /// Any other failure is kept, and returned when the part is installed.
    pub fn resolve(&self, part: &DebianPart) -> Result<()> {
        let mut resolved = self.resolved.lock().unwrap_or_else(PoisonError::into_inner);
        if !resolved.contains_key(part) {
            let pins = match self.pin(part) {
                Err(error) if error.is::<BadInput>() => return Err(error),
                pins => pins.map_err(|error| format!("{error:#}")),
            };
            interrupt::check()?;
            resolved.insert(part.clone(), pins);
        }
        Ok(())
    }

    pub fn pins(&self, part: &DebianPart) -> Result<Pins> {
        self.resolve(part)?;
        self.known_pins(part)?.context("it was just resolved")
    }

    /// The pins as far as they are known without asking the mirror.
    pub fn known_pins(&self, part: &DebianPart) -> Result<Option<Pins>> {
        let resolved = self.resolved.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pins) = resolved.get(part) {
            return pins.clone().map(Some).map_err(|error| anyhow!(error));
        }
        let known = self.read_pins(part)?;
        Ok(known.map(|(KnownPins::InLockFile(pins) | KnownPins::BuiltIn(pins))| pins))
    }

    fn pin(&self, part: &DebianPart) -> Result<Pins> {
        let archive = Archive::new(&self.config.settings)?;
        let known = if self.options.update { None } else { self.read_pins(part)? };
        let pins = match known {
            Some(KnownPins::InLockFile(pins)) => return Ok(pins),
            _ if self.options.locked => {
                return Err(bad_input(format_args!(
                    "matrix.lock lacks {part}, and --locked forbids pinning it; \
                     run `rocmatrix fetch`, and commit matrix.lock"
                )));
            }
            Some(KnownPins::BuiltIn(pins)) => pins,
            None => {
                ensure!(
                    !self.options.offline,
                    "{part} is not installed, and --offline forbids it; run `rocmatrix fetch` first"
                );
                let pins = self.lookup.pins(part, &archive.mirror);
                pins.with_context(|| format!("cannot pin {part}"))?
            }
        };
        part.version_in(&pins)?;
        self.save(part, &pins)?;
        Ok(pins)
    }

    /// The built-in pins serve any matrix that has none of its own, so that a machine needs no apt.
    /// They must not pair one build's runtime with another's HIP.
    fn read_pins(&self, part: &DebianPart) -> Result<Option<KnownPins>> {
        let locked = self.locked.get(&part.release());
        if let Some(pins) = locked.and_then(|parts| parts.get(&part.part)) {
            return Ok(Some(KnownPins::InLockFile(pins.clone())));
        }
        let mut built_in: DebianPins = LockFile::read(None)?.section(SECTION)?;
        let pins = built_in.remove(&part.release()).and_then(|mut parts| parts.remove(&part.part));
        let mut other_parts = locked.into_iter().flat_map(BTreeMap::values);
        let fits = |pins: &Pins| !other_parts.any(|others| pins::mixes_versions(pins, others));
        Ok(pins.filter(fits).map(KnownPins::BuiltIn))
    }

    fn save(&self, part: &DebianPart, pins: &Pins) -> Result<()> {
        LockFile::update(self.config.lock_file.as_deref(), &self.store, |lock| {
            let mut releases: DebianPins = lock.section(SECTION)?;
            let parts = releases.entry(part.release()).or_default();
            if self.options.update {
                // A part that this run does not use must not stay behind on an older build.
                parts.retain(|_, others| !pins::mixes_versions(pins, others));
            }
            parts.insert(part.part, pins.clone());
            lock.set_section(SECTION, releases)
        })
    }

    pub fn is_installed(&self, part: &DebianPart, pins: &Pins) -> bool {
        self.root(part, pins).is_dir()
    }

    /// Where the tree is, or will be.
    pub fn root(&self, part: &DebianPart, pins: &Pins) -> PathBuf {
        self.store.area(Area::Releases).join(entry_name(part, pins))
    }

    /// Returns the root of the tree that the packages are unpacked in.
    pub fn install(&self, part: &DebianPart, pins: &Pins) -> Result<PathBuf> {
        let root = self.root(part, pins);
        let root = self.store.entry(Area::Releases, &entry_name(part, pins), |draft| {
            let _installing = self.installing.lock().unwrap_or_else(PoisonError::into_inner);
            let downloads = self.download(&part.to_string(), pins)?;
            tree::unpack(pins, downloads.path(), draft)?;
            match part.part.kind() {
                ReleaseKind::Rocm => Ok(()),
                ReleaseKind::Llvm => tree::wrap_programs(pins, &part.prefix, draft, &root),
            }
        });
        root.with_context(|| format!("cannot install {part}"))
    }

    /// `label` names the packages in messages.
    pub fn download(&self, label: &str, pins: &Pins) -> Result<TempDir> {
        ensure!(
            !self.options.offline,
            "--offline forbids downloading it; run `rocmatrix fetch` first"
        );
        let bytes = pins.iter().map(|pin| pin.size).sum();
        progress::note_without_bars(format_args!("Installing {label} ({})", DecimalBytes(bytes)));
        let bar = progress::bytes_bar("Downloading", bytes).with_message(label.to_owned());
        let downloads = self.store.scratch()?;
        Archive::new(&self.config.settings)?.download(pins, downloads.path(), &bar)?;
        Ok(downloads)
    }
}

/// The name of the tree's folder in the store. Matrices with the same pins share the folder.
pub fn entry_name(part: &DebianPart, pins: &Pins) -> String {
    format!("{}-debian-{}", part.release(), digest::key(pins))
}
