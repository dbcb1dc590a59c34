//! The helpers from which compilers build correctly rounded division, and `f64` angle reduction.
//!
//! A division is `div_scale` on both operands, Newton-Raphson steps, `div_fmas` to undo the
//! scaling, and `div_fixup` for the special values.
//!
//! Read literally, the manuals' pseudo-code for the first two would make LLVM's divisions wrong. So
//! the conditions are on the exponent fields, as AMD's rocjitsu reports them from gfx1100 and gfx1201.

use super::float::{biased_exponent, ldexp};
use super::types::{Kind, Rounding, Type};
use super::{Name, Operation, directed};

pub(super) fn find(name: &Name) -> Option<Operation> {
    let ty = name.source;
    Some(match name.stem {
        "div_scale" => name.ternary(move |a, b, c| scale(ty, a, b, c)).exact(),
        "div_fmas" => {
            // It takes denormal sources as they are, whatever the mode.
            let single = f32::from_bits;
            let operation = match ty {
                Type::F64 => name.quaternary(unscale_double),
                _ => name.quaternary(move |a, b, c, scaled| {
                    f64::from(unscale_single(single(a), single(b), single(c), scaled))
                }),
            };
            operation
                .sources(ty.as_kind(Kind::FloatBits))
                .source(3, Type::FLAG)
                .directed(unscale_directed)
        }
        "div_fixup" | "div_fixup_legacy" => {
            name.ternary(move |a, b, c| fix_up(ty, a, b, c)).exact()
        }
        "trig_preop" => name.binary(two_over_pi_segment).source(1, Type::U32).exact(),
        _ => return None,
    })
}

/// What moves an operand away from an end of its range: 2^64, or 2^128 for an `f64`.
#[inline(always)]
fn factor(ty: Type) -> f64 {
    let single = (1_u128 << 64) as f64;
    if ty.bits == 64 { single * single } else { single }
}

#[inline(always)]
fn bias(ty: Type) -> i32 {
    (ty.exponent_mask() >> ty.fraction_bits()) as i32 / 2
}

/// The exponent field of the value as a `ty`. Zero and denormals have 0 there.
#[inline(always)]
fn exponent_field(ty: Type, value: f64) -> i32 {
    let rebiased = biased_exponent(value) as i32 - bias(Type::F64) + bias(ty);
    rebiased.max(0).min(2 * bias(ty) + 1)
}

/// `value` is one of the other two. The flag says that their quotient has changed.
#[inline(always)]
pub fn scale(ty: Type, value: f64, denominator: f64, numerator: f64) -> (f64, bool) {
    let (far, tiny) = if ty.bits == 64 { (768, 53) } else { (96, 24) };
    let (below, above) = (exponent_field(ty, denominator), exponent_field(ty, numerator));
    let (is_large, is_small) = (above - below >= far, below - above >= far);
    // The reciprocal of such a denominator may be denormal.
    let is_near_overflow = below >= 2 * bias(ty) - 1;
    // Otherwise the reciprocal would overflow, or the remainder would lose digits.
    let both_grow = (below == 0) | (above <= tiny);
    // A large quotient shrinks and a small one grows. Otherwise both operands change alike.
    let is_denominator = value == denominator;
    let grows = if is_large | is_small { is_denominator == is_large } else { both_grow };
    let by = if grows { factor(ty) } else { 1.0 };
    let scaled = value * if is_near_overflow { by / factor(ty) } else { by };
    let has_zero = (numerator == 0.0) | (denominator == 0.0);
    (if has_zero { INVALID } else { scaled }, is_large | is_small)
}

/// The NaN of an invalid operation.
const INVALID: f64 = f64::from_bits(0xfff8 << 48);

/// What undoes the scaling. The quotient's size shows which way that went.
#[inline(always)]
fn undoing(ty: Type, quotient: f64, is_scaled: bool) -> f64 {
    let back = if quotient.abs() < 2.0 { factor(ty).recip() } else { factor(ty) };
    if is_scaled { back } else { 1.0 }
}

