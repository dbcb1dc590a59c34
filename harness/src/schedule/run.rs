//! A whole run: from the cells that are wanted to the files in the output folder.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use jiff::Timestamp;

use super::journal::{self, Journal};
use super::output::OutputFolder;
use super::rerun;
use super::resume::{self, RemainingWork};
use super::session::Session;
use super::workers::run_cells;
use crate::axis::Axes;
use crate::matrix::PlannedCell;
use crate::pipeline::{RunContext, sources};
use crate::report::LayoutFlags;
use crate::results::{self, Cell, FORMAT, Host, Results, Run};
use crate::util::exit::Interrupted;
use crate::util::{flags, progress};
use crate::{device, slurm};

pub struct RunRequest<'a> {
    /// The cells of this run, which may be only part of the plan.
    pub cells: Vec<PlannedCell>,
    /// What is already known of the run, such as its shard.
    pub run: Run,
    /// For a rerun in place, the results in the output folder. Their other cells are kept.
    pub results_to_update: Option<Results>,
    /// What the user asked for. A session that only submits cells to Slurm has no device itself.
    pub device: device::DeviceMode,
    pub resume: bool,
    pub try_fixes: bool,
    pub baseline: Option<&'a Results>,
    pub layout: LayoutFlags,
    pub executor: Executor,
}

pub enum Executor {
    Local,
    Slurm(slurm::JobOptions),
}

/// A run has results even if it stopped early, or they could not be written.
pub struct FinishedRun {
    pub results: Results,
    /// Why it stopped early, or why its results could not be written.
    pub error: Option<anyhow::Error>,
}

/// `Err` means that the run was refused, and nothing was written.
pub fn run(session: &Session, request: RunRequest) -> Result<FinishedRun> {
    let started = Timestamp::now();
    let clock = Instant::now();
    let context = &session.context;
    let journal_path = context.out.join(results::JOURNAL);
    let fingerprint = fingerprint(session, &request);

    // The run that is resumed may still be writing, so the folder is locked before it is read.
    let locked = if request.resume { Some(OutputFolder::open(&context.out)?) } else { None };
    let work = if request.resume {
        resume_from(context, &journal_path, &fingerprint, &request.cells)?
    } else {
        resume::remaining_work(&request.cells, Vec::new())
    };
    check_before_writing(session, &request.executor, &work.pending)?;
    let output = locked.map_or_else(|| OutputFolder::open(&context.out), Ok)?;
    let ids = || request.cells.iter().map(|cell| cell.axes.id()).collect();
    let rerun_ids = request.results_to_update.is_some().then(ids);
    let mut journal = Journal::start(&journal_path, &fingerprint, rerun_ids, &work.finished)?;

    let RemainingWork { finished, pending } = work;
    let mut finished = finished.into_iter().map(|cell| (cell.id.clone(), cell)).collect();
    let executed = execute(session, &request.executor, &pending, &mut journal, &mut finished);
    let (hosts, mut error) = match executed {
        Ok(hosts) => (hosts, None),
        Err(error) => (BTreeMap::new(), Some(error)),
    };
    let unfinished = pending.iter().map(Axes::id).filter(|id| !finished.contains_key(id)).collect();

    let mut cells = in_plan_order(&request.cells, finished, &session.options.runner);
    session.add_causes(&mut cells);
    if request.try_fixes && error.is_none() {
        error = session.try_fixes(&mut cells).err();
    }
    for cell in &mut cells {
        cell.details.unexpected = context.plan.contradiction(cell);
    }
    let run = Run {
        complete: error.is_none() && cells.len() == request.cells.len(),
        unfinished,
        started: Some(started),
        seconds: Some(clock.elapsed().as_millis() as f64 / 1e3),
        version: Some(env!("CARGO_PKG_VERSION").into()),
        hosts: if hosts.is_empty() { this_host(session) } else { hosts },
        ..request.run
    };
    let mut results = Results { format: FORMAT, run, cells };
    if let Some(earlier) = request.results_to_update {
        results = rerun::updated(earlier, results);
    }
    if let Err(write_error) = output.write(&results, request.baseline, request.layout) {
        // A full disk stops both the run and the writing, and the first error explains it better.
        error = error.filter(|error| !error.is::<Interrupted>()).or(Some(write_error));
    }
    Ok(FinishedRun { results, error })
}

