//! One try of the cell, and whether it counts as good or bad.

use std::fs;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::objects::{self, Facts};
use super::search::Verdict;
use crate::axis::Axes;
use crate::results::{Cell, Outcome};
use crate::schedule::Session;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    /// A commit that does not build gives a `skip`.
    pub cell: Cell,
    /// What its code object is like, if it got one.
    pub object: Option<Facts>,
}

impl Trial {
    pub fn run(session: &Session, axes: &Axes) -> Result<Self> {
        let cell = session.run_cell(axes)?;
        let file =
            cell.details.object.as_ref().map(|object| session.context.out.join(&object.file));
        let object = file.and_then(|file| fs::read(file).ok()).map(|bytes| objects::facts(&bytes));
        Ok(Self { cell, object })
    }

    pub fn skipped(axes: &Axes, reason: String) -> Self {
        let cell = Cell::skipped(axes.clone(), reason);
        Self { cell, object: None }
    }
}

/// Holds each cell against the one at the bad end.
#[derive(Debug, Clone)]
pub struct Judge {
    pub bad_end: Cell,
    pub any_failure: bool,
}

impl Judge {
    pub fn verdict(&self, cell: &Cell) -> Verdict {
        match cell.outcome {
            // The bad end failed every attempt, so one that passes once lacks its fault.
            Outcome::Pass | Outcome::Flaky => Verdict::Good,
            // Its stage is the last one completed.
            Outcome::Partial if cell.stage >= self.bad_end.stage => Verdict::Good,
            Outcome::Fail | Outcome::Crash | Outcome::Timeout
                if self.any_failure || cell.ends_like(&self.bad_end) =>
            {
                Verdict::Bad
            }
            _ => Verdict::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Stage, Status};

    fn cell(outcome: Outcome, stage: Stage, status: Option<u32>) -> Cell {
        Cell {
            stage: Some(stage),
            hsa_status: status.map(|code| Status { code, name: None, call: None }),
            ..Cell::new(Axes::new("6.0", Some("22"), "gfx90a", "saxpy"), outcome)
        }
    }

    #[test]
    fn only_the_same_failure_is_bad_unless_any_will_do() {
        use Verdict::{Bad, Good, Unknown};
        let bad_end = cell(Outcome::Fail, Stage::Load, Some(0x1010));
        for (cell, strictly, loosely) in [
            (bad_end.clone(), Bad, Bad),
            (cell(Outcome::Fail, Stage::Load, Some(0x100d)), Unknown, Bad),
            (cell(Outcome::Fail, Stage::Link, None), Unknown, Bad),
            (cell(Outcome::Crash, Stage::Load, None), Unknown, Bad),
            (cell(Outcome::Error, Stage::Load, Some(0x1010)), Unknown, Unknown),
            (cell(Outcome::Partial, Stage::Link, None), Unknown, Unknown),
            (cell(Outcome::Partial, Stage::Symbol, None), Good, Good),
            (cell(Outcome::Flaky, Stage::Load, Some(0x1010)), Good, Good),
            (cell(Outcome::Pass, Stage::Shutdown, None), Good, Good),
        ] {
            let verdict =
                |any_failure| Judge { bad_end: bad_end.clone(), any_failure }.verdict(&cell);
            assert_eq!((verdict(false), verdict(true)), (strictly, loosely), "{}", cell.brief());
        }
    }
}
