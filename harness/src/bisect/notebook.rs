//! A bisection's folder in the store, with the trials that let it continue after an interruption.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::trial::Trial;
use crate::results::Outcome;
use crate::store::{Area, Store};
use crate::util::{digest, files, interrupt, progress};

const TRIALS: &str = "trials.json";

pub struct Notebook {
    dir: PathBuf,
    trials: BTreeMap<String, Trial>,
    _lock: File,
}

impl Notebook {
    /// The same question leads to the same folder. It is emptied unless a search there is
    /// unfinished and `resume` allows going on with it.
    pub fn open(store: &Store, question: &impl Serialize, resume: bool) -> Result<Self> {
        let name = format!("bisect-{}", digest::key(question));
        let dir = store.hold(Area::Builds, &name)?;
        let turn = store.lock(&name)?;
        let earlier = fs::read(dir.join(TRIALS)).ok().filter(|_| resume);
        let earlier = earlier.and_then(|json| serde_json::from_slice(&json).ok());
        let mut trials: BTreeMap<String, Trial> = earlier.unwrap_or_default();
        // The download or the device that failed then may work now.
        trials.retain(|_, trial| trial.cell.outcome != Outcome::Error);

        if trials.is_empty() {
            let shell = xshell::Shell::new()?;
            shell.remove_path(&dir)?;
            shell.create_dir(&dir)?;
        } else {
            progress::note("Continuing an interrupted bisection; --restart would begin again");
        }
        Ok(Self { dir, trials, _lock: turn })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Runs the trial, unless it is on record.
    pub fn trial(&mut self, name: &str, run: impl FnOnce() -> Result<Trial>) -> Result<Trial> {
        if let Some(trial) = self.trials.get(name) {
            return Ok(trial.clone());
        }
        interrupt::check()?;
        let trial = run()?;
        // Ctrl-C reaches the terminal's other processes too, and may be why this one failed.
        interrupt::check()?;
        self.trials.insert(name.to_owned(), trial.clone());
        files::replace(&self.dir.join(TRIALS), serde_json::to_vec(&self.trials)?)?;
        Ok(trial)
    }

    /// The logs stay, but asking again will try everything again: the driver may have changed.
    pub fn close(self) -> Result<()> {
        fs::remove_file(self.dir.join(TRIALS)).context("cannot end the bisection")
    }
}
