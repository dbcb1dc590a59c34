//! A plan made ready to run, and the running of a single cell of it.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::{fs, thread};

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;
use itertools::Itertools;
use rayon::prelude::*;

use crate::axis::{Axes, Axis};
use crate::device::Route;
use crate::diagnose;
use crate::matrix::Plan;
use crate::pipeline::{self, AttemptKind, BuiltCell, RunContext};
use crate::release::{Need, Part};
use crate::results::{Cell, Outcome};
use crate::store::Store;
use crate::verdict::attempts;

#[derive(Debug, Clone, clap::Args)]
#[group(id = "schedule-options")]
pub struct Options {
    #[command(flatten)]
    pub pipeline: pipeline::PipelineOptions,
    /// How many cells to work on at once [default: the number of CPUs]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
    /// Further attempts at a cell that fails
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub retries: u16,
    /// Names this machine in the results
    #[arg(long, value_name = "LABEL", default_value = "local", value_parser = NonEmptyStringValueParser::new())]
    pub runner: String,
}

pub struct Session {
    pub context: RunContext,
    pub options: Options,
}

impl Session {
    /// Nothing is written to `out` until a cell runs.
    pub fn open(plan: Plan, store: Store, options: &Options, out: &Path) -> Result<Self> {
        let context = RunContext::open(plan, store, &options.pipeline, out)?;
        Ok(Self { context, options: options.clone() })
    }

    /// Runs a cell that need not be in the plan, installing what it needs, and gives its causes.
    pub fn run_cell(&self, axes: &Axes) -> Result<Cell> {
        let mut cell = [self.finish(self.start(axes)?)?];
        self.explain(&mut cell);
        let [cell] = cell;
        Ok(cell)
    }

    /// Gives each failed cell its causes.
    pub fn explain(&self, cells: &mut [Cell]) {
        diagnose::annotate(cells, |cell| {
            fs::read(self.context.out.join(&cell.details.object.as_ref()?.file)).ok()
        });
    }

    /// Runs the variants of each failed cell that its causes suggest.
    pub fn try_fixes(&self, cells: &mut [Cell]) -> Result<()> {
        let failed = cells.iter_mut().filter(|cell| cell.outcome.is_failure());
        pool(self.jobs())?.install(|| {
            failed.par_bridge().try_for_each(|cell| {
                cell.details.tried_fixes =
                    diagnose::try_fixes(cell, |axes| self.run_variant(&cell.axes, axes))?;
                Ok(())
            })
        })
    }

    /// A prebuilt object, or a command that ignores the changed axis, would only be tried again.
    fn run_variant(&self, original: &Axes, variant: &Axes) -> Result<Cell> {
        let kernel = self.context.plan.kernel_of(original);
        let mut changed = Axis::all().filter(|&it| original.get(it) != variant.get(it));
        match changed.all(|axis| kernel.follows(axis)) {
            true => self.run_cell(variant),
            false => Ok(Cell::new(variant.clone(), Outcome::Skip)),
        }
    }

    /// What these cells will use, in the order in which they will ask for it.
    pub(super) fn needs(&self, cells: &[Axes]) -> Vec<Need> {
        let mut routes = HashMap::new();
        let needs_of = |axes: &Axes| {
            let route = || axes.gpu().map(|gpu| self.context.devices.route(gpu));
            let mut needs = self.context.plan.needs_of(axes);
            match routes.entry(axes.value(Axis::Gpu).clone()).or_insert_with(route) {
                Some(Route::Shared | Route::Hardware(_)) => {}
                Some(Route::NoDevice(_)) => {
                    needs.retain(|need| !matches!(need.part, Part::Runtime | Part::Hip));
                }
                Some(Route::Absent(_) | Route::Unusable(_)) | None => needs.clear(),
            }
            needs
        };
        cells.iter().flat_map(needs_of).unique().collect()
    }

    pub(super) fn jobs(&self) -> usize {
        let cpus = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.options.jobs.map_or_else(cpus, usize::from)
    }

    pub(super) fn start(&self, axes: &Axes) -> Result<BuiltCell<'_>> {
        pipeline::build(&self.context, axes, AttemptKind::First)
    }

    pub(super) fn finish(&self, built: BuiltCell) -> Result<Cell> {
        let first = built.finish()?;
        let axes = first.axes.clone();
        let again = || pipeline::build(&self.context, &axes, AttemptKind::Retry)?.finish();
        let mut cell = attempts::with_retries(first, self.options.retries, again)?;
        cell.runner.clone_from(&self.options.runner);
        Ok(cell)
    }
}

/// A pool of our own, since rattler unpacks on the global one.
pub(super) fn pool(threads: usize) -> Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().context("cannot start threads")
}
