//! Writes a backtrace when a signal is about to kill the probe, and then lets the probe die.
//!
//! The handler allocates nothing, because the signal may have come from inside `malloc`.

use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::io::{Cursor, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{fmt, ptr};

use serde::{Serialize, Serializer};

use super::library::LoadedAddress;

const FATAL_SIGNALS: [c_int; 6] =
    [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP];
const MAX_FRAMES: usize = 32;
const MAX_NAME_CHARS: usize = 160;
const MAX_EVENT_BYTES: usize = MAX_FRAMES * (2 * MAX_NAME_CHARS + 64);
/// The frames of the handler and of the kernel's return trampoline.
const OWN_FRAMES: usize = 2;
/// Naming a frame takes the dynamic linker's lock, which another thread may never release.
const BACKTRACE_TIMEOUT_SECONDS: u32 = 3;

static EVENTS: OnceLock<&File> = OnceLock::new();
static FIRST_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// Call this after the runtime is open. glibc loads `libgcc_s` for its first backtrace, and that
/// must neither happen in the handler nor displace the release's own copy.
pub fn trace_fatal_signals(events: &'static File) {
    EVENTS.get_or_init(|| events);
    capture(&mut [Frame(ptr::null_mut())]);
    for signal in FATAL_SIGNALS {
        set_action(signal, on_fatal_signal as *const () as libc::sighandler_t);
    }
}

/// Skips the exit handlers, in which the runtime would wait for the GPU.
pub fn exit_at_once(code: u8) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code.into()) }
}

extern "C" fn on_fatal_signal(signal: c_int) {
    if FIRST_SIGNAL.compare_exchange(0, signal, Ordering::SeqCst, Ordering::SeqCst).is_ok() {
        set_action(libc::SIGALRM, on_fatal_signal as *const () as libc::sighandler_t);
        // SAFETY: `alarm` has no preconditions.
        unsafe { libc::alarm(BACKTRACE_TIMEOUT_SECONDS) };
        let mut frames = [Frame(ptr::null_mut()); MAX_FRAMES];
        let count = capture(&mut frames);
        write_event(frames.get(OWN_FRAMES..count).unwrap_or_default());
    }
    let cause = FIRST_SIGNAL.load(Ordering::SeqCst);
    set_action(cause, libc::SIG_DFL);
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(cause) };
}

fn set_action(signal: c_int, handler: libc::sighandler_t) {
    // SAFETY: all zeros is a valid `sigaction`, with an empty mask.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    action.sa_sigaction = handler;
    // The signal must get through when the handler raises it again.
    action.sa_flags = libc::SA_NODEFER;
    // SAFETY: the handler is `SIG_DFL` or a function that takes the signal's number.
    unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
}

#[inline(always)]
fn capture(frames: &mut [Frame]) -> usize {
    // SAFETY: a `Frame` is a pointer, and the slice has room for this many.
    unsafe { libc::backtrace(frames.as_mut_ptr().cast(), frames.len() as c_int) as usize }
}

fn write_event(frames: &[Frame]) {
    /// Serializes like the `Event` of this name, but borrows.
    #[derive(Serialize)]
    enum Event<'a> {
        Backtrace(&'a [Frame]),
    }
    let mut line = Cursor::new([0; MAX_EVENT_BYTES]);
    if serde_json::to_writer(&mut line, &Event::Backtrace(frames)).is_ok()
        && line.write_all(b"\n").is_ok()
        && let Some(mut events) = EVENTS.get().copied()
    {
        let _ = events.write_all(&line.get_ref()[..line.position() as usize]);
    }
}

/// A return address.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Frame(*mut c_void);

impl Serialize for Frame {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Such as `libc.so.6+0x26472 (abort)`, which is what `addr2line` needs.
impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some(location) = LoadedAddress::of(self.0) else { return write!(out, "{:p}", self.0) };
        let text = |name: &'static CStr| name.to_str().unwrap_or("?");
        let file = text(location.file).rsplit('/').next().unwrap_or_default();
        write!(out, "{file:.MAX_NAME_CHARS$}+{:#x}", location.offset)?;
        match location.symbol {
            Some(symbol) => write!(out, " ({:.MAX_NAME_CHARS$})", text(symbol)),
            None => Ok(()),
        }
    }
}
