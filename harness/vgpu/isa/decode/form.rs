//! A vector instruction's operands and modifiers, read from VOP1, VOP2, VOPC, VOP3, SDWA and DPP.

use super::operand::{Operand, TARGET, V0, arrange};
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::alu::{Alu, Flags};
use crate::vgpu::isa::action::dpp::Dpp;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{Gfx8, Gfx9, Gfx11};
use crate::vgpu::isa::encoding::{Encoding, Extension, Instruction};
use crate::vgpu::isa::machine::operand::{OtherBits, Part, Target};
use crate::vgpu::isa::machine::wave::{EXEC, VCC};
use crate::vgpu::isa::operation::types::Type;
use crate::vgpu::isa::operation::{self, Layout, Operation};

const OUTPUT_FACTORS: [f64; 4] = [1.0, 2.0, 4.0, 0.5];

/// What any of the encodings says about an instruction's operands.
pub struct Form {
    pub fields: Vec<Operand>,
    pub target: Operand,
    /// The scalar register for carries and the results of comparisons.
    flags: u32,
    pub clamp: bool,
    factor: f64,
}

impl Form {
    pub fn new(fields: Vec<Operand>, target: Operand) -> Self {
        Self { fields, target, flags: VCC.into(), clamp: false, factor: 1.0 }
    }

    pub fn of(instruction: &Instruction, operation: &Operation) -> Result<Self, Halt> {
        if instruction.encoding == Encoding::Vop3 {
            return Ok(Self::from_vop3(instruction, operation));
        }
        let mut form = Self::from_32_bit_encoding(instruction);
        match instruction.extension {
            Some(Extension::Sdwa) => {
                form.add_sdwa(instruction).ok_or_else(|| instruction.illegal())?
            }
            _ => form.select_halves(instruction, operation),
        }
        Ok(form)
    }

    fn from_32_bit_encoding(instruction: &Instruction) -> Self {
        let mut fields = vec![first_source(instruction, instruction.bits(8, 0))];
        if instruction.encoding != Encoding::Vop1 {
            fields.push(Operand::vgpr(instruction.bits(16, 9)));
        }
        if instruction.extension == Some(Extension::Dpp16) {
            for (field, at) in fields.iter_mut().zip([20, 22]) {
                (field.neg, field.abs) =
                    (instruction.trailer.bit(at), instruction.trailer.bit(at + 1));
            }
        }
        Self::new(fields, Operand::vgpr(instruction.bits(24, 17)))
    }

    /// From gfx11, the top bit of a 16-bit operand's register number picks the register's half.
    fn select_halves(&mut self, instruction: &Instruction, operation: &Operation) {
        const HIGH_HALF: u32 = 128;
        let named_by_field = instruction.chip.generation >= Gfx11;
        let select = |operand: &mut Operand| {
            let high = named_by_field && operand.code >= V0 + HIGH_HALF;
            operand.code -= u32::from(high) * HIGH_HALF;
            operand.part = Part::half(high);
        };
        let types = operation.sources.iter().enumerate();
        let is_literal = |index| operation.layout == Layout::LiteralAt(index);
        let types = types.filter(|&(index, _)| !is_literal(index)).map(|(_, &ty)| ty);
        self.fields
            .iter_mut()
            .zip(types)
            .filter(|(_, ty)| is_half(*ty))
            .for_each(|(field, _)| select(field));
        if operation.result.is_some_and(is_half) {
            select(&mut self.target);
            self.target.part.rest = other_half(instruction);
        }
    }

    fn add_sdwa(&mut self, instruction: &Instruction) -> Option<()> {
        let word = instruction.trailer;
        let is_gfx8 = instruction.chip.generation == Gfx8;
        for (field, at) in self.fields.iter_mut().zip([16, 24]) {
            let rest = if word.bit(at + 3) { OtherBits::Sign } else { OtherBits::Zero };
            field.part = sdwa_part(word.bits(at + 2, at), rest)?;
            (field.neg, field.abs) = (word.bit(at + 4), word.bit(at + 5));
            if word.bit(at + 7) && !is_gfx8 {
                field.code -= V0;
            }
        }
        if instruction.encoding != Encoding::Vopc {
            let rest = *[OtherBits::Zero, OtherBits::Sign, OtherBits::Kept]
                .get(word.bits(12, 11) as usize)?;
            self.target.part = sdwa_part(word.bits(10, 8), rest)?;
            self.clamp = word.bit(13);
            self.factor = OUTPUT_FACTORS[word.bits(15, 14) as usize];
        } else if word.bit(15) && !is_gfx8 {
            self.flags = word.bits(14, 8);
        }
        Some(())
    }

