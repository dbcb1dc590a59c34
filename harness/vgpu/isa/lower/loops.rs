//! The operations that have a vector loop: those that kernels spend their time in.
//!
//! `operation` defines what each means, and a test holds these to it. A source arrives extended to
//! 32 bits, and an `f16` as an `f32`.

use super::Direct;
use super::lanes::{Operands, Pair};
use crate::vgpu::isa::bits::join;
use crate::vgpu::isa::operation::compare::Answers;
use crate::vgpu::isa::operation::dot::Elements;
use crate::vgpu::isa::operation::types::{Kind, Type, to_f32_rounding_to_odd};
use crate::vgpu::isa::operation::{Operation, division, float16};

pub fn find(on: &Operands, operation: &Operation) -> Option<Direct> {
    let (stem, ty) = (operation.stem.as_str(), operation.named_type);
    if let Some(condition) = stem.strip_prefix("cmp_") {
        return comparison(on, Answers::to(condition)?, ty);
    }
    let result = operation.result?;
    match (ty.kind, ty.bits) {
        _ if stem.starts_with("cvt") => conversion(on, stem, ty, result),
        _ if stem.starts_with("dot") => dot(on, operation.elements?, result),
        (Kind::Float, 64) => double(on, stem),
        (Kind::Float, _) => single(on, stem, ty),
        (_, 64) => long(on, stem),
        _ => sum(on, stem)
            .or_else(|| product(on, stem, ty, result))
            .or_else(|| logic(on, stem, ty))
            .or_else(|| shift(on, stem, ty)),
    }
}

fn comparison(on: &Operands, answers: Answers, ty: Type) -> Option<Direct> {
    Some(match (ty.kind, ty.bits) {
        (Kind::Float, 64) => on.binary(move |a: f64, b: f64| answers.pick(a, b)),
        (Kind::Float, _) => on.binary(move |a: f32, b: f32| answers.pick(a, b)),
        (Kind::Signed, 64) => on.binary(move |a: i64, b: i64| answers.pick(a, b)),
        (_, 64) => on.binary(move |a: u64, b: u64| answers.pick(a, b)),
        _ => word_comparison(on, answers, ty.kind == Kind::Signed)?,
    })
}

/// These are so common that each is brought down to one comparison of the host.
fn word_comparison(on: &Operands, answers: Answers, is_signed: bool) -> Option<Direct> {
    let [less, equal, greater] = [0, 1, 2].map(|left| answers.pick(left, 1));
    let on = if less == equal { &reversed(on) } else { on };
    Some(match (less == greater, is_signed) {
        (true, _) if less == equal => return None,
        (true, _) => on.binary(move |a: u32, b: u32| (a == b) == equal),
        (false, true) => on.binary(move |a: i32, b: i32| (a < b) != equal),
        (false, false) => on.binary(move |a: u32, b: u32| (a < b) != equal),
    })
}

pub fn copy(on: &Operands) -> Direct {
    on.unary(|a: u32| a)
}

/// `subrev` and its kin are the plain operation with the first two sources exchanged.
fn reversed(on: &Operands) -> Operands {
    let [a, b, c, d] = on.sources;
    Operands { sources: [b, a, c, d], ..*on }
}

fn sum(on: &Operands, stem: &str) -> Option<Direct> {
    Some(match stem {
        "add" => on.binary(u32::wrapping_add),
        "sub" => on.binary(u32::wrapping_sub),
        "add3" => on.ternary(|a: u32, b, c| a.wrapping_add(b).wrapping_add(c)),
        "add_co" => on.binary(|a: u32, b| (a.wrapping_add(b), a.wrapping_add(b) < a)),
        "addc_co" => on.ternary(|a: u32, b, carry: bool| {
            let sum = a.wrapping_add(b).wrapping_add(carry.into());
            (sum, (sum < a) | (carry & (sum == a)))
        }),
        // Without a borrow, the third source is zero.
        "sub_co" | "subb_co" => on.ternary(|a: u32, b, borrow: bool| {
            (a.wrapping_sub(b).wrapping_sub(borrow.into()), (a < b) | (borrow & (a == b)))
        }),
        "subrev" | "subrev_co" | "subbrev_co" => sum(&reversed(on), &stem.replace("rev", ""))?,
        _ => return None,
    })
}

fn product(on: &Operands, stem: &str, ty: Type, result: Type) -> Option<Direct> {
    Some(match (stem, ty.kind == Kind::Signed, result.bits) {
        ("mul" | "mul_lo", _, ..64) => on.binary(u32::wrapping_mul),
        ("mul_hi", false, _) => on.binary(upper_product),
        ("mul_hi", true, _) => on.binary(|a: i32, b: i32| ((a as i64 * b as i64) >> 32) as i32),
        ("mad" | "mad_legacy", _, ..64) => {
            on.ternary(|a: u32, b, c| a.wrapping_mul(b).wrapping_add(c))
        }
        ("mad", false, _) => {
            on.ternary(|a: u32, b, c| add([a.wrapping_mul(b), upper_product(a, b)], c))
        }
        ("mad", true, _) => on.ternary(|a: i32, b: i32, c: i64| {
            let product = a as i64 * b as i64;
            let sum = c.wrapping_add(product);
            // An overflow happens only if both have the same sign, which is then the exact sum's.
            (sum, (product & c | (product ^ c) & sum) < 0)
        }),
        _ => return None,
    })
}

