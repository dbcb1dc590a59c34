//! What `plan` says cannot run on this machine.

use itertools::Itertools;

use crate::hardware::rig::Rig;
use crate::support::{Output, Project, assert_contains};

fn obstacles(output: Output) -> Vec<String> {
    let plan = output.expect(0).json();
    let cells = plan["cells"].as_array().unwrap().iter();
    cells.map(|cell| cell["cannot_run"].as_str().unwrap_or_default().to_owned()).collect()
}

#[test]
fn each_cell_has_its_own_reason_and_the_text_counts_them() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.3'\ntarget = 'gfx900'\nkernel = 'plain'\n\
         [kernel.plain]\nrun = 'true'\n\
         [kernel.imaged]\nrun = 'true'\nimage = 'ci:{{ rocm }}'\n\
         [rocm.site]\nimage = 'rocm.sif'",
    );
    for (flags, reason) in [
        ("--rocm 4.0", "ROCm 4.0: it comes as a container image"),
        ("--rocm site", "rocm.sif is a path, and only --engine apptainer"),
        ("--kernel imaged", "the kernel `imaged`: it comes as a container image"),
        ("--target gfx600 --device virtual", "the virtual GPU cannot play gfx600"),
    ] {
        let found = obstacles(project.rocmatrix(&format!("plan --format json {flags}")));
        assert_contains(&found[0], reason);
    }
    assert_eq!(obstacles(project.rocmatrix("plan --format json --device none")), [""]);
    assert!(!project.rocmatrix("plan").expect(0).stdout.contains("Cannot run"));
    let text = project.rocmatrix("plan --rocm 4.0,6.3 --target gfx900,gfx906").expect(0).stdout;
    assert_contains(&text, "\nCannot run on this machine:\n  2 cells: ROCm 4.0: ");
}

#[test]
fn an_engine_that_is_installed_but_does_not_answer_is_no_engine() {
    let project = Project::new();
    project.write_program("bin/docker", "#!/bin/sh\nexit 1");
    for (engine, note) in [("auto", "Engine: host"), ("docker", "`run` would not start")] {
        let flags = "--rocm 4.0,7.2 --llvm 19 --target gfx900 --kernel saxpy --format json";
        let mut plan = project.command(&format!("plan --engine {engine} {flags}"));
        let output = Output::of(plan.env("PATH", project.path("bin")));
        assert_contains(&output.stderr, note);
        let can_run = obstacles(output).iter().map(String::is_empty).collect_vec();
        assert_eq!(can_run, [false, true]);
    }
}

#[test]
fn a_gpu_that_this_machine_lacks_is_named() {
    let flags = "--device hardware --target gfx900,gfx90a --format json";
    let found = obstacles(Rig::with(&["gfx900"]).rocmatrix(&format!("plan {flags}")));
    assert_eq!(found[0], "");
    assert_contains(&found[1], "gfx90a");
}
