//! The optional axes, `env` and `[[expect]]`.

use serde_json::Value;

use super::{LAUNCH, message, with_kernel};
use crate::support::{Project, assert_contains, assert_verdict};

fn saxpy(flags: &str) -> Vec<Value> {
    Project::new().run(&format!("--kernel saxpy {flags}"))
}

#[test]
#[ignore = "needs libpci3 and libnuma1"]
fn rocm_2_7_cannot_load_what_llvm_15_makes_by_default() {
    let cell = &saxpy("--rocm 2.7 --llvm 15 --target gfx900")[0];
    assert_verdict(cell, "fail load 0x1010");
    assert_eq!(cell["cause"]["id"], "code-object-too-new");
}

#[test]
#[ignore = "needs libpci3 and libnuma1"]
fn the_symbol_is_the_name_in_version_2_and_the_descriptor_in_version_3() {
    let cells = saxpy("--rocm 2.7 --llvm 12 --target gfx900 --code-object 2,3");
    for (cell, version) in [(&cells[0], 2), (&cells[1], 3)] {
        assert_verdict(cell, "pass shutdown");
        assert_eq!(cell["object"]["code_object_version"], version);
        let lookup = &cell["runtime"]["symbols"][0];
        assert_eq!(lookup["name"], version == 2);
        assert_eq!(lookup["name_kd"], version == 3);
    }
}

#[test]
fn llvm_12_does_not_pass_off_version_3_as_5() {
    let cell = &saxpy("--rocm 6.3 --llvm 12 --target gfx900 --code-object 5")[0];
    assert_eq!(cell["outcome"], "fail", "{cell:#}");
    assert_eq!(cell["cause"]["id"], "compiler-lacks-code-object");
}

#[test]
fn a_target_runs_on_another_chip_only_with_the_override() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = 6.3\nllvm = 19\ntarget = 'gfx1100'\ngpu = 'gfx1151'\nkernel = 'saxpy'\n\
         [profile.disguised]\nenv = { HSA_OVERRIDE_GFX_VERSION = '11.0.0' }",
    );
    assert_verdict(&project.run_one(""), "fail load 0x100d");
    assert_verdict(&project.run_one("--profile disguised"), "pass shutdown");
}

#[test]
fn a_target_feature_must_agree_with_the_chip() {
    let cells = saxpy(
        "--rocm 6.3 --llvm 19 --target gfx90a:sramecc-,gfx90a:sramecc+ --gpu gfx90a:sramecc+",
    );
    assert_verdict(&cells[0], "fail load 0x100d");
    assert_verdict(&cells[1], "pass shutdown");
}

#[test]
fn waves_of_64_pass() {
    assert_verdict(&saxpy("--rocm 6.3 --llvm 19 --target gfx1100:wave64")[0], "pass shutdown");
}

#[test]
fn rocm_6_3_does_not_know_generic_targets() {
    let cells = saxpy("--rocm 6.3 --llvm 19 --target gfx11-generic --gpu gfx1100 --code-object 6");
    assert_verdict(&cells[0], "fail load 0x1017");
    assert_eq!(cells[0]["cause"]["id"], "generic-target-unsupported");
}

#[test]
fn hip_runs_saxpy_and_names_a_wrong_target_differently_by_release() {
    let cells = saxpy("--rocm 6.0,6.3 --llvm 19 --target gfx90a,gfx900 --gpu gfx90a --loader hip");
    let refusals = ["hipErrorSharedObjectInitFailed", "hipErrorNoBinaryForGpu"];
    assert_eq!(cells.len(), 4);
    for (cells, refusal) in cells.chunks(2).zip(refusals) {
        assert_verdict(&cells[0], "pass shutdown");
        assert_verdict(&cells[1], "fail load 0x100d");
        assert_eq!(cells[1]["hip_status"]["name"], refusal);
    }
}

#[test]
fn the_legacy_call_loads_too() {
    let cells = saxpy("--rocm 6.1 --llvm 19,22 --target gfx900 --loader hsa-legacy");
    assert_verdict(&cells[0], "pass shutdown");
    assert_eq!(cells[1]["outcome"], "fail");
    assert_contains(cells[1]["hsa_status"]["call"].as_str().unwrap(), "code_object");
}

#[test]
fn lld_15_cannot_link_what_llvm_22_makes() {
    let cell = &saxpy("--rocm 6.3 --llvm 22 --lld 15 --target gfx900")[0];
    assert_verdict(cell, "fail link");
    assert_contains(message(cell), "unknown abi version");
}

#[test]
fn older_device_libraries_make_an_old_llvm_work() {
    let cells = Project::new()
        .run("--kernel math --rocm 6.3 --llvm 17 --device-libs 6.3,6.1 --target gfx900");
    assert_verdict(&cells[0], "fail bitcode");
    assert_verdict(&cells[1], "pass shutdown");
}

#[test]
fn a_contradicted_expectation_is_exit_1() {
    for (expectation, code, reason) in [
        ("outcome = ['pass', 'flaky']\nstage = 'shutdown'\ndevice = 'virtual'", 0, ""),
        ("outcome = 'fail'\nreason = 'known'", 1, "the outcome fail, but it is pass (known)"),
        ("outcome = 'pass'\ndevice = 'hardware'", 1, "the device hardware, but it is virtual"),
    ] {
        let project = with_kernel(&format!("source = 'twice.cl'{LAUNCH}[[expect]]\n{expectation}"));
        assert_contains(&project.rocmatrix("run --device virtual").expect(code).stderr, reason);
    }
}
