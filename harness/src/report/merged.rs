//! What every format starts from: the merged results, what changed, and their history.

use super::history::History;
use crate::results::diff::{self, Diff};
use crate::results::{Results, merge};

pub struct Report {
    pub results: Results,
    /// Against the baseline or, without one, the last night against those before it.
    pub(super) diff: Option<Diff>,
    has_baseline: bool,
    pub(super) history: History,
}

impl Report {
    pub fn new(runs: Vec<Results>, baseline: Option<&Results>) -> Self {
        let run = merge::describe(&runs);
        let mut nights = merge::nights(runs);
        let history = History::of(&nights);
        let mut diff = None;
        if let Some(latest) = nights.pop() {
            if !nights.is_empty() {
                nights = vec![merge(nights)];
            }
            diff = baseline.or(nights.first()).map(|old| diff::between(old, &latest));
            nights.push(latest);
        }
        let results = Results { run, ..merge(nights) };
        Self { results, diff, has_baseline: baseline.is_some(), history }
    }

    /// What `diff` was taken against, to follow "since".
    pub(super) fn compared_with(&self) -> &'static str {
        if self.has_baseline { "the baseline" } else { "the run before" }
    }
}
