//! The container that a step runs in.

use std::collections::BTreeSet;
use std::path::PathBuf;

/// An image, its mounts and its GPU. All of this is fixed when a container starts, so only steps
/// with equal specs can share a container. The store is always mounted, read-only.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ContainerSpec {
    /// With `None`, the step runs on the host, whatever the engine.
    pub image: Option<Image>,
    /// The paths that are mounted read-only.
    pub mounts: BTreeSet<PathBuf>,
    pub writable: BTreeSet<PathBuf>,
    pub gpu: Option<GpuAccess>,
    pub network: bool,
}

impl ContainerSpec {
    /// A container of this image, with no mounts, GPU or network.
    pub fn of_image(image: Image) -> Self {
        Self { image: Some(image), ..Self::default() }
    }
}

/// An image that the engine has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    pub reference: String,
    pub id: String,
    /// Under Apptainer, the `.sif` file or the folder that is the image.
    pub file: Option<PathBuf>,
}

/// What a container must be given to use a GPU.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GpuAccess {
    /// Each device node on the host, and its path in the container.
    pub nodes: Vec<(PathBuf, PathBuf)>,
    /// The groups that own the nodes. These are the host's numbers, since an image may give the
    /// same names other numbers.
    pub groups: Vec<u32>,
}
