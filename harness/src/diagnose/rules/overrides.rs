//! What goes wrong when `HSA_OVERRIDE_GFX_VERSION` is set.

use itertools::Itertools;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::target::{self, TargetId};

use super::execute::{FAULT_PHRASES, RUN_STAGES};
use crate::axis::Axis;
use crate::diagnose::causes::{CandidateCause, DiagnosisInput};
use crate::diagnose::gfx_override::GfxOverride;
use crate::results::Stage;

const VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";
/// How the runtime, and `rocm_agent_enumerator`, reject the value.
const REJECTIONS: &[&str] =
    &["HSA_OVERRIDE_GFX_VERSION * is invalid", "Invalid HSA_OVERRIDE_GFX_VERSION"];
const NO_GPU_STATUSES: &[&str] =
    &["HSA_STATUS_ERROR_OUT_OF_RESOURCES", "hipErrorNoDevice", "hipErrorInvalidDevice"];
const NO_GPU_MESSAGES: &[&str] = &["no compatible GPUs were discovered", "Agent creation failed"];
const EXAMPLE_CHIP: &str = "gfx1030";

/// The chip that a well-formed value names. There may be no such chip.
pub fn overriding_chip(failure: &DiagnosisInput) -> Option<String> {
    let numbers = failure.gfx_override.as_ref()?.trim_start().split('.').map(str::parse);
    let (major, minor, stepping) = numbers.collect_tuple()?;
    Some(target::from_version(major.ok()?, minor.ok()?, stepping.ok()?))
}

/// The runtime then finds no GPU at all, and gives the status that it gives for any other reason.
pub fn unusable_value(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let rejection = failure.log.line_with(REJECTIONS);
    let chip = overriding_chip(failure);
    let names_no_chip = chip.as_ref().is_none_or(|chip| Processor::named(chip).is_none());
    let finds_no_gpu = failure.failed_at(&[Stage::Init])
        || failure.status_line(NO_GPU_STATUSES).is_some()
        || failure.log.has_any(NO_GPU_MESSAGES);
    let is_unusable = failure.gfx_override.is_some() && names_no_chip && finds_no_gpu;
    if rejection.is_none() && !is_unusable {
        return None;
    }
    let defect = match (failure.gfx_override.as_deref(), chip) {
        (Some(""), _) => "is set but empty".into(),
        (_, Some(chip)) if names_no_chip => format!("stands for {chip}, which is no known chip"),
        _ => "is not three numbers with dots between them".into(),
    };
    let example = intended_chip(failure).unwrap_or(EXAMPLE_CHIP);
    let (major, minor, stepping) = target::version(example)?;
    let cause = CandidateCause::new("gfx-override")
        .with_summary(format!("{VARIABLE} {defect}, so the runtime finds no GPU."))
        .with_fix(format!(
            "Unset {VARIABLE}, or write it as three numbers: {major}.{minor}.{stepping} stands for {example}."
        ));
    Some(cause.with_evidence(setting(failure)).with_evidence(rejection).decisive())
}

/// The chip that a value such as `gfx1100` or `1100` means, or else the cell's target.
fn intended_chip(failure: &DiagnosisInput) -> Option<&'static str> {
    let digits = failure.gfx_override.as_ref()?.trim().trim_start_matches("gfx");
    let is_meant = |chip: &&Processor| digits.starts_with(chip.name.trim_start_matches("gfx"));
    let of_cell = || Processor::named(&failure.cell?.axes.target()?.processor);
    Processor::all()
        .iter()
        .find(is_meant)
        .or_else(of_cell)
        .map(|chip| target::representative(chip.name))
}

fn setting(failure: &DiagnosisInput) -> Option<String> {
    let of_cell = failure.cell.and_then(|cell| cell.details.env.get(VARIABLE));
    let of_cell = of_cell.map(|value| format!("the cell sets {VARIABLE} to {value:?}"));
    of_cell.or_else(|| failure.log.line_with(&[VARIABLE]))
}

pub fn ran_code_of_another_chip(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let cell = failure.cell?;
    let version = failure.gfx_override.as_ref()?;
    let chip = cell.axes.name(Axis::Gpu);
    let reported = &failure.gpu.as_ref()?.processor;
    if !failure.failed_at(RUN_STAGES) || chip.starts_with(reported) {
        return None;
    }
    let evidence = format!("with {VARIABLE}={version}, a {chip} ran code for {reported}");
    Some(CandidateCause::new("gfx-override").with_evidence([evidence]))
}

/// A program faulted, and no GPU that its log shows can run the code of the overriding chip.
pub fn unsafe_value(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let DiagnosisInput { log, gpus, .. } = failure;
    let fault = log.line_with(FAULT_PHRASES).filter(|_| !failure.is_on_windows)?;
    let code = TargetId::new(&overriding_chip(failure)?);
    // What the runtime calls by the overriding name may be any GPU.
    let by_target = gpus.by_target.iter().flat_map(|gpu| &gpu.target);
    let by_target = by_target.filter(|gpu| gpu.processor != code.processor);
    let real = by_target.chain(gpus.by_product.iter().flat_map(|gpu| &gpu.target)).collect_vec();
    let runs_code = |gpu: &&TargetId| {
        gpu.processor == code.processor
            || GfxOverride::for_targets(gpu, std::slice::from_ref(&code)).is_some()
    };
    let gpu = &real.first().filter(|_| !real.iter().any(runs_code))?.processor;
    let cause = CandidateCause::new("gfx-override")
        .with_summary(format!(
            "{VARIABLE} passes a {gpu} off as a {code}, whose code is not safe on it."
        ))
        .with_fix(format!("Unset {VARIABLE}, and use code that was built for {gpu}."));
    Some(cause.with_evidence(setting(failure)).with_evidence([fault]).decisive())
}
