//! Comparisons. A condition is the set of relations in which it holds.

use super::types::{Kind, Type};
use super::{Name, Operation};
use crate::vgpu::isa::bits::ones;

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

pub fn find(name: &Name, condition: &str) -> Option<Operation> {
    let ty = name.source;
    if condition == "class" {
        let is_in = name.binary(move |a: u64, classes: u32| classes >> class(ty, a) & 1 == 1);
        let classes = Type::new(Kind::Unsigned, ty.bits.min(32));
        return Some(is_in.source(0, ty.as_kind(Kind::FloatBits)).source(1, classes));
    }
    let relations = relations(condition)?;
    Some(match ty.kind {
        Kind::Float => name.binary(move |a: f64, b: f64| holds(relations, a, b)),
        Kind::Signed => name.binary(move |a: i64, b: i64| holds(relations, a, b)),
        _ => name.binary(move |a: u64, b: u64| holds(relations, a, b)),
    })
}

fn relations(condition: &str) -> Option<u8> {
    Some(match condition {
        "f" => 0,
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" => !UNORDERED,
        "u" => UNORDERED,
        "t" | "tru" => u8::MAX,
        _ => !relations(condition.strip_prefix('n')?)?,
    })
}

#[inline]
fn holds<T: PartialOrd>(relations: u8, a: T, b: T) -> bool {
    let ordered =
        (u8::from(a < b) * LESS) | (u8::from(a == b) * EQUAL) | (u8::from(a > b) * GREATER);
    relations & if ordered == 0 { UNORDERED } else { ordered } != 0
}

/// From 0: signalling NaN, quiet NaN, then the eight classes from -infinity to +infinity.
fn class(ty: Type, bits: u64) -> u32 {
    let fraction = bits & ones(ty.fraction_bits());
    let magnitude = match bits & ty.exponent_mask() {
        0 => u32::from(fraction != 0),
        exponent if exponent != ty.exponent_mask() => 2,
        _ if fraction == 0 => 3,
        _ => return (fraction >> (ty.fraction_bits() - 1)) as u32,
    };
    if bits & ty.sign_bit() == 0 { 6 + magnitude } else { 5 - magnitude }
}
