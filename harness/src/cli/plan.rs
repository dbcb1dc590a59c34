//! `rocmatrix plan`.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::output;
use crate::axis::{Axes, Axis, version};
use crate::device::{self, DeviceMode};
use crate::engine::{EngineChoice, EngineFlag};
use crate::matrix::{self, MatrixFlags, Plan, PlannedCell, shard};
use crate::pipeline::{Obstacles, PipelineOptions, RunContext};
use crate::release::DownloadPlan;
use crate::results::Shard;
use crate::store::Store;
use crate::util::exit::{Exit, bad_input};
use crate::util::progress;
use crate::util::text::counted;

/// GitHub refuses a larger job matrix.
const MAX_GITHUB_JOBS: usize = 256;

/// List the cells, what they would download, and which cannot run on this machine
///
/// Nothing is run or downloaded. The other flags of `run` are accepted, and have no effect.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix plan --llvm 15..22 --target gfx90a
  rocmatrix plan --format github --shards 4")]
pub struct Args {
    /// `github` is a job matrix for GitHub Actions, on one line
    #[arg(long, value_enum, default_value_t)]
    format: PlanFormat,
    /// List only this part of the cells
    #[arg(long, value_name = "I/N", value_parser = shard::parse)]
    shard: Option<Shard>,
    /// With --format github: the most jobs [default: one for each LLVM]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    shards: Option<u16>,
    /// With --format github: give each GPU its own jobs, for runners that hold one kind each
    #[arg(long)]
    per_gpu: bool,
    #[command(flatten)]
    selection: MatrixFlags,
    /// What would load and run the kernel
    #[arg(long, value_enum, default_value = "auto")]
    device: DeviceMode,
    #[command(flatten)]
    engine: EngineFlag,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum PlanFormat {
    #[default]
    Text,
    Json,
    Github,
}

pub fn main(args: Args) -> Result<Exit> {
    match args.format {
        PlanFormat::Github if args.shard.is_some() => {
            return Err(bad_input("a job matrix covers every shard; give --shards N"));
        }
        PlanFormat::Text | PlanFormat::Json if args.shards.is_some() || args.per_gpu => {
            return Err(bad_input("--shards and --per-gpu need --format github"));
        }
        _ => {}
    }
    let store = Store::open()?;
    let mut plan = matrix::load(&args.selection, &store, device::native_targets)?;
    if let Some(shard) = args.shard {
        plan.cells = shard::select(plan.cells, shard);
    }
    if args.format == PlanFormat::Github {
        output::print(github_job_matrix(&plan, &args)?)?;
        return Ok(Exit::Done);
    }
    let context = open_context(plan, store, &args)?;
    let listing = PlanListing::of(&context);
    if args.format == PlanFormat::Json {
        output::print_json(&listing)?;
    } else {
        let (cells, obstacles) = (table(&context.plan.cells)?, listing.obstacle_lines());
        output::print(format_args!("{cells}\n{}{obstacles}", listing.downloads))?;
    }
    Ok(Exit::Done)
}

/// A plan is often made on another machine than the one that runs it, so it is still listed where
/// the engine or the device cannot be had.
fn open_context(plan: Plan, store: Store, args: &Args) -> Result<RunContext> {
    let open = |plan, device, engine| {
        RunContext::open(plan, store.clone(), &PipelineOptions::new(device, engine), Path::new("."))
    };
    open(plan.clone(), args.device, args.engine.engine).or_else(|error| {
        let context = open(plan, DeviceMode::Auto, EngineChoice::Host)?;
        progress::warn(format_args!("`run` would not start on this machine: {error:#}"));
        Ok(context)
    })
}

#[derive(Serialize)]
struct PlanListing<'a> {
    cells: Vec<ListedCell<'a>>,
    #[serde(flatten)]
    downloads: DownloadPlan,
}

#[derive(Serialize)]
struct ListedCell<'a> {
    id: String,
    #[serde(flatten)]
    axes: &'a Axes,
    excluded: Option<&'a str>,
    /// Why it cannot run on this machine.
    cannot_run: Option<String>,
}

