//! Checks a code object against its cell, since a tool that exits with 0 is not believed.

use std::fs;

use anyhow::Result;
use rocmatrix::amdgpu::code_object::CodeObject;
use rocmatrix::amdgpu::target::TargetId;
use xshell::Shell;

use super::cache::Artifact;
use super::halt::{Flow, Halt};
use super::work::Work;
use crate::axis::Axis;
use crate::matrix::Build;
use crate::results::{Object, Stage};

/// The finished object, in a command line.
pub const NAME: &str = "kernel.hsaco";

/// Gives the object's version. An object that fails is kept, as the evidence.
pub fn check(work: &mut Work, stage: Stage, artifact: &Artifact) -> Flow<Option<u8>> {
    let object = CodeObject::parse(&fs::read(&artifact.path)?);
    let flaw = match &object {
        Ok(object) => flaw(work, stage, object),
        Err(error) => Some(format!("the output is no code object: {error}")),
    };
    let Some(flaw) = flaw else { return Ok(object.ok().and_then(|object| object.version)) };
    publish(work, artifact)?;
    Err(Halt::fail(stage, flaw))
}

/// llc, for one, ignores a processor, a feature or a version that it does not know.
fn flaw(work: &Work, stage: Stage, object: &CodeObject) -> Option<String> {
    let asked = &work.target;
    let is_other = |made: &&TargetId| {
        made.processor != asked.processor || !made.conflicts_with(asked).is_empty()
    };
    let mut wave_sizes = object.kernels.iter().map(|kernel| kernel.wave_size);
    if object.mach == 0 {
        Some(format!("asked for {asked}, but the object names no processor"))
    } else if let Some(made) = object.target.as_ref().filter(is_other) {
        Some(format!("asked for {asked}, but the object is for {made}"))
    } else if let Some(size) =
        wave_sizes.find(|size| asked.wave_size.is_some_and(|it| u32::from(it) != *size))
    {
        Some(format!("asked for {asked}, but the object has waves of {size}"))
    } else if let (Stage::Link, Some(name)) = (stage, object.undefined_symbols.first()) {
        Some(format!("undefined symbol: {name}"))
    } else {
        wrong_version(work, object.version)
    }
}

fn wrong_version(work: &Work, made: Option<u8>) -> Option<String> {
    let (asked, made) =
        work.code_object_version().zip(made).filter(|(asked, made)| asked != made)?;
    Some(format!("asked for code object version {asked}, but the object has version {made}"))
}

/// Makes this the object that the cell loads.
///
/// However broken a user's object is, the runtime gets to judge it. But it may not pass for a
/// version that it is not.
pub fn keep(work: &mut Work, artifact: Artifact) -> Flow<()> {
    let version = publish(work, &artifact)?;
    work.object = Some(artifact);
    let Some(mut flaw) = wrong_version(work, version) else { return Ok(()) };
    if matches!(work.kernel.build, Some(Build::Command(_)))
        && !work.kernel.follows(Axis::CodeObject)
    {
        flaw += "; `compile` does not pass {{ code_object }} on";
    }
    Err(Halt::fail(Stage::Compile, flaw))
}

/// Copies the object to the output folder and records it in the cell. Gives its version.
fn publish(work: &mut Work, artifact: &Artifact) -> Result<Option<u8>> {
    let context = work.context;
    let object = context.objects.get(artifact.sha256.clone(), || {
        let content = fs::read(&artifact.path)?;
        let file = format!("objects/{}.hsaco", artifact.sha256);
        let copy = context.out.join(&file);
        if !fs::read(&copy).is_ok_and(|found| found == content) {
            Shell::new()?.write_file(copy, &content)?;
        }
        let parsed = CodeObject::parse(&content).ok();
        Ok(Object {
            file,
            sha256: artifact.sha256.clone(),
            target: parsed.as_ref().and_then(|parsed| Some(parsed.target.as_ref()?.to_string())),
            code_object_version: parsed.and_then(|parsed| parsed.version),
        })
    })?;
    Ok(work.cell.details.object.insert(object).code_object_version)
}
