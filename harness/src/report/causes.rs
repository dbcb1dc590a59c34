//! The cells that did not pass, grouped by their cause.

use std::borrow::Cow;
use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::prose;
use super::scope::Scopes;
use crate::axis::Axis;
use crate::diagnose;
use crate::results::merged_cell::CellResults;
use crate::results::{Cause, Cell, Outcome, Stage};
use crate::util::text::counted;

pub const EXAMPLES_SHOWN: usize = 3;
/// The group of the cells that stopped early. Each of its examples is a reason of its own, so it
/// has more of them.
pub const PARTIAL: &str = "partial";
pub const PARTIAL_EXAMPLES_SHOWN: usize = 12;
const UNEXPLAINED: &str = "no-known-cause";
const HARNESS_ERROR: &str = "harness-error";

/// The cells that have one cause.
#[derive(Serialize)]
pub struct CauseGroup<'a> {
    pub id: &'a str,
    count: usize,
    /// Such as `ROCm 6.0, 6.1 · LLVM 22`.
    scope: String,
    /// One cause can call for several fixes. The commonest come first.
    examples: Vec<CauseExample<'a>>,
    /// How many cells the examples leave out.
    unlisted: usize,
}

/// One cell, standing for those that have the same [`ExampleKey`].
#[derive(Serialize)]
struct CauseExample<'a> {
    /// Such as `ROCm 6.0, LLVM 22, gfx900, math and 4 more`.
    name: String,
    count: usize,
    verdict: String,
    message: Option<Cow<'a, str>>,
    #[serde(flatten)]
    explanation: Explanation<'a>,
}

/// Cells share an example if they have the same fix or, with no known cause, the same result.
#[derive(PartialEq, Eq, Hash)]
pub enum ExampleKey<'a> {
    Fix(&'a str),
    Result(Outcome, Option<Stage>, Option<&'a str>),
    /// The reader must learn each kernel that the virtual GPU cannot run.
    Partial {
        kernel: &'a str,
        message: Option<&'a str>,
    },
}

/// What an example says of its cell's causes.
#[derive(Serialize)]
pub struct Explanation<'a> {
    summary: Option<&'a str>,
    /// Each has a label: `Fix`, `Tried` or `Also`.
    notes: Vec<(&'static str, String)>,
}

impl CauseGroup<'_> {
    /// Such as `6 cells (LLVM 22)`.
    pub fn size_and_scope(&self) -> String {
        let cells = counted(self.count, "cell");
        if self.scope.is_empty() { cells } else { format!("{cells} ({})", self.scope) }
    }

    /// For plain text: each example, and the lines that go beneath it.
    pub fn outline(&self) -> Vec<(String, Vec<String>)> {
        let mut items = Vec::new();
        for CauseExample { name, verdict, message, explanation, .. } in &self.examples {
            let what = explanation.summary.or(message.as_deref()).unwrap_or(verdict);
            let notes = explanation.notes.iter().map(|(label, text)| format!("{label}: {text}"));
            items.push((format!("{name}: {what}"), notes.collect()));
        }
        if self.unlisted > 0 {
            items.push((format!("and {} more", self.unlisted), Vec::new()));
        }
        items
    }
}

/// The group in which a cell belongs, unless it passed or was skipped.
pub fn group_id(cell: &Cell) -> Option<&str> {
    let fallback = match cell.outcome {
        Outcome::Pass | Outcome::Skip => return None,
        Outcome::Partial => return Some(PARTIAL),
        Outcome::Error => HARNESS_ERROR,
        Outcome::Fail | Outcome::Crash | Outcome::Timeout | Outcome::Flaky => UNEXPLAINED,
    };
    Some(cell.cause.as_ref().map_or(fallback, |cause| &cause.id))
}

