//! Picking HSA and HIP statuses out of text, by name, by number or by the runtime's description.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rocmatrix::amdgpu::status::{self, hip_code, hip_name, hsa_code, hsa_name};

use super::catalogue;
use super::log::{Log, regex};
use crate::results::{Stage, Status};

/// Statuses that are no errors, or only say "not yet".
const HARMLESS: [&str; 5] = [
    "HSA_STATUS_SUCCESS",
    "HSA_STATUS_INFO_BREAK",
    "HSA_STATUS_CU_MASK_REDUCED",
    "hipSuccess",
    "hipErrorNotReady",
];
/// Smaller numbers, and 4096 above all, are common in any log. From here on a word like "error"
/// before a number is enough to take it for an HSA status.
const DISTINCTIVE: Range<u32> = 0x1001..0x2000;

/// From an aperture violation to a memory fault.
const QUEUE_ERRORS: Range<u32> = 0x29..0x2c;
/// How far before a number its context may begin, in bytes.
const WRAPPED_REACH: usize = 20;

/// A number after a word that announces a status, or one in hex on its own.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?ix-u)
        (?P<announced>
            (?: status(?:_t)? | code | err(?:or)?(?:_t)? | return(?:ed|s|ing)? | ret | rc | result
                | fail(?:ed|s|ure)? | gave | gives | got | -> | => | \) \ * = )
            (?: [\s:=\#(\[]+ (?: with | is | was | value ) )? [\s:=\#(\[]*
        )?
        \b (?P<number> 0x[0-9a-f]{1,8} | \d{1,5} ) \b
        (?P<unit> [.:]\d | \ * (?: bytes | [kmg]i?b | ms | elements | items | tests ) \b )?",
    )
});

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Code {
    Hsa(u32),
    Hip(u32),
}

impl Code {
    pub fn number(self) -> u32 {
        let (Self::Hsa(number) | Self::Hip(number)) = self;
        number
    }

    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Hsa(number) => hsa_name(number),
            Self::Hip(number) => hip_name(number),
        }
    }

    pub fn meaning(self) -> Option<&'static str> {
        Some(&catalogue::status(self.name()?)?.meaning)
    }

    /// The ids of the causes that lead to this status, likeliest first.
    pub fn causes_at(self, stage: Option<Stage>) -> &'static [String] {
        self.name().and_then(catalogue::status).map_or(&[], |entry| entry.causes_at(stage))
    }

    fn named(name: &str) -> Option<Self> {
        hsa_code(name).map(Self::Hsa).or_else(|| hip_code(name).map(Self::Hip))
    }

    fn is_error(self) -> bool {
        self.name().is_some_and(|name| !HARMLESS.contains(&name))
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let name = self.name().unwrap_or("an unknown status");
        match self {
            Self::Hsa(number) => write!(formatter, "{name} ({number:#x})"),
            Self::Hip(number) => write!(formatter, "{name} ({number})"),
        }
    }
}

/// A status, and the line that reported it.
pub struct Sighting {
    pub code: Code,
    pub line: String,
}

/// Reads text that is nothing but a status: `0x1010`, `4112`, or a name with or without its prefix.
/// A small number may be a status of both runtimes.
pub fn parse(text: &str) -> Option<Vec<Code>> {
    let text = text.trim();
    if let Some(number) = parse_number(text) {
        let codes = [Code::Hsa(number), Code::Hip(number)];
        return Some(codes.into_iter().filter(|code| code.name().is_some()).collect());
    }
    let prefixes = ["", "HSA_STATUS_", "HSA_STATUS_ERROR_", "HSA_EXT_STATUS_ERROR_", "hipError"];
    let code = prefixes.iter().find_map(|prefix| Code::named(&format!("{prefix}{text}")))?;
    Some(vec![code])
}

