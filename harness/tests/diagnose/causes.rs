//! The causes of real failures, and the fixes that `--try-fixes` finds for them.

use serde_json::Value;

use super::objects::OBJECTS;
use super::{assert_causes, tried_fixes};
use crate::support::{Project, assert_contains, assert_verdict};

/// Runs saxpy on gfx900 with ROCm 6.3 and LLVM 19, except where the flags say otherwise.
fn cell(flags: &str) -> Value {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.3'\nllvm = '19'\ntarget = 'gfx900'\nkernel = 'saxpy'",
    );
    project.run_one(&format!("--try-fixes {flags}"))
}

#[track_caller]
fn check(flags: &str, cause: &str, says: &str, fixes: &[&str]) {
    let cell = cell(flags);
    assert_causes(&cell, &[cause]);
    assert_contains(&cell["cause"].to_string(), says);
    assert_ne!(cell["cause"]["evidence"][0], Value::Null);
    assert_eq!(tried_fixes(&cell), fixes);
}

#[test]
fn a_code_object_that_is_too_new_passes_as_an_older_one_and_the_cell_still_fails() {
    let cell = cell("--rocm 6.1 --llvm 22");
    assert_verdict(&cell, "fail load 0x1010");
    assert_causes(&cell, &["code-object-too-new"]);
    assert_eq!(
        cell["cause"]["summary"],
        "The object is code object v6, and ROCm 6.1 loads v5 at most."
    );
    assert_eq!(tried_fixes(&cell), ["passes with -mcode-object-version=5"]);
}

#[test]
fn device_libraries_that_predate_the_code_object_version() {
    let fixes = ["passes with -mcode-object-version=5"];
    check(
        "--rocm 6.1 --llvm 22 --kernel math",
        "device-libs-missing",
        "oclc_abi_version_600",
        &fixes,
    );
}

#[test]
fn device_libraries_that_predate_the_processor() {
    check(
        "--device-libs 6.0 --target gfx1201 --kernel math",
        "device-libs-missing",
        "do not cover gfx1201",
        &[],
    );
}

#[test]
fn built_ins_that_the_compiler_names_differently_from_the_libraries() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.3'\nllvm = ['19', '22']\ntarget = 'gfx900'\nkernel = ['a', 'b', 'c']
        [kernel]\na.source = 'copy.cl'\nb = { source = 'copy.cl', flags = '-cl-std=CL1.2' }
        c.source = 'needy.cl'",
    );
    project
        .write("copy.cl", "kernel void k(global float *x) { vstore4(vload4(1, x), 0, x); }")
        .write(
            "needy.cl",
            "void f(int *); kernel void k(global int *x) { f(x + get_global_id(0)); }",
        );
    let cells = project.run("");
    let causes: Vec<_> =
        cells.iter().map(|cell| cell["cause"]["id"].as_str().unwrap_or("-")).collect();
    assert_eq!(causes, ["-", "-", "undefined-symbol", "builtin-renamed", "-", "undefined-symbol"]);
    assert_causes(&cells[3], &["builtin-renamed"]);
}

#[test]
fn a_runtime_that_predates_the_gpu() {
    check("--rocm 6.0 --target gfx1151", "runtime-lacks-gpu", "Use ROCm 6.1 or later", &[]);
}

#[test]
fn a_compiler_that_predates_the_gpu_or_the_code_object_version() {
    check("--llvm 12 --target gfx90a", "compiler-lacks-target", "Use LLVM 13 or later", &[]);
    check("--llvm 12 --code-object 4", "compiler-lacks-code-object", "but wrote v3", &[]);
    check(
        "--llvm 19 --code-object 3",
        "compiler-lacks-code-object",
        "-mcode-object-version=3",
        &[],
    );
}

#[test]
fn hip_is_asked_for_its_reasons() {
    let cell = cell("--rocm 6.1 --llvm 22 --loader hip");
    assert_contains(&cell["stages"].to_string(), "COMGR failed to get code object ISA name");
    assert_causes(&cell, &["code-object-too-new"]);
}

#[test]
fn a_generic_target_that_the_runtime_does_not_load() {
    let flags = "--target gfx11-generic --gpu gfx1100 --code-object 6";
    check(
        flags,
        "generic-target-unsupported",
        "ROCm 6.3 does not load",
        &["passes with -mcpu=gfx1100"],
    );
}

#[test]
fn fixes_are_combined_where_one_uncovers_the_next() {
    let fixes = [
        "fails at load with lld 22 (code-object-too-new)",
        "passes with lld 22 and -mcode-object-version=5",
    ];
    check(
        "--rocm 6.1 --llvm 22 --lld 15",
        "lld-too-old",
        "lld 15 cannot link code object v6",
        &fixes,
    );
}

#[test]
fn hip_gives_one_status_for_faults_that_get_different_causes() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.1'\ntarget = 'gfx900'\nloader = 'hip'\nkernel = ['needy', 'new', 'unlinked']
        [kernel]\nneedy.object = 'needy'\nnew.object = 'new'\nunlinked.object = 'unlinked'",
    );
    project
        .write("needy", &OBJECTS.needy)
        .write("new", OBJECTS.version(6))
        .write("unlinked", &OBJECTS.relocatable);
    let cells = project.run("");
    assert_eq!(cells.len(), 3);
    for (cell, cause) in
        cells.iter().zip(["undefined-symbol", "code-object-too-new", "malformed-code-object"])
    {
        assert_eq!(cell["hip_status"]["name"], "hipErrorNoBinaryForGpu");
        assert_causes(cell, &[cause]);
    }
}

/// Clang 15 marks version 3 as `xnack+` unless it is told otherwise.
#[test]
#[ignore = "needs libpci3 and libnuma1"]
fn an_older_code_object_version_uncovers_a_feature_mismatch() {
    let fixes = [
        "fails at load with -mcode-object-version=3 (target-feature-mismatch)",
        "passes with -mcpu=gfx900:xnack- and -mcode-object-version=3",
    ];
    check("--rocm 2.7 --llvm 15", "code-object-too-new", "ROCm 2.7 loads v3 at most", &fixes);
}
