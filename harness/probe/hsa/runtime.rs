//! The HSA runtime from `hsa_init` to `hsa_shut_down`, and the choice of a GPU.

use std::ops::Deref;
use std::path::Path;

use super::sys::{self, Functions};
use crate::amdgpu::messages::probe::{self, Phase, ProbeEvent, StopReason};
use crate::probe::event_log::{self, Result};
use crate::probe::library::{Library, text_in};
use crate::probe::{heap, job, start_failure};

/// A started runtime. Everything made from it borrows it, and so is released before the shutdown.
pub struct Runtime(Functions);

pub struct Gpu {
    pub agent: sys::Agent,
    pub description: probe::ProbedAgent,
}

impl Runtime {
    pub fn open_library(path: &Path) -> Result<Library> {
        job::open_library(path, probe::Library::Hsa, "hsa_init")
    }

    pub fn start(library: Library) -> Result<Self> {
        let functions = Functions(library);
        match functions.hsa_init()? {
            sys::SUCCESS => Ok(Self(functions)),
            status => {
                let stop = StopReason::Hsa { call: "hsa_init".into(), status };
                Err(start_failure::record(stop, || true))
            }
        }
    }

    /// This never shuts the runtime down, so it is only for a process that is about to end.
    pub fn refuses_to_start(library: Library) -> bool {
        Functions(library).hsa_init().is_ok_and(|status| status != sys::SUCCESS)
    }

    pub fn agents(&self) -> Result<Vec<sys::Agent>> {
        sys::collect(|visit, list| self.hsa_iterate_agents(visit, list))
    }

    /// Records every agent, and returns the first GPU. The harness shows the runtime only one.
    pub fn choose_gpu(&self) -> Result<Gpu> {
        let agents = self.agents()?;
        let mut described =
            agents.iter().map(|&agent| self.describe(agent)).collect::<Result<Vec<_>>>()?;
        let chosen = described.iter().position(|agent| agent.is_gpu);
        for (index, agent) in described.iter_mut().enumerate() {
            agent.chosen = chosen == Some(index);
            event_log::record(ProbeEvent::Agent(agent.clone()));
        }
        let Some(index) = chosen else {
            let stop = StopReason::NoGpu("the runtime started but shows no GPU".into());
            return Err(start_failure::record(stop, || false));
        };
        Ok(Gpu { agent: agents[index], description: described.swap_remove(index) })
    }

    fn describe(&self, agent: sys::Agent) -> Result<probe::ProbedAgent> {
        let device = self.get(agent, sys::AGENT_DEVICE)?;
        let mut described = probe::ProbedAgent {
            name: text_in(self.get(agent, sys::AGENT_NAME)?.as_flattened()),
            node: 0,
            is_gpu: device == sys::DEVICE_GPU,
            isas: Vec::new(),
            full_profile: false,
            chosen: false,
        };
        // Other devices, such as an NPU, need not answer any further.
        if matches!(device, sys::DEVICE_CPU | sys::DEVICE_GPU) {
            described.node = self.get(agent, sys::AGENT_NODE)?;
            described.full_profile = self.get(agent, sys::AGENT_PROFILE)? == sys::PROFILE_FULL;
        }
        if described.is_gpu {
            let isas = sys::collect(|visit, list| self.hsa_agent_iterate_isas(agent, visit, list))?;
            for isa in isas {
                described.isas.push(self.name(isa, sys::ISA_NAME)?);
            }
        }
        Ok(described)
    }
}

impl Deref for Runtime {
    type Target = Functions;

    fn deref(&self) -> &Functions {
        &self.0
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        event_log::phase(Phase::Shutdown);
        heap::stop_freeing();
        // SAFETY: whatever used the runtime borrowed it, and so is gone.
        let _ = unsafe { self.hsa_shut_down() };
    }
}
