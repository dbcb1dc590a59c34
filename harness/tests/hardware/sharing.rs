//! One cell on a GPU at a time, and several GPUs at once.

use std::thread;

use super::rig::{Rig, VIRTUAL_DRIVER};
use crate::support::assert_verdict;

/// Gives the matrix kernels that all run this script, in the project's folder.
fn run_script_as(rig: &Rig, kernels: &[&str], script: &str) {
    let table = |name| format!("[kernel.{name}]\nrun = ['sh', '-c', '{script}']\n");
    rig.write_matrix(VIRTUAL_DRIVER, &kernels.iter().map(table).collect::<String>());
}

#[test]
fn concurrent_runs_take_turns_on_a_gpu() {
    let rig = &Rig::with(&["gfx900"]);
    run_script_as(rig, &["a", "b", "c"], "mkdir in-use && sleep 0.2 && rmdir in-use");
    thread::scope(|scope| {
        for out in ["one", "two"] {
            let args =
                format!("run --device hardware --kernel a,b,c --jobs 3 --strict --out {out}");
            scope.spawn(move || rig.rocmatrix(&args).expect(0));
        }
    });
}

#[test]
fn two_gpus_of_one_kind_work_at_once() {
    let rig = Rig::with(&["gfx900", "gfx900"]);
    let meet = "touch on-$ROCR_VISIBLE_DEVICES; until [ -e on-0 -a -e on-1 ]; do sleep 0.05; done";
    run_script_as(&rig, &["a", "b"], meet);
    let cells = rig.run("--kernel a,b --jobs 2 --timeout 30", 0);
    assert_eq!(cells.len(), 2);
    cells.iter().for_each(|cell| assert_verdict(cell, "pass run"));
}
