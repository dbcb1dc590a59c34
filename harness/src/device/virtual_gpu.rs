//! Putting the virtual GPU beneath a process.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::vgpu::chip::VirtualChip;
use rocmatrix::vgpu::linux::Linux;
use rocmatrix::vgpu::machine::{Card, MACHINE_VARIABLE, Machine};
use rustix::process::{Resource, getrlimit};

use crate::store::Store;
use crate::util::digest;

pub struct VirtualGpu {
    card: Card,
    xnack: bool,
}

impl VirtualGpu {
    /// A generic target gets its first member. A feature that is not stated is off.
    pub fn for_target(gpu: &TargetId) -> Result<Self> {
        let chip = VirtualChip::all().find(|chip| gpu.covers(chip.processor));
        let chip =
            chip.with_context(|| format!("the virtual GPU cannot play {}", gpu.processor))?;
        let sram_ecc = gpu.sramecc == Some(true);
        let xnack = gpu.xnack == Some(true);
        if let Some(known) = Processor::named(chip.processor) {
            ensure!(known.has_sramecc || !sram_ecc, "no {} has SRAM ECC", chip.processor);
            ensure!(known.has_xnack || !xnack, "no {} has xnack", chip.processor);
        }
        Ok(Self { card: Card { chip, sram_ecc, unique_id: 0 }, xnack })
    }

    pub fn processor(&self) -> &'static str {
        self.card.chip.processor
    }

    /// Unpacks the driver and the files of its machine, and returns the variables that name them.
    pub fn env(&self, store: &Store, linux: Option<Linux>) -> Result<BTreeMap<String, String>> {
        let files = Machine { apu: None, cards: vec![self.card], xnack: self.xnack, linux }.files();
        let name = format!("machine-{}", digest::key(&files));
        let root = store.unpacked(&name, |draft| Ok(files.write(draft)?))?;
        let mut env = preload_env(&store.vgpu()?)?;
        env.insert(MACHINE_VARIABLE.into(), utf8_path(&root)?);
        let queues = getrlimit(Resource::As).current.and_then(queues_that_fit);
        env.extend(queues.map(|queues| ("HSA_MAX_QUEUES".into(), queues.to_string())));
        Ok(env)
    }
}

/// ROCr reserves addresses for the scratch of all the queues that it may ever have, which comes to
/// 4 GiB. Under `ulimit -v` it gets a quarter of the limit at most. `None` if all of them fit.
fn queues_that_fit(address_space: u64) -> Option<u64> {
    const USUAL_QUEUES: u64 = 128;
    const SCRATCH_PER_QUEUE: u64 = 32 << 20;
    let queues = (address_space / 4 / SCRATCH_PER_QUEUE).max(1);
    (queues < USUAL_QUEUES).then_some(queues)
}

/// The variables that preload a library. The dynamic linker splits `LD_PRELOAD` at spaces and skips
/// what it cannot find, so a folder with a space goes into `LD_LIBRARY_PATH` instead.
pub fn preload_env(library: &Path) -> Result<BTreeMap<String, String>> {
    let path = utf8_path(library)?;
    ensure!(
        !path.contains([':', ';']),
        "the dynamic linker cannot be given {path}; set ROCMATRIX_HOME to a path without `:` or `;`"
    );
    Ok(match path.rsplit_once('/') {
        Some((dir, name)) if path.contains(' ') => {
            [("LD_PRELOAD".into(), name.into()), ("LD_LIBRARY_PATH".into(), dir.into())].into()
        }
        _ => [("LD_PRELOAD".into(), path)].into(),
    })
}

fn utf8_path(path: &Path) -> Result<String> {
    Ok(path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_the_dynamic_linker_would_split_is_never_preloaded() {
        let env = preload_env(Path::new("/my cache/libvgpu.so")).unwrap();
        assert_eq!([&env["LD_PRELOAD"], &env["LD_LIBRARY_PATH"]], ["libvgpu.so", "/my cache"]);
        assert!(preload_env(Path::new("/my:cache/libvgpu.so")).is_err());
    }
}
