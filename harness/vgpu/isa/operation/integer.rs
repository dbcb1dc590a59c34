//! Integer arithmetic and bit operations.
//!
//! Sources of up to 32 bits arrive extended to 64, so a sum or a difference is exact here, and is
//! wrapped or saturated as it is written.

use super::types::{Kind, Type};
use super::{Name, Operation};
use crate::vgpu::isa::bits::{join, ones, sign_extend};

pub fn find(name: &Name) -> Option<Operation> {
    sum(name)
        .or_else(|| product(name))
        .or_else(|| extremum(name))
        .or_else(|| logic(name))
        .or_else(|| shift(name))
        .or_else(|| bit_count(name))
        .or_else(|| bytewise(name))
}

fn sum(name: &Name) -> Option<Operation> {
    let carry = |sum: i64| (sum, sum >> 32 != 0);
    let ty = name.result;
    let limited_sum = move |a: i64, b: i64| {
        let mut sum = [(a + b) as u64];
        ty.saturate(&mut sum);
        sum[0] as i64
    };
    Some(match name.stem {
        "add" => name.binary(i64::wrapping_add),
        "sub" => name.binary(i64::wrapping_sub),
        "subrev" => name.binary(|a: i64, b: i64| b - a),
        "add3" => name.ternary(|a: i64, b: i64, c: i64| a + b + c),
        "add_co" => name.binary(move |a: i64, b: i64| carry(a + b)),
        "sub_co" => name.binary(move |a: i64, b: i64| carry(a - b)),
        "subrev_co" => name.binary(move |a: i64, b: i64| carry(b - a)),
        "addc_co" => name.ternary(move |a: i64, b: i64, c: bool| carry(a + b + i64::from(c))),
        "subb_co" => name.ternary(move |a: i64, b: i64, c: bool| carry(a - b - i64::from(c))),
        "subbrev_co" => name.ternary(move |a: i64, b: i64, c: bool| carry(b - a - i64::from(c))),
        "add_min" => name.ternary(move |a, b, c: i64| limited_sum(a, b).min(c)),
        "add_max" => name.ternary(move |a, b, c: i64| limited_sum(a, b).max(c)),
        "xad" => name.ternary(|a: i64, b: i64, c: i64| (a ^ b) + c),
        _ => return None,
    })
}

fn product(name: &Name) -> Option<Operation> {
    let signed = name.result.kind == Kind::Signed;
    Some(match name.stem {
        "mul" | "mul_lo" => name.binary(i64::wrapping_mul),
        "mul_hi" => name.binary(|a: i64, b: i64| a.wrapping_mul(b) >> 32),
        "mad" if name.result.bits == 64 => name
            .ternary(move |a: i64, b: i64, c: i64| {
                let product = a.wrapping_mul(b);
                // The flag is bit 64 of the exact sum.
                let (sum, carry) = (product as u64).overflowing_add(c as u64);
                (sum, carry ^ (signed && (product < 0) != (c < 0)))
            })
            .source(2, name.result),
        "mad" | "mad_legacy" | "madnc" => name
            .ternary(|a: i64, b: i64, c: i64| a.wrapping_mul(b).wrapping_add(c))
            .source(2, name.result),
        _ => return None,
    })
}

fn extremum(name: &Name) -> Option<Operation> {
    Some(match name.stem {
        "min" if name.source == Type::U64 => name.binary(u64::min),
        "max" if name.source == Type::U64 => name.binary(u64::max),
        "min" => name.binary(i64::min),
        "max" => name.binary(i64::max),
        "min3" => name.ternary(|a: i64, b, c| a.min(b).min(c)),
        "max3" => name.ternary(|a: i64, b, c| a.max(b).max(c)),
        "med3" => name.ternary(|a: i64, b, c| a.min(b).max(a.max(b).min(c))),
        "minmax" => name.ternary(|a: i64, b, c| a.min(b).max(c)),
        "maxmin" => name.ternary(|a: i64, b, c| a.max(b).min(c)),
        _ => return None,
    })
}

