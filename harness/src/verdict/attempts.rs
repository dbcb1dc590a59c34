//! What several attempts at one cell add up to.

use anyhow::Result;

use crate::results::{AttemptRecord, Cell, Details, Outcome};

/// Asks for another attempt while the cell fails or the harness does, up to `retries` times.
pub fn with_retries(
    first: Cell,
    retries: u16,
    mut try_again: impl FnMut() -> Result<Cell>,
) -> Result<Cell> {
    let mut earlier = Vec::new();
    let mut last = first;
    while earlier.len() < retries.into() && is_worth_retrying(last.outcome) {
        earlier.push(last);
        last = try_again()?;
    }
    Ok(if earlier.is_empty() { last } else { combine(earlier, last) })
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
        let mut cells = outcomes.iter().map(|outcome| Cell::new(axes.clone(), *outcome));
        let cell =
            with_retries(cells.next().unwrap(), retries, || Ok(cells.next().unwrap())).unwrap();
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
