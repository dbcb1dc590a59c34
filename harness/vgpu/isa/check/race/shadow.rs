//! Records which waves have touched each byte of LDS since the last barrier.

use std::collections::BTreeMap;
use std::mem;

use super::touches;
use super::{Party, Race};
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::bits::ones;
use crate::vgpu::isa::check::direction::Direction;
use crate::vgpu::isa::machine::spaces::Apertures;
use crate::vgpu::isa::machine::wave::{Wave, lanes_in};

const LINE_BYTES: usize = u64::BITS as usize;
/// On gfx12, a wave that has arrived at a barrier may go on before it waits there. What it touches
/// in between belongs to the phases on both sides, so two are open at a time.
const OPEN_PHASES: usize = 2;

/// For each kind of touch, a bit for each byte of a line.
type Masks = [u64; Direction::ALL.len()];

pub struct Shadow {
    lines: Vec<Line>,
    /// What each wave has touched of each line, where [`Line::waves`] has its bit.
    by_wave: Vec<Masks>,
    /// Counts the workgroups, so that nothing has to be cleared between them.
    workgroup: u64,
    /// The first and the latest race of each instruction. One of them may be harmless by chance.
    races: BTreeMap<u64, [Race; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Line {
    /// The workgroup and the phase that the other fields are about.
    period: (u64, u64),
    waves: u64,
    by_any: Masks,
    by_several: Masks,
}

impl Shadow {
    pub fn new(lds_bytes: usize, waves: usize) -> Self {
        let lines = OPEN_PHASES * lds_bytes.div_ceil(LINE_BYTES);
        Self {
            lines: vec![Line::default(); lines],
            by_wave: vec![Masks::default(); waves * lines],
            workgroup: 0,
            races: BTreeMap::new(),
        }
    }

    pub fn take_races(&mut self) -> Vec<Race> {
        self.workgroup += 1;
        mem::take(&mut self.races).into_values().flatten().collect()
    }

    pub fn record(&mut self, action: &Action, pc: u64, wave: &Wave, apertures: Apertures) {
        let (mut found, mut previous) = (None, None);
        touches::for_each(action, wave, apertures, &mut |touch| {
            // Rows of a tile often read the same bytes.
            let key = Some((touch.kind, touch.bytes.clone()));
            if mem::replace(&mut previous, key.clone()) == key {
                return;
            }
            let second = Party { wave: wave.id.index, kind: touch.kind };
            let mut start = touch.bytes.start;
            while start < touch.bytes.end {
                let (line, bit) = (start / LINE_BYTES, start % LINE_BYTES);
                let len = (touch.bytes.end - start).min(LINE_BYTES - bit);
                let mut mark = |phase| {
                    let conflicts = self.mark(line, phase, second, ones(len as u32) << bit);
                    if conflicts != 0 {
                        let address = line * LINE_BYTES + conflicts.trailing_zeros() as usize;
                        found.get_or_insert((address as u32, phase, second));
                    }
                };
                mark(wave.arrivals);
                if wave.departures != wave.arrivals {
                    mark(wave.departures);
                }
                start += len;
            }
        });
        if let Some((address, phase, second)) = found
            && let Some(first) = self.other_party(address, phase, second)
        {
            let lane = touches::lane_at(action, wave, apertures, second.kind, address);
            let race = Race { address, phase, first, second, pc, wave: wave.id, lane };
            self.races.entry(pc).or_insert([race; 2])[1] = race;
        }
    }

    /// Returns those of the bytes that another wave has touched in a way that conflicts.
    #[inline(always)]
    fn mark(&mut self, line: usize, phase: u64, party: Party, bytes: u64) -> u64 {
        let (index, count) = (slot(line, phase), self.lines.len());
        // Beyond the end of LDS, writes are dropped.
        let Some(line) = self.lines.get_mut(index) else { return 0 };
        let own = &mut self.by_wave[party.wave as usize * count + index];
        if line.period != (self.workgroup, phase) {
            *line = Line { period: (self.workgroup, phase), ..Line::default() };
        }
        if line.waves & 1 << party.wave == 0 {
            line.waves |= 1 << party.wave;
            *own = Masks::default();
        }
        let mut conflicts = 0;
        for (index, kind) in Direction::ALL.into_iter().enumerate() {
            if party.kind.conflicts_with(kind) {
                conflicts |= line.by_several[index] | line.by_any[index] & !own[index];
            }
        }
        let kind = party.kind as usize;
        line.by_several[kind] |= bytes & line.by_any[kind] & !own[kind];
        line.by_any[kind] |= bytes;
        own[kind] |= bytes;
        conflicts & bytes
    }

    fn other_party(&self, address: u32, phase: u64, second: Party) -> Option<Party> {
        let (line, bit) = (address as usize / LINE_BYTES, address as usize % LINE_BYTES);
        let index = slot(line, phase);
        lanes_in(self.lines[index].waves & !(1 << second.wave)).find_map(|wave| {
            let masks = self.by_wave[wave * self.lines.len() + index];
            let mut kinds = Direction::ALL.into_iter().filter(|it| it.conflicts_with(second.kind));
            let kind = kinds.find(|&kind| masks[kind as usize] >> bit & 1 == 1)?;
            Some(Party { wave: wave as u32, kind })
        })
    }
}

#[inline(always)]
fn slot(line: usize, phase: u64) -> usize {
    OPEN_PHASES * line + phase as usize % OPEN_PHASES
}
