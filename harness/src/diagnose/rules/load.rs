//! Why the runtime did not start, load the code object, or find the kernel.

use itertools::Itertools;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::code_object::{CodeObject, Problem};
use rocmatrix::amdgpu::target;

use crate::axis::Axis;
use crate::axis::version::Version;
use crate::diagnose::catalogue;
use crate::diagnose::evidence::{Evidence, agent_of};
use crate::diagnose::finding::Finding;
use crate::results::Stage;

/// The oldest code object version that LLVM 18 and later write. Every ROCm since 4.1 loads it.
const OLDEST_CURRENT_VERSION: u8 = 4;
const LAST_LLVM_WITH_OLDER_VERSIONS: u32 = 17;

pub fn runtime_lacks_gpu(evidence: &Evidence) -> Option<Finding> {
    let cell = evidence.cell.filter(|cell| cell.stage == Some(Stage::Init))?;
    let blames_driver = evidence.log.has("Upgrade amdgpu");
    if !cell.outcome.is_failure() || agent_of(cell).is_some() || blames_driver {
        return None;
    }
    let processor = cell.axes.gpu()?.processor.clone();
    let chip = target::representative(&processor);
    let agents = cell.details.runtime.iter().flat_map(|runtime| &runtime.agents);
    let agents = agents.map(|agent| &agent.name).join(", ");
    let finding = Finding::new("runtime-lacks-gpu")
        .summary(format!("{} does not know {chip}.", evidence.release(Axis::Rocm)))
        .because((!agents.is_empty()).then(|| format!("the runtime shows only: {agents}")));
    match later_rocm_that_knows(evidence, chip) {
        Some(first) => Some(
            finding
                .fix(format!("Use ROCm {first} or later for {chip}."))
                .because([format!("the first runtime to list {chip} is that of ROCm {first}")]),
        ),
        // A runtime that does not even start may have any other trouble.
        None => (!agents.is_empty()).then_some(finding),
    }
}

fn later_rocm_that_knows(evidence: &Evidence, chip: &str) -> Option<Version> {
    let first: Version = Processor::named(chip)?.first_rocm?.parse().ok()?;
    (evidence.version(Axis::Rocm)? < first).then_some(first)
}

/// The object, if the runtime would not load it.
fn refused_object<'a>(evidence: &Evidence<'a>) -> Option<&'a CodeObject> {
    evidence.object.filter(|_| was_refused(evidence))
}

/// Whether the runtime would not load the code, as far as a log shows it.
pub fn was_refused(evidence: &Evidence) -> bool {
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
    let is_queue_error = evidence.failed_at(&[Stage::Dispatch]);
    evidence.failed_at(&[Stage::Load])
        || evidence.status_line(REFUSALS).is_some() && !is_queue_error
}

pub fn code_object_too_new(evidence: &Evidence) -> Option<Finding> {
    let object = refused_object(evidence)?;
    let (version, loaded) = (object.version?, evidence.newest_loaded_elsewhere);
    if loaded >= Some(version) {
        return None;
    }
    let rocm = evidence.release(Axis::Rocm);
    let newest = evidence.version(Axis::Rocm).map(|rocm| catalogue::newest_code_object(&rocm));
    let (limit, older, upgrade) = match newest {
        Some(newest) if version > newest => {
            (format!("loads v{newest} at most"), newest, catalogue::first_rocm_to_load(version))
        }
        _ if only_the_version_is_left(evidence, object) => {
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
        Finding::new("code-object-too-new")
            .summary(format!("The object is code object v{version}, and {rocm} {limit}."))
            .fix(format!("Build with {}, or use {upgrade}.", way_to_build(evidence, older)))
            .because([header])
            .because(elsewhere),
    )
}

/// For a release of unknown age, or a HIP that is stricter than its own ROCr.
fn only_the_version_is_left(evidence: &Evidence, object: &CodeObject) -> bool {
    let by_rocr = evidence.status_line(&["HSA_STATUS_ERROR_INVALID_CODE_OBJECT"]).is_some();
    let by_hip_alone = evidence.log.has("COMGR failed to get code object ISA name") && !by_rocr;
    let is_refused = by_rocr && evidence.version(Axis::Rocm).is_none() || by_hip_alone;
    is_refused && object.problems.is_empty() && object.version >= Some(OLDEST_CURRENT_VERSION)
}

fn way_to_build(evidence: &Evidence, version: u8) -> String {
    let flag = match version {
        2 => "-mcode-object-version=2 (-mno-code-object-v3 before LLVM 12)".into(),
        _ => format!("-mcode-object-version={version}"),
    };
    let llvm = evidence.version(Axis::Llvm).map(|llvm| llvm.major());
    if version < OLDEST_CURRENT_VERSION && llvm > Some(LAST_LLVM_WITH_OLDER_VERSIONS) {
        format!("LLVM {LAST_LLVM_WITH_OLDER_VERSIONS} or earlier and {flag}")
    } else {
        flag
    }
}

/// What mends a defect that is enough by itself to stop an object from loading.
fn mending(problem: &Problem, evidence: &Evidence) -> Option<&'static str> {
    let through_hip = evidence.cell?.hip_status.is_some();
    Some(match problem {
        Problem::Truncated { .. } | Problem::Unreadable { .. } => "build or copy the file again",
        Problem::NotLinked => "link it with `ld.lld -shared`",
        Problem::NoProgramHeaders | Problem::NoLoadableSegment => {
            "give it PT_LOAD program headers, as `ld.lld -shared` does"
        }
        Problem::NoSections => "keep its section headers",
        Problem::WrongOsAbi { .. } => "build it for the triple amdgcn-amd-amdhsa",
        Problem::NoVersionNote => "set EI_ABIVERSION to the code object version minus 2",
        Problem::NoIsaNote => "build code object v3 or later for this processor",
        Problem::UnknownProcessor { .. } => "put the processor's number in e_flags",
        Problem::NoProcessor if evidence.is_prebuilt() => "put the processor's number in e_flags",
        Problem::NoMetadata | Problem::BadMetadata { .. } if through_hip => {
            "give it a valid metadata note"
        }
        _ => return None,
    })
}

