//! Builds a source with its compiler, and with the device library that its language implies.

use super::cache::Artifact;
use super::halt::{Flow, Halt, Verdict};
use super::work::Work;
use super::{comgr, llvm};
use crate::matrix::{Compiler, Language, Source};
use crate::results::Stage;

pub fn build(work: &mut Work, source: &Source) -> Flow<Artifact> {
    let build_as_described = match source.compiler {
        Compiler::Llvm => llvm::build,
        Compiler::Comgr => comgr::build,
    };
    let before = work.cell.clone();
    match build_as_described(work, source) {
        Err(Halt::Verdict(verdict))
            if let Some(library) = library_of_language(source, &verdict) =>
        {
            work.cell = before;
            let libraries = [&source.libraries[..], &[library.into()]].concat();
            build_as_described(work, &Source { libraries, ..source.clone() })
        }
        result => result,
    }
}

/// The device library that defines the built-in function which lld missed. Those are part of the
/// language, so their absence would be our fault and no finding.
fn library_of_language(source: &Source, verdict: &Verdict) -> Option<&'static str> {
    let message = &verdict.message;
    let library = match source.language {
        // Built-ins are overloaded: lld shows `get_global_id(unsigned int)`, or the mangled name.
        Language::OpenCl if message.ends_with(')') || message.contains(": _Z") => "opencl",
        Language::Hip if message.contains("__ockl_") || message.contains("__ocml_") => "hip",
        _ => return None,
    };
    let is_missed = verdict.stage == Some(Stage::Link) && message.contains("undefined");
    (is_missed && !source.libraries.iter().any(|name| name == library)).then_some(library)
}
