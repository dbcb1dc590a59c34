//! `missing-wait`.

use super::check_assembly;

const LOADS: &str = "global_load_dword v20, %1, off; global_load_dword v21, %1, off";
const EARLY: &str = "fail, missing-wait: v21 is read while a load into it is outstanding";

#[test]
fn a_count_covers_only_the_loads_that_complete_in_order() {
    let after_loads = |rest| format!("{LOADS}; {rest}; s_waitcnt vmcnt(0)");
    let scalar = "s_load_dword s20, %2, 0; s_load_dword s21, %2, 4; s_waitcnt lgkmcnt(1)";
    let store =
        "global_load_dword v21, %1, off; global_store_dword %1, %0, off; s_waitcnt vmcnt(1)";
    check_assembly(&[
        ("gfx900", &after_loads("s_waitcnt vmcnt(1); v_mov_b32 %0, v20"), "pass."),
        ("gfx900", &after_loads("s_waitcnt vmcnt(1); v_mov_b32 %0, v21"), EARLY),
        ("gfx1100", &after_loads("s_waitcnt lgkmcnt(0); v_mov_b32 %0, v21"), EARLY),
        ("gfx900", &format!("{scalar}; v_mov_b32 %0, s20"), "fail, missing-wait: s20 is read"),
        // From gfx10 on, stores have a counter of their own.
        ("gfx900", &format!("{store}; v_mov_b32 %0, v21"), "pass."),
        ("gfx1030", &format!("{store}; v_mov_b32 %0, v21"), EARLY),
        ("gfx1201", "ds_load_b32 v21, %3; s_wait_dscnt 0; v_mov_b32 %0, v21", "pass."),
        ("gfx1201", "ds_load_b32 v21, %3; s_wait_kmcnt 0; v_mov_b32 %0, v21", EARLY),
    ]);
}

#[test]
fn a_register_that_a_late_load_may_overwrite_is_wrong_only_if_it_is_read() {
    let overwritten = format!("{LOADS}; v_mov_b32 v21, 1; s_waitcnt vmcnt(0)");
    check_assembly(&[
        ("gfx90a", &overwritten, "pass, warning: missing-wait: v21 is written"),
        ("gfx90a", &format!("{overwritten}; v_mov_b32 %0, v21"), "fail, missing-wait"),
    ]);
}

#[test]
fn a_write_to_lds_must_be_done_before_the_barrier_after_which_another_wave_reads_it() {
    let exchange = |wait: &str, distance: u32| {
        format!(
            "ds_write_b32 %3, %0; {wait}; s_barrier; v_xor_b32 v20, {distance}, %3; \
             ds_read_b32 %0, v20; s_waitcnt lgkmcnt(0)"
        )
    };
    check_assembly(&[
        ("gfx90a", &exchange("s_waitcnt lgkmcnt(0)", 256), "pass."),
        ("gfx90a", &exchange("s_nop 0", 256), "fail, missing-wait: the wave enters the barrier"),
        ("gfx90a", &exchange("s_nop 0", 4), "pass."),
    ]);
}
