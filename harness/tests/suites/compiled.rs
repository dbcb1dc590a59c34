//! The real gtest and CTest, which share the tests of `cases.cc`.

use std::path::Path;
use std::sync::LazyLock;

use xshell::{Shell, cmd};

use super::{assert_rows, message_of, on_gpu, run_with_error, text, with_kernel};
use crate::support::{Project, assert_contains, assert_verdict, repository};

static CASES: LazyLock<String> = LazyLock::new(|| {
    let source = repository("harness/tests/suites/cases.cc");
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gtest-cases");
    let shell = Shell::new().unwrap();
    cmd!(shell, "g++ {source} -o {program} -lgtest_main -lgtest -ldl").run().unwrap();
    program.display().to_string()
});

const WITH_OBJECT: &str = "'env', 'CODE_OBJECT={{ object }}'";

fn gtest(filter: &str) -> String {
    format!("suite = 'gtest'\nrun = ['{}', '--gtest_filter={filter}']", *CASES)
}

#[test]
#[ignore = "needs gtest"]
fn gtest_goes_on_after_every_way_to_end_a_test() {
    let flags = "'--gtest_filter=-Slow.*:Each/*', '--gtest_brief=1', '--gtest_color=yes'";
    let keys = format!("suite = 'gtest'\nrun = [{WITH_OBJECT}, '{}', {flags}]", *CASES);
    let cell = on_gpu(&keys).run_one("");
    let rows = [
        "Gpu.Passes pass",
        "Gpu.Fails fail",
        "Gpu.Lacks partial",
        "Gpu.Faults fail",
        "Gpu.PassesLater pass",
        "Host.Crashes crash",
        "Host.Exits fail",
        "Host.Skips skip",
        "BadSetUp.Needed crash",
        "Last.Passes pass",
    ];
    assert_rows(&cell, &rows);
    assert_verdict(&cell, "crash run");
    assert_eq!(cell["message"], "5 of 10 tests failed; Host.Crashes: the test died of SIGSEGV");
    assert_eq!(cell["device"], "virtual");
    assert_eq!(cell["dispatches"], 4);
    assert_contains(message_of(&cell, "Gpu.Fails"), "Expected equality");
    assert_contains(message_of(&cell, "Gpu.Lacks"), "the virtual GPU lacks");
    assert_contains(message_of(&cell, "Gpu.Faults"), "Memory access fault");
}

#[test]
#[ignore = "needs gtest"]
fn the_deadline_is_for_each_test() {
    let cell = with_kernel(&gtest("Slow.*:Each/*")).run_one("--timeout 3");
    let sleepers = (0..6).map(|number| format!("Each/Sleepy.Sleeps/{number} pass"));
    let rows: Vec<_> = ["Slow.Hangs timeout".into()].into_iter().chain(sleepers).collect();
    assert_rows(&cell, &rows.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs gtest"]
fn gtest_without_a_test_that_ran_is_no_pass() {
    assert_eq!(
        run_with_error(&with_kernel(&gtest("Absent.*")))["message"],
        "the suite ran no test"
    );
    let cell = with_kernel(&format!("{}\nenv.SKIP_ALL = '1'", gtest("Last.*"))).run_one("");
    assert_verdict(&cell, "partial run");
    assert_rows(&cell, &["Last.Passes skip"]);
}

#[test]
#[ignore = "needs gtest"]
fn a_script_that_drops_its_arguments_is_named() {
    let project = with_kernel("suite = 'gtest'\nrun = ['sh', 'run.sh']");
    project.write("run.sh", format!("'{}' --gtest_filter=Host.Exits:Last.*", *CASES));
    project.run_one("");
    let log = project.read("reports/latest/cells/rocm-6.3_gfx900_tests/log.txt");
    assert_contains(&log, "a script must pass its arguments on");
}

/// Each of `tests` is what `add_test` takes.
fn add_ctests(project: &Project, tests: &[&str], properties: &str) {
    let tests: String = tests.iter().map(|test| format!("add_test({test})\n")).collect();
    project.write(
        "build/CTestTestfile.cmake",
        tests.replace("CASE ", &format!("\"{}\" --gtest_filter=", *CASES)) + properties,
    );
}

#[test]
#[ignore = "needs gtest and ctest"]
fn ctest_gives_each_test_its_own_outcome_in_parallel() {
    let project = on_gpu(&format!(
        "suite = 'ctest'\nrun = [{WITH_OBJECT}, 'ctest', '--test-dir', 'build', '-j2']"
    ));
    let tests = [
        "fails CASE Gpu.Fails",
        "lacks CASE Gpu.Lacks",
        "crashes CASE Host.Crashes",
        "absent ./absent",
        r#"killed sh -c "kill -9 $$""#,
        "off false",
        "passes CASE Gpu.Passes",
    ];
    add_ctests(&project, &tests, "set_tests_properties(off PROPERTIES DISABLED ON)");
    let cell = project.run_one("");
    assert_rows(
        &cell,
        &[
            "fails fail",
            "lacks partial",
            "crashes crash",
            "absent error",
            "killed error",
            "off skip",
            "passes pass",
        ],
    );
}

#[test]
#[ignore = "needs gtest and ctest"]
fn ctest_goes_on_after_a_test_whose_own_timeout_is_longer() {
    let project = with_kernel("suite = 'ctest'\nrun = ['ctest', '--test-dir', 'build']");
    let tests = ["hangs sleep 600", "patient sleep 600", "\"a+b (c)\" true"];
    add_ctests(&project, &tests, "set_tests_properties(patient PROPERTIES TIMEOUT 500)");
    assert_rows(
        &project.run_one("--timeout 2"),
        &["hangs timeout", "patient timeout", "a+b (c) pass"],
    );
    // In a container, the build folder is read-only.
    assert!(!project.path("build/Testing").exists());

    add_ctests(&project, &[], "");
    let misdirected = with_kernel("suite = 'ctest'\nrun = ['ctest', '--test-dir', 'absent']");
    for project in [project, misdirected] {
        assert_contains(text(&run_with_error(&project)["message"]), "the suite ran no test");
    }
}
