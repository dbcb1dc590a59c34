//! Ctrl-C and SIGTERM. The first asks the work to stop; a second ends the process.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::exit::{Exit, Interrupted};

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// For commands that have something to save. The others simply die of the signal.
pub fn catch() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, Exit::Interrupted as i32, REQUESTED.clone())?;
        flag::register(signal, REQUESTED.clone())?;
    }
    Ok(())
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

/// Whatever waits for long calls this several times a second.
pub fn check() -> Result<(), Interrupted> {
    if requested() { Err(Interrupted) } else { Ok(()) }
}

/// Stops the work from within, when its results can no longer be kept.
pub fn request() {
    REQUESTED.store(true, Ordering::Relaxed);
}
