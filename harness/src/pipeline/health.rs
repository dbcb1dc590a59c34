//! After trouble on a real GPU, finds out whether it can still be trusted.

use std::sync::{Arc, PoisonError};

use anyhow::{Context, Result};
use rocmatrix::amdgpu::messages::probe::HealthRequest;

use super::environment::Env;
use super::evidence;
use super::gpu::{EVENTS, Gpu};
use super::halt::{Flow, Halt, Verdict};
use super::work::Work;
use super::workshop::Witness;
use crate::release::Rocm;
use crate::results::{Crash, Outcome, Stage};

/// Ends the cell's turn on the GPU, and retires the GPU if a known-good kernel now fails on it.
pub fn hand_back(work: &mut Work, gpu: Gpu, rocm: &Arc<Rocm>, flow: &Flow<()>) -> Result<()> {
    let Some(node) = gpu.lease.node else { return Ok(()) };
    let workshop = work.workshop;
    let proven = || workshop.witnesses.lock().unwrap_or_else(PoisonError::into_inner);
    let witness = |env: &Env| Witness { rocm: rocm.clone(), env: env.clone() };
    match flow {
        // A user's program may have passed without touching the GPU.
        Ok(()) if work.kernel.run.is_none() => {
            drop(proven().insert(node, witness(&work.cell.details.env)))
        }
        Err(Halt::Verdict(verdict)) if may_have_harmed_the_gpu(verdict) => {
            let kernel_log = gpu.lease.kernel_log();
            if !kernel_log.is_empty() {
                work.cell.details.crash.get_or_insert_with(Crash::default).kernel_log = kernel_log;
            }
            let proven = proven().get(&node).cloned();
            let symptom = match proven {
                Some(proven) => symptom(work, &gpu, &proven),
                // This runtime may be unable to use even a sound GPU.
                None if verdict.stage < Some(Stage::Dispatch) => Ok(None),
                // The kernel's own variables may be what went wrong.
                None => symptom(work, &gpu, &witness(&workshop.plan.env))
                    .map(|symptom| symptom.filter(is_the_gpus_own)),
            };
            if let Some(Verdict { message, .. }) = symptom.context("cannot check the GPU")? {
                let id = &work.cell.id;
                gpu.lease.retire(&format!("after {id}, a known-good kernel failed: {message}"));
            }
        }
        _ => {}
    }
    Ok(())
}

fn may_have_harmed_the_gpu(verdict: &Verdict) -> bool {
    match verdict.outcome {
        Outcome::Fail => {
            matches!(verdict.stage, Some(Stage::Dispatch | Stage::Run))
                || evidence::gpu_fault(&verdict.message).is_some()
        }
        outcome => outcome.is_failure(),
    }
}

/// A hang, a fault or a device that cannot be opened, as against a call that was refused.
fn is_the_gpus_own(symptom: &Verdict) -> bool {
    matches!(symptom.outcome, Outcome::Timeout | Outcome::Error)
        || evidence::gpu_fault(&symptom.message).is_some()
}

/// Has the runtime run a kernel of its own. A crash on its way out is not the GPU's doing.
fn symptom(work: &Work, gpu: &Gpu, Witness { rocm, env }: &Witness) -> Result<Option<Verdict>> {
    let request = HealthRequest {
        runtime: rocm.runtime.clone(),
        timeout: work.workshop.options.stage_timeout(),
        events: EVENTS.into(),
    };
    let scratch = work.workshop.scratch()?;
    let (visit, evidence) = gpu.probe(rocm, env, ("health", &request), scratch.path())?;
    Ok(evidence.verdict(&visit.finished).filter(|verdict| verdict.stage != Some(Stage::Shutdown)))
}
