//! Runs single cells of a plan, with their retries, causes and tried fixes.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, slice, thread};

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;
use itertools::Itertools;
use rayon::prelude::*;

use crate::axis::{Axes, Axis, ReleaseKind};
use crate::device::Route;
use crate::diagnose::{self, BuildChoices};
use crate::matrix::Plan;
use crate::pipeline::{self, AttemptKind, BuiltCell, RunContext};
use crate::release::{self, NeededPart, Part};
use crate::results::Cell;
use crate::store::Store;
use crate::verdict::attempts;

#[derive(Debug, Clone, clap::Args)]
#[group(id = "schedule-options")]
pub struct SessionOptions {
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

impl SessionOptions {
    /// The arguments that give another process the same options.
    pub fn to_args(&self) -> Vec<String> {
        let Self { pipeline, jobs, retries, runner } = self;
        let mut args = pipeline.to_args();
        args.extend(jobs.map(|jobs| format!("--jobs={jobs}")));
        args.push(format!("--retries={retries}"));
        args.push(format!("--runner={runner}"));
        args
    }
}

/// A plan that is ready to run. `run`, `bisect` and `repro` all run their cells through one.
pub struct Session {
    pub context: RunContext,
    pub options: SessionOptions,
}

impl Session {
    /// Nothing is written to `out` until a cell runs.
    pub fn open(plan: Plan, store: Store, options: &SessionOptions, out: &Path) -> Result<Self> {
        let context = RunContext::open(plan, store, &options.pipeline, out)?;
        let session = Self { context, options: options.clone() };
        session.share_cpus(1);
        Ok(session)
    }

    /// Runs a cell that need not be in the plan, installing what it needs, and gives its causes.
    pub fn run_cell(&self, axes: &Axes) -> Result<Cell> {
        let mut cell = self.finish(self.build(axes)?)?;
        self.add_causes(slice::from_mut(&mut cell));
        Ok(cell)
    }

    pub fn add_causes(&self, cells: &mut [Cell]) {
        diagnose::annotate(cells, |cell| {
            fs::read(self.context.out.join(&cell.details.object.as_ref()?.file)).ok()
        });
    }

    /// Runs the variants of each failed cell that its causes suggest.
    pub fn try_fixes(&self, cells: &mut [Cell]) -> Result<()> {
        self.share_cpus(cells.iter().filter(|cell| cell.outcome.is_failure()).count());
        let failed = cells.iter_mut().filter(|cell| cell.outcome.is_failure());
        thread_pool(self.jobs())?.install(|| {
            failed.par_bridge().try_for_each(|cell| {
                let choices = || self.build_choices(&cell.axes);
                let run = |variant: &Axes| self.run_variant(&cell.axes, variant);
                cell.details.tried_fixes = diagnose::try_fixes(cell, choices, run)?;
                anyhow::Ok(())
            })
        })?;
        // The advice for a wrong result depends on what was tried.
        self.add_causes(cells);
        Ok(())
    }

    fn build_choices(&self, axes: &Axes) -> BuildChoices {
        let RunContext { plan, releases, .. } = &self.context;
        let kernel = plan.kernel_of(axes);
        let level = kernel.variables(axes).remove(Axis::Optimize.name());
        let uses_llvm =
            plan.needs_of(axes).iter().any(|need| matches!(need.part, Part::Llvm | Part::LlvmDev));
        let mut llvms = Vec::new();
        if uses_llvm && kernel.object_depends_on(Axis::Llvm) {
            let is_available =
                |name: &&String| releases.check_available(&Part::Llvm.of(name)).is_ok();
            let known = release::known(ReleaseKind::Llvm);
            llvms.extend(known.iter().filter(is_available).flat_map(|name| name.parse::<u32>()));
        }
        BuildChoices { level: level.filter(|_| kernel.object_depends_on(Axis::Optimize)), llvms }
    }

    /// A variant is skipped if it would build the same object, as with a prebuilt one or a command
    /// that ignores the changed axis.
    fn run_variant(&self, original: &Axes, variant: &Axes) -> Result<Cell> {
        let kernel = self.context.plan.kernel_of(original);
        let mut changed =
            Axis::built_in().filter(|&axis| original.value(axis) != variant.value(axis));
        if changed.all(|axis| kernel.object_depends_on(axis)) {
            self.run_cell(variant)
        } else {
            Ok(Cell::skipped(variant.clone(), "the kernel does not depend on the changed axis"))
        }
    }

    /// What these cells will use, in the order in which they will ask for it.
    pub(super) fn needs(&self, cells: &[Axes]) -> Vec<NeededPart> {
        let mut routes = HashMap::new();
        let needs_of = |axes: &Axes| {
            let route = || axes.gpu().map(|gpu| self.context.devices.route(gpu, axes.linux()));
            let mut needs = self.context.plan.needs_of(axes);
            let device = [Axis::Gpu, Axis::Driver].map(|axis| axes.value(axis).clone());
            match routes.entry(device).or_insert_with(route) {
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

    /// Divides `--jobs` among the cells that are still to finish. Those only get fewer, so the
    /// shares of the cells that run never add up to more.
    pub(super) fn share_cpus(&self, cells: usize) {
        self.context.cpus_per_cell.store((self.jobs() / cells.max(1)).max(1), Relaxed);
    }

    pub(super) fn build(&self, axes: &Axes) -> Result<BuiltCell<'_>> {
        pipeline::build(&self.context, axes, AttemptKind::First)
    }

    pub(super) fn finish(&self, built: BuiltCell) -> Result<Cell> {
        let first = built.finish()?;
        let axes = first.cell.axes.clone();
        let again = |tests| {
            pipeline::build(&self.context, &axes, AttemptKind::Retry)?
                .with_only_tests(tests)
                .finish()
        };
        let mut cell = attempts::with_retries(first, self.options.retries, again)?;
        cell.runner.clone_from(&self.options.runner);
        Ok(cell)
    }
}

/// rattler unpacks on rayon's global pool, so cells that wait for it must not fill that one.
pub(super) fn thread_pool(threads: usize) -> Result<rayon::ThreadPool> {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().context("cannot start threads")
}
