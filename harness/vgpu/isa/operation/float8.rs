//! Conversions between `f32` and the 8-bit floats: `fp8` has three fraction bits, and `bf8` two.

use super::float::{frexp, ldexp};
use super::types::Type;
use super::{Name, Operation};
use crate::vgpu::isa::bits::{join, ones};

const SIGN: u64 = 0x80;

/// The two sets of formats that go by the same names.
#[derive(Clone, Copy)]
pub enum Dialect {
    /// gfx942's, which have no infinity, and whose one NaN takes the place of -0.
    Fnuz,
    Ocp,
}

pub fn find(name: &str, dialect: Dialect) -> Option<Operation> {
    let format = Format { fraction_bits: if name.contains("fp8") { 3 } else { 2 }, dialect };
    let single = move |byte| Type::F32.bits_of(format.value_of(byte)) as u32;
    let types = |result, source| Name { stem: "", result, source };
    Some(match name.replace("bf8", "fp8").as_str() {
        "cvt_f32_fp8" => types(Type::U32, Type::U32).unary(single),
        "cvt_pk_f32_fp8" => {
            types(Type::U64, Type::U16).unary(move |a: u64| join(single(a), single(a >> 8)))
        }
        "cvt_pk_fp8_f32" => {
            let both = move |a, b, clamps: u32| {
                format.bits_of(a, clamps != 0) | format.bits_of(b, clamps != 0) << 8
            };
            types(Type::U16, Type::F32).ternary(both).source(2, Type::CLAMPS_OVERFLOW)
        }
        _ => return None,
    })
}

#[derive(Clone, Copy)]
struct Format {
    fraction_bits: u32,
    dialect: Dialect,
}

impl Format {
    /// The power of two that the smallest denormal stands for.
    fn least_exponent(self) -> i64 {
        let bias = match self.dialect {
            Dialect::Fnuz => 64 >> self.fraction_bits,
            Dialect::Ocp => (64 >> self.fraction_bits) - 1,
        };
        1 - bias - i64::from(self.fraction_bits)
    }

    /// The bits of the largest finite number. What follows is an infinity, or else a NaN.
    fn largest(self) -> u64 {
        match (self.dialect, self.fraction_bits) {
            (Dialect::Fnuz, _) => 0x7f,
            (Dialect::Ocp, 3) => 0x7e,
            (Dialect::Ocp, _) => 0x7b,
        }
    }

    fn value_of(self, byte: u64) -> f64 {
        const INFINITY: u64 = 0x7c;
        let (is_negative, magnitude) = (byte & SIGN != 0, byte & (SIGN - 1));
        let value = match self.dialect {
            Dialect::Fnuz if is_negative && magnitude == 0 => f64::NAN,
            _ if magnitude <= self.largest() => {
                let (exponent, fraction) =
                    (magnitude >> self.fraction_bits, magnitude & ones(self.fraction_bits));
                let significand = exponent.min(1) << self.fraction_bits | fraction;
                ldexp(significand as f64, self.least_exponent() + exponent.max(1) as i64 - 1)
            }
            _ if magnitude == INFINITY => f64::INFINITY,
            _ => f64::NAN,
        };
        if is_negative { -value } else { value }
    }

    fn bits_of(self, value: f64, clamps_overflow: bool) -> u64 {
        let too_large = self.largest() + 1;
        let magnitude = match value {
            _ if value.is_nan() => too_large.max(SIGN - 1),
            _ if value.is_infinite() => too_large,
            _ => self.nearest(value.abs()).min(too_large - u64::from(clamps_overflow)),
        };
        let has_sign = magnitude != 0 || matches!(self.dialect, Dialect::Ocp);
        magnitude | if has_sign && value.is_sign_negative() { SIGN } else { 0 }
    }

    /// As if the exponent had no upper limit.
    fn nearest(self, magnitude: f64) -> u64 {
        let least = self.least_exponent();
        let digits = i64::from(self.fraction_bits) + 1;
        let step = if magnitude == 0.0 { least } else { least.max(frexp(magnitude).1 - digits) };
        let significand = ldexp(magnitude, -step).round_ties_even() as u64;
        (((step - least) as u64) << self.fraction_bits) + significand
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each with its largest and its smallest number.
    const FORMATS: [(Format, f64, f64); 4] = [
        (Format { fraction_bits: 3, dialect: Dialect::Fnuz }, 240.0, 1.0 / 1024.0),
        (Format { fraction_bits: 2, dialect: Dialect::Fnuz }, 57344.0, 1.0 / 131072.0),
        (Format { fraction_bits: 3, dialect: Dialect::Ocp }, 448.0, 1.0 / 512.0),
        (Format { fraction_bits: 2, dialect: Dialect::Ocp }, 57344.0, 1.0 / 65536.0),
    ];

    #[test]
    fn every_number_survives_and_ties_go_to_even() {
        for (format, largest, smallest) in FORMATS {
            assert_eq!(
                [format.value_of(format.largest()), format.value_of(1)],
                [largest, smallest]
            );
            for bits in 1..=format.largest() {
                let value = format.value_of(bits);
                let tie = value.midpoint(format.value_of(bits - 1));
                assert_eq!(format.bits_of(-value, false), SIGN | bits);
                assert_eq!(format.bits_of(tie, false), bits & !1);
            }
        }
    }

    #[test]
    fn an_overflow_is_finite_only_if_it_is_clamped() {
        for (format, largest, _) in FORMATS {
            let converted = |value, clamps| format.value_of(format.bits_of(value, clamps));
            assert_eq!(converted(-1e9, true), -largest);
            assert!(!converted(1e9, false).is_finite());
            assert!(converted(f64::NAN, true).is_nan());
        }
    }
}
