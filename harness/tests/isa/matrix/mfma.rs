//! Every MFMA instruction, with the layouts that AMD publishes for CDNA.

use itertools::iproduct;

use super::case::Kind::{Float, Signed};
use super::case::{BF16, Case, Design, F16, F32, F64, Kind, assert_they_compute};

const I8: Kind = Signed(8);
const FNUZ: [(&str, Kind); 2] = [("fp8", Float(8, 3, 8)), ("bf8", Float(8, 2, 16))];
pub const OCP: [(&str, Kind); 2] = [("fp8", Float(8, 3, 7)), ("bf8", Float(8, 2, 15))];

fn input(case: &Case, kind: Kind, depth: usize, [block, i, k]: [usize; 3]) -> (usize, usize) {
    let groups = 64 / (case.m * case.blocks);
    // An operand of eight registers is two of four.
    let halves = if depth / groups * kind.bits() == 256 { 2 } else { 1 };
    let (held, half, k) = (depth / groups / halves, k / (depth / halves), k % (depth / halves));
    (i + case.m * (block + case.blocks * (k / held)), half * held + k % held)
}

fn output(case: &Case, block: usize, i: usize, j: usize) -> (usize, usize) {
    match (case.m, case.d.bits()) {
        (4, 64) => (16 * i + 4 * block + j, 0),
        (4, _) => (4 * block + j, i),
        (16, 64) => (16 * (i % 4) + j, i / 4),
        (16, _) => (16 * (i / 4) + j, 4 * block + i % 4),
        _ => (32 * (i / 4 % 2) + j, 16 * block + 4 * (i / 8) + i % 4),
    }
}

fn design(target: &'static str) -> Design {
    Design {
        target,
        lanes: 64,
        a: |case, block, i, k| input(case, case.a, case.stored_k(), [block, i, k]),
        b: |case, block, j, k| input(case, case.b, case.k, [block, j, k]),
        d: output,
        period: 64,
    }
}

/// `sizes` lists instructions such as `4x4x1:16`, which has 16 blocks.
fn cases(stem: &str, sizes: &str, suffix: &str, kind: Kind) -> Vec<Case> {
    let case = |size: &str| {
        let (size, blocks) = size.split_once(':').unwrap_or((size, "1"));
        let stated = if suffix.starts_with('_') && blocks != "1" {
            format!("_{blocks}b")
        } else {
            String::new()
        };
        Case::new(&format!("v_{stem}_{size}{stated}{suffix}"), blocks.parse().unwrap(), kind, kind)
    };
    sizes.split(' ').map(case).collect()
}

pub fn every_pair(stem: &str, sizes: &str, kinds: [(&str, Kind); 2]) -> Vec<Case> {
    let cases = iproduct!(sizes.split(' '), kinds, kinds);
    cases
        .map(|(size, a, b)| Case::new(&format!("v_{stem}_{size}_{}_{}", a.0, b.0), 1, a.1, b.1))
        .collect()
}

#[test]
fn gfx908_and_gfx90a() {
    let gfx908 = [
        cases("mfma_f32", "32x32x1:2 16x16x1:4 4x4x1:16 32x32x2 16x16x4", "f32", F32),
        cases("mfma_f32", "32x32x4:2 16x16x4:4 4x4x4:16 32x32x8 16x16x16", "f16", F16),
        cases("mfma_f32", "32x32x2:2 16x16x2:4 4x4x2:16 32x32x4 16x16x8", "bf16", BF16),
        cases("mfma_i32", "32x32x4:2 16x16x4:4 4x4x4:16 32x32x8 16x16x16", "i8", I8),
    ];
    assert_they_compute(design("gfx908"), &gfx908.concat());

    let four = Case::new("v_mfma_f32_16x16x1f32", 4, F32, F32);
    let gfx90a = [
        cases("mfma_f32", "32x32x4:2 16x16x4:4 4x4x4:16 32x32x8 16x16x16", "bf16_1k", BF16),
        cases("mfma_f64", "16x16x4 4x4x4:4", "f64", F64),
        vec![
            Case { sources: |block| [block | 1, block], ..four.with("cbsz:1 abid:1") },
            Case { sources: |block| [2, block % 2], ..four.with("cbsz:2 abid:2 blgp:1") },
            Case { sources: |block| [block, block | 2], ..four.with("blgp:2") },
            Case { sources: |block| [block, (block + 1) % 4], ..four.with("blgp:3") },
            Case { sources: |block| [block, 2], ..four.with("blgp:6") },
        ],
    ];
    assert_they_compute(design("gfx90a"), &gfx90a.concat());
}

#[test]
fn gfx942() {
    let double = Case::new("v_mfma_f64_16x16x4_f64", 1, F64, F64);
    let sparse = Case::new("v_smfmac_f32_16x16x32_f16", 1, F16, F16);
    let sparse_bytes = Case::new("v_smfmac_i32_16x16x64_i8", 1, I8, I8);
    let all = [
        cases("mfma_f32", "32x32x4:2 16x16x4:4 4x4x4:16 32x32x8 16x16x16", "_bf16", BF16),
        cases("mfma_f32", "16x16x8 32x32x4", "_xf32", F32),
        cases("mfma_i32", "32x32x16 16x16x32", "_i8", I8),
        every_pair("mfma_f32", "16x16x32 32x32x16", FNUZ),
        cases("smfmac_f32", "16x16x32 32x32x16", "_bf16", BF16),
        cases("smfmac_i32", "16x16x64 32x32x32", "_i8", I8),
        every_pair("smfmac_f32", "16x16x64 32x32x32", FNUZ),
        vec![
            Case { sign: |_| -1, ..double.with("neg:[0,1,0]") },
            Case { addend: |c| -c, ..double.with("neg:[1,1,1]") },
            Case { index_at: Some(24), ..sparse.with("abid:3") },
            sparse.with("cbsz:1 abid:1"),
            Case { index_at: Some(16), ..sparse_bytes.with("abid:1") },
        ],
    ];
    assert_they_compute(design("gfx942"), &all.concat());
}

#[test]
#[ignore = "needs a wheel from PyPI, 8 MB"]
fn gfx950() {
    let [fp8, bf8] = OCP.map(|(_, kind)| kind);
    let [fp6, bf6, fp4] = [Float(6, 3, 1), Float(6, 2, 3), Float(4, 1, 1)];
    let mixed = |size, a, b| Case::new(&format!("v_mfma_f32_{size}_f8f6f4"), 1, a, b);
    let all = [
        cases("mfma_f32", "16x16x32 32x32x16", "_f16", F16),
        cases("mfma_i32", "16x16x64 32x32x32", "_i8", I8),
        cases("smfmac_f32", "16x16x64 32x32x32", "_f16", F16),
        cases("smfmac_i32", "16x16x128 32x32x64", "_i8", I8),
        every_pair("smfmac_f32", "16x16x128 32x32x64", OCP),
        vec![
            mixed("16x16x128", fp8, bf8).with("blgp:1"),
            mixed("16x16x128", fp6, fp8).with("cbsz:2"),
            mixed("32x32x64", bf8, fp4).with("cbsz:1 blgp:4"),
            mixed("32x32x64", fp4, bf6).with("cbsz:4 blgp:3"),
        ],
    ];
    assert_they_compute(design("gfx950"), &all.concat());
}
