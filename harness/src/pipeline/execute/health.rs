//! After a failure on a real GPU, runs a known-good kernel to see whether the GPU still works.
//!
//! This only measures, and retires a GPU that is unhealthy. What the result means for the cell is
//! decided in `verdict::rules`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;

use super::gpu::{LeasedGpu, RuntimeSetup};
use crate::pipeline::cell_run::CellRun;
use crate::pipeline::environment::Env;
use crate::release::Rocm;
use crate::results::Stage;
use crate::util::{interrupt, progress};
use crate::verdict::{Failure, GpuHealth, Symptom, shortage};

/// The runtime that last worked on each real GPU, by node.
#[derive(Default)]
pub struct KnownGoodRuntimes(Mutex<HashMap<u32, KnownGoodRuntime>>);

#[derive(Clone)]
struct KnownGoodRuntime {
    rocm: Arc<Rocm>,
    env: Env,
}

impl KnownGoodRuntimes {
    pub fn remember(&self, node: u32, rocm: Arc<Rocm>, env: Env) {
        let mut runtimes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        runtimes.insert(node, KnownGoodRuntime { rocm, env });
    }

    fn get(&self, node: u32) -> Option<KnownGoodRuntime> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&node).cloned()
    }
}

/// How the known-good kernel ended.
enum CheckResult {
    NoFaultFound,
    OutOfMemory,
    Failed(Box<Failure>),
}

/// Also adds the driver's log to the failure. `None` if the GPU is not real, or is not in doubt.
pub fn check_after(
    failure: &mut Failure,
    run: &CellRun,
    gpu: &LeasedGpu,
    rocm: &Rocm,
) -> Result<Option<GpuHealth>> {
    let Some(node) = gpu.lease.node else { return Ok(None) };
    if !failure.needs_health_check() {
        return Ok(None);
    }
    let kernel_log = gpu.lease.kernel_log();
    if !kernel_log.is_empty() {
        failure.crash.get_or_insert_default().kernel_log = kernel_log;
    }

    let checked = match run.context.known_good_runtimes.get(node) {
        Some(known_good) => check(gpu, RuntimeSetup::new(&known_good.rocm, &known_good.env)),
        // The kernel's own variables may be what went wrong, so the check has only the matrix's.
        None if failure.reached_the_gpu() => {
            let env = run.context.plan.matrix_env(&run.axes)?;
            check_with_unproven_runtime(gpu, RuntimeSetup::new(rocm, &env))
        }
        // The cell's runtime may be unable to use even a healthy GPU, so a check would show nothing.
        None => Ok(CheckResult::NoFaultFound),
    };
    // An interruption ends the check too, and must not retire the GPU.
    interrupt::check()?;
    let id = run.axes.id();
    Ok(Some(match checked {
        Ok(CheckResult::NoFaultFound) => GpuHealth::NoFaultFound,
        Ok(CheckResult::OutOfMemory) => GpuHealth::OutOfMemory,
        Ok(CheckResult::Failed(own)) => {
            gpu.lease.retire(&format!("after {id}, a known-good kernel failed: {}", own.message));
            GpuHealth::Unhealthy
        }
        Err(error) => {
            progress::warn(format_args!("cannot check the GPU after {id}: {error:#}"));
            GpuHealth::NoFaultFound
        }
    }))
}

/// This runtime has never worked on this GPU, so a refusal may be its own fault. Only a hang, a GPU
/// fault, or a lack of memory that the driver confirms shows that something is wrong with the GPU.
fn check_with_unproven_runtime(gpu: &LeasedGpu, runtime: RuntimeSetup) -> Result<CheckResult> {
    Ok(match check(gpu, runtime)? {
        CheckResult::OutOfMemory if !gpu.lease.is_full() => CheckResult::NoFaultFound,
        CheckResult::Failed(failure) if !failure.is_hang_or_gpu_fault() => {
            CheckResult::NoFaultFound
        }
        result => result,
    })
}

/// The reset of any GPU aborts a check that is under way, so a check that fails is repeated once.
/// A reset cannot make it hang, so a timeout is not repeated.
fn check(gpu: &LeasedGpu, runtime: RuntimeSetup) -> Result<CheckResult> {
    match check_once(gpu, runtime)? {
        CheckResult::Failed(failure) if failure.symptom != Symptom::TimedOut => {
            check_once(gpu, runtime)
        }
        result => Ok(result),
    }
}

fn check_once(gpu: &LeasedGpu, runtime: RuntimeSetup) -> Result<CheckResult> {
    let probe = gpu.run_known_good_kernel(runtime)?;
    let call_was_refused = probe.report.hsa_status().is_some();
    Ok(match probe.failure() {
        None => CheckResult::NoFaultFound,
        // The kernel has run by then, so a crash at shutdown says nothing about the GPU.
        Some(failure) if failure.stage == Some(Stage::Shutdown) => CheckResult::NoFaultFound,
        Some(failure) if shortage::reason(&failure.resources).is_some() => {
            CheckResult::NoFaultFound
        }
        Some(failure) if call_was_refused && failure.is_out_of_memory() => CheckResult::OutOfMemory,
        Some(failure) => CheckResult::Failed(Box::new(failure)),
    })
}
