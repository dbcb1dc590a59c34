//! Vector instructions that move values from one lane to another.

use crate::vgpu::isa::bits::{Bits, join};
use crate::vgpu::isa::effects::{Effects, Registers, Role};
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::operand::Place;
use crate::vgpu::isa::machine::wave::{Sgpr, Vgpr, Wave};

#[derive(Debug, Clone, Copy)]
pub enum CrossLane {
    /// With no `lane`, it reads the first active one.
    ReadLane {
        source: Place,
        lane: Option<Place>,
        target: Sgpr,
    },
    WriteLane {
        source: Place,
        lane: Place,
        target: Vgpr,
    },
    PermuteRows(RowPermutation),
    SwapHalves {
        source: Place,
        target: Vgpr,
    },
    /// The target's odd runs of 16 or 32 lanes change places with the source's even ones.
    SwapRuns {
        source: Vgpr,
        target: Vgpr,
        run: usize,
    },
}

/// Each lane picks one of its own row of 16, or of the neighbouring row.
#[derive(Debug, Clone, Copy)]
pub struct RowPermutation {
    pub source: Place,
    pub target: Vgpr,
    pub columns: Columns,
    pub reads_other_row: bool,
    pub fetches_inactive: bool,
    /// Whether a lane that picks an inactive one reads zero. Otherwise it writes nothing.
    pub reads_zero: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Columns {
    /// Two words, with four bits for each lane of a row.
    Packed([Place; 2]),
    PerLane(Place),
}

impl CrossLane {
    pub fn run(&self, wave: &mut Wave, unit: &ComputeUnit) {
        let selected = |lane: Place| lane.word(wave, unit, 0) as usize % wave.lanes;
        match *self {
            Self::ReadLane { source, lane, target } => {
                let lane = lane.map_or_else(|| wave.active_lanes().next().unwrap_or(0), selected);
                wave.set_sgpr(target, source.word(wave, unit, lane));
            }
            Self::WriteLane { source, lane, target } => {
                let lane = selected(lane);
                wave.set_lane(target, lane, source.word(wave, unit, lane));
            }
            Self::PermuteRows(rows) => {
                gather(wave, rows.target, |wave, lane| rows.value(wave, unit, lane));
            }
            Self::SwapHalves { source, target } => gather(wave, target, |wave, lane| {
                (wave.lanes == 64).then(|| source.word(wave, unit, lane ^ 32))
            }),
            Self::SwapRuns { source, target, run } => {
                let (old_source, old_target) = (*wave.vgpr(source), *wave.vgpr(target));
                for lane in wave.active_lanes() {
                    let (to, from) =
                        if lane & run == 0 { (source, &old_target) } else { (target, &old_source) };
                    wave.set_lane(to, lane, from[lane ^ run]);
                }
            }
        }
    }

    pub fn describe(&self, effects: &mut Effects) {
        let vector = |index| Registers::vector(index, 1);
        let (source, selectors, target): (_, &[Place], _) = match self {
            Self::ReadLane { source, lane, target } => {
                (*source, lane.as_slice(), Registers::scalar(*target, 1))
            }
            Self::WriteLane { source, lane, target } => (*source, &[*lane], vector(*target)),
            Self::PermuteRows(RowPermutation { source, target, columns, .. }) => match columns {
                Columns::Packed(words) => (*source, words, vector(*target)),
                Columns::PerLane(column) => (*source, &[*column], vector(*target)),
            },
            Self::SwapHalves { source, target } => (*source, &[], vector(*target)),
            Self::SwapRuns { source, target, .. } => {
                effects.read(Role::Source(1), vector(*target));
                effects.write(Role::Result, vector(*source));
                (Place::Vector(*source), &[], vector(*target))
            }
        };
        if !matches!(self, Self::ReadLane { lane: Some(_), .. } | Self::WriteLane { .. }) {
            effects.read_exec();
        }
        effects.read_place(Role::Source(0), source);
        selectors.iter().for_each(|&selector| effects.read_place(Role::Lane, selector));
        effects.write(Role::Result, target);
    }
}

impl RowPermutation {
    fn value(&self, wave: &Wave, unit: &ComputeUnit, lane: usize) -> Option<u32> {
        let word = |place: Place| place.word(wave, unit, lane);
        let column = match self.columns {
            Columns::Packed([low, high]) => join(word(low), word(high)) >> (4 * (lane % 16)),
            Columns::PerLane(column) => word(column).into(),
        };
        let row = lane & !15 ^ if self.reads_other_row { 16 } else { 0 };
        let from = row + column as usize % 16;
        match self.fetches_inactive || wave.exec().bit(from as u32) {
            true => Some(self.source.word(wave, unit, from)),
            false => self.reads_zero.then_some(0),
        }
    }
}

/// Gives each active lane of `target` a new value, if `value` has one, after reading them all.
pub fn gather(wave: &mut Wave, target: Vgpr, value: impl Fn(&Wave, usize) -> Option<u32>) {
    let mut values = *wave.vgpr(target);
    for lane in wave.active_lanes() {
        values[lane] = value(wave, lane).unwrap_or(values[lane]);
    }
    if let Some(register) = wave.vgpr_mut(target) {
        *register = values;
    }
}
