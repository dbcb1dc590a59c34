//! Branches, calls, barriers and messages.

use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::operand::Scalar;
use crate::vgpu::isa::machine::wave::{M0, Sgpr, Status, Wave};

#[derive(Debug, Clone, Copy)]
pub enum Control {
    End,
    /// From gfx12, arriving and waiting are two instructions.
    Barrier {
        arrives: bool,
        waits: bool,
    },
    /// Wakes the host.
    Interrupt,
    ReadClock {
        target: Sgpr,
        bits: u32,
    },
    /// It is taken if the condition has the given value.
    Branch {
        condition: Scalar,
        taken_if: bool,
        target: u64,
    },
    /// `link` gets the address of the next instruction.
    Jump {
        target: Scalar,
        link: Option<Sgpr>,
    },
}

impl Control {
    #[inline]
    pub fn run(&self, wave: &mut Wave, unit: &mut ComputeUnit) {
        match *self {
            Self::End => wave.status = Status::Ended,
            Self::Barrier { arrives, waits } => {
                wave.arrivals += u64::from(arrives);
                if waits {
                    (wave.status, wave.departures) = (Status::AtBarrier, wave.arrivals);
                }
            }
            Self::Interrupt => (unit.interrupt)(wave.sgpr(M0) as u8),
            Self::ReadClock { target, bits } => wave.set_scalar(target, bits, unit.clock),
            Self::Branch { condition, taken_if, target } => {
                if (condition.word(wave, unit) != 0) == taken_if {
                    wave.pc = target;
                }
            }
            Self::Jump { target, link } => {
                let next = wave.pc;
                wave.pc = target.read(wave, unit.spaces.apertures) & !3;
                if let Some(link) = link {
                    wave.set_sgpr_pair(link, next);
                }
            }
        }
    }

    pub fn describe(&self, effects: &mut Effects) {
        match *self {
            Self::End | Self::Barrier { .. } => {}
            Self::Interrupt => effects.read(Role::Implicit, Registers::scalar(M0, 1)),
            Self::ReadClock { target, bits } => {
                effects.write(Role::Result, Registers::scalar(target, bits as usize / 32));
            }
            Self::Branch { condition, .. } => effects.read_scalar(Role::Implicit, condition, 32),
            Self::Jump { target, link } => {
                effects.read_scalar(Role::Address, target, 64);
                if let Some(link) = link {
                    effects.write(Role::Result, Registers::scalar(link, 2));
                }
            }
        }
    }
}
