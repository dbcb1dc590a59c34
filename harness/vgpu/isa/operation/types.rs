//! The types of operands, and the one wide form in which operations see them all.
//!
//! A value is widened to 64 bits as it is read: integers by extension, and every float to an
//! `f64`. It is narrowed again as it is written. So one `add` serves `f16`, `f32` and `f64`, and
//! most conversions have nothing left to do.

use std::cmp::Ordering;

use half::bf16;

use super::float16;
use crate::vgpu::isa::bits::{ones, sign_extend};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    /// `bf16`, the upper half of an `f32`.
    BrainFloat,
    /// A float that is left as its bits.
    FloatBits,
    /// Two `f16` that are left as their bits.
    HalfPair,
    /// Two `bf16` that are left as their bits.
    BrainPair,
    /// One bit for each lane, such as a carry.
    Flag,
    /// The lane's own number, which no field of the instruction names.
    LaneId,
    /// Whether the wave's mode keeps overflows finite. No field names that either.
    ClampsOverflow,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    TowardZero,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

impl Type {
    pub const U16: Self = Self::new(Kind::Unsigned, 16);
    pub const U32: Self = Self::new(Kind::Unsigned, 32);
    pub const U64: Self = Self::new(Kind::Unsigned, 64);
    pub const F16: Self = Self::new(Kind::Float, 16);
    pub const BF16: Self = Self::new(Kind::BrainFloat, 16);
    pub const F32: Self = Self::new(Kind::Float, 32);
    pub const F64: Self = Self::new(Kind::Float, 64);
    pub const FLAG: Self = Self::new(Kind::Flag, 64);
    pub const LANE_ID: Self = Self::new(Kind::LaneId, 32);
    pub const CLAMPS_OVERFLOW: Self = Self::new(Kind::ClampsOverflow, 32);

    pub const fn new(kind: Kind, bits: u32) -> Self {
        Self { kind, bits }
    }

    /// A word of a mnemonic, such as `u24` or `f16`.
    pub fn parse(word: &str) -> Option<Self> {
        let (letters, bits) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
        let bits = bits.parse().ok()?;
        match (letters, bits) {
            ("b" | "u", 1..=64) => Some(Self::new(Kind::Unsigned, bits)),
            ("i", 1..=64) => Some(Self::new(Kind::Signed, bits)),
            ("f", 16 | 32 | 64) => Some(Self::new(Kind::Float, bits)),
            ("bf", 16) => Some(Self::BF16),
            _ => None,
        }
    }