/// To round twice in one direction is the same as to round once.
fn unscale_directed(ty: Type, rounding: Rounding, sources: [f64; 4]) -> f64 {
    let [a, b, quotient, flag] = sources.map(f64::to_bits);
    let [a, b, quotient] = [a, b, quotient].map(|bits| ty.value_of(bits));
    let sum = directed::multiply_add(Type::F64, rounding, [a, b, quotient]);
    directed::multiply(Type::F64, rounding, sum, undoing(ty, quotient, flag != 0))
}

/// The last step's `a * b + quotient`, scaled back and rounded once.
#[inline(always)]
pub fn unscale_single(a: f32, b: f32, quotient: f32, is_scaled: bool) -> f32 {
    let (product, quotient) = (f64::from(a) * f64::from(b), f64::from(quotient));
    let sum = product + quotient;
    let part = sum - product;
    let lost = (product - (sum - part)) + (quotient - part);
    // Rounding the sum to odd keeps it off the ties of `f32`.
    let is_too_far = (lost.to_bits() ^ sum.to_bits()) >> 63;
    let odd = f64::from_bits(sum.to_bits().wrapping_sub(is_too_far) | 1);
    let sum = if lost.abs() > 0.0 { odd } else { sum };
    (sum * undoing(Type::F32, quotient, is_scaled)) as f32
}

fn unscale_double(a: f64, b: f64, quotient: f64, is_scaled: bool) -> f64 {
    let (sum, by) = (a.mul_add(b, quotient), undoing(Type::F64, quotient, is_scaled));
    let round = |x: f64| x * by / by;
    if by >= 1.0 || round(sum) == sum {
        return sum * by;
    }
    // A denormal result rounds again. If `sum` has become a tie there, what the first rounding lost
    // must decide it.
    let (below, above) = (round(sum.next_down()), round(sum.next_up()));
    let lost = a.mul_add(b, quotient - sum);
    by * match sum - below == above - sum {
        true if lost > 0.0 => above,
        true if lost < 0.0 => below,
        _ => sum,
    }
}

#[inline(always)]
pub fn fix_up(ty: Type, quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let exact = numerator / denominator;
    let is_special = |x: f64| (x == 0.0) | !x.is_finite();
    let distance = exponent_field(ty, denominator) - exponent_field(ty, numerator);
    let underflows = (ty.bits > 16) & (distance > bias(ty) + ty.fraction_bits() as i32);
    // The steps before leave a NaN where the quotient overflows.
    let estimate = if quotient.is_finite() { quotient } else { f64::INFINITY };
    let finite = if underflows { 0.0 } else { estimate }.copysign(exact);
    if is_special(numerator) | is_special(denominator) { exact } else { finite }
}