/// The largest group comes first, but the partial cells come last.
pub fn groups<'a>(merged_cells: &[CellResults<'a>]) -> Vec<CauseGroup<'a>> {
    let scopes = Scopes::of(merged_cells);
    let by_id =
        merged_cells.iter().filter_map(|&CellResults { cell, .. }| Some((group_id(cell)?, cell)));
    let groups = by_id.into_group_map().into_iter().map(|(id, cells)| {
        let limit = if id == PARTIAL { PARTIAL_EXAMPLES_SHOWN } else { EXAMPLES_SHOWN };
        let examples = examples(&cells, limit);
        let count = cells.len();
        let unlisted = count - examples.iter().map(|example| example.count).sum::<usize>();
        CauseGroup { id, count, scope: scopes.describe(cells.iter().copied()), examples, unlisted }
    });
    groups.sorted_by_key(|group| (group.id == PARTIAL, Reverse(group.count), group.id)).collect()
}

fn examples<'a>(cells: &[&'a Cell], limit: usize) -> Vec<CauseExample<'a>> {
    let alike = cells.iter().copied().into_group_map_by(|cell| ExampleKey::of(cell)).into_values();
    let commonest = alike.sorted_by_key(|cells| (Reverse(cells.len()), &cells[0].id));
    commonest.take(limit).map(|cells| example(cells[0], cells.len() - 1)).collect()
}

fn example(cell: &Cell, others: usize) -> CauseExample<'_> {
    CauseExample {
        name: match others {
            0 => cell.axes.to_string(),
            _ => format!("{} and {others} more", cell.axes),
        },
        count: others + 1,
        verdict: cell.summary().to_string(),
        message: prose::message_of(cell),
        explanation: Explanation::of(cell),
    }
}

impl<'a> ExampleKey<'a> {
    pub fn of(cell: &'a Cell) -> Self {
        let message = cell.message.as_deref();
        match (cell.outcome, &cell.cause) {
            (Outcome::Partial, _) => {
                Self::Partial { kernel: cell.axes.name(Axis::Kernel), message }
            }
            // Here it is the summary that says what to change.
            (_, Some(cause)) if cause.id == "argument-mismatch" => Self::Fix(&cause.summary),
            (_, Some(cause)) => Self::Fix(&cause.fix),
            (outcome, None) => Self::Result(outcome, cell.stage, message),
        }
    }
}

impl<'a> Explanation<'a> {
    pub fn of(cell: &'a Cell) -> Self {
        let mut notes = Vec::new();
        for (index, cause) in cell.cause.iter().chain(&cell.details.other_causes).enumerate() {
            if index > 0 {
                notes.push(("Also", format!("{}: {} {}", cause.id, cause.summary, cause.fix)));
            } else if !cause.fix.is_empty() {
                notes.push(("Fix", cause.fix.clone()));
            }
            if is_tried(cell, cause) {
                let passed =
                    cell.details.tried_fixes.iter().filter(|fix| fix.outcome == Outcome::Pass);
                notes.extend(passed.map(|fix| ("Tried", fix.summary.clone())));
            }
        }
        if let (None, Some(status)) = (&cell.cause, &cell.hsa_status) {
            notes.push((
                "Also",
                format!("`rocmatrix explain {:#x}` lists the suspects.", status.code),
            ));
        }
        // For an `error` the message is more useful, since it names the library or device at fault.
        let summary = cell.cause.as_ref().map(|cause| cause.summary.as_str());
        Self {
            summary: summary.filter(|text| !text.is_empty() && cell.outcome != Outcome::Error),
            notes,
        }
    }
}

/// Whether the cell's tried fixes belong beside this one of its causes.
pub fn is_tried(cell: &Cell, cause: &Cause) -> bool {
    if cell.details.tried_fixes.is_empty() {
        return false;
    }
    let mut causes = cell.cause.iter().chain(&cell.details.other_causes);
    let tried = causes.find(|cause| diagnose::can_try_fix(&cause.id, cell));
    tried.or(cell.cause.as_ref()).is_some_and(|tried| tried.id == cause.id)
}