fn fingerprint(session: &Session, request: &RunRequest) -> String {
    let context = &session.context;
    let kernels = context.plan.kernels.values();
    let inputs: Vec<_> = kernels.map(|kernel| context.input_digests(kernel)).collect();
    let mut device = flags::value_name(request.device);
    device.extend(context.options.checks.fewer_than_all().map(|checks| format!(" {checks}")));
    resume::fingerprint(&context.plan, &request.cells, &inputs, &device)
}

fn resume_from(
    context: &RunContext,
    journal: &Path,
    fingerprint: &str,
    cells: &[PlannedCell],
) -> Result<RemainingWork> {
    let Some(mut recorded) = journal::read_for_resuming(journal, fingerprint)? else {
        let journal = journal.display();
        progress::note(format_args!("There is no {journal} to resume from; starting afresh"));
        return Ok(resume::remaining_work(cells, Vec::new()));
    };
    // Only the build shows which headers a kernel reads, so the fingerprint cannot cover them.
    recorded.retain(|cell| sources::are_unchanged(context, cell));
    let work = resume::remaining_work(cells, recorded);
    progress::note(format_args!("Resuming; cells already finished: {}", work.finished.len()));
    Ok(work)
}

/// Bad input must leave the output folder as it was, so all that can refuse the run comes first.
fn check_before_writing(session: &Session, executor: &Executor, pending: &[Axes]) -> Result<()> {
    match executor {
        Executor::Local => {
            session.context.releases.resolve(&session.needs(pending).into_iter().collect())
        }
        Executor::Slurm(_) => slurm::check(&session.context.plan, pending),
    }
}

/// Adds each cell to the journal and to `finished` as it ends. Returns the machines that ran them.
fn execute(
    session: &Session,
    executor: &Executor,
    pending: &[Axes],
    journal: &mut Journal,
    finished: &mut HashMap<String, Cell>,
) -> Result<BTreeMap<String, Host>> {
    let bar = progress::count_bar("Cells", pending.len());
    let collect = |cell: Cell| {
        bar.inc(1);
        let line = format!("{} {}", cell.id, cell.summary());
        progress::note_without_bars(format_args!("[{}/{}] {line}", bar.position(), pending.len()));
        bar.set_message(line);
        // The cell is kept even if the journal cannot take it.
        let written = journal.add(&cell);
        finished.insert(cell.id.clone(), cell);
        written
    };
    match executor {
        Executor::Local => run_cells(session, pending, collect).map(|()| this_host(session)),
        Executor::Slurm(options) => {
            let context = &session.context;
            slurm::run(&context.plan, pending, options, &context.out, collect)
        }
    }
}

fn in_plan_order(
    planned: &[PlannedCell],
    mut finished: HashMap<String, Cell>,
    runner: &str,
) -> Vec<Cell> {
    let mut cells = Vec::with_capacity(planned.len());
    for PlannedCell { axes, excluded, included } in planned {
        if let Some(reason) = excluded {
            let mut cell = Cell::skipped(axes.clone(), reason);
            cell.runner = runner.to_owned();
            cell.details.excluded = true;
            cells.push(cell);
        } else if let Some(mut cell) = finished.remove(&axes.id()) {
            cell.details.included = *included;
            cells.push(cell);
        }
    }
    cells
}

fn this_host(session: &Session) -> BTreeMap<String, Host> {
    [(session.options.runner.clone(), session.context.devices.host())].into()
}
