//! `[settings]`, `[emulator]` and `[slurm]`: the tables that describe the machines, not the cells.

use std::collections::BTreeMap;

use anyhow::Result;
use rocmatrix::amdgpu::target::TargetId;

use super::kernel::read_words;
use crate::engine;
use crate::release::{self, ContainerfileValue};
use crate::util::document::TomlEntry;

/// Slurm's default `MaxArraySize` allows no more.
const MAX_SLURM_JOBS: usize = 1000;

pub fn read(node: TomlEntry) -> Result<(release::ReleaseSettings, engine::EngineSettings)> {
    let table = node.table(&[
        "conda_channel",
        "base_image",
        "image_packages",
        "mirrors",
        "engine_run_args",
        "engine_build_args",
    ])?;
    let releases = release::ReleaseSettings {
        conda_channel: table.read("conda_channel", TomlEntry::string)?,
        base_image: table.read("base_image", |node| ContainerfileValue::Image.read(node))?,
        image_packages: table
            .list("image_packages", |node| ContainerfileValue::Package.read(node))?,
        mirrors: table.read("mirrors", read_mirrors)?.unwrap_or_default(),
    };
    let engine = engine::EngineSettings {
        run_args: table.list("engine_run_args", TomlEntry::string)?,
        build_args: table.list("engine_build_args", TomlEntry::string)?,
    };
    Ok((releases, engine))
}

fn read_mirrors(node: TomlEntry) -> Result<BTreeMap<String, String>> {
    let mirror = |entry: TomlEntry| {
        let kind = if entry.key.contains("://") {
            ContainerfileValue::Address
        } else {
            ContainerfileValue::Image
        };
        kind.check(entry.key).map_err(|why| entry.key_error(why))?;
        Ok((entry.key.to_owned(), kind.read(entry)?))
    };
    node.entries()?.into_iter().map(mirror).collect()
}

pub fn read_emulators(node: TomlEntry) -> Result<BTreeMap<String, Vec<String>>> {
    by_chip(node, |entry| {
        let mut words = read_words(entry)?;
        // A bare name is looked up on PATH.
        if words[0].contains('/') {
            words[0] = entry.document.dir.join(&words[0]).display().to_string();
        }
        Ok(words)
    })
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SlurmSettings {
    /// The most jobs in one GPU's array.
    pub jobs: Option<usize>,
    /// How many jobs of one array may run at once.
    pub max_running: Option<usize>,
    /// The arguments that every array gets.
    pub sbatch_args: Vec<String>,
    /// The arguments that ask for a node with this chip.
    pub gpus: BTreeMap<String, Vec<String>>,
}

impl SlurmSettings {
    pub(super) fn read(node: TomlEntry) -> Result<Self> {
        let table = node.table(&["jobs", "max_running", "sbatch_args", "gpu"])?;
        let count = |node: TomlEntry| node.whole_number(1..=MAX_SLURM_JOBS);
        Ok(Self {
            jobs: table.read("jobs", count)?,
            max_running: table.read("max_running", count)?,
            sbatch_args: table.list("sbatch_args", TomlEntry::string)?,
            gpus: table.read("gpu", |node| by_chip(node, read_gpu_request))?.unwrap_or_default(),
        })
    }
}

fn read_gpu_request(node: TomlEntry) -> Result<Vec<String>> {
    let table = node.table(&["gres", "constraint", "partition", "sbatch_args"])?;
    let mut args = Vec::new();
    for option in ["gres", "constraint", "partition"] {
        args.extend(
            table.read(option, TomlEntry::text)?.map(|value| format!("--{option}={value}")),
        );
    }
    args.extend(table.list("sbatch_args", TomlEntry::string)?);
    Ok(args)
}

fn by_chip<T>(
    node: TomlEntry,
    read: impl Fn(TomlEntry) -> Result<T>,
) -> Result<BTreeMap<String, T>> {
    let mut values = BTreeMap::new();
    for entry in node.entries()? {
        let chip = entry.key.parse::<TargetId>().map_err(|error| entry.key_error(error))?;
        if values.insert(chip.to_string(), read(entry)?).is_some() {
            return Err(entry.key_error(format!("{chip} is given twice")));
        }
    }
    Ok(values)
}
