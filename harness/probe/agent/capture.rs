//! Collects what a step prints, in bounded memory.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{mem, thread};

/// Bytes kept from each end of the output.
pub const KEPT_BYTES: usize = 512 * 1024;
/// The same for output with markers: of it all, and of each section that follows a marker.
const KEPT_MARKED_BYTES: usize = 32 * 1024 * 1024;
const KEPT_SECTION_BYTES: usize = 64 * 1024;
const MAX_LINE_BYTES: u64 = 1024 * 1024;

/// A daemon that left the step's process group may hold the pipe open for ever.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Capture {
    output: SharedOutput,
    closed: Receiver<()>,
}

impl Capture {
    /// A line that contains one of the `markers` starts a new section.
    pub fn start(mut pipe: PipeReader, markers: Vec<String>) -> Self {
        // A long list of tests has no marker in it, and must be kept whole.
        let first_bytes = if markers.is_empty() { KEPT_BYTES } else { KEPT_MARKED_BYTES };
        let output = SharedOutput(Arc::new(Mutex::new(Output {
            earlier: HeadAndTail::new(KEPT_MARKED_BYTES),
            section: HeadAndTail::new(first_bytes),
            last_marker: None,
        })));
        let (on_close, closed) = mpsc::channel();
        let mut sink = output.clone();
        thread::spawn(move || {
            let _ = match markers.as_slice() {
                [] => io::copy(&mut pipe, &mut sink).map(drop),
                markers => copy_in_sections(pipe, &sink, markers),
            };
            let _ = on_close.send(());
        });
        Self { output, closed }
    }

    pub fn last_marker(&self) -> Option<Instant> {
        self.output.lock().last_marker
    }

    pub fn finish(self) -> String {
        let _ = self.closed.recv_timeout(CLOSE_TIMEOUT);
        let mut output = self.output.lock();
        output.end_section();
        let whole = mem::replace(&mut output.earlier, HeadAndTail::new(0));
        String::from_utf8_lossy(&whole.into_bytes()).into_owned()
    }
}

fn copy_in_sections(pipe: PipeReader, sink: &SharedOutput, markers: &[String]) -> io::Result<()> {
    let mut pipe = BufReader::new(pipe);
    let mut line = Vec::new();
    while pipe.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        let text = String::from_utf8_lossy(&line);
        let mut output = sink.lock();
        if markers.iter().any(|marker| text.contains(marker)) {
            output.end_section();
            output.earlier.add(&line);
            output.last_marker = Some(Instant::now());
        } else {
            output.section.add(&line);
        }
        line.clear();
    }
    Ok(())
}

struct Output {
    /// The sections that have ended, and the lines with markers.
    earlier: HeadAndTail,
    section: HeadAndTail,
    last_marker: Option<Instant>,
}

impl Output {
    fn end_section(&mut self) {
        let ended = mem::replace(&mut self.section, HeadAndTail::new(KEPT_SECTION_BYTES));
        self.earlier.add(&ended.into_bytes());
    }
}

#[derive(Clone)]
struct SharedOutput(Arc<Mutex<Output>>);

impl SharedOutput {
    fn lock(&self) -> MutexGuard<'_, Output> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for SharedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock().section.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct HeadAndTail {
    kept_bytes: usize,
    head: Vec<u8>,
    left_out: usize,
    tail: VecDeque<u8>,
}

impl HeadAndTail {
    fn new(kept_bytes: usize) -> Self {
        Self { kept_bytes, head: Vec::new(), left_out: 0, tail: VecDeque::new() }
    }

    fn add(&mut self, bytes: &[u8]) {
        let (for_head, for_tail) =
            bytes.split_at(bytes.len().min(self.kept_bytes - self.head.len()));
        self.head.extend(for_head);
        self.tail.extend(for_tail);
        let excess = self.tail.len().saturating_sub(self.kept_bytes);
        self.tail.drain(..excess);
        self.left_out += excess;
    }

    fn into_bytes(self) -> Vec<u8> {
        let Self { mut head, left_out, tail, .. } = self;
        if left_out > 0 {
            head.extend(format!("\n[{left_out} bytes left out]\n").bytes());
        }
        head.extend(tail);
        head
    }
}
