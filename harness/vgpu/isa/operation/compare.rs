//! Comparisons. A condition is the set of relations in which it holds.

use super::types::{Kind, Type};
use super::{Name, Operation};
use crate::vgpu::isa::bits::ones;

const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;
const UNORDERED: u32 = 8;

pub(super) fn find(name: &Name, condition: &str) -> Option<Operation> {
    let ty = name.source;
    if condition == "class" {
        let is_in = name.binary(move |a: u64, classes: u32| classes >> class(ty, a) & 1 == 1);
        let classes = Type::new(Kind::Unsigned, ty.bits.min(32));
        return Some(is_in.source(0, ty.as_kind(Kind::FloatBits)).source(1, classes));
    }
    let answers = Answers::to(condition)?;
    Some(match ty.kind {
        Kind::Float => name.binary(move |a: f64, b: f64| answers.pick(a, b)),
        Kind::Signed => name.binary(move |a: i64, b: i64| answers.pick(a, b)),
        _ => name.binary(move |a: u64, b: u64| answers.pick(a, b)),
    })
}

fn relations(condition: &str) -> Option<u32> {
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
        "t" | "tru" => u32::MAX,
        _ => !relations(condition.strip_prefix('n')?)?,
    })
}

/// What a comparison answers for each relation.
#[derive(Clone, Copy)]
pub struct Answers {
    relations: u32,
}

impl Answers {
    pub fn to(condition: &str) -> Option<Self> {
        relations(condition).map(|relations| Self { relations })
    }

    #[inline(always)]
    pub fn pick<T: PartialOrd>(self, a: T, b: T) -> bool {
        let mut relation = UNORDERED;
        relation = if a < b { LESS } else { relation };
        relation = if a == b { EQUAL } else { relation };
        relation = if a > b { GREATER } else { relation };
        self.relations & relation != 0
    }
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
