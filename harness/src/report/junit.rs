//! JUnit XML for a CI system's test view: a suite for each target, and a case for each result.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestRerun, TestSuite};

use crate::axis::Axis;
use crate::results::merged_cell::{self, CellResults};
use crate::results::{AttemptRecord, Cell, Outcome, Results};

pub fn render(results: &Results) -> Result<String> {
    // Only current results are listed, so that an old build failure does not keep a test view red.
    let merged_cells = merged_cell::of(&results.cells);
    let cells = || merged_cells.iter().flat_map(CellResults::results);
    let results_by_id = cells().counts_by(|cell| &cell.id);
    let by_target = cells().into_group_map_by(|cell| cell.axes.name(Axis::Target));
    let mut report = quick_junit::Report::new("rocmatrix");
    for (target, cells) in by_target.into_iter().sorted_by_key(|(target, _)| *target) {
        let mut suite = TestSuite::new(target);
        suite.add_test_cases(cells.into_iter().map(|cell| {
            // Test views fold cases that share a name into one.
            let name = match results_by_id[&cell.id] {
                1 => cell.id.clone(),
                _ => format!("{} ({}, {})", cell.id, cell.runner, cell.device),
            };
            case(name, cell)
        }));
        report.add_test_suite(suite);
    }
    // quick-junit drops the control characters that XML forbids, but not these two.
    Ok(report.to_string()?.replace(['\u{fffe}', '\u{ffff}'], ""))
}

fn case(name: String, cell: &Cell) -> TestCase {
    let mut case = TestCase::new(name, status(cell));
    case.set_classname(cell.axes.name(Axis::Target));
    case.add_properties([("device", cell.device.to_string().as_str()), ("runner", &cell.runner)]);
    let seconds =
        cell.details.stages.iter().filter(|stage| !stage.cached).map(|stage| stage.seconds).sum();
    case.set_time(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    case
}

fn status(cell: &Cell) -> TestCaseStatus {
    let mut status = match cell.outcome {
        Outcome::Pass | Outcome::Flaky => TestCaseStatus::success(),
        // A partial cell did not fail, but only a cell that ran to its end may count as a success.
        Outcome::Partial | Outcome::Skip => TestCaseStatus::skipped(),
        Outcome::Fail | Outcome::Crash | Outcome::Timeout => {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        }
        Outcome::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let cell_summary = cell.summary();
    status.set_message([cell_summary.to_string()].iter().chain(&cell.message).join(": "));
    let mut description = Vec::from_iter(cell_summary.status());
    if let Some(cause) = &cell.cause {
        status.set_type(&cause.id);
        description.extend([cause.summary.clone(), format!("Fix: {}", cause.fix)]);
    }
    let stages = cell.details.stages.iter().filter(|record| Some(record.stage) == cell.stage);
    description.extend(stages.map(|record| record.log.clone()).filter(|log| !log.is_empty()));
    status.set_description(description.join("\n"));
    if cell.outcome == Outcome::Flaky {
        let failed = cell.details.attempts.iter().filter(|attempt| attempt.outcome.is_failure());
        status.add_reruns(failed.map(rerun));
    }
    status
}

fn rerun(attempt: &AttemptRecord) -> TestRerun {
    let mut rerun = TestRerun::new(NonSuccessKind::Failure);
    rerun.set_type(attempt.outcome.to_string());
    rerun.set_message(attempt.message.clone().unwrap_or_default());
    rerun
}
