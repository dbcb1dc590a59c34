//! Deciding which archives a release stands for, and installing them into the store.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::address::Address;
use super::download::Downloader;
use super::index::Listing;
use super::pins::{ArchivePins, Pin, ReleasePins};
use super::{Archive, ArchiveSource, Requirement, pip_config, unpack};
use crate::release::config::{ReleaseConfig, ReleaseOptions};
use crate::release::download_plan::{Availability, Planner};
use crate::release::lock_file::LockFile;
use crate::release::part::NeededPart;
use crate::store::{Area, Store};
use crate::util::exit::bad_input;
use crate::util::memo::{Memo, ResultMemo};
use crate::util::text::printable;
use crate::util::{digest, files, progress};

/// For this long, a lookup is reused for every matrix that has not pinned the release.
const LOOKUP_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// The wheels and tarballs of one run.
pub struct Archives {
    store: Store,
    config: ReleaseConfig,
    options: ReleaseOptions,
    lock: ArchivePins,
    downloader: Downloader,
    listings: ResultMemo<String, Arc<Listing>>,
    /// A ROCm and an LLVM in the same archives share one download.
    unpacked: ResultMemo<String, Unpacked>,
    saved: Memo<(&'static str, String), ()>,
}

/// The archives of a release, and the folder that they are unpacked in.
#[derive(Clone)]
pub struct Unpacked {
    pub dir: PathBuf,
    pub pins: Vec<Pin>,
}

impl Archives {
    pub fn open(store: &Store, config: &ReleaseConfig, options: ReleaseOptions) -> Result<Self> {
        Ok(Self {
            lock: ArchivePins::read(&LockFile::read(config.lock_file.as_deref())?)?,
            downloader: Downloader::new(options.offline),
            listings: ResultMemo::new(),
            unpacked: ResultMemo::new(),
            saved: Memo::new(),
            store: store.clone(),
            config: config.clone(),
            options,
        })
    }

    /// Fails under `--locked` if the release would have to be pinned.
    pub fn refuse_unpinned(&self, need: &NeededPart, source: &ArchiveSource) -> Result<()> {
        // A file that cannot be read fails later, in the cells that need it.
        if !self.options.locked || source.sha256.is_some() || self.local_pins(source).is_err() {
            return Ok(());
        }
        let release = label(need);
        let why = match (self.lock.get(need), self.locked_pins(need, source)?) {
            (_, Some(_)) => return Ok(()),
            (Some(_), None) => format!("{release} has changed since matrix.lock pinned it"),
            (None, None) => format!("matrix.lock lacks {release}"),
        };
        Err(bad_input(format_args!(
            "{why}, and --locked forbids pinning it; run `rocmatrix fetch`, and commit matrix.lock"
        )))
    }

    pub fn availability(
        &self,
        need: &NeededPart,
        source: &ArchiveSource,
        planner: &mut Planner,
    ) -> Result<Availability> {
        if let [Archive::File(file)] = source.archives.as_slice() {
            file.metadata().with_context(|| format!("cannot read {}", file.display()))?;
            return Ok(Availability::Local { path: file.clone() });
        }
        let pins = self.known_pins(need, source)?;
        if pins.as_ref().is_some_and(|pins| self.is_installed(source, pins)) {
            return Ok(Availability::Installed);
        }
        if let Some(pins) = pins.filter(|pins| pins.iter().all(|pin| pin.size.is_some())) {
            let pairs = source.archives.iter().zip(&pins);
            let remote = pairs.filter(|(archive, _)| !matches!(archive, Archive::File(_)));
            let sizes = remote.filter_map(|(_, pin)| Some((pin.sha256.as_str(), pin.size?)));
            return Ok(planner.download(sizes));
        }
        let address = match source.archives.as_slice() {
            [Archive::Address(address)] => address.mirrored(&self.config.settings)?,
            _ => self.index(source)?,
        };
        let never_fetched = source.catalogue.as_ref().is_some_and(|info| info.never_fetched);
        Ok(Availability::Fetch { address: address.to_string(), never_fetched })
    }

    /// Whether the index was read, and has no such wheel. An index that is down proves nothing.
    pub fn is_unpublished(&self, source: &ArchiveSource) -> bool {
        source.archives.iter().any(|archive| match archive {
            Archive::Requirement(requirement) => self
                .listing(source, requirement)
                .is_ok_and(|listing| listing.best(requirement).is_err()),
            Archive::File(_) | Archive::Address(_) => false,
        })
    }

