//! Conversions between types, and packing of two values into a word.

use super::types::{Kind, Rounding, Type};
use super::{Name, Operation};

pub fn find(name: &Name) -> Option<Operation> {
    single(name).map(Operation::exact).or_else(|| pair(name))
}

fn single(name: &Name) -> Option<Operation> {
    let to = name.result;
    Some(match (name.stem, name.source.is_float(), to.is_float()) {
        ("cvt", true, true) | ("cvt", false, false) => name.unary(|a: u64| a),
        ("cvt", false, true) => name.unary(|a: i64| a as f64),
        ("cvt", true, false) => name.unary(|a: f64| a as i64).saturating(),
        ("cvt_flr" | "cvt_floor", ..) => name.unary(|a: f64| a.floor() as i64).saturating(),
        ("cvt_rpi" | "cvt_nearest", ..) => {
            name.unary(|a: f64| (a + 0.5).floor() as i64).saturating()
        }
        ("cvt_norm", ..) => name.unary(move |a| normalized(to, a)),
        ("cvt_off", ..) => name.unary(|a: i64| a as f64 / 16.0),
        ("cvt_hi", ..) => name.unary(|a: u64| Type::F16.value_of(a >> 16)).sources(Type::U32),
        ("cvt_byte0" | "cvt_byte1" | "cvt_byte2" | "cvt_byte3", ..) => {
            let at = 8 * name.stem.strip_prefix("cvt_byte")?.parse::<u32>().ok()?;
            name.unary(move |a: u32| f64::from((a >> at) as u8))
        }
        ("cvt_pk", true, false) if to.bits == 8 => {
            let insert = |a: f64, byte: u32, word: u32| {
                let at = 8 * (byte & 3);
                word & !(0xff << at) | u32::from(a.round_ties_even() as u8) << at
            };
            name.ternary(insert).source(1, Type::U32).source(2, Type::U32).result(Type::U32)
        }
        _ => return None,
    })
}

fn pair(name: &Name) -> Option<Operation> {
    let (from, to) = (name.source, name.result);
    let halves = |high_of_first: bool, high_of_second: bool| {
        let half = |word: u64, high| if high { word >> 16 } else { word };
        name.binary(move |a, b| pack(half(a, high_of_first), half(b, high_of_second)))
            .sources(Type::U32)
    };
    let limited = move |value: u64| {
        let mut lane = [value];
        to.saturate(&mut lane);
        lane[0]
    };
    let operation = match name.stem {
        "pack" => name.binary(pack).sources(from.as_kind(Kind::FloatBits)),
        "pack_ll" => halves(false, false),
        "pack_lh" => halves(false, true),
        "pack_hl" => halves(true, false),
        "pack_hh" => halves(true, true),
        "cvt_pkrtz" => {
            let half = move |value| to.rounded(Rounding::TowardZero, value);
            name.binary(move |a, b| pack(half(a), half(b)))
        }
        "cvt_pknorm" => {
            name.binary(move |a, b| pack(normalized(to, a) as u64, normalized(to, b) as u64))
        }
        "cvt_pk" if to.is_float() => name.binary(move |a, b| pack(to.bits_of(a), to.bits_of(b))),
        "cvt_pk" if from.is_float() => name
            .binary(move |a: f64, b: f64| pack(limited(a as i64 as u64), limited(b as i64 as u64))),
        "cvt_pk" => name.binary(move |a, b| pack(limited(a), limited(b))),
        _ => return None,
    };
    Some(operation.result(Type::U32))
}

pub fn pack(low: u64, high: u64) -> u64 {
    (high & 0xffff) << 16 | low & 0xffff
}

/// Spreads -1..=1 or 0..=1 over the range of a 16-bit integer.
fn normalized(to: Type, value: f64) -> i64 {
    let (low, scale) = if to.kind == Kind::Signed { (-1.0, 32767.0) } else { (0.0, 65535.0) };
    (value.clamp(low, 1.0) * scale).round_ties_even() as i64
}
