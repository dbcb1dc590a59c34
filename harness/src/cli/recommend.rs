//! `rocmatrix recommend`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::output::{self, Format};
use crate::axis::{Axis, AxisValue};
use crate::matrix::AxisFlags;
use crate::report::{self, advice};
use crate::results::recommend::{RecommendOptions, recommend};
use crate::results::{self, Cell, Device, merged_cell, table_size};
use crate::util::exit::{Exit, bad_input};
use crate::util::progress;
use crate::util::text::printable;

/// Say which versions of ROCm and LLVM to support
///
/// A pair works only if every kernel passed with it. What was not tested never counts as working.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rocmatrix recommend reports/latest --llvm 19,22 --target gfx90a"
)]
pub struct Args {
    /// Each a results.json, or its folder
    #[arg(required = true)]
    results: Vec<PathBuf>,
    /// Count only the passes on this kind of device
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
    /// For people or for programs
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    axes: AxisFlags,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum DeviceChoice {
    /// For each cell, the most real device that it ran on
    #[default]
    Auto,
    Hardware,
    Virtual,
    Emulator,
}

pub fn main(args: Args) -> Result<Exit> {
    let runs = args.results.iter().map(|path| results::read(path)).try_collect()?;
    let merged = results::merge(runs);
    if let Some(notice) = report::incomplete_notice(&merged.run) {
        progress::warn(notice);
    }
    let filter = args.axes.filter();
    let (cells, unselected): (Vec<_>, _) =
        merged.cells.iter().partition(|cell| filter.matches(&cell.axes));
    table_size::check_advice(cells.iter().copied())?;
    let untested = untested_names(&args.axes, &cells)?;
    if cells.is_empty() {
        return Err(bad_input(printable(&no_match_message(&args.axes, &merged.cells))));
    }
    for (axis, names) in &untested {
        progress::warn(format_args!(
            "there are no results for {} {}",
            axis.title(),
            names.join(", ")
        ));
    }
    if let Some(notice) = report::unused_gpu_notice(&merged_cell::of(cells.iter().copied())) {
        progress::warn(notice);
    }
    let device = match args.device {
        DeviceChoice::Auto => None,
        DeviceChoice::Hardware => Some(Device::Hardware),
        DeviceChoice::Virtual => Some(Device::Virtual),
        DeviceChoice::Emulator => Some(Device::Emulator),
    };
    let recommendation = recommend(&cells, &RecommendOptions { device, untested, unselected });
    let of_targets = recommendation.targets.iter().map(|target| &target.advice);
    if !of_targets.chain([&recommendation.overall]).all(|advice| advice.searched_every_set) {
        progress::warn(
            "there are too many sets of releases to search them all, so a larger one may exist; \
             narrow the search with --rocm or --llvm",
        );
    }
    match args.format {
        Format::Text => output::print(advice::text(&recommendation))?,
        Format::Json => output::print_json(&recommendation)?,
    }
    Ok(Exit::Done)
}

fn no_match_message(flags: &AxisFlags, cells: &[Cell]) -> String {
    if cells.is_empty() {
        return "the results have no cells".into();
    }
    let merged_cells = merged_cell::of(cells);
    let available = flags
        .given()
        .map(|axis| axis.flag_with(&merged_cell::names(&merged_cells, axis).join(",")).join(" "));
    format!("no cell matches the axis flags; the results have {}", available.format(" and "))
}

/// The names that the flags ask for and no cell has. `6.1` counts as tested if a cell has `6.1.2`
/// or `6.1@debian`.
fn untested_names(flags: &AxisFlags, cells: &[&Cell]) -> Result<BTreeMap<Axis, Vec<String>>> {
    let mut untested = BTreeMap::new();
    for axis in flags.given() {
        let is_tested =
            |wanted: &AxisValue| cells.iter().any(|cell| wanted.covers(cell.axes.value(axis)));
        let values = flags.named_values(axis)?;
        let missing = values.iter().filter(|wanted| !is_tested(wanted));
        let names = missing.map(|value| value.name().to_owned()).collect_vec();
        if !names.is_empty() {
            untested.insert(axis, names);
        }
    }
    Ok(untested)
}
