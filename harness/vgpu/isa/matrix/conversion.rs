//! Scaled and stochastic conversions, of one element in each lane or of many.

use super::element::Element;
use super::operand::{Operand, Place};
use crate::vgpu::isa::bits::ones;
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::spaces::Apertures;
use crate::vgpu::isa::machine::wave::Wave;
use crate::vgpu::isa::operation::next_random;
use crate::vgpu::isa::operation::small_float::Format;

#[derive(Debug, Clone)]
pub struct Conversion {
    pub count: usize,
    /// The elements come from these in turn.
    pub sources: Vec<Operand>,
    /// The random bits for the first element. Each further one takes the next in their sequence.
    pub seed: Option<Operand>,
    /// What a small float is multiplied by to give the number that it stands for.
    pub scale: Option<Operand>,
    pub target: Operand,
}

impl Conversion {
    pub fn run(&self, wave: &mut Wave, apertures: Apertures) {
        let read = |operand: &Operand, slots| {
            let mut values = Vec::new();
            operand.read(wave, apertures, slots, &mut values);
            values
        };
        let sources: Vec<_> = self.sources.iter().map(|it| read(it, self.slots())).collect();
        let [seeds, scales] = [self.seed, self.scale].map(|operand| Some(read(&operand?, 1)));
        let narrows = matches!(self.target.element, Element::Small(_));
        for lane in wave.active_lanes() {
            let scale = scales.as_ref().map_or(1.0, |scales| scales[lane]);
            let mut random = seeds.as_ref().map(|seeds| seeds[lane] as i32 as u32);
            for slot in 0..self.count {
                let value = sources[slot % sources.len()][slot / sources.len() * wave.lanes + lane];
                let value = if narrows { value / scale } else { value * scale };
                self.store(wave, lane, slot, self.bits_of(wave, value, random));
                random = random.map(next_random);
            }
        }
    }

    pub fn describe(&self, effects: &mut Effects) {
        let sources = self.sources.iter().map(|source| (source, self.slots()));
        let others = self.seed.iter().chain(&self.scale).map(|operand| (operand, 1));
        for (number, (operand, slots)) in sources.chain(others).enumerate() {
            operand.describe_read(effects, Role::Source(number), slots);
        }
        effects.read_exec();
        effects.read(Role::Implicit, Registers::Mode);
        self.target.describe_write(effects, self.count);
    }

    fn slots(&self) -> usize {
        self.count / self.sources.len()
    }

    fn bits_of(&self, wave: &Wave, value: f64, random: Option<u32>) -> u32 {
        let (format, clamps) = match self.target.element {
            Element::Small(format) => (format, wave.mode.clamps_overflow()),
            Element::F16 => (Format::F16, wave.mode.clamps_overflow()),
            Element::Bf16 => (Format::BF16, false),
            _ => return (value as f32).to_bits(),
        };
        match random {
            Some(random) => format.stochastic_bits_of(value, clamps, random),
            None => format.bits_of(value, clamps),
        }
    }

    /// The registers keep their other bits.
    fn store(&self, wave: &mut Wave, lane: usize, slot: usize, bits: u32) {
        let Place::Registers(first) = self.target.place else { return };
        let at = self.target.first_bit + slot * self.target.stride;
        let mask = ones(self.target.element.bits() as u32) << (at % 32);
        let low = first + at / 32;
        let pair = wave.lane_pair(low, lane) & !mask | u64::from(bits) << (at % 32);
        wave.set_lane(low, lane, pair as u32);
        if mask >> 32 != 0 {
            wave.set_lane(low + 1, lane, (pair >> 32) as u32);
        }
    }
}
