//! What `audit` found. This is its JSON, and is also stored in the results of `audit --rocm`.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Audit {
    /// The names of the files and folders that were given.
    pub inputs: Vec<String>,
    /// How many code objects they hold, counting bitcode and SPIR-V for AMD GPUs too.
    pub objects: usize,
    /// The processors that the code is for.
    pub targets: Vec<String>,
    pub code_object_versions: Vec<u8>,
    /// The first ROCm whose loader takes all of those versions.
    pub oldest_rocm: Option<String>,
    pub libraries: Vec<AuditedLibrary>,
    pub gpus: Vec<GpuCoverage>,
    /// What could not be read, and so may hide code or the lack of it.
    pub problems: Vec<UnreadFile>,
}

/// A file that holds code, or a folder of code objects.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct AuditedLibrary {
    pub name: String,
    pub objects: usize,
    /// With their features.
    pub targets: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct GpuCoverage {
    pub gpu: String,
    /// The best known product that has this chip.
    pub product: Option<String>,
    pub status: Coverage,
    /// A safe value for `HSA_OVERRIDE_GFX_VERSION`, with which more of the code runs.
    pub r#override: Option<String>,
    /// The libraries that lack code for it, in whole or in part.
    pub lacking: Vec<String>,
    /// The first ROCm that knows the chip and loads the code that it gets.
    pub oldest_rocm: Option<String>,
    pub remarks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Coverage {
    Covered,
    Partly,
    Missing,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UnreadFile {
    pub file: String,
    pub problem: String,
}
