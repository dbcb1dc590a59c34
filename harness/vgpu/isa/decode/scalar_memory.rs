//! Scalar loads, stores and atomics, and the clocks that share their encoding.

use super::control::read_clock;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::scalar_access::{ScalarAccess, ScalarAddress, ScalarTransfer};
use crate::vgpu::isa::action::transfer::Width;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::operand::Scalar;
use crate::vgpu::isa::machine::wave::Sgpr;
use crate::vgpu::isa::operation::atomic::Atomic;
use crate::vgpu::isa::operation::types::Type;

const CACHE_CONTROLS: [&str; 4] = ["dcache", "gl1_inv", "prefetch", "atc_probe"];

pub fn decode(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    if CACHE_CONTROLS.iter().any(|control| name.contains(control)) {
        return Ok(if name.contains("inv") || name.contains("wb") {
            Action::Fence
        } else {
            Action::Nothing
        });
    }
    if matches!(name, "memtime" | "memrealtime") {
        return Ok(read_clock(instruction, instruction.bits(12, 6), 64));
    }
    let (is_buffer, name) = name.strip_prefix("buffer_").map_or((false, name), |rest| (true, rest));
    let data = instruction.sgpr(instruction.bits(12, 6));
    let transfer = match name.split_once('_') {
        Some(("load", width)) => Width::parse(width).map(ScalarTransfer::Load),
        Some(("store", width)) => Width::parse(width).map(ScalarTransfer::Store),
        Some(("atomic", name)) => Atomic::find(name)
            .map(|atomic| ScalarTransfer::Atomic { atomic, returns: instruction.bit(16) }),
        _ => None,
    };
    let transfer = transfer.ok_or_else(|| instruction.unsupported())?;
    let is_gfx1250 = instruction.chip.is_gfx1250();
    if is_buffer && is_gfx1250 {
        return Err(instruction.unsupported());
    }
    let (immediate, register) = offsets(instruction)?;
    let address = ScalarAddress {
        generation: instruction.chip.generation,
        is_buffer,
        base: 2 * instruction.bits(5, 0) as Sgpr,
        immediate,
        register,
        scale: match transfer {
            ScalarTransfer::Load(width) if is_gfx1250 && instruction.bit(56) => width.bytes as u32,
            _ => 1,
        },
    };
    Ok(Action::ScalarAccess(ScalarAccess { address, transfer, data }))
}

/// The constant and the register that are added to the base.
fn offsets(instruction: &Instruction) -> Result<(i64, Scalar), Halt> {
    let code = instruction.code;
    let register = |high, low| instruction.scalar(code.bits(high, low), Type::U32);
    let (has_constant, has_register) = (code.bit(17), code.bit(14));
    Ok(match instruction.chip.generation {
        Gfx8 if has_constant => (code.bits(51, 32).into(), Scalar::Constant(0)),
        Gfx9 if has_constant && !has_register => (code.signed_bits(52, 32), Scalar::Constant(0)),
        Gfx9 if has_register && !has_constant => (0, register(63, 57)?),
        Gfx8 | Gfx9 if !has_constant => (0, register(38, 32)?),
        Gfx8 | Gfx9 | Gfx10 | Gfx11 => (code.signed_bits(52, 32), register(63, 57)?),
        Gfx12 => (code.signed_bits(55, 32), register(63, 57)?),
    })
}
