//! Why the libraries in a process do not fit together.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::execute::CRASH_PHRASES;
use crate::diagnose::causes::{CandidateCause, DiagnosisInput};
use crate::diagnose::log::{LogSource, regex};

/// How the dynamic loader, the linker and `ldd` report a missing library or symbol.
static UNRESOLVED_DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?-u)\.so[.\d]*(?::\s*undefined\s*(?:symbol|reference)|\s*=>\s*not\s*found)")
});
static LLVM_LIBRARY: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)libLLVM(?:-|\.so\.)(\d\d?)"));
static NEEDS_EXECUTABLE_STACK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(lib[[:word:]+-]*\.so[.0-9]*):cannotenableexecutablestack"));

/// A shared library's undefined symbol reads like a kernel's, but the kernel is not at fault.
pub fn unresolved_library_or_symbol(failure: &DiagnosisInput) -> Option<CandidateCause> {
    if failure.source != LogSource::Rocm {
        return None;
    }
    let text = failure.log.joined_lines();
    let message = UNRESOLVED_DEPENDENCY.find(&text)?.as_str();
    let line = failure.log.line_with(&[message])?;
    Some(CandidateCause::new("missing-library").with_evidence([line]))
}

/// Two copies of LLVM often crash a process with no message. Only the backtrace shows both.
pub fn two_llvms_in_a_crash(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let crash_line = failure.log.line_with(CRASH_PHRASES)?;
    let text = failure.log.joined_lines();
    let versions = LLVM_LIBRARY.captures_iter(&text).map(|found| found[1].to_owned());
    let (one, other) = versions.unique().next_tuple()?;
    let both = format!("the log names the libraries of both LLVM {one} and LLVM {other}");
    Some(CandidateCause::new("duplicate-llvm").with_evidence([crash_line, both]).fallback())
}

pub fn executable_stack(failure: &DiagnosisInput) -> Option<CandidateCause> {
    let line = failure.log.line_with(&["cannot enable executable stack"])?;
    if failure.source == LogSource::Other {
        return None;
    }
    let text = failure.log.without_spaces();
    let (_, [library]) = NEEDS_EXECUTABLE_STACK.captures(text)?.extract();
    let cause = CandidateCause::new("executable-stack").with_evidence([line]);
    let summary = cause.entry.summary.replacen("A shared library", library, 1);
    Some(cause.with_summary(summary))
}
