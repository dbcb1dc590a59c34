//! What loads and runs a cell's kernel: a GPU of this machine, the virtual one, or an emulator.

mod doctor;
mod emulator;
mod environment;
mod gpu_lock;
mod groups;
mod hardware;
mod inventory;
mod kernel_log;
mod lease;
mod reset;
mod virtual_gpu;
mod visible_devices;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::vgpu::linux::Linux;
use serde::Serialize;

pub use self::doctor::{DoctorReport, EngineState};
use self::emulator::Emulators;
pub use self::environment::{affects_runtime, inherited_settings};
use self::hardware::Hardware;
use self::inventory::GpuInventory;
pub use self::lease::Lease;
use self::reset::ResetWatch;
use self::virtual_gpu::VirtualGpu;
use crate::results;
use crate::store::Store;
use crate::util::exit::bad_input;
use crate::util::progress;

/// The value of `--device`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
pub enum DeviceMode {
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

/// Where the cells that ask for one kind of GPU will run, or why they cannot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Route {
    /// Nothing can run the kernel. The cell is built, and ends as `partial`.
    NoDevice(String),
    /// This machine has no such GPU, Linux or emulator. The cell is skipped.
    Absent(String),
    /// This machine has such a GPU, but cannot use it. The cell is an `error`.
    Unusable(String),
    /// The virtual GPU or an emulator, which any number of cells can use at once.
    Shared,
    /// The GPUs at these topology nodes. Each runs one cell at a time.
    Hardware(Vec<u32>),
}

/// The devices that the cells of one run can use.
pub struct Devices {
    mode: DeviceMode,
    store: Store,
    hardware: Hardware,
    emulators: Emulators,
}

impl Devices {
    /// `emulators` is the matrix's table of that name, and `dir` the matrix file's folder.
    pub fn open(
        mode: DeviceMode,
        store: &Store,
        emulators: &BTreeMap<String, Vec<String>>,
        dir: &Path,
    ) -> Result<Self> {
        let mut inventory = GpuInventory::detect();
        let reset = ResetWatch::new();
        if matches!(mode, DeviceMode::Auto | DeviceMode::Hardware) && inventory.kfd_error.is_some()
        {
            // The whole run relies on this inventory, so it must not be taken during a GPU reset.
            reset.wait(|| inventory.try_kfd())?;
            inventory = GpuInventory::detect();
        }
        match mode {
            DeviceMode::Auto => warn_of_unusable_gpus(&inventory),
            DeviceMode::Emulator if emulators.is_empty() => {
                return Err(bad_input(
                    "`--device emulator` needs a command for each chip in the matrix, such as\n\
                     [emulator]\ngfx942 = [\"rocjitsu\", \"--config\", \"gfx942.json\", \"--\"]",
                ));
            }
            DeviceMode::Hardware
            | DeviceMode::Emulator
            | DeviceMode::Virtual
            | DeviceMode::None => {}
        }
        let emulators = Emulators::new(emulators, dir)?;
        Ok(Self {
            mode,
            store: store.clone(),
            hardware: Hardware::new(inventory, reset),
            emulators,
        })
    }

    /// Warns if the matrix's `env` picks a GPU itself. `names` are the variables that it sets.
    pub fn warn_if_env_picks_gpu<'a>(&self, mut names: impl Iterator<Item = &'a String>) {
        let has_choice = matches!(self.mode, DeviceMode::Auto | DeviceMode::Hardware)
            && self.hardware.inventory.gpus.len() > 1;
        if has_choice && names.any(|name| name == visible_devices::VARIABLE) {
            progress::warn(format_args!(
                "with {} in the matrix's `env`, cells may run on another GPU than the one that is \
                 locked, checked and recorded for them; export it instead",
                visible_devices::VARIABLE
            ));
        }
    }

    pub fn host(&self) -> results::Host {
        self.hardware.inventory.record()
    }

    /// `linux` is the cell's `driver`, if it has one.
    pub fn route(&self, gpu: &TargetId, linux: Option<Linux>) -> Route {
        let on_virtual_gpu = || match VirtualGpu::for_target(gpu) {
            Ok(_) => Route::Shared,
            Err(reason) => Route::NoDevice(reason.to_string()),
        };
        match self.mode {
            DeviceMode::None => Route::NoDevice("not run, because of `--device none`".into()),
            DeviceMode::Virtual => on_virtual_gpu(),
            DeviceMode::Hardware => self.hardware.route(gpu, linux),
            DeviceMode::Auto => match self.hardware.route(gpu, linux) {
                route @ Route::Hardware(_) => route,
                _ => on_virtual_gpu(),
            },
            DeviceMode::Emulator if let Some(linux) = linux => Route::Absent(format!(
                "an emulator brings its own driver, not that of Linux {linux}"
            )),
            DeviceMode::Emulator if self.emulators.has(gpu) => Route::Shared,
            DeviceMode::Emulator => Route::Absent(format!("[emulator] has no command for {gpu}")),
        }
    }

    /// Whether a cell for one of these runs on a GPU that the user may open only through a group.
    pub fn need_a_group<'a>(&self, mut wanted: impl Iterator<Item = &'a TargetId>) -> bool {
        let inventory = &self.hardware.inventory;
        wanted.any(|gpu| {
            let Route::Hardware(nodes) = self.route(gpu, None) else { return false };
            let gpus = inventory.gpus.iter().filter(|gpu| nodes.contains(&gpu.node.node));
            groups::needs_a_group(inventory, &Vec::from_iter(gpus))
        })
    }

    /// Waits for a GPU that no cell of any run is using.
    pub fn lease(&self, gpu: &TargetId, linux: Option<Linux>) -> Result<Lease<'_>> {
        match self.route(gpu, linux) {
            Route::Hardware(nodes) => {
                Ok(Lease::hardware(gpu, &self.hardware, self.hardware.lock_gpu(&nodes)?))
            }
            Route::Shared if self.mode == DeviceMode::Emulator => {
                Ok(Lease::emulator(gpu, self.emulators.command(gpu)?))
            }
            Route::Shared => {
                let virtual_gpu = VirtualGpu::for_target(gpu)?;
                let env = virtual_gpu.env(&self.store, linux)?;
                Ok(Lease::virtual_gpu(gpu, virtual_gpu.processor(), env))
            }
            Route::NoDevice(reason) | Route::Absent(reason) | Route::Unusable(reason) => {
                bail!(reason)
            }
        }
    }
}

/// Whether a cell that asks for `wanted` can run on `offered`.
fn fits(offered: &TargetId, wanted: &TargetId) -> bool {
    wanted.covers(&offered.processor) && wanted.conflicts_with(offered).is_empty()
}

/// The processors that `native` stands for. A GPU that cannot be opened is included, so that its
/// cells report the problem.
pub fn native_targets() -> Vec<String> {
    let ours = GpuInventory::detect().gpus.into_iter().filter(|gpu| gpu.is_allotted);
    let mut processors: Vec<_> = ours.filter_map(|gpu| gpu.node.processor()).collect();
    processors.sort();
    processors.dedup();
    processors
}

/// Fails, with the reasons, if this process has no GPU to use.
pub fn require_gpu() -> Result<()> {
    match GpuInventory::detect().why_no_gpu() {
        Some(reason) => bail!(reason),
        None => Ok(()),
    }
}

fn warn_of_unusable_gpus(inventory: &GpuInventory) {
    for gpu in inventory.gpus.iter().filter(|gpu| gpu.is_allotted) {
        if let Some(problem) = inventory.problem_of(gpu) {
            progress::warn(format_args!("the virtual GPU stands in for {gpu}: {problem}"));
        }
    }
}
