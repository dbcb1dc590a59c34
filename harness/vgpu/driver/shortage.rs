//! Telling the harness that the process was refused memory or a thread. The runtime's own status for
//! that is one which it also gives to code that it cannot run.
//!
//! Allocators call `mmap` while they hold their own locks, so nothing here allocates.

use std::io::{self, Cursor, Write};

use super::sys;
use crate::amdgpu::messages::vgpu::{NOTICES_VARIABLE, Shortage, VgpuNotice};
use crate::ulimit;

/// Reports the shortage, and returns the error with which to refuse the request.
pub(super) fn refuse(shortage: Shortage) -> io::Error {
    report(shortage);
    sys::errno(libc::ENOMEM)
}

/// Without a limit, Linux refuses only a size that no machine would give.
pub fn note_refused_mapping() {
    if [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|it| ulimit::of(it).is_some()) {
        report(Shortage::AddressSpace);
    }
}

pub fn note_refused_thread() {
    report(Shortage::Threads);
}

fn report(shortage: Shortage) {
    let mut line = Cursor::new([0; 64]);
    if serde_json::to_writer(&mut line, &VgpuNotice::RanShort(shortage)).is_ok()
        && line.write_all(b"\n").is_ok()
        && let Some(mut file) = sys::open_for_appending(NOTICES_VARIABLE)
    {
        let _ = file.write_all(&line.get_ref()[..line.position() as usize]);
    }
}
