//! Has the probe load and dispatch the cell's object, and records what it saw.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::{Context, Result, anyhow};
use rocmatrix::amdgpu::code_object::{CodeObject, Kernel};
use rocmatrix::amdgpu::launch::{Argument, Launch};
use rocmatrix::amdgpu::messages::agent::End;
use rocmatrix::amdgpu::messages::probe::{Loader, Request};
use rocmatrix::amdgpu::messages::vgpu::Notice;

use super::evidence::Evidence;
use super::gpu::{self, EVENTS, Gpu, Visit};
use super::halt::{self, Flow, Halt, Verdict};
use super::work::{self, Work};
use super::{health, object};
use crate::axis::Axis;
use crate::diagnose;
use crate::release::{Releases, Rocm};
use crate::results::{Crash, Device, Outcome, Stage, StageRecord};

pub fn run(work: &mut Work) -> Flow<()> {
    let loader = work.cell.axes.loader();
    let rocm = work.rocm(if loader == Loader::Hip { Releases::hip } else { Releases::rocm })?;
    let launch = work.context.launch(work.cell.axes.name(Axis::Kernel), work.kernel)?;
    let unproven = what_is_left_unproven(launch.as_ref());
    work.enter(&rocm.installed.container);

    let gpu = Gpu::take(work)?;
    let (visit, evidence) = ask(work, &gpu, &rocm, loader, launch)?;
    let flow = conclude(work, &gpu, &visit, &evidence);
    if work.cell.hip_status.is_some() && refused_the_object(&flow) {
        add_what_rocr_says(work, &gpu, &rocm)?;
    }
    let flow = health::hand_back(work, gpu, &rocm, &evidence.agents, flow);
    if let Err(Halt::Verdict(verdict)) = &flow
        && loader != Loader::Hip
        && is_a_call_to_the_host(work, verdict)
    {
        (work.cell.hsa_status, work.cell.details.crash) = (None, None);
        let why = "the kernel calls the host, as printf and malloc do, and only `loader = \"hip\"` answers";
        return Err(Halt::verdict(Outcome::Partial, Some(Stage::Symbol), why));
    }
    flow?;
    unproven.map_or(Ok(()), |(stage, why)| Err(Halt::verdict(Outcome::Partial, Some(stage), why)))
}

/// Whether the kernel faulted on a buffer that only HIP supplies, and that the probe leaves null.
fn is_a_call_to_the_host(work: &Work, verdict: &Verdict) -> bool {
    let wants_a_buffer = |kernel: &Kernel| {
        let has = |kind| kernel.args.iter().flatten().any(|arg| arg.kind == kind);
        // Unoptimised code lists every hidden argument, used or not.
        let lists_all = has("hidden_multigrid_sync_arg");
        has("hidden_printf_buffer")
            || !lists_all && (has("hidden_hostcall_buffer") || has("hidden_heap_v1"))
    };
    let object = || CodeObject::parse(&fs::read(&work.object.as_ref()?.path).ok()?).ok();
    verdict.message.contains("on address (nil)")
        && object().is_some_and(|object| object.kernels.iter().any(wants_a_buffer))
}

/// A pass means that an output was compared.
fn what_is_left_unproven(launch: Option<&Launch>) -> Option<(Stage, &'static str)> {
    let is_checked = |arg: &Argument| matches!(arg, Argument::Buffer(it) if it.expect.is_some());
    match launch {
        None => {
            Some((Stage::Symbol, "the kernel has neither `args` nor `run`, so it was only loaded"))
        }
        Some(launch) if launch.args.iter().any(is_checked) => None,
        Some(_) => Some((Stage::Dispatch, "no argument has `expect`, so no output was compared")),
    }
}

fn ask(
    work: &Work,
    gpu: &Gpu,
    rocm: &Rocm,
    loader: Loader,
    launch: Option<Launch>,
) -> Result<(Visit, Evidence)> {
    let scratch = work.context.scratch()?;
    let object = &work.object.as_ref().context("the kernel has nothing to load")?.path;
    // A container sees the store, but not the folder of a user's prebuilt object.
    match object.starts_with(work.context.store.root()) {
        true => symlink(object, scratch.path().join(object::NAME))?,
        false => drop(fs::copy(object, scratch.path().join(object::NAME))?),
    }
    let request = Request {
        loader,
        runtime: rocm.runtime.clone(),
        hip_runtime: rocm.hip.clone(),
        object: object::NAME.into(),
        entry: work.kernel.entry.clone(),
        launch,
        timeout: work.context.options.stage_timeout(),
        events: EVENTS.into(),
    };
    let mut env = work.cell.details.env.clone();
    if loader == Loader::Hip {
        // Only its log says why HIP refuses an object that ROCr takes.
        env.entry("AMD_LOG_LEVEL".into()).or_insert_with(|| "1".into());
    }
    gpu.probe((rocm, &rocm.installed.container), &env, ("run", &request), scratch.path())
}

