//! What is known to keep a cell from running on this machine, before anything is downloaded.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail};
use rocmatrix::amdgpu::target::TargetId;
use rocmatrix::vgpu::linux::Linux;

use super::context::RunContext;
use crate::axis::{Axes, Axis};
use crate::device::{DeviceMode, Route};
use crate::release::{NeededPart, Part};

/// Checks the cells of one plan. Each GPU and each release is looked at once.
pub struct Obstacles<'a> {
    context: &'a RunContext,
    of_gpus: BTreeMap<(TargetId, Option<Linux>), Option<String>>,
    of_releases: HashMap<(NeededPart, User), Option<String>>,
}

/// Who loads a release's libraries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum User {
    Harness,
    KernelsCommand,
}

impl<'a> Obstacles<'a> {
    pub fn new(context: &'a RunContext) -> Self {
        Self { context, of_gpus: BTreeMap::new(), of_releases: HashMap::new() }
    }

    /// The first obstacle that the cell would meet.
    pub fn of(&mut self, axes: &Axes) -> Option<String> {
        self.check(axes).err().map(|error| format!("{error:#}"))
    }

    fn check(&mut self, axes: &Axes) -> Result<()> {
        let RunContext { plan, releases, .. } = self.context;
        if let Some(gpu) = axes.gpu() {
            self.check_gpu(gpu, axes.linux())?;
        }
        let kernel = plan.kernel_of(axes);
        if let Some(image) = &kernel.image {
            let checked = releases.check_image(&image.expand(&kernel.variables(axes))?);
            return checked.with_context(|| format!("the kernel `{}`", axes.name(Axis::Kernel)));
        }
        let has_command_with_rocm = kernel.run.is_some() || kernel.uses("rocm_path");
        for need in plan.needs_of(axes) {
            let user = match need.part {
                Part::Runtime | Part::Hip if has_command_with_rocm => User::KernelsCommand,
                Part::LlvmDev => User::KernelsCommand,
                _ => User::Harness,
            };
            self.check_release(need, user)?;
        }
        Ok(())
    }

    fn check_gpu(&mut self, gpu: &TargetId, linux: Option<Linux>) -> Result<()> {
        let RunContext { devices, options, .. } = self.context;
        let find = || match devices.route(gpu, linux) {
            Route::Absent(reason) | Route::Unusable(reason) => Some(reason),
            Route::NoDevice(reason) if options.device != DeviceMode::None => Some(reason),
            _ => None,
        };
        let obstacle = self.of_gpus.entry((gpu.clone(), linux)).or_insert_with(find);
        obstacle.clone().map_or(Ok(()), |obstacle| bail!(obstacle))
    }

    fn check_release(&mut self, need: NeededPart, user: User) -> Result<()> {
        let releases = &self.context.releases;
        let obstacle = self.of_releases.entry((need, user)).or_insert_with_key(|(need, user)| {
            let checked = releases.check_available(need).and_then(|()| match user {
                User::Harness => Ok(()),
                User::KernelsCommand => releases.check_commands(need),
            });
            checked.err().map(|error| format!("{error:#}"))
        });
        obstacle.clone().map_or(Ok(()), |obstacle| bail!(obstacle))
    }
}