fn logic(name: &Name) -> Option<Operation> {
    Some(match name.stem {
        "mov" | "sext" => name.unary(|a: u64| a),
        "cndmask" => name.ternary(|a: u64, b: u64, pick: bool| if pick { b } else { a }),
        "not" => name.unary(|a: u64| !a),
        "and" => name.binary(|a: u64, b: u64| a & b),
        "or" => name.binary(|a: u64, b: u64| a | b),
        "xor" => name.binary(|a: u64, b: u64| a ^ b),
        "nand" => name.binary(|a: u64, b: u64| !(a & b)),
        "nor" => name.binary(|a: u64, b: u64| !(a | b)),
        "xnor" => name.binary(|a: u64, b: u64| !(a ^ b)),
        "andn1" => name.binary(|a: u64, b: u64| !a & b),
        "andn2" => name.binary(|a: u64, b: u64| a & !b),
        "orn1" => name.binary(|a: u64, b: u64| !a | b),
        "orn2" => name.binary(|a: u64, b: u64| a | !b),
        "or3" => name.ternary(|a: u64, b: u64, c: u64| a | b | c),
        "xor3" => name.ternary(|a: u64, b: u64, c: u64| a ^ b ^ c),
        "and_or" => name.ternary(|a: u64, b: u64, c: u64| a & b | c),
        "bfi" => name.ternary(|mask: u64, a: u64, b: u64| mask & a | !mask & b),
        _ => return None,
    })
}

