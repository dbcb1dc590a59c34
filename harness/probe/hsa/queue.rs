//! An AQL queue, and one dispatch on it.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use super::runtime::{Gpu, Runtime};
use super::signal::Completion;
use super::sys::{self, DispatchPacket};
use crate::amdgpu::kernarg;
use crate::amdgpu::launch::Launch;
use crate::probe::event_log::Result;
use crate::probe::library::Api;

const PACKET_INVALID: u32 = 1;
const PACKET_KERNEL_DISPATCH: u32 = 2;
const BARRIER: u32 = 1 << 8;
const SYSTEM_SCOPE: u32 = 2;
/// The kernel sees what the host wrote, and the host what the kernel wrote.
const FENCES: u32 = SYSTEM_SCOPE << 9 | SYSTEM_SCOPE << 11;
const DIMENSIONS_SHIFT: u32 = 16;

/// Leaves it to the runtime to find scratch and LDS when a packet asks for them.
const SIZE_UNKNOWN: u32 = u32::MAX;

/// Static, because the runtime's thread may report an error while the queue is being destroyed.
static QUEUE_ERROR: AtomicU32 = AtomicU32::new(sys::SUCCESS);

extern "C" fn on_queue_error(status: u32, _: *mut sys::Queue, _: *mut c_void) {
    QUEUE_ERROR.store(status, Ordering::Release);
}

pub struct Dispatch<'a> {
    pub launch: &'a Launch,
    pub kernel_object: u64,
    pub kernarg_address: u64,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
}

pub struct Queue<'a> {
    runtime: &'a Runtime,
    raw: *mut sys::Queue,
    /// The queue owns this signal, so that the signal outlives a packet that never completes.
    completion: Completion<'a>,
}

impl<'a> Queue<'a> {
    pub fn new(runtime: &'a Runtime, gpu: &Gpu) -> Result<Self> {
        let completion = Completion::pending(runtime)?;
        let size = runtime.get(gpu.agent, sys::AGENT_QUEUE_MIN_SIZE)?;
        // For the full profile, an unknown size makes the runtime reserve scratch that it may not
        // get. With 0 it still finds some when a packet asks.
        let scratch = if gpu.description.full_profile { 0 } else { SIZE_UNKNOWN };
        let mut raw = ptr::null_mut();
        // SAFETY: the handler never looks at its data.
        unsafe {
            runtime.hsa_queue_create(
                gpu.agent,
                size,
                sys::QUEUE_MULTI_PRODUCER,
                on_queue_error,
                ptr::null_mut(),
                scratch,
                SIZE_UNKNOWN,
                &mut raw,
            )
        }?;
        Ok(Self { runtime, raw, completion })
    }

    /// What a kernel's hidden arguments may tell it of the queue.
    pub fn for_kernargs(&self) -> kernarg::Queue {
        // SAFETY: every queue of ROCr is an `amd_queue_t`, and these fields never change.
        let (shared_base, private_base) =
            unsafe { ((*self.raw).group_aperture_high, (*self.raw).private_aperture_high) };
        kernarg::Queue { address: self.raw.addr() as u64, shared_base, private_base }
    }

    /// Submits the dispatch, and waits until it has completed or the queue has failed.
    pub fn run(self, dispatch: &Dispatch) -> Result<()> {
        self.submit(dispatch)?;
        loop {
            let completed = self.completion.poll()?;
            match QUEUE_ERROR.load(Ordering::Acquire) {
                sys::SUCCESS if completed => return Ok(()),
                sys::SUCCESS => {}
                status => return Err(self.runtime.failure("queue error callback", status)),
            }
        }
    }

    fn submit(&self, dispatch: &Dispatch) -> Result<()> {
        let Dispatch { launch, .. } = dispatch;
        let packet = DispatchPacket {
            header_and_setup: PACKET_INVALID,
            workgroup: launch.workgroup,
            reserved: 0,
            grid: launch.grid,
            private_segment_size: dispatch.private_segment_size,
            group_segment_size: dispatch.group_segment_size,
            kernel_object: dispatch.kernel_object,
            kernarg_address: dispatch.kernarg_address,
            reserved_too: 0,
            completion: self.completion.signal,
        };
        let dimensions = u32::from(launch.dimensions) << DIMENSIONS_SHIFT;
        let header_and_setup = PACKET_KERNEL_DISPATCH | BARRIER | FENCES | dimensions;

        // SAFETY: the queue is live, and these fields never change.
        let (packets, size, doorbell) =
            unsafe { ((*self.raw).packets, (*self.raw).size, (*self.raw).doorbell) };
        // SAFETY: the queue is live.
        let index = unsafe { self.runtime.hsa_queue_add_write_index_relaxed(self.raw, 1) }?;
        let slot = packets.wrapping_add((index % u64::from(size)) as usize);
        // SAFETY: the slot is in the ring, and is free because this is the only dispatch. The GPU
        // ignores it while its type is invalid.
        unsafe { slot.write(packet) };
        // SAFETY: the slot is aligned, and begins with this word.
        let header = unsafe { AtomicU32::from_ptr(slot.cast()) };
        // The GPU may take the packet as soon as it sees the header, without the doorbell.
        header.store(header_and_setup, Ordering::Release);
        self.runtime.hsa_signal_store_screlease(doorbell, index as i64)
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the queue's only owner.
        let _ = unsafe { self.runtime.hsa_queue_destroy(self.raw) };
    }
}
