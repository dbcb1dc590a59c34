//! The bytes of LDS that outstanding accesses touch.
//!
//! A wave's own LDS instructions run in order, so two things are left to waits: copies between
//! memory and LDS, and any access that another wave relies on after a barrier. A barrier waits for
//! no counter, and a kernel may well keep an access in flight across one. That is wrong only if
//! another wave touches the same bytes before the next barrier.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ops::Range;

use super::queue::{Counts, Queue, Ticket};
use super::{Alarm, Conflict};
use crate::vgpu::isa::action::address::Address;
use crate::vgpu::isa::action::transfer::Width;
use crate::vgpu::isa::check::direction::Direction;
use crate::vgpu::isa::check::{Severity, WaveId};
use crate::vgpu::isa::machine::spaces::{Apertures, Location};
use crate::vgpu::isa::machine::wave::{Register, Wave, lanes_in};

/// What an instruction does to LDS.
pub struct LdsOperand {
    pub starts: Starts,
    /// In each lane.
    pub bytes: usize,
    pub direction: Direction,
}

pub enum Starts {
    Address(Address),
    /// For a load into LDS, from `offset` bytes after the address in `m0`.
    SideBySide {
        width: Width,
        offset: u32,
    },
}

#[derive(Clone)]
pub struct LdsAccess {
    pc: u64,
    ticket: Ticket,
    direction: Direction,
    lanes: u64,
    bytes: u32,
    starts: Register,
    /// From the lowest byte to the highest. Most accesses are never compared with another.
    extent: OnceCell<Range<u32>>,
}

/// Those of one workgroup.
pub struct LdsAccesses {
    waves: Vec<OwnAccesses>,
    in_flight: Vec<InFlight>,
}

#[derive(Default)]
struct OwnAccesses {
    /// Writes in the queue of LDS, the oldest first. No later write can overtake a read there.
    ordered: VecDeque<LdsAccess>,
    /// Copies between memory and LDS, the oldest first.
    copies: VecDeque<LdsAccess>,
}

/// An access that was outstanding when its wave entered a barrier.
struct InFlight {
    access: LdsAccess,
    wave: WaveId,
    barrier_pc: u64,
    /// The barrier's number in the workgroup's run, from 1.
    barrier: u64,
}

impl LdsAccesses {
    pub fn new(waves: usize) -> Self {
        Self { waves: (0..waves).map(|_| OwnAccesses::default()).collect(), in_flight: Vec::new() }
    }

    pub fn clear(&mut self) {
        for own in &mut self.waves {
            own.ordered.clear();
            own.copies.clear();
        }
        self.in_flight.clear();
    }

    /// Most reads meet nothing that is outstanding, and need not even be located.
    #[inline]
    pub fn concern(&self, operand: &LdsOperand, queue: Queue, wave: &Wave) -> bool {
        operand.direction != Direction::Read
            || queue != Queue::Lds
            || !self.in_flight.is_empty()
            || !self.waves[wave.id.index as usize].copies.is_empty()
    }

    #[inline]
    pub fn add(&mut self, access: LdsAccess, wave: &Wave, alarm: &mut Alarm) {
        self.in_flight.retain(|it| !it.reports_conflict_with(&access, wave, alarm));
        let own = &mut self.waves[wave.id.index as usize];
        if access.ticket.queue == Queue::Lds {
            own.copies.iter().for_each(|copy| check_after_copy(copy, &access, alarm));
            if access.direction != Direction::Read {
                own.ordered.push_back(access);
            }
        } else {
            own.copies.push_back(access);
        }
    }

    #[inline]
    pub fn retire(&mut self, wave: usize, counts: &Counts) {
        let OwnAccesses { ordered, copies } = &mut self.waves[wave];
        for accesses in [ordered, copies] {
            while accesses.front().is_some_and(|access| counts.is_done(access.ticket)) {
                accesses.pop_front();
            }
        }
    }

    pub fn enter_barrier(&mut self, wave: &Wave, barrier_pc: u64) {
        // Other waves may still be on their way from the last barrier, but from none before it.
        self.in_flight.retain(|it| it.barrier >= wave.arrivals);
        let own = &self.waves[wave.id.index as usize];
        self.in_flight.extend(own.ordered.iter().chain(&own.copies).map(|access| InFlight {
            access: access.clone(),
            wave: wave.id,
            barrier_pc,
            barrier: wave.arrivals + 1,
        }));
    }
}