/// The first 1,216 binary digits of 2/π.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// 53 digits of 2/π, skipping those whose product with `angle` would be whole turns.
fn two_over_pi_segment(angle: f64, segment: u32) -> f64 {
    const DIGITS: i64 = 53;
    const FIRST_SKIPPING_EXPONENT: i64 = 1077;
    const FIRST_RESCALED_EXPONENT: i64 = 1968;
    let exponent = biased_exponent(angle);
    let start = i64::from(segment & 31) * DIGITS + (exponent - FIRST_SKIPPING_EXPONENT).max(0);
    let word = |index| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = (word(start / 64) << 64 | word(start / 64 + 1)) << (start % 64);
    let rescale = if exponent >= FIRST_RESCALED_EXPONENT { 128 } else { 0 };
    ldexp((window >> (128 - DIGITS)) as f64, rescale - DIGITS - start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vgpu::isa::samples::Random;

    /// The steps that LLVM emits for a division, with each result rounded to `ty`.
    fn divide(ty: Type, numerator: f64, denominator: f64) -> f64 {
        let round = |x| ty.value_of(ty.bits_of(x));
        let fma = |a: f64, b: f64, c: f64| match ty {
            Type::F64 => a.mul_add(b, c),
            _ => (a as f32).mul_add(b as f32, c as f32).into(),
        };
        let below = round(scale(ty, denominator, denominator, numerator).0);
        let (above, is_scaled) = scale(ty, numerator, denominator, numerator);
        let (above, mut reciprocal) = (round(above), round(below.recip()));
        reciprocal = fma(fma(-below, reciprocal, 1.0), reciprocal, reciprocal);
        let mut quotient = round(above * reciprocal);
        quotient = fma(fma(-below, quotient, above), reciprocal, quotient);
        let rest = fma(-below, quotient, above);
        let unscaled = match ty {
            Type::F64 => unscale_double(rest, reciprocal, quotient, is_scaled),
            _ => unscale_single(rest as f32, reciprocal as f32, quotient as f32, is_scaled).into(),
        };
        fix_up(ty, unscaled, denominator, numerator)
    }

    #[test]
    fn the_helpers_divide_exactly_across_the_whole_range() {
        let mut random = Random(4);
        for ty in [Type::F32, Type::F64] {
            let (top, digits) = (2 * bias(ty) as u64 + 1, ty.fraction_bits());
            let mut operand = || {
                let any = u64::from(random.word()) << 32 | u64::from(random.word());
                let near = u64::from(random.word() % 60);
                let exponent =
                    random.pick(&[0, 1, near, top / 2 + near, top - near, top - 1, top, any % top]);
                let fraction =
                    random.pick(&[0, 1, 3, u64::MAX, any, any, any >> near]) % (1 << digits);
                ty.value_of(random.pick(&[0, ty.sign_bit()]) | exponent << digits | fraction)
            };
            for _ in 0..30_000 {
                let (a, b) = (operand(), operand());
                let [ours, exact] = [divide(ty, a, b), a / b].map(|it| ty.value_of(ty.bits_of(it)));
                let agrees = ours.to_bits() == exact.to_bits() || ours.is_nan() && exact.is_nan();
                assert!(agrees, "{ty:?}: {a:e} / {b:e} gave {ours:e}, not {exact:e}");
            }
        }
    }

    #[test]
    fn the_flag_goes_by_the_distance_between_the_exponent_fields() {
        let two_to = |exponent| 2_f64.powi(exponent);
        // Each has a numerator, a denominator, what becomes of both, and the flag.
        let cases = [
            (3.0, 5.0, [3.0, 5.0], false),
            (3.0, 0.0, [INVALID; 2], true),
            (0.0, 5.0, [INVALID; 2], true),
            (0.0, two_to(-100), [INVALID; 2], false),
            (0.0, 0.0, [INVALID; 2], false),
            (two_to(96), 1.0, [two_to(96), two_to(64)], true),
            (two_to(95), 1.0, [two_to(95), 1.0], false),
            (two_to(-96), 1.0, [two_to(-32), 1.0], true),
            (two_to(-95), 1.0, [two_to(-95), 1.0], false),
            (two_to(-103), two_to(-50), [two_to(-39), two_to(14)], false),
            (two_to(-102), two_to(-50), [two_to(-102), two_to(-50)], false),
            (3.0, two_to(-140), [3.0, two_to(-76)], true),
            (two_to(-40), two_to(-149), [two_to(24), two_to(-85)], false),
            (3.0, two_to(126), [3.0, two_to(62)], true),
            (two_to(100), two_to(126), [two_to(36), two_to(62)], false),
            (f64::INFINITY, 5.0, [f64::INFINITY, 5.0 * two_to(64)], true),
            (3.0, f64::INFINITY, [3.0, f64::INFINITY], true),
        ];
        for (numerator, denominator, expected, flag) in cases {
            let scaled =
                [numerator, denominator].map(|it| scale(Type::F32, it, denominator, numerator));
            let expected = expected.map(|it| (it.to_bits(), flag));
            assert_eq!(
                scaled.map(|(it, flag)| (it.to_bits(), flag)),
                expected,
                "{numerator:e} / {denominator:e}"
            );
        }
    }
}
