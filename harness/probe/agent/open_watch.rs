//! Notices whether any process opens a file.

use std::ffi::CString;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub struct OpenWatch(File);

impl OpenWatch {
    /// `None` if the file cannot be watched.
    pub fn start(file: &Path) -> Option<Self> {
        let path = CString::new(file.as_os_str().as_bytes()).ok()?;
        // SAFETY: takes no pointer.
        let fd = unsafe { libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC) };
        // SAFETY: a descriptor that is not negative is new, so nothing else owns it.
        let watch = Self((fd >= 0).then(|| unsafe { File::from_raw_fd(fd) })?);
        // SAFETY: the path is a C string.
        unsafe { libc::inotify_add_watch(watch.0.as_raw_fd(), path.as_ptr(), libc::IN_OPEN) };
        // A sandbox may accept a watch and report nothing, so it is tried out first.
        File::open(file).ok()?;
        (!watch.stayed_unopened()).then_some(watch)
    }

    /// Whether no process opened the file since the last call.
    pub fn stayed_unopened(&self) -> bool {
        (&self.0).read(&mut [0; 4096]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}
