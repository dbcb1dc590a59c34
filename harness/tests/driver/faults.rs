//! Each fault reaches the runtime by the route that firmware uses, so the status is the runtime's.

use serde_json::Value;

use crate::support::{Project, assert_contains, assert_verdict};

const ROCM_6: &str = "--rocm 6.3 --llvm 19 --target gfx90a";
/// This release takes queue errors through the inactive signal, as every release up to 5.2 does.
const ROCM_2: &str = "--rocm 2.7 --llvm 12 --target gfx900";

const UNMAPPED: &str = "*(volatile __global uint *)0x1234000 = 1;";
const BEYOND_APERTURES: &str = "*(volatile __global uint *)0x7700000000001000 = 1;";
const ILLEGAL: &str = r#"__asm__ volatile(".long 0xffffffff");"#;
const TRAP: &str = "__builtin_trap();";
const ENDLESS: &str = "while (*(volatile __global uint *)out == 0) {}";

fn project(body: &str) -> Project {
    let project = Project::with_matrix(
        r#"
        [matrix]
        rocm = ["6.3"]
        llvm = ["19"]
        target = ["gfx90a"]
        kernel = ["faulty"]

        [kernel.faulty]
        source = "faulty.cl"
        entry = "faulty"
        grid = [1]
        workgroup = [1]
        args = [{ buffer = "u32", len = 1, expect = [1] }]
        "#,
    );
    let source = format!("__kernel void faulty(__global uint *out) {{ {body} *out = 1; }}");
    project.write("faulty.cl", source.replace("uint", "unsigned"));
    project
}

fn run(body: &str, axes: &str) -> Value {
    project(body).run_one(axes)
}

#[test]
fn the_kernel_passes_without_a_fault() {
    assert_verdict(&run("", ROCM_6), "pass shutdown");
}

#[test]
fn an_unmapped_address_is_a_memory_fault() {
    let cell = run(UNMAPPED, ROCM_6);
    assert_verdict(&cell, "fail dispatch");
    assert_contains(cell["message"].as_str().unwrap(), "on address 0x1234000. Reason: Page not");
    assert_contains(&cell["stages"].to_string(), "virtual GPU: wrote to address 0x1234000");
}

#[test]
fn an_address_beyond_every_aperture_is_an_aperture_violation() {
    assert_verdict(&run(BEYOND_APERTURES, ROCM_6), "fail dispatch 0x29");
}

#[test]
fn a_word_that_is_no_instruction_is_illegal() {
    assert_verdict(&run(ILLEGAL, ROCM_6), "fail dispatch 0x2a");
}

#[test]
fn a_trap_is_an_exception() {
    assert_verdict(&run(TRAP, ROCM_6), "fail dispatch 0x1016");
}

#[test]
fn whether_there_is_enough_scratch_is_for_the_runtime_to_say() {
    let project = project("");
    let source = "__kernel void faulty(__global int *out) {
        volatile char stack[100000];
        stack[*out] = 1;
        *out = stack[0];
    }";
    project.write("faulty.cl", source);
    assert_verdict(&project.run_one(ROCM_6), "pass shutdown");

    let small_pool = "env = { HSA_SCRATCH_MEM = '1', HSA_SCRATCH_SINGLE_LIMIT = '65536' }";
    project.write("matrix.toml", project.read("matrix.toml") + small_pool);
    assert_verdict(&project.run_one(ROCM_6), "fail dispatch 0x1008");
}

#[test]
fn an_endless_kernel_times_out_while_the_driver_still_answers() {
    let project = project(ENDLESS);
    project.rocmatrix("run --device none");
    let cell = project.run_one("--timeout 3");
    assert_verdict(&cell, "timeout dispatch");
    // Had the driver stopped answering, the harness would have had to kill the probe.
    assert_eq!(cell["crash"], Value::Null);
}

#[test]
#[ignore = "needs libpci3 and libnuma1"]
fn old_runtimes_report_faults_too() {
    assert_verdict(&run("", ROCM_2), "pass shutdown");
    assert_contains(run(UNMAPPED, ROCM_2)["message"].as_str().unwrap(), "Memory access fault");
    assert_verdict(&run(TRAP, ROCM_2), "fail dispatch 0x1016");
}
