//! Runs that are killed, interrupted, split and continued.

mod baselines;
mod reruns;
mod resuming;
mod shards;

use std::fs;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Project, verdict, wait_until};

const JOURNAL: &str = "reports/latest/journal.jsonl";
const TWELVE_CELLS: &str = "--rocm 6.1,6.3 --llvm 17,19,22 --target gfx900";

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

fn interrupt_in(script: &str, project: &Project, flags: &str) {
    assert_eq!(signal_in(Signal::INT, script, project, flags), Some(130));
}

/// Signals a run while the script hangs, and leaves that script passing. Gives the exit code.
fn signal_in(signal: Signal, script: &str, project: &Project, flags: &str) -> Option<i32> {
    project.write(script, "touch started; sleep 900");
    let mut run = start(project, &format!("{flags} --timeout 900"));
    wait_until(|| project.path("started").exists());
    kill_process(Pid::from_child(&run), signal).unwrap();
    let code = run.wait().unwrap().code();
    fs::remove_file(project.path("started")).unwrap();
    project.write(script, "true");
    code
}

/// Last night `first` passed and `second` failed. Tonight `first` fails, and `second` hangs until
/// the run is interrupted, after which it passes.
fn interrupted_tonight(flags: &str) -> Project {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.3'\ntarget = 'gfx900'\nkernel = ['first', 'second']\n\
         [kernel.first]\nrun = ['sh', '-c', '. ./first']\n\
         [kernel.second]\nrun = ['sh', '-c', '. ./second']",
    );
    project.write("first", "true").write("second", "false").run("");
    interrupt_in("second", project.write("first", "false"), flags);
    project
}

/// Kernels `a` to `d`, each a script of that name that passes. The commands do not name the files,
/// so a test can change a cell's outcome without `--resume` seeing an edit.
fn four_scripts() -> Project {
    let names = ["a", "b", "c", "d"];
    let kernels = names.map(|name| format!("[kernel.{name}]\nrun = ['sh', '-c', '. ./{name}']\n"));
    let matrix = format!("[matrix]\nrocm = '6.3'\ntarget = 'gfx900'\n{}", kernels.concat());
    let project = Project::with_matrix(&matrix);
    names.iter().for_each(|name| _ = project.write(name, "true"));
    project
}
