//! `data-race`: two waves of a workgroup touch the same LDS bytes with nothing to order them.
//!
//! `shadow` notices such bytes while the kernel runs, by barriers alone. Waves may also wait for
//! each other through flags and locks, and many races do no harm. So `reorder` replays the workgroup
//! with the two accesses in each order, to find out whether that is possible and what it changes.

mod reorder;
mod shadow;
mod touches;

use reorder::Reordering;
use shadow::Shadow;

use super::WaveId;
use crate::vgpu::isa::Halt;
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::check::direction::Direction;
use crate::vgpu::isa::machine::spaces::AddressSpaces;
use crate::vgpu::isa::machine::wave::Wave;

/// Two accesses to one byte that no barrier separates.
#[derive(Debug, Clone, Copy)]
pub struct Race {
    address: u32,
    /// How many barriers came before both.
    phase: u64,
    first: Party,
    second: Party,
    /// The place of the second access. Only a replay finds that of the first.
    pub pc: u64,
    wave: WaveId,
    lane: Option<u32>,
}

#[derive(Debug, Clone, Copy)]
struct Party {
    wave: u32,
    kind: Direction,
}

/// What looks at a workgroup's accesses to LDS.
pub enum LdsWatch {
    Recording(Shadow),
    Reordering(Reordering),
}

impl LdsWatch {
    pub fn recording(lds_bytes: usize, waves: usize) -> Option<Box<Self>> {
        let can_race = lds_bytes > 0 && waves > 1;
        can_race.then(|| Box::new(Self::Recording(Shadow::new(lds_bytes, waves))))
    }

    /// Ends the record of one workgroup. It can then serve the next.
    pub fn take_races(&mut self) -> Vec<Race> {
        match self {
            Self::Recording(shadow) => shadow.take_races(),
            Self::Reordering(_) => Vec::new(),
        }
    }
}

/// Call this before the action runs. In a replay it may hold the wave, and gives `Cancelled` then.
#[inline(always)]
pub fn watch(action: &Action, wave: &mut Wave, spaces: &mut AddressSpaces) -> Result<(), Halt> {
    let (pc, apertures) = (spaces.accessor.pc, spaces.apertures);
    match spaces.local.watch.as_deref_mut() {
        None => {}
        Some(LdsWatch::Recording(shadow)) => shadow.record(action, pc, wave, apertures),
        Some(LdsWatch::Reordering(reordering)) => {
            return reordering.step(action, pc, wave, apertures, &spaces.local.lds);
        }
    }
    Ok(())
}
