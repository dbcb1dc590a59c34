//! The facts that the pipeline gathers about one attempt at a cell.

use rocmatrix::amdgpu::finding::Finding;
use rocmatrix::amdgpu::messages::vgpu::VgpuNotice;

use super::failure::Failure;
use crate::results::{Stage, TestRecord};

#[derive(Debug)]
pub struct Observation {
    pub ending: AttemptEnd,
    /// The last stage that worked.
    pub last_completed: Option<Stage>,
    pub gpu: GpuObservation,
    /// `None` unless the program reports tests. `ending` is then the worst of its failures.
    pub tests: Option<ObservedTests>,
    /// Those of all the attempt's processes. Nothing says which test a finding belongs to.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Default)]
pub struct ObservedTests {
    pub records: Vec<TestRecord>,
    /// Whether something failed that no test accounts for, such as a crash at exit.
    pub failed_outside_tests: bool,
}

impl Observation {
    /// Facts about the GPU matter only after a failure there, so this starts with none.
    pub fn new(ending: AttemptEnd, last_completed: Option<Stage>) -> Self {
        Self {
            ending,
            last_completed,
            gpu: GpuObservation::default(),
            tests: None,
            findings: Vec::new(),
        }
    }

    pub fn failed_check(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.is_failed_check())
    }
}

/// How far the cell got.
#[derive(Debug)]
pub enum AttemptEnd {
    /// The probe found the kernel's output right, and the runtime shut down cleanly.
    Verified,
    /// The user's `run` program exited with 0.
    ProgramSucceeded,
    /// The kernel ran to its end, but the matrix gives no output to compare with.
    OnlyDispatched,
    /// The object loaded, but the matrix does not say how to launch its kernel.
    OnlyLoaded,
    /// The runtime took every code object that a library has for the GPU.
    LibraryLoaded,
    /// The object was built, but there is no device to load it on, for this reason.
    OnlyBuilt(String),
    /// Nothing was tried, because this machine lacks the cell's GPU.
    GpuAbsent(String),
    /// Nothing was tried, because a release that the matrix can do without cannot be had.
    ReleaseAbsent(String),
    /// The harness could not do its part, such as installing a release or opening the GPU.
    HarnessError(String),
    /// A tool, the runtime or the user's program did not succeed.
    Failed(Box<Failure>),
}

impl AttemptEnd {
    /// Whether something went wrong, whoever's fault that was.
    pub fn is_trouble(&self) -> bool {
        matches!(self, Self::HarnessError(_) | Self::Failed(_))
    }
}

/// What is known of the GPU, apart from what the process that used it reported.
#[derive(Debug, Clone, Default)]
pub struct GpuObservation {
    pub is_hardware: bool,
    /// What the virtual GPU said of itself.
    pub notices: Vec<VgpuNotice>,
    /// Why this machine kept the runtime from starting, just before the user's program ran.
    pub runtime_start_error: Option<String>,
    /// Whether a device cgroup hides a link between GPUs, from a runtime that must read them all.
    pub hides_needed_link: bool,
    /// The node of the cell's GPU, as the runtime numbers it.
    pub node: Option<u32>,
    /// Only a real GPU is checked, and only after a failure that it may have caused.
    pub health: Option<GpuHealth>,
    /// Whether the kernel needs a buffer for calls to the host, which this loader leaves null.
    pub lacks_host_call_buffer: bool,
}

impl GpuObservation {
    /// The runtime reports that as a lack of memory.
    pub(super) fn refused_a_queue(&self) -> bool {
        self.notices.iter().any(|notice| matches!(notice, VgpuNotice::RefusedQueue(_)))
    }
}

/// What happened when a known-good kernel ran on the GPU, right after the cell failed there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GpuHealth {
    /// The kernel worked, or there was no way to run it that could be trusted.
    NoFaultFound,
    /// The kernel got no memory, as when another program has filled the GPU.
    OutOfMemory,
    /// The kernel hung or failed, so the GPU is retired for the rest of the run.
    Unhealthy,
}
