//! `rocmatrix audit`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;
use rocmatrix::amdgpu::target::TargetId;

use super::output::{self, Format};
use crate::audit::{self, Extraction, Inventory};
use crate::axis::Axis;
use crate::device;
use crate::matrix::{self, MatrixFlags, Plan};
use crate::report::{self, LayoutFlags, ShownAudit};
use crate::results::audit::{Audit, Coverage};
use crate::results::{Outcome, Results, Run};
use crate::schedule::{self, Executor, FinishedRun, RunRequest, Session, SessionOptions};
use crate::store::Store;
use crate::util::exit::{BadInput, Exit, bad_input};
use crate::util::text::{counted, printable};
use crate::util::{interrupt, progress};

const LOADING: &str = "Loading the code";

/// Say which GPUs the code in wheels, packages, archives, folders or libraries serves
///
/// This needs neither LLVM nor ROCm, unless you give --rocm.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rocmatrix audit torch-2.9.0+rocm6.4-cp312-cp312-manylinux_2_28_x86_64.whl
  rocmatrix audit /opt/rocm/lib --gpu 'RX 6700 XT,gfx1151'
  rocmatrix audit dist/mine.whl --rocm 6.3,7.2 --out reports/mine")]
pub struct Args {
    /// Wheels, conda or Debian packages, tarballs, static archives, folders or libraries
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Chips, products or `native`; exits with 1 unless each is covered [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', alias = "target")]
    gpu: Vec<String>,
    /// For people or for programs
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Have these ROCm releases load the code on each GPU, and write the tables
    #[arg(long, value_name = "LIST", help_heading = LOADING)]
    rocm: Vec<String>,
    /// The folder for results.json, index.html and logs
    #[arg(long, value_name = "DIR", default_value = "reports/audit")]
    #[arg(requires = "rocm", help_heading = LOADING)]
    out: PathBuf,
    /// The matrix whose releases, pins and `env` apply [default: ./matrix.toml, if there is one]
    #[arg(long, value_name = "FILE", requires = "rocm", help_heading = LOADING)]
    matrix: Option<PathBuf>,
    #[command(flatten, next_help_heading = LOADING)]
    options: SessionOptions,
}

pub fn main(args: Args) -> Result<Exit> {
    let gpus = audit::named_gpus(&args.gpu, device::native_targets)?;
    for path in &args.paths {
        path.metadata().context(BadInput::unreadable(path))?;
    }
    if !args.rocm.is_empty() {
        return load(&args, &gpus);
    }
    let inventory = Inventory::of(&args.paths, &progress::bytes_bar("Reading", 0), |_| {});
    let audit = audit::summarize(&args.paths, &inventory, &gpus);
    let printed = print(&args, &audit, None);
    // The gate must fail even if the output could not be written.
    match judge(&args, &audit)? {
        Exit::Done => printed.map(|()| Exit::Done),
        exit => Ok(exit),
    }
}

fn load(args: &Args, gpus: &[TargetId]) -> Result<Exit> {
    // This comes first, so that a mistyped release does not wait for the reading.
    args.plan(&[], BTreeMap::new())?;
    let store = Store::open()?;
    let scratch = store.scratch()?;
    let mut extraction = Extraction::new(scratch.path(), gpus);
    let bar = progress::bytes_bar("Reading", 0);
    let inventory = Inventory::of(&args.paths, &bar, |object| extraction.add(object));
    drop(bar);
    let audit = audit::summarize(&args.paths, &inventory, gpus);
    let libraries = extraction.finish(&inventory)?;
    let is_tried = |status| !gpus.is_empty() || status != Coverage::Missing;
    let tried = audit.gpus.iter().filter(|gpu| is_tried(gpu.status)).map(|gpu| gpu.gpu.as_str());
    let plan = args.plan(&tried.collect_vec(), libraries)?;
    if plan.cells.is_empty() {
        print(args, &audit, None)?;
        judge(args, &audit)?;
        progress::note("error: there is no code that a runtime could load, so nothing was written");
        return Ok(Exit::GateFailed);
    }

    let FinishedRun { results, error } = run(args, plan, store, &audit)?;
    // A closed stdout must not change the exit code.
    let _ = print(args, &audit, Some(&results));
    error.map_or(Ok(()), Err)?;
    let count = |is_counted: fn(Outcome) -> bool| {
        results.cells.iter().filter(|cell| is_counted(cell.outcome)).count()
    };
    let (refused, errors) = (count(Outcome::is_failure), count(|it| it == Outcome::Error));
    Ok(match judge(args, &audit)? {
        Exit::Done if !gpus.is_empty() && refused > 0 => {
            progress::note(format_args!(
                "error: the code did not load in {}",
                counted(refused, "cell")
            ));
            Exit::GateFailed
        }
        Exit::Done if errors > 0 => {
            progress::note(format_args!("error: {} ended as `error`", counted(errors, "cell")));
            Exit::HarnessFailed
        }
        exit => exit,
    })
}

fn run(args: &Args, plan: Plan, store: Store, audit: &Audit) -> Result<FinishedRun> {
    let mut selected = plan.selected.clone();
    // The code chose these GPUs, so `diff` must count one that is gone as lost.
    if args.gpu.is_empty() {
        selected.remove(&Axis::Target);
    }
    let request = RunRequest {
        cells: plan.cells.clone(),
        run: Run {
            plan: Some(plan.digest()),
            selected,
            audit: Some(audit.clone()),
            ..Run::default()
        },
        results_to_update: None,
        device: args.options.pipeline.device,
        resume: false,
        try_fixes: false,
        baseline: None,
        layout: LayoutFlags::default(),
        executor: Executor::Local,
    };
    interrupt::catch()?;
    schedule::run(&Session::open(plan, store, &args.options, &args.out)?, request)
}

impl Args {
    fn plan(&self, gpus: &[&str], libraries: BTreeMap<String, PathBuf>) -> Result<Plan> {
        let mut selection = MatrixFlags { matrix: self.matrix.clone(), ..MatrixFlags::default() };
        selection.axes.set(Axis::Rocm, &self.rocm.join(","));
        if !gpus.is_empty() {
            selection.axes.set(Axis::Target, &gpus.join(","));
        }
        matrix::load_for_libraries(&selection, libraries)
    }
}

fn print(args: &Args, audit: &Audit, results: Option<&Results>) -> Result<()> {
    if args.format == Format::Json {
        return output::print_json(audit);
    }
    output::print(ShownAudit::of(audit).text())?;
    let Some(results) = results else { return Ok(()) };
    let (summary, page) =
        (report::summary(results, LayoutFlags::default()), args.out.join(schedule::PAGE));
    output::print(format_args!("\n{summary}\nReport: {}\n", page.display()))
}

fn judge(args: &Args, audit: &Audit) -> Result<Exit> {
    if let Some(first) = audit.problems.first().filter(|_| audit.libraries.is_empty()) {
        return Err(bad_input(printable(&format!(
            "cannot audit {}: {}",
            first.file, first.problem
        ))));
    }
    let uncovered = audit.gpus.iter().filter(|gpu| gpu.status != Coverage::Covered);
    let reason = match uncovered.map(|gpu| &gpu.gpu).join(", ") {
        _ if args.gpu.is_empty() => return Ok(Exit::Done),
        gpus if !gpus.is_empty() => format!("not covered: {gpus}"),
        _ if !audit.problems.is_empty() => "what could not be read may lack these GPUs".into(),
        _ => return Ok(Exit::Done),
    };
    progress::note(format_args!("error: {reason}"));
    Ok(Exit::GateFailed)
}
