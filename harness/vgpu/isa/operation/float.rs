//! Floating-point arithmetic, done in `f64` for every width.
//!
//! An `f64` has more than twice the digits of an `f32`, so rounding its sum, product, quotient or
//! root to a narrower type gives the correctly rounded result. Where the hardware approximates
//! (reciprocals, roots, `exp`, `log`, `sin`, `cos`), this is at least as accurate.

use std::f64::consts::TAU;

use super::types::{Kind, Rounding, Type};
use super::{Layout, Name, Operation, directed};

pub fn find(name: &Name) -> Option<Operation> {
    arithmetic(name)
        .or_else(|| multiply_add(name))
        .or_else(|| extremum(name).map(Operation::exact))
        .or_else(|| approximation(name).map(Operation::exact))
        .or_else(|| decomposition(name))
}

fn arithmetic(name: &Name) -> Option<Operation> {
    Some(match name.stem {
        "add" => name
            .binary(|a: f64, b: f64| a + b)
            .directed(|ty, to, [a, b, ..]| directed::add(ty, to, a, b)),
        "sub" => name
            .binary(|a: f64, b: f64| a - b)
            .directed(|ty, to, [a, b, ..]| directed::add(ty, to, a, -b)),
        "subrev" => name
            .binary(|a: f64, b: f64| b - a)
            .directed(|ty, to, [a, b, ..]| directed::add(ty, to, b, -a)),
        "mul" => name
            .binary(|a: f64, b: f64| a * b)
            .directed(|ty, to, [a, b, ..]| directed::multiply(ty, to, a, b)),
        "mul_legacy" => name
            .binary(|a, b| legacy_product(Type::F32, Rounding::Nearest, a, b))
            .directed(|ty, to, [a, b, ..]| legacy_product(ty, to, a, b)),
        "mullit" => name
            .ternary(|a, b, c| lighting_product(Rounding::Nearest, [a, b, c]))
            .directed(|_, to, [a, b, c, _]| lighting_product(to, [a, b, c])),
        _ => return None,
    })
}

/// Zero times anything is zero.
fn legacy_product(ty: Type, rounding: Rounding, a: f64, b: f64) -> f64 {
    match rounding {
        _ if a == 0.0 || b == 0.0 => 0.0,
        Rounding::Nearest => a * b,
        _ => directed::multiply(ty, rounding, a, b),
    }
}

/// The specular term of Direct3D's `lit`: an exponent times a logarithm, or the lowest `f32`.
fn lighting_product(rounding: Rounding, [exponent, logarithm, cosine]: [f64; 3]) -> f64 {
    let lowest = f64::from(f32::MIN);
    match logarithm > lowest && cosine > 0.0 {
        true => legacy_product(Type::F32, rounding, exponent, logarithm),
        false => lowest,
    }
}

fn multiply_add(name: &Name) -> Option<Operation> {
    let ty = name.source;
    let stem = name.stem.trim_end_matches("_legacy");
    // On `f32` the suffix means that zero times anything is zero. On `f16` it only concerns the
    // other half of the register.
    let zero_wins = stem != name.stem && ty == Type::F32;
    let factors = move |a: f64, b: f64| match zero_wins && (a == 0.0 || b == 0.0) {
        true => (0.0, 0.0),
        false => (a, b),
    };
    let layout = match stem {
        "mad" | "fma" => Layout::Plain,
        "mac" | "fmac" => Layout::Accumulates,
        "madmk" | "fmamk" => Layout::LiteralAt(1),
        "madak" | "fmaak" => Layout::LiteralAt(2),
        _ => return None,
    };
    let operation = if stem.starts_with("fma") {
        name.ternary(move |a, b, c| {
            let (a, b) = factors(a, b);
            fused(ty, a, b, c)
        })
    } else {
        let unfused = move |a, b, c: f64| {
            let (a, b) = factors(a, b);
            ty.value_of(ty.bits_of(flushed(ty, a * b) + c))
        };
        name.ternary(unfused).flushing(ty)
    };
    let operation = match stem.starts_with("fma") {
        true if zero_wins => operation.directed(|ty, to, [a, b, c, _]| {
            directed::multiply_add(
                ty,
                to,
                if a == 0.0 || b == 0.0 { [0.0, 0.0, c] } else { [a, b, c] },
            )
        }),
        true => {
            operation.directed(|ty, to, [a, b, c, _]| directed::multiply_add(ty, to, [a, b, c]))
        }
        false if zero_wins => operation.directed(|ty, to, [a, b, c, _]| {
            directed::add(ty, to, flushed(ty, legacy_product(ty, to, a, b)), c)
        }),
        false => operation.directed(|ty, to, [a, b, c, _]| {
            directed::add(ty, to, flushed(ty, directed::multiply(ty, to, a, b)), c)
        }),
    };
    Some(operation.layout(layout))
}

/// The nearest float of `ty`, or zero if that is denormal.
fn flushed(ty: Type, value: f64) -> f64 {
    let mut bits = [ty.bits_of(value)];
    ty.flush(&mut bits);
    ty.value_of(bits[0])
}

