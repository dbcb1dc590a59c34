//! Why the runtime did not start, load the code object, or find the kernel.

use itertools::Itertools;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::code_object::{CodeObject, ObjectDefect};
use rocmatrix::amdgpu::target;

use super::overrides::overriding_chip;
use crate::axis::Axis;
use crate::axis::version::Version;
use crate::diagnose::catalogue;
use crate::diagnose::causes::{CandidateCause, DiagnosisInput, reported_gpu};
use crate::results::Stage;

/// The oldest code object version that LLVM 18 and later write. Every ROCm since 4.1 loads it.
const OLDEST_CURRENT_VERSION: u8 = 4;
const LAST_LLVM_WITH_OLDER_VERSIONS: u32 = 17;

pub fn runtime_lacks_gpu(failure: &DiagnosisInput) -> Option<CandidateCause> {
    if let Some(cause) = runtime_dropped_gpu(failure) {
        return Some(cause);
    }
    let cell = failure.cell.filter(|cell| cell.stage == Some(Stage::Init))?;
    let blames_driver = failure.log.has("Upgrade amdgpu");
    if !cell.outcome.is_failure() || reported_gpu(cell).is_some() || blames_driver {
        return None;
    }
    let processor = match failure.gfx_override {
        Some(_) => overriding_chip(failure)?,
        None => cell.axes.gpu()?.processor.clone(),
    };
    let chip = target::representative(&processor);
    let agents = cell.details.runtime.iter().flat_map(|runtime| &runtime.agents);
    let agents = agents.map(|agent| &agent.name).join(", ");
    let cause = CandidateCause::new("runtime-lacks-gpu")
        .with_summary(format!("{} does not know {chip}.", failure.release_label(Axis::Rocm)))
        .with_evidence((!agents.is_empty()).then(|| format!("the runtime shows only: {agents}")));
    match first_rocm_for_chip(failure, chip) {
        Some(first) => {
            Some(cause.with_fix(format!("Use ROCm {first} or later for {chip}.")).with_evidence([
                format!("the first runtime to list {chip} is that of ROCm {first}"),
            ]))
        }
        // A runtime that lists no agents did not start, which has many other causes.
        None if agents.is_empty() => None,
        None => Some(cause),
    }
}

/// ROCm 7 refuses the doorbells of every chip before gfx900, whatever name the chip is given.
fn runtime_dropped_gpu(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let line = failure.log.line_with(&["deprecated doorbell type"])?;
    let rocm = failure.release_label(Axis::Rocm);
    let cause = CandidateCause::new("runtime-lacks-gpu")
        .with_summary(format!("{rocm} no longer supports GPUs older than gfx900."))
        .with_fix("Use ROCm 6.3 or older for such a GPU. HSA_OVERRIDE_GFX_VERSION does not help.");
    Some(cause.with_evidence([line]))
}

/// The first ROCm that knows the chip, if that is newer than the cell's.
fn first_rocm_for_chip(failure: &DiagnosisInput, chip: &str) -> Option<Version> {
    let first: Version = Processor::named(chip)?.first_rocm?.parse().ok()?;
    (failure.version(Axis::Rocm)? < first).then_some(first)
}

/// The object, if the runtime would not load it.
fn refused_object<'a>(failure: &DiagnosisInput<'a>) -> Option<&'a CodeObject> {
    if was_refused(failure) { failure.object } else { None }
}

/// Whether the runtime would not load the code, as far as a log shows it.
pub fn was_refused(failure: &DiagnosisInput) -> bool {
    const REFUSALS: &[&str] = &[
        "HSA_STATUS_ERROR_INVALID_CODE_OBJECT",
        "HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS",
        "HSA_STATUS_ERROR_INVALID_ISA_NAME",
        "HSA_STATUS_ERROR_VARIABLE_UNDEFINED",
        "hipErrorNoBinaryForGpu",
        "hipErrorSharedObjectInitFailed",
        "hipErrorInvalidDeviceFunction",
        "hipErrorInvalidImage",
        "hipErrorInvalidKernelFile",
    ];
    let is_queue_error = failure.failed_at(&[Stage::Dispatch]);
    failure.failed_at(&[Stage::Load])
        || (failure.status_line(REFUSALS).is_some() && !is_queue_error)
}

