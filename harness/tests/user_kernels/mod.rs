//! The user's own kernels, compilers and programs, on every axis, through the virtual GPU.

mod axes;
mod commands;
mod custom_axes;
mod examples;
mod hip_programs;
mod launches;
mod sources;

use crate::support::Project;

const TWICE: &str = r#"
__kernel void twice(__global unsigned *out, __global const unsigned *in) {
  unsigned i = __builtin_amdgcn_workitem_id_x();
  out[i] = 2 * in[i];
}
"#;

/// The keys that launch a kernel like [`TWICE`].
const LAUNCH: &str = r#"
entry = "twice"
grid = [4]
workgroup = [4]
args = [{ buffer = "u32", expect = [2, 4, 6, 8] }, { buffer = "u32", data = [1, 2, 3, 4] }]
"#;

/// One cell on releases that work together, with `twice.cl` beside the matrix.
fn with_kernel(keys: &str) -> Project {
    let matrix = "[matrix]\nrocm = '6.3'\nllvm = '19'\ntarget = 'gfx90a'\n[kernel.own]";
    let project = Project::with_matrix(&format!("{matrix}\n{keys}"));
    project.write("twice.cl", TWICE);
    project
}

fn message(cell: &serde_json::Value) -> &str {
    cell["message"].as_str().unwrap()
}
