//! `--try-fixes`: runs a failed cell again with the axis values that its causes suggest.

use anyhow::Result;
use itertools::Itertools;
use rocmatrix::amdgpu::code_object::NEWEST_VERSION;
use rocmatrix::amdgpu::target::TargetId;

use super::catalogue;
use super::causes::{release_version, reported_gpu};
use crate::axis::{Axes, Axis, CODE_OBJECT_VERSIONS};
use crate::results::{Cell, Outcome, Stage, TriedFix};

/// Enough to step down through every code object version and correct the target on the way.
const MAX_TRIES: usize = 6;

/// Runs variants of a failed cell until one passes, or no cause suggests another. Each variant
/// keeps the changes of the one before, since one fix often uncovers the next failure.
pub fn try_fixes(cell: &Cell, mut run: impl FnMut(&Axes) -> Result<Cell>) -> Result<Vec<TriedFix>> {
    let mut tried: Vec<TriedFix> = Vec::new();
    let mut latest = cell.clone();
    while latest.outcome.is_failure() && tried.len() < MAX_TRIES {
        let axes = with_fixes_applied(&latest);
        if axes == cell.axes || tried.iter().any(|fix| fix.axes == axes) {
            break;
        }
        latest = run(&axes)?;
        let summary = describe_result(&latest, &describe_changes(&cell.axes, &axes));
        tried.push(TriedFix { summary, axes, outcome: latest.outcome, stage: latest.stage });
    }
    Ok(tried)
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
    fix_for(cause, cell).is_some()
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
    let changed = Axis::built_in().filter(|axis| before.get(*axis) != after.get(*axis));
    let describe = |axis| {
        let value = after.get(axis).unwrap_or_default();
        match axis {
            Axis::CodeObject => format!("-mcode-object-version={value}"),
            Axis::Target => format!("-mcpu={value}"),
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
