//! Trying the fixes that are a matter of changing an axis.

use anyhow::Result;
use itertools::Itertools;
use rocmatrix::amdgpu::code_object::NEWEST_VERSION;
use rocmatrix::amdgpu::target::TargetId;

use super::catalogue;
use super::evidence::{agent_of, version_of};
use crate::axis::{Axes, Axis, CODE_OBJECT_VERSIONS};
use crate::results::{Cell, Outcome, Stage, TriedFix};

/// Enough to step down through every code object version and mend the target on the way.
const MAX_TRIES: usize = 6;

/// Runs variants of a failed cell until one passes, or no cause suggests another. Each variant
/// keeps the changes of the one before, since one fix often uncovers the next failure.
pub fn try_fixes(cell: &Cell, mut run: impl FnMut(&Axes) -> Result<Cell>) -> Result<Vec<TriedFix>> {
    let mut tried: Vec<TriedFix> = Vec::new();
    let mut latest = cell.clone();
    while latest.outcome.is_failure() && tried.len() < MAX_TRIES {
        let axes = mended(&latest);
        if axes == cell.axes || tried.iter().any(|fix| fix.axes == axes) {
            break;
        }
        latest = run(&axes)?;
        let summary = summary(&latest, &changes(&cell.axes, &axes));
        tried.push(TriedFix { summary, axes, outcome: latest.outcome, stage: latest.stage });
    }
    Ok(tried)
}

fn mended(cell: &Cell) -> Axes {
    let mut axes = cell.axes.clone();
    for cause in cell.cause.iter().chain(&cell.details.other_causes) {
        if let Some((axis, value)) = remedy(&cause.id, cell) {
            axes.set(axis, &value);
        }
    }
    axes
}

fn remedy(cause: &str, cell: &Cell) -> Option<(Axis, String)> {
    let built = cell.details.object.as_ref().and_then(|object| object.code_object_version);
    // An object that failed to link is not kept. The default is then the newest that there is.
    let version = built.or(cell.axes.code_object_version()).unwrap_or(NEWEST_VERSION);
    let older = version.checked_sub(1).filter(|older| CODE_OBJECT_VERSIONS.contains(older));
    let code_object = |version: u8| (Axis::CodeObject, version.to_string());
    match cause {
        "code-object-too-new" => {
            let newest = version_of(cell, Axis::Rocm).map(|it| catalogue::newest_code_object(&it));
            Some(code_object(newest.into_iter().fold(older?, u8::min)))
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
    agent_of(cell).or_else(|| cell.axes.gpu().cloned())
}

fn retarget(cell: &Cell, target: TargetId) -> Option<(Axis, String)> {
    let wave_size = cell.axes.target()?.wave_size;
    Some((Axis::Target, TargetId { wave_size, ..target }.to_string()))
}

/// The changes as the user would make them in their own build.
fn changes(before: &Axes, after: &Axes) -> String {
    let changed = Axis::all().filter(|axis| before.get(*axis) != after.get(*axis));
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

fn summary(variant: &Cell, changes: &str) -> String {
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
