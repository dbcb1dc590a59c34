//! What is stored beside a verdict: the evidence for it, and what is needed to repeat it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rocmatrix::amdgpu::finding::Finding;
use serde::{Deserialize, Serialize};

use super::outcome::{CallStatus, Cause, Outcome, Stage};
use crate::axis::{Axes, Axis};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Details {
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub finished: Option<Timestamp>,
    /// Whether a `skip` comes from an `[[exclude]]`, and not from a missing GPU.
    pub excluded: bool,
    /// Whether an `[[include]]` added the cell to the grid.
    pub included: bool,
    /// The exact release behind each of `rocm`, `llvm`, `lld` and `device_libs` that was used.
    pub versions: BTreeMap<Axis, ReleaseRecord>,
    /// The id of the image in which the kernel's own commands last ran.
    pub image: Option<String>,
    /// The variables that the matrix set for the runtime.
    pub env: BTreeMap<String, String>,
    /// A digest of each file and folder that the kernel was made from, by its path in the project.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, String>,
    pub stages: Vec<StageRecord>,
    pub object: Option<ObjectRecord>,
    pub runtime: Option<RuntimeRecord>,
    pub crash: Option<Crash>,
    /// Every attempt, if there was more than one.
    pub attempts: Vec<AttemptRecord>,
    pub other_causes: Vec<Cause>,
    pub tried_fixes: Vec<TriedFix>,
    /// How the cell contradicts an `[[expect]]`.
    pub unexpected: Option<String>,
    /// The tests that the kernel's program reported, each under a name of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestRecord>,
    /// How many of the program's kernels the virtual GPU ran, not counting the runtime's own.
    pub dispatches: Option<u64>,
    /// What the virtual GPU found wrong with the kernels that it ran. The warnings come last.
    #[cfg_attr(test, schemars(with = "Vec<super::schema::finding::Finding>"))]
    pub findings: Vec<Finding>,
}

/// One test of a suite.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Test"))]
pub struct TestRecord {
    pub name: String,
    pub outcome: Outcome,
    /// Why the test did not pass.
    pub message: Option<String>,
    pub seconds: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Release"))]
#[serde(default)]
pub struct ReleaseRecord {
    pub version: String,
    /// `conda`, `debian` or `amd`, or for the user's own releases their source, such as `path`.
    pub packager: String,
    /// The packages that matter to a verdict, as `NAME=VERSION=BUILD`.
    pub packages: Vec<String>,
    /// The id of the image that it ran in.
    pub image: Option<String>,
}

/// One process or, for the probe, one phase of it. A stage may have several.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StageRecord {
    pub stage: Stage,
    /// Empty for a phase of the process before it.
    #[serde(default)]
    pub command: Vec<String>,
    /// Such as `ok`, `exit 1`, `SIGABRT`, `timeout` or `0x1010`.
    pub status: String,
    pub seconds: f64,
    /// Whether an earlier cell or run did the work.
    #[serde(default)]
    pub cached: bool,
    /// What the process printed. The cell's `log.txt` has more of a long log.
    #[serde(default)]
    pub log: String,
}

/// The code object that was built or given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Object"))]
#[serde(default)]
pub struct ObjectRecord {
    /// Relative to `results.json`.
    pub file: String,
    pub sha256: String,
    pub target: Option<String>,
    pub code_object_version: Option<u8>,
    /// The defects that `inspect` finds in it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
}

/// What the runtime showed of itself and the GPU.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Runtime"))]
#[serde(default)]
pub struct RuntimeRecord {
    /// The HSA runtime file that was really loaded.
    pub file: Option<String>,
    pub hip_file: Option<String>,
    pub agents: Vec<HsaAgent>,
    pub symbols: Vec<SymbolLookup>,
    /// The GPU's node in the host's `gpus`, on hardware.
    pub gpu_node: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Agent"))]
#[serde(default)]
pub struct HsaAgent {
    pub name: String,
    pub is_gpu: bool,
    pub isas: Vec<String>,
    pub full_profile: bool,
    /// Whether the cell ran on this agent.
    pub chosen: bool,
}

/// Which of the three ways found a kernel.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct SymbolLookup {
    pub kernel: String,
    /// By `NAME`.
    pub name: bool,
    /// By `NAME.kd`.
    pub name_kd: bool,
    /// The name that iterating the symbols showed.
    pub iteration: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Crash {
    pub signal: Option<String>,
    /// The runtime call that never returned.
    pub call: Option<String>,
    pub backtrace: Vec<String>,
    /// The amdgpu lines that the kernel logged meanwhile.
    pub kernel_log: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Attempt"))]
pub struct AttemptRecord {
    pub outcome: Outcome,
    pub stage: Option<Stage>,
    pub hsa_status: Option<CallStatus>,
    pub hip_status: Option<CallStatus>,
    pub message: Option<String>,
}

/// A variant of a failed cell that `--try-fixes` ran.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TriedFix {
    /// Such as "passes with -mcode-object-version=5".
    pub summary: String,
    pub axes: Axes,
    pub outcome: Outcome,
    pub stage: Option<Stage>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Host {
    /// Left out of published reports.
    pub name: Option<String>,
    /// The user's home folder. Published reports have `~` in its place.
    pub home: Option<String>,
    /// The Linux release.
    pub kernel: Option<String>,
    /// The amdgpu module's version, where it has one of its own.
    pub driver: Option<String>,
    pub gpus: Vec<Gpu>,
    /// Inherited variables that would have falsified a verdict, and were not passed on.
    pub cleared_env: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Gpu {
    pub node: u32,
    pub target: String,
    pub is_apu: bool,
    /// Left out of published reports.
    pub serial: Option<String>,
    pub firmware: BTreeMap<String, String>,
}
