//! Runs that are killed or interrupted, and then continued.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{JOURNAL, TWELVE_CELLS, start, verdicts};
use crate::support::{Project, assert_contains, verdict, wait_until};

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

#[test]
fn no_step_outlives_a_killed_harness() {
    let (_project, mut run, sleeper_has_ended) = hanging();
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until(sleeper_has_ended);
}

#[test]
fn a_journal_of_format_1_can_still_be_resumed() {
    let project = Project::with_matrix(include_str!("format-1/matrix.toml"));
    project.write(JOURNAL, include_str!("format-1/journal.jsonl")).write("input", "frozen\n");
    // The journal has the first cell as a pass. Run again, it would fail as the second does.
    let cells = project.run("--resume");
    assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["pass run", "fail run"]);
}

#[test]
fn a_finished_cell_is_run_again_if_its_header_or_its_expected_values_changed() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.3'\nllvm = '19'\ntarget = 'gfx900'\n\
         [kernel.k]\nsource = 'k.cl'\nincludes = ['inc']\ngrid = [1]\nworkgroup = [1]\n\
         args = [{ buffer = 'u32', expect = 'want.bin' }]",
    );
    project.write("k.cl", "#include \"v.h\"\n__kernel void k(__global unsigned *o) { o[0] = V; }");
    for (file, edited) in [("inc/v.h", "#define V 2"), ("want.bin", "\x02\0\0\0")] {
        project.write("inc/v.h", "#define V 1").write("want.bin", "\x01\0\0\0");
        assert_eq!(verdict(&project.run_one("")), "pass shutdown");
        let resumed = project.write(file, edited).run_one("--resume");
        assert_eq!(verdict(&resumed), "fail verify", "{file}");
        assert_contains(resumed["message"].as_str().unwrap(), "the values came from want.bin");
    }
}
