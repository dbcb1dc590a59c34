//! `explain` on the logs of `examples.toml`, as they are and as people paste them.

use std::collections::BTreeMap;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rocmatrix::amdgpu::status;

use crate::diagnose::log::Log;
use crate::diagnose::{catalogue, explain, explain_status, first_error_line, statuses_in};
use crate::results::Stage;
use crate::util::text::decode_lossy;

/// Each log with the cause that must come first.
fn examples() -> Vec<(String, String)> {
    let by_cause: BTreeMap<String, Vec<String>> =
        toml::from_str(include_str!("examples.toml")).unwrap();
    let pairs =
        by_cause.into_iter().map(|(id, logs)| logs.into_iter().map(move |log| (log, id.clone())));
    pairs.flatten().collect()
}

fn ids(log: &str) -> Vec<String> {
    explain(log).causes.into_iter().map(|likely| likely.cause.id).collect()
}

#[track_caller]
fn check_examples(pasted: impl Fn(&str) -> String) {
    let mut wrong = examples().into_iter().filter_map(|(log, expected)| {
        let log = pasted(&log);
        let found = ids(&log);
        (found.first().map_or("none", |id| id) != expected)
            .then(|| format!("{log:?}\n  is {expected}, not {found:?}"))
    });
    let wrong = wrong.join("\n");
    assert!(wrong.is_empty(), "{wrong}");
}

fn wrapped(log: &str, width: usize) -> String {
    let pieces =
        |line: &str| line.chars().collect_vec().chunks(width).map(String::from_iter).collect_vec();
    log.lines().flat_map(pieces).join("\n")
}

#[test]
fn each_example_has_its_cause_first() {
    check_examples(str::to_owned);
}

#[test]
fn wrapping_changes_no_cause() {
    check_examples(|log| wrapped(log, 37));
    check_examples(|log| log.replace(' ', "\n    "));
}

#[test]
fn a_ci_log_saved_on_windows_changes_no_cause() {
    check_examples(|log| {
        let stamp = |line| format!("2025-03-04T05:06:07.1234567Z \x1b[1;31m{line}\x1b[0m\r\n");
        let text = format!("\u{feff}{}", wrapped(log, 60).lines().map(stamp).join(""));
        decode_lossy(&text.encode_utf16().flat_map(u16::to_le_bytes).collect_vec())
    });
}

#[test]
fn every_phrase_is_in_an_example_of_its_cause() {
    let examples = examples().into_iter().map(|(log, id)| (Log::new(&log), id)).collect_vec();
    let untested = catalogue::causes().iter().flat_map(|cause| {
        let is_tested =
            |phrase: &&String| examples.iter().any(|(log, id)| *id == cause.id && log.has(phrase));
        let phrases = cause.phrases.iter().chain(&cause.tool_phrases).chain(&cause.rocm_phrases);
        phrases.filter(|phrase| !is_tested(phrase)).collect_vec()
    });
    assert_eq!(untested.collect_vec(), Vec::<&String>::new());
}

#[test]
fn every_phrase_of_a_library_is_in_an_example() {
    let examples = examples().into_iter().filter(|(_, id)| id == "library-lacks-gpu");
    let logs = examples.map(|(log, _)| Log::new(&log)).collect_vec();
    let libraries = catalogue::libraries().iter();
    let phrases = libraries.flat_map(|library| library.refusals.iter().chain(&library.marks));
    let untested = phrases.filter(|phrase| !logs.iter().any(|log| log.has(phrase)));
    assert_eq!(untested.collect_vec(), Vec::<&String>::new());
}

#[test]
fn the_status_table_is_whole_and_names_real_things() {
    for (_, name) in status::HSA {
        assert!(catalogue::status(name).is_some(), "{name}");
    }
    for (name, entry) in catalogue::statuses() {
        assert!(status::hsa_code(name).or(status::hip_code(name)).is_some(), "{name}");
        for stage in [None, Some(Stage::Init), Some(Stage::Load), Some(Stage::Dispatch)] {
            let causes = entry.causes_at(stage);
            for cause in causes.iter().map(|id| catalogue::cause(id).unwrap()) {
                assert!(
                    causes.len() == 1 || cause.confirm.is_some(),
                    "{} needs a `confirm`",
                    cause.id
                );
            }
        }
        for phrase in &entry.phrases {
            assert_eq!(explain(&format!("HIP: {phrase}")).statuses[0].name, Some(name));
        }
    }
}

#[test]
fn an_ambiguous_status_lists_its_suspects_and_how_to_tell_them_apart() {
    for form in ["0x1010", "4112", "invalid_code_object", "HSA_STATUS_ERROR_INVALID_CODE_OBJECT"] {
        let causes = explain_status(form).unwrap().causes;
        assert_eq!(causes.len(), 4);
        assert_eq!(causes[0].cause.id, "code-object-too-new");
        assert!(causes.iter().all(|likely| !likely.shown && likely.confirm.is_some()));
    }
}

#[test]
fn a_shown_cause_rules_out_the_other_suspects_of_its_status() {
    let log = "LoaderError: symbol \"f\" is undefined\nhipErrorNoBinaryForGpu";
    assert_eq!(ids(log), ["undefined-symbol"]);
}

#[test]
fn separate_faults_in_one_log_are_all_listed() {
    let log = "lld: error: undefined symbol: __oclc_ABI_version\nlld: error: undefined symbol: f";
    assert_eq!(ids(log), ["device-libs-missing", "undefined-symbol"]);
}

#[test]
fn a_library_that_the_program_did_without_does_not_outrank_the_failure() {
    for aside in ["UserWarning: no video support: libavutil.so.58", "dlerror: libcudart.so.12"] {
        let log = format!("{aside}: cannot open shared object file\nhipErrorNoBinaryForGpu");
        let ids = ids(&log);
        assert_eq!([&ids[0], &ids[ids.len() - 1]], ["target-mismatch", "missing-library"]);
    }
}

#[test]
fn a_symbol_that_a_shared_library_lacks_is_not_blamed_on_the_kernel() {
    let log = "ImportError: /opt/rocm/lib/librocfft.so.0: undefined symbol: hiprtcGetBitcode";
    assert_eq!(ids(log), ["missing-library"]);
}

proptest! {
    // PROPTEST_CASES sets the number of cases for a longer search.
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn spliced_logs_are_explained_without_a_panic_or_a_control_byte(
        pieces in prop::collection::vec((select(examples()), any::<[Index; 2]>(), any::<[u8; 3]>(), 0..4usize), 0..6),
    ) {
        let mut bytes = Vec::new();
        for ((log, _), cuts, noise, amount) in pieces {
            let [from, to] = cuts.map(|cut| cut.index(log.len() + 1));
            bytes.extend(if from <= to { &log.as_bytes()[from..to] } else { log.as_bytes() });
            bytes.extend(&noise[..amount]);
        }
        let log = decode_lossy(&bytes);
        statuses_in(&log);
        let causes = explain(&log).causes.into_iter().map(|likely| likely.cause);
        let mut shown = causes.flat_map(|cause| [vec![cause.summary, cause.fix], cause.evidence].concat()).chain(first_error_line(&log));
        prop_assert!(shown.all(|text| !text.contains(char::is_control)));
    }
}
