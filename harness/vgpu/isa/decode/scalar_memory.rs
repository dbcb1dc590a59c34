//! Scalar loads, and the clocks that share their encoding.

use super::control::read_clock;
use super::resource::Resource;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::operand::Scalar;
use crate::vgpu::isa::machine::transfer::Width;
use crate::vgpu::isa::machine::wave::Sgpr;
use crate::vgpu::isa::machine::{Step, no_effect};
use crate::vgpu::isa::operation::types::Type;

const CACHE_CONTROLS: [&str; 4] = ["dcache", "gl1_inv", "prefetch", "atc_probe"];

pub fn decode(instruction: &Instruction, name: &str) -> Result<Step, Halt> {
    if CACHE_CONTROLS.iter().any(|control| name.contains(control)) {
        return Ok(no_effect());
    }
    if matches!(name, "memtime" | "memrealtime") {
        return Ok(read_clock(instruction, instruction.bits(12, 6), 64));
    }
    let (is_buffer, name) = name.strip_prefix("buffer_").map_or((false, name), |rest| (true, rest));
    let width = name
        .strip_prefix("load_")
        .and_then(Width::parse)
        .ok_or_else(|| instruction.unsupported())?;
    let base = 2 * instruction.bits(5, 0) as Sgpr;
    let target = instruction.sgpr(instruction.bits(12, 6));
    let (immediate, register) = offsets(instruction)?;
    let (piece, generation) = (width.bytes.min(4), instruction.chip.generation);

    Ok(Box::new(move |wave, unit| {
        let offset = immediate + i64::from(register.word(wave, unit));
        let buffer = is_buffer.then(|| Resource::at(generation, wave, base));
        let base = buffer.map_or(wave.sgpr_pair(base), Resource::base);
        for index in 0..width.bytes / piece {
            let offset = (offset + 4 * index as i64) as u64;
            let mut bytes = [0; 4];
            if buffer.is_none_or(|buffer| offset < buffer.bytes()) {
                // The hardware ignores the bits that would make the address misaligned.
                let address = base.wrapping_add(offset) & !(piece as u64 - 1);
                unit.spaces.read_global(address, &mut bytes[..piece])?;
            }
            let value =
                if piece == 4 { u32::from_le_bytes(bytes) } else { width.extend(0, &bytes) };
            wave.set_sgpr(target + index as Sgpr, value);
        }
        Ok(())
    }))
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
