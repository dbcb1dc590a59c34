//! What every kind of queue has: a thread of its own, a doorbell, and a way to wait.
//!
//! A doorbell is a plain store to memory, so it has to be polled. The pause grows with the time
//! that the queue has been idle, and ends early whenever a thread is about to wait for the GPU.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use super::abi::{self, CreateQueue};
use super::buffers::PointerQuery;
use super::events::Events;
use super::fault::{FaultKind, QueueError, QueueStop};
use super::gpu::{Gpu, MemoryView, lock};
use super::loaded_objects::ObjectList;
use super::notices;
use super::origin::RuntimeCode;
use crate::amdgpu::messages::vgpu::VgpuNotice;
use crate::vgpu::isa::Memory;

const SHORTEST_PAUSE: Duration = Duration::from_micros(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// A pause is this fraction of the time spent waiting so far.
const PAUSE_DIVISOR: u32 = 8;

/// The low word of a doorbell that was not rung. The runtime would write this value only after
/// 4 billion packets.
const NOT_RUNG: u32 = u32::MAX;

/// What the queues of one process share.
#[derive(Default)]
pub struct SharedState {
    pub events: Events,
    /// Whether the runtime takes queue errors as exceptions, which it does from ROCm 6.
    pub exceptions_enabled: AtomicBool,
    wake_count: Mutex<u64>,
    woken: Condvar,
}

impl SharedState {
    /// Makes every waiting queue poll again at once.
    pub fn wake_queues(&self) {
        *lock(&self.wake_count) += 1;
        self.woken.notify_all();
    }
}

/// How the runtime's threads steer a queue's thread.
#[derive(Default)]
pub struct Controls {
    pub cancelled: AtomicBool,
    pub suspended: AtomicBool,
    /// Whether the workgroups of its kernels wait for each other.
    pub cooperative: AtomicBool,
}

pub struct Queue {
    pub gpu: &'static Gpu,
    pub shared: &'static SharedState,
    pub layout: CreateQueue,
    pub controls: Arc<Controls>,
    pub doorbell: Doorbell,
    /// The kernels of HIP or OpenCL, if the queue is theirs.
    pub runtime_code: Option<Arc<RuntimeCode>>,
    /// `None` unless ROCr created the queue.
    pub loaded_objects: Option<ObjectList>,
    /// `None` unless ROCr created the queue.
    pub pointer_query: Option<PointerQuery>,
}

impl Queue {
    /// Whether the kernel with this descriptor is the program's, and not the runtime's own.
    pub fn is_programs_kernel(&self, descriptor: u64) -> bool {
        self.gpu.is_video_memory(descriptor)
            && !self.runtime_code.as_ref().is_some_and(|code| code.contains(descriptor))
    }

    /// Polls until `ready` gives a value.
    pub fn wait_for<T>(
        &self,
        mut ready: impl FnMut() -> Result<Option<T>, QueueStop>,
    ) -> Result<T, QueueStop> {
        let since = Instant::now();
        loop {
            let seen = *lock(&self.shared.wake_count);
            if self.controls.cancelled.load(Acquire) {
                return Err(QueueStop::Cancelled);
            }
            if !self.controls.suspended.load(Acquire)
                && let Some(value) = ready()?
            {
                return Ok(value);
            }
            let pause = (since.elapsed() / PAUSE_DIVISOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let wake_count = lock(&self.shared.wake_count);
            drop(self.shared.woken.wait_timeout_while(wake_count, pause, |count| *count == seen));
        }
    }

    pub fn wait_until(
        &self,
        mut is_ready: impl FnMut() -> Result<bool, QueueStop>,
    ) -> Result<(), QueueStop> {
        self.wait_for(|| Ok(is_ready()?.then_some(())))
    }

    pub fn wait_for_doorbell(&self) -> Result<(), QueueStop> {
        self.wait_until(|| self.doorbell.was_rung())
    }

    /// Reports why the queue has stopped. A queue error is returned, for the caller to raise.
    pub fn report(&self, stop: QueueStop) -> Option<QueueError> {
        let fault = match stop {
            QueueStop::Cancelled => return None,
            QueueStop::Unsupported(what) => notices::exit_unsupported(what),
            QueueStop::Fault(fault) => fault,
        };
        notices::send(VgpuNotice::Fault(fault.description));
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
pub struct Doorbell(MemoryView);

impl Doorbell {
    pub fn new(view: MemoryView) -> Option<Self> {
        view.u32(0).ok()?.store(NOT_RUNG, Release);
        Some(Self(view))
    }

    /// This also resets the doorbell.
    fn was_rung(&self) -> Result<bool, QueueStop> {
        let word = self.0.u32(0)?;
        Ok(word.load(Relaxed) != NOT_RUNG && word.swap(NOT_RUNG, AcqRel) != NOT_RUNG)
    }
}
