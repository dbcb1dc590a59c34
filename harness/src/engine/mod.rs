//! Where a process runs: on the host, or in a container of Docker, Podman or Apptainer.
//!
//! Either way it is started by a resident agent, and sees each host path under the same name. So
//! the rest of the harness writes one command line for all engines.

mod agent;
mod apptainer;
mod container;
mod foreground;
mod spec;

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use rocmatrix::amdgpu::messages::agent::{ProcessOutput, ProcessSpec};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use self::agent::AgentProcess;
pub use self::apptainer::{Apptainer, is_local_image};
pub use self::container::ContainerClient;
pub use self::spec::{ContainerSpec, GpuAccess, Image};
use crate::store::Store;
use crate::util::progress;

/// Beyond this, the agent that has been idle the longest is stopped.
const MAX_IDLE_CONTAINERS: usize = 16;

#[derive(Debug, Clone, clap::Args)]
#[group(id = "engine-flag")]
pub struct EngineFlag {
    /// Where the stages run; `auto` takes Podman or Docker if one works, else the host
    #[arg(long, value_enum, default_value = "auto", env = "ROCMATRIX_ENGINE")]
    pub engine: EngineChoice,
}

/// The value of `--engine`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum EngineChoice {
    Auto,
    Docker,
    Podman,
    Apptainer,
    Host,
}

/// The engine that is in use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EngineKind {
    Host,
    Docker,
    Podman,
    Apptainer,
}

impl EngineKind {
    /// In the order that `--engine auto` tries them. Podman is first, since `docker` may be a
    /// script that calls it. Apptainer is used only when it is asked for.
    pub const CONTAINER_ENGINES: [Self; 2] = [Self::Podman, Self::Docker];
}

/// Extra arguments for the engine, from `[settings]`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EngineSettings {
    pub run_args: Vec<String>,
    pub build_args: Vec<String>,
}

/// Runs steps on the host or in containers, through a pool of agents.
pub struct Engine {
    /// `None` unless the engine is Docker or Podman.
    client: Option<ContainerClient>,
    apptainer: Option<Apptainer>,
    choice: EngineChoice,
    store: Store,
    probe: PathBuf,
    /// The agent that has been idle the longest comes first.
    idle: Mutex<VecDeque<IdleAgent>>,
}

/// How to start a container whose first process is the probe, and what to clean up after it.
struct ContainerCommands {
    /// The probe's arguments are still to be added.
    start: Command,
    /// Removes the container if it does not end by itself.
    remove: Option<Command>,
    /// A folder that the container uses.
    work_dir: Option<TempDir>,
}

struct IdleAgent {
    container: ContainerSpec,
    agent: AgentProcess,
}

impl Engine {
    /// `dir` is the matrix's folder. `gpu_needs_group` says whether a cell will run on a GPU that
    /// the user may open only through a group.
    pub fn open(
        choice: EngineChoice,
        store: &Store,
        settings: EngineSettings,
        dir: &Path,
        gpu_needs_group: impl Fn() -> bool,
    ) -> Result<Self> {
        let connect = |kind| ContainerClient::connect(kind, settings.clone());
        let client = match choice {
            EngineChoice::Host | EngineChoice::Apptainer => None,
            EngineChoice::Docker => Some(connect(EngineKind::Docker)?),
            EngineChoice::Podman => Some(connect(EngineKind::Podman)?),
            EngineChoice::Auto => first_that_serves(&settings, gpu_needs_group),
        };
        let apptainer = match choice {
            EngineChoice::Apptainer => Some(Apptainer::connect(settings, dir)?),
            _ => None,
        };
        let probe = store.probe()?;
        Ok(Self { client, apptainer, choice, store: store.clone(), probe, idle: Mutex::default() })
    }

    pub fn kind(&self) -> EngineKind {
        match (&self.client, &self.apptainer) {
            (Some(client), _) => client.kind,
            (None, Some(_)) => EngineKind::Apptainer,
            (None, None) => EngineKind::Host,
        }
    }

    /// The engine that a container's processes really run under.
    pub fn kind_for(&self, container: &ContainerSpec) -> EngineKind {
        if container.image.is_some() { self.kind() } else { EngineKind::Host }
    }

    /// Whether `--engine` is `auto`. The host may then stand in for an image that cannot be had.
    pub fn is_automatic(&self) -> bool {
        self.choice == EngineChoice::Auto
    }

    pub fn is_rootless(&self) -> bool {
        self.client.as_ref().is_some_and(|client| client.rootless)
    }