    /// Unpacks the release unless the store has it, and pins it.
    pub fn install(&self, need: &NeededPart, source: &ArchiveSource) -> Result<Unpacked> {
        self.refuse_unpinned(need, source)?;
        let key = digest::key(&(
            source.request(),
            self.local_pins(source)?,
            self.locked_pins(need, source)?,
        ));
        let unpacked = self.unpacked.get(key.clone(), || {
            // Another job may be downloading the same archives. Its lookup then serves this one.
            let _lock = self.store.lock(&format!("archives-{key}"))?;
            self.unpack(need, source).with_context(|| format!("cannot install {}", label(need)))
        })?;
        let release = (need.part.kind().key(), need.name.clone());
        self.saved.get(release, || self.save(need, source, &unpacked.pins))?;
        Ok(unpacked)
    }

    pub fn unpack(&self, need: &NeededPart, source: &ArchiveSource) -> Result<Unpacked> {
        let known = self.known_pins(need, source)?;
        if let Some(pins) = &known {
            let dir = self.store.hold(Area::Releases, &entry_name(source, pins))?;
            if self.store.has(&dir) {
                return self.unpack_files(source, pins.clone(), &[]);
            }
        }
        let downloads = self.store.scratch()?;
        let mut pins = Vec::new();
        let mut files = Vec::new();
        for (position, archive) in source.archives.iter().enumerate() {
            let pinned = known.as_ref().map(|pins| &pins[position]);
            let download = downloads.path().join(position.to_string());
            let (pin, file) = match archive {
                Archive::File(file) => (Pin::of_local_file(file, &self.store)?, file.clone()),
                Archive::Address(address) => {
                    let address = address.mirrored(&self.config.settings)?;
                    (self.download(&address, pinned, &download)?, download)
                }
                Archive::Requirement(requirement) => {
                    (self.download_wheel(source, requirement, pinned, &download)?, download)
                }
            };
            check_digest(source, &pin, pinned)?;
            pins.push(pin);
            files.push(file);
        }
        let unpacked = self.unpack_files(source, pins, &files)?;
        // An old pin says nothing of what a lookup would find today.
        if self.locked_pins(need, source)?.is_none() {
            files::replace(&self.lookup_file(source)?, serde_json::to_vec(&unpacked.pins)?)?;
        }
        Ok(unpacked)
    }

    fn unpack_files(
        &self,
        source: &ArchiveSource,
        pins: Vec<Pin>,
        files: &[PathBuf],
    ) -> Result<Unpacked> {
        let dir = self.store.entry(Area::Releases, &entry_name(source, &pins), |draft| {
            let names = pins.iter().map(|pin| printable(&pin.file).into_owned());
            unpack::all(source.format, &names.zip(files).collect_vec(), draft)
        })?;
        Ok(Unpacked { dir, pins })
    }

    fn download_wheel(
        &self,
        source: &ArchiveSource,
        requirement: &Requirement,
        pinned: Option<&Pin>,
        to: &Path,
    ) -> Result<Pin> {
        let listing = self.listing(source, requirement)?;
        let wheel = match pinned {
            Some(pin) => listing.pinned(&pin.file)?,
            None => listing.best(requirement)?,
        };
        let pin = self.download(&wheel.address, pinned, to)?;
        if let Some(stated) = &wheel.sha256 {
            let Pin { file, sha256, .. } = &pin;
            ensure!(
                stated == sha256,
                "the sha256 of {file} is {sha256}, and its index says {stated}"
            );
        }
        Ok(pin)
    }

    fn download(&self, address: &Address, pinned: Option<&Pin>, to: &Path) -> Result<Pin> {
        let name = pinned.map_or_else(|| address.file_name(), |pin| pin.file.clone());
        self.downloader.archive(address, pinned.and_then(|pin| pin.size), &printable(&name), to)?;
        Pin::of_download(name, to)
    }

    fn listing(&self, source: &ArchiveSource, requirement: &Requirement) -> Result<Arc<Listing>> {
        let page = self.index(source)?.folder(&requirement.project);
        self.listings.get(page.url().to_string(), || {
            if !self.options.offline {
                progress::note(format_args!("Looking up {page}"));
            }
            Listing::fetch(page, &self.downloader, &self.config.settings).map(Arc::new)
        })
    }

    fn index(&self, source: &ArchiveSource) -> Result<Address> {
        let index = source.index.clone().map_or_else(pip_config::index, Ok)?;
        index.with_final_slash().mirrored(&self.config.settings)
    }

