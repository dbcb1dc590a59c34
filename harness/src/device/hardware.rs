//! The machine's GPUs during a run: which fit a cell, which are free, and which are retired.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::vgpu::linux::Linux;

use super::Route;
use super::gpu_lock::GpuLock;
use super::inventory::{Gpu, GpuInventory};
use super::reset::ResetWatch;
use crate::util::{locks, progress};

pub struct Hardware {
    pub inventory: GpuInventory,
    /// For each node, why its GPU was taken out of the run.
    retired: BTreeMap<u32, OnceLock<String>>,
    reset: ResetWatch,
}

impl Hardware {
    pub fn new(inventory: GpuInventory, reset: ResetWatch) -> Self {
        let retired = inventory.gpus.iter().map(|gpu| (gpu.node.node, OnceLock::new())).collect();
        Self { inventory, retired, reset }
    }

    /// A retired GPU still counts here. Otherwise its cells would silently move to the virtual GPU.
    pub fn route(&self, wanted: &TargetId, linux: Option<Linux>) -> Route {
        if let Some(reason) = self.inventory.why_no_gpu() {
            return Route::Absent(reason);
        }
        let release = &self.inventory.linux_release;
        if let Some(linux) = linux
            && !Linux::of_release(release).is_some_and(|running| running.serves(linux))
        {
            return Route::Absent(format!("this machine runs Linux {release}, not {linux}"));
        }
        let fits = |offered| super::fits(&offered, wanted);
        let fitting = self.inventory.gpus.iter().filter(|gpu| gpu.target().is_some_and(fits));
        let mut usable = Vec::new();
        let mut why_unusable = None;
        let mut why_not_allotted = None;
        for gpu in fitting {
            match self.inventory.problem_of(gpu) {
                None => usable.push(gpu.node.node),
                Some(problem) if gpu.is_allotted => why_unusable = Some(problem.to_string()),
                Some(problem) => why_not_allotted = Some(problem.summary),
            }
        }
        if !usable.is_empty() {
            return Route::Hardware(usable);
        }
        if let Some(reason) = why_unusable {
            return Route::Unusable(reason);
        }
        if let Some(reason) = why_not_allotted {
            return Route::Absent(reason);
        }
        let present = self.inventory.gpus.iter().filter_map(Gpu::target).unique().join(", ");
        Route::Absent(format!("this machine has no {wanted}, only {present}"))
    }

    /// Waits until the GPU at one of these nodes is free, and locks it.
    pub fn lock_gpu(&self, nodes: &[u32]) -> Result<GpuLock<'_>> {
        let wanted = || self.inventory.gpus.iter().filter(|gpu| nodes.contains(&gpu.node.node));
        // A retired GPU is left out, since even opening it may fail.
        let gpus: Vec<_> = wanted().filter(|gpu| self.why_retired(gpu).is_none()).collect();
        let mut locks = gpus.iter().map(|gpu| self.open_lock(gpu)).collect::<Result<Vec<_>>>()?;
        let locked_index = Cell::new(None);
        let try_each = || {
            for (index, (gpu, lock)) in gpus.iter().zip(&locks).enumerate() {
                match lock.try_lock() {
                    // Check again now, because the last holder of the lock may have retired it.
                    Ok(()) if self.why_retired(gpu).is_none() => {
                        locked_index.set(Some(index));
                        return Ok(());
                    }
                    Ok(()) => lock.unlock().map_err(TryLockError::Error)?,
                    Err(TryLockError::WouldBlock) => {}
                    Err(error) => return Err(error),
                }
            }
            let all_retired = gpus.iter().all(|gpu| self.why_retired(gpu).is_some());
            if all_retired { Ok(()) } else { Err(TryLockError::WouldBlock) }
        };
        locks::wait_for(try_each, &format!("{}, which is in use", gpus.iter().join(" or ")))?;

        let Some(index) = locked_index.get() else {
            bail!(wanted().filter_map(|gpu| self.why_retired(gpu)).join("; "));
        };
        Ok(GpuLock::new(&self.inventory, gpus[index], locks.swap_remove(index)))
    }

    pub fn wait_for_reset(&self) -> Result<()> {
        self.reset.wait(|| self.inventory.try_kfd())
    }

    pub fn retire(&self, gpu: &Gpu, reason: &str) {
        let reason = format!("{gpu} was retired: {reason}");
        progress::warn(&reason);
        self.retired[&gpu.node.node].get_or_init(|| reason);
    }

    /// The lock is on the render node itself. So everyone who can use the GPU can take it, from
    /// any store, and it needs no file that one user could keep from another.
    fn open_lock(&self, gpu: &Gpu) -> Result<File> {
        let device = self.inventory.root.join(gpu.node.render_device());
        File::open(&device).with_context(|| format!("cannot open {}", device.display()))
    }

    fn why_retired(&self, gpu: &Gpu) -> Option<&String> {
        self.retired.get(&gpu.node.node)?.get()
    }
}

#[cfg(test)]
mod tests {
    use rocmatrix::vgpu::chip::VirtualChip;
    use rocmatrix::vgpu::machine::{Card, Machine};
    use tempfile::TempDir;

    use super::*;
    use crate::device::gpu_lock::ProcessLocation;

    /// An APU at node 0, and a gfx900 at each of nodes 1 and 2.
    fn machine() -> (TempDir, Hardware) {
        let card =
            |name| Card { chip: VirtualChip::named(name).unwrap(), sram_ecc: false, unique_id: 0 };
        let machine = Machine {
            apu: Some(card("gfx902")),
            cards: vec![card("gfx900"); 2],
            ..Machine::default()
        };
        let root = tempfile::tempdir().unwrap();
        machine.files().write(root.path()).unwrap();
        let hardware = Hardware::new(GpuInventory::of(root.path().into(), None), ResetWatch::new());
        (root, hardware)
    }

    #[test]
    fn the_index_counts_the_nodes_that_are_passed() {
        let (_root, hardware) = machine();
        let gpu_lock = hardware.lock_gpu(&[2]).unwrap();
        let seen = |location| {
            let nodes = gpu_lock.access(location).unwrap().nodes;
            let names = nodes.iter().map(|(_, inside)| inside.file_name().unwrap().display());
            format!("{} of {}", gpu_lock.index(location).unwrap(), names.format(" "))
        };
        assert_eq!(seen(ProcessLocation::Container), "1 of kfd renderD128 renderD130");
        assert_eq!(
            seen(ProcessLocation::RootlessContainer),
            "2 of kfd renderD128 renderD129 renderD130"
        );
        assert_eq!(gpu_lock.index(ProcessLocation::Host).unwrap(), 2);
    }

    #[test]
    fn cells_move_from_a_retired_gpu_to_another_until_none_is_left() {
        let (root, hardware) = machine();
        for node in [1, 2] {
            let gpu_lock = hardware.lock_gpu(&[1, 2]).unwrap();
            assert_eq!(gpu_lock.gpu.node.node, node);
            hardware.retire(gpu_lock.gpu, "it hung");
            std::fs::remove_file(root.path().join(gpu_lock.gpu.node.render_device())).unwrap();
        }
        let error = hardware.lock_gpu(&[1, 2]).err().unwrap();
        assert!(error.to_string().ends_with("gfx900 at node 2 was retired: it hung"), "{error}");
    }
}
