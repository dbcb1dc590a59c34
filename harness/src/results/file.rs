//! Reading and writing `results.json`, also as people and other tools write it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::axes::{Axes, Axis, DEFAULT_CODE_OBJECT, DEFAULT_LOADER};
use super::brief::printable;
use super::format::{Cell, FORMAT, Results, Run};
use crate::exit::bad_input;

const FILE_NAME: &str = "results.json";
/// Room for several hundred thousand cells.
const MAX_GIB: u64 = 2;
/// No shard is ever empty, so this is far beyond any plan.
const MAX_SHARDS: usize = 1_000_000;

/// Reads a results file, or the one in a run's folder.
pub fn read(path: &Path) -> Result<Results> {
    let path = file_in(path);
    let results = bytes_of(&path).and_then(decode).and_then(|text| parse(&text));
    results.map_err(|error| {
        bad_input(printable(&format!("cannot read {}: {error:#}", path.display())))
    })
}

pub fn file_in(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() }
}

/// One cell to a line, so that `grep` and `git diff` show whole cells.
pub fn to_json(results: &Results) -> String {
    const PLAIN: &str = "results are plain data";
    let run = serde_json::to_string_pretty(&results.run).expect(PLAIN).replace('\n', "\n  ");
    let cells = results.cells.iter().map(|cell| serde_json::to_string(cell).expect(PLAIN));
    format!(
        "{{\n  \"format\": {},\n  \"run\": {run},\n  \"cells\": [\n    {}\n  ]\n}}\n",
        results.format,
        cells.format(",\n    ")
    )
}

fn bytes_of(path: &Path) -> Result<Vec<u8>> {
    let limit = MAX_GIB << 30;
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve(size as usize);
        // A pipe has no size to ask for.
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    ensure!(size.max(bytes.len() as u64) <= limit, "it is over the limit of {MAX_GIB} GiB");
    Ok(bytes)
}

/// PowerShell's `>` writes UTF-16. JSON starts with ASCII, which gives away the byte order.
fn decode(bytes: Vec<u8>) -> Result<String> {
    let unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] => bail!("it is compressed; unpack it first"),
        [0xff, 0xfe, ..] | [_, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, _, ..] => u16::from_be_bytes,
        _ => return String::from_utf8(bytes).context("it is neither UTF-8 nor UTF-16"),
    };
    let units = bytes.as_chunks().0.iter().copied().map(unit).collect_vec();
    Ok(String::from_utf16(&units)?)
}

fn parse(text: &str) -> Result<Results> {
    let text = text.trim_start_matches('\u{feff}');
    ensure!(!text.trim().is_empty(), "it is empty");
    // What we wrote ourselves takes the quick way.
    let results = match serde_json::from_str::<Results>(text) {
        Ok(results) if results.format == FORMAT => results,
        _ => parse_leniently(text)?,
    };
    for shard in results.run.shard.iter().chain(&results.run.missing_shards) {
        let is_possible = (1..=shard.count).contains(&shard.index) && shard.count <= MAX_SHARDS;
        ensure!(is_possible, "there is no such shard as {shard}");
    }
    Ok(results)
}

fn parse_leniently(text: &str) -> Result<Results> {
    let mut file: Value = serde_json::from_str(text).map_err(|error| {
        let problem = if error.is_eof() { "it is cut short" } else { "it is not JSON" };
        anyhow::Error::new(error).context(problem)
    })?;
    drop_nulls(&mut file);
    check_format(&file["format"])?;
    let run = match file.get("run") {
        Some(run) => Run::deserialize(run).context("in \"run\"")?,
        None => Run { complete: true, ..Run::default() },
    };
    let Value::Array(cells) = file["cells"].take() else { bail!("it has no list of \"cells\"") };
    let cells = cells
        .into_iter()
        .zip(1..)
        .map(|(cell, number)| parse_cell(cell).with_context(|| format!("in cell number {number}")));
    Ok(Results { format: FORMAT, run, cells: cells.try_collect()? })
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

/// A null then means the same as a field that is absent.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn parse_cell(cell: Value) -> Result<Cell> {
    let Value::Object(mut fields) = cell else { bail!("it is not an object") };
    complete_axes(&mut fields)?;
    if !fields.contains_key("id") {
        let id = Axes::deserialize(&fields)?.id();
        fields.insert("id".into(), id.into());
    }
    Ok(Cell::deserialize(fields)?)
}

fn complete_axes(fields: &mut Map<String, Value>) -> Result<()> {
    for axis in Axis::ALL {
        let key = axis.to_string();
        let name = match (fields.get(&key), axis) {
            (Some(Value::String(_)), _) => continue,
            (Some(Value::Number(whole)), _) if whole.is_u64() => Some(whole.to_string().into()),
            (Some(other), _) => {
                bail!("\"{key}\" is {other}; write it in quotes, since 6.10 would be read as 6.1")
            }
            (None, Axis::Lld) => fields.get("llvm").cloned(),
            (None, Axis::DeviceLibs) => fields.get("rocm").cloned(),
            (None, Axis::Gpu) => fields.get("target").cloned(),
            (None, Axis::CodeObject) => Some(DEFAULT_CODE_OBJECT.into()),
            (None, Axis::Loader) => Some(DEFAULT_LOADER.into()),
            (None, Axis::Rocm | Axis::Llvm | Axis::Target | Axis::Kernel) => None,
        };
        fields.extend(name.map(|name| (key, name)));
    }
    Ok(())
}
