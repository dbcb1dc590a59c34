//! Data-parallel primitives: an instruction's first source comes from another lane.

use std::array;

use crate::vgpu::isa::bits::Bits;
use crate::vgpu::isa::operation::MAX_LANES;

const ROW: usize = 16;

#[derive(Debug, Clone)]
pub struct Dpp {
    /// The lane that each lane reads, where the pattern gives it one.
    from: [Option<u8>; MAX_LANES],
    /// The lanes that the row and bank masks let write.
    enabled: u64,
    /// Whether a lane without a source reads zero. Otherwise it writes nothing.
    reads_zero: bool,
    fetches_inactive: bool,
}

impl Dpp {
    /// `None` for a reserved pattern.
    pub fn dpp16(word: u32) -> Option<Self> {
        let control = word.bits(16, 8) as usize;
        let mut from = [None; MAX_LANES];
        for (lane, source) in from.iter_mut().enumerate() {
            *source = source_lane(control, lane)?.map(|source| source as u8);
        }
        let writes = |lane: &u32| word.bit(28 + lane / 16) && word.bit(24 + lane % 16 / 4);
        let enabled = (0..64).filter(writes).map(|lane| 1 << lane).sum();
        Some(Self { from, enabled, reads_zero: word.bit(19), fetches_inactive: word.bit(18) })
    }

    pub fn dpp8(word: u32, fetches_inactive: bool) -> Self {
        let from =
            array::from_fn(|lane| Some(lane as u8 & !7 | (word >> (8 + lane % 8 * 3)) as u8 & 7));
        Self { from, enabled: u64::MAX, reads_zero: true, fetches_inactive }
    }

    /// Moves the values, and returns the lanes that are to write a result.
    pub fn permute<T: Copy + Default>(&self, exec: u64, lanes: &mut [T; MAX_LANES]) -> u64 {
        let (before, mut enabled) = (*lanes, exec & self.enabled);
        for (lane, from) in self.from.iter().enumerate() {
            let from = from.filter(|&from| self.fetches_inactive || exec >> from & 1 == 1);
            lanes[lane] = from.map_or_else(T::default, |from| before[usize::from(from)]);
            if from.is_none() && !self.reads_zero {
                enabled &= !(1 << lane);
            }
        }
        enabled
    }
}

/// The outer `None` is a reserved control, and the inner one a lane beyond the pattern's edge.
fn source_lane(control: usize, lane: usize) -> Option<Option<usize>> {
    let (row, column, n) = (lane - lane % ROW, lane % ROW, control % ROW);
    Some(match control {
        0x000..=0x0ff => Some(within_quad(control, lane)),
        0x101..=0x10f => (column + n < ROW).then_some(lane + n),
        0x111..=0x11f => column.checked_sub(n).map(|column| row + column),
        0x121..=0x12f => Some(row + (column + ROW - n) % ROW),
        0x130 => (lane + 1 < MAX_LANES).then_some(lane + 1),
        0x134 => Some((lane + 1) % MAX_LANES),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + MAX_LANES - 1) % MAX_LANES),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row + n),
        0x160..=0x16f => Some(lane ^ n),
        _ => return None,
    })
}

/// `selectors` has two bits for each of the four lanes of a quad.
pub fn within_quad(selectors: usize, lane: usize) -> usize {
    lane & !3 | selectors >> (2 * (lane % 4)) & 3
}
