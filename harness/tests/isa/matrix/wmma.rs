//! The WMMA instructions, with the layouts that AMD publishes for RDNA 3 and RDNA 4.

use super::case::Kind::{Signed, Unsigned};
use super::case::{BF16, Case, Design, F16, Kind, assert_they_compute};
use super::mfma::{OCP, every_pair};

/// Those that both generations have.
fn common_cases() -> Vec<Case> {
    let half = Case::new("v_wmma_f32_16x16x16_f16", 1, F16, F16);
    vec![
        Case { sign: |k| [-1, 1][k % 2], addend: |c| -c, ..half.with("neg_lo:[1,0,1]") },
        Case { sign: |k| [1, -1][k % 2], addend: i64::abs, ..half.with("neg_hi:[0,1,1]") },
        Case::new("v_wmma_f32_16x16x16_bf16", 1, BF16, BF16),
        Case::new("v_wmma_f16_16x16x16_f16", 1, F16, F16),
        Case::new("v_wmma_bf16_16x16x16_bf16", 1, BF16, BF16),
        Case::new("v_wmma_i32_16x16x16_iu8", 1, Signed(8), Unsigned(8)).with("neg_lo:[1,0,0]"),
        Case::new("v_wmma_i32_16x16x16_iu4", 1, Unsigned(4), Signed(4)).with("neg_lo:[0,1,0]"),
    ]
}

fn gfx11_output(case: &Case, groups: usize, i: usize, j: usize) -> (usize, usize) {
    let half = usize::from(case.modifiers.contains("op_sel"));
    (16 * (i % groups) + j, i / groups * (32 / case.d.bits()) + half)
}

#[test]
fn gfx11() {
    let mut cases = common_cases();
    cases.push(Case::new("v_wmma_f16_16x16x16_f16", 1, F16, F16).with("op_sel:[0,0,1]"));
    let narrow = Design {
        target: "gfx1100",
        lanes: 32,
        a: |_, _, i, k| (i, k),
        b: |_, _, j, k| (j, k),
        d: |case, _, i, j| gfx11_output(case, 2, i, j),
        period: 16,
    };
    assert_they_compute(narrow, &cases);
    let target = "gfx1100:wavefrontsize64+";
    let d = |case: &Case, _, i, j| gfx11_output(case, 4, i, j);
    assert_they_compute(Design { target, lanes: 64, d, ..narrow }, &cases);
}

/// A lane holds `run` neighbouring elements at a time. With 16 bits, it takes two such turns.
fn gfx12_input(kind: Kind, depth: usize, i: usize, k: usize) -> (usize, usize) {
    let run = if kind.bits() == 16 { depth / 4 } else { depth / 2 };
    (16 * (k / run % 2) + i, k / (2 * run) * run + k % run)
}

/// In a wave64, the second half of a lane's registers moves 32 lanes up.
fn widened(kind: Kind, depth: usize, (lane, slot): (usize, usize)) -> (usize, usize) {
    let held = (depth / 4).max(32 / kind.bits());
    (lane + 32 * (slot / held), slot % held)
}

#[test]
fn gfx12() {
    let signed = |name, bits| Case::new(name, 1, Signed(bits), Signed(bits)).with("neg_lo:[1,1,0]");
    let sparse = Case::new("v_swmmac_f32_16x16x32_f16", 1, F16, F16);
    let cases = |second_set| {
        let others = vec![
            signed("v_wmma_i32_16x16x32_iu4", 4),
            Case { index_at: Some(second_set), ..sparse.with("index_key:1") },
            Case::new("v_swmmac_f16_16x16x32_f16", 1, F16, F16),
            Case::new("v_swmmac_bf16_16x16x32_bf16", 1, BF16, BF16),
            signed("v_swmmac_i32_16x16x32_iu8", 8),
            signed("v_swmmac_i32_16x16x32_iu4", 4),
            signed("v_swmmac_i32_16x16x64_iu4", 4),
        ];
        let bytes =
            [every_pair("wmma_f32", "16x16x16", OCP), every_pair("swmmac_f32", "16x16x32", OCP)];
        [common_cases(), others, bytes.concat()].concat()
    };
    let narrow = Design {
        target: "gfx1201",
        lanes: 32,
        a: |case, _, i, k| gfx12_input(case.a, case.stored_k(), i, k),
        b: |case, _, j, k| gfx12_input(case.b, case.k, j, k),
        d: |_, _, i, j| (16 * (i / 8) + j, i % 8),
        period: 32,
    };
    assert_they_compute(narrow, &cases(16));
    let wide = Design {
        target: "gfx1201:wavefrontsize64+",
        lanes: 64,
        a: |case, _, i, k| {
            widened(case.a, case.stored_k(), gfx12_input(case.a, case.stored_k(), i, k))
        },
        b: |case, _, j, k| widened(case.b, case.k, gfx12_input(case.b, case.k, j, k)),
        d: |_, _, i, j| (32 * (i / 4 % 2) + 16 * (i / 8) + j, i % 4),
        period: 64,
    };
    assert_they_compute(wide, &cases(8));
}
