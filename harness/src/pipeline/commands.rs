//! The user's `setup` and `compile` commands.

use std::fs;
use std::path::Path;

use rocmatrix::amdgpu::messages::agent::End;

use super::cache::{Artifact, Ran};
use super::environment::Env;
use super::halt::Flow;
use super::user_command::{Purpose, UserCommand};
use super::work::Work;
use super::{object, step};
use crate::matrix::CommandTemplate;
use crate::results::Stage;

/// Stands for a path that differs from run to run, while a key is made.
const PLACEHOLDER: &str = "PLACEHOLDER";

/// A setup's product is its folder. This empty file stands for it in the cache.
const SETUP_DONE: &str = "done";

pub fn set_up<'a>(work: &mut Work<'a>, template: &'a CommandTemplate) -> Flow<()> {
    let context = work.context;
    let mut command = UserCommand::new(work, template, Purpose::Setup)?;
    command.set("setup_dir", Path::new(PLACEHOLDER));
    let (key, covers_inputs) = command.key(work)?;

    // What is built may have its own path written into it, so it is built where it will stay.
    let is_kept = covers_inputs && context.cache.trusts_earlier_runs;
    let dir = match is_kept {
        true => context.cache.entry(&key).join("setup"),
        false => context.run_folder(&key)?,
    };
    command.set("setup_dir", &dir);
    command.container.network = !context.options.releases.offline;
    command.container.writable.insert(dir.clone());

    let _lock = is_kept.then(|| context.store.lock(&format!("setup-{key}"))).transpose()?;
    let mut scratch = None;
    let (record, cached) = context.cache.step(key.clone(), step::reuse(work), || {
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fs::create_dir_all(&dir)?;
        let step = command.step(work, &Env::new(), context.options.setup_timeout())?;
        let finished = context.run(&command.container, &step)?;
        let output = scratch.insert(context.scratch()?).path().join(SETUP_DONE);
        fs::write(&output, "")?;
        // A setup may use the network, so its failure says little about the next try.
        let reads = (is_kept && finished.end == End::Exited(0)).then(Vec::new);
        Ok(Ran { command: step.argv, finished, output, reads })
    })?;
    step::conclude(work, Stage::Setup, record, cached)?;
    work.setup_dir = Some(dir);
    Ok(())
}

pub fn compile<'a>(work: &mut Work<'a>, template: &'a CommandTemplate) -> Flow<Artifact> {
    let context = work.context;
    let mut command = UserCommand::new(work, template, Purpose::Compile)?;
    command.set("output", Path::new(PLACEHOLDER));
    let (key, covers_inputs) = command.key(work)?;

    let mut scratch = None;
    let (record, cached) = context.cache.step(key, step::reuse(work), || {
        let output = scratch.insert(context.scratch()?).path().join(object::NAME);
        command.set("output", &output);
        let step = command.step(work, &Env::new(), context.options.stage_timeout())?;
        let finished = context.run(&command.container, &step)?;
        // It may have failed for want of something that the user is about to install.
        let reads = (covers_inputs && finished.end == End::Exited(0)).then(Vec::new);
        Ok(Ran { command: step.argv, finished, output, reads })
    })?;
    step::conclude(work, Stage::Compile, record, cached)
}
