//! All that is known of one failure, from a cell or from a pasted log. Rules read nothing else.

use itertools::Itertools;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::code_object::{CodeObject, ParseError};
use rocmatrix::amdgpu::target::TargetId;

use crate::axis::version::Version;
use crate::axis::{Axis, Nightly, ReleaseName};
use crate::diagnose::catalogue::StatusCode;
use crate::diagnose::log::{self, Log, LogSource, LoggedGpus, LoggedTargets, ReportedStatus};
use crate::results::{CallStatus, Cell, Device, Stage, StageRecord};

/// Before this ROCm, an agent's name mentions only the features that are on.
const FIRST_TO_NAME_XNACK_OFF: &[u32] = &[4, 1];
const QUEUE_ERRORS: &[&str] = &["aborting with", "inactivated due to async error"];
const STARTING_CALLS: &[&str] = &["hsa_init", "hipInit"];
const LAUNCHING_CALLS: &[&str] =
    &["memory_pool_allocate", "hsa_memory_allocate", "hsa_queue_create"];
/// The calls that may be the first to need a queue. The runtime makes one of its own to load code.
const QUEUE_MAKING_CALLS: &[&str] = &[
    "hsa_queue_create",
    "hsa_executable_freeze",
    "hsa_executable_load",
    "hipStreamCreate",
    "hipModuleLoad",
];

pub struct DiagnosisInput<'a> {
    pub log: Log,
    pub source: LogSource,
    /// The stage that failed. It is often unknown for a pasted log or a user's program.
    pub stage: Option<Stage>,
    pub statuses: Vec<ReportedStatus>,
    /// The targets that the code was built for. A bundle has several.
    pub built_for: Vec<TargetId>,
    /// The GPU, as the runtime named it.
    pub gpu: Option<TargetId>,
    /// All the GPUs that a pasted log, or a user's program, shows.
    pub gpus: LoggedGpus,
    /// The value of `HSA_OVERRIDE_GFX_VERSION`, as it was written.
    pub gfx_override: Option<String>,
    pub is_on_windows: bool,
    pub cell: Option<&'a Cell>,
    pub object: Option<&'a CodeObject>,
    /// Why the cell's object file could not be parsed.
    pub unreadable_object: Option<ParseError>,
    /// The newest code object version that the same runtime loaded in another cell.
    pub newest_loaded_elsewhere: Option<u8>,
}

impl<'a> DiagnosisInput<'a> {
    pub fn of_log(text: &str) -> Self {
        let log = Log::new(text);
        let source = LogSource::of(&log);
        let statuses = log::reported_statuses(&log, source);
        let LoggedTargets { built_for, gpu } = LoggedTargets::of(&log);
        let gpus = LoggedGpus::of(&log);
        Self {
            stage: guess_stage(&log, &statuses),
            source,
            statuses,
            built_for,
            gpu: gpus.failing_target(gpu),
            gpus,
            gfx_override: log::override_value(&log),
            is_on_windows: log::is_from_windows(&log),
            cell: None,
            object: None,
            unreadable_object: None,
            newest_loaded_elsewhere: None,
            log,
        }
    }

    pub fn of_cell(cell: &'a Cell, object: Option<&'a CodeObject>) -> Self {
        let text = failed_process_output(cell);
        // A user's program has only its output to go by, like a pasted log. For any other stage the
        // cell records the stage, the statuses and the targets exactly, so they are not guessed.
        let mut facts = match cell.stage {
            Some(Stage::Run) => Self::of_log(&text),
            stage => Self { log: Log::new(&text), stage, ..Self::of_log("") },
        };
        let hsa = cell
            .hsa_status
            .iter()
            .map(|status| recorded_status(StatusCode::Hsa(status.code), status));
        let hip = cell
            .hip_status
            .iter()
            .map(|status| recorded_status(StatusCode::Hip(status.code), status));
        let statuses = facts.statuses.into_iter().chain(hsa).chain(hip);
        facts.statuses = statuses.unique_by(|status| status.code).collect();
        if let Some(target) = object.and_then(|object| object.target.clone()) {
            facts.built_for = vec![target];
        }
        let mut gpu = reported_gpu(cell).or(facts.gpu);
        let gfx_override = cell.details.env.get("HSA_OVERRIDE_GFX_VERSION").cloned();
        // With an override, the runtime treats the GPU as another chip than the cell's axis names.
        if gpu.is_none() && gfx_override.is_none() {
            gpu = cell.axes.gpu().cloned();
        }
        Self {
            source: LogSource::Rocm,
            gpu,
            gfx_override: gfx_override.or(facts.gfx_override),
            is_on_windows: false,
            cell: Some(cell),
            object,
            ..facts
        }
    }

    pub fn failed_at(&self, stages: &[Stage]) -> bool {
        self.stage.is_some_and(|stage| stages.contains(&stage))
    }

