//! What this machine can run, and what stands in the way: the findings of `rocmatrix doctor`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::DecimalBytes;
use rocmatrix::vgpu::chip::VirtualChip;
use serde::Serialize;
use xshell::{Shell, cmd};

use super::groups::needs_a_group;
use super::inventory::{GpuInventory, MachineProblem};
use super::kernel_log::KernelLog;
use super::virtual_gpu;
use crate::engine::{Apptainer, ContainerClient, EngineKind, EngineSettings};
use crate::results;
use crate::store::Store;

/// Below this, a few releases of LLVM fill the disk.
const MIN_FREE_BYTES: u64 = 10_000_000_000;

/// What `doctor` prints. The fields are those of its JSON.
#[derive(Serialize)]
pub struct DoctorReport {
    #[serde(flatten)]
    pub host: results::Host,
    /// The nodes of the GPUs that cells can run on.
    pub usable_nodes: Vec<u32>,
    pub kernel_log_readable: bool,
    pub virtual_chips: Vec<&'static str>,
    pub engines: Vec<EngineState>,
    pub slurm: bool,
    /// `None` if the store cannot be used.
    pub store: Option<StoreState>,
    pub problems: Vec<MachineProblem>,
}

#[derive(Serialize)]
pub struct EngineState {
    pub name: EngineKind,
    pub installed: bool,
    pub works: bool,
    pub rootless: bool,
}

#[derive(Serialize)]
pub struct StoreState {
    pub path: PathBuf,
    pub free_bytes: u64,
}

impl DoctorReport {
    pub fn collect() -> Self {
        let inventory = GpuInventory::detect();
        let usable: Vec<_> =
            inventory.gpus.iter().filter(|gpu| inventory.problem_of(gpu).is_none()).collect();
        let mut report = Self {
            host: inventory.record(),
            usable_nodes: usable.iter().map(|gpu| gpu.node.node).collect(),
            kernel_log_readable: KernelLog::follow(&inventory.root).is_readable(),
            virtual_chips: VirtualChip::all().map(|chip| chip.processor).collect(),
            engines: Vec::new(),
            slurm: which::which("sbatch").is_ok(),
            store: None,
            problems: inventory.problems(),
        };
        if !usable.is_empty() && !report.kernel_log_readable {
            report.add_problem(
                "the kernel log cannot be read, so a crash on a GPU is recorded without it",
                "run `sudo sysctl kernel.dmesg_restrict=0`",
            );
        }
        report.check_engines(needs_a_group(&inventory, &usable));
        if let Err(error) = report.check_store() {
            let remedy = "set ROCMATRIX_HOME to a folder where you may write and run programs";
            report.add_problem(format!("{error:#}"), remedy);
        }
        report
    }

    fn check_engines(&mut self, gpus_need_a_group: bool) {
        for name in EngineKind::CONTAINER_ENGINES {
            let installed = which::which(name.to_string()).is_ok();
            let mut client = None;
            if installed {
                match ContainerClient::connect(name, EngineSettings::default()) {
                    Ok(connected) => client = Some(connected),
                    Err(error) => self.add_problem(format!("{error:#}"), engine_remedy(name)),
                }
            }
            let rootless = client.as_ref().is_some_and(|client| client.rootless);
            if gpus_need_a_group && client.as_ref().is_some_and(ContainerClient::drops_groups) {
                self.add_problem(
                    format!("rootless {name} drops the group through which you may use the GPU"),
                    "use Podman with crun, or `--engine host`",
                );
            }
            self.engines.push(EngineState { name, installed, works: client.is_some(), rootless });
        }
        self.check_apptainer();
        if self.engines.iter().all(|engine| !engine.installed) {
            self.add_problem(
                "there is no container engine, so only conda and `path` releases can run",
                "install Podman, Docker or Apptainer",
            );
        }
    }

    fn check_apptainer(&mut self) {
        let name = EngineKind::Apptainer;
        let installed = which::which(name.to_string()).is_ok();
        let connect = || Apptainer::connect(EngineSettings::default(), Path::new("."));
        let error = installed.then(connect).and_then(Result::err);
        if let Some(error) = &error {
            self.add_problem(format!("{error:#}"), "see what `apptainer version` says");
        }
        let works = installed && error.is_none();
        let rootless = works && !rustix::process::geteuid().is_root();
        self.engines.push(EngineState { name, installed, works, rootless });
    }

    fn check_store(&mut self) -> Result<()> {
        let store = Store::open()?;
        // Starting the probe at all shows that the store is not mounted `noexec`.
        let shell = Shell::new()?;
        let probe = store.probe()?;
        cmd!(shell, "{probe} agent").stdin("").quiet().output()?;
        virtual_gpu::preload_env(&store.vgpu()?)?;

        let disk = rustix::fs::statvfs(store.root())?;
        let free_bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
        if free_bytes < MIN_FREE_BYTES {
            self.add_problem(
                format!("the store's disk has only {} free", DecimalBytes(free_bytes)),
                "see `rocmatrix cache`, or set ROCMATRIX_HOME to a folder on a larger disk",
            );
        }
        self.store = Some(StoreState { path: store.root().to_owned(), free_bytes });
        Ok(())
    }

    fn add_problem(&mut self, summary: impl Into<String>, remedy: impl Into<String>) {
        self.problems.push(MachineProblem::new(summary, remedy));
    }
}

fn engine_remedy(engine: EngineKind) -> &'static str {
    match engine {
        EngineKind::Docker => {
            "start its daemon and join the `docker` group, or use another `--engine`"
        }
        _ => {
            "see what `podman info` says; rootless use needs a range in /etc/subuid and /etc/subgid"
        }
    }
}
