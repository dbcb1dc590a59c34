//! The virtual GPU's own channel. Without it, our gaps would read as the runtime's faults.

use serde::{Deserialize, Serialize};

use crate::amdgpu::finding::Finding;

/// The variable that names the file to which the virtual GPU appends its [`VgpuNotice`]s.
pub const NOTICES_VARIABLE: &str = "ROCMATRIX_VGPU_NOTICES";
/// The exit code of a process that needs what the virtual GPU lacks. It is `EX_UNAVAILABLE`.
pub const EXIT_UNSUPPORTED: i32 = 69;
/// Such a process also prints this before what is lacking, so that a test's own log says why it ended.
pub const UNSUPPORTED_PREFIX: &str = "virtual GPU: not implemented: ";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum VgpuNotice {
    /// The process opened the virtual device, so whatever it reports is no hardware result.
    Opened,
    /// One of the program's kernels was started. The runtime's own kernels are not announced.
    Dispatched,
    /// A valid instruction, packet or request that the virtual GPU lacks, by name.
    Unsupported(String),
    /// What the kernel did wrong, in more detail than the runtime will give.
    Fault(String),
    /// What a check found, or where the kernel faulted.
    Found(Box<Finding>),
    /// Why the Linux that the virtual GPU plays refused a queue. The runtime is told only `EINVAL`.
    RefusedQueue(String),
    /// A bug of ours.
    Panicked(String),
    /// The process was refused something that another machine would have given it.
    RanShort(Shortage),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Shortage {
    #[error("the process reached the limit of `ulimit -v` or `ulimit -d`")]
    AddressSpace,
    #[error("the virtual GPU's memory is a file, which reached the limit of `ulimit -f`")]
    FileSize,
    #[error("the process could not start a thread")]
    Threads,
    #[error("the virtual GPU has only {} GiB of memory", crate::vgpu::machine::MEMORY_BYTES >> 30)]
    VideoMemory,
}
