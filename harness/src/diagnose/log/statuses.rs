//! Picking HSA and HIP statuses out of a log, by name, by number or by the runtime's description.

use std::ops::Range;

use itertools::Itertools;
use rocmatrix::amdgpu::status;

use super::{Log, LogSource, status_numbers};
use crate::diagnose::catalogue::{self, StatusCode};
use crate::results::CallStatus;

/// A status, and the line that reported it.
pub struct ReportedStatus {
    pub code: StatusCode,
    pub line: String,
}

/// A status, and where it is in the log's text.
pub(super) struct StatusMatch {
    pub code: StatusCode,
    pub span: Range<usize>,
}

/// Each error status in the log, once, in the order in which they first appear.
pub fn reported_statuses(log: &Log, source: LogSource) -> Vec<ReportedStatus> {
    let mut matches = by_name(log);
    matches.extend(by_description(log, source));
    if source != LogSource::Other {
        matches.extend(status_numbers::find(log));
    }
    matches.retain(|found| found.code.is_error());
    matches.sort_by_key(|found| found.span.start);
    matches
        .into_iter()
        .unique_by(|found| found.code)
        .map(|found| ReportedStatus { code: found.code, line: log.quote_whole_message(found.span) })
        .collect()
}

/// The first HSA status and the first HIP status in a program's output.
pub fn statuses_in(log: &str) -> (Option<CallStatus>, Option<CallStatus>) {
    let log = Log::new(log);
    let codes = reported_statuses(&log, LogSource::of(&log)).into_iter().map(|status| status.code);
    let (hsa, hip): (Vec<_>, Vec<_>) = codes.partition(|code| matches!(code, StatusCode::Hsa(_)));
    let status = |code: &StatusCode| CallStatus {
        code: code.number(),
        name: code.name().map(Into::into),
        call: None,
    };
    (hsa.first().map(status), hip.first().map(status))
}

fn by_name(log: &Log) -> Vec<StatusMatch> {
    let hsa = status::HSA.iter().map(|(code, name)| (StatusCode::Hsa(*code), *name));
    let hip = status::HIP.iter().chain(status::OLDER_HIP_NAMES);
    let hip = hip.map(|(code, name)| (StatusCode::Hip(*code), *name));
    let mut matches = Vec::new();
    for (code, name) in hsa.chain(hip) {
        matches.extend(log.find(name).map(|span| StatusMatch { code, span }));
    }
    // The longest name wins, because HSA_STATUS_ERROR_INVALID_ISA is also the start of
    // HSA_STATUS_ERROR_INVALID_ISA_NAME.
    matches.sort_by_key(|found| (found.span.start, std::cmp::Reverse(found.span.end)));
    matches.dedup_by_key(|found| found.span.start);
    matches.retain(|found| !log.text()[found.span.end..].starts_with('_'));
    // Code that compares with a status does not report it.
    matches.retain(|found| !status_numbers::follows_comparison(log, found.span.start));
    matches
}

fn by_description(log: &Log, source: LogSource) -> Vec<StatusMatch> {
    let mut matches = Vec::new();
    for (name, entry) in catalogue::statuses() {
        let Some(code) = StatusCode::named(name) else { continue };
        // CUDA describes its statuses in the same words as HIP.
        if matches!(code, StatusCode::Hip(_)) && source != LogSource::Rocm {
            continue;
        }
        if let Some(span) = entry.phrases.iter().find_map(|phrase| log.find(phrase).next()) {
            matches.push(StatusMatch { code, span });
        }
    }
    matches
}

#[cfg(test)]
mod tests {
    use StatusCode::{Hip, Hsa};

    use super::*;

    fn codes(log: &str) -> Vec<StatusCode> {
        let log = Log::new(log);
        reported_statuses(&log, LogSource::of(&log)).into_iter().map(|status| status.code).collect()
    }

    #[test]
    fn every_hsa_status_is_read_in_hex_in_decimal_and_by_name() {
        for (number, name) in status::HSA {
            let code = Hsa(*number);
            for form in [format!("{number:#x}"), number.to_string(), name.to_string()] {
                assert_eq!(StatusCode::parse(&form.to_lowercase()).unwrap()[0], code, "{form}");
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
            ">       assert len(hip_devices) == 2",
            "AssertionError: expected 1 hip device, got 2",
            "self.assertEqual(hip_count(), 1) failed: 2",
            "hip_test.cpp:9: CHECK( hipDeviceCount() == 2 )",
            "assert hsa_status == 4112",
            "assert error == hipErrorOutOfMemory",
            "CUDA error: invalid device function",
            "hipInit: hipSuccess; HSA_STATUS_SUCCESS",
            "Memory access fault by GPU node-1",
        ] {
            assert_eq!(codes(log), [], "{log}");
        }
    }
}
