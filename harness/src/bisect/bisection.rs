//! What a search along an axis and one along commits have in common: checking the two ends,
//! classifying each trial, and building the result.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::result::{BisectResult, Transition, TrialRole, TrialSummary};
use super::search::BisectSide;
use super::trial::{Trial, TrialClassifier};
use super::trial_log::TrialLog;
use super::{BisectRequest, objects};
use crate::results::{Cell, Outcome};
use crate::util::progress;
use crate::util::text::{escape, printable};

/// The values that a bisection can try: those of an axis, or the commits of a repository.
pub trait SearchSpace {
    /// What is varied, such as `llvm` or `commit`.
    fn name(&self) -> String;

    fn run_trial(&self, value: &str) -> Result<Trial>;

    /// Text to show beside a value, such as a commit's subject.
    fn title(&self, _value: &str) -> Option<String> {
        None
    }
}

/// A search in progress.
pub struct Bisection<'a> {
    space: &'a dyn SearchSpace,
    log: TrialLog,
    classifier: TrialClassifier,
    /// The trials that `result` lists, by value. The log may hold more, from an interrupted search.
    trials: BTreeMap<String, Trial>,
    pub result: BisectResult,
}

impl<'a> Bisection<'a> {
    /// Tries both ends. Unless the good one works and the bad one fails, this sets `result.problem`.
    pub fn begin(
        space: &'a dyn SearchSpace,
        mut log: TrialLog,
        [good, bad]: [&str; 2],
        request: &BisectRequest,
    ) -> Result<Self> {
        let test = request.test.as_deref();
        let good_end = try_value(space, &mut log, good, test)?;
        let bad_end = try_value(space, &mut log, bad, test)?;
        let mut result = BisectResult::new(space.name(), &bad_end.cell.axes);
        result.test.clone_from(&request.test);
        result.problem = problem_with_ends(&good_end.cell, &bad_end.cell);
        let any_failure = request.any_failure;
        let classifier = TrialClassifier { bad_end: bad_end.cell.clone(), any_failure };
        let mut bisection = Self { space, log, classifier, trials: BTreeMap::new(), result };
        bisection.record(TrialRole::End, good, good_end);
        bisection.record(TrialRole::End, bad, bad_end);
        Ok(bisection)
    }

    /// Tries a value between the ends, unless it has been tried already.
    pub fn test(&mut self, value: &str) -> Result<BisectSide> {
        if let Some(trial) = self.trials.get(value) {
            return Ok(self.classifier.classify(&trial.cell));
        }
        let trial = try_value(self.space, &mut self.log, value, self.result.test.as_deref())?;
        Ok(self.record(TrialRole::Search, value, trial))
    }

    /// Tries a cell that takes one component from each side of the boundary.
    pub fn test_swap(
        &mut self,
        description: &str,
        run: impl FnOnce() -> Result<Trial>,
    ) -> Result<BisectSide> {
        progress::note(format_args!("Trying {description}"));
        let trial = self.log.get_or_run(description, run)?.judged_by(self.result.test.as_deref());
        print_outcome(&trial.cell);
        Ok(self.record(TrialRole::Swap, description, trial))
    }

    pub fn has_tried(&self, value: &str) -> bool {
        self.trials.contains_key(value)
    }

    fn record(&mut self, role: TrialRole, value: &str, trial: Trial) -> BisectSide {
        let verdict = self.classifier.classify(&trial.cell);
        self.result.steps.push(TrialSummary {
            role,
            value: value.to_owned(),
            title: self.space.title(value),
            verdict,
            result: trial.cell.summary(),
            message: trial.cell.message.clone(),
        });
        self.trials.insert(value.to_owned(), trial);
        verdict
    }

    /// Ends the search. The first transition is reported as the boundary.
    pub fn finish(mut self, transitions: Vec<Transition>) -> Result<BisectResult> {
        if let Some(boundary) = transitions.first() {
            self.describe_boundary(boundary);
        }
        self.result.transitions = transitions;
        let dir = self.log.dir().display();
        progress::note(format_args!("The logs and code objects are in {dir}"));
        self.log.close()?;
        Ok(self.result)
    }

    fn describe_boundary(&mut self, boundary: &Transition) {
        let object_at = |value: &str| self.trials.get(value)?.object.as_ref();
        if let Some(good) = object_at(&boundary.good)
            && let Some(bad) = object_at(&boundary.bad)
        {
            self.result.object_differences = Some(objects::differences(good, bad));
        }
        let bad_trial = self.trials.get(&boundary.bad);
        self.result.cause = bad_trial.and_then(|trial| trial.cell.cause.clone());
        self.result.good = Some(boundary.good.clone());
        self.result.bad = Some(boundary.bad.clone());
        self.result.untested = boundary.untested.clone();
    }
}

fn try_value(
    space: &dyn SearchSpace,
    log: &mut TrialLog,
    value: &str,
    test: Option<&str>,
) -> Result<Trial> {
    let title = space.title(value).map(|title| format!(" ({})", printable(&title)));
    progress::note(format_args!("Trying {} {value}{}", space.name(), title.unwrap_or_default()));
    let trial = log.get_or_run(value, || space.run_trial(value))?.judged_by(test);
    print_outcome(&trial.cell);
    Ok(trial)
}

fn print_outcome(cell: &Cell) {
    progress::note(format_args!("  {}", outcome_with_message(cell)));
}

fn outcome_with_message(cell: &Cell) -> String {
    match &cell.message {
        Some(message) => format!("{}: {}", cell.summary(), printable(message)),
        None => cell.summary().to_string(),
    }
}

/// Says why no search can start from these two ends, or returns `None` if one can.
fn problem_with_ends(good: &Cell, bad: &Cell) -> Option<String> {
    let problem = if !good.outcome.is_verdict() {
        format!("the good end could not be tried: {}", outcome_with_message(good))
    } else if !bad.outcome.is_verdict() {
        format!("the bad end could not be tried: {}", outcome_with_message(bad))
    } else if are_good_and_bad(good, bad) {
        return None;
    } else if are_good_and_bad(bad, good) {
        "the good end fails and the bad end works; swap --good and --bad".into()
    } else if let Some(test) = newly_failing_test(good, bad) {
        format!(
            "tests fail at the good end too; follow one that passes there, as with --test {test}"
        )
    } else if bad.outcome.is_failure() {
        format!("the good end does not work: {}", outcome_with_message(good))
    } else if bad.outcome == Outcome::Flaky {
        format!("the bad end does not fail every time: {}", bad.summary())
    } else {
        format!("the bad end does not fail: {}", bad.summary())
    };
    Some(problem)
}

/// The name, quoted for a shell, of a test that passes in the good cell and fails in the bad one.
fn newly_failing_test(good: &Cell, bad: &Cell) -> Option<String> {
    let passes = good.details.tests.iter().filter(|test| test.outcome == Outcome::Pass);
    let passes: HashSet<_> = passes.map(|test| &test.name).collect();
    let test = bad.failed_tests().find(|test| passes.contains(&test.name))?;
    good.outcome.is_failure().then(|| escape::shown_shell(&test.name))
}

/// Whether the second cell fails, and the first gets past the stage at which it does.
fn are_good_and_bad(first: &Cell, second: &Cell) -> bool {
    let classifier = TrialClassifier { bad_end: second.clone(), any_failure: true };
    second.outcome.is_failure() && classifier.classify(first) == BisectSide::Good
}
