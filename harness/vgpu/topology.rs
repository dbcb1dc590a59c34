//! Reading the KFD topology, for the harness on a real machine and for the virtual driver alike.
//!
//! Paths here are relative, so that they can be joined to `/` or to a stand-in for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::chip::VirtualChip;
use crate::amdgpu::target;

pub const TOPOLOGY: &str = "sys/devices/virtual/kfd/kfd/topology";
pub const MODULE: &str = "sys/module/amdgpu";
pub const KFD_DEVICE: &str = "dev/kfd";
pub const RENDER_DEVICE_PREFIX: &str = "dev/dri/renderD";

/// The bit of `capability` that says that SRAM ECC is on.
pub const SRAM_ECC: u64 = 1 << 26;
/// Where drivers before ROCm 4.1 put that bit. Later ones keep it clear, because the runtimes that
/// read it mishandle SRAM ECC. So does the virtual driver.
const OLD_SRAM_ECC: u64 = 1 << 19;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GpuNode {
    /// The number of its folder.
    pub node: u32,
    /// What the driver calls it in requests.
    pub gpu_id: u32,
    pub asic_name: String,
    pub properties: BTreeMap<String, u64>,
}

impl GpuNode {
    /// Zero for a property that this kernel does not state.
    pub fn get(&self, property: &str) -> u64 {
        self.properties.get(property).copied().unwrap_or(0)
    }

    pub fn processor(&self) -> Option<String> {
        match u32::try_from(self.get("gfx_target_version")).ok()? {
            0 => VirtualChip::by_asic_name(&self.asic_name).map(|chip| chip.processor.into()),
            version => Some(target::from_kfd_version(version)),
        }
    }

    /// Whether the node is a CPU too, which gives the GPU the full profile.
    pub fn is_apu(&self) -> bool {
        self.get("cpu_cores_count") > 0
    }

    pub fn has_sram_ecc(&self) -> bool {
        self.get("capability") & (SRAM_ECC | OLD_SRAM_ECC) != 0
    }

    pub fn render_device(&self) -> PathBuf {
        render_device(self.get("drm_render_minor"))
    }
}

pub fn render_device(minor: u64) -> PathBuf {
    format!("{RENDER_DEVICE_PREFIX}{minor}").into()
}

/// The GPUs in the order in which the runtime counts them. A node that cannot be read is left
/// out, as the runtime leaves it out: that is how a device cgroup hides a GPU. See also
/// [`has_hidden_peer_link`].
pub fn gpus(root: &Path) -> io::Result<Vec<GpuNode>> {
    let nodes = fs::read_dir(root.join(TOPOLOGY).join("nodes"))?;
    let mut gpus: Vec<_> = nodes.filter_map(|entry| read_gpu(&entry.ok()?.path())).collect();
    gpus.sort_by_key(|gpu| gpu.node);
    Ok(gpus)
}

/// Whether a node has a link in `p2p_links` that may not be read, because a device cgroup hides the
/// GPU at its other end.
pub fn has_hidden_peer_link(root: &Path) -> bool {
    let entries = |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten();
    let is_denied = |file: PathBuf| {
        fs::read(file).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
    };
    entries(root.join(TOPOLOGY).join("nodes"))
        .filter(|node| !is_denied(node.path().join("properties")))
        .flat_map(|node| entries(node.path().join("p2p_links")))
        .any(|link| is_denied(link.path().join("properties")))
}

fn read_gpu(dir: &Path) -> Option<GpuNode> {
    let read = |file| fs::read_to_string(dir.join(file)).ok();
    let gpu = GpuNode {
        node: dir.file_name()?.to_str()?.parse().ok()?,
        gpu_id: read("gpu_id")?.trim().parse().ok()?,
        asic_name: read("name").unwrap_or_default().trim().to_lowercase(),
        properties: read("properties")?.lines().filter_map(parse_property).collect(),
    };
    (gpu.gpu_id != 0).then_some(gpu)
}

fn parse_property(line: &str) -> Option<(String, u64)> {
    let (key, value) = line.split_once(' ')?;
    Some((key.into(), value.trim().parse().ok()?))
}
