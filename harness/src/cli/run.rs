//! `rocmatrix run`.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::output;
use crate::matrix::{self, MatrixFlags, Plan, PlannedCell, shard};
use crate::results::diff::FailOn;
use crate::results::{Results, Run, Shard};
use crate::schedule::gates::Gates;
use crate::schedule::{self, Request, Rerun, Session};
use crate::store::Store;
use crate::util::exit::{BadInput, Exit, Interrupted};
use crate::util::{interrupt, progress};
use crate::{device, report};

/// Compile, load and dispatch every cell, and write the tables
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix run
  rocmatrix run --rocm 6.1,6.3 --llvm 17..19 --target native --device hardware
  rocmatrix run --baseline last-night/results.json --shard 1/3")]
pub struct Args {
    /// The folder for results.json, index.html, logs and code objects
    #[arg(long, value_name = "DIR", default_value = "reports/latest")]
    out: PathBuf,
    #[command(flatten)]
    options: schedule::Options,
    /// Run a failed cell again with each fix that its cause suggests
    #[arg(long)]
    try_fixes: bool,

    /// Earlier results to compare with; they may be the ones in --out
    #[arg(long, value_name = "RESULTS", help_heading = "Gates")]
    baseline: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Gates")]
    fail_on: FailOn,
    /// Exit with 1 unless every cell that is not excluded passes
    #[arg(long, help_heading = "Gates")]
    strict: bool,

    /// Run only this part of the cells, counted from 1
    #[arg(long, value_name = "I/N", value_parser = shard::parse, help_heading = PARTS)]
    shard: Option<Shard>,
    /// Run only the cells that the journal in --out lacks
    #[arg(long, help_heading = PARTS)]
    resume: bool,
    /// Run only the cells that failed, were flaky or met an error in these results
    #[arg(long, value_name = "RESULTS", help_heading = PARTS)]
    rerun_failed: Option<PathBuf>,
    /// Run the cells here, or submit them as Slurm job arrays
    #[arg(long, value_enum, default_value = "local", help_heading = PARTS)]
    executor: Executor,
    /// A Slurm job's cells, one id a line
    #[arg(long, hide = true)]
    cells: Option<PathBuf>,

    #[command(flatten)]
    selection: MatrixFlags,
}

const PARTS: &str = "Splitting and continuing";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Executor {
    Local,
    Slurm,
}

pub fn main(mut args: Args) -> Result<Exit> {
    let store = Store::open()?;
    let plan = load_plan(&args, &store)?;
    let baseline = args.baseline.as_ref().map(|path| schedule::read_baseline(&args.out, path));
    let baseline = baseline.transpose()?;
    let rerun = args.rerun_failed.as_ref().map(|path| Rerun::open(path, &args.out, args.resume));
    let rerun = rerun.transpose()?;
    if args.fail_on.is_given() && baseline.is_none() {
        progress::warn("--fail-on has no effect without --baseline");
    }
    let cells = chosen_cells(&args, &plan, rerun.as_ref())?;
    let standing = rerun.filter(|rerun| rerun.is_in_place).map(|rerun| rerun.earlier);
    if cells.is_empty() && args.rerun_failed.is_some() {
        progress::note("No cell of this plan failed there, so nothing was run or written");
        let judge = |standing| conclude(&args, &standing, baseline.as_ref(), None);
        return Ok(standing.map_or(Exit::Done, judge));
    }
    let timeout = args.options.pipeline.timeout.map(|it| it.as_secs_f64().to_string());
    let timeout_flag = timeout.into_iter().flat_map(|seconds| ["--timeout".into(), seconds]);
    let request = Request {
        cells,
        run: Run {
            plan: Some(plan.digest()),
            shard: args.shard,
            selected: plan.selected.clone(),
            failures_only: args.rerun_failed.is_some(),
            matrix_flags: plan.matrix_flags.iter().cloned().chain(timeout_flag).collect(),
            ..Run::default()
        },
        standing,
        device: args.options.pipeline.device,
        resume: args.resume,
        try_fixes: args.try_fixes && args.executor == Executor::Local,
        baseline: baseline.as_ref(),
        executor: match args.executor {
            Executor::Local => schedule::Executor::Local,
            Executor::Slurm => schedule::Executor::Slurm(job_flags(std::env::args_os().skip(2))),
        },
    };
    if args.executor == Executor::Slurm {
        args.options.pipeline.leave_to_other_machines();
    }

    interrupt::catch()?;
    let session = Session::open(plan, store, &args.options, &args.out)?;
    let (results, trouble) = schedule::run(&session, request)?;
    Ok(conclude(&args, &results, baseline.as_ref(), trouble))
}

