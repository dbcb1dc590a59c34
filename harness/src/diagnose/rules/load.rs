//! Why the runtime did not start, load the code object, or find the kernel.

use itertools::Itertools;
use rocmatrix::amdgpu::code_object::{CodeObject, NEWEST_VERSION, Problem};
use rocmatrix::amdgpu::target::{self, Processor, TargetId};

use crate::diagnose::catalogue;
use crate::diagnose::evidence::{Evidence, agent_of};
use crate::diagnose::finding::Finding;
use crate::results::{Axis, Stage};
use crate::version::Version;

/// The oldest version that `-mcode-object-version` can ask for in every clang that has the flag.
const OLDEST_WITH_FLAG: u8 = 3;

pub fn runtime_lacks_gpu(evidence: &Evidence) -> Option<Finding> {
    let cell = evidence.cell.filter(|cell| cell.stage == Some(Stage::Init))?;
    if !cell.outcome.is_failure() || agent_of(cell).is_some() || evidence.log.has("Upgrade amdgpu")
    {
        return None;
    }
    let TargetId { processor, .. } = cell.axes.gpu.parse().ok()?;
    let chip = target::generic_members(&processor).first().copied().unwrap_or(&processor);
    let first = Processor::named(chip).and_then(|known| known.first_rocm?.parse::<Version>().ok());
    let first =
        first.filter(|first| evidence.version(Axis::Rocm).is_some_and(|rocm| rocm < *first));
    let agents = cell.details.runtime.as_ref().map_or(&[][..], |runtime| &runtime.agents);
    // A runtime that does not even start may have any other trouble, unless it predates the chip.
    if agents.is_empty() && first.is_none() {
        return None;
    }
    let observed = match agents {
        [] => cell.message.clone().filter(|_| evidence.statuses.is_empty()),
        _ => {
            Some(format!("the runtime shows only: {}", agents.iter().map(|it| &it.name).join(", ")))
        }
    };
    let finding = Finding::new("runtime-lacks-gpu")
        .summary(format!("{} does not know {chip}.", evidence.release(Axis::Rocm)))
        .because(observed);
    Some(match first {
        Some(first) => finding.fix(format!("Use ROCm {first} or later for {chip}.")),
        None => finding,
    })
}

/// The object, if the runtime would not load it.
pub fn refused_object<'a>(evidence: &Evidence<'a>) -> Option<&'a CodeObject> {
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
    let version = object.version?;
    let loaded = evidence.loaded_elsewhere.iter().copied().max();
    if loaded.is_some_and(|loaded| loaded >= version) {
        return None;
    }
    let rocm = evidence.release(Axis::Rocm);
    let newest = evidence.version(Axis::Rocm).map(|rocm| catalogue::newest_code_object(&rocm));
    let is_unexplained = object.problems.is_empty() && is_called_invalid(evidence);
    let (summary, older) = match newest {
        Some(newest) if version > newest => (format!("{rocm} loads v{newest} at most"), newest),
        // A release of unknown age, or a HIP that is stricter than its own ROCr.
        _ if is_unexplained
            && version > OLDEST_WITH_FLAG
            && (newest.is_none() || is_hip_alone(evidence)) =>
        {
            (format!("{rocm} refuses it although it is well formed"), loaded.unwrap_or(version - 1))
        }
        _ => return None,
    };
    let flag = match older.min(NEWEST_VERSION) {
        2 => "-mcode-object-version=2 (-mno-code-object-v3 before LLVM 12)".into(),
        older => format!("-mcode-object-version={older}"),
    };
    let first = catalogue::first_rocm_to_load(version).filter(|_| !is_hip_alone(evidence));
    let upgrade = first.map_or("a newer ROCm".into(), |first| format!("ROCm {first} or later"));
    let finding = Finding::new("code-object-too-new")
        .summary(format!("The object is code object v{version}, and {summary}."))
        .fix(format!("Build with {flag}, or use {upgrade}."))
        .because([format!(
            "the object's ABI version is {}, which means v{version}",
            object.abi_version
        )])
        .because(
            loaded.map(|loaded| format!("in other cells this runtime loaded up to v{loaded}")),
        );
    Some(finding)
}

fn is_called_invalid(evidence: &Evidence) -> bool {
    evidence.status_line(&["HSA_STATUS_ERROR_INVALID_CODE_OBJECT"]).is_some()
        || evidence.log.has("COMGR failed to get code object ISA name")
}

fn is_hip_alone(evidence: &Evidence) -> bool {
    evidence.cell.is_some_and(|cell| cell.hip_status.is_some() && cell.hsa_status.is_none())
}

/// What mends a defect that is enough by itself to stop an object from loading.
fn mending(problem: &Problem, through_hip: bool) -> Option<&'static str> {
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
        Problem::NoMetadata | Problem::BadMetadata { .. } if through_hip => {
            "give it a valid metadata note"
        }
        _ => return None,
    })
}

pub fn malformed_code_object(evidence: &Evidence) -> Option<Finding> {
    let cell = evidence.cell?;
    let finding = Finding::new("malformed-code-object");
    if let Some(reason) = &evidence.unreadable_object {
        return Some(finding.because([format!("the object: {reason}")]));
    }
    let object = refused_object(evidence)?;
    let (defects, mendings): (Vec<_>, Vec<_>) = object
        .problems
        .iter()
        .filter_map(|problem| Some((problem, mending(problem, cell.hip_status.is_some())?)))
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
