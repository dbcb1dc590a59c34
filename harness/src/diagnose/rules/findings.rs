//! What the virtual GPU's checks found.

use rocmatrix::amdgpu::messages::checks::Check;

use crate::diagnose::causes::{CandidateCause, DiagnosisInput};

/// A finding names the instruction at fault, so it explains any fault or wrong result after it.
pub fn first_finding(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let log = &failure.log;
    let findings = Check::ALL
        .map(Check::id)
        .into_iter()
        .filter_map(|check| Some((check, log.find(&format!("virtual GPU: {check}:")).next()?)));
    let (check, span) = findings.min_by_key(|(_, span)| span.start)?;
    Some(CandidateCause::new(check).with_evidence([log.quote(span)]).decisive())
}
