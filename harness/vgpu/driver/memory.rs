//! Allocations, and which GPUs they are mapped for.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::sync::Mutex;

use super::abi::{self, AllocMemory};
use super::gpu::{Gpu, Mapping, PAGE, lock};
use super::memory_file::{MOST_BYTES, MemoryFile};
use super::shortage;
use super::sys::{self, errno};
use crate::amdgpu::messages::vgpu::Shortage;
use crate::vgpu::machine::MEMORY_BYTES;

pub struct Allocations {
    backing: MemoryFile,
    state: Mutex<State>,
}

struct State {
    /// By handle, which is also the offset in the file.
    live: BTreeMap<u64, Allocation>,
    /// The program's own memory has no place in the file, so its handles lie beyond the end.
    last_user_pointer_handle: u64,
}

struct Allocation {
    request: AllocMemory,
    memory: Mapping,
    mapped_for: Vec<u32>,
}

impl Allocations {
    pub fn new(gpus: usize) -> io::Result<Self> {
        let state = State { live: BTreeMap::new(), last_user_pointer_handle: MOST_BYTES };
        Ok(Self { backing: MemoryFile::new(gpus)?, state: Mutex::new(state) })
    }

    pub fn file(&self) -> &File {
        &self.backing.file
    }

    pub fn allocate(&self, args: &mut AllocMemory) -> io::Result<()> {
        let has = |flag| args.flags & flag != 0;
        let mut state = lock(&self.state);
        if args.size == 0 {
            return Err(errno(libc::EINVAL));
        }
        if has(abi::MEMORY_VRAM) && args.size > state.free_vram(args.gpu_id) {
            return Err(shortage::refuse(Shortage::VideoMemory));
        }
        let pages = args.size.checked_next_multiple_of(PAGE).filter(|&pages| pages < MOST_BYTES);
        let pages = pages.ok_or(errno(libc::ENOMEM))?;
        let len = if has(abi::MEMORY_DOUBLE_MAPPED) { pages / 2 } else { pages };
        let writable = has(abi::MEMORY_WRITABLE);
        let (handle, region) = if has(abi::MEMORY_USER_POINTER) {
            state.last_user_pointer_handle += 1;
            let region = sys::host_memory(args.address, args.mmap_offset, len, writable);
            (state.last_user_pointer_handle, region)
        } else {
            // The CPU may be denied access to its own mapping, so the GPU needs another.
            let (offset, region) = self.backing.allocate(pages, len, args.address, writable)?;
            args.mmap_offset = offset;
            (offset, region)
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
        lock(&self.state).free_vram(gpu_id).min(self.backing.free_bytes())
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
        let (allocations, gpus) = (Allocations::new(2).unwrap(), [gpu(1), gpu(2)]);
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
        let allocations = Allocations::new(1).unwrap();
        let all = allocate(&allocations, MEMORY_BYTES).unwrap();
        assert_eq!(allocate(&allocations, PAGE).unwrap_err().raw_os_error(), Some(libc::ENOMEM));
        allocations.free(all, &[]).unwrap();
        assert_eq!(allocations.free_vram(1), MEMORY_BYTES);
    }
}
