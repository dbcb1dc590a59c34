//! Collects what a step prints, in bounded memory.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Write};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

/// Bytes kept from each end of the output.
pub const KEPT_BYTES: usize = 512 * 1024;

/// A daemon that left the step's process group may hold the pipe open for ever.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Capture {
    output: SharedOutput,
    closed: Receiver<()>,
}

impl Capture {
    pub fn start(mut pipe: PipeReader) -> Self {
        let output = SharedOutput::default();
        let (on_close, closed) = mpsc::channel();
        let mut sink = output.clone();
        thread::spawn(move || {
            let _ = io::copy(&mut pipe, &mut sink);
            let _ = on_close.send(());
        });
        Self { output, closed }
    }

    pub fn finish(self) -> String {
        let _ = self.closed.recv_timeout(CLOSE_TIMEOUT);
        let mut output = self.output.0.lock().unwrap_or_else(PoisonError::into_inner);
        let HeadAndTail { mut head, left_out, tail } = std::mem::take(&mut *output);
        if left_out > 0 {
            head.extend(format!("\n[{left_out} bytes left out]\n").bytes());
        }
        head.extend(tail);
        String::from_utf8_lossy(&head).into_owned()
    }
}

#[derive(Default)]
struct HeadAndTail {
    head: Vec<u8>,
    left_out: usize,
    tail: VecDeque<u8>,
}

#[derive(Clone, Default)]
struct SharedOutput(Arc<Mutex<HeadAndTail>>);

impl Write for SharedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut output = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (for_head, for_tail) = bytes.split_at(bytes.len().min(KEPT_BYTES - output.head.len()));
        output.head.extend(for_head);
        output.tail.extend(for_tail);
        let excess = output.tail.len().saturating_sub(KEPT_BYTES);
        output.tail.drain(..excess);
        output.left_out += excess;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
