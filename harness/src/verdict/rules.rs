//! Decides whose fault a failure is: ours, the machine's, or that of the combination under test.

use rocmatrix::amdgpu::messages::vgpu::{Shortage, VgpuNotice};

use super::failure::{Failure, GpuFault, Symptom};
use super::observation::{GpuHealth, Observation};
use super::{Verdict, shortage};
use crate::results::{Outcome, Stage};

/// Gives a verdict if it finds that the combination is not to blame for the failure.
type Rule = fn(&Failure, &Observation) -> Option<Verdict>;

/// The first rule that applies decides, and no later one can change its verdict. The machine's
/// faults come before the probe's limits, so that the `error` of a sick GPU never becomes `partial`.
const RULES: &[Rule] = &[
    virtual_gpu_gap_or_bug,
    process_was_refused_something,
    limits_were_too_tight,
    memory_limit_may_have_been_reached,
    buffer_exceeds_virtual_gpu,
    runtime_could_not_start,
    cgroup_hides_a_needed_link,
    gpu_memory_is_faulty,
    another_gpu_was_reset,
    gpu_was_full,
    gpu_was_hung_before_the_cell,
    loader_cannot_serve_host_calls,
];

/// A failure to which no rule applies stands as the process reported it. So a kernel that times out
/// and leaves its GPU unhealthy is a `timeout`: it may well be what hung the GPU.
pub fn judge(failure: &Failure, observation: &Observation) -> Verdict {
    let by_rule = RULES.iter().find_map(|rule| rule(failure, observation));
    by_rule
        .unwrap_or_else(|| Verdict::new(failure.symptom.outcome(), failure.stage, &failure.message))
}

impl Symptom {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Rejected => Outcome::Fail,
            Self::Crashed => Outcome::Crash,
            Self::TimedOut => Outcome::Timeout,
            Self::MachineFault => Outcome::Error,
        }
    }
}

/// A gap or a bug in the virtual GPU explains whatever went wrong after it.
fn virtual_gpu_gap_or_bug(_: &Failure, observation: &Observation) -> Option<Verdict> {
    let (outcome, message) = observation.gpu.notices.iter().find_map(|notice| match notice {
        VgpuNotice::Unsupported(what) => {
            Some((Outcome::Partial, format!("the virtual GPU lacks {what}")))
        }
        VgpuNotice::Panicked(what) => {
            Some((Outcome::Error, format!("the virtual GPU has a bug: {what}")))
        }
        VgpuNotice::Opened | VgpuNotice::RanShort(_) | VgpuNotice::Dispatched => None,
        VgpuNotice::Fault(_) | VgpuNotice::Found(_) | VgpuNotice::RefusedQueue(_) => None,
    })?;
    Some(Verdict::new(outcome, observation.last_completed, message))
}

fn process_was_refused_something(failure: &Failure, observation: &Observation) -> Option<Verdict> {
    observation.gpu.notices.iter().find_map(|notice| match notice {
        VgpuNotice::RanShort(shortage) => Some(machine_error(&shortage.to_string(), failure)),
        _ => None,
    })
}

fn limits_were_too_tight(failure: &Failure, _: &Observation) -> Option<Verdict> {
    shortage::reason(&failure.resources).map(|reason| machine_error(&reason, failure))
}

/// One large request can fail far below the limit, and leaves no trace in what the process used.
fn memory_limit_may_have_been_reached(
    failure: &Failure,
    observation: &Observation,
) -> Option<Verdict> {
    let limit = shortage::memory_limit(&failure.resources)?;
    let blames_memory = failure.memory_complaint.is_some() || failure.is_out_of_memory();
    let may_have_used_null = failure.stage == Some(Stage::Run) && failure.died_of_bad_pointer();
    // On a real GPU the runtime reserves gigabytes as it starts, and nothing reports a refusal.
    let may_lack_reservation = observation.gpu.is_hardware
        && (failure.stage == Some(Stage::Init) || failure.symptom == Symptom::Crashed);
    let applies = (blames_memory || may_have_used_null || may_lack_reservation)
        && failure.gpu_fault.is_none()
        && !observation.gpu.refused_a_queue();
    applies.then(|| machine_error(&limit, failure))
}

fn buffer_exceeds_virtual_gpu(failure: &Failure, observation: &Observation) -> Option<Verdict> {
    let gpu = &observation.gpu;
    let applies = gpu.notices.contains(&VgpuNotice::Opened)
        && failure.was_refused_a_buffer()
        && !gpu.refused_a_queue();
    applies.then(|| machine_error(&Shortage::VideoMemory.to_string(), failure))
}

/// A user's program cannot work on a machine that keeps the runtime from starting.
fn runtime_could_not_start(_: &Failure, observation: &Observation) -> Option<Verdict> {
    let error = observation.gpu.runtime_start_error.as_ref()?;
    Some(Verdict::new(Outcome::Error, observation.last_completed, error))
}

/// For a user's program, the probe has found just before that the runtime does not start.
fn cgroup_hides_a_needed_link(failure: &Failure, observation: &Observation) -> Option<Verdict> {
    const REASON: &str = "this ROCm cannot start while a device cgroup hides some of the GPUs";
    let applies = observation.gpu.hides_needed_link
        && matches!(failure.stage, Some(Stage::Init | Stage::Run));
    applies.then(|| machine_error(REASON, failure))
}

fn gpu_memory_is_faulty(failure: &Failure, observation: &Observation) -> Option<Verdict> {
    let applies = observation.gpu.is_hardware && failure.gpu_fault == Some(GpuFault::Ecc);
    applies.then(|| machine_error("a GPU's memory is faulty", failure))
}

fn another_gpu_was_reset(failure: &Failure, observation: &Observation) -> Option<Verdict> {
    let Some(GpuFault::Reset { node }) = failure.gpu_fault else { return None };
    let applies =
        observation.gpu.is_hardware && observation.gpu.node.is_some_and(|own| own != node);
    applies.then(|| machine_error("another GPU was reset", failure))
}

/// A full GPU explains a refusal or a crash. It does not explain a hang or a fault.
fn gpu_was_full(failure: &Failure, observation: &Observation) -> Option<Verdict> {
    let applies =
        observation.gpu.health == Some(GpuHealth::OutOfMemory) && !failure.is_hang_or_gpu_fault();
    applies.then(|| machine_error("the GPU has no memory even for a known-good kernel", failure))
}

/// The cell timed out before any of its code ran, so it cannot be what made the GPU unhealthy.
fn gpu_was_hung_before_the_cell(failure: &Failure, observation: &Observation) -> Option<Verdict> {
    let applies =
        observation.gpu.health == Some(GpuHealth::Unhealthy) && failure.hung_while_loading();
    applies.then(|| machine_error("the GPU was hung already", failure))
}

/// The kernel faulted on a buffer that only HIP supplies, so the fault is the probe's.
fn loader_cannot_serve_host_calls(failure: &Failure, observation: &Observation) -> Option<Verdict> {
    const MESSAGE: &str =
        "the kernel calls the host, as printf and malloc do, and only `loader = \"hip\"` answers";
    let applies =
        observation.gpu.lacks_host_call_buffer && failure.gpu_fault == Some(GpuFault::NullPointer);
    applies.then(|| Verdict::new(Outcome::Partial, Some(Stage::Symbol), MESSAGE))
}

fn machine_error(reason: &str, failure: &Failure) -> Verdict {
    Verdict::new(Outcome::Error, failure.stage, format!("{reason}: {}", failure.message))
}
