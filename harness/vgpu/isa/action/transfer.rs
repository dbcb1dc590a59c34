//! Moves one lane's data between its registers and memory.

use crate::vgpu::isa::Halt;
use crate::vgpu::isa::bits::{Bits, little_endian};
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::operand::{OtherBits, Part};
use crate::vgpu::isa::machine::spaces::{AddressSpaces, Location};
use crate::vgpu::isa::machine::wave::{M0, Vgpr, Wave};
use crate::vgpu::isa::operation::atomic::Atomic;

const MAX_BYTES: usize = 16;

/// How much a load or a store moves, and which part of a register that is.
#[derive(Debug, Clone, Copy)]
pub struct Width {
    pub bytes: usize,
    signed: bool,
    part: Part,
}

impl Width {
    /// From the end of a mnemonic, in either spelling: `sbyte_d16_hi` or `d16_hi_i8`.
    pub fn parse(suffix: &str) -> Option<Self> {
        let (mut size, mut part) = (None, Part::WHOLE);
        for word in suffix.split('_') {
            match word {
                "d16" => part = Part::half(false),
                "hi" => part = Part::half(true),
                _ if size.is_none() => size = Some(size_and_sign(word)?),
                _ => return None,
            }
        }
        size.map(|(bytes, signed)| Self { bytes, signed, part })
    }

    pub fn clear_other_bits(&mut self) {
        self.part.rest = OtherBits::Zero;
    }

    /// What a load of less than a word leaves in a register that held `old`.
    #[inline(always)]
    pub fn extend(self, old: u32, bytes: &[u8]) -> u32 {
        let sign = u32::from(self.signed) << (8 * self.bytes.min(4) - 1);
        let value = (little_endian(bytes) as u32 ^ sign).wrapping_sub(sign);
        let mask = self.part.mask();
        let kept = if self.part.rest == OtherBits::Kept { !mask } else { 0 };
        old & kept | value << self.part.shift & mask
    }

    /// The address and the length of what a lane loads straight into LDS.
    pub fn place_in_lds(self, wave: &Wave, offset: u32, lane: usize) -> (u32, usize) {
        let (start, len) = (wave.sgpr(M0).bits(17, 0).wrapping_add(offset), self.bytes.max(4));
        (start.wrapping_add((lane * len.next_power_of_two()) as u32), len)
    }

    /// The bytes that a store takes from a register, of which it may use only the first.
    #[inline(always)]
    pub fn stored(self, register: u32) -> [u8; 4] {
        (register >> self.part.shift).to_le_bytes()
    }
}

fn size_and_sign(word: &str) -> Option<(usize, bool)> {
    Some(match word {
        "byte" | "ubyte" | "u8" => (1, false),
        "sbyte" | "i8" => (1, true),
        "short" | "ushort" | "u16" => (2, false),
        "sshort" | "i16" => (2, true),
        "dword" => (4, false),
        _ => match word.strip_prefix("dwordx") {
            Some(words) => (4 * words.parse::<usize>().ok()?, false),
            None => (word.strip_prefix('b')?.parse::<usize>().ok()? / 8, false),
        },
    })
}

#[derive(Debug, Clone, Copy)]
pub enum Transfer {
    Load {
        width: Width,
        to: Vgpr,
    },
    /// The lanes' data lies side by side, from `offset` bytes after the address in `m0`.
    LoadIntoLds {
        width: Width,
        offset: u32,
    },
    Store {
        width: Width,
        from: Vgpr,
    },
    Atomic {
        atomic: Atomic,
        data: [Vgpr; 2],
        old_to: Option<Vgpr>,
    },
}

impl Transfer {
    pub fn bytes(self) -> usize {
        match self {
            Self::Load { width, .. }
            | Self::LoadIntoLds { width, .. }
            | Self::Store { width, .. } => width.bytes,
            Self::Atomic { atomic, .. } => atomic.bytes(),
        }
    }

    /// Whether memory answers with data, which decides the counter that tracks it.
    pub fn returns_data(self) -> bool {
        !matches!(self, Self::Store { .. } | Self::Atomic { old_to: None, .. })
    }

    pub fn describe(self, effects: &mut Effects) {
        let registers = |first| Registers::vector(first, self.bytes().div_ceil(4));
        match self {
            Self::Load { width, to } => effects.write_part(registers(to), width.part),
            Self::LoadIntoLds { .. } => effects.read(Role::Implicit, Registers::scalar(M0, 1)),
            Self::Store { width, from } => {
                let bits = 8 * width.bytes.min(4) as u32;
                let part = Part { shift: width.part.shift, bits, rest: OtherBits::Zero };
                effects.read_part(Role::Data, registers(from), part);
            }
            Self::Atomic { atomic, data, old_to } => {
                let operands = data.into_iter().take(atomic.operands());
                operands.for_each(|first| effects.read(Role::Data, registers(first)));
                old_to.into_iter().for_each(|to| effects.write(Role::Result, registers(to)));
            }
        }
    }

    #[inline]
    pub fn run(
        &self,
        wave: &mut Wave,
        spaces: &mut AddressSpaces,
        lane: usize,
        location: Location,
    ) -> Result<(), Halt> {
        let mut words = [[0; 4]; MAX_BYTES / 4];
        match *self {
            Self::Load { width, to } => {
                let bytes = &mut words.as_flattened_mut()[..width.bytes];
                spaces.read(location, bytes)?;
                if width.bytes >= 4 {
                    for (index, word) in (to..).zip(bytes.as_chunks().0) {
                        wave.set_lane(index, lane, u32::from_le_bytes(*word));
                    }
                } else {
                    wave.set_lane(to, lane, width.extend(wave.vgpr(to)[lane], bytes));
                }
            }
            Self::LoadIntoLds { width, offset } => {
                spaces.read(location, &mut words.as_flattened_mut()[..width.bytes])?;
                if width.bytes < 4 {
                    words[0] = width.extend(0, &words[0]).to_le_bytes();
                }
                let (at, len) = width.place_in_lds(wave, offset, lane);
                spaces.write(Location::Lds(at), &words.as_flattened()[..len])?;
            }
            Self::Store { width, from } => {
                for (index, word) in (from..).zip(&mut words[..width.bytes.div_ceil(4)]) {
                    *word = width.stored(wave.vgpr(index)[lane]);
                }
                spaces.write(location, &words.as_flattened()[..width.bytes])?;
            }
            Self::Atomic { atomic, data, old_to } => {
                let data = data.map(|index| wave.lane_pair(index, lane));
                let old = spaces.update(location, atomic, data)?;
                let Some(to) = old_to else { return Ok(()) };
                for word in 0..atomic.bytes() / 4 {
                    wave.set_lane(to + word, lane, (old >> (32 * word)) as u32);
                }
            }
        }
        Ok(())
    }
}
