//! Seeded choices that stay the same on every machine and with every version of every crate.

/// The SplitMix64 generator.
pub struct Rng(pub u64);

impl Rng {
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.word() as usize % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Bits that are often a small number, a limit of some type, or an everyday float.
    pub fn interesting(&mut self) -> u64 {
        let near = |rng: &mut Self, value: u64| value.wrapping_add(rng.pick(&[0, 0, 1, u64::MAX]));
        let everyday = |rng: &mut Self| (rng.word() as i32) as f64 / rng.pick(&[4e9, 1e7, 1024.0]);
        match self.below(8) {
            0 => (self.below(80) as u64).wrapping_sub(16),
            1 => {
                let power = 1 << self.pick(&[0, 7, 8, 15, 16, 23, 24, 31, 32, 52, 63]);
                near(self, power)
            }
            2 => self.word() >> self.below(64),
            3 => self.pick(&[0x7f80_0000, 0xff80_0000, 0x7ff0 << 48, 0xfff0 << 48, 0x7f7f_ffff, 0]),
            4 => self.word(),
            _ => {
                everyday(self).to_bits() & !0xffff_ffff
                    | u64::from((everyday(self) as f32).to_bits())
            }
        }
    }
}
