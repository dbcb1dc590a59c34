//! All the unsafe code of the driver: system calls that std lacks, and the caller's pointers.

use std::ffi::c_int;
use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::thread::{self, JoinHandle};
use std::{io, mem, process, ptr};

use crate::vgpu::isa::Region;

pub fn errno(code: c_int) -> io::Error {
    io::Error::from_raw_os_error(code)
}

/// A C structure that may be made from any bytes.
///
/// # Safety
///
/// The type holds nothing but integers.
pub unsafe trait PlainData: Copy + Default {}
// SAFETY: it is an integer.
unsafe impl PlainData for u32 {}
// SAFETY: it is an integer.
unsafe impl PlainData for u64 {}

/// Declares C structures, and checks that every field is [`PlainData`].
macro_rules! plain_structs {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[repr(C)]
        #[derive(Debug, Clone, Copy, Default)]
        pub struct $name { $(pub $field: $type),* }
        // SAFETY: the bounds admit only fields that are plain themselves.
        unsafe impl $crate::vgpu::driver::sys::PlainData for $name
        where $($type: $crate::vgpu::driver::sys::PlainData),* {}
    )*};
}
pub(super) use plain_structs;

/// One call of `ioctl`.
pub struct IoctlRequest {
    code: u32,
    args: *mut u8,
}

impl IoctlRequest {
    /// # Safety
    ///
    /// If the request is for the virtual driver, `args` and every pointer in it must be valid in
    /// the way that KFD's interface demands.
    pub unsafe fn new(code: u32, args: *mut u8) -> Self {
        Self { code, args }
    }

    /// The letter of the driver that it is meant for.
    pub(super) fn driver(&self) -> u8 {
        (self.code >> 8) as u8
    }

    pub(super) fn number(&self) -> u8 {
        self.code as u8
    }

    /// Passes the arguments to `handle`. Structures grow from release to release, so only the part
    /// that both sides know is copied in and out.
    pub(super) fn with_args<T: PlainData>(
        &self,
        handle: impl FnOnce(&mut T) -> io::Result<()>,
    ) -> io::Result<()> {
        const SIZE_MASK: u32 = 0x3fff;
        if self.args.is_null() {
            return Err(errno(libc::EFAULT));
        }
        let len = size_of::<T>().min((self.code >> 16 & SIZE_MASK) as usize);
        let mut args = T::default();
        // SAFETY: both sides have `len` bytes, and any bytes make a `T`.
        unsafe { ptr::copy_nonoverlapping(self.args, (&raw mut args).cast(), len) };
        handle(&mut args)?;
        // SAFETY: as above.
        unsafe { ptr::copy_nonoverlapping((&raw const args).cast(), self.args, len) };
        Ok(())
    }

    /// The address of what follows the arguments.
    pub(super) fn after_args<T>(&self) -> u64 {
        self.args.wrapping_add(size_of::<T>()) as u64
    }

    /// Copies an array that the arguments point to.
    pub(super) fn read_array<T: PlainData>(&self, address: u64, len: u32) -> Vec<T> {
        // SAFETY: the maker of `self` vouched for the pointers in the arguments.
        (0..len as usize)
            .map(|i| unsafe { (address as *const T).add(i).read_unaligned() })
            .collect()
    }

    pub(super) fn write_array<T: PlainData>(&self, address: u64, items: &[T]) {
        for (i, item) in items.iter().enumerate() {
            // SAFETY: the maker of `self` vouched for the pointers in the arguments.
            unsafe { (address as *mut T).add(i).write_unaligned(*item) };
        }
    }
}

/// Memory of the program itself, which it has lent to the GPU.
pub fn host_memory(gpu_address: u64, host_address: u64, len: u64, writable: bool) -> Region {
    // SAFETY: the program must keep what it has lent mapped while the GPU uses it. One that does
    // not dies of SIGSEGV here, where a real GPU would have ended it with a page fault.
    unsafe {
        Region::new(gpu_address, host_address as *mut u8, len as usize, writable, Arc::new(()))
    }
}

/// Maps part of a file, and frees that part when the last copy of the region is dropped. `guard` is
/// dropped after that.
pub fn map_file(
    file: &File,
    offset: u64,
    len: u64,
    gpu_address: u64,
    writable: bool,
    guard: impl Send + Sync + 'static,
) -> io::Result<Region> {
    let len = len as usize;
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    let host = unsafe {
        libc::mmap(
            ptr::null_mut(),
            len,
            protection,
            libc::MAP_SHARED,
            file.as_raw_fd(),
            offset as _,
        )
    };
    if host == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    let mapping = Arc::new((Mapping { address: host as usize, len }, guard));
    // SAFETY: the bytes stay mapped until `mapping` is dropped.
    Ok(unsafe { Region::new(gpu_address, host.cast(), len, writable, mapping) })
}

