//! Running one command in place of this process, as far as a terminal or a parent can tell.
//!
//! The process cannot simply become the command. The harness holds locks while the command runs,
//! and the first process of a container gets only the signals that it has handlers for.

use std::ffi::{c_int, c_void};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};
use std::{io, mem, ptr};

use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};

use super::agent::forbid_core_dumps;

const FORWARDED: [c_int; 8] =
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH];

/// The exit codes that a shell gives for a command that it cannot start.
const EXIT_NOT_FOUND: i32 = 127;
const EXIT_NOT_EXECUTABLE: i32 = 126;
const EXIT_OF_SIGNAL_ZERO: i32 = 128;

/// The command's process id, or 0 when none is running.
static CHILD: AtomicI32 = AtomicI32::new(0);

/// Runs the command with this process's streams and terminal, and passes signals on to it.
pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    end_with_this_process(&mut command);
    let mut child = command.spawn()?;
    CHILD.store(child.id().cast_signed(), Ordering::Relaxed);
    // The handlers come after the start, so that the command inherits an ignored signal as such.
    FORWARDED.into_iter().for_each(forward);
    let status = child.wait();
    CHILD.store(0, Ordering::Relaxed);
    status
}

/// Ends this process with the same exit code, or of the same signal.
pub fn end_like(status: ExitStatus) -> ! {
    let Some(signal) = status.signal() else { process::exit(status.code().unwrap_or(1)) };
    // A dump of this process would replace the command's.
    forbid_core_dumps();
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    // The first process of a container cannot be ended by its own signal.
    process::exit(EXIT_OF_SIGNAL_ZERO + signal)
}

/// The status of a command that could not be started for this reason.
pub fn status_of_start_failure(error: &io::Error) -> ExitStatus {
    let is_missing = error.kind() == io::ErrorKind::NotFound;
    ExitStatus::from_raw(if is_missing { EXIT_NOT_FOUND } else { EXIT_NOT_EXECUTABLE } << 8)
}

/// SIGKILL cannot be passed on, so Linux is asked to send it when this process dies.
fn end_with_this_process(command: &mut Command) {
    let ask = || {
        // SAFETY: this option takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
        Ok(())
    };
    // SAFETY: the closure makes one system call, which is allowed between fork and exec.
    unsafe { command.pre_exec(ask) };
}

fn forward(signal: c_int) {
    // SAFETY: all zeroes are a valid `sigaction`, with no flags and an empty mask.
    let mut action: libc::sigaction = unsafe { mem::zeroed() };
    action.sa_sigaction = send_to_child as *const () as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
    // SAFETY: the action is only read, and its handler is safe to run at any moment.
    unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
}

extern "C" fn send_to_child(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    // A terminal sends its keys to the command too, but a hang-up only to the session's leader.
    let is_from_terminal = info.si_code == libc::SI_KERNEL && signal != SIGHUP;
    let child = CHILD.load(Ordering::Relaxed);
    if child != 0 && !is_from_terminal {
        // SAFETY: takes no pointer, and may be called in a signal handler.
        unsafe { libc::kill(child, signal) };
    }
}
