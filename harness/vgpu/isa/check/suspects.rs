//! Decides which races and reads outside a buffer are worth a replay, and reports them.

use std::collections::BTreeMap;

use super::race::LdsWatch;
use super::replay::{Original, Replay};
use super::{Reporter, Severity, Violation};
use crate::amdgpu::messages::checks::Check;
use crate::vgpu::isa::machine::ComputeUnit;
use crate::vgpu::isa::machine::spaces::WorkgroupMemory;

/// A place that was harmless may do harm in another workgroup. It gets this many attempts, and more
/// only while they cost little.
const SURE_ATTEMPTS: usize = 3;
/// The instructions that a dispatch may spend on replays, however short it is.
const FREE_INSTRUCTIONS: u64 = 1 << 22;

/// What one thread knows of the places that its workgroups have shown.
#[derive(Default)]
pub struct Suspects {
    places: BTreeMap<(Check, u64), Suspect>,
    /// The instructions that replays have taken.
    cost: u64,
}

#[derive(Default)]
struct Suspect {
    attempts: usize,
    is_wrong: bool,
    /// It is held back, since a later workgroup may show that the place is wrong.
    warning: Option<Violation>,
}

impl Suspects {
    /// A write outside the buffers is always wrong, so it need not wait for the workgroup's end.
    pub fn report_writes(local: &mut WorkgroupMemory, unit: &mut ComputeUnit) {
        for (_, overrun) in local.overruns.extract_if(.., |_, overrun| overrun.is_write) {
            unit.reporter.report(overrun.of_write(unit.spaces.memory));
        }
    }

    /// Call this when the workgroup has ended or faulted.
    pub fn judge(
        &mut self,
        original: Original,
        local: &mut WorkgroupMemory,
        unit: &mut ComputeUnit,
    ) {
        let (mut replay, memory) = (Replay::new(original), original.memory);
        for race in local.watch.as_deref_mut().map(LdsWatch::take_races).unwrap_or_default() {
            let judge = |replay: &mut Replay, attempt| race.judge(replay, attempt);
            self.consider((Check::DataRace, race.pc), &mut replay, unit, judge, || race.unjudged());
        }
        while let Some((pc, read)) = local.overruns.pop_first() {
            let judge = |replay: &mut Replay, _| Some(read.judge_read(replay, memory));
            let unjudged = || read.unjudged(memory);
            self.consider((Check::OutOfBounds, pc), &mut replay, unit, judge, unjudged);
        }
        self.cost += replay.cost;
    }

    pub fn report_warnings(self, reporter: &mut Reporter) {
        let harmless = self.places.into_values().filter(|suspect| !suspect.is_wrong);
        harmless.filter_map(|suspect| suspect.warning).for_each(|it| reporter.report(it));
    }

    fn consider(
        &mut self,
        place: (Check, u64),
        replay: &mut Replay,
        unit: &mut ComputeUnit,
        judge: impl FnOnce(&mut Replay, usize) -> Option<Violation>,
        unjudged: impl FnOnce() -> Violation,
    ) {
        let suspect = self.places.entry(place).or_default();
        let allowance = match suspect.attempts {
            _ if suspect.is_wrong => return,
            ..SURE_ATTEMPTS => FREE_INSTRUCTIONS + unit.clock,
            _ => unit.clock / 8,
        };
        if self.cost + replay.cost < allowance {
            match judge(replay, suspect.attempts) {
                Some(error) if error.severity == Severity::Error => {
                    suspect.is_wrong = true;
                    unit.reporter.report(error);
                }
                warning => suspect.warning = suspect.warning.take().or(warning),
            }
            suspect.attempts += 1;
        } else if suspect.attempts == 0 {
            suspect.warning.get_or_insert_with(unjudged);
        }
    }
}
