//! The libraries through which a request came to the driver.

use std::ffi::{CStr, CString, c_void};
use std::{mem, ptr};

const MOST_FRAMES: usize = 32;

/// A call that has not returned yet.
pub struct Frame {
    /// Where it will return to.
    pub address: usize,
    /// The path of the library that holds that address.
    library: CString,
}

/// This thread's innermost calls, from the inside out.
pub fn frames() -> Vec<Frame> {
    let mut addresses = [ptr::null_mut(); MOST_FRAMES];
    // SAFETY: the array has room for that many addresses.
    let count = unsafe { libc::backtrace(addresses.as_mut_ptr(), MOST_FRAMES as _) };
    addresses.into_iter().take(count as usize).filter_map(Frame::at).collect()
}

impl Frame {
    fn at(address: *mut c_void) -> Option<Self> {
        // SAFETY: `Dl_info` is made of pointers, which may be null.
        let mut found: libc::Dl_info = unsafe { mem::zeroed() };
        // SAFETY: `found` is a place to write to, and the address is only looked up.
        if unsafe { libc::dladdr(address, &mut found) } == 0 || found.dli_fname.is_null() {
            return None;
        }
        // SAFETY: the name is a C string, of a library that stays loaded while it has a frame.
        let library = unsafe { CStr::from_ptr(found.dli_fname) }.to_owned();
        Some(Self { address: address as usize, library })
    }

    /// Whether the library's file name starts so. A version follows, or in a wheel a digest.
    pub fn is_in(&self, library: &str) -> bool {
        let mut parts = self.library.to_bytes().rsplit(|&byte| byte == b'/');
        parts.next().is_some_and(|name| name.starts_with(library.as_bytes()))
    }

    /// The address of a symbol that the library exports.
    pub fn symbol(&self, name: &CStr) -> Option<u64> {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        // SAFETY: the path is a C string, and with these flags no code is loaded or run.
        let library = unsafe { libc::dlopen(self.library.as_ptr(), flags) };
        if library.is_null() {
            return None;
        }
        // SAFETY: the handle is open, and the name is a C string.
        let symbol = unsafe { libc::dlsym(library, name.as_ptr()) };
        // SAFETY: this gives up only the reference that was taken above.
        unsafe { libc::dlclose(library) };
        (!symbol.is_null()).then_some(symbol as u64)
    }
}
