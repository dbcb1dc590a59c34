//! After trouble on a real GPU, finds out whether the cell or the GPU is to blame.

use std::sync::{Arc, PoisonError};

use anyhow::Result;
use rocmatrix::amdgpu::messages::probe::Agent;

use super::context::Witness;
use super::environment::Env;
use super::evidence;
use super::gpu::Gpu;
use super::halt::{Flow, Halt, Verdict};
use super::work::Work;
use crate::release::Rocm;
use crate::results::{Cell, Crash, Outcome, Stage, Status};
use crate::util::{interrupt, progress};

const HSA_OUT_OF_RESOURCES: u32 = 0x1008;
const HIP_OUT_OF_MEMORY: u32 = 2;

/// How a known-good kernel fares.
enum Health {
    Sound,
    /// It gets no memory, as when another program has filled the GPU. That may pass.
    Starved,
    Sick(Verdict),
}

/// Ends the cell's turn on the GPU, and retires the GPU if a known-good kernel now fails on it.
/// A failure that turns out to be the machine's becomes an error.
pub fn hand_back(
    work: &mut Work,
    gpu: Gpu,
    rocm: &Arc<Rocm>,
    agents: &[Agent],
    flow: Flow<()>,
) -> Flow<()> {
    let Some(node) = gpu.lease.node else { return flow };
    let context = work.context;
    let proven = || context.witnesses.lock().unwrap_or_else(PoisonError::into_inner);
    let witness = |env: &Env| Witness { rocm: rocm.clone(), env: env.clone() };
    let verdict = match flow {
        // A user's program may have passed without touching the GPU.
        Ok(()) if work.kernel.run.is_none() => {
            proven().insert(node, witness(&work.cell.details.env));
            return Ok(());
        }
        Err(Halt::Verdict(verdict)) if casts_doubt(&verdict, &work.cell) => verdict,
        flow => return flow,
    };
    let kernel_log = gpu.lease.kernel_log();
    if !kernel_log.is_empty() {
        work.cell.details.crash.get_or_insert_with(Crash::default).kernel_log = kernel_log;
    }
    let proven = proven().get(&node).cloned();
    let health = match proven {
        Some(proven) => check(&gpu, &proven),
        // This runtime may be unable to use even a sound GPU.
        None if !has_asked_the_gpu(&verdict, &work.cell) => Ok(Health::Sound),
        // The kernel's own variables may be what went wrong.
        None => check(&gpu, &witness(&context.plan.env)).map(|it| it.unless_only_refused(&gpu)),
    };
    interrupt::check()?;
    let id = &work.cell.id;
    let health = health.unwrap_or_else(|error| {
        progress::warn(format_args!("cannot check the GPU after {id}: {error:#}"));
        Health::Sound
    });
    if let Health::Sick(Verdict { message, .. }) = &health {
        gpu.lease.retire(&format!("after {id}, a known-good kernel failed: {message}"));
    }
    let Some(excuse) = evidence::excuse(&verdict.message, agents).or(health.excuse(&verdict))
    else {
        return Err(Halt::Verdict(verdict));
    };
    (work.cell.hsa_status, work.cell.hip_status) = (None, None);
    Err(Halt::verdict(Outcome::Error, verdict.stage, format!("{excuse}: {}", verdict.message)))
}

fn casts_doubt(verdict: &Verdict, cell: &Cell) -> bool {
    match verdict.outcome {
        Outcome::Fail => {
            matches!(verdict.stage, Some(Stage::Dispatch | Stage::Run))
                || is_gpu_fault(verdict)
                || lacks_memory(verdict, cell.hsa_status.as_ref(), cell.hip_status.as_ref())
        }
        outcome => outcome.is_failure(),
    }
}

/// Loading takes the GPU's memory, and waits for it to copy the code there.
fn has_asked_the_gpu(verdict: &Verdict, cell: &Cell) -> bool {
    verdict.stage >= Some(Stage::Dispatch)
        || hung_in_load(verdict)
        || lacks_memory(verdict, cell.hsa_status.as_ref(), cell.hip_status.as_ref())
}

fn hung_in_load(verdict: &Verdict) -> bool {
    verdict.outcome == Outcome::Timeout
        && matches!(verdict.stage, Some(Stage::Load | Stage::Symbol))
}

fn is_gpu_fault(verdict: &Verdict) -> bool {
    evidence::gpu_fault(&verdict.message).is_some()
}

fn is_hang_or_fault(verdict: &Verdict) -> bool {
    verdict.outcome == Outcome::Timeout || is_gpu_fault(verdict)
}

/// At `init`, the same status stands for any refusal.
fn lacks_memory(verdict: &Verdict, hsa: Option<&Status>, hip: Option<&Status>) -> bool {
    let is = |status: Option<&Status>, code| status.is_some_and(|status| status.code == code);
    verdict.stage > Some(Stage::Init)
        && (is(hsa, HSA_OUT_OF_RESOURCES) || is(hip, HIP_OUT_OF_MEMORY))
}

/// The reset of any GPU ends a check that is under way, so only a hang is believed at once.
fn check(gpu: &Gpu, witness: &Witness) -> Result<Health> {
    match check_once(gpu, witness)? {
        Health::Sick(symptom) if symptom.outcome != Outcome::Timeout => check_once(gpu, witness),
        health => Ok(health),
    }
}

/// Has the runtime run a kernel of its own. A crash on its way out is not the GPU's doing.
fn check_once(gpu: &Gpu, Witness { rocm, env }: &Witness) -> Result<Health> {
    let (evidence, symptom) = gpu.examine("health", (rocm, &rocm.installed.container), env)?;
    Ok(match symptom.filter(|symptom| symptom.stage != Some(Stage::Shutdown)) {
        None => Health::Sound,
        Some(it) if lacks_memory(&it, evidence.hsa_status().as_ref(), None) => Health::Starved,
        Some(symptom) => Health::Sick(symptom),
    })
}

impl Health {
    /// From a runtime that has never worked on this GPU, only a hang or a fault is believed,
    /// and a lack of memory that the driver confirms.
    fn unless_only_refused(self, gpu: &Gpu) -> Self {
        match &self {
            Self::Starved if !gpu.lease.is_full() => Self::Sound,
            Self::Sick(it) if !is_hang_or_fault(it) => Self::Sound,
            _ => self,
        }
    }

    fn excuse(&self, verdict: &Verdict) -> Option<&'static str> {
        match self {
            Self::Starved if !is_hang_or_fault(verdict) => {
                Some("the GPU has no memory even for a known-good kernel")
            }
            // None of the cell's code has run yet.
            Self::Sick(_) if hung_in_load(verdict) => Some("the GPU was hung already"),
            _ => None,
        }
    }
}
