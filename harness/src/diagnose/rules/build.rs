//! Why a kernel did not build.

use std::sync::LazyLock;

use regex::Regex;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::code_object::ObjectDefect;
use rocmatrix::amdgpu::target::TargetId;

use super::load::was_refused;
use super::tools::target_id_as_processor;
use crate::axis::Axis;
use crate::diagnose::causes::{CandidateCause, DiagnosisInput};
use crate::diagnose::log::{LogSource, regex};
use crate::results::{Outcome, Stage};

const BUILD_STAGES: &[Stage] = &[Stage::Compile, Stage::Bitcode, Stage::Codegen, Stage::Link];
const UNKNOWN_PROCESSOR: &[&str] = &[
    "unknown target CPU",
    "invalid target ID",
    "unsupported HIP gpu architecture",
    "is not a recognized processor",
];
const LLVM_CRASH: &[&str] = &[
    "LLVM ERROR: Cannot select",
    "error in backend: Cannot select",
    "Illegal instruction detected",
    "PLEASE submit a bug report",
];
/// LLVM 21 and later write this version by default, and older device libraries do not support it.
const CODE_OBJECT_V6: u8 = 6;
const FIRST_LLVM_WITH_PLAIN_GENERIC_POINTERS: u32 = 21;

/// The wildcards stand for quotation marks, which a pasted log may have escaped or replaced.
static PRODUCER_AND_READER: LazyLock<Regex> = LazyLock::new(|| {
    let version = "LLVM *([0-9]+)([.0-9a-z]*)";
    regex(&format!("Producer:.{{0,8}}?{version}.{{0,16}}?Reader:.{{0,8}}?{version}"))
});
static INVALID_TARGET: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?-u)target\s*ID[\s:']*(gfx\w+(?::[a-z]+[+-])+)"));
/// Matches clang's message, and the start of GCC's, whose end may be translated.
static MISSING_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?-u)fatal\s*error:\s*(?:'([\w/.]+)'\s*file\s*not\s*found|([\w/]+\.h\w*):)")
});
static ROCM_HEADER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?-u)^(?:(?:hip|roc|hsa|miopen|rccl)\w*/|hsa\.h)"));
/// A pointer into any other address space is printed as, say, `float AS1*`.
static BUILTIN_WITH_GENERIC_POINTER: LazyLock<Regex> = LazyLock::new(|| {
    let builtin = r"v(?:load|store)\w+|atomic_\w+|fract|frexp|lgamma_r|modf|remquo|sincos";
    regex(&format!(r"(?-u)undefined \w* ?symbol: (?:{builtin})\([ -~]*[a-z\]]\*"))
});
static SOURCE_LOCATION: LazyLock<Regex> =
    LazyLock::new(|| regex(r":[0-9]+:[0-9]+: (fatal )?error:"));

fn target_of(failure: &DiagnosisInput) -> Option<TargetId> {
    failure.cell?.axes.target().cloned()
}

pub fn compiler_lacks_target(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let TargetId { processor, .. } = target_of(failure)?;
    let line = failure.log.line_with(UNKNOWN_PROCESSOR)?;
    let knows_processor =
        target_lacks_feature(failure).is_some() || target_id_as_processor(failure).is_some();
    if !line.contains(&processor) || knows_processor {
        return None;
    }
    let llvm = failure.version(Axis::Llvm)?;
    let summary = format!("{} does not know {processor}.", failure.release_label(Axis::Llvm));
    let cause =
        CandidateCause::new("compiler-lacks-target").with_summary(summary).with_evidence([line]);
    Some(match Processor::named(&processor).map(|known| known.first_llvm) {
        Some(first) if llvm.major() < first => {
            cause.with_fix(format!("Use LLVM {first} or later for {processor}."))
        }
        _ => cause,
    })
}

/// Given a processor that it does not know, llc only warns, and writes an object that names none.
pub fn object_for_no_processor(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let problem =
        failure.object?.problems.iter().find(|problem| **problem == ObjectDefect::NoProcessor)?;
    let applies =
        failure.failed_at(BUILD_STAGES) || (was_refused(failure) && !failure.is_prebuilt());
    if !applies {
        return None;
    }
    Some(
        CandidateCause::new("compiler-lacks-target")
            .with_evidence([format!("the object: {problem}")]),
    )
}

