//! Has the GPU run the runtime's own copy kernel, which no compiler under test has touched.
//!
//! A fill would be simpler, but in an APU's memory the runtime does that on the host.

use super::memory::Memory;
use super::runtime::Runtime;
use crate::amdgpu::compare;
use crate::amdgpu::launch::{Buffer, Element};
use crate::amdgpu::messages::probe::{HealthRequest, Phase, StopReason};
use crate::probe::event_log::{self, Result};

/// The runtime leaves a copy of less than a mebibyte to a DMA engine, which runs no kernel.
const WORDS: u32 = 1 << 18;

pub fn only_start(request: &HealthRequest) -> Result<()> {
    let runtime = Runtime::start(Runtime::open_library(&request.runtime)?)?;
    runtime.choose_gpu()?;
    Ok(())
}

pub fn check(request: &HealthRequest) -> Result<()> {
    let runtime = Runtime::start(Runtime::open_library(&request.runtime)?)?;
    let gpu = runtime.choose_gpu()?;
    let expected: Vec<u8> = (1..=WORDS).flat_map(u32::to_le_bytes).collect();

    event_log::phase(Phase::Dispatch);
    let actual = event_log::with_timeout(request.timeout, || {
        let memory = Memory::of(&runtime, &gpu)?;
        let original = memory.upload(&expected)?;
        let copy = memory.upload(&vec![0; expected.len()])?;
        copy.copy_on_gpu(gpu.agent, &original)?;
        copy.download()
    })?;

    event_log::phase(Phase::Verify);
    let buffer = Buffer {
        element: Element::U32,
        len: WORDS as usize,
        data: None,
        expect: None,
        tolerance: 0.0,
    };
    match compare::mismatch(0, &buffer, &expected, &actual) {
        Some(mismatch) => Err(event_log::stop(StopReason::WrongResult(vec![mismatch]))),
        None => Ok(()),
    }
}
