//! `data-race`.

use super::check_sources;

const RACE: &str = "fail, data-race";

#[test]
fn a_race_is_caught_whichever_wave_runs_first() {
    let cleared = |rest| format!("lds[i] = 0; BARRIER(); {rest}");
    check_sources(&[
        ("gfx900", &cleared("if (i < 64) lds[i] = in[i]; else out[i] = lds[i - 64];"), RACE),
        ("gfx900", &cleared("if (i < 64) out[i] = lds[i]; else lds[i - 64] = in[i];"), RACE),
        ("gfx1201", &cleared("lds[i & 31] = i; BARRIER(); out[i] = lds[0];"), RACE),
        ("gfx1100", "lds[i] = in[i]; BARRIER(); out[i] = lds[127 - i]; lds[i] = 0;", RACE),
    ]);
}

#[test]
fn what_is_ordered_or_harmless_does_not_fail() {
    let add = "__atomic_fetch_add(lds, 1, __ATOMIC_RELAXED);";
    let flag = "if (i == 0) lds[0] = 0; BARRIER();
        if (i == 64) { lds[1] = in[0]; __atomic_store_n(lds, 1, __ATOMIC_RELEASE); }
        if (i == 0) { while (!__atomic_load_n(lds, __ATOMIC_ACQUIRE)) {} out[0] = lds[1]; }";
    let same_value = "lds[0] = 7; BARRIER(); out[i] = lds[0];";
    check_sources(&[
        ("gfx900", "lds[i] = in[i]; BARRIER(); out[i] = lds[127 - i];", "pass."),
        ("gfx900", "lds[i] = in[i]; out[i] = lds[i ^ 1];", "pass."),
        ("gfx900", "((volatile local uchar *)lds)[i % 64 * 2 + i / 64] = i;", "pass."),
        ("gfx1100", &format!("lds[i] = 0; BARRIER(); {add} BARRIER(); out[i] = lds[0];"), "pass."),
        ("gfx90a", flag, "pass."),
        ("gfx90a", same_value, "pass, warning: data-race"),
    ]);
}
