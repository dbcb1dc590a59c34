//! Which bytes of LDS an instruction is about to touch.

use std::ops::Range;

use crate::vgpu::isa::action::Action;
use crate::vgpu::isa::action::access::Access;
use crate::vgpu::isa::action::address::Address;
use crate::vgpu::isa::action::gfx1250_address::Gfx1250Address;
use crate::vgpu::isa::action::transfer::Transfer;
use crate::vgpu::isa::action::window::{RUN, of_run};
use crate::vgpu::isa::bits::ones;
use crate::vgpu::isa::check::direction::Direction;
use crate::vgpu::isa::encoding::Segment;
use crate::vgpu::isa::machine::spaces::{Apertures, Location};
use crate::vgpu::isa::machine::wave::{Wave, lanes_in};

/// The bytes of one lane, or of several neighbours.
pub struct Touch {
    pub kind: Direction,
    pub bytes: Range<usize>,
    first_lane: usize,
    lane_bytes: usize,
}

/// The first lane that touches the byte in this way.
pub fn lane_at(
    action: &Action,
    wave: &Wave,
    apertures: Apertures,
    kind: Direction,
    address: u32,
) -> Option<u32> {
    let (address, mut lane) = (address as usize, None);
    for_each(action, wave, apertures, &mut |touch| {
        if touch.kind == kind && touch.bytes.contains(&address) {
            lane.get_or_insert(touch.first_lane + (address - touch.bytes.start) / touch.lane_bytes);
        }
    });
    lane.map(|lane| lane as u32)
}

/// Permutes and swizzles use the wiring of LDS, but none of its bytes.
#[inline(always)]
pub fn for_each(action: &Action, wave: &Wave, apertures: Apertures, visit: &mut impl FnMut(Touch)) {
    let lanes = Lanes { wave, apertures, active: wave.exec() };
    match action {
        Action::Access(access) => lanes.access(access, visit),
        Action::TwoAccesses(both) => both.iter().for_each(|access| lanes.access(access, visit)),
        Action::TransposingLoad(load) if lanes.active != 0 => {
            let active = ones(load.loading_lanes(wave.lanes) as u32);
            Lanes { active, ..lanes }.access(&load.access, visit);
        }
        Action::AsyncCopy(copy) => {
            lanes.at(&copy.from, Direction::Read, copy.bytes, visit);
            lanes.at(&copy.to, Direction::Write, copy.bytes, visit);
        }
        Action::Tally(tally) => {
            if let Some(lane) = wave.active_lanes().next() {
                visit(Touch::of_lane(Direction::Atomic, lane, tally.address(wave), 4));
            }
        }
        _ => {}
    }
}

impl Touch {
    #[inline(always)]
    fn of_lane(kind: Direction, lane: usize, start: u32, len: usize) -> Self {
        let bytes = start as usize..start as usize + len;
        Self { kind, bytes, first_lane: lane, lane_bytes: len }
    }
}

#[derive(Clone, Copy)]
struct Lanes<'a> {
    wave: &'a Wave,
    apertures: Apertures,
    active: u64,
}

impl Lanes<'_> {
    fn access(self, access: &Access, visit: &mut impl FnMut(Touch)) {
        let kind = match access.transfer {
            Transfer::Load { .. } => Direction::Read,
            Transfer::Store { .. } => Direction::Write,
            // A loop of compare-and-swap starts with a plain load, so it races by design.
            Transfer::Atomic { atomic, .. } if atomic.compares() => return,
            Transfer::Atomic { .. } => Direction::Atomic,
            Transfer::LoadIntoLds { width, offset } => {
                return lanes_in(self.active).for_each(|lane| {
                    let (start, len) = width.place_in_lds(self.wave, offset, lane);
                    visit(Touch::of_lane(Direction::Write, lane, start, len));
                });
            }
        };
        self.at(&access.address, kind, access.transfer.bytes(), visit);
    }

    fn at(self, address: &Address, kind: Direction, len: usize, visit: &mut impl FnMut(Touch)) {
        let may_be_in_lds = match *address {
            Address::Lds { vector, offset, is_limited: false } => {
                return self.in_runs(&self.wave.vgpr(vector)[..], offset, kind, len, visit);
            }
            Address::Generic { vector, .. } => {
                let uppers = &self.wave.vgpr(vector + 1)[..self.wave.lanes];
                uppers.contains(&((self.apertures.lds >> 32) as u32))
            }
            Address::Lds { .. }
            | Address::ByLane { base: None, .. }
            | Address::Gfx1250(Gfx1250Address::Flat { segment: Segment::Generic, .. }) => true,
            _ => false,
        };
        for lane in lanes_in(if may_be_in_lds { self.active } else { 0 }) {
            if let Location::Lds(start) = address.locate(self.wave, self.apertures, lane, len) {
                visit(Touch::of_lane(kind, lane, start, len));
            }
        }
    }

    /// A run of lanes that share their bytes, or have them side by side, makes one touch.
    fn in_runs(
        self,
        words: &[u32],
        offset: u32,
        kind: Direction,
        len: usize,
        visit: &mut impl FnMut(Touch),
    ) {
        for (run, words) in words[..self.wave.lanes].as_chunks::<RUN>().0.iter().enumerate() {
            let touch = |lane: usize| {
                Touch::of_lane(kind, RUN * run + lane, words[lane].wrapping_add(offset), len)
            };
            let (active, step) = (of_run(self.active, run), words[1].wrapping_sub(words[0]));
            let is_regular = active == u16::MAX && (step == 0 || step as usize == len);
            // Without an early exit, this compares all the lanes at once.
            let differences = (1..RUN).map(|lane| words[lane].wrapping_sub(words[lane - 1]) ^ step);
            if is_regular && differences.fold(0, |any, difference| any | difference) == 0 {
                let mut whole = touch(0);
                whole.bytes.end += (RUN - 1) * step as usize;
                visit(whole);
            } else {
                lanes_in(active.into()).for_each(|lane| visit(touch(lane)));
            }
        }
    }
}
