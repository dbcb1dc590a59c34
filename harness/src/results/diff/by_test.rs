//! The tests that changed between two results of one cell.

use std::collections::HashMap;

use super::kind::ChangeKind;
use crate::results::{Cell, Outcome, TestRecord};

#[derive(Debug, Clone)]
pub struct TestChange {
    pub name: String,
    /// `None` where that side did not report the test.
    pub before: Option<Outcome>,
    pub now: Option<Outcome>,
    pub message: Option<String>,
}

impl TestChange {
    /// Such as `pass → missing`.
    pub fn transition(&self) -> String {
        let [before, now] = [self.before, self.now]
            .map(|side| side.map_or("missing".into(), |outcome| outcome.to_string()));
        format!("{before} → {now}")
    }
}

/// A test's old and new record. At least one of them exists.
pub struct TestPair<'a> {
    name: &'a str,
    before: Option<Outcome>,
    now: Option<&'a TestRecord>,
}

/// The tests whose outcome is not the same in the two results.
pub fn differing<'a>(before: &'a Cell, now: &'a Cell) -> Vec<TestPair<'a>> {
    if before.details.tests.is_empty() || !explains_by_tests(before, now) {
        return Vec::new();
    }
    let old_tests = before.details.tests.iter();
    let mut unmatched: HashMap<_, _> =
        old_tests.clone().map(|test| (&test.name, test.outcome)).collect();
    let mut pairs = Vec::new();
    for test in &now.details.tests {
        let before = unmatched.remove(&test.name);
        if before != Some(test.outcome) {
            pairs.push(TestPair { name: &test.name, before, now: Some(test) });
        }
    }
    let gone = old_tests.filter(|test| unmatched.contains_key(&test.name));
    pairs.extend(gone.map(|test| TestPair {
        name: &test.name,
        before: Some(test.outcome),
        now: None,
    }));
    pairs
}

/// If a cell reports no test at all, its own entry usually says why. But a suite with one failure
/// that no longer builds has only `changed`, and the loss of its passes must not hide behind that.
fn explains_by_tests(before: &Cell, now: &Cell) -> bool {
    let has_own_entry = [ChangeKind::Regressions, ChangeKind::Lost]
        .iter()
        .any(|kind| kind.fits_cell(Some(before), now));
    let is_excluded = now.outcome == Outcome::Skip && now.details.excluded;
    before.outcome.is_verdict()
        && (!now.details.tests.is_empty() || !(has_own_entry || is_excluded))
}

impl TestPair<'_> {
    pub fn is_of_kind(&self, kind: ChangeKind) -> bool {
        let had_verdict = self.before.is_some_and(Outcome::is_verdict);
        match self.now {
            None => kind == ChangeKind::Lost && had_verdict,
            // A test that never worked is no regression, but its cell now fails in another way.
            Some(now) if now.outcome.is_failure() && !had_verdict => kind == ChangeKind::Changed,
            Some(now) => kind.fits_outcomes(self.before, now.outcome),
        }
    }

    pub fn to_change(&self) -> TestChange {
        TestChange {
            name: self.name.to_owned(),
            before: self.before,
            now: self.now.map(|test| test.outcome),
            message: self.now.and_then(|test| test.message.clone()),
        }
    }
}
