//! Kernels that the harness compiles and launches itself.

use super::{LAUNCH, TWICE, message, with_kernel};
use crate::support::{assert_contains, assert_verdict};

const HIP: &str = r#"
extern "C" __attribute__((global)) void twice(unsigned *out, const unsigned *in) {
  extern __attribute__((shared)) unsigned staged[];
  unsigned i = __builtin_amdgcn_workitem_id_x();
  staged[i] = in[3 - i];
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
  __builtin_amdgcn_s_barrier();
  out[i] = 2 * staged[3 - i];
}
"#;

#[test]
fn hip_with_dynamic_lds() {
    let project = with_kernel(&format!("source = 'twice.hip'\ndynamic_lds = 16{LAUNCH}"));
    assert_verdict(&project.write("twice.hip", HIP).run_one(""), "pass shutdown");
}

#[test]
fn llvm_ir_bitcode_and_assembly() {
    let script = "c='clang --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 twice.cl'; \
                  $c -S -emit-llvm && $c -c -emit-llvm && $c -S";
    let kernels =
        ["ll", "bc", "s"].map(|it| format!("[kernel.{it}]\nsource = 'twice.{it}'{LAUNCH}"));
    let project = with_kernel(&format!("run = ['sh', '-c', \"{script}\"]\n{}", kernels.concat()));
    assert_verdict(&project.run_one("--kernel own"), "pass run");
    let cells = project.run("--kernel ll,bc,s");
    assert_eq!(cells.len(), 3);
    cells.iter().for_each(|cell| assert_verdict(cell, "pass shutdown"));

    for (axis, conflict) in
        [("--target gfx1100", "IR is for gfx90a"), ("--code-object 4", "says 5")]
    {
        for cell in project.run(&format!("--kernel ll,bc {axis}")) {
            assert_verdict(&cell, "fail compile");
            assert_contains(message(&cell), conflict);
            assert_eq!(cell["cause"]["id"], "ir-mismatch");
        }
    }
}

#[test]
fn comgr_compiles_with_no_llvm() {
    let project = with_kernel(&format!("source = 'twice.cl'\ncompiler = 'comgr'{LAUNCH}"));
    assert_verdict(&project.run_one("--llvm none"), "pass shutdown");
    project
        .write("twice.cl", TWICE.replace("__builtin_amdgcn_workitem_id_x()", "get_global_id(0)"));
    assert_verdict(&project.run_one("--llvm none"), "pass shutdown");
}

#[test]
fn editing_an_included_file_rebuilds_and_a_wrong_result_is_counted() {
    let project = with_kernel(&format!(
        "source = 'twice.cl'\nincludes = 'my headers'\nflags = '-DONE=1'{LAUNCH}"
    ));
    project.write("twice.cl", format!("#include <factor.h>\n{}", TWICE.replace("2 *", "FACTOR *")));
    project.write("my headers/factor.h", "#define FACTOR (ONE + 1)");
    assert_verdict(&project.run_one(""), "pass shutdown");

    let cell = project.write("my headers/factor.h", "#define FACTOR (2 + i / 2)").run_one("");
    assert_verdict(&cell, "fail verify");
    assert_contains(message(&cell), "2 of 4");
}

#[test]
fn arguments_that_disagree_with_the_metadata_are_not_dispatched() {
    let launch = LAUNCH.replace("}]", "}, { scalar = 'u32', value = 1 }]");
    let project = with_kernel(&format!("source = 'twice.cl'{launch}"));
    let cell = project.run_one("");
    assert_verdict(&cell, "fail dispatch");
    assert_contains(message(&cell), "takes 2 arguments, but `args` has 3");
}

#[test]
fn a_kernel_with_nothing_to_compare_is_only_partial() {
    assert_verdict(&with_kernel("source = 'twice.cl'").run_one(""), "partial symbol");
    let unchecked = format!("source = 'twice.cl'{}", LAUNCH.replace("expect", "data"));
    assert_eq!(with_kernel(&unchecked).run_one("")["outcome"], "partial");
}

#[test]
fn a_tolerance_forgives_only_so_much() {
    let source = "__kernel void third(__global float *x, __local float *staged) {\n\
                  *staged = *x; __builtin_amdgcn_s_barrier(); *x = *staged * 0.333f; }";
    for (tolerance, verdict) in [("1e-2", "pass shutdown"), ("1e-4", "fail verify")] {
        let project = with_kernel(&format!(
            "source = 'third.cl'\ngrid = 1\nworkgroup = 1\nargs = [\n\
             {{ buffer = 'f32', data = 'x.bin', expect = [1], tolerance = {tolerance} }},\n\
             {{ lds = 4 }}]"
        ));
        project.write("third.cl", source).write("x.bin", 3_f32.to_le_bytes());
        assert_verdict(&project.run_one(""), verdict);
    }
}
