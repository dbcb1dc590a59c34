//! Gates, `[[expect]]` and `bisect` on the single tests of a real run.

use crate::support::{Project, assert_contains};

/// A suite in which `known` always fails. `new` fails if the file `broken` exists, or the cell's
/// code object version is 4 or more.
fn suite(rules: &str) -> Project {
    let project = Project::with_matrix(&format!(
        "[matrix]\nrocm = '6.3'\ntarget = 'gfx900'\n\
         [kernel.ops]\nrun = ['sh', 'ops.sh', '{{{{ junit }}}}', '{{{{ code_object }}}}']\n{rules}"
    ));
    project.write(
        "ops.sh",
        r#"failure='<failure message="wrong sum"/>'
        case $2 in 4 | 5 | 6) new=$failure ;; esac
        test -e broken && new=$failure
        echo "<testsuite><testcase name='old'/><testcase name='known'>$failure</testcase>
            <testcase name='new'>$new</testcase></testsuite>" >"$1"
        exit 1"#,
    );
    project
}

#[test]
fn a_new_failure_in_a_suite_that_failed_already_fails_the_gate() {
    let project = suite("");
    let again = "run --device virtual --baseline reports/latest";
    let first = project.rocmatrix("run --device virtual").expect(0).stdout;
    assert_contains(&first, "Tests that did not pass\n  known: fail in 1 cell\n    wrong sum\n");
    project.rocmatrix(again).expect(0);
    let output = project.write("broken", "").rocmatrix(again).expect(1);
    assert_contains(&output.stdout, "new: pass → fail: wrong sum");
    assert_contains(&output.stderr, "regressions (1 cell, 1 test)");
}

#[test]
fn a_test_that_is_named_in_full_is_an_exception_to_a_pattern() {
    let rule = |test, outcome| format!("[[expect]]\ntest = '{test}'\noutcome = '{outcome}'\n");
    let project = suite(&(rule("*", "pass") + &rule("known", "fail")));
    project.run("");
    let refusal = project.write("broken", "").rocmatrix("run --device virtual").expect(1).stderr;
    assert_contains(&refusal, "expects the outcome pass of the test `new`, but it is fail");

    let refusal = suite(&rule("knwon", "fail")).rocmatrix("run --device virtual").expect(1).stderr;
    assert_contains(&refusal, "it has no test `knwon`; did you mean `known`?");
    let empty = suite("[[expect]]\ntest = []\noutcome = 'pass'").rocmatrix("plan").expect(2);
    assert_contains(&empty.stderr, "`test` is empty");
}

#[test]
fn a_bisection_follows_one_test() {
    let project = suite("");
    let bisect = |flags: &str| {
        let search = "--axis code_object --good 2 --bad 6 --device virtual --format json";
        project.rocmatrix(&format!("bisect {search} {flags}"))
    };
    assert_contains(&bisect("").expect(3).stderr, "as with --test new");
    let result = bisect("--test new").expect(0).json();
    assert_eq!([&result["good"], &result["bad"], &result["test"]], ["3", "4", "new"]);
    assert_contains(&bisect("--test ne").expect(3).stderr, "did you mean `new`?");
}
