//! The releases that a reproducer needs: as variables of its script, and as a Containerfile.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::folder::ReproFolder;
use super::path_map::link_name;
use super::trace::CellTrace;
use crate::pipeline::RunContext;
use crate::release::{self, Installed, NeededPart, Part};
use crate::util::text::without_logins;

const CONTAINERFILE: &str = "Containerfile";

/// A release that is installed in a folder. The script has a variable for that folder, because it
/// may be somewhere else on another machine.
#[derive(Serialize)]
pub struct HostRelease {
    pub variable: &'static str,
    pub link: String,
    pub path: String,
    /// The folder with all that the release needs to run.
    pub root: PathBuf,
    pub version: String,
    /// What conda installs to get it. Empty for a release of the user's own.
    pub packages: Vec<String>,
}

pub struct UsedReleases {
    /// The parts of ROCm come first.
    used: Vec<(NeededPart, Installed)>,
    pub on_host: Vec<HostRelease>,
}

/// The start of the reproducer's Containerfile.
pub struct BaseImage {
    /// The lines that make an image in which the cell's ROCm works.
    pub instructions: String,
    /// False if the cell uses releases from several images, so that this one lacks some.
    pub has_every_release: bool,
}

impl UsedReleases {
    pub fn of(context: &RunContext) -> Self {
        let used =
            context.releases.used().into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).collect_vec();
        let on_host = used.iter().filter(|(_, release)| release.is_on_host());
        let describe = |(need, release): &(NeededPart, Installed)| HostRelease {
            variable: variable(need),
            link: link_name(variable(need)),
            path: release.prefix.to_string_lossy().into(),
            root: root(release).to_owned(),
            version: release.record.version.clone(),
            packages: match release.record.packager.as_str() {
                "conda" => conda_packages(need, release),
                _ => Vec::new(),
            },
        };
        let on_host = on_host.unique_by(|(_, release)| &release.prefix).map(describe).collect();
        Self { used, on_host }
    }

    pub fn base_image(
        &self,
        context: &RunContext,
        trace: &CellTrace,
        folder: &ReproFolder,
    ) -> Result<BaseImage> {
        let plan = &context.plan;
        let in_images = self.used.iter().filter(|(_, release)| !release.is_on_host()).collect_vec();
        let has_every_release =
            in_images.iter().map(|(_, release)| &release.record.image).all_equal();
        let chosen = in_images.first().copied().or(self.used.first());
        let needs: BTreeSet<NeededPart> = chosen.iter().map(|(need, _)| need.clone()).collect();
        if let Some(recipe) = release::recipes(&plan.releases, &needs)?.first() {
            // The whole recipe is written, because its Containerfile may need a repository's key.
            recipe.write_to(&folder.dir)?;
            let instructions = fs::read_to_string(folder.dir.join(CONTAINERFILE))?;
            let instructions = without_logins(&instructions).into_owned();
            return Ok(BaseImage { instructions, has_every_release });
        }
        let last_container = trace.commands.last().map(|command| &command.container);
        let container = chosen.map(|(_, release)| &release.container).or(last_container);
        let image = container
            .and_then(|container| container.image.as_ref())
            .map(|image| image.reference.as_str());
        let instructions = format!("FROM {}", image.unwrap_or(plan.releases.settings.base()));
        Ok(BaseImage { instructions, has_every_release })
    }
}

/// Debian's LLVM is below `usr`, and has its libraries and its glibc elsewhere in that folder.
fn root(release: &Installed) -> &Path {
    let usr = release.prefix.ancestors().find(|dir| dir.ends_with("usr"));
    usr.filter(|_| release.record.packager == "debian").unwrap_or(&release.prefix)
}

fn conda_packages(need: &NeededPart, release: &Installed) -> Vec<String> {
    // Some builds of the runtime use libnuma without declaring it.
    let undeclared = matches!(need.part, Part::Runtime | Part::Hip).then(|| "libnuma".to_owned());
    release.record.packages.iter().cloned().chain(undeclared).collect()
}

fn variable(need: &NeededPart) -> &'static str {
    match need.part {
        Part::Runtime => "ROCM",
        Part::Hip => "HIP",
        Part::Utilities => "UTILITIES",
        Part::Comgr => "COMGR",
        Part::DeviceLibs => "DEVICE_LIBS",
        Part::Llvm => "LLVM",
        Part::LlvmDev => "LLVM_DEV",
        Part::Bundler => "BUNDLER",
        Part::Lld => "LLD",
    }
}
