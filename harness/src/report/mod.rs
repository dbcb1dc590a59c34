//! Results as people and other programs read them. Nothing here starts a process or opens a file.

pub mod advice;
mod causes;
pub mod csv;
mod grid;
mod history;
pub mod junit;
pub mod markdown;
mod overview;
pub mod page;
pub mod redact;
mod scope;
mod terminal;
mod test_list;

use anyhow::Result;

use self::history::NightlyHistory;
pub use self::overview::{incomplete_notice, unused_gpu_notice};
pub use self::terminal::{changes, summary};
use crate::results::diff::{self, Diff};
use crate::results::{Results, merge};

/// What every format starts from: the merged results, what changed, and their history.
pub struct Report {
    pub results: Results,
    /// Compares the last night with the baseline or, without one, with the nights before it.
    diff: Option<Diff>,
    has_baseline: bool,
    history: NightlyHistory,
}

impl Report {
    pub fn new(runs: Vec<Results>, baseline: Option<&Results>) -> Self {
        let run = merge::merged_run(&runs);
        let mut nights = merge::nights(runs);
        let history = NightlyHistory::of(&nights);
        let latest = nights.pop();
        let earlier = if nights.is_empty() { None } else { Some(merge(nights)) };
        let diff = match (baseline.or(earlier.as_ref()), &latest) {
            (Some(old), Some(latest)) => Some(diff::between(old, latest)),
            _ => None,
        };
        let results = Results { run, ..merge(earlier.into_iter().chain(latest).collect()) };
        Self { results, diff, has_baseline: baseline.is_some(), history }
    }

    /// The words that complete "What changed since".
    fn compared_with(&self) -> &'static str {
        if self.has_baseline { "the baseline" } else { "the run before" }
    }
}

/// The HTML page for these runs, redacted so that it can be published.
pub fn html(runs: &[Results], baseline: Option<&Results>) -> Result<String> {
    let mut runs = runs.to_vec();
    let mut baseline = baseline.cloned();
    runs.iter_mut().chain(&mut baseline).for_each(redact::redact);
    page::render(&Report::new(runs, baseline.as_ref()))
}
