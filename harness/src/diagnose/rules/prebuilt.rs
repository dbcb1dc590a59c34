//! Why software that was built elsewhere has no code for the GPU.

use itertools::Itertools;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::target::TargetId;

use super::integrated::integrated_gpu_picked;
use super::overrides::overriding_chip;
use crate::diagnose::catalogue::{self, LibraryEntry};
use crate::diagnose::causes::{CandidateCause, Confidence, DiagnosisInput};
use crate::diagnose::gfx_override::GfxOverride;
use crate::diagnose::log::{self, Log};

/// The statuses that HIP gives for a program with no code for the GPU, in one release or another.
const NO_CODE_STATUSES: &[&str] = &[
    "hipErrorNoBinaryForGpu",
    "hipErrorInvalidDeviceFunction",
    "hipErrorInvalidImage",
    "hipErrorInvalidKernelFile",
    "hipErrorSharedObjectInitFailed",
];
const NO_CODE_MESSAGES: &[&str] = &[
    "Cannot find CO in the bundle",
    "Missing CO for these ISAs",
    "No compatible code objects",
    "Could not find device type specific kpack code objects",
];
/// With these, the code was there but did not load, or it was compiled on the spot.
const OTHER_REASONS: &[&str] = &[
    "LoaderError: symbol",
    "unsupported code object version",
    "COMGR failed to get code object ISA name",
    "Triton Error [HIP]",
];
/// What shows AMD's wheels, which keep the kernels for each GPU in a package apart.
const SPLIT_WHEELS: &[&str] = &["rocm-sdk", "rocm_sdk_core", "rocm_sdk_libraries", "kpack"];

/// A library that failed as it would on a GPU that it lacks.
struct Shortfall<'a> {
    library: &'static LibraryEntry,
    /// Whether the library said so itself. Otherwise it only passed on a status of HIP's.
    is_stated: bool,
    line: String,
    gpu: Option<&'a TargetId>,
    /// What the library has code for. It is empty if the log does not say.
    targets: Vec<TargetId>,
}

pub fn library_lacks_gpu(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let shortfall = Shortfall::of(failure)?;
    if integrated_gpu_picked(failure).is_some_and(|cause| cause.is_confirmed()) {
        return None;
    }
    let cause = CandidateCause::new("library-lacks-gpu").with_evidence([shortfall.line.clone()]);
    let name = &shortfall.library.name;
    if let Some(gpu) = shortfall.listed_gpu() {
        let summary = format!("{name} refuses {}, although it lists it.", gpu.processor);
        let fix = format!("Install {name} again, or use another release of it.");
        return shortfall.is_stated.then(|| cause.with_summary(summary).with_fix(fix));
    }
    let confidence = shortfall.confidence(&failure.log);
    let cause = cause.with_summary(shortfall.summary(confidence));
    Some(cause.with_fix(shortfall.fix(failure)).with_confidence(confidence))
}

/// The line in which a library gave up for want of code for a GPU.
pub fn fatal_refusal(log: &Log) -> Option<String> {
    let (library, line) = refusal(log)?;
    (!log.has_any(&library.harmless_with)).then_some(line)
}

/// A refusal that the program survived is taken only if there is no other.
fn refusal(log: &Log) -> Option<(&'static LibraryEntry, String)> {
    let libraries = catalogue::libraries().iter();
    let refusals =
        libraries.filter_map(|library| Some((library, log.line_with(&library.refusals)?)));
    refusals
        .filter(|(_, line)| !line.contains("Permission denied"))
        .min_by_key(|(library, _)| log.has_any(&library.harmless_with))
}

/// The library through which HIP said that it has no code, and the line in which it did.
fn relayed_status(failure: &DiagnosisInput) -> Option<(&'static LibraryEntry, String)> {
    let log = &failure.log;
    let line = log.line_with(NO_CODE_MESSAGES).or_else(|| failure.status_line(NO_CODE_STATUSES))?;
    // A cell's own object is the likelier thing to be refused.
    if failure.object.is_some() || log.has_any(OTHER_REASONS) {
        return None;
    }
    let library = catalogue::libraries().iter().find(|library| log.has_any(&library.marks))?;
    Some((library, line))
}

impl<'a> Shortfall<'a> {
    fn of(failure: &'a DiagnosisInput) -> Option<Self> {
        let DiagnosisInput { log, gpus, .. } = failure;
        let relayed = relayed_status(failure).filter(|_| fatal_refusal(log).is_none());
        let is_stated = relayed.is_none();
        let (library, line) = relayed.or_else(|| refusal(log))?;
        let mut targets = log::targets_listed_after(log, &library.targets_after);
        if targets.is_empty() && log.has("Bundled Code Objects") {
            targets.clone_from(&failure.built_for);
        }
        // A guess at the GPU may be no more than an entry of the library's list.
        let is_known = |gpu: &&TargetId| match gpus.all().next() {
            _ if failure.cell.is_some() || gpus.at_fault.is_some() => true,
            Some(_) => !gpus.are_mixed(),
            None => !targets.contains(gpu),
        };
        let gpu = failure.gpu.as_ref().filter(is_known);
        Some(Self { library, is_stated, line, gpu, targets })
    }

