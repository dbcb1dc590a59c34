//! Runs each distinct build step once: once in a run, and not at all if an earlier run did.
//!
//! A step's key holds the digests of its inputs, not the keys of the steps that made them. So if a
//! change leaves an intermediate file as it was, the later steps stay cached. Failures are kept too,
//! since most of a wide grid fails.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result};
use rocmatrix::amdgpu::messages::agent::{ProcessEnd, ProcessOutput};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGABRT, SIGILL, SIGSEGV};
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use crate::pipeline::AttemptKind;
use crate::results::Stage;
use crate::store::BUILD_RECORD;
use crate::store::manifest::{self, Damage, Manifest};
use crate::util::memo::Memo;
use crate::util::{digest, files};
use crate::verdict::{process, shortage};

/// Part of every key. Changing it discards every user's builds, so it does not follow our version.
const KEY_VERSION: &str = "0.1.0";

/// A file, with the digest of what it holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Artifact {
    pub path: PathBuf,
    pub sha256: String,
    len: u64,
}

/// A step that has just run, and is not in the cache yet.
pub struct FreshStep {
    pub command: Vec<String>,
    pub finished: ProcessOutput,
    pub scratch: TempDir,
    /// The name of the file in `scratch` that the step should have written.
    pub output: &'static str,
    /// The files that it read and that its key does not cover. With `None`, the step is not kept
    /// beyond this run.
    pub reads: Option<Vec<PathBuf>>,
}

/// How a build step ended. The store holds these, so the names of the fields cannot change.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CachedStep {
    pub command: Vec<String>,
    pub finished: ProcessOutput,
    pub output: Option<Artifact>,
    /// The digest that each of [`FreshStep::reads`] had.
    pub reads: HashMap<PathBuf, String>,
    /// Whether an earlier cell or run did the work.
    #[serde(skip)]
    pub cached: bool,
    /// When the step began. The store keeps that as the time of the record.
    #[serde(skip, default = "SystemTime::now")]
    pub made: SystemTime,
}

pub struct BuildCache {
    dir: PathBuf,
    /// The run's output folder. It is left out of a digest even if it lies inside a kernel's `inputs`.
    out: PathBuf,
    /// False under `--no-cache`.
    pub trusts_earlier_runs: bool,
    steps: Memo<String, CachedStep>,
    files: Memo<PathBuf, Artifact>,
    trees: Memo<PathBuf, String>,
    opened: SystemTime,
    /// The steps that used damaged files, and the time from which a result of theirs is good again.
    distrusted: Mutex<HashMap<String, SystemTime>>,
    setup_damage: Memo<PathBuf, Option<SystemTime>>,
}

impl BuildCache {
    pub fn new(dir: PathBuf, out: PathBuf, trusts_earlier_runs: bool) -> Self {
        Self {
            dir,
            out,
            trusts_earlier_runs,
            steps: Memo::new(),
            files: Memo::new(),
            trees: Memo::new(),
            opened: SystemTime::now(),
            distrusted: Mutex::default(),
            setup_damage: Memo::new(),
        }
    }

    /// `inputs` is all that could change the step's result. Users' stores are filled under these
    /// keys, so its JSON must stay the same from release to release.
    pub fn key(&self, inputs: &impl Serialize) -> String {
        digest::key(&(KEY_VERSION, &self.dir, inputs))
    }

    pub fn entry(&self, key: &str) -> PathBuf {
        self.dir.join(key)
    }

    /// Calls `run_step` unless this run or an earlier one has a result for the key.
    pub fn get_or_run(
        &self,
        key: &str,
        attempt: AttemptKind,
        run_step: impl FnOnce() -> Result<FreshStep>,
    ) -> Result<CachedStep> {
        let entry = self.entry(key);
        let trusted_from = self.distrusted().get(key).copied().unwrap_or(SystemTime::UNIX_EPOCH);
        let is_reusable = |result: &CachedStep| {
            result.made >= trusted_from && (attempt == AttemptKind::First || result.succeeded())
        };
        let mut cached = true;
        let result = self.steps.get_if(key.to_owned(), is_reusable, || {
            if let Some(stored) = self.load(&entry).filter(is_reusable) {
                return Ok(stored);
            }
            cached = false;
            let made = SystemTime::now();
            self.save(&entry, run_step()?, made).context("cannot write to the build cache")
        })?;
        Ok(CachedStep { cached, ..result })
    }

    /// Has the step run again, unless it has run since that time.
    pub fn distrust_before(&self, key: &str, time: SystemTime) {
        let mut distrusted = self.distrusted();
        let trusted_from = distrusted.entry(key.to_owned()).or_insert(time);
        *trusted_from = time.max(*trusted_from);
    }

    /// Keeps the step's result from later runs.
    pub fn remove_record(&self, key: &str) {
        // Most failures of this kind were never kept.
        let _ = fs::remove_file(self.entry(key).join(BUILD_RECORD));
    }

