//! Instructions that only hand-written kernels and the newest chips use.

use super::assembly::{Case, assembled};
use super::objdump::assert_decoder_agrees;
use super::{assert_all_pass, newest_axes, project};

fn assert_they_compute(target: &str, cases: &[Case]) {
    let project = assembled("", cases);
    let cells = project.run(&newest_axes(target));
    assert_all_pass(&cells);
    assert_decoder_agrees(&project, &cells);
}

#[test]
fn gfx942_counts_lanes_skips_instructions_and_rounds_at_random() {
    let cases = [
        (
            "v_mov_b32 v20, 24; ds_write_b32 v20, %0; s_mov_b32 m0, 16; s_mov_b64 exec, 31; \
             ds_append v21 offset:8; s_mov_b64 exec, 3; ds_consume v21 offset:8; s_mov_b64 exec, -1; \
             ds_append %0 offset:8; s_waitcnt 0",
            "1000 + 5 - 2",
        ),
        (
            "s_mov_b32 m0, 8; s_nop 0; ds_write_addtid_b32 %1 offset:4; s_mov_b32 m0, 0; s_nop 0; \
             ds_read_addtid_b32 %0 offset:16; s_waitcnt 0; v_cmp_eq_u32 vcc, 63, %1; s_nop 1; \
             v_cndmask_b32 %0, %0, %1, vcc",
            "min(i + 1, 63)",
        ),
        (
            "s_setvskip 4, 2; s_nop 1; v_mov_b32 %0, 1; s_setvskip 4, 1; s_nop 1; v_add_u32 %0, %0, %1",
            "1000 + i",
        ),
        // 1 + 1 / 32 is a quarter of the way from one `fp8` to the next.
        (
            "v_mov_b32 v20, 0x3f840000; v_lshlrev_b32 v21, 26, %1; \
             v_cvt_sr_fp8_f32 %0, v20, v21 op_sel:[0,0,0,1]",
            "1000 + ((0x41 if i >= 48 else 0x40) << 16)",
        ),
    ];
    assert_they_compute("gfx942", &cases);
}

/// rocBLAS relies on the first result, and LLVM on the others.
#[test]
fn a_load_into_half_a_register_clears_the_rest_in_code_for_sram_ecc() {
    let load = "v_lshlrev_b32 v20, 2, %1; global_load_short_d16_hi %0, v20, %2; s_waitcnt 0";
    for (target, rest) in [("gfx90a", 0), ("gfx90a:sramecc-", 1000), ("gfx900", 1000)] {
        assert_they_compute(target, &[(load, &format!("((i + 1) << 16) + {rest}"))]);
    }
}

#[test]
fn arithmetic_rounds_as_the_mode_says() {
    let cases = [
        ("s_round_mode 1; v_add_f32 %0, 1, 1.0", "0x3f800001"),
        ("v_mov_b32 v20, 0x3f800001; v_mul_f32 %0, v20, v20", "0x3f800003"),
        ("v_mov_b32 v20, 1; v_ldexp_f32 %0, v20, -5", "1"),
        ("s_round_mode 2; v_sub_f32 %0, 1.0, 1.0", "0x80000000"),
        ("s_round_mode 3; v_fma_f32 %0, 1, -1.0, 1.0", "0x3f7fffff"),
        ("v_mov_b32 v20, 0x7f000000; v_add_f32 %0, v20, v20", "0x7f7fffff"),
        ("s_round_mode 12; v_add_f64 v[20:21], -1.0, 1; v_mov_b32 %0, v20", "0xffffffff"),
        ("s_round_mode 4; v_add_f16 %0, 1, 1.0; s_round_mode 0", "0x3c01"),
        ("v_mullit_f32 %0, 2.0, 4.0, 1.0", "0x41000000"),
        ("v_mullit_f32 %0, 0, 0x7f800000, 1.0", "0"),
        ("v_mullit_f32 %0, 2.0, 4.0, 0", "0xff7fffff"),
        ("global_load_addtid_b32 %0, %2; s_waitcnt 0", "i + 1"),
    ];
    assert_they_compute("gfx1100:wavefrontsize64+", &cases);
}

