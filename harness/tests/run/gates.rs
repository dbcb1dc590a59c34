//! Exit codes, and what a refused run leaves alone.

use std::fs;

use super::PASSING;
use crate::support::{Project, assert_contains, assert_verdict};

const RESULTS: &str = "reports/latest/results.json";

fn scripted(script: &str) -> Project {
    Project::with_script("rocm", script)
}

#[test]
fn a_regression_against_the_last_run_in_the_same_folder_is_exit_1() {
    let project = scripted("test ! -e broken");
    project.run("");
    let again = format!("run --device virtual --baseline {RESULTS}");
    project.rocmatrix(&again).expect(0);
    project.write("broken", "");
    assert_contains(&project.rocmatrix(&again).expect(1).stdout, "Regressions");
    project.rocmatrix(&again).expect(0);
}

#[test]
fn bad_input_is_exit_2_and_overwrites_nothing() {
    let project = Project::new();
    project.write(RESULTS, "last night");
    for flags in
        ["--baseline absent.json", "--kernel saxpie", "--timeout 0", "--jobs 0", "--shard 0/2"]
    {
        project.rocmatrix(&format!("run {flags}")).expect(2);
        assert_eq!(project.read(RESULTS), "last night");
    }
}

#[test]
fn an_excluded_cell_is_a_skip_with_its_reason_and_passes_strict() {
    let project = Project::with_matrix("[[exclude]]\nkernel = 'math'\nreason = 'not today'");
    let cells = project.run(&format!("{PASSING} --kernel saxpy,math --strict"));
    assert_verdict(&cells[1], "skip");
    assert_eq!(cells[1]["message"], "not today");
    project.rocmatrix(&format!("run {PASSING} --kernel math")).expect(3);
}

#[test]
fn a_command_that_cannot_start_is_an_error_and_costs_only_its_cell() {
    let project = Project::with_matrix("[kernel.absent]\nrun = ['./absent']");
    project.rocmatrix(&format!("run --device virtual {PASSING} --kernel absent,saxpy")).expect(3);
    assert_verdict(&project.cells()[0], "error run");
    assert_verdict(&project.cells()[1], "pass shutdown");
}

#[test]
fn retries_keep_every_attempt() {
    let project = scripted("test -e tried || { touch tried; exit 1; }");
    let cell = project.run_one("--retries 3");
    assert_eq!(cell["outcome"], "flaky");
    let attempts = cell["attempts"].as_array().unwrap().iter();
    assert_eq!(attempts.map(|attempt| &attempt["outcome"]).collect::<Vec<_>>(), ["fail", "pass"]);

    let cell = scripted("exit 1").run_one("--retries 2");
    assert_verdict(&cell, "fail run");
    assert_eq!(cell["attempts"].as_array().unwrap().len(), 3);
}

#[test]
fn a_flood_of_output_is_cut() {
    let project = scripted("echo first; yes | head -c 300000000; echo last; exit 1");
    let cell = project.run_one("");
    let log = cell["stages"][0]["log"].as_str().unwrap();
    assert!(log.starts_with("first\n") && log.ends_with("last\n") && log.len() < 10_000);
}

#[test]
fn plan_and_fetch_take_the_flags_of_run() {
    let flags = "--device virtual --engine host --jobs 1 --timeout 9 --retries 1 --baseline absent \
                 --fail-on lost --strict --runner a --resume --executor local --no-cache --locked \
                 --out elsewhere --rocm 6.1,6.3 --llvm 19 --kernel saxpy --shard 2/2";
    let project = Project::new();
    let fetched = project.rocmatrix(&format!("fetch {flags}")).expect(0).stdout;
    assert!(fetched.contains("ROCm 6.3") && !fetched.contains("ROCm 6.1"), "{fetched}");
    let plan = project.rocmatrix(&format!("plan {flags} --offline --format json")).expect(0).json();
    assert_eq!(plan["cells"].as_array().unwrap().len(), 3);
    assert!(!project.path("elsewhere").exists());
}

#[test]
fn a_fault_of_the_machine_that_a_program_survived_does_not_hide_its_failure() {
    let (fault, failure) = ("echo .cache: Read-only file system", "echo FAILED test_add");
    let cell = scripted(&format!("{fault}; {failure}; exit 1")).run_one("");
    assert_verdict(&cell, "fail run");
    let project = scripted(&format!("{fault}; exit 1"));
    project.rocmatrix("run --device virtual").expect(3);
    assert_contains(project.cells()[0]["message"].as_str().unwrap(), "write to $HOME or /tmp");
}

#[test]
fn a_report_that_cannot_be_written_costs_neither_the_gate_nor_the_baseline() {
    let project = scripted("test ! -e broken");
    project.run("");
    let page = project.write("broken", "").path("reports/latest/index.html");
    fs::remove_file(&page).and_then(|()| fs::create_dir(&page)).unwrap();
    let again = format!("run --device virtual --baseline {RESULTS}");
    assert_contains(&project.rocmatrix(&again).expect(1).stderr, "cannot write");
    fs::remove_dir(page).unwrap();
    assert_contains(
        &project.rocmatrix(&format!("{again} --resume")).expect(1).stdout,
        "Regressions",
    );
}
