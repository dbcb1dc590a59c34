//! Drawing conclusions: the rules, the phrases and the statuses each give findings, which are then
//! merged and ranked.

use itertools::Itertools;

use super::catalogue::{self, Kind};
use super::evidence::Evidence;
use super::log::Log;
use super::origin::Origin;
use crate::results::Cause;
use crate::util::text::printable;

/// A tool may repeat one complaint thousands of times.
const MAX_LINES: usize = 4;
const MAX_MATCHES: usize = 50;
/// Programs warn of much that they can do without, and look for CUDA's libraries on any machine.
const ASIDES: &[&str] = &["warn", "libcud", "libcublas", "libnv"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    Shown,
    /// One of several causes of a status or a message.
    Possible,
    /// Only a warning points to it.
    Hinted,
}

pub type Rule = fn(&Evidence) -> Option<Finding>;

#[derive(Debug, Clone)]
pub struct Finding {
    pub kind: &'static Kind,
    pub certainty: Certainty,
    pub cause: Cause,
    is_last_resort: bool,
}

impl Finding {
    /// With the catalogue's summary and fix.
    pub fn new(id: &str) -> Self {
        let kind = catalogue::kind(id).expect("rules and statuses name causes in the catalogue");
        let (id, summary, fix) = (kind.id.clone(), kind.summary.clone(), kind.fix.clone());
        let cause = Cause { id, summary, fix, evidence: Vec::new() };
        Self { kind, certainty: Certainty::Shown, cause, is_last_resort: false }
    }

    pub fn summary(mut self, summary: impl AsRef<str>) -> Self {
        let mut summary = printable(summary.as_ref()).into_owned();
        // It may start with "this ROCm".
        if summary.starts_with("this ") {
            summary.replace_range(..1, "T");
        }
        self.cause.summary = summary;
        self
    }

    pub fn fix(mut self, fix: impl AsRef<str>) -> Self {
        self.cause.fix = printable(fix.as_ref()).into();
        self
    }

    pub fn because(mut self, observations: impl IntoIterator<Item = String>) -> Self {
        self.add(observations);
        self
    }

    pub fn certainty(self, certainty: Certainty) -> Self {
        Self { certainty, ..self }
    }

    /// For a cause so general that it is worth naming only where no other is shown.
    pub fn unless_explained(self) -> Self {
        Self { is_last_resort: true, ..self }
    }

    fn add(&mut self, observations: impl IntoIterator<Item = String>) {
        for observation in observations.into_iter().map(|it| printable(&it).into_owned()) {
            if !self.cause.evidence.contains(&observation) {
                self.cause.evidence.push(observation);
            }
        }
    }
}

/// All that the evidence points to, likeliest first.
pub fn conclude(evidence: &Evidence, rules: &[Rule]) -> Vec<Finding> {
    let mut findings = Findings::default();
    let (last_resorts, ruled): (Vec<_>, Vec<_>) =
        rules.iter().filter_map(|rule| rule(evidence)).partition(|it| it.is_last_resort);
    ruled.into_iter().for_each(|finding| findings.add(finding));
    findings.add_phrases(evidence);
    findings.add_statuses(evidence);
    if findings.shown().next().is_none() {
        last_resorts.into_iter().for_each(|finding| findings.add(finding));
    }
    if evidence.origin != Origin::Other {
        findings.add_hints(evidence);
    }
    findings.ranked(evidence)
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    /// The first finding of a kind keeps its wording, since the rules, which know most, go first.
    fn add(&mut self, finding: Finding) {
        match self.0.iter_mut().find(|known| known.kind.id == finding.kind.id) {
            Some(known) => {
                known.certainty = known.certainty.min(finding.certainty);
                known.add(finding.cause.evidence);
            }
            None => self.0.push(finding),
        }
    }

    fn shown(&self) -> impl Iterator<Item = &Finding> {
        self.0.iter().filter(|finding| finding.certainty == Certainty::Shown)
    }

    fn add_phrases(&mut self, Evidence { log, origin, .. }: &Evidence) {
        for kind in catalogue::kinds() {
            let mut lines = lines_with(log, &kind.phrases);
            if *origin != Origin::Other {
                lines.extend(lines_with(log, &kind.tool_phrases));
            }
            if *origin == Origin::Rocm {
                lines.extend(
                    lines_with(log, &kind.rocm_phrases).into_iter().filter(|it| !is_aside(it)),
                );
            }
            self.add_lines(kind, lines, Certainty::Shown);
        }
    }

    fn add_hints(&mut self, Evidence { log, origin, .. }: &Evidence) {
        for kind in catalogue::kinds() {
            let mut lines = lines_with(log, &kind.hints);
            if *origin == Origin::Rocm {
                lines.extend(
                    lines_with(log, &kind.rocm_phrases).into_iter().filter(|it| is_aside(it)),
                );
            }
            self.add_lines(kind, lines, Certainty::Hinted);
        }
    }

    /// A line that has shown one cause is no evidence for a later one.
    fn add_lines(&mut self, kind: &Kind, lines: Vec<String>, certainty: Certainty) {
        let claimed = self.shown().flat_map(|finding| &finding.cause.evidence).collect_vec();
        // In a wrapped log, two quotes of one message may differ in length.
        let is_new =
            |line: &String| !claimed.iter().any(|it| it.contains(line) || line.contains(*it));
        let lines = lines.into_iter().filter(is_new).unique().take(MAX_LINES).collect_vec();
        if !lines.is_empty() {
            self.add(Finding::new(&kind.id).because(lines).certainty(certainty));
        }
    }

    /// A status that is already accounted for adds no further suspects.
    fn add_statuses(&mut self, evidence: &Evidence) {
        let statuses = evidence.statuses.iter().map(|it| (it, it.code.causes_at(evidence.stage)));
        for (sighting, causes) in statuses.sorted_by_key(|(_, causes)| causes.len()) {
            let is_shown = |id: &&String| self.shown().any(|finding| finding.kind.id == **id);
            let shown = causes.iter().filter(is_shown).collect_vec();
            let (ids, certainty) = match causes {
                _ if !shown.is_empty() => (shown, Certainty::Shown),
                [only] => (vec![only], Certainty::Shown),
                _ => (causes.iter().collect(), Certainty::Possible),
            };
            for id in ids {
                self.add(Finding::new(id).because([sighting.line.clone()]).certainty(certainty));
            }
        }
    }

    fn ranked(mut self, evidence: &Evidence) -> Vec<Finding> {
        let of_statuses = evidence.statuses.iter().flat_map(|it| it.code.causes_at(evidence.stage));
        let of_statuses = of_statuses.collect_vec();
        let place = |kind: &Kind| catalogue::kinds().iter().position(|it| it.id == kind.id);
        let is_hinted = |kind: &Kind| kind.hints.iter().any(|hint| evidence.log.has(hint));
        // The sort is stable, so suspects otherwise stay in the order that their status gives.
        self.0.sort_by_cached_key(|Finding { kind, certainty, .. }| match certainty {
            Certainty::Shown => (*certainty, !of_statuses.contains(&&kind.id), place(kind)),
            _ => (*certainty, !is_hinted(kind), None),
        });
        self.0
    }
}

fn lines_with(log: &Log, phrases: &[String]) -> Vec<String> {
    let spans = phrases.iter().flat_map(|phrase| log.find(phrase).take(MAX_MATCHES));
    spans.map(|span| log.quote(span)).collect()
}

fn is_aside(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    ASIDES.iter().any(|sign| line.contains(sign))
}
