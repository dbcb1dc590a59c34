//! What the number in an operand field stands for.

use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::{Bits, join};
use crate::vgpu::isa::chip::Generation::{Gfx8, Gfx10, Gfx11, Gfx12};
use crate::vgpu::isa::encoding::{Encoding, Instruction, LITERAL, WIDE_LITERAL};
use crate::vgpu::isa::machine::operand::{Part, Place, Scalar, Source};
use crate::vgpu::isa::machine::wave::{AGPR0, DISCARD, M0, Sgpr, Vgpr};
use crate::vgpu::isa::operation::types::{Kind, Type};
use crate::vgpu::isa::operation::{Layout, Operation};

pub const ZERO: u32 = 128;
pub const SCC: u32 = 253;
pub const V0: u32 = 256;
/// The position of the target among an instruction's operands, after those of the three sources.
pub const TARGET: usize = 3;
const INVERSE_OF_TWO_PI: f64 = f64::from_bits(0x3fc4_5f30_6dc9_c882);
pub const FLOAT_CONSTANTS: [f64; 9] =
    [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, INVERSE_OF_TWO_PI];

/// An operand field and its modifiers, before the operation has given it a type.
#[derive(Debug, Clone, Copy)]
pub struct Operand {
    pub code: u32,
    pub part: Part,
    pub abs: bool,
    pub neg: bool,
}

impl Operand {
    pub fn new(code: u32) -> Self {
        Self { code, part: Part::WHOLE, abs: false, neg: false }
    }

    pub fn vgpr(index: u32) -> Self {
        Self::new(V0 + index)
    }

    pub fn agpr(index: u32) -> Self {
        Self::vgpr(AGPR0 as u32 + index)
    }

    pub fn as_vgpr(self) -> Option<Vgpr> {
        self.code.checked_sub(V0).map(|index| index as Vgpr)
    }
}

/// Puts an operation's sources in order. It takes them from `fields` in turn, except those that
/// the encoding implies. `flag` is for encodings that have no field left for one.
pub fn arrange(
    operation: &Operation,
    fields: &[Operand],
    target: Operand,
    flag: Operand,
) -> Vec<Operand> {
    let mut fields = fields.iter().copied();
    let last = operation.sources.len().saturating_sub(1);
    let pick = |(index, ty): (usize, &Type)| match operation.layout {
        Layout::LiteralAt(at) if at == index => Operand::new(LITERAL),
        Layout::Accumulates if index == last => {
            let field = fields.next().unwrap_or(target);
            Operand { abs: field.abs, neg: field.neg, ..target }
        }
        _ => fields.next().unwrap_or(if ty.kind == Kind::Flag { flag } else { Operand::new(ZERO) }),
    };
    operation.sources.iter().enumerate().map(pick).collect()
}

impl Instruction {
    pub(super) fn sources(
        &self,
        operation: &Operation,
        operands: &[Operand],
    ) -> Result<Vec<Source>, Halt> {
        operands
            .iter()
            .zip(&operation.sources)
            .map(|(&operand, &ty)| self.source(operand, ty))
            .collect()
    }

    pub(super) fn source(&self, operand: Operand, ty: Type) -> Result<Source, Halt> {
        let place = match operand.as_vgpr() {
            _ if ty.kind == Kind::LaneId => Place::LaneId,
            _ if ty.kind == Kind::ClampsOverflow => Place::Scalar(Scalar::ClampsOverflow),
            Some(index) => Place::Vector(index),
            None => Place::Scalar(self.scalar(operand.code, ty)?),
        };
        Ok(Source { place, ty, part: operand.part, abs: operand.abs, neg: operand.neg })
    }

