//! The instruction interpreter, through real compilers and the real runtime.

mod assembly;
mod launch;
mod libraries;
mod memory;
mod miscompiles;
pub mod objdump;
mod random;
mod sequences;

use serde_json::Value;

use crate::support::{Project, verdict};

/// A matrix with one kernel, `test`, whose keys are in `manifest`.
fn project(manifest: &str) -> Project {
    Project::with_matrix(&format!(
        "[matrix]\nrocm = ['6.3']\nllvm = ['19']\ntarget = ['gfx90a']\nkernel = ['test']\n\
         [kernel.test]\n{manifest}"
    ))
}

#[track_caller]
pub fn assert_all_pass(cells: &[Value]) {
    let failed = cells.iter().filter(|cell| cell["outcome"] != "pass");
    let lines =
        failed.map(|cell| format!("{} {}: {}\n", cell["id"], verdict(cell), cell["message"]));
    let lines: String = lines.collect();
    assert!(!cells.is_empty() && lines.is_empty(), "of {} cells:\n{lines}", cells.len());
}
