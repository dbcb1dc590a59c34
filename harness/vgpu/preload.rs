//! The symbols of libc and libdrm that the virtual GPU interposes. All logic is in `vgpu::driver`.
//!
//! Variadic functions are defined with fixed arguments, which x86-64 passes in the same registers.
#![allow(
    clippy::missing_safety_doc,
    reason = "each has the contract of the C function it replaces"
)]

use std::ffi::{CStr, c_char, c_int, c_long, c_uint, c_ulong, c_void};
use std::os::fd::{IntoRawFd, OwnedFd};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{io, mem, ptr};

use libc::{DIR, FILE};

use super::driver::{self, IoctlRequest, drm, shortage, unmapped};

/// The real function that ours replaces. It is looked up on first use and without a lock, because
/// other libraries' constructors, and the children of a fork, may get here at any time.
macro_rules! real_function {
    ($name:ident as $signature:ty) => {{
        static FOUND: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
        if FOUND.load(Ordering::Relaxed).is_null() {
            let name = concat!(stringify!($name), "\0").as_ptr().cast();
            FOUND.store(libc::dlsym(libc::RTLD_NEXT, name), Ordering::Relaxed);
        }
        mem::transmute::<*mut c_void, $signature>(FOUND.load(Ordering::Relaxed))
    }};
}

fn set_errno(errno: c_int) {
    // SAFETY: every thread has an errno of its own, for as long as it lives.
    unsafe { *libc::__errno_location() = errno };
}

fn c_result(result: io::Result<c_int>) -> c_int {
    result.unwrap_or_else(|error| {
        set_errno(error.raw_os_error().unwrap_or(libc::EIO));
        -1
    })
}

/// libdrm returns its errors, where libc sets `errno`.
fn drm_result(result: io::Result<()>) -> c_int {
    result.map_or_else(|error| -error.raw_os_error().unwrap_or(libc::EIO), |()| 0)
}

fn c_descriptor(opened: io::Result<OwnedFd>) -> c_int {
    c_result(opened.map(IntoRawFd::into_raw_fd))
}

/// Calls the real function with the path, or with the virtual machine's file for that path.
unsafe fn with_path<T>(path: *const c_char, real: impl FnOnce(*const c_char) -> T) -> T {
    // SAFETY: the caller passed a C string, or null.
    let name = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) });
    match name.and_then(driver::redirect) {
        Some(redirected) => real(redirected.as_ptr()),
        None => real(path),
    }
}

unsafe fn open_path(path: *const c_char, real: impl FnOnce(*const c_char) -> c_int) -> c_int {
    // SAFETY: the caller passed a C string, or null.
    let name = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) });
    match name.and_then(driver::open) {
        Some(opened) => c_descriptor(opened),
        // SAFETY: as above.
        None => unsafe { with_path(path, real) },
    }
}

/// Each row has the arguments before and after the path, the handler, and the real signature.
macro_rules! path_hooks {
    ($(
        $name:ident($($dir:ident)?; $($arg:ident: $type:ty),*) -> $out:ty, $via:ident, $real:ty;
    )*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            $($dir: c_int,)? path: *const c_char, $($arg: $type),*
        ) -> $out {
            // SAFETY: the real function has this signature, and gets the caller's arguments.
            unsafe { $via(path, |path| real_function!($name as $real)($($dir,)? path, $($arg),*)) }
        }
    )*};
}

type Open = unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int;
type OpenAt = unsafe extern "C" fn(c_int, *const c_char, c_int, ...) -> c_int;
type OpenFile = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut FILE;
type OpenDir = unsafe extern "C" fn(*const c_char) -> *mut DIR;
type Access = unsafe extern "C" fn(*const c_char, c_int) -> c_int;
type Ioctl = unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int;

path_hooks! {
    open(; flags: c_int, mode: c_uint) -> c_int, open_path, Open;
    open64(; flags: c_int, mode: c_uint) -> c_int, open_path, Open;
    __open_2(; flags: c_int) -> c_int, open_path, Open;
    __open64_2(; flags: c_int) -> c_int, open_path, Open;
    openat(dir; flags: c_int, mode: c_uint) -> c_int, open_path, OpenAt;
    openat64(dir; flags: c_int, mode: c_uint) -> c_int, open_path, OpenAt;
    fopen(; mode: *const c_char) -> *mut FILE, with_path, OpenFile;
    fopen64(; mode: *const c_char) -> *mut FILE, with_path, OpenFile;
    opendir(;) -> *mut DIR, with_path, OpenDir;
    access(; mode: c_int) -> c_int, with_path, Access;
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ioctl(fd: c_int, code: c_ulong, args: *mut c_void) -> c_int {
    // SAFETY: the caller vouches for `args` as it would to the kernel, which reads 32 bits of code.
    let request = unsafe { IoctlRequest::new(code as u32, args.cast()) };
    match driver::ioctl(fd, &request) {
        Some(result) => c_result(result.map(|()| 0)),
        // SAFETY: the real function has this signature, and gets the caller's arguments.
        None => unsafe { real_function!(ioctl as Ioctl)(fd, code, args) },
    }
}

/// An allocator may call this from within `dlsym`, so the real function is not looked up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn munmap(address: *mut c_void, len: usize) -> c_int {
    unmapped::note(address as u64, len as u64);
    // SAFETY: the system call gets the caller's arguments.
    unsafe { libc::syscall(libc::SYS_munmap, address, len) as c_int }
}

