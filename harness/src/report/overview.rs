//! The totals, and what a reader must know before trusting them.

use itertools::Itertools;
use serde::Serialize;
use strum::VariantArray;

use crate::results::merged_cell::CellResults;
use crate::results::{Device, Outcome, Run};
use crate::util::text::counted;

const SHARDS_NAMED: usize = 10;

#[derive(Debug, PartialEq, Serialize)]
pub struct OutcomeCount {
    pub outcome: Outcome,
    pub count: usize,
}

pub fn totals(merged_cells: &[CellResults]) -> Vec<OutcomeCount> {
    count_outcomes(merged_cells.iter().map(|merged_cell| merged_cell.cell.outcome))
}

fn count_outcomes(outcomes: impl Iterator<Item = Outcome>) -> Vec<OutcomeCount> {
    let mut counts = [0; Outcome::VARIANTS.len()];
    outcomes.for_each(|outcome| counts[outcome as usize] += 1);
    let counts = Outcome::VARIANTS.iter().zip(counts).filter(|(_, count)| *count > 0);
    counts.map(|(&outcome, count)| OutcomeCount { outcome, count }).collect()
}

/// Such as `54 cells: 30 pass, 24 fail`.
pub fn headline(merged_cells: &[CellResults]) -> String {
    describe_totals(&totals(merged_cells), "cell")
}

/// Such as `40 test results: 39 pass, 1 fail`. `None` if no cell has tests.
pub fn test_headline(merged_cells: &[CellResults]) -> Option<String> {
    let tests = merged_cells.iter().flat_map(|merged_cell| &merged_cell.cell.details.tests);
    let totals = count_outcomes(tests.map(|test| test.outcome));
    (!totals.is_empty()).then(|| describe_totals(&totals, "test result"))
}

fn describe_totals(totals: &[OutcomeCount], noun: &str) -> String {
    let all = counted(totals.iter().map(|total| total.count).sum(), noun);
    let each = totals.iter().map(|total| format!("{} {}", total.count, total.outcome)).join(", ");
    if each.is_empty() { all } else { format!("{all}: {each}") }
}

/// A sentence that says why the results are incomplete. `None` if they are complete.
pub fn incomplete_notice(run: &Run) -> Option<String> {
    let mut shards = run.missing_shards.iter().take(SHARDS_NAMED).join(", ");
    if run.missing_shards.len() > SHARDS_NAMED {
        shards += &format!(" and {} more", run.missing_shards.len() - SHARDS_NAMED);
    }
    match run.missing_shards.len() {
        0 if run.complete => None,
        0 => Some("The results are incomplete: a run did not finish.".into()),
        1 => Some(format!("The results are incomplete: shard {shards} is missing.")),
        _ => Some(format!("The results are incomplete: shards {shards} are missing.")),
    }
}

/// Warnings about what the grids alone do not show.
pub fn notices(run: &Run, merged_cells: &[CellResults]) -> Vec<String> {
    let cells_where = |applies| count_cells(merged_cells, applies);
    let mut notices = Vec::from_iter(incomplete_notice(run));
    if let Some(cells) = cells_where(|merged_cell| merged_cell.is_disputed()) {
        notices.push(format!("Runners or devices disagree on {cells}."));
    }
    if let Some(cells) = cells_where(has_unexpected_result) {
        notices.push(format!("The matrix expects another result of {cells}."));
    }
    if let Some(cells) = cells_where(has_error) {
        notices.push(format!(
            "The harness or the machine failed for {cells}, which says nothing about compatibility."
        ));
    }
    notices.extend(unused_gpu_notice(merged_cells));
    if let Some(cells) = cells_where(|merged_cell| merged_cell.cell.passed_without_dispatch()) {
        notices.push(format!("{cells} passed without dispatching a kernel."));
    }
    notices
}

pub fn unused_gpu_notice(merged_cells: &[CellResults]) -> Option<String> {
    let cells = count_cells(merged_cells, |merged_cell| merged_cell.cell.passed_without_gpu())?;
    Some(format!("{cells} passed without opening a GPU, which is no proof of compatibility."))
}

/// Such as `2 cells`. `None` if there is none.
fn count_cells(merged_cells: &[CellResults], applies: fn(&CellResults) -> bool) -> Option<String> {
    let count = merged_cells.iter().filter(|merged_cell| applies(merged_cell)).count();
    (count > 0).then(|| counted(count, "cell"))
}

fn has_unexpected_result(merged_cell: &CellResults) -> bool {
    merged_cell.results().any(|cell| cell.details.unexpected.is_some())
}

fn has_error(merged_cell: &CellResults) -> bool {
    merged_cell.results().any(|cell| cell.outcome == Outcome::Error)
}

/// A sentence that says what the passes ran on, so that nobody takes a virtual GPU for hardware.
pub fn pass_devices(merged_cells: &[CellResults]) -> Option<String> {
    let passes =
        merged_cells.iter().filter(|merged_cell| merged_cell.cell.outcome == Outcome::Pass);
    let counts = passes.counts_by(|merged_cell| merged_cell.cell.device).into_iter().sorted().rev();
    match counts.collect_vec()[..] {
        [] => None,
        [(Device::Hardware, _)] => Some("Every pass ran on hardware.".into()),
        [(Device::None, _)] => Some("No pass used a GPU.".into()),
        [(device, _)] => Some(format!("Every pass ran on {}, none on hardware.", device.phrase())),
        ref several => {
            let parts = several.iter().map(|(on, count)| format!("{count} on {}", on.phrase()));
            Some(format!("Passes: {}.", parts.format(", ")))
        }
    }
}