    /// The GPU, if it is among the library's targets after all.
    fn listed_gpu(&self) -> Option<&TargetId> {
        self.gpu.filter(|gpu| self.targets.iter().any(|target| target.covers(&gpu.processor)))
    }

    fn confidence(&self, log: &Log) -> Confidence {
        if self.is_stated && log.has_any(&self.library.harmless_with) {
            Confidence::Hinted
        } else if self.is_stated || (self.gpu.is_some() && !self.has_device_package(log)) {
            Confidence::Confirmed
        } else {
            Confidence::Possible
        }
    }

    fn has_device_package(&self, log: &Log) -> bool {
        let package = |kind| self.gpu.map(|gpu| format!("{kind}-device-{}", gpu.processor));
        // PyTorch needs its own package besides ROCm's.
        let kind = if self.library.name == "PyTorch" { "torch" } else { "sdk" };
        package(kind).is_some_and(|package| log.has(&package))
    }

    fn summary(&self, confidence: Confidence) -> String {
        let name = &self.library.name;
        let gpu = self.gpu.map_or("the GPU", |gpu| &gpu.processor);
        let summary = match (self.is_stated, confidence) {
            (true, _) => format!("{name} finds no code of its own for {gpu}."),
            (false, Confidence::Confirmed) => {
                format!("{name}, or a library that it calls, has no code for {gpu}.")
            }
            (false, _) => {
                format!("{name}, or a library that it calls, may have no code for {gpu}.")
            }
        };
        match self.targets.iter().map(|target| &target.processor).unique().join(", ") {
            targets if targets.is_empty() => summary,
            targets => format!("{summary} It has code for {targets}."),
        }
    }

    fn fix(&self, failure: &DiagnosisInput) -> String {
        let LibraryEntry { name, build_option, workaround, .. } = self.library;
        let (gpu, target) = match self.gpu {
            Some(gpu) => (gpu.processor.as_str(), gpu.processor.as_str()),
            None => ("the GPU's target, which `rocminfo` names", "TARGET"),
        };
        let build = build_option.as_ref().map(|it| format!(", or build it with {it}{target}"));
        let build = build.unwrap_or_default();
        let sentences = [
            self.device_package_advice(failure, target),
            Some(format!("Install a build of {name} for {gpu}{build}.")),
            workaround.clone().or_else(|| self.override_advice(failure)),
            self.card_advice(failure),
            Some("`rocmatrix audit` shows which GPUs a build covers.".into()),
        ];
        sentences.into_iter().flatten().join(" ")
    }

    fn device_package_advice(&self, failure: &DiagnosisInput, target: &str) -> Option<String> {
        let is_their_status = failure.log.has("AcceleratorError")
            && failure
                .status_line(&["hipErrorInvalidImage", "hipErrorInvalidKernelFile"])
                .is_some();
        let may_be_split = is_their_status || failure.log.has_any(SPLIT_WHEELS);
        (may_be_split && !self.has_device_package(&failure.log)).then(|| {
            format!(
                "With AMD's wheels, the kernels for each GPU are in packages of their own: install \
                 `rocm[device-{target}]`, and for PyTorch `torch[device-{target}]`."
            )
        })
    }

    fn override_advice(&self, failure: &DiagnosisInput) -> Option<String> {
        let gpu = self.gpu.filter(|_| !failure.is_on_windows)?;
        if overriding_chip(failure).is_some_and(|chip| chip == gpu.processor) {
            return Some("An override gave the GPU that name, so try without it first.".into());
        }
        let others = if failure.gpus.are_mixed() { ", once the other GPUs are hidden" } else { "" };
        if !self.targets.is_empty() {
            return Some(match GfxOverride::for_targets(gpu, &self.targets) {
                Some(value) => format!(
                    "As a stopgap, HSA_OVERRIDE_GFX_VERSION={value} runs its code for {}{others}.",
                    value.applied_to(gpu).processor
                ),
                None => format!("No override is safe: {} runs none of that code.", gpu.processor),
            });
        }
        // Libraries are mostly built for the chip after which an instruction set is named.
        let usual = TargetId::new(Processor::named(&gpu.processor)?.instruction_set?.name());
        let value = GfxOverride::for_targets(gpu, std::slice::from_ref(&usual))?;
        Some(format!(
            "If it has code for {usual}, HSA_OVERRIDE_GFX_VERSION={value} runs that{others}."
        ))
    }

    /// A log that does not list the devices leaves open whether there is a better one.
    fn card_advice(&self, failure: &DiagnosisInput) -> Option<String> {
        let is_integrated = Processor::named(&self.gpu?.processor)?.is_integrated();
        let lists_devices = failure.gpus.all().any(|gpu| gpu.number.is_some());
        (is_integrated && !lists_devices && failure.cell.is_none()).then(|| {
            "This GPU is integrated: if the machine has a card too, pick that with HIP_VISIBLE_DEVICES."
                .into()
        })
    }
}
