//! The operands of a data share instruction.

use crate::vgpu::isa::machine::wave::{Vgpr, Wave};

#[derive(Clone, Copy)]
pub struct Fields {
    pub address: Vgpr,
    pub offset: u32,
    pub data: [Vgpr; 2],
    pub target: Vgpr,
}

impl Fields {
    pub fn address_of(self, wave: &Wave, lane: usize, offset: u32) -> u32 {
        wave.vgpr(self.address)[lane].wrapping_add(offset)
    }
}
