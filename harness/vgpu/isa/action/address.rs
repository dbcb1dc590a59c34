//! How a vector memory instruction finds each lane's address.

use super::gfx1250_address::Gfx1250Address;
use super::resource::{Request, Resource};
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{self, Gfx8, Gfx9};
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::operand::Scalar;
use crate::vgpu::isa::machine::spaces::{Apertures, Location, SCRATCH_BASE};
use crate::vgpu::isa::machine::wave::{
    HIDDEN_FLAT_SCRATCH, M0, NAMED_FLAT_SCRATCH, Sgpr, Vgpr, Wave,
};

#[derive(Debug, Clone, Copy)]
pub enum Address {
    /// With a `base`, `vector` is an offset of 32 bits. Without one, it is an address of 64.
    Global {
        vector: Vgpr,
        base: Option<Sgpr>,
        offset: i64,
    },
    Scratch {
        generation: Generation,
        vector: Option<Vgpr>,
        scalar: Option<Sgpr>,
        offset: u32,
    },
    /// A flat address, whose aperture says whether it is in LDS, in scratch or global. The hardware
    /// picks that by the register alone, before it adds the offset.
    Generic {
        generation: Generation,
        vector: Vgpr,
        offset: i64,
    },
    Buffer(BufferAddress),
    /// On gfx8, `m0` limits how much of LDS can be reached.
    Lds {
        vector: Vgpr,
        offset: u32,
        is_limited: bool,
    },
    /// `addtid`: a word for each lane, side by side. With no `base`, they are in LDS from `m0` on.
    ByLane {
        base: Option<Sgpr>,
        offset: i64,
    },
    Gfx1250(Gfx1250Address),
}

#[derive(Debug, Clone, Copy)]
pub struct BufferAddress {
    pub generation: Generation,
    pub resource: Sgpr,
    pub index: Option<Vgpr>,
    pub vector_offset: Option<Vgpr>,
    pub scalar_offset: Scalar,
    pub offset: u32,
}

impl Address {
    /// Where the lane's access of `bytes` bytes goes.
    pub fn locate(&self, wave: &Wave, apertures: Apertures, lane: usize, bytes: usize) -> Location {
        let word = |vector: Option<Vgpr>| vector.map(|index| wave.vgpr(index)[lane]);
        match *self {
            Self::Global { vector, base, offset } => {
                let address = match base {
                    Some(base) => wave.sgpr_pair(base).wrapping_add(wave.vgpr(vector)[lane].into()),
                    None => wave.lane_pair(vector, lane),
                };
                Location::Global(address.wrapping_add_signed(offset))
            }
            Self::Scratch { generation, vector, scalar, offset } => {
                let shared = scalar.map_or(0, |index| wave.sgpr(index)).wrapping_add(offset);
                in_scratch(generation, wave, lane, word(vector).unwrap_or(0).wrapping_add(shared))
            }
            Self::Generic { generation, vector, offset } => {
                let register = wave.lane_pair(vector, lane);
                let address = register.wrapping_add_signed(offset);
                let is_in = |aperture: u64| register >> 32 == aperture >> 32;
                if is_in(apertures.lds) {
                    Location::Lds(address as u32)
                } else if is_in(apertures.scratch) {
                    in_scratch(generation, wave, lane, address as u32)
                } else {
                    Location::Global(address)
                }
            }
            Self::Buffer(buffer) => {
                Resource::at(buffer.generation, wave, buffer.resource).locate(Request {
                    lane,
                    index: word(buffer.index),
                    offset: word(buffer.vector_offset).unwrap_or(0).wrapping_add(buffer.offset),
                    scalar_offset: buffer.scalar_offset.read(wave, apertures) as u32,
                    bytes,
                })
            }
            Self::Lds { vector, offset, is_limited } => {
                match wave.vgpr(vector)[lane].wrapping_add(offset) {
                    offset if is_limited && offset >= wave.sgpr(M0) => Location::NOWHERE,
                    offset => Location::Lds(offset),
                }
            }
            Self::ByLane { base, offset } => {
                let offset = offset + 4 * lane as i64;
                match base {
                    Some(base) => {
                        Location::Global(wave.sgpr_pair(base).wrapping_add_signed(offset))
                    }
                    None => Location::Lds(wave.sgpr(M0).bits(15, 0) + offset as u32),
                }
            }
            Self::Gfx1250(address) => address.locate(wave, apertures, lane, bytes),
        }
    }

    pub fn describe(&self, effects: &mut Effects) {
        let vector = |index: Option<Vgpr>, count| index.map(|it| Registers::vector(it, count));
        let scalar = |index: Option<Sgpr>, count| index.map(|it| Registers::scalar(it, count));
        let flat_scratch = |generation| scalar(Some(flat_scratch(generation)), 2);
        let (named, implicit) = match *self {
            Self::Global { vector: index, base, .. } => {
                let words = if base.is_some() { 1 } else { 2 };
                (vec![vector(Some(index), words), scalar(base, 2)], None)
            }
            Self::Scratch { generation, vector: own, scalar: shared, .. } => {
                (vec![vector(own, 1), scalar(shared, 1)], flat_scratch(generation))
            }
            Self::Generic { generation, vector: index, .. } => {
                (vec![vector(Some(index), 2)], flat_scratch(generation))
            }
            Self::Buffer(BufferAddress {
                resource, index, vector_offset, scalar_offset, ..
            }) => {
                effects.read_scalar(Role::Address, scalar_offset, 32);
                (vec![scalar(Some(resource), 4), vector(index, 1), vector(vector_offset, 1)], None)
            }
            Self::Lds { vector: index, is_limited, .. } => {
                (vec![vector(Some(index), 1)], scalar(is_limited.then_some(M0), 1))
            }
            Self::ByLane { base, .. } => {
                (vec![scalar(base, 2)], scalar(base.is_none().then_some(M0), 1))
            }
            Self::Gfx1250(address) => return address.look_alike().describe(effects),
        };
        named.into_iter().flatten().for_each(|registers| effects.read(Role::Address, registers));
        implicit.into_iter().for_each(|registers| effects.read(Role::Implicit, registers));
    }
}

fn flat_scratch(generation: Generation) -> Sgpr {
    if generation <= Gfx9 { NAMED_FLAT_SCRATCH } else { HIDDEN_FLAT_SCRATCH }
}

/// Where the wave's scratch begins, by `FLAT_SCRATCH`.
pub fn wave_scratch(generation: Generation, wave: &Wave) -> u64 {
    let register = wave.sgpr_pair(flat_scratch(generation));
    // On gfx8, the upper word counts 256 bytes from the start of the queue's scratch.
    if generation == Gfx8 { SCRATCH_BASE + 256 * (register >> 32) } else { register }
}

/// A byte of the lane's own scratch.
pub fn in_scratch(generation: Generation, wave: &Wave, lane: usize, offset: u32) -> Location {
    let base = wave_scratch(generation, wave).wrapping_add(4 * lane as u64);
    Location::Interleaved { base, offset, stride: 4 * wave.lanes as u32 }
}
