//! One cell, from its source to its verdict.
//!
//! A cell has two halves, so that the scheduler can queue the second behind a GPU: [`build`] makes
//! the code object with the cell's LLVM, and [`Built::execute`] hands it to the cell's ROCm.

mod cache;
mod comgr;
mod commands;
mod context;
mod device_libs;
mod environment;
mod evidence;
mod flags;
mod gpu;
mod halt;
mod health;
mod hip;
mod ir;
mod llvm;
mod mounts;
mod object;
mod options;
mod probe;
mod program;
mod source;
mod step;
mod toolbox;
mod unstartable;
mod user_command;
mod work;

use anyhow::{Context, Result};

pub use self::context::{REQUEST, RunContext};
use self::halt::{Flow, Halt};
pub use self::object::NAME as OBJECT;
pub use self::options::{Options, parse_seconds};
use self::work::Work;
use crate::axis::Axes;
use crate::device::Route;
use crate::matrix::Build;
use crate::results::{Cell, Outcome};

/// Whether a failure that is already known may stand in for running a build step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    First,
    Retry,
}

/// A cell whose first half is over, well or badly.
pub struct Built<'a> {
    work: Work<'a>,
    route: Flow<Route>,
}

pub fn build<'a>(context: &'a RunContext, axes: &Axes, attempt: Attempt) -> Result<Built<'a>> {
    let mut work = Work::new(context, axes, attempt == Attempt::Retry)?;
    let route = match context.devices.route(&work.gpu) {
        Route::Absent(reason) => Err(Halt::verdict(Outcome::Skip, None, reason)),
        Route::Unusable(reason) => Err(Halt::verdict(Outcome::Error, None, reason)),
        route => make_object(&mut work).map(|()| route),
    };
    Ok(Built { work, route })
}

fn make_object(work: &mut Work<'_>) -> Flow<()> {
    let kernel = work.kernel;
    if let Some(setup) = &kernel.setup {
        commands::set_up(work, setup)?;
    }
    let object = match &kernel.build {
        Some(Build::Source(source)) => source::build(work, source)?,
        Some(Build::Command(command)) => commands::compile(work, command)?,
        Some(Build::Object(file)) => {
            work.context.cache.artifact(file).context("cannot read the code object")?
        }
        None => return Ok(()),
    };
    object::keep(work, object)
}

impl Built<'_> {
    /// The GPUs, by node, of which this cell will wait for one.
    pub fn awaited_gpus(&self) -> Option<&[u32]> {
        match &self.route {
            Ok(Route::Hardware(nodes)) => Some(nodes),
            _ => None,
        }
    }

    /// A failed cell is a result. `Err` means an interruption, or output that cannot be written.
    pub fn execute(self) -> Result<Cell> {
        let Self { mut work, route } = self;
        let flow = route.and_then(|route| match (route, &work.kernel.run) {
            (Route::NoDevice(reason), _) => {
                Err(Halt::verdict(Outcome::Partial, work.cell.stage, reason))
            }
            (_, Some(command)) => program::run(&mut work, command),
            (_, None) => probe::run(&mut work),
        });
        work.finish(flow)
    }
}
