//! Runs a cell again, and notes each command with all that it was started with.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::mpsc;

use anyhow::Result;
use rocmatrix::amdgpu::messages::agent::Step;
use serde_json::Value;

use crate::axis::Axes;
use crate::engine::ContainerSpec;
use crate::pipeline::REQUEST;
use crate::results::{Cell, Stage};
use crate::schedule::Session;

pub struct Trace {
    pub cell: Cell,
    /// Up to the one that decided the cell.
    pub commands: Vec<Command>,
}

pub struct Command {
    pub stage: Stage,
    pub container: ContainerSpec,
    pub step: Step,
    /// What the probe was asked, if this is the probe.
    pub request: Option<Value>,
    /// For one of the user's commands, the variables that it would have had anyway. Ours inherit
    /// none.
    pub inherited: Option<BTreeMap<String, String>>,
}

impl Command {
    pub fn uses_gpu(&self) -> bool {
        self.stage >= Stage::Init
    }

    /// The absolute paths in the probe's request.
    pub fn requested_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if let Some(request) = &mut self.request.clone() {
            for_each_text(request, &mut |text| paths.push(PathBuf::from(&*text)));
        }
        paths.retain(|path| path.is_absolute());
        paths
    }
}

pub fn for_each_text(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_text(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| for_each_text(field, visit)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// The session must have no cache, since a step that is reused is not seen.
pub fn trace(session: &mut Session, axes: &Axes) -> Result<Trace> {
    let scratch = session.context.scratch_root().to_owned();
    let (sender, seen) = mpsc::channel();
    session.context.observer = Some(Box::new(move |container: &ContainerSpec, step: &Step| {
        let is_ours = step.dir.starts_with(&scratch);
        let request = fs::read(step.dir.join(REQUEST)).ok().filter(|_| is_ours);
        let request = request.and_then(|json| serde_json::from_slice(&json).ok());
        let _ = sender.send((container.clone(), step.clone(), request, is_ours));
    }));
    let cell = session.run_cell(axes)?;

    // The cell's records give the order. Steps that are not among them were tries that it gave up.
    let seen: Vec<_> = seen.try_iter().collect();
    let mut commands: Vec<Command> = Vec::new();
    for record in &cell.details.stages {
        // What follows the run on the GPU is a second opinion.
        if commands.last().is_some_and(Command::uses_gpu) {
            break;
        }
        // comgr's command is the same in each try, and so is the probe's in each opinion.
        let mut alike = seen.iter().filter(|(_, step, ..)| step.argv == record.command);
        let found = if record.stage < Stage::Init { alike.next_back() } else { alike.next() };
        let Some((container, step, request, is_ours)) = found.cloned() else { continue };
        let inherited =
            (!is_ours).then(|| session.context.engine.environment(&container)).transpose()?;
        commands.push(Command { stage: record.stage, container, step, request, inherited });
    }
    Ok(Trace { cell, commands })
}
