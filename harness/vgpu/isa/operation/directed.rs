//! Sums and products that round up, down or toward zero.
//!
//! The host only rounds to nearest. So each result starts as the nearest float, and moves to its
//! neighbour if the exact result lies on that side.

use std::cmp::Ordering;

use super::float::{frexp, fused, ldexp};
use super::types::{Rounding, Type};

/// A term that is this many powers of two below the other one matters only by its sign.
const NEGLIGIBLE: i64 = -300;

/// `a * b + c`, rounded once to `ty`.
pub fn multiply_add(ty: Type, rounding: Rounding, [a, b, c]: [f64; 3]) -> f64 {
    let bits = ty.bits_of(fused(ty, a, b, c));
    let nearest = ty.value_of(bits);
    if ![a, b, c].iter().all(|term| term.is_finite()) {
        return nearest;
    }
    let outward = if nearest.is_sign_negative() { Ordering::Less } else { Ordering::Greater };
    match (rounding, compare([a, b, c], nearest)) {
        // Terms that cancel give -0 in this mode alone.
        (Rounding::Down, Ordering::Equal) if nearest == 0.0 => -(-a).mul_add(b, -c),
        (Rounding::Up, side @ Ordering::Greater) | (Rounding::Down, side @ Ordering::Less) => {
            ty.value_of(if side == outward { bits + 1 } else { bits - 1 })
        }
        (Rounding::TowardZero, side) if side == outward.reverse() => ty.value_of(bits - 1),
        _ => nearest,
    }
}

pub fn add(ty: Type, rounding: Rounding, a: f64, b: f64) -> f64 {
    multiply_add(ty, rounding, [a, 1.0, b])
}

pub fn multiply(ty: Type, rounding: Rounding, a: f64, b: f64) -> f64 {
    multiply_add(ty, rounding, [a, b, 0_f64.copysign(a * b)])
}

/// Compares the exact `a * b + c` with a float near it.
fn compare([a, b, c]: [f64; 3], near: f64) -> Ordering {
    // With the larger term scaled to about 1, nothing below can overflow or underflow.
    let [(a, a_exponent), (b, b_exponent), (c, c_exponent)] = [a, b, c].map(frexp);
    let product_exponent = if a * b == 0.0 { c_exponent } else { a_exponent + b_exponent };
    let scale = if c == 0.0 { product_exponent } else { product_exponent.max(c_exponent) };
    let a = ldexp(a, (product_exponent - scale).max(NEGLIGIBLE));
    let c = ldexp(c, (c_exponent - scale).max(NEGLIGIBLE));

    let (product, rounded) = (a * b, a.mul_add(b, c));
    let (low, low_error) = exact_sum(c, a.mul_add(b, -product));
    let (high, high_error) = exact_sum(product, low);
    let error = high - rounded + high_error + low_error;
    (rounded, error).partial_cmp(&(ldexp(near, -scale), 0.0)).unwrap_or(Ordering::Equal)
}

/// The rounded sum, and what the rounding took from it.
fn exact_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let part_of_b = sum - a;
    (sum, (a - (sum - part_of_b)) + (b - part_of_b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mode_takes_its_own_neighbour() {
        const TINY: f64 = 5e-324;
        let (above, below) = (1_f64.next_up(), 1_f64.next_down());
        let single = |value: f32| f64::from(value);
        // The results are for up, down and toward zero.
        let cases = [
            (Type::F64, [1.0, 1.0, TINY], [above, 1.0, 1.0]),
            (Type::F64, [TINY, TINY, -1.0], [-below, -1.0, -below]),
            (Type::F64, [above, below, 0.0], [above, 1.0, 1.0]),
            (
                Type::F64,
                [above, above, -1.0],
                [(2.0 * f64::EPSILON).next_up(), 2.0 * f64::EPSILON, 2.0 * f64::EPSILON],
            ),
            (Type::F64, [-TINY, TINY, -0.0], [-0.0, -TINY, -0.0]),
            (Type::F64, [f64::MAX, 2.0, 0.0], [f64::INFINITY, f64::MAX, f64::MAX]),
            (Type::F64, [3.0, 2.0, -6.0], [0.0, -0.0, 0.0]),
            (Type::F64, [0.0, 2.0, 0.0], [0.0; 3]),
            (
                Type::F32,
                [1.0, 1.0, single(-1e-30)],
                [1.0, single(1_f32.next_down()), single(1_f32.next_down())],
            ),
            (Type::F16, [-300.0, 300.0, 0.0], [-65504.0, f64::NEG_INFINITY, -65504.0]),
        ];
        for (ty, terms, expected) in cases {
            let modes = [Rounding::Up, Rounding::Down, Rounding::TowardZero];
            let results = modes.map(|rounding| multiply_add(ty, rounding, terms));
            assert_eq!(results.map(f64::to_bits), expected.map(f64::to_bits), "{terms:?}");
        }
    }
}
