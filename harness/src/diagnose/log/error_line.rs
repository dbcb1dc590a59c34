//! Choosing the one line of a tool's output that says what went wrong.

use itertools::Itertools;

use super::without_colour;
use crate::util::text::printable;

const MAX_LENGTH: usize = 500;

/// Words that mark an error, in groups from the most reliable to the least.
const ERROR_WORDS: [&[&str]; 3] = [
    &[
        "error:",
        "error :",
        "fatal:",
        "exception:",
        "hsa_status_error",
        "hiperror",
        "fault by gpu",
        "exception by gpu",
        "assertion `",
        "assertion '",
        "is not a recognized processor",
    ],
    &["error", "fail", "cannot", "can't", "could not", "unable", "no such", "not found", "denied"],
    &["abort", "fault", "panic", "invalid", "unsupported", "unknown", "undefined", "mismatch"],
];

/// After a GPU fault, ROCr may try to dump the GPU's memory. These words mark its lines about that.
const CORE_DUMP_WORDS: [&str; 2] = ["gpu core dump", "gpu coredump"];
/// What it prints about the step of the dump that failed. Other tools may print these too.
const CORE_DUMP_STEPS: [&str; 12] = [
    "debug interface",
    "failed to fetch",
    "nt_amdgpu_core_state",
    "/maps'",
    "failed to read gpu memory",
    "while reading vram",
    "core file size",
    "failed to allocate file",
    "failed to write elf header",
    "failed to write program header",
    "failed to write segment",
    "core dump",
];

/// The first error line as the tool printed it, without colours and with control bytes spelt out.
pub fn first_error_line(log: &str) -> Option<String> {
    let log = without_core_dump(&without_colour(log));
    let error_line = ERROR_WORDS.iter().find_map(|words| {
        first_line(&log, |line| !is_warning(line) && words.iter().any(|word| has_word(line, word)))
    });
    // When ROCr gives up on a GPU, it only prints a warning that something failed.
    let line = error_line.or_else(|| first_line(&log, |line| has_word(line, "failed")))?;
    Some(printable(&line[..line.floor_char_boundary(MAX_LENGTH)].replace('\t', " ")).into())
}

/// A dump that failed is a result of the fault, and says nothing about it.
fn without_core_dump(log: &str) -> String {
    let has_any = |line: &str, words: &[&str]| {
        let line = line.to_ascii_lowercase();
        words.iter().any(|word| line.contains(word))
    };
    if !has_any(log, &CORE_DUMP_WORDS) {
        return log.to_owned();
    }
    let is_about_dump = |line| has_any(line, &CORE_DUMP_WORDS) || has_any(line, &CORE_DUMP_STEPS);
    log.lines().filter(|line| !is_about_dump(line)).join("\n")
}

/// `is_wanted` gets each line in lower case.
fn first_line(log: &str, is_wanted: impl Fn(&str) -> bool) -> Option<&str> {
    log.lines().find(|line| is_wanted(&line.to_ascii_lowercase())).map(str::trim)
}

fn is_warning(line: &str) -> bool {
    line.contains("warning:") || line.contains("note:")
}

/// The `fault` in `default` and the `error` in `-Werror` do not count.
fn has_word(line: &str, word: &str) -> bool {
    line.match_indices(word)
        .any(|(at, _)| !line[..at].ends_with("de") && !line[..at].ends_with("-w"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_is_chosen_over_what_surrounds_it() {
        for (log, line) in [
            (
                "a.cl:1: warning: error: no\na.cl:2: \x1b[31merror:\x1b[0m x\r\n1 error",
                "a.cl:2: error: x",
            ),
            (
                "ld.lld: error: unknown abi version: \x04\n",
                "ld.lld: error: unknown abi version: \\u{4}",
            ),
            ("Traceback:\n  raise ValueError(x)\nValueError: 3", "ValueError: 3"),
            (
                "by default\nllvm-link: No such file or directory",
                "llvm-link: No such file or directory",
            ),
            ("Warning: Agent creation failed.\nThe GPU", "Warning: Agent creation failed."),
        ] {
            assert_eq!(first_error_line(log).as_deref(), Some(line));
        }
    }

    #[test]
    fn a_failed_core_dump_is_not_the_error() {
        for dump in [
            "Failed to allocate file: Bad file descriptor\nGPU core dump failed\n",
            "Failed to write segment data to pipe: Broken pipe\n\
             GPU coredump: handler exited with error (status: 1)\nGPU core dump failed\n",
        ] {
            assert_eq!(first_error_line(dump), None);
            assert_eq!(first_error_line(&format!("{dump}test failed")).unwrap(), "test failed");
        }
        assert!(first_error_line("Failed to allocate file: No space").is_some());
    }

    #[test]
    fn output_without_an_error_has_no_error_line() {
        assert_eq!(first_error_line("cc -Werror default.c\ndone\n"), None);
    }
}
