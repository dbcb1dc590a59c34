//! The system calls that the agent needs and the standard library lacks.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::{io, mem, ptr};

pub fn kill(pid: u32) {
    // SAFETY: takes no pointer. A process that is already gone gives ESRCH, which is harmless.
    unsafe { libc::kill(pid.cast_signed(), libc::SIGKILL) };
}

pub fn kill_group(leader: u32) {
    // SAFETY: takes no pointer. A group that is already gone gives ESRCH, which is harmless.
    unsafe { libc::killpg(leader.cast_signed(), libc::SIGKILL) };
}

/// As the first process of a container, the agent inherits whatever a step abandons.
pub fn reap_orphans() {
    // SAFETY: the status pointer may be null.
    while unsafe { libc::waitpid(-1, ptr::null_mut(), libc::WNOHANG) } > 0 {}
}

/// Crashes are everyday results here, and their dumps would fill the disk.
pub fn forbid_core_dumps() {
    let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`, which is only read.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
}

/// Waits for the child. Also returns the most bytes that it, or any one of its children, held.
pub fn wait_and_measure(child: Child) -> io::Result<(ExitStatus, u64)> {
    let mut status = 0;
    // SAFETY: `rusage` is made of integers.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: both pointers are places to write to.
    while unsafe { libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok((ExitStatus::from_raw(status), usage.ru_maxrss.cast_unsigned() * 1024))
}
