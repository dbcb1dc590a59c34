//! The device that one cell runs on, for as long as the cell needs it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;
use rocmatrix::amdgpu::messages::probe::ProbedAgent;
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::vgpu::topology;

use super::emulator::EmulatorCommand;
use super::gpu_lock::{GpuLock, ProcessLocation};
use super::hardware::Hardware;
use super::visible_devices;
use crate::engine::{ContainerSpec, Engine, EngineKind};
use crate::results::Device;

/// A cell's use of a device. Dropping it frees a real GPU for other cells.
pub struct Lease<'a> {
    pub device: Device,
    /// The GPU's node in the topology, on hardware.
    pub node: Option<u32>,
    /// What to put before the command, for an emulator.
    pub prefix: Vec<String>,
    /// The chip itself, which for a generic target is one of its members.
    processor: String,
    wanted: TargetId,
    env: BTreeMap<String, String>,
    mounts: BTreeSet<PathBuf>,
    gpu_lock: Option<(&'a Hardware, GpuLock<'a>)>,
}

impl<'a> Lease<'a> {
    pub(super) fn hardware(
        wanted: &TargetId,
        hardware: &'a Hardware,
        gpu_lock: GpuLock<'a>,
    ) -> Self {
        let node = &gpu_lock.gpu.node;
        let lease = Self::new(Device::Hardware, wanted, &node.processor().unwrap_or_default());
        Self { node: Some(node.node), gpu_lock: Some((hardware, gpu_lock)), ..lease }
    }

    pub(super) fn emulator(wanted: &TargetId, command: EmulatorCommand) -> Self {
        let EmulatorCommand { processor, prefix, mounts } = command;
        Self { prefix, mounts, ..Self::new(Device::Emulator, wanted, &processor) }
    }

    pub(super) fn virtual_gpu(
        wanted: &TargetId,
        processor: &str,
        env: BTreeMap<String, String>,
    ) -> Self {
        Self { env, ..Self::new(Device::Virtual, wanted, processor) }
    }

    fn new(device: Device, wanted: &TargetId, processor: &str) -> Self {
        let xnack = wanted.xnack.map(|on| ("HSA_XNACK".into(), u8::from(on).to_string()));
        Self {
            device,
            processor: processor.to_owned(),
            node: None,
            prefix: Vec::new(),
            wanted: wanted.clone(),
            env: xnack.into_iter().collect(),
            mounts: BTreeSet::new(),
            gpu_lock: None,
        }
    }

    /// Gives the container the device, and returns the variables that make the runtime there use it.
    pub fn attach(
        &self,
        engine: &Engine,
        container: &mut ContainerSpec,
    ) -> Result<BTreeMap<String, String>> {
        let mut env = self.env.clone();
        container.mounts.extend(self.mounts.iter().cloned());
        let Some((hardware, gpu_lock)) = &self.gpu_lock else { return Ok(env) };
        hardware.wait_for_reset()?;
        let location = match engine.kind_for(container) {
            EngineKind::Host => ProcessLocation::Host,
            _ if engine.hides_other_gpus() => ProcessLocation::Container,
            _ => ProcessLocation::RootlessContainer,
        };
        env.insert(visible_devices::VARIABLE.into(), gpu_lock.index(location)?.to_string());
        container.gpu = match location {
            ProcessLocation::Host => None,
            ProcessLocation::Container | ProcessLocation::RootlessContainer => {
                Some(gpu_lock.access(location)?)
            }
        };
        Ok(env)
    }

    /// The real driver's device file, as a process in an attached container sees it.
    pub fn driver_device(&self, container: &ContainerSpec) -> Option<PathBuf> {
        let (hardware, _) = self.gpu_lock.as_ref()?;
        let root = if container.gpu.is_some() { Path::new("/") } else { &hardware.inventory.root };
        Some(root.join(topology::KFD_DEVICE))
    }

    /// Fails if the runtime showed some other GPU than the one that the cell is labelled with.
    /// A runtime that shows no GPU passes here, because that is a verdict on the runtime. So does
    /// one whose GPU the matrix's `env` renames.
    pub fn check_agent(
        &self,
        agents: &[ProbedAgent],
        env: &BTreeMap<String, String>,
    ) -> Result<()> {
        let is_renamed = env.keys().any(|name| name.starts_with("HSA_OVERRIDE_GFX_VERSION"));
        let gpus: Vec<_> = agents.iter().filter(|agent| agent.is_gpu).collect();
        if self.device == Device::Virtual || is_renamed || gpus.is_empty() {
            return Ok(());
        }
        let expected =
            TargetId { processor: self.processor.clone(), ..self.wanted.without_wave_size() };
        let chosen = gpus.iter().find(|agent| agent.chosen);
        let is_expected = |agent: &&ProbedAgent| {
            let isa = isa_name(agent).parse::<TargetId>();
            isa.is_ok_and(|shown| super::fits(&shown, &expected))
        };
        if chosen.is_some_and(is_expected) {
            return Ok(());
        }
        let shown = gpus.iter().map(|agent| isa_name(agent)).join(", ");
        bail!("the {} should be {expected}, but the runtime shows {shown}", self.device)
    }

    /// The amdgpu lines that the kernel has logged since the lease began.
    pub fn kernel_log(&self) -> Vec<String> {
        self.gpu_lock
            .as_ref()
            .map(|(_, gpu_lock)| gpu_lock.kernel_log.new_lines())
            .unwrap_or_default()
    }

    /// Whether the video memory of a real GPU is nearly full.
    pub fn is_full(&self) -> bool {
        let is_full = |(hardware, gpu_lock): &(&Hardware, GpuLock)| {
            gpu_lock.gpu.is_full(&hardware.inventory.root)
        };
        self.gpu_lock.as_ref().is_some_and(is_full)
    }

    /// Whether a device cgroup hides a link from a real GPU's topology.
    pub fn has_hidden_peer_link(&self) -> bool {
        let root = self.gpu_lock.as_ref().map(|(hardware, _)| &hardware.inventory.root);
        root.is_some_and(|root| topology::has_hidden_peer_link(root))
    }

    /// Takes the GPU out of this run. Cells that no other GPU can take become errors.
    pub fn retire(&self, reason: &str) {
        if let Some((hardware, gpu_lock)) = &self.gpu_lock {
            hardware.retire(gpu_lock.gpu, reason);
        }
    }
}

fn isa_name(agent: &ProbedAgent) -> &str {
    agent.isas.first().unwrap_or(&agent.name)
}
