//! Which accesses complete in order, and so what a wait proves.

use crate::vgpu::isa::action::wait::Counter;
use crate::vgpu::isa::chip::Chip;
use crate::vgpu::isa::chip::Generation::{Gfx8, Gfx9, Gfx12};

/// Accesses of one kind. Two queues may share a counter, but keep no order between them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    /// Loads from global memory and scratch and, before gfx10, stores.
    Vector,
    Lds,
    /// Scalar accesses and messages, which keep no order even among themselves.
    Scalar,
    /// gfx1250's copies between global memory and LDS.
    Async,
}

impl Queue {
    pub const ALL: [Self; 4] = [Self::Vector, Self::Lds, Self::Scalar, Self::Async];

    pub fn counter(self, chip: Chip) -> Counter {
        match self {
            Self::Vector => Counter::Vm,
            Self::Scalar if chip.generation >= Gfx12 => Counter::Km,
            Self::Lds | Self::Scalar => Counter::Lgkm,
            Self::Async => Counter::Async,
        }
    }

    /// As a wait names it.
    pub fn counter_name(self, chip: Chip) -> &'static str {
        match (self, chip.generation >= Gfx12) {
            (Self::Vector, false) => "vmcnt",
            (Self::Lds | Self::Scalar, false) => "lgkmcnt",
            (Self::Vector, true) => "loadcnt",
            (Self::Lds, true) => "dscnt",
            (Self::Scalar, true) => "kmcnt",
            (Self::Async, _) => "asynccnt",
        }
    }

    /// A wave stalls before its counter overflows, so no more than these are ever outstanding.
    fn capacity(self, chip: Chip) -> u64 {
        match (self, chip.generation) {
            (Self::Vector, Gfx8) | (Self::Lds, Gfx8 | Gfx9) => 15,
            _ => 63,
        }
    }
}

/// An access's place in its queue.
#[derive(Debug, Clone, Copy)]
pub struct Ticket {
    pub queue: Queue,
    /// How many were issued before it.
    number: u64,
}

impl Ticket {
    /// Whether a wait for the other access is a wait for this one too.
    pub fn is_done_with(self, other: Self) -> bool {
        self.queue == other.queue && (self.number <= other.number || self.queue == Queue::Scalar)
    }
}

/// How far each of a wave's queues has got.
pub struct Counts([Count; Queue::ALL.len()]);

struct Count {
    issued: u64,
    /// The first so many are sure to be done.
    done: u64,
    capacity: u64,
}

impl Counts {
    pub fn new(chip: Chip) -> Self {
        Self(Queue::ALL.map(|queue| Count { issued: 0, done: 0, capacity: queue.capacity(chip) }))
    }

    #[inline]
    pub fn issue(&mut self, queue: Queue) -> Ticket {
        let count = &mut self.0[queue as usize];
        count.issued += 1;
        count.done = count.done.max(count.issued.saturating_sub(count.capacity));
        Ticket { queue, number: count.issued - 1 }
    }

    /// If an access were outstanding, so would be all that follow it in its queue. So only the last
    /// `limit` can be, whatever else the counter holds.
    #[inline]
    pub fn wait(&mut self, queue: Queue, limit: u32) {
        if queue != Queue::Scalar || limit == 0 {
            let count = &mut self.0[queue as usize];
            count.done = count.done.max(count.issued.saturating_sub(limit.into()));
        }
    }

    #[inline]
    pub fn is_full(&self, queue: Queue) -> bool {
        let count = &self.0[queue as usize];
        count.issued - count.done == count.capacity
    }

    #[inline]
    pub fn is_done(&self, ticket: Ticket) -> bool {
        ticket.number < self.0[ticket.queue as usize].done
    }
}
