//! Searches a log for a tool's message. The modules below read particular facts out of a log.
//!
//! Terminals and mail wrap lines, even inside a word, and each tool that relays a message quotes
//! it in its own way. So the search ignores case, white space and punctuation.

mod error_line;
mod gpus;
mod machine;
mod source;
mod status_numbers;
mod statuses;
mod targets;

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

pub use self::error_line::first_error_line;
pub use self::gpus::{LoggedGpu, LoggedGpus};
pub use self::machine::{is_from_windows, override_value};
pub use self::source::LogSource;
pub use self::statuses::{ReportedStatus, reported_statuses, statuses_in};
pub use self::targets::{LoggedTargets, TARGET_PATTERN, targets_listed_after};
use crate::util::text::printable;

/// How many letters the `*` in a phrase may stand for.
const MAX_GAP: usize = 100;
/// How much of a long line is quoted on each side of a match, in bytes.
const MAX_CONTEXT: usize = 300;
/// How many bytes before a match to look for the start of a message that spans several lines.
const MAX_MESSAGE_START: usize = 60;

const HTML_QUOTES: [&str; 4] = ["&#39;", "&#x27;", "&apos;", "&quot;"];

/// Colour and cursor codes. Copying a log may drop their escape byte or spell it out.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x) (?: \x1b | \^\[ | \\(?:033|x1[bB]|u001[bB]|e) | ␛ | \u{fffd} ) \[ [0-9;?]* [A-Za-z]
        | \[ [0-9;]+ m | \x1b \] [^\x07\x1b\n]* (?: \x07 | \x1b\\ ) | \x1b \( B",
    )
});

/// What CI systems, syslog, dmesg, pytest, Docker and MPI put before each line.
static LINE_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?mx-u) ^ (?: [\ \t]* (?:
            (?u: [^\t\n]+ \t [^\t\n]+ \t )? \[? (?: \d+[-/]\d\d[-/]\d\d [T\ ] )?
                \d\d:\d\d:\d\d (?: [.,]\d+ )? (?: Z | [+-]\d\d:?\d\d )? \]? :?
            | \[ \ * \+? \d+\.\d+ \] | \[ [A-Za-z\ ]+ \d+ \ [\d:]+ \ \d+ \]
            | [A-Z][a-z][a-z] \ + \d+ \ [\d:]+ \ [\w.-]+ \ [\w.\[\]-]+ :
            | \#\d+ \ \d+\.\d+ | \[rank\d+\]: | \d+> | E (?: \ \ | $ )
        ) \ ? )+",
    )
});

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is ours")
}

/// A log, prepared for searching.
pub struct Log {
    text: String,
    without_spaces: String,
    /// The characters of `text` that count in a search, in lower case.
    letters: String,
    /// Where each of `letters` is in `text`.
    offsets: Vec<u32>,
}

impl Log {
    pub fn new(text: &str) -> Self {
        let text = clean(text);
        let (letters, offsets) = text
            .bytes()
            .zip(0..=u32::MAX)
            .filter(|(byte, _)| is_searchable(*byte))
            .map(|(byte, offset)| (char::from(byte.to_ascii_lowercase()), offset))
            .unzip();
        let without_spaces = text.split_whitespace().collect();
        Self { text, without_spaces, letters, offsets }
    }

    /// The log without its colour codes, timestamps and carriage returns.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// All the lines as one, for reading a value that wrapping may have cut in two.
    pub fn joined_lines(&self) -> String {
        self.text.lines().map(str::trim).collect()
    }

    /// The log with no white space, for a pattern that must match however the lines were wrapped.
    pub fn without_spaces(&self) -> &str {
        &self.without_spaces
    }

    /// Whether a word begins with these lower-case letters. A line break may fall between them.
    pub fn has_word_starting_with(&self, letters: &str) -> bool {
        self.letters.match_indices(letters).any(|(at, _)| {
            let first = self.offset(at);
            let last = self.offset(at + letters.len() - 1);
            let starts_word = first == 0 || !self.is_alphanumeric_at(first - 1);
            let is_unbroken =
                self.text[first..=last].bytes().all(|byte| is_searchable(byte) || byte == b'\n');
            starts_word && is_unbroken
        })
    }

    pub fn has(&self, phrase: &str) -> bool {
        self.find(phrase).next().is_some()
    }

    pub fn has_any(&self, phrases: &[impl AsRef<str>]) -> bool {
        phrases.iter().any(|phrase| self.has(phrase.as_ref()))
    }

    /// The first line with one of the phrases, trying them in order.
    pub fn line_with(&self, phrases: &[impl AsRef<str>]) -> Option<String> {
        let span = phrases.iter().find_map(|phrase| self.find(phrase.as_ref()).next())?;
        Some(self.quote(span))
    }

    /// Where in `text` the phrase occurs. It matches whole words, unless it ends in `_` or `.`,
    /// and a `*` in it stands for a few words or none.
    pub fn find(&self, phrase: &str) -> impl Iterator<Item = Range<usize>> {
        let pieces: Vec<String> = phrase.split('*').map(searchable_letters).collect();
        let mut from = 0;
        std::iter::from_fn(move || {
            loop {
                let start = from + self.letters.get(from..)?.find(pieces.first()?)?;
                from = start + 1;
                if let Some(end) = self.match_at(start, &pieces) {
                    return Some(self.offset(start)..self.offset(end - 1) + 1);
                }
            }
        })
    }

