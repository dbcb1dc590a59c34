//! The real pytest.

use std::fs;
use std::process::Command;

use super::{assert_rows, message_of, on_gpu, run_with_error, text, with_kernel};
use crate::support::{Output, Project, assert_contains, assert_verdict, repository};

/// The tests get the example's `launch` fixture.
fn launching(suite: &str, arguments: &str, tests: &str) -> Project {
    let project = on_gpu(&format!(
        "{suite}\nrun = ['pytest', '--code-object={{{{ object }}}}', {arguments}]"
    ));
    let conftest = fs::read(repository("examples/pytest/conftest.py")).unwrap();
    project.write("conftest.py", conftest).write("test_a.py", tests);
    project
}

fn with_tests(tests: &str) -> Project {
    let project = with_kernel("suite = 'pytest'\nrun = ['pytest', '-x']");
    project.write("test_a.py", format!("import atexit, os, pytest, time\n{tests}"));
    project
}

#[test]
#[ignore = "needs pytest"]
fn the_example_shows_which_test_fails_on_which_gpu() {
    let cells = Project::copy_of("examples/pytest").run("");
    for (cell, outcome) in itertools::zip_eq(&cells, ["pass", "fail"]) {
        assert_verdict(cell, &format!("{outcome} run"));
        let rows = [
            "test_ops.py::test_negate[1] pass",
            "test_ops.py::test_negate[256] pass",
            "test_ops.py::test_broadcast[32] pass",
            &format!("test_ops.py::test_broadcast[64] {outcome}"),
        ];
        assert_rows(cell, &rows);
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_missing_instruction_does_not_hide_a_test_that_failed_before_it() {
    let tests = |value| {
        format!(
            "def test_1(launch): assert launch('good', [0]) == [{value}]\n\
             def test_2(launch): launch('lacking', [0])\n\
             def test_3(): pass"
        )
    };
    let of_suite =
        ["test_a.py::test_1 fail", "test_a.py::test_2 partial", "test_a.py::test_3 pass"];
    let of_one_process = ["test_a.test_1 fail", "test_a.test_2 partial"];
    for (suite, arguments, rows) in [
        ("suite = 'pytest'", "", &of_suite[..]),
        ("", "'--junitxml={{ junit }}'", &of_one_process),
        ("", "", &of_one_process),
    ] {
        let project = launching(suite, arguments, &tests(1));
        project.rocmatrix("run --device virtual --out before").expect(0);
        assert_contains(
            &project.read("before/cells/rocm-6.3_llvm-19_gfx900_hip_tests/log.txt"),
            "== partial",
        );

        project.write("test_a.py", tests(20));
        project.rocmatrix("run --device virtual --baseline before").expect(1);
        let cell = &project.cells()[0];
        assert_verdict(cell, "fail run");
        assert_rows(cell, rows);
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_gap_in_a_child_process_is_traced_to_its_test() {
    let tests = "import os\n\
                 def test_fails(): assert False\n\
                 def test_child(request):\n\
                 \x20   if os.fork() == 0:\n\
                 \x20       os.close(2); request.getfixturevalue('launch')('lacking', [0])\n\
                 \x20   assert os.wait()[1] == 0\n\
                 def test_faults(launch): launch('faults', [0])";
    let cell = launching("suite = 'pytest'", "", tests).run_one("");
    let rows = [
        "test_a.py::test_fails fail",
        "test_a.py::test_child partial",
        "test_a.py::test_faults fail",
    ];
    assert_rows(&cell, &rows);
    assert_contains(message_of(&cell, "test_a.py::test_faults"), "Memory access fault");
}

#[test]
#[ignore = "needs pytest"]
fn a_crash_or_a_bad_file_costs_only_itself() {
    let project = with_tests(
        "def test_fails(): assert 1 == 2\n\
         @pytest.mark.parametrize('x', ['a b', 'é::'])\n\
         def test_crashes(x): x == 'a b' and os.abort()\n\
         @pytest.mark.xfail\n\
         def test_known(): assert False",
    );
    project.write("test_b.py", "import os; os.abort()").write("test_c.py", "import absent_module");
    project.write("sub/test_d.py", "def test_last(): pass");
    project.write(
        "matrix.toml",
        project
            .read("matrix.toml")
            .replace("'-x'", "'-x', 'test_a.py', 'test_b.py', 'test_c.py', 'sub'"),
    );
    let cell = project.run_one("");
    assert_verdict(&cell, "crash run");
    let rows = [
        "test_b.py crash",
        "test_c.py error",
        "test_a.py::test_fails fail",
        "test_a.py::test_crashes[a b] crash",
        r"test_a.py::test_crashes[\xe9::] pass",
        "test_a.py::test_known skip",
        "sub/test_d.py::test_last pass",
    ];
    assert_rows(&cell, &rows);
    assert_eq!(message_of(&cell, "test_a.py::test_fails"), "assert 1 == 2");
    assert!(!cell["stages"].to_string().contains("rocmatrix:"));
}

#[test]
#[ignore = "needs pytest"]
fn a_retry_runs_only_the_tests_that_failed() {
    let project = with_tests(
        "def runs(name):\n\
         \x20   with open(name, 'a') as file: file.write('x')\n\
         \x20   return os.path.getsize(name)\n\
         def test_good(): runs('good')\n\
         def test_flaky(): assert runs('flaky') > 1\n\
         def test_bad(): assert runs('bad') > 3",
    );
    let cell = project.run_one("--retries 2");
    assert_verdict(&cell, "fail run");
    assert_rows(
        &cell,
        &["test_a.py::test_good pass", "test_a.py::test_flaky flaky", "test_a.py::test_bad fail"],
    );
    assert_eq!(["good", "flaky", "bad"].map(|name| project.read(name).len()), [1, 2, 3]);
}

#[test]
#[ignore = "needs pytest"]
fn a_crash_at_exit_is_not_retried_away() {
    let cell = with_tests("def test_a(): atexit.register(os.abort)").run_one("--retries 1");
    assert_verdict(&cell, "crash run");
    assert_rows(&cell, &["test_a.py::test_a pass"]);
}

#[test]
#[ignore = "needs pytest"]
fn a_suite_without_tests_is_an_error() {
    for arguments in ["'pytest'", "'pytest', '--typo'", "'env', 'PYTHONPATH=src', 'pytest'"] {
        let project = with_kernel(&format!("suite = 'pytest'\nrun = [{arguments}]"));
        assert_contains(text(&run_with_error(&project)["message"]), "the suite ran no test");
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_reproducer_runs_pytest_without_the_plugin() {
    let project = with_tests("def test_a(): assert 1 == 2");
    let cell = project.run_one("");
    project.rocmatrix(&format!("repro reports/latest {} --out repro", text(&cell["id"]))).expect(0);
    let output = Output::of(&mut Command::new(project.path("repro/run.sh")));
    assert_contains(&output.stdout, "1 failed");
}

#[test]
#[ignore = "needs pytest"]
fn much_output_does_not_hide_a_failure_from_a_program_that_is_cut_short() {
    let tests = "import pytest\n\
                 @pytest.mark.parametrize('n', range(300), ids=lambda n: f'{n:04000}')\n\
                 def test_1(n): assert n != 150\n\
                 def test_2(launch): launch('lacking', [0])";
    let cell = launching("", "'--tb=line'", tests).run_one("");
    assert_verdict(&cell, "fail run");
    assert_eq!(super::tests(&cell).len(), 301);
}
