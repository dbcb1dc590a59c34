//! The GPUs of this machine, and what stands in the way of using each.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, fmt, io};

use itertools::Itertools;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::vgpu::linux;
use rocmatrix::vgpu::topology::{self, GpuNode, KFD_DEVICE, MODULE, TOPOLOGY};
use rustix::io::Errno;

use super::{environment, visible_devices};
use crate::results;

/// Names a folder whose `sys` and `dev` are looked at in place of the real ones.
const ROOT_VARIABLE: &str = "ROCMATRIX_SYSROOT";

/// WSL offers the GPUs of Windows through this device.
const WSL_DEVICE: &str = "dev/dxg";

const FIRMWARE_PROPERTIES: [(&str, &str); 2] = [("mec", "fw_version"), ("sdma", "sdma_fw_version")];

/// The GPUs that the driver shows, and whether this process may open them.
pub struct GpuInventory {
    /// `/`, or the folder that `ROCMATRIX_SYSROOT` names.
    pub root: PathBuf,
    pub gpus: Vec<Gpu>,
    /// As `uname -r` prints it.
    pub linux_release: String,
    has_driver: bool,
    /// Why `/dev/kfd` could not be opened.
    pub(super) kfd_error: Option<Errno>,
    visible_devices: Option<String>,
}

pub struct Gpu {
    pub node: GpuNode,
    /// Why its render node cannot be opened.
    pub open_error: Option<Errno>,
    /// False for a GPU that a cgroup, a container or `ROCR_VISIBLE_DEVICES` keeps for others.
    pub is_allotted: bool,
}

/// Something that is wrong with this machine, and what the user can do about it.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct MachineProblem {
    pub summary: String,
    pub remedy: String,
}

impl GpuInventory {
    pub fn detect() -> Self {
        let root = env::var_os(ROOT_VARIABLE).and_then(|root| std::path::absolute(root).ok());
        let visible_devices =
            env::var_os(visible_devices::VARIABLE).map(|list| list.to_string_lossy().into());
        Self::of(root.unwrap_or_else(|| "/".into()), visible_devices)
    }

    pub(super) fn of(root: PathBuf, visible_devices: Option<String>) -> Self {
        let nodes = topology::gpus(&root);
        let own_release = || rustix::system::uname().release().to_string_lossy().into();
        let mut inventory = Self {
            linux_release: read_line(&root.join(linux::RELEASE_FILE)).unwrap_or_else(own_release),
            has_driver: nodes.is_ok(),
            kfd_error: None,
            gpus: nodes.into_iter().flatten().map(|node| Gpu::new(&root, node)).collect(),
            visible_devices,
            root,
        };
        if !inventory.gpus.is_empty() {
            inventory.kfd_error = inventory.try_kfd();
        }
        inventory.apply_visible_devices();
        inventory
    }

    /// Why `/dev/kfd` cannot be opened at this moment.
    pub fn try_kfd(&self) -> Option<Errno> {
        open_error(&self.root.join(KFD_DEVICE))
    }

    fn apply_visible_devices(&mut self) {
        let Some(list) = &self.visible_devices else { return };
        let counted: Vec<_> = self.gpus.iter_mut().filter(|gpu| gpu.is_counted()).collect();
        let unique_ids: Vec<_> = counted.iter().map(|gpu| gpu.node.get("unique_id")).collect();
        let allowed = visible_devices::allowed(list, &unique_ids);
        for (index, gpu) in counted.into_iter().enumerate() {
            gpu.is_allotted = allowed.contains(&index);
        }
    }

    /// Why the GPU cannot be used.
    pub fn problem_of(&self, gpu: &Gpu) -> Option<MachineProblem> {
        if gpu.is_counted() && !gpu.is_allotted {
            let list = self.visible_devices.as_deref().unwrap_or_default();
            return Some(MachineProblem::new(
                format!("{}={list:?} leaves out {gpu}", visible_devices::VARIABLE),
                "change the variable, or ask the scheduler for this GPU",
            ));
        }
        if let Some(error) = self.kfd_error {
            return Some(self.cannot_open(Path::new(KFD_DEVICE), error));
        }
        if let Some(error) = gpu.open_error {
            return Some(self.cannot_open(&gpu.node.render_device(), error));
        }
        if gpu.node.processor().is_none() {
            return Some(MachineProblem::new(
                format!("the kernel does not say which processor {gpu} is"),
                "use Linux 5.15 or later, whose topology has gfx_target_version",
            ));
        }
        None
    }

    /// `None` if this process has been given a GPU, whether or not that can be opened.
    pub fn why_no_gpu(&self) -> Option<String> {
        if self.gpus.iter().any(|gpu| gpu.is_allotted) {
            return None;
        }
        Some(format!("there is no AMD GPU to use: {}", self.problems().iter().join(". ")))
    }

