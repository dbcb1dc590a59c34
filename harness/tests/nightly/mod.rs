//! Runs that are killed, interrupted, split and continued.

use std::fs;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Project, assert_contains, verdict, wait_until};

const TWELVE_CELLS: &str = "--rocm 6.1,6.3 --llvm 17,19,22 --target gfx900";
const JOURNAL: &str = "reports/latest/journal.jsonl";
const LAST_COMPLETE: &str = "reports/latest/last-complete-results.json";

fn verdicts(cells: &[Value]) -> Vec<String> {
    let mut verdicts: Vec<_> =
        cells.iter().map(|cell| format!("{} {}", cell["id"], verdict(cell))).collect();
    verdicts.sort();
    verdicts
}

fn start(project: &Project, flags: &str) -> Child {
    let mut command = project.command(&format!("run --device virtual --jobs 1 {flags}"));
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn journal_lines(project: &Project) -> usize {
    fs::read_to_string(project.path(JOURNAL)).map_or(0, |text| text.lines().count())
}

#[test]
fn a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one() {
    let unbroken = verdicts(&Project::new().run(TWELVE_CELLS));
    let project = Project::new();
    for lines in [1, 3, 6, 9] {
        let mut run = start(&project, &format!("{TWELVE_CELLS} --no-cache --resume"));
        wait_until(|| journal_lines(&project) >= lines);
        run.kill().unwrap();
        run.wait().unwrap();
    }
    // A full disk leaves half a line.
    let journal = project.read(JOURNAL);
    project.write(JOURNAL, format!("{journal}{{\"id\":\"rocm-6"));
    let kept: Value = serde_json::from_str(journal.lines().nth(1).unwrap()).unwrap();

    let cells = project.run(&format!("{TWELVE_CELLS} --resume"));
    assert_eq!(verdicts(&cells), unbroken);
    assert_eq!(project.results()["run"]["complete"], true);
    let same = cells.iter().find(|cell| cell["id"] == kept["id"]).unwrap();
    assert_eq!(same["finished"], kept["finished"]);
}

#[test]
fn the_journal_of_another_plan_is_refused_and_left_alone() {
    let project = Project::new();
    project.run("--rocm 6.3 --llvm 19 --target gfx900 --kernel saxpy");
    let journal = project.read(JOURNAL);
    let other = "run --device virtual --rocm 6.3 --llvm 19 --target gfx90a --kernel saxpy --resume";
    assert_contains(&project.rocmatrix(other).expect(2).stderr, "different plan");
    assert_eq!(project.read(JOURNAL), journal);
}

/// A cell that passes, and then one whose grandchild sleeps and leaves its process id.
fn hanging() -> (Project, Child, impl Fn() -> bool) {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.3'\ntarget = 'gfx900'\nkernel = ['quick', 'slow']\n\
         [kernel.quick]\nrun = ['true']\n\
         [kernel.slow]\nrun = ['sh', '-c', 'sleep 900 & echo $! >new; mv new pid; wait']",
    );
    let run = start(&project, "--timeout 900");
    wait_until(|| project.path("pid").exists());
    let stat = format!("/proc/{}/stat", project.read("pid").trim());
    let has_ended = move || !fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z "));
    assert!(!has_ended());
    (project, run, has_ended)
}

#[test]
fn an_interrupted_run_stops_its_children_and_reports_what_it_has() {
    // `timeout` signals twice, and so does a CI runner.
    for signals in [&[Signal::INT][..], &[Signal::TERM], &[Signal::INT, Signal::TERM]] {
        let (project, mut run, sleeper_has_ended) = hanging();
        signals.iter().for_each(|&signal| kill_process(Pid::from_child(&run), signal).unwrap());
        assert_eq!(run.wait().unwrap().code(), Some(130));
        wait_until(sleeper_has_ended);
        assert_eq!(project.results()["run"]["complete"], false);
        assert_eq!(project.cells().iter().map(verdict).collect::<Vec<_>>(), ["pass run"]);
    }
}

/// Last night `first` passed and `second` failed. Tonight `first` fails, and `second` hangs until
/// the run is interrupted, after which it passes.
fn interrupted_tonight(flags: &str) -> Project {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.3'\ntarget = 'gfx900'\nkernel = ['first', 'second']\n\
         [kernel.first]\nrun = ['sh', 'first']\n[kernel.second]\nrun = ['sh', 'second']",
    );
    project.write("first", "true").write("second", "false").run("");
    project.write("first", "false").write("second", "touch started; sleep 900");
    let mut run = start(&project, &format!("{flags} --timeout 900"));
    wait_until(|| project.path("started").exists());
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    project.write("second", "true");
    project
}

