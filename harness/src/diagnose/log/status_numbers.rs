//! Telling which of the many numbers in a log are statuses.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rocmatrix::amdgpu::status::{hip_name, hsa_name};

use super::statuses::StatusMatch;
use super::{Log, regex};
use crate::diagnose::catalogue::{StatusCode, parse_number};

/// These HSA statuses are rare as ordinary numbers, so a word like "error" before one is enough.
/// Smaller numbers, and 4096 above all, are common in any log.
const DISTINCTIVE: Range<u32> = 0x1001..0x2000;
/// The statuses from an aperture violation to a memory fault.
const QUEUE_ERRORS: Range<u32> = 0x29..0x2c;
/// How many bytes before a hexadecimal number are read too, in case its line was wrapped there.
const HEX_LOOKBEHIND: usize = 20;

/// A number, with any keyword before it that suggests a status, and any unit after it that rules
/// a status out.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?ix-u)
        (?P<keyword>
            (?: status(?:_t)? | code | err(?:or)?(?:_t)? | return(?:ed|s|ing)? | ret | rc
                | fail(?:ed|s|ure)? | (?P<weak> result | gave | gives | got | -> | => | \) \ * = ) )
            (?: [\s:=\#(\[]+ (?: with | is | was | value ) )? [\s:=\#(\[]*
        )?
        \b (?P<number> 0x[0-9a-f]{1,8} | \d{1,5} ) \b
        (?P<unit> [.:]\d | \ * (?: bytes | [kmg]i?b | ms | elements | items | tests ) \b )?",
    )
});

/// Each number that is a status, and where it is in the log's text.
pub(super) fn find(log: &Log) -> impl Iterator<Item = StatusMatch> {
    let numbers =
        NUMBER.captures_iter(log.text()).filter_map(|found| NumberInLog::read(log, &found));
    numbers.filter_map(|number| Some(StatusMatch { code: number.code()?, span: number.span }))
}

pub(super) fn follows_comparison(log: &Log, offset: usize) -> bool {
    let before = log.text()[..offset].trim_end();
    ["==", "!=", "<=", ">="].iter().any(|operator| before.ends_with(operator))
}

/// How strongly the word before a number says that the number is a status.
#[derive(Clone, Copy, PartialEq, Eq)]
enum StatusKeyword {
    None,
    /// The word can go before any value, as in "got 4112" or "KeyError: 4112".
    Weak,
    /// As in "status 4112" or "failed with 4112".
    Strong,
}

struct NumberInLog {
    value: u32,
    span: Range<usize>,
    is_hex: bool,
    keyword: StatusKeyword,
    /// Whether it follows an operator such as `==`.
    is_compared: bool,
    /// The message that holds the number, in lower case.
    line: String,
}

impl NumberInLog {
    /// `None` if the number cannot be a status, whatever the rest of its line says.
    fn read(log: &Log, found: &Captures) -> Option<Self> {
        if found.name("unit").is_some() {
            return None;
        }
        let digits = found.name("number")?;
        let value = parse_number(digits.as_str())?;
        let is_hex = digits.as_str().contains(['x', 'X']);
        let start = found.get_match().start();
        let is_inside_word = log.text()[..start].ends_with(|c: char| c.is_ascii_alphabetic());
        let keyword = match found.name("keyword") {
            None => StatusKeyword::None,
            Some(_) if is_inside_word || found.name("weak").is_some() => StatusKeyword::Weak,
            Some(_) => StatusKeyword::Strong,
        };
        let is_known = hsa_name(value).or(hip_name(value)).is_some();
        let stands_out = keyword != StatusKeyword::None || is_hex || DISTINCTIVE.contains(&value);
        if !is_known || !stands_out {
            return None;
        }
        let lookbehind = if is_hex { HEX_LOOKBEHIND } else { 0 };
        let start = log.text().floor_char_boundary(start.saturating_sub(lookbehind));
        let line = log.quote_whole_message(start..digits.end()).to_ascii_lowercase();
        let is_compared = follows_comparison(log, digits.start());
        Some(Self { value, span: digits.range(), is_hex, keyword, is_compared, line })
    }

    fn code(&self) -> Option<StatusCode> {
        let value = self.value;
        // A test's assertion is full of numbers that it expected, or that count something.
        let is_in_assertion = self.has_word(&["assert", "expect"]);
        if DISTINCTIVE.contains(&value) {
            let is_expected_value = is_in_assertion && self.is_compared;
            return (self.is_hsa_status() && !is_expected_value).then_some(StatusCode::Hsa(value));
        }
        if is_in_assertion || self.is_compared {
            return None;
        }
        let has_keyword = self.keyword != StatusKeyword::None || self.has_word(&["aborting"]);
        let is_queue_error = QUEUE_ERRORS.contains(&value) && self.has_word(&["queue"]);
        // A process's exit code is not a HIP status, even if the line names `hipcc`.
        let is_exit_code = self.has_word(&["exit", "make", "hipcc", "killed"]);
        if is_exit_code || !has_keyword {
            None
        } else if (self.names_hsa() && hsa_name(value).is_some()) || is_queue_error {
            Some(StatusCode::Hsa(value))
        } else {
            self.has_word(&["hip"]).then_some(StatusCode::Hip(value))
        }
    }

    /// Decides for a number in the `DISTINCTIVE` range.
    fn is_hsa_status(&self) -> bool {
        match self.keyword {
            StatusKeyword::Strong => true,
            StatusKeyword::Weak => self.is_hex || self.names_hsa(),
            StatusKeyword::None => {
                let tells_of_failure = self.is_hex && self.has_word(&["err", "fail", "status"]);
                let is_other_quantity =
                    self.has_word(&["addr", "offset", "size", "doorbell", "line", "pid", "port"]);
                !is_other_quantity && (self.names_hsa() || tells_of_failure)
            }
        }
    }

    fn names_hsa(&self) -> bool {
        self.has_word(&["hsa", "rocdevice", "callbackqueue"])
    }

    fn has_word(&self, beginnings: &[&str]) -> bool {
        let mut words = self.line.split(|letter: char| !letter.is_ascii_alphanumeric());
        words.any(|word| beginnings.iter().any(|beginning| word.starts_with(beginning)))
    }
}
