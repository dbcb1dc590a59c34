//! A cell's releases. Asking for one installs it if need be, and notes it as used.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::cell_run::CellRun;
use crate::axis::Axis;
use crate::release::{DeviceLibs, KernelImage, Llvm, Releases, Rocm};

/// Gets a release with a certain part in it. `Releases::hip` is one.
pub type ReleaseGetter<T> = fn(&Releases, &str) -> Result<Arc<T>>;

impl CellRun<'_> {
    pub fn rocm(&mut self, get: ReleaseGetter<Rocm>) -> Result<Arc<Rocm>> {
        let rocm = match self.image_supplying(Axis::Rocm)? {
            Some(image) => image.rocm()?,
            None => get(&self.context.releases, self.axes.name(Axis::Rocm))?,
        };
        self.used.releases.insert(Axis::Rocm, rocm.installed.record.clone());
        self.reliance.add_installed(&rocm.installed.prefix);
        Ok(rocm)
    }

    pub fn llvm(&mut self, get: ReleaseGetter<Llvm>) -> Result<Arc<Llvm>> {
        self.llvm_on(Axis::Llvm, get)
    }

    pub fn lld(&mut self) -> Result<Arc<Llvm>> {
        self.llvm_on(Axis::Lld, Releases::lld)
    }

    /// The results do not name it, because the cell's compiler is that of [`Self::llvm`].
    pub fn bundler(&mut self) -> Result<Arc<Llvm>> {
        let bundler = match self.kernel_image()? {
            Some(image) => image.llvm()?,
            None => self.context.releases.bundler(self.axes.name(Axis::Llvm))?,
        };
        self.reliance.add_installed(&bundler.installed.prefix);
        Ok(bundler)
    }

    pub fn device_libs(&mut self) -> Result<Arc<DeviceLibs>> {
        let libs = match self.image_supplying(Axis::DeviceLibs)? {
            Some(image) => image.device_libs()?,
            None => self.context.releases.device_libs(self.axes.name(Axis::DeviceLibs))?,
        };
        self.used.releases.insert(Axis::DeviceLibs, libs.record.clone());
        self.reliance.add_installed(&libs.dir);
        Ok(libs)
    }

    /// The image that the kernel names with `image`.
    pub fn kernel_image(&self) -> Result<Option<Arc<KernelImage>>> {
        let Some(template) = &self.kernel.image else { return Ok(None) };
        let reference = template.expand(&self.kernel.variables(&self.axes))?;
        self.context.releases.in_image(&reference).map(Some)
    }

    /// The kernel's image supplies ROCm and LLVM. It supplies lld and the device libraries too,
    /// unless the cell takes those from another release.
    fn image_supplying(&self, axis: Axis) -> Result<Option<Arc<KernelImage>>> {
        let image = self.kernel_image()?;
        let is_from_another_release =
            axis.leader().is_some_and(|leader| self.axes.value(axis) != self.axes.value(leader));
        Ok(if is_from_another_release { None } else { image })
    }

    fn llvm_on(&mut self, axis: Axis, get: ReleaseGetter<Llvm>) -> Result<Arc<Llvm>> {
        let llvm = match self.image_supplying(axis)? {
            Some(image) => image.llvm()?,
            None => {
                let name = self.axes.get(axis);
                let name = name.with_context(|| format!("the matrix has no {axis} axis"))?;
                get(&self.context.releases, name)?
            }
        };
        self.used.releases.insert(axis, llvm.installed.record.clone());
        self.reliance.add_installed(&llvm.installed.prefix);
        Ok(llvm)
    }
}
