//! What is known before any failure is seen: the causes in `causes.toml`, the statuses in
//! `statuses.toml`, the libraries in `libraries.toml`, and which code objects each ROCm loads.

mod status_code;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

pub use self::status_code::{StatusCode, parse_number};
use crate::axis::version::Version;
use crate::results::Stage;

/// One cause. The top of `causes.toml` describes the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CauseEntry {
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

/// One status. The top of `statuses.toml` describes the fields.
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

/// One library. The top of `libraries.toml` describes the fields.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LibraryEntry {
    pub name: String,
    pub refusals: Vec<String>,
    pub harmless_with: Vec<String>,
    pub marks: Vec<String>,
    pub targets_after: Vec<String>,
    pub build_option: Option<String>,
    pub workaround: Option<String>,
}

#[derive(Deserialize)]
struct LibrariesFile {
    library: Vec<LibraryEntry>,
}

#[derive(Deserialize)]
struct CausesFile {
    cause: Vec<CauseEntry>,
}

static CAUSES: LazyLock<CausesFile> =
    LazyLock::new(|| toml::from_str(include_str!("causes.toml")).expect("the file is ours"));
static STATUSES: LazyLock<BTreeMap<String, StatusEntry>> =
    LazyLock::new(|| toml::from_str(include_str!("statuses.toml")).expect("the file is ours"));
static LIBRARIES: LazyLock<LibrariesFile> =
    LazyLock::new(|| toml::from_str(include_str!("libraries.toml")).expect("the file is ours"));

/// Each cause comes before those that it can lead to.
pub fn causes() -> &'static [CauseEntry] {
    &CAUSES.cause
}

pub fn cause(id: &str) -> Option<&'static CauseEntry> {
    causes().iter().find(|entry| entry.id == id)
}

/// Each library comes before the software that calls it.
pub fn libraries() -> &'static [LibraryEntry] {
    &LIBRARIES.library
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

/// The newest code object version that a ROCm release loads. This explains a refusal, and never
/// predicts one.
pub fn newest_code_object(rocm: &Version) -> u8 {
    let loaded = FIRST_ROCM_TO_LOAD.iter().rfind(|(_, first)| rocm.parts() >= first.as_slice());
    loaded.map_or(2, |(version, _)| *version)
}

pub fn first_rocm_to_load(code_object: u8) -> Option<String> {
    let (_, [major, minor]) =
        FIRST_ROCM_TO_LOAD.iter().find(|(version, _)| *version == code_object)?;
    Some(format!("{major}.{minor}"))
}