#[test]
fn gfx12_transposes_as_it_loads() {
    // Lane 8 * g + n loads the words from 4 * n on, in which every second half is 0.
    let address = "v_and_b32 v20, 7, %1; v_lshlrev_b32 v20, 4, v20";
    let narrow = format!(
        "{address}; global_load_tr_b128 v[20:23], v20, %2; s_wait_loadcnt 0; v_mov_b32 %0, v21"
    );
    let wide = format!(
        "{address}; v_mov_b32 v22, 0; global_load_tr_b128 v[20:21], v20, %2; s_wait_loadcnt 0; v_add_nc_u32 %0, v21, v22"
    );
    let bytes = "v_and_b32 v20, 7, %1; v_lshlrev_b32 v20, 3, v20; \
                 global_load_tr_b64 v[20:21], v20, %2; s_wait_loadcnt 0; v_mov_b32 %0, v21";
    let cases = [
        (narrow.as_str(), "0 if i % 2 == 1 else (i % 8 // 2 + 9) * 0x10001 + (4 << 16)"),
        (bytes, "0 if i % 4 != 0 else 0x0f0d0b09 + i % 8 // 4 * 0x01010101"),
        // 1 * 2 + 2 * 0.5 + 1
        (
            "v_mov_b32 v20, 0x4038; v_mov_b32 v21, 0x3840; v_dot4_f32_fp8_bf8 %0, v20, v21, 1.0",
            "0x40800000",
        ),
    ];
    assert_they_compute("gfx1201", &cases);
    let expected = "0 if i % 2 == 1 else (i % 8 // 2 + 9 + i // 32 * 16) * 0x10001 + (4 << 16)";
    assert_they_compute("gfx1201:wavefrontsize64+", &[(&wide, expected)]);
}

#[test]
#[ignore = "needs a wheel from PyPI, 8 MB"]
fn gfx950_scales_as_it_converts() {
    let cases = [
        // 2 and -0.5 are 4 and 9 in `fp4`.
        (
            "v_mov_b32 v20, -1.0; v_cvt_scalef32_pk_fp4_f32 %0, 4.0, v20, 2.0 op_sel:[0,0,1,0]",
            "0x94e8",
        ),
        (
            "v_mov_b32 v20, 0x940000; v_cvt_scalef32_pk_f16_fp4 %0, v20, 4.0 op_sel:[0,1,0]",
            "0xc0004800",
        ),
        ("v_mov_b32 v20, 0x3800; v_cvt_scalef32_f32_fp8 %0, v20, 0.5 op_sel:[1,0,0]", "0x3f000000"),
        (
            "v_mov_b32 v20, 0x40803f80; v_cvt_scalef32_pk_bf8_bf16 %0, v20, 2.0 op_sel:[0,0,1]",
            "0x40380000 + 1000",
        ),
        (
            "v_mov_b32 v22, 0x40380000; v_cvt_scalef32_pk_f32_fp8 v[20:21], v22, 2.0 op_sel:[1,0,0]; \
             v_mov_b32 %0, v21",
            "0x40800000",
        ),
        (
            "v_mov_b32 v20, 0x3f804000; v_lshlrev_b32 v21, 26, %1; v_cvt_sr_bf16_f32 %0, v20, v21",
            "0x3f81 if i >= 48 else 0x3f80",
        ),
        // Each lane stores its own number in all sixteen of its elements.
        (
            "v_lshlrev_b32 v20, 3, %1; v_and_b32 v21, 15, %1; s_mov_b32 s20, 0x11111111; \
             v_mul_lo_u32 v22, v21, s20; v_mov_b32 v23, v22; ds_write_b64 v20, v[22:23]; \
             ds_read_b64_tr_b4 v[22:23], v20; s_waitcnt 0; v_mov_b32 %0, v23",
            "0xfedcba98",
        ),
    ];
    assert_they_compute("gfx950", &cases);
}

