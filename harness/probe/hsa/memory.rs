//! The memory pools of one GPU, and buffers in them.
//!
//! The host never touches VRAM itself, since behind a small BAR it cannot.

use std::ptr;

use super::runtime::{Gpu, Runtime};
use super::signal::Completion;
use super::sys;
use crate::probe::event_log::{self, Result};

pub struct Memory<'a> {
    runtime: &'a Runtime,
    /// The GPU, if it must be given access to system memory. One with the full profile reaches all
    /// of that anyway, and the runtime may refuse to map any for it.
    needs_access: Option<sys::Agent>,
    /// Fine-grained system memory that may hold kernel arguments.
    system: sys::Pool,
    /// The GPU's own memory. An APU with the full profile works in system memory.
    vram: Option<sys::Pool>,
}

impl<'a> Memory<'a> {
    pub fn of(runtime: &'a Runtime, gpu: &Gpu) -> Result<Self> {
        let is_full_profile = gpu.description.full_profile;
        let vram = pools(runtime, gpu.agent, sys::POOL_COARSE_GRAINED)?.first().copied();
        Ok(Self {
            runtime,
            needs_access: if is_full_profile { None } else { Some(gpu.agent) },
            system: system_pool(runtime, gpu.agent)?,
            vram: if is_full_profile { None } else { vram },
        })
    }

    /// A copy of these bytes in system memory that the GPU may use.
    pub fn share(&self, bytes: &[u8]) -> Result<Allocation<'a>> {
        let shared = self.allocate(self.system, bytes.len())?;
        if let Some(gpu) = &self.needs_access {
            // SAFETY: one agent is passed, with the start of a live allocation.
            unsafe { self.runtime.hsa_amd_agents_allow_access(1, gpu, ptr::null(), shared.start) }?;
        }
        // SAFETY: this is new system memory of at least that length.
        unsafe { shared.start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(shared)
    }

    /// A copy of these bytes where the GPU's programs keep their data.
    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer<'a>> {
        let system = self.share(bytes)?;
        let Some(pool) = self.vram else { return Ok(Buffer { system, vram: None }) };
        let vram = self.allocate(pool, bytes.len())?;
        vram.copy_from(&system)?;
        Ok(Buffer { system, vram: Some(vram) })
    }

    /// Room beside the buffers that [`Self::upload`] makes.
    pub fn reserve(&self, len: usize) -> Result<Allocation<'a>> {
        self.allocate(self.vram.unwrap_or(self.system), len)
    }

    fn allocate(&self, pool: sys::Pool, len: usize) -> Result<Allocation<'a>> {
        let mut start = ptr::null_mut();
        // The runtime refuses a size of 0.
        self.runtime.hsa_amd_memory_pool_allocate(pool, len.max(1), 0, &mut start)?;
        Ok(Allocation { runtime: self.runtime, start, len })
    }
}

/// The agent's global pools that can be allocated from and have this flag.
fn pools(runtime: &Runtime, agent: sys::Agent, flag: u32) -> Result<Vec<sys::Pool>> {
    let all =
        sys::collect(|visit, list| runtime.hsa_amd_agent_iterate_memory_pools(agent, visit, list))?;
    let mut suitable = Vec::new();
    for pool in all {
        if runtime.get(pool, sys::POOL_SEGMENT)? == sys::SEGMENT_GLOBAL
            && runtime.get(pool, sys::POOL_ALLOWS_ALLOCATION)? != 0
            && runtime.get(pool, sys::POOL_SIZE)? > 0
            && runtime.get(pool, sys::POOL_FLAGS)? & flag != 0
        {
            suitable.push(pool);
        }
    }
    Ok(suitable)
}

fn system_pool(runtime: &Runtime, gpu: sys::Agent) -> Result<sys::Pool> {
    let mut candidates = Vec::new();
    for agent in runtime.agents()? {
        if runtime.get(agent, sys::AGENT_DEVICE)? == sys::DEVICE_CPU {
            candidates.extend(pools(runtime, agent, sys::POOL_FOR_KERNARGS)?);
        }
    }
    for &pool in &candidates {
        let mut access = sys::ACCESS_NEVER_ALLOWED;
        // SAFETY: this attribute is a 32-bit enumeration.
        unsafe {
            runtime.hsa_amd_agent_memory_pool_get_info(
                gpu,
                pool,
                sys::AGENT_POOL_ACCESS,
                &mut access,
            )
        }?;
        if access != sys::ACCESS_NEVER_ALLOWED {
            return Ok(pool);
        }
    }
    // The runtime judges access by the links between nodes. An APU has no link to its own node, so
    // it is reported to have no access although it has.
    let first = candidates.first().copied();
    first
        .ok_or_else(|| event_log::unable("the runtime shows no memory for kernel arguments".into()))
}

pub struct Allocation<'a> {
    runtime: &'a Runtime,
    start: *mut u8,
    len: usize,
}

impl Allocation<'_> {
    pub fn address(&self) -> u64 {
        self.start.expose_provenance() as u64
    }

    fn copy_from(&self, source: &Self) -> Result<()> {
        // SAFETY: both allocations are live, and neither is shorter than this.
        unsafe { self.runtime.hsa_memory_copy(self.start, source.start, self.len.min(source.len)) }
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory came from a pool, and this is its only owner.
        let _ = unsafe { self.runtime.hsa_amd_memory_pool_free(self.start) };
    }
}

/// Data for a kernel. If it is in VRAM, it is copied in and out through the system memory.
pub struct Buffer<'a> {
    system: Allocation<'a>,
    vram: Option<Allocation<'a>>,
}

impl Buffer<'_> {
    fn on_gpu(&self) -> &Allocation<'_> {
        self.vram.as_ref().unwrap_or(&self.system)
    }

    pub fn address(&self) -> u64 {
        self.on_gpu().address()
    }

    /// Has the GPU do the copy, wherever the buffers are, and waits for it.
    pub fn copy_on_gpu(&self, gpu: sys::Agent, source: &Self) -> Result<()> {
        let (to, from) = (self.on_gpu(), source.on_gpu());
        let runtime = to.runtime;
        let len = to.len.min(from.len);
        let done = Completion::pending(runtime)?;
        // SAFETY: both allocations are this long, and like the signal they outlive the wait.
        unsafe {
            runtime.hsa_amd_memory_async_copy(
                to.start,
                gpu,
                from.start,
                gpu,
                len,
                0,
                None,
                done.signal,
            )
        }?;
        while !done.poll()? {}
        Ok(())
    }

    pub fn download(&self) -> Result<Vec<u8>> {
        if let Some(vram) = &self.vram {
            self.system.copy_from(vram)?;
        }
        // SAFETY: this is initialised system memory, and the GPU's work on it has been waited for.
        Ok(unsafe { std::slice::from_raw_parts(self.system.start, self.system.len) }.to_vec())
    }
}