    /// The pins as far as they are known without asking a server.
    fn known_pins(&self, need: &NeededPart, source: &ArchiveSource) -> Result<Option<Vec<Pin>>> {
        if let Some(pins) = self.locked_pins(need, source)? {
            return Ok(Some(pins));
        }
        let pins = match (source.archives.as_slice(), &source.sha256) {
            ([Archive::Address(address)], Some(sha256)) => {
                let stated =
                    vec![Pin { file: address.file_name(), sha256: sha256.clone(), size: None }];
                Some(self.last_lookup(source).unwrap_or(stated))
            }
            _ => self.last_lookup(source),
        };
        Ok(pins)
    }

    /// The pins in `matrix.lock`, unless the release's table or one of its files has changed.
    fn locked_pins(&self, need: &NeededPart, source: &ArchiveSource) -> Result<Option<Vec<Pin>>> {
        let local = self.local_pins(source)?;
        let pinned = self.lock.get(need).filter(|pinned| {
            !self.options.update
                && pinned.request == source.request()
                && pinned.files.len() == source.archives.len()
                && source.sha256.iter().all(|stated| *stated == pinned.files[0].sha256)
                && local.iter().all(|pin| pinned.files.contains(pin))
        });
        Ok(pinned.map(|pinned| pinned.files.clone()))
    }

    fn local_pins(&self, source: &ArchiveSource) -> Result<Vec<Pin>> {
        let pins = source.archives.iter().filter_map(|archive| match archive {
            Archive::File(file) => Some(Pin::of_local_file(file, &self.store)),
            Archive::Address(_) | Archive::Requirement(_) => None,
        });
        pins.collect()
    }

    /// What this store last installed for the source, if it is still there. It must also be recent,
    /// unless the run is offline or the catalogue names one exact build.
    fn last_lookup(&self, source: &ArchiveSource) -> Option<Vec<Pin>> {
        let file = self.lookup_file(source).ok()?;
        let age = file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
        let pins: Vec<Pin> = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        let is_usable = !self.options.update
            && (self.options.offline || source.catalogue.is_some() || age < LOOKUP_LIFETIME)
            && pins.len() == source.archives.len()
            && self.is_installed(source, &pins);
        is_usable.then_some(pins)
    }

    /// A lookup holds only for the servers that answered it.
    fn lookup_file(&self, source: &ArchiveSource) -> Result<PathBuf> {
        let origin = |archive: &Archive| match archive {
            Archive::File(file) => Ok(Pin::of_local_file(file, &self.store)?.sha256),
            Archive::Address(address) => Ok(address.mirrored(&self.config.settings)?.identity()),
            Archive::Requirement(_) => Ok(self.index(source)?.identity()),
        };
        let origins: Vec<_> = source.archives.iter().map(origin).collect::<Result<_>>()?;
        let key = digest::key(&(source.request(), origins));
        Ok(self.store.area(Area::Index).join("answers").join(key))
    }

    fn is_installed(&self, source: &ArchiveSource, pins: &[Pin]) -> bool {
        self.store.area(Area::Releases).join(entry_name(source, pins)).is_dir()
    }

    fn save(&self, need: &NeededPart, source: &ArchiveSource, pins: &[Pin]) -> Result<()> {
        let release = ReleasePins { request: source.request(), files: pins.to_vec() };
        let old = self.lock.get(need);
        if self.options.locked || old == Some(&release) {
            return Ok(());
        }
        if old.is_some() && !self.options.update {
            progress::note(format_args!("{} has changed; pinning it again", label(need)));
        }
        LockFile::update(self.config.lock_file.as_deref(), &self.store, |lock| {
            ArchivePins::set(lock, need, release)
        })
    }
}

fn check_digest(source: &ArchiveSource, found: &Pin, pinned: Option<&Pin>) -> Result<()> {
    let (file, sha256) = (printable(&found.file), &found.sha256);
    if let Some(stated) = &source.sha256 {
        ensure!(stated == sha256, "the sha256 of {file} is {sha256}, and the matrix says {stated}");
    }
    if let Some(Pin { sha256: pinned, .. }) = pinned {
        ensure!(
            pinned == sha256,
            "the sha256 of {file} is {sha256}, and matrix.lock pins {pinned}; if it was meant to \
             change, run `rocmatrix fetch --update`"
        );
    }
    Ok(())
}

/// The name of the folder in the store. Releases with the same archives share the folder.
fn entry_name(source: &ArchiveSource, pins: &[Pin]) -> String {
    let digests = pins.iter().map(|pin| &pin.sha256).collect_vec();
    format!("{}-{}", source.format.key(), digest::key(&digests))
}

/// All parts of a release are in the same archives, so messages name the whole.
fn label(need: &NeededPart) -> String {
    format!("{} {}", need.part.kind(), need.name)
}
