//! The answer of a bisection, as `--format json` prints it.

use itertools::Itertools;
use serde::Serialize;

use super::objects::Difference;
use super::search::Verdict;
use crate::axis::Axes;
use crate::results::{Brief, Cause, Cell};
use crate::util::text::escape;

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    /// An axis, or `commit`.
    pub over: String,
    /// The cell at the bad end.
    pub cell: Axes,
    /// The two sides of the boundary. Both are null if there is a `problem`.
    pub good: Option<String>,
    pub bad: Option<String>,
    /// What lies between them and gave no answer.
    pub untested: Vec<String>,
    /// Why there is no boundary.
    pub problem: Option<String>,
    /// Every boundary that was seen, from the good end on. Only a scan can see several.
    pub transitions: Vec<Span>,
    pub blame: Option<Blame>,
    /// That of the failure on the bad side.
    pub cause: Option<Cause>,
    /// Null unless both sides produced a code object.
    pub object_differences: Option<Vec<Difference>>,
    /// In the order in which they were taken.
    pub steps: Vec<Step>,
    /// Repeats the bisection.
    pub command: String,
}

impl Finding {
    pub fn new(over: String, cell: &Axes) -> Self {
        let words = std::env::args_os().skip(1).map(|word| escape::shell(&word.to_string_lossy()));
        Self {
            over,
            cell: cell.clone(),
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

#[derive(Debug, Clone, Serialize)]
pub struct Span {
    pub good: String,
    pub bad: String,
    pub untested: Vec<String>,
    /// Whether the bad side is the older one, so that the change is a fix.
    pub is_fix: bool,
}

/// Which part of a release makes the difference.
#[derive(Debug, Clone, Serialize)]
pub struct Blame {
    /// Among `runtime`, `device_libs`, `compiler` and `lld`. Empty if the swaps gave no answer.
    pub parts: Vec<&'static str>,
    pub summary: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    End,
    Search,
    Swap,
}

#[derive(Debug, Clone, Serialize)]
pub struct Step {
    pub role: Role,
    pub value: String,
    /// A commit's subject.
    pub title: Option<String>,
    pub verdict: Verdict,
    #[serde(flatten)]
    pub result: Brief,
    pub message: Option<String>,
}

impl Step {
    pub fn new(
        role: Role,
        value: &str,
        title: Option<String>,
        verdict: Verdict,
        cell: &Cell,
    ) -> Self {
        let (result, message) = (cell.brief(), cell.message.clone());
        Self { role, value: value.into(), title, verdict, result, message }
    }
}
