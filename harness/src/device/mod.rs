//! What loads and runs a cell's kernel: a GPU of this machine, the virtual one, or an emulator.

mod checkup;
mod claim;
mod emulator;
mod environment;
mod hardware;
mod kernel_log;
mod lease;
mod reset;
mod search_path;
mod survey;
mod virtual_gpu;
mod visible;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use rocmatrix::amdgpu::target::TargetId;

pub use self::checkup::{Checkup, EngineState};
use self::emulator::Emulators;
pub use self::environment::falsifies;
use self::hardware::Hardware;
pub use self::lease::Lease;
use self::reset::ResetWatch;
use self::survey::Survey;
use self::virtual_gpu::VirtualGpu;
use crate::results;
use crate::store::Store;
use crate::util::exit::bad_input;
use crate::util::progress;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// A matching GPU if this machine has one, else the virtual GPU
    Auto,
    /// A GPU of this machine; cells for other GPUs are skipped
    Hardware,
    /// The virtual GPU, beneath the real runtime
    Virtual,
    /// The command that the matrix's `[emulator]` gives for the chip
    Emulator,
    /// Nothing: stop after building
    None,
}

/// Where the cells for one GPU go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Route {
    /// The cell is built, and then `partial`.
    NoDevice(String),
    /// The cell is skipped.
    Absent(String),
    /// The cell is an `error`.
    Unusable(String),
    /// The virtual GPU or an emulator, which any number of cells can use at once.
    Shared,
    /// One of these nodes, one cell at a time.
    Hardware(Vec<u32>),
}

pub struct Devices {
    mode: Mode,
    store: Store,
    hardware: Hardware,
    emulators: Emulators,
}

impl Devices {
    /// `emulators` is the matrix's table of that name, and `dir` the matrix file's folder.
    pub fn open(
        mode: Mode,
        store: &Store,
        emulators: &BTreeMap<String, Vec<String>>,
        dir: &Path,
    ) -> Result<Self> {
        let mut survey = Survey::take();
        let reset = ResetWatch::new();
        if matches!(mode, Mode::Auto | Mode::Hardware) && survey.kfd_error.is_some() {
            // What is found now holds for the whole run.
            reset.wait(|| survey.try_kfd())?;
            survey = Survey::take();
        }
        match mode {
            Mode::Auto => warn_of_unusable_gpus(&survey),
            Mode::Emulator if emulators.is_empty() => {
                return Err(bad_input(
                    "`--device emulator` needs a command for each chip in the matrix, such as\n\
                     [emulator]\ngfx942 = [\"rocjitsu\", \"--config\", \"gfx942.json\", \"--\"]",
                ));
            }
            Mode::Hardware | Mode::Emulator | Mode::Virtual | Mode::None => {}
        }
        let emulators = Emulators::new(emulators, dir)?;
        Ok(Self { mode, store: store.clone(), hardware: Hardware::new(survey, reset), emulators })
    }

    /// `names` are the variables that the matrix sets.
    pub fn warn_of_chosen_gpus<'a>(&self, mut names: impl Iterator<Item = &'a String>) {
        let has_choice =
            matches!(self.mode, Mode::Auto | Mode::Hardware) && self.hardware.survey.gpus.len() > 1;
        if has_choice && names.any(|name| name == visible::VARIABLE) {
            progress::warn(format_args!(
                "with {} in the matrix's `env`, cells may run on another GPU than the one that is \
                 locked, checked and recorded for them; export it instead",
                visible::VARIABLE
            ));
        }
    }

    pub fn host(&self) -> results::Host {
        self.hardware.survey.record()
    }

    pub fn route(&self, gpu: &TargetId) -> Route {
        let on_virtual_gpu = || match VirtualGpu::for_target(gpu) {
            Ok(_) => Route::Shared,
            Err(reason) => Route::NoDevice(reason.to_string()),
        };
        match self.mode {
            Mode::None => Route::NoDevice("not run, because of `--device none`".into()),
            Mode::Virtual => on_virtual_gpu(),
            Mode::Hardware => self.hardware.route(gpu),
            Mode::Auto => match self.hardware.route(gpu) {
                route @ Route::Hardware(_) => route,
                _ => on_virtual_gpu(),
            },
            Mode::Emulator if self.emulators.has(gpu) => Route::Shared,
            Mode::Emulator => Route::Absent(format!("[emulator] has no command for {gpu}")),
        }
    }

    /// Waits for a GPU that no cell of any run is using.
    pub fn lease(&self, gpu: &TargetId) -> Result<Lease<'_>> {
        match self.route(gpu) {
            Route::Hardware(nodes) => {
                Ok(Lease::hardware(gpu, &self.hardware, self.hardware.claim(&nodes)?))
            }
            Route::Shared if self.mode == Mode::Emulator => {
                Ok(Lease::emulator(gpu, self.emulators.launcher(gpu)?))
            }
            Route::Shared => {
                let played = VirtualGpu::for_target(gpu)?;
                Ok(Lease::virtual_gpu(gpu, played.processor(), played.env(&self.store)?))
            }
            Route::NoDevice(reason) | Route::Absent(reason) | Route::Unusable(reason) => {
                bail!(reason)
            }
        }
    }
}

/// Whether a cell that wants one GPU can run on the other.
fn fits(offered: &TargetId, wanted: &TargetId) -> bool {
    wanted.covers(&offered.processor) && wanted.conflicts_with(offered).is_empty()
}

/// What `native` stands for. A GPU that cannot be opened counts, so that its cells say why.
pub fn native_targets() -> Vec<String> {
    let ours = Survey::take().gpus.into_iter().filter(|gpu| gpu.is_allotted);
    let mut processors: Vec<_> = ours.filter_map(|gpu| gpu.node.processor()).collect();
    processors.sort();
    processors.dedup();
    processors
}

/// Fails, with the reasons, if this process has no GPU to use.
pub fn require_gpu() -> Result<()> {
    Survey::take().why_no_gpu().map_or(Ok(()), |reason| Err(anyhow!(reason)))
}

fn warn_of_unusable_gpus(survey: &Survey) {
    for gpu in survey.gpus.iter().filter(|gpu| gpu.is_allotted) {
        if let Some(problem) = survey.problem_of(gpu) {
            progress::warn(format_args!("the virtual GPU stands in for {gpu}: {problem}"));
        }
    }
}
