//! Pinning the conda packages of a release, and installing them into the store.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::DecimalBytes;

use super::channel::Channel;
use super::pins::{CondaPins, Pin, PinRequest, Pins};
use super::solve::{self, Solver};
use crate::release::config::{ReleaseConfig, ReleaseOptions};
use crate::release::lock_file::LockFile;
use crate::release::part::Part;
use crate::store::manifest::Manifest;
use crate::store::{ALL_ENTRIES, Area, Store};
use crate::util::exit::{BadInput, bad_input};
use crate::util::{digest, files, interrupt, progress};

/// For this long, the solver's result is reused for every matrix that has not pinned the release.
const SOLUTION_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// The conda packages of one run.
pub struct CondaPackages {
    store: Store,
    channel: Channel,
    solver: Solver,
    options: ReleaseOptions,
    /// `None` for the built-in matrix, whose pins are built in too.
    lock_file: Option<PathBuf>,
    lock: CondaPins,
    resolved: Mutex<BTreeMap<PinRequest, Result<Pins, String>>>,
    /// Threads queue here first, so that they do not report each other as another job.
    installing: Mutex<()>,
}

impl CondaPackages {
    pub fn open(store: &Store, config: &ReleaseConfig, options: ReleaseOptions) -> Result<Self> {
        let lock_file = config.lock_file.clone();
        if options.update && lock_file.is_none() {
            return Err(bad_input(
                "the built-in matrix has no matrix.lock; `init` writes your own",
            ));
        }
        let matrix_dir = lock_file.as_deref().and_then(Path::parent);
        let channel = Channel::new(store, &config.settings, matrix_dir, options.offline)?;
        let lock = LockFile::read(lock_file.as_deref())?.conda;
        Ok(Self {
            solver: Solver::new(&channel, &store.area(Area::Index)),
            lock: if options.update { CondaPins::default() } else { lock },
            resolved: Mutex::default(),
            installing: Mutex::default(),
            store: store.clone(),
            channel,
            options,
            lock_file,
        })
    }

    /// Decides the pins of each request, and saves the new ones. Only bad input is an error here.
    /// Any other failure is kept, and returned when that release is installed.
    pub fn resolve(&self, requests: &BTreeSet<PinRequest>) -> Result<()> {
        let mut resolved = self.resolved.lock().unwrap_or_else(PoisonError::into_inner);
        let mut lock = self.lock.clone();
        for (request, pins) in resolved.iter() {
            if let Ok(pins) = pins {
                lock.0.insert(request.clone(), pins.clone());
            }
        }
        let unresolved: Vec<_> =
            requests.iter().filter(|request| !resolved.contains_key(request)).collect();
        let removed_files = self.removed_files(&unresolved)?;
        let mut changes = CondaPins::default();
        for request in unresolved {
            let pins = match self.resolve_one(request, &lock, &removed_files) {
                Err(error) if error.is::<BadInput>() => return Err(error),
                pins => pins.map_err(|error| format!("{error:#}")),
            };
            interrupt::check()?;
            if let Ok(pins) = &pins
                && lock.0.get(request) != Some(pins)
            {
                lock.0.insert(request.clone(), pins.clone());
                changes.0.insert(request.clone(), pins.clone());
            }
            resolved.insert(request.clone(), pins);
        }
        self.save(changes)
    }

    /// The pinned files that must still be downloaded, but that the channel no longer has.
    fn removed_files(&self, requests: &[&PinRequest]) -> Result<Vec<String>> {
        if self.options.offline {
            return Ok(Vec::new());
        }
        let pinned =
            requests.iter().filter_map(|request| Some((request, self.lock.0.get(request)?)));
        let missing = pinned.flat_map(|(request, pins)| self.missing(request, pins));
        self.channel.removed_files(missing.collect::<BTreeSet<_>>().into_iter())
    }

    fn resolve_one(
        &self,
        request: &PinRequest,
        lock: &CondaPins,
        removed: &[String],
    ) -> Result<Pins> {
        let refuse = |why: String| {
            bad_input(format_args!(
                "{why}, and --locked forbids pinning it; run `rocmatrix fetch`, and commit matrix.lock"
            ))
        };
        let Some(pins) = lock.0.get(request) else {
            ensure!(!self.options.locked, refuse(format!("matrix.lock lacks {request}")));
            return match self.cached_solution(request, lock) {
                Some(pins) => Ok(pins),
                None => self.solve(request, lock),
            };
        };
        let Some(lost) = pins.iter().find(|pin| removed.contains(&pin.file)) else {
            return Ok(pins.clone());
        };
        let why =
            format!("{} no longer has {}, a pin of {request}", self.channel.name(), lost.file);
        ensure!(!self.options.locked, refuse(why));
        progress::warn(format_args!("{why}; resolving it again"));
        self.solve(request, lock)
    }

    fn solve(&self, request: &PinRequest, lock: &CondaPins) -> Result<Pins> {
        ensure!(
            !self.options.offline,
            "{request} is not installed, and --offline forbids it; run `rocmatrix fetch` first"
        );
        progress::note(format_args!("Looking up {request} on {}", self.channel.name()));
        let pins = self.solver.solve(request, &pins_of_release(request, lock))?;
        files::replace(&self.solution_file(request), serde_json::to_vec(&pins)?)?;
        Ok(pins)
    }

    /// The solver's last result for this request. It is used only if it is installed and matches
    /// the release's other parts. It must also be recent, unless the run is offline.
    fn cached_solution(&self, request: &PinRequest, lock: &CondaPins) -> Option<Pins> {
        let file = self.solution_file(request);
        let age = file.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        let pins: Pins = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        let is_usable = !self.options.update
            && (self.options.offline || age < SOLUTION_LIFETIME)
            && self.missing(request, &pins).is_empty()
            && !mixes_versions(&pins, &pins_of_release(request, lock), request);
        is_usable.then_some(pins)
    }

