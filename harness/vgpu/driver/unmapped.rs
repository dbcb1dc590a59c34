//! The ranges that the program has unmapped since shared virtual memory last looked.
//!
//! Allocators call `munmap` while they hold their own locks, so noting a range takes no lock and no
//! memory. If too many pile up the oldest are lost, and a GPU may then still reach those pages.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::gpu::PAGE;

/// A slot has the number of the first page above this many bits, and the count of pages in them.
const COUNT_BITS: u32 = 29;
const MOST_PAGES: u64 = (1 << COUNT_BITS) - 1;

static SLOTS: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];
static NEXT_SLOT: AtomicUsize = AtomicUsize::new(0);
static HAS_ANY: AtomicBool = AtomicBool::new(false);
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Call this before the range is unmapped, since another thread may get its addresses at once.
pub fn note(address: u64, len: u64) {
    let Some(first) = (address / PAGE).checked_mul(1 << COUNT_BITS) else { return };
    let slot = &SLOTS[NEXT_SLOT.fetch_add(1, Relaxed) % SLOTS.len()];
    slot.store(first | len.div_ceil(PAGE).min(MOST_PAGES), Relaxed);
    HAS_ANY.store(true, Release);
    start_generation();
}

/// Makes running kernels look their memory up again. Call this after any change to what is mapped.
pub(super) fn start_generation() {
    GENERATION.fetch_add(1, Release);
}

pub(super) fn generation() -> u64 {
    GENERATION.load(Acquire)
}

pub(super) fn take() -> impl Iterator<Item = Range<u64>> {
    let slots = if HAS_ANY.swap(false, AcqRel) { &SLOTS[..] } else { &[] };
    let filled = slots.iter().filter(|slot| slot.load(Relaxed) != 0);
    filled.map(|slot| slot.swap(0, Relaxed)).map(|packed| {
        let first = packed >> COUNT_BITS;
        first * PAGE..(first + (packed & MOST_PAGES)) * PAGE
    })
}
