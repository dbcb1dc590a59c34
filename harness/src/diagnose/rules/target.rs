//! Why code that is sound does not suit this GPU or this runtime.

use itertools::Itertools;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::target::{self, TargetId};

use super::load::was_refused;
use crate::axis::Axis;
use crate::diagnose::evidence::Evidence;
use crate::diagnose::finding::{Certainty, Finding};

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

fn is_rejected(evidence: &Evidence) -> bool {
    was_refused(evidence) || evidence.log.has_any(WRONG_TARGET)
}

fn both_sides(evidence: &Evidence, gpu: &TargetId) -> impl Iterator<Item = String> {
    let compared =
        format!("the code is for {}, and the GPU is {gpu}", evidence.built_for.iter().join(", "));
    [compared].into_iter().chain(evidence.log.line_with(WRONG_TARGET))
}

/// Where the code's target is not even the GPU's, that is the thing to mend.
pub fn unknown_to_runtime(evidence: &Evidence) -> Option<Finding> {
    let target = evidence.built_for.first().filter(|target| !target.is_generic())?;
    let line = evidence.log.line_with(UNKNOWN_TARGET)?;
    let summary = format!("{} does not know {target}.", evidence.release(Axis::Rocm));
    may_be_gpu(evidence, target)
        .then(|| Finding::new("runtime-lacks-gpu").summary(summary).because([line]))
}

pub fn generic_unsupported(evidence: &Evidence) -> Option<Finding> {
    let target = evidence.built_for.iter().find(|target| target.is_generic())?;
    let should_suit = may_be_gpu(evidence, target) && !has_features(target);
    let called_wrong = || evidence.log.line_with(WRONG_TARGET).filter(|_| should_suit);
    let line = evidence.log.line_with(UNKNOWN_TARGET).or_else(called_wrong);
    let is_too_old = evidence.version(Axis::Rocm).is_some_and(|it| it.parts() < FIRST_WITH_GENERIC);
    let rocm = evidence.release(Axis::Rocm);
    (line.is_some() || is_too_old && was_refused(evidence)).then(|| {
        Finding::new("generic-target-unsupported")
            .summary(format!("{rocm} does not load code for the generic target {target}."))
            .fix("Build for the GPU's own processor, or use ROCm 6.4 or later.")
            .because([format!("the code is for {target}")])
            .because(line)
    })
}

pub fn wrong_processor(evidence: &Evidence) -> Option<Finding> {
    let gpu = evidence.agent.as_ref().filter(|_| is_rejected(evidence))?;
    let code = &evidence.built_for;
    if code.is_empty() || code.iter().any(|target| target.covers(&gpu.processor)) {
        return None;
    }
    let processors = code.iter().map(|target| &target.processor).unique().join(", ");
    let summary = format!("The code was built for {processors}, but the GPU is {}.", gpu.processor);
    let stopgap = code.iter().find_map(|target| override_advice(target, gpu)).unwrap_or_default();
    let fix = format!("Build for {}.{stopgap}", gpu.processor);
    Some(
        Finding::new("target-mismatch")
            .summary(summary)
            .fix(fix)
            .because(both_sides(evidence, gpu)),
    )
}

/// From gfx10 on, the chips of one family mostly run each other's code.
fn override_advice(code: &TargetId, gpu: &TargetId) -> Option<String> {
    let mut families = Processor::all().iter().map(|it| target::generic_members(it.name));
    let is_in = |family: &[&str], id: &TargetId| family.contains(&id.processor.as_str());
    let are_relatives = families.any(|it| is_in(&it, code) && is_in(&it, gpu));
    let (major, minor, stepping) = target::version(&code.processor)?;
    let variable = format!("HSA_OVERRIDE_GFX_VERSION={major}.{minor}.{stepping}");
    (are_relatives && major >= 10).then(|| format!(" As a stopgap, {variable} may run this code."))
}

pub fn wrong_features(evidence: &Evidence) -> Option<Finding> {
    let gpu = evidence.agent.as_ref().filter(|_| is_rejected(evidence))?;
    let candidates = evidence.built_for.iter().filter(|target| target.covers(&gpu.processor));
    let code = candidates.min_by_key(|target| target.conflicts_with(gpu).len())?;
    let finding = Finding::new("target-feature-mismatch").because(both_sides(evidence, gpu));
    let features = code.conflicts_with(gpu).join(" and ");
    if features.is_empty() {
        // The log may name the GPU without its settings, but the processor is not the trouble.
        return (evidence.log.has_any(WRONG_TARGET) && has_features(code)).then_some(finding);
    }
    let summary =
        format!("The code is for {code} and the GPU is {gpu}, but {features} must agree.");
    let mut fix = format!("Build for {gpu}, or leave {features} open in code object v4 or later.");
    if let (Some(wanted), "xnack") = (code.xnack, features.as_str()) {
        fix += &format!(" Or set HSA_XNACK={} where the GPU allows it.", u8::from(wanted));
    }
    Some(finding.summary(summary).fix(fix))
}

/// For a log that calls the target wrong without naming both sides.
pub fn processor_suspected(evidence: &Evidence) -> Option<Finding> {
    let finding = Finding::new("target-mismatch").because([one_sided_complaint(evidence)?]);
    match evidence.built_for.last() {
        None => Some(finding.certainty(Certainty::Possible)),
        Some(code) if has_features(code) => Some(finding.certainty(Certainty::Hinted)),
        // Code that leaves its features open suits every GPU with its processor.
        Some(code) => (!code.is_generic()).then_some(finding),
    }
}

pub fn features_suspected(evidence: &Evidence) -> Option<Finding> {
    let line = one_sided_complaint(evidence)?;
    let finding = Finding::new("target-feature-mismatch").because([line]);
    evidence
        .built_for
        .last()
        .is_none_or(has_features)
        .then(|| finding.certainty(Certainty::Possible))
}

fn one_sided_complaint(evidence: &Evidence) -> Option<String> {
    let is_one_sided = evidence.agent.is_none() || evidence.built_for.is_empty();
    evidence.log.line_with(WRONG_TARGET).filter(|_| is_one_sided)
}

fn may_be_gpu(evidence: &Evidence, target: &TargetId) -> bool {
    let suits =
        |gpu: &TargetId| target.covers(&gpu.processor) && target.conflicts_with(gpu).is_empty();
    evidence.agent.as_ref().is_none_or(suits)
}

fn has_features(target: &TargetId) -> bool {
    target.xnack.is_some() || target.sramecc.is_some()
}
