//! What the tests of a cell add up to.

use std::collections::HashMap;

use super::batch::JudgedTest;
use super::observation::{AttemptEnd, Observation, ObservedTests};
use super::{Verdict, classify};
use crate::results::{Outcome, Stage, TestRecord};

/// Gathers the verdicts of the processes that ran a cell's tests.
#[derive(Default)]
pub struct TestList {
    records: Vec<TestRecord>,
    places: HashMap<String, usize>,
    /// The worst failure so far. The cell shows its statuses and its crash.
    worst: Option<(Outcome, Observation)>,
    failed_outside_tests: bool,
}

impl TestList {
    pub fn contains(&self, name: &str) -> bool {
        self.places.contains_key(name)
    }

    pub fn names(&self) -> Vec<String> {
        self.records.iter().map(|record| record.name.clone()).collect()
    }

    /// A test that is reported twice keeps its worse outcome.
    pub fn add(&mut self, JudgedTest { record, observation, .. }: JudgedTest) {
        if let Some(observation) = observation {
            self.keep_if_worst(record.outcome, observation);
        }
        let place = *self.places.entry(record.name.clone()).or_insert(self.records.len());
        match self.records.get_mut(place) {
            Some(earlier) if record.outcome.rank() < earlier.outcome.rank() => *earlier = record,
            Some(_) => {}
            None => self.records.push(record),
        }
    }

    /// `obstacle` is the verdict of the process that should have run the test.
    pub fn add_unrun(&mut self, name: String, obstacle: &Verdict) {
        let is_our_limit = obstacle.outcome == Outcome::Partial;
        let outcome = if is_our_limit { Outcome::Partial } else { Outcome::Error };
        let reason = obstacle.message.as_deref().unwrap_or("the program ended without starting it");
        let message = Some(format!("not run: {reason}"));
        let record = TestRecord { name, outcome, message, seconds: None };
        self.add(JudgedTest { record, observation: None, doubt: None });
    }

    pub fn add_failure_outside_tests(&mut self, observation: Observation) {
        self.failed_outside_tests = true;
        self.keep_if_worst(classify(&observation).outcome, observation);
    }

    fn keep_if_worst(&mut self, outcome: Outcome, observation: Observation) {
        if self.worst.as_ref().is_none_or(|(worst, _)| outcome.rank() < worst.rank()) {
            self.worst = Some((outcome, observation));
        }
    }

    /// Puts the tests in this order, after any that it does not name.
    pub fn into_observation(mut self, order: &[String]) -> Observation {
        let places: HashMap<_, _> = order.iter().zip(0..).collect();
        self.records.sort_by_cached_key(|record| places.get(&record.name).copied());
        let succeeded = || Observation::new(AttemptEnd::ProgramSucceeded, Some(Stage::Run));
        let Self { records, failed_outside_tests, worst, .. } = self;
        Observation {
            tests: Some(ObservedTests { records, failed_outside_tests }),
            ..worst.map_or_else(succeeded, |(_, observation)| observation)
        }
    }
}

/// The worse of what the tests show and of `other`, which may come from outside every test.
pub(super) fn combined_verdict(tests: &[TestRecord], other: Verdict) -> Verdict {
    let of_tests = verdict_of(tests);
    let other_is_worse = match tests {
        [] => other.outcome != Outcome::Pass,
        _ => other.outcome.rank() < of_tests.outcome.rank(),
    };
    if other_is_worse { other } else { of_tests }
}

pub(super) fn verdict_of(tests: &[TestRecord]) -> Verdict {
    let verdict = |outcome, message: String| Verdict::new(outcome, Some(Stage::Run), message);
    let Some(worst) = tests.iter().min_by_key(|test| test.outcome.rank()) else {
        return verdict(Outcome::Error, "the suite ran no test".into());
    };
    let example = match &worst.message {
        Some(message) => format!("{}: {message}", worst.name),
        None => worst.name.clone(),
    };
    let is_alike = |test: &&TestRecord| {
        test.outcome == worst.outcome || (test.outcome.is_failure() && worst.outcome.is_failure())
    };
    let count = tests.iter().filter(is_alike).count();
    let share =
        format!("{count} of {} {}", tests.len(), if tests.len() == 1 { "test" } else { "tests" });
    let what = match worst.outcome {
        Outcome::Pass => return Verdict::pass(Stage::Run),
        Outcome::Skip => {
            return verdict(Outcome::Partial, format!("every test was skipped; {example}"));
        }
        Outcome::Fail | Outcome::Crash | Outcome::Timeout => "failed",
        Outcome::Flaky => "passed only on a retry",
        Outcome::Partial => "stopped early",
        Outcome::Error => "could not run",
    };
    verdict(worst.outcome, format!("{share} {what}; {example}"))
}

/// Adds the tests of a further attempt. As with cells, a failure gives way only to a pass, which
/// makes the test flaky, or to another failure.
pub(super) fn add_attempt(tests: &mut Vec<TestRecord>, attempt: &[TestRecord]) {
    let places: HashMap<_, _> = tests.iter().map(|test| test.name.clone()).zip(0..).collect();
    for new in attempt {
        let Some(old) = places.get(&new.name).map(|&place: &usize| &mut tests[place]) else {
            tests.push(new.clone());
            continue;
        };
        let has_passed = |test: &TestRecord| matches!(test.outcome, Outcome::Pass | Outcome::Flaky);
        if old.outcome.is_failure() && has_passed(new) {
            old.outcome = Outcome::Flaky;
        } else if has_passed(old) && new.outcome.is_failure() {
            *old = TestRecord { outcome: Outcome::Flaky, ..new.clone() };
        } else if new.outcome.is_failure() || !(old.outcome.is_failure() || has_passed(old)) {
            *old = new.clone();
        }
    }
}
