//! `rocmatrix exec`: what a command finds.

mod passing_through;

use std::process::Command;

use crate::hardware::rig::Rig;
use crate::support::{Output, Project, assert_contains, repository};

const EXEC: &str = "exec --rocm 6.3 --gpu gfx1100 --device virtual";

fn compile(project: &Project, name: &str) {
    let mut cc = Command::new("cc");
    cc.arg(repository(&format!("harness/tests/exec/{name}.c"))).args(["-ldl", "-o"]);
    Output::of(cc.arg(project.path(name))).expect(0);
}

#[test]
fn a_program_finds_the_runtime_and_the_gpu_with_no_matrix() {
    let project = Project::new();
    compile(&project, "list_gpus");
    assert_eq!(project.rocmatrix(&format!("{EXEC} -- ./list_gpus")).expect(0).stdout, "gfx1100\n");
    assert_eq!(project.path("").read_dir().unwrap().count(), 1);
}

#[test]
fn llvm_is_on_the_path_if_it_is_asked_for() {
    let output = Project::new().rocmatrix(&format!("{EXEC} --llvm 19 -- llc --version")).expect(0);
    assert_contains(&output.stdout, "LLVM version 19.");
}

#[test]
fn a_matrix_lends_its_releases_and_variables_but_not_its_axes_or_rules() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = ['6.0', '6.1']\nllvm = ['17', '19']\ntarget = 'gfx900'\n\
         kernel = 'saxpy'\nenv = { GREETING = 'hello', OWN = '{{ own }}' }\n\
         axes.own = ['a', 'b']\n[rocm.site]\nconda = '6.3'\n\
         [[exclude]]\nrocm = '6.0'\nreason = 'too old'",
    );
    let script = "sh -c 'echo $GREETING $ROCM_PATH'";
    let output = project.rocmatrix(&format!("exec --rocm site --gpu gfx90a -- {script}")).expect(0);
    assert!(output.stdout.starts_with("hello /"), "{output:?}");
    assert_contains(&output.stdout, "rocm-6.3");
}

#[test]
fn the_runtimes_settings_are_inherited_unless_they_pick_another_release_or_gpu() {
    let script = "sh -c 'echo $AMD_LOG_LEVEL ${HIP_VISIBLE_DEVICES-unset} $ROCM_PATH'";
    let project = Project::new();
    let mut command = project.command(&format!("{EXEC} -- {script}"));
    command.envs([("AMD_LOG_LEVEL", "3"), ("HIP_VISIBLE_DEVICES", "7"), ("ROCM_PATH", "/other")]);
    let stdout = Output::of(&mut command).expect(0).stdout;
    assert!(stdout.starts_with("3 unset /") && !stdout.contains("/other"), "{stdout}");
}

#[test]
fn a_mistake_is_refused_and_the_command_is_not_run() {
    for (flags, code, reason) in [
        ("--rocm 6.3,6.1 --gpu gfx900", 2, "--rocm: a command takes only one value"),
        ("--rocm trunk --gpu gfx900", 2, "`trunk` is no version"),
        ("--rocm 6.3 --gpu vega", 2, "--gpu: "),
        ("--rocm 6.3 --gpu gfx600 --device virtual", 2, "cannot play gfx600"),
        ("--rocm 6.3 --gpu gfx900 --device none", 2, "needs a GPU"),
        ("--rocm 4.0 --gpu gfx900", 3, "needs a container engine"),
    ] {
        let project = Project::new();
        let output = project.rocmatrix(&format!("exec {flags} -- touch ran")).expect(code);
        assert_contains(&output.stderr, reason);
        assert!(!project.path("ran").exists());
    }
}

#[test]
fn a_real_gpu_is_picked_and_is_locked_while_the_command_runs() {
    let rig = Rig::with(&["gfx900", "gfx90a"]);
    compile(&rig.project, "list_gpus");
    let exec = "exec --rocm 6.3 --gpu gfx90a --device hardware --";
    assert_eq!(rig.rocmatrix(&format!("{exec} ./list_gpus")).expect(0).stdout, "gfx90a\n");
    let absent = rig.rocmatrix("exec --rocm 6.3 --gpu gfx1100 --device hardware true").expect(3);
    assert_contains(&absent.stderr, "gfx1100");

    // The inner command waits for the GPU of the outer one, and is ended once it has said so.
    let inner = format!("{} {exec} touch ran", env!("CARGO_BIN_EXE_rocmatrix"));
    let script = format!(
        "unset LD_PRELOAD ROCR_VISIBLE_DEVICES; {inner} 2>said &
         until grep -q 'which is in use' said || [ -e ran ]; do sleep 0.1; done; kill $!; wait"
    );
    rig.project.write("nested.sh", script);
    rig.rocmatrix(&format!("{exec} sh nested.sh")).expect(0);
    assert_contains(&rig.project.read("said"), "Waiting");
    assert!(!rig.project.path("ran").exists());
}

#[test]
#[ignore = "needs a Debian mirror and user namespaces"]
fn rocminfo_and_opencl_see_the_gpu() {
    let exec = |command| {
        Project::new()
            .rocmatrix(&format!("exec --rocm 7.2 --gpu gfx950 --device virtual {command}"))
    };
    assert_contains(&exec("rocminfo").expect(0).stdout, "amdgcn-amd-amdhsa--gfx950");
    let devices = exec("clinfo --list").expect(0).stdout;
    assert_eq!(devices.matches("gfx950").count(), 1, "{devices}");
}

#[test]
#[ignore = "needs a Debian mirror"]
fn a_release_without_rocminfo_gets_debians() {
    let output = Project::new().rocmatrix(&format!("{EXEC} -- rocminfo")).expect(0);
    assert_contains(&output.stdout, "amdgcn-amd-amdhsa--gfx1100");
}
