//! Finding the GPUs, and showing each cell the right one.

use std::fs;
use std::os::unix::fs::symlink;

use rocmatrix::vgpu::machine::{Card, Machine};
use serde_json::json;

use super::rig::{Rig, VIRTUAL_DRIVER, card, find, gpu_agents, message, placements};
use crate::support::{Output, assert_contains};

#[test]
fn two_different_gpus_each_get_their_own_cells() {
    let rig = Rig::with(&["gfx900", "gfx1030"]);
    let cells = rig.run("--target native,gfx90a", 0);
    assert_eq!(
        placements(&cells),
        ["gfx1030 pass shutdown on node 2", "gfx900 pass shutdown on node 1", "gfx90a skip"]
    );
    for cell in cells.iter().filter(|cell| cell["outcome"] == "pass") {
        let names: Vec<_> = gpu_agents(cell).iter().map(|agent| &agent["name"]).collect();
        assert_eq!(names, [&cell["gpu"]]);
        // The harness took this for hardware, but the driver has said what it is.
        assert_eq!(cell["device"], "virtual");
    }
}

#[test]
fn an_apu_beside_a_discrete_gpu_runs_with_the_full_profile() {
    let cells = Rig::with_apu_beside(&["gfx803"]).run("", 0);
    assert_eq!(
        placements(&cells),
        ["gfx803 pass shutdown on node 1", "gfx902 pass shutdown on node 0"]
    );
    for cell in cells {
        assert_eq!(gpu_agents(&cell)[0]["full_profile"], cell["gpu"] == "gfx902");
    }
}

#[test]
fn a_gpu_whose_memory_the_host_cannot_see_runs_kernels() {
    let rig = Rig::with(&["gfx1100"]);
    // Behind a small BAR the heap is private, and no link leads from the CPU to the GPU.
    rig.edit_topology("1/mem_banks/0/properties", "heap_type 1", "heap_type 2");
    rig.edit_topology("0/properties", "io_links_count 1", "io_links_count 0");
    assert_eq!(placements(&rig.run("--loader hsa,hip", 0)), ["gfx1100 pass shutdown on node 1"; 2]);
}

#[test]
fn sram_ecc_tells_two_gpus_of_one_chip_apart() {
    let cards = vec![card("gfx90a"), Card { sram_ecc: true, ..card("gfx90a") }];
    let rig = Rig::new(&Machine { cards, ..Machine::default() });
    assert_eq!(
        placements(&rig.run("--target gfx90a:sramecc+:xnack+,gfx90a:sramecc-", 0)),
        [
            "gfx90a:sramecc+:xnack+ pass shutdown on node 2",
            "gfx90a:sramecc- pass shutdown on node 1"
        ]
    );
}

#[test]
fn a_mode_that_the_gpu_refuses_is_an_error_and_no_verdict() {
    let rig = Rig::with(&["gfx900"]);
    rig.write_matrix(VIRTUAL_DRIVER, "[kernel.program]\nrun = 'true'");
    let cells = rig.run("--target gfx900:xnack+ --kernel saxpy,program", 3);
    for cell in [&cells[0], &cells[1]] {
        assert_eq!(cell["outcome"], "error");
        assert_contains(message(cell), "should be gfx900:xnack+");
    }
}

#[test]
fn rocr_visible_devices_is_kept_to_and_other_variables_are_cleared() {
    let cards = vec![card("gfx906"), card("gfx900"), Card { unique_id: 0xab, ..card("gfx900") }];
    let rig = Rig::new(&Machine { cards, ..Machine::default() });
    // A GPU whose render node is not there, as in a container, takes no index.
    fs::remove_file(format!("{}/dev/dri/renderD129", rig.root)).unwrap();
    for visible in ["1", "GPU-00000000000000ab"] {
        let mut command = rig.command("run --device hardware --target native,gfx906");
        command.env("ROCR_VISIBLE_DEVICES", visible).env("HSA_OVERRIDE_GFX_VERSION", "10.3.0");
        Output::of(command.env("AMD_CLOUD_TOKEN", "hunter2")).expect(0);
        assert_eq!(
            placements(&rig.project.cells()),
            ["gfx900 pass shutdown on node 3", "gfx906 skip"]
        );
        let cleared = &rig.project.results()["run"]["hosts"]["local"]["cleared_env"];
        assert_eq!(cleared["HSA_OVERRIDE_GFX_VERSION"], "10.3.0");
        assert_eq!(cleared["AMD_CLOUD_TOKEN"], "(hidden)");
    }
}

#[test]
fn the_matrix_may_override_the_chip() {
    let rig = Rig::with(&["gfx1031"]);
    rig.override_version("10.3.0");
    let cells = rig.run("--target gfx1030 --gpu native", 0);
    assert_eq!(placements(&cells), ["gfx1031 pass shutdown on node 1"]);
}