/// Prints the summary, and judges a run in which every cell has ended.
fn conclude(
    args: &Args,
    results: &Results,
    baseline: Option<&Results>,
    trouble: Option<anyhow::Error>,
) -> Exit {
    // A rerun of part of an interrupted run ends well, and leaves the results incomplete.
    let has_ended = results.run.complete || trouble.is_none();
    let baseline = baseline.filter(|_| has_ended);
    let changes = baseline.map(|baseline| super::diff::compare(baseline, results));
    let mut text = report::summary(results);
    text.extend(changes.iter().map(|changes| format!("\n{}", report::changes(changes))));
    if trouble.as_ref().is_none_or(|error| error.is::<Interrupted>()) {
        text += &format!("\nReport: {}\n", args.out.join(schedule::PAGE).display());
    }
    // A reader that has left must not change the exit code.
    let _ = output::print(text);

    let mut exit = Exit::Done;
    if has_ended {
        let changes = changes.as_ref().map(|diff| (diff, args.fail_on.kinds()));
        let reasons;
        (exit, reasons) = Gates { strict: args.strict, changes }.judge(results);
        reasons.iter().for_each(|reason| progress::note(format_args!("error: {reason}")));
    }
    let Some(error) = trouble else { return exit };
    progress::note("The run is incomplete; add --resume to continue it");
    if error.is::<Interrupted>() {
        return Exit::Interrupted;
    }
    progress::note(format_args!("error: {error:#}"));
    if exit == Exit::GateFailed { exit } else { Exit::HarnessFailed }
}

/// Under `--device hardware`, a `native` that finds no GPU is the machine's fault, and no bad input.
fn load_plan(args: &Args, store: &Store) -> Result<Plan> {
    let native = OnceCell::new();
    let plan =
        matrix::load(&args.selection, store, || native.get_or_init(device::native_targets).clone());
    let wants_hardware = args.options.pipeline.device == device::Mode::Hardware;
    if wants_hardware && plan.is_err() && native.get().is_some_and(Vec::is_empty) {
        device::require_gpu()?;
    }
    plan
}

fn chosen_cells(args: &Args, plan: &Plan, rerun: Option<&Rerun>) -> Result<Vec<PlannedCell>> {
    let mut cells = plan.cells.clone();
    if let Some(rerun) = rerun {
        rerun.narrow(&mut cells)?;
    }
    if let Some(path) = &args.cells {
        let ids = fs::read_to_string(path).context(BadInput::unreadable(path))?;
        let ids: HashSet<&str> = ids.lines().collect();
        cells.retain(|cell| ids.contains(cell.axes.id().as_str()));
    }
    Ok(match args.shard.filter(|&shard| !rerun.is_some_and(|rerun| rerun.is_within(shard))) {
        Some(shard) => shard::select(cells, shard),
        None => cells,
    })
}

/// The flags of `run` without those that concern the run as a whole, which a job must not act on.
fn job_flags(flags: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    const SWITCHES: [&str; 2] = ["--resume", "--strict"];
    const WITH_VALUE: [&str; 6] =
        ["--out", "--baseline", "--fail-on", "--shard", "--rerun-failed", "--executor"];
    let (mut flags, mut kept) = (flags.into_iter(), Vec::new());
    while let Some(flag) = flags.next() {
        let text = flag.to_string_lossy();
        let name = text.split('=').next().unwrap_or_default();
        if WITH_VALUE.contains(&&*text) {
            flags.next();
        } else if !WITH_VALUE.contains(&name) && !SWITCHES.contains(&name) {
            kept.push(flag);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_keeps_only_the_flags_that_concern_its_cells() {
        let flags = "--out x --llvm 19 --executor=slurm --resume --shard 1/2 --no-cache";
        assert_eq!(job_flags(flags.split(' ').map(Into::into)), ["--llvm", "19", "--no-cache"]);
    }
}
