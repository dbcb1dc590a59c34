//! The device libraries of a ROCm release, brought to where any release of LLVM can read them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rocmatrix::probe::survey;

use super::Releases;
use super::installed::DeviceLibs;
use super::locate::Located;
use crate::engine;
use crate::store::Area;

const COPY_BITCODE: &str = r#"cp -L "$1"/*.bc "$2""#;

impl Releases {
    pub(super) fn find_device_libs(&self, located: Located) -> Result<DeviceLibs> {
        let Located { installed, survey, .. } = &located;
        let is_in_reach = |dir: &Path| {
            self.engine.kind() == engine::Kind::Host || dir.starts_with(self.store.root())
        };
        let dir = match &survey.device_libs {
            Some(dir) if is_in_reach(dir) => dir.clone(),
            _ => self.store.entry(Area::DeviceLibs, &installed.identity, |draft| {
                self.take_out(&located, draft)
            })?,
        };
        let mut record = installed.record.clone();
        // Debian pairs a runtime with the device libraries of another release.
        let is_debians = |name: &str| {
            name.starts_with("rocm-device-libs") && installed.prefix == Path::new("/usr")
        };
        let own_version = survey.package(is_debians).and_then(|package| package.upstream_version());
        record.version = own_version.unwrap_or(record.version);
        Ok(DeviceLibs { record, identity: installed.identity.clone(), dir })
    }

    /// Copies the files or, where the release has none, asks comgr for those that it embeds.
    fn take_out(&self, located: &Located, draft: &Path) -> Result<()> {
        let Located { label, installed, survey } = located;
        let container = installed.container_for_copying_to(draft);
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let (probe, draft_text) = (text(&self.store.probe()?), text(draft));
        let taken = match (&survey.device_libs, &survey.comgr) {
            (Some(dir), _) => self.images.ask(
                &container,
                &[],
                &["sh", "-c", COPY_BITCODE, "sh", &text(dir), &draft_text],
            ),
            (None, Some(comgr)) => {
                let argv = [&probe, "device-libs", &text(comgr), &draft_text];
                self.images.ask(&container, &installed.library_dirs, &argv)
            }
            (None, None) => bail!(
                "{label} has no device libraries, and no comgr to take them from; \
                 the `device_libs` axis can name another release's"
            ),
        };
        taken.with_context(|| format!("cannot take the device libraries out of {label}"))?;
        ensure!(survey::bitcode_file(draft, "ocml").is_some(), "{label} yields no ocml.bc");
        Ok(())
    }
}
