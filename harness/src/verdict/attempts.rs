//! What several attempts at one cell add up to.

use anyhow::Result;

use super::test_list;
use crate::results::{AttemptRecord, Cell, Details, Device, Outcome};

pub struct Attempt {
    pub cell: Cell,
    /// Whether the cell has tests, and nothing failed outside them.
    pub is_decided_by_tests: bool,
}

/// Asks for another attempt while the cell fails or the harness does, up to `retries` times.
/// `try_again` is given the tests that need to run again, if the others do not.
pub fn with_retries(
    first: Attempt,
    retries: u16,
    mut try_again: impl FnMut(Option<Vec<String>>) -> Result<Attempt>,
) -> Result<Cell> {
    let mut earlier = Vec::new();
    let mut last = first;
    while earlier.len() < retries.into() && is_worth_retrying(last.cell.outcome) {
        let failed = last.cell.details.tests.iter().filter(|test| is_worth_retrying(test.outcome));
        let names =
            last.is_decided_by_tests.then(|| failed.map(|test| test.name.clone()).collect());
        earlier.push(last.cell);
        last = try_again(names)?;
    }
    Ok(if earlier.is_empty() { last.cell } else { combine_with_tests(earlier, last) })
}

fn combine_with_tests(earlier: Vec<Cell>, last: Attempt) -> Cell {
    let mut tests = Vec::new();
    let (mut device, mut dispatches) = (Device::None, None);
    for cell in earlier.iter().chain([&last.cell]) {
        test_list::add_attempt(&mut tests, &cell.details.tests);
        device = device.max(cell.device);
        dispatches = dispatches.max(cell.details.dispatches);
    }
    let mut cell = combine(earlier, last.cell);
    if last.is_decided_by_tests {
        let verdict = test_list::verdict_of(&tests);
        // If no test ever failed, an earlier attempt's failure was outside them, and it stands.
        let shows_failure = |outcome: Outcome| outcome.is_failure() || outcome == Outcome::Flaky;
        if shows_failure(verdict.outcome) || !shows_failure(cell.outcome) {
            (cell.outcome, cell.stage, cell.message) =
                (verdict.outcome, verdict.stage, verdict.message);
        }
    }
    if !tests.is_empty() {
        // A retry of a few tests may not reach the GPU that the whole suite used.
        (cell.device, cell.details.dispatches) = (device, dispatches);
    }
    cell.details.tests = tests;
    cell
}

fn is_worth_retrying(outcome: Outcome) -> bool {
    outcome.is_failure() || outcome == Outcome::Error
}

fn combine(earlier: Vec<Cell>, last: Cell) -> Cell {
    let attempts = earlier.iter().chain([&last]).map(attempt).collect();
    let earlier_failure = earlier.into_iter().rfind(|cell| cell.outcome.is_failure());
    let mut cell = match (earlier_failure, last.outcome) {
        // A flaky cell shows its failure, since that is what the user will want to read.
        (Some(failure), Outcome::Pass) => {
            let details = Details { dispatches: last.details.dispatches, ..failure.details };
            Cell { outcome: Outcome::Flaky, device: last.device, details, ..failure }
        }
        // An `error` or a `partial` shows less than the failure did, so the failure stands.
        (Some(failure), outcome) if !outcome.is_failure() => failure,
        _ => last,
    };
    cell.details.attempts = attempts;
    cell
}

fn attempt(cell: &Cell) -> AttemptRecord {
    AttemptRecord {
        outcome: cell.outcome,
        stage: cell.stage,
        hsa_status: cell.hsa_status.clone(),
        hip_status: cell.hip_status.clone(),
        message: cell.message.clone(),
    }
}

#[cfg(test)]
mod tests {
    use Outcome::{Crash, Error, Fail, Flaky, Pass};

    use super::*;
    use crate::axis::Axes;

    fn settled(outcomes: &[Outcome], retries: u16) -> (Outcome, usize) {
        let axes = Axes::new("6.3", Some("19"), "gfx900", "saxpy");
        let mut cells = outcomes.iter().map(|outcome| Attempt {
            cell: Cell::new(axes.clone(), *outcome),
            is_decided_by_tests: false,
        });
        let cell =
            with_retries(cells.next().unwrap(), retries, |_| Ok(cells.next().unwrap())).unwrap();
        (cell.outcome, cell.details.attempts.len())
    }

    #[test]
    fn only_a_cell_that_both_failed_and_passed_is_flaky() {
        assert_eq!(settled(&[Pass], 3), (Pass, 0));
        assert_eq!(settled(&[Fail, Crash, Pass], 3), (Flaky, 3));
        assert_eq!(settled(&[Fail, Crash], 1), (Crash, 2));
        assert_eq!(settled(&[Error, Pass], 1), (Pass, 2));
    }

    #[test]
    fn an_error_does_not_replace_a_verdict() {
        assert_eq!(settled(&[Fail, Error], 1), (Fail, 2));
    }
}
