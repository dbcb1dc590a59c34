//! Runs the user's `run` program in place of the probe.

use std::fs;

use anyhow::{Context, Result};
use rocmatrix::amdgpu::messages::agent::ProcessOutput;

use super::gpu::{LeasedGpu, RuntimeSetup};
use super::health;
use crate::matrix::CommandTemplate;
use crate::pipeline::OBJECT;
use crate::pipeline::cell_run::CellRun;
use crate::pipeline::command::{CommandRole, UserCommand};
use crate::results::Stage;
use crate::verdict::{AttemptEnd, GpuObservation, Observation, Symptom};

pub fn execute<'a>(run: &mut CellRun<'a>, template: &'a CommandTemplate) -> Result<Observation> {
    let mut command = UserCommand::new(run, template, CommandRole::Run)?;
    let rocm = command.rocm.clone().context("a program always runs with a ROCm")?;
    let scratch = run.context.scratch()?;
    if let Some(object) = &run.object {
        // The program gets a copy, so that it cannot damage the cache.
        let copy = scratch.path().join(OBJECT);
        fs::copy(&object.path, &copy)?;
        command.set("object", &copy);
    }

    let gpu = LeasedGpu::acquire(run)?;
    let runtime = RuntimeSetup { rocm: &rocm, container: &command.container, env: &run.env };
    let before = observe_before_start(&gpu, runtime)?;
    let timeout = run.context.options.stage_timeout();
    let process =
        gpu.run(&command.container, scratch.path(), |env| command.step(run, env, timeout))?;
    gpu.note_program(&mut run.used, &process);

    let finished = ProcessOutput { output: process.log(), ..process.finished };
    // A program may succeed without using the GPU, so it does not make its runtime known-good.
    let Some(mut failure) = run.add_process(Stage::Run, &process.command, &finished, false) else {
        return Ok(Observation::new(AttemptEnd::ProgramSucceeded, run.last_completed));
    };
    // A runtime that cannot start on this machine would fail the check on a healthy GPU too.
    let health = match before.runtime_start_error {
        None => health::check_after(&mut failure, run, &gpu, &rocm)?,
        Some(_) => None,
    };
    Ok(Observation {
        ending: AttemptEnd::Failed(Box::new(failure)),
        last_completed: run.last_completed,
        gpu: GpuObservation { notices: process.notices, health, ..before },
    })
}

/// A program does not say which real GPU it got, or whether the machine kept its runtime from
/// starting. So on hardware, the probe starts the same runtime first.
fn observe_before_start(gpu: &LeasedGpu, runtime: RuntimeSetup) -> Result<GpuObservation> {
    if !gpu.is_hardware() {
        return Ok(GpuObservation::default());
    }
    let probe = gpu.start_runtime(runtime)?;
    gpu.lease.check_agent(&probe.report.agents, runtime.env)?;
    let did_not_start = probe.failure().is_some_and(|failure| failure.stage == Some(Stage::Init));
    // Without a stage, it was the probe itself that did not start, and the program may still work.
    let start_failure = probe
        .failure()
        .filter(|failure| failure.symptom == Symptom::MachineFault && failure.stage.is_some());
    Ok(GpuObservation {
        is_hardware: true,
        node: probe.report.gpu_node(),
        runtime_start_error: start_failure.map(|failure| failure.message),
        hides_needed_link: did_not_start && gpu.hides_link_needed_by(runtime.rocm),
        ..GpuObservation::default()
    })
}
