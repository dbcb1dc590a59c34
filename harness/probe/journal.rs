//! The file of events from which the harness learns how far the probe got.
//!
//! It is global because the handlers of signals and panics, and the deadline's thread, write too.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{panic, thread};

use super::crash;
use super::library::Unavailable;
use crate::amdgpu::messages::probe::{Event, Phase, Stop};
use crate::amdgpu::messages::send;

static JOURNAL: OnceLock<Journal> = OnceLock::new();

struct Journal {
    file: File,
    started: Instant,
    phase: Mutex<Option<Phase>>,
    call: Mutex<Option<&'static str>>,
}

/// Proof that a [`Stop`] is in the journal. It is written at once, and not when the error has
/// travelled up, because the destructors on the way call a runtime that may now abort.
#[derive(Debug)]
pub struct Stopped(());

pub type Result<T> = std::result::Result<T, Stopped>;

impl From<Unavailable> for Stopped {
    fn from(reason: Unavailable) -> Self {
        stop(Stop::Unable(reason.0))
    }
}

/// Does the work with a journal at this path, and ends the journal.
pub fn keep(path: &Path, work: impl FnOnce() -> Result<()>) -> io::Result<()> {
    let file = File::options().create(true).append(true).open(path)?;
    JOURNAL.get_or_init(|| Journal {
        file,
        started: Instant::now(),
        phase: Mutex::default(),
        call: Mutex::default(),
    });
    // Our own abort would be taken for the runtime's.
    panic::set_hook(Box::new(|panic| give_up(Stop::Unable(format!("the probe {panic}")))));
    phase(Phase::Init);
    // Whatever stopped the work is on record.
    let _ = work();
    record(Event::Done(elapsed()));
    Ok(())
}

pub fn file() -> Option<&'static File> {
    JOURNAL.get().map(|journal| &journal.file)
}

pub fn record(event: Event) {
    if let Some(Err(error)) = file().map(|file| send(file, &event)) {
        // Going on could lose a failure, and so report a pass.
        eprintln!("error: cannot record the probe's events: {error}");
        crash::exit_at_once(super::EXIT_UNABLE);
    }
}

pub fn phase(phase: Phase) {
    if changes(|journal| &journal.phase, phase) {
        record(Event::Phase(phase, elapsed()));
    }
}

/// A call that is repeated, as in a wait, is announced once.
pub fn calling(call: &'static str) {
    if changes(|journal| &journal.call, call) {
        record(Event::Calling(call.into()));
    }
}

fn changes<T: Copy + PartialEq>(latest: fn(&Journal) -> &Mutex<Option<T>>, value: T) -> bool {
    let latest = JOURNAL.get().and_then(|journal| latest(journal).lock().ok());
    latest.is_some_and(|mut latest| latest.replace(value) != Some(value))
}

pub fn stop(stop: Stop) -> Stopped {
    record(Event::Stopped(stop));
    Stopped(())
}

/// Ends the process if the work takes longer than this. Nothing is released then: the GPU is
/// still using it, and the runtime would wait for the GPU.
pub fn within<T>(timeout: Duration, work: impl FnOnce() -> T) -> T {
    let (_working, finished) = mpsc::channel::<()>();
    thread::spawn(move || {
        if finished.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
            give_up(Stop::TimedOut);
        }
    });
    work()
}

fn give_up(reason: Stop) -> ! {
    stop(reason);
    record(Event::Done(elapsed()));
    crash::exit_at_once(0)
}

fn elapsed() -> Duration {
    JOURNAL.get().map(|journal| journal.started.elapsed()).unwrap_or_default()
}
