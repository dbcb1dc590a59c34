//! Releases from conda-forge: pinning their packages, and installing them into the store.

mod channel;
mod lock;
mod solve;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::DecimalBytes;

use self::channel::Channel;
pub use self::lock::Request;
use self::lock::{Lock, Pin, Pins};
use self::solve::Solver;
use super::config::{Config, Options};
use crate::store::{Area, Store, WHOLE_AREA};
use crate::util::exit::{BadInput, bad_input};
use crate::util::{digest, files, interrupt, progress};

/// For this long the channel's answer serves every matrix that has not pinned the release.
const ANSWER_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Conda {
    store: Store,
    channel: Channel,
    solver: Solver,
    options: Options,
    /// `None` for the built-in matrix, whose pins are built in too.
    lock_file: Option<PathBuf>,
    lock: Lock,
    settled: Mutex<BTreeMap<Request, Result<Pins, String>>>,
    /// Spares this process's threads a notice that they are waiting for another job.
    installing: Mutex<()>,
}

impl Conda {
    pub fn open(store: &Store, config: &Config, options: Options) -> Result<Self> {
        let (settings, lock_file) = (&config.settings, config.lock_file.clone());
        if options.update && lock_file.is_none() {
            return Err(bad_input(
                "the built-in matrix has no matrix.lock; `init` writes your own",
            ));
        }
        let matrix_dir = lock_file.as_deref().and_then(Path::parent);
        let channel = Channel::new(store, settings, matrix_dir, options.offline)?;
        let lock = Lock::read(lock_file.as_deref())?;
        Ok(Self {
            solver: Solver::new(&channel, &store.area(Area::Index)),
            lock: if options.update { Lock::default() } else { lock },
            settled: Mutex::default(),
            installing: Mutex::default(),
            store: store.clone(),
            channel,
            options,
            lock_file,
        })
    }

    pub fn is_offline(&self) -> bool {
        self.options.offline
    }

    /// Settles the pins and saves the new ones. A release that cannot be had fails later, alone.
    pub fn resolve(&self, requests: &BTreeSet<Request>) -> Result<()> {
        let mut settled = self.settled.lock().unwrap_or_else(PoisonError::into_inner);
        let mut lock = self.lock.clone();
        lock.0.extend(
            settled.iter().filter_map(|(key, pins)| Some((key.clone(), pins.clone().ok()?))),
        );
        let open: Vec<_> =
            requests.iter().filter(|request| !settled.contains_key(request)).collect();
        let gone = self.gone(&open)?;
        let mut changes = Lock::default();
        for request in open {
            let pins = match self.settle(request, &lock, &gone) {
                Err(error) if error.is::<BadInput>() => return Err(error),
                pins => pins.map_err(|error| format!("{error:#}")),
            };
            interrupt::check()?;
            if let Some(pins) = pins.as_ref().ok().filter(|pins| lock.0.get(request) != Some(pins))
            {
                lock.0.insert(request.clone(), pins.clone());
                changes.0.insert(request.clone(), pins.clone());
            }
            settled.insert(request.clone(), pins);
        }
        self.save(changes)
    }

    /// Which of the files that are pinned, and yet to be downloaded, the channel no longer has.
    fn gone(&self, requests: &[&Request]) -> Result<Vec<String>> {
        if self.options.offline {
            return Ok(Vec::new());
        }
        let pinned =
            requests.iter().filter_map(|request| Some((request, self.lock.0.get(request)?)));
        let missing = pinned.flat_map(|(request, pins)| self.missing(request, pins));
        self.channel.gone(missing.collect::<BTreeSet<_>>().into_iter())
    }

    fn settle(&self, request: &Request, lock: &Lock, gone: &[String]) -> Result<Pins> {
        let refuse = |why: String| {
            bad_input(format_args!(
                "{why}, and --locked forbids pinning it; run `rocmatrix fetch`, and commit matrix.lock"
            ))
        };
        let Some(pins) = lock.0.get(request) else {
            ensure!(!self.options.locked, refuse(format!("matrix.lock lacks {request}")));
            return self.earlier_answer(request, lock).map_or_else(|| self.ask(request, lock), Ok);
        };
        let Some(lost) = pins.iter().find(|pin| gone.contains(&pin.file)) else {
            return Ok(pins.clone());
        };
        let why =
            format!("{} no longer has {}, a pin of {request}", self.channel.name(), lost.file);
        ensure!(!self.options.locked, refuse(why));
        progress::warn(format_args!("{why}; resolving it again"));
        self.ask(request, lock)
    }

    fn ask(&self, request: &Request, lock: &Lock) -> Result<Pins> {
        ensure!(
            !self.options.offline,
            "{request} is not installed, and --offline forbids it; run `rocmatrix fetch` first"
        );
        progress::note(format_args!("Looking up {request} on {}", self.channel.name()));
        let kin = kin(request, lock);
        let pins = self.solver.solve(request, &kin)?;
        files::replace(&self.answer_file(request), serde_json::to_vec(&pins)?)?;
        Ok(pins)
    }

