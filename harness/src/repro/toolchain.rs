//! The releases that a reproducer needs: as variables of its script, and as a Containerfile.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::folder::Folder;
use super::places::link_name;
use super::trace::Trace;
use crate::pipeline::RunContext;
use crate::release::{self, Installed, Need, Part};

const CONTAINERFILE: &str = "Containerfile";

/// A release that is a folder on this machine, and so can be somewhere else on another.
#[derive(Serialize)]
pub struct Prefix {
    pub variable: &'static str,
    pub link: String,
    pub path: String,
    pub version: String,
    /// What conda installs to get it. Empty for a release of the user's own.
    pub packages: Vec<String>,
}

pub struct Toolchain {
    /// ROCm's first.
    used: Vec<(Need, Installed)>,
    pub prefixes: Vec<Prefix>,
}

impl Toolchain {
    pub fn of(context: &RunContext) -> Self {
        let used =
            context.releases.used().into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).collect_vec();
        let on_host = used.iter().filter(|(_, release)| release.is_on_host());
        let prefix = |(need, release): &(Need, Installed)| Prefix {
            variable: variable(need),
            link: link_name(variable(need)),
            path: release.prefix.to_string_lossy().into(),
            version: release.record.version.clone(),
            packages: match release.record.packager.as_str() {
                "conda" => conda_packages(need, release),
                _ => Vec::new(),
            },
        };
        let prefixes = on_host.unique_by(|(_, release)| &release.prefix).map(prefix).collect();
        Self { used, prefixes }
    }

    /// The lines that make an image in which the cell's ROCm works. Also says whether that image
    /// has every release that comes as one.
    pub fn base(
        &self,
        context: &RunContext,
        trace: &Trace,
        folder: &Folder,
    ) -> Result<(String, bool)> {
        let plan = &context.plan;
        let in_images = self.used.iter().filter(|(_, release)| !release.is_on_host()).collect_vec();
        let has_all = in_images.iter().map(|(_, release)| &release.record.image).all_equal();
        let chosen = in_images.first().copied().or(self.used.first());
        let needs: BTreeSet<Need> = chosen.iter().map(|(need, _)| need.clone()).collect();
        if let Some(recipe) = release::recipes(&plan.releases, &needs)?.first() {
            // A recipe may come with a repository's key.
            recipe.write_to(&folder.dir)?;
            return Ok((fs::read_to_string(folder.dir.join(CONTAINERFILE))?, has_all));
        }
        let last_site = trace.commands.last().map(|command| &command.container);
        let container = chosen.map(|(_, release)| &release.container).or(last_site);
        let image = container
            .and_then(|container| container.image.as_ref())
            .map(|image| image.reference.as_str());
        Ok((format!("FROM {}", image.unwrap_or(plan.releases.settings.base())), has_all))
    }
}

fn conda_packages(need: &Need, release: &Installed) -> Vec<String> {
    // Some builds of the runtime use libnuma without declaring it.
    let undeclared = matches!(need.part, Part::Runtime | Part::Hip).then(|| "libnuma".to_owned());
    release.record.packages.iter().cloned().chain(undeclared).collect()
}

fn variable(need: &Need) -> &'static str {
    match need.part {
        Part::Runtime => "ROCM",
        Part::Hip => "HIP",
        Part::Comgr => "COMGR",
        Part::DeviceLibs => "DEVICE_LIBS",
        Part::Llvm => "LLVM",
        Part::LlvmDev => "LLVM_DEV",
        Part::Lld => "LLD",
    }
}
