//! Moves with `m0` added to the number of their source, their target or both.

use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::operand::{Place, Scalar};
use crate::vgpu::isa::machine::wave::{M0, Sgpr, Vgpr, Wave};

#[derive(Debug, Clone, Copy)]
pub struct RelativeMove {
    pub operands: Operands,
    pub moves_source: bool,
    pub moves_target: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Operands {
    Scalar { source: Scalar, target: Sgpr, bits: u32 },
    Vector { source: Place, target: Vgpr },
}

impl RelativeMove {
    pub fn run(&self, wave: &mut Wave, unit: &ComputeUnit) {
        let [from, to] = [self.moves_source, self.moves_target]
            .map(|moves| if moves { wave.sgpr(M0).bits(9, 0) as usize } else { 0 });
        match self.operands {
            Operands::Scalar { mut source, target, bits } => {
                if let Scalar::Register(index) = &mut source {
                    *index = index.wrapping_add(from as Sgpr);
                }
                let value = source.read(wave, unit.spaces.apertures);
                wave.set_scalar(target.wrapping_add(to as Sgpr), bits, value);
            }
            Operands::Vector { mut source, target } => {
                if let Place::Vector(index) = &mut source {
                    *index += from;
                }
                for lane in wave.active_lanes() {
                    wave.set_lane(target + to, lane, source.word(wave, unit, lane));
                }
            }
        }
    }

    pub fn describe(&self, effects: &mut Effects) {
        effects.is_relative = true;
        effects.read(Role::Implicit, Registers::scalar(M0, 1));
        match self.operands {
            Operands::Scalar { source, target, bits } => {
                effects.read_scalar(Role::Source(0), source, bits);
                effects.write(Role::Result, Registers::scalar(target, bits as usize / 32));
            }
            Operands::Vector { source, target } => {
                effects.read_exec();
                effects.read_place(Role::Source(0), source);
                effects.write(Role::Result, Registers::vector(target, 1));
            }
        }
    }
}
