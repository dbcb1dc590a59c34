//! What this machine can run, and what stands in the way: the findings of `rocmatrix doctor`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::DecimalBytes;
use rocmatrix::vgpu::chip::VirtualChip;
use rocmatrix::vgpu::topology::KFD_DEVICE;
use serde::Serialize;
use xshell::{Shell, cmd};

use super::kernel_log::KernelLog;
use super::search_path::find_program;
use super::survey::{Gpu, Problem, Survey};
use super::virtual_gpu;
use crate::engine::{Client, Kind, Settings};
use crate::results;
use crate::store::Store;

/// Below this, a few releases of LLVM fill the disk.
const COMFORTABLE_DISK: u64 = 10_000_000_000;
const ANYONE_MAY_USE: u32 = 0o006;

#[derive(Serialize)]
pub struct Checkup {
    #[serde(flatten)]
    pub host: results::Host,
    /// The nodes of the GPUs that cells can run on.
    pub usable_nodes: Vec<u32>,
    pub kernel_log_readable: bool,
    pub virtual_chips: Vec<&'static str>,
    pub engines: Vec<EngineState>,
    pub slurm: bool,
    /// Null if it cannot be used.
    pub store: Option<StoreState>,
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct EngineState {
    pub name: Kind,
    pub installed: bool,
    pub works: bool,
    pub rootless: bool,
}

#[derive(Serialize)]
pub struct StoreState {
    pub path: PathBuf,
    pub free_bytes: u64,
}

impl Checkup {
    pub fn perform() -> Self {
        let survey = Survey::take();
        let usable: Vec<_> =
            survey.gpus.iter().filter(|it| survey.problem_of(it).is_none()).collect();
        let mut checkup = Self {
            host: survey.record(),
            usable_nodes: usable.iter().map(|gpu| gpu.node.node).collect(),
            kernel_log_readable: KernelLog::follow(&survey.root).is_readable(),
            virtual_chips: VirtualChip::all().map(|chip| chip.processor).collect(),
            engines: Vec::new(),
            slurm: find_program("sbatch").is_some(),
            store: None,
            problems: survey.problems(),
        };
        if !usable.is_empty() && !checkup.kernel_log_readable {
            checkup.problem(
                "the kernel log cannot be read, so a crash on a GPU is recorded without it",
                "run `sudo sysctl kernel.dmesg_restrict=0`",
            );
        }
        checkup.check_engines(needs_a_group(&survey, &usable));
        if let Err(error) = checkup.check_store() {
            let remedy = "set ROCMATRIX_HOME to a folder where you may write and run programs";
            checkup.problem(format!("{error:#}"), remedy);
        }
        checkup
    }

    fn check_engines(&mut self, gpus_need_a_group: bool) {
        for name in [Kind::Podman, Kind::Docker] {
            let installed = find_program(&name.to_string()).is_some();
            let client = match installed.then(|| Client::connect(name, Settings::default())) {
                Some(Ok(client)) => Some(client),
                Some(Err(error)) => {
                    self.problem(format!("{error:#}"), engine_remedy(name));
                    None
                }
                None => None,
            };
            let rootless = client.as_ref().is_some_and(|client| client.rootless);
            if gpus_need_a_group && rootless && client.as_ref().is_some_and(|it| !it.keeps_groups) {
                self.problem(
                    format!("rootless {name} drops the group through which you may use the GPU"),
                    "use Podman with crun, or `--engine host`",
                );
            }
            self.engines.push(EngineState { name, installed, works: client.is_some(), rootless });
        }
        if self.engines.iter().all(|engine| !engine.installed) {
            self.problem(
                "there is no container engine, so only conda and `path` releases can run",
                "install Podman or Docker",
            );
        }
    }

    fn check_store(&mut self) -> Result<()> {
        let store = Store::open()?;
        // Starting the probe at all shows that the store is not mounted `noexec`.
        let (shell, probe) = (Shell::new()?, store.probe()?);
        cmd!(shell, "{probe} agent").stdin("").quiet().output()?;
        virtual_gpu::preloading(&store.vgpu()?)?;

        let disk = rustix::fs::statvfs(store.root())?;
        let free_bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
        if free_bytes < COMFORTABLE_DISK {
            self.problem(
                format!("the store's disk has only {} free", DecimalBytes(free_bytes)),
                "see `rocmatrix cache`, or set ROCMATRIX_HOME to a folder on a larger disk",
            );
        }
        self.store = Some(StoreState { path: store.root().to_owned(), free_bytes });
        Ok(())
    }

    fn problem(&mut self, summary: impl Into<String>, remedy: impl Into<String>) {
        self.problems.push(Problem::new(summary, remedy));
    }
}

fn engine_remedy(engine: Kind) -> &'static str {
    match engine {
        Kind::Docker => "start its daemon and join the `docker` group, or use another `--engine`",
        _ => {
            "see what `podman info` says; rootless use needs a range in /etc/subuid and /etc/subgid"
        }
    }
}

/// Whether a device of these GPUs is neither the user's own nor open to all.
fn needs_a_group(survey: &Survey, gpus: &[&Gpu]) -> bool {
    let user = rustix::process::geteuid().as_raw();
    let devices = gpus.iter().flat_map(|gpu| [gpu.node.render_device(), KFD_DEVICE.into()]);
    devices
        .filter_map(|device| fs::metadata(survey.root.join(device)).ok())
        .any(|device| device.uid() != user && device.mode() & ANYONE_MAY_USE != ANYONE_MAY_USE)
}
