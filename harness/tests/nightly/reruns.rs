//! `--rerun-failed`.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    JOURNAL, TWELVE_CELLS, four_scripts, interrupt_in, interrupted_tonight, signal_in, verdicts,
};
use crate::support::{Project, assert_contains, verdict};

fn kernels(cells: &[Value]) -> String {
    cells.iter().map(|cell| cell["kernel"].as_str().unwrap()).collect()
}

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

#[test]
fn shards_split_the_failures_of_a_whole_run() {
    let project = four_scripts();
    project.write("a", "false").write("b", "false");
    project.rocmatrix("run --device virtual --out whole").expect(0);
    let rerun = |index| kernels(&project.run(&format!("--rerun-failed whole --shard {index}/2")));
    assert_eq!([rerun(1), rerun(2)], ["a", "b"]);
}

#[test]
fn a_rerun_in_place_does_not_bring_back_the_night_before() {
    let project = four_scripts();
    project.run("");
    interrupt_in("b", project.write("a", "false"), "");
    let again = project.rocmatrix("run --device virtual --rerun-failed reports/latest --strict");
    assert_contains(&again.expect(1).stderr, "1 of 4 cells did not pass");
    assert_eq!(project.results()["run"]["complete"], true);
}

#[test]
fn a_rerun_in_place_stays_within_what_the_interrupted_run_was_to_do() {
    for (flags, field) in [("--shard 1/2", "shard"), ("--rerun-failed whole", "failures_only")] {
        let project = four_scripts();
        project.write("a", "false").write("b", "false");
        project.rocmatrix("run --device virtual --out whole").expect(0);
        interrupt_in("b", &project, flags);
        let before = project.results()["run"][field].clone();
        assert_eq!(kernels(&project.run("--rerun-failed reports/latest")), "ab");
        assert_eq!(project.results()["run"][field], before);
    }
}

#[test]
fn a_rerun_of_an_interrupted_run_can_itself_be_resumed() {
    let project = four_scripts();
    interrupt_in("b", project.write("a", "false"), "");
    interrupt_in("c", project.write("a", "true"), "--rerun-failed reports/latest");
    // These two would now fail, if they were run again.
    project.write("a", "false").write("b", "false");
    let cells = project.run("--rerun-failed reports/latest --resume");
    assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["pass run"; 4]);
}

#[test]
fn a_rerun_is_resumed_with_the_cells_that_it_set_out_with() {
    let exclusion = "[[exclude]]\nkernel = 'c'\nreason = 'known'";
    for (first, flags, rule) in
        [("", "--shard 1/2", ""), ("--kernel a,b", "", ""), ("", "", exclusion)]
    {
        let project = four_scripts();
        ["a", "b", "c", "d"].iter().for_each(|script| _ = project.write(script, "false"));
        project.run(first);
        project.write("matrix.toml", project.read("matrix.toml") + rule);
        let rerun = format!("--rerun-failed reports/latest {flags}");
        interrupt_in("b", project.write("a", "true"), &rerun);
        let cells = project.write("a", "false").run(&format!("{rerun} --resume"));
        assert_eq!(cells[..2].iter().map(verdict).collect::<Vec<_>>(), ["pass run"; 2]);
        assert_eq!(project.results()["run"]["shard"], Value::Null);
    }
}

#[test]
fn the_rerun_of_a_release_that_stored_no_ids_can_be_resumed() {
    let project = four_scripts();
    project.write("a", "false").write("b", "false").run("");
    interrupt_in("b", project.write("a", "true"), "--rerun-failed reports/latest");
    let journal = project.read(JOURNAL);
    let (header, cells) = journal.split_once('\n').unwrap();
    let header: Value = serde_json::from_str(header).unwrap();
    project.write(JOURNAL, format!("{}\n{cells}", json!({"format": 1, "plan": header["plan"]})));
    let cells = project.write("a", "false").run("--rerun-failed reports/latest --resume");
    assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["pass run"; 4]);
}

#[test]
fn a_narrower_rerun_is_judged_and_leaves_the_rest_unfinished() {
    let project = four_scripts();
    interrupt_in("b", project.write("a", "false"), "");
    let rerun = "run --device virtual --rerun-failed reports/latest --kernel a --strict";
    project.rocmatrix(rerun).expect(1);
    assert_eq!(project.results()["run"]["complete"], false);
    assert_eq!(kernels(&project.run("--rerun-failed reports/latest")), "abcd");
    assert_eq!(project.results()["run"]["complete"], true);
}

#[test]
fn a_rerun_in_place_leaves_the_journal_of_a_killed_run_alone() {
    let project = four_scripts();
    project.write("d", "false").run("");
    signal_in(Signal::KILL, "c", project.write("a", "false").write("d", "true"), "");
    let refused = project.rocmatrix("run --device virtual --rerun-failed reports/latest");
    assert_contains(&refused.expect(2).stderr, "the last run here was killed");
    assert_eq!(verdict(&project.write("a", "true").run("--resume")[0]), "fail run");
}
