//! `bisect` over releases and over commits, and `repro`.

mod commits;
mod releases;
mod repro;

use serde_json::Value;

use crate::support::Project;

/// Bisects on the virtual GPU, and returns the result.
#[track_caller]
fn bisect(project: &Project, args: &str, exit_code: i32) -> Value {
    project
        .rocmatrix(&format!("bisect --device virtual --format json {args}"))
        .expect(exit_code)
        .json()
}

/// Each step of this role, as `VALUE VERDICT`.
fn steps(result: &Value, role: &str) -> Vec<String> {
    let steps = result["steps"].as_array().unwrap().iter().filter(|step| step["role"] == role);
    steps
        .map(|step| ["value", "verdict"].map(|field| step[field].as_str().unwrap()).join(" "))
        .collect()
}

#[track_caller]
fn assert_boundary(result: &Value, good: &str, bad: &str, untested: &[&str]) {
    assert_eq!([&result["good"], &result["bad"]], [good, bad], "{result:#}");
    assert_eq!(result["untested"], serde_json::json!(untested), "{result:#}");
}
