//! Releases as the pipeline sees them: files to run, and the container where they can be run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use rocmatrix::probe::survey::{self, Tool};

use super::own_glibc::OwnGlibc;
use crate::axis::version::Version;
use crate::engine::ContainerSpec;
use crate::results;

/// What every installed release has, whether it is ROCm or LLVM.
#[derive(Debug, Clone)]
pub struct Installed {
    /// What the results say of the release.
    pub record: results::ReleaseRecord,
    /// This goes into the keys of the build cache. It changes whenever a tool's behaviour could.
    pub identity: String,
    pub prefix: PathBuf,
    /// The folders to put in `LD_LIBRARY_PATH`.
    pub library_dirs: Vec<PathBuf>,
    /// The glibc that its libraries were built for, if it brings that along.
    pub own_glibc: Option<Arc<OwnGlibc>>,
    pub container: ContainerSpec,
    pub(super) on_host: bool,
    /// Whether it works only in its own image. Any other release can be mounted into any image.
    pub(super) needs_its_image: bool,
}

impl Installed {
    /// Whether its files are on this machine, and not in an image.
    pub fn is_on_host(&self) -> bool {
        self.on_host
    }

    /// `None` if the release states no version that is made of numbers.
    pub fn version(&self) -> Option<Version> {
        self.record.version.parse().ok()
    }

    /// A container in which a command of ours can read the release's files and write into `dir`.
    pub fn container_for_copying_to(&self, dir: &Path) -> ContainerSpec {
        let mut container =
            if self.on_host { ContainerSpec::default() } else { self.container.clone() };
        container.writable.insert(dir.to_owned());
        container
    }
}

/// An installed ROCm release, with the paths of its libraries.
#[derive(Debug, Clone)]
pub struct Rocm {
    pub installed: Installed,
    pub runtime: PathBuf,
    pub hip: Option<PathBuf>,
    pub comgr: Option<PathBuf>,
}

/// An installed LLVM release, with the paths of its tools.
#[derive(Debug, Clone)]
pub struct Llvm {
    pub installed: Installed,
    pub major: u32,
    pub(super) label: String,
    pub(super) tools: BTreeMap<Tool, PathBuf>,
}

impl Llvm {
    pub fn has(&self, tool: Tool) -> bool {
        self.tools.contains_key(&tool)
    }

    /// The path as the release's container sees it. A missing tool is never looked for elsewhere.
    pub fn tool(&self, tool: Tool) -> Result<&Path> {
        let found = self.tools.get(&tool).map(PathBuf::as_path);
        found.with_context(|| format!("{} has no {}", self.label, tool.name()))
    }
}

/// The bitcode libraries of a ROCm release, such as `ocml.bc`.
#[derive(Debug, Clone)]
pub struct DeviceLibs {
    pub record: results::ReleaseRecord,
    pub identity: String,
    /// A folder on the host. Under a container engine it is in the store, which every container sees.
    pub dir: PathBuf,
}

impl DeviceLibs {
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        survey::bitcode_file(&self.dir, name)
    }
}

/// A kernel's own image, and what was found in it.
#[derive(Debug, Clone)]
pub struct KernelImage {
    pub container: ContainerSpec,
    pub(super) rocm: Result<Arc<Rocm>, String>,
    pub(super) llvm: Result<Arc<Llvm>, String>,
    pub(super) device_libs: Result<Arc<DeviceLibs>, String>,
}

impl KernelImage {
    pub fn rocm(&self) -> Result<Arc<Rocm>> {
        self.rocm.clone().map_err(Error::msg)
    }

    pub fn llvm(&self) -> Result<Arc<Llvm>> {
        self.llvm.clone().map_err(Error::msg)
    }

    pub fn device_libs(&self) -> Result<Arc<DeviceLibs>> {
        self.device_libs.clone().map_err(Error::msg)
    }
}
