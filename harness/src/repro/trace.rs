//! Runs a cell again, and records each command with its environment, folder and container.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::Result;
use rocmatrix::amdgpu::messages::agent::ProcessSpec;
use serde_json::Value;

use crate::axis::Axes;
use crate::engine::ContainerSpec;
use crate::pipeline::REQUEST;
use crate::results::{Cell, Stage};
use crate::schedule::Session;
use crate::util::progress;
use crate::util::text::{without_credentials, without_logins};

pub struct CellTrace {
    pub cell: Cell,
    /// The last one decided the cell's outcome.
    pub commands: Vec<TracedCommand>,
}

pub struct TracedCommand {
    pub stage: Stage,
    pub container: ContainerSpec,
    pub step: ProcessSpec,
    /// What the probe was asked, if this is the probe.
    pub request: Option<Value>,
    /// The variables that a user's command inherited. `None` for the harness's own commands, which
    /// inherit nothing.
    pub inherited: Option<BTreeMap<String, String>>,
}

impl TracedCommand {
    pub fn is_user_command(&self) -> bool {
        self.inherited.is_some()
    }

    pub fn uses_gpu(&self) -> bool {
        self.stage >= Stage::Init
    }

    /// The absolute paths in the probe's request.
    pub fn requested_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if let Some(request) = &mut self.request.clone() {
            for_each_string(request, &mut |text| paths.push(PathBuf::from(&*text)));
        }
        paths.retain(|path| path.is_absolute());
        paths
    }
}

pub fn for_each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_string(item, visit)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| for_each_string(field, visit))
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// A step, as the observer saw it start.
#[derive(Clone)]
struct ObservedStep {
    container: ContainerSpec,
    step: ProcessSpec,
    request: Option<Value>,
    is_user_command: bool,
}

impl ObservedStep {
    fn new(container: &ContainerSpec, step: &ProcessSpec, scratch: &Path) -> Self {
        // The harness runs its own commands in the scratch folder.
        let is_user_command = !step.dir.starts_with(scratch);
        let request = if is_user_command { None } else { read_request(&step.dir) };
        Self { container: container.clone(), step: step.clone(), request, is_user_command }
    }
}

fn read_request(dir: &Path) -> Option<Value> {
    serde_json::from_slice(&fs::read(dir.join(REQUEST)).ok()?).ok()
}

/// The session must have no build cache, because the observer does not see a cached step.
pub fn trace(session: &mut Session, axes: &Axes) -> Result<CellTrace> {
    let scratch = session.context.scratch_root().to_owned();
    let (sender, receiver) = mpsc::channel();
    session.context.observer =
        Some(Box::new(move |container: &ContainerSpec, step: &ProcessSpec| {
            let _ = sender.send(ObservedStep::new(container, step, &scratch));
        }));
    let cell = session.run_cell(axes)?;

    // The cell's stages give the order. An observed step that matches none was an abandoned attempt.
    let observed: Vec<_> = receiver.try_iter().collect();
    let mut commands: Vec<TracedCommand> = Vec::new();
    for record in &cell.details.stages {
        // Anything after the first run on the GPU only double-checks that run.
        if commands.last().is_some_and(TracedCommand::uses_gpu) {
            break;
        }
        // Several steps can have the same command line. Of comgr's attempts the last one counts,
        // and of the probe's runs the first.
        let mut matching = observed.iter().filter(|seen| {
            seen.step
                .argv
                .iter()
                .map(|word| without_credentials(word))
                .eq(record.command.iter().map(String::as_str))
        });
        let found = if record.stage < Stage::Init { matching.next_back() } else { matching.next() };
        let Some(ObservedStep { container, mut step, request, is_user_command }) = found.cloned()
        else {
            continue;
        };
        let inherited = if is_user_command {
            Some(session.context.engine.environment(&container)?)
        } else {
            None
        };
        remove_credentials(&mut step, inherited.as_ref());
        commands.push(TracedCommand { stage: record.stage, container, step, request, inherited });
    }
    Ok(CellTrace { cell, commands })
}

/// A reproducer is made to be shared.
fn remove_credentials(step: &mut ProcessSpec, inherited: Option<&BTreeMap<String, String>>) {
    let hide = |text: &mut String, without: fn(&str) -> Cow<str>| {
        if without(text) != *text {
            *text = without(text).into();
            progress::warn(format_args!("run.sh leaves out the credentials of {text}"));
        }
    };
    step.argv.iter_mut().for_each(|word| hide(word, without_logins));
    for (name, value) in &mut step.env {
        // The script leaves out a variable that is inherited as it is.
        if inherited.and_then(|variables| variables.get(name)) != Some(value) {
            hide(value, without_credentials);
        }
    }
}
