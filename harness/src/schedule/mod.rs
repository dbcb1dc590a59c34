//! Many cells: in parallel, with retries, into a journal, and at last into the output folder.

mod execute;
pub mod gates;
mod journal;
mod output;
mod rerun;
mod run;
mod session;

pub use self::output::{PAGE, read_baseline};
pub use self::rerun::Rerun;
pub use self::run::{Executor, Request, run};
pub use self::session::{Options, Session};
