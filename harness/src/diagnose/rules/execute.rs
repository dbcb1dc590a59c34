//! Why a kernel that loaded went on to fault, hang, give a wrong result or crash at shutdown.

use itertools::Itertools;
use rocmatrix::amdgpu::code_object::ObjectDefect;

use super::findings::first_finding;
use crate::axis::Axis;
use crate::diagnose::causes::{CandidateCause, DiagnosisInput};
use crate::diagnose::log::{Log, regex};
use crate::results::{Cell, Outcome, Stage};

pub const RUN_STAGES: &[Stage] = &[Stage::Dispatch, Stage::Verify];
/// The code object version that moved the hidden arguments, and the ROCm major that brought it.
const NEW_LAYOUT_VERSION: u8 = 5;
const NEW_LAYOUT_ROCM: u32 = 5;

const SHUTDOWN_FUNCTIONS: &[&str] = &[
    "hsa_shut_down",
    "Runtime::Unload",
    "Runtime::Release",
    "hsaKmtCloseKFD",
    "__hipUnregisterFatBinary",
    "RuntimeTearDown",
];
pub const CRASH_PHRASES: &[&str] = &[
    "assertion * failed",
    "segmentation fault",
    "core dumped",
    "SIGSEGV",
    "SIGABRT",
    "double free",
    "invalid pointer",
    "abort",
    "aborted",
];
/// How a program ends when its kernel has gone astray.
pub const FAULT_PHRASES: &[&str] = &[
    "Memory access fault",
    "illegal memory access",
    "page fault",
    "GPU hang",
    "segmentation fault",
    "HSA_STATUS_ERROR_MEMORY_",
    "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION",
    "HSA_STATUS_ERROR_INVALID_ISA:",
    "HSA_STATUS_ERROR_EXCEPTION",
];
/// How metadata, assembly, clang's remarks and `inspect` show that a kernel has one.
const DYNAMIC_STACK: &[&str] = &[
    "uses_dynamic_stack: true",
    "uses_dynamic_stack 1",
    "is_dynamic_callstack = 1",
    "Dynamic Stack: True",
    "bytes, and a dynamic stack",
];
const SCRATCH_OVERRUN: &str = "beyond the scratch that was asked for";
const STACK_SYMPTOMS: &[&str] = &[
    SCRATCH_OVERRUN,
    "hang",
    "hangs",
    "hung",
    "timed out",
    "timeout",
    "did not finish",
    "never returns",
];

/// The cell, if it ended with this outcome at this stage.
fn cell_that_ended<'a>(
    failure: &DiagnosisInput<'a>,
    outcome: Outcome,
    stage: Stage,
) -> Option<&'a Cell> {
    failure.cell.filter(|cell| cell.outcome == outcome && cell.stage == Some(stage))
}

/// The probe refuses a launch whose arguments do not fit, so the runtime reports no status.
pub fn argument_mismatch(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let cell = cell_that_ended(failure, Outcome::Fail, Stage::Dispatch)?;
    if !failure.statuses.is_empty() || first_finding(failure).is_some() {
        return None;
    }
    let cause = CandidateCause::new("argument-mismatch").with_evidence(cell.message.clone());
    // The probe's own words say which argument or size to change.
    Some(match cell.message.as_ref().and_then(|message| message.strip_prefix("kernel `")) {
        Some(reason) => cause.with_summary(format!("The kernel `{reason}.")),
        None => cause.fallback(),
    })
}

/// The object's problems of one kind, as lines of evidence. `None` if it has none.
fn object_problems(
    failure: &DiagnosisInput,
    is_wanted: fn(&ObjectDefect) -> bool,
) -> Option<Vec<String>> {
    let problems = failure.object?.problems.iter().filter(|problem| is_wanted(problem));
    let lines = problems.map(|problem| format!("the object: {problem}")).collect_vec();
    if lines.is_empty() { None } else { Some(lines) }
}

pub fn mixed_abi_versions(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let conflicts = object_problems(failure, |problem| {
        matches!(problem, ObjectDefect::VersionConflict { .. })
    })?;
    let could_matter = failure.failed_at(RUN_STAGES) || failure.stage < Some(Stage::Init);
    could_matter.then(|| CandidateCause::new("abi-mismatch").with_evidence(conflicts))
}

/// The kernel builds and loads, but the libraries read the hidden arguments from the wrong offsets.
pub fn libraries_predate_abi(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let version = failure.object?.version?;
    let applies = version >= NEW_LAYOUT_VERSION
        && failure.version(Axis::DeviceLibs)?.major() < NEW_LAYOUT_ROCM
        && failure.links_device_libraries()
        && failure.failed_at(RUN_STAGES);
    if !applies {
        return None;
    }
    let libraries = failure.release_label(Axis::DeviceLibs);
    let summary = format!(
        "The device libraries of {libraries} look for the hidden arguments where they were before code object v5."
    );
    let fix = "Build with -mcode-object-version=4, or use the device libraries of a newer ROCm.";
    let evidence =
        format!("the object is v{version}, and links the device libraries of {libraries}");
    Some(
        CandidateCause::new("abi-mismatch")
            .with_summary(summary)
            .with_fix(fix)
            .with_evidence([evidence]),
    )
}

