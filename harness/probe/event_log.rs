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
use super::{EXIT_FAILED, EXIT_UNABLE, crash, deadline};
use crate::amdgpu::messages::probe::{Phase, ProbeEvent, StopReason};
use crate::amdgpu::messages::send;

static EVENT_LOG: OnceLock<EventLog> = OnceLock::new();

/// Who started the probe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Harness,
    /// A person also gets the events on stdout, and the verdict in the exit code.
    Person,
}

struct EventLog {
    file: File,
    audience: Audience,
    /// The first stop's exit code, for a person.
    failure: OnceLock<u8>,
    started: Instant,
    phase: Mutex<Option<Phase>>,
    call: Mutex<Option<&'static str>>,
}

impl EventLog {
    fn print_for_person(&self, event: &ProbeEvent) {
        let line = match event {
            ProbeEvent::Phase(phase, _) => format!("== {phase:?}").to_lowercase(),
            ProbeEvent::Loaded { file, .. } => format!("loaded {}", file.display()),
            ProbeEvent::Agent(agent) if agent.chosen => format!("GPU: {}", agent.isas.join(" ")),
            ProbeEvent::Stopped(stop) => {
                let code = if let StopReason::Unable(_) = stop { EXIT_UNABLE } else { EXIT_FAILED };
                self.failure.get_or_init(|| code);
                format!("error: {stop}")
            }
            _ => return,
        };
        // A closed pipe, as after `| head`, must not change the exit code.
        let _ = writeln!(io::stdout(), "{line}");
    }
}

/// Proof that a [`StopReason`] has been recorded. A stop is written where it happens, and not when the
/// error reaches the top, because the destructors on the way call a runtime that may now abort.
#[derive(Debug)]
pub struct Stopped(());

pub type Result<T> = std::result::Result<T, Stopped>;

impl From<Unavailable> for Stopped {
    fn from(reason: Unavailable) -> Self {
        unable(reason.0)
    }
}

/// Runs `work` while events are recorded in the file at this path, and returns the exit code.
pub fn run_logged(
    path: &Path,
    audience: Audience,
    work: impl FnOnce() -> Result<()>,
) -> io::Result<u8> {
    let file = File::options().create(true).append(true).open(path)?;
    EVENT_LOG.get_or_init(|| EventLog {
        file,
        audience,
        failure: OnceLock::new(),
        started: Instant::now(),
        phase: Mutex::default(),
        call: Mutex::default(),
    });
    // A panic would abort the probe, and the harness would blame the runtime for that.
    panic::set_hook(Box::new(|panic| {
        stop_and_exit(StopReason::Unable(format!("the probe {panic}")))
    }));
    phase(Phase::Init);
    // An error has already been recorded as a `Stop`.
    let _ = work();
    Ok(finish())
}

pub fn file() -> Option<&'static File> {
    EVENT_LOG.get().map(|log| &log.file)
}

pub fn record(event: ProbeEvent) {
    let Some(log) = EVENT_LOG.get() else { return };
    if log.audience == Audience::Person {
        log.print_for_person(&event);
    }
    if let Err(error) = send(&log.file, &event) {
        // Going on could lose a failure, and so report a pass.
        eprintln!("error: cannot record the probe's events: {error}");
        crash::exit_at_once(EXIT_UNABLE);
    }
}

pub fn phase(phase: Phase) {
    if replace_latest(|log| &log.phase, phase) {
        record(ProbeEvent::Phase(phase, elapsed()));
    }
}

/// A call that is repeated, as in a wait, is announced once.
pub fn calling(call: &'static str) {
    if replace_latest(|log| &log.call, call) {
        record(ProbeEvent::Calling(call.into()));
    }
}

/// Stores the value in one of the log's fields, and returns whether it differs from the one before.
fn replace_latest<T: Copy + PartialEq>(
    field: fn(&EventLog) -> &Mutex<Option<T>>,
    value: T,
) -> bool {
    let Some(log) = EVENT_LOG.get() else { return false };
    let Ok(mut latest) = field(log).lock() else { return false };
    latest.replace(value) != Some(value)
}

pub fn stop(stop: StopReason) -> Stopped {
    record(ProbeEvent::Stopped(stop));
    Stopped(())
}

pub fn unable(reason: String) -> Stopped {
    stop(StopReason::Unable(reason))
}

pub fn refuse(reason: String) -> Stopped {
    stop(StopReason::Refused(reason))
}

/// Ends the process if the work takes longer than this. Nothing is released then: the GPU is
/// still using it, and the runtime would wait for the GPU.
pub fn with_timeout<T>(timeout: Duration, work: impl FnOnce() -> T) -> T {
    // Dropping the sender on return tells the thread that the work is done.
    let (_sender, finished) = mpsc::channel::<()>();
    thread::spawn(move || {
        if deadline::receive(&finished, timeout, || None) == Err(RecvTimeoutError::Timeout) {
            stop_and_exit(StopReason::TimedOut);
        }
    });
    work()
}

fn stop_and_exit(reason: StopReason) -> ! {
    stop(reason);
    crash::exit_at_once(finish())
}

fn finish() -> u8 {
    record(ProbeEvent::Done(elapsed()));
    EVENT_LOG.get().and_then(|log| log.failure.get().copied()).unwrap_or(0)
}

fn elapsed() -> Duration {
    EVENT_LOG.get().map(|log| log.started.elapsed()).unwrap_or_default()
}