    pub fn as_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BrainFloat)
    }

    /// How many registers a value takes.
    pub fn words(self) -> usize {
        self.bits.div_ceil(32) as usize
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The stored bits of a float's significand.
    #[inline]
    pub fn fraction_bits(self) -> u32 {
        match self.bits {
            16 if self == Self::BF16 => 7,
            16 => 10,
            32 => 23,
            _ => 52,
        }
    }

    #[inline]
    pub fn exponent_mask(self) -> u64 {
        ones(self.bits - 1) & !ones(self.fraction_bits())
    }

    pub fn min_normal(self) -> f64 {
        self.value_of(1 << self.fraction_bits())
    }

    /// The number that a float's bits stand for.
    pub fn value_of(self, bits: u64) -> f64 {
        f64::from_bits(self.widened(bits))
    }

    /// The bits of the nearest float of this type.
    pub fn bits_of(self, value: f64) -> u64 {
        self.narrowed(value.to_bits())
    }

    /// The bits of the float of this type to which the value rounds.
    pub fn rounded(self, rounding: Rounding, value: f64) -> u64 {
        let away_from_zero = match rounding {
            Rounding::Nearest => return self.bits_of(value),
            Rounding::Up => value > 0.0,
            Rounding::Down => value < 0.0,
            Rounding::TowardZero => false,
        };
        let nearest = self.bits_of(value);
        match self.value_of(nearest).abs().partial_cmp(&value.abs()) {
            Some(Ordering::Less) if away_from_zero => nearest + 1,
            Some(Ordering::Greater) if !away_from_zero => nearest - 1,
            _ => nearest,
        }
    }

    pub fn widened(self, bits: u64) -> u64 {
        let mut lane = [bits];
        self.widen(&mut lane);
        lane[0]
    }

    pub fn narrowed(self, value: u64) -> u64 {
        let mut lane = [value];
        self.narrow(&mut lane);
        lane[0]
    }

    pub fn widen(self, lanes: &mut [u64]) {
        match (self.kind, self.bits) {
            (_, 64) => {}
            (Kind::Float, 32) => map(lanes, |x| f64::from(f32::from_bits(x as u32)).to_bits()),
            (Kind::Float, _) => {
                map(lanes, |x| f64::from(f32::from_bits(float16::widen(x as u32))).to_bits())
            }
            (Kind::BrainFloat, _) => map(lanes, |x| bf16::from_bits(x as u16).to_f64().to_bits()),
            (Kind::Signed, bits) => map(lanes, |x| sign_extend(x, bits) as u64),
            (_, bits) => map(lanes, |x| x & ones(bits)),
        }
    }

    pub fn narrow(self, lanes: &mut [u64]) {
        match (self.kind, self.bits) {
            (_, 64) => {}
            (Kind::Float, 32) => map(lanes, |x| (f64::from_bits(x) as f32).to_bits().into()),
            (Kind::Float, _) => map(lanes, |x| float16::narrow(to_f32_rounding_to_odd(x)).into()),
            (Kind::BrainFloat, _) => {
                map(lanes, |x| bf16::from_f32(to_f32_rounding_to_odd(x)).to_bits().into())
            }
            (_, bits) => map(lanes, |x| x & ones(bits)),
        }
    }

    /// Limits widened values to an integer type's range, or a float to 0..=1 with NaN as 0.
    pub fn saturate(self, lanes: &mut [u64]) {
        let (low, high) = match (self.kind, self.bits) {
            _ if self.is_float() => {
                let unit = |x: f64| if x > 0.0 { x.min(1.0) } else { 0.0 };
                return map(lanes, |x| unit(f64::from_bits(x)).to_bits());
            }
            (_, 64) => return,
            (Kind::Signed, bits) => (-1 << (bits - 1), ones(bits - 1) as i64),
            (_, bits) => (0, ones(bits) as i64),
        };
        map(lanes, |x| (x as i64).clamp(low, high) as u64);
    }

    /// Turns the bits of denormal floats into those of zero.
    pub fn flush(self, lanes: &mut [u64]) {
        let (exponent, sign) = (self.exponent_mask(), self.sign_bit());
        map(lanes, |x| if x & exponent == 0 { x & sign } else { x });
    }
}

#[inline]
pub fn map(lanes: &mut [u64], change: impl Fn(u64) -> u64) {
    for lane in lanes {
        *lane = change(*lane);
    }
}

/// The way to 16 bits leads through `f32`. That step rounds to odd, since rounding to nearest twice
/// can land on the wrong side of a tie.
#[inline(always)]
pub fn to_f32_rounding_to_odd(widened: u64) -> f32 {
    let value = f64::from_bits(widened);
    let single = value as f32;
    let mut bits = single.to_bits();
    if single.is_finite() && f64::from(single) != value {
        bits = (bits - u32::from(f64::from(single).abs() > value.abs())) | 1;
    }
    f32::from_bits(bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_is_rounded_once() {
        let tie = 1.0 + 2_f64.powi(-11);
        assert_eq!(Type::F16.bits_of(tie), 0x3c00);
        assert_eq!(Type::F16.bits_of(tie + 2_f64.powi(-40)), 0x3c01);
        assert_eq!(Type::F16.bits_of(-1e300), 0xfc00);
    }
}
