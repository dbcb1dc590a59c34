//! Why a kernel that loaded did not run to a right result and a clean end.

use itertools::Itertools;
use rocmatrix::amdgpu::code_object::Problem;

use crate::axis::Axis;
use crate::diagnose::evidence::Evidence;
use crate::diagnose::finding::Finding;
use crate::diagnose::log::{Log, regex};
use crate::results::{Outcome, Stage};

const RUNNING: &[Stage] = &[Stage::Dispatch, Stage::Verify];
/// The code object version that moved the hidden arguments, and the ROCm major that brought it.
const NEW_LAYOUT_VERSION: u8 = 5;
const NEW_LAYOUT_ROCM: u32 = 5;

const SHUTTING_DOWN: &[&str] = &[
    "hsa_shut_down",
    "Runtime::Unload",
    "Runtime::Release",
    "hsaKmtCloseKFD",
    "__hipUnregisterFatBinary",
    "RuntimeTearDown",
];
pub const DYING: &[&str] = &[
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

/// The probe refuses such a launch itself, so the runtime reports nothing.
pub fn argument_mismatch(evidence: &Evidence) -> Option<Finding> {
    let cell = evidence.cell.filter(|cell| cell.outcome == Outcome::Fail)?;
    (cell.stage == Some(Stage::Dispatch) && evidence.statuses.is_empty())
        .then(|| Finding::new("argument-mismatch").because(cell.message.clone()).unless_explained())
}

/// The object's problems of one sort, as evidence.
fn problems(evidence: &Evidence, is_of_sort: fn(&Problem) -> bool) -> Option<Vec<String>> {
    let problems = evidence.object?.problems.iter().filter(|problem| is_of_sort(problem));
    Some(problems.map(|it| format!("the object: {it}")).collect_vec()).filter(|it| !it.is_empty())
}

pub fn mixed_abi_versions(evidence: &Evidence) -> Option<Finding> {
    let conflicts = problems(evidence, |it| matches!(it, Problem::VersionConflict { .. }))?;
    let matters = evidence.failed_at(RUNNING) || evidence.stage < Some(Stage::Init);
    matters.then(|| Finding::new("abi-mismatch").because(conflicts))
}

/// Nothing fails to build or load: the libraries just read the wrong kernel arguments.
pub fn libraries_predate_abi(evidence: &Evidence) -> Option<Finding> {
    let version = evidence.object?.version.filter(|version| *version >= NEW_LAYOUT_VERSION)?;
    let are_old = evidence.version(Axis::DeviceLibs)?.major() < NEW_LAYOUT_ROCM;
    let libraries = evidence.release(Axis::DeviceLibs);
    (are_old && evidence.links_device_libraries() && evidence.failed_at(RUNNING)).then(|| {
        Finding::new("abi-mismatch")
            .summary(format!("The device libraries of {libraries} look for the hidden arguments where they were before code object v5."))
            .fix("Build with -mcode-object-version=4, or use the device libraries of a newer ROCm.")
            .because([format!("the object is v{version}, and links the device libraries of {libraries}")])
    })
}

pub fn bad_descriptor(evidence: &Evidence) -> Option<Finding> {
    let defects = problems(evidence, |problem| {
        matches!(problem, Problem::BadDescriptor { .. } | Problem::DescriptorConflict { .. })
    })?;
    evidence.failed_at(RUNNING).then(|| Finding::new("bad-descriptor").because(defects))
}

pub fn gfx_override(evidence: &Evidence) -> Option<Finding> {
    let cell = evidence.cell.filter(|_| evidence.failed_at(RUNNING))?;
    let version = cell.details.env.get("HSA_OVERRIDE_GFX_VERSION")?;
    let (chip, posing_as) = (cell.axes.name(Axis::Gpu), &evidence.agent.as_ref()?.processor);
    let posing =
        format!("with HSA_OVERRIDE_GFX_VERSION={version}, a {chip} ran code for {posing_as}");
    (!chip.starts_with(posing_as)).then(|| Finding::new("gfx-override").because([posing]))
}

/// Only the virtual GPU says where an address lay.
pub fn scratch_overrun(evidence: &Evidence) -> Option<Finding> {
    let line = evidence.log.line_with(&["beyond the scratch that was asked for"])?;
    let finding = Finding::new("memory-fault")
        .summary("The kernel went past the end of its scratch memory, which holds its stack and private arrays.")
        .fix("If it recurses, use LLVM 14 or later, since older ones leave room for one frame, or recurse less deeply. Otherwise check the indexes into its private arrays.");
    Some(finding.because([line]))
}

pub fn hang(evidence: &Evidence) -> Option<Finding> {
    let cell = evidence.cell.filter(|cell| cell.outcome == Outcome::Timeout)?;
    (cell.stage == Some(Stage::Dispatch))
        .then(|| Finding::new("gpu-hang").because(cell.message.clone()))
}

pub fn wrong_result(evidence: &Evidence) -> Option<Finding> {
    let cell = evidence.cell.filter(|cell| cell.outcome == Outcome::Fail)?;
    (cell.stage == Some(Stage::Verify) && evidence.statuses.is_empty())
        .then(|| Finding::new("wrong-result").because(cell.message.clone()))
}

pub fn shutdown_crash(evidence: &Evidence) -> Option<Finding> {
    let finding = Finding::new("shutdown-crash");
    let Some(cell) = evidence.cell.filter(|cell| cell.stage == Some(Stage::Shutdown)) else {
        return crash_at_exit_in_log(evidence).map(|lines| finding.because(lines));
    };
    let crash = cell.details.crash.clone().unwrap_or_default();
    let death = crash.signal.zip(crash.call).map(|(signal, call)| format!("{signal} in {call}"));
    let agents = cell.details.runtime.iter().flat_map(|runtime| &runtime.agents);
    let gpus = agents.filter(|agent| agent.is_gpu).map(|agent| &agent.name).unique().collect_vec();
    let mixed = (gpus.len() > 1).then(|| format!("the GPUs differ: {}", gpus.iter().join(", ")));
    let kernel_log = crash.kernel_log.iter().map(|line| format!("the kernel log: {line}"));
    Some(finding.because(death).because(cell.message.clone()).because(mixed).because(kernel_log))
}

fn crash_at_exit_in_log(Evidence { log, .. }: &Evidence) -> Option<Vec<String>> {
    let death = log.line_with(DYING)?;
    if let Some(place) = log.line_with(SHUTTING_DOWN) {
        return Some(vec![death, place]);
    }
    // After these words, all that rocminfo does is shut the runtime down.
    let done = regex(r"\*\*\*\s+Done\s+\*\*\*").find(log.text())?;
    let death = Log::new(&log.text()[done.end()..]).line_with(DYING)?;
    Some(vec![log.quote(done.range()), death])
}
