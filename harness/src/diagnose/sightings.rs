//! Picking HSA and HIP statuses out of a log, by name, by number or by the runtime's description.

use std::ops::Range;

use itertools::Itertools;
use rocmatrix::amdgpu::status;

use super::log::Log;
use super::origin::Origin;
use super::statuses::Code;
use super::{catalogue, numbers};
use crate::results::Status;

/// A status, and the line that reported it.
pub struct Sighting {
    pub code: Code,
    pub line: String,
}

/// Each error status in the log, once, in the order in which they first appear.
pub fn sightings(log: &Log, origin: Origin) -> Vec<Sighting> {
    let mut found = by_name(log);
    found.extend(by_description(log, origin));
    if origin != Origin::Other {
        found.extend(numbers::statuses_among(log));
    }
    found.retain(|(_, code)| code.is_error());
    found.sort_by_key(|(span, _)| span.start);
    let firsts = found.into_iter().unique_by(|(_, code)| *code);
    firsts.map(|(span, code)| Sighting { code, line: log.quote_with_lead_in(span) }).collect()
}

/// The first HSA status and the first HIP status in a program's output.
pub fn statuses_in(log: &str) -> (Option<Status>, Option<Status>) {
    let log = Log::new(log);
    let codes = sightings(&log, Origin::of(&log)).into_iter().map(|sighting| sighting.code);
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
fn by_description(log: &Log, origin: Origin) -> Vec<(Range<usize>, Code)> {
    let described = catalogue::statuses().filter_map(|(name, entry)| {
        let code = Code::named(name)
            .filter(|code| origin == Origin::Rocm || matches!(code, Code::Hsa(_)))?;
        Some((entry.phrases.iter().find_map(|phrase| log.find(phrase).next())?, code))
    });
    described.collect()
}

#[cfg(test)]
mod tests {
    use Code::{Hip, Hsa};

    use super::*;
    use crate::diagnose::statuses::parse;

    fn codes(log: &str) -> Vec<Code> {
        let log = Log::new(log);
        sightings(&log, Origin::of(&log)).into_iter().map(|sighting| sighting.code).collect()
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
            ("hsa_code_object_deserialize(bytes) = 4112", Hsa(0x1010)),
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
            "KeyError: 4112",
            "expected a length of 4096, got 4112",
            "nvcc failed with error 4112",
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
