//! The user's `run` program, in place of the probe.

use std::fs;

use anyhow::{Context, Result};
use rocmatrix::amdgpu::messages::agent::Finished;
use rocmatrix::amdgpu::messages::probe::Agent;

use super::gpu::{self, Gpu};
use super::halt::{Flow, Halt};
use super::user_command::{Purpose, UserCommand};
use super::work::Work;
use super::{evidence, health, object};
use crate::diagnose;
use crate::engine::ContainerSpec;
use crate::matrix::CommandTemplate;
use crate::release::Rocm;
use crate::results::{Outcome, Stage};

pub fn run<'a>(work: &mut Work<'a>, template: &'a CommandTemplate) -> Flow<()> {
    let mut command = UserCommand::new(work, template, Purpose::Run)?;
    let rocm = command.rocm.clone().context("a program always runs with a ROCm")?;
    let scratch = work.context.scratch()?;
    if let Some(object) = &work.object {
        // A copy, so that the program cannot damage the cache.
        let copy = scratch.path().join(object::NAME);
        fs::copy(&object.path, &copy)?;
        command.set("object", &copy);
    }

    let gpu = Gpu::take(work)?;
    let (agents, obstacle) = look_ahead(work, &gpu, (&rocm, &command.container))?;
    let timeout = work.context.options.stage_timeout();
    let visit =
        gpu.visit(&command.container, scratch.path(), |env| command.step(work, env, timeout))?;
    let last_good = work.cell.stage;
    let finished = Finished { output: visit.log(), ..visit.finished.clone() };
    let mut flow = work.judge(Stage::Run, &visit.command, &finished, false);
    work.cell.device = gpu.device(&visit);

    if let Err(Halt::Verdict(verdict)) = &mut flow {
        if let Some(ours) = gpu::our_own_fault(&visit.notices, last_good) {
            work.cell.details.crash = None;
            return Err(ours);
        }
        if let Some(obstacle) = obstacle {
            return Err(Halt::verdict(Outcome::Error, last_good, obstacle));
        }
        (work.cell.hsa_status, work.cell.hip_status) = diagnose::statuses_in(&finished.output);
        if let Some(fault) = evidence::gpu_fault(&finished.output) {
            (verdict.outcome, verdict.message) = (Outcome::Fail, fault);
        }
    }
    health::hand_back(work, gpu, &rocm, &agents, flow)
}

/// A program does not say which real GPU it got, or whether the machine kept its runtime from
/// starting, so the probe finds out first. Gives the agents, and any such obstacle.
fn look_ahead(
    work: &Work,
    gpu: &Gpu,
    runtime: (&Rocm, &ContainerSpec),
) -> Result<(Vec<Agent>, Option<String>)> {
    if gpu.lease.node.is_none() {
        return Ok(Default::default());
    }
    let env = &work.cell.details.env;
    let (evidence, verdict) = gpu.examine("start", runtime, env)?;
    gpu.lease.check_agent(&evidence.agents, env)?;
    let obstacle = verdict.filter(|it| it.outcome == Outcome::Error && it.stage.is_some());
    Ok((evidence.agents, obstacle.map(|verdict| verdict.message)))
}
