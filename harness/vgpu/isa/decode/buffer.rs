//! Memory instructions that go through a buffer resource. Before gfx11, scratch is reached so.

use super::flat;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::{Bits, ones};
use crate::vgpu::isa::chip::Generation::{Gfx11, Gfx12};
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::spaces::Location;
use crate::vgpu::isa::machine::wave::{Sgpr, Vgpr, Wave};
use crate::vgpu::isa::machine::{Step, no_effect};
use crate::vgpu::isa::operation::types::Type;

const CACHE_CONTROLS: [&str; 3] = ["wb", "inv", "gl"];

pub fn decode(instruction: &Instruction, name: &str) -> Result<Step, Halt> {
    if CACHE_CONTROLS.iter().any(|control| name.starts_with(control)) {
        return Ok(no_effect());
    }
    let fields = Fields::of(instruction)?;
    let transfer = flat::transfer(name, fields.data, fields.data, fields.returns)
        .ok_or_else(|| instruction.unsupported())?;
    let scalar_offset = instruction.scalar(fields.scalar_offset, Type::U32)?;

    Ok(transfer.into_step(move |wave, unit, lane| {
        let register = |used, index: Vgpr| if used { wave.vgpr(index)[lane] } else { 0 };
        let index = register(fields.has_index, fields.address);
        let offset = register(fields.has_offset, fields.address + usize::from(fields.has_index));
        let offset = offset.wrapping_add(fields.offset);
        Resource::at(wave, fields.resource).locate(
            scalar_offset.word(wave, unit),
            index,
            offset,
            lane,
        )
    }))
}

/// The four words that describe a buffer.
#[derive(Clone, Copy)]
pub struct Resource(u128);

impl Resource {
    pub fn at(wave: &Wave, index: Sgpr) -> Self {
        let [low, high] = [index, index.wrapping_add(2)].map(|index| wave.sgpr_pair(index));
        Self(u128::from(high) << 64 | u128::from(low))
    }

    pub fn base(self) -> u64 {
        self.0 as u64 & ones(48)
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.records()) * self.stride().max(1)
    }

    fn stride(self) -> u64 {
        self.0.bits(61, 48).into()
    }

    fn records(self) -> u32 {
        self.0.bits(95, 64)
    }

    fn locate(self, scalar_offset: u32, index: u32, offset: u32, lane: usize) -> Location {
        let (is_swizzled, adds_lane) = (self.0.bits(63, 62) != 0, self.0.bit(119));
        let index = u64::from(index) + if adds_lane { lane as u64 } else { 0 };
        let base = self.base() + u64::from(scalar_offset);
        if is_swizzled {
            let interleaved = 8_u64 << self.0.bits(118, 117);
            let group = index / interleaved * self.stride() * interleaved;
            let base = base + group + index % interleaved * 4;
            return Location::Interleaved { base, offset, stride: 4 * interleaved as u32 };
        }
        let position = index * self.stride() + u64::from(offset);
        if position < self.bytes() { Location::Global(base + position) } else { Location::Nowhere }
    }
}

#[derive(Clone, Copy)]
struct Fields {
    resource: Sgpr,
    scalar_offset: u32,
    /// The first of the registers that hold the index and the offset, where they are used.
    address: Vgpr,
    has_index: bool,
    has_offset: bool,
    offset: u32,
    data: Vgpr,
    returns: bool,
}

impl Fields {
    fn of(instruction: &Instruction) -> Result<Self, Halt> {
        let (code, generation) = (instruction.code, instruction.chip.generation);
        if generation == Gfx12 {
            return Ok(Self {
                resource: code.bits(47, 41) as Sgpr,
                scalar_offset: code.bits(6, 0),
                address: instruction.vgpr_at(64),
                has_index: code.bit(63),
                has_offset: code.bit(62),
                offset: code.bits(95, 72),
                data: instruction.vgpr_at(32),
                returns: code.bit(52),
            });
        }
        if generation < Gfx11 && code.bit(16) {
            return Err(instruction.unsupported_with("LDS as its target"));
        }
        let enables = if generation == Gfx11 { 54 } else { 12 };
        Ok(Self {
            resource: 4 * code.bits(52, 48) as Sgpr,
            scalar_offset: code.bits(63, 56),
            address: instruction.vgpr_at(32),
            has_index: code.bit(enables + 1),
            has_offset: code.bit(enables),
            offset: code.bits(11, 0),
            data: instruction.data_register(40, 55),
            returns: code.bit(14),
        })
    }
}