pub fn code_object_too_new(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let object = refused_object(failure)?;
    let version = object.version?;
    let loaded = failure.newest_loaded_elsewhere;
    if loaded >= Some(version) {
        return None;
    }
    let rocm = failure.release_label(Axis::Rocm);
    let newest = failure.version(Axis::Rocm).map(|rocm| catalogue::newest_code_object(&rocm));
    let (limit, older, upgrade) = match newest {
        Some(newest) if version > newest => {
            (format!("loads v{newest} at most"), newest, catalogue::first_rocm_to_load(version))
        }
        _ if only_version_explains_refusal(failure, object) => {
            ("refuses it although it is well formed".into(), loaded.unwrap_or(version - 1), None)
        }
        _ => return None,
    };
    let upgrade = upgrade.map_or("a newer ROCm".into(), |first| format!("ROCm {first} or later"));
    let header =
        format!("the object's ABI version is {}, which means v{version}", object.abi_version);
    let elsewhere =
        loaded.map(|loaded| format!("in other cells this runtime loaded up to v{loaded}"));
    Some(
        CandidateCause::new("code-object-too-new")
            .with_summary(format!("The object is code object v{version}, and {rocm} {limit}."))
            .with_fix(format!("Build with {}, or use {upgrade}.", build_advice(failure, older)))
            .with_evidence([header])
            .with_evidence(elsewhere),
    )
}

/// HIP asks comgr for the object's target, and newer releases of comgr cannot name it before v4.
pub fn code_object_too_old(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let object = refused_object(failure).filter(|object| object.problems.is_empty())?;
    let version = object.version.filter(|version| *version < OLDEST_CURRENT_VERSION)?;
    let line = failure.log.line_with(&["COMGR failed to get code object ISA name"])?;
    if failure.cell?.hsa_status.is_some() {
        return None;
    }
    let rocm = failure.release_label(Axis::Rocm);
    let summary = format!("The object is code object v{version}, which HIP of {rocm} refuses.");
    Some(CandidateCause::new("code-object-too-old").with_summary(summary).with_evidence([line]))
}

/// The table of releases cannot explain a refusal by a ROCm of unknown version, or by a HIP that is
/// stricter than its own ROCr. If the object has no defect, its version is the only reason left.
fn only_version_explains_refusal(failure: &DiagnosisInput, object: &CodeObject) -> bool {
    let by_rocr = failure.status_line(&["HSA_STATUS_ERROR_INVALID_CODE_OBJECT"]).is_some();
    let by_hip_alone = failure.log.has("COMGR failed to get code object ISA name") && !by_rocr;
    let is_refused = (by_rocr && failure.version(Axis::Rocm).is_none()) || by_hip_alone;
    is_refused && object.problems.is_empty() && object.version >= Some(OLDEST_CURRENT_VERSION)
}

fn build_advice(failure: &DiagnosisInput, version: u8) -> String {
    let flag = match version {
        2 => "-mcode-object-version=2 (-mno-code-object-v3 before LLVM 12)".into(),
        _ => format!("-mcode-object-version={version}"),
    };
    let llvm = failure.version(Axis::Llvm).map(|llvm| llvm.major());
    if version < OLDEST_CURRENT_VERSION && llvm > Some(LAST_LLVM_WITH_OLDER_VERSIONS) {
        format!("LLVM {LAST_LLVM_WITH_OLDER_VERSIONS} or earlier and {flag}")
    } else {
        flag
    }
}

