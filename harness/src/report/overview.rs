//! The totals, and what a reader must know before trusting them.

use itertools::Itertools;
use serde::Serialize;
use strum::VariantArray;

use crate::axis::Axis;
use crate::results::merged_cell::{self, CellResults};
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

/// Something that the grids alone do not show.
#[derive(Serialize)]
pub struct Notice {
    /// The key of its warning, by which the page finds the cells.
    key: Option<&'static str>,
    pub text: String,
}

/// What a reader should know of some cells.
struct Warning {
    key: &'static str,
    applies: fn(&CellResults) -> bool,
    /// `CELLS` stands for their count, such as `2 cells`.
    sentence: &'static str,
}

pub const DISPUTED: &str = "disputed";

const UNUSED_GPU: Warning = Warning {
    key: "gpu-unused",
    applies: |merged_cell| merged_cell.cell.passed_without_gpu(),
    sentence: "CELLS passed without opening a GPU, which is no proof of compatibility.",
};

const WARNINGS: [Warning; 6] = [
    Warning {
        key: DISPUTED,
        applies: |merged_cell| merged_cell.is_disputed(),
        sentence: "Runners or devices disagree on CELLS.",
    },
    Warning {
        key: "unexpected",
        applies: |merged_cell| merged_cell.results().any(|cell| cell.details.unexpected.is_some()),
        sentence: "The matrix expects another result of CELLS.",
    },
    Warning {
        key: "error",
        applies: |merged_cell| merged_cell.results().any(|cell| cell.outcome == Outcome::Error),
        sentence: "The harness or the machine failed for CELLS, which says nothing about compatibility.",
    },
    UNUSED_GPU,
    Warning {
        key: "no-dispatch",
        applies: |merged_cell| merged_cell.cell.passed_without_dispatch(),
        sentence: "CELLS passed without dispatching a kernel.",
    },
    Warning {
        key: "finding",
        applies: |merged_cell| merged_cell.cell.passed_with_warning(),
        sentence: "CELLS passed with a warning; see the findings.",
    },
];

impl Warning {
    fn text(&self, merged_cells: &[CellResults]) -> Option<String> {
        let count = merged_cells.iter().filter(|merged_cell| (self.applies)(merged_cell)).count();
        (count > 0).then(|| self.sentence.replace("CELLS", &counted(count, "cell")))
    }
}

pub fn notices(run: &Run, merged_cells: &[CellResults]) -> Vec<Notice> {
    let of_run = incomplete_notice(run).map(|text| Notice { key: None, text });
    let of_cells = WARNINGS.iter().filter_map(|warning| {
        Some(Notice { key: Some(warning.key), text: warning.text(merged_cells)? })
    });
    of_run.into_iter().chain(of_cells).collect()
}

pub fn warnings_of(merged_cell: &CellResults) -> Vec<&'static str> {
    let warnings = WARNINGS.iter().filter(|warning| (warning.applies)(merged_cell));
    warnings.map(|warning| warning.key).collect()
}

pub fn unused_gpu_notice(merged_cells: &[CellResults]) -> Option<String> {
    UNUSED_GPU.text(merged_cells)
}

pub fn title(merged_cells: &[CellResults]) -> &'static str {
    let has_llvm = merged_cell::is_stated(merged_cells, Axis::Llvm);
    if has_llvm { "ROCm × LLVM compatibility" } else { "ROCm compatibility" }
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
