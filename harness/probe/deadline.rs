//! Deadlines that leave out the time for which the job was suspended, as by `scontrol suspend`.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

/// Time is counted in waits of this length, so a suspension of any length counts as one.
const TICK: Duration = Duration::from_millis(250);

/// Waits for a message. The timeout starts afresh at each sign of life, and `since_last_sign` says
/// how long ago the last one was.
pub fn receive<T>(
    receiver: &Receiver<T>,
    timeout: Duration,
    since_last_sign: impl Fn() -> Option<Duration>,
) -> Result<T, RecvTimeoutError> {
    let mut silence = Duration::ZERO;
    while silence < timeout {
        let tick = TICK.min(timeout - silence);
        match receiver.recv_timeout(tick) {
            Err(RecvTimeoutError::Timeout) => {}
            ended => return ended,
        }
        silence = (silence + tick).min(since_last_sign().unwrap_or(Duration::MAX));
    }
    Err(RecvTimeoutError::Timeout)
}
