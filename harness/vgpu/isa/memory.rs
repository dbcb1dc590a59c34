//! The memory that is mapped for the GPU, and checked access to it.
//!
//! Every address that a kernel computes passes through [`Region::locate`] before it becomes a
//! pointer.

use std::any::Any;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::bits::join;

/// The GPU's address space, as its driver has mapped it.
pub trait Memory: Sync {
    /// The allocation that holds this address.
    fn region(&self, address: u64) -> Option<Region>;

    /// This changes whenever a region that was handed out may have become stale.
    fn generation(&self) -> u64 {
        0
    }

    /// The buffer that holds a mapped address, as the program asked for it. `None` if the address is
    /// known to be in none. Where nothing is known, all of memory is one buffer.
    fn buffer_at(&self, _address: u64) -> Option<Range<u64>> {
        Some(0..u64::MAX)
    }

    /// This may take long, so it is only for a message.
    fn nearest_buffer(&self, _address: u64) -> Option<Range<u64>> {
        None
    }
}

/// One allocation that is mapped for the GPU.
#[derive(Clone)]
pub struct Region {
    gpu_address: u64,
    host: *mut u8,
    len: usize,
    writable: bool,
    _keep_alive: Arc<dyn Any + Send + Sync>,
}

// SAFETY: the bytes are shared with the host program by design, and no reference to them is ever
// made, except to atomics.
unsafe impl Send for Region {}
// SAFETY: as for `Send`.
unsafe impl Sync for Region {}

impl Region {
    /// # Safety
    ///
    /// `host` must point to `len` bytes that stay readable, and writable if `writable` is set, for
    /// as long as `keep_alive` lives.
    pub unsafe fn new(
        gpu_address: u64,
        host: *mut u8,
        len: usize,
        writable: bool,
        keep_alive: Arc<dyn Any + Send + Sync>,
    ) -> Self {
        Self { gpu_address, host, len, writable, _keep_alive: keep_alive }
    }

    /// A writable region with storage of its own, in which every word starts as `word`.
    pub fn filled(gpu_address: u64, len: usize, word: u32) -> Self {
        let pairs = vec![join(word, word); len.div_ceil(size_of::<u64>())];
        let storage: Arc<Vec<AtomicU64>> =
            Arc::new(pairs.into_iter().map(AtomicU64::new).collect());
        let host = storage.as_ptr().cast_mut().cast();
        // SAFETY: the storage covers `len` bytes, and atomics may be written when shared.
        unsafe { Self::new(gpu_address, host, len, true, storage) }
    }

    /// A writable region with storage of its own, which starts as a copy of `bytes`.
    pub fn from_bytes(gpu_address: u64, bytes: &[u8]) -> Self {
        let region = Self::filled(gpu_address, bytes.len(), 0);
        region.write(gpu_address, bytes);
        region
    }

    /// `len` of the bytes from `offset` on, as the GPU would see them at another address.
    pub fn part_at(&self, offset: u64, len: u64, gpu_address: u64) -> Option<Self> {
        let len = usize::try_from(len).ok()?;
        let host = self.locate(self.gpu_address.checked_add(offset)?, len)?;
        Some(Self { gpu_address, host, len, ..self.clone() })
    }

    /// The addresses that both have, writable only if both are.
    pub fn within(&self, other: &Self) -> Option<Self> {
        Some(Self { writable: self.writable && other.writable, ..self.clipped(other.addresses())? })
    }

    /// The part that has these addresses.
    pub fn clipped(&self, addresses: Range<u64>) -> Option<Self> {
        let start = self.gpu_address.max(addresses.start);
        let len = self.addresses().end.min(addresses.end).checked_sub(start)?;
        self.part_at(start - self.gpu_address, len, start)
    }

    pub fn addresses(&self) -> Range<u64> {
        self.gpu_address..self.gpu_address + self.len as u64
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        self.read(self.gpu_address, &mut bytes);
        bytes
    }

    #[cfg(test)]
    pub fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }

    pub fn byte_len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn contains(&self, address: u64, len: usize) -> bool {
        self.locate(address, len).is_some()
    }

    #[inline(always)]
    fn locate(&self, address: u64, len: usize) -> Option<*mut u8> {
        // An address below the region wraps to an offset far beyond it.
        let offset = address.wrapping_sub(self.gpu_address) as usize;
        (offset <= self.len && len <= self.len - offset).then(|| self.host.wrapping_add(offset))
    }

    /// `None` if any byte lies outside the region.
    #[inline(always)]
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let source = self.locate(address, bytes.len())?;
        // SAFETY: `locate` checked the range, and no slice is ever made of a region's bytes.
        unsafe { ptr::copy_nonoverlapping(source, bytes.as_mut_ptr(), bytes.len()) };
        Some(())
    }

    /// `None` if any byte lies outside the region, or it is read-only.
    #[inline(always)]
    pub fn write(&self, address: u64, bytes: &[u8]) -> Option<()> {
        let target = self.locate(address, bytes.len()).filter(|_| self.writable)?;
        // SAFETY: as in `read`, and the region is writable.
        let copy = |len| unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), target, len) };
        // A known length makes one store. `memcpy` may store a word twice, and so undo an atomic
        // operation of another thread's.
        match bytes.len() {
            1 => copy(1),
            2 => copy(2),
            4 => copy(4),
            8 => copy(8),
            12 => copy(12),
            16 => copy(16),
            len => copy(len),
        }
        Some(())
    }

    /// `None` if the word is outside the region, misaligned or read-only.
    pub fn atomic_u32(&self, address: u64) -> Option<&AtomicU32> {
        let word = self.locate(address, size_of::<u32>())?.cast::<u32>();
        // SAFETY: the word is in range, aligned and writable, and `self` keeps it alive.
        (self.writable && word.is_aligned()).then(|| unsafe { AtomicU32::from_ptr(word) })
    }

    /// `None` if the word is outside the region, misaligned or read-only.
    pub fn atomic_u64(&self, address: u64) -> Option<&AtomicU64> {
        let word = self.locate(address, size_of::<u64>())?.cast::<u64>();
        // SAFETY: as in `atomic_u32`.
        (self.writable && word.is_aligned()).then(|| unsafe { AtomicU64::from_ptr(word) })
    }
}

impl Memory for Vec<Region> {
    fn region(&self, address: u64) -> Option<Region> {
        self.iter().find(|region| region.contains(address, 1)).cloned()
    }
}
