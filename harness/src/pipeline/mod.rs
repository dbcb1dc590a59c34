//! Runs one cell, in four parts:
//!
//! 1. `build` makes the code object with the cell's LLVM.
//! 2. `execute` hands it to the cell's ROCm on a GPU, and notes what happens.
//! 3. `verdict::classify` decides what that means.
//! 4. `record` turns all of it into the stored cell.
//!
//! A cell that did not work goes through them again if `reliance` finds that it used damaged files.
//!
//! The first part has a function of its own, so that the scheduler can queue the rest behind a GPU.

mod build;
mod cell_run;
mod command;
mod context;
mod environment;
mod execute;
mod hip_toolchain;
mod obstacles;
mod options;
mod record;
mod releases;
mod reliance;
pub mod sources;

use anyhow::Result;
use itertools::Itertools;

use self::build::BuildError;
use self::build::OBJECT;
pub use self::build::object_name;
use self::cell_run::CellRun;
pub use self::context::{REQUEST, RunContext};
pub use self::execute::run_in_foreground;
pub use self::obstacles::Obstacles;
pub use self::options::{ChecksFlag, PipelineOptions, parse_seconds};
use self::reliance::Trust;
use crate::axis::Axes;
use crate::device::Route;
use crate::results::Outcome;
use crate::util::interrupt;
use crate::verdict::attempts::Attempt;
use crate::verdict::{self, AttemptEnd, Observation};

/// A retry runs a build step again even if the cache holds its failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AttemptKind {
    First,
    Retry,
}

/// A cell whose build is over, whether or not it worked.
pub struct BuiltCell<'a> {
    run: CellRun<'a>,
    /// Where the cell will run, or how it has already ended.
    route: Result<Route, AttemptEnd>,
}

pub fn build<'a>(
    context: &'a RunContext,
    axes: &Axes,
    attempt: AttemptKind,
) -> Result<BuiltCell<'a>> {
    let mut run = CellRun::new(context, axes, attempt)?;
    let route = route_and_build(&mut run);
    Ok(BuiltCell { run, route })
}

fn route_and_build(run: &mut CellRun) -> Result<Route, AttemptEnd> {
    let route = match run.context.devices.route(&run.gpu, run.axes.linux()) {
        Route::Absent(reason) => return Err(AttemptEnd::GpuAbsent(reason)),
        Route::Unusable(reason) => return Err(AttemptEnd::HarnessError(reason)),
        route => route,
    };
    install_optional_releases(run)
        .map_err(|error| AttemptEnd::ReleaseAbsent(format!("{error:#}")))?;
    match (build::build(run), route) {
        (Err(BuildError::Failed(failure)), _) => Err(AttemptEnd::Failed(failure)),
        (Err(BuildError::Harness(error)), _) => Err(harness_error(&error)),
        (Ok(()), Route::NoDevice(reason)) => Err(AttemptEnd::OnlyBuilt(reason)),
        (Ok(()), route) => Ok(route),
    }
}

fn install_optional_releases(run: &CellRun) -> Result<()> {
    let RunContext { plan, releases, .. } = run.context;
    let needs = plan.needs_of(&run.axes).into_iter().sorted();
    needs.filter(|need| plan.is_optional(need)).try_for_each(|need| releases.install(&need))
}

impl BuiltCell<'_> {
    /// The nodes of the real GPUs that can run this cell. It will wait until one of them is free.
    pub fn awaited_gpus(&self) -> Option<&[u32]> {
        match &self.route {
            Ok(Route::Hardware(nodes)) => Some(nodes),
            _ => None,
        }
    }

    /// Only a kernel with `suite` can pick its tests. Any other program runs whole.
    pub fn with_only_tests(mut self, names: Option<Vec<String>>) -> Self {
        self.run.only_tests = names;
        self
    }

    /// A failed cell is a result. `Err` means an interruption, or output that cannot be written.
    pub fn finish(self) -> Result<Attempt> {
        let Self { mut run, route } = self;
        let only_tests = run.only_tests.clone();
        let executed =
            route.and_then(|_| execute::execute(&mut run).map_err(|error| harness_error(&error)));
        let mut observation =
            executed.unwrap_or_else(|ending| Observation::new(ending, run.last_completed));
        // Each process of a suite reports a place anew.
        observation.findings = (run.used.findings.drain(..))
            .unique_by(|finding| (finding.title(), finding.place.clone()))
            .sorted_by_key(|finding| finding.is_warning)
            .collect();
        let mut verdict = verdict::classify(&observation);
        if verdict.outcome.is_failure() || observation.ending.is_trouble() {
            interrupt::check()?;
            match run.reliance.check(run.context) {
                Ok(Trust::Sound) => {}
                Ok(Trust::Outdated) => {
                    let again = build(run.context, &run.axes, run.attempt)?;
                    return again.with_only_tests(only_tests).finish();
                }
                Err(error) => {
                    observation = Observation::new(harness_error(&error), run.last_completed);
                    verdict = verdict::classify(&observation);
                }
            }
        }
        if verdict.outcome != Outcome::Pass {
            // The interruption may be what stopped the cell, so it is left for `--resume`.
            interrupt::check()?;
        }
        let tests = observation.tests.as_ref();
        let is_decided_by_tests = tests
            .is_some_and(|it| !it.failed_outside_tests && !it.records.is_empty())
            && observation.failed_check().is_none();
        Ok(Attempt { cell: record::record(run, observation, verdict)?, is_decided_by_tests })
    }
}

fn harness_error(error: &anyhow::Error) -> AttemptEnd {
    AttemptEnd::HarnessError(format!("{error:#}"))
}
