//! How many threads a dispatch may use.

use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, thread};

use super::Halt;

/// The harness names the CPUs that `--jobs` leaves for this process. Without it, all may be used.
pub const CPUS_VARIABLE: &str = "ROCMATRIX_VGPU_CPUS";
/// With this, the user has every dispatch spread over that many threads, however short it is.
pub const THREADS_VARIABLE: &str = "ROCMATRIX_VGPU_THREADS";

const MAX_THREADS: usize = 256;
/// A dispatch earns another thread with this many instructions, which cost more than starting one.
const INSTRUCTIONS_PER_THREAD: u64 = 1 << 15;

/// The threads that help the queues of this process.
static HELPERS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
pub enum Threads {
    Exactly(usize),
    AsEarned,
}

/// The right to run one more thread, which ends when this is dropped.
pub struct Permit(());

impl Threads {
    pub fn from_environment() -> Result<Self, Halt> {
        static SETTING: LazyLock<Option<String>> = LazyLock::new(|| variable(THREADS_VARIABLE));
        let Some(setting) = &*SETTING else { return Ok(Self::AsEarned) };
        let count = setting.parse().ok().filter(|count| (1..=MAX_THREADS).contains(count));
        count.map(Self::Exactly).ok_or_else(|| {
            Halt::Unsupported(format!(
                "{THREADS_VARIABLE}={setting}, which must be a number from 1 to {MAX_THREADS}"
            ))
        })
    }

    /// For a dispatch that has this many threads, and has run this many instructions on the first.
    pub fn permit(self, threads: usize, instructions: u64) -> Option<Permit> {
        let limit = match self {
            Self::Exactly(count) if threads < count => usize::MAX,
            Self::AsEarned if instructions >= threads as u64 * INSTRUCTIONS_PER_THREAD => {
                cpus() - 1
            }
            _ => return None,
        };
        let taken =
            HELPERS.try_update(Relaxed, Relaxed, |count| (count < limit).then(|| count + 1));
        taken.ok().map(|_| Permit(()))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        HELPERS.fetch_sub(1, Relaxed);
    }
}

fn cpus() -> usize {
    static CPUS: LazyLock<usize> = LazyLock::new(|| {
        let available = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let share = variable(CPUS_VARIABLE).and_then(|share| share.parse().ok());
        share.unwrap_or(available).clamp(1, available)
    });
    *CPUS
}

fn variable(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}
