//! The machine's GPUs during a run: which fit a cell, whose turn it is, and which are retired.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use rocmatrix::amdgpu::target::TargetId;

use super::Route;
use super::claim::Claim;
use super::reset::ResetWatch;
use super::survey::{Gpu, Survey};
use crate::util::{locks, progress};

pub struct Hardware {
    pub survey: Survey,
    /// Why a GPU is no longer trusted, by node.
    retired: BTreeMap<u32, OnceLock<String>>,
    reset: ResetWatch,
}

impl Hardware {
    pub fn new(survey: Survey, reset: ResetWatch) -> Self {
        let retired = survey.gpus.iter().map(|gpu| (gpu.node.node, OnceLock::new())).collect();
        Self { survey, retired, reset }
    }

    /// Retiring a GPU does not change this, so that its cells cannot move to the virtual GPU.
    pub fn route(&self, wanted: &TargetId) -> Route {
        if let Some(reason) = self.survey.why_no_gpu() {
            return Route::Absent(reason);
        }
        let fits = |offered| super::fits(&offered, wanted);
        let fitting = self.survey.gpus.iter().filter(|gpu| gpu.target().is_some_and(fits));
        let (mut usable, mut unusable, mut withheld) = (Vec::new(), None, None);
        for gpu in fitting {
            match self.survey.problem_of(gpu) {
                None => usable.push(gpu.node.node),
                Some(problem) if gpu.is_allotted => unusable = Some(problem.to_string()),
                Some(problem) => withheld = Some(problem.summary),
            }
        }
        if !usable.is_empty() {
            return Route::Hardware(usable);
        }
        let absent = || {
            let present = self.survey.gpus.iter().filter_map(Gpu::target).unique().join(", ");
            format!("this machine has no {wanted}, only {present}")
        };
        unusable.map_or_else(|| Route::Absent(withheld.unwrap_or_else(absent)), Route::Unusable)
    }

    /// Waits for the first of the nodes to be free.
    pub fn claim(&self, nodes: &[u32]) -> Result<Claim<'_>> {
        let wanted = || self.survey.gpus.iter().filter(|gpu| nodes.contains(&gpu.node.node));
        // A retired GPU may be too sick even to be opened.
        let gpus: Vec<_> = wanted().filter(|gpu| self.retirement(gpu).is_none()).collect();
        let locks = gpus.iter().map(|gpu| self.open_lock(gpu)).collect::<Result<Vec<_>>>()?;
        let won = Cell::new(None);
        let try_each = || {
            for (index, (gpu, lock)) in gpus.iter().zip(&locks).enumerate() {
                match lock.try_lock() {
                    // Asked with the lock in hand, because its last holder may have retired it.
                    Ok(()) if self.retirement(gpu).is_none() => {
                        won.set(Some(index));
                        return Ok(());
                    }
                    Ok(()) => lock.unlock().map_err(TryLockError::Error)?,
                    Err(TryLockError::WouldBlock) => {}
                    Err(error) => return Err(error),
                }
            }
            let is_hopeless = gpus.iter().all(|gpu| self.retirement(gpu).is_some());
            if is_hopeless { Ok(()) } else { Err(TryLockError::WouldBlock) }
        };
        locks::wait_for(try_each, &format!("{}, which is in use", gpus.iter().join(" or ")))?;

        let Some((gpu, lock)) = won.get().and_then(|index| gpus.iter().zip(locks).nth(index))
        else {
            bail!(wanted().filter_map(|gpu| self.retirement(gpu)).join("; "));
        };
        Ok(Claim::new(&self.survey, gpu, lock))
    }

    pub fn wait_out_reset(&self) -> Result<()> {
        self.reset.wait(|| self.survey.try_kfd())
    }

    pub fn retire(&self, gpu: &Gpu, reason: &str) {
        let reason = format!("{gpu} was retired: {reason}");
        progress::warn(&reason);
        self.retired[&gpu.node.node].get_or_init(|| reason);
    }

    /// The lock is on the render node itself. So everyone who can use the GPU can take it, from
    /// any store, and it needs no file that one user could keep from another.
    fn open_lock(&self, gpu: &Gpu) -> Result<File> {
        let device = self.survey.root.join(gpu.node.render_device());
        File::open(&device).with_context(|| format!("cannot open {}", device.display()))
    }

    fn retirement(&self, gpu: &Gpu) -> Option<&String> {
        self.retired.get(&gpu.node.node)?.get()
    }
}

#[cfg(test)]
mod tests {
    use rocmatrix::vgpu::chip::VirtualChip;
    use rocmatrix::vgpu::machine::{Card, Machine};
    use tempfile::TempDir;

    use super::*;
    use crate::device::claim::Place;

    /// An APU at node 0, and a gfx900 at each of nodes 1 and 2.
    fn machine() -> (TempDir, Hardware) {
        let card =
            |name| Card { chip: VirtualChip::named(name).unwrap(), sram_ecc: false, unique_id: 0 };
        let machine =
            Machine { apu: Some(card("gfx902")), cards: vec![card("gfx900"); 2], xnack: false };
        let root = tempfile::tempdir().unwrap();
        machine.files().write(root.path()).unwrap();
        let hardware = Hardware::new(Survey::of(root.path().into(), None), ResetWatch::new());
        (root, hardware)
    }

    #[test]
    fn the_index_counts_the_nodes_that_are_passed() {
        let (_root, hardware) = machine();
        let claim = hardware.claim(&[2]).unwrap();
        let seen = |place| {
            let nodes = claim.access(place).unwrap().nodes;
            let names = nodes.iter().map(|(_, inside)| inside.file_name().unwrap().display());
            format!("{} of {}", claim.index(place).unwrap(), names.format(" "))
        };
        assert_eq!(seen(Place::Container), "1 of kfd renderD128 renderD130");
        assert_eq!(seen(Place::RootlessContainer), "2 of kfd renderD128 renderD129 renderD130");
        assert_eq!(claim.index(Place::Host).unwrap(), 2);
    }

    #[test]
    fn cells_move_to_a_retired_gpus_twin_until_none_is_left() {
        let (root, hardware) = machine();
        for node in [1, 2] {
            let claim = hardware.claim(&[1, 2]).unwrap();
            assert_eq!(claim.gpu.node.node, node);
            hardware.retire(claim.gpu, "it hung");
            std::fs::remove_file(root.path().join(claim.gpu.node.render_device())).unwrap();
        }
        let error = hardware.claim(&[1, 2]).err().unwrap();
        assert!(error.to_string().ends_with("gfx900 at node 2 was retired: it hung"), "{error}");
    }
}
