//! Runs the user's `run` program in place of the probe.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result};
use rocmatrix::amdgpu::messages::agent::{ProcessOutput, ProcessSpec};
use tempfile::TempDir;

use super::gpu::{GpuProcess, LeasedGpu, RuntimeSetup};
use super::health;
use crate::matrix::CommandTemplate;
use crate::pipeline::cell_run::CellRun;
use crate::pipeline::command::{CommandRole, UserCommand};
use crate::pipeline::object_name;
use crate::release::Rocm;
use crate::results::Stage;
use crate::suite::{junit, pytest};
use crate::verdict::{AttemptEnd, GpuObservation, Observation, Symptom, shortage};

/// The user's program, and the GPU that it holds for as many processes as it needs.
pub struct Program<'a> {
    command: UserCommand<'a>,
    rocm: Arc<Rocm>,
    gpu: LeasedGpu<'a>,
    before_start: GpuObservation,
}

impl<'a> Program<'a> {
    pub fn new(run: &mut CellRun<'a>, template: &'a CommandTemplate) -> Result<Self> {
        let command = UserCommand::new(run, template, CommandRole::Run)?;
        let rocm = command.rocm.clone().context("a program always runs with a ROCm")?;
        let gpu = LeasedGpu::acquire(run)?;
        let runtime = RuntimeSetup { rocm: &rocm, container: &command.container, env: &run.env };
        let before_start = observe_before_start(&gpu, runtime)?;
        Ok(Self { command, rocm, gpu, before_start })
    }

    /// Runs one process to its end, and returns it with its scratch folder. `adjust` is given the
    /// step and that folder first.
    pub fn start(
        &mut self,
        run: &CellRun,
        adjust: impl FnOnce(&mut ProcessSpec, &Path) -> io::Result<()>,
    ) -> Result<(GpuProcess, TempDir)> {
        let scratch = run.context.scratch()?;
        if let Some(object) = &run.object {
            // The program gets a copy, so that it cannot damage the cache.
            let copy = scratch.path().join(object_name(run.kernel));
            fs::copy(&object.path, &copy)?;
            self.command.set("object", &copy);
        }
        self.command.set("junit", &scratch.path().join(junit::FILE_NAME));
        let timeout = run.context.options.stage_timeout();
        let process = self.gpu.run(
            &self.rocm,
            &self.command.container,
            scratch.path(),
            |env| self.command.step(run, env, timeout),
            |step| adjust(step, scratch.path()),
        )?;
        Ok((process, scratch))
    }

    /// Adds the process to the cell's stages, and checks the GPU if the process failed.
    pub fn observe(&self, run: &mut CellRun, process: GpuProcess) -> Result<Observation> {
        self.gpu.note_program(&mut run.used, &process);
        let output = pytest::without_events(&process.log());
        let finished = ProcessOutput { output, ..process.finished };
        let mut gpu = GpuObservation { notices: process.notices, ..self.before_start.clone() };
        // A program may succeed without using the GPU, so it does not make its runtime known-good.
        let ending = match run.add_process(Stage::Run, &process.command, &finished, false) {
            None => AttemptEnd::ProgramSucceeded,
            Some(mut failure) => {
                // A runtime that cannot start on this machine would fail the check on a healthy
                // GPU too.
                if gpu.runtime_start_error.is_none() {
                    gpu.health = health::check_after(&mut failure, run, &self.gpu, &self.rocm)?;
                }
                AttemptEnd::Failed(Box::new(failure))
            }
        };
        Ok(Observation { gpu, ..Observation::new(ending, run.last_completed) })
    }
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
    let limit = shortage::memory_limit(&probe.process.finished.resources).filter(|_| did_not_start);
    let under_limit = limit.map(|limit| format!("the runtime does not start, and {limit}"));
    Ok(GpuObservation {
        is_hardware: true,
        node: probe.report.gpu_node(),
        runtime_start_error: start_failure.map(|failure| failure.message).or(under_limit),
        hides_needed_link: did_not_start && gpu.hides_link_needed_by(runtime.rocm),
        ..GpuObservation::default()
    })
}
