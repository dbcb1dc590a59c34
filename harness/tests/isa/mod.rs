//! The instruction interpreter, through real compilers and the real runtime.

mod assembly;
mod checks;
mod launch;
mod libraries;
mod matrix;
mod memory;
mod miscompiles;
pub mod objdump;
mod operands;
mod random;
mod rare;
mod sequences;
mod text;
mod threads;

use serde_json::Value;

use crate::support::{Project, verdict};

/// ROCm 7.15, as the release `wheel`.
pub const WHEEL: &str = "[rocm.wheel]\nwheel = 'hrx-demos==0.2.0'\n";

/// A matrix with one kernel, `test`, whose keys are in `manifest`.
fn project(manifest: &str) -> Project {
    Project::with_matrix(&format!(
        "[matrix]\nrocm = ['6.3']\nllvm = ['19']\ntarget = ['gfx90a']\nkernel = ['test']\n\
         {WHEEL}[kernel.test]\n{manifest}"
    ))
}

/// No ROCm on conda-forge knows the newest chips.
fn rocm_for(target: &str) -> &'static str {
    if matches!(target, "gfx950" | "gfx1250") { "wheel" } else { "6.3" }
}

/// The flags for a run on this target with LLVM 22.
pub fn newest_axes(target: &str) -> String {
    format!("--rocm {} --llvm 22 --target {target}", rocm_for(target))
}

#[track_caller]
pub fn assert_all_pass(cells: &[Value]) {
    let failed = cells.iter().filter(|cell| cell["outcome"] != "pass");
    let lines =
        failed.map(|cell| format!("{} {}: {}\n", cell["id"], verdict(cell), cell["message"]));
    let lines: String = lines.collect();
    assert!(!cells.is_empty() && lines.is_empty(), "of {} cells:\n{lines}", cells.len());
}
