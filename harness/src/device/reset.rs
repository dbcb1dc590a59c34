//! Waiting for a GPU reset to end.
//!
//! While amdgpu resets any GPU, nobody can open `/dev/kfd`. A hang is often followed by a reset,
//! which the health check and the cells of all the other GPUs would otherwise run into.

use std::fs::TryLockError;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::io::Errno;

use crate::util::locks;

/// The wait needs a limit, because after a failed reset the device never opens again.
const RESET_TIMEOUT: Duration = Duration::from_secs(120);

pub struct ResetWatch {
    timeout: Duration,
    /// All cells share this, so that a failed reset is waited for only once.
    closed_since: Mutex<Option<Instant>>,
}

impl ResetWatch {
    pub fn new() -> Self {
        Self { timeout: RESET_TIMEOUT, closed_since: Mutex::default() }
    }

    /// Running out of time is no error here. The next process that opens the device will report it.
    pub fn wait(&self, kfd_error: impl Fn() -> Option<Errno>) -> Result<()> {
        let is_over = || {
            // During a reset, older kernels answer EAGAIN and newer ones EINVAL.
            let is_closed = matches!(kfd_error(), Some(Errno::AGAIN | Errno::INVAL));
            let mut since = self.closed_since.lock().unwrap_or_else(PoisonError::into_inner);
            if !is_closed {
                *since = None;
                return Ok(());
            }
            let waited = since.get_or_insert_with(Instant::now).elapsed();
            if waited < self.timeout { Err(TryLockError::WouldBlock) } else { Ok(()) }
        };
        locks::wait_for(is_over, "amdgpu, which seems to be resetting a GPU")
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// How often the device is tried, if it gives these errors and then opens.
    fn attempts(watch: &ResetWatch, errors: &[Errno]) -> usize {
        let made = Cell::new(0);
        watch.wait(|| errors.get(made.replace(made.get() + 1)).copied()).unwrap();
        made.get()
    }

    #[test]
    fn only_a_reset_is_waited_for() {
        let watch = ResetWatch::new();
        assert_eq!(attempts(&watch, &[]), 1);
        assert_eq!(attempts(&watch, &[Errno::ACCESS]), 1);
        assert_eq!(attempts(&watch, &[Errno::AGAIN, Errno::INVAL]), 3);
    }

    #[test]
    fn a_reset_that_never_ends_is_waited_for_once() {
        let watch = ResetWatch { timeout: Duration::from_millis(1), ..ResetWatch::new() };
        watch.wait(|| Some(Errno::INVAL)).unwrap();
        assert_eq!(attempts(&watch, &[Errno::INVAL; 3]), 1);
    }
}
