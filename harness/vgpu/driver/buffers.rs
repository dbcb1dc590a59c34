//! The buffers that a program has allocated.
//!
//! The driver sees only whole pages, and blocks of 2 MiB from which ROCr serves small requests. So
//! it asks ROCr, through the public `hsa_amd_pointer_info`, and changes nothing there.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Mutex;
use std::{mem, ptr};

use super::call_stack::Frame;
use super::gpu::{Gpu, PAGE, lock};
use super::loaded_objects::ROCR;
use crate::vgpu::isa::{Memory, Region};

/// `HSA_EXT_POINTER_TYPE_HSA`. Other memory is the host's, or was mapped by the program itself.
const ALLOCATED_BY_ROCR: u32 = 1;
const BLOCK_BYTES: u64 = 2 << 20;
/// How many mappings on each side of a stray address are searched for a buffer.
const NEIGHBOURS: usize = 4;

/// The start of `hsa_amd_pointer_info_t`. ROCr fills in no more than `size` says.
#[repr(C)]
#[derive(Default)]
struct PointerInfo {
    size: u32,
    kind: u32,
    gpu_address: u64,
    host_address: u64,
    len: u64,
    /// Old releases fill in their whole structure regardless.
    later_fields: [u64; 4],
}

/// `hsa_amd_pointer_info`. The three arguments that may be null ask for a list of agents.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct PointerQuery(
    unsafe extern "C" fn(u64, &mut PointerInfo, *const c_void, *mut u32, *mut c_void) -> u32,
);

impl PointerQuery {
    /// `None` unless the stack leads through ROCr.
    pub fn of(stack: &[Frame]) -> Option<Self> {
        let rocr = stack.iter().find(|frame| frame.is_in(ROCR))?;
        let function = rocr.symbol(c"hsa_amd_pointer_info")? as *const c_void;
        // SAFETY: the function has had this signature in every release.
        Some(unsafe { mem::transmute::<*const c_void, Self>(function) })
    }

    fn buffer_at(self, address: u64) -> Option<Range<u64>> {
        let mut info = PointerInfo { size: size_of::<PointerInfo>() as u32, ..Default::default() };
        let null = ptr::null_mut();
        // SAFETY: any address may be asked about, and ROCr stays loaded while it has a queue.
        let status = unsafe { self.0(address, &mut info, null, null.cast(), null) };
        let buffer = info.gpu_address..info.gpu_address.saturating_add(info.len);
        let is_known = status == 0 && info.kind == ALLOCATED_BY_ROCR;
        (is_known && buffer.contains(&address)).then_some(buffer)
    }
}

/// A GPU's memory with the program's buffers in it, for one dispatch.
///
/// It is not for ROCr's own kernels, for which ROCr may wait while it holds the lock of its records.
pub struct ProgramMemory<'a> {
    gpu: &'a Gpu,
    query: PointerQuery,
    /// Whether ROCr knows a buffer in the mapping that starts at each address.
    has_buffers: Mutex<BTreeMap<u64, bool>>,
}

impl<'a> ProgramMemory<'a> {
    pub fn new(gpu: &'a Gpu, query: PointerQuery) -> Self {
        Self { gpu, query, has_buffers: Mutex::default() }
    }

    /// The mapping's first buffer on each side of the address. Every buffer starts a page.
    fn buffers_around(
        &self,
        mapping: Range<u64>,
        address: u64,
    ) -> impl Iterator<Item = Range<u64>> {
        let page = address.clamp(mapping.start, mapping.end - 1) / PAGE;
        let below = (mapping.start / PAGE..=page).rev();
        let above = page + 1..mapping.end.div_ceil(PAGE);
        self.first_buffer(below).into_iter().chain(self.first_buffer(above))
    }

    fn first_buffer(&self, pages: impl Iterator<Item = u64>) -> Option<Range<u64>> {
        let mut block = pages.take((BLOCK_BYTES / PAGE) as usize);
        block.find_map(|page| self.query.buffer_at(page * PAGE))
    }
}

impl Memory for ProgramMemory<'_> {
    fn region(&self, address: u64) -> Option<Region> {
        self.gpu.region(address)
    }

    fn generation(&self) -> u64 {
        self.gpu.generation()
    }

    fn buffer_at(&self, address: u64) -> Option<Range<u64>> {
        let Some(mapping) = self.gpu.mapping_at(address) else { return Some(0..u64::MAX) };
        let mapping = mapping.region.addresses();
        self.query.buffer_at(address).or_else(|| {
            let search = || self.buffers_around(mapping.clone(), address).next().is_some();
            let has_buffers = *lock(&self.has_buffers).entry(mapping.start).or_insert_with(search);
            (!has_buffers).then_some(mapping)
        })
    }

    fn nearest_buffer(&self, address: u64) -> Option<Range<u64>> {
        let mappings = self.gpu.mappings_around(address, NEIGHBOURS).into_iter();
        let buffers = mappings.flat_map(|mapping| self.buffers_around(mapping, address));
        buffers.min_by_key(|buffer| address.abs_diff(address.clamp(buffer.start, buffer.end)))
    }
}
