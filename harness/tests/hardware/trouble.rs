//! GPUs that hang, fill up or are reset, and runtimes that abort.

use std::process::Command;

use serde_json::json;

use super::rig::{FAILING_PROGRAM, Rig, VIRTUAL_DRIVER, find, gpu_agents, message, placements};
use crate::support::{Output, assert_contains, assert_verdict, repository};

/// Builds `sick_gpu.c`, puts it beneath every cell, and returns its path.
pub(super) fn make_sickly(rig: &Rig, kernels: &str) -> String {
    let library = rig.project.path("sick_gpu.so").display().to_string();
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o", &library, &format!("-DROOT={:?}", rig.root)]);
    Output::of(cc.arg(repository("harness/tests/hardware/sick_gpu.c")).arg("-ldl")).expect(0);
    rig.write_matrix(&format!("{library}:{VIRTUAL_DRIVER}"), kernels);
    library
}

/// Adds the kernel `sick`, which has this body and runs with this variable set for `sick_gpu.c`.
fn add_sick_kernel(rig: &Rig, body: &str, variable: &str) {
    let source = format!("__kernel void sick(volatile __global int *out) {{ {body} }}");
    rig.project.write("sick.cl", source);
    let kernel = format!(
        r#"
        [kernel.sick]
        source = "sick.cl"
        entry = "sick"
        grid = [1]
        workgroup = [1]
        args = [{{ buffer = "i32", len = 1, expect = [1] }}]
        env = {{ {variable} = "1" }}
        "#
    );
    make_sickly(rig, &kernel);
}

#[test]
fn a_gpu_that_stays_hung_is_retired_and_the_other_goes_on() {
    let rig = Rig::with(&["gfx900", "gfx906"]);
    add_sick_kernel(&rig, "while (*out == 0) {}", "WEDGES_GPU");
    let exclusion = "[[exclude]]\ntarget = 'gfx906'\nkernel = 'sick'\nreason = 'stays well'";
    rig.project.write("matrix.toml", rig.project.read("matrix.toml") + exclusion);
    // Building first keeps the short deadline for the GPU alone.
    rig.rocmatrix("run --device none --kernel sick,saxpy");
    let cells = rig.run("--kernel sick,saxpy --jobs 1 --timeout 3", 3);

    let hung = find(&cells, "gfx900", "sick");
    assert_verdict(hung, "timeout dispatch");
    assert_eq!(hung["crash"]["kernel_log"], json!(["amdgpu: GPU reset begin!"]));
    let next = find(&cells, "gfx900", "saxpy");
    assert_eq!(next["outcome"], "error");
    assert_contains(message(next), "gfx900 at node 1 was retired");
    assert_verdict(find(&cells, "gfx906", "saxpy"), "pass shutdown");
}

#[test]
fn a_gpu_that_recovers_from_a_fault_is_used_again() {
    let rig = Rig::with(&["gfx900"]);
    add_sick_kernel(&rig, "__builtin_trap();", "STAYS_WELL");
    assert_eq!(
        placements(&rig.run("--kernel sick,saxpy --jobs 1", 0)),
        ["gfx900 fail dispatch 0x1016 on node 1", "gfx900 pass shutdown on node 1"]
    );
}

#[test]
fn a_failed_core_dump_does_not_replace_the_fault() {
    let rig = Rig::with(&["gfx900"]);
    add_sick_kernel(&rig, "__builtin_trap();", "CANNOT_DUMP_CORE");
    let cell = &rig.run("--kernel sick", 0)[0];
    assert_verdict(cell, "fail dispatch 0x1016");
    assert_contains(&cell["stages"].to_string(), "GPU core dump failed");
    assert_contains(message(cell), "HSA_STATUS_ERROR_EXCEPTION");
}

