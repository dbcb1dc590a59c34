//! Has the probe load the cell's code object and dispatch its kernel.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::{Context, Result, ensure};
use rocmatrix::amdgpu::code_object::{CodeObject, Kernel};
use rocmatrix::amdgpu::finding::Finding;
use rocmatrix::amdgpu::launch::{Argument, Launch};
use rocmatrix::amdgpu::messages::probe::{Loader, Lookup, ProbeRequest, ProbedAgent};

use super::gpu::{EVENTS, LeasedGpu, ProbeProcess, RuntimeSetup};
use super::{health, launch};
use crate::pipeline::OBJECT;
use crate::pipeline::cell_run::{self, CellRun};
use crate::release::{Releases, Rocm};
use crate::results::{self, Device, Outcome, RuntimeRecord, Stage, StageRecord, SymbolLookup};
use crate::verdict::{AttemptEnd, Failure, GpuObservation, Observation, ProbeReport, Symptom};

pub fn execute(run: &mut CellRun) -> Result<Observation> {
    let loader = run.axes.loader();
    let rocm = run.rocm(if loader == Loader::Hip { Releases::hip } else { Releases::rocm })?;
    let launch = launch::of_cell(run)?;
    let success = ending_on_success(run, launch.as_ref());
    run.use_container(&rocm.installed.container);

    let gpu = LeasedGpu::acquire(run)?;
    let probe = run_probe(run, &gpu, &rocm, loader, launch)?;
    let failure = probe.failure();
    add_stages(run, &probe, failure.as_ref());
    run.used.runtime = Some(describe_runtime(&probe.report, &gpu));
    // A probe that the machine kept from working has used no device.
    if failure.as_ref().is_none_or(|failure| failure.symptom != Symptom::MachineFault) {
        gpu.note_probe(&mut run.used, &probe.process);
    }
    check_device(run, &gpu, &probe)?;

    let Some(mut failure) = failure else {
        if let Some(node) = gpu.lease.node {
            run.context.known_good_runtimes.remember(node, rocm, run.env.clone());
        }
        return Ok(Observation::new(success, probe.report.last_stage()));
    };
    if failure.stage == Some(Stage::Verify) {
        failure.message += &launch::data_files_note(run.kernel);
    }
    if failure.hip_status.is_some() && matches!(failure.stage, Some(Stage::Load | Stage::Symbol)) {
        add_hsa_status(&mut failure, run, &gpu, &rocm)?;
    }
    Ok(Observation {
        tests: None,
        findings: Vec::new(),
        last_completed: probe.report.stage_before(failure.stage).or(run.last_completed),
        gpu: GpuObservation {
            is_hardware: gpu.is_hardware(),
            health: health::check_after(&mut failure, run, &gpu, &rocm)?,
            node: probe.report.gpu_node(),
            notices: probe.process.notices,
            runtime_start_error: None,
            hides_needed_link: gpu.hides_link_needed_by(&rocm),
            lacks_host_call_buffer: loader != Loader::Hip && object_calls_the_host(run),
        },
        ending: AttemptEnd::Failed(Box::new(failure)),
    })
}

/// How much a probe that meets no failure will have shown.
fn ending_on_success(run: &CellRun, launch: Option<&Launch>) -> AttemptEnd {
    let is_compared =
        |arg: &Argument| matches!(arg, Argument::Buffer(buffer) if buffer.expect.is_some());
    match launch {
        Some(launch) if launch.args.iter().any(is_compared) => AttemptEnd::Verified,
        Some(_) => AttemptEnd::OnlyDispatched,
        None if run.kernel.library().is_some() => AttemptEnd::LibraryLoaded,
        None => AttemptEnd::OnlyLoaded,
    }
}

fn run_probe(
    run: &CellRun,
    gpu: &LeasedGpu,
    rocm: &Rocm,
    loader: Loader,
    launch: Option<Launch>,
) -> Result<ProbeProcess> {
    let scratch = run.context.scratch()?;
    let object = run.object.as_ref().map(|object| &object.path).or(run.kernel.library());
    let object = object.context("the kernel has nothing to load")?;
    if object.starts_with(run.context.store.root()) {
        symlink(object, scratch.path().join(OBJECT))?;
    } else {
        // A container sees the store, but not the folder of a user's prebuilt object.
        fs::copy(object, scratch.path().join(OBJECT))?;
    }
    let request = ProbeRequest {
        loader,
        runtime: rocm.runtime.clone(),
        hip_runtime: rocm.hip.clone(),
        object: OBJECT.into(),
        entry: run.kernel.entry.clone(),
        launch,
        timeout: run.context.options.stage_timeout(),
        events: EVENTS.into(),
    };
    let mut env = run.env.clone();
    if loader == Loader::Hip {
        // When HIP refuses an object that ROCr accepts, only HIP's log says why.
        env.entry("AMD_LOG_LEVEL".into()).or_insert_with(|| "1".into());
    }
    gpu.run_probe(RuntimeSetup::new(rocm, &env), "run", &request, scratch.path())
}

