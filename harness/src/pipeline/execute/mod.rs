//! Runs a built cell on its GPU, and gathers the facts from which its verdict is decided.

mod foreground;
mod gpu;
mod health;
mod probe;
mod program;

use anyhow::Result;

pub use self::foreground::run_in_foreground;
pub use self::health::KnownGoodRuntimes;
use super::cell_run::CellRun;
use crate::verdict::Observation;

/// `Err` means that the harness could not do its part.
pub fn execute(run: &mut CellRun) -> Result<Observation> {
    match &run.kernel.run {
        Some(command) => program::execute(run, command),
        None => probe::execute(run),
    }
}
