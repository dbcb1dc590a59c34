//! The addresses that gfx1250 forms in a way of its own.

use super::address::{Address, BufferAddress, in_scratch};
use crate::vgpu::isa::bits::{Bits, ones};
use crate::vgpu::isa::chip::Generation::Gfx12;
use crate::vgpu::isa::encoding::Segment;
use crate::vgpu::isa::machine::spaces::{Apertures, Location};
use crate::vgpu::isa::machine::wave::{HIDDEN_FLAT_SCRATCH, Sgpr, Vgpr, Wave};

/// A flat address of scratch has this in its top six bits, and the lane in the five from bit 52.
const SCRATCH_TAG: u64 = 1 << 58;

#[derive(Debug, Clone, Copy)]
pub enum Gfx1250Address {
    /// Beside a scalar base, `vector` is a signed offset of 32 bits, in units of `scale` bytes.
    Flat { segment: Segment, vector: Vgpr, scalar: Option<Sgpr>, scale: u32, offset: i64 },
    /// The resource has a wider base and a wider size.
    Buffer(BufferAddress),
}

/// The flat address of the first lane's scratch.
pub fn flat_scratch_base(wave: &Wave) -> u64 {
    SCRATCH_TAG | wave.sgpr_pair(HIDDEN_FLAT_SCRATCH) & ones(52)
}

impl Gfx1250Address {
    pub fn locate(&self, wave: &Wave, apertures: Apertures, lane: usize, bytes: usize) -> Location {
        let (segment, vector, scalar, scale, offset) = match *self {
            Self::Flat { segment, vector, scalar, scale, offset } => {
                (segment, vector, scalar, scale, offset)
            }
            Self::Buffer(buffer) => return in_buffer(buffer, wave, apertures, lane, bytes as u64),
        };
        let scaled = i64::from(wave.vgpr(vector)[lane] as i32) * i64::from(scale);
        let registers = match scalar {
            Some(base) => wave.sgpr_pair(base).wrapping_add_signed(scaled),
            None if segment == Segment::Scratch => scaled as u64,
            None => wave.lane_pair(vector, lane),
        };
        let address = registers.wrapping_add_signed(offset);
        match segment {
            Segment::Scratch => in_scratch(Gfx12, wave, lane, address as u32),
            Segment::Generic if registers >> 32 == apertures.lds >> 32 => {
                Location::Lds(address as u32)
            }
            Segment::Generic if registers >> 58 == SCRATCH_TAG >> 58 => {
                let offset = address.wrapping_sub(flat_scratch_base(wave));
                in_scratch(Gfx12, wave, offset.bits(56, 52) as usize, offset as u32)
            }
            Segment::Generic | Segment::Global => Location::Global(address),
        }
    }

    /// An address of the other chips that uses the same registers.
    pub fn look_alike(self) -> Address {
        match self {
            Self::Flat { segment: Segment::Scratch, vector, scalar, .. } => {
                Address::Scratch { generation: Gfx12, vector: Some(vector), scalar, offset: 0 }
            }
            Self::Flat { vector, scalar, .. } => {
                Address::Global { vector, base: scalar, offset: 0 }
            }
            Self::Buffer(buffer) => Address::Buffer(buffer),
        }
    }
}

fn in_buffer(
    buffer: BufferAddress,
    wave: &Wave,
    apertures: Apertures,
    lane: usize,
    bytes: u64,
) -> Location {
    let [low, high] = [0, 2].map(|word| wave.sgpr_pair(buffer.resource.wrapping_add(word)));
    let (base, size) = (low & ones(57), (high & ones(38)) << 7 | low >> 57);
    let stride = u64::from(high.bits(57, 44)) * [1, 4, 8, 32][high.bits(59, 58) as usize];
    let word = |vector: Option<Vgpr>| vector.map_or(0, |index| wave.vgpr(index)[lane].into());
    let scalar_offset = buffer.scalar_offset.read(wave, apertures) & ones(32);
    let (index, offset) =
        (word(buffer.index), word(buffer.vector_offset) + u64::from(buffer.offset) + scalar_offset);
    if high.bit(60) {
        // 32 records take turns, 16 bytes at a time.
        let piece = index / 32 * stride * 32 + offset / 16 * 16 * 32 + index % 32 * 16;
        return Location::Global(base + piece + offset % 16);
    }
    let in_record = if high.bit(61) && stride != 0 { stride.saturating_sub(offset) } else { bytes };
    let offset = index * stride + offset;
    match size.saturating_sub(offset).min(in_record) {
        in_range if in_range >= bytes => Location::Global(base + offset),
        in_range => Location::Clipped { address: base + offset, len: in_range as usize / 4 * 4 },
    }
}
