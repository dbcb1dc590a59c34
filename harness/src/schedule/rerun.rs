//! Which cells `--rerun-failed` runs, and which earlier results stand.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::journal;
use super::output::is_in;
use crate::exit::bad_input;
use crate::matrix::PlannedCell;
use crate::results::{self, Cell, Outcome, Results};

pub struct Rerun {
    pub earlier: Results,
    /// Running failures again into their own folder must not wipe out the passes beside them.
    pub is_in_place: bool,
    /// The ids of the cells that the rerun which is being resumed has already updated.
    updated: HashSet<String>,
}

impl Rerun {
    pub fn open(path: &Path, out: &Path, resume: bool) -> Result<Self> {
        let (earlier, is_in_place) = (results::read(path)?, is_in(out, path));
        let updated = match resume && is_in_place && !earlier.run.complete {
            true => journal::cell_ids(&out.join(results::JOURNAL))?,
            false => HashSet::new(),
        };
        Ok(Self { earlier, is_in_place, updated })
    }

    /// Keeps the cells that went wrong. Results that are updated in place end up as complete, so
    /// then it also keeps those that an interrupted run never reached.
    pub fn narrow(&self, cells: &mut Vec<PlannedCell>) -> Result<()> {
        let Results { run, cells: earlier, .. } = &self.earlier;
        let failed: HashSet<_> = earlier.iter().filter(went_wrong).map(|it| &it.axes).collect();
        if !failed.is_empty() && !cells.iter().any(|cell| failed.contains(&cell.axes)) {
            return Err(bad_input(
                "none of the earlier failures is in this plan; give the matrix and flags of that run",
            ));
        }
        let reached: HashSet<_> = earlier.iter().map(|cell| &cell.axes).collect();
        let fills_gaps = self.is_in_place && !run.complete;
        cells.retain(|PlannedCell { axes, .. }| {
            failed.contains(axes)
                || fills_gaps && !reached.contains(axes) && !run.may_leave_out(axes)
                // The journal is only accepted for the cells that it was begun with.
                || self.updated.contains(&axes.id())
        });
        Ok(())
    }
}

fn went_wrong(cell: &&Cell) -> bool {
    cell.outcome.is_failure() || matches!(cell.outcome, Outcome::Flaky | Outcome::Error)
}
