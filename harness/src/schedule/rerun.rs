//! Which cells `--rerun-failed` runs.

use std::collections::HashSet;

use anyhow::Result;

use crate::exit::bad_input;
use crate::matrix::{Plan, PlannedCell};
use crate::results::{Cell, Outcome, Results};

/// Keeps the cells that went wrong earlier. Results that are updated in place end up as complete,
/// so then it also keeps the cells that an interrupted run never reached.
pub fn narrow(
    cells: &mut Vec<PlannedCell>,
    plan: &Plan,
    earlier: &Results,
    is_in_place: bool,
) -> Result<()> {
    let failed: HashSet<_> = earlier.cells.iter().filter(went_wrong).map(|it| &it.axes).collect();
    if !failed.is_empty() && !plan.cells.iter().any(|cell| failed.contains(&cell.axes)) {
        return Err(bad_input(
            "none of the earlier failures is in this plan; give the matrix and flags of that run",
        ));
    }
    let reached: HashSet<_> = earlier.cells.iter().map(|cell| &cell.axes).collect();
    let fills_gaps = is_in_place && !earlier.run.complete;
    cells.retain(|cell| failed.contains(&cell.axes) || fills_gaps && !reached.contains(&cell.axes));
    Ok(())
}

fn went_wrong(cell: &&Cell) -> bool {
    cell.outcome.is_failure() || matches!(cell.outcome, Outcome::Flaky | Outcome::Error)
}
