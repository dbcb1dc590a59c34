//! The wave's hardware registers, of which `MODE` also has instructions of its own.

use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::{Bits, ones};
use crate::vgpu::isa::chip::Generation::{Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::operand::Scalar;
use crate::vgpu::isa::machine::wave::{HIDDEN_FLAT_SCRATCH, M0, Mode, Wave};
use crate::vgpu::isa::machine::{ComputeUnit, Step, on_wave};
use crate::vgpu::isa::operation::types::Type;

/// `None` if the instruction concerns none of them.
pub fn decode(instruction: &Instruction, name: &str) -> Option<Result<Step, Halt>> {
    let immediate = instruction.bits(15, 0);
    Some(match name {
        "round_mode" => Ok(set_mode(0xf, immediate)),
        "denorm_mode" => Ok(set_mode(0xf0, immediate << 4)),
        "getreg_b32" => get_hardware_register(instruction),
        "setreg_b32" | "setreg_imm32_b32" => set_hardware_register(instruction, name),
        _ if name.starts_with("set_gpr_idx") => indexing(instruction, name),
        _ => return None,
    })
}

fn merge(old: u32, mask: u32, new: u32) -> u32 {
    old & !mask | new & mask
}

fn set_mode(mask: u32, bits: u32) -> Step {
    on_wave(move |wave| wave.mode.0 = merge(wave.mode.0, mask, bits))
}

/// `m0` holds an offset for VGPR numbers in bits 0 to 7, and the operands it applies to in 12 to 15.
fn indexing(instruction: &Instruction, name: &str) -> Result<Step, Halt> {
    const OFFSET: u32 = 0x00ff;
    const OPERANDS: u32 = 0xf000;
    let offset = || instruction.scalar(instruction.bits(7, 0), Type::U32);
    let (mask, offset, operands, turns_on) = match name {
        "set_gpr_idx_off" => return Ok(set_mode(Mode::INDEXING, 0)),
        "set_gpr_idx_on" => (OFFSET | OPERANDS, offset()?, instruction.bits(11, 8), Mode::INDEXING),
        "set_gpr_idx_idx" => (OFFSET, offset()?, 0, 0),
        _ => (OPERANDS, Scalar::Constant(0), instruction.bits(3, 0), 0),
    };
    Ok(Box::new(move |wave, unit| {
        let bits = offset.word(wave, unit) & OFFSET | operands << 12;
        wave.set_sgpr(M0, merge(wave.sgpr(M0), mask, bits));
        wave.mode.0 |= turns_on;
        Ok(())
    }))
}

#[derive(Clone, Copy)]
enum HardwareRegister {
    Mode,
    /// Bits 48 to 63 of both apertures.
    MemoryBases,
    FlatScratch {
        word: u8,
    },
    /// Which compute unit and so on the wave is in. There is only one of each here.
    Position,
    Cycles {
        word: u8,
    },
}

/// The register that the instruction names, the place of the field in it, and the field's mask.
fn hardware_field(instruction: &Instruction) -> Result<(HardwareRegister, u32, u32), Halt> {
    let register = match (instruction.bits(5, 0), instruction.chip.generation) {
        (1, _) => HardwareRegister::Mode,
        (15, Gfx9 | Gfx10 | Gfx11) => HardwareRegister::MemoryBases,
        (id @ (20 | 21), Gfx10 | Gfx11 | Gfx12) => {
            HardwareRegister::FlatScratch { word: id as u8 - 20 }
        }
        (4, Gfx8 | Gfx9) | (20, Gfx9) | (23 | 24, Gfx10 | Gfx11 | Gfx12) => {
            HardwareRegister::Position
        }
        (29, Gfx10 | Gfx11 | Gfx12) => HardwareRegister::Cycles { word: 0 },
        (30, Gfx12) => HardwareRegister::Cycles { word: 1 },
        (id, _) => return Err(instruction.unsupported_with(&format!("hardware register {id}"))),
    };
    let at = instruction.bits(10, 6);
    Ok((register, at, (ones(instruction.bits(15, 11) + 1) << at) as u32))
}

impl HardwareRegister {
    fn read(self, wave: &Wave, unit: &ComputeUnit) -> u32 {
        let apertures = unit.spaces.apertures;
        match self {
            Self::Mode => wave.mode.0,
            Self::MemoryBases => apertures.lds.bits(63, 48) << 16 | apertures.scratch.bits(63, 48),
            Self::FlatScratch { word } => wave.sgpr(HIDDEN_FLAT_SCRATCH + word),
            Self::Position => 0,
            Self::Cycles { word } => (unit.clock >> (32 * word)) as u32,
        }
    }
}

fn get_hardware_register(instruction: &Instruction) -> Result<Step, Halt> {
    let (register, at, mask) = hardware_field(instruction)?;
    let target = instruction.sgpr(instruction.bits(22, 16));
    Ok(Box::new(move |wave, unit| {
        wave.set_sgpr(target, (register.read(wave, unit) & mask) >> at);
        Ok(())
    }))
}

fn set_hardware_register(instruction: &Instruction, name: &str) -> Result<Step, Halt> {
    let (register, at, mask) = hardware_field(instruction)?;
    let source = match name {
        "setreg_b32" => instruction.scalar(instruction.bits(22, 16), Type::U32)?,
        _ => Scalar::Constant(instruction.trailer.into()),
    };
    Ok(Box::new(move |wave, unit| {
        let value = merge(register.read(wave, unit), mask, source.word(wave, unit) << at);
        match register {
            HardwareRegister::Mode => wave.mode = Mode(value),
            HardwareRegister::FlatScratch { word } => {
                wave.set_sgpr(HIDDEN_FLAT_SCRATCH + word, value)
            }
            _ => {}
        }
        Ok(())
    }))
}