/// As with `munmap`, the real function is not looked up.
macro_rules! mmap_hooks {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            address: *mut c_void, len: usize, access: c_int, flags: c_int, fd: c_int, offset: i64,
        ) -> *mut c_void {
            let [access, flags, fd] = [access, flags, fd].map(c_long::from);
            let mapped =
                // SAFETY: the system call gets the caller's arguments.
                unsafe { libc::syscall(libc::SYS_mmap, address, len, access, flags, fd, offset) };
            if mapped == -1 && io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM) {
                shortage::note_refused_mapping();
                set_errno(libc::ENOMEM);
            }
            mapped as *mut c_void
        }
    )*};
}
mmap_hooks!(mmap, mmap64);

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_create(
    thread: *mut c_void,
    attributes: *mut c_void,
    start: *mut c_void,
    argument: *mut c_void,
) -> c_int {
    type Create = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_void, *mut c_void) -> c_int;
    // SAFETY: the real function takes four pointers, and gets the caller's.
    let error =
        unsafe { real_function!(pthread_create as Create)(thread, attributes, start, argument) };
    if error == libc::EAGAIN {
        shortage::note_refused_thread();
    }
    error
}

#[unsafe(export_name = "drmOpenRender")]
pub extern "C" fn drm_open_render(minor: c_int) -> c_int {
    c_descriptor(drm::open_render(minor))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amdgpu_device_initialize(
    fd: c_int,
    major: *mut u32,
    minor: *mut u32,
    device: *mut drm::Device,
) -> c_int {
    let Some(found) = drm::Device::for_descriptor(fd) else { return -libc::ENODEV };
    // SAFETY: the caller passed three places to write to.
    unsafe { (*major, *minor, *device) = (drm::VERSION.0, drm::VERSION.1, found) };
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn amdgpu_device_deinitialize(_: drm::Device) -> c_int {
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn amdgpu_device_get_fd(device: drm::Device) -> c_int {
    c_result(device.descriptor())
}

#[unsafe(no_mangle)]
pub extern "C" fn amdgpu_get_marketing_name(_: drm::Device) -> *const c_char {
    drm::MARKETING_NAME.as_ptr()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amdgpu_query_gpu_info(
    device: drm::Device,
    info: *mut drm::GpuInfo,
) -> c_int {
    let Some(found) = device.info() else { return -libc::ENODEV };
    // SAFETY: the caller passed an `amdgpu_gpu_info` to write to.
    unsafe { info.write(found) };
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amdgpu_bo_import(
    device: drm::Device,
    handle_kind: u32,
    handle: c_int,
    imported: *mut drm::Imported,
) -> c_int {
    // SAFETY: the caller passed a place to write to.
    drm_result(device.import(handle_kind, handle).map(|it| unsafe { imported.write(it) }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn amdgpu_bo_export(
    buffer: drm::Buffer,
    handle_kind: u32,
    handle: *mut u32,
) -> c_int {
    // SAFETY: the caller passed a place to write to.
    drm_result(buffer.export(handle_kind).map(|it| unsafe { handle.write(it) }))
}

#[unsafe(no_mangle)]
pub extern "C" fn amdgpu_bo_va_op(
    buffer: drm::Buffer,
    offset: u64,
    len: u64,
    address: u64,
    _flags: u64,
    operation: u32,
) -> c_int {
    drm_result(buffer.change_mapping(operation, offset, len, address))
}

#[unsafe(no_mangle)]
pub extern "C" fn amdgpu_bo_free(buffer: drm::Buffer) -> c_int {
    drm_result(buffer.free())
}

/// These must be replaced too, because the real libdrm would take our handles for pointers.
macro_rules! unsupported {
    ($($name:ident: $what:expr,)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name() -> c_int {
            drm::report_unsupported($what);
            -libc::ENOSYS
        }
    )*};
}
unsupported! {
    amdgpu_bo_alloc: "libdrm's amdgpu_bo_alloc",
    amdgpu_bo_va_op_raw: "libdrm's amdgpu_bo_va_op_raw",
    amdgpu_query_info: "libdrm's amdgpu_query_info",
    amdgpu_bo_cpu_map: drm::FOREIGN_MEMORY,
    amdgpu_bo_query_info: drm::FOREIGN_MEMORY,
    amdgpu_bo_set_metadata: drm::FOREIGN_MEMORY,
}
