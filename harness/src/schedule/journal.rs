//! `journal.jsonl`: a header, then each cell as it ends, so that a killed run can be resumed.
//!
//! Lines are written at once but not synced. That survives the death of the process, and after a
//! power cut costs only the cells whose lines are missing.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::results::{Cell, FORMAT};
use crate::util::exit::bad_input;
use crate::util::files;

#[derive(Serialize, Deserialize)]
struct Header {
    /// The lines are cells of `results.json`, so they have its format version.
    format: u32,
    /// The fingerprint of the run.
    plan: String,
    /// For `--rerun-failed` into the same folder, the ids of the cells that it set out to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    rerun: Option<Vec<String>>,
}

pub struct JournalContents {
    pub rerun_ids: Option<Vec<String>>,
    pub cells: Vec<Cell>,
}

pub struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    /// Replaces the journal with one that holds these cells, which also drops a torn last line.
    pub fn start(
        path: &Path,
        plan: &str,
        rerun: Option<Vec<String>>,
        cells: &[Cell],
    ) -> Result<Self> {
        let mut text = line(&Header { format: FORMAT, plan: plan.to_owned(), rerun })?;
        for cell in cells {
            text.extend(line(cell)?);
        }
        if cells.is_empty() {
            // If the write below failed, the last run's journal would later be resumed as this run's.
            let _ = fs::remove_file(path);
        }
        files::replace(path, text)?;
        let file = File::options().append(true).open(path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { file, path: path.to_owned() })
    }

    pub fn add(&mut self, cell: &Cell) -> Result<()> {
        let written = self.file.write_all(&line(cell)?);
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// The cells of an earlier run of the same plan, or `None` if there was no such run.
pub fn read_for_resuming(path: &Path, plan: &str) -> Result<Option<Vec<Cell>>> {
    // A power cut may leave the file with nothing in it.
    let Some(text) = read_text(path)?.filter(|text| !text.is_empty()) else { return Ok(None) };
    let refuse = |why| bad_input(format!("cannot resume from {}: {why}", path.display()));
    match header(&text) {
        None => Err(refuse("it is not a journal; leave out --resume")),
        Some(header) if header.format > FORMAT => Err(refuse("a newer rocmatrix wrote it")),
        Some(header) if header.plan != plan => Err(refuse(
            "it belongs to a different plan; give the same matrix and flags, or leave out --resume",
        )),
        Some(_) => Ok(Some(cells(&text))),
    }
}

pub fn read(path: &Path) -> Result<Option<JournalContents>> {
    let text = read_text(path)?.unwrap_or_default();
    Ok(header(&text).map(|header| JournalContents { rerun_ids: header.rerun, cells: cells(&text) }))
}

fn read_text(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn header(text: &str) -> Option<Header> {
    serde_json::from_str(text.lines().next()?).ok()
}

fn cells(text: &str) -> Vec<Cell> {
    text.lines().skip(1).filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn line(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}
