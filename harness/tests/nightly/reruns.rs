//! `--rerun-failed`.

use std::fs;

use super::{TWELVE_CELLS, four_scripts, interrupt_in, interrupted_tonight, verdicts};
use crate::support::{Project, assert_contains, verdict};

#[test]
fn the_failures_of_an_earlier_run_can_be_run_alone() {
    let project = Project::new();
    let first = project.run(TWELVE_CELLS);
    let failures: Vec<_> = first.iter().filter(|cell| cell["outcome"] != "pass").cloned().collect();

    // In their own folder, they replace only themselves.
    let second = project.run(&format!("{TWELVE_CELLS} --rerun-failed reports/latest"));
    assert_eq!(verdicts(&second), verdicts(&first));
    let renewed = first.iter().zip(&second).filter(|(old, new)| old["finished"] != new["finished"]);
    assert_eq!(renewed.count(), 3);

    fs::rename(project.path("reports/latest"), project.path("earlier")).unwrap();
    let alone = project.run(&format!("{TWELVE_CELLS} --rerun-failed earlier --baseline earlier"));
    assert_eq!(verdicts(&alone), verdicts(&failures));
}

#[test]
fn an_interrupted_rerun_of_the_failures_can_be_resumed() {
    let project = interrupted_tonight("--rerun-failed reports/latest");
    let cells = project.run("--rerun-failed reports/latest --resume");
    assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["pass run", "pass run"]);
}

#[test]
fn a_shard_reruns_all_of_its_own_failures() {
    let project = four_scripts();
    project.write("c", "false").write("d", "false").run("--shard 2/2");
    project.write("c", "true").write("d", "true");
    let cells = project.run("--shard 2/2 --rerun-failed reports/latest");
    assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["pass run"; 2]);
}

#[test]
fn a_rerun_in_place_also_runs_what_was_never_reached() {
    let project = four_scripts();
    interrupt_in("b", project.write("a", "false"), "");
    let cells = project.write("a", "true").run("--rerun-failed reports/latest");
    assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["pass run"; 4]);
}

#[test]
fn a_rerun_in_place_with_nothing_to_run_still_judges_the_results() {
    let project = four_scripts();
    project.rocmatrix("run --device none").expect(0);
    let again = project.rocmatrix("run --device none --rerun-failed reports/latest --strict");
    assert_contains(&again.expect(1).stderr, "4 of 4 cells did not pass");
}
