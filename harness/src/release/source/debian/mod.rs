//! The catalogue's Debian releases without a container engine: their packages are pinned in
//! `matrix.lock`, and unpacked into the store together with the glibc that they were built for.

mod archive;
mod lookup;
mod packages;
mod pins;
mod rocminfo;
mod tree;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub use self::packages::DebianPackages;
use self::pins::{Pin, Pins};
pub use self::rocminfo::install_rocminfo;
use super::Source;
use super::apt::AptSource;
use crate::axis::ReleaseKind;
use crate::axis::version::Version;
use crate::engine::ContainerSpec;
use crate::release::download_plan::{Availability, Planner};
use crate::release::installer::{Installer, SourceContext};
use crate::release::part::{NeededPart, Part};
use crate::release::release_files::{ReleaseFiles, survey_folder};

pub const PACKAGER: &str = "debian";
/// An image needs these to build host code. Without an image, the machine's own are used.
const HOST_TOOLS: [&str; 2] = ["g++", "make"];

/// The part of a Debian release that is unpacked as one tree.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct DebianPart {
    part: Part,
    /// Such as ROCm's 7.2 or LLVM's 24. Debian has one release of each.
    series: String,
    /// The version that the user asked for.
    version: Version,
    /// Packages are taken from the last suite that has them.
    suites: Vec<String>,
    /// The first one has the release's version.
    packages: Vec<String>,
    /// The release's folder below the root of the tree.
    prefix: PathBuf,
}

pub(super) fn pin(context: &SourceContext, releases: &[(&NeededPart, Source)]) -> Result<()> {
    for (need, source) in releases {
        if let Source::Apt(source) = source
            && let Some(part) = DebianPart::to_unpack(need, source, context)
        {
            context.debian.resolve(&part)?;
        }
    }
    Ok(())
}

impl DebianPart {
    /// `None` if the release is to be installed in an image instead.
    pub(super) fn to_unpack(
        need: &NeededPart,
        source: &AptSource,
        context: &SourceContext,
    ) -> Option<Self> {
        let AptSource { apt, catalogue } = source;
        let info =
            catalogue.as_ref().filter(|it| it.packager == PACKAGER && !context.uses_images())?;
        let (_, base_suite) = apt.base.rsplit_once(':')?;
        let packages = apt.packages.iter().filter(|name| !HOST_TOOLS.contains(&name.as_str()));
        Some(Self {
            part: match need.part {
                Part::DeviceLibs => Part::Runtime,
                Part::Comgr => Part::Hip,
                Part::Lld => Part::Llvm,
                part => part,
            },
            series: info.series.clone(),
            version: info.version.clone(),
            suites: [base_suite.to_owned()].into_iter().chain(apt.suite.clone()).collect(),
            packages: packages.cloned().collect(),
            prefix: apt.path.as_ref()?.strip_prefix("/").ok()?.to_owned(),
        })
    }

    pub(super) fn availability(&self, planner: &mut Planner) -> Availability {
        let debian = &planner.context.debian;
        let availability = debian.known_pins(self).and_then(|pins| match pins {
            None => lookup::check_machine().map(|()| Availability::Unpinned),
            Some(pins) if debian.is_installed(self, &pins) => Ok(Availability::Installed),
            Some(pins) => {
                let tree = packages::entry_name(self, &pins);
                let bytes = pins.iter().map(|pin| pin.size).sum();
                Ok(planner.download([(tree.as_str(), bytes)].into_iter()))
            }
        });
        availability
            .unwrap_or_else(|error| Availability::Unavailable { reason: format!("{error:#}") })
    }

    pub(super) fn check_commands(&self, context: &SourceContext) -> Result<()> {
        let Ok(Some(pins)) = context.debian.known_pins(self) else { return Ok(()) };
        tree::glibc(&context.debian.root(self, &pins), &pins)?.check_commands()
    }

    pub(super) fn install(&self, need: &NeededPart, installer: &Installer) -> Result<ReleaseFiles> {
        let context = &installer.context;
        let pins = context.debian.pins(self)?;
        let version = self.version_in(&pins)?;
        let root = context.debian.install(self, &pins)?;
        let (part, its_pins) = (self.clone(), pins.clone());
        installer.remember_part(need, &root, move |it| it.context.debian.install(&part, &its_pins));
        let mut contents = survey_folder(need, &root.join(&self.prefix))?;
        contents.version = Some(version.to_string());
        let own_packages = pins.iter().filter(|pin| pin.is_the_releases_own());
        contents.packages = own_packages.map(Pin::package).collect();
        contents.packages.sort();
        if self.part.kind() == ReleaseKind::Llvm {
            // Each tool is a script that names the libraries itself.
            contents.library_dirs.clear();
        }
        let identity = packages::entry_name(self, &pins);
        let mut found = ReleaseFiles::on_host(need, contents, ContainerSpec::default(), identity);
        // Only these parts have libraries that other programs load.
        if !matches!(self.part, Part::Llvm | Part::Bundler) {
            found.installed.own_glibc = Some(Arc::new(tree::glibc(&root, &pins)?));
        }
        Ok(found)
    }

    /// Its name in `matrix.lock`.
    fn release(&self) -> String {
        format!("{}-{}", self.part.kind().key(), self.series)
    }

    /// Fails if the packages are of another release than the one named, as happens when a suite
    /// moves on. A cell would otherwise be labelled with a version that it did not run.
    fn version_in(&self, pins: &Pins) -> Result<Version> {
        let main = self.packages.first().context("the release names no package")?;
        let pin = pins.iter().find(|pin| pin.name == *main);
        let found = pin.and_then(|pin| pin.package().upstream_version());
        let found: Version =
            found.with_context(|| format!("the pins of {self} lack {main}"))?.parse()?;
        let (kind, asked) = (self.part.kind(), &self.version);
        ensure!(
            asked.covers(&found) || found.covers(asked),
            "where {PACKAGER} had {kind} {asked} it now has {found}"
        );
        Ok(found)
    }
}

impl fmt::Display for DebianPart {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.part.label(&self.series))
    }
}
