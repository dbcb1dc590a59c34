//! What all the cells of a run share.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::{Context, Result};
use rocmatrix::amdgpu::launch::Argument;
use rocmatrix::amdgpu::messages::agent::{ProcessOutput, ProcessSpec};
use tempfile::TempDir;

use super::build::BuildCache;
use super::environment::Env;
use super::execute::KnownGoodRuntimes;
use super::options::PipelineOptions;
use crate::axis::{Axes, Axis};
use crate::device::Devices;
use crate::engine::{ContainerSpec, Engine};
use crate::matrix::{Kernel, LaunchPlan, Plan};
use crate::release::Releases;
use crate::results::ObjectRecord;
use crate::store::Store;
use crate::util::memo::Memo;

/// The file in a step's folder that tells the probe what to do.
pub const REQUEST: &str = "request.json";

/// Is called with each step just before it runs. `repro` learns the commands this way.
pub type StepObserver = Box<dyn Fn(&ContainerSpec, &ProcessSpec) + Send + Sync>;

/// The plan, the releases, the devices, the engine and the caches of one run.
pub struct RunContext {
    pub plan: Plan,
    pub releases: Releases,
    pub devices: Devices,
    pub engine: Arc<Engine>,
    pub store: Store,
    /// Where logs and code objects go.
    pub out: PathBuf,
    pub options: PipelineOptions,
    pub observer: Option<StepObserver>,
    /// How many CPUs the virtual GPU may use for a process that starts now.
    pub cpus_per_cell: AtomicUsize,
    pub(super) cache: BuildCache,
    /// The objects that are in `out`, by digest.
    pub(super) published_objects: Memo<String, ObjectRecord>,
    pub(super) known_good_runtimes: KnownGoodRuntimes,
    arguments: Memo<String, Vec<Argument>>,
    /// The one folder that a step can write to. As the last field, it is removed only after the
    /// containers that mount it have stopped.
    scratch: TempDir,
}

impl RunContext {
    pub fn open(plan: Plan, store: Store, options: &PipelineOptions, out: &Path) -> Result<Self> {
        let devices = Devices::open(options.device, &store, &plan.emulators, &plan.dir)?;
        let needs_group = || devices.need_a_group(plan.gpus());
        let settings = plan.engine.clone();
        let engine = Arc::new(Engine::open(
            options.engine.engine,
            &store,
            settings,
            &plan.dir,
            needs_group,
        )?);
        let releases =
            Releases::open(&store, engine.clone(), &plan.releases, options.releases.clone())?;
        let kernels_env = plan.kernels.values().flat_map(|kernel| kernel.env.keys());
        devices.warn_if_env_picks_gpu(plan.env.keys().chain(kernels_env));
        Ok(Self {
            releases,
            devices,
            engine,
            out: out.to_owned(),
            options: options.clone(),
            cache: BuildCache::new(store.builds(), path::absolute(out)?, !options.no_cache),
            published_objects: Memo::new(),
            known_good_runtimes: KnownGoodRuntimes::default(),
            observer: None,
            cpus_per_cell: AtomicUsize::new(1),
            arguments: Memo::new(),
            scratch: store.scratch()?,
            plan,
            store,
        })
    }

    pub fn scratch_root(&self) -> &Path {
        self.scratch.path()
    }

    /// A digest of each file and folder that the kernel is made from, as far as the matrix says.
    pub fn input_digests(&self, kernel: &Kernel) -> Vec<String> {
        kernel.input_paths().filter_map(|path| self.cache.tree_digest(path).ok()).collect()
    }

    /// An empty folder for one step.
    pub(super) fn scratch(&self) -> Result<TempDir> {
        TempDir::with_prefix_in("", &self.scratch).context("cannot create a scratch folder")
    }

    /// A folder that lasts as long as the run.
    pub(super) fn run_folder(&self, name: &str) -> Result<PathBuf> {
        let dir = self.scratch.path().join(name);
        fs::create_dir_all(&dir).context("cannot create a scratch folder")?;
        Ok(dir)
    }

    pub(super) fn run(
        &self,
        container: &ContainerSpec,
        step: &ProcessSpec,
    ) -> Result<ProcessOutput> {
        self.run_adjusted(container, step, step)
    }

    /// The observer sees `step`, since `adjusted` may work only with files that the harness made.
    pub(super) fn run_adjusted(
        &self,
        container: &ContainerSpec,
        step: &ProcessSpec,
        adjusted: &ProcessSpec,
    ) -> Result<ProcessOutput> {
        if let Some(observer) = &self.observer {
            observer(container, step);
        }
        self.engine.run(&self.with_scratch(container), adjusted)
    }

    pub(super) fn probe_command(&self, subcommand: &str) -> Result<Vec<String>> {
        Ok(vec![self.store.probe()?.display().to_string(), subcommand.into(), REQUEST.into()])
    }

    pub(super) fn environment(&self, container: &ContainerSpec) -> Result<Env> {
        self.engine.environment(&self.with_scratch(container))
    }

    pub(super) fn with_scratch(&self, container: &ContainerSpec) -> ContainerSpec {
        let mut container = container.clone();
        container.writable.insert(self.scratch.path().to_owned());
        container
    }

    /// The arguments of the cell's kernel, whose buffers are written out once in a run.
    pub(super) fn arguments(&self, axes: &Axes, launch: &LaunchPlan) -> Result<Vec<Argument>> {
        let kernel = axes.name(Axis::Kernel).to_owned();
        self.arguments.get(kernel, || launch.write_arguments(&self.scratch()?.keep()))
    }
}