/// Clang prints the same message for an unsupported feature as for an unknown processor.
pub fn target_lacks_feature(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let line = failure.log.line_with(&["invalid target ID"])?;
    let target: TargetId = INVALID_TARGET.captures(&failure.log.joined_lines())?[1].parse().ok()?;
    let processor = Processor::named(&target.processor)?;
    let feature = match target {
        TargetId { xnack: Some(_), .. } if !processor.has_xnack => "xnack",
        TargetId { sramecc: Some(_), .. } if !processor.has_sramecc => "sramecc",
        _ => return None,
    };
    let cause = CandidateCause::new("unsupported-feature").with_evidence([line]);
    let cause = cause.with_summary(format!("{} has no {feature} setting.", processor.name));
    Some(cause.with_fix(format!("Leave {feature} out of the target.")))
}

/// LLVM 12 writes version 3 whatever it is asked for, and says nothing.
pub fn compiler_lacks_code_object(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let asked = failure.cell?.axes.code_object_version()?;
    let written = failure.object?.version?;
    if !failure.failed_at(BUILD_STAGES) || written == asked {
        return None;
    }
    let cause = CandidateCause::new("compiler-lacks-code-object")
        .with_evidence([format!("the object's header says v{written}")]);
    if failure.log.has("compile does not pass code_object on") {
        let summary =
            format!("The cell is for code object v{asked}, but its command wrote v{written}.");
        let fix = "Give the compiler `-mcode-object-version={{ code_object }}` in `compile`.";
        return Some(cause.with_summary(summary).with_fix(fix));
    }
    let summary = format!("The compiler was asked for code object v{asked}, but wrote v{written}.");
    Some(cause.with_summary(summary))
}

/// LLVM ends every error about a bitcode file with the versions of its writer and its reader.
pub fn bitcode_from_another_llvm(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let line = failure.log.line_with(&["Producer: * Reader"])?;
    let text = failure.log.joined_lines();
    let (_, [producer, producer_rest, reader, reader_rest]) =
        PRODUCER_AND_READER.captures(&text)?.extract();
    if (producer, producer_rest) == (reader, reader_rest) {
        return Some(CandidateCause::new("bitcode-incompatible").with_evidence([line]).fallback());
    }
    let producer: u32 = producer.parse().ok()?;
    let reader: u32 = reader.parse().ok()?;
    let bitcode = match failure.cell {
        Some(_) if failure.failed_at(&[Stage::Bitcode]) => {
            format!("The device libraries of {} were", failure.release_label(Axis::DeviceLibs))
        }
        _ => "The bitcode was".into(),
    };
    let cause = if producer > reader {
        CandidateCause::new("bitcode-too-new")
            .with_summary(format!(
                "{bitcode} written by LLVM {producer}, which is too new for LLVM {reader} to read."
            ))
            .with_fix(format!(
                "Use LLVM {producer} or later, or the device libraries of an older ROCm."
            ))
    } else if producer == reader {
        CandidateCause::new("bitcode-too-new")
            .with_summary(format!("{bitcode} written by another build of LLVM {producer}, such as ROCm's fork, with additions that this one lacks."))
            .with_fix("Use the very LLVM that wrote the bitcode, or the next major release.")
    } else if failure.log.has("Unknown attribute kind") {
        // Some of AMD's releases have a lower number than the upstream commit that they came from,
        // so the bitcode can be too new although its producer looks older.
        CandidateCause::new("bitcode-too-new")
    } else {
        CandidateCause::new("bitcode-too-old").with_summary(format!(
            "{bitcode} written by LLVM {producer}, in a form that LLVM {reader} no longer reads."
        ))
    };
    Some(cause.with_evidence([line]))
}

/// The libraries read the code object version from a symbol that one tiny library defines.
pub fn no_library_for_abi(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let phrases = ["undefined * __oclc_ABI_version", "symbol __oclc_ABI_version is undefined"];
    let line = failure.log.line_with(&phrases)?;
    let libraries = failure.release_label(Axis::DeviceLibs);
    let version = failure.cell.and_then(|cell| cell.axes.code_object_version());
    let version = version.unwrap_or(CODE_OBJECT_V6);
    let cause = CandidateCause::new("device-libs-missing").with_evidence([line]);
    Some(if failure.links_device_libraries() {
        cause
            .with_summary(format!("The device libraries of {libraries} predate code object v{version}, and have no oclc_abi_version_{version}00."))
            .with_fix(format!("Build with -mcode-object-version={}, or use the device libraries of a newer ROCm.", version - 1))
    } else {
        cause
            .with_summary("No oclc_abi_version library was linked, most often because the device libraries predate the code object version.")
            .with_fix("Link the oclc_abi_version library for the code object version. For v6, which LLVM 21 and later write by default, that takes ROCm 6.3; before it, build with -mcode-object-version=5.")
    })
}