    pub(super) fn scalar(&self, code: u32, ty: Type) -> Result<Scalar, Halt> {
        Ok(match code {
            _ if self.is_null(code) => Scalar::Constant(0),
            0..ZERO => Scalar::Register(self.sgpr(code)),
            ZERO..=192 => Scalar::Constant((code - ZERO).into()),
            193..=208 => Scalar::Constant((192 - i64::from(code)) as u64),
            230 | 231 if self.chip.is_gfx1250() => Scalar::FlatScratchBase { upper: code == 231 },
            235..=238 if self.chip.generation > Gfx8 => {
                Scalar::Aperture { lds: code < 237, limit: code.is_multiple_of(2) }
            }
            240..=248 => Scalar::Constant(float_constant(FLOAT_CONSTANTS[code as usize - 240], ty)),
            251 => Scalar::VccIsZero,
            252 => Scalar::ExecIsZero,
            SCC => Scalar::Scc,
            LITERAL | WIDE_LITERAL if let Some(upper) = self.upper_literal => {
                Scalar::Constant(join(self.trailer, upper))
            }
            LITERAL => Scalar::Constant(match (ty.kind, ty.bits) {
                (Kind::Float | Kind::FloatBits, 64) => u64::from(self.trailer) << 32,
                (Kind::Signed, 64) => i64::from(self.trailer as i32) as u64,
                _ => self.trailer.into(),
            }),
            _ => return Err(self.illegal()),
        })
    }

    pub fn third_scalar_source(&self) -> Result<Scalar, Halt> {
        self.scalar(self.long_sources()[2], Type::F32)
    }

    /// The register that a 7-bit field names.
    pub(super) fn sgpr(&self, code: u32) -> Sgpr {
        match code {
            _ if self.is_null(code) => DISCARD,
            125 if self.chip.generation >= Gfx11 => M0,
            _ => (code % ZERO) as Sgpr,
        }
    }

    pub(super) fn is_null(&self, code: u32) -> bool {
        matches!((code, self.chip.generation), (125, Gfx10) | (124, Gfx11 | Gfx12))
    }

    /// The register in the eight bits from `low` of a memory instruction. From gfx90a, the bit
    /// `accumulator` can make that an accumulation register.
    pub(super) fn data_register(&self, low: u32, accumulator: u32) -> Vgpr {
        let is_agpr = self.chip.is_cdna2_or_later() && self.bit(accumulator);
        self.vgpr_at(low) + if is_agpr { AGPR0 } else { 0 }
    }

    pub(super) fn vgpr_at(&self, low: u32) -> Vgpr {
        let position = match (self.encoding, low) {
            (Encoding::Vop3 | Encoding::Vop3p, 0) | (Encoding::Ds, 56) => TARGET,
            (Encoding::Flat(_) | Encoding::Buffer, 32) => TARGET,
            (Encoding::Ds, 40) | (Encoding::Flat(_), 55) => 1,
            (Encoding::Ds, 48) => 2,
            _ => 0,
        };
        (self.bank(position) + self.bits(low + 7, low)) as Vgpr
    }

    /// What gfx1250's mode adds to the number of the VGPR at this position among the operands.
    pub(super) fn bank(&self, position: usize) -> u32 {
        let low = 12 + 2 * ((position as u32 + 1) % 4);
        if self.chip.is_gfx1250() { 256 * self.mode.0.bits(low + 1, low) } else { 0 }
    }

    pub(super) fn in_bank(&self, position: usize, code: u32) -> u32 {
        if code >= V0 { code + self.bank(position) } else { code }
    }

    /// The three source fields of VOP3 and VOP3P, each with its bank.
    pub(super) fn banked_sources(&self) -> [u32; 3] {
        let codes = self.long_sources();
        [0, 1, 2].map(|position| self.in_bank(position, codes[position]))
    }
}

pub fn float_constant(value: f64, ty: Type) -> u64 {
    let format = match (ty.kind, ty.bits) {
        (Kind::Float | Kind::FloatBits, 16) | (Kind::HalfPair, _) => Type::F16,
        (Kind::BrainFloat | Kind::BrainPair, _) => Type::BF16,
        (_, 64) => Type::F64,
        _ => Type::F32,
    };
    format.bits_of(value)
}
