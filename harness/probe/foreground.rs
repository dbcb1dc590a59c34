//! Running one command in place of this process, as far as a terminal or a parent can tell.
//!
//! The process cannot simply become the command. The harness holds locks while the command runs,
//! and the first process of a container gets only the signals that it has handlers for.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};
use std::{io, mem, ptr, thread};

use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};

use super::agent::forbid_core_dumps;
use crate::amdgpu::messages::agent::ProcessSpec;

const FORWARDED: [c_int; 8] =
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH];

/// The exit codes that a shell gives for a command that it cannot start.
const EXIT_NOT_FOUND: i32 = 127;
const EXIT_NOT_EXECUTABLE: i32 = 126;
const EXIT_OF_SIGNAL_ZERO: i32 = 128;

/// The command's process id, or 0 when none is running.
static CHILD: AtomicI32 = AtomicI32::new(0);
/// A signal that came while the command was starting, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);

/// Runs the command with this process's streams and terminal, and passes signals on to it.
pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    end_with_this_process(&mut command);
    // A signal that is ignored here, as under `nohup`, stays ignored in the command.
    FORWARDED.into_iter().filter(|&signal| !is_ignored(signal)).for_each(forward);
    let mut child = command.spawn()?;
    CHILD.store(child.id().cast_signed(), Ordering::SeqCst);
    send_pending();
    let status = child.wait();
    CHILD.store(0, Ordering::SeqCst);
    status
}

/// As the first process of a container, runs the step until it ends or the harness does. The
/// harness holds a lock on `request` for as long as it lives.
pub(super) fn run_in_container(step: &ProcessSpec, request: File) -> ! {
    thread::spawn(move || {
        if request.lock_shared().is_ok() {
            process::exit(EXIT_OF_SIGNAL_ZERO + libc::SIGKILL);
        }
    });
    end_like(run(step.command()).unwrap_or_else(|error| {
        eprintln!("error: cannot start {}: {error}", step.program());
        status_of_start_failure(&error)
    }))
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

fn is_ignored(signal: c_int) -> bool {
    let mut current = empty_action();
    // SAFETY: the action is only written to, and nothing is changed.
    unsafe { libc::sigaction(signal, ptr::null(), &mut current) };
    current.sa_sigaction == libc::SIG_IGN
}

fn empty_action() -> libc::sigaction {
    // SAFETY: all zeroes are a valid `sigaction`, with no flags and an empty mask.
    unsafe { mem::zeroed() }
}

fn forward(signal: c_int) {
    let mut action = empty_action();
    action.sa_sigaction = send_to_child as *const () as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
    // SAFETY: the action is only read, and its handler is safe to run at any moment.
    unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
}

extern "C" fn send_to_child(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    // A terminal sends its keys to the command too, but a hang-up only to the session's leader.
    let is_from_terminal = info.si_code == libc::SI_KERNEL && signal != SIGHUP;
    if !is_from_terminal || CHILD.load(Ordering::SeqCst) == 0 {
        PENDING.store(signal, Ordering::SeqCst);
        send_pending();
    }
}

fn send_pending() {
    let child = CHILD.load(Ordering::SeqCst);
    if child != 0
        && let signal @ 1.. = PENDING.swap(0, Ordering::SeqCst)
    {
        // SAFETY: takes no pointer, and may be called in a signal handler.
        unsafe { libc::kill(child, signal) };
    }
}
