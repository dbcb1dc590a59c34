//! The hazards that each chip leaves to software.
//!
//! An error is a row of the chip's manual. A warning is a row that only LLVM has, or one that code
//! in wide use is known to break.

use super::matrix;
use super::operand::Usage::*;
use super::operand::{Operand, Usage};
use crate::amdgpu::chips::InstructionSet::{self, *};
use crate::vgpu::isa::check::Severity::{self, Error, Warning};
use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::effects::Role;
use States::{By, Fixed};

/// On gfx1100, in vector instructions.
pub const TRANSCENDENTAL_LATENCY: u32 = 6;

/// Two operands that share a register need `states` wait states between their instructions.
pub struct Hazard {
    chips: &'static [InstructionSet],
    pub first: Usage,
    second: Usage,
    pub states: States,
    pub severity: Severity,
}

pub enum States {
    Fixed(u32),
    By(fn(Chip, &Operand, &Operand) -> u32),
}

const GFX8_AND_9: &[InstructionSet] =
    &[Gfx803, Gfx900, Gfx904, Gfx906, Gfx908, Gfx90a, Gfx942, Gfx950];
const GFX9: &[InstructionSet] = &[Gfx900, Gfx904, Gfx906, Gfx908, Gfx90a, Gfx942, Gfx950];
const BEFORE_CDNA3: &[InstructionSet] = &[Gfx803, Gfx900, Gfx904, Gfx906, Gfx908, Gfx90a];
const CDNA: &[InstructionSet] = &[Gfx908, Gfx90a, Gfx942, Gfx950];
const FROM_CDNA2: &[InstructionSet] = &[Gfx90a, Gfx942, Gfx950];
const FROM_CDNA3: &[InstructionSet] = &[Gfx942, Gfx950];
const RDNA3_AND_4: &[InstructionSet] = &[Gfx1100, Gfx1151, Gfx1201];
const WMMA: &[InstructionSet] = &[Gfx1100, Gfx1151, Gfx1201, Gfx1250];

