//! The device libraries of a ROCm release, in a folder that every release of LLVM can read.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rocmatrix::probe::survey;

use super::installed::DeviceLibs;
use super::installer::Installer;
use super::release_files::ReleaseFiles;
use super::source::debian;
use crate::engine;
use crate::store::Area;

const COPY_BITCODE: &str = r#"cp -L "$1"/*.bc "$2""#;

pub fn find(installer: &Installer, release: ReleaseFiles) -> Result<DeviceLibs> {
    let ReleaseFiles { installed, contents, .. } = &release;
    let store = &installer.context.store;
    // The store is the only folder that every container sees.
    let is_visible_to_all = |dir: &Path| {
        installer.engine.kind() == engine::EngineKind::Host || dir.starts_with(store.root())
    };
    let dir = match &contents.device_libs {
        Some(dir) if is_visible_to_all(dir) => dir.clone(),
        _ => {
            let (dir, release) = (install(installer, &release)?, release.clone());
            installer.remember(&dir, move |installer| install(installer, &release));
            dir
        }
    };
    let mut record = installed.record.clone();
    // Debian pairs a runtime with the device libraries of another release.
    if (installed.prefix == Path::new("/usr") || record.packager == debian::PACKAGER)
        && let Some(package) = contents.package(|name| name.starts_with("rocm-device-libs"))
        && let Some(version) = package.upstream_version()
    {
        record.version = version;
    }
    Ok(DeviceLibs { record, identity: installed.identity.clone(), dir })
}

fn install(installer: &Installer, release: &ReleaseFiles) -> Result<PathBuf> {
    installer.context.store.entry(Area::DeviceLibs, &release.installed.identity, |draft| {
        // The digests of a copy would vouch for any damage to its original.
        installer.make_whole(&release.installed.prefix)?;
        extract(installer, release, draft)
    })
}

/// Copies the release's bitcode files. If it has none, its comgr writes out those that it embeds.
fn extract(installer: &Installer, release: &ReleaseFiles, draft: &Path) -> Result<()> {
    let ReleaseFiles { label, installed, contents, .. } = release;
    let container = installed.container_for_copying_to(draft);
    let probe = installer.context.store.probe()?;
    let destination = draft.to_string_lossy();
    let extracted = match (&contents.device_libs, &contents.comgr) {
        (Some(dir), _) => {
            let argv = ["sh", "-c", COPY_BITCODE, "sh", &dir.to_string_lossy(), &destination];
            installer.images.run_command(&container, &[], &argv)
        }
        (None, Some(comgr)) => {
            let argv =
                [&probe.to_string_lossy(), "device-libs", &comgr.to_string_lossy(), &destination];
            installer.images.run_command(&container, &installed.library_dirs, &argv)
        }
        (None, None) => bail!(
            "{label} has no device libraries, and no comgr to take them from; \
             the `device_libs` axis can name another release's"
        ),
    };
    extracted.with_context(|| format!("cannot take the device libraries out of {label}"))?;
    ensure!(survey::bitcode_file(draft, "ocml").is_some(), "{label} yields no ocml.bc");
    Ok(())
}
