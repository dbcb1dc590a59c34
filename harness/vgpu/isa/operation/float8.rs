//! Arithmetic on the 8-bit floats: `fp8` has three fraction bits, and `bf8` two.

use super::convert::pack;
use super::integer::parts;
use super::small_float::Format;
use super::types::{Kind, Type};
use super::{Name, Operation};
use crate::vgpu::isa::bits::join;

/// The two sets of formats that go by the same names.
#[derive(Debug, Clone, Copy)]
pub enum Dialect {
    /// gfx942's, which have no infinity, and whose one NaN takes the place of -0.
    Fnuz,
    Ocp,
}

pub fn find(name: &str, dialect: Dialect) -> Option<Operation> {
    let mut formats = name.split('_').filter_map(|word| Format::parse(word, dialect));
    let (format, second_format) = (formats.next()?, formats.next());
    let value = move |byte: u64| f64::from(format.value_of(byte as u32));
    let single = move |byte| Type::F32.bits_of(value(byte)) as u32;
    let half = move |byte| Type::F16.bits_of(value(byte));
    let two_bytes = move |a, b, clamps: u32| {
        format.bits_of(a, clamps != 0) | format.bits_of(b, clamps != 0) << 8
    };
    let types = |result, source| Name { stem: "", result, source };
    Some(match name.replace("bf8", "fp8").as_str() {
        "cvt_f32_fp8" => types(Type::U32, Type::U32).unary(single),
        "cvt_f16_fp8" => types(Type::U16, Type::U32).unary(half),
        "cvt_pk_f32_fp8" => {
            types(Type::U64, Type::U16).unary(move |a: u64| join(single(a), single(a >> 8)))
        }
        "cvt_pk_f16_fp8" => {
            types(Type::U32, Type::U16).unary(move |a: u64| pack(half(a), half(a >> 8)))
        }
        "cvt_pk_fp8_f32" => {
            types(Type::U16, Type::F32).ternary(two_bytes).source(2, Type::CLAMPS_OVERFLOW)
        }
        "cvt_pk_fp8_f16" => {
            let both = move |a: u64, clamps| {
                two_bytes(Type::F16.value_of(a), Type::F16.value_of(a >> 16), clamps)
            };
            let operation = types(Type::U16, Type::new(Kind::HalfPair, 32)).binary(both);
            operation.source(1, Type::CLAMPS_OVERFLOW)
        }
        "dot4_f32_fp8_fp8" => {
            let other = second_format?;
            let dot = move |a, b, c| {
                let factors = parts(a, 8).zip(parts(b, 8));
                factors.fold(c, |sum: f64, (a, b)| {
                    sum + value(a) * f64::from(other.value_of(b as u32))
                })
            };
            types(Type::F32, Type::U32).ternary(dot).source(2, Type::F32).exact()
        }
        _ => return None,
    })
}
