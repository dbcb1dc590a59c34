//! Ctrl-C, SIGTERM and a hang-up. The first asks the work to stop; a later one ends the process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use signal_hook::iterator::Signals;

use crate::util::exit::{Exit, Interrupted};

/// Signals this close together count as one, since `timeout` and CI runners signal the process and
/// then its group.
const REPEAT_WINDOW: Duration = Duration::from_secs(2);

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// A command calls this if it has something to save. The others simply die of the signal.
pub fn catch() -> io::Result<()> {
    let mut caught = vec![SIGINT, SIGTERM];
    if !is_under_nohup() {
        caught.push(SIGHUP);
    }
    for &signal in &caught {
        flag::register(signal, REQUESTED.clone())?;
    }
    // A write beyond `ulimit -f` then fails as on a full disk. Programs that we start still die.
    flag::register(SIGXFSZ, Arc::default())?;
    let mut signals = Signals::new(caught)?;
    thread::Builder::new().spawn(move || {
        let mut first = None;
        for _ in signals.forever() {
            if first.get_or_insert_with(Instant::now).elapsed() > REPEAT_WINDOW {
                process::exit(Exit::Interrupted as i32);
            }
        }
    })?;
    Ok(())
}

fn is_under_nohup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    ignored.is_none_or(|mask| mask >> (SIGHUP - 1) & 1 == 1)
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

/// Any code that waits for long must call this several times a second.
pub fn check() -> Result<(), Interrupted> {
    if requested() { Err(Interrupted) } else { Ok(()) }
}

/// Stops the work as Ctrl-C would. A run calls this when it can no longer save its results.
pub fn request() {
    REQUESTED.store(true, Ordering::Relaxed);
}
