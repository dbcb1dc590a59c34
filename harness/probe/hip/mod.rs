//! The `hip` loader: `hipModuleLoadData` and a launch, through the release's `libamdhip64.so`.

mod api;
mod sys;

use self::api::{Buffer, Function, Hip};
use super::event_log::{self, Result};
use super::hsa::runtime::Runtime;
use super::job;
use crate::amdgpu::code_object::{CodeObject, Kernel};
use crate::amdgpu::kernarg::{self, Placement};
use crate::amdgpu::launch::{Argument, Launch};
use crate::amdgpu::messages::probe::{Library, Phase, ProbeRequest};

pub fn probe(request: &ProbeRequest) -> Result<()> {
    let file = job::read(&request.object)?;
    let path = request.hip_runtime.as_ref();
    let path = path.ok_or_else(|| event_log::unable("the release has no libamdhip64.so".into()))?;
    // The HSA runtime is opened first, so that HIP uses this copy and no other on the machine.
    let hsa = Runtime::open_library(&request.runtime)?;
    let (hip, hsa) = Hip::start(job::open_library(path, Library::Hip, "hipInit")?, hsa)?;
    // HIP has started the runtime already. This only adds a reference, so that we can list agents.
    let runtime = Runtime::start(hsa)?;
    let gpu = runtime.choose_gpu()?;
    hip.select_first_gpu()?;

    event_log::phase(Phase::Load);
    let module = hip.load(&file)?;

    event_log::phase(Phase::Symbol);
    // HIP may take a bundle that we cannot read, such as a compressed one.
    let bytes = job::unbundle(&file, &gpu.description).unwrap_or_default();
    let object = CodeObject::parse(bytes).unwrap_or_default();
    for kernel in job::kernels(request, &object)? {
        let function = module.function(&kernel.name)?;
        if let Some(launch) = &request.launch {
            let (launch, inputs) = job::begin_dispatch(&kernel, launch)?;
            let outputs = event_log::with_timeout(request.timeout, || {
                dispatch(&hip, &function, &kernel, &launch, &inputs)
            })?;
            job::verify(&launch, &outputs)?;
        }
    }
    event_log::phase(Phase::Shutdown);
    Ok(())
}

/// Takes and returns the content of each buffer.
fn dispatch(
    hip: &Hip,
    function: &Function,
    kernel: &Kernel,
    launch: &Launch,
    inputs: &[Vec<u8>],
) -> Result<Vec<Vec<u8>>> {
    if launch.args.iter().any(|argument| matches!(argument, Argument::Lds(_))) {
        let reason = "HIP has no way to pass a pointer to LDS; use the `hsa` loader";
        return Err(event_log::unable(reason.into()));
    }
    let (buffers, gaps) =
        job::upload_apart(inputs, |input| hip.upload(input), |len| hip.allocate(len))?;
    drop(gaps);
    let addresses: Vec<u64> = buffers.iter().map(Buffer::address).collect();
    let placement = Placement { buffers: &addresses, ..Placement::default() };
    function.run(launch, &kernarg::segment(kernel, launch, &placement))?;
    buffers.iter().map(Buffer::download).collect()
}
