//! Checks that a code object is what its cell asked for, and copies it to the output folder.
//!
//! An exit code of 0 does not show this. llc, for one, ignores a processor, a feature or a version
//! that it does not know.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use anyhow::Result;
use itertools::Itertools;
use rocmatrix::amdgpu::code_object::{CodeObject, bundle};
use rocmatrix::amdgpu::target::TargetId;
use xshell::Shell;

use super::cache::Artifact;
use super::{BuildError, BuildResult};
use crate::axis::Axis;
use crate::matrix::KernelBuild;
use crate::pipeline::cell_run::CellRun;
use crate::results::{ObjectRecord, Stage};
use crate::verdict::Failure;

/// A defect may repeat for each of thousands of kernels.
const MOST_PROBLEMS: usize = 10;

/// Returns the object's version. An object that fails is published, so that the user can inspect it.
pub fn check(run: &mut CellRun, stage: Stage, artifact: &Artifact) -> BuildResult<Option<u8>> {
    let failure = match CodeObject::parse(&fs::read(&artifact.path)?) {
        Ok(object) => match find_defect(run, stage, &object) {
            Some(failure) => failure,
            None => return Ok(object.version),
        },
        Err(error) => Failure::bad_output(stage, format!("the output is no code object: {error}")),
    };
    publish(run, artifact)?;
    Err(BuildError::failed(failure))
}

fn find_defect(run: &CellRun, stage: Stage, object: &CodeObject) -> Option<Failure> {
    if let Some(message) = wrong_target(&run.target, object) {
        return Some(Failure::bad_output(stage, message));
    }
    if let (Stage::Link, Some(name)) = (stage, object.undefined_symbols.first()) {
        let failure = Failure::bad_output(stage, format!("undefined symbol: {name}"));
        return Some(Failure { undefined_symbol: Some(name.clone()), ..failure });
    }
    wrong_version(run, object.version).map(|message| Failure::bad_output(stage, message))
}

fn wrong_target(asked: &TargetId, object: &CodeObject) -> Option<String> {
    if object.mach == 0 {
        return Some(format!("asked for {asked}, but the object names no processor"));
    }
    if let Some(made) = &object.target
        && (made.processor != asked.processor || !made.conflicts_with(asked).is_empty())
    {
        return Some(format!("asked for {asked}, but the object is for {made}"));
    }
    let asked_size = u32::from(asked.wave_size?);
    let size = object.kernels.iter().map(|kernel| kernel.wave_size).find(|it| *it != asked_size)?;
    Some(format!("asked for {asked}, but the object has waves of {size}"))
}

fn wrong_version(run: &CellRun, made: Option<u8>) -> Option<String> {
    let (asked, made) = (run.axes.code_object_version()?, made?);
    (asked != made).then(|| {
        format!("asked for code object version {asked}, but the object has version {made}")
    })
}

/// Makes this the object that the cell loads.
///
/// A user's object goes to the runtime however broken it is, since that is what they want to test.
/// Only its version is checked, because the cell's id names a version.
pub fn accept(run: &mut CellRun, artifact: Artifact) -> BuildResult<()> {
    let version = publish(run, &artifact)?;
    run.object = Some(artifact);
    let Some(mut message) = wrong_version(run, version) else { return Ok(()) };
    if matches!(run.kernel.build, Some(KernelBuild::Command(_)))
        && !run.kernel.object_depends_on(Axis::CodeObject)
    {
        message += "; `compile` does not pass {{ code_object }} on";
    }
    Err(BuildError::failed(Failure::bad_output(Stage::Compile, message)))
}

/// Copies the object to the output folder, and notes it as the cell's. Returns its version.
fn publish(run: &mut CellRun, artifact: &Artifact) -> Result<Option<u8>> {
    let context = run.context;
    let object = context.published_objects.get(artifact.sha256.clone(), || {
        let content = fs::read(&artifact.path)?;
        let file = format!("objects/{}.hsaco", artifact.sha256);
        let copy = context.out.join(&file);
        if !fs::read(&copy).is_ok_and(|found| found == content) {
            Shell::new()?.write_file(&copy, &content)?;
            // A program has to stay executable.
            if artifact.path.metadata()?.mode() & 0o100 != 0 {
                fs::set_permissions(copy, Permissions::from_mode(0o755))?;
            }
        }
        let objects = objects_in(&content);
        let targets = objects.iter().map(|object| object.target.as_ref().map(TargetId::to_string));
        let versions = objects.iter().map(|object| object.version);
        let problems = objects.iter().flat_map(|object| &object.problems).map(ToString::to_string);
        Ok(ObjectRecord {
            file,
            sha256: artifact.sha256.clone(),
            target: targets.dedup().exactly_one().ok().flatten(),
            code_object_version: versions.dedup().exactly_one().ok().flatten(),
            problems: problems.unique().take(MOST_PROBLEMS).collect(),
        })
    })?;
    let version = object.code_object_version;
    run.used.object = Some(object);
    Ok(version)
}

/// The file itself, or the entries of a bundle or of a HIP program.
fn objects_in(file: &[u8]) -> Vec<CodeObject> {
    let parts = match bundle::entries(file) {
        Ok(entries) => entries.iter().map(|entry| entry.bytes).collect(),
        Err(_) => vec![file],
    };
    parts.into_iter().filter_map(|bytes| CodeObject::parse(bytes).ok()).collect()
}
