//! Kernels that see what the probe put into their arguments, their LDS and their stack.

use super::{assert_all, project};
use crate::support::{assert_contains, assert_verdict};

/// From version 5 on, the device libraries read all of these from the hidden arguments.
const GEOMETRY: &str = "
size_t __ockl_get_global_id(uint), __ockl_get_global_size(uint), __ockl_get_local_size(uint);
size_t __ockl_get_num_groups(uint);
uint __ockl_get_work_dim(void);
__kernel void geometry(uchar mark, __global uint *out) {
  if (__ockl_get_global_id(0) != 69 || __ockl_get_global_id(1) != 5) return;
  out[0] = mark;
  out[1] = __ockl_get_work_dim();
  for (uint axis = 0; axis < 2; axis++) {
    out[2 + axis] = __ockl_get_global_size(axis);
    out[4 + axis] = __ockl_get_num_groups(axis);
    out[6 + axis] = __ockl_get_local_size(axis);
  }
}";

#[test]
fn the_hidden_arguments_describe_a_grid_that_ends_in_a_partial_workgroup() {
    let keys = r#"
        libraries = ["ockl"]
        grid = [70, 6, 1]
        workgroup = [32, 2, 1]
        args = [
          { scalar = "u8", value = 7 },
          { buffer = "u32", expect = [7, 3, 70, 6, 3, 3, 6, 2] },
        ]"#;
    let project = project("k.cl", GEOMETRY, keys);
    assert_all(&project.run("--code-object 4,5,6 --target gfx803,gfx1151"), 6, "pass shutdown");
    assert_verdict(&project.run_one("--loader hip"), "pass shutdown");
}

#[test]
fn lds_arguments_overlap_neither_each_other_nor_the_kernels_own() {
    let source = "
        __kernel void k(__global uint *out, volatile __local uchar *a, volatile __local uint *b) {
          volatile __local uint own[3];
          for (int i = 0; i < 3; i++) own[i] = 1;
          for (int i = 0; i < 5; i++) a[i] = 2;
          b[0] = 3;
          out[0] = own[0], out[1] = own[2], out[2] = a[0], out[3] = a[4], out[4] = b[0];
          out[5] = (size_t)b % 4;
        }";
    let keys = r#"
        grid = [1]
        workgroup = [1]
        args = [{ buffer = "u32", expect = [1, 1, 2, 2, 3, 0] }, { lds = 5 }, { lds = 4 }]"#;
    assert_verdict(&project("k.cl", source, keys).run_one(""), "pass shutdown");
}

#[test]
fn extern_shared_memory_is_as_large_as_asked_under_hsa_and_hip() {
    let source = r#"
        extern __attribute__((shared)) volatile unsigned dynamic[];
        extern "C" __attribute__((global)) void k(unsigned *out) {
          dynamic[999] = 42;
          out[__builtin_amdgcn_workitem_id_x()] = dynamic[999];
        }"#;
    let keys = r#"
        grid = [4]
        workgroup = [4]
        dynamic_lds = 4000
        args = [{ buffer = "u32", expect = [42, 42, 42, 42] }]"#;
    assert_all(&project("k.hip", source, keys).run("--loader hsa,hip"), 2, "pass shutdown");
}

#[test]
fn a_recursive_kernel_gets_a_stack() {
    let source = r#"
        __attribute__((device, noinline)) unsigned sum(unsigned n) {
          volatile unsigned kept[16];
          kept[n % 16] = n;
          return n == 0 ? 0 : sum(n - 1) + kept[n % 16];
        }
        extern "C" __attribute__((global)) void k(unsigned *out, unsigned n) { *out = sum(n); }"#;
    let keys = r#"
        grid = [1]
        workgroup = [1]
        args = [{ buffer = "u32", expect = [820] }, { scalar = "u32", value = 40 }]"#;
    assert_all(&project("k.hip", source, keys).run("--code-object 4,5"), 2, "pass shutdown");
}

#[test]
fn a_kernel_without_metadata_gets_its_arguments_at_their_natural_alignment() {
    let source = "
        .text
        .globl k
        .p2align 8
        .type k,@function
        k:
          s_load_dword s4, s[0:1], 0
          s_load_dwordx2 s[2:3], s[0:1], 8
          s_waitcnt lgkmcnt(0)
          v_mov_b32 v0, 0
          v_mov_b32 v1, s4
          global_store_dword v0, v1, s[2:3]
          s_endpgm
        .rodata
        .p2align 6
        .amdhsa_kernel k
          .amdhsa_user_sgpr_kernarg_segment_ptr 1
          .amdhsa_next_free_vgpr 2
          .amdhsa_next_free_sgpr 5
        .end_amdhsa_kernel
    ";
    let keys = r#"
        grid = [1]
        workgroup = [1]
        args = [{ scalar = "u32", value = 99 }, { buffer = "u32", expect = [99] }]"#;
    assert_verdict(&project("k.s", source, keys).run_one("--target gfx900"), "pass shutdown");
}

#[test]
fn arguments_that_disagree_with_the_metadata_are_refused_before_the_dispatch() {
    let keys = r#"
        grid = [1]
        workgroup = [1]
        args = [{ scalar = "u64", value = 0 }]"#;
    let cell =
        project("k.cl", "__kernel void k(__global int *out) { *out = 1; }", keys).run_one("");
    assert_verdict(&cell, "fail dispatch");
    assert_contains(cell["message"].as_str().unwrap(), "but args[0] is a scalar of 8 bytes");
}

#[test]
fn a_wrong_result_is_counted_and_no_tolerance_admits_a_nan() {
    let source = r#"
        __kernel void k(__global float *out) {
          uint i = __builtin_amdgcn_workitem_id_x();
          out[i] = i < 20 ? 1.25f : __builtin_nanf("");
        }"#;
    let keys = r#"
        grid = [32]
        workgroup = [32]
        args = [{ buffer = "f32", len = 32, expect = "1", tolerance = 0.5 }]"#;
    let cell = project("k.cl", source, keys).run_one("");
    assert_verdict(&cell, "fail verify");
    let message = cell["message"].as_str().unwrap();
    assert_contains(message, "12 of 32 elements differ in args[0]: [20] is NaN, expected 1.0");
}
