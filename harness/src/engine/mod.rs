//! Where a process runs: on the host, or in a Docker or Podman container.
//!
//! Either way it is started by a resident agent, and sees each host path under the same name. So
//! the rest of the harness writes one command line for all engines.

mod agent;
mod container;
mod kind;
mod spec;

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use rocmatrix::amdgpu::messages::agent::{Finished, Step};

use self::agent::Agent;
pub use self::container::Client;
pub use self::kind::{Kind, Settings};
pub use self::spec::{ContainerSpec, GpuAccess, Image};
use crate::store::Store;
use crate::util::progress;

/// Beyond this, the agent that has been idle the longest is stopped.
const MAX_IDLE_CONTAINERS: usize = 16;

#[derive(Debug, Clone, clap::Args)]
#[group(id = "engine-flag")]
pub struct Flag {
    /// Where the stages run; `auto` takes a container engine that works, else the host
    #[arg(long, value_enum, default_value = "auto", env = "ROCMATRIX_ENGINE")]
    pub engine: Choice,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Choice {
    Auto,
    Docker,
    Podman,
    Host,
}

pub struct Engine {
    client: Option<Client>,
    choice: Choice,
    store: Store,
    probe: PathBuf,
    idle: Mutex<VecDeque<(ContainerSpec, Agent)>>,
}

impl Engine {
    pub fn open(choice: Choice, store: &Store, settings: Settings) -> Result<Self> {
        let connect = |kind| Client::connect(kind, settings.clone());
        let client = match choice {
            Choice::Host => None,
            Choice::Docker => Some(connect(Kind::Docker)?),
            Choice::Podman => Some(connect(Kind::Podman)?),
            Choice::Auto => {
                // Podman first, since `docker` may be a script that calls it.
                let found = connect(Kind::Podman).or_else(|_| connect(Kind::Docker)).ok();
                progress::note(match &found {
                    Some(client) => format!("Engine: {}", client.kind),
                    None => "Engine: host, since neither Podman nor Docker answers".into(),
                });
                found
            }
        };
        let probe = store.probe()?;
        Ok(Self { client, choice, store: store.clone(), probe, idle: Mutex::default() })
    }

    pub fn kind(&self) -> Kind {
        self.client.as_ref().map_or(Kind::Host, |client| client.kind)
    }

    /// The engine that a container's processes really run under.
    pub fn kind_for(&self, container: &ContainerSpec) -> Kind {
        if container.image.is_some() { self.kind() } else { Kind::Host }
    }

    /// Whether the user left the choice to us, so that the host will do where no image can be had.
    pub fn is_automatic(&self) -> bool {
        self.choice == Choice::Auto
    }

    pub fn is_rootless(&self) -> bool {
        self.client.as_ref().is_some_and(|client| client.rootless)
    }

    /// The way to images.
    pub fn client(&self) -> Result<&Client> {
        let remedy = match self.choice {
            Choice::Host => "choose another --engine than `host`",
            _ => "install Podman or Docker",
        };
        self.client.as_ref().with_context(|| format!("this needs a container engine: {remedy}"))
    }

    pub fn run(&self, container: &ContainerSpec, step: &Step) -> Result<Finished> {
        self.with_agent(container, |agent| agent.run(step))
    }

    /// The variables that a program would normally start with: the image's, or our own.
    pub fn environment(&self, container: &ContainerSpec) -> Result<BTreeMap<String, String>> {
        self.with_agent(container, |agent| Ok(agent.env.clone()))
    }

    /// An agent whose work fails is dropped, which ends whatever it was running.
    fn with_agent<T>(
        &self,
        container: &ContainerSpec,
        work: impl FnOnce(&mut Agent) -> Result<T>,
    ) -> Result<T> {
        // Mounts and devices mean nothing on the host, so any of its agents will do.
        let mut container =
            if container.image.is_some() { container.clone() } else { ContainerSpec::default() };
        // Every container has the store, so a mount inside it is no reason to start another.
        container.mounts.retain(|path| !path.starts_with(self.store.root()));
        let mut agent = match self.take_idle(&container) {
            Some(agent) => agent,
            None => self.start_agent(&container)?,
        };
        let result = work(&mut agent)?;
        drop(self.park(container, agent));
        Ok(result)
    }

    fn take_idle(&self, container: &ContainerSpec) -> Option<Agent> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let position = idle.iter().rposition(|(other, _)| other == container)?;
        idle.remove(position).map(|(_, agent)| agent)
    }

    /// Returns the agent that has to make room, to be stopped outside the lock.
    fn park(&self, container: ContainerSpec, agent: Agent) -> Option<Agent> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let same_site = idle.iter().filter(|(other, _)| *other == container).count();
        // Agents of the container in use are as many as the jobs, and are all about to be needed.
        let evicted = (idle.len() - same_site >= MAX_IDLE_CONTAINERS)
            .then(|| idle.iter().position(|(other, _)| *other != container))
            .flatten()
            .and_then(|oldest| idle.remove(oldest));
        idle.push_back((container, agent));
        evicted.map(|(_, agent)| agent)
    }

    fn start_agent(&self, container: &ContainerSpec) -> Result<Agent> {
        let Some(image) = &container.image else {
            let mut command = Command::new(&self.probe);
            command.arg("agent");
            return Agent::start(command, None).context("cannot start the agent on the host");
        };
        let container =
            self.client()?.container(container, image, self.store.root(), &self.probe)?;
        Agent::start(container.start, Some(container.remove))
            .with_context(|| format!("cannot start a container of {}", image.reference))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // All are told first, so that the containers go down together.
        let idle = self.idle.get_mut().unwrap_or_else(PoisonError::into_inner);
        idle.iter_mut().for_each(|(_, agent)| agent.dismiss());
    }
}
