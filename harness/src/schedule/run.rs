//! A whole run: from the cells that are wanted to the files in the output folder.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::PossibleValue;
use jiff::Timestamp;

use super::execute::run_cells;
use super::journal::{self, Journal};
use super::output::Output;
use super::rerun;
use super::session::Session;
use crate::axis::Axes;
use crate::matrix::PlannedCell;
use crate::results::{self, Cell, FORMAT, Host, Outcome, Results, Run};
use crate::util::exit::Interrupted;
use crate::util::{digest, progress};
use crate::{device, slurm};

pub struct Request<'a> {
    /// The cells of this run, which may be only part of the plan.
    pub cells: Vec<PlannedCell>,
    /// What is already known of the run, such as its shard.
    pub run: Run,
    /// Earlier results in the output folder, which stand where this run has no new one.
    pub standing: Option<Results>,
    /// As the user asked for it, which a session that only submits cells does not know.
    pub device: device::Mode,
    pub resume: bool,
    pub try_fixes: bool,
    pub baseline: Option<&'a Results>,
    pub executor: Executor,
}

pub enum Executor {
    Local,
    /// With the flags that each job's `run` is given.
    Slurm(Vec<OsString>),
}

/// There are results even if the run was cut short or they could not be written. The second value
/// then says why.
pub fn run(session: &Session, request: Request) -> Result<(Results, Option<anyhow::Error>)> {
    let (started, clock) = (Timestamp::now(), Instant::now());
    let context = &session.context;
    let journal_path = context.out.join(results::JOURNAL);
    let fingerprint = fingerprint(session, &request);

    // The run that is resumed may still be writing its journal.
    let held = request.resume.then(|| Output::open(&context.out)).transpose()?;
    // Whatever can refuse the run comes before anything is written.
    let earlier = if request.resume { resumed(&journal_path, &fingerprint)? } else { Vec::new() };
    let mut finished: HashMap<_, _> =
        earlier.iter().map(|cell| (cell.id.clone(), cell.clone())).collect();
    let running = request.cells.iter().filter(|cell| cell.excluded.is_none());
    let pending: Vec<Axes> = running
        .map(|cell| cell.axes.clone())
        .filter(|axes| !finished.contains_key(&axes.id()))
        .collect();
    match request.executor {
        Executor::Local => {
            context.releases.resolve(&session.needs(&pending).into_iter().collect())?
        }
        Executor::Slurm(_) => slurm::check(&context.plan, &pending)?,
    }
    let output = held.map_or_else(|| Output::open(&context.out), Ok)?;
    let ids = || request.cells.iter().map(|cell| cell.axes.id()).collect();
    let rerun = request.standing.is_some().then(ids);
    let mut journal = Journal::start(&journal_path, &fingerprint, rerun, &earlier)?;

    let bar = progress::count_bar("Cells", pending.len());
    let collect = |cell: Cell| {
        bar.inc(1);
        let line = format!("{} {}", cell.id, cell.brief());
        progress::note_without_bars(format_args!("[{}/{}] {line}", bar.position(), pending.len()));
        bar.set_message(line);
        let added = journal.add(&cell);
        finished.insert(cell.id.clone(), cell);
        added
    };
    let (hosts, mut cut_short) = match execute(session, request.executor, &pending, collect) {
        Ok(hosts) => (hosts, None),
        Err(error) => (BTreeMap::new(), Some(error)),
    };
    drop(bar);

    let unfinished = pending.iter().map(Axes::id).filter(|id| !finished.contains_key(id)).collect();
    let in_plan_order = |planned: &PlannedCell| match &planned.excluded {
        Some(reason) => Some(excluded(session, &planned.axes, reason)),
        None => {
            let mut cell = finished.remove(&planned.axes.id())?;
            cell.details.included = planned.included;
            Some(cell)
        }
    };
    let mut cells: Vec<Cell> = request.cells.iter().filter_map(in_plan_order).collect();
    session.explain(&mut cells);
    if request.try_fixes && cut_short.is_none() {
        cut_short = session.try_fixes(&mut cells).err();
    }
    for cell in &mut cells {
        cell.details.unexpected = context.plan.contradiction(cell);
    }
    let run = Run {
        complete: cut_short.is_none() && cells.len() == request.cells.len(),
        unfinished,
        started: Some(started),
        seconds: Some(clock.elapsed().as_millis() as f64 / 1e3),
        version: Some(env!("CARGO_PKG_VERSION").into()),
        hosts: if hosts.is_empty() { this_host(session) } else { hosts },
        ..request.run
    };
    let mut results = Results { format: FORMAT, run, cells };
    if let Some(standing) = request.standing {
        results = rerun::updated(standing, results);
    }
    let trouble = match (output.write(&results, request.baseline), cut_short) {
        (Ok(()), cut_short) => cut_short,
        // A full disk stops the run and the report alike, and the first says it best.
        (Err(_), Some(cause)) if !cause.is::<Interrupted>() => Some(cause),
        (Err(error), _) => Some(error),
    };
    Ok((results, trouble))
}

fn execute(
    session: &Session,
    executor: Executor,
    pending: &[Axes],
    collect: impl FnMut(Cell) -> Result<()>,
) -> Result<BTreeMap<String, Host>> {
    match executor {
        Executor::Local => run_cells(session, pending, collect).map(|()| this_host(session)),
        Executor::Slurm(flags) => {
            let (context, runner) = (&session.context, &session.options.runner);
            slurm::run(&context.plan, pending, flags, runner, &context.out, collect)
        }
    }
}

fn this_host(session: &Session) -> BTreeMap<String, Host> {
    [(session.options.runner.clone(), session.context.devices.host())].into()
}

/// An `error` says nothing about its cell, so that cell is still missing.
fn resumed(journal: &Path, fingerprint: &str) -> Result<Vec<Cell>> {
    let Some(mut cells) = journal::resume(journal, fingerprint)? else {
        progress::note(format_args!(
            "There is no {} to resume from; starting afresh",
            journal.display()
        ));
        return Ok(Vec::new());
    };
    cells.retain(|cell| cell.outcome != Outcome::Error);
    progress::note(format_args!("Resuming; cells already finished: {}", cells.len()));
    Ok(cells)
}

/// What must be the same for two halves of a run to make a whole. Journals store it, so it is made
/// only of what the user wrote, and must come out the same in every later release.
fn fingerprint(session: &Session, Request { cells, device, .. }: &Request) -> String {
    let plan = &session.context.plan;
    let cells: Vec<_> =
        cells.iter().map(|cell| (cell.axes.id(), cell.excluded.is_some())).collect();
    let sources = plan.kernels.values().map(|kernel| session.context.input_digests(kernel));
    let sources: Vec<_> = sources.collect();
    let device = device.to_possible_value();
    let device = device.as_ref().map(PossibleValue::get_name);
    digest::key(&(cells, sources, &plan.definitions_digest, &plan.env, device))
}

fn excluded(session: &Session, axes: &Axes, reason: &str) -> Cell {
    let mut cell = Cell::new(axes.clone(), Outcome::Skip);
    cell.message = Some(reason.to_owned());
    cell.runner.clone_from(&session.options.runner);
    cell.details.excluded = true;
    cell
}
