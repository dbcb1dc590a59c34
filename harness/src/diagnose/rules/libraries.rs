//! Why the libraries in a process do not fit together.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::execute::DYING;
use crate::diagnose::evidence::Evidence;
use crate::diagnose::finding::Finding;
use crate::diagnose::log::regex;
use crate::diagnose::origin::Origin;

/// As the dynamic loader, the linker and `ldd` put it.
static UNMET_NEED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?-u)\.so[.\d]*(?::\s*undefined\s*(?:symbol|reference)|\s*=>\s*not\s*found)")
});
static LLVM_LIBRARY: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)libLLVM(?:-|\.so\.)(\d\d?)"));

/// A symbol that a shared library lacks is no fault of the kernel's, though the words are alike.
pub fn unmet_need(evidence: &Evidence) -> Option<Finding> {
    let log = (evidence.origin == Origin::Rocm).then_some(&evidence.log)?;
    let line = log.line_with(&[UNMET_NEED.find(&log.unwrapped())?.as_str()])?;
    Some(Finding::new("missing-library").because([line]))
}

/// Two copies often collide without a word, and only the backtrace shows both.
pub fn two_llvms_in_a_crash(evidence: &Evidence) -> Option<Finding> {
    let death = evidence.log.line_with(DYING)?;
    let text = evidence.log.unwrapped();
    let versions = LLVM_LIBRARY.captures_iter(&text).map(|found| found[1].to_owned());
    let (one, other) = versions.unique().next_tuple()?;
    let both = format!("the log names the libraries of both LLVM {one} and LLVM {other}");
    Some(Finding::new("duplicate-llvm").because([death, both]).unless_explained())
}
