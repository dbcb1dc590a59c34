//! Memory accesses that C does not produce: buffer resources, scalar stores, and loads into LDS.

use super::assembly::run;
use super::assert_all_pass;

/// The last word of a resource for plain bytes.
const GFX9_RAW: u32 = 0x0002_0000;
const RDNA_RAW: u32 = 0x3101_4000;
const CACHE_SWIZZLE: u32 = 1 << 14;

/// Puts a resource for the words in `s[20:23]`, and the offset of the lane's own word in `v20`.
fn resource(stride: u32, records: u32, flags: u32) -> String {
    format!(
        "s_mov_b64 s[20:21], %2; s_or_b32 s21, s21, {}; s_mov_b32 s22, {records}; \
         s_mov_b32 s23, {flags}; v_lshlrev_b32 v20, 2, %1",
        stride << 16
    )
}

fn load(resource: String, addressing: &str) -> String {
    format!("{resource}; buffer_load_dword %0, {addressing}; s_waitcnt 0")
}

const BY_OFFSET: &str = "v20, s[20:23], 0 offen";
const BY_INDEX: &str = "%1, s[20:23], 0 idxen";

#[test]
fn each_word_of_an_access_is_checked_against_the_range() {
    for (target, flags) in [("gfx803", GFX9_RAW), ("gfx942", GFX9_RAW), ("gfx1030", RDNA_RAW)] {
        let assembly = format!(
            "{}; buffer_load_dwordx2 v[22:23], {BY_OFFSET}; s_waitcnt 0; v_mad_u32_u24 %0, v23, 64, v22",
            resource(0, 40, flags)
        );
        let expected = "(i + 1) * (i < 10) + 64 * (i + 2) * (i < 9)";
        assert_all_pass(&[run(target, &[(&assembly, expected)])]);
    }
}

#[test]
fn a_stride_on_gfx9_counts_only_with_an_index() {
    let hinted = load(resource(CACHE_SWIZZLE | 128, 40, GFX9_RAW), BY_OFFSET);
    let indexed = load(resource(8, 10, GFX9_RAW), BY_INDEX);
    let cases = [(&*hinted, "(i + 1) * (i < 10)"), (&*indexed, "(2 * i + 1) * (i < 10)")];
    assert_all_pass(&[run("gfx942", &cases)]);
}

#[test]
fn a_resource_for_gfx9_holds_nothing_on_rdna() {
    assert_all_pass(&[run("gfx1030", &[(&load(resource(0, 256, GFX9_RAW), BY_OFFSET), "0")])]);
}

#[test]
fn loads_may_go_straight_into_lds() {
    let then_read = |load: &str| {
        let resource = resource(0, 40, GFX9_RAW);
        format!(
            "{resource}; s_mov_b32 m0, 256; s_nop 0; {load}; s_waitcnt 0; ds_read_b32 %0, v20 offset:256; s_waitcnt 0"
        )
    };
    let buffer = then_read(&format!("buffer_load_dword {BY_OFFSET} lds"));
    for (target, global) in
        [("gfx90a", "global_load_dword v20, %2 lds"), ("gfx942", "global_load_lds_ubyte v20, %2")]
    {
        assert_all_pass(&[run(
            target,
            &[(&buffer, "(i + 1) * (i < 10)"), (&then_read(global), "i + 1")],
        )]);
    }
}

#[test]
fn the_scalar_unit_may_store_and_update() {
    let load_second_word =
        format!("{}; s_buffer_load_dword s20, s[20:23], 4", resource(0, 8, GFX9_RAW));
    let steps = [
        ("s_mov_b32 s20, 7; s_store_dword s20, %2, 4; s_atomic_add s20, %2, 4", "7"),
        ("s_mov_b32 s20, 9; s_mov_b32 s21, 14; s_atomic_cmpswap s[20:21], %2, 4 glc", "14"),
        (&load_second_word, "9"),
        (&load_second_word.replace("], 4", "], 8"), "0"),
    ];
    let cases =
        steps.map(|(assembly, s20)| (format!("{assembly}; s_waitcnt 0; v_mov_b32 %0, s20"), s20));
    assert_all_pass(&[run("gfx90a", &cases.each_ref().map(|(assembly, s20)| (&**assembly, *s20)))]);
}
