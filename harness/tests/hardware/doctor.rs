//! `rocmatrix doctor`.

use serde_json::json;

use super::rig::Rig;
use crate::support::{Output, assert_contains};

/// Puts a Docker whose daemon is down, and no Podman, on the `PATH`.
fn doctor(rig: &Rig, args: &str) -> Output {
    let docker = "#!/bin/sh\necho 'Cannot connect to the Docker daemon' >&2; exit 1";
    rig.project.write_program("bin/docker", docker);
    rig.project.write("bin/podman", "This file may not be executed.");
    let mut command = rig.command(&format!("doctor {args}"));
    command.env("PATH", rig.project.path("bin")).env("HSA_OVERRIDE_GFX_VERSION", "9.0.0");
    Output::of(&mut command).expect(0)
}

#[test]
fn each_problem_comes_with_a_remedy() {
    let rig = Rig::with(&["gfx900", "gfx90a"]);
    rig.deny("/dev/dri/renderD130");

    let text = doctor(&rig, "").stdout;
    assert_contains(&text, "gfx900 at node 1: ready");
    assert_contains(&text, "gfx90a:sramecc- at node 2: not usable");
    assert_contains(&text, "Permission denied (os error 13)\nremedy:  join the group");
    assert_contains(&text, "Cannot connect to the Docker daemon\nremedy:  start its daemon");
    assert_contains(&text, "cleared      HSA_OVERRIDE_GFX_VERSION");

    let report = doctor(&rig, "--format json").json();
    assert_eq!(report["usable_nodes"], json!([1]));
    assert_eq!(report["engines"][0]["installed"], false);
    assert_eq!([&report["engines"][1]["installed"], &report["engines"][1]["works"]], [true, false]);
    assert_contains(report["problems"][0]["summary"].as_str().unwrap(), "renderD130");
}

#[test]
fn wsl_is_not_told_to_load_amdgpu() {
    let rig = Rig::with(&[]);
    std::fs::remove_dir_all(rig.project.path("root/sys")).unwrap();
    assert_contains(&doctor(&rig, "").stdout, "modprobe amdgpu");

    rig.project.write("root/dev/dxg", "");
    let text = doctor(&rig, "").stdout;
    assert_contains(&text, "this is WSL");
    assert!(!text.contains("modprobe"), "{text}");
}

#[test]
fn a_store_that_cannot_be_made_is_a_finding() {
    let rig = Rig::with(&[]);
    let mut command = rig.command("doctor");
    command.env("PATH", "").env("ROCMATRIX_HOME", rig.project.path("matrix.toml/store"));
    let text = Output::of(&mut command).expect(0).stdout;
    assert_contains(&text, "none, so `--device auto` uses the virtual GPU");
    assert_contains(&text, "remedy:  set ROCMATRIX_HOME");
}
