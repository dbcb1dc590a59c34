//! The totals, and what a reader must know before trusting them.

use itertools::Itertools;
use serde::Serialize;

use crate::results::merged_cell::CellResults;
use crate::results::{Device, Outcome, Run};

const SHARDS_NAMED: usize = 10;

#[derive(Debug, PartialEq, Serialize)]
pub struct OutcomeCount {
    pub outcome: Outcome,
    pub count: usize,
}

pub fn totals(merged_cells: &[CellResults]) -> Vec<OutcomeCount> {
    let counts = merged_cells.iter().counts_by(|merged_cell| merged_cell.cell.outcome);
    counts.into_iter().sorted().map(|(outcome, count)| OutcomeCount { outcome, count }).collect()
}

/// Such as `54 cells: 30 pass, 24 fail`.
pub fn headline(merged_cells: &[CellResults]) -> String {
    let cells = counted(merged_cells.len(), "cell");
    let totals = totals(merged_cells)
        .iter()
        .map(|total| format!("{} {}", total.count, total.outcome))
        .join(", ");
    if totals.is_empty() { cells } else { format!("{cells}: {totals}") }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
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
    let cells_where = |applies: fn(&CellResults) -> bool| {
        let count = merged_cells.iter().filter(|merged_cell| applies(merged_cell)).count();
        (count > 0).then(|| counted(count, "cell"))
    };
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
    notices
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
        [(device, _)] => Some(format!("Every pass ran on {}, none on hardware.", device.phrase())),
        ref several => {
            let parts = several.iter().map(|(on, count)| format!("{count} on {}", on.phrase()));
            Some(format!("Passes: {}.", parts.format(", ")))
        }
    }
}