    /// Whether the cell's object was built elsewhere, so that the cell's compiler cannot be at fault.
    pub fn is_prebuilt(&self) -> bool {
        self.stages().first().is_some_and(|first| first.stage >= Stage::Init)
    }

    pub fn links_device_libraries(&self) -> bool {
        self.stages().iter().any(|record| record.stage == Stage::Bitcode)
    }

    /// The stages that the cell ran. A pasted log has none.
    pub fn stages(&self) -> &[StageRecord] {
        self.cell.map_or(&[], |cell| &cell.details.stages)
    }

    /// Whether a cause that this status can have, and that nothing has confirmed, is impossible here.
    ///
    /// The runtime reports a refused queue as a lack of memory, and Linux seldom logs the refusal. So
    /// where a queue was being made, the status alone shows neither.
    pub fn rules_out(&self, cause: &str, status: &ReportedStatus) -> bool {
        if cause != "driver-refuses-queue" {
            return false;
        }
        // The virtual GPU reports every refusal.
        let is_virtual = self.cell.is_some_and(|cell| cell.device == Device::Virtual);
        let names_no_call = self.stage.is_none() && matches!(status.code, StatusCode::Hsa(_));
        let made_queue = QUEUE_MAKING_CALLS.iter().any(|call| status.line.contains(call));
        is_virtual || !(made_queue || names_no_call)
    }

    /// The line that reported one of these statuses.
    pub fn status_line(&self, names: &[&str]) -> Option<String> {
        let is_wanted =
            |status: &&ReportedStatus| status.code.name().is_some_and(|name| names.contains(&name));
        self.statuses.iter().find(is_wanted).map(|status| status.line.clone())
    }

    /// Such as "ROCm 6.1" or "lld 15". For a pasted log it is "this ROCm" or "this lld".
    pub fn release_label(&self, axis: Axis) -> String {
        // Device libraries go by the ROCm release that they come from.
        let product = if axis == Axis::DeviceLibs { Axis::Rocm.title() } else { axis.title() };
        match self.cell.and_then(|cell| cell.axes.get(axis)) {
            Some(name) => format!("{product} {name}"),
            None => format!("this {product}"),
        }
    }

    pub fn version(&self, axis: Axis) -> Option<Version> {
        release_version(self.cell?, axis)
    }
}

/// The release's exact version where it was recorded, or else the number in its name.
pub fn release_version(cell: &Cell, axis: Axis) -> Option<Version> {
    let recorded = cell.details.versions.get(&axis).map(|release| release.version.as_str());
    if let Some(nightly) = recorded.and_then(Nightly::parse) {
        return nightly.release;
    }
    let recorded = recorded.and_then(ReleaseName::parse);
    let release = recorded.or_else(|| cell.axes.value(axis).release().cloned())?;
    Some(release.number)
}

/// The GPU that the cell ran on, with the features that the runtime reported.
pub fn reported_gpu(cell: &Cell) -> Option<TargetId> {
    let agent = cell.details.runtime.as_ref()?.agents.iter().find(|agent| agent.chosen)?;
    let mut names = agent.isas.iter().chain([&agent.name]).filter_map(|name| name.parse().ok());
    let mut gpu: TargetId = names.find(|target: &TargetId| !target.is_generic())?;
    let omits_xnack_off = release_version(cell, Axis::Rocm)
        .is_some_and(|rocm| rocm.parts() < FIRST_TO_NAME_XNACK_OFF);
    if omits_xnack_off && Processor::named(&gpu.processor).is_some_and(|chip| chip.has_xnack) {
        gpu.xnack.get_or_insert(false);
    }
    Some(gpu)
}

fn failed_process_output(cell: &Cell) -> String {
    // Each build stage is a process of its own. All the stages from `Init` on count as one.
    let process_of = |stage: Stage| stage.min(Stage::Init);
    let failed_process = cell.stage.map(process_of);
    let stages = cell.details.stages.iter();
    let logs = stages.filter(|record| Some(process_of(record.stage)) == failed_process);
    let kernel_log = cell.details.crash.iter().flat_map(|crash| &crash.kernel_log);
    logs.map(|record| &record.log).chain(&cell.message).chain(kernel_log).join("\n")
}

fn recorded_status(code: StatusCode, status: &CallStatus) -> ReportedStatus {
    let line = match &status.call {
        Some(call) => format!("{call} gave {code}"),
        None => format!("the runtime reported {code}"),
    };
    ReportedStatus { code, line }
}

fn guess_stage(log: &Log, statuses: &[ReportedStatus]) -> Option<Stage> {
    let failed_in = |calls: &[&str]| {
        statuses.iter().any(|status| calls.iter().any(|call| status.line.contains(call)))
    };
    if log.has_any(QUEUE_ERRORS) || failed_in(LAUNCHING_CALLS) {
        Some(Stage::Dispatch)
    } else if failed_in(STARTING_CALLS) || log.has("rocminfo.cc") {
        Some(Stage::Init)
    } else {
        None
    }
}
