//! Streams, arguments, signals, the terminal and the exit code, on the host and in containers.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::EXEC;
use crate::support::{Output, Project, assert_contains, wait_until};

fn streams_and_the_exit_code_pass(project: &Project, exec: &str) {
    project.write("input", "typed\n");
    let script = r#"sh -c 'cat; echo "$1" >&2; echo kept >written; exit 42' sh '{{ a }} $b'"#;
    let mut command = project.command(&format!("{exec} -- {script}"));
    let output = Output::of(command.stdin(File::open(project.path("input")).unwrap())).expect(42);
    assert_eq!(output.stdout, "typed\n");
    assert_eq!(output.stderr.lines().last(), Some("{{ a }} $b"));
    assert_eq!(project.read("written"), "kept\n");

    let missing = project.rocmatrix(&format!("{exec} -- no-such-program")).expect(127);
    assert_contains(&missing.stderr, "cannot start no-such-program");
    project.rocmatrix(&format!("{exec} -- ./input")).expect(126);
}

/// Starts a script, and waits until it is running. It holds a lock on `alive` until it ends.
fn start(project: &Project, exec: &str, traps: &str) -> Child {
    let script = format!("{traps}\nexec 9>alive; flock 9; : >ready\nwhile sleep 0.1; do :; done");
    project.write("wait.sh", script);
    let child = project.command(&format!("{exec} -- sh wait.sh")).stdin(Stdio::null()).spawn();
    wait_until(|| std::fs::remove_file(project.path("ready")).is_ok());
    child.unwrap()
}

fn signals_pass(project: &Project, exec: &str) {
    for (signal, name) in [(Signal::TERM, "TERM"), (Signal::USR1, "USR1")] {
        let mut child = start(project, exec, &format!("trap 'exit 7' {name}"));
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(7), "{name}");
    }
    let mut child = start(project, exec, "");
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until(|| File::open(project.path("alive")).unwrap().try_lock().is_ok());
}

/// `script` gives the command a terminal, and types into it what it reads.
fn a_shell_has_a_terminal_and_outlives_ctrl_c(project: &Project, exec: &str) {
    // A shell that starts the tests in the background makes them ignore Ctrl-C.
    let line = format!("exec env --default-signal=INT {} {exec}", env!("CARGO_BIN_EXE_rocmatrix"));
    let mut script = Command::new("script");
    script.args(["--quiet", "--return", "--command", &line, "/dev/null"]).env("SHELL", "/bin/sh");
    script.current_dir(project.path("")).env("ROCMATRIX_ENGINE", "host");
    let mut script = script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut keys = script.stdin.take().unwrap();
    keys.write_all(b"sh -c 'trap \": >stopped; exit\" INT; : >busy; while :; do sleep 1; done'\n")
        .unwrap();
    wait_until(|| project.path("busy").exists());
    keys.write_all(b"\x03").unwrap();
    wait_until(|| project.path("stopped").exists());
    keys.write_all(b"[ -t 0 ] && [ -t 1 ] && exit 5\n").unwrap();
    assert_eq!(script.wait().unwrap().code(), Some(5));
}

fn everything_passes(project: &Project, exec: &str) {
    streams_and_the_exit_code_pass(project, exec);
    signals_pass(project, exec);
    a_shell_has_a_terminal_and_outlives_ctrl_c(project, exec);
}

#[test]
fn on_the_host() {
    everything_passes(&Project::new(), EXEC);
}

#[test]
#[ignore = "needs Podman and Docker"]
fn in_a_container() {
    for engine in ["podman", "docker"] {
        everything_passes(&Project::new(), &format!("{EXEC} --engine {engine}"));
    }
}

#[test]
#[ignore = "needs Apptainer"]
fn under_apptainer() {
    let images = std::env::var("ROCMATRIX_TEST_IMAGES").unwrap();
    let project = Project::with_matrix(&format!("[settings]\nbase_image = '{images}/trixie'"));
    everything_passes(&project, &format!("{EXEC} --engine apptainer"));
}

#[test]
fn a_command_that_dies_of_a_signal_ends_rocmatrix_with_it() {
    let project = Project::new();
    let status = project.command(&format!("{EXEC} -- sh -c 'kill -TERM $$'")).status().unwrap();
    assert_eq!(status.signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn a_signal_that_is_ignored_stays_ignored() {
    let project = Project::new();
    let mut nohup = Command::new("nohup");
    nohup.arg(env!("CARGO_BIN_EXE_rocmatrix")).args(EXEC.split(' ')).current_dir(project.path(""));
    nohup.args(["--engine=host", "sh", "-c", "kill -HUP $$ $PPID; echo alive"]);
    assert_eq!(Output::of(&mut nohup).expect(0).stdout, "alive\n");
}
