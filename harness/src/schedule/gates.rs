//! From a run's results to its exit code, with the reasons.

use crate::results::diff::{Diff, Kind};
use crate::results::{Cell, Outcome, Results};
use crate::util::exit::Exit;

pub struct Gates<'a> {
    pub strict: bool,
    /// The changes since the baseline, and the kinds of them that fail the run.
    pub changes: Option<(&'a Diff, &'a [Kind])>,
}

impl Gates<'_> {
    pub fn judge(&self, results: &Results) -> (Exit, Vec<String>) {
        let cells = &results.cells;
        let count = |test: fn(&Cell) -> bool| cells.iter().filter(|cell| test(cell)).count();

        let unexpected =
            |cell: &Cell| Some(format!("{}: {}", cell.id, cell.details.unexpected.as_ref()?));
        let mut failed_gates: Vec<String> = cells.iter().filter_map(unexpected).collect();
        let unpassed = count(|cell| !cell.details.excluded && cell.outcome != Outcome::Pass);
        if self.strict && unpassed > 0 {
            failed_gates
                .push(format!("--strict: {unpassed} of {} cells did not pass", cells.len()));
        }
        if let Some((diff, kinds)) = self.changes {
            let gated = diff.lists().filter(|(kind, _)| kinds.contains(kind));
            failed_gates.extend(gated.map(|(kind, changes)| {
                format!("--baseline: {} ({})", kind.title().to_lowercase(), changes.len())
            }));
        }

        let mut troubles = Vec::new();
        match count(|cell| cell.outcome == Outcome::Error) {
            0 => {}
            errors => troubles.push(format!(
                "the harness or the machine failed in {errors} of {} cells",
                cells.len()
            )),
        }
        let only_skips =
            !cells.is_empty() && count(|cell| cell.outcome == Outcome::Skip) == cells.len();
        // A shard cannot help being dealt only excluded cells.
        let missed_gpu = cells.iter().find(|cell| !cell.details.excluded);
        if only_skips && (missed_gpu.is_some() || results.run.shard.is_none()) {
            let why = missed_gpu.and_then(|cell| cell.message.as_deref());
            troubles.push(format!("no cell could run: {}", why.unwrap_or("all are excluded")));
        }

        let exit = match (failed_gates.is_empty(), troubles.is_empty()) {
            (false, _) => Exit::GateFailed,
            (true, false) => Exit::HarnessFailed,
            (true, true) => Exit::Done,
        };
        (exit, [failed_gates, troubles].concat())
    }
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
