//! What a run would have to download, pull or build. It is worked out with no network.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use indicatif::DecimalBytes;
use itertools::Itertools;
use serde::Serialize;

use super::catalogue;
use super::installer::SourceContext;
use super::part::{NeededPart, Part};
use super::source::Definitions;
use crate::axis::version;
use crate::engine::EngineKind;
use crate::util::text::without_credentials;

pub const NEEDS_ENGINE: &str = "it comes as a container image, and so needs a container engine";

/// The releases of a run, as `plan` lists them.
#[derive(Debug, Serialize)]
pub struct DownloadPlan {
    /// This leaves out images, whose size is not known until they are pulled or built.
    pub download_bytes: u64,
    pub releases: Vec<PlannedRelease>,
}

#[derive(Debug, Serialize)]
pub struct PlannedRelease {
    pub release: String,
    pub packager: String,
    #[serde(flatten)]
    pub availability: Availability,
}

/// What has to happen before a release can be used.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Availability {
    Installed,
    Download { bytes: u64 },
    Unpinned,
    Fetch { address: String, never_fetched: bool },
    Unavailable { reason: String },
    Local { path: PathBuf },
    Pull { image: String },
    Build { image: String, never_built: bool },
}

impl DownloadPlan {
    pub(super) fn new(context: &SourceContext, needs: &BTreeSet<NeededPart>) -> Self {
        let definitions = &context.config.definitions;
        let mut planner = Planner::new(context);
        let releases = needs
            .iter()
            .sorted_by(|a, b| a.part.cmp(&b.part).then(version::compare(&a.name, &b.name)))
            .filter(|need| !is_lld_of_needed_llvm(need, needs, definitions))
            .map(|need| planner.plan(need))
            .collect();
        Self { download_bytes: planner.download_bytes, releases }
    }
}

/// Such an lld is installed with that LLVM, so it gets no line of its own.
fn is_lld_of_needed_llvm(
    need: &NeededPart,
    needs: &BTreeSet<NeededPart>,
    definitions: &Definitions,
) -> bool {
    let llvm = Part::Llvm.of(&need.name);
    need.part == Part::Lld
        && needs.contains(&llvm)
        && catalogue::source(need, definitions) == catalogue::source(&llvm, definitions)
}

/// Asks the source of each release what it would do, and adds up the downloads.
pub(super) struct Planner<'a> {
    pub context: &'a SourceContext,
    counted_files: BTreeSet<String>,
    download_bytes: u64,
}

impl<'a> Planner<'a> {
    pub fn new(context: &'a SourceContext) -> Self {
        Self { context, counted_files: BTreeSet::new(), download_bytes: 0 }
    }

    /// A source calls this with the name and size of each file that it would download. A file that
    /// several releases share counts only for the first.
    pub fn download<'f>(&mut self, files: impl Iterator<Item = (&'f str, u64)>) -> Availability {
        let mut bytes = 0;
        for (name, size) in files {
            if self.counted_files.insert(name.to_owned()) {
                bytes += size;
            }
        }
        self.download_bytes += bytes;
        Availability::Download { bytes }
    }

    pub fn plan(&mut self, need: &NeededPart) -> PlannedRelease {
        let release = need.to_string();
        match catalogue::source(need, &self.context.config.definitions) {
            Ok(source) => PlannedRelease {
                release,
                packager: source.provider().packager().to_owned(),
                availability: match source.provider().availability(need, self) {
                    Availability::Fetch { address, never_fetched } => Availability::Fetch {
                        address: without_credentials(&address).into(),
                        never_fetched,
                    },
                    Availability::Pull { .. } | Availability::Build { .. }
                        if self.context.engine == EngineKind::Host =>
                    {
                        Availability::Unavailable { reason: NEEDS_ENGINE.into() }
                    }
                    availability => availability,
                },
            },
            Err(reason) => PlannedRelease {
                release,
                packager: String::new(),
                availability: Availability::Unavailable { reason },
            },
        }
    }
}

impl fmt::Display for DownloadPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let width = self.releases.iter().map(|line| line.release.len()).max().unwrap_or_default();
        for PlannedRelease { release, packager, availability } in &self.releases {
            writeln!(formatter, "{release:width$}  {packager:6}  {availability}")?;
        }
        let is_partial = self.releases.iter().any(|line| line.availability.has_unknown_size());
        let rest = if is_partial { ", besides what has no size above" } else { "" };
        writeln!(formatter, "To download: {}{rest}", DecimalBytes(self.download_bytes))
    }
}

impl Availability {
    fn has_unknown_size(&self) -> bool {
        matches!(self, Self::Unpinned | Self::Fetch { .. } | Self::Pull { .. } | Self::Build { .. })
    }
}

impl fmt::Display for Availability {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Installed => write!(formatter, "installed"),
            Self::Download { bytes } => write!(formatter, "{} to download", DecimalBytes(*bytes)),
            Self::Unpinned => write!(formatter, "to look up, since matrix.lock does not pin it"),
            Self::Fetch { address, never_fetched } => {
                write!(formatter, "to download from {address}")?;
                if *never_fetched { write!(formatter, " (an untried address)") } else { Ok(()) }
            }
            Self::Unavailable { reason } => write!(formatter, "unavailable: {reason}"),
            Self::Local { path } => write!(formatter, "in {}", path.display()),
            Self::Pull { image } => {
                write!(formatter, "in {image}, pulled unless the engine has it")
            }
            Self::Build { image, never_built } => {
                write!(formatter, "in {image}, built unless the engine has it")?;
                if *never_built { write!(formatter, " (an untried recipe)") } else { Ok(()) }
            }
        }
    }
}