#[test]
fn an_interruption_does_not_cost_the_baseline_in_the_same_folder() {
    for resume in ["--resume", ""] {
        let project = interrupted_tonight("--baseline reports/latest");
        let again = format!("run --device virtual --baseline reports/latest {resume}");
        let changes = project.rocmatrix(&again).expect(1).stdout;
        assert_contains(&changes, "Regressions (1)");
        assert_contains(&changes, "Fixes (1)");
        assert!(!project.path(LAST_COMPLETE).exists());
    }
}

#[test]
fn the_baseline_that_an_earlier_release_set_aside_is_found() {
    let project = interrupted_tonight("");
    fs::rename(project.path(LAST_COMPLETE), project.path("reports/latest/previous.json")).unwrap();
    let again = project.rocmatrix("run --device virtual --baseline reports/latest --resume");
    assert_contains(&again.expect(1).stdout, "Regressions (1)");
}

#[test]
fn the_users_own_files_in_the_output_folder_stay() {
    let project = Project::with_script("rocm", "true");
    let own = ["previous.json", "slurm/run-mi210/job.sh", "cells/rocm-6/a", "objects/a.hsaco"];
    own.iter().for_each(|file| _ = project.write(file, "mine"));
    project.rocmatrix("run --device virtual --out .").expect(0);
    assert_eq!(own.map(|file| project.read(file)), ["mine"; 4]);
}

#[test]
fn an_interrupted_rerun_of_the_failures_can_be_resumed() {
    let project = interrupted_tonight("--rerun-failed reports/latest");
    let cells = project.run("--rerun-failed reports/latest --resume");
    assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["pass run", "pass run"]);
}

#[test]
fn no_step_outlives_a_killed_harness() {
    let (_project, mut run, sleeper_has_ended) = hanging();
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until(sleeper_has_ended);
}

#[test]
fn three_shards_merged_equal_one_whole_run() {
    let project = Project::new();
    let whole = verdicts(&project.run(TWELVE_CELLS));
    let shard = |index| start(&project, &format!("{TWELVE_CELLS} --shard {index}/3 --out {index}"));
    for mut run in [1, 2, 3].map(shard) {
        assert!(run.wait().unwrap().success());
    }
    let merged = project.rocmatrix("report --format json 1 2 3").expect(0).json();
    assert_eq!(verdicts(merged["cells"].as_array().unwrap()), whole);
    assert_eq!(merged["run"]["complete"], true);

    let lacking = project.rocmatrix("report --format json 1 3");
    assert_eq!(lacking.json()["run"]["complete"], false);
    assert_contains(&lacking.stderr, "2/3");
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

/// Kernels `a` to `d`, each a script of that name that passes.
fn four_scripts() -> Project {
    let names = ["a", "b", "c", "d"];
    let kernels = names.map(|name| format!("[kernel.{name}]\nrun = ['sh', '{name}']\n"));
    let matrix = format!("[matrix]\nrocm = '6.3'\ntarget = 'gfx900'\n{}", kernels.concat());
    let project = Project::with_matrix(&matrix);
    names.iter().for_each(|name| _ = project.write(name, "true"));
    project
}

fn interrupt_in_b(project: &Project, flags: &str) {
    let mut run = start(project.write("b", "touch started; sleep 900"), flags);
    wait_until(|| project.path("started").exists());
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    project.write("b", "true");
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
    interrupt_in_b(project.write("a", "false"), "");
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
fn an_interrupted_shard_has_lost_its_own_cells_and_no_others() {
    let project = four_scripts();
    project.rocmatrix("run --device virtual --out whole").expect(0);
    interrupt_in_b(&project, "--shard 1/2");
    let diff = project.rocmatrix("diff whole reports/latest --format json").expect(1);
    assert_contains(&diff.stderr, "now: The results are incomplete");
    let lost = diff.json()["lost"].as_array().unwrap().clone();
    assert_eq!(lost.iter().map(|cell| &cell["kernel"]).collect::<Vec<_>>(), ["b"]);
}

#[test]
fn kinds_of_change_without_a_baseline_get_a_warning() {
    let stderr = |flags| four_scripts().rocmatrix(flags).expect(0).stderr;
    assert_contains(&stderr("run --device none --fail-on flaky"), "without --baseline");
    assert!(!stderr("run --device none").contains("--baseline"));
}

#[test]
fn a_journal_of_format_1_can_still_be_resumed() {
    let project = Project::with_matrix(include_str!("format-1/matrix.toml"));
    project.write(JOURNAL, include_str!("format-1/journal.jsonl")).write("input", "frozen\n");
    // The journal has the first cell as a pass. Run again, it would fail as the second does.
    let cells = project.run("--resume");
    assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["pass run", "fail run"]);
}
