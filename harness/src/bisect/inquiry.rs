//! What a search over releases and one over commits share: checking the ends, judging each step,
//! and gathering the answer.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;

use super::finding::{Finding, Role, Span, Step};
use super::notebook::Notebook;
use super::objects;
use super::search::Verdict;
use super::trial::{Judge, Trial};
use crate::axis::Axes;
use crate::matrix::{Build, Plan};
use crate::results::{Cell, Outcome};
use crate::schedule;
use crate::store::Store;
use crate::util::text::printable;
use crate::util::{digest, progress};

/// What the user asked, whatever is searched.
pub struct Question {
    pub store: Store,
    pub options: schedule::SessionOptions,
    pub good: String,
    pub bad: String,
    pub any_failure: bool,
    pub restart: bool,
}

/// What is searched.
pub trait Subject {
    /// What is varied, such as `llvm` or `commit`.
    fn noun(&self) -> String;

    fn try_value(&self, value: &str) -> Result<Trial>;

    /// Words to go with a value, such as a commit's subject.
    fn title(&self, _value: &str) -> Option<String> {
        None
    }
}

/// Opens the notebook of this question, and keeps the plan's pins there.
pub fn open_notebook(
    question: &Question,
    plan: &mut Plan,
    axes: &Axes,
    search: &[&str],
) -> Result<Notebook> {
    let kernel = plan.kernel_of(axes);
    let content = match &kernel.build {
        Some(Build::Source(source)) => fs::read(&source.file).ok(),
        Some(Build::Object(file)) => fs::read(file).ok(),
        Some(Build::Command(_)) | None => None,
    };
    let schedule::SessionOptions { pipeline, retries, .. } = &question.options;
    let settings = (kernel, &plan.env, &plan.releases, pipeline.device, pipeline.timeout, retries);
    let key = (search, axes, content.map(digest::sha256), format!("{settings:?}"));
    let notebook = Notebook::open(&question.store, &key, !question.restart)?;
    plan.releases.use_copy_of_lock_file(notebook.dir())?;
    Ok(notebook)
}

pub struct Inquiry<'a> {
    subject: &'a dyn Subject,
    notebook: Notebook,
    judge: Judge,
    trials: BTreeMap<String, Trial>,
    pub finding: Finding,
}

impl<'a> Inquiry<'a> {
    /// Tries both ends. If they are not what the user took them for, `finding` says so.
    pub fn begin(
        subject: &'a dyn Subject,
        mut notebook: Notebook,
        [good, bad]: [&str; 2],
        any_failure: bool,
    ) -> Result<Self> {
        let good_end = try_once(subject, &mut notebook, good)?;
        let bad_end = try_once(subject, &mut notebook, bad)?;
        let problem = problem_with_ends(&good_end.cell, &bad_end.cell);
        let finding = Finding { problem, ..Finding::new(subject.noun(), &bad_end.cell.axes) };
        let judge = Judge { bad_end: bad_end.cell.clone(), any_failure };
        let mut inquiry = Self { subject, notebook, judge, trials: BTreeMap::new(), finding };
        inquiry.note(Role::End, good, good_end);
        inquiry.note(Role::End, bad, bad_end);
        Ok(inquiry)
    }

    pub fn test(&mut self, value: &str) -> Result<Verdict> {
        if let Some(trial) = self.trials.get(value) {
            return Ok(self.judge.verdict(&trial.cell));
        }
        let trial = try_once(self.subject, &mut self.notebook, value)?;
        Ok(self.note(Role::Search, value, trial))
    }

    /// Tries a mixture of the two sides of the boundary.
    pub fn swap(&mut self, mixture: &str, run: impl FnOnce() -> Result<Trial>) -> Result<Verdict> {
        progress::note(format_args!("Trying {mixture}"));
        let trial = self.notebook.trial(mixture, run)?;
        tell(&trial.cell);
        Ok(self.note(Role::Swap, mixture, trial))
    }

    pub fn has_tried(&self, value: &str) -> bool {
        self.trials.contains_key(value)
    }

    fn note(&mut self, role: Role, value: &str, trial: Trial) -> Verdict {
        let verdict = self.judge.verdict(&trial.cell);
        let title = self.subject.title(value);
        self.finding.steps.push(Step::new(role, value, title, verdict, &trial.cell));
        self.trials.insert(value.to_owned(), trial);
        verdict
    }

    /// The first of the boundaries is the answer.
    pub fn conclude(mut self, transitions: Vec<Span>) -> Result<Finding> {
        if let Some(span) = transitions.first() {
            let [good, bad] = [&span.good, &span.bad].map(|value| self.trials.get(value));
            self.finding.cause = bad.and_then(|trial| trial.cell.cause.clone());
            let objects =
                good.zip(bad).and_then(|(good, bad)| good.object.as_ref().zip(bad.object.as_ref()));
            self.finding.object_differences =
                objects.map(|(good, bad)| objects::differences(good, bad));
            self.finding.good = Some(span.good.clone());
            self.finding.bad = Some(span.bad.clone());
            self.finding.untested = span.untested.clone();
        }
        self.finding.transitions = transitions;
        let dir = self.notebook.dir().display();
        progress::note(format_args!("The logs and code objects are in {dir}"));
        self.notebook.close()?;
        Ok(self.finding)
    }
}

fn try_once(subject: &dyn Subject, notebook: &mut Notebook, value: &str) -> Result<Trial> {
    let title = subject.title(value).map(|title| format!(" ({})", printable(&title)));
    progress::note(format_args!("Trying {} {value}{}", subject.noun(), title.unwrap_or_default()));
    let trial = notebook.trial(value, || subject.try_value(value))?;
    tell(&trial.cell);
    Ok(trial)
}

fn tell(cell: &Cell) {
    progress::note(format_args!("  {}", ending(cell)));
}

fn ending(cell: &Cell) -> String {
    match &cell.message {
        Some(message) => format!("{}: {}", cell.brief(), printable(message)),
        None => cell.brief().to_string(),
    }
}

fn problem_with_ends(good: &Cell, bad: &Cell) -> Option<String> {
    let works_beside = |cell: &Cell, failed: &Cell| {
        let judge = Judge { bad_end: failed.clone(), any_failure: true };
        failed.outcome.is_failure() && judge.verdict(cell) == Verdict::Good
    };
    Some(match (good.outcome.is_verdict(), bad.outcome.is_verdict()) {
        (false, _) => format!("the good end could not be tried: {}", ending(good)),
        (_, false) => format!("the bad end could not be tried: {}", ending(bad)),
        _ if works_beside(good, bad) => return None,
        _ if works_beside(bad, good) => {
            "the good end fails and the bad end works; swap --good and --bad".into()
        }
        _ if bad.outcome.is_failure() => format!("the good end does not work: {}", ending(good)),
        _ if bad.outcome == Outcome::Flaky => {
            format!("the bad end does not fail every time: {}", bad.brief())
        }
        _ => format!("the bad end does not fail: {}", bad.brief()),
    })
}
