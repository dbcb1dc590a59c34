//! A cause that may explain a failure, with its evidence.

use crate::diagnose::catalogue::{self, CauseEntry};
use crate::results::Cause;
use crate::util::text::printable;

/// The most confident comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    Confirmed,
    /// It is one of several causes of a status or a message.
    Possible,
    /// Only a warning points to it.
    Hinted,
}

/// How a confirmed cause stands to the others. The first is listed first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Decisive,
    Ordinary,
    Fallback,
}

#[derive(Debug, Clone)]
pub struct CandidateCause {
    pub entry: &'static CauseEntry,
    pub confidence: Confidence,
    /// What the user reads.
    pub cause: Cause,
    pub(super) precedence: Precedence,
}

impl CandidateCause {
    /// A confirmed cause, with the catalogue's summary and fix.
    pub fn new(id: &str) -> Self {
        let entry = catalogue::cause(id).expect("rules and statuses name causes in the catalogue");
        let cause = Cause {
            id: entry.id.clone(),
            summary: entry.summary.clone(),
            fix: entry.fix.clone(),
            evidence: Vec::new(),
        };
        Self { entry, confidence: Confidence::Confirmed, cause, precedence: Precedence::Ordinary }
    }

    pub fn with_summary(mut self, summary: impl AsRef<str>) -> Self {
        let mut summary = printable(summary.as_ref()).into_owned();
        // A summary may start with a label such as "this ROCm", which then needs a capital.
        if summary.starts_with("this ") {
            summary.replace_range(..1, "T");
        }
        self.cause.summary = summary;
        self
    }

    pub fn with_fix(mut self, fix: impl AsRef<str>) -> Self {
        self.cause.fix = printable(fix.as_ref()).into();
        self
    }

    pub fn with_evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.add_evidence(lines);
        self
    }

    pub fn with_confidence(self, confidence: Confidence) -> Self {
        Self { confidence, ..self }
    }

    /// Marks a general cause, which is listed only if no other cause is confirmed.
    pub fn fallback(self) -> Self {
        Self { precedence: Precedence::Fallback, ..self }
    }

    /// Marks a cause that explains the others, so that it comes even before the cause of a status.
    pub fn decisive(self) -> Self {
        Self { precedence: Precedence::Decisive, ..self }
    }

    pub fn is_confirmed(&self) -> bool {
        self.confidence == Confidence::Confirmed
    }

    pub(super) fn add_evidence(&mut self, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            let line = printable(&line).into_owned();
            if !self.cause.evidence.contains(&line) {
                self.cause.evidence.push(line);
            }
        }
    }
}
