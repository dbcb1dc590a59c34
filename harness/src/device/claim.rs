//! The sole use of one real GPU, and how a process is shown that GPU alone.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rocmatrix::vgpu::topology::KFD_DEVICE;

use super::kernel_log::KernelLog;
use super::survey::{Gpu, Survey};
use crate::engine::GpuAccess;

/// Where the process that uses a GPU runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Host,
    Container,
    RootlessContainer,
}

pub struct Claim<'a> {
    survey: &'a Survey,
    pub gpu: &'a Gpu,
    pub kernel_log: KernelLog,
    lock: File,
}

impl<'a> Claim<'a> {
    /// `lock` is held already.
    pub fn new(survey: &'a Survey, gpu: &'a Gpu, lock: File) -> Self {
        Self { survey, gpu, kernel_log: KernelLog::follow(&survey.root), lock }
    }

    /// The GPU's number for `ROCR_VISIBLE_DEVICES`. Unlike a UUID, an index exists for every GPU
    /// and is understood by every release, but it depends on what else the process can open.
    pub fn index(&self, place: Place) -> Result<usize> {
        let counted = self.counted_in(place);
        for other in &counted {
            if let Some(error) = other.open_error {
                let problem = self.survey.cannot_open(&other.node.render_device(), error);
                bail!("the runtime cannot use {} without opening {other}: {problem}", self.gpu);
            }
        }
        Ok(counted.iter().take_while(|gpu| gpu.node != self.gpu.node).count())
    }

    /// What a container must be given.
    pub fn access(&self, place: Place) -> Result<GpuAccess> {
        let render_nodes = self.counted_in(place).into_iter().map(|gpu| gpu.node.render_device());
        let devices = [PathBuf::from(KFD_DEVICE)].into_iter().chain(render_nodes);
        let (mut nodes, mut groups) = (Vec::new(), BTreeSet::new());
        for device in devices {
            let outside = self.survey.root.join(&device);
            let found =
                outside.metadata().with_context(|| format!("{} is gone", outside.display()));
            groups.insert(found?.gid());
            nodes.push((outside, Path::new("/").join(device)));
        }
        Ok(GpuAccess { nodes, groups: groups.into_iter().collect() })
    }

    /// The GPUs that the runtime will count there.
    fn counted_in(&self, place: Place) -> Vec<&Gpu> {
        let is_there = |gpu: &&Gpu| match place {
            Place::Host => gpu.is_counted(),
            // Without an APU's render node, the runtime would lose the CPU of that node too.
            Place::Container => gpu.node == self.gpu.node || gpu.node.is_apu(),
            // With no device cgroup to hide the other GPUs, the runtime needs their nodes too.
            Place::RootlessContainer => gpu.open_error.is_none(),
        };
        self.survey.gpus.iter().filter(is_there).collect()
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        // Closing is not enough while another thread is between fork and exec.
        let _ = self.lock.unlock();
    }
}