#[test]
#[ignore = "needs a wheel from PyPI, 8 MB"]
fn gfx1250_has_wider_literals_longer_pairs_and_other_addresses() {
    let cases = [
        ("v_mov_b64 v[20:21], 0x123456789; v_add_nc_u32 %0, v20, v21", "0x2345678a"),
        ("v_mov_b64 v[20:21], -1; v_min_u64 v[20:21], v[20:21], 5; v_mov_b32 %0, v20", "5"),
        ("v_mad_nc_u64_u32 v[20:21], %1, %0, 7; v_mov_b32 %0, v20", "1000 * i + 7"),
        (
            "v_mov_b32 v20, 2.0; v_mov_b32 v21, 1.0; v_mov_b32 v22, %1; v_mov_b32 v23, 5; \
             v_dual_fma_f32 v20, -v20, v21, v20 :: v_dual_bitop2_b32 v21, v22, v23 bitop3:0x14; \
             v_add_nc_u32 %0, v20, v21",
            "i xor 5",
        ),
        (
            "v_sub_nc_u32 v20, 0, %1; global_load_b32 %0, v20, %2 offset:252 scale_offset; s_wait_loadcnt 0",
            "64 - i",
        ),
        (
            "s_mov_b32 s20, 5; s_load_b32 s21, %2, s20 scale_offset; s_wait_kmcnt 0; v_mov_b32 %0, s21",
            "6",
        ),
        (
            "v_lshlrev_b32 v20, 2, %1; v_lshlrev_b32 v21, 3, %1; global_load_async_to_lds_b32 v21, v20, %2; \
             s_wait_asynccnt 0; ds_load_b32 %0, v21; s_wait_dscnt 0",
            "i + 1",
        ),
        // The buffer has 130 bytes, and the lowest seven bits of that number lie above the base.
        (
            "s_or_b64 s[20:21], %2, 0x400000000000000; s_mov_b64 s[22:23], 1; v_lshlrev_b32 v20, 2, %1; \
             buffer_load_b32 %0, v20, s[20:23], null offen; s_wait_loadcnt 0",
            "i + 1 if i < 32 else 0",
        ),
        (
            "s_add_pc_i64 4; v_mov_b32 %0, 1; v_add_max_i32 %0, %0, %1, 0x3f0",
            "max(1000 + i, 0x3f0)",
        ),
        (
            "v_mov_b32 v20, 0x40003f80; v_fma_mix_f32_bf16 %0, v20, v20, 1.0 op_sel:[1,0,0] op_sel_hi:[1,1,0]",
            "0x40400000",
        ),
    ];
    assert_they_compute("gfx1250", &cases);
}

#[test]
#[ignore = "needs a wheel from PyPI, 8 MB"]
fn gfx1250_keeps_600_values_in_registers() {
    // Over n below 600, n * (599 - n) adds up to 35820200.
    let project = project(
        "source = 'test.cl'\nentry = 'test'\ngrid = [32]\nworkgroup = [32]\nargs = [\
         { buffer = 'u32', len = 32, expect = '600 * i * (i + 599) + 35820200' },\
         { buffer = 'u32', len = 632, data = 'i' }]",
    );
    project.write(
        "test.cl",
        r#"__attribute__((reqd_work_group_size(32, 1, 1)))
           __kernel void test(__global unsigned *out, volatile __global unsigned *in) {
             unsigned held[600], sum = 0, i = __builtin_amdgcn_workitem_id_x();
             _Pragma("unroll") for (int n = 0; n < 600; n++) held[n] = in[i + n];
             _Pragma("unroll") for (int n = 0; n < 600; n++) sum += held[n] * held[599 - n];
             out[i] = sum;
           }"#,
    );
    assert_all_pass(&project.run(&newest_axes("gfx1250")));
}
