//! Has the GPU run the runtime's own copy kernel, which no compiler under test has touched.
//!
//! A fill would be simpler, but in an APU's memory the runtime does that on the host.

use super::memory::Memory;
use super::runtime::Runtime;
use crate::amdgpu::compare;
use crate::amdgpu::launch::{Buffer, Element};
use crate::amdgpu::messages::probe::{HealthRequest, Phase, Stop};
use crate::probe::journal::{self, Result};

/// The runtime leaves a copy of less than a mebibyte to a DMA engine, which runs no kernel.
const WORDS: u32 = 1 << 18;

pub fn only_start(request: &HealthRequest) -> Result<()> {
    Runtime::start(Runtime::open_library(&request.runtime)?)?.choose_gpu().map(drop)
}

pub fn check(request: &HealthRequest) -> Result<()> {
    let runtime = Runtime::start(Runtime::open_library(&request.runtime)?)?;
    let gpu = runtime.choose_gpu()?;
    let expected: Vec<u8> = (1..=WORDS).flat_map(u32::to_le_bytes).collect();

    journal::phase(Phase::Dispatch);
    let actual = journal::within(request.timeout, || {
        let memory = Memory::of(&runtime, &gpu)?;
        let (original, copy) =
            (memory.upload(&expected)?, memory.upload(&vec![0; expected.len()])?);
        copy.copy_on_gpu(gpu.agent, &original)?;
        copy.download()
    })?;

    journal::phase(Phase::Verify);
    let (element, len) = (Element::U32, WORDS as usize);
    let buffer = Buffer { element, len, data: None, expect: None, tolerance: 0.0 };
    match compare::mismatch(0, &buffer, &expected, &actual) {
        Some(mismatch) => Err(journal::stop(Stop::WrongResult(vec![mismatch]))),
        None => Ok(()),
    }
}
