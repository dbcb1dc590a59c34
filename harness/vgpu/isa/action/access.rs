//! A load, a store or an atomic, which each active lane does at an address of its own.

use super::address::Address;
use super::together;
use super::transfer::Transfer;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::effects::Effects;
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::spaces::AddressSpaces;
use crate::vgpu::isa::machine::wave::Wave;

#[derive(Debug, Clone, Copy)]
pub struct Access {
    pub address: Address,
    pub transfer: Transfer,
}

impl Access {
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, unit: &mut ComputeUnit) -> Result<(), Halt> {
        match wave.exec() & !together::run(self, wave, &mut unit.spaces).unwrap_or(0) {
            0 => Ok(()),
            left => self.run_each(left, wave, &mut unit.spaces),
        }
    }

    pub fn describe(&self, effects: &mut Effects) {
        effects.read_exec();
        self.address.describe(effects);
        self.transfer.describe(effects);
    }

    #[inline(never)]
    fn run_each(
        &self,
        lanes: u64,
        wave: &mut Wave,
        spaces: &mut AddressSpaces,
    ) -> Result<(), Halt> {
        spaces.for_each_lane(lanes, |spaces, lane| {
            let location = self.address.locate(wave, spaces.apertures, lane, self.transfer.bytes());
            self.transfer.run(wave, spaces, lane, location)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vgpu::isa::Region;
    use crate::vgpu::isa::action::address::BufferAddress;
    use crate::vgpu::isa::action::gfx1250_address::Gfx1250Address;
    use crate::vgpu::isa::action::transfer::Width;
    use crate::vgpu::isa::chip::Generation::{Gfx8, Gfx9, Gfx11};
    use crate::vgpu::isa::encoding::Segment;
    use crate::vgpu::isa::machine::operand::Scalar;
    use crate::vgpu::isa::machine::spaces::SCRATCH_BASE;
    use crate::vgpu::isa::machine::wave::{HIDDEN_FLAT_SCRATCH, M0, Mode, NAMED_FLAT_SCRATCH};
    use crate::vgpu::isa::samples::{self, APERTURES, Random};

    /// A writable region that crosses a multiple of 4 GiB, and a read-only one right after it.
    const GLOBAL: u64 = (2 << 32) - 1024;
    const BYTES: usize = 2048;
    const SCRATCH_BYTES: usize = 16 << 10;

    /// Makes an access whose addresses lie in a pattern that may reach beyond the memory.
    fn sample(random: &mut Random, wave: &mut Wave) -> Access {
        let name = random.pick(&[
            "u8",
            "d16_hi_i8",
            "i16",
            "d16_hi_b16",
            "b32",
            "b32",
            "b64",
            "b96",
            "b128",
        ]);
        let (width, data) = (Width::parse(name).unwrap(), random.pick(&[0, 4]));
        let transfer = random
            .pick(&[Transfer::Load { width, to: data }, Transfer::Store { width, from: data }]);
        let (generation, offset) = (random.pick(&[Gfx8, Gfx9, Gfx11]), random.pick(&[0, 0, 8, -4]));
        let (vector, unsigned) = (0, offset as u32);
        let buffer = Address::Buffer(BufferAddress {
            generation,
            resource: 4,
            index: None,
            vector_offset: Some(vector),
            scalar_offset: Scalar::Constant(random.pick(&[0, 16])),
            offset: unsigned,
        });
        let scaled = |scale| {
            let (segment, scalar) = (Segment::Global, Some(0));
            Address::Gfx1250(Gfx1250Address::Flat { segment, vector, scalar, scale, offset })
        };
        let (address, base) = random.pick(&[
            (Address::Global { vector, base: None, offset }, GLOBAL),
            (Address::Global { vector, base: Some(0), offset }, 0),
            (Address::Generic { generation, vector, offset }, GLOBAL),
            (Address::Generic { generation, vector, offset }, APERTURES.lds),
            (Address::Generic { generation, vector, offset }, APERTURES.scratch),
            (
                Address::Scratch {
                    generation,
                    vector: Some(vector),
                    scalar: None,
                    offset: unsigned,
                },
                0,
            ),
            (Address::Lds { vector, offset: unsigned, is_limited: generation == Gfx8 }, 0),
            (scaled(1), 0),
            (scaled(width.bytes as u32), 0),
            (buffer, 0),
            (buffer, 0),
        ]);
        let start = base + random.pick(&[0, 0, 4, 6, 16, 1000, 2000, 4000]);
        let stride = random.pick(&[0, 1, 20, width.bytes, width.bytes]) as u64;
        for lane in 0..wave.lanes {
            let address = start + lane as u64 * stride;
            wave.set_lane(0, lane, address as u32);
            wave.set_lane(1, lane, (address >> 32) as u32);
        }
        let raw = [GLOBAL, 3 << 60 | random.pick(&[0, 2, 102, 1 << 20])];
        let swizzled = [SCRATCH_BASE | 1 << 63, 1 << 55 | random.pick(&[2, 3]) << 53];
        let [low, high] = random.pick(&[raw, raw, swizzled]);
        let scratch = if generation == Gfx8 { 0 } else { SCRATCH_BASE };
        let pairs = [(0, GLOBAL), (4, low), (6, high), (M0, 100)];
        let scratches = [NAMED_FLAT_SCRATCH, HIDDEN_FLAT_SCRATCH].map(|index| (index, scratch));
        pairs.into_iter().chain(scratches).for_each(|(at, value)| wave.set_sgpr_pair(at, value));
        Access { address, transfer }
    }

    #[test]
    fn lanes_that_go_together_do_what_each_would_alone() {
        let mut random = Random(3);
        let mut waves = [32, 64].map(|lanes| random.wave(lanes, Mode(0)));
        let contents: Vec<u8> = (0..SCRATCH_BYTES).map(|_| random.word() as u8).collect();
        let mut passes = 0;
        for _ in 0..4000 {
            let wave = &mut waves[random.pick(&[0, 1])];
            random.stir(wave);
            let access = sample(&mut random, wave);
            let outcome = |is_together: bool| {
                let region = |address, len| Region::from_bytes(address, &contents[..len]);
                let memory =
                    vec![region(GLOBAL, BYTES), region(GLOBAL + BYTES as u64, BYTES).read_only()];
                let (lds, scratch) = (region(0, BYTES), region(SCRATCH_BASE, SCRATCH_BYTES));
                let (mut wave, mut unit) = (wave.clone(), samples::unit(&memory));
                (unit.spaces.local.lds, unit.spaces.local.scratch) = (lds.clone(), scratch.clone());
                match is_together {
                    true => access.run(&mut wave, &mut unit)?,
                    false => access.run_each(wave.exec(), &mut wave, &mut unit.spaces)?,
                }
                let stored = [&memory[0], &lds, &scratch].map(Region::to_bytes);
                // Where the lanes' bytes overlap in part, the hardware leaves open whose are kept.
                let overlaps = !access.transfer.returns_data()
                    && (1..access.transfer.bytes() as u32)
                        .contains(&wave.vgpr(0)[1].wrapping_sub(wave.vgpr(0)[0]));
                let registers: Vec<_> = (0..8).map(|index| *wave.vgpr(index)).collect();
                Ok::<_, Halt>((registers, (!overlaps).then_some(stored)))
            };
            let alone = outcome(false);
            assert!(outcome(true) == alone, "{access:x?} at {:x?}", wave.vgpr(0));
            passes += usize::from(alone.is_ok());
        }
        assert!((1000..3500).contains(&passes), "{passes} did not fault");
    }
}
