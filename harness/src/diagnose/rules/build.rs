//! Why a kernel did not build.

use std::sync::LazyLock;

use regex::Regex;
use rocmatrix::amdgpu::chips::Processor;
use rocmatrix::amdgpu::code_object::Problem;
use rocmatrix::amdgpu::target::TargetId;

use super::load::was_refused;
use crate::axis::Axis;
use crate::diagnose::evidence::Evidence;
use crate::diagnose::finding::Finding;
use crate::diagnose::log::regex;
use crate::diagnose::origin::Origin;
use crate::results::{Outcome, Stage};

const BUILDING: &[Stage] = &[Stage::Compile, Stage::Bitcode, Stage::Codegen, Stage::Link];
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
/// What LLVM 21 and later write by default, and the first that old device libraries lack.
const CODE_OBJECT_V6: u8 = 6;
const FIRST_LLVM_WITH_PLAIN_GENERIC_POINTERS: u32 = 21;

/// The gaps are for quotation marks, in whatever form they survived.
static PRODUCER_AND_READER: LazyLock<Regex> = LazyLock::new(|| {
    let version = "LLVM *([0-9]+)([.0-9a-z]*)";
    regex(&format!("Producer:.{{0,8}}?{version}.{{0,16}}?Reader:.{{0,8}}?{version}"))
});
static INVALID_TARGET: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?-u)target\s*ID[\s:']*(gfx\w+(?::[a-z]+[+-])+)"));
/// As clang puts it, or as GCC does before it gives the reason in the user's language.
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
static PLACE_IN_SOURCE: LazyLock<Regex> =
    LazyLock::new(|| regex(r":[0-9]+:[0-9]+: (fatal )?error:"));

fn target_of(evidence: &Evidence) -> Option<TargetId> {
    evidence.cell?.axes.target().cloned()
}

pub fn compiler_lacks_target(evidence: &Evidence) -> Option<Finding> {
    let TargetId { processor, .. } = target_of(evidence)?;
    let line =
        evidence.log.line_with(UNKNOWN_PROCESSOR).filter(|line| line.contains(&processor))?;
    let llvm = evidence.version(Axis::Llvm).filter(|_| target_lacks_feature(evidence).is_none())?;
    let summary = format!("{} does not know {processor}.", evidence.release(Axis::Llvm));
    let finding = Finding::new("compiler-lacks-target").summary(summary).because([line]);
    Some(match Processor::named(&processor).map(|known| known.first_llvm) {
        Some(first) if llvm.major() < first => {
            finding.fix(format!("Use LLVM {first} or later for {processor}."))
        }
        _ => finding,
    })
}

/// llc only warns of a processor that it does not know, and writes an object for none.
pub fn object_for_no_processor(evidence: &Evidence) -> Option<Finding> {
    let problem = evidence.object?.problems.iter().find(|it| **it == Problem::NoProcessor)?;
    (evidence.failed_at(BUILDING) || was_refused(evidence) && !evidence.is_prebuilt())
        .then(|| Finding::new("compiler-lacks-target").because([format!("the object: {problem}")]))
}

/// Clang words this just as it words an unknown processor.
pub fn target_lacks_feature(evidence: &Evidence) -> Option<Finding> {
    let line = evidence.log.line_with(&["invalid target ID"])?;
    let target: TargetId = INVALID_TARGET.captures(&evidence.log.unwrapped())?[1].parse().ok()?;
    let processor = Processor::named(&target.processor)?;
    let feature = match target {
        TargetId { xnack: Some(_), .. } if !processor.has_xnack => "xnack",
        TargetId { sramecc: Some(_), .. } if !processor.has_sramecc => "sramecc",
        _ => return None,
    };
    let finding = Finding::new("unsupported-feature").because([line]);
    let finding = finding.summary(format!("{} has no {feature} setting.", processor.name));
    Some(finding.fix(format!("Leave {feature} out of the target.")))
}

/// LLVM 12 writes version 3 whatever it is asked for, and says nothing.
pub fn compiler_lacks_code_object(evidence: &Evidence) -> Option<Finding> {
    let asked = evidence.cell?.axes.code_object_version()?;
    let written = evidence.object?.version?;
    (evidence.failed_at(BUILDING) && written != asked).then(|| {
        let finding = Finding::new("compiler-lacks-code-object")
            .because([format!("the object's header says v{written}")]);
        match evidence.log.has("compile does not pass code_object on") {
            true => finding
                .summary(format!(
                    "The cell is for code object v{asked}, but its command wrote v{written}."
                ))
                .fix("Give the compiler `-mcode-object-version={{ code_object }}` in `compile`."),
            false => finding.summary(format!(
                "The compiler was asked for code object v{asked}, but wrote v{written}."
            )),
        }
    })
}

/// LLVM ends every complaint about a bitcode file with who wrote it and who is reading it.
pub fn bitcode_from_another_llvm(evidence: &Evidence) -> Option<Finding> {
    let line = evidence.log.line_with(&["Producer: * Reader"])?;
    let unwrapped = evidence.log.unwrapped();
    let (_, [producer, producer_rest, reader, reader_rest]) =
        PRODUCER_AND_READER.captures(&unwrapped)?.extract();
    if (producer, producer_rest) == (reader, reader_rest) {
        return Some(Finding::new("bitcode-incompatible").because([line]).unless_explained());
    }
    let (producer, reader): (u32, u32) = (producer.parse().ok()?, reader.parse().ok()?);
    let bitcode = match evidence.cell {
        Some(_) if evidence.failed_at(&[Stage::Bitcode]) => {
            format!("The device libraries of {} were", evidence.release(Axis::DeviceLibs))
        }
        _ => "The bitcode was".into(),
    };
    let finding = if producer > reader {
        Finding::new("bitcode-too-new")
            .summary(format!(
                "{bitcode} written by LLVM {producer}, which is too new for LLVM {reader} to read."
            ))
            .fix(format!("Use LLVM {producer} or later, or the device libraries of an older ROCm."))
    } else if producer == reader {
        Finding::new("bitcode-too-new")
            .summary(format!("{bitcode} written by another build of LLVM {producer}, such as ROCm's fork, with additions that this one lacks."))
            .fix("Use the very LLVM that wrote the bitcode, or the next major release.")
    } else if evidence.log.has("Unknown attribute kind") {
        // AMD's releases have carried a lower number than the upstream commit that they came from.
        Finding::new("bitcode-too-new")
    } else {
        Finding::new("bitcode-too-old").summary(format!(
            "{bitcode} written by LLVM {producer}, in a form that LLVM {reader} no longer reads."
        ))
    };
    Some(finding.because([line]))
}

/// The libraries read the code object version from a symbol that one tiny library defines.
pub fn no_library_for_abi(evidence: &Evidence) -> Option<Finding> {
    let phrases = ["undefined * __oclc_ABI_version", "symbol __oclc_ABI_version is undefined"];
    let line = evidence.log.line_with(&phrases)?;
    let libraries = evidence.release(Axis::DeviceLibs);
    let version = evidence.cell.and_then(|cell| cell.axes.code_object_version());
    let version = version.unwrap_or(CODE_OBJECT_V6);
    let finding = Finding::new("device-libs-missing").because([line]);
    Some(if evidence.links_device_libraries() {
        finding
            .summary(format!("The device libraries of {libraries} predate code object v{version}, and have no oclc_abi_version_{version}00."))
            .fix(format!("Build with -mcode-object-version={}, or use the device libraries of a newer ROCm.", version - 1))
    } else {
        finding
            .summary("No oclc_abi_version library was linked, most often because the device libraries predate the code object version.")
            .fix("Link the oclc_abi_version library for the code object version. For v6, which LLVM 21 and later write by default, that takes ROCm 6.3; before it, build with -mcode-object-version=5.")
    })
}

/// Clang now mangles a generic pointer as `P`, where the libraries have `PU3AS0`.
pub fn builtin_renamed(evidence: &Evidence) -> Option<Finding> {
    let llvm = evidence.version(Axis::Llvm)?.major();
    let mut arguments = evidence.cell?.details.stages.iter().flat_map(|stage| &stage.command);
    let applies = llvm >= FIRST_LLVM_WITH_PLAIN_GENERIC_POINTERS
        && evidence.failed_at(&[Stage::Link])
        && arguments.any(|it| it.ends_with("/opencl.bc") || it.ends_with("/opencl.amdgcn.bc"));
    let lines = evidence.log.text().lines().filter(|it| BUILTIN_WITH_GENERIC_POINTER.is_match(it));
    let lines: Vec<_> = lines.map(String::from).collect();
    let libraries = evidence.release(Axis::DeviceLibs);
    (applies && !lines.is_empty()).then(|| {
        Finding::new("builtin-renamed")
            .summary(format!("LLVM {llvm} calls OpenCL built-ins that take a generic pointer by other symbol names than the device libraries of {libraries} define."))
            .because(lines)
    })
}

pub fn no_library_for_processor(evidence: &Evidence) -> Option<Finding> {
    let TargetId { processor, .. } = target_of(evidence)?;
    let message = evidence.cell?.message.as_ref().filter(|it| it.contains("oclc_isa_version"))?;
    let is_unreadable = evidence.log.has("Producer: * Reader");
    let libraries = evidence.release(Axis::DeviceLibs);
    (evidence.failed_at(&[Stage::Bitcode]) && !is_unreadable).then(|| {
        Finding::new("device-libs-missing")
            .summary(format!("The device libraries of {libraries} do not cover {processor}."))
            .fix(format!("Use the device libraries of a ROCm that knows {processor}."))
            .because([message.clone()])
    })
}

/// lld prints the version that it does not know as a raw byte.
pub fn lld_too_old(evidence: &Evidence) -> Option<Finding> {
    let line = evidence.log.line_with(&["error: unknown abi version"])?;
    let (version, first_lld) = match line.rsplit_once("\\u")?.1 {
        "{3}" => (5, 15),
        "{4}" => (6, 19),
        _ => return None,
    };
    let summary = format!("{} cannot link code object v{version}.", evidence.release(Axis::Lld));
    let older = version - 1;
    let fix = format!("Use lld {first_lld} or later, or build with -mcode-object-version={older}.");
    Some(Finding::new("lld-too-old").summary(summary).fix(fix).because([line]))
}

pub fn missing_header(evidence: &Evidence) -> Option<Finding> {
    let unwrapped = evidence.log.unwrapped();
    let (message, [header]) = MISSING_HEADER.captures(&unwrapped)?.extract();
    // Only the headers of the C++ standard library have neither a folder nor an extension.
    let is_standard = !header.contains(['/', '.']) && evidence.origin == Origin::Rocm;
    let id = if ROCM_HEADER.is_match(header) {
        "hip-headers-missing"
    } else {
        is_standard.then_some("cxx-library-missing")?
    };
    Some(Finding::new(id).because(evidence.log.line_with(&[message])))
}

pub fn source_error(evidence: &Evidence) -> Option<Finding> {
    let message = evidence.cell?.message.as_ref()?;
    let is_in_source = evidence.failed_at(&[Stage::Compile]) && PLACE_IN_SOURCE.is_match(message);
    is_in_source.then(|| Finding::new("source-error").because([message.clone()]).unless_explained())
}

/// LLVM also aborts on errors that it understands well, which then have a cause of their own.
pub fn compiler_crash(evidence: &Evidence) -> Option<Finding> {
    let crashed =
        evidence.cell.filter(|it| it.outcome == Outcome::Crash && evidence.failed_at(BUILDING));
    let record = crashed.and_then(|cell| cell.details.stages.last());
    let death =
        record.map(|record| format!("the {} stage ended with {}", record.stage, record.status));
    let line = evidence.log.line_with(LLVM_CRASH).filter(|_| evidence.origin == Origin::Rocm);
    (death.is_some() || line.is_some())
        .then(|| Finding::new("compiler-crash").because(death).because(line).unless_explained())
}
