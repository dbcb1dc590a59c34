//! Telling the harness what only the virtual GPU knows.

use std::fs::File;
use std::io::{self, Write};
use std::{env, panic};

use super::sys;
use crate::amdgpu::messages;
use crate::amdgpu::messages::vgpu::{
    EXIT_UNSUPPORTED, NOTICES_VARIABLE, UNSUPPORTED_PREFIX, VgpuNotice,
};

/// Appends the notice to the harness's file, or prints it where there is none.
pub fn send(notice: VgpuNotice) {
    // The file is opened each time, since the program may close descriptors that it does not know.
    let open = |path| File::options().create(true).append(true).open(path).ok();
    let file = env::var_os(NOTICES_VARIABLE).and_then(open);
    if file.is_some_and(|file| messages::send(file, &notice).is_ok()) {
        return;
    }
    let text = match notice {
        VgpuNotice::Opened | VgpuNotice::Dispatched => return,
        VgpuNotice::Unsupported(what) => format!("not implemented: {what}"),
        VgpuNotice::Fault(what) | VgpuNotice::RefusedQueue(what) => what,
        VgpuNotice::Found(finding) => finding.to_string(),
        VgpuNotice::RanShort(shortage) => shortage.to_string(),
        VgpuNotice::Panicked(what) => format!("internal error: {what}"),
    };
    let _ = writeln!(io::stderr(), "virtual GPU: {text}");
}

/// Says what the virtual GPU lacks, and returns the error with which to refuse the request.
pub fn unsupported(what: impl Into<String>) -> io::Error {
    send(VgpuNotice::Unsupported(what.into()));
    sys::errno(libc::EINVAL)
}

/// Ends the process because the virtual GPU lacks something. Reporting an error to the runtime
/// instead would put the blame on the kernel, and old runtimes would wait for ever.
pub fn exit_unsupported(unsupported: String) -> ! {
    // Without the harness, `send` prints the same line.
    if env::var_os(NOTICES_VARIABLE).is_some() {
        let _ = io::stderr().write_all(format!("{UNSUPPORTED_PREFIX}{unsupported}\n").as_bytes());
    }
    send(VgpuNotice::Unsupported(unsupported));
    sys::exit_at_once(EXIT_UNSUPPORTED)
}

/// This library has its own copy of std, so the hook sees only our panics, and not the program's.
pub fn report_panics() {
    panic::set_hook(Box::new(|panic| send(VgpuNotice::Panicked(panic.to_string()))));
}
