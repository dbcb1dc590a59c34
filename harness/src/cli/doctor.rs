//! `rocmatrix doctor`.

use anyhow::Result;
use indicatif::DecimalBytes;
use itertools::Itertools;

use super::output::{self, Format};
use crate::device::{DoctorReport, EngineState};
use crate::results::Gpu;
use crate::util::exit::Exit;

/// Say what this machine can run, with a remedy for each problem
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix doctor
  rocmatrix doctor --format json")]
pub struct Args {
    /// For people or for programs
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn main(args: Args) -> Result<Exit> {
    let report = DoctorReport::collect();
    match args.format {
        Format::Text => output::print(facts(&report) + &problems(&report))?,
        Format::Json => output::print_json(&report)?,
    }
    Ok(Exit::Done)
}

fn facts(report: &DoctorReport) -> String {
    let DoctorReport { host, virtual_chips: chips, .. } = report;
    let mut rows: Vec<(String, String)> = Vec::new();
    let mut row = |label: &str, value: String| rows.push((label.to_owned(), value));
    row("linux", host.kernel.clone().unwrap_or_default());
    if let Some(driver) = &host.driver {
        row("amdgpu", driver.clone());
    }
    for gpu in &host.gpus {
        row("GPU", describe_gpu(gpu, report.usable_nodes.contains(&gpu.node)));
    }
    if host.gpus.is_empty() {
        row("GPU", "none, so `--device auto` uses the virtual GPU".into());
    }
    if let [first, .., last] = chips.as_slice() {
        row("virtual GPU", format!("{} chips, from {first} to {last}", chips.len()));
    }
    for engine in &report.engines {
        row(&engine.name.to_string(), describe_engine(engine).into());
    }
    row("slurm", if report.slurm { "installed" } else { "not installed" }.into());
    if let Some(store) = &report.store {
        row("store", format!("{}, {} free", store.path.display(), DecimalBytes(store.free_bytes)));
    }
    if !host.cleared_env.is_empty() {
        let names = host.cleared_env.keys().join(", ");
        row("cleared", format!("{names}; set what cells should see in the matrix's `env`"));
    }
    rows.iter().map(|(label, value)| format!("{label:<13}{value}\n")).collect()
}

fn describe_gpu(gpu: &Gpu, is_usable: bool) -> String {
    let kind = if gpu.is_apu { ", an APU" } else { "" };
    let state = if is_usable { "ready" } else { "not usable" };
    format!("{} at node {}{kind}: {state}", gpu.target, gpu.node)
}

fn describe_engine(engine: &EngineState) -> &'static str {
    match engine {
        EngineState { installed: false, .. } => "not installed",
        EngineState { works: false, .. } => "does not work",
        EngineState { rootless: true, .. } => "ready, rootless",
        EngineState { .. } => "ready",
    }
}

fn problems(report: &DoctorReport) -> String {
    if report.problems.is_empty() {
        return "\nNo problems found.\n".into();
    }
    let problems = report.problems.iter();
    problems
        .map(|problem| format!("\nproblem: {}\nremedy:  {}\n", problem.summary, problem.remedy))
        .collect()
}
