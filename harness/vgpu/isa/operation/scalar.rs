//! The scalar unit's operations: mostly the shared ones, with a rule for the condition code.
//!
//! Here the flag that an operation takes or gives is SCC.

use std::rc::Rc;

use super::integer::extract;
use super::types::{Kind, Type};
use super::{Layout, Name, Operation, shared};
use crate::vgpu::isa::bits::ones;

pub fn find(name: &Name) -> Option<Operation> {
    if name.source.is_float() {
        return shared(name);
    }
    let setting_scc = |operation: Option<Operation>| operation.map(flag_if_nonzero);
    match name.stem {
        "and" | "or" | "xor" | "nand" | "nor" | "xnor" | "andn1" | "andn2" | "orn1" | "orn2"
        | "not" | "lshl" | "lshr" | "ashr" | "bcnt0" | "bcnt1" => setting_scc(shared(name)),
        _ => sum(name)
            .or_else(|| selection(name))
            .or_else(|| single_bit(name))
            .or_else(|| setting_scc(with_nonzero_flag(name)))
            .or_else(|| shared(name)),
    }
}

fn flag_if_nonzero(operation: Operation) -> Operation {
    let (inner, mask) = (operation.function, ones(operation.result.map_or(0, |ty| ty.bits)));
    let function = Rc::new(move |a, b, c, d| {
        let (value, _) = inner.apply(a, b, c, d);
        (value, value & mask != 0)
    });
    Operation { gives_flag: true, function, ..operation }
}

fn sum(name: &Name) -> Option<Operation> {
    let overflow = |sum: i64| (sum, i32::try_from(sum).is_err());
    let signed = name.source.kind == Kind::Signed;
    Some(match name.stem {
        _ if name.source.bits == 64 => return None,
        "add" | "add_co" if signed => name.binary(move |a: i64, b: i64| overflow(a + b)),
        "sub" | "sub_co" if signed => name.binary(move |a: i64, b: i64| overflow(a - b)),
        "add" | "sub" | "addc" | "subb" => shared(&name.with_stem(&format!("{}_co", name.stem)))?,
        "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
            let by = name.stem.chars().find_map(|c| c.to_digit(10))?;
            name.binary(move |a: u64, b: u64| ((a << by) + b, ((a << by) + b) >> 32 != 0))
        }
        _ => return None,
    })
}

fn selection(name: &Name) -> Option<Operation> {
    Some(match name.stem {
        "min" => name.binary(|a: i64, b: i64| (a.min(b), a < b)),
        "max" => name.binary(|a: i64, b: i64| (a.max(b), a > b)),
        "cselect" => name.ternary(|a: u64, b: u64, scc: bool| if scc { a } else { b }),
        "cmov" => name
            .ternary(|new: u64, scc: bool, old: u64| if scc { new } else { old })
            .layout(Layout::Accumulates),
        _ => return None,
    })
}

fn single_bit(name: &Name) -> Option<Operation> {
    let wrap = name.source.bits - 1;
    let bit = move |index: u32| 1_u64 << (index & wrap);
    let on_target =
        |operation: Operation| operation.source(0, Type::U32).layout(Layout::Accumulates);
    Some(match name.stem {
        "bitcmp0" => name.binary(move |a: u64, at| a & bit(at) == 0).source(1, Type::U32),
        "bitcmp1" => name.binary(move |a: u64, at| a & bit(at) != 0).source(1, Type::U32),
        "bitset0" => on_target(name.binary(move |at, old: u64| old & !bit(at))),
        "bitset1" => on_target(name.binary(move |at, old: u64| old | bit(at))),
        "bitreplicate" => {
            name.unary(|a: u64| (0..64).map(|at| (a >> (at / 2) & 1) << at).sum::<u64>())
        }
        _ => return None,
    })
}

/// Operations that only the scalar unit has, and that set SCC unless their result is zero.
fn with_nonzero_flag(name: &Name) -> Option<Operation> {
    let Type { kind, bits } = name.source;
    let busy_quads = |mask: u64| (0..16).filter(move |quad| mask >> (4 * quad) & 0xf != 0);
    Some(match name.stem {
        "abs" => name.unary(i64::abs),
        "absdiff" => name.binary(|a: i64, b: i64| ((a - b) as i32).unsigned_abs()),
        "bfe" => name
            .binary(move |a, field: u32| extract(kind, a, field & (bits - 1), field >> 16 & 0x7f))
            .source(1, Type::U32),
        "wqm" => name.unary(move |a| busy_quads(a).map(|quad| 0xf << (4 * quad)).sum::<u64>()),
        "quadmask" => name.unary(move |a| busy_quads(a).map(|quad| 1 << quad).sum::<u64>()),
        _ => return None,
    })
}
