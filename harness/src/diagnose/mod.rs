//! Explains failures. Nothing here does I/O or decides an outcome.
//!
//! `log` reads statuses and targets out of a log. `causes` checks what is known of a failure against
//! the `rules` and the `catalogue`, and ranks the causes that fit. `fixes` and `miscompile` try other
//! axis values for a failed cell, and `inspection` describes a file for `rocmatrix inspect`.
//!
//! A cell gets only confirmed causes. A pasted log holds less information, so [`explain`] also lists
//! the causes that are merely possible.

mod catalogue;
mod causes;
mod fixes;
pub mod gfx_override;
pub mod inspection;
mod log;
mod miscompile;
pub mod products;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use rocmatrix::amdgpu::code_object::{CodeObject, ParseError, bundle};
use serde::Serialize;

use self::catalogue::StatusCode;
pub use self::catalogue::first_rocm_to_load;
use self::causes::{CandidateCause, DiagnosisInput, RelatedCells};
pub use self::fixes::{can_try_fix, try_fixes};
use self::log::ReportedStatus;
pub use self::log::{first_error_line, statuses_in};
pub use self::miscompile::BuildChoices;
use crate::results::{Cause, Cell, Outcome, Stage};

/// An `error` cell says nothing about the combination under test, so it can have only these causes.
const MACHINE_CAUSES: [&str; 5] = [
    "missing-library",
    "executable-stack",
    "tool-missing",
    "device-permission",
    "driver-unavailable",
];

pub fn cause_ids() -> Vec<&'static str> {
    catalogue::causes().iter().map(|entry| entry.id.as_str()).collect()
}

/// Fills in the causes of each cell that failed. `read_object` gives a cell's code object.
pub fn annotate(cells: &mut [Cell], read_object: impl Fn(&Cell) -> Option<Vec<u8>>) {
    let related = RelatedCells::of(cells);
    // Many cells share a code object, so each is parsed once.
    let mut objects = HashMap::new();
    for cell in cells {
        if !cell.outcome.is_failure() && cell.outcome != Outcome::Error {
            continue;
        }
        let key = cell.details.object.as_ref().map_or(&cell.id, |object| &object.sha256);
        let object =
            objects.entry(key.clone()).or_insert_with(|| parse_unless_bundle(&read_object(cell)?));
        let mut causes = causes_of(cell, object.as_ref(), &related).into_iter();
        cell.cause = causes.next();
        cell.details.other_causes = causes.collect();
    }
}

/// HIP does not say which entry of a bundle it chose, so a bundle cannot explain a failure.
fn parse_unless_bundle(file: &[u8]) -> Option<Result<CodeObject, ParseError>> {
    match bundle::entries(file) {
        Err(bundle::Error::NoBundle) => Some(CodeObject::parse(file)),
        _ => None,
    }
}

fn causes_of(
    cell: &Cell,
    object: Option<&Result<CodeObject, ParseError>>,
    related: &RelatedCells,
) -> Vec<Cause> {
    let mut failure = DiagnosisInput::of_cell(cell, object.and_then(|parsed| parsed.as_ref().ok()));
    failure.newest_loaded_elsewhere = related.newest_loaded_by_runtime_of(cell);
    if let Some(Err(error)) = object
        && !matches!(cell.stage, Some(Stage::Init | Stage::Run))
    {
        failure.unreadable_object = Some(error.clone());
    }
    let passing_versions = related.passing_versions(cell);
    let can_apply = |candidate: &CandidateCause| {
        cell.outcome.is_failure() || MACHINE_CAUSES.contains(&candidate.entry.id.as_str())
    };
    let mut causes: Vec<_> = causes::find(&failure, rules::ALL)
        .into_iter()
        .filter(|candidate| candidate.is_confirmed() && can_apply(candidate))
        .map(|candidate| candidate.with_evidence(passing_versions.clone()).cause)
        .collect();
    if let Some(cause) = causes.iter_mut().find(|cause| miscompile::may_be_miscompile(&cause.id))
        && let Some(advice) = miscompile::advice(cell)
    {
        cause.fix = advice;
    }
    causes
}

/// What `rocmatrix explain` prints.
#[derive(Debug, Serialize)]
pub struct Explanation {
    /// Likeliest first.
    pub causes: Vec<LikelyCause>,
    pub statuses: Vec<KnownStatus>,
}

#[derive(Debug, Serialize)]
pub struct LikelyCause {
    #[serde(flatten)]
    pub cause: Cause,
    /// Whether the input confirms this cause, or only leaves it possible.
    pub shown: bool,
    /// How to tell whether a possible cause is the real one.
    pub confirm: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct KnownStatus {
    pub code: u32,
    pub name: Option<&'static str>,
    pub meaning: Option<&'static str>,
}

/// Explains a log.
pub fn explain(log: &str) -> Explanation {
    explain_status(log).unwrap_or_else(|| Explanation::of(&DiagnosisInput::of_log(log)))
}

/// Explains text that is nothing but a status, such as `0x1010`, `4112` or a name.
pub fn explain_status(text: &str) -> Option<Explanation> {
    let reported = |code| ReportedStatus { code, line: format!("the status is {code}") };
    let statuses = StatusCode::parse(text)?.into_iter().map(reported).collect();
    Some(Explanation::of(&DiagnosisInput { statuses, ..DiagnosisInput::of_log("") }))
}

impl Explanation {
    fn of(failure: &DiagnosisInput) -> Self {
        Self {
            causes: causes::find(failure, rules::ALL).into_iter().map(LikelyCause::of).collect(),
            statuses: failure.statuses.iter().map(|status| KnownStatus::of(status.code)).collect(),
        }
    }
}

impl LikelyCause {
    fn of(candidate: CandidateCause) -> Self {
        let shown = candidate.is_confirmed();
        let confirm = if shown { None } else { candidate.entry.confirm.clone() };
        Self { cause: candidate.cause, shown, confirm }
    }
}

impl KnownStatus {
    fn of(code: StatusCode) -> Self {
        Self { code: code.number(), name: code.name(), meaning: code.meaning() }
    }
}
