//! `--try-fixes`: runs a failed cell again with the axis values that its causes suggest.

use anyhow::Result;
use itertools::Itertools;
use rocmatrix::amdgpu::code_object::NEWEST_VERSION;
use rocmatrix::amdgpu::target::TargetId;

use super::catalogue;
use super::causes::{release_version, reported_gpu};
use super::miscompile::{BuildChoices, may_be_miscompile, try_other_builds};
use crate::axis::{Axes, Axis, CODE_OBJECT_VERSIONS};
use crate::results::{Cell, Outcome, Stage, TriedFix};

/// Enough to step down through every code object version and correct the target on the way.
const MAX_TRIES: usize = 6;

/// Runs the variants of a failed cell that its causes suggest.
pub fn try_fixes(
    cell: &Cell,
    choices: impl FnOnce() -> BuildChoices,
    mut run: impl FnMut(&Axes) -> Result<Cell>,
) -> Result<Vec<TriedFix>> {
    let mut tried = follow_causes(cell, &mut run)?;
    let mut causes = cell.cause.iter().chain(&cell.details.other_causes);
    let is_fixed = tried.iter().any(|fix| fix.outcome == Outcome::Pass);
    if !is_fixed && causes.any(|cause| may_be_miscompile(&cause.id)) {
        tried.extend(try_other_builds(cell, &choices(), run)?);
    }
    Ok(tried)
}

/// Runs variants until one passes, or no cause suggests another. Each variant keeps the changes of
/// the one before, since one fix often uncovers the next failure.
fn follow_causes(cell: &Cell, mut run: impl FnMut(&Axes) -> Result<Cell>) -> Result<Vec<TriedFix>> {
    let mut tried: Vec<TriedFix> = Vec::new();
    let mut latest = cell.clone();
    while latest.outcome.is_failure() && tried.len() < MAX_TRIES {
        let axes = with_fixes_applied(&latest);
        if axes == cell.axes || tried.iter().any(|fix| fix.axes == axes) {
            break;
        }
        let (fix, variant) = try_variant(cell, axes, &mut run)?;
        tried.push(fix);
        latest = variant;
    }
    Ok(tried)
}

/// Gives the record of the variant, and the variant itself.
pub(super) fn try_variant(
    cell: &Cell,
    axes: Axes,
    run: impl FnOnce(&Axes) -> Result<Cell>,
) -> Result<(TriedFix, Cell)> {
    let variant = run(&axes)?;
    let summary = describe_result(&variant, &describe_changes(&cell.axes, &axes));
    Ok((TriedFix { summary, axes, outcome: variant.outcome, stage: variant.stage }, variant))
}

fn with_fixes_applied(cell: &Cell) -> Axes {
    let mut axes = cell.axes.clone();
    for cause in cell.cause.iter().chain(&cell.details.other_causes) {
        if let Some((axis, value)) = fix_for(&cause.id, cell) {
            axes.set(axis, &value);
        }
    }
    axes
}

/// Whether `try_fixes` changes an axis of the cell for this cause.
pub fn can_try_fix(cause: &str, cell: &Cell) -> bool {
    fix_for(cause, cell).is_some() || may_be_miscompile(cause)
}

/// The axis to change for a cause, and its new value.
fn fix_for(cause: &str, cell: &Cell) -> Option<(Axis, String)> {
    let built = cell.details.object.as_ref().and_then(|object| object.code_object_version);
    // A cell that failed to link has no object. If it left the version to the compiler, assume the
    // newest.
    let version = built.or(cell.axes.code_object_version()).unwrap_or(NEWEST_VERSION);
    let older = version.checked_sub(1).filter(|older| CODE_OBJECT_VERSIONS.contains(older));
    let code_object = |version: u8| (Axis::CodeObject, version.to_string());
    match cause {
        "code-object-too-new" => {
            let mut version = older?;
            if let Some(rocm) = release_version(cell, Axis::Rocm) {
                version = version.min(catalogue::newest_code_object(&rocm));
            }
            Some(code_object(version))
        }
        "lld-too-old" if cell.axes.get(Axis::Lld) != cell.axes.get(Axis::Llvm) => {
            Some((Axis::Lld, cell.axes.get(Axis::Llvm)?.to_owned()))
        }
        "lld-too-old" | "abi-mismatch" => older.map(code_object),
        "device-libs-missing" if cell.stage == Some(Stage::Link) => older.map(code_object),
        "target-mismatch" | "generic-target-unsupported" => {
            retarget(cell, TargetId::new(&gpu_of(cell)?.processor))
        }
        "target-feature-mismatch" => retarget(cell, gpu_of(cell)?),
        _ => None,
    }
}

fn gpu_of(cell: &Cell) -> Option<TargetId> {
    reported_gpu(cell).or_else(|| cell.axes.gpu().cloned())
}

fn retarget(cell: &Cell, target: TargetId) -> Option<(Axis, String)> {
    let wave_size = cell.axes.target()?.wave_size;
    Some((Axis::Target, TargetId { wave_size, ..target }.to_string()))
}

/// The changes as the user would make them in their own build.
fn describe_changes(before: &Axes, after: &Axes) -> String {
    let differs = |axis: Axis| before.get(axis) != after.get(axis);
    // An lld that changes with its LLVM goes without saying.
    let changed = Axis::built_in()
        .filter(|axis| differs(*axis) && !(*axis == Axis::Lld && differs(Axis::Llvm)));
    let describe = |axis| {
        let value = after.get(axis).unwrap_or_default();
        match axis {
            Axis::CodeObject => format!("-mcode-object-version={value}"),
            Axis::Target => format!("-mcpu={value}"),
            Axis::Optimize => format!("-O{value}"),
            _ => format!("{axis} {value}"),
        }
    };
    changed.map(describe).join(" and ")
}

fn describe_result(variant: &Cell, changes: &str) -> String {
    let stage = variant.stage.map_or("the start".into(), |stage| stage.to_string());
    match (variant.outcome, &variant.cause) {
        (Outcome::Pass, _) => format!("passes with {changes}"),
        (Outcome::Flaky, _) => format!("passes at times with {changes}"),
        (Outcome::Partial, _) => format!("gets as far as {stage} with {changes}"),
        (Outcome::Skip | Outcome::Error, _) => format!("could not be tried with {changes}"),
        (_, Some(cause)) => format!("fails at {stage} with {changes} ({})", cause.id),
        (_, None) => format!("fails at {stage} with {changes}"),
    }
}
