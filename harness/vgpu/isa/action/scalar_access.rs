//! Scalar loads, stores and atomics.

use super::resource::Resource;
use super::transfer::Width;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::chip::Generation;
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::operand::Scalar;
use crate::vgpu::isa::machine::spaces::Location;
use crate::vgpu::isa::machine::wave::{Sgpr, Wave};
use crate::vgpu::isa::operation::atomic::Atomic;

#[derive(Debug, Clone, Copy)]
pub struct ScalarAccess {
    pub address: ScalarAddress,
    pub transfer: ScalarTransfer,
    /// The first of the registers that are loaded or stored.
    pub data: Sgpr,
}

#[derive(Debug, Clone, Copy)]
pub enum ScalarTransfer {
    Load(Width),
    Store(Width),
    Atomic { atomic: Atomic, returns: bool },
}

#[derive(Debug, Clone, Copy)]
pub struct ScalarAddress {
    pub generation: Generation,
    /// Whether `base` holds a buffer resource, and not a pointer.
    pub is_buffer: bool,
    pub base: Sgpr,
    pub immediate: i64,
    pub register: Scalar,
    /// The bytes that one unit of `register` stands for.
    pub scale: u32,
}

impl ScalarAccess {
    pub fn run(&self, wave: &mut Wave, unit: &mut ComputeUnit) -> Result<(), Halt> {
        let Self { address, transfer, data } = *self;
        match transfer {
            ScalarTransfer::Load(width) => {
                let piece = width.bytes.min(4);
                // The target may be the registers that hold the address.
                let locate = address.pieces(wave, unit, piece);
                for index in 0..width.bytes.div_ceil(4) {
                    let mut bytes = [0; 4];
                    unit.spaces.read(locate(index), &mut bytes[..piece])?;
                    let value = if piece == 4 {
                        u32::from_le_bytes(bytes)
                    } else {
                        width.extend(0, &bytes)
                    };
                    wave.set_sgpr(data + index as Sgpr, value);
                }
            }
            ScalarTransfer::Store(width) => {
                let locate = address.pieces(wave, unit, 4);
                for index in 0..width.bytes / 4 {
                    let word = wave.sgpr(data + index as Sgpr);
                    unit.spaces.write(locate(index), &word.to_le_bytes())?;
                }
            }
            ScalarTransfer::Atomic { atomic, returns } => {
                let location = address.pieces(wave, unit, 4)(0);
                let operands = [data, data + atomic.bytes() as Sgpr / 4];
                let old =
                    unit.spaces.update(location, atomic, operands.map(|it| wave.sgpr_pair(it)))?;
                if returns {
                    wave.set_scalar(data, 8 * atomic.bytes() as u32, old);
                }
            }
        }
        Ok(())
    }

    pub fn describe(&self, effects: &mut Effects) {
        let ScalarAddress { is_buffer, base, register, .. } = self.address;
        effects.read(Role::Address, Registers::scalar(base, if is_buffer { 4 } else { 2 }));
        effects.read_scalar(Role::Address, register, 32);
        let data = |bytes: usize| Registers::scalar(self.data, bytes.div_ceil(4));
        match self.transfer {
            ScalarTransfer::Load(width) => effects.write(Role::Result, data(width.bytes)),
            ScalarTransfer::Store(width) => effects.read(Role::Data, data(width.bytes)),
            ScalarTransfer::Atomic { atomic, returns } => {
                effects.read(Role::Data, data(atomic.operands() * atomic.bytes()));
                if returns {
                    effects.write(Role::Result, data(atomic.bytes()));
                }
            }
        }
    }
}

impl ScalarAddress {
    /// Reads the registers, and gives the place of each piece of `bytes` bytes by its number.
    fn pieces(
        self,
        wave: &Wave,
        unit: &ComputeUnit,
        bytes: usize,
    ) -> impl Fn(usize) -> Location + use<> {
        let start =
            self.immediate + i64::from(self.register.word(wave, unit)) * i64::from(self.scale);
        let buffer = self.is_buffer.then(|| Resource::at(self.generation, wave, self.base));
        let base = buffer.map_or(wave.sgpr_pair(self.base), Resource::base);
        move |index| {
            let offset = (start + (bytes * index) as i64) as u64;
            match buffer {
                Some(buffer) if offset >= buffer.bytes() => Location::NOWHERE,
                // The hardware ignores the bits that would make the address misaligned.
                _ => Location::Global(base.wrapping_add(offset) & !(bytes as u64 - 1)),
            }
        }
    }
}
