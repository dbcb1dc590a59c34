//! The one sparse file in memory that is `/dev/kfd` and every render node.
//!
//! The runtime maps the offsets that it is given. The file takes no room until it is written to, but
//! `ulimit -f` counts its length. So offsets start low, and are used again when they run out.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use rangemap::RangeSet;

use super::gpu::{PAGE, lock};
use super::{shortage, sys};
use crate::amdgpu::messages::vgpu::Shortage;
use crate::ulimit;
use crate::vgpu::isa::Region;

/// Where an APU's runtime maps the event mailboxes. Zero would mean that there are none.
pub const EVENT_PAGE_OFFSET: u64 = 1 << 20;
/// Each GPU's doorbells are at a multiple of this: ROCm 5.2 needs the low 32 bits to be zero.
pub const DOORBELLS_STRIDE: u64 = 1 << 32;
pub const MOST_BYTES: u64 = 1 << 60;

pub struct MemoryFile {
    pub file: File,
    space: Arc<Mutex<Space>>,
}

struct Space {
    free: RangeSet<u64>,
    /// The end of the last part that was given out.
    next: u64,
}

/// A part of the file, which is free again when this is dropped.
struct Part {
    offsets: Range<u64>,
    space: Arc<Mutex<Space>>,
}

impl MemoryFile {
    pub fn new(gpus: usize) -> io::Result<Self> {
        Self::with_len(gpus, ulimit::of(libc::RLIMIT_FSIZE).unwrap_or(MOST_BYTES).min(MOST_BYTES))
    }

    fn with_len(gpus: usize, len: u64) -> io::Result<Self> {
        let last_doorbells = gpus.saturating_sub(1) as u64 * DOORBELLS_STRIDE;
        let offsets = last_doorbells + 2 * EVENT_PAGE_OFFSET..len / PAGE * PAGE;
        if offsets.is_empty() {
            return Err(shortage::refuse(Shortage::FileSize));
        }
        let file = sys::memory_file()?;
        file.set_len(offsets.end)?;
        let space = Space { next: offsets.start, free: RangeSet::from_iter([offsets]) };
        Ok(Self { file, space: Arc::new(Mutex::new(space)) })
    }

    /// Takes `bytes` of the file, and maps the first `len` of them. Returns their offset too. They
    /// stay taken until the last copy of the region is dropped.
    pub fn allocate(
        &self,
        bytes: u64,
        len: u64,
        gpu_address: u64,
        writable: bool,
    ) -> io::Result<(u64, Region)> {
        let offsets = lock(&self.space).take(bytes);
        let offsets = offsets.ok_or_else(|| shortage::refuse(Shortage::FileSize))?;
        let offset = offsets.start;
        let part = Part { offsets, space: self.space.clone() };
        Ok((offset, sys::map_file(&self.file, offset, len, gpu_address, writable, part)?))
    }

    pub fn free_bytes(&self) -> u64 {
        lock(&self.space).free.iter().map(|free| free.end - free.start).sum()
    }
}

impl Space {
    /// Fresh offsets come first, so that a mapping which the program forgot shows no other buffer.
    fn take(&mut self, bytes: u64) -> Option<Range<u64>> {
        let ahead = self.next..u64::MAX;
        let fresh = self.free.overlapping(&ahead).map(|free| free.start.max(self.next)..free.end);
        let mut candidates = fresh.chain(self.free.iter().cloned());
        let start = candidates.find(|free| free.end - free.start >= bytes)?.start;
        self.next = start + bytes;
        self.free.remove(start..self.next);
        Some(start..self.next)
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        lock(&self.space).free.insert(self.offsets.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_file_gives_an_offset_out_again_once_nothing_maps_it() {
        let file = MemoryFile::with_len(1, 2 * EVENT_PAGE_OFFSET + 2 * PAGE).unwrap();
        let allocate = || file.allocate(PAGE, PAGE, 0, true);
        let (first, _) = allocate().unwrap();
        let (second, kept) = allocate().unwrap();
        let (third, _also_kept) = allocate().unwrap();
        assert_eq!([second, third], [first + PAGE, first]);

        let copy = kept.clone();
        drop(kept);
        assert!(allocate().is_err());
        drop(copy);
        assert_eq!(allocate().unwrap().0, second);
    }
}
