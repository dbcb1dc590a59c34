//! Exclusive use of one real GPU, and how to make a process see only that GPU.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rocmatrix::vgpu::topology::KFD_DEVICE;

use super::inventory::{Gpu, GpuInventory};
use super::kernel_log::KernelLog;
use crate::engine::GpuAccess;

/// Where the process that uses a GPU runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProcessLocation {
    Host,
    Container,
    RootlessContainer,
}

/// While this exists, no other cell of any run uses the GPU.
pub struct GpuLock<'a> {
    inventory: &'a GpuInventory,
    pub gpu: &'a Gpu,
    pub kernel_log: KernelLog,
    lock: File,
}

impl<'a> GpuLock<'a> {
    /// The caller has already locked `lock`.
    pub fn new(inventory: &'a GpuInventory, gpu: &'a Gpu, lock: File) -> Self {
        Self { inventory, gpu, kernel_log: KernelLog::follow(&inventory.root), lock }
    }

    /// The GPU's number for `ROCR_VISIBLE_DEVICES`. Unlike a UUID, an index exists for every GPU
    /// and is understood by every release, but it depends on what else the process can open.
    pub fn index(&self, location: ProcessLocation) -> Result<usize> {
        let counted = self.counted_gpus(location);
        for other in &counted {
            if let Some(error) = other.open_error {
                let problem = self.inventory.cannot_open(&other.node.render_device(), error);
                bail!("the runtime cannot use {} without opening {other}: {problem}", self.gpu);
            }
        }
        Ok(counted.iter().take_while(|gpu| gpu.node != self.gpu.node).count())
    }

    /// What a container must be given.
    pub fn access(&self, location: ProcessLocation) -> Result<GpuAccess> {
        let render_nodes =
            self.counted_gpus(location).into_iter().map(|gpu| gpu.node.render_device());
        let devices = [PathBuf::from(KFD_DEVICE)].into_iter().chain(render_nodes);
        let mut nodes = Vec::new();
        let mut groups = BTreeSet::new();
        for device in devices {
            let outside = self.inventory.root.join(&device);
            let metadata =
                outside.metadata().with_context(|| format!("{} is gone", outside.display()))?;
            groups.insert(metadata.gid());
            nodes.push((outside, Path::new("/").join(device)));
        }
        Ok(GpuAccess { nodes, groups: groups.into_iter().collect() })
    }

    /// The GPUs to which a runtime in this location gives an index.
    fn counted_gpus(&self, location: ProcessLocation) -> Vec<&Gpu> {
        let is_counted = |gpu: &&Gpu| match location {
            ProcessLocation::Host => gpu.is_counted(),
            // Without an APU's render node, the runtime would lose the CPU of that node too.
            ProcessLocation::Container => gpu.node == self.gpu.node || gpu.node.is_apu(),
            // With no device cgroup to hide the other GPUs, the runtime needs their nodes too.
            ProcessLocation::RootlessContainer => gpu.open_error.is_none(),
        };
        self.inventory.gpus.iter().filter(is_counted).collect()
    }
}

impl Drop for GpuLock<'_> {
    fn drop(&mut self) {
        // Closing the file is not enough: a child between fork and exec has a copy of it.
        let _ = self.lock.unlock();
    }
}
