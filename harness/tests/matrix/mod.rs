//! `matrix.toml`, `plan` and `init`. Nothing here installs a release.

mod axes;
mod custom_axes;
mod init;
mod kernels;
mod mistakes;
mod obstacles;
mod rules;
mod spellings;

use serde_json::Value;

use crate::support::{Project, assert_contains};

/// Four lines, and one cell.
const ONE_CELL: &str = "[matrix]\nrocm = \"6.3\"\nllvm = \"19\"\ntarget = \"gfx90a\"\n";

fn cells(project: &Project, flags: &str) -> Vec<Value> {
    let plan = project.rocmatrix(&format!("plan --format json {flags}")).expect(0).json();
    plan["cells"].as_array().unwrap().clone()
}

/// The distinct values of one field, in the order of the plan.
fn values(cells: &[Value], field: &str) -> Vec<String> {
    use itertools::Itertools;
    cells.iter().map(|cell| cell[field].as_str().unwrap_or("null").to_owned()).unique().collect()
}

#[track_caller]
fn assert_refused(project: &Project, line: usize, advice: &str) {
    let output = project.rocmatrix("plan").expect(2);
    assert_contains(&output.stderr, &format!("matrix.toml:{line}:"));
    assert_contains(&output.stderr, advice);
    assert_eq!(output.stdout, "");
}
