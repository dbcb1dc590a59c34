//! Failures grouped by their cause.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::scope::Scopes;
use crate::results::merged_cell::CellResults;
use crate::results::{Cell, Outcome};
use crate::util::text::counted;

const EXAMPLES_SHOWN: usize = 3;
const UNEXPLAINED: &str = "no-known-cause";
const HARNESS_ERROR: &str = "harness-error";

/// The cells that failed for one cause.
#[derive(Serialize)]
pub struct CauseGroup<'a> {
    pub id: &'a str,
    count: usize,
    /// Such as `ROCm 6.0, 6.1 · LLVM 22`. An axis is left out if the group has all of its names.
    scope: String,
    /// One cause can call for several fixes. The commonest come first.
    examples: Vec<CauseExample<'a>>,
    /// How many cells the examples leave out.
    unlisted: usize,
}

/// One cell, standing for those that have the same fix.
#[derive(Serialize)]
struct CauseExample<'a> {
    id: &'a str,
    /// Such as `ROCm 6.0, LLVM 22, gfx900, math and 4 more`.
    name: String,
    count: usize,
    verdict: String,
    summary: Option<&'a str>,
    message: Option<&'a str>,
    fix: Option<&'a str>,
    /// The other causes, each with its fix. With no known cause, the command that lists possible ones.
    also: Vec<String>,
    /// What `--try-fixes` found to pass.
    tried: Vec<&'a str>,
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
        for example in &self.examples {
            let what = example.summary.or(example.message).unwrap_or(&example.verdict);
            let mut details = Vec::from_iter(example.fix.map(|fix| format!("Fix: {fix}")));
            details.extend(example.also.iter().map(|also| format!("Also: {also}")));
            details.extend(example.tried.iter().map(|tried| format!("Tried: {tried}")));
            items.push((format!("{}: {what}", example.name), details));
        }
        if self.unlisted > 0 {
            items.push((format!("and {} more", self.unlisted), Vec::new()));
        }
        items
    }
}

/// The group in which a cell belongs, if anything went wrong in it.
pub fn group_id(cell: &Cell) -> Option<&str> {
    let fallback = match cell.outcome {
        Outcome::Pass | Outcome::Partial | Outcome::Skip => return None,
        Outcome::Error => HARNESS_ERROR,
        Outcome::Fail | Outcome::Crash | Outcome::Timeout | Outcome::Flaky => UNEXPLAINED,
    };
    Some(cell.cause.as_ref().map_or(fallback, |cause| &cause.id))
}

/// The largest group first.
pub fn groups<'a>(merged_cells: &[CellResults<'a>]) -> Vec<CauseGroup<'a>> {
    let scopes = Scopes::of(merged_cells);
    let by_id = merged_cells
        .iter()
        .filter_map(|merged_cell| Some((group_id(merged_cell.cell)?, merged_cell.clone())));
    let groups = by_id.into_group_map().into_iter().map(|(id, members)| {
        let count = members.len();
        let examples = examples(&members);
        let unlisted = count - examples.iter().map(|example| example.count).sum::<usize>();
        CauseGroup {
            id,
            count,
            scope: scopes.describe(members.iter().map(|member| member.cell)),
            examples,
            unlisted,
        }
    });
    groups.sorted_by_key(|group| (Reverse(group.count), group.id)).collect()
}

fn examples<'a>(members: &[CellResults<'a>]) -> Vec<CauseExample<'a>> {
    // Cells share an example if they have the same fix or, with no known cause, the same result.
    let key = |cell: &&'a Cell| match &cell.cause {
        // Here it is the summary that says what to change.
        Some(cause) if cause.id == "argument-mismatch" => (Some(&cause.summary), None),
        Some(cause) => (Some(&cause.fix), None),
        None => (None, Some((cell.outcome, cell.stage, &cell.message))),
    };
    let alike = members.iter().map(|member| member.cell).into_group_map_by(key).into_values();
    let commonest = alike.sorted_by_key(|cells| (Reverse(cells.len()), &cells[0].id));
    commonest.take(EXAMPLES_SHOWN).map(|cells| example(cells[0], cells.len() - 1)).collect()
}

fn example(cell: &Cell, others: usize) -> CauseExample<'_> {
    let cause = cell.cause.as_ref();
    let passed = cell.details.tried_fixes.iter().filter(|fix| fix.outcome == Outcome::Pass);
    let mut also = Vec::new();
    for other in &cell.details.other_causes {
        also.push(format!("{}: {} {}", other.id, other.summary, other.fix));
    }
    if let (None, Some(status)) = (cause, &cell.hsa_status) {
        also.push(format!("`rocmatrix explain {:#x}` lists the suspects.", status.code));
    }
    CauseExample {
        also,
        id: &cell.id,
        name: match others {
            0 => cell.axes.to_string(),
            _ => format!("{} and {others} more", cell.axes),
        },
        count: others + 1,
        verdict: cell.summary().to_string(),
        // For an `error` the message is more useful, since it names the library or device at fault.
        summary: cause
            .map(|cause| cause.summary.as_str())
            .filter(|text| !text.is_empty() && cell.outcome != Outcome::Error),
        message: cell.message.as_deref(),
        fix: cause.map(|cause| cause.fix.as_str()).filter(|text| !text.is_empty()),
        tried: passed.map(|fix| fix.summary.as_str()).collect(),
    }
}