    /// What the store was last told, if that is installed, fits the release's other parts, and is
    /// recent or all that can be had.
    fn earlier_answer(&self, request: &Request, lock: &Lock) -> Option<Pins> {
        let file = self.answer_file(request);
        let age = file.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        let pins: Pins = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        let is_usable = !self.options.update
            && (self.options.offline || age < ANSWER_LIFETIME)
            && self.missing(request, &pins).is_empty()
            && !mixes_versions(&pins, &kin(request, lock), request);
        is_usable.then_some(pins)
    }

    fn answer_file(&self, request: &Request) -> PathBuf {
        let key =
            digest::key(&(self.channel.inner.base_url.as_str(), solve::alternatives(request)));
        self.store.area(Area::Index).join("answers").join(key)
    }

    /// Rereads the file, since other shards of a run may be adding their own pins.
    fn save(&self, changes: Lock) -> Result<()> {
        let Some(file) = self.lock_file.as_deref().filter(|_| !changes.0.is_empty()) else {
            return Ok(());
        };
        let _lock = self.store.lock("matrix.lock")?;
        let mut lock = Lock::read(Some(file))?;
        // A part that this run does not use must not stay behind on an older patch release.
        lock.0.retain(|request, pins| !mixes_versions(pins, &kin(request, &changes), request));
        lock.0.extend(changes.0);
        if let Err(error) = files::replace_through_link(file, lock.render()?) {
            progress::warn(format_args!("{error:#}; the next run may get other builds"));
        }
        Ok(())
    }

    /// The pins as far as they are known without asking the channel.
    pub fn known_pins(&self, request: &Request) -> Option<Result<Pins, String>> {
        let settled = self.settled.lock().unwrap_or_else(PoisonError::into_inner);
        let pinned = || self.lock.0.get(request).cloned();
        let unsettled = || pinned().or_else(|| self.earlier_answer(request, &self.lock)).map(Ok);
        settled.get(request).cloned().or_else(unsettled)
    }

    pub fn pins(&self, request: &Request) -> Result<Pins> {
        self.resolve(&BTreeSet::from([request.clone()]))?;
        self.known_pins(request).context("it was just resolved")?.map_err(|error| anyhow!(error))
    }

    /// What would have to be downloaded.
    pub fn missing<'a>(&self, request: &Request, pins: &'a Pins) -> Vec<&'a Pin> {
        if self.store.area(Area::Releases).join(entry_name(request, pins)).is_dir() {
            return Vec::new();
        }
        self.channel.missing(pins).collect()
    }

    /// Returns the prefix.
    pub fn install(&self, request: &Request, pins: &Pins) -> Result<PathBuf> {
        let name = entry_name(request, pins);
        let prefix = self.store.area(Area::Releases).join(&name);
        let prefix = self
            .store
            .entry(Area::Releases, &name, |draft| self.fill(request, pins, draft, &prefix));
        prefix.with_context(|| format!("cannot install {request}"))
    }

    fn fill(&self, request: &Request, pins: &Pins, draft: &Path, prefix: &Path) -> Result<()> {
        self.store.hold(Area::Packages, WHOLE_AREA)?;
        // rattler does not lock a download, and a second one would replace a package in use.
        let _installing = self.installing.lock().unwrap_or_else(PoisonError::into_inner);
        let _lock = self.store.lock(Area::Packages.folder())?;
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
        name_clang_plainly(&draft.join("bin"), request.version.major())
    }
}

/// Users' commands say `clang`, but the package that has that name brings a whole gcc with it.
fn name_clang_plainly(bin: &Path, major: u32) -> Result<()> {
    let versioned = format!("clang-{major}");
    for link in ["clang", "clang++"].map(|name| bin.join(name)) {
        if bin.join(&versioned).exists() && !link.exists() {
            std::os::unix::fs::symlink(&versioned, link)?;
        }
    }
    Ok(())
}

/// Named by content, so that matrices with the same pins share it.
pub fn entry_name(request: &Request, pins: &Pins) -> String {
    format!("{}-{}-{}", request.kind.key(), request.version, digest::key(pins))
}

/// What is pinned for any part of the same release.
fn kin(request: &Request, lock: &Lock) -> Pins {
    let same = |other: &Request| (other.kind, &other.version) == (request.kind, &request.version);
    lock.0.iter().filter(|(other, _)| same(other)).flat_map(|(_, pins)| pins.clone()).collect()
}

/// Whether the two have one of the release's own packages in different versions.
fn mixes_versions(pins: &Pins, others: &Pins, request: &Request) -> bool {
    let own = |pins: &Pins| -> BTreeMap<String, String> {
        let archives = pins.iter().filter_map(|pin| Some(pin.identify().ok()?.1.identifier));
        let versions = archives.map(|archive| (archive.name, archive.version));
        versions.filter(|(_, version)| request.is_for(version)).collect()
    };
    let others = own(others);
    own(pins).iter().any(|(name, version)| others.get(name).is_some_and(|other| other != version))
}
