//! Random instructions and waves, for tests that compare two ways of running an instruction.

use super::Memory;
use super::action::Action;
use super::chip::Chip;
use super::decode::decode;
use super::encoding::{Instruction, Parser};
use super::machine::ComputeUnit;
use super::machine::spaces::{AddressSpaces, Apertures};
use super::machine::wave::{DISCARD, EXEC, Mode, Sgpr, Wave};

pub const APERTURES: Apertures = Apertures { lds: 1 << 48, scratch: 2 << 48 };
/// Fewer than an instruction can name, so that some are beyond the allocation.
pub const VGPRS: usize = 240;

/// Where arithmetic has its edges, as integers and as floats of each width.
#[rustfmt::skip]
const EDGES: [u32; 20] = [
    0, 1, 31, 32, 0xffff, 0x8000, 0x7c00, 0x7bff, 0x3c00, 0x0400, 0x0080_0000, 0x007f_ffff,
    0x3f80_0000, 0x4f00_0000, 0x7f80_0000, 0x7f7f_ffff, 0x7ff0_0000, 0x7fff_ffff, 0x0908_0b0a, 0x0c0d_0407,
];

pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (self.0 >> 32) as u32
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.word() as usize % choices.len()]
    }

    /// An edge case more often than not.
    pub fn value(&mut self) -> u32 {
        let (edge, any) = (self.pick(&EDGES), self.word());
        self.pick(&[edge, edge, !edge, edge ^ 1 << 31, edge << 16, any, any, any & 0xc3ff_c3ff])
    }

    pub fn wave(&mut self, lanes: usize, mode: Mode) -> Wave {
        let mut wave = Wave::new(lanes, VGPRS, VGPRS / 2);
        wave.restart(0, mode);
        (0..=Sgpr::MAX).for_each(|index| wave.set_sgpr(index, self.value()));
        for index in 0..VGPRS {
            (0..lanes).for_each(|lane| wave.set_lane(index, lane, self.value()));
        }
        wave
    }

    /// Sets `exec` and SCC anew.
    pub fn stir(&mut self, wave: &mut Wave) {
        let some = u64::from(self.word()) << 32 | u64::from(self.word());
        wave.set_sgpr_pair(EXEC, self.pick(&[u64::MAX, some, some | 0xffff_0000]));
        wave.scc = self.pick(&[false, true]);
    }

    /// What `tries` random encodings decode to. `tops` has their possible first bytes.
    pub fn instructions(
        &mut self,
        chip: Chip,
        tops: &[u32],
        tries: usize,
    ) -> Vec<(Instruction, Action)> {
        const SDWA: u32 = 249;
        let parser = Parser::new(chip);
        let attempt = |_| {
            let [a, b, c, d] = [(); 4].map(|()| self.word());
            // Few bits mean few modifiers, and registers that are likelier to be the same.
            let low = self.pick(&[a, a & b, a & b & c, a & !0x1ff | SDWA]) & 0xffff;
            let first = self.pick(tops) << 24 | self.word() & 0xff_0000 | low;
            let words =
                [first, self.pick(&[d, d & c, d & 0x07ff_ffff, d & 0x040c_0e07]), self.value(), 0];
            let instruction = parser.parse(0, |at| Ok(words[at as usize / 4 % 4])).ok()?;
            Some((instruction, decode(&instruction).ok()?))
        };
        (0..tries).filter_map(attempt).collect()
    }
}

/// The first bytes of the scalar and the vector arithmetic of a chip.
pub fn arithmetic(chip: Chip) -> Vec<u32> {
    let long: &[u32] = if chip.is_rdna() {
        &[0xd4, 0xd5, 0xd6, 0xd7, 0xc9, 0xca, 0xcc, 0xcf]
    } else {
        &[0xd0, 0xd1, 0xd2, 0xd3]
    };
    let short = (0..0x80).chain([0x7e; 30]).chain(0x80..0xc0).chain([0xbe; 30]);
    short.chain(long.repeat(400 / long.len())).collect()
}

pub fn unit(memory: &dyn Memory) -> ComputeUnit<'_> {
    let reporter = super::check::Reporter::new(Default::default(), &|_| ());
    ComputeUnit::new(AddressSpaces::new(memory, APERTURES), &|_| (), reporter)
}

/// All that an instruction can change of a wave, apart from its vector registers.
pub fn scalar_state(wave: &Wave) -> (Vec<u32>, bool, Mode, u64) {
    ((0..DISCARD).map(|index| wave.sgpr(index)).collect(), wave.scc, wave.mode, wave.pc)
}
