//! A code object loaded on a GPU, and the kernels in it.

use std::ffi::CString;

use super::runtime::Runtime;
use super::sys;
use crate::amdgpu::messages::probe::{Lookup, ProbeEvent};
use crate::probe::event_log::{self, Result};
use crate::probe::library::Api;

/// From code object version 3 on, a kernel's symbol is its descriptor's.
const DESCRIPTOR_SUFFIX: &str = ".kd";

pub struct Executable<'a> {
    runtime: &'a Runtime,
    gpu: sys::Agent,
    handle: sys::Executable,
    /// The runtime keeps pointing into these, so they are destroyed last.
    reader: Option<sys::Reader>,
    code_object: Option<sys::CodeObject>,
}

/// What the runtime knows of a kernel.
pub struct LoadedKernel {
    pub object: u64,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    pub has_dynamic_stack: bool,
}

impl<'a> Executable<'a> {
    pub fn load(runtime: &'a Runtime, gpu: sys::Agent, bytes: &'a [u8]) -> Result<Self> {
        let mut executable = Self::empty(runtime, gpu)?;
        let mut reader = sys::Reader::default();
        // SAFETY: the bytes are borrowed for as long as the reader lives.
        unsafe {
            runtime.hsa_code_object_reader_create_from_memory(
                bytes.as_ptr(),
                bytes.len(),
                &mut reader,
            )
        }?;
        executable.reader = Some(reader);
        // SAFETY: the handles are live, and the last two arguments may be null.
        unsafe {
            runtime.hsa_executable_load_agent_code_object(
                executable.handle,
                gpu,
                reader,
                None,
                None,
            )
        }?;
        executable.freeze()
    }

    /// Loads with the calls of HSA 1.0.
    pub fn load_legacy(runtime: &'a Runtime, gpu: sys::Agent, bytes: &'a [u8]) -> Result<Self> {
        let mut executable = Self::empty(runtime, gpu)?;
        let mut object = sys::CodeObject::default();
        // SAFETY: the pointer and the length are a slice's, and the options may be null.
        unsafe {
            runtime.hsa_code_object_deserialize(bytes.as_ptr(), bytes.len(), None, &mut object)
        }?;
        executable.code_object = Some(object);
        // SAFETY: the handles are live, and the options may be null.
        unsafe { runtime.hsa_executable_load_code_object(executable.handle, gpu, object, None) }?;
        executable.freeze()
    }

    /// HIP and OpenCL ask for the full profile on every GPU, and the loader compares it only with
    /// the HSAIL note of a finalizer's output.
    fn empty(runtime: &'a Runtime, gpu: sys::Agent) -> Result<Self> {
        let mut handle = sys::Executable::default();
        // SAFETY: the options may be null.
        unsafe {
            runtime.hsa_executable_create_alt(
                sys::PROFILE_FULL,
                sys::ROUNDING_DEFAULT,
                None,
                &mut handle,
            )
        }?;
        Ok(Self { runtime, gpu, handle, reader: None, code_object: None })
    }

    fn freeze(self) -> Result<Self> {
        // SAFETY: the handle is live, and the options may be null.
        unsafe { self.runtime.hsa_executable_freeze(self.handle, None) }?;
        Ok(self)
    }

    /// The kernels that iterating the symbols shows, by the symbol's name.
    fn kernel_symbols(&self) -> Result<Vec<(String, sys::Symbol)>> {
        extern "C" fn push(
            _: sys::Executable,
            symbol: sys::Symbol,
            list: &mut Vec<sys::Symbol>,
        ) -> u32 {
            list.push(symbol);
            sys::SUCCESS
        }
        let mut symbols = Vec::new();
        self.runtime.hsa_executable_iterate_symbols(self.handle, push, &mut symbols)?;
        let mut kernels = Vec::new();
        for symbol in symbols {
            if self.runtime.get(symbol, sys::SYMBOL_KIND)? == sys::SYMBOL_KERNEL {
                kernels.push((self.runtime.name(symbol, sys::SYMBOL_NAME)?, symbol));
            }
        }
        Ok(kernels)
    }

    /// Tries all three ways to find a kernel, and records each answer. `declared_symbol` is the
    /// symbol that the metadata gives for it.
    pub fn find(&self, kernel: &str, declared_symbol: &str) -> Result<LoadedKernel> {
        let descriptor = format!("{kernel}{DESCRIPTOR_SUFFIX}");
        let by_name = self.symbol(kernel)?;
        let by_descriptor_name = self.symbol(&descriptor)?;
        let names = [kernel, &descriptor, declared_symbol];
        let listed =
            self.kernel_symbols()?.into_iter().find(|(name, _)| names.contains(&name.as_str()));
        let lookup = Lookup {
            kernel: kernel.into(),
            by_name: by_name.err().unwrap_or(sys::SUCCESS),
            by_descriptor_name: by_descriptor_name.err().unwrap_or(sys::SUCCESS),
            by_iteration: listed.as_ref().map(|(name, _)| name.clone()),
        };
        event_log::record(ProbeEvent::Lookup(lookup));
        match (listed, by_descriptor_name.or(by_name)) {
            (Some((_, symbol)), _) | (None, Ok(symbol)) => self.describe(kernel, symbol),
            (None, Err(status)) => {
                Err(self.runtime.failure("hsa_executable_get_symbol_by_name", status))
            }
        }
    }

    /// The inner error is the runtime's status, which does not stop the probe.
    fn symbol(&self, name: &str) -> Result<std::result::Result<sys::Symbol, u32>> {
        let name = CString::new(name).unwrap_or_default();
        let mut symbol = sys::Symbol::default();
        // SAFETY: the handle is live, and the name is NUL-terminated.
        let status = unsafe {
            self.runtime.hsa_executable_get_symbol_by_name(
                self.handle,
                name.as_ptr(),
                &self.gpu,
                &mut symbol,
            )
        }?;
        Ok(if status == sys::SUCCESS { Ok(symbol) } else { Err(status) })
    }

    fn describe(&self, name: &str, symbol: sys::Symbol) -> Result<LoadedKernel> {
        if self.runtime.get(symbol, sys::SYMBOL_KIND)? != sys::SYMBOL_KERNEL {
            return Err(event_log::refuse(format!("the symbol `{name}` is no kernel")));
        }
        Ok(LoadedKernel {
            object: self.runtime.get(symbol, sys::KERNEL_OBJECT)?,
            group_segment_size: self.runtime.get(symbol, sys::KERNEL_GROUP_SEGMENT_SIZE)?,
            private_segment_size: self.runtime.get(symbol, sys::KERNEL_PRIVATE_SEGMENT_SIZE)?,
            has_dynamic_stack: self.runtime.get(symbol, sys::KERNEL_HAS_DYNAMIC_STACK)? != 0,
        })
    }
}

impl Drop for Executable<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and no dispatch outlives `Queue::run`.
        let _ = unsafe { self.runtime.hsa_executable_destroy(self.handle) };
        if let Some(reader) = self.reader {
            // SAFETY: the executable that used it is gone.
            let _ = unsafe { self.runtime.hsa_code_object_reader_destroy(reader) };
        }
        if let Some(object) = self.code_object {
            // SAFETY: the executable that used it is gone.
            let _ = unsafe { self.runtime.hsa_code_object_destroy(object) };
        }
    }
}
