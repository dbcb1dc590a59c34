//! One job's folder: the cells that it is given, and what it leaves there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::axis::Axes;
use crate::diagnose;
use crate::results::{self, Cell, Results};
use crate::util::files;

// job.sh names these two as well.
const CELL_LIST: &str = "cells.txt";
const LOG: &str = "log.txt";

pub struct Job {
    dir: PathBuf,
    /// By id.
    awaited: BTreeMap<String, Axes>,
    /// How much of the journal has been read.
    offset: u64,
}

impl Job {
    pub fn prepare(dir: PathBuf, cells: &[Axes]) -> Result<Self> {
        let awaited: BTreeMap<_, _> = cells.iter().map(|axes| (axes.id(), axes.clone())).collect();
        files::replace(&dir.join(CELL_LIST), awaited.keys().join("\n"))?;
        Ok(Self { dir, awaited, offset: 0 })
    }

    /// The cells that have come into its journal since the last call. A shared file system may
    /// fail for a moment, so what cannot be read is left for the next.
    pub fn new_cells(&mut self) -> Vec<Cell> {
        let mut bytes = Vec::new();
        let _ = File::open(self.dir.join(results::JOURNAL)).and_then(|mut journal| {
            journal.seek(SeekFrom::Start(self.offset))?;
            journal.read_to_end(&mut bytes)
        });
        let whole_lines =
            bytes.split_inclusive(|&byte| byte == b'\n').filter(|it| it.ends_with(b"\n"));
        let mut cells = Vec::new();
        for line in whole_lines {
            self.offset += line.len() as u64;
            // The journal's header is no cell.
            cells.extend(serde_json::from_slice::<Cell>(line));
        }
        self.accept(cells)
    }

    /// The results that the job wrote at its end, if it got that far.
    pub fn results(&self) -> Option<Results> {
        results::read(&self.dir).ok()
    }

    /// Keeps the cells that were still awaited, and notes that they have come.
    pub fn accept(&mut self, mut cells: Vec<Cell>) -> Vec<Cell> {
        cells.retain(|cell| self.awaited.remove(&cell.id).is_some());
        cells
    }

    /// An `error` for each cell that it never finished. `job_ending` says how the job ended.
    pub fn mark_unfinished(&mut self, job_ending: &str, runner: &str) -> Vec<Cell> {
        let log = self.dir.join(LOG);
        let detail = match fs::read(&log) {
            Ok(text) => {
                let text = String::from_utf8_lossy(&text);
                let own_error = text.lines().rfind(|line| line.starts_with("error:"));
                let line = own_error.and_then(diagnose::first_error_line);
                line.unwrap_or_else(|| format!("see {}", log.display()))
            }
            Err(_) => "it left no log, so it never started or its node cannot see --out".into(),
        };
        let message = format!("{job_ending} before this cell was finished; {detail}");
        let error = |axes| Cell { runner: runner.into(), ..Cell::lost(axes, &message) };
        std::mem::take(&mut self.awaited).into_values().map(error).collect()
    }

    /// Puts the cell's log and code object where a local run would have.
    pub fn copy_files(&self, cell: &Cell, out: &Path) -> Result<()> {
        let object = cell.details.object.iter().map(|object| PathBuf::from(&object.file));
        for file in object.chain([Path::new("cells").join(&cell.id).join(LOG)]) {
            let source = self.dir.join(&file);
            match fs::read(&source) {
                Ok(content) => files::replace(&out.join(file), content)?,
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    Err(error).with_context(|| format!("cannot read {}", source.display()))?
                }
            }
        }
        Ok(())
    }
}
