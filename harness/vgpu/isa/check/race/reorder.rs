//! Judges a race by holding the wave that came first, while the others go on as far as they can.
//!
//! A GPU may delay any wave at any time, so each of these orders can happen there.

use super::touches;
use super::{LdsWatch, Party, Race};
use crate::amdgpu::messages::checks::{Check, Checks};
use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::check::direction::Direction;
use crate::vgpu::isa::check::replay::{Outcome, Replay};
use crate::vgpu::isa::check::{Kind, Severity, Violation};
use crate::vgpu::isa::machine::spaces::Apertures;
use crate::vgpu::isa::machine::wave::{Status, Wave};
use crate::vgpu::isa::{Halt, Region};

/// What LDS holds at the start of a replay, by turns. These are large numbers of either sign in every
/// type, so that neither a minimum nor a maximum hides a word that was read too early.
const LDS_FILLERS: [u32; 2] = [0x7b7b_7b7b, 0xfbfb_fbfb];

#[derive(Clone, Copy, PartialEq)]
enum Hold {
    Never,
    BeforeAccess,
    /// This differs from the one above in nothing but the order of the accesses.
    AfterAccess,
    /// As `BeforeAccess`, and the bytes that the access changes are then inverted.
    BeforeSpoiledAccess,
}

#[derive(Clone, Copy)]
pub struct Reordering {
    race: Race,
    hold: Hold,
    progress: Progress,
    first_pc: Option<u64>,
    /// How often each party has made its access.
    counts: [u64; 2],
    /// Whether the second access was made before the first.
    is_reversed: bool,
}

/// How far the first party has come.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Approaching,
    AtAccess,
    /// With what the word at the address held before.
    JustAccessed([u8; 4]),
    Past,
}

impl Race {
    /// `None` if the waves synchronise in another way. `attempt` counts the calls for this place.
    pub fn judge(self, replay: &mut Replay, attempt: usize) -> Option<Violation> {
        let mut run = |hold| self.replay(replay, hold, LDS_FILLERS[attempt % LDS_FILLERS.len()]);
        let (reversed, seen) = run(Hold::BeforeAccess);
        let violation = |severity, remark| Some(self.violation(severity, remark, seen.first_pc));
        if !seen.is_reversed {
            let recurs = !run(Hold::Never).1.counts.contains(&0);
            return if recurs { None } else { violation(Severity::Warning, UNKNOWN) };
        }
        let (in_order, seen_in_order) = run(Hold::AfterAccess);
        // A wave that repeats its access until the other has made its own is waiting for a flag.
        let polls = seen.counts != seen_in_order.counts && !seen_in_order.counts.contains(&0);
        let are_writes = [self.first.kind, self.second.kind] == [Direction::Write; 2];
        match reversed.differs_from(&in_order) {
            None => violation(Severity::Warning, UNKNOWN),
            Some(false) if polls => None,
            Some(true) if polls && reversed.has_ended() && in_order.has_ended() => {
                violation(Severity::Warning, "one of them may be waiting for a flag")
            }
            Some(true) => violation(Severity::Error, "the result depends on which comes first"),
            Some(false)
                if are_writes
                    && run(Hold::BeforeSpoiledAccess).0.differs_from(&reversed) == Some(true) =>
            {
                violation(Severity::Error, "their values differ, and the one that stays is used")
            }
            Some(false) => violation(Severity::Warning, "the result was the same in either order"),
        }
    }

    fn replay(self, replay: &mut Replay, hold: Hold, filler: u32) -> (Outcome, Reordering) {
        let start = Reordering {
            race: self,
            hold,
            progress: Progress::Approaching,
            first_pc: None,
            counts: [0; 2],
            is_reversed: false,
        };
        let (outcome, local) = replay.run(Checks::NONE, |spaces| {
            spaces.local.lds = Region::filled(0, spaces.local.lds.byte_len(), filler);
            spaces.local.watch = Some(Box::new(LdsWatch::Reordering(start)));
        });
        match local.watch.as_deref() {
            Some(LdsWatch::Reordering(end)) => (outcome, *end),
            _ => (outcome, start),
        }
    }

    fn violation(self, severity: Severity, remark: &str, other_pc: Option<u64>) -> Violation {
        let Self { address, first, second, pc, wave, lane, .. } = self;
        let message = format!(
            "wave {} {} LDS byte {address:#x}, which wave {} {} with no barrier between; {remark}",
            second.wave,
            second.kind.verb(),
            first.wave,
            first.kind.verb(),
        );
        Violation {
            kind: Kind::Check(Check::DataRace),
            severity,
            pc,
            other_pc,
            wave,
            lane,
            message,
        }
    }

    /// For a race that there is no time to replay.
    pub fn unjudged(self) -> Violation {
        self.violation(Severity::Warning, UNKNOWN, None)
    }
}

const UNKNOWN: &str = "whether that matters is not known";

impl Reordering {
    pub fn step(
        &mut self,
        action: &Action,
        pc: u64,
        wave: &mut Wave,
        apertures: Apertures,
        lds: &Region,
    ) -> Result<(), Halt> {
        let Race { address, phase, first, second, .. } = self.race;
        let is_access_of = |party: Party| {
            wave.id.index == party.wave
                && (wave.departures..=wave.arrivals).contains(&phase)
                && touches::lane_at(action, wave, apertures, party.kind, address).is_some()
        };
        if pc == self.race.pc && is_access_of(second) {
            self.counts[1] += 1;
            self.is_reversed |= matches!(self.progress, Progress::Approaching | Progress::AtAccess);
        }
        if wave.id.index != first.wave {
            return Ok(());
        }
        let is_access = self.first_pc.is_none_or(|first_pc| first_pc == pc) && is_access_of(first);
        if self.advance(is_access, lds) {
            (wave.pc, wave.status) = (pc, Status::Held);
            return Err(Halt::Cancelled);
        }
        if is_access {
            self.first_pc = Some(pc);
            self.counts[0] += 1;
        }
        Ok(())
    }

    /// Follows the first party to its next action. Returns whether to hold it before that.
    fn advance(&mut self, is_access: bool, lds: &Region) -> bool {
        let address = u64::from(self.race.address & !3);
        let word = || {
            let mut bytes = [0; 4];
            lds.read(address, &mut bytes);
            bytes
        };
        let holds_before = matches!(self.hold, Hold::BeforeAccess | Hold::BeforeSpoiledAccess);
        match self.progress {
            Progress::Approaching if is_access && holds_before => {
                self.progress = Progress::AtAccess;
                return true;
            }
            Progress::Approaching | Progress::AtAccess if is_access => {
                self.progress = Progress::JustAccessed(word());
            }
            Progress::JustAccessed(old) => {
                if self.hold == Hold::BeforeSpoiledAccess {
                    let new = word();
                    let spoil = |at: usize| if new[at] == old[at] { new[at] } else { !new[at] };
                    lds.write(address, &[0, 1, 2, 3].map(spoil));
                }
                self.progress = Progress::Past;
                return self.hold == Hold::AfterAccess;
            }
            _ => {}
        }
        false
    }
}
