//! A cell's hold on its device.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rocmatrix::amdgpu::messages::probe::Agent;
use rocmatrix::amdgpu::target::TargetId;

use super::claim::{Claim, Place};
use super::emulator::Launcher;
use super::hardware::Hardware;
use super::visible;
use crate::engine::{ContainerSpec, Engine, Kind};
use crate::results::Device;

/// A real GPU is free for other cells again when this is dropped.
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
    claim: Option<(&'a Hardware, Claim<'a>)>,
}

impl<'a> Lease<'a> {
    pub(super) fn hardware(wanted: &TargetId, hardware: &'a Hardware, claim: Claim<'a>) -> Self {
        let node = &claim.gpu.node;
        let lease = Self::new(Device::Hardware, wanted, &node.processor().unwrap_or_default());
        Self { node: Some(node.node), claim: Some((hardware, claim)), ..lease }
    }

    pub(super) fn emulator(wanted: &TargetId, launcher: Launcher) -> Self {
        let Launcher { processor, prefix, mounts } = launcher;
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
            claim: None,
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
        let Some((hardware, claim)) = &self.claim else { return Ok(env) };
        hardware.wait_out_reset()?;
        let place = match engine.kind_for(container) {
            Kind::Host => Place::Host,
            _ if engine.is_rootless() => Place::RootlessContainer,
            _ => Place::Container,
        };
        env.insert(visible::VARIABLE.into(), claim.index(place)?.to_string());
        container.gpu = (place != Place::Host).then(|| claim.access(place)).transpose()?;
        Ok(env)
    }

    /// Fails if the runtime showed some other GPU than the one that the cell is labelled with.
    /// A runtime that shows none has given a verdict, and the matrix's `env` may rename the GPU.
    pub fn check_agent(&self, agents: &[Agent], env: &BTreeMap<String, String>) -> Result<()> {
        let is_renamed = env.keys().any(|name| name.starts_with("HSA_OVERRIDE_GFX_VERSION"));
        let gpus: Vec<_> = agents.iter().filter(|agent| agent.is_gpu).collect();
        if self.device == Device::Virtual || is_renamed || gpus.is_empty() {
            return Ok(());
        }
        let meant =
            TargetId { processor: self.processor.clone(), ..self.wanted.without_wave_size() };
        let chosen = gpus.iter().find(|agent| agent.chosen);
        let is_meant = |agent: &&Agent| {
            let isa = agent.isas.first().unwrap_or(&agent.name).parse::<TargetId>();
            isa.is_ok_and(|shown| super::fits(&shown, &meant))
        };
        ensure!(chosen.is_some_and(is_meant), {
            let shown = gpus.iter().map(|it| it.isas.first().unwrap_or(&it.name)).join(", ");
            format!("the {} should be {meant}, but the runtime shows {shown}", self.device)
        });
        Ok(())
    }

    /// The amdgpu lines that the kernel has logged since the lease began.
    pub fn kernel_log(&self) -> Vec<String> {
        self.claim.as_ref().map(|(_, claim)| claim.kernel_log.new_lines()).unwrap_or_default()
    }

    pub fn is_full(&self) -> bool {
        let is_full =
            |(hardware, claim): &(&Hardware, Claim)| claim.gpu.is_full(&hardware.survey.root);
        self.claim.as_ref().is_some_and(is_full)
    }

    /// Takes the GPU out of this run. Cells that no other GPU can take become errors.
    pub fn retire(&self, reason: &str) {
        if let Some((hardware, claim)) = &self.claim {
            hardware.retire(claim.gpu, reason);
        }
    }
}
