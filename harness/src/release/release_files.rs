//! A release that its source has installed, and the ROCm runtime or the LLVM tools in it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use rocmatrix::probe::survey::{self, PrefixContents, Tool};

use super::images::Images;
use super::installed::{Installed, Llvm, Rocm};
use super::part::NeededPart;
use crate::axis::ReleaseKind;
use crate::engine::{ContainerSpec, Image};
use crate::results;
use crate::util::digest;

const UNKNOWN_VERSION: &str = "unknown";

/// A release that is installed, with whichever libraries and tools were found in it.
#[derive(Debug, Clone)]
pub struct ReleaseFiles {
    /// Its name in messages, such as `ROCm 6.2 (/opt/rocm-6.2.0)`.
    pub label: String,
    pub installed: Installed,
    pub contents: PrefixContents,
    /// The versions that the source already knows. Any other tool is run with `--version`.
    pub tool_versions: BTreeMap<Tool, String>,
}

impl ReleaseFiles {
    /// A release whose files are on this machine. `identity` goes into the keys of the build cache,
    /// so it must change whenever the files do.
    pub fn on_host(
        need: &NeededPart,
        contents: PrefixContents,
        container: ContainerSpec,
        identity: String,
    ) -> Self {
        Self::new(need.part.kind(), &need.name, contents, container, identity)
    }

    pub fn in_image(kind: ReleaseKind, name: &str, contents: PrefixContents, image: Image) -> Self {
        let identity = digest::key(&(&image.id, contents.prefix.to_string_lossy()));
        let mut found = Self::new(kind, name, contents, ContainerSpec::of_image(image), identity);
        found.installed.needs_its_image = true;
        found.installed.on_host = false;
        found
    }

    fn new(
        kind: ReleaseKind,
        name: &str,
        contents: PrefixContents,
        container: ContainerSpec,
        identity: String,
    ) -> Self {
        let record = results::ReleaseRecord {
            version: contents.version.clone().unwrap_or_else(|| UNKNOWN_VERSION.into()),
            // A release in a kernel's own image keeps this. Any other gets its source's packager.
            packager: "image".into(),
            packages: contents.packages.iter().map(ToString::to_string).collect(),
            image: container.image.as_ref().map(|image| image.id.clone()),
        };
        let installed = Installed {
            record,
            identity,
            prefix: contents.prefix.clone(),
            library_dirs: contents.library_dirs.clone(),
            own_glibc: None,
            container,
            on_host: true,
            needs_its_image: false,
        };
        let label = format!("{kind} {name} ({})", contents.prefix.display());
        Self { label, installed, contents, tool_versions: BTreeMap::new() }
    }

    pub fn into_rocm(self) -> Result<Rocm> {
        let Self { label, installed, contents, .. } = self;
        let runtime =
            contents.runtime.with_context(|| format!("{label} has no libhsa-runtime64.so"))?;
        Ok(Rocm { installed, runtime, hip: contents.hip, comgr: contents.comgr })
    }

    /// The release's version is that of the first of `candidates` that it has.
    pub fn into_llvm(self, images: &Images, candidates: &[Tool]) -> Result<Llvm> {
        let Self { label, mut installed, contents, mut tool_versions } = self;
        let (tool, program) = candidates
            .iter()
            .find_map(|tool| contents.tools.get_key_value(tool))
            .with_context(|| format!("{label} has no {}", candidates[0].name()))?;
        installed.record.version = match tool_versions.remove(tool) {
            Some(version) => version,
            None => {
                let program = program.to_string_lossy();
                let argv = [&program, "--version"];
                let output = images
                    .run_command(&installed.container, &installed.library_dirs, &argv)
                    .with_context(|| format!("{label} does not work"))?;
                // A wrapper script stays the same while the tool behind it changes.
                installed.identity = digest::key(&(&installed.identity, &output));
                let version = version_in(&output);
                version.with_context(|| format!("{program} tells no version"))?.to_owned()
            }
        };
        let major = installed.record.version.split('.').next().unwrap_or_default().parse()?;
        Ok(Llvm { installed, major, label, tools: contents.tools })
    }
}

/// Lists the libraries or tools of a release in a folder of this machine.
pub fn survey_folder(need: &NeededPart, path: &Path) -> Result<PrefixContents> {
    let kind = need.part.kind();
    let (contents, complaint) = match kind {
        ReleaseKind::Rocm => {
            (survey::rocm(path), "neither libhsa-runtime64.so nor device libraries")
        }
        ReleaseKind::Llvm => (survey::llvm(path), "no bin folder with clang, llc or ld.lld"),
    };
    contents.with_context(|| format!("{kind} {}: {} holds {complaint}", need.name, path.display()))
}

/// Finds the number in `LLVM version 19.1.7`, `clang version 21.0.0git` or `Debian LLD 14.0.6`.
fn version_in(output: &str) -> Option<&str> {
    let is_version =
        |word: &str| word.split_once('.').is_some_and(|(major, _)| major.parse::<u32>().is_ok());
    let mut pairs = output.split_whitespace().tuple_windows();
    let found =
        pairs.find(|&(before, word)| ["version", "LLD"].contains(&before) && is_version(word));
    found.map(|(_, version)| version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_way_of_telling_its_version_is_read() {
        let cases = [
            ("LLVM (http://llvm.org/):\n  LLVM version 9.0.1\n  Optimized build.", Some("9.0.1")),
            ("AMD clang version 18.0.0git (roc-6.2.0 24292)", Some("18.0.0git")),
            ("Debian LLD 14.0.6 (compatible with GNU linkers)", Some("14.0.6")),
            ("unknown option --version here", None),
        ];
        for (output, version) in cases {
            assert_eq!(version_in(output), version);
        }
    }
}
