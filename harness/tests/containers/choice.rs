//! What `--engine auto` chooses. Scripts stand in for the engines, so no container runs.

use std::process::Command;

use super::call;
use crate::hardware::rig::Rig;
use crate::support::{Output, Project, assert_contains, assert_verdict};

/// Puts a rootless Podman with this runtime and no images on the `PATH`, and a Docker that is down.
fn with_podman(project: &Project, runtime: &str, command: &mut Command) -> Output {
    let info = serde_json::json!({
        "host": { "security": { "rootless": true }, "ociRuntime": { "name": runtime } }
    });
    let calls = project.write("calls", "").path("calls");
    let podman = format!("#!/bin/sh\necho \"$1\" >>{calls:?}\n[ \"$1\" = info ] && echo '{info}'");
    project.write_program("bin/podman", podman).write_program("bin/docker", "#!/bin/sh\nexit 1");
    let path = format!("{}:/usr/bin:/bin", project.path("bin").display());
    Output::of(command.env("PATH", path).env("ROCMATRIX_ENGINE", "auto"))
}

#[test]
fn an_image_is_pulled_only_for_a_matrix_that_asks_for_one() {
    for (settings, is_pulled) in [
        ("", false),
        ("image_packages = ['python3']", true),
        ("base_image = 'localhost/own'", true),
        ("engine_run_args = ['--memory=8g']", true),
    ] {
        let project = Project::with_matrix(&format!(
            "[matrix]\nrocm = '6.3'\nllvm = '19'\ntarget = 'gfx900'\nkernel = 'saxpy'\n\
             [settings]\n{settings}"
        ));
        for command in ["fetch", "run --device virtual"] {
            with_podman(&project, "crun", &mut project.command(command)).expect(0);
            assert_eq!(project.read("calls").contains("pull"), is_pulled, "{command} {settings}");
        }
        assert_verdict(&project.cells()[0], "pass shutdown");
    }
}

#[test]
fn the_built_in_matrix_unpacks_debians_release_in_place_of_building_its_image() {
    let project = Project::new();
    let planned = |args| with_podman(&project, "crun", &mut project.command(args)).expect(0).stdout;
    assert!(!planned("plan").contains("built unless"));
    assert_contains(&planned("plan --engine podman"), "built unless");
    project
        .write("matrix.toml", "[matrix]\nrocm = '7.2'\ntarget = 'gfx900'\n[kernel.a]\nrun = 'a'");
    assert_contains(&planned("plan"), "built unless");
}

#[test]
#[ignore = "needs root"]
fn a_podman_that_would_lose_the_gpus_group_is_passed_over() {
    let rig = Rig::with(&["gfx900"]);
    let kfd = format!("{}/dev/kfd", rig.root);
    call(&format!("chown 4242:34567 {kfd}"));
    let passed_over = "Engine: host, since rootless podman drops the group";
    for (mode, runtime, args, note) in [
        ("660", "runc", "run", passed_over),
        ("660", "runc", "fetch", passed_over),
        ("660", "runc", "run --device virtual", "Engine: podman"),
        ("660", "runc", "run --target gfx90a", "Engine: podman"),
        ("660", "crun", "run", "Engine: podman"),
        ("666", "runc", "run", "Engine: podman"),
    ] {
        call(&format!("chmod {mode} {kfd}"));
        let mut command = Command::new("/usr/bin/setpriv");
        command.args(["--groups=34567", env!("CARGO_BIN_EXE_rocmatrix")]).args(args.split(' '));
        command.current_dir(rig.project.path("")).env("ROCMATRIX_SYSROOT", &rig.root);
        assert_contains(&with_podman(&rig.project, runtime, &mut command).expect(0).stderr, note);
    }
}
