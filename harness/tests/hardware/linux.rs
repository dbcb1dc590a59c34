//! The `driver` axis on a machine with a GPU, and a real driver that refuses a queue.

use rocmatrix::amdgpu::messages::vgpu::NOTICES_VARIABLE;
use rocmatrix::vgpu::linux::Linux;
use rocmatrix::vgpu::machine::Machine;
use serde_json::Value;

use super::rig::{Rig, card, message};
use super::trouble::make_sickly;
use crate::support::{assert_contains, assert_verdict};

fn rig(processor: &str, linux: &str) -> Rig {
    let cards = vec![card(processor)];
    Rig::new(&Machine { cards, linux: Linux::parse(linux), ..Machine::default() })
}

fn on<'a>(cells: &'a [Value], linux: &str) -> &'a Value {
    cells.iter().find(|cell| cell["driver"] == linux).unwrap()
}

#[test]
fn a_cell_for_another_linux_never_runs_on_the_gpu() {
    let rig = rig("gfx900", "6.18.4");
    let cells = rig.run("--driver 6.11,6.18,6.18.4", 0);
    assert_verdict(on(&cells, "6.18.4"), "pass shutdown");
    assert_verdict(on(&cells, "6.18"), "skip");
    assert_verdict(on(&cells, "6.11"), "skip");
    assert_contains(message(on(&cells, "6.11")), "this machine runs Linux 6.18.4, not 6.11");

    rig.rocmatrix("run --device auto --driver 6.11,6.18.4").expect(0);
    let cells = rig.project.cells();
    assert_verdict(on(&cells, "6.11"), "pass shutdown");
    assert_eq!(on(&cells, "6.11")["runtime"]["gpu_node"], Value::Null);
    assert_eq!(on(&cells, "6.18.4")["runtime"]["gpu_node"], 1);
}

#[test]
fn only_the_kernel_log_shows_that_a_real_driver_refused_a_queue() {
    let rig = rig("gfx1151", "6.18.4");
    make_sickly(&rig, "");
    // A real driver has no channel to us.
    rig.set_env(NOTICES_VARIABLE, "/dev/null");

    for cell in rig.run("--loader hsa,hip", 0) {
        assert_eq!([&cell["outcome"], &cell["device"]], ["fail", "hardware"], "{cell:#}");
        assert_eq!(cell["cause"], Value::Null, "{cell:#}");
    }

    rig.set_env("LOGS_REFUSED_QUEUES", "1");
    for cell in rig.run("--loader hsa,hip", 0) {
        assert_eq!(cell["cause"]["id"], "driver-refuses-queue", "{cell:#}");
    }
}
