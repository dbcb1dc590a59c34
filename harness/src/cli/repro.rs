//! `rocmatrix repro`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::output;
use crate::device::{self, DeviceMode};
use crate::engine::{self, ContainerClient, EngineChoice, EngineKind};
use crate::matrix::{self, AxisFlags, MatrixFlags};
use crate::repro::{self, RecordedCell};
use crate::results::{self, Cell, Device, Results, merged_cell};
use crate::store::Store;
use crate::util::document::expand_home;
use crate::util::exit::{Exit, bad_input};
use crate::util::interrupt;
use crate::util::text::printable;
use crate::{pipeline, schedule};

const EXAMPLE: &str = "\
Example:
  rocmatrix repro reports/latest rocm-6.1_llvm-22_gfx90a_saxpy --out repro && repro/run.sh";

/// Write a folder whose run.sh repeats one cell
///
/// The cell is run once more, to note its exact commands. The folder also gets the source, the
/// code object, the logs and a Containerfile.
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// A results.json, or the folder of a run
    results: PathBuf,
    /// The cell's `id`
    cell_id: String,
    /// The folder to write, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The matrix that defines the cell's kernel and releases [default: the one that the run used]
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// The profile whose `env` applies [default: the one that the run used]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    #[command(flatten)]
    options: pipeline::PipelineOptions,
}

pub fn main(args: Args) -> Result<Exit> {
    let results = results::read(&args.results)?;
    let cell = find_cell(&results, &args.cell_id)?;
    require_new_or_empty(&args.out)?;

    let flag = |name: &str| {
        results.run.matrix_flags.iter().skip_while(|word| *word != name).nth(1).cloned()
    };
    let selection = MatrixFlags {
        matrix: args.matrix.or_else(|| flag("--matrix").map(|path| expand_home(&path))),
        profile: args.profile.or_else(|| flag("--profile")),
        axes: AxisFlags::of_cell(&cell.axes),
    };
    let store = Store::open()?;
    let plan = matrix::load(&selection, &store, device::native_targets)
        .context("the cell's matrix is needed; start where the run did, or pass --matrix")?;

    let device = match (args.options.device, cell.device) {
        (DeviceMode::Auto, _) if cell.was_given_virtual_gpu() => DeviceMode::Virtual,
        (DeviceMode::Auto, Device::Emulator) => DeviceMode::Emulator,
        (asked, _) => asked,
    };
    let timeout =
        args.options.timeout.or_else(|| pipeline::parse_seconds(&flag("--timeout")?).ok());
    let checks = args.options.checks.checks.or_else(|| flag("--checks")?.parse().ok());
    let checks = pipeline::ChecksFlag { checks };
    let engine = engine::EngineFlag { engine: engine_for(cell, args.options.engine.engine) };
    let pipeline = pipeline::PipelineOptions {
        device,
        engine,
        timeout,
        checks,
        no_cache: true,
        ..args.options
    };
    let options =
        schedule::SessionOptions { pipeline, jobs: None, retries: 0, runner: cell.runner.clone() };
    let file = results::file_in(&args.results);
    let recorded = RecordedCell { cell, dir: file.parent().unwrap_or(Path::new("")) };

    interrupt::catch()?;
    let repeated = repro::write(&recorded, plan, store, &options, &args.out)?;
    let script = args.out.join("run.sh");
    output::print(format_args!("{} repeats: {}\n", script.display(), repeated.summary()))?;
    Ok(Exit::Done)
}

/// Defaults to the engine that the cell ran under, because another engine may lack its images.
fn engine_for(cell: &Cell, asked: EngineChoice) -> EngineChoice {
    let works = |kind| ContainerClient::connect(kind, engine::EngineSettings::default()).is_ok();
    match (asked, cell.engine.as_deref()) {
        (EngineChoice::Auto, Some("host")) => EngineChoice::Host,
        (EngineChoice::Auto, Some("docker")) if works(EngineKind::Docker) => EngineChoice::Docker,
        (EngineChoice::Auto, Some("apptainer")) if which::which("apptainer").is_ok() => {
            EngineChoice::Apptainer
        }
        _ => asked,
    }
}

fn find_cell<'a>(results: &'a Results, id: &str) -> Result<&'a Cell> {
    if let Some(merged_cell) =
        merged_cell::of(results.cells.iter().filter(|cell| cell.id == id)).first()
    {
        return Ok(merged_cell.cell);
    }
    let nearest = results.cells.iter().min_by_key(|cell| strsim::levenshtein(&cell.id, id));
    let hint = nearest.map(|cell| format!("; the nearest is {}", cell.id)).unwrap_or_default();
    Err(bad_input(printable(&format!("the results have no cell `{id}`{hint}"))))
}

fn require_new_or_empty(out: &Path) -> Result<()> {
    let is_empty = out.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    if is_empty || out.symlink_metadata().is_err() {
        return Ok(());
    }
    Err(bad_input(format!("{} exists and is no empty folder; choose another --out", out.display())))
}
