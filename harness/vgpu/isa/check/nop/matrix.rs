//! The wait states after an MFMA, which follow from how many passes it makes.

use super::operand::Operand;
use crate::amdgpu::chips::InstructionSet::{Gfx90a, Gfx908, Gfx950};
use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::matrix::element::Element;
use crate::vgpu::isa::matrix::shape::Shape;

pub const LONGEST: u32 = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mfma {
    unit: Unit,
    /// A pass takes as long as a wait state.
    pub passes: u32,
}

/// By the names that the manuals give them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Unit {
    Xdl,
    /// From gfx942, for factors of `f32`.
    Sgemm,
    /// For `f64`.
    Dgemm,
}

impl Mfma {
    /// `None` for WMMA.
    pub fn of(chip: Chip, shape: &Shape) -> Option<Self> {
        let is_cdna3 = chip.instruction_set.is_cdna3_or_later();
        let unit = match shape.a {
            _ if chip.is_rdna() => return None,
            Element::F64 => Unit::Dgemm,
            Element::F32 if is_cdna3 => Unit::Sgemm,
            _ => Unit::Xdl,
        };
        let passes = match (unit, shape.m as u32) {
            (Unit::Dgemm, 4) => 4,
            (Unit::Dgemm, _) if chip.instruction_set == Gfx950 => 16,
            (Unit::Xdl, rows) if is_cdna3 && shape.blocks == 1 => rows / 4,
            (_, rows) => rows / 2,
        };
        Some(Self { unit, passes })
    }

    /// Until the result is in its registers.
    fn latency(self, chip: Chip) -> u32 {
        let Self { unit, passes } = self;
        match unit {
            _ if chip.instruction_set == Gfx908 => passes + 2,
            Unit::Xdl => passes + 3 + self.delay_of_gfx950(chip),
            Unit::Sgemm => passes + 2,
            Unit::Dgemm if passes == 4 => 6,
            Unit::Dgemm => passes + 3,
        }
    }

    fn delay_of_gfx950(self, chip: Chip) -> u32 {
        u32::from(chip.instruction_set == Gfx950 && self.passes > 2)
    }
}

/// Before a vector instruction reads the result.
pub fn read(chip: Chip, first: &Operand, _: &Operand) -> u32 {
    first.product.map_or(0, |mfma| mfma.latency(chip))
}

/// Before another MFMA reads the result as A or B.
pub fn factor(chip: Chip, first: &Operand, second: &Operand) -> u32 {
    if chip.instruction_set == Gfx908 { 4 } else { read(chip, first, second) }
}

/// Before a memory instruction reads the result.
pub fn store(chip: Chip, first: &Operand, _: &Operand) -> u32 {
    first.product.map_or(0, |mfma| match (mfma.unit, mfma.passes) {
        (Unit::Dgemm, 4) => 9,
        (Unit::Dgemm, _) => 18,
        _ => mfma.latency(chip),
    })
}

/// Before the result is overwritten.
pub fn write(chip: Chip, first: &Operand, _: &Operand) -> u32 {
    first.product.map_or(0, |mfma| match mfma.unit {
        _ if chip.instruction_set == Gfx908 => mfma.passes - 1,
        Unit::Dgemm => mfma.latency(chip).min(11),
        _ => mfma.latency(chip),
    })
}

/// Before the C that the MFMA is still reading is overwritten.
pub fn write_of_sum(chip: Chip, first: &Operand, _: &Operand) -> u32 {
    first.product.map_or(0, |mfma| match mfma.unit {
        _ if chip.instruction_set == Gfx908 => mfma.passes.saturating_sub(3),
        Unit::Xdl => mfma.passes - 1,
        Unit::Sgemm | Unit::Dgemm => 0,
    })
}

/// Before another MFMA reads the result as C. It is forwarded if the registers are just the same.
pub fn sum(chip: Chip, first: &Operand, second: &Operand) -> u32 {
    let (Some(writer), Some(reader)) = (first.product, second.product) else { return 0 };
    let is_cdna3 = chip.instruction_set.is_cdna3_or_later();
    match (writer.unit, reader.unit, writer.passes) {
        (Unit::Dgemm, Unit::Dgemm, 4) if writer == reader => 4,
        (.., passes) if first.span == second.span => 2 * u32::from(is_cdna3 && passes == 2),
        _ if chip.instruction_set == Gfx908 => 2,
        (Unit::Sgemm | Unit::Dgemm, Unit::Xdl, _) => 0,
        (Unit::Dgemm, _, 4) => 4,
        (Unit::Dgemm, _, passes) => passes + 1,
        (Unit::Sgemm, _, passes) => passes,
        (Unit::Xdl, Unit::Xdl, passes) if chip.instruction_set == Gfx90a => passes,
        (Unit::Xdl, _, passes) => passes + 1 + writer.delay_of_gfx950(chip),
    }
}
