//! `conda = "VERSION"`: a release from conda-forge, pinned in `matrix.lock` and installed in the
//! store.

mod channel;
mod link;
mod packages;
mod pins;
mod placeholder;
mod solve;

use std::collections::BTreeMap;

use anyhow::Result;
use rocmatrix::probe::survey::{PrefixContents, Tool};
use serde::Serialize;

pub use self::packages::CondaPackages;
pub use self::pins::CondaPins;
use self::pins::PinRequest;
use super::{Provider, Source, SourceType};
use crate::axis::ReleaseKind;
use crate::axis::version::Version;
use crate::release::catalogue;
use crate::release::config::ReleaseSettings;
use crate::release::download_plan::{Availability, Planner};
use crate::release::installer::{Installer, SourceContext};
use crate::release::part::NeededPart;
use crate::release::recipe::Recipe;
use crate::release::release_files::{ReleaseFiles, survey_folder};
use crate::util::document::{Table, TomlEntry};

pub const PACKAGER: &str = "conda";

pub(super) const TYPE: SourceType =
    SourceType { key: "conda", extra_keys: &[], read, pin: Some(pin) };

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CondaSource {
    pub version: Version,
    /// Debian's names for libraries that the conda packages use but do not declare.
    pub system_packages: Vec<String>,
}

fn read(kind: ReleaseKind, value: TomlEntry, _: &Table) -> Result<Source> {
    let version = value.text()?.trim().parse::<Version>().map_err(|error| value.error(error))?;
    let system_packages = catalogue::system_packages(kind, &version, PACKAGER);
    Ok(Source::Conda(CondaSource { version, system_packages }))
}

fn pin(context: &SourceContext, releases: &[(&NeededPart, Source)]) -> Result<()> {
    let requests = releases.iter().filter_map(|(need, source)| match source {
        Source::Conda(source) => Some(PinRequest::new(need.part, &source.version)),
        _ => None,
    });
    context.conda.resolve(&requests.collect())
}

impl Provider for CondaSource {
    fn packager(&self) -> &str {
        PACKAGER
    }

    fn availability(&self, need: &NeededPart, planner: &mut Planner) -> Availability {
        let conda = &planner.context.conda;
        let request = PinRequest::new(need.part, &self.version);
        let pins = match conda.known_pins(&request) {
            None => return Availability::Unpinned,
            Some(Err(reason)) => return Availability::Unavailable { reason },
            Some(Ok(pins)) => pins,
        };
        let missing = conda.missing(&request, &pins);
        if missing.is_empty() {
            return Availability::Installed;
        }
        planner.download(missing.iter().map(|pin| (pin.file.as_str(), pin.size)))
    }

    fn recipe(&self, _: &NeededPart, settings: &ReleaseSettings) -> Result<Option<Recipe>> {
        Recipe::base(&self.system_packages, settings)
    }

    fn install(&self, need: &NeededPart, installer: &Installer) -> Result<ReleaseFiles> {
        let conda = &installer.context.conda;
        let request = PinRequest::new(need.part, &self.version);
        let pins = conda.pins(&request)?;
        let prefix = conda.install(&request, &pins)?;
        let identity = packages::entry_name(&request, &pins);
        installer.remember_part(need, &prefix, move |it| it.context.conda.install(&request, &pins));
        let contents = survey_folder(need, &prefix)?;
        let container = installer.base_container(need, self)?;

        let mut found = ReleaseFiles::on_host(need, contents, container, identity);
        found.installed.needs_its_image = !self.system_packages.is_empty();
        found.tool_versions = tool_versions(&found.contents);
        Ok(found)
    }
}

/// The packages state the versions of LLVM's tools, so no tool has to be run to learn them.
fn tool_versions(contents: &PrefixContents) -> BTreeMap<Tool, String> {
    let mut versions = BTreeMap::new();
    for &tool in contents.tools.keys() {
        let package_name = if tool == Tool::Lld { "lld" } else { "llvm-tools" };
        if let Some(package) = contents.package(|name| name == package_name) {
            versions.insert(tool, package.version.clone());
        }
    }
    versions
}
