//! `--executor slurm`, on the two-node cluster that `.ci/setup/slurm.sh` starts.

use std::process::{Child, Command, Stdio};

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Output, Project, assert_contains, verdict, wait_until};

const MATRIX: &str = r#"
[matrix]
rocm = "6.3"
llvm = "19"
target = ["gfx90a", "gfx1100"]
kernel = ["saxpy", "witness"]

[kernel.witness]
run = ["./witness", "{{ gpu }}"]

[slurm.gpu]
gfx90a = { gres = "gpu:mi210:1" }
gfx1100 = { constraint = "rdna" }
"#;

/// Says where it runs. On gfx1100 it then names its job, and hangs until there is a file `go`.
const WITNESS: &str = r#"#!/bin/sh
echo "$SLURMD_NODENAME" >>"$1.nodes"
[ "$1" = gfx1100 ] && [ ! -e go ] || exit 0
echo "$SLURM_JOB_ID" >job.new && mv job.new job
exec sleep 600
"#;

fn project() -> Project {
    let project = Project::with_matrix(MATRIX);
    project.write_program("witness", WITNESS);
    project
}

/// Never the machine's own cluster, if it has one.
fn on_test_cluster(mut command: Command) -> Command {
    let config = std::env::var("ROCMATRIX_TEST_SLURM_CONF").expect("source .ci/setup/slurm.sh");
    command.env("SLURM_CONF", config);
    command
}

fn slurm(program: &str, args: &[&str]) -> String {
    Output::of(on_test_cluster(Command::new(program)).args(args)).expect(0).stdout.trim().into()
}

fn submit(project: &Project, flags: &str) -> Command {
    let args = format!("run --executor slurm --device virtual --jobs 1 {flags}");
    on_test_cluster(project.command(&args))
}

/// Starts a run, and gives the id of the job that hangs.
fn start_and_hang(project: &Project, flags: &str) -> (Child, String) {
    let child = submit(project, flags).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| project.path("job").exists());
    (child, project.read("job").trim().into())
}

fn verdicts(project: &Project) -> String {
    project.cells().iter().map(verdict).join(", ")
}

#[test]
#[ignore = "needs Slurm"]
fn a_killed_job_costs_only_its_unfinished_cells_and_they_can_be_resumed() {
    let project = project();
    let (mut run, job) = start_and_hang(&project, "");
    wait_until(|| project.read("reports/latest/journal.jsonl").contains("gfx1100_saxpy"));
    slurm("scancel", &[&job]);
    assert_eq!(run.wait().unwrap().code(), Some(3));
    let outcomes = project.cells().iter().map(|cell| cell["outcome"].clone()).collect_vec();
    assert_eq!(outcomes, ["pass", "pass", "pass", "error"]);

    project.write("go", "");
    Output::of(&mut submit(&project, "--resume")).expect(0);
    assert_eq!(verdicts(&project), "pass shutdown, pass run, pass shutdown, pass run");
    assert_eq!(project.results()["run"]["complete"], true);
    assert!(!project.path("reports/latest/slurm").exists());
    assert_eq!(project.read("gfx90a.nodes"), "node1\n");
    assert_eq!(project.read("gfx1100.nodes"), "node2\nnode2\n");
}

#[test]
#[ignore = "needs Slurm"]
fn the_cells_of_a_job_that_never_ran_say_what_became_of_it() {
    let name = format!("--name=held-{}", std::process::id());
    let job_name = name.replace("--", "--job-");
    let settings = format!("[slurm]\nsbatch_args = ['--hold', '{job_name}']");
    let project = Project::with_matrix(&format!("{MATRIX}{settings}"));
    let mut run = submit(&project, "--target gfx90a").stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| !slurm("squeue", &["--noheader", &name]).is_empty());
    slurm("scancel", &[&name]);
    assert_eq!(run.wait().unwrap().code(), Some(3));
    assert_eq!(verdicts(&project), "error, error");
    assert_contains(project.cells()[0]["message"].as_str().unwrap(), "never started");
}

#[test]
#[ignore = "needs Slurm"]
fn ctrl_c_cancels_the_jobs_and_keeps_their_finished_cells() {
    let project = project();
    let (mut run, job) = start_and_hang(&project, "--target gfx1100");
    wait_until(|| project.read("reports/latest/journal.jsonl").contains("gfx1100_saxpy"));
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert_eq!(verdicts(&project), "pass shutdown");
    assert_eq!(project.results()["run"]["complete"], false);
    wait_until(|| slurm("squeue", &["-h", "-t", "all", "-o", "%T", "-j", &job]) == "CANCELLED");

    // What is left can be finished without Slurm.
    project.write("go", "").run("--target gfx1100 --resume");
    assert_eq!(verdicts(&project), "pass shutdown, pass run");
}

#[test]
#[ignore = "needs Slurm"]
fn no_job_outlives_a_killed_harness() {
    let project = project();
    let (mut run, job) = start_and_hang(&project, "--target gfx1100 --timeout 900");
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until(|| slurm("squeue", &["-h", "-t", "all", "-o", "%T", "-j", &job]) == "CANCELLED");
}

#[test]
#[ignore = "needs Slurm"]
fn an_array_gives_what_a_local_run_gives_whatever_the_folder_is_called() {
    let project = Project::with_matrix(&format!("{MATRIX}[slurm]\njobs = 2\n"));
    let cells = "--kernel saxpy --rocm 6.1 --llvm 19,22 --target gfx90a";
    project.run(cells);
    let out = "it's 100%j $HOME";
    let flags = format!("{cells} --out {}", shlex::try_quote(out).unwrap());
    assert_contains(&Output::of(&mut submit(&project, &flags)).expect(0).stderr, "jobs: 2");

    let results = project.read(&format!("{out}/results.json"));
    let results: serde_json::Value = serde_json::from_str(&results).unwrap();
    let cells = results["cells"].as_array().unwrap();
    assert_eq!(cells.iter().map(verdict).join(", "), "pass shutdown, fail load 0x1010");
    assert_eq!(verdicts(&project), "pass shutdown, fail load 0x1010");
    for cell in cells {
        let id = cell["id"].as_str().unwrap();
        assert!(project.path(out).join("cells").join(id).join("log.txt").is_file());
        assert!(project.path(out).join(cell["object"]["file"].as_str().unwrap()).is_file());
    }
    assert!(!project.path(out).join("slurm").exists());
}

#[test]
#[ignore = "needs Slurm"]
fn a_request_that_no_node_meets_is_refused_before_anything_is_written() {
    let project = Project::with_matrix(&MATRIX.replace("rdna", "absent"));
    assert_contains(&Output::of(&mut submit(&project, "")).expect(2).stderr, "--constraint=absent");
    assert!(!project.path("reports").exists());
}

#[test]
fn a_machine_without_slurm_is_told_so() {
    let project = project();
    let mut command = project.command("run --executor slurm");
    assert_contains(&Output::of(command.env("PATH", project.path(""))).expect(2).stderr, "sbatch");
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_gets_the_values_that_flags_gave_to_the_users_axes() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = 6.3\ntarget = 'gfx90a'\naxes.mode = 'unused'\n[kernel.script]\n\
         run = ['touch', '{{ mode }} O{{ optimize }}']",
    );
    Output::of(&mut submit(&project, "--set 'mode=a=1,b c' --optimize 0")).expect(0);
    assert_eq!(verdicts(&project), "pass run, pass run");
    assert!(project.path("a=1 O0").exists() && project.path("b c O0").exists());
}