    fn solution_file(&self, request: &PinRequest) -> PathBuf {
        let key =
            digest::key(&(self.channel.inner.base_url.as_str(), solve::alternatives(request)));
        self.store.area(Area::Index).join("answers").join(key)
    }

    fn save(&self, changes: CondaPins) -> Result<()> {
        if changes.0.is_empty() {
            return Ok(());
        }
        LockFile::update(self.lock_file.as_deref(), &self.store, |lock| {
            // A part that this run does not use must not stay behind on an older patch release.
            lock.conda.0.retain(|request, pins| {
                !mixes_versions(pins, &pins_of_release(request, &changes), request)
            });
            lock.conda.0.extend(changes.0);
            Ok(())
        })
    }

    /// The pins as far as they are known without asking the channel.
    pub fn known_pins(&self, request: &PinRequest) -> Option<Result<Pins, String>> {
        let resolved = self.resolved.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pins) = resolved.get(request) {
            return Some(pins.clone());
        }
        let pinned = self.lock.0.get(request).cloned();
        pinned.or_else(|| self.cached_solution(request, &self.lock)).map(Ok)
    }

    pub fn pins(&self, request: &PinRequest) -> Result<Pins> {
        self.resolve(&BTreeSet::from([request.clone()]))?;
        self.known_pins(request).context("it was just resolved")?.map_err(|error| anyhow!(error))
    }

    /// The packages that would have to be downloaded.
    pub fn missing<'a>(&self, request: &PinRequest, pins: &'a Pins) -> Vec<&'a Pin> {
        if self.store.area(Area::Releases).join(entry_name(request, pins)).is_dir() {
            return Vec::new();
        }
        self.channel.missing(pins).collect()
    }

    /// Returns the prefix that the release is installed in.
    pub fn install(&self, request: &PinRequest, pins: &Pins) -> Result<PathBuf> {
        let name = entry_name(request, pins);
        let prefix = self.store.area(Area::Releases).join(&name);
        let prefix = self.store.entry_with_digests(Area::Releases, &name, |draft| {
            self.download_and_link(request, pins, draft, &prefix)?;
            Manifest::of_conda_prefix(draft)
        });
        prefix.with_context(|| format!("cannot install {request}"))
    }

    fn download_and_link(
        &self,
        request: &PinRequest,
        pins: &Pins,
        draft: &Path,
        prefix: &Path,
    ) -> Result<()> {
        self.store.hold(Area::Packages, ALL_ENTRIES)?;
        // rattler does not lock a download, and a second one would replace a package in use.
        let _installing = self.installing.lock().unwrap_or_else(PoisonError::into_inner);
        let _lock = self.store.lock(Area::Packages.folder())?;
        // A prefix shares its files with the packages, so damage to one is damage to the other.
        for package in self.channel.damaged_packages(pins) {
            self.store.move_to_trash(&package)?;
        }
        let missing: Vec<_> = self.channel.missing(pins).collect();
        ensure!(
            missing.is_empty() || !self.options.offline,
            "--offline forbids downloading it; run `rocmatrix fetch` first"
        );
        let bytes = missing.iter().map(|pin| pin.size).sum();
        progress::note_without_bars(format_args!("Installing {request} ({})", DecimalBytes(bytes)));
        let bar = progress::bytes_bar("Downloading", bytes).with_message(request.to_string());
        self.channel.download(missing.into_iter(), &bar)?;
        self.channel.link(pins, draft, prefix)?;
        add_clang_links(&draft.join("bin"), request.version.major())
    }
}

/// Users' commands say `clang`, but the package that has that name brings a whole gcc with it.
fn add_clang_links(bin: &Path, major: u32) -> Result<()> {
    let versioned = format!("clang-{major}");
    for link in ["clang", "clang++"].map(|name| bin.join(name)) {
        if bin.join(&versioned).exists() && !link.exists() {
            std::os::unix::fs::symlink(&versioned, link)?;
        }
    }
    Ok(())
}

/// The name of the release's folder in the store. Matrices with the same pins share the folder.
pub fn entry_name(request: &PinRequest, pins: &Pins) -> String {
    format!("{}-{}-{}", request.kind.key(), request.version, digest::key(pins))
}

/// The packages that are pinned for any part of the same release, other than its bundler.
fn pins_of_release(request: &PinRequest, lock: &CondaPins) -> Pins {
    let same =
        |other: &PinRequest| (other.kind, &other.version) == (request.kind, &request.version);
    lock.0
        .iter()
        .filter(|(other, _)| same(other) && !may_lag_behind(other))
        .flat_map(|(_, pins)| pins.clone())
        .collect()
}

/// The bundler's package is often a patch release behind, and generates no code.
fn may_lag_behind(request: &PinRequest) -> bool {
    request.part == Part::Bundler
}

/// Whether the two sets have one of the release's own packages in different versions.
fn mixes_versions(pins: &Pins, others: &Pins, request: &PinRequest) -> bool {
    let own = |pins: &Pins| -> BTreeMap<String, String> {
        let archives = pins.iter().filter_map(|pin| Some(pin.identify().ok()?.1.identifier));
        let versions = archives.map(|archive| (archive.name, archive.version));
        versions.filter(|(_, version)| request.is_for(version)).collect()
    };
    let others = own(others);
    !may_lag_behind(request)
        && own(pins)
            .iter()
            .any(|(name, version)| others.get(name).is_some_and(|other| other != version))
}
