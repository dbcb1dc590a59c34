//! Instructions that get or set a hardware register.

use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::hardware_register::{Field, HardwareRegister, RegisterAccess};
use crate::vgpu::isa::bits::ones;
use crate::vgpu::isa::chip::Generation::{Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::operand::Scalar;
use crate::vgpu::isa::machine::wave::Mode;
use crate::vgpu::isa::operation::types::Type;

/// `None` if the instruction concerns none of them.
pub fn decode(instruction: &Instruction, name: &str) -> Option<Result<Action, Halt>> {
    let immediate = instruction.bits(15, 0);
    let access = match name {
        "round_mode" => Ok(RegisterAccess::set_mode(0x0f, immediate)),
        "denorm_mode" => Ok(RegisterAccess::set_mode(0xf0, immediate)),
        // The immediate has the target's bank last, and the mode has it first.
        "set_vgpr_msb" => {
            Ok(RegisterAccess::set_mode(Mode::VGPR_BANKS, (immediate as u8).rotate_left(2).into()))
        }
        "setvskip" => skipping(instruction),
        "getreg_b32" | "setreg_b32" | "setreg_imm32_b32" => get_or_set(instruction, name),
        _ if name.starts_with("set_gpr_idx") => indexing(instruction, name),
        _ => return None,
    };
    Some(access.map(Action::Register))
}

fn indexing(instruction: &Instruction, name: &str) -> Result<RegisterAccess, Halt> {
    let offset = || instruction.scalar(instruction.bits(7, 0), Type::U32).map(Some);
    let (offset, operands) = match name {
        "set_gpr_idx_off" => return Ok(RegisterAccess::set_mode(Mode::INDEXING, 0)),
        "set_gpr_idx_on" => (offset()?, Some(instruction.bits(11, 8))),
        "set_gpr_idx_idx" => (offset()?, None),
        _ => (None, Some(instruction.bits(3, 0))),
    };
    Ok(RegisterAccess::SetIndexing { offset, operands, turns_on: name == "set_gpr_idx_on" })
}

fn skipping(instruction: &Instruction) -> Result<RegisterAccess, Halt> {
    let [word, bit] =
        [0, 8].map(|low| instruction.scalar(instruction.bits(low + 7, low), Type::U32));
    Ok(RegisterAccess::SetSkipping { word: word?, bit: bit? })
}

fn get_or_set(instruction: &Instruction, name: &str) -> Result<RegisterAccess, Halt> {
    let (field, code) = (field(instruction)?, instruction.bits(22, 16));
    Ok(match name {
        "getreg_b32" => RegisterAccess::Get { field, target: instruction.sgpr(code) },
        "setreg_b32" => RegisterAccess::Set { field, source: instruction.scalar(code, Type::U32)? },
        _ => RegisterAccess::Set { field, source: Scalar::Constant(instruction.trailer.into()) },
    })
}

fn field(instruction: &Instruction) -> Result<Field, Halt> {
    let register = match (instruction.bits(5, 0), instruction.chip.generation) {
        (1, _) => HardwareRegister::Mode,
        (15, Gfx9 | Gfx10 | Gfx11) => HardwareRegister::MemoryBases,
        (id @ (20 | 21), Gfx10 | Gfx11 | Gfx12) => {
            HardwareRegister::FlatScratch { word: id as u8 - 20 }
        }
        (4, Gfx8 | Gfx9) | (20, Gfx9) | (23 | 24, Gfx10 | Gfx11 | Gfx12) => HardwareRegister::Zero,
        // It says which hazards are left to the compiler, and here there are none.
        (26, Gfx12) => HardwareRegister::Zero,
        // It holds the id of the wave's cluster, which is 0 outside one.
        (28, Gfx12) if instruction.chip.is_gfx1250() => HardwareRegister::Zero,
        (29, Gfx10 | Gfx11 | Gfx12) => HardwareRegister::Cycles { word: 0 },
        (30, Gfx12) => HardwareRegister::Cycles { word: 1 },
        (id, _) => return Err(instruction.unsupported_with(&format!("hardware register {id}"))),
    };
    let mask = ones(instruction.bits(15, 11) + 1) << instruction.bits(10, 6);
    Ok(Field { register, mask: mask as u32 })
}
