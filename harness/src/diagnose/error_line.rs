//! Choosing the one line of a tool's output that says what went wrong.

use super::log::without_colour;
use crate::util::text::printable;

const MAX_LENGTH: usize = 500;

/// From the surest sign of an error to the weakest.
const SIGNS: [&[&str]; 3] = [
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

/// The first error line as the tool printed it, without colours and with control bytes spelt out.
pub fn first_error_line(log: &str) -> Option<String> {
    let log = without_colour(log);
    let lines = || log.lines().map(|line| (line.trim(), line.to_ascii_lowercase()));
    let is_aside = |line: &str| line.contains("warning:") || line.contains("note:");
    let first = |signs: &[&str], allow_asides: bool| {
        lines().find(|(_, lower)| {
            (allow_asides || !is_aside(lower)) && signs.iter().any(|sign| has_sign(lower, sign))
        })
    };
    // ROCr calls it a warning when it gives up on a GPU.
    let (line, _) =
        SIGNS.iter().find_map(|signs| first(signs, false)).or_else(|| first(&["failed"], true))?;
    Some(printable(&line[..line.floor_char_boundary(MAX_LENGTH)].replace('\t', " ")).into())
}

/// `default` is no fault, and `-Werror` no error.
fn has_sign(line: &str, sign: &str) -> bool {
    line.match_indices(sign)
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
    fn output_without_an_error_has_no_error_line() {
        assert_eq!(first_error_line("cc -Werror default.c\ndone\n"), None);
    }
}
