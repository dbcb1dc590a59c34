//! Registers of every file in one numbering, which makes it quick to ask whether they overlap.

use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::effects::{Effects, Registers, Role, Use};
use crate::vgpu::isa::machine::wave::{AGPR0, EXEC, Sgpr};
use crate::vgpu::isa::text;

/// The scalar registers that an instruction can name come before it.
const FIRST_VECTOR: usize = 128;
/// The vector registers that a [`RegisterSet`] tells apart, and as many accumulation registers.
const BANK: usize = 256;

/// Registers that lie side by side.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Span {
    start: u16,
    end: u16,
}

impl Span {
    pub const EXEC: Self = Self { start: EXEC as u16, end: EXEC as u16 + 2 };

    /// `None` for SCC, `MODE`, the registers that no instruction can name, and those that an index
    /// picks when the instruction runs.
    pub fn of(used: &Use, effects: &Effects) -> Option<Self> {
        let (start, end) = match &used.registers {
            _ if effects.is_relative && used.role != Role::Implicit => return None,
            Registers::Scalar(range) => (range.start, range.end.min(FIRST_VECTOR)),
            Registers::Vector(range) => (FIRST_VECTOR + range.start, FIRST_VECTOR + range.end),
            Registers::Scc | Registers::Mode => return None,
        };
        (start < end).then_some(Self { start: start as u16, end: end as u16 })
    }

    pub const fn scalar(index: Sgpr) -> Self {
        Self { start: index as u16, end: index as u16 + 1 }
    }

    pub fn is_scalar(self) -> bool {
        usize::from(self.start) < FIRST_VECTOR
    }

    pub fn is_accumulator(self) -> bool {
        usize::from(self.start) >= FIRST_VECTOR + AGPR0
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// The registers that are in both, which must overlap.
    pub fn shared_with(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    /// The shortest span that holds both.
    pub fn joined_with(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn each(self) -> impl Iterator<Item = Self> {
        (self.start..self.end).map(|start| Self { start, end: start + 1 })
    }

    /// Such as `v[2:3]` or `vcc`.
    pub fn name(self, chip: Chip) -> String {
        let (start, end) = (usize::from(self.start), usize::from(self.end));
        let registers = match self.is_scalar() {
            true => Registers::Scalar(start..end),
            false => Registers::Vector(start - FIRST_VECTOR..end - FIRST_VECTOR),
        };
        text::registers::name(chip, &registers)
    }
}

/// A filter: it may seem to hold more than was put in, because gfx1250's banks share their bits.
#[derive(Debug, Clone, Default)]
pub struct RegisterSet([u64; (FIRST_VECTOR + 2 * BANK) / 64]);

impl RegisterSet {
    #[inline]
    pub fn insert(&mut self, span: Span) {
        bits(span).for_each(|(word, bit)| self.0[word] |= bit);
    }

    #[inline]
    pub fn remove(&mut self, span: Span) {
        bits(span).for_each(|(word, bit)| self.0[word] &= !bit);
    }

    #[inline]
    pub fn has_any_of(&self, span: Span) -> bool {
        bits(span).any(|(word, bit)| self.0[word] & bit != 0)
    }

    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).fold(0, |shared, (a, b)| shared | a & b) != 0
    }
}

#[inline]
fn bits(span: Span) -> impl Iterator<Item = (usize, u64)> {
    (usize::from(span.start)..usize::from(span.end)).map(|number| {
        let place = match number.checked_sub(FIRST_VECTOR) {
            Some(vector) => FIRST_VECTOR + usize::from(vector >= AGPR0) * BANK + vector % BANK,
            None => number,
        };
        (place / 64, 1 << (place % 64))
    })
}
