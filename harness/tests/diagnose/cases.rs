//! Failures from public bug reports, each reproduced with the real tools.
//!
//! The abort inside `hsa_shut_down` needs a machine with an APU and a discrete GPU, so it is in
//! `hardware/trouble.rs`.

use super::objects::{ABI_VERSION, OBJECTS, PROGRAM_HEADER_COUNT, built, patched};
use super::{assert_causes, tried_fixes};
use crate::support::{Project, assert_contains, assert_verdict};

fn project(rest: &str) -> Project {
    Project::with_matrix(&format!(
        "[matrix]\nrocm = '6.3'\nllvm = '19'\ntarget = 'gfx900'\nkernel = 'saxpy'\n{rest}"
    ))
}

/// In the bug report, LLVM 11 refused `G1` in a data layout. No LLVM knows `Z1`, so LLVM 12 refuses
/// that with the same message.
#[test]
fn upstream_llvm_meets_a_data_layout_from_a_newer_one() {
    let project = project("[kernel.newer]\nsource = 'newer.ll'");
    project.write("newer.ll", "target datalayout = \"e-p:64:64-Z1\"\n");
    let cell = project.run_one("--llvm 12 --kernel newer");
    assert_contains(cell["message"].as_str().unwrap(), "Unknown specifier in datalayout string");
    assert_causes(&cell, &["data-layout"]);
}

#[test]
fn upstream_llvm_meets_device_libraries_from_a_newer_one() {
    let cell = project("").run_one("--llvm 12 --kernel math");
    assert_verdict(&cell, "fail bitcode");
    assert_causes(&cell, &["bitcode-too-new"]);
    assert_contains(cell["cause"]["fix"].as_str().unwrap(), "Use LLVM 19 or later");
}

#[test]
fn hip_refuses_what_llvm_12_builds_for_a_gfx908_with_ecc() {
    let flags =
        "--rocm 6.0 --llvm 12 --target gfx908 --gpu gfx908:sramecc+ --loader hip --try-fixes";
    let cell = project("").run_one(flags);
    assert_eq!(cell["hip_status"]["name"], "hipErrorSharedObjectInitFailed");
    assert_causes(&cell, &["target-feature-mismatch"]);
    assert_eq!(tried_fixes(&cell), ["passes with -mcpu=gfx908:sramecc+:xnack-"]);
}

/// The bug report had version 3 on ROCm 2.0. No channel offers that ROCm, so this uses a newer pair.
#[test]
fn the_legacy_load_call_meets_a_code_object_version_that_is_new_to_it() {
    let cell = project("").run_one("--rocm 6.0 --llvm 22 --loader hsa-legacy --try-fixes");
    assert_verdict(&cell, "fail load 0x1010");
    assert_eq!(cell["hsa_status"]["call"], "hsa_executable_load_code_object");
    assert_causes(&cell, &["code-object-too-new"]);
    assert_contains(cell["cause"]["fix"].as_str().unwrap(), "-mcode-object-version=5");
    assert_eq!(tried_fixes(&cell), ["passes with -mcode-object-version=5"]);
}

#[test]
fn a_lookup_by_the_bare_name_works_for_version_2_and_fails_for_version_3() {
    let run =
        "run = ['./look_up', '{{ rocm_path }}/lib/libhsa-runtime64.so.1', '{{ object }}', 'k']";
    let project = project(&format!("[kernel.k]\nsource = 'k.cl'\n{run}"));
    project.write("k.cl", "__kernel void k(void) {}").write("look_up.c", include_str!("look_up.c"));
    project.cc(&["look_up.c", "-o", "look_up", "-ldl"]);

    let cells = project.run("--llvm 12 --kernel k --target gfx900:xnack- --code-object 2,3");
    assert_verdict(&cells[0], "pass run");
    assert_verdict(&cells[1], "fail run 0x1013");
    assert_causes(&cells[1], &["symbol-name"]);
    assert_contains(&cells[1]["cause"]["evidence"].to_string(), "k.kd");
}

#[test]
fn a_lookup_by_either_name_fails_in_a_stripped_object() {
    let project = project("[kernel.stripped]\nobject = 'stripped'");
    let cell = project.write("stripped", &OBJECTS.stripped).run_one("--kernel stripped");
    assert_eq!(cell["stage"], "symbol");
    assert_causes(&cell, &["symbol-name"]);
    assert_contains(cell["cause"]["summary"].as_str().unwrap(), "it is stripped");
}

