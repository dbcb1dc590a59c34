//! The user's `setup` and `compile` commands.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use rocmatrix::amdgpu::messages::agent::ProcessEnd;

use super::cache::{Artifact, CachedStep, FreshStep};
use super::{BuildResult, OBJECT, step};
use crate::axis::Axis;
use crate::matrix::CommandTemplate;
use crate::pipeline::cell_run::CellRun;
use crate::pipeline::command::{CommandRole, UserCommand};
use crate::pipeline::environment::Env;
use crate::pipeline::hip_toolchain::Lack;
use crate::results::Stage;
use crate::store::manifest::Manifest;

/// Takes the place of a path that differs from run to run, while a cache key is made.
const PLACEHOLDER: &str = "PLACEHOLDER";

/// A setup's product is its folder. This empty file stands for it in the cache.
const SETUP_DONE: &str = "done";

pub fn set_up<'a>(run: &mut CellRun<'a>, template: &'a CommandTemplate) -> BuildResult<()> {
    let context = run.context;
    let mut command = UserCommand::new(run, template, CommandRole::Setup)?;
    command.set("setup_dir", Path::new(PLACEHOLDER));
    let key = command.cache_key(run)?;

    // What is built may have its own path written into it, so it is built where it will stay.
    let outlives_run = run.kernel.inputs.is_some() && context.cache.trusts_earlier_runs;
    let dir = if outlives_run {
        context.cache.entry(&key).join("setup")
    } else {
        context.run_folder(&key)?
    };
    command.set("setup_dir", &dir);
    command.container.network = !context.options.releases.offline;
    command.container.writable.insert(dir.clone());

    // Another run that shares the store may be filling the same folder.
    let _lock =
        if outlives_run { Some(context.store.lock(&format!("setup-{key}"))?) } else { None };
    let result = context.cache.get_or_run(&key, run.attempt, || {
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fs::create_dir_all(&dir)?;
        let step = command.step(run, &Env::new(), context.options.setup_timeout())?;
        let finished = context.run(&command.container, &step)?;
        let scratch = context.scratch()?;
        fs::write(scratch.path().join(SETUP_DONE), "")?;
        // A setup may use the network, so its failure says little about the next try.
        let is_kept = outlives_run && finished.end == ProcessEnd::Exited(0);
        if is_kept {
            // The setup may have left files that we cannot read. Its folder then goes unchecked.
            let _ = Manifest::of(&dir, Manifest::default())
                .and_then(|manifest| manifest.write(&dir, SystemTime::now()));
        }
        let reads = is_kept.then(Vec::new);
        Ok(FreshStep { command: step.argv, finished, scratch, output: SETUP_DONE, reads })
    })?;
    if outlives_run {
        run.reliance.add_setup(&dir, result.made);
    }
    run.reliance.add_step(&key, result.made);
    step::output_of(run, Stage::Setup, result)?;
    run.setup_dir = Some(dir);
    Ok(())
}

pub fn compile<'a>(run: &mut CellRun<'a>, template: &'a CommandTemplate) -> BuildResult<Artifact> {
    let mut command = UserCommand::new(run, template, CommandRole::Compile)?;
    if run.kernel.compiles_hip(&run.axes) {
        command.add_hip(run)?;
    }
    // A script does not show what it calls, so it gets each part for HIP once it has missed it.
    let can_add = run.kernel.image.is_none() && run.axes.get(Axis::Llvm).is_some();
    loop {
        let result = try_to_compile(run, &mut command)?;
        let lack = Lack::in_output(&result.finished.output).filter(|_| !result.succeeded());
        match lack {
            Some(Lack::Tool(_)) if can_add && !command.has_bundler() => command.add_bundler(run)?,
            Some(Lack::Hipcc | Lack::Headers | Lack::DeviceLibs)
                if can_add && !command.has_hip() =>
            {
                command.add_hip(run)?;
            }
            Some(Lack::HostLibrary) if !command.has_hip() => {
                return step::output_of(run, Stage::Compile, result);
            }
            lack => return step::output_unless_lacking(run, Stage::Compile, result, lack),
        }
    }
}

fn try_to_compile(run: &mut CellRun, command: &mut UserCommand) -> Result<CachedStep> {
    let context = run.context;
    command.set("output", Path::new(PLACEHOLDER));
    let key = command.cache_key(run)?;

    let result = context.cache.get_or_run(&key, run.attempt, || {
        let scratch = context.scratch()?;
        command.set("output", &scratch.path().join(OBJECT));
        let step = command.step(run, &Env::new(), context.options.stage_timeout())?;
        let finished = context.run(&command.container, &step)?;
        // A failure is not kept, because the user may be about to install what the command missed.
        let is_kept = run.kernel.inputs.is_some() && finished.end == ProcessEnd::Exited(0);
        let reads = is_kept.then(Vec::new);
        Ok(FreshStep { command: step.argv, finished, scratch, output: OBJECT, reads })
    })?;
    run.reliance.add_step(&key, result.made);
    Ok(result)
}
