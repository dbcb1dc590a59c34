//! Allocations, and which GPUs they are mapped for.
//!
//! `/dev/kfd` and the render nodes are all one sparse file in memory. The runtime maps the offsets
//! that it is given, so `mmap` needs no interposing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::sync::Mutex;

use super::abi::{self, AllocMemory};
use super::gpu::{Gpu, Mapping, PAGE, lock};
use super::sys::{self, errno};
use crate::vgpu::machine::MEMORY_BYTES;

/// Where an APU's runtime maps the event mailboxes. Zero would mean that there are none.
pub const EVENT_PAGE_OFFSET: u64 = 1 << 20;
/// Each GPU's doorbells are at a multiple of this: ROCm 5.2 needs the low 32 bits to be zero.
pub const DOORBELLS_STRIDE: u64 = 1 << 32;
const FIRST_ALLOCATION_OFFSET: u64 = 1 << 44;
/// Offsets are never reused, and the file takes no room until it is written to.
const FILE_BYTES: u64 = 1 << 60;

pub struct Allocations {
    pub file: File,
    state: Mutex<State>,
}

struct State {
    /// By handle, which is also the offset in the file.
    live: BTreeMap<u64, Allocation>,
    next_handle: u64,
}

struct Allocation {
    request: AllocMemory,
    memory: Mapping,
    mapped_for: Vec<u32>,
}

impl Allocations {
    pub fn new() -> io::Result<Self> {
        let file = sys::memory_file()?;
        file.set_len(FILE_BYTES)?;
        let state = State { live: BTreeMap::new(), next_handle: FIRST_ALLOCATION_OFFSET };
        Ok(Self { file, state: Mutex::new(state) })
    }

    pub fn allocate(&self, args: &mut AllocMemory) -> io::Result<()> {
        let has = |flag| args.flags & flag != 0;
        let mut state = lock(&self.state);
        if args.size == 0 {
            return Err(errno(libc::EINVAL));
        }
        if has(abi::MEMORY_VRAM) && args.size > state.free_vram(args.gpu_id) {
            return Err(errno(libc::ENOMEM));
        }
        let handle = state.next_handle;
        let pages = args.size.checked_next_multiple_of(PAGE).ok_or(errno(libc::ENOMEM))?;
        let end = handle.checked_add(pages).filter(|&end| end <= FILE_BYTES);
        state.next_handle = end.ok_or(errno(libc::ENOMEM))?;

        let len = if has(abi::MEMORY_DOUBLE_MAPPED) { pages / 2 } else { pages };
        let writable = has(abi::MEMORY_WRITABLE);
        let region = if has(abi::MEMORY_USER_POINTER) {
            sys::host_memory(args.address, args.mmap_offset, len, writable)
        } else {
            args.mmap_offset = handle;
            // The CPU may be denied access to its own mapping, so the GPU needs another.
            sys::map_file(&self.file, handle, len, args.address, writable)?
        };
        let memory = Mapping { region, is_video_memory: has(abi::MEMORY_VRAM) };
        args.handle = handle;
        state.live.insert(handle, Allocation { request: *args, memory, mapped_for: Vec::new() });
        Ok(())
    }

    pub fn free(&self, handle: u64, gpus: &[Gpu]) -> io::Result<()> {
        let freed = lock(&self.state).live.remove(&handle).ok_or(errno(libc::EINVAL))?;
        for gpu in gpus.iter().filter(|gpu| freed.mapped_for.contains(&gpu.id())) {
            gpu.unmap(freed.request.address);
        }
        Ok(())
    }

    pub fn map(&self, handle: u64, gpu: &Gpu) -> io::Result<()> {
        let mut state = lock(&self.state);
        let allocation = state.live.get_mut(&handle).ok_or(errno(libc::EINVAL))?;
        allocation.mapped_for.push(gpu.id());
        gpu.map(allocation.request.address, allocation.memory.clone());
        Ok(())
    }

    pub fn unmap(&self, handle: u64, gpu: &Gpu) -> io::Result<()> {
        let mut state = lock(&self.state);
        let allocation = state.live.get_mut(&handle).ok_or(errno(libc::EINVAL))?;
        if allocation.mapped_for.contains(&gpu.id()) {
            allocation.mapped_for.retain(|&id| id != gpu.id());
            gpu.unmap(allocation.request.address);
        }
        Ok(())
    }

    pub fn memory(&self, handle: u64) -> io::Result<Mapping> {
        let memory = lock(&self.state).live.get(&handle).map(|it| it.memory.clone());
        memory.ok_or(errno(libc::EINVAL))
    }

    pub fn free_vram(&self, gpu_id: u32) -> u64 {
        lock(&self.state).free_vram(gpu_id)
    }
}

impl State {
    fn free_vram(&self, gpu_id: u32) -> u64 {
        let requests = self.live.values().map(|allocation| &allocation.request);
        let in_vram = requests
            .filter(|request| request.gpu_id == gpu_id && request.flags & abi::MEMORY_VRAM != 0);
        MEMORY_BYTES - in_vram.map(|request| request.size).sum::<u64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vgpu::chip::VirtualChip;
    use crate::vgpu::isa::Memory;
    use crate::vgpu::topology::GpuNode;

    const ADDRESS: u64 = 0x1000_0000;

    fn gpu(gpu_id: u32) -> Gpu {
        let node = GpuNode { node: 1, gpu_id, asic_name: String::new(), properties: [].into() };
        Gpu::new(node, VirtualChip::named("gfx900").unwrap(), Default::default())
    }

    fn allocate(allocations: &Allocations, size: u64) -> io::Result<u64> {
        let flags = abi::MEMORY_VRAM | abi::MEMORY_WRITABLE;
        let mut args =
            AllocMemory { address: ADDRESS, size, gpu_id: 1, flags, ..Default::default() };
        allocations.allocate(&mut args).map(|()| args.handle)
    }

    #[test]
    fn a_gpu_reaches_only_what_is_mapped_for_it() {
        let (allocations, gpus) = (Allocations::new().unwrap(), [gpu(1), gpu(2)]);
        let reach = |address| gpus.each_ref().map(|gpu| gpu.region(address).is_some());
        let handle = allocate(&allocations, PAGE).unwrap();
        assert_eq!(reach(ADDRESS), [false, false]);

        allocations.map(handle, &gpus[0]).unwrap();
        assert_eq!(reach(ADDRESS + PAGE - 1), [true, false]);
        assert_eq!(reach(ADDRESS + PAGE), [false, false]);

        allocations.map(handle, &gpus[1]).unwrap();
        allocations.unmap(handle, &gpus[0]).unwrap();
        assert_eq!(reach(ADDRESS), [false, true]);

        allocations.free(handle, &gpus).unwrap();
        assert_eq!(reach(ADDRESS), [false, false]);
    }

    #[test]
    fn video_memory_runs_out_and_comes_back() {
        let allocations = Allocations::new().unwrap();
        let all = allocate(&allocations, MEMORY_BYTES).unwrap();
        assert_eq!(allocate(&allocations, PAGE).unwrap_err().raw_os_error(), Some(libc::ENOMEM));
        allocations.free(all, &[]).unwrap();
        assert_eq!(allocations.free_vram(1), MEMORY_BYTES);
    }
}
