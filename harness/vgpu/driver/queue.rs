//! What every kind of queue has: a thread of its own, a doorbell, and a way to wait.
//!
//! A doorbell is a plain store to memory, so it has to be polled. The pause grows with the time
//! that the queue has been idle, and ends early whenever a thread is about to wait for the GPU.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use super::abi::{self, CreateQueue};
use super::events::Events;
use super::fault::{FaultKind, QueueError, Stop};
use super::gpu::{Gpu, View, lock};
use super::notices;
use crate::amdgpu::messages::vgpu::Notice;
use crate::vgpu::isa::Memory;

const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// A pause is this fraction of the time spent waiting so far.
const PAUSE_DIVISOR: u32 = 8;

/// No doorbell is ever rung with this in its low word, short of 4 billion packets.
const SILENT: u32 = u32::MAX;

/// What the queues of one process share.
#[derive(Default)]
pub struct Shared {
    pub events: Events,
    /// Whether the runtime takes queue errors as exceptions, which it does from ROCm 6.
    pub exceptions_enabled: AtomicBool,
    nudges: Mutex<u64>,
    nudged: Condvar,
}

impl Shared {
    /// Makes every waiting queue look again.
    pub fn nudge(&self) {
        *lock(&self.nudges) += 1;
        self.nudged.notify_all();
    }
}

/// How the runtime's threads steer a queue's thread.
#[derive(Default)]
pub struct Controls {
    pub cancelled: AtomicBool,
    pub suspended: AtomicBool,
}

pub struct Queue {
    pub gpu: &'static Gpu,
    pub shared: &'static Shared,
    pub layout: CreateQueue,
    pub controls: Arc<Controls>,
    pub doorbell: Doorbell,
}

impl Queue {
    /// Polls until `ready` gives a value.
    pub fn wait_for<T>(
        &self,
        mut ready: impl FnMut() -> Result<Option<T>, Stop>,
    ) -> Result<T, Stop> {
        let since = Instant::now();
        loop {
            let seen = *lock(&self.shared.nudges);
            if self.controls.cancelled.load(Acquire) {
                return Err(Stop::Cancelled);
            }
            if !self.controls.suspended.load(Acquire)
                && let Some(value) = ready()?
            {
                return Ok(value);
            }
            let pause = (since.elapsed() / PAUSE_DIVISOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let nudges = lock(&self.shared.nudges);
            drop(self.shared.nudged.wait_timeout_while(nudges, pause, |now| *now == seen));
        }
    }

    pub fn wait_until(&self, mut is_ready: impl FnMut() -> Result<bool, Stop>) -> Result<(), Stop> {
        self.wait_for(|| Ok(is_ready()?.then_some(())))
    }

    pub fn wait_for_doorbell(&self) -> Result<(), Stop> {
        self.wait_until(|| self.doorbell.take_ring())
    }

    /// Says why the queue has stopped. Returns an error that is for the queue's owner to hear.
    pub fn report(&self, stop: Stop) -> Option<QueueError> {
        let fault = match stop {
            Stop::Cancelled => return None,
            Stop::Unsupported(what) => notices::give_up(what),
            Stop::Fault(fault) => fault,
        };
        notices::send(Notice::Fault(fault.description));
        let address = match fault.kind {
            FaultKind::Queue(error) => return Some(error),
            FaultKind::Page { address } => address,
        };
        let is_mapped = self.gpu.region(address).is_some();
        let failure = if is_mapped { abi::FAILURE_READ_ONLY } else { abi::FAILURE_NOT_PRESENT };
        self.shared.events.page_fault(self.gpu.id(), address, failure);
        None
    }
}

/// Only the fact that it was rung counts. The value may go backwards when several threads submit
/// at once, so how far to read is taken from the queue's write pointer.
pub struct Doorbell(View);

impl Doorbell {
    pub fn silent(view: View) -> Option<Self> {
        view.u32(0).ok()?.store(SILENT, Release);
        Some(Self(view))
    }

    fn take_ring(&self) -> Result<bool, Stop> {
        let word = self.0.u32(0)?;
        Ok(word.load(Relaxed) != SILENT && word.swap(SILENT, AcqRel) != SILENT)
    }
}
