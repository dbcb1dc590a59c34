//! Replacements for the few functions of libdrm that the runtime calls.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{OwnedFd, RawFd};

pub use super::buffer_objects::FOREIGN_MEMORY;
use super::gpu::CLOCK_HERTZ;
use super::kfd::Kfd;
use super::notices;
use super::sys::errno;
use crate::vgpu::topology::RENDER_DEVICE_PREFIX;

pub const VERSION: (u32, u32) = (3, 57);
pub const MARKETING_NAME: &CStr = c"rocmatrix virtual GPU";

// Values of `amdgpu_bo_handle_type`, and the operations on a mapping.
const DRIVER_HANDLE: u32 = 1;
const DMA_BUF_HANDLE: u32 = 2;
const MAP: u32 = 1;
const UNMAP: u32 = 2;

/// `amdgpu_gpu_info`, as words.
#[repr(C)]
pub struct GpuInfo([u32; 104]);

const FAMILY_WORD: usize = 3;
const COUNTER_KILOHERTZ_WORD: usize = 18;

/// An `amdgpu_device_handle`: opaque to the runtime, and to us the GPU's id.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Device(usize);

impl Device {
    pub fn for_descriptor(fd: RawFd) -> Option<Self> {
        Kfd::current()?.gpu_id_of(fd).map(|id| Self(id as usize))
    }

    pub fn descriptor(self) -> io::Result<RawFd> {
        kfd()?.libdrm_descriptor(self.0 as u32)
    }

    pub fn import(self, handle_kind: u32, dma_buf: RawFd) -> io::Result<Imported> {
        if handle_kind != DMA_BUF_HANDLE {
            return Err(notices::unsupported(FOREIGN_MEMORY));
        }
        let Kfd { buffer_objects, allocations, .. } = kfd()?;
        let number = buffer_objects.import(allocations, kfd()?.gpu(self.0 as u32)?, dma_buf)?;
        let size = buffer_objects.get(number)?.memory.region.byte_len() as u64;
        Ok(Imported { buffer: Buffer(number as usize), size })
    }

    pub fn info(self) -> Option<GpuInfo> {
        let mut info = GpuInfo([0; _]);
        info.0[FAMILY_WORD] = Kfd::current()?.gpu(self.0 as u32).ok()?.chip.identity.family;
        info.0[COUNTER_KILOHERTZ_WORD] = (CLOCK_HERTZ / 1000) as u32;
        Some(info)
    }
}

/// An `amdgpu_bo_handle`: opaque to the runtime, and to us the buffer object's number.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Buffer(usize);

/// `amdgpu_bo_import_result`.
#[repr(C)]
pub struct Imported {
    buffer: Buffer,
    size: u64,
}

impl Buffer {
    /// The number by which requests to the driver name it.
    pub fn export(self, handle_kind: u32) -> io::Result<u32> {
        if handle_kind != DRIVER_HANDLE {
            return Err(notices::unsupported(FOREIGN_MEMORY));
        }
        Ok(self.0 as u32)
    }

    pub fn change_mapping(
        self,
        operation: u32,
        offset: u64,
        len: u64,
        address: u64,
    ) -> io::Result<()> {
        let object = kfd()?.buffer_objects.get(self.0 as u32)?;
        match operation {
            MAP => object.map(offset, len, address)?,
            UNMAP => object.gpu.unmap(address),
            _ => {
                return Err(notices::unsupported(format!(
                    "libdrm's mapping operation {operation}"
                )));
            }
        }
        Ok(())
    }

    pub fn free(self) -> io::Result<()> {
        kfd()?.buffer_objects.free(self.0 as u32)
    }
}

fn kfd() -> io::Result<&'static Kfd> {
    Kfd::current().ok_or(errno(libc::ENODEV))
}

pub fn open_render(minor: i32) -> io::Result<OwnedFd> {
    let path = CString::new(format!("/{RENDER_DEVICE_PREFIX}{minor}"))?;
    super::open(&path).unwrap_or(Err(errno(libc::ENOENT)))
}

pub fn report_unsupported(what: &str) {
    notices::unsupported(what);
}
