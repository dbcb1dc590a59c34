//! What a step needs around it.

use std::collections::BTreeSet;
use std::path::PathBuf;

/// An image plus mounts. All of it is fixed when a container starts, so equal sites share
/// containers. The store is always there, read-only.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ContainerSpec {
    /// `None` is the host, whatever the engine.
    pub image: Option<Image>,
    /// Read-only.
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    pub reference: String,
    pub id: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GpuAccess {
    /// Each device node on the host, and its name inside.
    pub nodes: Vec<(PathBuf, PathBuf)>,
    /// The groups that own the nodes. They go by number, since images number them differently.
    pub groups: Vec<u32>,
}
