//! A bisection's folder in the store. It holds the finished trials, so that the same command can
//! continue after an interruption.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

use super::BisectRequest;
use super::trial::Trial;
use crate::axis::{Axes, Axis, DigestedAxes};
use crate::matrix::{Kernel, Plan};
use crate::results::Outcome;
use crate::store::Area;
use crate::util::{digest, files, interrupt, progress};
use crate::{device, engine, release, schedule};

const TRIALS_FILE_NAME: &str = "trials.json";

pub struct TrialLog {
    dir: PathBuf,
    trials: BTreeMap<String, Trial>,
    _lock: File,
}

impl TrialLog {
    /// Opens the folder of this search, and empties it unless an interrupted search is to continue.
    /// The plan is switched to a copy of `matrix.lock` in that folder.
    pub fn open(
        request: &BisectRequest,
        plan: &mut Plan,
        cell: &Axes,
        range: &SearchRange,
    ) -> Result<Self> {
        let key = search_key(range, cell, plan, &request.options);
        let name = format!("bisect-{}", key.as_deref().unwrap_or("without-key"));
        let dir = request.store.hold(Area::Builds, &name)?;
        let lock = request.store.lock(&name)?;
        let may_continue = key.is_some() && !request.restart;
        let trials = if may_continue { reusable_trials(&dir) } else { BTreeMap::new() };
        if trials.is_empty() {
            let shell = xshell::Shell::new()?;
            shell.remove_path(&dir)?;
            shell.create_dir(&dir)?;
        } else {
            progress::note("Continuing an interrupted bisection; --restart would begin again");
        }
        plan.releases.use_copy_of_lock_file(&dir)?;
        Ok(Self { dir, trials, _lock: lock })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Returns the logged trial of this name, or else runs the trial and logs it.
    pub fn get_or_run(&mut self, name: &str, run: impl FnOnce() -> Result<Trial>) -> Result<Trial> {
        if let Some(trial) = self.trials.get(name) {
            return Ok(trial.clone());
        }
        interrupt::check()?;
        let trial = run()?;
        // Ctrl-C also reaches the trial's processes and can make it fail, so it must not be logged.
        interrupt::check()?;
        self.trials.insert(name.to_owned(), trial.clone());
        files::replace(&self.dir.join(TRIALS_FILE_NAME), serde_json::to_vec(&self.trials)?)?;
        Ok(trial)
    }

    /// Forgets the trials but keeps the cells' files. The same command then runs every trial again,
    /// because the driver may have changed.
    pub fn close(self) -> Result<()> {
        fs::remove_file(self.dir.join(TRIALS_FILE_NAME)).context("cannot end the bisection")
    }
}

/// The trials that an interrupted search left. A missing or damaged file counts as empty.
fn reusable_trials(dir: &Path) -> BTreeMap<String, Trial> {
    let json = fs::read(dir.join(TRIALS_FILE_NAME)).unwrap_or_default();
    let mut trials: BTreeMap<String, Trial> = serde_json::from_slice(&json).unwrap_or_default();
    // The download or the device that failed then may work now.
    trials.retain(|_, trial| trial.cell.outcome != Outcome::Error);
    trials
}

/// The values that a search goes through.
#[derive(Serialize)]
pub enum SearchRange<'a> {
    Axis {
        axis: Axis,
        good: &'a str,
        bad: &'a str,
    },
    Commits {
        repo: &'a Path,
        good: &'a str,
        bad: &'a str,
        build_command: &'a str,
        prefix: Option<&'a Path>,
    },
}

/// What decides the results of a search's trials. Two searches share a log only if all of it agrees.
#[derive(Serialize)]
struct SearchKey<'a> {
    range: &'a SearchRange<'a>,
    cell: DigestedAxes<'a>,
    kernel: &'a Kernel,
    /// The digest of the kernel's `source` or `object`, or those of its `program`.
    kernel_file: Option<String>,
    env: &'a BTreeMap<String, String>,
    releases: &'a release::ReleaseConfig,
    device: device::DeviceMode,
    emulators: &'a BTreeMap<String, Vec<String>>,
    /// The value of `--engine`.
    engine: Option<&'a str>,
    engine_settings: &'a engine::EngineSettings,
    timeout: Option<Duration>,
    retries: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    checks: Option<String>,
}

