//! A cell's turn on its GPU, real or not.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rocmatrix::amdgpu::messages::agent::{Finished, Step};
use rocmatrix::amdgpu::messages::probe::{Event, HealthRequest};
use rocmatrix::amdgpu::messages::received;
use rocmatrix::amdgpu::messages::vgpu::{NOTICES_VARIABLE, Notice};
use serde::Serialize;

use super::context::{REQUEST, RunContext};
use super::environment::{self, Env};
use super::evidence::Evidence;
use super::halt::{Halt, Verdict};
use super::work::Work;
use crate::device::Lease;
use crate::engine::ContainerSpec;
use crate::release::Rocm;
use crate::results::{Device, Outcome, Stage};

pub const EVENTS: &str = "events.jsonl";
const NOTICES: &str = "notices.jsonl";

/// Lets the probe's own bounded wait end first, since it can say more.
const PROBE_GRACE: Duration = Duration::from_secs(2);

pub struct Gpu<'a> {
    context: &'a RunContext,
    pub lease: Lease<'a>,
}

/// A process that ran on the GPU.
pub struct Visit {
    pub command: Vec<String>,
    pub finished: Finished,
    pub notices: Vec<Notice>,
}

impl<'a> Gpu<'a> {
    /// Waits for a real GPU to be free.
    pub fn take(work: &Work<'a>) -> Result<Self> {
        let context = work.context;
        Ok(Self { context, lease: context.devices.lease(&work.gpu)? })
    }

    /// `step` is given the variables that a process needs to use this GPU and to report on it.
    pub fn visit(
        &self,
        container: &ContainerSpec,
        scratch: &Path,
        step: impl FnOnce(&Env) -> Result<Step>,
    ) -> Result<Visit> {
        let (mut container, notices) = (container.clone(), scratch.join(NOTICES));
        let mut env = self.lease.attach(&self.context.engine, &mut container)?;
        env.insert("LOADER_ENABLE_LOGGING".into(), "1".into());
        // From 2.41 on, glibc will not dlopen a library that asks for an executable stack, as
        // ROCm 6.0's HIP does.
        env.insert("GLIBC_TUNABLES".into(), "glibc.rtld.execstack=2".into());
        env.insert(NOTICES_VARIABLE.into(), notices.display().to_string());
        let mut step = step(&env)?;
        step.argv.splice(..0, self.lease.prefix.iter().cloned());
        let finished = self.context.run(&container, &step)?;
        Ok(Visit { command: step.argv, finished, notices: messages(&notices) })
    }

    /// Runs `probe SUBCOMMAND` in a fresh process, in `dir`, with nothing inherited.
    pub fn probe(
        &self,
        (rocm, container): (&Rocm, &ContainerSpec),
        matrix_env: &Env,
        (subcommand, request): (&str, &impl Serialize),
        dir: &Path,
    ) -> Result<(Visit, Evidence)> {
        fs::write(dir.join(REQUEST), serde_json::to_vec(request)?)?;
        let visit = self.visit(container, dir, |gpu_env| {
            let mut env = environment::clean(&rocm.installed.library_dirs, dir);
            if !self.lease.prefix.is_empty() {
                // An emulator is the user's program, and is found as the user would find it.
                let inherited = self.context.environment(container)?;
                env.extend(inherited.into_iter().filter(|(name, _)| name == "PATH"));
            }
            environment::overlay(&mut env, gpu_env);
            environment::overlay(&mut env, matrix_env);
            Ok(Step {
                argv: self.context.probe_command(subcommand)?,
                env,
                dir: dir.to_owned(),
                timeout: self.context.options.stage_timeout() + PROBE_GRACE,
                heartbeat: Some(dir.join(EVENTS)),
            })
        })?;
        let events: Vec<Event> = messages(&dir.join(EVENTS));
        Ok((visit, Evidence::from(events)))
    }

    /// Runs `probe start` or `probe health`, which need no code object.
    pub fn examine(
        &self,
        subcommand: &str,
        (rocm, container): (&Rocm, &ContainerSpec),
        matrix_env: &Env,
    ) -> Result<(Evidence, Option<Verdict>)> {
        let request = HealthRequest {
            runtime: rocm.runtime.clone(),
            timeout: self.context.options.stage_timeout(),
            events: EVENTS.into(),
        };
        let scratch = self.context.scratch()?;
        let (visit, evidence) =
            self.probe((rocm, container), matrix_env, (subcommand, &request), scratch.path())?;
        let verdict = evidence.verdict(&visit.finished);
        Ok((evidence, verdict))
    }

    /// Whatever was asked for, a run on the virtual GPU is never labelled as anything else.
    pub fn device(&self, visit: &Visit) -> Device {
        if visit.notices.contains(&Notice::Opened) { Device::Virtual } else { self.lease.device }
    }
}

/// A gap or a bug in the virtual GPU explains whatever went wrong after it.
pub fn our_own_fault(notices: &[Notice], last_good: Option<Stage>) -> Option<Halt> {
    notices.iter().find_map(|notice| match notice {
        Notice::Unsupported(what) => Some(Halt::verdict(
            Outcome::Partial,
            last_good,
            format!("the virtual GPU lacks {what}"),
        )),
        Notice::Panicked(what) => Some(Halt::verdict(
            Outcome::Error,
            last_good,
            format!("the virtual GPU has a bug: {what}"),
        )),
        Notice::Opened | Notice::Fault(_) => None,
    })
}

impl Visit {
    /// The process's output, and what the virtual GPU knows about a fault.
    pub fn log(&self) -> String {
        let faults = self.notices.iter().filter_map(|notice| match notice {
            Notice::Fault(fault) => Some(format!("virtual GPU: {fault}\n")),
            _ => None,
        });
        [self.finished.output.clone()].into_iter().chain(faults).collect()
    }
}

/// A process that said nothing leaves no file.
fn messages<T: serde::de::DeserializeOwned>(file: &Path) -> Vec<T> {
    received(&String::from_utf8_lossy(&fs::read(file).unwrap_or_default())).collect()
}
