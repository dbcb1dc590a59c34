//! Replaces `free`, so that nothing is freed while the runtime shuts down.
//!
//! ROCr 6.1 locks a mutex that it has just freed, in `hsa_shut_down`. That hangs if malloc has
//! reused the block, which depends on as little as the length of a path. If the block is never
//! freed, it still reads as a destroyed mutex, and the verdict is the same on every machine.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

type Free = unsafe extern "C" fn(*mut c_void);

/// The allocator's own `free`, or null while blocks are kept.
static REAL_FREE: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

/// Looks up the real `free`. This cannot be left to the first call, since `dlsym` may call `free`.
pub fn start_freeing() {
    // SAFETY: the name ends in a zero byte.
    REAL_FREE.store(unsafe { libc::dlsym(libc::RTLD_NEXT, c"free".as_ptr()) }, Ordering::Relaxed);
}

pub fn stop_freeing() {
    REAL_FREE.store(ptr::null_mut(), Ordering::Relaxed);
}

/// # Safety
/// `block` is null, or is a live block from `malloc`.
pub unsafe fn free(block: *mut c_void) {
    let address = REAL_FREE.load(Ordering::Relaxed);
    // SAFETY: the address is null, or that of a function with this signature.
    if let Some(real_free) = unsafe { mem::transmute::<*mut c_void, Option<Free>>(address) } {
        // SAFETY: the caller vouches for the block.
        unsafe { real_free(block) }
    }
}
