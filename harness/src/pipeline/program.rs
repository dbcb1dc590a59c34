//! The user's `run` program, in place of the probe.

use std::fs;

use anyhow::Context;
use rocmatrix::amdgpu::messages::agent::Finished;

use super::gpu::{self, Gpu};
use super::halt::{Flow, Halt};
use super::user_command::{Purpose, UserCommand};
use super::work::Work;
use super::{evidence, health, object};
use crate::diagnose;
use crate::matrix::CommandTemplate;
use crate::results::{Outcome, Stage};

pub fn run<'a>(work: &mut Work<'a>, template: &'a CommandTemplate) -> Flow<()> {
    let mut command = UserCommand::new(work, template, Purpose::Run)?;
    let rocm = command.rocm.clone().context("a program always runs with a ROCm")?;
    let scratch = work.workshop.scratch()?;
    if let Some(object) = &work.object {
        // A copy, so that the program cannot damage the cache.
        let copy = scratch.path().join(object::NAME);
        fs::copy(&object.path, &copy)?;
        command.set("object", &copy);
    }

    let gpu = Gpu::take(work)?;
    let timeout = work.workshop.options.stage_timeout();
    let visit = gpu.visit(&command.site, scratch.path(), |env| command.step(work, env, timeout))?;
    let last_good = work.cell.stage;
    let finished = Finished { output: visit.log(), ..visit.finished.clone() };
    let mut flow = work.judge(Stage::Run, &visit.command, &finished, false);
    work.cell.device = gpu.device(&visit);

    if let Err(Halt::Verdict(verdict)) = &mut flow {
        if let Some(ours) = gpu::our_own_fault(&visit.notices, last_good) {
            work.cell.details.crash = None;
            return Err(ours);
        }
        (work.cell.hsa_status, work.cell.hip_status) = diagnose::statuses_in(&finished.output);
        if let Some(fault) = evidence::gpu_fault(&finished.output) {
            (verdict.outcome, verdict.message) = (Outcome::Fail, fault);
        }
    }
    health::hand_back(work, gpu, &rocm, &flow)?;
    flow
}
