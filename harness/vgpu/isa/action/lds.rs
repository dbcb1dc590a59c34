//! Uses of LDS that are no plain load, store or atomic.

use super::address::Address;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::spaces::Location;
use crate::vgpu::isa::machine::wave::{M0, Vgpr, Wave};
use crate::vgpu::isa::operation::atomic::Atomic;

/// `ds_append` and `ds_consume`: one atomic adds or subtracts the number of active lanes.
#[derive(Debug, Clone, Copy)]
pub struct Tally {
    pub atomic: Atomic,
    /// From the address in `m0`.
    pub offset: u32,
    /// Every active lane gets the old count.
    pub target: Vgpr,
}

impl Tally {
    pub fn address(&self, wave: &Wave) -> u32 {
        wave.sgpr(M0).bits(15, 0) + self.offset
    }

    pub fn run(&self, wave: &mut Wave, unit: &mut ComputeUnit) -> Result<(), Halt> {
        let location = Location::Lds(self.address(wave));
        let old =
            unit.spaces.update(location, self.atomic, [wave.exec().count_ones().into(), 0])?;
        wave.active_lanes().for_each(|lane| wave.set_lane(self.target, lane, old as u32));
        Ok(())
    }

    pub fn describe(&self, effects: &mut Effects) {
        effects.read_exec();
        effects.read(Role::Implicit, Registers::scalar(M0, 1));
        effects.write(Role::Result, Registers::vector(self.target, 1));
    }
}

/// gfx1250's copy between global memory and LDS, in which each lane has an address in both.
#[derive(Debug, Clone, Copy)]
pub struct AsyncCopy {
    pub from: Address,
    pub to: Address,
    /// At most 16.
    pub bytes: usize,
}

impl AsyncCopy {
    pub fn run(&self, wave: &Wave, unit: &mut ComputeUnit) -> Result<(), Halt> {
        let data = &mut [0; 16][..self.bytes];
        unit.spaces.for_each_lane(wave.exec(), |spaces, lane| {
            let [from, to] =
                [self.from, self.to].map(|it| it.locate(wave, spaces.apertures, lane, self.bytes));
            spaces.read(from, data)?;
            spaces.write(to, data)
        })
    }

    pub fn describe(&self, effects: &mut Effects) {
        effects.read_exec();
        self.from.describe(effects);
        self.to.describe(effects);
    }
}
