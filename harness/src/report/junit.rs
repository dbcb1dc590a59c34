//! JUnit XML for a CI system's test view: a suite for each target, and a case for each result.
//! A result that has tests also gets a suite of its own.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestRerun, TestSuite};

use crate::axis::Axis;
use crate::results::merged_cell::{self, CellResults};
use crate::results::{Cell, Outcome, Results, TestRecord};

pub fn render(results: &Results) -> Result<String> {
    // Only current results are listed, so that an old build failure does not keep a test view red.
    let merged_cells = merged_cell::of(&results.cells);
    let cells = || merged_cells.iter().flat_map(CellResults::results);
    let results_by_id = cells().counts_by(|cell| &cell.id);
    let by_target = cells().into_group_map_by(|cell| cell.axes.name(Axis::Target));
    let mut report = quick_junit::Report::new("rocmatrix");
    for (target, cells) in by_target.into_iter().sorted_by_key(|(target, _)| *target) {
        let mut suite = TestSuite::new(target);
        let mut suites_of_cells = Vec::new();
        for cell in cells {
            // Test views fold cases that share a name into one.
            let name = match results_by_id[&cell.id] {
                1 => cell.id.clone(),
                _ => format!("{} ({}, {})", cell.id, cell.runner, cell.device),
            };
            if !cell.details.tests.is_empty() {
                suites_of_cells.push(suite_of_tests(&name, cell));
            }
            suite.add_test_case(case(name, cell));
        }
        report.add_test_suite(suite).add_test_suites(suites_of_cells);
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

fn suite_of_tests(name: &str, cell: &Cell) -> TestSuite {
    let case = |test: &TestRecord| {
        let mut status = bare_status(test.outcome);
        status.set_type(test.outcome.to_string());
        if let Some(message) = &test.message {
            status.set_message(message);
        }
        if test.outcome == Outcome::Flaky {
            status.add_rerun(rerun(Outcome::Fail, test.message.as_deref()));
        }
        let mut case = TestCase::new(&test.name, status);
        case.set_classname(name);
        case.time = test.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        case
    };
    let mut suite = TestSuite::new(name);
    suite.add_test_cases(cell.details.tests.iter().map(case));
    suite
}

fn bare_status(outcome: Outcome) -> TestCaseStatus {
    match outcome {
        Outcome::Pass | Outcome::Flaky => TestCaseStatus::success(),
        // What is partial did not fail, but only what ran to its end may count as a success.
        Outcome::Partial | Outcome::Skip => TestCaseStatus::skipped(),
        Outcome::Fail | Outcome::Crash | Outcome::Timeout => {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        }
        Outcome::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    }
}

fn status(cell: &Cell) -> TestCaseStatus {
    let mut status = bare_status(cell.outcome);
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
        status.add_reruns(failed.map(|attempt| rerun(attempt.outcome, attempt.message.as_deref())));
    }
    status
}

fn rerun(outcome: Outcome, message: Option<&str>) -> TestRerun {
    let mut rerun = TestRerun::new(NonSuccessKind::Failure);
    rerun.set_type(outcome.to_string());
    rerun.set_message(message.unwrap_or_default());
    rerun
}