#[test]
fn auto_takes_the_gpu_that_is_there_and_the_virtual_one_for_the_rest() {
    let rig = Rig::with(&["gfx900"]);
    let matrix = rig.project.read("matrix.toml");
    let without_env: Vec<_> = matrix.lines().filter(|line| !line.contains("env =")).collect();
    let kernels = "[kernel.show]\nrun = ['sh', 'show.sh']\n[kernel.idle]\nrun = 'true'";
    let show = "echo index=$ROCR_VISIBLE_DEVICES.; head -c0 root/dev/kfd ${LD_PRELOAD:+/dev/kfd}";
    rig.project.write("show.sh", show).write("matrix.toml", without_env.join("\n") + kernels);
    rig.rocmatrix("run --device auto --kernel show,idle --target gfx900,gfx906").expect(0);
    let cells = rig.project.cells();
    let device = |gpu, kernel| &find(&cells, gpu, kernel)["device"];
    assert_eq!([device("gfx900", "show"), device("gfx906", "show")], ["hardware", "virtual"]);
    assert_eq!([device("gfx900", "idle"), device("gfx906", "idle")], ["none", "none"]);
    assert!(find(&cells, "gfx900", "show")["dispatches"].is_null());
    assert_contains(&cells[0]["stages"].to_string(), "index=0.");
}

#[test]
fn the_machine_is_recorded_even_where_the_kernel_is_old() {
    let rig = Rig::with(&["gfx906"]);
    rig.edit_topology("1/properties", "gfx_target_version", "unknown");
    rig.project
        .write("root/sys/module/amdgpu/version", "5.6.19\n")
        .write("root/sys/class/drm/renderD129/device/fw_version/smc_fw_version", "0x00283200\n");
    assert_eq!(placements(&rig.run("", 0)), ["gfx906 pass shutdown on node 1"]);
    let host = &rig.project.results()["run"]["hosts"]["local"];
    assert_eq!(host["driver"], "5.6.19");
    assert_eq!(
        host["gpus"][0]["firmware"],
        json!({"mec": "1000", "sdma": "1000", "smc": "0x00283200"})
    );
}

#[test]
fn with_no_gpu_the_run_exits_3_and_says_why() {
    let args = "run --device hardware --target gfx900";
    let rig = Rig::with(&[]);
    assert_contains(&rig.rocmatrix(args).expect(3).stderr, "shows this process no GPU");
    fs::remove_dir_all(format!("{}/sys", rig.root)).unwrap();
    assert_contains(&rig.rocmatrix(args).expect(3).stderr, "amdgpu is not loaded");
    assert_eq!(placements(&rig.project.cells()), ["gfx900 skip"]);
    rig.rocmatrix("run --device none --target gfx900 --out built").expect(0);
    assert_contains(&rig.rocmatrix(&format!("{args} --baseline built")).expect(1).stdout, "Lost");
    let native = rig.rocmatrix("run --device hardware --target native").expect(3);
    assert_contains(&native.stderr, "amdgpu is not loaded");

    let rig = Rig::with(&["gfx900"]);
    let hidden = Output::of(rig.command(args).env("ROCR_VISIBLE_DEVICES", "")).expect(3);
    assert_contains(&hidden.stderr, "leaves out gfx900 at node 1");
    let cells = rig.run("--target gfx1030", 3);
    assert_contains(message(&cells[0]), "has no gfx1030, only gfx900");
}

#[test]
#[ignore = "needs Docker and Podman"]
fn a_container_gets_the_nodes_of_its_gpu_and_of_the_apu() {
    let rig = Rig::with_apu_beside(&["gfx900", "gfx906"]);
    // An engine passes only real devices.
    for (device, real) in [("kfd", "null"), ("dri/renderD128", "zero"), ("dri/renderD130", "full")]
    {
        let device = format!("{}/dev/{device}", rig.root);
        fs::remove_file(&device).unwrap();
        symlink(format!("/dev/{real}"), device).unwrap();
    }
    let show = "echo /dev/kf? /dev/dri/* index=$ROCR_VISIBLE_DEVICES";
    rig.write_matrix("", &format!("[kernel.show]\nrun = ['sh', '-c', '{show}']"));
    for engine in ["docker", "podman"] {
        let mut command = rig.project.command(&format!(
            "run --device hardware --engine {engine} --kernel show --target gfx906"
        ));
        Output::of(command.env("ROCMATRIX_SYSROOT", &rig.root)).expect(0);
        let cell = &rig.project.cells()[0];
        assert_eq!(cell["engine"], engine);
        let seen = "/dev/kfd /dev/dri/renderD128 /dev/dri/renderD130 index=1";
        assert_contains(&cell["stages"].to_string(), seen);
    }
}

#[test]
fn choosing_among_gpus_in_the_matrix_gets_a_warning() {
    for (gpus, is_warned) in [(&["gfx900"][..], false), (&["gfx900"; 2], true)] {
        let rig = Rig::with(gpus);
        rig.set_env("ROCR_VISIBLE_DEVICES", "0");
        let stderr = rig.rocmatrix("run --device hardware").expect(0).stderr;
        assert_eq!(stderr.contains("export it instead"), is_warned, "{stderr}");
    }
}
