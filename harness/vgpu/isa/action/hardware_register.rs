//! The wave's hardware registers, of which `MODE` also has instructions of its own.

use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::operand::Scalar;
use crate::vgpu::isa::machine::wave::{HIDDEN_FLAT_SCRATCH, M0, Mode, Sgpr, Wave};

#[derive(Debug, Clone, Copy)]
pub enum RegisterAccess {
    Get {
        field: Field,
        target: Sgpr,
    },
    Set {
        field: Field,
        source: Scalar,
    },
    /// `m0` holds an offset for VGPR numbers in bits 0 to 7, and the operands that it applies to in
    /// bits 12 to 15. This sets either, or both.
    SetIndexing {
        offset: Option<Scalar>,
        operands: Option<u32>,
        turns_on: bool,
    },
    /// That bit of the word says whether vector instructions are to be skipped.
    SetSkipping {
        word: Scalar,
        bit: Scalar,
    },
}

#[derive(Debug, Clone, Copy)]
pub struct Field {
    pub register: HardwareRegister,
    /// The bits of the register that belong to the field. There is at least one.
    pub mask: u32,
}

#[derive(Debug, Clone, Copy)]
pub enum HardwareRegister {
    Mode,
    /// Bits 48 to 63 of both apertures.
    MemoryBases,
    FlatScratch {
        word: u8,
    },
    /// It reads as zero and ignores writes. Most such registers say which compute unit and so on
    /// the wave is in, and there is only one of each here.
    Zero,
    Cycles {
        word: u8,
    },
}

impl RegisterAccess {
    /// Gives the bits of `MODE` in `mask` a value.
    pub fn set_mode(mask: u32, value: u32) -> Self {
        let field = Field { register: HardwareRegister::Mode, mask };
        Self::Set { field, source: Scalar::Constant(value.into()) }
    }

    pub fn run(&self, wave: &mut Wave, unit: &ComputeUnit) {
        match *self {
            Self::Get { field: Field { register, mask }, target } => {
                wave.set_sgpr(target, (register.read(wave, unit) & mask) >> mask.trailing_zeros());
            }
            Self::Set { field: Field { register, mask }, source } => {
                let new = source.word(wave, unit) << mask.trailing_zeros();
                register.write(wave, merge(register.read(wave, unit), mask, new));
            }
            Self::SetIndexing { offset, operands, turns_on } => {
                let m0 = wave.sgpr(M0);
                let m0 = offset.map_or(m0, |offset| merge(m0, 0x00ff, offset.word(wave, unit)));
                wave.set_sgpr(
                    M0,
                    operands.map_or(m0, |operands| merge(m0, 0xf000, operands << 12)),
                );
                wave.mode.0 |= if turns_on { Mode::INDEXING } else { 0 };
            }
            Self::SetSkipping { word, bit } => {
                let skips = word.word(wave, unit).bit(bit.word(wave, unit) % 32);
                wave.mode.0 = merge(wave.mode.0, Mode::SKIPS_VECTORS, if skips { !0 } else { 0 });
            }
        }
    }

    pub fn describe(&self, effects: &mut Effects) {
        match *self {
            Self::Get { field, target } => {
                field.register.state().into_iter().for_each(|it| effects.read(Role::Implicit, it));
                effects.write(Role::Result, Registers::scalar(target, 1));
            }
            Self::Set { field, source } => {
                effects.read_scalar(Role::Source(0), source, 32);
                field.register.state().into_iter().for_each(|it| effects.write(Role::Implicit, it));
            }
            Self::SetIndexing { offset, turns_on, .. } => {
                offset.into_iter().for_each(|it| effects.read_scalar(Role::Source(0), it, 32));
                effects.read(Role::Implicit, Registers::scalar(M0, 1));
                effects.write(Role::Implicit, Registers::scalar(M0, 1));
                if turns_on {
                    effects.write(Role::Implicit, Registers::Mode);
                }
            }
            Self::SetSkipping { word, bit } => {
                effects.read_scalar(Role::Source(0), word, 32);
                effects.read_scalar(Role::Source(1), bit, 32);
                effects.write(Role::Implicit, Registers::Mode);
            }
        }
    }
}

impl HardwareRegister {
    fn read(self, wave: &Wave, unit: &ComputeUnit) -> u32 {
        let apertures = unit.spaces.apertures;
        match self {
            Self::Mode => wave.mode.0,
            Self::MemoryBases => apertures.lds.bits(63, 48) << 16 | apertures.scratch.bits(63, 48),
            Self::FlatScratch { word } => wave.sgpr(HIDDEN_FLAT_SCRATCH + word),
            Self::Zero => 0,
            Self::Cycles { word } => (unit.clock >> (32 * word)) as u32,
        }
    }

    fn write(self, wave: &mut Wave, value: u32) {
        match self {
            Self::Mode => wave.mode = Mode(value),
            Self::FlatScratch { word } => wave.set_sgpr(HIDDEN_FLAT_SCRATCH + word, value),
            Self::MemoryBases | Self::Zero | Self::Cycles { .. } => {}
        }
    }

    /// Where the wave keeps it, if an instruction can change it.
    fn state(self) -> Option<Registers> {
        match self {
            Self::Mode => Some(Registers::Mode),
            Self::FlatScratch { word } => Some(Registers::scalar(HIDDEN_FLAT_SCRATCH + word, 1)),
            Self::MemoryBases | Self::Zero | Self::Cycles { .. } => None,
        }
    }
}

fn merge(old: u32, mask: u32, new: u32) -> u32 {
    old & !mask | new & mask
}
