//! Scalar loads, stores and atomics, and the clocks that share their encoding.

use super::control::read_clock;
use super::resource::Resource;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{self, Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::operand::Scalar;
use crate::vgpu::isa::machine::spaces::Location;
use crate::vgpu::isa::machine::transfer::Width;
use crate::vgpu::isa::machine::wave::{Sgpr, Wave};
use crate::vgpu::isa::machine::{ComputeUnit, Step, no_effect};
use crate::vgpu::isa::operation::atomic::Atomic;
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
    let (immediate, register) = offsets(instruction)?;
    let address = Address {
        generation: instruction.chip.generation,
        is_buffer,
        base: 2 * instruction.bits(5, 0) as Sgpr,
        immediate,
        register,
    };
    let data = instruction.sgpr(instruction.bits(12, 6));
    let step = match name.split_once('_') {
        Some(("load", width)) => Width::parse(width).map(|width| load(address, width, data)),
        Some(("store", width)) => Width::parse(width).map(|width| store(address, width, data)),
        Some(("atomic", name)) => {
            Atomic::find(name).map(|atomic| update(address, atomic, data, instruction.bit(16)))
        }
        _ => None,
    };
    step.ok_or_else(|| instruction.unsupported())
}

fn load(address: Address, width: Width, to: Sgpr) -> Step {
    let piece = width.bytes.min(4);
    Box::new(move |wave, unit| {
        // The target may be the registers that hold the address.
        let locate = address.pieces(wave, unit, piece);
        for index in 0..width.bytes / piece {
            let mut bytes = [0; 4];
            unit.spaces.read(locate(index), &mut bytes[..piece])?;
            let value =
                if piece == 4 { u32::from_le_bytes(bytes) } else { width.extend(0, &bytes) };
            wave.set_sgpr(to + index as Sgpr, value);
        }
        Ok(())
    })
}

fn store(address: Address, width: Width, from: Sgpr) -> Step {
    Box::new(move |wave, unit| {
        let locate = address.pieces(wave, unit, 4);
        (0..width.bytes / 4).try_for_each(|index| {
            unit.spaces.write(locate(index), &wave.sgpr(from + index as Sgpr).to_le_bytes())
        })
    })
}

fn update(address: Address, atomic: Atomic, data: Sgpr, returns: bool) -> Step {
    Box::new(move |wave, unit| {
        let location = address.pieces(wave, unit, 4)(0);
        let operands = [data, data + atomic.bytes() as Sgpr / 4].map(|index| wave.sgpr_pair(index));
        let old = unit.spaces.update(location, atomic, operands)?;
        if returns {
            wave.set_scalar(data, 8 * atomic.bytes() as u32, old);
        }
        Ok(())
    })
}

#[derive(Clone, Copy)]
struct Address {
    generation: Generation,
    /// Whether `base` holds a buffer resource, and not a pointer.
    is_buffer: bool,
    base: Sgpr,
    immediate: i64,
    register: Scalar,
}

impl Address {
    /// Reads the registers, and gives the place of each piece of `bytes` bytes by its number.
    fn pieces(
        self,
        wave: &Wave,
        unit: &ComputeUnit,
        bytes: usize,
    ) -> impl Fn(usize) -> Location + use<> {
        let start = self.immediate + i64::from(self.register.word(wave, unit));
        let buffer = self.is_buffer.then(|| Resource::at(self.generation, wave, self.base));
        let base = buffer.map_or(wave.sgpr_pair(self.base), Resource::base);
        move |index| {
            let offset = (start + (bytes * index) as i64) as u64;
            match buffer {
                Some(buffer) if offset >= buffer.bytes() => Location::NOWHERE,
                // The hardware ignores the bits that would make the address misaligned.
                _ => Location::Global(base.wrapping_add(offset) & !(bytes as u64 - 1)),
            }
        }
    }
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
