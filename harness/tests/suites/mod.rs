//! A row for each test: from `{{ junit }}`, and from the real gtest, pytest and CTest.

mod compiled;
mod junit;
mod pytest;

use serde_json::Value;

use crate::support::Project;

/// One cell with no code object.
fn with_kernel(keys: &str) -> Project {
    let matrix = "[matrix]\nrocm = '6.3'\ntarget = 'gfx900'\n[kernel.tests]";
    Project::with_matrix(&format!("{matrix}\n{keys}"))
}

/// One cell whose `{{ object }}` has the kernels of `kernels.cl`.
fn on_gpu(keys: &str) -> Project {
    let matrix = "[matrix]\nrocm = '6.3'\nllvm = '19'\ntarget = 'gfx900'\nloader = 'hip'";
    let kernel = "[kernel.tests]\nsource = 'kernels.cl'";
    let project = Project::with_matrix(&format!("{matrix}\n{kernel}\n{keys}"));
    project.write("kernels.cl", include_str!("kernels.cl"));
    project
}

/// The cell of a run that has to end with the exit code of an `error`.
fn run_with_error(project: &Project) -> Value {
    project.rocmatrix("run --device virtual").expect(3);
    let cell = project.cells().remove(0);
    assert_eq!(cell["outcome"], "error", "{cell:#}");
    cell
}

fn tests(cell: &Value) -> &[Value] {
    cell["tests"].as_array().map_or(&[], Vec::as_slice)
}

/// Each of `expected` is a name and an outcome, such as `test_a pass`.
#[track_caller]
fn assert_rows(cell: &Value, expected: &[&str]) {
    let row = |test: &Value| format!("{} {}", text(&test["name"]), text(&test["outcome"]));
    assert_eq!(tests(cell).iter().map(row).collect::<Vec<_>>(), expected, "{cell:#}");
}

fn message_of<'a>(cell: &'a Value, name: &str) -> &'a str {
    text(&tests(cell).iter().find(|test| test["name"] == name).unwrap()["message"])
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
