//! Instructions that random C does not reach, written out by hand.

use super::assembly::{assembled, run};
use super::{assert_all_pass, project};
use crate::support::{assert_contains, assert_verdict};

#[test]
fn gfx9_moves_parts_of_registers_and_of_waves() {
    let cases = [
        ("v_mov_b32_dpp %0, %1 wave_shr:1", "i - 1 if i > 0 else 1000"),
        (
            "v_mov_b32_dpp %0, %1 row_bcast:15 row_mask:0xa",
            "i // 16 * 16 - 1 if i & 16 != 0 else 1000",
        ),
        (
            "v_mov_b32_dpp %0, %1 row_shl:3 bank_mask:0x9 bound_ctrl:0",
            "1000 if (i + 4) % 16 >= 8 else (i + 3 if i % 16 < 13 else 0)",
        ),
        ("v_mov_b32_sdwa %0, %1 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE", "1000 + (i << 16)"),
        ("v_mov_b32_sdwa %0, sext(%0) src0_sel:BYTE_0", "0xffffffe8"),
        ("v_sub_u32 %0, %1, 9 clamp", "max(i - 9, 0)"),
        ("v_mov_b32 v20, %1; v_swap_b32 %0, v20; v_add_u32 %0, %0, v20", "i + 1000"),
        (
            "v_lshlrev_b32 v20, 2, %1; ds_permute_b32 %0, v20, %1 offset:4; s_waitcnt 0",
            "(i + 63) % 64",
        ),
        ("v_accvgpr_write_b32 a1, %1; v_accvgpr_mov_b32 a0, a1; v_accvgpr_read_b32 %0, a0", "i"),
        ("v_dot4_u32_u8 %0, %0, %1, 5", "0xe8 * i + 5"),
        ("v_sad_u8 %0, %0, %1, 0", "0xe8 - i + 3"),
        ("ds_swizzle_b32 %0, %1 offset:0xc060; s_waitcnt 0", "(i & 32) + (i + 3) % 32"),
        ("ds_swizzle_b32 %0, %1 offset:0xc438; s_waitcnt 0", "(i & 56) + (i + 7) % 8"),
        ("ds_swizzle_b32 %0, %1 offset:0xe01c; s_waitcnt 0", "(i & 60) + i % 2 * 2 + i // 2 % 2"),
        (
            "v_mov_b32 v20, 0x40003c00; v_mov_b32 v21, 0x48004200; \
             v_dot2_f32_f16 %0, v20, v21, 0 op_sel:[1,0,0] op_sel_hi:[0,1,1] neg_lo:[0,1,0]; \
             v_cvt_i32_f32 %0, %0",
            "2 * -3 + 1 * 8",
        ),
    ];
    assert_all_pass(&[run("gfx90a", &cases)]);
}

#[test]
fn gfx11_has_halves_of_registers_and_new_ways_across_lanes() {
    let cases = [
        ("v_mov_b32_dpp %0, %1 dpp8:[7,6,5,4,3,2,1,0]", "i // 8 * 8 + 7 - i % 8"),
        ("v_add3_u32_e64_dpp %0, %1, %0, %0 row_share:2", "i // 16 * 16 + 2002"),
        (
            "s_mov_b32 s20, 0x76543210; v_permlanex16_b32 %0, %1, s20, s20",
            "i // 32 * 32 + 16 - (i & 16) + i % 8",
        ),
        ("v_permlane64_b32 %0, %1", "(i + 32) % 64"),
        ("v_mad_u16 %0, %1, 3, 1 op_sel:[0,0,0,1]", "1000 + ((3 * i + 1) << 16)"),
        ("v_dot4_i32_iu8 %0, %0, %1, %0 neg_lo:[1,0,0]", "(1000 - 24 * i) & 0xffffffff"),
        ("v_cmpx_gt_u32 10, %1; v_mov_b32 %0, 1; s_mov_b64 exec, -1", "1 if i < 10 else 1000"),
    ];
    assert_all_pass(&[run("gfx1100:wavefrontsize64+", &cases)]);
}

#[test]
fn the_mode_decides_how_floats_are_finished() {
    let cases = [
        ("v_mul_f32 %0, 2.0, 2.0 div:2; v_cvt_u32_f32 %0, %0", "4"),
        (
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 6), 0x1c; v_mul_f32 %0, 2.0, 2.0 div:2; \
             v_cvt_u32_f32 %0, %0",
            "2",
        ),
        ("v_cvt_f16_f32 %0, 0x49742400", "0x7c00"),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1; v_cvt_f16_f32 %0, 0x49742400", "0x7bff"),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 2, 2), 1; v_cvt_f16_f32 %0, 0x3f800001", "0x3c01"),
        ("v_cvt_f16_f32 %0, 0xbf801fff", "0xbc00"),
        ("v_mov_b32 v20, 1; v_mov_b32 v21, 0x3ff00000; v_cvt_f32_f64 %0, v[20:21]", "0x3f800001"),
    ];
    assert_all_pass(&[run("gfx90a", &cases)]);
}