/// Clang now mangles a generic pointer as `P`, where the libraries have `PU3AS0`.
pub fn builtin_renamed(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let llvm = failure.version(Axis::Llvm)?.major();
    let mut arguments = failure.stages().iter().flat_map(|stage| &stage.command);
    let links_opencl =
        arguments.any(|word| word.ends_with("/opencl.bc") || word.ends_with("/opencl.amdgcn.bc"));
    if llvm < FIRST_LLVM_WITH_PLAIN_GENERIC_POINTERS
        || !failure.failed_at(&[Stage::Link])
        || !links_opencl
    {
        return None;
    }
    let lines =
        failure.log.text().lines().filter(|line| BUILTIN_WITH_GENERIC_POINTER.is_match(line));
    let lines: Vec<_> = lines.map(String::from).collect();
    if lines.is_empty() {
        return None;
    }
    let libraries = failure.release_label(Axis::DeviceLibs);
    let summary = format!(
        "LLVM {llvm} calls OpenCL built-ins that take a generic pointer by other symbol names than the device libraries of {libraries} define."
    );
    Some(CandidateCause::new("builtin-renamed").with_summary(summary).with_evidence(lines))
}

pub fn no_library_for_processor(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let TargetId { processor, .. } = target_of(failure)?;
    let message = failure.cell?.message.as_ref()?;
    let is_about_library =
        failure.failed_at(&[Stage::Bitcode]) && message.contains("oclc_isa_version");
    let exists_but_is_unreadable = failure.log.has("Producer: * Reader");
    if !is_about_library || exists_but_is_unreadable {
        return None;
    }
    let libraries = failure.release_label(Axis::DeviceLibs);
    let cause = CandidateCause::new("device-libs-missing")
        .with_summary(format!("The device libraries of {libraries} do not cover {processor}."))
        .with_fix(format!("Use the device libraries of a ROCm that knows {processor}."));
    Some(cause.with_evidence([message.clone()]))
}

/// lld prints the version that it does not know as a raw byte.
pub fn lld_too_old(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let line = failure.log.line_with(&["error: unknown abi version"])?;
    let (version, first_lld) = match line.rsplit_once("\\u")?.1 {
        "{3}" => (5, 15),
        "{4}" => (6, 19),
        _ => return None,
    };
    let summary =
        format!("{} cannot link code object v{version}.", failure.release_label(Axis::Lld));
    let older = version - 1;
    let fix = format!("Use lld {first_lld} or later, or build with -mcode-object-version={older}.");
    Some(
        CandidateCause::new("lld-too-old")
            .with_summary(summary)
            .with_fix(fix)
            .with_evidence([line]),
    )
}

pub fn missing_header(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let text = failure.log.joined_lines();
    let (message, [header]) = MISSING_HEADER.captures(&text)?.extract();
    // Only the headers of the C++ standard library have neither a folder nor an extension.
    let is_standard = !header.contains(['/', '.']) && failure.source == LogSource::Rocm;
    let id = if ROCM_HEADER.is_match(header) {
        "hip-headers-missing"
    } else if is_standard {
        "cxx-library-missing"
    } else {
        return None;
    };
    Some(CandidateCause::new(id).with_evidence(failure.log.line_with(&[message])))
}

pub fn source_error(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let message = failure.cell?.message.as_ref()?;
    let is_in_source = failure.failed_at(&[Stage::Compile]) && SOURCE_LOCATION.is_match(message);
    is_in_source
        .then(|| CandidateCause::new("source-error").with_evidence([message.clone()]).fallback())
}

/// This is a fallback because LLVM also aborts on ordinary errors, which have causes of their own.
pub fn compiler_crash(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let mut evidence = Vec::new();
    if failure.cell.is_some_and(|cell| cell.outcome == Outcome::Crash)
        && failure.failed_at(BUILD_STAGES)
        && let Some(record) = failure.stages().last()
    {
        evidence.push(format!("the {} stage ended with {}", record.stage, record.status));
    }
    if failure.source == LogSource::Rocm {
        evidence.extend(failure.log.line_with(LLVM_CRASH));
    }
    if evidence.is_empty() {
        return None;
    }
    Some(CandidateCause::new("compiler-crash").with_evidence(evidence).fallback())
}
