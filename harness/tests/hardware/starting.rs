//! GPUs that cannot be opened, and runtimes that refuse to start.

use rocmatrix::vgpu::topology::TOPOLOGY;
use serde_json::{Value, json};

use super::rig::{FAILING_PROGRAM, Rig, VIRTUAL_DRIVER, find, message};
use crate::support::{assert_contains, assert_verdict};

#[test]
fn a_gpu_without_permission_is_an_error_with_a_remedy() {
    for device in ["/dev/kfd", "/dev/dri/renderD129"] {
        let rig = Rig::with(&["gfx900"]);
        rig.deny(device);
        let cell = &rig.run("", 3)[0];
        assert_eq!([&cell["outcome"], &cell["hsa_status"]], [&json!("error"), &Value::Null]);
        assert_contains(message(cell), &format!("{device}: Permission denied"));
        assert_contains(message(cell), "usermod -aG");
        assert_eq!(cell["cause"]["id"], "device-permission");
    }
}

#[test]
fn a_gpu_without_permission_is_not_blamed_on_its_neighbour() {
    let rig = Rig::with(&["gfx900", "gfx906"]);
    rig.deny("/dev/dri/renderD129");
    let cells = rig.run("", 3);
    let neighbour = find(&cells, "gfx906", "saxpy");
    assert_eq!(neighbour["outcome"], "error");
    assert_contains(message(neighbour), "without opening gfx900 at node 1");
}

/// ROCm 6.3 stands in for the old release, and a malformed variable for its reason to give up.
#[test]
fn rocm_4_2_is_not_blamed_while_a_cgroup_hides_a_link() {
    let rig = Rig::with(&["gfx900"]);
    let runtime = rig.run("", 0)[0]["runtime"]["file"].as_str().unwrap().to_owned();
    let libraries = std::path::Path::new(&runtime).parent().unwrap();
    rig.project.write("old/.info/version", "4.2.0");
    std::os::unix::fs::symlink(libraries, rig.project.path("old/lib")).unwrap();
    rig.write_matrix(VIRTUAL_DRIVER, "[rocm.old]\npath = 'old'");
    rig.override_version("none");
    assert_verdict(&rig.run("--rocm old", 0)[0], "fail init 0x1008");

    let link = format!("/{TOPOLOGY}/nodes/0/p2p_links/0/properties");
    rig.project.write(&format!("root{link}"), "");
    rig.deny(&link);
    let cell = &rig.run("--rocm old", 3)[0];
    assert_verdict(cell, "error init");
    assert_contains(message(cell), "a device cgroup hides");
    assert_verdict(&rig.run("--rocm 6.3", 0)[0], "fail init 0x1008");
}

#[test]
fn a_refusal_to_start_is_a_verdict_only_where_all_gpus_are_alike() {
    let run = |gpus: &[&str], flags, code| {
        let rig = Rig::with(gpus);
        rig.write_matrix(VIRTUAL_DRIVER, FAILING_PROGRAM);
        // The runtime refuses to start over a malformed version.
        rig.override_version("none");
        rig.run(&format!("--target gfx900 {flags}"), code).remove(0)
    };
    for (flags, verdict, status) in [
        ("", "fail init 0x1008", "(0x1008)"),
        ("--loader hip", "fail init", "(100)"),
        ("--kernel program", "fail run", "(0x1008)"),
    ] {
        assert_verdict(&run(&["gfx900", "gfx900"], flags, 0), verdict);
        let cell = run(&["gfx900", "gfx1036"], flags, 3);
        assert_eq!(cell["outcome"], "error");
        let doubt = format!("{status}, which any of this machine's different GPUs");
        assert_contains(message(&cell), &doubt);
    }
}
