//! Builds a source with the ROCm release's own comgr, in place of upstream LLVM.

use anyhow::anyhow;
use rocmatrix::amdgpu::messages::agent::End;
use rocmatrix::amdgpu::messages::probe::CompileRequest;

use super::cache::Artifact;
use super::halt::{Flow, Halt};
use super::hip::Headers;
use super::object;
use super::step::{self, Reads, ToolStep};
use super::work::Work;
use crate::matrix::{Language, Source};
use crate::release::Releases;
use crate::results::Stage;

/// The probe's exit code when comgr itself cannot be loaded.
const CANNOT_LOAD: End = End::Exited(3);

pub fn build(work: &mut Work, source: &Source) -> Flow<Artifact> {
    let rocm = work.rocm(Releases::comgr)?;
    let comgr = rocm.comgr.clone().ok_or_else(|| anyhow!("this ROCm has no comgr"))?;
    let hip = (source.language == Language::Hip).then(|| Headers::of_hiprtc(work)).transpose()?;
    let hip_flags = hip.iter().flat_map(|hip| hip.flags("-nogpuinc")).collect();
    let request = CompileRequest {
        comgr,
        source: source.file.clone(),
        language: source.language,
        includes: hip.iter().filter_map(Headers::folder).chain(source.includes.clone()).collect(),
        flags: [vec![format!("-O{}", source.optimize)], hip_flags, source.flags.clone()].concat(),
        target: work.target.to_string(),
        code_object_version: work.code_object_version(),
        link_device_libs: !source.libraries.is_empty(),
        output: object::NAME.into(),
    };
    let command = work.context.probe_command("comgr")?;
    let step = ToolStep {
        request: Some(serde_json::to_string(&request)?),
        ..ToolStep::new(Stage::Compile, &rocm.installed, command, object::NAME)
    };
    let (record, cached) = step.of_source(work, source, Reads::Unknown)?.record(work)?;
    if record.finished.end == CANNOT_LOAD {
        return Err(Halt::Broken(anyhow!("{}", record.finished.output.trim())));
    }
    let stage = last_stage(&record.finished.output);
    let linked = step::conclude(work, stage, record, cached)?;
    object::check(work, Stage::Link, &linked)?;
    Ok(linked)
}

/// One process does all the stages, and announces each.
fn last_stage(output: &str) -> Stage {
    let stage = |line: &str| serde_json::from_value(line.strip_prefix("stage: ")?.into()).ok();
    output.lines().rev().find_map(stage).unwrap_or(Stage::Compile)
}
