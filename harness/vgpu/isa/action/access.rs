//! A load, a store or an atomic, which each active lane does at an address of its own.

use super::address::Address;
use super::transfer::Transfer;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::effects::Effects;
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::wave::Wave;

#[derive(Debug, Clone, Copy)]
pub struct Access {
    pub address: Address,
    pub transfer: Transfer,
}

impl Access {
    pub fn run(&self, wave: &mut Wave, unit: &mut ComputeUnit) -> Result<(), Halt> {
        let (spaces, bytes) = (&mut unit.spaces, self.transfer.bytes());
        wave.active_lanes().try_for_each(|lane| {
            let location = self.address.locate(wave, spaces.apertures, lane, bytes);
            self.transfer.run(wave, spaces, lane, location)
        })
    }

    pub fn describe(&self, effects: &mut Effects) {
        effects.read_exec();
        self.address.describe(effects);
        self.transfer.describe(effects);
    }
}
