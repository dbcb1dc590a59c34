//! One matrix of an instruction: where it is, and how its modifiers change it.

use super::element::Element;
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::operand::Scalar;
use crate::vgpu::isa::machine::spaces::Apertures;
use crate::vgpu::isa::machine::wave::{Vgpr, Wave};
use crate::vgpu::isa::simd;

#[derive(Debug, Clone, Copy)]
pub enum Place {
    Registers(Vgpr),
    Scalar(Scalar),
}

#[derive(Debug, Clone, Copy)]
pub struct Operand {
    pub place: Place,
    pub element: Element,
    /// The bit at which slot 0 starts.
    pub first_bit: usize,
    /// The bits from one slot to the next. With none, every slot has the same value.
    pub stride: usize,
    pub abs: bool,
    /// Whether the even slots are negated, and whether the odd ones are.
    pub negated: [bool; 2],
    /// The group of 16 lanes that each group takes its values from.
    pub lane_groups: [usize; 4],
}

impl Operand {
    pub const OWN_LANES: [usize; 4] = [0, 1, 2, 3];

    pub fn new(place: Place, element: Element) -> Self {
        Self {
            place,
            element,
            first_bit: 0,
            stride: element.bits(),
            abs: false,
            negated: [false; 2],
            lane_groups: Self::OWN_LANES,
        }
    }

    pub fn describe_read(&self, effects: &mut Effects, role: Role, slots: usize) {
        match self.place {
            Place::Registers(first) => effects.read(role, self.registers(first, slots)),
            Place::Scalar(scalar) => effects.read_scalar(role, scalar, 32),
        }
    }

    pub fn describe_write(&self, effects: &mut Effects, slots: usize) {
        if let Place::Registers(first) = self.place {
            effects.write(Role::Result, self.registers(first, slots));
        }
    }

    fn registers(&self, first: Vgpr, slots: usize) -> Registers {
        Registers::vector(first, (slots * self.stride).div_ceil(32))
    }

    /// Fills `values` with slot after slot, each with a value for every lane.
    #[inline(never)]
    pub fn read(&self, wave: &Wave, apertures: Apertures, slots: usize, values: &mut Vec<f64>) {
        values.resize(slots * wave.lanes, 0.0);
        simd::widest(
            #[inline(always)]
            || self.widen(wave, apertures, values),
        );
    }

    #[inline(always)]
    fn widen(&self, wave: &Wave, apertures: Apertures, values: &mut [f64]) {
        for (slot, lanes) in values.chunks_exact_mut(wave.lanes).enumerate() {
            let bit = self.first_bit + slot * self.stride;
            let constant: [[u32; 64]; 2];
            let words = match self.place {
                Place::Registers(first) => {
                    let low = first + bit / 32;
                    [&wave.vgpr(low)[..], &wave.vgpr(low + 1)[..]]
                }
                Place::Scalar(scalar) => {
                    let value = scalar.read(wave, apertures);
                    constant = [[value as u32; _], [(value >> 32) as u32; _]];
                    [&constant[0][..], &constant[1][..]]
                }
            };
            self.element.widen(words, bit as u32 % 32, lanes);
            if self.abs || self.negated[slot % 2] || self.lane_groups != Self::OWN_LANES {
                self.modify(slot, lanes);
            }
        }
    }

    #[inline(never)]
    fn modify(&self, slot: usize, lanes: &mut [f64]) {
        let mut original = [0.0; 64];
        original[..lanes.len()].copy_from_slice(lanes);
        for (lane, value) in lanes.iter_mut().enumerate() {
            let moved = original[16 * self.lane_groups[lane / 16] + lane % 16];
            let unsigned = if self.abs { moved.abs() } else { moved };
            *value = if self.negated[slot % 2] { -unsigned } else { unsigned };
        }
    }

    /// The matrix cores write every lane, whatever `exec` says.
    #[inline(always)]
    pub fn write(&self, wave: &mut Wave, values: &[f64]) {
        let Place::Registers(first) = self.place else { return };
        for (slot, lanes) in values.chunks_exact(wave.lanes).enumerate() {
            for from in (0..self.element.bits()).step_by(32) {
                let bit = self.first_bit + slot * self.stride + from;
                if let Some(register) = wave.vgpr_mut(first + bit / 32) {
                    self.element.narrow(lanes, from as u32, bit as u32 % 32, &mut register[..]);
                }
            }
        }
    }
}
