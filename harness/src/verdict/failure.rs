//! What went wrong in one process, before anyone asks whose fault it was.

use rocmatrix::amdgpu::messages::agent::{ProcessOutput, Resources};

use super::shortage::MemoryComplaint;
use crate::results::{CallStatus, Crash, Stage};

const HSA_INVALID_ALLOCATION: u32 = 0x1003;
const HSA_OUT_OF_RESOURCES: u32 = 0x1008;
const HIP_OUT_OF_MEMORY: u32 = 2;

/// What the runtime prints before it aborts because a GPU faulted.
const GPU_FAULT_PHRASES: [&str; 4] = [
    "Memory access fault by GPU",
    "inactivated due to async error",
    "aborting with error : HSA_STATUS_",
    HW_EXCEPTION,
];
/// The driver tells every process of a reset, so the runtime aborts whichever GPU was reset.
const HW_EXCEPTION: &str = "HW Exception by GPU";
const ECC_PHRASES: [&str; 2] = ["reason :ECC", "RAM ECC failure"];
const NULL_ADDRESS: &str = "on address (nil)";

#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub symptom: Symptom,
    /// `None` if the process ended before its first stage began.
    pub stage: Option<Stage>,
    /// For people. Code that decides anything reads the other fields.
    pub message: String,
    pub gpu_fault: Option<GpuFault>,
    /// The symbol for which linking failed.
    pub undefined_symbol: Option<String>,
    pub hsa_status: Option<CallStatus>,
    pub hip_status: Option<CallStatus>,
    pub crash: Option<Crash>,
    pub resources: Resources,
    pub memory_complaint: Option<MemoryComplaint>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Symptom {
    /// A tool or the runtime reported an error, the GPU faulted, or the output was wrong.
    Rejected,
    Crashed,
    TimedOut,
    /// The process could not start, was killed from outside, or blamed the machine.
    MachineFault,
}

/// The kind of GPU fault that the runtime reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GpuFault {
    /// The GPU's memory had an error that ECC could not correct.
    Ecc,
    /// The driver reset the GPU at this node.
    Reset {
        node: u32,
    },
    NullPointer,
    Other,
}

impl Failure {
    pub fn new(symptom: Symptom, stage: Option<Stage>, message: impl Into<String>) -> Self {
        Self {
            symptom,
            stage,
            message: message.into(),
            gpu_fault: None,
            undefined_symbol: None,
            hsa_status: None,
            hip_status: None,
            crash: None,
            resources: Resources::default(),
            memory_complaint: None,
        }
    }

    /// Adds what the machine allowed the process, and what the process said of its memory.
    pub(super) fn with_resources_of(self, finished: &ProcessOutput) -> Self {
        let memory_complaint = MemoryComplaint::find(&finished.output);
        Self { resources: finished.resources, memory_complaint, ..self }
    }

    /// For a tool that exited with 0, but did not make what the cell asked for.
    pub fn bad_output(stage: Stage, message: impl Into<String>) -> Self {
        Self::new(Symptom::Rejected, Some(stage), message)
    }

    /// Whether a broken or a full GPU could have caused this failure, or been caused by it.
    pub fn needs_health_check(&self) -> bool {
        match self.symptom {
            Symptom::Crashed | Symptom::TimedOut => true,
            Symptom::Rejected => {
                matches!(self.stage, Some(Stage::Dispatch | Stage::Run))
                    || self.gpu_fault.is_some()
                    || self.is_out_of_memory()
            }
            Symptom::MachineFault => false,
        }
    }

    /// Whether the process got as far as giving the GPU work, or asking it for memory.
    pub fn reached_the_gpu(&self) -> bool {
        self.stage >= Some(Stage::Dispatch) || self.hung_while_loading() || self.is_out_of_memory()
    }

    /// Loading waits for the GPU to copy the code, but runs none of that code.
    pub fn hung_while_loading(&self) -> bool {
        self.symptom == Symptom::TimedOut && matches!(self.stage, Some(Stage::Load | Stage::Symbol))
    }

    pub fn is_hang_or_gpu_fault(&self) -> bool {
        self.symptom == Symptom::TimedOut || self.gpu_fault.is_some()
    }

    pub fn is_out_of_memory(&self) -> bool {
        // `hsa_init` gives the same status for every kind of refusal.
        self.has_either_status(HSA_OUT_OF_RESOURCES, HIP_OUT_OF_MEMORY)
            && self.stage > Some(Stage::Init)
    }

    /// A runtime refuses a buffer that is larger than the GPU's memory, without asking the driver.
    pub(super) fn was_refused_a_buffer(&self) -> bool {
        let is_refusal = self.has_either_status(HSA_INVALID_ALLOCATION, HIP_OUT_OF_MEMORY)
            || self.memory_complaint == Some(MemoryComplaint::OutOfMemory);
        is_refusal && self.stage >= Some(Stage::Dispatch) && !self.is_hang_or_gpu_fault()
    }

    pub(super) fn died_of_bad_pointer(&self) -> bool {
        self.crash.as_ref().is_some_and(|crash| crash.signal.as_deref() == Some("SIGSEGV"))
    }

    fn has_either_status(&self, hsa: u32, hip: u32) -> bool {
        let code = |status: &Option<CallStatus>| status.as_ref().map(|status| status.code);
        code(&self.hsa_status) == Some(hsa) || code(&self.hip_status) == Some(hip)
    }
}

impl GpuFault {
    /// The first fault that the runtime reported in this output, and the line that reported it.
    pub(super) fn find(output: &str) -> Option<(Self, &str)> {
        let is_report = |line: &&str| {
            GPU_FAULT_PHRASES.iter().chain(&ECC_PHRASES).any(|phrase| line.contains(phrase))
        };
        let line = output.lines().find(is_report)?.trim();
        let fault = if ECC_PHRASES.iter().any(|phrase| line.contains(phrase)) {
            Self::Ecc
        } else if let Some(node) = reset_node(line) {
            Self::Reset { node }
        } else if line.contains(NULL_ADDRESS) {
            Self::NullPointer
        } else {
            Self::Other
        };
        Some((fault, line))
    }
}

/// The 2 in `HW Exception by GPU node-2 (Agent handle: ...`.
fn reset_node(line: &str) -> Option<u32> {
    let (_, rest) = line.split_once(HW_EXCEPTION)?;
    rest.strip_prefix(" node-")?.split(' ').next()?.parse().ok()
}
