//! The names of registers and constants.

use std::ops::Range;

use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::effects::Registers;
use crate::vgpu::isa::machine::wave::{
    AGPR0, DISCARD, EXEC, M0, NAMED_FLAT_SCRATCH, Sgpr, TTMP0, VCC,
};

pub fn name(chip: Chip, registers: &Registers) -> String {
    match registers {
        Registers::Scalar(range) => scalar_name(chip, range),
        Registers::Vector(range) if range.start >= AGPR0 => numbered("a", range, AGPR0),
        Registers::Vector(range) => numbered("v", range, 0),
        Registers::Scc => "scc".into(),
        Registers::Mode => "mode".into(),
    }
}

fn scalar_name(chip: Chip, range: &Range<usize>) -> String {
    let first = range.start as Sgpr;
    let pair = match (first, first & !1) {
        (M0, _) => return "m0".into(),
        (DISCARD, _) => return "null".into(),
        (TTMP0..M0, _) => return numbered("ttmp", range, TTMP0.into()),
        (_, VCC) => "vcc",
        (_, EXEC) => "exec",
        (_, NAMED_FLAT_SCRATCH) if !chip.is_rdna() => "flat_scratch",
        _ => return numbered("s", range, 0),
    };
    match range.len() {
        1 => format!("{pair}_{}", if first.is_multiple_of(2) { "lo" } else { "hi" }),
        _ => pair.into(),
    }
}

fn numbered(file: &str, range: &Range<usize>, first_of_file: usize) -> String {
    let first = range.start - first_of_file;
    match range.len() {
        0 | 1 => format!("{file}{first}"),
        count => format!("{file}[{first}:{}]", first + count - 1),
    }
}

/// The shortest run of registers that holds all of these.
pub fn span(registers: impl Iterator<Item = Registers>) -> Option<Registers> {
    registers.reduce(|all, next| match (all, next) {
        (Registers::Vector(all), Registers::Vector(next)) => {
            Registers::Vector(all.start.min(next.start)..all.end.max(next.end))
        }
        (all, _) => all,
    })
}

/// LLVM writes the integers that need no literal in decimal.
pub fn integer(value: i64) -> String {
    match value {
        -16..=64 => value.to_string(),
        _ if i32::try_from(value).is_ok() => format!("{:#x}", value as u32),
        _ => format!("{value:#x}"),
    }
}
