//! Runs a built cell on its GPU, and gathers the facts from which its verdict is decided.

mod foreground;
mod gpu;
mod health;
mod junit;
mod launch;
mod probe;
mod program;
mod suite;

use anyhow::Result;

pub use self::foreground::run_in_foreground;
pub use self::health::KnownGoodRuntimes;
use self::program::Program;
use super::cell_run::CellRun;
use crate::verdict::Observation;

/// `Err` means that the harness could not do its part.
pub fn execute(run: &mut CellRun) -> Result<Observation> {
    let Some(command) = &run.kernel.run else { return probe::execute(run) };
    let program = Program::new(run, command)?;
    match run.kernel.suite {
        Some(kind) => suite::execute(run, program, kind.framework()),
        None => junit::execute(run, program),
    }
}
