//! The probe's entry points. Its logic is library code, so that tests can reach it.

use std::ffi::c_void;
use std::process::ExitCode;

use rocmatrix::probe::{self, heap};

fn main() -> ExitCode {
    heap::start_freeing();
    probe::main()
}

/// Every library in the process calls this one.
#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: C's `free` asks the same of its caller.
    unsafe { heap::free(block) }
}
