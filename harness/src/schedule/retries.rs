//! What several attempts at one cell add up to.

use anyhow::Result;

use crate::results::{Attempt, Cell, Outcome};

/// Tries again while the cell fails or the harness does, up to `retries` times.
pub fn settle(first: Cell, retries: u16, mut again: impl FnMut() -> Result<Cell>) -> Result<Cell> {
    let is_worth_retrying =
        |cell: &Cell| cell.outcome.is_failure() || cell.outcome == Outcome::Error;
    let (mut earlier, mut last) = (Vec::new(), first);
    while earlier.len() < retries.into() && is_worth_retrying(&last) {
        earlier.push(std::mem::replace(&mut last, again()?));
    }
    if earlier.is_empty() {
        return Ok(last);
    }
    let attempts = earlier.iter().chain([&last]).map(attempt).collect();
    let failure = earlier.into_iter().rfind(|cell| cell.outcome.is_failure());
    let mut cell = match (failure, last.outcome) {
        // The failure is what is worth reading about a flaky cell.
        (Some(failure), Outcome::Pass) => {
            Cell { outcome: Outcome::Flaky, device: last.device, ..failure }
        }
        // A later attempt that proved less does not wipe out a verdict.
        (Some(failure), outcome) if !outcome.is_failure() => failure,
        _ => last,
    };
    cell.details.attempts = attempts;
    Ok(cell)
}

fn attempt(cell: &Cell) -> Attempt {
    Attempt {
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
        let cell = settle(cells.next().unwrap(), retries, || Ok(cells.next().unwrap())).unwrap();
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