impl<'a> PlanListing<'a> {
    fn of(context: &'a RunContext) -> Self {
        let downloads = context.releases.plan(&context.plan.needs());
        let mut obstacles = Obstacles::new(context);
        let listed = |PlannedCell { axes, excluded, .. }: &'a PlannedCell| ListedCell {
            id: axes.id(),
            axes,
            excluded: excluded.as_deref(),
            cannot_run: if excluded.is_none() { obstacles.of(axes) } else { None },
        };
        Self { cells: context.plan.cells.iter().map(listed).collect(), downloads }
    }

    fn obstacle_lines(&self) -> String {
        let reasons = self.cells.iter().filter_map(|cell| cell.cannot_run.as_deref()).sorted();
        let line = |(count, reason)| format!("  {}: {reason}\n", counted(count, "cell"));
        match reasons.dedup_with_count().map(line).join("") {
            lines if lines.is_empty() => lines,
            lines => format!("\nCannot run on this machine:\n{lines}"),
        }
    }
}

/// An optional axis has a column only if some cell has a value other than the default.
fn table(cells: &[PlannedCell]) -> Result<String> {
    let width = |axis: Axis| {
        let values = cells.iter().filter_map(|cell| cell.axes.get(axis));
        values.map(|value| value.chars().count()).fold(axis.to_string().len(), usize::max)
    };
    let axes = Axis::used_by(cells.iter().map(|cell| &cell.axes));
    let columns = axes.into_iter().filter(|&axis| cells.iter().any(|cell| cell.axes.states(axis)));
    let columns = columns.map(|axis| (axis, width(axis))).collect_vec();

    let mut text = String::new();
    for &(axis, width) in &columns {
        write!(text, "{:width$}  ", axis.to_string())?;
    }
    text += "id\n";
    for PlannedCell { axes, excluded, .. } in cells {
        for &(axis, width) in &columns {
            write!(text, "{:width$}  ", axes.get(axis).unwrap_or("-"))?;
        }
        text += &axes.id();
        match excluded {
            Some(reason) => writeln!(text, "  (excluded: {reason})")?,
            None => text.push('\n'),
        }
    }
    write!(text, "\n{}", counted(cells.len(), "cell"))?;
    match cells.iter().filter(|cell| cell.excluded.is_some()).count() {
        0 => text.push('\n'),
        excluded => writeln!(text, ", {excluded} excluded")?,
    }
    Ok(text)
}

/// One job of a GitHub job matrix.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GithubJob<'a> {
    shard_index: usize,
    /// The chip, with `--per-gpu`.
    gpu: Option<&'a str>,
}

/// Each job has the `shard` to pass to `run`, and a `name` that is valid for an artifact.
fn github_job_matrix(plan: &Plan, args: &Args) -> Result<String> {
    let running = plan.cells.iter().filter(|cell| cell.excluded.is_none()).collect_vec();
    let llvms = running.iter().map(|cell| cell.axes.value(Axis::Llvm)).unique().count();
    let count = args.shards.map_or(llvms, usize::from).min(running.len()).max(1);
    let mut jobs = Vec::new();
    for (cell, shard_index) in plan.cells.iter().zip(shard::assign(&plan.cells, count)) {
        if !args.per_gpu {
            jobs.push(GithubJob { shard_index, gpu: None });
        } else if cell.excluded.is_none() {
            let gpu = cell.axes.gpu().map(|gpu| gpu.processor.as_str());
            jobs.push(GithubJob { shard_index, gpu });
        }
    }
    let jobs = jobs.into_iter().unique().sorted_by(|a, b| {
        let by_gpu = || version::compare(a.gpu.unwrap_or_default(), b.gpu.unwrap_or_default());
        a.shard_index.cmp(&b.shard_index).then_with(by_gpu)
    });
    if jobs.len() > MAX_GITHUB_JOBS {
        return Err(bad_input(format!(
            "that makes {} jobs, and GitHub takes {MAX_GITHUB_JOBS}; lower --shards",
            jobs.len()
        )));
    }
    let jobs = jobs.map(|GithubJob { shard_index, gpu }| {
        let shard = format!("{shard_index}/{count}");
        let name = format!("{shard_index}-of-{count}");
        match gpu {
            Some(gpu) => json!({ "name": format!("{gpu}-{name}"), "shard": shard, "gpu": gpu }),
            None => json!({ "name": name, "shard": shard }),
        }
    });
    Ok(format!("{}\n", json!({ "include": jobs.collect_vec() })))
}
