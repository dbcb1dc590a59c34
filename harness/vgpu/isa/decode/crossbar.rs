//! Exchanges between lanes that use the crossbar of LDS, and none of its memory.

use super::cross_lane::gather;
use super::lds_fields::Fields;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{self, Gfx8, Gfx10, Gfx11};
use crate::vgpu::isa::machine::Step;
use crate::vgpu::isa::machine::dpp::within_quad;
use crate::vgpu::isa::machine::wave::{Vgpr, Wave};

/// The offset is a pattern, which repeats every 32 lanes.
pub fn swizzle(generation: Generation, Fields { address, offset, target, .. }: Fields) -> Step {
    gather(target, move |wave, _, lane| {
        let from = lane & 32 | swizzled(generation, offset, lane % 32) & 31;
        Some(value_in(wave, address, from))
    })
}

fn swizzled(generation: Generation, pattern: u32, lane: usize) -> usize {
    const QUADS: u32 = 0x8000;
    const ROTATION: u32 = 0xc000;
    const FFT: u32 = 0xe000;
    let [kept, second, third] = [0, 5, 10].map(|low| pattern.bits(low + 4, low) as usize);
    match pattern {
        ..QUADS => (lane & kept | second) ^ third,
        _ if pattern < ROTATION || generation == Gfx8 => within_quad(pattern as usize, lane),
        ROTATION..FFT => {
            let by = if pattern.bit(10) { 32 - second } else { second };
            lane & kept | (lane + by) & !kept
        }
        _ => lane & kept | lane.reverse_bits() >> (usize::BITS - 5) >> kept.count_ones(),
    }
}

/// Each lane names another by its address. `bpermute` reads from that lane, `permute` writes to it.
pub fn permute(generation: Generation, name: &str, fields: Fields) -> Step {
    // These generations exchange within each half of a wave64.
    let reach = if matches!(generation, Gfx10 | Gfx11) { 32 } else { 64 };
    let partner = move |wave: &Wave, lane: usize| {
        let reach = wave.lanes.min(reach);
        lane - lane % reach + fields.address_of(wave, lane, fields.offset) as usize / 4 % reach
    };
    let (pulls, fetches_inactive) = (name.starts_with('b'), name.contains("_fi_"));
    let data = fields.data[0];
    gather(fields.target, move |wave, _, lane| {
        let from = match pulls {
            true => Some(partner(wave, lane)),
            false => wave.active_lanes().filter(|&other| partner(wave, other) == lane).last(),
        };
        Some(from.map_or(0, |from| match fetches_inactive {
            true => wave.vgpr(data)[from],
            false => value_in(wave, data, from),
        }))
    })
}

/// A lane that is not active gives zero.
fn value_in(wave: &Wave, register: Vgpr, lane: usize) -> u32 {
    if wave.exec().bit(lane as u32) { wave.vgpr(register)[lane] } else { 0 }
}
