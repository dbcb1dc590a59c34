//! Runs the command of `rocmatrix exec`, which gets a cell's releases and GPU but no verdict.

use std::io::{self, IsTerminal};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result};
use rocmatrix::probe::foreground::status_of_start_failure;

use super::gpu::LeasedGpu;
use crate::axis::Axes;
use crate::device;
use crate::engine::ContainerSpec;
use crate::pipeline::AttemptKind;
use crate::pipeline::cell_run::CellRun;
use crate::pipeline::command::{CommandRole, UserCommand, mounts, start_hint};
use crate::pipeline::context::RunContext;
use crate::pipeline::environment::{self, Env};
use crate::release::Rocm;
use crate::results::Device;
use crate::util::progress;

const OPENCL_DRIVER: &str = "libamdocl64.so";

/// Runs the `run` command of the cell's kernel, with the user's streams and terminal.
pub fn run_in_foreground(context: &RunContext, axes: &Axes) -> Result<ExitStatus> {
    let mut run = CellRun::new(context, axes, AttemptKind::First)?;
    run.env.extend(device::inherited_settings());
    let template = run.kernel.run.as_ref().context("there is no command")?;
    let command = UserCommand::new(&mut run, template, CommandRole::Foreground)?;
    let rocm = command.rocm.as_ref().context("a command always runs with a ROCm")?;

    let gpu = LeasedGpu::acquire(&run)?;
    if gpu.lease.device == Device::Virtual && io::stderr().is_terminal() {
        let version = &rocm.installed.record.version;
        progress::note(format_args!("ROCm {version} on a virtual {}", run.gpu));
    }
    let mut container = with_user_access(&command.container, &run.kernel.dir)?;
    let mut env = gpu.attach(rocm, &mut container)?;
    env.extend(opencl_variables(rocm));
    env.extend(std::env::var("TERM").map(|term| ("TERM".into(), term)));
    let mut step = command.step(&run, &env, Duration::ZERO)?;
    step.argv.splice(..0, gpu.lease.prefix.iter().cloned());
    add_utilities(&mut step.env, rocm, context)?;

    let container = context.with_scratch(&container);
    let ended = context.engine.run_in_foreground(&container, &step, context.scratch_root())?;
    Ok(ended.unwrap_or_else(|error| {
        let hint = start_hint(step.program(), &step.dir, false).unwrap_or(error.to_string());
        progress::note(format_args!("error: cannot start {}: {hint}", step.program()));
        status_of_start_failure(&error)
    }))
}

/// Unlike a cell, a person at a shell expects the network and a folder to write in.
fn with_user_access(container: &ContainerSpec, dir: &Path) -> Result<ContainerSpec> {
    let mut container = ContainerSpec { network: true, ..container.clone() };
    if container.image.is_some() {
        mounts::check_writable(dir)?;
        container.writable.insert(dir.to_owned());
    }
    Ok(container)
}

/// An OpenCL loader would otherwise take the machine's own drivers. An image has its own list.
fn opencl_variables(rocm: &Rocm) -> Env {
    let folders = rocm.installed.library_dirs.iter().filter(|_| rocm.installed.is_on_host());
    let files = folders.flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    let drivers =
        files.filter(|file| file.file_name().to_string_lossy().starts_with(OPENCL_DRIVER));
    let Some(driver) = drivers.map(|file| file.path()).min() else { return Env::new() };
    // ocl-icd reads the first, and Khronos's loader the second.
    let names = ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"];
    names.map(|name| (name.to_owned(), driver.display().to_string())).into()
}

fn add_utilities(env: &mut Env, rocm: &Rocm, context: &RunContext) -> Result<()> {
    let bin = rocm.installed.prefix.join("bin");
    if !rocm.installed.is_on_host() {
        environment::overlay(env, &[("PATH".to_owned(), bin.display().to_string())].into());
        return Ok(());
    }
    // The whole folder must not come first on `PATH`, since conda's may have a Python too.
    let links = context.run_folder("utilities")?;
    match context.releases.rocminfo(rocm) {
        Ok(rocminfo) => symlink(rocminfo, links.join("rocminfo"))?,
        Err(error) => progress::warn(format_args!("going on without rocminfo: {error:#}")),
    }
    for name in ["rocm_agent_enumerator", "clinfo"].into_iter().filter(|it| bin.join(it).exists()) {
        symlink(bin.join(name), links.join(name))?;
    }
    environment::prepend(env, "PATH", &[links]);
    Ok(())
}
