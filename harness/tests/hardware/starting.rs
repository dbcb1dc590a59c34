//! GPUs that cannot be opened, and runtimes that refuse to start.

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