/// `a * b + c` with the one rounding of `ty`.
#[inline]
pub fn fused(ty: Type, a: f64, b: f64, c: f64) -> f64 {
    match ty.bits {
        16 => a * b + c,
        32 => (a as f32).mul_add(b as f32, c as f32).into(),
        _ => a.mul_add(b, c),
    }
}

fn extremum(name: &Name) -> Option<Operation> {
    let minimum = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { min(a, b) };
    let maximum = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { max(a, b) };
    Some(match name.stem {
        "min" => name.binary(min),
        "max" => name.binary(max),
        "min3" => name.ternary(|a, b, c| min(min(a, b), c)),
        "max3" => name.ternary(|a, b, c| max(max(a, b), c)),
        "minmax" => name.ternary(|a, b, c| max(min(a, b), c)),
        "maxmin" => name.ternary(|a, b, c| min(max(a, b), c)),
        "med3" => name.ternary(|a: f64, b: f64, c: f64| {
            let any_nan = a.is_nan() || b.is_nan() || c.is_nan();
            if any_nan { min(min(a, b), c) } else { max(min(a, b), min(max(a, b), c)) }
        }),
        "minimum" => name.binary(minimum),
        "maximum" => name.binary(maximum),
        "minimum3" => name.ternary(move |a, b, c| minimum(minimum(a, b), c)),
        "maximum3" => name.ternary(move |a, b, c| maximum(maximum(a, b), c)),
        "minimummaximum" => name.ternary(move |a, b, c| maximum(minimum(a, b), c)),
        "maximumminimum" => name.ternary(move |a, b, c| minimum(maximum(a, b), c)),
        _ => return None,
    })
}

/// Prefers a number to a NaN, and -0 to +0.
pub fn min(a: f64, b: f64) -> f64 {
    if b.is_nan() || a < b || (a == b && a.is_sign_negative()) { a } else { b }
}

pub fn max(a: f64, b: f64) -> f64 {
    -min(-a, -b)
}

fn approximation(name: &Name) -> Option<Operation> {
    let function: fn(f64) -> f64 = match name.stem {
        "rcp" | "rcp_iflag" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsq" => |a| a.sqrt().recip(),
        "exp" | "exp_legacy" => f64::exp2,
        "log" | "log_legacy" => f64::log2,
        "tanh" => f64::tanh,
        // The angle is in turns.
        "sin" => |a| (a.fract().copysign(a) * TAU).sin(),
        "cos" => |a| (a.fract() * TAU).cos(),
        _ => return None,
    };
    let operation = name.unary(function);
    let keeps_denormals = matches!(name.stem, "sin" | "cos" | "tanh");
    Some(if keeps_denormals { operation } else { operation.flushing(Type::F32) })
}

/// Operations on the whole part, the fraction and the exponent.
fn decomposition(name: &Name) -> Option<Operation> {
    let ty = name.source;
    let operation = match name.stem {
        "floor" => name.unary(f64::floor),
        "ceil" => name.unary(f64::ceil),
        "trunc" => name.unary(f64::trunc),
        "rndne" => name.unary(f64::round_ties_even),
        "fract" => {
            let below_one = ty.value_of(ty.bits_of(1.0) - 1);
            name.unary(move |a: f64| (a - a.floor()).clamp(0.0, below_one))
        }
        "frexp_mant" => name.unary(|a| frexp(a).0),
        "frexp_exp" => name.unary(|a| frexp(a).1),
        "ldexp" => {
            let operation = name.binary(ldexp).source(1, Type::new(Kind::Signed, ty.bits.min(32)));
            return Some(operation.directed(|_, to, [a, by, ..]| {
                let (exact, rest) = ldexp_factors(a, by.to_bits() as i64);
                directed::multiply(Type::F64, to, exact, rest)
            }));
        }
        _ => return None,
    };
    Some(operation.exact())
}

const BIAS: i64 = 1023;

#[inline]
pub fn biased_exponent(value: f64) -> i64 {
    (value.abs().to_bits() >> Type::F64.fraction_bits()) as i64
}

/// For an exponent of a normal `f64`.
fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + BIAS) as u64) << Type::F64.fraction_bits())
}

/// A significand in 0.5..1 and its exponent. Zero, infinity and NaN have the exponent 0.
pub fn frexp(value: f64) -> (f64, i64) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let lift = if value.is_subnormal() { 64 } else { 0 };
    let normal = value * power_of_two(lift);
    let significand = normal.to_bits() & !Type::F64.exponent_mask() | 0.5_f64.to_bits();
    (f64::from_bits(significand), biased_exponent(normal) - (BIAS - 1) - lift)
}

pub fn ldexp(value: f64, by: i64) -> f64 {
    let (exact, rest) = ldexp_factors(value, by);
    exact * rest
}

/// The first factor is exact, so a denormal result is rounded only once.
fn ldexp_factors(value: f64, by: i64) -> (f64, f64) {
    let (significand, exponent) = frexp(value);
    let total = (exponent + by).clamp(-2000, 2000);
    (significand * power_of_two(total / 2), power_of_two(total - total / 2))
}
