//! Writing the files that the binary carries into the store, where other programs can use them.
//!
//! These are small and need no network, so each run checks them before it uses them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::manifest::{self, Damage, Manifest};
use super::{Area, Store};
use crate::util::{assets, digest};

const GUEST_PREFIX: &str = "guest-";

impl Store {
    /// The folder of the shipped kernels, which has one folder for each.
    pub fn assets(&self) -> Result<PathBuf> {
        self.0.unpacked.get("kernels".into(), || {
            let kernels = assets::KERNELS.files();
            self.unpacked(&format!("kernels-{}", digest::key(&kernels)), |draft| {
                let shell = xshell::Shell::new()?;
                for (path, text) in &kernels {
                    shell.write_file(draft.join(path), text)?;
                }
                Ok(())
            })
        })
    }

    pub fn probe(&self) -> Result<PathBuf> {
        self.0.unpacked.get("probe".into(), || self.unpack_guest("probe", assets::PROBE))
    }

    pub fn vgpu(&self) -> Result<PathBuf> {
        self.0.unpacked.get("vgpu".into(), || self.unpack_guest("libvgpu.so", assets::VGPU))
    }

    /// Returns a folder that is whole. Its name must change with what `fill` writes.
    pub fn unpacked(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        self.0.unpacked.get(name.into(), || {
            let dir = self.area(Area::Unpacked).join(name);
            if manifest::check(&dir)?.is_some() {
                let _lock = self.lock(name)?;
                self.replace_entry(&dir, |draft| fill(draft).map(|()| Manifest::default()))?;
            }
            Ok(dir)
        })
    }

    /// Takes the first numbered copy that has this content. Comparing is much cheaper than hashing.
    fn unpack_guest(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let mut copy = 0;
        loop {
            let folder = format!("{GUEST_PREFIX}{}-{copy}", content.len());
            let dir = self.area(Area::Unpacked).join(&folder);
            let file = dir.join(name);
            let is_ready = || {
                manifest::is_program(&file) && fs::read(&file).is_ok_and(|found| found == content)
            };
            if is_ready() {
                return Ok(file);
            }
            let _lock = self.lock(&folder)?;
            let is_damaged = manifest::check(&dir)?.is_some_and(|it| it != Damage::NoDigests);
            if is_damaged || !dir.is_dir() {
                self.replace_entry(&dir, |draft| {
                    fs::write(draft.join(name), content)?;
                    fs::set_permissions(draft.join(name), Permissions::from_mode(0o755))?;
                    Ok(Manifest::default())
                })?;
                return Ok(file);
            }
            // Another job may have unpacked it meanwhile. If not, it is another build's guest.
            if is_ready() {
                return Ok(file);
            }
            copy += 1;
        }
    }
}

pub(super) fn has_guest(root: &Path) -> bool {
    let mut entries = fs::read_dir(root.join(Area::Unpacked.folder())).into_iter().flatten();
    entries.any(|it| it.is_ok_and(|it| it.file_name().to_string_lossy().starts_with(GUEST_PREFIX)))
}
