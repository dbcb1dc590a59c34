//! One attempt at a cell while it runs: what it needs, and what it has used and done so far.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use rocmatrix::amdgpu::finding::Finding;
use rocmatrix::amdgpu::messages::agent::{ProcessEnd, ProcessOutput};
use rocmatrix::amdgpu::target::TargetId;

use super::AttemptKind;
use super::build::Artifact;
use super::command::start_hint;
use super::context::RunContext;
use super::environment::Env;
use super::reliance::Reliance;
use crate::axis::{Axes, Axis};
use crate::engine::{self, ContainerSpec};
use crate::matrix::Kernel;
use crate::results::{Device, ObjectRecord, ReleaseRecord, RuntimeRecord, Stage, StageRecord};
use crate::verdict::{Failure, process};

/// The working state of one attempt at a cell. It has no outcome, which is decided afterwards.
pub struct CellRun<'a> {
    pub context: &'a RunContext,
    pub axes: Axes,
    pub kernel: &'a Kernel,
    pub target: TargetId,
    pub gpu: TargetId,
    /// The variables that the matrix and the kernel set for the runtime.
    pub env: Env,
    pub attempt: AttemptKind,
    /// The tests that a retry of a suite is limited to.
    pub only_tests: Option<Vec<String>>,

    /// The folder that the kernel's `setup` filled.
    pub setup_dir: Option<PathBuf>,
    /// The code object to load.
    pub object: Option<Artifact>,
    pub last_completed: Option<Stage>,
    pub used: Used,
    pub reliance: Reliance,
    /// Every stage so far, with its whole log.
    pub stages: Vec<StageRecord>,
    /// The part of `stages` that belongs to a build which was then done over. Only the log shows it.
    pub abandoned_stages: Range<usize>,
}

/// What the cell has really used, as the results will name it.
pub struct Used {
    /// That of the last step.
    pub engine: engine::EngineKind,
    pub device: Device,
    /// How many kernels the virtual GPU ran, if the cell was given that.
    pub dispatches: Option<u64>,
    /// What the virtual GPU found in those kernels.
    pub findings: Vec<Finding>,
    pub releases: BTreeMap<Axis, ReleaseRecord>,
    /// The id of the image in which the kernel's own commands last ran.
    pub image: Option<String>,
    pub object: Option<ObjectRecord>,
    pub runtime: Option<RuntimeRecord>,
    /// The files that a compiler said it read.
    pub headers: Vec<PathBuf>,
}

impl<'a> CellRun<'a> {
    pub fn new(context: &'a RunContext, axes: &Axes, attempt: AttemptKind) -> Result<Self> {
        let kernel = context.plan.kernel_of(axes);
        let mut env = context.plan.matrix_env(axes)?;
        env.extend(kernel.expand_env(&kernel.variables(axes))?);
        Ok(Self {
            context,
            axes: axes.clone(),
            kernel,
            target: axes.target().context("the cell's target is no target ID")?.clone(),
            gpu: axes.gpu().context("the cell's GPU is no target ID")?.clone(),
            env,
            attempt,
            only_tests: None,
            setup_dir: None,
            object: None,
            last_completed: None,
            used: Used {
                engine: context.engine.kind(),
                device: Device::None,
                dispatches: None,
                findings: Vec::new(),
                releases: BTreeMap::new(),
                image: None,
                object: None,
                runtime: None,
                headers: Vec::new(),
            },
            reliance: Reliance::default(),
            stages: Vec::new(),
            abandoned_stages: 0..0,
        })
    }

    /// Notes where the next step will run.
    pub fn use_container(&mut self, container: &ContainerSpec) {
        self.used.engine = self.context.engine.kind_for(container);
        if let Some(file) = container.image.as_ref().and_then(|image| image.file.as_ref()) {
            self.reliance.add_installed(file);
        }
    }

    /// Notes a process that makes up a stage, and returns its failure unless it exited with 0.
    pub fn add_process(
        &mut self,
        stage: Stage,
        command: &[String],
        finished: &ProcessOutput,
        cached: bool,
    ) -> Option<Failure> {
        self.stages.push(StageRecord { cached, ..stage_record(stage, command, finished) });
        let Some(mut failure) = process::failure(stage, command, finished) else {
            self.last_completed = Some(stage);
            return None;
        };
        let is_in_container = self.used.engine != engine::EngineKind::Host;
        if let (ProcessEnd::NotStarted(_), Some(program)) = (&finished.end, command.first())
            && let Some(hint) = start_hint(program, &self.kernel.dir, is_in_container)
        {
            failure.message += &format!("; {hint}");
        }
        Some(failure)
    }
}

pub fn stage_record(stage: Stage, command: &[String], finished: &ProcessOutput) -> StageRecord {
    StageRecord {
        stage,
        command: command.to_vec(),
        status: process::describe_end(&finished.end),
        seconds: rounded_seconds(finished.elapsed),
        cached: false,
        log: finished.output.clone(),
    }
}

/// Rounds to a tenth of a millisecond, which keeps the results readable.
pub fn rounded_seconds(elapsed: Duration) -> f64 {
    (elapsed.as_secs_f64() * 1e4).round() / 1e4
}
