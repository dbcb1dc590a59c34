//! Finds the release or the commit at which the outcome of one cell changes.
//!
//! `along_axis` and `along_commits` each choose the values to try, and run the cell at one value.
//! Each such run is a trial. Both hand their trials to a `Bisection`, which classifies them, keeps
//! them in a `TrialLog` so that an interrupted search can continue, and builds the `BisectResult`.

mod along_axis;
mod along_commits;
mod bisection;
mod cell;
mod git;
mod markdown;
mod objects;
mod result;
mod rewrite;
mod search;
mod trial;
mod trial_log;

pub use self::along_axis::{SearchMethod, along_axis};
pub use self::along_commits::{RepoOptions, along_commits};
use crate::schedule;
use crate::store::Store;

/// What the user asked for, whether the search is along an axis or along commits.
pub struct BisectRequest {
    pub store: Store,
    pub options: schedule::SessionOptions,
    /// A release or revision at which the cell works, as the user typed it.
    pub good: String,
    /// One at which the cell fails.
    pub bad: String,
    /// Whether every failure counts as bad, and not only the one seen at the bad end.
    pub any_failure: bool,
    /// The one test of the cell to judge each trial by.
    pub test: Option<String>,
    /// Whether to discard the trials of an interrupted search.
    pub restart: bool,
}
