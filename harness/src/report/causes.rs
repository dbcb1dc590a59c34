//! Failures grouped by their cause.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::advice::ranges;
use super::overview::counted;
use crate::results::standing::{self, Standing};
use crate::results::{Axis, Cell, Outcome};

const OTHERS_SHOWN: usize = 3;
const TRIED_SHOWN: usize = 3;
const UNEXPLAINED: &str = "no-known-cause";
const HARNESS_ERROR: &str = "harness-error";

#[derive(Serialize)]
pub struct Group<'a> {
    pub id: &'a str,
    pub count: usize,
    /// Such as `ROCm 6.0, 6.1 · LLVM 22`: the axes on which the group does not cover every name.
    pub scope: String,
    /// A cell with the commonest wording, which stands for the group.
    pub example: &'a str,
    pub example_name: String,
    pub summary: Option<&'a str>,
    pub fix: Option<&'a str>,
    pub message: Option<&'a str>,
    /// The id of a cell for each of the next commonest wordings, and that wording.
    pub others: Vec<(&'a str, &'a str)>,
    /// What `--try-fixes` found.
    pub tried: Vec<&'a str>,
}

impl Group<'_> {
    /// Such as `6 cells (LLVM 22)`.
    pub fn extent(&self) -> String {
        let cells = counted(self.count, "cell");
        if self.scope.is_empty() { cells } else { format!("{cells} ({})", self.scope) }
    }

    /// The example, its fix and the tried fixes, for plain text.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let example =
            self.summary.or(self.message).map(|text| format!("{}: {text}", self.example_name));
        let tried = self.tried.iter().map(|tried| format!("Tried: {tried}"));
        example.into_iter().chain(self.fix.map(|fix| format!("Fix: {fix}"))).chain(tried)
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
pub fn groups<'a>(standings: &[Standing<'a>]) -> Vec<Group<'a>> {
    let axes = Axis::ALL.into_iter().filter(|axis| standing::is_stated(standings, *axis));
    let widths = axes.map(|axis| (axis, standing::names(standings, axis).len())).collect_vec();
    let by_id = standings.iter().filter_map(|one| Some((group_id(one.cell)?, one.clone())));
    let groups = by_id.into_group_map().into_iter().map(|(id, members)| {
        let wordings = wordings(&members);
        let example = wordings[0].1;
        let others = wordings[1..].iter().filter_map(|(_, cell)| Some((&*cell.id, wording(cell)?)));
        let cause = example.cause.as_ref();
        let tried = members.iter().flat_map(|member| &member.cell.details.tried_fixes);
        let tried =
            tried.filter(|fix| fix.outcome == Outcome::Pass).map(|fix| fix.summary.as_str());
        Group {
            id,
            count: members.len(),
            scope: scope(&members, &widths),
            example: &example.id,
            example_name: example.axes.to_string(),
            summary: cause.map(|cause| cause.summary.as_str()).filter(|text| !text.is_empty()),
            fix: cause.map(|cause| cause.fix.as_str()).filter(|text| !text.is_empty()),
            message: example.message.as_deref(),
            others: others.take(OTHERS_SHOWN).collect(),
            tried: tried.unique().take(TRIED_SHOWN).collect(),
        }
    });
    groups.sorted_by_key(|group| (Reverse(group.count), group.id)).collect()
}

/// Causes are worded for each cell. This counts each wording and gives a cell for it, commonest first.
fn wordings<'a>(members: &[Standing<'a>]) -> Vec<(usize, &'a Cell)> {
    let cells = || members.iter().map(|member| member.cell);
    let counts = cells().counts_by(wording);
    let distinct =
        cells().unique_by(|cell| wording(cell)).map(|cell| (counts[&wording(cell)], cell));
    distinct.sorted_by_key(|(count, _)| Reverse(*count)).collect()
}

fn wording(cell: &Cell) -> Option<&str> {
    cell.cause.as_ref().map(|cause| cause.summary.as_str()).or(cell.message.as_deref())
}

fn scope(members: &[Standing], widths: &[(Axis, usize)]) -> String {
    let narrowed = widths.iter().filter_map(|&(axis, width)| {
        let names = standing::names(members, axis);
        (names.len() < width).then(|| format!("{} {}", axis.title(), ranges(&names)))
    });
    narrowed.collect_vec().join(" · ")
}