fn parse_number(text: &str) -> Option<u32> {
    match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// Each error status in the log, once, in the order in which they first appear.
pub fn sightings(log: &Log) -> Vec<Sighting> {
    let mut found = by_name(log);
    found.extend(by_description(log));
    found.extend(by_number(log));
    found.retain(|(_, code)| code.is_error());
    found.sort_by_key(|(span, _)| span.start);
    let firsts = found.into_iter().unique_by(|(_, code)| *code);
    firsts.map(|(span, code)| Sighting { code, line: log.quote_with_lead_in(span) }).collect()
}

/// The first HSA status and the first HIP status in a program's output.
pub fn statuses_in(log: &str) -> (Option<Status>, Option<Status>) {
    let codes = sightings(&Log::new(log)).into_iter().map(|sighting| sighting.code);
    let (hsa, hip): (Vec<_>, Vec<_>) = codes.partition(|code| matches!(code, Code::Hsa(_)));
    let status =
        |code: &Code| Status { code: code.number(), name: code.name().map(Into::into), call: None };
    (hsa.first().map(status), hip.first().map(status))
}

fn by_name(log: &Log) -> Vec<(Range<usize>, Code)> {
    let hsa = status::HSA.iter().map(|(code, name)| (Code::Hsa(*code), *name));
    let hip = status::HIP.iter().chain(status::OLDER_HIP_NAMES);
    let hip = hip.map(|(code, name)| (Code::Hip(*code), *name));
    let mut found: Vec<_> =
        hsa.chain(hip).flat_map(|(code, name)| log.find(name).map(move |at| (at, code))).collect();
    // HSA_STATUS_ERROR_INVALID_ISA is also the start of HSA_STATUS_ERROR_INVALID_ISA_NAME.
    found.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
    found.dedup_by_key(|(span, _)| span.start);
    found.retain(|(span, _)| !log.text()[span.end..].starts_with('_'));
    found
}

/// CUDA describes its statuses in the same words as HIP.
fn by_description(log: &Log) -> Vec<(Range<usize>, Code)> {
    let is_about_rocm = log.is_about_rocm();
    let described = catalogue::statuses().filter_map(|(name, entry)| {
        let code =
            Code::named(name).filter(|code| is_about_rocm || matches!(code, Code::Hsa(_)))?;
        Some((entry.phrases.iter().find_map(|phrase| log.find(phrase).next())?, code))
    });
    described.collect()
}

fn by_number(log: &Log) -> Vec<(Range<usize>, Code)> {
    let numbers = NUMBER.captures_iter(log.text()).filter_map(|found| {
        let digits = found.name("number").filter(|_| found.name("unit").is_none())?;
        let number = parse_number(digits.as_str())?;
        let is_announced = found.name("announced").is_some();
        let is_hex = digits.as_str().contains(['x', 'X']);
        // A number in hex is rare enough to be judged by a line that wrapping has put before it.
        let reach = if is_hex { WRAPPED_REACH } else { 0 };
        let start = log.text().floor_char_boundary(found.get_match().start().saturating_sub(reach));
        let may_be_status =
            is_announced || DISTINCTIVE.contains(&number) || is_hex && hsa_name(number).is_some();
        let line = may_be_status
            .then(|| log.quote_with_lead_in(start..digits.end()).to_ascii_lowercase())?;
        Some((digits.range(), Number { number, is_announced, is_hex, line }.code()?))
    });
    numbers.collect()
}

/// A number in a log, and what surrounds it.
struct Number {
    number: u32,
    is_announced: bool,
    is_hex: bool,
    line: String,
}

impl Number {
    fn code(&self) -> Option<Code> {
        let number = self.number;
        let names_hsa = self.has_word(&["hsa", "rocdevice", "callbackqueue"]);
        if DISTINCTIVE.contains(&number) {
            let tells_of_failure = self.is_hex && self.has_word(&["err", "fail", "status"]);
            let is_place =
                self.has_word(&["addr", "offset", "size", "doorbell", "line", "pid", "port"]);
            let is_status = self.is_announced || !is_place && (names_hsa || tells_of_failure);
            return is_status.then_some(Code::Hsa(number));
        }
        let is_queue_error = QUEUE_ERRORS.contains(&number) && self.has_word(&["queue"]);
        // What a process exits with is no status, though the line may well name `hipcc`.
        let is_exit_code = self.has_word(&["exit", "make", "hipcc", "killed"]);
        if is_exit_code || !self.is_announced && !self.has_word(&["aborting"]) {
            None
        } else if names_hsa && hsa_name(number).is_some() || is_queue_error {
            Some(Code::Hsa(number))
        } else {
            self.has_word(&["hip"]).then_some(Code::Hip(number))
        }
    }

    fn has_word(&self, beginnings: &[&str]) -> bool {
        let mut words = self.line.split(|letter: char| !letter.is_ascii_alphanumeric());
        words.any(|word| beginnings.iter().any(|beginning| word.starts_with(beginning)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Code::{Hip, Hsa};

    fn codes(log: &str) -> Vec<Code> {
        sightings(&Log::new(log)).into_iter().map(|sighting| sighting.code).collect()
    }

    #[test]
    fn every_hsa_status_is_read_in_hex_in_decimal_and_by_name() {
        for (number, name) in status::HSA {
            let code = Hsa(*number);
            for form in [format!("{number:#x}"), number.to_string(), name.to_string()] {
                assert_eq!(parse(&form.to_lowercase()).unwrap()[0], code, "{form}");
                let in_log = codes(&format!("hsa_call returned {form}\n"));
                assert_eq!(in_log, Vec::from_iter(code.is_error().then_some(code)), "{form}");
            }
        }
    }

    #[test]
    fn statuses_are_found_as_programs_print_them() {
        for (log, code) in [
            ("load failed: 4112", Hsa(0x1010)),
            ("HSA error (code #4112)", Hsa(0x1010)),
            ("hsa_executable_freeze: 0x1015", Hsa(0x1015)),
            ("FAIL loading kernel.hsaco (0x00001010)", Hsa(0x1010)),
            ("Device::callbackQueue aborting with status: 0x29", Hsa(0x29)),
            ("HSA_STATUS_ERROR_INVALID_ISA\n_NAME", Hsa(0x1017)),
            ("Error: The code object is invalid.", Hsa(0x1010)),
            ("hipModuleLoadData failed with error 209", Hip(209)),
            ("hipModuleLoad(&m, path) = 303", Hip(303)),
            ("RuntimeError: HIP error: invalid device function", Hip(98)),
            ("hipMalloc: hipErrorMemoryAllocation", Hip(2)),
        ] {
            assert_eq!(codes(log), [code], "{log}");
        }
    }

    #[test]
    fn other_numbers_are_not_statuses() {
        for log in [
            "error: 4112 bytes lost",
            "error: 4096",
            "kernel.cl:4112:3: error: expected ';'",
            "read failed at offset 0x1010",
            "amdgpu: failed to remove hardware queue from MES, doorbell=0x1004",
            "hipcc failed with exit code 1",
            "make: *** [hip_test] Error 2",
            "chip returned 209",
            "CUDA error: invalid device function",
            "hipInit: hipSuccess; HSA_STATUS_SUCCESS",
            "Memory access fault by GPU node-1",
        ] {
            assert_eq!(codes(log), [], "{log}");
        }
    }
}
