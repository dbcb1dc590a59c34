//! Writing the files that the binary carries into the store, where other programs can use them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;

use super::{Area, Store};
use crate::util::{assets, digest, files};

/// The paths of what this process has unpacked so far.
#[derive(Debug, Default)]
pub struct UnpackedPaths {
    kernels: OnceLock<PathBuf>,
    probe: OnceLock<PathBuf>,
    vgpu: OnceLock<PathBuf>,
}

impl Store {
    /// The folder of the shipped kernels, which has one folder for each.
    pub fn assets(&self) -> Result<PathBuf> {
        get_or_unpack(&self.0.unpacked.kernels, || self.unpack_kernels())
    }

    pub fn probe(&self) -> Result<PathBuf> {
        get_or_unpack(&self.0.unpacked.probe, || self.unpack_guest("probe", assets::PROBE))
    }

    pub fn vgpu(&self) -> Result<PathBuf> {
        get_or_unpack(&self.0.unpacked.vgpu, || self.unpack_guest("libvgpu.so", assets::VGPU))
    }

    fn unpack_kernels(&self) -> Result<PathBuf> {
        let kernels = assets::KERNELS.files();
        let dir = self.area(Area::Unpacked).join(format!("kernels-{}", digest::key(&kernels)));
        files::create_dir_once(&dir, |draft| {
            let shell = xshell::Shell::new()?;
            for (path, text) in &kernels {
                shell.write_file(draft.join(path), text)?;
            }
            Ok(())
        })?;
        Ok(dir)
    }

    /// Takes the first numbered copy that has this content. Comparing is much cheaper than hashing,
    /// and it also skips a copy that has been damaged.
    fn unpack_guest(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let mut copy = 0;
        loop {
            let dir = self.area(Area::Unpacked).join(format!("guest-{}-{copy}", content.len()));
            files::create_dir_once(&dir, |draft| {
                fs::write(draft.join(name), content)?;
                Ok(fs::set_permissions(draft.join(name), Permissions::from_mode(0o755))?)
            })?;
            if fs::read(dir.join(name)).is_ok_and(|found| found == content) {
                return Ok(dir.join(name));
            }
            copy += 1;
        }
    }
}

fn get_or_unpack(
    known: &OnceLock<PathBuf>,
    unpack: impl FnOnce() -> Result<PathBuf>,
) -> Result<PathBuf> {
    if let Some(path) = known.get() {
        return Ok(path.clone());
    }
    let path = unpack()?;
    Ok(known.get_or_init(|| path).clone())
}
