//! HSA signals, as `amd_signal_t` lays them out for firmware.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::events::Events;
use super::fault::QueueStop;
use super::gpu::{Gpu, MemoryView};

const SIZE: usize = 64;
const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const EVENT_ID: u64 = 24;
const START_TIME: u64 = 32;
const END_TIME: u64 = 40;

pub struct Signal {
    view: MemoryView,
    /// Read beforehand, since the owner may destroy the signal as soon as its value changes.
    event: Option<u32>,
}

impl Signal {
    pub fn at(gpu: &Gpu, handle: u64) -> Result<Self, QueueStop> {
        let view = gpu.view(handle, SIZE)?;
        let has_event = view.u64(MAILBOX)?.load(Relaxed) != 0;
        let event = has_event.then_some(view.u32(EVENT_ID)?.load(Relaxed));
        Ok(Self { view, event })
    }

    pub fn value(&self) -> Result<i64, QueueStop> {
        Ok(self.view.u64(VALUE)?.load(Acquire).cast_signed())
    }

    pub fn store(&self, value: u64, events: &Events) -> Result<(), QueueStop> {
        self.view.u64(VALUE)?.store(value, Release);
        self.interrupt(events);
        Ok(())
    }

    pub fn decrement(&self, events: &Events) -> Result<(), QueueStop> {
        self.view.u64(VALUE)?.fetch_sub(1, AcqRel);
        self.interrupt(events);
        Ok(())
    }

    pub fn record_times(&self, start: u64, end: u64) -> Result<(), QueueStop> {
        self.view.u64(START_TIME)?.store(start, Relaxed);
        self.view.u64(END_TIME)?.store(end, Relaxed);
        Ok(())
    }

    fn interrupt(&self, events: &Events) {
        if let Some(id) = self.event {
            events.interrupt(id);
        }
    }
}
