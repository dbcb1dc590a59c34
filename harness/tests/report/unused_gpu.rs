//! A program that succeeds without using the GPU, as after a fallback to the CPU.

use serde_json::{Value, json};

use super::diff::kinds;
use super::{project_of, rendered, saxpy, with};
use crate::support::assert_contains;

fn program(verdict: &str, dispatches: Option<u64>) -> Value {
    with(saxpy(&format!("{verdict} run")), json!({ "dispatches": dispatches }))
}

#[test]
fn a_pass_that_stops_dispatching_is_lost() {
    for (before, now, expected) in [
        (("pass virtual", Some(3)), ("pass virtual", Some(1)), ""),
        (("pass virtual", Some(3)), ("pass virtual", Some(0)), "lost"),
        (("pass virtual", Some(3)), ("pass none", None), "lost"),
        (("pass virtual", Some(0)), ("pass none", Some(0)), "lost"),
        (("pass hardware", None), ("pass none", None), "lost"),
        (("pass virtual", Some(3)), ("pass hardware", None), ""),
        (("pass virtual", Some(3)), ("fail virtual", Some(0)), "regressions"),
        (("pass none", Some(0)), ("pass none", Some(0)), ""),
        // This is how a release that did not count dispatches stored every program.
        (("pass virtual", None), ("pass none", Some(0)), ""),
    ] {
        let found = kinds(&[program(before.0, before.1)], json!({}), &[program(now.0, now.1)]);
        assert_eq!(found, expected, "{before:?} → {now:?}");
    }
}

#[test]
fn it_is_no_proof_and_an_earlier_pass_does_not_cover_for_it() {
    let project = project_of(&[program("pass virtual", Some(3)), program("pass none", Some(0))]);
    let markdown = rendered(&project, ". --format markdown");
    assert_contains(&markdown, "No pass used a GPU.");
    assert_contains(&markdown, "⚪ pass (GPU unused)");
    let advice = project.rocmatrix("recommend . --format json").expect(0);
    assert_contains(&advice.stderr, "1 cell passed without opening a GPU");
    assert_eq!(advice.json()["overall"]["llvm_by_rocm"][0]["untested"], json!(["22"]));
}

#[test]
fn a_pass_that_opened_the_gpu_and_ran_nothing_says_so() {
    let markdown =
        rendered(&project_of(&[program("pass virtual", Some(0))]), ". --format markdown");
    assert_contains(&markdown, "1 cell passed without dispatching a kernel.");
}
