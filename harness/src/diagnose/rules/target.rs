//! Why a well-formed code object does not suit this GPU or this runtime.

use itertools::Itertools;
use rocmatrix::amdgpu::target::TargetId;

use super::load::was_refused;
use crate::axis::Axis;
use crate::diagnose::causes::{CandidateCause, Confidence, DiagnosisInput};
use crate::diagnose::gfx_override::GfxOverride;

/// How ROCr, HIP and OpenMP say that the code's target is not the GPU's.
const WRONG_TARGET: &[&str] = &[
    "is not supported by the agent",
    "is not compatible with the device ISA",
    "Cannot find CO in the bundle",
    "No compatible code objects found",
    "No images found compatible with the installed hardware",
    "Incompatible: Processor mismatch",
    "Possible gpu arch mismatch",
];
const UNKNOWN_TARGET: &[&str] =
    &["code object's ISA * is invalid", "Could not find the program ISA"];
/// The first ROCm that loads code for a generic target.
const FIRST_WITH_GENERIC: &[u32] = &[6, 4];

/// The GPU, if the runtime would not load the code for it.
fn gpu_that_refused<'a>(failure: &'a DiagnosisInput) -> Option<&'a TargetId> {
    if was_refused(failure) || failure.log.has_any(WRONG_TARGET) {
        failure.gpu.as_ref()
    } else {
        None
    }
}

fn mismatch_evidence(failure: &DiagnosisInput, gpu: &TargetId) -> impl Iterator<Item = String> {
    let compared =
        format!("the code is for {}, and the GPU is {gpu}", failure.built_for.iter().join(", "));
    [compared].into_iter().chain(failure.log.line_with(WRONG_TARGET))
}

/// The runtime is blamed only if the target may be the GPU's. Otherwise the target is what is wrong.
pub fn unknown_to_runtime(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let target = failure.built_for.first().filter(|target| !target.is_generic())?;
    let line = failure.log.line_with(UNKNOWN_TARGET)?;
    if !may_suit_gpu(failure, target) {
        return None;
    }
    let summary = format!("{} does not know {target}.", failure.release_label(Axis::Rocm));
    Some(CandidateCause::new("runtime-lacks-gpu").with_summary(summary).with_evidence([line]))
}

pub fn generic_unsupported(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let target = failure.built_for.iter().find(|target| target.is_generic())?;
    let mut line = failure.log.line_with(UNKNOWN_TARGET);
    // A runtime that knew this generic target would not report a mismatch for a GPU that it covers.
    if line.is_none() && may_suit_gpu(failure, target) && !has_features(target) {
        line = failure.log.line_with(WRONG_TARGET);
    }
    let is_too_old =
        failure.version(Axis::Rocm).is_some_and(|rocm| rocm.parts() < FIRST_WITH_GENERIC);
    let applies = line.is_some() || (is_too_old && was_refused(failure));
    if !applies {
        return None;
    }
    let rocm = failure.release_label(Axis::Rocm);
    let cause = CandidateCause::new("generic-target-unsupported")
        .with_summary(format!("{rocm} does not load code for the generic target {target}."))
        .with_fix("Build for the GPU's own processor, or use ROCm 6.4 or later.");
    Some(cause.with_evidence([format!("the code is for {target}")]).with_evidence(line))
}

pub fn wrong_processor(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let gpu = gpu_that_refused(failure)?;
    let code = &failure.built_for;
    if code.is_empty() || code.iter().any(|target| target.covers(&gpu.processor)) {
        return None;
    }
    let processors = code.iter().map(|target| &target.processor).unique().join(", ");
    let summary = format!("The code was built for {processors}, but the GPU is {}.", gpu.processor);
    let workaround = GfxOverride::for_targets(gpu, code)
        .filter(|_| !failure.is_on_windows)
        .map_or(String::new(), |value| {
            format!(" As a stopgap, HSA_OVERRIDE_GFX_VERSION={value} may run this code.")
        });
    let fix = format!("Build for {}.{workaround}", gpu.processor);
    Some(
        CandidateCause::new("target-mismatch")
            .with_summary(summary)
            .with_fix(fix)
            .with_evidence(mismatch_evidence(failure, gpu)),
    )
}

pub fn wrong_features(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let gpu = gpu_that_refused(failure)?;
    let candidates = failure.built_for.iter().filter(|target| target.covers(&gpu.processor));
    let code = candidates.min_by_key(|target| target.conflicts_with(gpu).len())?;
    let cause = CandidateCause::new("target-feature-mismatch")
        .with_evidence(mismatch_evidence(failure, gpu));
    let features = code.conflicts_with(gpu).join(" and ");
    if features.is_empty() {
        // The log may name the GPU without its features. The processor fits, so if the runtime
        // reports a mismatch, a feature must differ.
        return (failure.log.has_any(WRONG_TARGET) && has_features(code)).then_some(cause);
    }
    let summary =
        format!("The code is for {code} and the GPU is {gpu}, but {features} must agree.");
    let mut fix = format!("Build for {gpu}, or leave {features} open in code object v4 or later.");
    if let (Some(wanted), "xnack") = (code.xnack, features.as_str()) {
        fix += &format!(" Or set HSA_XNACK={} where the GPU allows it.", u8::from(wanted));
    }
    Some(cause.with_summary(summary).with_fix(fix))
}

/// For a log that reports a mismatch, but does not name both the code's target and the GPU.
pub fn possibly_wrong_processor(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let cause = CandidateCause::new("target-mismatch")
        .with_evidence([mismatch_without_both_targets(failure)?]);
    match failure.built_for.last() {
        None => Some(cause.with_confidence(Confidence::Possible)),
        Some(code) if has_features(code) => Some(cause.with_confidence(Confidence::Hinted)),
        // Code that leaves its features open suits every GPU with its processor.
        Some(code) => (!code.is_generic()).then_some(cause),
    }
}

pub fn possibly_wrong_features(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let line = mismatch_without_both_targets(failure)?;
    if !failure.built_for.last().is_none_or(has_features) {
        return None;
    }
    let cause = CandidateCause::new("target-feature-mismatch").with_evidence([line]);
    Some(cause.with_confidence(Confidence::Possible))
}

fn mismatch_without_both_targets(failure: &DiagnosisInput) -> Option<String> {
    if failure.gpu.is_some() && !failure.built_for.is_empty() {
        return None;
    }
    failure.log.line_with(WRONG_TARGET)
}

fn may_suit_gpu(failure: &DiagnosisInput, target: &TargetId) -> bool {
    let suits =
        |gpu: &TargetId| target.covers(&gpu.processor) && target.conflicts_with(gpu).is_empty();
    failure.gpu.as_ref().is_none_or(suits)
}

fn has_features(target: &TargetId) -> bool {
    target.xnack.is_some() || target.sramecc.is_some()
}
