//! Failures grouped by their cause.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::advice::ranges;
use super::overview::counted;
use crate::axis::Axis;
use crate::results::standing::{self, Standing};
use crate::results::{Cell, Outcome};

const EXAMPLES_SHOWN: usize = 3;
const UNEXPLAINED: &str = "no-known-cause";
const HARNESS_ERROR: &str = "harness-error";

#[derive(Serialize)]
pub struct Group<'a> {
    pub id: &'a str,
    count: usize,
    /// Such as `ROCm 6.0, 6.1 · LLVM 22`: the axes on which the group does not cover every name.
    scope: String,
    /// One cause can call for several fixes. The commonest come first.
    examples: Vec<Example<'a>>,
    /// How many cells no example stands for.
    unlisted: usize,
}

/// One cell, standing for those that have the same fix.
#[derive(Serialize)]
struct Example<'a> {
    id: &'a str,
    /// Such as `ROCm 6.0, LLVM 22, gfx900, math and 4 more`.
    name: String,
    count: usize,
    verdict: String,
    summary: Option<&'a str>,
    message: Option<&'a str>,
    fix: Option<&'a str>,
    /// The further causes, each with its fix, or else where to look for suspects.
    also: Vec<String>,
    /// What `--try-fixes` found to pass.
    tried: Vec<&'a str>,
}

impl Group<'_> {
    /// Such as `6 cells (LLVM 22)`.
    pub fn extent(&self) -> String {
        let cells = counted(self.count, "cell");
        if self.scope.is_empty() { cells } else { format!("{cells} ({})", self.scope) }
    }

    /// For plain text: each example, and the lines that go beneath it.
    pub fn outline(&self) -> impl Iterator<Item = (String, Vec<String>)> {
        let examples = self.examples.iter().map(|example| {
            let what = example.summary.or(example.message).unwrap_or(&example.verdict);
            let fix = example.fix.map(|fix| format!("Fix: {fix}"));
            let also = example.also.iter().map(|also| format!("Also: {also}"));
            let tried = example.tried.iter().map(|tried| format!("Tried: {tried}"));
            (
                format!("{}: {what}", example.name),
                fix.into_iter().chain(also).chain(tried).collect(),
            )
        });
        let rest = (self.unlisted > 0).then(|| (format!("and {} more", self.unlisted), Vec::new()));
        examples.chain(rest)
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
    let axes = Axis::all().filter(|axis| standing::is_stated(standings, *axis));
    let widths = axes.map(|axis| (axis, standing::names(standings, axis).len())).collect_vec();
    let by_id = standings.iter().filter_map(|one| Some((group_id(one.cell)?, one.clone())));
    let groups = by_id.into_group_map().into_iter().map(|(id, members)| {
        let (count, examples) = (members.len(), examples(&members));
        let unlisted = count - examples.iter().map(|example| example.count).sum::<usize>();
        Group { id, count, scope: scope(&members, &widths), examples, unlisted }
    });
    groups.sorted_by_key(|group| (Reverse(group.count), group.id)).collect()
}

fn scope(members: &[Standing], widths: &[(Axis, usize)]) -> String {
    let mut narrowed = widths.iter().filter_map(|&(axis, width)| {
        let names = standing::names(members, axis);
        (names.len() < width).then(|| format!("{} {}", axis.title(), ranges(&names)))
    });
    narrowed.join(" · ")
}

fn examples<'a>(members: &[Standing<'a>]) -> Vec<Example<'a>> {
    // Without a cause, cells are alike if they end alike.
    let likeness = |cell: &&'a Cell| match &cell.cause {
        Some(cause) => (Some(&cause.fix), None),
        None => (None, Some((cell.outcome, cell.stage, &cell.message))),
    };
    let alike = members.iter().map(|member| member.cell).into_group_map_by(likeness).into_values();
    let commonest = alike.sorted_by_key(|cells| (Reverse(cells.len()), &cells[0].id));
    commonest.take(EXAMPLES_SHOWN).map(|cells| example(cells[0], cells.len() - 1)).collect()
}

fn example(cell: &Cell, others: usize) -> Example<'_> {
    let cause = cell.cause.as_ref();
    let passed = cell.details.tried_fixes.iter().filter(|fix| fix.outcome == Outcome::Pass);
    let further = cell.details.other_causes.iter();
    let also = further.map(|it| format!("{}: {} {}", it.id, it.summary, it.fix));
    let status = cell.hsa_status.as_ref().filter(|_| cause.is_none());
    let suspects =
        status.map(|it| format!("`rocmatrix explain {:#x}` lists the suspects.", it.code));
    Example {
        also: also.chain(suspects).collect(),
        id: &cell.id,
        name: match others {
            0 => cell.axes.to_string(),
            _ => format!("{} and {others} more", cell.axes),
        },
        count: others + 1,
        verdict: cell.brief().to_string(),
        // An error's own message names the library or the device that has to be seen to.
        summary: cause
            .map(|cause| cause.summary.as_str())
            .filter(|text| !text.is_empty() && cell.outcome != Outcome::Error),
        message: cell.message.as_deref(),
        fix: cause.map(|cause| cause.fix.as_str()).filter(|text| !text.is_empty()),
        tried: passed.map(|fix| fix.summary.as_str()).collect(),
    }
}