/// Any function of three bits, given by its truth table.
pub fn truth_table(name: &Name, table: u32) -> Operation {
    name.ternary(move |a: u64, b: u64, c: u64| {
        let pick = |source: u64, wanted| if wanted == 0 { !source } else { source };
        let rows = (0..8).filter(|row| table >> row & 1 == 1);
        rows.fold(0, |result, row| result | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
    })
}

fn shift(name: &Name) -> Option<Operation> {
    let Type { kind, bits } = name.source;
    let wrap = bits - 1;
    let amount = Type::new(Kind::Unsigned, bits.min(32));
    let funnel = |high, low, by: u32| join(low, high) >> by;
    Some(match name.stem {
        "lshl" => name.binary(move |a: u64, n: u32| a << (n & wrap)).source(1, amount),
        "lshr" => name.binary(move |a: u64, n: u32| a >> (n & wrap)).source(1, amount),
        "ashr" => name.binary(move |a: i64, n: u32| a >> (n & wrap)).source(1, amount),
        "lshlrev" => name.binary(move |n: u32, a: u64| a << (n & wrap)).source(0, amount),
        "lshrrev" => name.binary(move |n: u32, a: u64| a >> (n & wrap)).source(0, amount),
        "ashrrev" => name.binary(move |n: u32, a: i64| a >> (n & wrap)).source(0, amount),
        "lshl_add" => {
            let wrap = if bits == 64 { 7 } else { wrap };
            name.ternary(move |a: u64, n: u32, b: u64| (a << (n & wrap)).wrapping_add(b))
                .source(1, amount)
        }
        "add_lshl" => name.ternary(|a: u64, b: u64, n: u32| (a + b) << (n & 31)),
        "lshl_or" => name.ternary(|a: u64, n: u32, b: u64| a << (n & 31) | b),
        "alignbit" => name.ternary(move |a, b, n: u32| funnel(a, b, n & 31)).source(2, Type::U16),
        "alignbyte" => {
            name.ternary(move |a, b, n: u32| funnel(a, b, 8 * (n & 3))).source(2, Type::U16)
        }
        "ashr_pk" => {
            let (low, high) = if name.result.kind == Kind::Signed { (-128, 127) } else { (0, 255) };
            let byte = move |a: i64, n: u32| (a >> (n & 31)).clamp(low, high) & 0xff;
            name.ternary(move |a, b, n| byte(a, n) | byte(b, n) << 8).result(Type::U16)
        }
        "bfe" => name.ternary(move |a, at: u32, width: u32| extract(kind, a, at & 31, width & 31)),
        "bfm" => name
            .binary(move |width: u32, at: u32| ones(width & wrap) << (at & wrap))
            .sources(amount),
        "prng" => name.unary(next_random),
        "bfrev" | "brev" => name.unary(move |a: u64| a.reverse_bits() >> (64 - bits)),
        _ => return None,
    })
}

/// One step of the chips' linear-feedback shift register.
pub fn next_random(state: u32) -> u32 {
    state << 1 ^ if state >> 31 == 1 { 197 } else { 0 }
}

pub fn extract(kind: Kind, value: u64, at: u32, width: u32) -> u64 {
    match kind {
        Kind::Signed => sign_extend((value as i64 >> at) as u64, width) as u64,
        _ => value >> at & ones(width),
    }
}

fn bit_count(name: &Name) -> Option<Operation> {
    const NOT_FOUND: u32 = u32::MAX;
    let Type { kind, bits } = name.source;
    let from_top = move |a: u64| if a == 0 { NOT_FOUND } else { a.leading_zeros() + bits - 64 };
    let from_bottom = |a: u64| if a == 0 { NOT_FOUND } else { a.trailing_zeros() };
    let count_below =
        |mask: u64, base: u32, lane: u32| base.wrapping_add((mask & ones(lane)).count_ones());
    Some(match name.stem {
        "ffbh" | "flbit" | "cls" if kind == Kind::Signed => {
            name.unary(move |a: i64| from_top((a ^ a >> 63) as u64))
        }
        "ffbh" | "flbit" | "clz" => name.unary(from_top),
        "ffbl" | "ff1" | "ctz" => name.unary(from_bottom),
        "ff0" => name.unary(move |a: u64| from_bottom(!a & ones(bits))),
        "bcnt" => name.binary(|a: u32, base: u32| base.wrapping_add(a.count_ones())),
        "bcnt1" => name.unary(u64::count_ones),
        "bcnt0" => name.unary(move |a: u64| bits - a.count_ones()),
        "mbcnt_lo" => name.ternary(count_below).source(2, Type::LANE_ID),
        "mbcnt_hi" => name
            .ternary(move |mask: u64, base, lane| count_below(mask << 32, base, lane))
            .source(2, Type::LANE_ID),
        _ => return None,
    })
}

/// Operations on each byte or half of a word.
fn bytewise(name: &Name) -> Option<Operation> {
    let bits = name.source.bits;
    let distance = move |a, b| parts(a, bits).zip(parts(b, bits)).map(|(a, b)| a.abs_diff(b));
    let operation = match name.stem {
        "perm" => name.ternary(|high: u32, low: u32, selectors: u32| {
            u32::from_le_bytes(selectors.to_le_bytes().map(|by| select_byte(join(low, high), by)))
        }),
        "sad" => name.ternary(move |a, b, c: u64| c + distance(a, b).sum::<u64>()),
        "sad_hi" => name.ternary(move |a, b, c: u64| c + (distance(a, b).sum::<u64>() << 16)),
        "msad" => name.ternary(move |a, b, c: u64| {
            let counted = distance(a, b).zip(parts(b, 8)).filter(|&(_, reference)| reference != 0);
            c + counted.map(|(distance, _)| distance).sum::<u64>()
        }),
        "lerp" => name.ternary(|a: u32, b: u32, rounding: u32| {
            let mean = |at: u32| ((a >> at & 0xff) + (b >> at & 0xff) + (rounding >> at & 1)) / 2;
            mean(0) | mean(8) << 8 | mean(16) << 16 | mean(24) << 24
        }),
        "sat_pk" => {
            let byte = |half: u64| sign_extend(half, 16).clamp(0, 255);
            let both = name.unary(move |a: u64| byte(a) | byte(a >> 16) << 8);
            return Some(both.sources(Type::U32).result(Type::U16));
        }
        _ => return None,
    };
    Some(operation.sources(Type::U32).result(Type::U32))
}

/// The fields of `bits` bits in a word, lowest first.
pub fn parts(word: u64, bits: u32) -> impl Iterator<Item = u64> {
    (0..32 / bits).map(move |index| word >> (index * bits) & ones(bits))
}

fn select_byte(bytes: u64, selector: u8) -> u8 {
    match selector {
        0..8 => (bytes >> (8 * selector)) as u8,
        8..12 => ((bytes >> (16 * (selector - 8))) as i16 >> 15) as u8,
        12 => 0,
        _ => 0xff,
    }
}
