//! Owning wrappers around HIP's modules and memory.

use std::ffi::CString;
use std::{array, ptr};

use super::sys::{self, Extra, Functions, Handle};
use crate::amdgpu::kernarg::Segment;
use crate::amdgpu::launch::Launch;
use crate::probe::event_log::Result;
use crate::probe::hsa::runtime::Runtime;
use crate::probe::library::Library;
use crate::probe::start_failure;

/// HIP has no call to shut it down. It does that when the process exits.
pub struct Hip(Functions);

impl Hip {
    /// Returns `hsa` too, for further use. If HIP fails to start, `hsa` serves to find out whether
    /// the HSA runtime fails as well.
    pub fn start(library: Library, hsa: Library) -> Result<(Self, Library)> {
        let functions = Functions(library);
        match functions.hipInit(0)? {
            0 => Ok((Self(functions), hsa)),
            status => {
                let stop = functions.stop_for("hipInit", status);
                Err(start_failure::record(stop, || Runtime::refuses_to_start(hsa)))
            }
        }
    }

    pub fn select_first_gpu(&self) -> Result<()> {
        self.0.hipSetDevice(0)
    }

    /// The image is a code object or an offload bundle.
    pub fn load<'a>(&'a self, image: &'a [u8]) -> Result<Module<'a>> {
        let mut handle = Handle::default();
        // SAFETY: the image outlives the module. HIP takes no length and believes the image's
        // headers; what it makes of a corrupt one is what this process is there to find out.
        unsafe { self.0.hipModuleLoadData(&mut handle, image.as_ptr()) }?;
        Ok(Module { hip: &self.0, handle })
    }

    pub fn allocate(&self, len: usize) -> Result<Buffer<'_>> {
        let mut start = ptr::null_mut();
        self.0.hipMalloc(&mut start, len.max(1))?;
        Ok(Buffer { hip: &self.0, start, len })
    }

    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer<'_>> {
        let buffer @ Buffer { start, .. } = self.allocate(bytes.len())?;
        // SAFETY: both sides have this length.
        unsafe { self.0.hipMemcpy(start, bytes.as_ptr(), bytes.len(), sys::HOST_TO_DEVICE) }?;
        Ok(buffer)
    }
}

pub struct Module<'a> {
    hip: &'a Functions,
    handle: Handle,
}

impl Module<'_> {
    pub fn function(&self, name: &str) -> Result<Function<'_>> {
        let name = CString::new(name).unwrap_or_default();
        let mut handle = Handle::default();
        // SAFETY: the module is live, and the name is NUL-terminated.
        unsafe { self.hip.hipModuleGetFunction(&mut handle, self.handle, name.as_ptr()) }?;
        Ok(Function { hip: self.hip, handle })
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and the functions borrowed it.
        let _ = unsafe { self.hip.hipModuleUnload(self.handle) };
    }
}

pub struct Function<'a> {
    hip: &'a Functions,
    handle: Handle,
}

impl Function<'_> {
    /// Launches on the default stream, and waits. HIP adds the hidden arguments itself.
    pub fn run(&self, launch: &Launch, segment: &Segment) -> Result<()> {
        let Self { hip, handle } = *self;
        let extra = Extra::new(&segment.bytes, &segment.explicit_size);
        let null = Handle::default();
        let lds = launch.dynamic_lds;
        let block @ [width, height, depth] = launch.workgroup.map(u32::from);
        if (0..3).all(|axis| launch.grid[axis].is_multiple_of(block[axis])) {
            let [x, y, z] = array::from_fn(|axis| launch.grid[axis] / block[axis]);
            // SAFETY: the function is live, and the arguments were laid out from its metadata.
            unsafe {
                hip.hipModuleLaunchKernel(
                    handle, x, y, z, width, height, depth, lds, null, None, &extra,
                )
            }?;
        } else {
            // Only this call counts in work-items, and so can end in a partial workgroup.
            eprintln!(
                "note: `grid` is no multiple of `workgroup`, which HIP refuses for a kernel that \
                 was compiled for uniform workgroups"
            );
            let [x, y, z] = launch.grid;
            let lds = lds as usize;
            // SAFETY: as above, and the events may be null.
            unsafe {
                hip.hipExtModuleLaunchKernel(
                    handle, x, y, z, width, height, depth, lds, null, None, &extra, null, null, 0,
                )
            }?;
        }
        hip.hipDeviceSynchronize()
    }
}

pub struct Buffer<'a> {
    hip: &'a Functions,
    start: *mut u8,
    len: usize,
}

impl Buffer<'_> {
    pub fn address(&self) -> u64 {
        self.start.expose_provenance() as u64
    }

    pub fn download(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.len];
        // SAFETY: both sides have this length.
        unsafe {
            self.hip.hipMemcpy(bytes.as_mut_ptr(), self.start, self.len, sys::DEVICE_TO_HOST)
        }?;
        Ok(bytes)
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory came from `hipMalloc`, and this is its only owner.
        let _ = unsafe { self.hip.hipFree(self.start) };
    }
}