/// Newer compilers than LLVM 22 use these, which it can only assemble when asked to.
#[test]
fn gfx12_moves_halves_of_registers() {
    let cases = [
        (
            "v_mov_b32 v20, 7; v_mov_b32 v21, %1; v_mov_b16 v20.h, v21.l; v_mov_b32 %0, v20",
            "(i << 16) + 7",
        ),
        ("v_mov_b32 v20, %1; v_swap_b16 v20.h, v20.l; v_mov_b32 %0, v20", "i << 16"),
    ];
    let project =
        assembled("flags = ['-Xclang', '-target-feature', '-Xclang', '+real-true16']", &cases);
    assert_all_pass(&[project.run_one("--llvm 22 --target gfx1201")]);
}

#[test]
fn small_floats_are_converted_and_multiplied() {
    let gfx942 = [
        ("v_cvt_pk_fp8_f32 %0, 1.0, 2.0 op_sel:[0,0,1]", "0x48400000 + 1000"),
        ("v_mov_b32 v20, 0x4044; v_cvt_f32_bf8_sdwa %0, v20 src0_sel:BYTE_1", "0x3f800000"),
        (
            "v_mov_b32 v22, 0x48400000; v_cvt_pk_f32_fp8_sdwa v[20:21], v22 src0_sel:WORD_1; \
             v_mov_b32 %0, v21",
            "0x40000000",
        ),
        (
            "v_lshlrev_b32 v20, 2, %1; v_mov_b32 v21, 0x40403f80; ds_write_b32 v20, v21; \
             ds_pk_add_bf16 v20, v21; ds_read_b32 %0, v20; s_waitcnt 0",
            "0x40c04000",
        ),
    ];
    let gfx1201 = [
        ("v_cvt_pk_fp8_f32 %0, 1.0, 2.0 op_sel:[0,0,1]", "0x40380000 + 1000"),
        ("v_mov_b32 v20, 0x3c40; v_cvt_f32_bf8_e64 %0, v20 byte_sel:1", "0x3f800000"),
        ("s_setreg_imm32_b32 hwreg(1, 23, 1), 1; v_cvt_pk_fp8_f32 %0, 1e6, -2.0", "0xc07e"),
        ("v_mov_b32 v20, 0x40003f80; v_dot2_f32_bf16 %0, v20, v20, 1.0", "0x40c00000"),
    ];
    assert_all_pass(&[run("gfx942", &gfx942), run("gfx1201", &gfx1201)]);
}

/// No ROCm on conda-forge knows gfx950, so the runtime is told that it is a gfx942.
#[test]
fn gfx950_packs_results_and_swaps_rows() {
    let cases = [
        ("v_mov_b32 v20, 0x3f818000; v_cvt_pk_bf16_f32 %0, v20, -2.0", "0xc0003f82"),
        ("v_cvt_f32_bf16 %0, %1", "i << 16"),
        ("v_ashr_pk_i8_i32 %0, %1, %0, 2", "0x7f00 + i // 4"),
        (
            "v_mov_b32 v20, %1; s_nop 1; v_permlane16_swap_b32 %0, v20",
            "i - 16 if i & 16 != 0 else 1000",
        ),
        (
            "v_mov_b32 %0, %1; v_mov_b32 v20, 7; s_nop 1; v_permlane32_swap_b32 v20, %0",
            "7 if i < 32 else i",
        ),
    ];
    let keys = "flags = ['-mcpu=gfx950']\n\
                env = { HSA_OVERRIDE_GFX_VERSION = '9.4.2' }";
    assert_all_pass(&[assembled(keys, &cases).run_one("--llvm 22 --target gfx942 --gpu gfx950")]);
}

/// LLVM sets `m0` for `ds_` instructions only, so a flat one may find an array index there.
#[test]
fn gfx8_reaches_lds_by_flat_addresses_whatever_m0_holds() {
    let project = project(
        "source = 'test.hip'\nentry = 'test'\ngrid = [64]\nworkgroup = [64]\n\
         args = [{ buffer = 'u32', len = 64, expect = '2 * i' }]",
    );
    project.write(
        "test.hip",
        r#"extern "C" __global__ void test(unsigned *out) {
             __shared__ unsigned cells[64];
             unsigned loaded, i = __builtin_amdgcn_workitem_id_x();
             __asm volatile("s_mov_b32 m0, 0\n flat_store_dword %1, %2\n flat_load_dword %0, %1\n"
                            "s_waitcnt 0\n s_mov_b32 m0, -1"
                            : "=&v"(loaded) : "v"(&cells[i]), "v"(i) : "memory");
             out[i] = loaded + cells[i];
           }"#,
    );
    assert_all_pass(&[project.run_one("--target gfx803")]);
}

#[test]
fn a_valid_instruction_that_is_not_implemented_is_partial_and_named() {
    for (target, assembly) in [
        ("gfx90a", "v_cubeid_f32 %0, %1, %1, %1"),
        ("gfx90a", "tbuffer_load_format_x %0, off, s[20:23], 0"),
        ("gfx1030", "image_load %0, %1, s[16:23] dmask:1 dim:SQ_RSRC_IMG_1D"),
    ] {
        let cell = run(target, &[(assembly, "0")]);
        assert_verdict(&cell, "partial symbol");
        assert_contains(&cell["message"].to_string(), assembly.split(' ').next().unwrap());
    }
}
