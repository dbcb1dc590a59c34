//! The helpers from which compilers build correctly rounded division, and `f64` angle reduction.
//!
//! A division is `div_scale` on both operands, Newton-Raphson steps, `div_fmas` to undo the
//! scaling, and `div_fixup` for the special values.

use super::float::{biased_exponent, frexp, ldexp};
use super::types::{Rounding, Type};
use super::{Name, Operation, directed};

pub fn find(name: &Name) -> Option<Operation> {
    let ty = name.source;
    Some(match name.stem {
        "div_scale" => name.ternary(move |a, b, c| scale(ty, a, b, c)).exact(),
        "div_fmas" => name
            .quaternary(move |a, b, c, scaled| unscale(ty, a, b, c, scaled))
            .directed(unscale_directed),
        "div_fixup" | "div_fixup_legacy" => {
            name.ternary(move |a, b, c| fix_up(ty, a, b, c)).exact()
        }
        "trig_preop" => name.binary(two_over_pi_segment).source(1, Type::U32).exact(),
        _ => return None,
    })
}

/// The power of two by which operands are moved away from the ends of the range.
fn scaling(ty: Type) -> i64 {
    if ty.bits == 64 { 128 } else { 64 }
}

/// `value` is one of the other two. The flag says that their quotient has changed.
fn scale(ty: Type, value: f64, denominator: f64, numerator: f64) -> (f64, bool) {
    if numerator == 0.0 || denominator == 0.0 {
        return (f64::NAN, false);
    }
    let near_overflow = if ty.bits == 64 { 768 } else { 96 };
    let is_tiny = |x: f64| x.abs() < ty.min_normal();
    let (up, down) = (ldexp(value, scaling(ty)), ldexp(value, -scaling(ty)));
    let only = |operand: f64, scaled| (if value == operand { scaled } else { value }, true);
    if frexp(numerator).1 - frexp(denominator).1 >= near_overflow {
        return only(denominator, up);
    }
    if is_tiny(denominator) {
        return (up, false);
    }
    match (is_tiny(denominator.recip()), is_tiny(numerator / denominator)) {
        (true, true) => only(denominator, down),
        (true, false) => (down, false),
        (false, true) => only(numerator, up),
        // The remainder would lose digits.
        _ if is_tiny(ldexp(numerator, -i64::from(ty.fraction_bits()) - 1)) => (up, false),
        _ => (value, false),
    }
}

fn unscaling(ty: Type, quotient: f64, scaled: bool) -> i64 {
    match scaled {
        false => 0,
        true if quotient.abs() >= 2.0 => scaling(ty),
        true => -scaling(ty),
    }
}

/// To round twice in one direction is the same as to round once.
fn unscale_directed(ty: Type, rounding: Rounding, [a, b, quotient, flag]: [f64; 4]) -> f64 {
    let sum = directed::multiply_add(Type::F64, rounding, [a, b, quotient]);
    let factor = ldexp(1.0, unscaling(ty, quotient, flag.to_bits() != 0));
    directed::multiply(Type::F64, rounding, sum, factor)
}

/// The last step's `a * b + quotient`, scaled back and rounded once.
fn unscale(ty: Type, a: f64, b: f64, quotient: f64, scaled: bool) -> f64 {
    let sum = a.mul_add(b, quotient);
    let by = unscaling(ty, quotient, scaled);
    // Narrowing or scaling down rounds again. If `sum` has become a tie there, what the first
    // rounding lost must decide it.
    let round = |x: f64| ldexp(ty.value_of(ty.bits_of(ldexp(x, by))), -by);
    let (below, above) = (round(sum.next_down()), round(sum.next_up()));
    let lost = a.mul_add(b, quotient - sum);
    let is_tie = round(sum) != sum && sum - below == above - sum;
    match is_tie {
        true if lost > 0.0 => ldexp(above, by),
        true if lost < 0.0 => ldexp(below, by),
        _ => ldexp(sum, by),
    }
}

fn fix_up(ty: Type, quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let exact = numerator / denominator;
    let is_special = |x: f64| x == 0.0 || !x.is_finite();
    let underflow = frexp(ty.value_of(1)).1 - 2;
    if is_special(numerator) || is_special(denominator) {
        exact
    } else if frexp(numerator).1 - frexp(denominator).1 < underflow {
        0_f64.copysign(exact)
    } else if quotient.is_finite() {
        quotient.copysign(exact)
    } else {
        f64::INFINITY.copysign(exact)
    }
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
