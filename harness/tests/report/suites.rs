//! Cells that have tests, in `diff` and in each format.

use itertools::Itertools;
use serde_json::{Value, json};

use super::diff::project;
use super::{SAXPY_ID, cell, project_of, rendered, saxpy, with, with_tests};
use crate::support::assert_contains;

/// Each entry as `KIND:TEST`, where the cell's own has no test. They must also decide the exit code.
fn entries(old: &[Value], new: &[Value]) -> String {
    let output = project(old, json!({}), new).rocmatrix("diff old new --format json");
    let diff = output.json();
    let mut entries = Vec::new();
    for kind in ["regressions", "lost", "flaky", "changed", "fixes"] {
        for entry in diff[kind].as_array().unwrap() {
            assert_eq!(entry["id"], SAXPY_ID);
            entries.push(format!("{kind}:{}", entry["test"].as_str().unwrap_or_default()));
        }
    }
    let entries = entries.join(" ");
    output.expect(i32::from(entries.starts_with("regressions") || entries.starts_with("lost")));
    entries
}

/// A cell that fails whatever these tests do, since another one fails.
fn failing(tests: &str) -> Value {
    with_tests(saxpy("fail virtual run"), &format!("known=fail {tests}"))
}

#[test]
fn a_test_changes_though_its_cell_does_not() {
    for (before, now, expected) in [
        ("a=pass", "a=pass", ""),
        ("a=pass b=pass", "b=pass a=pass", ""),
        ("a=pass", "a=fail", "regressions:a"),
        ("a=partial", "a=timeout", "regressions:a"),
        ("a=fail b=pass", "a=pass b=crash", "regressions:b fixes:a"),
        ("a=fail", "a=crash", "changed:a"),
        ("a=pass", "a=flaky", "flaky:a"),
        ("a=pass", "a=partial", "lost:a"),
        ("a=pass", "a=skip", "lost:a"),
        ("a=pass", "a=error", "lost:a"),
        ("a=pass", "", "lost:a"),
        ("a=skip", "", ""),
        ("", "a=pass", ""),
        ("", "a=fail", "changed:a"),
    ] {
        assert_eq!(entries(&[failing(before)], &[failing(now)]), expected, "{before} → {now}");
    }
}

#[test]
fn a_cell_that_reports_no_test_lists_them_only_if_their_loss_would_go_unseen() {
    let passing = with_tests(saxpy("pass virtual run"), "a=pass");
    let excluded = with(saxpy("skip"), json!({ "excluded": true }));
    for (before, now, expected) in [
        (passing.clone(), saxpy("fail none compile"), "regressions:"),
        (passing.clone(), saxpy("error"), "lost:"),
        (passing.clone(), saxpy("pass virtual run"), "lost:a"),
        (passing, excluded, ""),
        (failing("a=pass"), saxpy("fail none compile"), "lost:known lost:a changed:"),
        (saxpy("fail virtual run"), failing("a=pass"), ""),
    ] {
        assert_eq!(entries(&[before], &[now]), expected);
    }
}

#[test]
fn a_test_that_breaks_on_any_runner_is_listed_once() {
    let on = |runner, tests| with(failing(tests), json!({ "runner": runner }));
    let old = [on("x", "a=pass b=pass"), on("y", "a=pass b=pass")];
    let new = [on("x", "a=fail b=pass"), on("y", "a=fail b=fail")];
    assert_eq!(entries(&old, &new), "regressions:a regressions:b");
    assert_contains(&rendered(&project_of(&new), ". --format markdown"), "results differ");
}

#[test]
fn a_change_names_its_tests() {
    let project = project(&[failing("a=pass")], json!({}), &[failing("a=crash")]);
    assert_eq!(
        project.rocmatrix("diff old new").expect(1).stdout,
        format!(
            "Regressions (1 cell, 1 test)\n  {SAXPY_ID}: 1 test\n      a: pass → crash: <b>a: crash\n"
        )
    );
    let entry = &project.rocmatrix("diff old new --format json").json()["regressions"][0];
    assert_eq!([&entry["before"]["outcome"], &entry["now"]["outcome"]], ["pass", "crash"]);
    let markdown = rendered(&project, "new --baseline old --format markdown");
    assert_contains(&markdown, "  - a: pass → crash: &lt;b&gt;a: crash\n");
}

#[test]
fn markdown_names_the_tests_that_did_not_pass() {
    let on = |llvm, tests| {
        with_tests(cell(&format!("6.1 {llvm} gfx900 ops"), "fail virtual run"), tests)
    };
    let cells = [on(19, "a=pass b=fail c=skip d=pass"), on(22, "a=fail b=fail c=skip d=partial")];
    let markdown = rendered(&project_of(&cells), ". --format markdown");
    assert_contains(&markdown, "8 test results: 2 pass, 1 partial, 3 fail, 2 skip.");
    assert_contains(&markdown, "❌ fail (2 of 4 tests)");
    assert_contains(
        &markdown,
        "- **b**: fail in 2 cells\n  - &lt;b&gt;b: fail\n\
         - **a**: fail in 1 cell (LLVM 22)\n  - &lt;b&gt;a: fail\n\
         - **d**: partial in 1 cell (LLVM 22)\n",
    );
    let many = (0..100).map(|number| format!("t{number}=fail")).join(" ");
    let markdown = rendered(&project_of(&[on(19, &many)]), ". --format markdown");
    assert_contains(&markdown, "75 more in the HTML report.");
}

#[test]
fn junit_has_a_suite_for_each_cell_with_tests() {
    let tests = "a=pass b=crash c=skip d=partial e=error f=flaky";
    let xml = rendered(&project_of(&[failing(tests)]), ". --format junit");
    let (_, suite) = xml.split_once(&format!(r#"<testsuite name="{SAXPY_ID}" tests="7""#)).unwrap();
    assert_contains(suite, r#"errors="1" failures="2""#);
    assert_contains(suite, &format!(r#"<testcase name="b" classname="{SAXPY_ID}" time="0.250">"#));
    assert_contains(suite, r#"message="&lt;b&gt;b: crash"#);
    assert_eq!((suite.matches("<skipped").count(), suite.matches("<flakyFailure").count()), (2, 1));
}
