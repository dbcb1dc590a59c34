//! `--try-fixes` for a kernel that runs wrongly: builds it in other ways, and says what that showed.

use anyhow::Result;
use itertools::Itertools;
use rocmatrix::amdgpu::messages::checks::Check;

use super::causes::release_version;
use super::fixes::try_variant;
use crate::axis::{Axes, Axis};
use crate::results::{Cell, Outcome, Stage, TriedFix};

/// The most useful to a user come first, because the search stops at the first that passes.
const LEVELS: [&str; 4] = ["2", "1", "0", "3"];

/// The other ways in which a cell's kernel can be built.
#[derive(Default)]
pub struct BuildChoices {
    /// The cell's own optimization level. `None` if the level does not change the kernel.
    pub level: Option<String>,
    /// The major versions of LLVM that can be had. It is empty if LLVM does not change the kernel.
    pub llvms: Vec<u32>,
}

/// Whether a compiler's mistake can show as this cause.
pub fn may_be_miscompile(cause: &str) -> bool {
    cause == "wrong-result" || Check::ALL.map(Check::id).contains(&cause)
}

/// Each variant differs from the cell in one way, so that a pass shows what matters.
pub fn try_other_builds(
    cell: &Cell,
    choices: &BuildChoices,
    mut run: impl FnMut(&Axes) -> Result<Cell>,
) -> Result<Vec<TriedFix>> {
    let mut tried = Vec::new();
    let other_levels =
        LEVELS.iter().filter(|level| choices.level.as_ref().is_some_and(|own| own != *level));
    for level in other_levels {
        let mut axes = cell.axes.clone();
        axes.set(Axis::Optimize, level);
        let (fix, variant) = try_variant(cell, axes, &mut run)?;
        tried.push(fix);
        if variant.outcome == Outcome::Pass {
            break;
        }
    }
    for llvm in neighbours(cell, &choices.llvms) {
        let mut axes = cell.axes.clone();
        if !axes.states(Axis::Lld) {
            axes.set(Axis::Lld, &llvm.to_string());
        }
        axes.set(Axis::Llvm, &llvm.to_string());
        tried.push(try_variant(cell, axes, &mut run)?.0);
    }
    Ok(tried)
}

/// The nearest release on each side of the cell's LLVM.
fn neighbours(cell: &Cell, llvms: &[u32]) -> Vec<u32> {
    let Some(own) = release_version(cell, Axis::Llvm).map(|version| version.major()) else {
        return Vec::new();
    };
    let older = llvms.iter().filter(|llvm| **llvm < own).max();
    let newer = llvms.iter().filter(|llvm| **llvm > own).min();
    older.into_iter().chain(newer).copied().collect()
}

/// The fix, going by the other builds that were tried. `None` if none of them ran the kernel.
pub fn advice(cell: &Cell) -> Option<String> {
    let builds_that = |is_wanted: fn(&TriedFix) -> bool| {
        let fixes = cell.details.tried_fixes.iter().filter(|fix| is_wanted(fix));
        fixes.filter_map(|fix| describe_build(&cell.axes, fix)).collect_vec()
    };
    let passing = builds_that(|fix| fix.outcome == Outcome::Pass);
    let failing = builds_that(|fix| {
        fix.outcome.is_failure()
            && matches!(fix.stage, Some(Stage::Dispatch | Stage::Verify | Stage::Run))
    });
    if !passing.is_empty() {
        Some(format!(
            "Build {}, where it passes. Unless the kernel's behaviour is undefined, the compiler is \
             at fault: `rocmatrix bisect` finds where that began, and `rocmatrix repro` makes a \
             folder for a bug report.",
            passing.join(", or ")
        ))
    } else if !failing.is_empty() {
        Some(format!(
            "It also fails {}. Check the kernel's source and what is expected of it. If those are \
             right, try LLVM releases that are further away.",
            failing.join(", ")
        ))
    } else {
        None
    }
}

fn describe_build(original: &Axes, fix: &TriedFix) -> Option<String> {
    let changed = |axis| fix.axes.get(axis).filter(|value| Some(*value) != original.get(axis));
    match changed(Axis::Optimize) {
        Some(level) if fix.outcome == Outcome::Pass => {
            Some(format!("at optimization level {level} (`optimize = \"{level}\"`)"))
        }
        Some(level) => Some(format!("at level {level}")),
        None => changed(Axis::Llvm).map(|llvm| format!("with LLVM {llvm}")),
    }
}