pub fn malformed_code_object(evidence: &Evidence) -> Option<Finding> {
    let finding = Finding::new("malformed-code-object");
    if let Some(reason) = &evidence.unreadable_object {
        return Some(finding.because([format!("the object: {reason}")]));
    }
    let object = refused_object(evidence)?;
    let (defects, mendings): (Vec<_>, Vec<_>) = object
        .problems
        .iter()
        .filter_map(|problem| Some((problem, mending(problem, evidence)?)))
        .unzip();
    (!defects.is_empty()).then(|| {
        finding
            .summary(format!("The object is malformed: {}.", defects.iter().join("; and ")))
            .fix(format!("Mend the object: {}.", mendings.iter().unique().join(", and ")))
            .because(defects.iter().map(|defect| format!("the object: {defect}")))
    })
}

pub fn undefined_symbols(evidence: &Evidence) -> Option<Finding> {
    const MAX_NAMED: usize = 5;
    let is_checked = was_refused(evidence) || evidence.failed_at(&[Stage::Link]);
    let symbols = &evidence.object.filter(|_| is_checked)?.undefined_symbols;
    let more = if symbols.len() > MAX_NAMED { " and more" } else { "" };
    let named = symbols.iter().take(MAX_NAMED).join(", ") + more;
    (!symbols.is_empty()).then(|| {
        Finding::new("undefined-symbol")
            .summary(format!("The object uses {named}, which nothing defines."))
            .because([format!("the object's undefined symbols: {named}")])
    })
}

pub fn symbol_name(evidence: &Evidence) -> Option<Finding> {
    let is_missed =
        evidence.status_line(&["HSA_STATUS_ERROR_INVALID_SYMBOL_NAME", "hipErrorNotFound"]);
    let object =
        evidence.object.filter(|_| evidence.failed_at(&[Stage::Symbol]) || is_missed.is_some())?;
    let exported = match object.kernels.as_slice() {
        [] => "the object has no kernels".into(),
        kernels => format!(
            "the object's kernel symbols: {}",
            kernels.iter().map(|it| &it.symbol).join(", ")
        ),
    };
    let finding = Finding::new("symbol-name").because([exported]);
    let through_hip = evidence.cell?.hip_status.is_some();
    let hides_kernel = |problem: &&Problem| match problem {
        Problem::Stripped | Problem::NoDescriptor { .. } | Problem::LocalDescriptor { .. } => true,
        Problem::NoMetadata | Problem::NotInMetadata { .. } => through_hip,
        _ => false,
    };
    Some(match object.problems.iter().find(hides_kernel) {
        Some(problem) => finding
            .summary(format!("The runtime cannot find the kernel in the object: {problem}."))
            .fix("Link without `-s`, and give each kernel a global `NAME.kd` symbol and metadata."),
        None if through_hip && object.version == Some(2) => finding
            .summary("HIP loads this v2 code object, but cannot find kernels in it.")
            .fix("Build code object v3 or later."),
        None => finding,
    })
}
