//! What is known before any failure is seen: the causes in `causes.toml`, the statuses in
//! `statuses.toml`, and which code objects each ROCm loads.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::axis::version::Version;
use crate::results::Stage;

/// A kind of cause. The top of `causes.toml` describes the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kind {
    pub id: String,
    pub summary: String,
    pub fix: String,
    pub confirm: Option<String>,
    #[serde(default)]
    pub phrases: Vec<String>,
    #[serde(default)]
    pub tool_phrases: Vec<String>,
    #[serde(default)]
    pub rocm_phrases: Vec<String>,
    #[serde(default)]
    pub hints: Vec<String>,
}

/// The top of `statuses.toml` describes the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatusEntry {
    pub meaning: String,
    #[serde(default)]
    pub phrases: Vec<String>,
    #[serde(default)]
    causes: Vec<String>,
    #[serde(default)]
    at: BTreeMap<Stage, Vec<String>>,
}

impl StatusEntry {
    /// The causes that lead to this status, likeliest first.
    pub fn causes_at(&self, stage: Option<Stage>) -> &[String] {
        stage.and_then(|stage| self.at.get(&stage)).unwrap_or(&self.causes)
    }
}

#[derive(Deserialize)]
struct Causes {
    cause: Vec<Kind>,
}

static CAUSES: LazyLock<Causes> =
    LazyLock::new(|| toml::from_str(include_str!("causes.toml")).expect("the file is ours"));
static STATUSES: LazyLock<BTreeMap<String, StatusEntry>> =
    LazyLock::new(|| toml::from_str(include_str!("statuses.toml")).expect("the file is ours"));

/// Each cause comes before those that it can lead to.
pub fn kinds() -> &'static [Kind] {
    &CAUSES.cause
}

pub fn kind(id: &str) -> Option<&'static Kind> {
    kinds().iter().find(|kind| kind.id == id)
}

pub fn statuses() -> impl Iterator<Item = (&'static str, &'static StatusEntry)> {
    STATUSES.iter().map(|(name, entry)| (name.as_str(), entry))
}

pub fn status(name: &str) -> Option<&'static StatusEntry> {
    STATUSES.get(name)
}

/// The first ROCm whose loader accepts each code object version.
const FIRST_ROCM_TO_LOAD: [(u8, [u32; 2]); 4] =
    [(3, [2, 1]), (4, [4, 1]), (5, [5, 2]), (6, [6, 2])];

/// The newest code object version that a ROCm release loads. This only ever explains a refusal.
pub fn newest_code_object(rocm: &Version) -> u8 {
    let loaded = FIRST_ROCM_TO_LOAD.iter().rfind(|(_, first)| rocm.parts() >= first.as_slice());
    loaded.map_or(2, |(version, _)| *version)
}

pub fn first_rocm_to_load(code_object: u8) -> Option<String> {
    let (_, [major, minor]) = FIRST_ROCM_TO_LOAD.iter().find(|(it, _)| *it == code_object)?;
    Some(format!("{major}.{minor}"))
}
