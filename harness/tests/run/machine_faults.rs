//! What a scheduler or the machine does to a job is never a verdict.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Project, assert_contains, assert_verdict, wait_until};

#[test]
fn a_command_or_its_child_that_is_killed_or_reaches_a_limit_is_an_error() {
    for (script, reason) in [
        ("kill -KILL $$", "killed from outside"),
        ("set -e; sh -c 'kill -KILL $$'; true", "a process that sh started was killed"),
        ("ulimit -f 0; echo >file", "`ulimit -f`"),
    ] {
        let project = Project::with_script("target", script);
        project.rocmatrix("run --device virtual").expect(3);
        assert_verdict(&project.cells()[0], "error run");
        assert_contains(project.cells()[0]["message"].as_str().unwrap(), reason);
    }
}

#[test]
fn time_spent_suspended_does_not_count_toward_the_deadline() {
    // The script's parent is the agent, which keeps the deadline.
    let script = "echo $PPID >new; mv new agent; until [ -e continued ]; do sleep 0.05; done";
    let project = Project::with_script("target", script);
    let mut run = project.command("run --device virtual --timeout 5");
    let mut run = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| project.path("agent").exists());
    let agent = Pid::from_raw(project.read("agent").trim().parse().unwrap()).unwrap();
    kill_process(agent, Signal::STOP).unwrap();
    thread::sleep(Duration::from_millis(5100));
    kill_process(agent, Signal::CONT).unwrap();
    thread::sleep(Duration::from_millis(100));
    project.write("continued", "");
    run.wait().unwrap();
    assert_verdict(&project.cells()[0], "pass run");
}
