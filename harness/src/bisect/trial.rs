//! One run of the cell during a bisection, and whether it counts as good or bad.

use std::collections::HashSet;
use std::fs;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::objects::{self, ObjectProperties};
use super::search::BisectSide;
use crate::axis::Axes;
use crate::results::{Cell, Outcome, Stage};
use crate::schedule::Session;
use crate::util::suggest;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    /// A commit that does not build gives a `skip`.
    pub cell: Cell,
    /// `None` if the cell produced no code object.
    pub object: Option<ObjectProperties>,
}

impl Trial {
    pub fn run(session: &Session, axes: &Axes) -> Result<Self> {
        let cell = session.run_cell(axes)?;
        let object = cell.details.object.as_ref().and_then(|object| {
            let bytes = fs::read(session.context.out.join(&object.file)).ok()?;
            Some(objects::properties(&bytes))
        });
        Ok(Self { cell, object })
    }

    pub fn skipped(axes: &Axes, reason: String) -> Self {
        let cell = Cell::skipped(axes.clone(), reason);
        Self { cell, object: None }
    }

    /// Gives the cell the result of one of its tests, as if that were all it had run.
    pub fn judged_by(mut self, test: Option<&str>) -> Self {
        let Some(name) = test else { return self };
        let cell = &mut self.cell;
        let Some(test) = cell.details.tests.iter().find(|test| test.name == name).cloned() else {
            return Self::skipped(&self.cell.axes, why_not_run(&self.cell, name));
        };
        // The cell's cause may be that of another test.
        if cell.failed_tests().any(|failed| failed.name != name) || !test.outcome.is_failure() {
            cell.cause = None;
        }
        cell.outcome = test.outcome;
        cell.message.clone_from(&test.message);
        // A test that stopped early completed nothing, so it must not count as good.
        cell.stage = (test.outcome != Outcome::Partial).then_some(Stage::Run);
        cell.hsa_status = None;
        cell.hip_status = None;
        cell.details.tests = vec![test];
        self
    }
}

fn why_not_run(cell: &Cell, test: &str) -> String {
    let names = cell.details.tests.iter().map(|test| test.name.as_str()).collect_vec();
    if names.is_empty() {
        let ending = [cell.summary().to_string()].iter().chain(&cell.message).join(": ");
        return format!("it reported no test, and ended as {ending}");
    }
    suggest::unknown_test(test, &names)
}

/// Decides whether a trial is good or bad by comparing it with the trial at the bad end.
#[derive(Debug, Clone)]
pub struct TrialClassifier {
    pub bad_end: Cell,
    /// Whether a failure that differs from the bad end's is bad too.
    pub any_failure: bool,
}

impl TrialClassifier {
    pub fn classify(&self, cell: &Cell) -> BisectSide {
        match cell.outcome {
            // The bad end failed every attempt, so a cell that passed once does not have its bug.
            Outcome::Pass | Outcome::Flaky => BisectSide::Good,
            // The cell stopped early, but it completed the stage at which the bad end fails.
            Outcome::Partial if cell.stage >= self.bad_end.stage => BisectSide::Good,
            Outcome::Fail | Outcome::Crash | Outcome::Timeout
                if self.any_failure || self.has_failure_of_bad_end(cell) =>
            {
                BisectSide::Bad
            }
            _ => BisectSide::Unknown,
        }
    }

    /// A suite in which only other tests fail has another bug.
    fn has_failure_of_bad_end(&self, cell: &Cell) -> bool {
        let failed: HashSet<_> = self.bad_end.failed_tests().map(|test| &test.name).collect();
        cell.ends_like(&self.bad_end)
            && (failed.is_empty() || cell.failed_tests().any(|test| failed.contains(&test.name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::CallStatus;

    fn cell(outcome: Outcome, stage: Stage, status: Option<u32>) -> Cell {
        Cell {
            stage: Some(stage),
            hsa_status: status.map(|code| CallStatus { code, name: None, call: None }),
            ..Cell::new(Axes::new("6.0", Some("22"), "gfx90a", "saxpy"), outcome)
        }
    }

    #[test]
    fn only_the_same_failure_is_bad_unless_any_will_do() {
        use BisectSide::{Bad, Good, Unknown};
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
            let verdict = |any_failure| {
                TrialClassifier { bad_end: bad_end.clone(), any_failure }.classify(&cell)
            };
            assert_eq!((verdict(false), verdict(true)), (strictly, loosely), "{}", cell.summary());
        }
    }
}