#[rustfmt::skip]
const HAZARDS: &[Hazard] = &[
    row(GFX8_AND_9,   SetRegister,          GetRegister,    Fixed(2),                  Error),
    row(GFX8_AND_9,   SetRegister,          SetRegister,    Fixed(2),                  Error),
    row(GFX8_AND_9,   VectorResult,         MemorySource,   By(if_scalar::<5, 0>),     Error),
    row(GFX8_AND_9,   VectorResult,         DivisionMask,   Fixed(4),                  Error),
    row(GFX8_AND_9,   VectorResult,         LaneSelect,     Fixed(4),                  Error),
    row(GFX8_AND_9,   VectorResult,         DppSource,      By(if_scalar::<5, 2>),     Error),
    row(GFX8_AND_9,   ScalarResult,         MessageM0,      Fixed(1),                  Error),
    row(GFX9,         ScalarResult,         AddressM0,      Fixed(1),                  Error),
    row(GFX9,         ScalarResult,         BufferM0,       Fixed(1),                  Warning),
    row(BEFORE_CDNA3, WideData,             Overwritten,    Fixed(1),                  Error),

    row(FROM_CDNA3,   WideData,             Overwritten,    Fixed(2),                  Error),
    row(FROM_CDNA3,   WideDataWithOffset,   Overwritten,    Fixed(1),                  Warning),
    row(FROM_CDNA3,   VectorResult,         ScalarSource,   Fixed(2),                  Error),
    row(FROM_CDNA3,   VectorResult,         SelectMask,     Fixed(2),                  Warning),
    row(FROM_CDNA3,   VectorResult,         LaneExec,       Fixed(4),                  Error),
    row(FROM_CDNA3,   VectorResult,         LaneSource,     Fixed(1),                  Error),
    row(FROM_CDNA3,   TranscendentalResult, OrdinarySource, Fixed(1),                  Error),
    row(FROM_CDNA3,   ShiftedResult,        VectorSource,   Fixed(1),                  Error),
    row(&[Gfx950],    VectorResult,         SwapSource,     By(if_scalar::<4, 2>),     Error),

    row(FROM_CDNA2,   DotResult,            VectorSource,   By(after_dot),             Warning),
    row(FROM_CDNA2,   DotResult,            Overwritten,    By(after_dot),             Warning),
    row(FROM_CDNA2,   DotResult,            MemorySource,   Fixed(3),                  Warning),

    row(CDNA,         VectorResult,         MatrixExec,     Fixed(4),                  Error),
    row(CDNA,         VectorResult,         MatrixFactor,   Fixed(2),                  Error),
    row(CDNA,         VectorResult,         MatrixSum,      Fixed(2),                  Error),
    row(CDNA,         MatrixResult,         MatrixFactor,   By(matrix::factor),        Error),
    row(CDNA,         MatrixResult,         MatrixSum,      By(matrix::sum),           Error),
    row(CDNA,         MatrixResult,         VectorSource,   By(matrix::read),          Error),
    row(CDNA,         MatrixResult,         Overwritten,    By(matrix::write),         Error),
    row(CDNA,         MatrixSum,            Overwritten,    By(matrix::write_of_sum),  Error),
    row(FROM_CDNA2,   MatrixResult,         MemorySource,   By(matrix::store),         Error),
    row(FROM_CDNA2,   MatrixResult,         LoadResult,     By(matrix::write),         Warning),
    row(FROM_CDNA2,   MatrixSum,            LoadResult,     By(matrix::write_of_sum),  Warning),
    row(&[Gfx908],    MovedToAccumulator,   MatrixSum,      Fixed(1),                  Error),
    row(&[Gfx908],    MovedToAccumulator,   MatrixFactor,   Fixed(3),                  Error),
    row(&[Gfx908],    MovedToAccumulator,   VectorSource,   Fixed(3),                  Error),
    row(&[Gfx908],    MovedFromAccumulator, MemorySource,   Fixed(2),                  Error),

    row(WMMA,         MatrixResult,         MatrixFactor,   Fixed(1),                  Error),
    row(RDNA3_AND_4,  StoreExec,            Deallocation,   Fixed(1),                  Warning),
    row(&[Gfx1100],   TranscendentalResult, VectorSource,   Fixed(TRANSCENDENTAL_LATENCY), Warning),
];

const fn row(
    chips: &'static [InstructionSet],
    first: Usage,
    second: Usage,
    states: States,
    severity: Severity,
) -> Hazard {
    Hazard { chips, first, second, states, severity }
}

pub fn rows_of(chip: Chip) -> impl Iterator<Item = &'static Hazard> {
    HAZARDS.iter().filter(move |row| row.chips.contains(&chip.instruction_set))
}

/// No row asks for more wait states than this after the operand.
pub fn longest_after(first: &Operand) -> u32 {
    match first.usage {
        // Any instruction at all will do here, even one that RDNA's other hazards do not count.
        StoreExec => 0,
        _ if first.product.is_some() => matrix::LONGEST,
        _ => TRANSCENDENTAL_LATENCY,
    }
}

impl Hazard {
    pub fn usages(&self) -> [Usage; 2] {
        [self.first, self.second]
    }
}

impl States {
    pub fn between(&self, chip: Chip, first: &Operand, second: &Operand) -> u32 {
        match self {
            Fixed(states) => *states,
            By(states) => states(chip, first, second),
        }
    }
}

fn if_scalar<const SCALAR: u32, const VECTOR: u32>(_: Chip, first: &Operand, _: &Operand) -> u32 {
    if first.span.is_scalar() { SCALAR } else { VECTOR }
}

/// A sum is forwarded only to the same instruction, as its sum.
fn after_dot(_: Chip, first: &Operand, second: &Operand) -> u32 {
    let is_factor = matches!(second.role, Role::Source(0 | 1));
    if first.mnemonic == second.mnemonic && !is_factor { 0 } else { 3 }
}