    fn from_vop3(instruction: &Instruction, operation: &Operation) -> Self {
        // With both a value and a flag to write, the flag's register replaces `abs` and `op_sel`.
        let has_two_targets = operation.gives_flag && operation.result.is_some();
        let modifier = |bit| !has_two_targets && instruction.bit(bit);
        let mut codes = instruction.long_sources();
        codes[0] = first_source(instruction, codes[0]).code;
        let fields = (0..).zip(codes).zip(&operation.sources).map(|((index, code), &ty)| Operand {
            code,
            part: if is_half(ty) { Part::half(modifier(11 + index)) } else { Part::WHOLE },
            abs: modifier(8 + index),
            neg: instruction.bit(61 + index),
        });
        let number = instruction.bits(7, 0);
        let mut target = Operand::vgpr(number);
        if instruction.mnemonic.starts_with("v_s_") {
            target = Operand::new(number);
        } else if operation.result.is_some_and(is_half) {
            target.part = Part { rest: other_half(instruction), ..Part::half(modifier(14)) };
        }
        Self {
            fields: fields.collect(),
            target,
            flags: if has_two_targets { instruction.bits(14, 8) } else { number },
            clamp: instruction.bit(15),
            factor: OUTPUT_FACTORS[instruction.bits(60, 59) as usize],
        }
    }

    pub fn build_named(&self, instruction: &Instruction, name: &str) -> Result<Alu, Halt> {
        self.build(instruction, operation::vector(name).ok_or_else(|| instruction.unsupported())?)
    }

    pub fn build(&self, instruction: &Instruction, operation: Operation) -> Result<Alu, Halt> {
        let mut operands = arrange(&operation, &self.fields, self.target, Operand::new(VCC.into()));
        let accumulator = (operation.layout == Layout::Accumulates).then(|| operands.len() - 1);
        for (index, operand) in operands.iter_mut().enumerate() {
            let position = if accumulator == Some(index) { TARGET } else { index };
            operand.code = instruction.in_bank(position, operand.code);
        }
        let sources = instruction.sources(&operation, &operands)?;
        let target = match self.target.as_vgpr() {
            Some(index) => {
                Target::Vector(index + instruction.bank(TARGET) as usize, self.target.part)
            }
            None => Target::Scalar(instruction.sgpr(self.target.code)),
        };
        let flags = match (instruction.mnemonic.starts_with("v_cmpx"), instruction.chip.is_rdna()) {
            (false, _) => Flags::Mask(instruction.sgpr(self.flags)),
            (true, false) => Flags::MaskAndExec(instruction.sgpr(self.flags)),
            (true, true) => Flags::Mask(EXEC),
        };
        let dpp = dpp(instruction)?.map(Box::new);
        Ok(Alu {
            clamp: self.clamp,
            factor: self.factor,
            dpp,
            ..Alu::new(operation, sources, target, flags)
        })
    }
}

/// An extension takes the first source's field, and has that source in its own lowest byte.
pub fn first_source(instruction: &Instruction, code: u32) -> Operand {
    match instruction.extension {
        Some(_) => Operand::vgpr(instruction.trailer.bits(7, 0)),
        None => Operand::new(code),
    }
}

fn is_half(ty: Type) -> bool {
    ty.bits == 16
}

/// What a 16-bit result does to the rest of its register. gfx9 began to keep it, but only in the
/// instructions that were new then.
fn other_half(instruction: &Instruction) -> OtherBits {
    let is_new = instruction.encoding == Encoding::Vop3
        && !instruction.is_promoted
        && !instruction.mnemonic.contains("legacy");
    match instruction.chip.generation {
        Gfx8 => OtherBits::Zero,
        Gfx9 if !is_new => OtherBits::Zero,
        _ => OtherBits::Kept,
    }
}

fn sdwa_part(selector: u32, rest: OtherBits) -> Option<Part> {
    match selector {
        0..4 => Some(Part::byte(selector, rest)),
        4 | 5 => Some(Part { shift: 16 * (selector - 4), bits: 16, rest }),
        6 => Some(Part::WHOLE),
        _ => None,
    }
}

fn dpp(instruction: &Instruction) -> Result<Option<Dpp>, Halt> {
    let word = instruction.trailer;
    Ok(match instruction.extension {
        Some(Extension::Dpp16) => Some(Dpp::dpp16(word).ok_or_else(|| instruction.illegal())?),
        Some(Extension::Dpp8 { fetches_inactive }) => Some(Dpp::dpp8(word, fetches_inactive)),
        Some(Extension::Sdwa) | None => None,
    })
}
