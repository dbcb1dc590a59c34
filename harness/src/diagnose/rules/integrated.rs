//! Why a machine with a good card fails: the work went to the GPU in its CPU.

use itertools::Itertools;

use super::execute::FAULT_PHRASES;
use super::load::was_refused;
use super::prebuilt::fatal_refusal;
use crate::diagnose::causes::{CandidateCause, Confidence, DiagnosisInput};
use crate::diagnose::log::LoggedGpu;

pub fn integrated_gpu_picked(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let DiagnosisInput { log, gpus, .. } = failure;
    let (integrated, cards): (Vec<_>, Vec<_>) = gpus.all().partition(|gpu| gpu.is_integrated());
    let (integrated, card) = (*integrated.first()?, *cards.first()?);
    let status_line = failure.statuses.first().map(|status| status.line.clone());
    let refusal = fatal_refusal(log).or_else(|| log.line_with(&["Missing CO for these ISAs"]));
    let is_typical = refusal.is_some() || was_refused(failure) || log.has_any(FAULT_PHRASES);
    let line = refusal.or(status_line).or_else(|| log.line_with(FAULT_PHRASES))?;

    let numbers = cards.iter().filter_map(|card| card.number).unique().join(",");
    let choice = match numbers.as_str() {
        "" => "set HIP_VISIBLE_DEVICES to the card's number, counting the GPUs from 0".into(),
        numbers => format!("set HIP_VISIBLE_DEVICES={numbers}"),
    };
    let cause = CandidateCause::new("integrated-gpu-picked")
        .with_fix(format!("Hide the integrated GPU: {choice}, or turn it off in the firmware."))
        .with_evidence([line]);
    let card = chip(card);
    match &gpus.at_fault {
        Some(gpu) if gpu.is_integrated() => Some(cause.with_summary(format!(
            "The failure was on the integrated GPU{}, and not on the card{card}.",
            chip(gpu)
        ))),
        None if is_typical => {
            let summary = format!(
                "The machine has an integrated GPU{} beside its card{card}, and the program may have used it.",
                chip(integrated)
            );
            Some(cause.with_summary(summary).with_confidence(Confidence::Possible))
        }
        _ => None,
    }
}

/// Such as " (gfx1036)".
fn chip(gpu: &LoggedGpu) -> String {
    gpu.target.as_ref().map_or(String::new(), |target| format!(" ({})", target.processor))
}