#[inline(always)]
fn upper_product(a: u32, b: u32) -> u32 {
    ((u64::from(a) * u64::from(b)) >> 32) as u32
}

/// The sum and its carry.
#[inline(always)]
fn add(a: Pair, b: Pair) -> (Pair, bool) {
    let low = a[0].wrapping_add(b[0]);
    let carry = low < a[0];
    let high = a[1].wrapping_add(b[1]).wrapping_add(carry.into());
    ([low, high], (high < a[1]) | (carry & (high == a[1])))
}

#[inline(always)]
fn shift_left([low, high]: Pair, by: u32) -> Pair {
    let (shifted, carried) = (low.wrapping_shl(by), (low >> 1).wrapping_shr(!by));
    if by & 32 == 0 { [shifted, high.wrapping_shl(by) | carried] } else { [0, shifted] }
}

fn dot(on: &Operands, elements: [Elements; 2], result: Type) -> Option<Direct> {
    let [left, right] = elements.map(|it| if it.ty.kind == Kind::Signed { 0x80_u32 } else { 0 });
    Some(match (elements[0].ty, result) {
        (Type { bits: 8, kind: Kind::Signed | Kind::Unsigned }, _) => on.ternary(
            #[inline(always)]
            move |a: u32, b: u32, mut sum: u32| {
                for at in [0, 8, 16, 24] {
                    let byte = |word: u32, sign: u32| (word >> at & 0xff ^ sign).wrapping_sub(sign);
                    sum = sum.wrapping_add(byte(a, left).wrapping_mul(byte(b, right)));
                }
                sum
            },
        ),
        (Type::F16, Type::F32) if elements.iter().all(Elements::are_unmodified) => on.ternary(
            #[inline(always)]
            |a: u32, b: u32, sum: f32| {
                let [a0, b0] =
                    [f32::from_bits(float16::widen(a)), f32::from_bits(float16::widen(b))];
                let [a1, b1] = [
                    f32::from_bits(float16::widen(a >> 16)),
                    f32::from_bits(float16::widen(b >> 16)),
                ];
                (f64::from(sum) + f64::from(a0 * b0) + f64::from(a1 * b1)) as f32
            },
        ),
        _ => return None,
    })
}

fn logic(on: &Operands, stem: &str, ty: Type) -> Option<Direct> {
    Some(match (stem, ty.kind == Kind::Signed) {
        ("mov", _) => copy(on),
        ("cndmask", _) => on.ternary(|a: u32, b: u32, pick: bool| if pick { b } else { a }),
        ("not", _) => on.unary(|a: u32| !a),
        ("and", _) => on.binary(|a: u32, b: u32| a & b),
        ("xor", _) => on.binary(|a: u32, b: u32| a ^ b),
        ("and_or", _) => on.ternary(|a: u32, b: u32, c: u32| a & b | c),
        // A missing third source is zero.
        ("or" | "or3", _) => on.ternary(|a: u32, b: u32, c: u32| a | b | c),
        ("bfi", _) => on.ternary(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        ("min", false) => on.binary(u32::min),
        ("max", false) => on.binary(u32::max),
        ("min", true) => on.binary(i32::min),
        ("max", true) => on.binary(i32::max),
        ("perm", _) => on.ternary(permute_bytes),
        _ => return None,
    })
}

#[inline(always)]
fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let byte = |at: u32| {
        let selector = selectors >> at & 0xff;
        let plain = (if selector < 4 { low } else { high }) >> (8 * (selector & 3));
        let half = (if selector < 10 { low } else { high }) >> (16 * (selector & 1));
        let is_filled = if selector < 12 { half & 0x8000 != 0 } else { selector > 12 };
        let fill = if is_filled { 0xff } else { 0 };
        (if selector < 8 { plain } else { fill } & 0xff) << at
    };
    byte(0) | byte(8) | byte(16) | byte(24)
}

