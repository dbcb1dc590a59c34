//! Decides how a cell ended. Nothing here does I/O.
//!
//! The pipeline gathers facts into an [`Observation`], and [`classify`] turns them into a
//! [`Verdict`]. `process` and `probe_report` read what went wrong in a process, and the ordered list
//! in `rules` decides whether something other than the combination explains it. For a program
//! with tests, `batch` judges each test in that way, and `test_list` adds them up.

pub mod attempts;
pub mod batch;
mod failure;
mod findings;
mod observation;
mod probe_report;
pub mod process;
mod rules;
pub mod shortage;
mod test_list;
#[cfg(test)]
mod tests;

pub use self::failure::{Failure, Symptom};
pub use self::observation::{AttemptEnd, GpuHealth, GpuObservation, Observation};
pub use self::probe_report::ProbeReport;
pub use self::test_list::TestList;
use crate::results::{Outcome, Stage};

/// How one attempt at a cell ended, in the terms of `results.json`.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub outcome: Outcome,
    /// The stage that failed, or else the last one completed.
    pub stage: Option<Stage>,
    /// Only a pass has none.
    pub message: Option<String>,
}

impl Verdict {
    fn new(outcome: Outcome, stage: Option<Stage>, message: impl Into<String>) -> Self {
        Self { outcome, stage, message: Some(message.into()) }
    }

    fn pass(stage: Stage) -> Self {
        Self { outcome: Outcome::Pass, stage: Some(stage), message: None }
    }
}

pub fn classify(observation: &Observation) -> Verdict {
    let of_ending = classify_ending(observation);
    let verdict = match &observation.tests {
        Some(tests) => test_list::combined_verdict(&tests.records, of_ending),
        None => of_ending,
    };
    findings::apply(verdict, observation)
}

fn classify_ending(observation: &Observation) -> Verdict {
    let last_completed = observation.last_completed;
    match &observation.ending {
        AttemptEnd::Verified => Verdict::pass(Stage::Shutdown),
        AttemptEnd::ProgramSucceeded => Verdict::pass(Stage::Run),
        AttemptEnd::OnlyDispatched => Verdict::new(
            Outcome::Partial,
            Some(Stage::Dispatch),
            "no argument has `expect`, so no output was compared",
        ),
        AttemptEnd::OnlyLoaded => Verdict::new(
            Outcome::Partial,
            Some(Stage::Symbol),
            "the kernel has neither `args` nor `run`, so it was only loaded",
        ),
        AttemptEnd::LibraryLoaded => Verdict::new(
            Outcome::Partial,
            Some(Stage::Load),
            "the library's code loads, and an audit runs none of it",
        ),
        AttemptEnd::OnlyBuilt(reason) => Verdict::new(Outcome::Partial, last_completed, reason),
        AttemptEnd::GpuAbsent(reason) | AttemptEnd::ReleaseAbsent(reason) => {
            Verdict::new(Outcome::Skip, None, reason)
        }
        AttemptEnd::HarnessError(error) => Verdict::new(Outcome::Error, last_completed, error),
        AttemptEnd::Failed(failure) => rules::judge(failure, observation),
    }
}
