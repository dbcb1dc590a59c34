//! The HSA runtime from `hsa_init` to `hsa_shut_down`, and the choice of a GPU.

use std::ops::Deref;
use std::path::Path;

use super::sys::{self, Functions};
use crate::amdgpu::messages::probe::{self, Event, Phase, Stop};
use crate::probe::journal::{self, Result};
use crate::probe::library::{Library, text_in};
use crate::probe::{access, heap, job};

/// With this variable an agent goes by the name of another processor.
const OVERRIDE_VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// Everything made from it borrows it, and so is released before the shutdown.
pub struct Runtime(Functions);

pub struct Gpu {
    pub agent: sys::Agent,
    /// Its position among the GPUs, which is also HIP's number for it.
    pub ordinal: usize,
    pub description: probe::Agent,
}

impl Runtime {
    pub fn open_library(path: &Path) -> Result<Library> {
        job::open_library(path, probe::Library::Hsa, "hsa_init")
    }

    pub fn start(library: Library) -> Result<Self> {
        let functions = Functions(library);
        match functions.hsa_init()? {
            sys::SUCCESS => Ok(Self(functions)),
            status => Err(access::stop_at_start(Stop::Hsa { call: "hsa_init".into(), status })),
        }
    }

    pub fn agents(&self) -> Result<Vec<sys::Agent>> {
        sys::collect(|visit, list| self.hsa_iterate_agents(visit, list))
    }

    /// Records every agent, and returns the first GPU that is this processor.
    pub fn choose_gpu(&self, processor: Option<&str>) -> Result<Gpu> {
        let agents = self.agents()?;
        let mut described =
            agents.iter().map(|&agent| self.describe(agent)).collect::<Result<Vec<_>>>()?;
        let renamed = std::env::var_os(OVERRIDE_VARIABLE).is_some();
        let chosen = choose(&described, processor.filter(|_| !renamed));
        for (index, agent) in described.iter_mut().enumerate() {
            agent.chosen = chosen == Some(index);
            journal::record(Event::Agent(agent.clone()));
        }
        let Some(index) = chosen else {
            return Err(access::stop_at_start(Stop::NoGpu(absence(&described, processor))));
        };
        let ordinal = described[..index].iter().filter(|agent| agent.is_gpu).count();
        Ok(Gpu { agent: agents[index], ordinal, description: described.swap_remove(index) })
    }

    fn describe(&self, agent: sys::Agent) -> Result<probe::Agent> {
        let device = self.get(agent, sys::AGENT_DEVICE)?;
        let mut described = probe::Agent {
            name: text_in(self.get(agent, sys::AGENT_NAME)?.as_flattened()),
            is_gpu: device == sys::DEVICE_GPU,
            isas: Vec::new(),
            full_profile: false,
            chosen: false,
        };
        // Other devices, such as an NPU, need not answer any further.
        if matches!(device, sys::DEVICE_CPU | sys::DEVICE_GPU) {
            described.full_profile = self.get(agent, sys::AGENT_PROFILE)? == sys::PROFILE_FULL;
        }
        if described.is_gpu {
            for isa in sys::collect(|visit, list| self.hsa_agent_iterate_isas(agent, visit, list))?
            {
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
        journal::phase(Phase::Shutdown);
        heap::stop_freeing();
        // SAFETY: whatever used the runtime borrowed it, and so is gone.
        let _ = unsafe { self.hsa_shut_down() };
    }
}

fn choose(agents: &[probe::Agent], processor: Option<&str>) -> Option<usize> {
    agents.iter().position(|agent| agent.is_gpu && processor.is_none_or(|name| agent.name == name))
}

fn absence(agents: &[probe::Agent], processor: Option<&str>) -> String {
    let gpus: Vec<&str> =
        agents.iter().filter(|agent| agent.is_gpu).map(|agent| agent.name.as_str()).collect();
    match processor {
        Some(processor) if !gpus.is_empty() => {
            format!("the runtime started but shows no {processor} GPU, only {}", gpus.join(", "))
        }
        _ => "the runtime started but shows no GPU".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agents(names: &[&str]) -> Vec<probe::Agent> {
        let agent = |name: &&str| probe::Agent {
            name: name.to_string(),
            is_gpu: name.starts_with("gfx"),
            isas: Vec::new(),
            full_profile: false,
            chosen: false,
        };
        names.iter().map(agent).collect()
    }

    #[test]
    fn the_gpu_is_chosen_by_its_processor() {
        let agents = agents(&["Ryzen", "gfx902", "gfx803"]);
        assert_eq!(choose(&agents, Some("gfx803")), Some(2));
        assert_eq!(choose(&agents, None), Some(1));
        assert_eq!(choose(&agents, Some("gfx90a")), None);
        assert!(absence(&agents, Some("gfx90a")).ends_with("no gfx90a GPU, only gfx902, gfx803"));
    }
}
