//! Reads and writes `results.json`. The reader also accepts the looser forms that people and other
//! tools write.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::details::Details;
use super::format::{Cell, FORMAT, Results, Run};
use super::table_size;
use crate::axis::{Axes, Axis, CUSTOM_AXES_KEY};
use crate::util::exit::bad_input;
use crate::util::text::{self, printable};
use crate::util::{input, progress};

pub const FILE_NAME: &str = "results.json";
/// The journal lies beside a run's results. `schedule` writes it, and `slurm` reads those of its
/// jobs.
pub const JOURNAL: &str = "journal.jsonl";
/// Room for several hundred thousand cells.
const MAX_MIB: u64 = 2048;
/// A merge lists every missing shard, so a huge count would exhaust memory. No plan has this many.
const MAX_SHARDS: usize = 1_000_000;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// CI systems hand out artifacts as zip files.
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// Reads a results file, or the one in a run's folder.
pub fn read(path: &Path) -> Result<Results> {
    let path = file_in(path);
    if !path.exists() && path.with_file_name(JOURNAL).exists() {
        let advice = "its run has not ended or was killed, and `run --resume` finishes it";
        return Err(bad_input(format!("{} does not exist; {advice}", path.display())));
    }
    let read = || parse(&decode(input::read_file(&path, MAX_MIB)?)?);
    read().map_err(|error| {
        bad_input(printable(&format!("cannot read {}: {error:#}", path.display())))
    })
}

/// The results file that a path means: the path itself, or the file in that folder.
pub fn file_in(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() }
}

/// One cell to a line, so that `grep` and `git diff` show whole cells.
pub fn to_json(results: &Results) -> String {
    const CANNOT_FAIL: &str = "results are plain data";
    let run = serde_json::to_string_pretty(&results.run).expect(CANNOT_FAIL).replace('\n', "\n  ");
    let cells = results.cells.iter().map(|cell| serde_json::to_string(cell).expect(CANNOT_FAIL));
    format!(
        "{{\n  \"format\": {},\n  \"run\": {run},\n  \"cells\": [\n    {}\n  ]\n}}\n",
        results.format,
        cells.format(",\n    ")
    )
}

fn decode(bytes: Vec<u8>) -> Result<String> {
    let is_compressed = bytes.starts_with(GZIP_MAGIC) || bytes.starts_with(ZIP_MAGIC);
    ensure!(!is_compressed, "it is compressed; unpack it first");
    Ok(text::decode(bytes)?)
}

fn parse(text: &str) -> Result<Results> {
    ensure!(!text.trim().is_empty(), "it is empty");
    let results = match parse_strictly(text) {
        Ok(results) if results.format == FORMAT => results,
        _ => parse_leniently(text)?,
    };
    check(&results)?;
    Ok(results)
}

/// A file that rocmatrix wrote needs no repair, so its cells can be parsed directly and in parallel.
fn parse_strictly(text: &str) -> serde_json::Result<Results> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        format: u32,
        run: Run,
        #[serde(borrow)]
        cells: Vec<&'a RawValue>,
    }
    let Outline { format, run, cells } = serde_json::from_str(text)?;
    let cells: Vec<_> = cells.par_iter().map(|cell| serde_json::from_str(cell.get())).collect();
    Ok(Results { format, run, cells: cells.into_iter().try_collect()? })
}

fn check(results: &Results) -> Result<()> {
    for shard in results.run.shard.iter().chain(&results.run.missing_shards) {
        let is_possible = (1..=shard.count).contains(&shard.index) && shard.count <= MAX_SHARDS;
        ensure!(is_possible, "there is no such shard as {shard}");
    }
    table_size::check_grids(results.cells.iter())
}

