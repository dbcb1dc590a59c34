//! Collects what a step prints, in bounded memory.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Write};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

/// Bytes kept from each end of the output.
pub const KEPT: usize = 512 * 1024;

/// A daemon that left the step's process group may hold the pipe open for ever.
const TIME_TO_CLOSE: Duration = Duration::from_secs(2);

pub struct Capture {
    ends: SharedEnds,
    closed: Receiver<()>,
}

impl Capture {
    pub fn start(mut pipe: PipeReader) -> Self {
        let ends = SharedEnds::default();
        let (on_close, closed) = mpsc::channel();
        let mut sink = ends.clone();
        thread::spawn(move || {
            let _ = io::copy(&mut pipe, &mut sink);
            let _ = on_close.send(());
        });
        Self { ends, closed }
    }

    pub fn finish(self) -> String {
        let _ = self.closed.recv_timeout(TIME_TO_CLOSE);
        let mut ends = self.ends.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Ends { mut head, left_out, tail } = std::mem::take(&mut *ends);
        if left_out > 0 {
            head.extend(format!("\n[{left_out} bytes left out]\n").bytes());
        }
        head.extend(tail);
        String::from_utf8_lossy(&head).into_owned()
    }
}

#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    left_out: usize,
    tail: VecDeque<u8>,
}

#[derive(Clone, Default)]
struct SharedEnds(Arc<Mutex<Ends>>);

impl Write for SharedEnds {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut ends = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (for_head, for_tail) = bytes.split_at(bytes.len().min(KEPT - ends.head.len()));
        ends.head.extend(for_head);
        ends.tail.extend(for_tail);
        let excess = ends.tail.len().saturating_sub(KEPT);
        ends.tail.drain(..excess);
        ends.left_out += excess;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
