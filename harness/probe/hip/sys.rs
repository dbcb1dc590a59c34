//! The declarations of `hip_runtime_api.h` and `hip_ext.h` that the probe uses.

use std::ffi::{c_char, c_int, c_void};

use crate::amdgpu::messages::probe::StopReason;
use crate::probe::event_log::{self, Stopped};
use crate::probe::library::{Api, Library, c_functions, text_at};

pub struct Functions(pub Library);

impl Functions {
    /// The numbers changed between early releases, so the library is asked for the name.
    pub fn stop_for(&self, call: &str, status: u32) -> StopReason {
        // Not through `c_functions`, which would announce it as the last call made.
        // SAFETY: this is the function's type.
        let name_of =
            unsafe { self.0.function::<extern "C" fn(u32) -> *const c_char>("hipGetErrorName") };
        // SAFETY: the name is a static string.
        let name = name_of.ok().and_then(|name_of| unsafe { text_at(name_of(status)) });
        StopReason::Hip { call: call.into(), status, name: name.unwrap_or_default() }
    }
}

impl Api for Functions {
    type Error = Stopped;

    fn library(&self) -> &Library {
        &self.0
    }

    fn symbol(call: &'static str) -> &'static str {
        match call {
            // Older releases export it only with C++ linkage, and newer ones still do.
            "hipExtModuleLaunchKernel" => {
                "_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_\
                 P11ihipEvent_tS6_j"
            }
            _ => call,
        }
    }

    fn announce(&self, call: &'static str) {
        event_log::calling(call);
    }

    fn failure(&self, call: &str, status: u32) -> Stopped {
        event_log::stop(self.stop_for(call, status))
    }
}

/// A pointer to one of HIP's own objects. The default is null.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Handle(usize);

pub const HOST_TO_DEVICE: u32 = 1;
pub const DEVICE_TO_HOST: u32 = 2;

/// The `extra` list of a launch, which passes the arguments as one block.
#[repr(C)]
pub struct Extra<'a> {
    pointer_key: usize,
    arguments: *const u8,
    size_key: usize,
    size: &'a usize,
    end_key: usize,
}

impl<'a> Extra<'a> {
    pub fn new(arguments: &'a [u8], size: &'a usize) -> Self {
        Self { pointer_key: 1, arguments: arguments.as_ptr(), size_key: 2, size, end_key: 3 }
    }
}

c_functions! {
    impl Functions {
        safe fn hipInit(flags: u32) -> u32;
        safe fn hipSetDevice(ordinal: c_int);
        safe fn hipDeviceSynchronize();

        unsafe fn hipModuleLoadData(module: &mut Handle, image: *const u8);
        unsafe fn hipModuleUnload(module: Handle);
        unsafe fn hipModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char);
        unsafe fn hipModuleLaunchKernel(
            function: Handle, blocks_x: u32, blocks_y: u32, blocks_z: u32,
            block_x: u32, block_y: u32, block_z: u32, lds: u32,
            stream: Handle, parameters: Option<&c_void>, extra: &Extra,
        );
        unsafe fn hipExtModuleLaunchKernel(
            function: Handle, items_x: u32, items_y: u32, items_z: u32,
            block_x: u32, block_y: u32, block_z: u32, lds: usize,
            stream: Handle, parameters: Option<&c_void>, extra: &Extra,
            start_event: Handle, stop_event: Handle, flags: u32,
        );

        safe fn hipMalloc(start: &mut *mut u8, size: usize);
        unsafe fn hipFree(start: *mut u8);
        unsafe fn hipMemcpy(to: *mut u8, from: *const u8, size: usize, direction: u32);
    }
}