struct Mapping {
    address: usize,
    len: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is our own mapping, and no region points into it any more.
        unsafe { libc::madvise(self.address as _, self.len, libc::MADV_REMOVE) };
        // SAFETY: as above.
        unsafe { libc::munmap(self.address as _, self.len) };
    }
}

/// Whether the process has something mapped in every one of these pages.
pub fn is_mapped(pages: &Range<u64>) -> bool {
    // SAFETY: with this flag, Linux only looks the range up.
    unsafe { libc::msync(pages.start as _, (pages.end - pages.start) as _, libc::MS_ASYNC) == 0 }
}

pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string. glibc 2.17 has no wrapper for this call.
    let fd = unsafe { libc::syscall(libc::SYS_memfd_create, c"vgpu".as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(fd as RawFd) })
}

/// Opens the file that an environment variable names. Unlike std, this allocates nothing.
pub fn open_for_appending(variable: &str) -> Option<File> {
    let mut name = [0_u8; 64];
    name[..63].get_mut(..variable.len())?.copy_from_slice(variable.as_bytes());
    // SAFETY: the name ends in a zero byte.
    let path = ptr::NonNull::new(unsafe { libc::getenv(name.as_ptr().cast()) })?;
    let flags = libc::O_WRONLY | libc::O_APPEND | libc::O_CREAT | libc::O_CLOEXEC;
    // SAFETY: the path is a C string. The C library's `open` would come back to the driver.
    let fd = unsafe { libc::syscall(libc::SYS_open, path.as_ptr(), flags, 0o666) };
    // SAFETY: a descriptor that is not negative is new, so nothing else owns it.
    (fd >= 0).then(|| unsafe { File::from_raw_fd(fd as RawFd) })
}

/// The device and inode behind a descriptor, which need not be open.
pub fn file_identity(fd: RawFd) -> Option<(u64, u64)> {
    // SAFETY: `stat` is made of integers.
    let mut status: libc::stat = unsafe { mem::zeroed() };
    // SAFETY: `status` is a place to write to.
    (unsafe { libc::fstat(fd, &mut status) } == 0).then_some((status.st_dev, status.st_ino))
}

/// The clock that the runtime compares the GPU's with.
pub fn nanoseconds() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a place to write to.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Starts a thread that never takes a signal meant for the program, whose own threads may be
/// waiting for it.
pub fn spawn_with_signals_blocked(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    // SAFETY: `sigset_t` is made of integers.
    let [mut blocked, mut before]: [libc::sigset_t; 2] = unsafe { mem::zeroed() };
    // SAFETY: both sets are places to write to. The new thread inherits this thread's mask.
    unsafe {
        libc::sigfillset(&mut blocked);
        for own_fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
            libc::sigdelset(&mut blocked, own_fault);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut before);
    }
    let thread = thread::Builder::new().name(name.into()).spawn(work);
    // SAFETY: `before` was filled in above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    thread
}

/// Ends the process without the exit handlers, which would wait for the GPU.
pub fn exit_at_once(code: c_int) -> ! {
    // SAFETY: this has no preconditions.
    unsafe { libc::_exit(code) }
}

/// A value for each process. The child of a fork starts without one: the parent's threads, and
/// whatever locks they held, are of no use to it.
pub struct PerProcess<T>(AtomicPtr<(u32, T)>);

impl<T: Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    pub fn get(&'static self) -> Option<&'static T> {
        Self::if_ours(self.0.load(Ordering::Acquire))
    }

    /// Replaces a value that is missing or no longer `is_usable`. Of two threads, the first wins.
    pub fn get_or_make(
        &'static self,
        is_usable: impl Fn(&T) -> bool,
        make: impl Fn() -> io::Result<T>,
    ) -> io::Result<&'static T> {
        loop {
            let seen = self.0.load(Ordering::Acquire);
            if let Some(value) = Self::if_ours(seen).filter(|value| is_usable(value)) {
                return Ok(value);
            }
            let made = Box::into_raw(Box::new((process::id(), make()?)));
            if self.0.compare_exchange(seen, made, Ordering::AcqRel, Ordering::Acquire).is_err() {
                // SAFETY: the box is the one made above, and was never shared.
                drop(unsafe { Box::from_raw(made) });
            }
        }
    }

    fn if_ours(stored: *mut (u32, T)) -> Option<&'static T> {
        // SAFETY: a stored pointer is null, or from a box that is never freed.
        let (owner, value) = unsafe { stored.as_ref() }?;
        (*owner == process::id()).then_some(value)
    }
}