#[test]
fn a_compiler_with_its_own_elf_writer_gets_both_defects_and_the_wrong_target() {
    const ELF_TYPE: usize = 16;
    let project = project("[kernel.own]\ncompile = ['cp', 'own.hsaco', '{{ output }}']");
    let sound = built(&project, "--target gfx1100");
    project.write(
        "own.hsaco",
        patched(&sound, &[(ELF_TYPE, 2), (ABI_VERSION, 0), (PROGRAM_HEADER_COUNT, 0)]),
    );

    let cell = project.run_one("--kernel own --target gfx1100 --gpu gfx1151");
    assert_verdict(&cell, "fail load 0x1010");
    assert_causes(&cell, &["malformed-code-object", "target-mismatch"]);
    let summary = cell["cause"]["summary"].as_str().unwrap();
    assert_contains(summary, "ABI version is 0");
    assert_contains(summary, "no program headers");
    assert_eq!(
        cell["other_causes"][0]["summary"],
        "The code was built for gfx1100, but the GPU is gfx1151."
    );
}

#[test]
fn once_it_loads_a_wild_address_is_a_memory_fault() {
    let project = project(
        "[kernel.wild]\nsource = 'wild.cl'\nentry = 'wild'\ngrid = [1]\nworkgroup = [1]\nargs = [{ buffer = 'i32', len = 1, expect = [1] }]",
    );
    project.write("wild.cl", "__kernel void wild(__global int *out) { out[1L << 55] = 1; }");
    let cell = project.run_one("--kernel wild --target gfx1151");
    assert_verdict(&cell, "fail dispatch 0x29");
    assert_causes(&cell, &["memory-fault"]);
}

#[test]
fn a_malformed_override_is_named_as_the_reason_why_the_runtime_does_not_start() {
    let project = project(
        "env = { HSA_OVERRIDE_GFX_VERSION = '{{ value }}' }
        [matrix.axes]\nvalue = ['gfx1030', '10.3.0']
        [profile.empty]\nenv = { HSA_OVERRIDE_GFX_VERSION = '' }",
    );
    let flags = "--target gfx1030 --gpu gfx1031";
    let cells = project.run(flags);
    let empty = project.run_one(&format!("{flags} --profile empty --set value=10.3.0"));
    assert_verdict(&cells[1], "pass shutdown");
    for cell in [&cells[0], &empty] {
        assert_verdict(cell, "fail init 0x1008");
        assert_causes(cell, &["gfx-override"]);
        assert_contains(cell["cause"]["fix"].as_str().unwrap(), "10.3.0 stands for gfx1030");
    }
}

/// At level 0, LLVM 20 to 22 take the dividend for a small negative number. LLVM 19 does at any level.
#[test]
fn a_remainder_that_is_wrong_at_level_0_passes_at_level_2() {
    let project = project(
        "[kernel.remainder]\nsource = 'remainder.hip'\noptimize = '0'\ngrid = [64]\nworkgroup = [64]
        args = [{ buffer = 'u32', len = 64, expect = '4294967280 % (i + 1)' }]",
    );
    let source = r#"#define LANE __builtin_amdgcn_workitem_id_x()
        extern "C" __global__ void remainder(unsigned *out) {
          out[LANE] = 0xfffffff0u % ((LANE & 63u) + 1u);
        }"#;
    project.write("remainder.hip", source);
    let cell = project.run_one("--llvm 21 --target gfx1030 --kernel remainder --try-fixes");
    assert_causes(&cell, &["wrong-result"]);
    let tried = ["passes with -O2", "fails at verify with llvm 20 (wrong-result)"];
    assert_eq!(tried_fixes(&cell)[..2], tried);
    let fix = cell["cause"]["fix"].as_str().unwrap();
    assert_contains(fix, "Build at optimization level 2 (`optimize = \"2\"`)");
}

#[test]
fn a_tool_that_clang_cannot_find_is_an_error_that_names_it() {
    let project = Project::with_matrix("[kernel.k]\ncompile = ['sh', 'cc.sh', '{{ output }}']");
    let said = r#"clang: error: unable to execute command: Executable \"ld.lld\" doesn't exist!"#;
    project.write("cc.sh", format!("echo \"{said}\"; exit 1"));
    project.rocmatrix("run --device virtual --rocm 6.3 --target gfx900").expect(3);
    let cell = &project.cells()[0];
    assert_verdict(cell, "error");
    assert_causes(cell, &["tool-missing"]);
}
