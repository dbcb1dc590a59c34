//! The signal by which the GPU says that a piece of work is done.

use super::runtime::Runtime;
use super::sys;
use crate::probe::event_log::Result;

/// A queue's error does not wake a wait, so waits are short, and errors are checked between them.
const WAITS_PER_SECOND: u64 = 100;
/// The GPU subtracts this when it is done.
const PENDING: i64 = 1;

/// A completion signal. It must outlive the work that it is given to.
pub struct Completion<'a> {
    runtime: &'a Runtime,
    pub signal: sys::Signal,
    ticks_per_wait: u64,
}

impl<'a> Completion<'a> {
    pub fn pending(runtime: &'a Runtime) -> Result<Self> {
        let ticks_per_wait = runtime.get((), sys::TICKS_PER_SECOND)? / WAITS_PER_SECOND;
        let mut signal = sys::Signal::default();
        // SAFETY: with no consumers, the list of them may be null.
        unsafe { runtime.hsa_signal_create(PENDING, 0, None, &mut signal) }?;
        Ok(Self { runtime, signal, ticks_per_wait })
    }

    /// Waits for a moment, and says whether the work is done.
    pub fn poll(&self) -> Result<bool> {
        let value = self.runtime.hsa_signal_wait_scacquire(
            self.signal,
            sys::CONDITION_LESS,
            PENDING,
            self.ticks_per_wait,
            sys::WAIT_BLOCKED,
        )?;
        Ok(value < PENDING)
    }
}

impl Drop for Completion<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and the work has ended or its queue is gone.
        let _ = unsafe { self.runtime.hsa_signal_destroy(self.signal) };
    }
}
