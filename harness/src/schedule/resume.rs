//! Which cells a resumed run keeps, and which it still has to run. Nothing here does I/O.

use std::collections::HashSet;

use crate::axis::Axes;
use crate::matrix::{Plan, PlannedCell};
use crate::results::{Cell, Outcome};
use crate::util::digest;

pub struct RemainingWork {
    /// The cells of the journal that need not run again.
    pub finished: Vec<Cell>,
    /// In the order of the plan.
    pub pending: Vec<Axes>,
}

/// An `error` says nothing about its cell, so that cell is run again.
pub fn remaining_work(planned: &[PlannedCell], mut journal: Vec<Cell>) -> RemainingWork {
    journal.retain(|cell| cell.outcome != Outcome::Error);
    let finished_ids: HashSet<&str> = journal.iter().map(|cell| cell.id.as_str()).collect();
    let pending = planned
        .iter()
        .filter(|cell| cell.excluded.is_none() && !finished_ids.contains(cell.axes.id().as_str()))
        .map(|cell| cell.axes.clone())
        .collect();
    RemainingWork { finished: journal, pending }
}

/// A digest of all that must stay the same for a run to be resumed. Journals store it, so it is made
/// only of what the user wrote, and must come out the same in every later release.
///
/// `kernel_inputs` holds the digests of each kernel's files, and `device` the values of `--device`
/// and `--checks`.
pub fn fingerprint(
    plan: &Plan,
    cells: &[PlannedCell],
    kernel_inputs: &[Vec<String>],
    device: &str,
) -> String {
    let cells: Vec<_> =
        cells.iter().map(|cell| (cell.axes.id(), cell.excluded.is_some())).collect();
    digest::key(&(cells, kernel_inputs, &plan.definitions_digest, &plan.env, device))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::axis::Axis;

    #[test]
    fn errors_and_missing_cells_are_run_and_verdicts_are_kept() {
        let axes = |kernel| Axes::new("6.3", Some("19"), "gfx900", kernel);
        let mut planned = ["passed", "erred", "missing", "failed", "excluded"]
            .map(|kernel| PlannedCell::from(axes(kernel)));
        planned[4].excluded = Some("on purpose".into());
        let journal = vec![
            Cell::new(axes("failed"), Outcome::Fail),
            Cell::new(axes("erred"), Outcome::Error),
            Cell::new(axes("passed"), Outcome::Pass),
        ];

        let RemainingWork { finished, pending } = remaining_work(&planned, journal);
        let finished: Vec<_> = finished.iter().map(|cell| cell.axes.name(Axis::Kernel)).collect();
        assert_eq!(finished, ["failed", "passed"]);
        assert_eq!(pending, [axes("erred"), axes("missing")]);
    }
}