    /// Why there is no GPU, or else what is wrong with each.
    pub fn problems(&self) -> Vec<MachineProblem> {
        if !self.has_driver && self.root.join(WSL_DEVICE).exists() {
            return vec![MachineProblem::new(
                "this is WSL, where ROCm reaches a GPU through /dev/dxg and not through amdgpu",
                "rocmatrix cannot use such a GPU, so pass `--device virtual` or boot Linux itself",
            )];
        }
        if !self.has_driver {
            return vec![MachineProblem::new(
                format!("{} does not exist, so amdgpu is not loaded", self.display_path(TOPOLOGY)),
                "on a machine with an AMD GPU, run `sudo modprobe amdgpu`",
            )];
        }
        if self.gpus.is_empty() {
            return vec![MachineProblem::new(
                "amdgpu is loaded, but shows this process no GPU that can compute",
                "in a job or a container, ask for a GPU; otherwise see `sudo dmesg | grep -i kfd`",
            )];
        }
        let mut problems: Vec<_> =
            self.gpus.iter().filter_map(|gpu| self.problem_of(gpu)).collect();
        problems.dedup();
        problems
    }

    pub(super) fn cannot_open(&self, device: &Path, error: Errno) -> MachineProblem {
        let path = self.display_path(device);
        let remedy = match error {
            Errno::ACCESS => {
                "join the group that owns it, usually with `sudo usermod -aG render,video $USER`, \
                 and log in again"
            }
            Errno::NOENT => "in a container, pass `--device /dev/kfd --device /dev/dri`",
            Errno::PERM => "a device cgroup denies it; under Slurm, ask for `--gres=gpu:1`",
            _ => "see `sudo dmesg | grep -i amdgpu`; the GPU may need a reset",
        };
        MachineProblem::new(format!("cannot open {path}: {}", io::Error::from(error)), remedy)
    }

    fn display_path(&self, path: impl AsRef<Path>) -> String {
        self.root.join(path).display().to_string()
    }

    pub fn record(&self) -> results::Host {
        let system = rustix::system::uname();
        results::Host {
            name: Some(system.nodename().to_string_lossy().into()),
            home: dirs::home_dir().map(|home| home.display().to_string()),
            kernel: Some(self.linux_release.clone()),
            driver: read_line(&self.root.join(MODULE).join("version")),
            gpus: self.gpus.iter().map(|gpu| gpu.record(&self.root)).collect(),
            cleared_env: environment::cleared(),
        }
    }
}

impl Gpu {
    fn new(root: &Path, node: GpuNode) -> Self {
        let open_error = open_error(&root.join(node.render_device()));
        let mut gpu = Self { node, open_error, is_allotted: false };
        gpu.is_allotted = gpu.is_counted();
        gpu
    }

    /// Whether the runtime gives this GPU an index. The runtime skips a render node that is missing
    /// or that a cgroup denies. Any other error keeps it from starting.
    pub fn is_counted(&self) -> bool {
        !matches!(self.open_error, Some(Errno::NOENT | Errno::PERM))
    }

    /// The target states SRAM ECC, which is a setting of the GPU. It leaves out xnack, which each
    /// process chooses.
    pub fn target(&self) -> Option<TargetId> {
        let processor = self.node.processor()?;
        let has_setting = Processor::named(&processor).is_none_or(|known| known.has_sramecc);
        let sramecc = has_setting.then(|| self.node.has_sram_ecc());
        Some(TargetId { sramecc, ..TargetId::new(&processor) })
    }

    /// Whether the driver reports over nine tenths of the video memory as used.
    pub fn is_full(&self, root: &Path) -> bool {
        let bytes = |file| read_line(&self.sysfs_device(root).join(file))?.parse::<u64>().ok();
        let memory = bytes("mem_info_vram_used").zip(bytes("mem_info_vram_total"));
        memory.is_some_and(|(used, total)| used > total / 10 * 9)
    }

    fn sysfs_device(&self, root: &Path) -> PathBuf {
        root.join(format!("sys/class/drm/renderD{}/device", self.node.get("drm_render_minor")))
    }

    fn record(&self, root: &Path) -> results::Gpu {
        let in_topology = FIRMWARE_PROPERTIES
            .map(|(name, property)| (name.to_owned(), self.node.get(property).to_string()));
        let device = self.sysfs_device(root);
        let bios =
            read_line(&device.join("vbios_version")).map(|version| ("vbios".to_owned(), version));
        let engines = fs::read_dir(device.join("fw_version")).into_iter().flatten().flatten();
        let engines = engines.filter_map(|entry| {
            let name = entry.file_name().to_str()?.strip_suffix("_fw_version")?.to_owned();
            Some((name, read_line(&entry.path())?))
        });
        results::Gpu {
            node: self.node.node,
            target: self.target().map_or_else(|| "unknown".into(), |target| target.to_string()),
            is_apu: self.node.is_apu(),
            serial: visible_devices::uuid(self.node.get("unique_id")),
            firmware: engines.chain(bios).chain(in_topology).collect(),
        }
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = self.node.processor().unwrap_or_else(|| "the GPU".into());
        write!(formatter, "{name} at node {}", self.node.node)
    }
}

impl MachineProblem {
    pub fn new(summary: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { summary: summary.into(), remedy: remedy.into() }
    }
}

impl fmt::Display for MachineProblem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}; {}", self.summary, self.remedy)
    }
}

/// Really opens the device, as the runtime will: a cgroup's refusal does not show in its mode.
fn open_error(device: &Path) -> Option<Errno> {
    let error = File::options().read(true).write(true).open(device).err()?;
    Some(Errno::from_io_error(&error).unwrap_or(Errno::IO))
}

fn read_line(file: &Path) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.trim().to_owned())
}
