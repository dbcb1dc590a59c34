//! From evidence to causes. Nothing here does I/O, and nothing here decides an outcome: rules only
//! explain what the real tools did.
//!
//! A cell is given only the causes that its evidence shows. A pasted log has less to go on, so
//! [`explain`] also ranks the causes that are merely possible.

mod catalogue;
mod error_line;
mod evidence;
mod finding;
mod fixes;
pub mod inspection;
mod log;
mod neighbours;
mod numbers;
mod origin;
mod rules;
mod sightings;
mod statuses;
mod targets;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use error_line::first_error_line;
use evidence::Evidence;
use finding::{Certainty, Finding};
pub use fixes::try_fixes;
use neighbours::Neighbours;
use rocmatrix::amdgpu::code_object::{CodeObject, ParseError, bundle};
use serde::Serialize;
use sightings::Sighting;
pub use sightings::statuses_in;
use statuses::Code;

use crate::results::{Cause, Cell, Outcome, Stage};

/// The causes of an `error` cell, which are the machine's. Any other would blame the combination.
const MACHINE_CAUSES: [&str; 3] = ["missing-library", "device-permission", "driver-unavailable"];

pub fn cause_ids() -> Vec<&'static str> {
    catalogue::kinds().iter().map(|kind| kind.id.as_str()).collect()
}

/// Fills in the causes of each cell that failed. `object` gives a cell's code object.
pub fn annotate(cells: &mut [Cell], object: impl Fn(&Cell) -> Option<Vec<u8>>) {
    let neighbours = Neighbours::of(cells);
    let mut parsed = HashMap::new();
    for cell in
        cells.iter_mut().filter(|it| it.outcome.is_failure() || it.outcome == Outcome::Error)
    {
        let key = cell.details.object.as_ref().map_or(&cell.id, |object| &object.sha256);
        let object = parsed.entry(key.clone()).or_insert_with(|| parse(&object(cell)?));
        let mut causes = causes_of(cell, object.as_ref(), &neighbours).into_iter();
        cell.cause = causes.next();
        cell.details.other_causes = causes.collect();
    }
}

/// Which entry of a bundle HIP chose is not known, so a bundle gives no evidence.
fn parse(file: &[u8]) -> Option<Result<CodeObject, ParseError>> {
    (bundle::entries(file) == Err(bundle::Error::NoBundle)).then(|| CodeObject::parse(file))
}

fn causes_of(
    cell: &Cell,
    object: Option<&Result<CodeObject, ParseError>>,
    neighbours: &Neighbours,
) -> Vec<Cause> {
    let mut evidence = Evidence::of_cell(cell, object.and_then(|parsed| parsed.as_ref().ok()));
    evidence.newest_loaded_elsewhere = neighbours.newest_loaded_by_runtime_of(cell);
    if cell.stage != Some(Stage::Init) && cell.stage != Some(Stage::Run) {
        evidence.unreadable_object = object.and_then(|parsed| parsed.as_ref().err()).cloned();
    }
    let passing = neighbours.that_pass(cell);
    finding::conclude(&evidence, rules::ALL)
        .into_iter()
        .filter(|finding| finding.certainty == Certainty::Shown)
        .filter(|it| cell.outcome.is_failure() || MACHINE_CAUSES.contains(&it.kind.id.as_str()))
        .map(|finding| finding.because(passing.clone()).cause)
        .collect()
}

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
    /// Whether the input shows this cause, or only leaves it possible.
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
    explain_status(log).unwrap_or_else(|| explanation(&Evidence::of_log(log)))
}

/// Explains text that is nothing but a status, such as `0x1010`, `4112` or a name.
pub fn explain_status(text: &str) -> Option<Explanation> {
    let sighting = |code: Code| Sighting { code, line: format!("the status is {code}") };
    let statuses = statuses::parse(text)?.into_iter().map(sighting).collect();
    Some(explanation(&Evidence { statuses, ..Evidence::of_log("") }))
}

fn explanation(evidence: &Evidence) -> Explanation {
    let likely = |Finding { kind, certainty, cause, .. }| {
        let shown = certainty == Certainty::Shown;
        LikelyCause { cause, shown, confirm: kind.confirm.clone().filter(|_| !shown) }
    };
    let known = |&Sighting { code, .. }: &Sighting| KnownStatus {
        code: code.number(),
        name: code.name(),
        meaning: code.meaning(),
    };
    Explanation {
        causes: finding::conclude(evidence, rules::ALL).into_iter().map(likely).collect(),
        statuses: evidence.statuses.iter().map(known).collect(),
    }
}
