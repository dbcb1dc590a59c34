//! A cell's releases. Asking for one installs it if need be, and records it in the cell.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::work::Work;
use crate::axis::Axis;
use crate::release::{DeviceLibs, InImage, Llvm, Releases, Rocm};

/// How to get a release with a certain part in it, such as `Releases::hip`.
pub type Getter<T> = fn(&Releases, &str) -> Result<Arc<T>>;

impl Work<'_> {
    pub fn rocm(&mut self, get: Getter<Rocm>) -> Result<Arc<Rocm>> {
        let rocm = match self.own_image()? {
            Some(image) => image.rocm()?,
            None => get(&self.context.releases, self.cell.axes.name(Axis::Rocm))?,
        };
        self.cell.details.versions.insert(Axis::Rocm, rocm.installed.record.clone());
        Ok(rocm)
    }

    pub fn llvm(&mut self, get: Getter<Llvm>) -> Result<Arc<Llvm>> {
        self.llvm_on(Axis::Llvm, get)
    }

    pub fn lld(&mut self) -> Result<Arc<Llvm>> {
        self.llvm_on(Axis::Lld, Releases::lld)
    }

    pub fn device_libs(&mut self) -> Result<Arc<DeviceLibs>> {
        let axes = &self.cell.axes;
        let libs = match self.own_image()?.filter(|_| !axes.states(Axis::DeviceLibs)) {
            Some(image) => image.device_libs()?,
            None => self.context.releases.device_libs(axes.name(Axis::DeviceLibs))?,
        };
        self.cell.details.versions.insert(Axis::DeviceLibs, libs.record.clone());
        Ok(libs)
    }

    /// The kernel's `image`, which then supplies the cell's ROCm and LLVM.
    pub fn own_image(&self) -> Result<Option<Arc<InImage>>> {
        let Some(template) = &self.kernel.image else { return Ok(None) };
        self.context.releases.in_image(&template.expand(&self.cell.axes.variables())?).map(Some)
    }

    fn llvm_on(&mut self, axis: Axis, get: Getter<Llvm>) -> Result<Arc<Llvm>> {
        let axes = &self.cell.axes;
        let llvm = match self.own_image()?.filter(|_| axes.get(axis) == axes.get(Axis::Llvm)) {
            Some(image) => image.llvm()?,
            None => {
                let name = axes.get(axis).with_context(|| format!("the matrix has no {axis} axis"));
                get(&self.context.releases, name?)?
            }
        };
        self.cell.details.versions.insert(axis, llvm.installed.record.clone());
        Ok(llvm)
    }
}
