//! All that is known of one failure, from a cell or from a pasted log. Rules read nothing else.

use itertools::Itertools;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::code_object::{CodeObject, ParseError};
use rocmatrix::amdgpu::target::TargetId;

use super::log::Log;
use super::origin::Origin;
use super::sightings::{Sighting, sightings};
use super::statuses::Code;
use super::targets;
use crate::axis::version::Version;
use crate::axis::{Axis, ReleaseName};
use crate::results::{Cell, Stage, Status};

/// Before this ROCm, an agent's name mentions only the features that are on.
const FIRST_TO_NAME_XNACK_OFF: &[u32] = &[4, 1];
const QUEUE_ERRORS: &[&str] = &["aborting with", "inactivated due to async error"];
const STARTING_CALLS: &[&str] = &["hsa_init", "hipInit"];
const LAUNCHING_CALLS: &[&str] =
    &["memory_pool_allocate", "hsa_memory_allocate", "hsa_queue_create"];

pub struct Evidence<'a> {
    pub log: Log,
    pub origin: Origin,
    /// The stage that failed. A log or a user's program shows it only at times.
    pub stage: Option<Stage>,
    pub statuses: Vec<Sighting>,
    /// The targets that the code was built for. A bundle has several.
    pub built_for: Vec<TargetId>,
    /// The GPU, as the runtime named it.
    pub agent: Option<TargetId>,
    pub cell: Option<&'a Cell>,
    pub object: Option<&'a CodeObject>,
    /// Why the file that should be the object is none.
    pub unreadable_object: Option<ParseError>,
    /// The newest code object version that the same runtime loaded in another cell.
    pub newest_loaded_elsewhere: Option<u8>,
}

impl<'a> Evidence<'a> {
    pub fn of_log(text: &str) -> Self {
        let log = Log::new(text);
        let origin = Origin::of(&log);
        let statuses = sightings(&log, origin);
        let (built_for, agent) = targets::named_in(&log);
        Self {
            stage: stage_shown_by(&log, &statuses),
            origin,
            statuses,
            built_for,
            agent,
            cell: None,
            object: None,
            unreadable_object: None,
            newest_loaded_elsewhere: None,
            log,
        }
    }

    pub fn of_cell(cell: &'a Cell, object: Option<&'a CodeObject>) -> Self {
        let text = log_of(cell);
        // What a user's program prints is like any pasted log. The probe reports all of it exactly.
        let mut evidence = match cell.stage {
            Some(Stage::Run) => Self::of_log(&text),
            stage => Self { log: Log::new(&text), stage, ..Self::of_log("") },
        };
        let hsa = cell.hsa_status.iter().map(|status| sighting(Code::Hsa(status.code), status));
        let hip = cell.hip_status.iter().map(|status| sighting(Code::Hip(status.code), status));
        let statuses = evidence.statuses.into_iter().chain(hsa).chain(hip);
        evidence.statuses = statuses.unique_by(|sighting| sighting.code).collect();
        if let Some(target) = object.and_then(|object| object.target.clone()) {
            evidence.built_for = vec![target];
        }
        let is_renamed = cell.details.env.contains_key("HSA_OVERRIDE_GFX_VERSION");
        let planned = cell.axes.gpu().cloned().filter(|_| !is_renamed);
        let agent = agent_of(cell).or(evidence.agent).or(planned);
        Self { origin: Origin::Rocm, agent, cell: Some(cell), object, ..evidence }
    }

    pub fn failed_at(&self, stages: &[Stage]) -> bool {
        self.stage.is_some_and(|stage| stages.contains(&stage))
    }

    /// Whether the cell was given its object, so that no compiler of the cell's is to blame.
    pub fn is_prebuilt(&self) -> bool {
        let stages = self.cell.map(|cell| cell.details.stages.as_slice());
        stages.and_then(<[_]>::first).is_some_and(|first| first.stage >= Stage::Init)
    }

    pub fn links_device_libraries(&self) -> bool {
        self.cell
            .is_some_and(|cell| cell.details.stages.iter().any(|it| it.stage == Stage::Bitcode))
    }

    /// The line that reported one of these statuses.
    pub fn status_line(&self, names: &[&str]) -> Option<String> {
        let is_wanted = |it: &&Sighting| it.code.name().is_some_and(|name| names.contains(&name));
        self.statuses.iter().find(is_wanted).map(|sighting| sighting.line.clone())
    }

    /// Such as "ROCm 6.1" or "lld 15", or "this lld" where there is no cell to say.
    pub fn release(&self, axis: Axis) -> String {
        let product = match axis {
            Axis::Llvm => "LLVM",
            Axis::Lld => "lld",
            _ => "ROCm",
        };
        match self.cell.and_then(|cell| cell.axes.get(axis)) {
            Some(name) => format!("{product} {name}"),
            None => format!("this {product}"),
        }
    }

    pub fn version(&self, axis: Axis) -> Option<Version> {
        version_of(self.cell?, axis)
    }
}

/// The release's exact version where it was recorded, or else the number in its name.
pub fn version_of(cell: &Cell, axis: Axis) -> Option<Version> {
    let recorded = cell.details.versions.get(&axis).and_then(|it| ReleaseName::parse(&it.version));
    let release = recorded.or_else(|| cell.axes.value(axis).release().cloned())?;
    Some(release.number)
}

/// The GPU that the cell ran on, with the features that the runtime reported.
pub fn agent_of(cell: &Cell) -> Option<TargetId> {
    let agent = cell.details.runtime.as_ref()?.agents.iter().find(|agent| agent.chosen)?;
    let mut names = agent.isas.iter().chain([&agent.name]).filter_map(|name| name.parse().ok());
    let mut gpu: TargetId = names.find(|target: &TargetId| !target.is_generic())?;
    let is_old =
        version_of(cell, Axis::Rocm).is_some_and(|it| it.parts() < FIRST_TO_NAME_XNACK_OFF);
    if is_old && Processor::named(&gpu.processor).is_some_and(|it| it.has_xnack) {
        gpu.xnack.get_or_insert(false);
    }
    Some(gpu)
}

/// What the process that failed printed. The probe is one process for all of its stages.
fn log_of(cell: &Cell) -> String {
    let side_of = |stage: Option<Stage>| stage.map(|stage| stage.min(Stage::Init));
    let stages = cell.details.stages.iter();
    let logs = stages.filter(|record| side_of(Some(record.stage)) == side_of(cell.stage));
    let kernel_log = cell.details.crash.iter().flat_map(|crash| &crash.kernel_log);
    logs.map(|record| &record.log).chain(&cell.message).chain(kernel_log).join("\n")
}

fn sighting(code: Code, status: &Status) -> Sighting {
    let line = match &status.call {
        Some(call) => format!("{call} gave {code}"),
        None => format!("the runtime reported {code}"),
    };
    Sighting { code, line }
}

fn stage_shown_by(log: &Log, statuses: &[Sighting]) -> Option<Stage> {
    let failed =
        |calls: &[&str]| statuses.iter().any(|it| calls.iter().any(|call| it.line.contains(call)));
    if log.has_any(QUEUE_ERRORS) || failed(LAUNCHING_CALLS) {
        Some(Stage::Dispatch)
    } else {
        (failed(STARTING_CALLS) || log.has("rocminfo.cc")).then_some(Stage::Init)
    }
}
