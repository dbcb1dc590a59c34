//! Runs many cells: in parallel, into a journal, and at last into the output folder.

pub mod gates;
mod journal;
mod output;
mod rerun;
mod resume;
mod run;
mod session;
mod workers;

pub use self::output::{PAGE, read_baseline};
pub use self::rerun::Rerun;
pub use self::run::{Executor, FinishedRun, RunRequest, run};
pub use self::session::{Session, SessionOptions};