fn shift(on: &Operands, stem: &str, ty: Type) -> Option<Direct> {
    let wrap = ty.bits - 1;
    let mask = |width: u32| 1_u32.wrapping_shl(width) - 1;
    Some(match stem {
        "lshlrev" => on.binary(move |n: u32, a: u32| a.wrapping_shl(n & wrap)),
        "lshrrev" => on.binary(move |n: u32, a: u32| a.wrapping_shr(n & wrap)),
        "ashrrev" => on.binary(move |n: u32, a: i32| a.wrapping_shr(n & wrap)),
        "lshl_add" => on.ternary(|a: u32, n, b| a.wrapping_shl(n).wrapping_add(b)),
        "add_lshl" => on.ternary(|a: u32, b, n| a.wrapping_add(b).wrapping_shl(n)),
        "lshl_or" => on.ternary(|a: u32, n, b: u32| a.wrapping_shl(n) | b),
        "alignbit" => on.ternary(|a, b, n: u32| (join(b, a) >> (n & 31)) as u32),
        "bfe" if ty.kind == Kind::Signed => on.ternary(move |a: i32, at, width| {
            let (field, sign) = (a.wrapping_shr(at) as u32 & mask(width), (mask(width) + 1) >> 1);
            (field ^ sign).wrapping_sub(sign)
        }),
        "bfe" => on.ternary(move |a: u32, at, width| a.wrapping_shr(at) & mask(width)),
        _ => return None,
    })
}

fn long(on: &Operands, stem: &str) -> Option<Direct> {
    Some(match stem {
        "mov" => on.unary(|a: Pair| a),
        "lshlrev" => on.binary(|n, a| shift_left(a, n)),
        "lshrrev" => on.binary(|n, a: u64| a.wrapping_shr(n)),
        "ashrrev" => on.binary(|n, a: i64| a.wrapping_shr(n)),
        "lshl_add" => on.ternary(|a, n: u32, b| add(shift_left(a, n & 7), b).0),
        _ => return None,
    })
}

/// Sums and products of `f16` come out right through `f32`, which has over twice the digits.
fn single(on: &Operands, stem: &str, ty: Type) -> Option<Direct> {
    Some(match stem {
        "add" => on.binary(|a: f32, b: f32| a + b),
        "sub" => on.binary(|a: f32, b: f32| a - b),
        "subrev" => single(&reversed(on), "sub", ty)?,
        "mul" => on.binary(|a: f32, b: f32| a * b),
        "min" => on.binary(min),
        "max" => on.binary(|a: f32, b: f32| -min(-a, -b)),
        "floor" => on.unary(f32::floor),
        "trunc" => on.unary(f32::trunc),
        "rndne" => on.unary(f32::round_ties_even),
        "fma" | "fmac" | "fmamk" | "fmaak" if ty == Type::F16 => {
            on.ternary(|a: f32, b: f32, c: f32| {
                to_f32_rounding_to_odd((f64::from(a) * f64::from(b) + f64::from(c)).to_bits())
            })
        }
        _ if ty == Type::F16 => return None,
        "fma" | "fmac" | "fmamk" | "fmaak" => on.ternary(f32::mul_add),
        "mad" | "mac" | "madmk" | "madak" => on.ternary(|a: f32, b: f32, c: f32| flush(a * b) + c),
        "rcp" | "rcp_iflag" => on.unary(f32::recip),
        "sqrt" => on.unary(f32::sqrt),
        "div_scale" => on.ternary(
            #[inline(always)]
            |a: f32, b: f32, c: f32| {
                let (scaled, flag) = division::scale(Type::F32, a.into(), b.into(), c.into());
                (scaled as f32, flag)
            },
        ),
        "div_fmas" => on.quaternary(division::unscale_single),
        "div_fixup" => on.ternary(
            #[inline(always)]
            |a: f32, b: f32, c: f32| {
                division::fix_up(Type::F32, a.into(), b.into(), c.into()) as f32
            },
        ),
        _ => return None,
    })
}

#[inline(always)]
fn min(a: f32, b: f32) -> f32 {
    if b.is_nan() | (a < b) | ((a == b) & a.is_sign_negative()) { a } else { b }
}

#[inline(always)]
pub fn flush(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE { 0_f32.copysign(value) } else { value }
}

fn double(on: &Operands, stem: &str) -> Option<Direct> {
    Some(match stem {
        "add" => on.binary(|a: f64, b: f64| a + b),
        "mul" => on.binary(|a: f64, b: f64| a * b),
        "fma" | "fmac" => on.ternary(f64::mul_add),
        _ => return None,
    })
}

fn conversion(on: &Operands, stem: &str, from: Type, to: Type) -> Option<Direct> {
    use Kind::{Float, Signed, Unsigned};
    if let Some(byte) = stem.strip_prefix("cvt_byte") {
        let at = 8 * byte.parse::<u32>().ok()?;
        return Some(on.unary(move |a: u32| (a.wrapping_shr(at) & 0xff) as f32));
    }
    Some(match (stem, from.kind, from.bits, to.kind, to.bits) {
        ("cvt", Float, ..64, Float, ..64) => copy(on),
        ("cvt", Signed, ..64, Float, ..64) => on.unary(|a: i32| a as f32),
        ("cvt", Unsigned, ..64, Float, ..64) => on.unary(|a: u32| a as f32),
        ("cvt", Float, 32, Signed, 32) => on.unary(|a: f32| a as i32),
        ("cvt", Float, 32, Unsigned, 32) => on.unary(|a: f32| a as u32),
        _ => return None,
    })
}
