//! Messages as people should read them: without long paths, and with backticks shown as code.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::results::{Cell, Outcome};
use crate::util::text::{escape, printable};

/// A folder of the store. The group is the name of a release, without its digest.
static STORE_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let release = r"(?:releases|device-libs|unpacked)/([^\s/]+)-[0-9a-f]{32}(/)";
    let nameless = r"(?:builds/[0-9a-f]{32}|rocmatrix/scratch/\w+/\w+)/";
    Regex::new(&format!(r#"~?(?:/[^\s/:'"`]+)*/(?:{release}|{nameless})"#)).expect("it is valid")
});

/// Text between backticks. GNU tools quote as in `` `this' ``, which must not pair up.
static CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\B`([^`\s](?:[^`\n]*[^`\s])?)`\B").expect("it is valid"));

/// Makes `llvm-17/bin/llc` of that tool's path in the store. The logs keep the whole path.
pub fn with_short_paths(text: &str) -> Cow<'_, str> {
    if text.contains('/') { STORE_FOLDER.replace_all(text, "$1$2") } else { text.into() }
}

/// The message of an `error` is left as it is, since the user may have to mend the path it names.
pub fn message(outcome: Outcome, text: &str) -> Cow<'_, str> {
    if outcome == Outcome::Error { text.into() } else { with_short_paths(text) }
}

pub fn message_of(cell: &Cell) -> Option<Cow<'_, str>> {
    Some(message(cell.outcome, cell.message.as_deref()?))
}

pub fn html(text: &str) -> String {
    let plain = |text: &str| html_escape::encode_text(text).into_owned();
    convert(text, plain, |code| format!("<code>{}</code>", plain(code)))
}

/// For a line outside a table. Nothing in a code span is read as syntax there.
pub fn markdown(text: &str) -> String {
    convert(text, escape::markdown, |code| format!("`{}`", printable(code)))
}

fn convert(text: &str, plain: impl Fn(&str) -> String, code: impl Fn(&str) -> String) -> String {
    let mut converted = String::new();
    let mut done = 0;
    for span in CODE.find_iter(text) {
        converted += &plain(&text[done..span.start()]);
        converted += &code(span.as_str().trim_matches('`'));
        done = span.end();
    }
    converted + &plain(&text[done..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_in_the_store_are_shortened() {
        let digest = "0123456789abcdef".repeat(2);
        let text = format!(
            "~/.cache/rocmatrix/releases/llvm-17-{digest}/bin/llc: -I/s/unpacked/kernels-{digest}/a.h \
             '/s/builds/{digest}/k.o' /scratch/ada/work/k.cl /opt/releases/rocm-6/lib"
        );
        assert_eq!(
            with_short_paths(&text),
            "llvm-17/bin/llc: -Ikernels/a.h 'k.o' /scratch/ada/work/k.cl /opt/releases/rocm-6/lib"
        );
    }

    #[test]
    fn paired_backticks_become_code_and_all_else_stays_text() {
        assert_eq!(html("`<a>` & `b c`."), "<code>&lt;a&gt;</code> &amp; <code>b c</code>.");
        assert_eq!(html("to `a' and `b'"), "to `a' and `b'");
        assert_eq!(markdown("*a* `*b*` `c"), r"\*a\* `*b*` \`c");
    }
}
