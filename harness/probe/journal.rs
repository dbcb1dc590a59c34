//! The file of events from which the harness learns how far the probe got.
//!
//! It is global because the handlers of signals and panics, and the deadline's thread, write too.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{panic, thread};

use super::library::Unavailable;
use super::{EXIT_FAILED, EXIT_UNABLE, crash};
use crate::amdgpu::messages::probe::{Event, Phase, Stop};
use crate::amdgpu::messages::send;

static JOURNAL: OnceLock<Journal> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Harness,
    /// Also gets the events on stdout, and the verdict in the exit code.
    Person,
}

struct Journal {
    file: File,
    audience: Audience,
    /// The first stop's exit code, for a person.
    failure: OnceLock<u8>,
    started: Instant,
    phase: Mutex<Option<Phase>>,
    call: Mutex<Option<&'static str>>,
}

impl Journal {
    fn narrate(&self, event: &Event) {
        let line = match event {
            Event::Phase(phase, _) => format!("== {phase:?}").to_lowercase(),
            Event::Loaded { file, .. } => format!("loaded {}", file.display()),
            Event::Agent(agent) if agent.chosen => format!("GPU: {}", agent.isas.join(" ")),
            Event::Stopped(stop) => {
                let code = if let Stop::Unable(_) = stop { EXIT_UNABLE } else { EXIT_FAILED };
                self.failure.get_or_init(|| code);
                format!("error: {stop}")
            }
            _ => return,
        };
        // A reader that has seen enough must not change the exit code.
        let _ = writeln!(io::stdout(), "{line}");
    }
}

/// Proof that a [`Stop`] is in the journal. It is written at once, and not when the error has
/// travelled up, because the destructors on the way call a runtime that may now abort.
#[derive(Debug)]
pub struct Stopped(());

pub type Result<T> = std::result::Result<T, Stopped>;

impl From<Unavailable> for Stopped {
    fn from(reason: Unavailable) -> Self {
        unable(reason.0)
    }
}

/// Does the work with a journal at this path, and returns the exit code.
pub fn keep(path: &Path, audience: Audience, work: impl FnOnce() -> Result<()>) -> io::Result<u8> {
    let file = File::options().create(true).append(true).open(path)?;
    JOURNAL.get_or_init(|| Journal {
        file,
        audience,
        failure: OnceLock::new(),
        started: Instant::now(),
        phase: Mutex::default(),
        call: Mutex::default(),
    });
    // Our own abort would be taken for the runtime's.
    panic::set_hook(Box::new(|panic| give_up(Stop::Unable(format!("the probe {panic}")))));
    phase(Phase::Init);
    // Whatever stopped the work is on record.
    let _ = work();
    Ok(finish())
}

pub fn file() -> Option<&'static File> {
    JOURNAL.get().map(|journal| &journal.file)
}

pub fn record(event: Event) {
    let Some(journal) = JOURNAL.get() else { return };
    if journal.audience == Audience::Person {
        journal.narrate(&event);
    }
    if let Err(error) = send(&journal.file, &event) {
        // Going on could lose a failure, and so report a pass.
        eprintln!("error: cannot record the probe's events: {error}");
        crash::exit_at_once(EXIT_UNABLE);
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

pub fn unable(reason: String) -> Stopped {
    stop(Stop::Unable(reason))
}

pub fn refuse(reason: String) -> Stopped {
    stop(Stop::Refused(reason))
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
    crash::exit_at_once(finish())
}

fn finish() -> u8 {
    record(Event::Done(elapsed()));
    JOURNAL.get().and_then(|journal| journal.failure.get().copied()).unwrap_or(0)
}

fn elapsed() -> Duration {
    JOURNAL.get().map(|journal| journal.started.elapsed()).unwrap_or_default()
}
