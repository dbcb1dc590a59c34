//! Telling which of the many numbers in a log are statuses.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rocmatrix::amdgpu::status::{hip_name, hsa_name};

use super::log::{Log, regex};
use super::statuses::{Code, parse_number};

/// Smaller numbers, and 4096 above all, are common in any log. From here on a word like "error"
/// before a number is enough to take it for an HSA status.
const DISTINCTIVE: Range<u32> = 0x1001..0x2000;
/// From an aperture violation to a memory fault.
const QUEUE_ERRORS: Range<u32> = 0x29..0x2c;
/// How far before a number its context may begin, in bytes.
const WRAPPED_REACH: usize = 20;

/// A number, with the word that announces it as a status and the unit that says it is none.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?ix-u)
        (?P<announcement>
            (?: status(?:_t)? | code | err(?:or)?(?:_t)? | return(?:ed|s|ing)? | ret | rc
                | fail(?:ed|s|ure)? | (?P<vague> result | gave | gives | got | -> | => | \) \ * = ) )
            (?: [\s:=\#(\[]+ (?: with | is | was | value ) )? [\s:=\#(\[]*
        )?
        \b (?P<number> 0x[0-9a-f]{1,8} | \d{1,5} ) \b
        (?P<unit> [.:]\d | \ * (?: bytes | [kmg]i?b | ms | elements | items | tests ) \b )?",
    )
});

/// Each number that is a status, and where it is in the log's text.
pub fn statuses_among(log: &Log) -> impl Iterator<Item = (Range<usize>, Code)> {
    let numbers = NUMBER.captures_iter(log.text()).filter_map(|found| Number::read(log, &found));
    numbers.filter_map(|number| Some((number.span.clone(), number.code()?)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Announcement {
    None,
    /// By words that go before any value, as in "got 4112" or "KeyError: 4112".
    Vague,
    Plain,
}

/// A number in a log, and what surrounds it.
struct Number {
    value: u32,
    span: Range<usize>,
    is_hex: bool,
    announcement: Announcement,
    /// In lower case.
    line: String,
}

impl Number {
    /// `None` for the many that cannot be a status, whatever their line says.
    fn read(log: &Log, found: &Captures) -> Option<Self> {
        let digits = found.name("number").filter(|_| found.name("unit").is_none())?;
        let value = parse_number(digits.as_str())?;
        let is_hex = digits.as_str().contains(['x', 'X']);
        let start = found.get_match().start();
        let ends_a_word = log.text()[..start].ends_with(|it: char| it.is_ascii_alphabetic());
        let announcement = match found.name("announcement") {
            None => Announcement::None,
            Some(_) if ends_a_word || found.name("vague").is_some() => Announcement::Vague,
            Some(_) => Announcement::Plain,
        };
        let is_known = hsa_name(value).or(hip_name(value)).is_some();
        let stands_out =
            announcement != Announcement::None || is_hex || DISTINCTIVE.contains(&value);
        (is_known && stands_out).then(|| {
            // A number in hex is rare enough to be judged by a line that wrapping put before it.
            let reach = if is_hex { WRAPPED_REACH } else { 0 };
            let start = log.text().floor_char_boundary(start.saturating_sub(reach));
            let line = log.quote_with_lead_in(start..digits.end()).to_ascii_lowercase();
            Self { value, span: digits.range(), is_hex, announcement, line }
        })
    }

    fn code(&self) -> Option<Code> {
        let value = self.value;
        if DISTINCTIVE.contains(&value) {
            return self.is_hsa_status().then_some(Code::Hsa(value));
        }
        let is_announced = self.announcement != Announcement::None || self.has_word(&["aborting"]);
        let is_queue_error = QUEUE_ERRORS.contains(&value) && self.has_word(&["queue"]);
        // What a process exits with is no status, though the line may well name `hipcc`.
        let is_exit_code = self.has_word(&["exit", "make", "hipcc", "killed"]);
        if is_exit_code || !is_announced {
            None
        } else if self.names_hsa() && hsa_name(value).is_some() || is_queue_error {
            Some(Code::Hsa(value))
        } else {
            self.has_word(&["hip"]).then_some(Code::Hip(value))
        }
    }

    /// For a number that is `DISTINCTIVE`.
    fn is_hsa_status(&self) -> bool {
        match self.announcement {
            Announcement::Plain => true,
            Announcement::Vague => self.is_hex || self.names_hsa(),
            Announcement::None => {
                let tells_of_failure = self.is_hex && self.has_word(&["err", "fail", "status"]);
                let is_place =
                    self.has_word(&["addr", "offset", "size", "doorbell", "line", "pid", "port"]);
                !is_place && (self.names_hsa() || tells_of_failure)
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
