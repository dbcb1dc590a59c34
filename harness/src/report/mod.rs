//! Results as people and other programs read them. Nothing here starts a process or opens a file.

pub mod advice;
mod causes;
pub mod csv;
mod grid;
mod history;
pub mod junit;
pub mod markdown;
mod merged;
mod overview;
pub mod page;
pub mod redact;
mod terminal;

use anyhow::Result;
pub use merged::Report;
pub use overview::gap;
pub use terminal::{changes, summary};

use crate::results::Results;

/// The page for these runs, fit to be published.
pub fn html(runs: &[Results], baseline: Option<&Results>) -> Result<String> {
    let (mut runs, mut baseline) = (runs.to_vec(), baseline.cloned());
    runs.iter_mut().chain(&mut baseline).for_each(redact::redact);
    page::render(&Report::new(runs, baseline.as_ref()))
}
