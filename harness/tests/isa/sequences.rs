//! Instructions that random C does not reach, written out by hand.

use itertools::Itertools;
use serde_json::Value;

use super::{assert_all_pass, project};
use crate::support::{assert_contains, assert_verdict};

/// Assembly that computes `%0`, which starts as 1000, from the work-item's id in `%1`; and a
/// formula for the result.
type Case = (&'static str, &'static str);

fn run(target: &str, cases: &[Case]) -> Value {
    let args = cases
        .iter()
        .map(|(_, formula)| format!("{{ buffer = 'u32', len = 64, expect = '{formula}' }}"));
    let project = project(&format!(
        "source = 'test.cl'\nentry = 'test'\ngrid = [64]\nworkgroup = [64]\nargs = [{}]",
        args.format(", ")
    ));
    let accumulators = if target == "gfx90a" { r#", "a0", "a1""# } else { "" };
    let parameters = (0..cases.len()).map(|n| format!("__global unsigned *out{n}")).join(", ");
    let statements = cases.iter().enumerate().map(|(n, (assembly, _))| {
        let assembly = assembly.replace("; ", "\\n");
        format!(
            r#"result = 1000;
               __asm__ volatile("{assembly}" : "+&v"(result) : "v"(i) : "vcc", "s20", "v20"{accumulators});
               out{n}[i] = result;"#
        )
    });
    let body = statements.format("\n");
    project.write(
        "test.cl",
        format!("__kernel void test({parameters}) {{ unsigned result, i = __builtin_amdgcn_workitem_id_x(); {body} }}"),
    );
    project.run_one(&format!("--target {target}"))
}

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
        ("v_cvt_f32_u32 v20, %1; v_mul_f32 v20, v20, 2.0 div:2; v_cvt_u32_f32 %0, v20", "i"),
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
    let cell = run("gfx90a", &[("v_cubeid_f32 %0, %1, %1, %1", "0")]);
    assert_verdict(&cell, "partial symbol");
    assert_contains(&cell["message"].to_string(), "v_cubeid_f32");
}