fn conclude(work: &mut Work, gpu: &Gpu, visit: &Visit, evidence: &Evidence) -> Flow<()> {
    let verdict = evidence.verdict(&visit.finished);
    let built = work.cell.stage;
    let cell = &mut work.cell;
    // A runtime that aborts prints its status instead of returning it.
    let printed = || verdict.as_ref().and_then(|_| diagnose::statuses_in(&visit.finished.output).0);
    cell.hsa_status = evidence.hsa_status().or_else(printed);
    cell.hip_status = evidence.hip_status();
    if let End::Signalled(_) | End::TimedOut = visit.finished.end {
        cell.details.crash = Some(Crash {
            signal: (visit.finished.end != End::TimedOut)
                .then(|| halt::status(&visit.finished.end)),
            call: evidence.call.clone(),
            backtrace: evidence.backtrace.clone(),
            kernel_log: Vec::new(),
        });
    }
    cell.details.runtime = Some(evidence.runtime.clone());
    if let Some(runtime) = &mut cell.details.runtime {
        runtime.gpu_node = gpu.lease.node;
    }
    if verdict.as_ref().is_none_or(|verdict| verdict.outcome != Outcome::Error) {
        cell.device = gpu.device(visit);
    }
    record_stages(work, visit, evidence, verdict.as_ref());

    check_device(work, gpu, visit, evidence)?;
    let Some(verdict) = verdict else {
        work.cell.stage = Some(Stage::Shutdown);
        return Ok(());
    };
    let last_good = evidence.stage_before(verdict.stage).or(built);
    let ours = gpu::our_own_fault(&visit.notices, last_good);
    if ours.is_some() {
        (work.cell.hsa_status, work.cell.hip_status, work.cell.details.crash) = (None, None, None);
    }
    Err(ours.unwrap_or(Halt::Verdict(verdict)))
}

/// A verdict about another GPU than the one that was meant is no verdict.
fn check_device(work: &Work, gpu: &Gpu, visit: &Visit, evidence: &Evidence) -> Result<()> {
    if evidence.agents.is_empty() {
        return Ok(());
    }
    if gpu.lease.device == Device::Virtual && !visit.notices.contains(&Notice::Opened) {
        return Err(anyhow!("the runtime started without the virtual GPU beneath it"));
    }
    gpu.lease.check_agent(&evidence.agents, &work.cell.details.env)
}

/// One record for each of the probe's stages. The first has the command, and the one that decided
/// the cell has the log.
fn record_stages(work: &mut Work, visit: &Visit, evidence: &Evidence, verdict: Option<&Verdict>) {
    let whole = work::stage_record(Stage::Init, &visit.command, &visit.finished);
    if evidence.stages.is_empty() {
        return work.record(whole);
    }
    let deciding = verdict.and_then(|verdict| verdict.stage).or(evidence.last_stage());
    let ends = evidence.stages.iter().skip(1).map(|(_, at)| *at).chain([visit.finished.elapsed]);
    let mut command = whole.command;
    for (&(stage, began), ended) in evidence.stages.iter().zip(ends) {
        let status = match verdict.filter(|verdict| verdict.stage == Some(stage)) {
            Some(_) if let Some(status) = evidence.hsa_status() => format!("{:#x}", status.code),
            Some(_) if let Some(status) = evidence.hip_status() => format!("HIP {}", status.code),
            Some(verdict) if verdict.outcome != Outcome::Crash => verdict.outcome.to_string(),
            _ if Some(stage) == evidence.last_stage() => whole.status.clone(),
            _ => "ok".into(),
        };
        work.record(StageRecord {
            stage,
            command: std::mem::take(&mut command),
            status,
            seconds: work::seconds(ended.saturating_sub(began)),
            cached: false,
            log: if Some(stage) == deciding { visit.log() } else { String::new() },
        });
    }
}

fn refused_the_object(flow: &Flow<()>) -> bool {
    matches!(flow, Err(Halt::Verdict(Verdict { stage: Some(Stage::Load | Stage::Symbol), .. })))
}

/// HIP gives one status for five causes, so the runtime beneath it is asked too.
fn add_what_rocr_says(work: &mut Work, gpu: &Gpu, rocm: &Rocm) -> Result<()> {
    let (visit, evidence) = ask(work, gpu, rocm, Loader::Hsa, None)?;
    let verdict = evidence.verdict(&visit.finished);
    record_stages(work, &visit, &evidence, verdict.as_ref());
    work.cell.hsa_status = evidence.hsa_status();
    if let Some(runtime) = &mut work.cell.details.runtime {
        runtime.agents = evidence.runtime.agents;
        runtime.symbols = evidence.runtime.symbols;
    }
    Ok(())
}