pub fn bad_descriptor(failure: &DiagnosisInput) -> Option<CandidateCause> {
    if !failure.failed_at(RUN_STAGES) {
        return None;
    }
    let defects = object_problems(failure, |problem| {
        matches!(
            problem,
            ObjectDefect::BadDescriptor { .. } | ObjectDefect::DescriptorConflict { .. }
        )
    })?;
    Some(CandidateCause::new("bad-descriptor").with_evidence(defects))
}

/// The probe gives such a kernel a stack, so this is for a launcher of the user's own.
pub fn dynamic_stack_unsized(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let log = &failure.log;
    let evidence = match failure.cell {
        Some(_) => {
            let symptom =
                log.line_with(&[SCRATCH_OVERRUN]).filter(|_| failure.failed_at(&[Stage::Run]))?;
            let kernel = failure.object?.kernels.iter().find(|kernel| kernel.uses_dynamic_stack)?;
            [format!("the kernel {} uses a dynamic stack", kernel.name), symptom]
        }
        None => {
            let metadata = log.line_with(DYNAMIC_STACK)?;
            let symptom = log.line_with(FAULT_PHRASES).or_else(|| log.line_with(STACK_SYMPTOMS))?;
            [metadata, symptom]
        }
    };
    Some(CandidateCause::new("dynamic-stack-unsized").with_evidence(evidence).decisive())
}

/// Only the virtual GPU reports that a faulting address was past the end of scratch memory.
pub fn scratch_overrun(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let line = failure.log.line_with(&[SCRATCH_OVERRUN])?;
    let cause = CandidateCause::new("memory-fault")
        .with_summary("The kernel went past the end of its scratch memory, which holds its stack and private arrays.")
        .with_fix("If it recurses, use LLVM 14 or later, since older ones leave room for one frame, or recurse less deeply. Otherwise check the indexes into its private arrays.");
    Some(cause.with_evidence([line]))
}

pub fn hang(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let cell = cell_that_ended(failure, Outcome::Timeout, Stage::Dispatch)?;
    Some(CandidateCause::new("gpu-hang").with_evidence(cell.message.clone()))
}

pub fn wrong_result(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let cell = cell_that_ended(failure, Outcome::Fail, Stage::Verify)?;
    // A finding fails a cell even if its output is right. A wrong output has a phrase of its own.
    if !failure.statuses.is_empty() || first_finding(failure).is_some() {
        return None;
    }
    Some(CandidateCause::new("wrong-result").with_evidence(cell.message.clone()))
}

pub fn shutdown_crash(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let evidence = match failure.cell {
        Some(cell) if cell.stage == Some(Stage::Shutdown) => crash_at_exit_in_cell(cell),
        _ => crash_at_exit_in_log(failure)?,
    };
    Some(CandidateCause::new("shutdown-crash").with_evidence(evidence))
}

fn crash_at_exit_in_cell(cell: &Cell) -> Vec<String> {
    let mut evidence = Vec::new();
    let crash = cell.details.crash.clone().unwrap_or_default();
    if let (Some(signal), Some(call)) = (&crash.signal, &crash.call) {
        evidence.push(format!("{signal} in {call}"));
    }
    evidence.extend(cell.message.clone());
    let agents = cell.details.runtime.iter().flat_map(|runtime| &runtime.agents);
    let gpus = agents.filter(|agent| agent.is_gpu).map(|agent| &agent.name).unique().collect_vec();
    if gpus.len() > 1 {
        evidence.push(format!("the GPUs differ: {}", gpus.iter().join(", ")));
    }
    evidence.extend(crash.kernel_log.iter().map(|line| format!("the kernel log: {line}")));
    evidence
}

fn crash_at_exit_in_log(DiagnosisInput { log, .. }: &DiagnosisInput) -> Option<Vec<String>> {
    let crash_line = log.line_with(CRASH_PHRASES)?;
    if let Some(function_line) = log.line_with(SHUTDOWN_FUNCTIONS) {
        return Some(vec![crash_line, function_line]);
    }
    // After these words, all that rocminfo does is shut the runtime down.
    let done = regex(r"\*\*\*\s+Done\s+\*\*\*").find(log.text())?;
    let crash_line = Log::new(&log.text()[done.end()..]).line_with(CRASH_PHRASES)?;
    Some(vec![log.quote(done.range()), crash_line])
}
