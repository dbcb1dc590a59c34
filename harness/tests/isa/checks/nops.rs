//! `missing-nop`.

use itertools::Itertools;

use super::check_assembly;

const MFMA_OF_CDNA2: &str = "v_mfma_f32_16x16x4f32 v[20:23], v24, v25, 0";
const MFMA_OF_CDNA3: &str = "v_mfma_f32_32x32x8_f16 v[20:35], v[36:37], v[38:39], 0";

#[test]
fn each_hazard_needs_just_the_wait_states_of_its_manual() {
    let hazards = [
        ("gfx900", "v_mov_b32 v20, %3", 2, "v_mov_b32_dpp %0, v20 row_shr:1"),
        ("gfx900", "v_readfirstlane_b32 s20, %0", 4, "v_readlane_b32 s21, %3, s20"),
        ("gfx90a", "v_cmp_eq_u32 vcc, %0, %3", 4, "v_div_fmas_f32 %0, v20, v21, v22"),
        ("gfx942", "v_rcp_f32 v20, %3", 1, "v_add_f32 %0, v20, v20"),
        ("gfx90a", MFMA_OF_CDNA2, 11, "v_mov_b32 %0, v21"),
        ("gfx942", MFMA_OF_CDNA3, 11, "v_mov_b32 %0, v35"),
    ];
    let cases = hazards.into_iter().flat_map(|(target, first, states, second)| {
        let with = |states| format!("s_nop 7; {first}; {}{second}", "s_nop 0; ".repeat(states));
        [(target, with(states), "pass."), (target, with(states - 1), "fail, missing-nop")]
    });
    let cases = cases.collect_vec();
    check_assembly(&cases.iter().map(|it| (it.0, it.1.as_str(), it.2)).collect_vec());
}

#[test]
fn a_chip_that_stalls_by_itself_needs_none() {
    check_assembly(&[
        ("gfx1030", "v_mov_b32 v20, %3; v_mov_b32_dpp %0, v20 row_shr:1", "pass."),
        ("gfx90a", "v_rcp_f32 v20, %3; v_add_f32 %0, v20, v20", "pass."),
    ]);
}