/// HIP gives one status for five different refusals, so the object is loaded through HSA as well.
fn add_hsa_status(
    failure: &mut Failure,
    run: &mut CellRun,
    gpu: &LeasedGpu,
    rocm: &Rocm,
) -> Result<()> {
    let probe = run_probe(run, gpu, rocm, Loader::Hsa, None)?;
    add_stages(run, &probe, probe.failure().as_ref());
    failure.hsa_status = probe.report.hsa_status();
    if let Some(runtime) = &mut run.used.runtime {
        let RuntimeRecord { agents, symbols, .. } = describe_runtime(&probe.report, gpu);
        runtime.agents = agents;
        runtime.symbols = symbols;
    }
    Ok(())
}

/// If the runtime used another GPU than the cell's, nothing that it did says anything about the cell.
fn check_device(run: &CellRun, gpu: &LeasedGpu, probe: &ProbeProcess) -> Result<()> {
    if probe.report.agents.is_empty() {
        return Ok(());
    }
    ensure!(
        gpu.lease.device != Device::Virtual || probe.process.opened_virtual_gpu(),
        "the runtime started without the virtual GPU beneath it"
    );
    gpu.lease.check_agent(&probe.report.agents, &run.env)
}

fn object_calls_the_host(run: &CellRun) -> bool {
    let Some(Ok(bytes)) = run.object.as_ref().map(|object| fs::read(&object.path)) else {
        return false;
    };
    CodeObject::parse(&bytes).is_ok_and(|object| object.kernels.iter().any(calls_the_host))
}

/// Such a kernel has a hidden argument for the buffer through which it calls.
fn calls_the_host(kernel: &Kernel) -> bool {
    let has = |kind| kernel.args.iter().flatten().any(|arg| arg.kind == kind);
    // Unoptimised code lists the newer hidden arguments whether or not it uses them.
    let lists_unused = has("hidden_multigrid_sync_arg");
    has("hidden_printf_buffer")
        || (!lists_unused && (has("hidden_hostcall_buffer") || has("hidden_heap_v1")))
}

/// Adds a record for each of the probe's stages. The first has the command. The one that failed has
/// the log, or else the last one.
fn add_stages(run: &mut CellRun, probe: &ProbeProcess, failure: Option<&Failure>) {
    let ProbeProcess { process, report } = probe;
    let whole = cell_run::stage_record(Stage::Init, &process.command, &process.finished);
    if report.stages.is_empty() {
        run.stages.push(whole);
        return;
    }
    let has_failed_check = process.findings().any(Finding::is_failed_check);
    let checked_stage = has_failed_check.then_some(Stage::Dispatch);
    let failed_stage = failure.and_then(|failure| failure.stage).or(checked_stage);
    let stage_with_log = failed_stage.or(report.last_stage());
    let ends = report.stages.iter().skip(1).map(|(_, began)| *began);
    let mut command = whole.command;
    for (&(stage, began), ended) in report.stages.iter().zip(ends.chain([process.finished.elapsed]))
    {
        let own_failure = failure.filter(|failure| failure.stage == Some(stage));
        let status = match own_failure {
            Some(_) if let Some(status) = report.hsa_status() => format!("{:#x}", status.code),
            Some(_) if let Some(status) = report.hip_status() => format!("HIP {}", status.code),
            Some(failure) if failure.symptom != Symptom::Crashed => {
                failure.symptom.outcome().to_string()
            }
            None if Some(stage) == checked_stage => Outcome::Fail.to_string(),
            _ if Some(stage) == report.last_stage() => whole.status.clone(),
            _ => "ok".into(),
        };
        run.stages.push(StageRecord {
            stage,
            command: std::mem::take(&mut command),
            status,
            seconds: cell_run::rounded_seconds(ended.saturating_sub(began)),
            cached: false,
            log: if Some(stage) == stage_with_log { process.log() } else { String::new() },
        });
    }
}

fn describe_runtime(report: &ProbeReport, gpu: &LeasedGpu) -> RuntimeRecord {
    let agent = |agent: &ProbedAgent| results::HsaAgent {
        name: agent.name.clone(),
        is_gpu: agent.is_gpu,
        isas: agent.isas.clone(),
        full_profile: agent.full_profile,
        chosen: agent.chosen,
    };
    let symbol = |lookup: &Lookup| SymbolLookup {
        kernel: lookup.kernel.clone(),
        name: lookup.by_name == 0,
        name_kd: lookup.by_descriptor_name == 0,
        iteration: lookup.by_iteration.clone(),
    };
    RuntimeRecord {
        file: report.hsa_file.clone(),
        hip_file: report.hip_file.clone(),
        agents: report.agents.iter().map(agent).collect(),
        symbols: report.lookups.iter().map(symbol).collect(),
        gpu_node: gpu.lease.node,
    }
}