    /// The lines of `text` that the span touches, joined into one.
    pub fn quote(&self, span: Range<usize>) -> String {
        let from = self.text.ceil_char_boundary(span.start.saturating_sub(MAX_CONTEXT));
        let to = self.text.floor_char_boundary(span.end + MAX_CONTEXT);
        let start = self.text[from..span.start].rfind('\n').map_or(from, |at| from + at);
        let end = self.text[span.end..to].find('\n').map_or(to, |at| span.end + at);
        printable(&self.text[start..end].split_whitespace().join(" ")).into()
    }

    /// Like `quote`, but starts earlier if the line continues a message. A line does so if it is
    /// indented, or if the line before it ends in a colon.
    pub fn quote_whole_message(&self, span: Range<usize>) -> String {
        let earliest = self.text.ceil_char_boundary(span.start.saturating_sub(MAX_MESSAGE_START));
        let breaks =
            self.text[earliest..span.start].rmatch_indices('\n').map(|(at, _)| earliest + at);
        let is_continued = |at: &usize| {
            self.text[..*at].ends_with(':') || self.text[at + 1..].starts_with([' ', '\t'])
        };
        let start = breaks.take_while(is_continued).last().unwrap_or(span.start);
        self.quote(start..span.end)
    }

    /// Returns where the match ends in `letters`.
    fn match_at(&self, start: usize, pieces: &[String]) -> Option<usize> {
        let (first, rest) = pieces.split_first()?;
        let mut end = start + first.len();
        if !self.is_whole_words(start..end) {
            return None;
        }
        for piece in rest {
            let window = &self.letters[end..self.letters.len().min(end + MAX_GAP + piece.len())];
            let mut spans =
                window.match_indices(piece).map(|(at, _)| end + at..end + at + piece.len());
            let found = spans.find(|span| self.is_whole_words(span.clone()))?;
            end = found.end;
        }
        Some(end)
    }

    fn is_whole_words(&self, letters: Range<usize>) -> bool {
        if letters.is_empty() {
            return false;
        }
        let first = self.offset(letters.start);
        let last = self.offset(letters.end - 1);
        let word_continues_after =
            |at: usize| self.is_alphanumeric_at(at) && self.is_alphanumeric_at(at + 1);
        let starts_inside_word = first > 0 && word_continues_after(first - 1);
        !starts_inside_word && !word_continues_after(last)
    }

    fn is_alphanumeric_at(&self, offset: usize) -> bool {
        self.text.as_bytes().get(offset).is_some_and(u8::is_ascii_alphanumeric)
    }

    fn offset(&self, letter: usize) -> usize {
        self.offsets[letter] as usize
    }
}

fn is_searchable(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')
}

fn searchable_letters(phrase: &str) -> String {
    let letters = phrase.bytes().filter(|byte| is_searchable(*byte));
    letters.map(|byte| char::from(byte.to_ascii_lowercase())).collect()
}

fn without_colour(text: &str) -> String {
    COLOUR.replace_all(text, "").replace("\r\n", "\n").replace('\r', "\n")
}

fn clean(text: &str) -> String {
    // A log inside JSON or a Python exception has its line breaks spelt out.
    let text = without_colour(text).replace("\\r\\n", "\n").replace("\\n", "\n");
    let text = text.replace("\\t", " ").replace('\u{a0}', " ").replace('\0', "");
    let text = HTML_QUOTES.iter().fold(text, |text, quote| text.replace(quote, "'"));
    LINE_PREFIX.replace_all(&text, "").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_found_however_it_was_pasted() {
        for text in [
            "ld.lld: error: unknown abi version",
            "ld.lld: \x1b[0;1;31merror: \x1b[0munknown abi version",
            "ld.lld: [0;31merror: ^[[0munknown \\u001b[1mabi version",
            "ld.lld: error: unkn\r\nown abi\r\n    version",
            "2025-01-02T03:04:05.6789Z ld.lld: error: unknown\n2025-01-02T03:04:05.6790Z abi version",
            "job\tstep\t2025-01-02T03:04:05Z error: unknown\njob\tstep\t2025-01-02T03:04:05Z abi version",
            "[  12.500] error: unknown\n[  12.501] abi version",
            "[10:11:12] error: unknown\n[10:11:12] abi version",
            "Jan  2 03:04:05 box cc[7]: error: unknown\nJan  2 03:04:05 box cc[7]: abi version",
            "E   error: unknown\nE   abi version",
            "#8 1.25 error: unknown\n#8 1.26 abi version",
            "> error: unknown\n> abi version",
            "b'linking\\nerror: unknown abi version'",
        ] {
            assert!(Log::new(text).has("error: unknown abi version"), "{text:?}");
        }
    }

    #[test]
    fn only_whole_words_match() {
        let log = Log::new("amdgpu hangcheck; GPU hanging; symbol __ocml_sin");
        assert!(!log.has("gpu hang"));
        assert!(log.has("symbol __ocml_"));
    }

    #[test]
    fn a_star_spans_a_few_words_only() {
        assert!(Log::new("symbol \"f\" is undefined").has("symbol * is undefined"));
        let far = format!("symbol {} is undefined", "word ".repeat(50));
        assert!(!Log::new(&far).has("symbol * is undefined"));
    }

    #[test]
    fn a_quote_is_the_whole_line_with_control_bytes_spelt_out() {
        let log = Log::new("before\nld.lld: unknown\n  abi version: \x04\nafter");
        assert_eq!(log.line_with(&["unknown abi"]).unwrap(), "ld.lld: unknown abi version: \\u{4}");
    }
}