fn parse_leniently(text: &str) -> Result<Results> {
    let mut file: Value = serde_json::from_str(text).map_err(|error| {
        let problem = if error.is_eof() { "it is cut short" } else { "it is not JSON" };
        anyhow::Error::new(error).context(problem)
    })?;
    normalize(&mut file);
    check_format(&file["format"])?;
    let run = match file.get("run") {
        Some(run) => Run::deserialize(run).context("in \"run\"")?,
        None => Run { complete: true, ..Run::default() },
    };
    let Value::Array(cells) = file["cells"].take() else { bail!("it has no list of \"cells\"") };
    let mut ignored_fields = BTreeSet::new();
    let cells = cells.into_iter().zip(1..).map(|(cell, number)| {
        parse_cell(cell, &mut ignored_fields).with_context(|| format!("in cell number {number}"))
    });
    let cells = cells.try_collect()?;
    for field in ignored_fields {
        progress::warn(format_args!(
            "\"{field}\" is passed over where it is not as rocmatrix writes it"
        ));
    }
    Ok(Results { format: FORMAT, run, cells })
}

fn check_format(format: &Value) -> Result<()> {
    ensure!(!format.is_null(), "it has no \"format\", so it is not a {FILE_NAME} of rocmatrix");
    match format.as_f64().or_else(|| format.as_str()?.parse().ok()) {
        Some(number) if number == f64::from(FORMAT) => Ok(()),
        Some(number) if number > f64::from(FORMAT) => {
            bail!("it has the newer format {number}, and this rocmatrix reads {FORMAT}; upgrade it")
        }
        _ => bail!("\"format\" is {format}, and should be {FORMAT}"),
    }
}

/// Makes a null mean the same as an absent field, and 4112.0 the same as 4112.
fn normalize(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for (key, field) in fields {
                // On an axis, 6.0 and 6 are different names.
                let is_on_axis = key == CUSTOM_AXES_KEY
                    || (field.is_number() && Axis::built_in().any(|axis| axis.name() == key));
                if !is_on_axis {
                    normalize(field);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Number(number) => {
            if let Some(real) = number.as_f64()
                && real == f64::from(real as u32)
            {
                *value = (real as u32).into();
            }
        }
        _ => {}
    }
}

/// Adds the name of each field that could not be read to `ignored_fields`.
fn parse_cell(cell: Value, ignored_fields: &mut BTreeSet<String>) -> Result<Cell> {
    let Value::Object(mut fields) = cell else { bail!("it is not an object") };
    quote_axis_numbers(&mut fields)?;
    for key in ["hsa_status", "hip_status"] {
        if let Some(status) = fields.get_mut(key) {
            normalize_status(status);
        }
    }
    if !fields.contains_key("id") {
        let id = Axes::deserialize(&fields)?.id();
        fields.insert("id".into(), id.into());
    }
    // Another tool may use the name of one of our details for something of its own.
    let is_readable =
        |key: &str, value: &Value| Details::deserialize(json!({ key: value })).is_ok();
    let (fields, unreadable): (Map<_, _>, Map<_, _>) =
        fields.into_iter().partition(|(key, value)| is_readable(key, value));
    ignored_fields.extend(unreadable.into_iter().map(|(key, _)| key));
    Ok(Cell::deserialize(fields)?)
}

/// Accepts a bare code in place of the object, and a code in quotes.
fn normalize_status(status: &mut Value) {
    if !status.is_object() {
        *status = json!({ "code": status.take() });
    }
    if let Some(code) = status.get_mut("code")
        && let Some(number) = code.as_str().and_then(parse_status_code)
    {
        *code = number.into();
    }
}

/// JSON has no hexadecimal, so people write an HSA status in quotes.
fn parse_status_code(text: &str) -> Option<u32> {
    match text.strip_prefix("0x") {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// People write `"llvm": 19`. A number with a fraction is refused, since its digits may be lost.
fn quote_axis_numbers(fields: &mut Map<String, Value>) -> Result<()> {
    for axis in Axis::built_in() {
        match fields.get_mut(axis.name()) {
            None | Some(Value::String(_)) => {}
            Some(number) if number.is_u64() => *number = number.to_string().into(),
            Some(other) => {
                bail!("\"{axis}\" is {other}; write it in quotes, since 6.10 would be read as 6.1")
            }
        }
    }
    Ok(())
}
