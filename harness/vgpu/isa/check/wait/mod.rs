//! `missing-wait`: a register or a place in LDS is used before an access to it is sure to be done.
//!
//! The interpreter completes every access at once. This check keeps the account that a GPU's
//! counters would: an access is outstanding until a wait proves that it is not.
//!
//! `checkpoint` prepares a block when it is decoded. `queue` has the rules on order, `loads` follows
//! the registers that loads will write, and `lds` the bytes that outstanding accesses touch.

mod checkpoint;
mod lds;
mod loads;
mod queue;

pub use checkpoint::{Checkpoint, Planner};
use checkpoint::{Event, Request};
use lds::{LdsAccess, LdsAccesses};
use loads::Loads;
use queue::{Counts, Queue};

use super::{Kind, Reporter, Severity, Violation, WaveId};
use crate::amdgpu::messages::checks::Check;
use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::spaces::Apertures;
use crate::vgpu::isa::machine::wave::Wave;

/// The accesses that the waves of one workgroup have issued, and not yet waited for.
pub struct Outstanding {
    chip: Chip,
    waves: Vec<(Counts, Loads)>,
    lds: LdsAccesses,
}

impl Outstanding {
    pub fn new(chip: Chip, waves: usize) -> Self {
        let wave = |_| (Counts::new(chip), Loads::default());
        Self { chip, waves: (0..waves).map(wave).collect(), lds: LdsAccesses::new(waves) }
    }

    /// For a new workgroup.
    pub fn clear(&mut self) {
        self.waves.iter_mut().for_each(|(_, loads)| loads.clear());
        self.lds.clear();
    }

    /// Call it before the last of the checkpoint's instructions runs.
    #[inline]
    pub fn pass(&mut self, checkpoint: &Checkpoint, wave: &Wave, unit: &mut ComputeUnit) {
        let index = wave.id.index as usize;
        let alarm = &mut Alarm { chip: self.chip, wave: wave.id, reporter: &mut unit.reporter };
        let (counts, loads) = &mut self.waves[index];
        if loads.may_concern(&checkpoint.registers) {
            checkpoint.operands.iter().for_each(|it| loads.check(it, wave.exec(), alarm));
        }
        match &checkpoint.event {
            None => {}
            Some(Event::Issue(request)) => self.issue(request, wave, unit.spaces.apertures, alarm),
            Some(Event::Wait(limits)) => {
                limits.iter().for_each(|&(queue, limit)| counts.wait(queue, limit));
                loads.retire(counts);
                self.lds.retire(index, counts);
            }
            &Some(Event::Barrier { pc }) => self.lds.enter_barrier(wave, pc),
            Some(Event::End) => loads.end(alarm),
        }
    }

    fn issue(&mut self, request: &Request, wave: &Wave, apertures: Apertures, alarm: &mut Alarm) {
        let index = wave.id.index as usize;
        let (counts, loads) = &mut self.waves[index];
        for (queue, lanes) in request.lanes_by_queue(self.chip, wave, apertures) {
            let ticket = counts.issue(queue);
            if counts.is_full(queue) {
                loads.retire(counts);
                self.lds.retire(index, counts);
            }
            if let Some(result) = &request.result {
                loads.add(result, ticket, lanes, alarm);
            }
            if lanes != 0 && (queue == Queue::Lds || !request.is_flat()) {
                for operand in &request.lds {
                    if !self.lds.concern(operand, queue, wave) {
                        continue;
                    }
                    let access =
                        LdsAccess::new(request.pc, ticket, operand, lanes, wave, apertures);
                    self.lds.add(access, wave, alarm);
                }
            }
        }
    }
}

/// Reports for the wave that is running.
struct Alarm<'a, 'b> {
    chip: Chip,
    wave: WaveId,
    reporter: &'a mut Reporter<'b>,
}

/// An instruction, and the access that it should have waited for.
#[derive(Debug, Clone, Copy)]
struct Conflict {
    pc: u64,
    access_pc: u64,
    /// `None` where a scalar register is concerned.
    lane: Option<u32>,
}

impl Alarm<'_, '_> {
    fn raise(&mut self, severity: Severity, conflict: Conflict, message: String) {
        self.raise_for(self.wave, severity, conflict, message);
    }

    fn raise_for(&mut self, wave: WaveId, severity: Severity, conflict: Conflict, message: String) {
        let Conflict { pc, access_pc, lane } = conflict;
        let (kind, other_pc) = (Kind::Check(Check::MissingWait), Some(access_pc));
        self.reporter.report(Violation { kind, severity, pc, other_pc, wave, lane, message });
    }
}
