//! The `hsa` and `hsa-legacy` loaders, on the HSA runtime.
//!
//! This file runs the steps in order. The files beside it own the runtime's objects.

mod executable;
pub mod health;
mod library_code;
mod memory;
mod queue;
pub mod runtime;
mod signal;
mod sys;

use self::executable::{Executable, LoadedKernel};
use self::memory::{Buffer, Memory};
use self::queue::{Dispatch, Queue};
use self::runtime::Runtime;
use super::event_log::{self, Result};
use super::job;
use crate::amdgpu::code_object::{CodeObject, Kernel};
use crate::amdgpu::kernarg::{self, Placement};
use crate::amdgpu::launch::Launch;
use crate::amdgpu::messages::probe::{Loader, Phase, ProbeRequest};

/// Scratch for each work-item of a kernel whose stack has no static bound. LLVM assumed as much
/// for an unknown callee before code object version 5 left the choice to the runtime.
const DYNAMIC_STACK_BYTES: u32 = 16 << 10;

pub fn probe(request: &ProbeRequest) -> Result<()> {
    if request.object.is_dir() {
        return library_code::load(request);
    }
    let file = job::read(&request.object)?;
    let runtime = Runtime::start(Runtime::open_library(&request.runtime)?)?;
    let gpu = runtime.choose_gpu()?;

    event_log::phase(Phase::Load);
    let bytes = job::unbundle(&file, &gpu.description).map_err(event_log::refuse)?;
    let executable = match request.loader {
        Loader::HsaLegacy => Executable::load_legacy(&runtime, gpu.agent, bytes)?,
        _ => Executable::load(&runtime, gpu.agent, bytes)?,
    };

    event_log::phase(Phase::Symbol);
    let object = CodeObject::parse(bytes).unwrap_or_default();
    for kernel in job::kernels(request, &object)? {
        let loaded = executable.find(&kernel.name, &kernel.symbol)?;
        if let Some(launch) = &request.launch {
            let (launch, inputs) = job::begin_dispatch(&kernel, launch)?;
            let ready = ReadyKernel {
                runtime: &runtime,
                gpu: &gpu,
                version: object.version,
                kernel,
                loaded,
            };
            let outputs =
                event_log::with_timeout(request.timeout, || ready.dispatch(&launch, &inputs))?;
            job::verify(&launch, &outputs)?;
        }
    }
    event_log::phase(Phase::Shutdown);
    Ok(())
}

/// A kernel that is ready to be dispatched.
struct ReadyKernel<'a> {
    runtime: &'a Runtime,
    gpu: &'a runtime::Gpu,
    version: Option<u8>,
    kernel: Kernel,
    loaded: LoadedKernel,
}

impl ReadyKernel<'_> {
    /// Takes and returns the content of each buffer.
    fn dispatch(&self, launch: &Launch, inputs: &[Vec<u8>]) -> Result<Vec<Vec<u8>>> {
        let memory = Memory::of(self.runtime, self.gpu)?;
        let (buffers, gaps) =
            job::upload_apart(inputs, |input| memory.upload(input), |len| memory.reserve(len))?;
        let queue = Queue::new(self.runtime, self.gpu)?;
        let placement = Placement {
            code_object_version: self.version,
            buffers: &buffers.iter().map(Buffer::address).collect::<Vec<_>>(),
            static_lds: self.loaded.group_segment_size,
            queue: queue.for_kernargs(),
        };
        let segment = kernarg::segment(&self.kernel, launch, &placement);
        let kernargs = memory.share(&segment.bytes)?;
        drop(gaps);
        queue.run(&Dispatch {
            launch,
            kernel_object: self.loaded.object,
            kernarg_address: kernargs.address(),
            group_segment_size: segment.group_segment_size,
            private_segment_size: self.private_segment_size(),
        })?;
        buffers.iter().map(Buffer::download).collect()
    }

    fn private_segment_size(&self) -> u32 {
        // A runtime from before version 5 does not read the descriptor's flag.
        let unbounded = self.loaded.has_dynamic_stack || self.kernel.uses_dynamic_stack;
        let stack = if unbounded { DYNAMIC_STACK_BYTES } else { 0 };
        self.loaded.private_segment_size.saturating_add(stack)
    }
}