/// How to repair a defect. `None` if the defect alone would not stop the object from loading.
fn repair_for(problem: &ObjectDefect, failure: &DiagnosisInput) -> Option<&'static str> {
    let through_hip = failure.cell?.hip_status.is_some();
    Some(match problem {
        ObjectDefect::Truncated { .. } | ObjectDefect::Unreadable { .. } => {
            "build or copy the file again"
        }
        ObjectDefect::NotLinked => "link it with `ld.lld -shared`",
        ObjectDefect::NoProgramHeaders | ObjectDefect::NoLoadableSegment => {
            "give it PT_LOAD program headers, as `ld.lld -shared` does"
        }
        ObjectDefect::NoSections => "keep its section headers",
        ObjectDefect::WrongOsAbi { .. } => "build it for the triple amdgcn-amd-amdhsa",
        ObjectDefect::NoVersionNote => "set EI_ABIVERSION to the code object version minus 2",
        ObjectDefect::NoIsaNote => "build code object v3 or later for this processor",
        ObjectDefect::UnknownProcessor { .. } => "put the processor's number in e_flags",
        ObjectDefect::NoProcessor if failure.is_prebuilt() => {
            "put the processor's number in e_flags"
        }
        ObjectDefect::NoMetadata | ObjectDefect::BadMetadata { .. } if through_hip => {
            "give it a valid metadata note"
        }
        _ => return None,
    })
}

pub fn malformed_code_object(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let cause = CandidateCause::new("malformed-code-object");
    if let Some(reason) = &failure.unreadable_object {
        return Some(cause.with_evidence([format!("the object: {reason}")]));
    }
    let object = refused_object(failure)?;
    let (defects, repairs): (Vec<_>, Vec<_>) = object
        .problems
        .iter()
        .filter_map(|problem| Some((problem, repair_for(problem, failure)?)))
        .unzip();
    if defects.is_empty() {
        return None;
    }
    let cause = cause
        .with_summary(format!("The object is malformed: {}.", defects.iter().join("; and ")))
        .with_fix(format!("Mend the object: {}.", repairs.iter().unique().join(", and ")));
    Some(cause.with_evidence(defects.iter().map(|defect| format!("the object: {defect}"))))
}

pub fn undefined_symbols(failure: &DiagnosisInput) -> Option<CandidateCause> {
    const MAX_NAMED: usize = 5;
    let symbols = &failure.object?.undefined_symbols;
    let could_matter = was_refused(failure) || failure.failed_at(&[Stage::Link]);
    if symbols.is_empty() || !could_matter {
        return None;
    }
    let more = if symbols.len() > MAX_NAMED { " and more" } else { "" };
    let named = symbols.iter().take(MAX_NAMED).join(", ") + more;
    let cause = CandidateCause::new("undefined-symbol")
        .with_summary(format!("The object uses {named}, which nothing defines."));
    Some(cause.with_evidence([format!("the object's undefined symbols: {named}")]))
}

pub fn kernel_not_found(failure: &DiagnosisInput) -> Option<CandidateCause> {
    const NOT_FOUND: &[&str] = &["HSA_STATUS_ERROR_INVALID_SYMBOL_NAME", "hipErrorNotFound"];
    if !failure.failed_at(&[Stage::Symbol]) && failure.status_line(NOT_FOUND).is_none() {
        return None;
    }
    let object = failure.object?;
    let exported = match object.kernels.as_slice() {
        [] => "the object has no kernels".into(),
        kernels => format!(
            "the object's kernel symbols: {}",
            kernels.iter().map(|kernel| &kernel.symbol).join(", ")
        ),
    };
    let cause = CandidateCause::new("symbol-name").with_evidence([exported]);
    let through_hip = failure.cell?.hip_status.is_some();
    let hides_kernel = |problem: &&ObjectDefect| match problem {
        ObjectDefect::Stripped
        | ObjectDefect::NoDescriptor { .. }
        | ObjectDefect::LocalDescriptor { .. } => true,
        ObjectDefect::NoMetadata | ObjectDefect::NotInMetadata { .. } => through_hip,
        _ => false,
    };
    Some(match object.problems.iter().find(hides_kernel) {
        Some(problem) => cause
            .with_summary(format!("The runtime cannot find the kernel in the object: {problem}."))
            .with_fix(
                "Link without `-s`, and give each kernel a global `NAME.kd` symbol and metadata.",
            ),
        None if through_hip && object.version == Some(2) => cause
            .with_summary("HIP loads this v2 code object, but cannot find kernels in it.")
            .with_fix("Build code object v3 or later."),
        None => cause,
    })
}
