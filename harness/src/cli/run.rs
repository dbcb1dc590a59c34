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
use crate::schedule::{self, FinishedRun, Rerun, RunRequest, Session};
use crate::store::Store;
use crate::util::exit::{BadInput, Exit, Interrupted};
use crate::util::{interrupt, progress};
use crate::{device, report, slurm};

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
    options: schedule::SessionOptions,
    /// Run a failed cell again with each fix that its cause suggests
    #[arg(long)]
    try_fixes: bool,
    #[command(flatten)]
    layout: report::LayoutFlags,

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
    args.layout.check(plan.cells.iter().map(|cell| &cell.axes))?;
    let baseline = args.baseline.as_ref().map(|path| schedule::read_baseline(&args.out, path));
    let baseline = baseline.transpose()?;
    let rerun = args.rerun_failed.as_ref().map(|path| Rerun::open(path, &args.out, args.resume));
    let rerun = rerun.transpose()?;
    if args.fail_on.is_given() && baseline.is_none() {
        progress::warn("--fail-on has no effect without --baseline");
    }
    let cells = chosen_cells(&args, &plan, rerun.as_ref())?;
    let results_to_update = rerun.filter(|rerun| rerun.is_in_place).map(|rerun| rerun.earlier);
    if cells.is_empty() && args.rerun_failed.is_some() {
        progress::note("No cell of this plan failed there, so nothing was run or written");
        return Ok(match results_to_update {
            Some(results) => report_and_judge(&args, &results, baseline.as_ref(), None),
            None => Exit::Done,
        });
    }
    let request = RunRequest {
        cells,
        run: Run {
            plan: Some(plan.digest()),
            shard: args.shard,
            selected: plan.selected.clone(),
            failures_only: args.rerun_failed.is_some(),
            matrix_flags: [plan.matrix_flags.clone(), args.options.pipeline.recorded_flags()]
                .concat(),
            ..Run::default()
        },
        results_to_update,
        device: args.options.pipeline.device,
        resume: args.resume,
        try_fixes: args.try_fixes && args.executor == Executor::Local,
        baseline: baseline.as_ref(),
        layout: args.layout,
        executor: match args.executor {
            Executor::Local => schedule::Executor::Local,
            Executor::Slurm => schedule::Executor::Slurm(job_options(&args)),
        },
    };
    if args.executor == Executor::Slurm {
        args.options.pipeline.leave_to_other_machines();
    }

    interrupt::catch()?;
    let session = Session::open(plan, store, &args.options, &args.out)?;
    let FinishedRun { results, error } = schedule::run(&session, request)?;
    Ok(report_and_judge(&args, &results, baseline.as_ref(), error))
}

/// Prints the summary, and gives the exit code. The gates apply only if every cell has ended.
fn report_and_judge(
    args: &Args,
    results: &Results,
    baseline: Option<&Results>,
    error: Option<anyhow::Error>,
) -> Exit {
    // A rerun may end with no error and still be incomplete, if the run before it was interrupted.
    let has_ended = results.run.complete || error.is_none();
    let baseline = baseline.filter(|_| has_ended);
    let changes = baseline.map(|baseline| super::diff::compare(baseline, results));
    let mut text = report::summary(results, args.layout);
    text.extend(changes.iter().map(|changes| format!("\n{}", report::changes(changes))));
    if error.as_ref().is_none_or(|error| error.is::<Interrupted>()) {
        text += &format!("\nReport: {}\n", args.out.join(schedule::PAGE).display());
    }
    // A closed stdout must not change the exit code.
    let _ = output::print(text);

    let mut exit = Exit::Done;
    if has_ended {
        let changes = changes.as_ref().map(|diff| (diff, args.fail_on.kinds()));
        let (judged, reasons) = Gates { strict: args.strict, changes }.judge(results);
        exit = judged;
        for reason in reasons {
            progress::note(format_args!("error: {reason}"));
        }
    }
    let Some(error) = error else { return exit };
    progress::note("The run is incomplete; add --resume to continue it");
    if error.is::<Interrupted>() {
        return Exit::Interrupted;
    }
    progress::note(format_args!("error: {error:#}"));
    if exit == Exit::GateFailed { exit } else { Exit::HarnessFailed }
}

/// If `native` finds no GPU under `--device hardware`, the machine is at fault and not the input.
fn load_plan(args: &Args, store: &Store) -> Result<Plan> {
    let native = OnceCell::new();
    let plan =
        matrix::load(&args.selection, store, || native.get_or_init(device::native_targets).clone());
    let wants_hardware = args.options.pipeline.device == device::DeviceMode::Hardware;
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
    if let Some(shard) = args.shard
        && !rerun.is_some_and(|rerun| rerun.is_within(shard))
    {
        cells = shard::select(cells, shard);
    }
    Ok(cells)
}

/// A job gets what concerns its cells. Gates, shards and resuming concern the run as a whole.
fn job_options(args: &Args) -> slurm::JobOptions {
    let mut job_args = args.selection.to_args();
    job_args.extend(args.options.to_args().into_iter().map(OsString::from));
    slurm::JobOptions {
        args: job_args,
        try_fixes: args.try_fixes,
        runner: args.options.runner.clone(),
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, FromArgMatches};

    use super::*;

    fn parse(flags: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Args {
        let command = Args::augment_args(clap::Command::new("run")).no_binary_name(true);
        Args::from_arg_matches(&command.try_get_matches_from(flags).unwrap()).unwrap()
    }

    #[test]
    fn a_job_keeps_only_the_flags_that_concern_its_cells() {
        let flags =
            "--out x --llvm 19 --executor=slurm --resume --shard 1/2 --no-cache --engine host";
        assert_eq!(
            job_options(&parse(flags.split(' '))).args,
            [
                "--llvm=19",
                "--device=auto",
                "--engine=host",
                "--no-cache",
                "--retries=0",
                "--runner=local"
            ]
        );
    }

    #[test]
    fn a_job_reads_back_the_options_that_the_user_gave() {
        let flags = "--matrix=-a=b --profile p --llvm >=15,<19,22 --llvm 12, --gpu gfx90a:xnack- \
                     --device none --engine docker --timeout 0.25 --offline --locked -j3 --retries 2 \
                     --checks data-race,missing-nop --runner=--resume";
        let user = parse(flags.split_whitespace());
        let job = parse(job_options(&user).args);
        let options = |args: &Args| format!("{:?} {:?}", args.selection, args.options);
        assert_eq!(options(&job), options(&user));
    }
}
