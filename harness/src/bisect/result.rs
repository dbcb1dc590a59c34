//! The result of a bisection, as `--format json` prints it.

use itertools::Itertools;
use serde::Serialize;
use strum::Display;

use super::objects::ObjectDifference;
use super::search::BisectSide;
use crate::axis::Axes;
use crate::results::{Cause, CellSummary};
use crate::util::text::escape;

#[derive(Debug, Clone, Serialize)]
pub struct BisectResult {
    /// What was varied: an axis's name, or `commit`.
    pub over: String,
    /// The cell at the bad end.
    pub cell: Axes,
    /// The one test that each trial was judged by.
    pub test: Option<String>,
    /// The two sides of the boundary. Both are null if there is a `problem`.
    pub good: Option<String>,
    pub bad: Option<String>,
    /// The values between them that were neither good nor bad.
    pub untested: Vec<String>,
    /// Why there is no boundary.
    pub problem: Option<String>,
    /// Every boundary that was seen, from the good end on. Only a scan can see several.
    pub transitions: Vec<Transition>,
    pub blame: Option<Blame>,
    /// The cause of the failure on the bad side.
    pub cause: Option<Cause>,
    /// Null unless both sides produced a code object.
    pub object_differences: Option<Vec<ObjectDifference>>,
    /// The trials, in the order in which they ran.
    pub steps: Vec<TrialSummary>,
    /// The command line that repeats the bisection.
    pub command: String,
}

impl BisectResult {
    pub fn new(over: String, cell: &Axes) -> Self {
        let words = std::env::args_os().skip(1).map(|word| escape::shell(&word.to_string_lossy()));
        Self {
            over,
            cell: cell.clone(),
            test: None,
            good: None,
            bad: None,
            untested: Vec::new(),
            problem: None,
            transitions: Vec::new(),
            blame: None,
            cause: None,
            object_differences: None,
            steps: Vec::new(),
            command: format!("rocmatrix {}", words.format(" ")),
        }
    }
}

/// A good value and a bad one, with only untested values between them.
#[derive(Debug, Clone, Serialize)]
pub struct Transition {
    pub good: String,
    pub bad: String,
    pub untested: Vec<String>,
    /// Whether the bad side is the older one, so that the change is a fix.
    pub is_fix: bool,
}

/// Which components of a release cause the failure.
#[derive(Debug, Clone, Serialize)]
pub struct Blame {
    /// Among `runtime`, `device_libs`, `compiler` and `lld`. Empty if the swaps gave no answer.
    pub parts: Vec<&'static str>,
    pub summary: String,
}

/// Why a trial was run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TrialRole {
    /// To check `--good` or `--bad`.
    End,
    /// To narrow the range.
    Search,
    /// To find the component to blame.
    Swap,
}

/// One row in the table of trials.
#[derive(Debug, Clone, Serialize)]
pub struct TrialSummary {
    pub role: TrialRole,
    pub value: String,
    /// A commit's subject.
    pub title: Option<String>,
    pub verdict: BisectSide,
    #[serde(flatten)]
    pub result: CellSummary,
    pub message: Option<String>,
}
