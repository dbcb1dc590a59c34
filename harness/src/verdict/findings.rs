//! How the virtual GPU's checks bear on a verdict.

use rocmatrix::amdgpu::finding::Finding;

use super::{AttemptEnd, Observation, Verdict};
use crate::results::{Outcome, Stage};

/// A kernel that breaks the chip's rules fails, even if its answer was right this time. Any other
/// failure stands as it was reported, and so does an `error`.
pub fn apply(verdict: Verdict, observation: &Observation) -> Verdict {
    let Some(finding) = observation.failed_check() else { return verdict };
    if verdict.outcome.is_failure() || verdict.outcome == Outcome::Error {
        return verdict;
    }
    let is_program = match &observation.ending {
        AttemptEnd::Failed(failure) => failure.stage == Some(Stage::Run),
        ending => matches!(ending, AttemptEnd::ProgramSucceeded),
    };
    let Finding { check, message, place, .. } = finding;
    let stage = if is_program { Stage::Run } else { Stage::Dispatch };
    Verdict::new(Outcome::Fail, Some(stage), format!("{check}: {message}, at {place}"))
}
