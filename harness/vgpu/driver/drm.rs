//! Replacements for the few functions of libdrm that the runtime calls.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{IntoRawFd, OwnedFd, RawFd};

use super::gpu::CLOCK_HERTZ;
use super::kfd::Kfd;
use super::notices;
use super::sys::errno;
use crate::amdgpu::messages::vgpu::VgpuNotice;
use crate::vgpu::topology::RENDER_DEVICE_PREFIX;

pub const VERSION: (u32, u32) = (3, 57);
pub const MARKETING_NAME: &CStr = c"rocmatrix virtual GPU";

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

    /// A new descriptor each time, because the runtime may close it.
    pub fn descriptor(self) -> io::Result<RawFd> {
        let kfd = Kfd::current().ok_or(errno(libc::ENODEV))?;
        kfd.open(&kfd.gpu(self.0 as u32)?.node.render_device()).map(IntoRawFd::into_raw_fd)
    }

    pub fn info(self) -> Option<GpuInfo> {
        let mut info = GpuInfo([0; _]);
        info.0[FAMILY_WORD] = Kfd::current()?.gpu(self.0 as u32).ok()?.chip.identity.family;
        info.0[COUNTER_KILOHERTZ_WORD] = (CLOCK_HERTZ / 1000) as u32;
        Some(info)
    }
}

pub fn open_render(minor: i32) -> io::Result<OwnedFd> {
    let path = CString::new(format!("/{RENDER_DEVICE_PREFIX}{minor}"))?;
    super::open(&path).unwrap_or(Err(errno(libc::ENOENT)))
}

pub fn report_unsupported(function: &str) {
    notices::send(VgpuNotice::Unsupported(format!("libdrm's {function}")));
}
