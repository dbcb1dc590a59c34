//! The types of a matrix's elements, to and from `f64`.
//!
//! An `f64` holds every one of them exactly, and every product and sum of the integers too.

use crate::vgpu::isa::bits::{join, ones};
use crate::vgpu::isa::operation::float8::Dialect;
use crate::vgpu::isa::operation::small_float::{Format, power_of_two};
use crate::vgpu::isa::operation::types::Type;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Element {
    F64,
    F32,
    /// An `f32` of which only ten fraction bits count.
    Xf32,
    F16,
    Bf16,
    Small(Format),
    /// A scale of eight bits that is all exponent.
    PowerOfTwo,
    Integer {
        bits: u32,
        is_signed: bool,
    },
}

impl Element {
    /// From a word of a mnemonic. Modifiers go on to choose the sign of `iu8` and `iu4`, and the
    /// format of `f8f6f4`.
    pub fn parse(word: &str, dialect: Dialect) -> Option<Self> {
        Some(match word {
            "f64" => Self::F64,
            "f32" => Self::F32,
            "xf32" => Self::Xf32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "i32" => Self::Integer { bits: 32, is_signed: true },
            "i8" | "iu8" => Self::Integer { bits: 8, is_signed: true },
            "iu4" => Self::Integer { bits: 4, is_signed: true },
            "f8f6f4" => Self::Small(Format::FP8),
            _ => Self::Small(Format::parse(word, dialect)?),
        })
    }

    pub fn bits(self) -> usize {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Small(format) => format.bits.min(8) as usize,
            Self::PowerOfTwo => 8,
            Self::Integer { bits, .. } => bits as usize,
        }
    }

    /// The ordinary type that is stored in the same way.
    pub fn as_type(self) -> Type {
        match self {
            Self::F64 => Type::F64,
            Self::F32 | Self::Xf32 => Type::F32,
            Self::F16 => Type::F16,
            Self::Bf16 => Type::BF16,
            Self::Small(_) | Self::PowerOfTwo | Self::Integer { .. } => Type::U32,
        }
    }

    /// Reads each lane's element, which starts `shift` bits into `low` and may go on in `high`.
    #[inline(always)]
    pub fn widen(self, [low, high]: [&[u32]; 2], shift: u32, values: &mut [f64]) {
        let mask = ones(self.bits() as u32) as u32;
        let lanes = values.iter_mut().zip(low.iter().zip(high));
        let lanes = lanes.map(|(value, (&low, &high))| (value, join(low, high) >> shift));
        match self {
            Self::F64 => fill(lanes, f64::from_bits),
            Self::F32 => fill(lanes, |bits| f32::from_bits(bits as u32).into()),
            Self::Xf32 => fill(lanes, |bits| f32::from_bits(bits as u32 & !0x1fff).into()),
            Self::F16 => fill(lanes, |bits| Format::F16.value_of(bits as u32).into()),
            Self::Bf16 => fill(lanes, |bits| f32::from_bits((bits as u32) << 16).into()),
            Self::Small(format) => fill(lanes, |bits| format.value_of(bits as u32 & mask).into()),
            Self::PowerOfTwo => fill(lanes, |bits| power_of_two(bits as u32)),
            Self::Integer { is_signed, .. } => {
                let sign = if is_signed { mask ^ mask >> 1 } else { 0 };
                fill(lanes, |bits| ((bits as u32 & mask ^ sign).wrapping_sub(sign) as i32).into())
            }
        }
    }

    /// Writes the 32 bits from `from` of each lane's element, `shift` bits into its word.
    #[inline(always)]
    pub fn narrow(self, values: &[f64], from: u32, shift: u32, words: &mut [u32]) {
        let lanes = words.iter_mut().zip(values.iter().copied());
        match self {
            Self::F64 => fill(lanes, |value| (value.to_bits() >> from) as u32),
            Self::F32 => fill(lanes, |value| (value as f32).to_bits()),
            Self::Integer { .. } => fill(lanes, wrapped),
            _ => lanes.for_each(|(word, value)| {
                *word =
                    *word & !(0xffff << shift) | (self.as_type().bits_of(value) as u32) << shift;
            }),
        }
    }
}

#[inline(always)]
fn fill<'a, From, To: 'a>(
    lanes: impl Iterator<Item = (&'a mut To, From)>,
    convert: impl Fn(From) -> To,
) {
    for (to, from) in lanes {
        *to = convert(from);
    }
}

/// The lowest 32 bits of a whole number. The sum leaves them at the end of the fraction, which the
/// compiler can do for many lanes at once, as it cannot do a cast.
#[inline(always)]
fn wrapped(value: f64) -> u32 {
    (value + (3_u64 << 51) as f64).to_bits() as u32
}
