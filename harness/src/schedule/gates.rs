//! From a run's results to its exit code, with the reasons.

use crate::results::diff::{self, ChangeKind, Diff};
use crate::results::{Cell, Outcome, Results};
use crate::util::exit::Exit;

pub struct Gates<'a> {
    pub strict: bool,
    /// The changes since the baseline, and the kinds of them that fail the run.
    pub changes: Option<(&'a Diff, &'a [ChangeKind])>,
}

impl Gates<'_> {
    /// The exit code, and the reasons for it.
    pub fn judge(&self, results: &Results) -> (Exit, Vec<String>) {
        let failed_gates = self.failed_gates(&results.cells);
        let harness_failures = harness_failures(results);
        let exit = if !failed_gates.is_empty() {
            Exit::GateFailed
        } else if !harness_failures.is_empty() {
            Exit::HarnessFailed
        } else {
            Exit::Done
        };
        (exit, [failed_gates, harness_failures].concat())
    }

    fn failed_gates(&self, cells: &[Cell]) -> Vec<String> {
        let unexpected =
            |cell: &Cell| Some(format!("{}: {}", cell.id, cell.details.unexpected.as_ref()?));
        let mut failed: Vec<String> = cells.iter().filter_map(unexpected).collect();

        let did_not_pass = |cell: &&Cell| !cell.details.excluded && cell.outcome != Outcome::Pass;
        let count = cells.iter().filter(did_not_pass).count();
        if self.strict && count > 0 {
            failed.push(format!("--strict: {count} of {} cells did not pass", cells.len()));
        }
        if let Some((diff, kinds)) = self.changes {
            for (kind, changes) in diff.lists().filter(|(kind, _)| kinds.contains(kind)) {
                failed.push(format!(
                    "--baseline: {} ({})",
                    kind.title().to_lowercase(),
                    diff::describe_size(changes)
                ));
            }
        }
        failed
    }
}

fn harness_failures(results: &Results) -> Vec<String> {
    let cells = &results.cells;
    let mut failures = Vec::new();
    let errors = cells.iter().filter(|cell| cell.outcome == Outcome::Error).count();
    if errors > 0 {
        let total = cells.len();
        failures.push(format!("the harness or the machine failed in {errors} of {total} cells"));
    }
    let all_skipped = !cells.is_empty() && cells.iter().all(|cell| cell.outcome == Outcome::Skip);
    let without_gpu = cells.iter().find(|cell| !cell.details.excluded);
    // A shard may happen to get only excluded cells, and that is no failure.
    if all_skipped && (without_gpu.is_some() || results.run.shard.is_none()) {
        let why = without_gpu.and_then(|cell| cell.message.as_deref());
        failures.push(format!("no cell could run: {}", why.unwrap_or("all are excluded")));
    }
    failures
}

#[cfg(test)]
mod tests {
    use Outcome::{Error, Fail, Partial, Pass, Skip};

    use super::*;
    use crate::axis::Axes;
    use crate::results::{FORMAT, Run};

    fn exit(strict: bool, outcomes: &[Outcome]) -> Exit {
        let axes = Axes::new("6.3", Some("19"), "gfx900", "saxpy");
        let cells = outcomes.iter().map(|outcome| Cell::new(axes.clone(), *outcome)).collect();
        let results = Results { format: FORMAT, run: Run::default(), cells };
        Gates { strict, changes: None }.judge(&results).0
    }

    #[test]
    fn an_incompatibility_is_a_finding_and_a_failed_gate_outranks_an_error() {
        assert_eq!(exit(false, &[Pass, Fail, Skip]), Exit::Done);
        assert_eq!(exit(false, &[Pass, Error]), Exit::HarnessFailed);
        assert_eq!(exit(false, &[Skip, Skip]), Exit::HarnessFailed);
        assert_eq!(exit(true, &[Pass]), Exit::Done);
        assert_eq!(exit(true, &[Pass, Partial]), Exit::GateFailed);
        assert_eq!(exit(true, &[Fail, Error]), Exit::GateFailed);
    }
}
