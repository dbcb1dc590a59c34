//! One virtual GPU: its chip, and the addresses that it can reach.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::abi::Apertures;
use super::fault::QueueStop;
use super::origin::LanguageRuntimes;
use super::svm::SharedMemory;
use super::{sys, unmapped};
use crate::vgpu::chip::VirtualChip;
use crate::vgpu::isa::{Memory, Region};
use crate::vgpu::topology::GpuNode;

pub const PAGE: u64 = 4096;
pub const CLOCK_HERTZ: u64 = 100_000_000;
const APERTURE_BYTES: u64 = 1 << 32;
const LOWEST_ADDRESS: u64 = 1 << 24;

pub struct Gpu {
    pub node: GpuNode,
    pub chip: VirtualChip,
    pub language_runtimes: LanguageRuntimes,
    shared_memory: Arc<SharedMemory>,
    /// By their first address.
    mapped: Mutex<BTreeMap<u64, Mapping>>,
}

/// Memory that is mapped for a GPU.
#[derive(Clone)]
pub struct Mapping {
    pub region: Region,
    pub is_video_memory: bool,
}

/// A panic aborts the process, so no lock is ever poisoned.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn clock() -> u64 {
    sys::nanoseconds() / (1_000_000_000 / CLOCK_HERTZ)
}

impl Gpu {
    pub fn new(node: GpuNode, chip: VirtualChip, shared_memory: Arc<SharedMemory>) -> Self {
        Self {
            node,
            chip,
            language_runtimes: Default::default(),
            shared_memory,
            mapped: Mutex::default(),
        }
    }

    pub fn id(&self) -> u32 {
        self.node.gpu_id
    }

    /// gfx8 has narrower addresses, doorbells and ring pointers than all that came after it.
    pub fn is_gfx8(&self) -> bool {
        self.chip.generation() == 8
    }

    pub fn apertures(&self) -> Apertures {
        let (lds_base, scratch_base, address_bits) = if self.is_gfx8() {
            (1 << 61, (1 << 61) + APERTURE_BYTES, 40)
        } else {
            (1 << 48, 2 << 48, 47)
        };
        Apertures {
            lds_base,
            lds_limit: lds_base + APERTURE_BYTES - 1,
            scratch_base,
            scratch_limit: scratch_base + APERTURE_BYTES - 1,
            gpuvm_base: LOWEST_ADDRESS,
            gpuvm_limit: (1 << address_bits) - 1,
            gpu_id: self.id(),
            padding: 0,
        }
    }

    pub fn map(&self, address: u64, mapping: Mapping) {
        self.shared_memory.forget(address..address + mapping.region.byte_len() as u64);
        lock(&self.mapped).insert(address, mapping);
        unmapped::start_generation();
    }

    pub fn unmap(&self, address: u64) {
        lock(&self.mapped).remove(&address);
        unmapped::start_generation();
    }

    /// The length of the mapping that begins at this address.
    pub fn mapping_len(&self, address: u64) -> Option<u64> {
        Some(lock(&self.mapped).get(&address)?.region.byte_len() as u64)
    }

    pub fn is_video_memory(&self, address: u64) -> bool {
        self.mapping_at(address).is_some_and(|mapping| mapping.is_video_memory)
    }

    /// The addresses of this many mappings on each side of the address.
    pub fn mappings_around(&self, address: u64, count: usize) -> Vec<Range<u64>> {
        let mapped = lock(&self.mapped);
        let around =
            mapped.range(..address).rev().take(count).chain(mapped.range(address..).take(count));
        around.map(|(_, mapping)| mapping.region.addresses()).filter(|it| !it.is_empty()).collect()
    }

    pub fn mapping_at(&self, address: u64) -> Option<Mapping> {
        let mapped = lock(&self.mapped);
        let (_, mapping) = mapped.range(..=address).next_back()?;
        mapping.region.contains(address, 1).then(|| mapping.clone())
    }

    /// `len` bytes in one allocation, for the firmware's own structures.
    pub fn view(&self, address: u64, len: usize) -> Result<MemoryView, QueueStop> {
        let region = self.region(address).filter(|region| region.contains(address, len));
        Ok(MemoryView { region: region.ok_or_else(|| QueueStop::unmapped(address))?, address })
    }
}

impl Memory for Gpu {
    fn region(&self, address: u64) -> Option<Region> {
        if let Some(mapping) = self.mapping_at(address) {
            return Some(mapping.region);
        }
        let reaches_all = self.node.is_apu() || self.shared_memory.xnack.load(Relaxed);
        match self.shared_memory.region(self.id(), address) {
            // The C library's `free` unmaps pages unseen, and the CPU's protection binds us too.
            Some(shared) => shared.within(&process_memory(address)?),
            None if reaches_all => process_memory(address),
            None => None,
        }
    }

    fn generation(&self) -> u64 {
        unmapped::generation()
    }
}

/// Whatever the process can read. An APU shares the CPU's page tables, and xnack fills in the GPU's.
fn process_memory(address: u64) -> Option<Region> {
    let maps = fs::read("/proc/self/maps").ok()?;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let (range, access) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let start = u64::from_str_radix(start, 16).ok()?;
        let end = u64::from_str_radix(end, 16).ok()?;
        let is_readable = (start..end).contains(&address) && access.starts_with('r');
        is_readable.then(|| sys::host_memory(start, start, end - start, access.starts_with("rw")))
    })
}

/// A structure in the GPU's memory, whose fields are reached by their offset.
#[derive(Clone)]
pub struct MemoryView {
    region: Region,
    pub address: u64,
}

impl MemoryView {
    /// A view of other bytes in the same allocation.
    pub fn moved_to(self, address: u64, len: usize) -> Option<Self> {
        self.region.contains(address, len).then_some(Self { address, ..self })
    }

    pub fn new(region: Region, address: u64) -> Self {
        Self { region, address }
    }

    pub fn u32(&self, offset: u64) -> Result<&AtomicU32, QueueStop> {
        let address = self.address + offset;
        self.region.atomic_u32(address).ok_or_else(|| QueueStop::unmapped(address))
    }

    pub fn u64(&self, offset: u64) -> Result<&AtomicU64, QueueStop> {
        let address = self.address + offset;
        self.region.atomic_u64(address).ok_or_else(|| QueueStop::unmapped(address))
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), QueueStop> {
        let address = self.address + offset;
        self.region.read(address, bytes).ok_or_else(|| QueueStop::unmapped(address))
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), QueueStop> {
        let address = self.address + offset;
        self.region.write(address, bytes).ok_or_else(|| QueueStop::unmapped(address))
    }
}
