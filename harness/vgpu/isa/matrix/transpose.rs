//! Loads that transpose: each lane reads some neighbouring elements, and the lanes then exchange
//! them, so that each ends with one element from each of several others.

use std::array;

use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::access::Access;
use crate::vgpu::isa::bits::ones;
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::wave::{EXEC, Register, Vgpr, Wave};

#[derive(Debug, Clone, Copy)]
pub struct Transpose {
    /// The ordinary load that reads the same bytes.
    pub load: &'static str,
    element_bits: usize,
    /// The lanes whose numbers differ only in these bits give their elements to the same lanes.
    gathered_bits: usize,
    /// Whether only 32 lanes load in a wave64, whose upper lanes then take half of the elements.
    is_for_32_lanes: bool,
}

const TRANSPOSES: [(&str, Transpose); 14] = [
    ("ds_read_b64_tr_b16", Transpose::new("load_b64", 16, 0b1100)),
    ("ds_read_b64_tr_b8", Transpose::new("load_b64", 8, 0b1110)),
    ("ds_read_b96_tr_b6", Transpose::new("load_b96", 6, 0b1111)),
    ("ds_read_b64_tr_b4", Transpose::new("load_b64", 4, 0b1111)),
    ("global_load_tr_b128", Transpose::new("load_b128", 16, 0b111).for_32_lanes()),
    ("global_load_tr_b64", Transpose::new("load_b64", 8, 0b111).for_32_lanes()),
    ("global_load_tr16_b128", Transpose::new("load_b128", 16, 0b111)),
    ("global_load_tr8_b64", Transpose::new("load_b64", 8, 0b111)),
    ("global_load_tr6_b96", Transpose::new("load_b96", 6, 0b11011)),
    ("global_load_tr4_b64", Transpose::new("load_b64", 4, 0b10111)),
    ("ds_load_tr16_b128", Transpose::new("load_b128", 16, 0b111)),
    ("ds_load_tr8_b64", Transpose::new("load_b64", 8, 0b1011)),
    ("ds_load_tr6_b96", Transpose::new("load_b96", 6, 0b11011)),
    ("ds_load_tr4_b64", Transpose::new("load_b64", 4, 0b10111)),
];

#[derive(Debug, Clone, Copy)]
pub struct TransposingLoad {
    pub transpose: Transpose,
    /// The ordinary load, into `target`.
    pub access: Access,
    pub target: Vgpr,
}

impl Transpose {
    pub fn named(mnemonic: &str) -> Option<Self> {
        TRANSPOSES.iter().find(|(name, _)| *name == mnemonic).map(|(_, transpose)| *transpose)
    }

    const fn new(load: &'static str, element_bits: usize, gathered_bits: usize) -> Self {
        Self { load, element_bits, gathered_bits, is_for_32_lanes: false }
    }

    const fn for_32_lanes(self) -> Self {
        Self { is_for_32_lanes: true, ..self }
    }
}

impl TransposingLoad {
    /// Unless no lane is active, every lane takes part.
    pub fn run(&self, wave: &mut Wave, unit: &mut ComputeUnit) -> Result<(), Halt> {
        let exec = wave.exec();
        if exec == 0 {
            return Ok(());
        }
        let Transpose { element_bits, gathered_bits, .. } = self.transpose;
        let (loading, words) = (self.loading_lanes(wave.lanes), self.access.transfer.bytes() / 4);
        let mut results = self.registers(wave);
        wave.set_mask(EXEC, ones(loading as u32));
        let outcome = self.access.run(wave, unit);
        wave.set_mask(EXEC, exec);
        outcome?;

        let loaded = self.registers(wave);
        let rows: [u128; 64] = array::from_fn(|lane| {
            loaded[..words].iter().rev().fold(0, |row, words| row << 32 | u128::from(words[lane]))
        });
        let elements = 1 << gathered_bits.count_ones();
        let kept = elements * loading / wave.lanes;
        let others: [usize; 16] = array::from_fn(|slot| deposit(slot, gathered_bits));
        for lane in 0..wave.lanes {
            let first = deposit(lane % loading / elements, !gathered_bits);
            let column =
                others[lane / loading * kept..][..kept].iter().rev().fold(0, |column, other| {
                    let element = rows[first | other] >> (lane % elements * element_bits);
                    column << element_bits | element & u128::from(ones(element_bits as u32))
                });
            for (word, result) in results[..self.written(wave.lanes)].iter_mut().enumerate() {
                result[lane] = (column >> (32 * word)) as u32;
            }
        }
        for (index, result) in (self.target..).zip(&results[..words]) {
            if let Some(register) = wave.vgpr_mut(index) {
                *register = *result;
            }
        }
        Ok(())
    }

    pub fn describe(&self, effects: &mut Effects) {
        effects.read_exec();
        self.access.address.describe(effects);
        effects.write(Role::Result, Registers::vector(self.target, self.written(effects.lanes)));
    }

    pub fn loading_lanes(&self, lanes: usize) -> usize {
        if self.transpose.is_for_32_lanes { 32 } else { lanes }
    }

    /// How many registers get a result.
    fn written(&self, lanes: usize) -> usize {
        self.access.transfer.bytes() / 4 * self.loading_lanes(lanes) / lanes
    }

    fn registers(&self, wave: &Wave) -> [Register; 4] {
        array::from_fn(|index| *wave.vgpr(self.target + index))
    }
}

/// Spreads the bits of `value`, lowest first, over those that are set in `mask`.
fn deposit(mut value: usize, mut mask: usize) -> usize {
    let mut result = 0;
    while value != 0 && mask != 0 {
        result |= (value & 1) << mask.trailing_zeros();
        (value, mask) = (value >> 1, mask & (mask - 1));
    }
    result
}