#[test]
fn a_kernels_own_variables_do_not_retire_a_sound_gpu() {
    let rig = Rig::with(&["gfx900"]);
    let kernel = "[kernel.odd]\nrun = 'false'\nenv = { HSA_OVERRIDE_GFX_VERSION = 'none' }";
    rig.write_matrix(VIRTUAL_DRIVER, kernel);
    let cells = rig.run("--kernel saxpy,odd,math --jobs 1", 0);
    assert_verdict(find(&cells, "gfx900", "math"), "pass shutdown");
}

#[test]
fn an_apu_that_recovers_from_a_fault_is_used_again() {
    let rig = Rig::with_apu_beside(&["gfx803"]);
    add_sick_kernel(&rig, "__builtin_trap();", "STAYS_WELL");
    // Once a runtime has passed on the GPU, anything that its check finds would retire it.
    let cells = rig.run("--target gfx902 --kernel saxpy,sick,math --jobs 1", 0);
    assert_verdict(find(&cells, "gfx902", "sick"), "fail dispatch 0x1016");
    assert_verdict(find(&cells, "gfx902", "math"), "pass shutdown");
}

#[test]
fn an_apu_that_stays_hung_is_retired() {
    let rig = Rig::with_apu_beside(&["gfx803"]);
    add_sick_kernel(&rig, "__builtin_trap();", "WEDGES_GPU");
    rig.rocmatrix("run --device none --target gfx902 --kernel sick,saxpy");
    let cells = rig.run("--target gfx902 --kernel sick,saxpy --jobs 1 --timeout 3", 3);
    assert_contains(message(find(&cells, "gfx902", "saxpy")), "gfx902 at node 0 was retired");
}

#[test]
fn an_abort_in_hsa_shut_down_is_kept_with_its_evidence() {
    let rig = Rig::with_apu_beside(&["gfx803"]);
    add_sick_kernel(&rig, "*out = 1;", "ABORTS_AT_SHUTDOWN");
    let cells = rig.run("--kernel sick,saxpy --target gfx803 --jobs 1", 0);

    let cell = find(&cells, "gfx803", "sick");
    assert_verdict(cell, "crash shutdown");
    assert_eq!(cell["cause"]["id"], "shutdown-crash");
    let crash = &cell["crash"];
    assert_eq!([&crash["signal"], &crash["call"]], ["SIGABRT", "hsa_shut_down"]);
    assert_contains(&crash["backtrace"].to_string(), "libhsa-runtime64");
    assert_eq!(crash["kernel_log"], json!(["kfd: failed to resume IOMMU"]));
    assert_eq!(gpu_agents(cell)[0]["name"], "gfx803");
    assert_eq!(rig.project.results()["run"]["hosts"]["local"]["gpus"][0]["is_apu"], true);
    assert_verdict(find(&cells, "gfx803", "saxpy"), "pass shutdown");
}

#[test]
fn a_run_that_starts_during_a_reset_waits_for_it() {
    let rig = Rig::with(&["gfx900"]);
    let library = make_sickly(&rig, "");
    let mut run = rig.command("run --device hardware --target gfx900");
    Output::of(run.env("LD_PRELOAD", library).env("IS_IN_RESET", "1")).expect(0);
    assert_eq!(placements(&rig.project.cells()), ["gfx900 pass shutdown on node 1"]);
}

#[test]
fn a_gpu_that_was_hung_before_the_run_gives_no_verdict() {
    let rig = Rig::with(&["gfx900"]);
    make_sickly(&rig, "");
    rig.project.write("root/wedged-0", "");
    rig.rocmatrix("run --device none --kernel saxpy,math");
    let cells = rig.run("--kernel saxpy,math --jobs 1 --timeout 3", 3);
    assert_contains(message(find(&cells, "gfx900", "saxpy")), "the GPU was hung already");
    assert_contains(message(find(&cells, "gfx900", "math")), "was retired");
}

