//! Why code that is sound does not suit this GPU or this runtime.

use itertools::Itertools;
use rocmatrix::amdgpu::target::{self, TargetId};

use super::load::was_refused;
use crate::diagnose::evidence::Evidence;
use crate::diagnose::finding::{Certainty, Finding};
use crate::results::Axis;

/// How ROCr, HIP and OpenMP say that the code's target is not the GPU's.
const WRONG_TARGET: &[&str] = &[
    "is not supported by the agent",
    "is not compatible with the device ISA",
    "Cannot find CO in the bundle",
    "No compatible code objects found",
    "No images found compatible with the installed hardware",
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

pub fn unknown_to_runtime(evidence: &Evidence) -> Option<Finding> {
    let line = evidence.log.line_with(UNKNOWN_TARGET);
    let rocm = evidence.release(Axis::Rocm);
    let target = evidence.built_for.iter().rev().max_by_key(|target| target.is_generic())?;
    let TargetId { processor, .. } = target;
    if !target.is_generic() {
        let is_gpu = evidence.agent.as_ref().is_none_or(|gpu| gpu.processor == *processor);
        let summary = format!("{rocm} does not know {target}.");
        return is_gpu
            .then_some(Finding::new("runtime-lacks-gpu").summary(summary).because([line?]));
    }
    let is_too_old = evidence.version(Axis::Rocm).is_some_and(|it| it.parts() < FIRST_WITH_GENERIC);
    let includes_gpu = evidence.agent.as_ref().is_none_or(|gpu| target.covers(&gpu.processor));
    let is_refused = evidence.log.has_any(WRONG_TARGET) && includes_gpu && target.xnack.is_none();
    (line.is_some() || is_refused || is_too_old && was_refused(evidence)).then(|| {
        Finding::new("generic-target-unsupported")
            .summary(format!("{rocm} does not load code for the generic target {processor}."))
            .fix("Build for the GPU's own processor, or use ROCm 6.4 or later.")
            .because([format!("the code is for {target}")])
            .because(line.or_else(|| evidence.log.line_with(WRONG_TARGET)))
    })
}

pub fn wrong_processor(evidence: &Evidence) -> Option<Finding> {
    let (Some(gpu), [first, ..]) = (&evidence.agent, evidence.built_for.as_slice()) else {
        return suspect(evidence, "target-mismatch", |code| {
            !has_features(code) && !code.is_generic()
        });
    };
    let is_covered = evidence.built_for.iter().any(|target| target.covers(&gpu.processor));
    if !is_rejected(evidence) || is_covered {
        return None;
    }
    let built_for = evidence.built_for.iter().map(|target| &target.processor).unique().join(", ");
    let mut fix = format!("Build for {}.", gpu.processor);
    let generation = |target: &TargetId| target::version(&target.processor);
    if let Some(((major, minor, stepping), (gpu_major, ..))) =
        generation(first).zip(generation(gpu))
        && major == gpu_major
        && major >= 10
    {
        fix += &format!(
            " As a stopgap, HSA_OVERRIDE_GFX_VERSION={major}.{minor}.{stepping} may run this code."
        );
    }
    let summary = format!("The code was built for {built_for}, but the GPU is {}.", gpu.processor);
    Some(
        Finding::new("target-mismatch")
            .summary(summary)
            .fix(fix)
            .because(both_sides(evidence, gpu)),
    )
}

pub fn wrong_features(evidence: &Evidence) -> Option<Finding> {
    let Some(gpu) = evidence.agent.as_ref().filter(|_| !evidence.built_for.is_empty()) else {
        return suspect(evidence, "target-feature-mismatch", has_features);
    };
    let candidates = evidence.built_for.iter().filter(|target| target.covers(&gpu.processor));
    let code = candidates.min_by_key(|target| target.conflicts_with(gpu).len())?;
    let finding = Finding::new("target-feature-mismatch").because(both_sides(evidence, gpu));
    if code.conflicts_with(gpu).is_empty() {
        // The log may name the GPU without its settings, but the processor is not the trouble.
        return (evidence.log.has_any(WRONG_TARGET) && has_features(code)).then_some(finding);
    }
    let features = code.conflicts_with(gpu).join(" and ");
    let mut fix =
        format!("Build for {gpu}, or leave {features} open, which needs code object v4 or later.");
    if let (Some(wanted), true) = (code.xnack, code.conflicts_with(gpu) == ["xnack"]) {
        fix += &format!(" Or set HSA_XNACK={} where the GPU allows it.", u8::from(wanted));
    }
    let summary =
        format!("The code was built for {code}, but the GPU is {gpu}, and {features} must agree.");
    is_rejected(evidence).then(|| finding.summary(summary).fix(fix))
}

fn has_features(target: &TargetId) -> bool {
    target.xnack.is_some() || target.sramecc.is_some()
}

/// For a log that says the target is wrong without naming both sides. `fits` tells whether the
/// code's target makes this the likelier of the two causes.
fn suspect(evidence: &Evidence, id: &str, fits: fn(&TargetId) -> bool) -> Option<Finding> {
    let line = evidence.log.line_with(WRONG_TARGET)?;
    let certainty = match evidence.built_for.last() {
        Some(code) if fits(code) && !has_features(code) => Certainty::Shown,
        Some(code) if !has_features(code) => return None,
        Some(code) if !fits(code) => Certainty::Hinted,
        _ => Certainty::Possible,
    };
    Some(Finding::new(id).because([line]).certainty(certainty))
}
