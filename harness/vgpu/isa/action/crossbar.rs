//! Exchanges between lanes that use the crossbar of LDS, and none of its memory.

use super::cross_lane::gather;
use super::dpp::within_quad;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::chip::Generation::{self, Gfx8, Gfx10, Gfx11};
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::wave::{Register, Vgpr, Wave};

#[derive(Debug, Clone, Copy)]
pub struct Crossbar {
    pub generation: Generation,
    pub route: Route,
    pub data: Vgpr,
    pub target: Vgpr,
    /// Otherwise a lane that is not active gives zero.
    pub fetches_inactive: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Route {
    /// The pattern repeats every 32 lanes.
    Swizzle { pattern: u32 },
    /// Each lane names another by its address. It reads from that lane, or else writes to it.
    Permute { address: Vgpr, offset: u32, pulls: bool },
}

impl Crossbar {
    pub fn run(&self, wave: &mut Wave) {
        let readable = if self.fetches_inactive { u64::MAX } else { wave.exec() };
        let data = *wave.vgpr(self.data);
        let value = |lane: usize| if readable >> lane & 1 == 1 { data[lane] } else { 0 };
        match self.route {
            Route::Swizzle { pattern } => gather(wave, self.target, |_, lane| {
                Some(value(lane & 32 | swizzled(self.generation, pattern, lane % 32) & 31))
            }),
            Route::Permute { address, offset, pulls } => {
                // These generations exchange within each half of a wave64.
                let reach = if matches!(self.generation, Gfx10 | Gfx11) { 32 } else { wave.lanes };
                let mut values: Register = [0; _];
                for lane in wave.active_lanes() {
                    let named = wave.vgpr(address)[lane].wrapping_add(offset) as usize / 4;
                    let partner = lane & !(reach - 1) | named & (reach - 1);
                    let (to, from) = if pulls { (lane, partner) } else { (partner, lane) };
                    values[to] = value(from);
                }
                gather(wave, self.target, |_, lane| Some(values[lane]));
            }
        }
    }

    pub fn describe(&self, effects: &mut Effects) {
        effects.read_exec();
        if let Route::Permute { address, .. } = self.route {
            effects.read(Role::Address, Registers::vector(address, 1));
        }
        effects.read(Role::Data, Registers::vector(self.data, 1));
        effects.write(Role::Result, Registers::vector(self.target, 1));
    }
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