    /// Whether a container's device cgroup hides the GPUs that it was not given.
    pub fn hides_other_gpus(&self) -> bool {
        self.client.as_ref().is_some_and(|client| !client.rootless)
    }

    pub fn apptainer(&self) -> Option<&Apptainer> {
        self.apptainer.as_ref()
    }

    /// The Docker or Podman client. Under the host engine this fails, and says what to do.
    pub fn client(&self) -> Result<&ContainerClient> {
        let remedy = match self.choice {
            EngineChoice::Host => "choose another --engine than `host`",
            _ => "install Podman or Docker, or use --engine apptainer",
        };
        self.client.as_ref().with_context(|| format!("this needs a container engine: {remedy}"))
    }

    pub fn run(&self, container: &ContainerSpec, step: &ProcessSpec) -> Result<ProcessOutput> {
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
        work: impl FnOnce(&mut AgentProcess) -> Result<T>,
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
        let evicted = self.return_to_pool(container, agent);
        // Dropping an agent waits for it to stop, so this must happen outside the pool's lock.
        drop(evicted);
        Ok(result)
    }

    fn take_idle(&self, container: &ContainerSpec) -> Option<AgentProcess> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let position = idle.iter().rposition(|entry| entry.container == *container)?;
        idle.remove(position).map(|entry| entry.agent)
    }

    /// If the pool is full, this takes out the agent that has been idle the longest, and returns it.
    fn return_to_pool(&self, container: ContainerSpec, agent: AgentProcess) -> Option<IdleAgent> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        // Agents with this same spec do not count. There is one for each job, and all are about to
        // be needed again.
        let has_other_spec = |entry: &IdleAgent| entry.container != container;
        let mut evicted = None;
        if idle.iter().filter(|entry| has_other_spec(entry)).count() >= MAX_IDLE_CONTAINERS
            && let Some(oldest) = idle.iter().position(has_other_spec)
        {
            evicted = idle.remove(oldest);
        }
        idle.push_back(IdleAgent { container, agent });
        evicted
    }

    fn stop_idle_agents(&self) {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        // Tell all agents before waiting for any, so that their containers stop at the same time.
        for entry in idle.iter_mut() {
            entry.agent.request_stop();
        }
        idle.clear();
    }

    fn start_agent(&self, container: &ContainerSpec) -> Result<AgentProcess> {
        let Some(image) = &container.image else {
            let mut command = Command::new(&self.probe);
            command.arg("agent");
            return AgentProcess::start(command, None)
                .context("cannot start the agent on the host");
        };
        self.start_container(container, image)
            .with_context(|| format!("cannot start a container of {}", image.reference))
    }

    fn start_container(&self, container: &ContainerSpec, image: &Image) -> Result<AgentProcess> {
        let ContainerCommands { mut start, remove, work_dir } =
            self.container_commands(container, image, false)?;
        start.arg("agent");
        let mut agent = AgentProcess::start(start, remove)?;
        agent.work_dir = work_dir;
        Ok(agent)
    }

    fn container_commands(
        &self,
        container: &ContainerSpec,
        image: &Image,
        has_terminal: bool,
    ) -> Result<ContainerCommands> {
        let (store, probe) = (self.store.root(), &self.probe);
        let Some(apptainer) = &self.apptainer else {
            return self.client()?.container_commands(container, image, store, probe, has_terminal);
        };
        let work_dir = self.store.scratch()?;
        let start = apptainer.container_command(
            container,
            image,
            store,
            probe,
            work_dir.path(),
            has_terminal,
        )?;
        Ok(ContainerCommands { start, remove: None, work_dir: Some(work_dir) })
    }
}

/// The engine of `--engine auto`, or `None` for the host.
fn first_that_serves(
    settings: &EngineSettings,
    gpu_needs_group: impl Fn() -> bool,
) -> Option<ContainerClient> {
    let mut reason = "neither Podman nor Docker answers".to_owned();
    for kind in EngineKind::CONTAINER_ENGINES {
        let Ok(client) = ContainerClient::connect(kind, settings.clone()) else { continue };
        if client.drops_groups() && gpu_needs_group() {
            reason = format!("rootless {kind} drops the group through which you may use the GPU");
        } else {
            progress::note(format_args!("Engine: {kind}"));
            return Some(client);
        }
    }
    progress::note(format_args!("Engine: host, since {reason}"));
    None
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stop_idle_agents();
    }
}