/// `None` if a path is not UTF-8, which JSON cannot hold. Such a search runs, but cannot be
/// continued.
fn search_key(
    range: &SearchRange,
    cell: &Axes,
    plan: &Plan,
    options: &schedule::SessionOptions,
) -> Option<String> {
    let kernel = plan.kernel_of(cell);
    let digests = kernel.files().into_iter().filter_map(|file| digest::sha256_of_file(file).ok());
    let engine = options.pipeline.engine.engine.to_possible_value();
    let key = SearchKey {
        range,
        cell: DigestedAxes(cell),
        kernel,
        kernel_file: digests.reduce(|all, next| all + &next),
        env: &plan.env,
        releases: &plan.releases,
        device: options.pipeline.device,
        emulators: &plan.emulators,
        engine: engine.as_ref().map(|engine| engine.get_name()),
        engine_settings: &plan.engine,
        timeout: options.pipeline.timeout,
        retries: options.retries,
        checks: options.pipeline.checks.fewer_than_all().map(|checks| checks.to_string()),
    };
    serde_json::to_string(&key).ok().map(|json| digest::key(&json))
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use itertools::Itertools;

    use super::*;
    use crate::matrix::{self, MatrixFlags};
    use crate::store::Store;

    const MATRIX: &str = r#"
        [matrix]
        rocm = "own"
        llvm = "19"
        target = "gfx900"
        kernel = "twice"
        env = { OF_MATRIX = "1" }

        [rocm.own]
        path = "rocm-a"

        [settings]
        base_image = "debian:12"
        engine_run_args = ["--ipc=host"]

        [emulator]
        gfx900 = ["emulator-a"]

        [kernel.twice]
        source = "twice.cl"
        flags = "-DA"
        setup = ["make", "{{ target }}"]
        env = { OF_KERNEL = "1" }
        grid = 64
        workgroup = 32
        args = [{ buffer = "u32", len = 64, data = 7, expect = "2 * i" }]
    "#;
    const SOURCE: &str = "void twice();";
    const FLAGS: &str = "bisect --device virtual --engine host --timeout 5 --retries 1 --jobs 2";
    const RANGE: SearchRange = SearchRange::Axis { axis: Axis::Llvm, good: "15", bad: "19" };

    #[derive(Parser)]
    struct CommandLine {
        #[command(flatten)]
        options: schedule::SessionOptions,
    }

    /// The key after `old` is replaced with `new` in the matrix, the source and the flags.
    fn key_after(dir: &Path, range: &SearchRange, [old, new]: [&str; 2]) -> String {
        fs::write(dir.join("matrix.toml"), MATRIX.replace(old, new)).unwrap();
        fs::write(dir.join("twice.cl"), SOURCE.replace(old, new)).unwrap();
        let command_line = CommandLine::try_parse_from(FLAGS.replace(old, new).split(' ')).unwrap();
        let store = Store::at(&dir.join("store")).unwrap();
        let flags = MatrixFlags { matrix: Some(dir.into()), ..MatrixFlags::default() };
        let plan = matrix::load(&flags, &store, Vec::new).unwrap();
        search_key(range, &plan.cells[0].axes, &plan, &command_line.options).unwrap()
    }

    #[test]
    fn the_key_changes_with_whatever_affects_a_trial() {
        let dir = tempfile::tempdir().unwrap();
        let key = |edit| key_after(dir.path(), &RANGE, edit);
        let original = key(["", ""]);
        assert_eq!(key(["", ""]), original);
        assert_eq!(key(["--jobs 2", "--jobs 3"]), original);
        for edit in [
            ["target = \"gfx900\"", "target = \"gfx906\""],
            ["OF_MATRIX = \"1\"", "OF_MATRIX = \"2\""],
            ["rocm-a", "rocm-b"],
            ["debian:12", "debian:13"],
            ["--ipc=host", "--ipc=none"],
            ["emulator-a", "emulator-b"],
            ["-DA", "-DB"],
            ["{{ target }}", "{{ gpu }}"],
            ["OF_KERNEL = \"1\"", "OF_KERNEL = \"2\""],
            ["workgroup = 32", "workgroup = 64"],
            ["data = 7", "data = 8"],
            ["2 * i", "3 * i"],
            ["void", "int"],
            ["--device virtual", "--device hardware"],
            ["--engine host", "--engine podman"],
            ["--timeout 5", "--timeout 6"],
            ["--retries 1", "--retries 2"],
        ] {
            assert_ne!(key(edit), original, "{edit:?}");
        }
    }

    #[test]
    fn each_range_has_its_own_key() {
        let commits = |repo, good, bad, build_command, prefix: Option<&'static str>| {
            let repo = Path::new::<str>(repo);
            SearchRange::Commits { repo, good, bad, build_command, prefix: prefix.map(Path::new) }
        };
        let ranges = [
            RANGE,
            SearchRange::Axis { axis: Axis::Lld, good: "15", bad: "19" },
            SearchRange::Axis { axis: Axis::Llvm, good: "16", bad: "19" },
            commits("/a", "1", "2", "make", None),
            commits("/b", "1", "2", "make", None),
            commits("/a", "0", "2", "make", None),
            commits("/a", "1", "3", "make", None),
            commits("/a", "1", "2", "ninja", None),
            commits("/a", "1", "2", "make", Some("out")),
        ];
        let dir = tempfile::tempdir().unwrap();
        let mut keys = ranges.iter().map(|range| key_after(dir.path(), range, ["", ""]));
        assert!(keys.all_unique());
    }
}
