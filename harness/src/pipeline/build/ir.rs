//! Checks a user's LLVM IR against its cell.
//!
//! A module's own attributes override llc's flags. llc would then write one processor's
//! instructions under another's header, and the runtime would be blamed for it.

use std::sync::LazyLock;

use regex::Regex;

static PROCESSOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^attributes .*"target-cpu"="([^"]+)""#).expect("the pattern is valid")
});
static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"!"amd(?:gpu|hsa)_code_object_version", i32 ([0-9])00"#)
        .expect("the pattern is valid")
});

/// `module` is in LLVM's text form.
pub fn conflict(module: &str, processor: &str, version: Option<u8>) -> Option<String> {
    let other = |pattern: &Regex, asked: &str| {
        pattern.captures_iter(module).map(|found| found[1].to_owned()).find(|it| it != asked)
    };
    if let Some(own) = other(&PROCESSOR, processor) {
        return Some(format!(
            "asked for {processor}, but the IR is for {own} by its \"target-cpu\" attribute"
        ));
    }
    let version = version?.to_string();
    let own = other(&VERSION, &version)?;
    Some(format!("asked for code object version {version}, but the IR's module flag says {own}"))
}