fn check_after_copy(copy: &LdsAccess, access: &LdsAccess, alarm: &mut Alarm) {
    let Some(clash) = copy.clash_with(access) else { return };
    let message = format!(
        "the wave {} byte {:#x} of LDS while a copy {} it is outstanding in {}",
        access.direction.verb(),
        clash.byte,
        if copy.direction == Direction::Read { "from" } else { "to" },
        copy.ticket.queue.counter_name(alarm.chip),
    );
    let conflict = Conflict { pc: access.pc, access_pc: copy.pc, lane: Some(clash.lanes[1]) };
    alarm.raise(clash.severity, conflict, message);
}

impl InFlight {
    /// Returns whether it has reported an error, after which there is no more to say of it.
    fn reports_conflict_with(&self, later: &LdsAccess, wave: &Wave, alarm: &mut Alarm) -> bool {
        let Self { access, barrier_pc, barrier, .. } = self;
        if *barrier != wave.arrivals || self.wave == wave.id {
            return false;
        }
        let Some(clash) = access.clash_with(later) else { return false };
        let message = format!(
            "the wave enters the barrier while its {} byte {:#x} of LDS is outstanding in {}, \
             and wave {} then {} that byte",
            access.direction.noun(),
            clash.byte,
            access.ticket.queue.counter_name(alarm.chip),
            wave.id.index,
            later.direction.verb(),
        );
        let lane = Some(clash.lanes[0]);
        let conflict = Conflict { pc: *barrier_pc, access_pc: access.pc, lane };
        alarm.raise_for(self.wave, clash.severity, conflict, message);
        clash.severity == Severity::Error
    }
}

/// A byte that two accesses touch, in an order that matters.
struct Clash {
    severity: Severity,
    byte: u32,
    /// Of the earlier access and of the later one.
    lanes: [u32; 2],
}

impl LdsAccess {
    #[inline]
    pub fn new(
        pc: u64,
        ticket: Ticket,
        operand: &LdsOperand,
        mut lanes: u64,
        wave: &Wave,
        apertures: Apertures,
    ) -> Self {
        let &LdsOperand { bytes, direction, .. } = operand;
        let starts = match operand.starts {
            Starts::Address(Address::Lds { vector, offset, .. }) => {
                wave.vgpr(vector).map(|start| start.wrapping_add(offset))
            }
            Starts::SideBySide { width, offset } => {
                std::array::from_fn(|lane| width.place_in_lds(wave, offset, lane).0)
            }
            Starts::Address(address) => {
                let mut starts: Register = [0; _];
                for lane in lanes_in(lanes) {
                    match address.locate(wave, apertures, lane, bytes) {
                        Location::Lds(start) => starts[lane] = start,
                        _ => lanes &= !(1 << lane),
                    }
                }
                starts
            }
        };
        Self { pc, ticket, direction, lanes, bytes: bytes as u32, starts, extent: OnceCell::new() }
    }

    fn clash_with(&self, later: &Self) -> Option<Clash> {
        use Direction::*;
        let severity = match (self.direction, later.direction) {
            (Read, Read) | (Atomic, Atomic) => return None,
            (Write | Atomic, Read) | (Write, Atomic) => Severity::Error,
            // The later one is unlikely to overtake, and may store the value that is there.
            (_, Write) | (Read, Atomic) => Severity::Warning,
        };
        first_shared(self.extent(), later.extent())?;
        lanes_in(later.lanes).find_map(|second| {
            let touched = later.bytes_of(second);
            first_shared(self.extent(), &touched)?;
            lanes_in(self.lanes).find_map(|first| {
                let byte = first_shared(&self.bytes_of(first), &touched)?;
                Some(Clash { severity, byte, lanes: [first as u32, second as u32] })
            })
        })
    }

    /// Kernels turn a lane off by giving it an address beyond LDS, which touches nothing.
    fn bytes_of(&self, lane: usize) -> Range<u32> {
        const BEYOND_ANY_LDS: u32 = 1 << 19;
        let start = self.starts[lane].min(BEYOND_ANY_LDS);
        start..(start + self.bytes).min(BEYOND_ANY_LDS)
    }

    fn extent(&self) -> &Range<u32> {
        self.extent.get_or_init(|| {
            let all = lanes_in(self.lanes).map(|lane| self.bytes_of(lane));
            all.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
        })
    }
}

fn first_shared(a: &Range<u32>, b: &Range<u32>) -> Option<u32> {
    let start = a.start.max(b.start);
    (start < a.end.min(b.end)).then_some(start)
}
