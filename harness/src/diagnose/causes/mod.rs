//! Finds the causes of one failure. The rules, the catalogue's phrases and the statuses each suggest
//! candidates, which are then merged and ranked.

mod candidate;
mod facts;
mod related_cells;

use itertools::Itertools;

use self::candidate::Precedence;
pub use self::candidate::{CandidateCause, Confidence};
pub use self::facts::{DiagnosisInput, release_version, reported_gpu};
pub use self::related_cells::RelatedCells;
use super::catalogue::{self, CauseEntry};
use super::log::{Log, LogSource};

/// A tool may repeat one message thousands of times, so only the first few are read and quoted.
const MAX_EVIDENCE_LINES: usize = 4;
const MAX_MATCHES: usize = 50;
/// A line with one of these is rarely about the failure. Programs warn about optional libraries,
/// and look for CUDA's libraries on any machine.
const HARMLESS_WORDS: &[&str] = &["warn", "libcud", "libcublas", "libnv"];

pub type CauseRule = fn(&DiagnosisInput) -> Option<CandidateCause>;

/// Every cause that fits the facts, likeliest first.
pub fn find(failure: &DiagnosisInput, rules: &[CauseRule]) -> Vec<CandidateCause> {
    let from_rules = rules.iter().filter_map(|rule| rule(failure));
    let (fallbacks, specific): (Vec<_>, Vec<_>) =
        from_rules.partition(|cause| cause.precedence == Precedence::Fallback);

    let mut candidates = CandidateList::default();
    candidates.add_all(specific);
    candidates.add_from_phrases(failure);
    candidates.add_from_statuses(failure);
    if candidates.confirmed().next().is_none() {
        candidates.add_all(fallbacks);
    }
    if failure.source != LogSource::Other {
        candidates.add_from_hints(failure);
    }
    candidates.ranked(failure)
}

/// Holds at most one candidate for each cause of the catalogue.
#[derive(Default)]
struct CandidateList(Vec<CandidateCause>);

impl CandidateList {
    /// A cause keeps the wording that it was first added with. The rules go first, because their
    /// wording is the most exact.
    fn add(&mut self, new: CandidateCause) {
        match self.0.iter_mut().find(|known| known.entry.id == new.entry.id) {
            Some(known) => {
                known.confidence = known.confidence.min(new.confidence);
                known.add_evidence(new.cause.evidence);
            }
            None => self.0.push(new),
        }
    }

    fn add_all(&mut self, candidates: Vec<CandidateCause>) {
        for candidate in candidates {
            self.add(candidate);
        }
    }

    fn confirmed(&self) -> impl Iterator<Item = &CandidateCause> {
        self.0.iter().filter(|candidate| candidate.is_confirmed())
    }

    fn add_from_phrases(&mut self, DiagnosisInput { log, source, .. }: &DiagnosisInput) {
        for entry in catalogue::causes() {
            let mut lines = lines_with(log, &entry.phrases);
            if *source != LogSource::Other {
                lines.extend(lines_with(log, &entry.tool_phrases));
            }
            if *source == LogSource::Rocm {
                let rocm_lines = lines_with(log, &entry.rocm_phrases);
                lines.extend(rocm_lines.into_iter().filter(|line| !looks_harmless(line)));
            }
            self.add_from_lines(entry, lines, Confidence::Confirmed);
        }
    }

    fn add_from_hints(&mut self, DiagnosisInput { log, source, .. }: &DiagnosisInput) {
        for entry in catalogue::causes() {
            let mut lines = lines_with(log, &entry.hints);
            if *source == LogSource::Rocm {
                let rocm_lines = lines_with(log, &entry.rocm_phrases);
                lines.extend(rocm_lines.into_iter().filter(|line| looks_harmless(line)));
            }
            self.add_from_lines(entry, lines, Confidence::Hinted);
        }
    }

    /// A line that has confirmed one cause does not count as evidence for a later one.
    fn add_from_lines(&mut self, entry: &CauseEntry, lines: Vec<String>, confidence: Confidence) {
        let used = self.confirmed().flat_map(|candidate| &candidate.cause.evidence).collect_vec();
        // In a wrapped log, two quotes of one message may differ in length.
        let is_new =
            |line: &String| !used.iter().any(|quote| quote.contains(line) || line.contains(*quote));
        let lines =
            lines.into_iter().filter(is_new).unique().take(MAX_EVIDENCE_LINES).collect_vec();
        if !lines.is_empty() {
            self.add(
                CandidateCause::new(&entry.id).with_evidence(lines).with_confidence(confidence),
            );
        }
    }

    /// If one cause of a status is already confirmed, its other causes are not added. The statuses
    /// with the fewest causes go first, because a status with only one cause confirms it.
    fn add_from_statuses(&mut self, failure: &DiagnosisInput) {
        let statuses = failure.statuses.iter();
        for status in statuses.sorted_by_key(|status| status.code.causes_at(failure.stage).len()) {
            let causes = status.code.causes_at(failure.stage);
            let is_confirmed = |id: &&String| self.confirmed().any(|known| known.entry.id == **id);
            let confirmed = causes.iter().filter(is_confirmed).collect_vec();
            let possible = causes.iter().filter(|id| !failure.rules_out(id, status)).collect_vec();
            let (ids, confidence) = if !confirmed.is_empty() {
                (confirmed, Confidence::Confirmed)
            } else if possible.len() == 1 {
                (possible, Confidence::Confirmed)
            } else {
                (possible, Confidence::Possible)
            };
            for id in ids {
                let candidate = CandidateCause::new(id).with_evidence([status.line.clone()]);
                self.add(candidate.with_confidence(confidence));
            }
        }
    }

    /// Sorts by confidence. Of the confirmed causes, the decisive ones come first and then those that
    /// explain a reported status, each in the catalogue's order. Unconfirmed causes with a hint in
    /// the log come before those without. The sort is stable, so they otherwise keep their order.
    fn ranked(mut self, failure: &DiagnosisInput) -> Vec<CandidateCause> {
        let statuses = failure.statuses.iter();
        let status_causes =
            statuses.flat_map(|status| status.code.causes_at(failure.stage)).collect_vec();
        self.0.sort_by_cached_key(|candidate| {
            let entry = candidate.entry;
            if candidate.is_confirmed() {
                let explains_a_status = status_causes.contains(&&entry.id);
                let position = catalogue::causes().iter().position(|other| other.id == entry.id);
                (candidate.confidence, candidate.precedence, !explains_a_status, position)
            } else {
                let has_hint = entry.hints.iter().any(|hint| failure.log.has(hint));
                (candidate.confidence, Precedence::Ordinary, !has_hint, None)
            }
        });
        self.0
    }
}

fn lines_with(log: &Log, phrases: &[String]) -> Vec<String> {
    let spans = phrases.iter().flat_map(|phrase| log.find(phrase).take(MAX_MATCHES));
    spans.map(|span| log.quote(span)).collect()
}

fn looks_harmless(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    HARMLESS_WORDS.iter().any(|word| line.contains(word))
}
