//! Why a build tool could not be started, or was told of the GPU in words that it does not take.

use std::sync::LazyLock;

use regex::Regex;
use rocmatrix::amdgpu::target::TargetId;

use crate::diagnose::causes::{CandidateCause, Confidence, DiagnosisInput};
use crate::diagnose::log::{LogSource, TARGET_PATTERN, regex};

// All of these are for text without spaces, and `[^[:alnum:]]` stands for any quotation mark.

/// How clang, shells, make, Python, Triton and rocmatrix report a program that is not there.
static MISSING_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    let tool = r"(?: clang-offload-(?: bundler | packager | wrapper ) | clang-linker-wrapper
        | ld\.lld | llvm-(?: link | mc | objcopy | objdump ) | llc | (?: amd )? clang (?: \+\+ )?
        | hipcc | hipconfig | amdgpu-arch | offload-arch | rocm_agent_enumerator | rocminfo )";
    let version = r"(?: -[0-9]+ )? (?: \.exe )?";
    regex(&format!(
        r#"(?x) (?<by_clang> Executable [^[:alnum:]]+ ([[:word:].+-]+) [^[:alnum:]]+ doesn.texist )
        | ({tool}) {version} ['":]* (?: (?: command | binary )? notfound | isnotrecognizedas )
        | ({tool}) {version} ['"]? :Nosuchfileordirectory (?: [^:] | $ )
        | (?: Nosuchfileordirectory: | commandnotfound: ) ['"]? (?: [[:word:]/.-]* / )? ({tool}) {version} (?: [^/._-] | $ )
        | hasno ({tool})"#
    ))
});
/// A target with features or a triple, in a message about an unknown processor.
static UNKNOWN_PROCESSOR: LazyLock<Regex> = LazyLock::new(|| {
    let target = format!("(?: amdgcn-amd-amdhsa-- )? {TARGET_PATTERN}");
    regex(&format!(
        r"(?ix) ({target}) [^[:alnum:]]* isnotarecognizedprocessor
        | (?: unknowntargetCPU | unsupportedtarget | gpuarchitecture ) [^[:alnum:]]* ({target})"
    ))
});
const UNKNOWN_PROCESSOR_PHRASES: &[&str] = &[
    "is not a recognized processor",
    "unknown target CPU",
    "unsupported target",
    "gpu architecture",
];

/// Programs also look for tools that they can do without, so any other cause comes first.
pub fn tool_missing(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let text = failure.log.without_spaces();
    let found = MISSING_TOOL.captures(text)?;
    let tool = found.iter().flatten().last()?;
    let is_for_gpus = match failure.source {
        LogSource::Rocm => true,
        LogSource::Unknown => found.name("by_clang").is_some() || tool.as_str().contains("offload"),
        LogSource::Other => false,
    };
    // The match may end with the first letter of the next message.
    let message = &text[found.get_match().start()..tool.end()];
    let phrases = ["not found", "No such file", "doesn't exist", "is not recognized"];
    let phrases = phrases.map(|end| format!("{message} * {end}"));
    let line = failure.log.line_with(&phrases).or_else(|| failure.log.line_with(&[message]));
    let line = line.filter(|_| is_for_gpus)?;

    let tool = tool.as_str();
    let package = match tool {
        _ if tool.starts_with("clang-") => {
            " Distributions ship it apart from clang, as `clang-tools`."
        }
        "ld.lld" | "lld" => {
            " Its package is `lld`, and Triton takes its path from TRITON_HIP_LLD_PATH."
        }
        _ => "",
    };
    let is_aside = line.to_ascii_lowercase().contains("warn") || !failure.statuses.is_empty();
    let cause = CandidateCause::new("tool-missing")
        .with_summary(format!(
            "The program {tool} is not installed, or is not where it was looked for."
        ))
        .with_fix(format!(
            "Install {tool} from the release that you build with, and put it on PATH.{package}"
        ))
        .with_evidence([line]);
    Some(if is_aside { cause.with_confidence(Confidence::Hinted) } else { cause }.fallback())
}

/// The runtime names a GPU with its features, and LLVM's back end takes only the processor.
pub fn target_id_as_processor(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let text = failure.log.without_spaces();
    let (given, target) = UNKNOWN_PROCESSOR.captures_iter(text).find_map(|found| {
        let (_, [given]) = found.extract();
        let target: TargetId = given.parse().ok()?;
        (!given.eq_ignore_ascii_case(&target.processor)).then_some((given, target))
    })?;
    let processor = &target.processor;
    let settings = [("sramecc", target.sramecc), ("xnack", target.xnack)].into_iter();
    let features: Vec<_> = settings
        .filter_map(|(name, is_on)| Some(format!("{}{name}", if is_on? { '+' } else { '-' })))
        .collect();
    let features = match features.join(",") {
        features if features.is_empty() => features,
        features => format!(" Give the features apart from it, as llc's `-mattr={features}` does."),
    };
    let cause = CandidateCause::new("target-id-as-processor")
        .with_summary(format!("The compiler was given the whole target ID {given} where it takes only the processor, {processor}."))
        .with_fix(format!("Pass {processor} as the processor, or update the program that calls the compiler.{features}"));
    Some(cause.with_evidence(failure.log.line_with(UNKNOWN_PROCESSOR_PHRASES)))
}

/// Triton brings its own LLVM, and keeps its own list of chips.
pub fn triton_lacks_target(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let line = failure.log.line_with(&["error: unsupported target"])?;
    let text = failure.log.without_spaces();
    let (_, [given]) = UNKNOWN_PROCESSOR.captures(text)?.extract();
    if !text.contains(".py") || target_id_as_processor(failure).is_some() {
        return None;
    }
    let cause = CandidateCause::new("compiler-lacks-target")
        .with_summary(format!("This Triton does not compile for {given}."))
        .with_fix(format!("Use a release or a fork of Triton that supports {given}, or turn off what calls it, such as `torch.compile`. Another LLVM does not help."));
    Some(cause.with_evidence([line]))
}