    /// If the folder that a `setup` filled at that time is damaged, returns when this was found.
    pub fn setup_damage(&self, dir: &Path, made: SystemTime) -> Result<Option<SystemTime>> {
        self.setup_damage.get(dir.to_owned(), || {
            if manifest::check(dir)?.is_none_or(|it| it == Damage::NoDigests && dir.is_dir()) {
                return Ok(None);
            }
            if made < self.opened {
                return Ok(Some(SystemTime::now()));
            }
            // The folder is new, so it is the kernel's own commands that change these files.
            Manifest::read(dir)?.without_changed(dir).write(dir, made)?;
            Ok(None)
        })
    }

    fn distrusted(&self) -> MutexGuard<'_, HashMap<String, SystemTime>> {
        self.distrusted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads the file once in a run.
    pub fn artifact(&self, path: &Path) -> Result<Artifact> {
        self.files.get(path.to_owned(), || Artifact::read(path))
    }

    /// A digest of the names and contents of a file, or of all that is in a folder.
    pub fn tree_digest(&self, root: &Path) -> Result<String> {
        self.trees.get(root.to_owned(), || {
            let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
            let mut digests = Vec::new();
            let is_input =
                |entry: &DirEntry| entry.file_name() != ".git" && entry.path() != self.out;
            for entry in walk.into_iter().filter_entry(is_input) {
                let entry = entry?;
                if entry.file_type().is_file() {
                    let name = entry.path().strip_prefix(root)?.to_string_lossy().into_owned();
                    digests.push((name, Artifact::read(entry.path())?.sha256));
                }
            }
            Ok(digest::key(&digests))
        })
    }

    fn load(&self, entry: &Path) -> Option<CachedStep> {
        if !self.trusts_earlier_runs {
            return None;
        }
        let file = entry.join(BUILD_RECORD);
        let made = file.metadata().ok()?.modified().ok()?;
        let record = CachedStep { made, ..serde_json::from_slice(&fs::read(file).ok()?).ok()? };
        let unchanged = |(path, sha256): (&PathBuf, &String)| {
            self.artifact(path).is_ok_and(|now| now.sha256 == *sha256)
        };
        let valid =
            record.reads.iter().all(unchanged) && record.output.iter().all(Artifact::is_whole);
        // `cache prune` goes by the time of last use.
        let _ = File::open(entry).and_then(|entry| entry.set_modified(SystemTime::now()));
        valid.then_some(record)
    }

    /// Outputs are named by their content, so replacing a record never disturbs a run that has
    /// read the old one.
    fn save(&self, entry: &Path, step: FreshStep, made: SystemTime) -> Result<CachedStep> {
        let FreshStep { command, finished, scratch, output, reads } = step;
        let output = scratch.path().join(output);
        let mut record = CachedStep {
            command,
            finished,
            output: None,
            reads: HashMap::new(),
            cached: false,
            made,
        };
        fs::create_dir_all(entry)?;
        if output.is_file() {
            let artifact = Artifact::read(&output)?;
            let path = entry.join(&artifact.sha256);
            if output.is_symlink() {
                files::replace(&path, fs::read(&output)?)?;
            } else {
                fs::rename(&output, &path)?;
            }
            record.output = Some(Artifact { path, ..artifact });
        }
        if let Some(reads) = reads
            && is_repeatable(&record.finished)
        {
            for path in reads {
                let sha256 = self.artifact(&path)?.sha256;
                record.reads.insert(path, sha256);
            }
            let draft = scratch.path().join(BUILD_RECORD);
            fs::write(&draft, serde_json::to_vec(&record)?)?;
            File::open(&draft)?.set_modified(made)?;
            fs::rename(draft, entry.join(BUILD_RECORD))?;
        }
        Ok(record)
    }
}

impl CachedStep {
    pub fn succeeded(&self) -> bool {
        self.finished.end == ProcessEnd::Exited(0) && self.output.is_some()
    }
}

impl Artifact {
    fn read(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok((digest::sha256_of_file(path)?, path.metadata()?.len()));
        let (sha256, len) = read().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.to_owned(), sha256, len })
    }

    /// Nothing in the cache is synced, so a power cut may have left the file short or full of zeros.
    fn is_whole(&self) -> bool {
        digest::sha256_of_file(&self.path).is_ok_and(|found| found == self.sha256)
    }
}

/// Whether the same inputs would end the same way. A deadline, a limit or the OOM killer would not.
fn is_repeatable(finished: &ProcessOutput) -> bool {
    let by_itself = matches!(
        finished.end,
        ProcessEnd::Exited(_) | ProcessEnd::Signalled(SIGABRT | SIGSEGV | SIGILL)
    );
    let resources = &finished.resources;
    let may_have_run_short = finished.end != ProcessEnd::Exited(0)
        && shortage::reason(resources).or(shortage::memory_limit(resources)).is_some();
    by_itself && !may_have_run_short && process::machine_fault(Stage::Compile, finished).is_none()
}