#[test]
fn a_runtime_that_cannot_start_beside_another_model_retires_no_gpu() {
    let rig = Rig::with(&["gfx900", "gfx1036"]);
    let mends = "env = { HSA_OVERRIDE_GFX_VERSION = '9.0.0' }";
    let kernels = format!("{FAILING_PROGRAM}\n{mends}\n[kernel.next]\nrun = 'true'\n{mends}");
    rig.write_matrix(VIRTUAL_DRIVER, &kernels);
    // Only the check runs without the kernels' own variables.
    rig.override_version("none");
    let cells = rig.run("--target gfx900 --kernel program,next --jobs 1", 0);
    assert_eq!(placements(&cells), ["gfx900 fail run", "gfx900 pass run"]);
}

#[test]
fn a_gpu_whose_memory_is_taken_gives_errors_and_is_not_retired() {
    let rig = Rig::with(&["gfx900"]);
    make_sickly(&rig, "");
    rig.set_env("MEMORY_IS_TAKEN", "1");
    let sysfs = |name| format!("root/sys/class/drm/renderD129/device/mem_info_vram_{name}");
    rig.project.write(&sysfs("total"), "8000\n").write(&sysfs("used"), "20\n");
    // With the memory free, it is this runtime that cannot get at it.
    assert_verdict(&rig.run("", 0)[0], "fail load 0x1008");

    rig.project.write(&sysfs("used"), "7990\n");
    let cells = rig.run("--loader hsa,hip --jobs 1", 3);
    assert_eq!(placements(&cells), ["gfx900 error load on node 1"; 2]);
    cells.iter().for_each(|cell| assert_contains(message(cell), "the GPU has no memory"));
}

#[test]
fn a_cell_that_alone_gets_no_memory_fails() {
    let rig = Rig::with(&["gfx900"]);
    add_sick_kernel(&rig, "*out = 1;", "MEMORY_IS_TAKEN");
    assert_verdict(&rig.run("--kernel sick", 0)[0], "fail load 0x1008");
}

#[test]
fn faulty_memory_and_the_reset_of_another_gpu_are_not_the_cells_doing() {
    let reset = |node, reason| {
        format!("HW Exception by GPU node-{node} (Agent handle: 0x55) reason :{reason}")
    };
    let fault = "Memory access fault by GPU node-2 on address (nil). Reason: SRAM ECC failure.";
    let rig = Rig::with(&["gfx900", "gfx906"]);
    let program = "[kernel.program]\nrun = ['sh', '-c', 'echo $ABORTS_WITH; kill -ABRT $$']";
    for (words, code, start) in [
        (reset(2, "GPU Hang"), 0, "HW Exception"),
        (reset(1, "GPU Hang"), 3, "another GPU was reset"),
        (reset(2, "ECC"), 3, "a GPU's memory is faulty"),
        (fault.into(), 3, "a GPU's memory is faulty"),
    ] {
        make_sickly(&rig, program);
        rig.set_env("ABORTS_WITH", &words);
        for kernel in ["saxpy", "program"] {
            let cell = &rig.run(&format!("--target gfx906 --kernel {kernel}"), code)[0];
            assert!(message(cell).starts_with(start), "{cell:#}");
        }
    }
}

#[test]
#[ignore = "needs ctest"]
fn a_suite_stops_when_its_gpu_stays_hung() {
    let rig = Rig::with(&["gfx900"]);
    make_sickly(&rig, "[kernel.tests]\nsuite = 'ctest'\nrun = ['ctest']");
    let tests = "add_test(hangs env WEDGES_GPU=1 sleep 600)\nadd_test(later true)\n\
                 set_tests_properties(hangs PROPERTIES TIMEOUT 500)";
    rig.project.write("CTestTestfile.cmake", tests);
    let cell = &rig.run("--kernel tests --timeout 2", 0)[0];
    assert_verdict(cell, "timeout run");
    assert_eq!(cell["tests"][0]["outcome"], "timeout");
    assert_eq!(cell["tests"][1]["message"], "not run: the GPU stopped working");
}
