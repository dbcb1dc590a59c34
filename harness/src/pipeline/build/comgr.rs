//! Builds a source with the ROCm release's own comgr, in place of upstream LLVM.

use anyhow::anyhow;
use rocmatrix::amdgpu::messages::agent::ProcessEnd;
use rocmatrix::amdgpu::messages::probe::CompileRequest;

use super::cache::Artifact;
use super::hip::HipHeaders;
use super::step::{self, ReadFiles, ToolStep};
use super::{BuildError, BuildResult, OBJECT, object};
use crate::matrix::{KernelSource, Language};
use crate::pipeline::cell_run::CellRun;
use crate::release::Releases;
use crate::results::Stage;

/// The probe's exit code when comgr itself cannot be loaded.
const CANNOT_LOAD: ProcessEnd = ProcessEnd::Exited(3);

pub fn build(run: &mut CellRun, source: &KernelSource) -> BuildResult<Artifact> {
    let rocm = run.rocm(Releases::comgr)?;
    let comgr = rocm.comgr.clone().ok_or_else(|| anyhow!("this ROCm has no comgr"))?;
    let mut includes = Vec::new();
    let mut flags = vec![format!("-O{}", source.optimize)];
    if source.language == Language::Hip {
        let headers = HipHeaders::of_hiprtc(run)?;
        includes.extend(headers.folder());
        flags.extend(headers.flags("-nogpuinc"));
    }
    includes.extend(source.includes.iter().cloned());
    flags.extend(source.flags.iter().cloned());
    let request = CompileRequest {
        comgr,
        source: source.file.clone(),
        language: source.language,
        includes,
        flags,
        target: run.target.to_string(),
        code_object_version: run.axes.code_object_version(),
        link_device_libs: !source.libraries.is_empty(),
        output: OBJECT.into(),
    };
    let command = run.context.probe_command("comgr")?;
    let step = ToolStep {
        request: Some(serde_json::to_string(&request)?),
        ..ToolStep::new(Stage::Compile, &rocm.installed, command, OBJECT)
    };
    let result = step.of_source(run, source, ReadFiles::Unknown)?.try_run(run)?;
    if result.finished.end == CANNOT_LOAD {
        return Err(BuildError::Harness(anyhow!("{}", result.finished.output.trim())));
    }
    let stage = last_stage(&result.finished.output);
    let linked = step::output_of(run, stage, result)?;
    object::check(run, Stage::Link, &linked)?;
    Ok(linked)
}

/// One process does all the stages. It prints the name of each before it begins.
fn last_stage(output: &str) -> Stage {
    let stage = |line: &str| serde_json::from_value(line.strip_prefix("stage: ")?.into()).ok();
    output.lines().rev().find_map(stage).unwrap_or(Stage::Compile)
}
