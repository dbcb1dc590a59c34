//! Memory instructions that go through a buffer resource. Before gfx11, scratch uses them too.

use super::flat;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::access::Access;
use crate::vgpu::isa::action::address::{Address, BufferAddress};
use crate::vgpu::isa::action::gfx1250_address::Gfx1250Address;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{Gfx11, Gfx12};
use crate::vgpu::isa::encoding::Instruction;
use crate::vgpu::isa::machine::wave::{Sgpr, Vgpr};
use crate::vgpu::isa::operation::types::Type;

const CACHE_CONTROLS: [&str; 3] = ["wb", "inv", "gl"];

pub fn decode(instruction: &Instruction, name: &str) -> Result<Action, Halt> {
    if CACHE_CONTROLS.iter().any(|control| name.starts_with(control)) {
        return Ok(Action::Fence);
    }
    let fields = Fields::of(instruction);
    let transfer = match fields.loads_into_lds {
        true => flat::load_into_lds(name, fields.offset),
        false => flat::transfer(name, fields.data, fields.data, fields.returns),
    };
    let transfer = transfer.ok_or_else(|| instruction.unsupported())?;
    let address = BufferAddress {
        generation: instruction.chip.generation,
        resource: fields.resource,
        index: fields.has_index.then_some(fields.address),
        vector_offset: fields.has_offset.then_some(fields.address + usize::from(fields.has_index)),
        scalar_offset: instruction.scalar(fields.scalar_offset, Type::U32)?,
        offset: fields.offset,
    };
    let address = match instruction.chip.is_gfx1250() {
        true => Address::Gfx1250(Gfx1250Address::Buffer(address)),
        false => Address::Buffer(address),
    };
    Ok(Action::Access(Access { address, transfer }))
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
    loads_into_lds: bool,
}

impl Fields {
    fn of(instruction: &Instruction) -> Self {
        let (code, generation) = (instruction.code, instruction.chip.generation);
        if generation == Gfx12 {
            return Self {
                resource: code.bits(47, 41) as Sgpr,
                scalar_offset: code.bits(6, 0),
                address: instruction.vgpr_at(64),
                has_index: code.bit(63),
                has_offset: code.bit(62),
                offset: code.bits(95, 72),
                data: instruction.vgpr_at(32),
                returns: code.bit(52),
                loads_into_lds: false,
            };
        }
        let enables = if generation == Gfx11 { 54 } else { 12 };
        Self {
            resource: 4 * code.bits(52, 48) as Sgpr,
            scalar_offset: code.bits(63, 56),
            address: instruction.vgpr_at(32),
            has_index: code.bit(enables + 1),
            has_offset: code.bit(enables),
            offset: code.bits(11, 0),
            data: instruction.data_register(40, 55),
            returns: code.bit(14),
            loads_into_lds: generation < Gfx11 && code.bit(16),
        }
    }
}
