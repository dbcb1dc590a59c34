//! The floats of sixteen bits and fewer, each described by its fields.

use super::float::{frexp, ldexp};
use super::float8::Dialect;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub bits: u32,
    fraction_bits: u32,
    bias: u32,
    /// The bits of the largest finite number.
    largest: u32,
    specials: Specials,
}

/// What a format has besides finite numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Specials {
    None,
    /// One NaN, which takes the place of -0.
    NanForNegativeZero,
    /// A NaN follows the largest number.
    Nan,
    /// An infinity follows the largest number, and NaNs follow that.
    InfinityAndNan,
}

impl Format {
    pub const F16: Self = Self::new(16, 10, 15, 0x7bff, Specials::InfinityAndNan);
    pub const BF16: Self = Self::new(16, 7, 127, 0x7f7f, Specials::InfinityAndNan);
    pub const FP8: Self = Self::new(8, 3, 7, 0x7e, Specials::Nan);
    pub const BF8: Self = Self::new(8, 2, 15, 0x7b, Specials::InfinityAndNan);
    pub const FP6: Self = Self::new(6, 3, 1, 0x1f, Specials::None);
    pub const BF6: Self = Self::new(6, 2, 3, 0x1f, Specials::None);
    pub const FP4: Self = Self::new(4, 1, 1, 0x7, Specials::None);
    /// It has eight bits and no sign, so it is read as a wider format whose sign is never set.
    pub const E5M3: Self = Self::new(9, 3, 15, 0xfe, Specials::Nan);
    const FP8_FNUZ: Self = Self::new(8, 3, 8, 0x7f, Specials::NanForNegativeZero);
    const BF8_FNUZ: Self = Self::new(8, 2, 16, 0x7f, Specials::NanForNegativeZero);

    const fn new(
        bits: u32,
        fraction_bits: u32,
        bias: u32,
        largest: u32,
        specials: Specials,
    ) -> Self {
        Self { bits, fraction_bits, bias, largest, specials }
    }

    /// From a word of a mnemonic.
    pub fn parse(word: &str, dialect: Dialect) -> Option<Self> {
        Some(match (word, dialect) {
            ("fp8", Dialect::Fnuz) => Self::FP8_FNUZ,
            ("bf8", Dialect::Fnuz) => Self::BF8_FNUZ,
            ("fp8", Dialect::Ocp) => Self::FP8,
            ("bf8", Dialect::Ocp) => Self::BF8,
            ("fp6", _) => Self::FP6,
            ("bf6", _) => Self::BF6,
            ("fp4" | "f4", _) => Self::FP4,
            _ => return None,
        })
    }

    /// Bits above the format's own are ignored.
    #[inline(always)]
    pub fn value_of(self, bits: u32) -> f32 {
        let (is_negative, magnitude) = (bits & self.sign() != 0, bits & (self.sign() - 1));
        // In the place of an `f32`'s fields, the bits lack only the difference of the biases.
        let rebias = f32::from_bits((2 * 127 - self.bias) << 23);
        let value = match self.specials {
            Specials::NanForNegativeZero if is_negative && magnitude == 0 => f32::NAN,
            Specials::InfinityAndNan if magnitude == self.largest + 1 => f32::INFINITY,
            _ if magnitude > self.largest => f32::NAN,
            _ => f32::from_bits(magnitude << (23 - self.fraction_bits)) * rebias,
        };
        if is_negative { -value } else { value }
    }

    /// Rounds to nearest. A format that has only finite numbers clamps whatever it is told.
    pub fn bits_of(self, value: f64, clamps_overflow: bool) -> u32 {
        self.rounded(value, clamps_overflow, f64::round_ties_even)
    }

    /// Adds the upper bits of `random` below the last digit, and drops what is then left there.
    pub fn stochastic_bits_of(self, value: f64, clamps_overflow: bool, random: u32) -> u32 {
        let dropped_bits = 23 - self.fraction_bits;
        let addend = ldexp((random >> (32 - dropped_bits)).into(), -i64::from(dropped_bits));
        self.rounded(value, clamps_overflow, |steps| (steps + addend).floor())
    }

    fn rounded(self, value: f64, clamps_overflow: bool, round: impl Fn(f64) -> f64) -> u32 {
        let too_large = self.largest + u32::from(self.specials != Specials::None);
        let magnitude = match value {
            _ if value.is_nan() => too_large.max(self.sign() - 1),
            _ if value.is_infinite() => too_large,
            _ if clamps_overflow => self.unlimited(value.abs(), round).min(self.largest),
            _ => self.unlimited(value.abs(), round).min(too_large),
        };
        let has_sign = magnitude != 0 || self.specials != Specials::NanForNegativeZero;
        magnitude | if has_sign && value.is_sign_negative() { self.sign() } else { 0 }
    }

    /// As if the exponent had no upper limit.
    fn unlimited(self, magnitude: f64, round: impl Fn(f64) -> f64) -> u32 {
        let least = 1 - i64::from(self.bias + self.fraction_bits);
        let digits = i64::from(self.fraction_bits) + 1;
        let step = if magnitude == 0.0 { least } else { least.max(frexp(magnitude).1 - digits) };
        (((step - least) as u32) << self.fraction_bits) + round(ldexp(magnitude, -step)) as u32
    }

    #[inline(always)]
    fn sign(self) -> u32 {
        1 << (self.bits - 1)
    }
}

/// A scale of eight bits that is all exponent.
#[inline(always)]
pub fn power_of_two(byte: u32) -> f64 {
    match byte & 0xff {
        0xff => f64::NAN,
        exponent => f64::from_bits(u64::from(exponent + 1023 - 127) << 52),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each with its largest and its smallest number.
    const FORMATS: [(Format, f32, f32); 7] = [
        (Format::FP8_FNUZ, 240.0, 1.0 / 1024.0),
        (Format::BF8_FNUZ, 57344.0, 1.0 / 131072.0),
        (Format::FP8, 448.0, 1.0 / 512.0),
        (Format::BF8, 57344.0, 1.0 / 65536.0),
        (Format::FP6, 7.5, 0.125),
        (Format::BF6, 28.0, 0.0625),
        (Format::FP4, 6.0, 0.5),
    ];

    #[test]
    fn every_number_survives_and_ties_go_to_even() {
        for (format, largest, smallest) in FORMATS {
            assert_eq!([format.value_of(format.largest), format.value_of(1)], [largest, smallest]);
            for bits in 1..=format.largest {
                let value = f64::from(format.value_of(bits));
                let tie = value.midpoint(format.value_of(bits - 1).into());
                assert_eq!(format.bits_of(-value, false), format.sign() | bits);
                assert_eq!(format.bits_of(tie, false), bits & !1);
                assert_eq!(format.stochastic_bits_of(value, false, u32::MAX), bits);
                assert_eq!(format.stochastic_bits_of(tie, false, u32::MAX / 2), bits - 1);
                assert_eq!(format.stochastic_bits_of(tie, false, u32::MAX / 2 + 1), bits);
            }
        }
    }

    #[test]
    fn an_overflow_is_finite_if_it_is_clamped_or_the_format_has_nothing_else() {
        for (format, largest, _) in FORMATS {
            let converted = |value, clamps| format.value_of(format.bits_of(value, clamps));
            assert_eq!(converted(-1e9, true), -largest);
            assert_eq!(converted(1e9, false).is_finite(), format.bits < 8);
            assert_eq!(converted(f64::NAN, true).is_nan(), format.bits == 8);
        }
    }
}
