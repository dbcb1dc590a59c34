//! Gives a verdict to each test that one process ran.
//!
//! Each failed test gets an [`Observation`] of its own, so the rules for a cell judge it too. The
//! hard part is that the virtual GPU reports a gap for the whole process, and not for a test.

use itertools::Itertools;
use rocmatrix::amdgpu::messages::agent::{ProcessEnd, ProcessOutput};
use rocmatrix::amdgpu::messages::vgpu::{EXIT_UNSUPPORTED, UNSUPPORTED_PREFIX, VgpuNotice};

use super::failure::{Failure, Symptom};
use super::observation::{AttemptEnd, GpuObservation, Observation};
use super::{classify, process};
use crate::diagnose;
use crate::results::{Outcome, Stage, TestRecord};
use crate::suite::{TestEnd, TestReport, Transcript};
use crate::util::text::printable;

const MAX_MESSAGE_BYTES: usize = 500;
/// After an illegal address, a failed assertion or a failed launch, HIP refuses all further work.
const STICKY_HIP_ERRORS: [u32; 3] = [700, 710, 719];

pub struct JudgedBatch {
    pub tests: Vec<JudgedTest>,
    /// A failure of the process that none of its tests accounts for, such as a crash at exit.
    pub outside_tests: Option<Observation>,
    /// The gaps and bugs of the virtual GPU that no test is known to have met.
    unclaimed_gaps: Vec<VgpuNotice>,
}

pub struct JudgedTest {
    pub record: TestRecord,
    /// `None` unless the test failed.
    pub observation: Option<Observation>,
    pub doubt: Option<Doubt>,
}

/// Why a failure may not be the test's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// It may be the test that met one of the virtual GPU's gaps.
    Gap,
    /// An earlier test in the process made the GPU fault.
    EarlierFault,
}

/// `process` is what was observed of the process as a whole, and `end` is how it ended.
pub fn judge(process: Observation, end: &ProcessEnd, transcript: Transcript) -> JudgedBatch {
    let all_gaps = process.gpu.notices.iter().filter(|it| is_gap(it)).cloned().collect_vec();
    let mut gaps = all_gaps.clone();
    let fatal_gap = gaps.pop_if(|last| was_ended_by(last, end));
    let was_between_tests = transcript.running.is_empty();
    let found_no_test = transcript.listed.as_ref().is_some_and(Vec::is_empty);
    let judge = TestJudge { process: &process };

    let mut tests = Vec::new();
    let has_fault = process.gpu.notices.iter().any(|it| matches!(it, VgpuNotice::Fault(_)));
    let survived_fault = has_fault && was_between_tests;
    let mut is_after_fault = false;
    let finished =
        transcript.finished.into_iter().map(|test| (reported_failure(&test), test, None));
    let running = transcript.running.into_iter();
    let running =
        running.map(|test| (Some(judge.last_failure(&test, end)), test, fatal_gap.clone()));
    for (failure, report, fatal_gap) in finished.chain(running) {
        let Some(failure) = failure else {
            tests.push(without_failure(report));
            continue;
        };
        let gap = fatal_gap.or_else(|| {
            let printed = printed_gap(&report.output, &all_gaps)?;
            if let Some(place) = gaps.iter().position(|gap| *gap == printed) {
                gaps.remove(place);
            }
            Some(printed)
        });
        let doubt = match gap {
            Some(_) => None,
            None if is_after_fault => Some(Doubt::EarlierFault),
            None => Some(Doubt::Gap),
        };
        is_after_fault |= !transcript.is_isolated && (survived_fault || breaks_runtime(&failure));
        tests.push(JudgedTest { doubt, ..judge.failed(report, failure, gap) });
    }
    for test in &mut tests {
        test.doubt.take_if(|doubt| *doubt == Doubt::Gap && gaps.is_empty());
    }

    let ended_itself = matches!(end, ProcessEnd::Exited(_)) && fatal_gap.is_none();
    let has_failed_test = tests.iter().any(|test| test.observation.is_some());
    let outside_tests = match &process.ending {
        AttemptEnd::Failed(_) if !was_between_tests || (ended_itself && has_failed_test) => None,
        AttemptEnd::Failed(failure) if ended_itself && found_no_test && gaps.is_empty() => {
            let error = format!("the suite ran no test: {}", failure.message);
            Some(Observation::new(AttemptEnd::HarnessError(error), process.last_completed))
        }
        AttemptEnd::Failed(_) => Some(process),
        _ => None,
    };
    JudgedBatch { tests, outside_tests, unclaimed_gaps: gaps }
}

impl JudgedBatch {
    /// For tests that will not be run again. A gap ends the process that meets it, so it explains
    /// one failure. If there are more failures than gaps, some are real, and they all stand.
    pub fn settle_doubts(&mut self) {
        let doubted = self.tests.iter_mut().filter(|test| test.doubt.is_some()).collect_vec();
        let are_explained = doubted.len() <= self.unclaimed_gaps.len();
        for test in doubted {
            test.doubt = None;
            let Some(observation) = &mut test.observation else { continue };
            if are_explained {
                observation.gpu.notices.clone_from(&self.unclaimed_gaps);
                let verdict = classify(observation);
                (test.record.outcome, test.record.message) = (verdict.outcome, verdict.message);
            } else if !self.unclaimed_gaps.is_empty() {
                let note = " (some test met a limit of the virtual GPU; `suite` finds out which)";
                test.record.message.get_or_insert_default().push_str(note);
            }
        }
    }
}

struct TestJudge<'a> {
    process: &'a Observation,
}

impl TestJudge<'_> {
    fn failed(
        &self,
        report: TestReport,
        mut failure: Failure,
        gap: Option<VgpuNotice>,
    ) -> JudgedTest {
        if let AttemptEnd::Failed(of_process) = &self.process.ending {
            failure.resources = of_process.resources;
        }
        let observation = Observation {
            gpu: self.process.gpu.with_only_gap(gap),
            ..Observation::new(AttemptEnd::Failed(Box::new(failure)), self.process.last_completed)
        };
        let verdict = classify(&observation);
        let TestReport { name, seconds, .. } = report;
        let record =
            TestRecord { name, outcome: verdict.outcome, message: verdict.message, seconds };
        JudgedTest { record, observation: Some(observation), doubt: None }
    }

    /// The failure of a test that was running when its process ended.
    fn last_failure(&self, test: &TestReport, end: &ProcessEnd) -> Failure {
        let mut failure = failure_in(&test.output, end.clone());
        if let AttemptEnd::Failed(of_process) = &self.process.ending {
            failure.crash.clone_from(&of_process.crash);
        }
        failure
    }
}

impl GpuObservation {
    fn with_only_gap(&self, gap: Option<VgpuNotice>) -> Self {
        let is_shared =
            |it: &&VgpuNotice| matches!(it, VgpuNotice::Opened | VgpuNotice::RefusedQueue(_));
        let notices = self.notices.iter().filter(is_shared).dedup().cloned().chain(gap).collect();
        Self { notices, runtime_start_error: self.runtime_start_error.clone(), ..*self }
    }
}

fn without_failure(TestReport { name, end, message, seconds, .. }: TestReport) -> JudgedTest {
    let (outcome, message) = match end {
        TestEnd::Skipped => (Outcome::Skip, message),
        TestEnd::PassedOnRetry => (Outcome::Flaky, message.or(Some("it failed at first".into()))),
        _ => (Outcome::Pass, None),
    };
    let record = TestRecord { name, outcome, message: message.as_deref().map(one_line), seconds };
    JudgedTest { record, observation: None, doubt: None }
}

fn reported_failure(test: &TestReport) -> Option<Failure> {
    let symptom = match test.end {
        TestEnd::Passed | TestEnd::PassedOnRetry | TestEnd::Skipped => return None,
        TestEnd::Failed => Symptom::Rejected,
        TestEnd::Crashed => Symptom::Crashed,
        TestEnd::TimedOut => Symptom::TimedOut,
        TestEnd::NotStarted | TestEnd::Killed => Symptom::MachineFault,
    };
    let text = format!("{}\n{}", test.output, test.message.as_deref().unwrap_or_default());
    let mut failure = failure_in(&text, ProcessEnd::Exited(1));
    // A framework may sum a missing library up in other words, or add lines after it.
    let summaries = [test.message.as_deref().and_then(|it| it.lines().next()), Some(&test.output)];
    let mut own_failures =
        summaries.into_iter().flatten().map(|it| failure_in(it, ProcessEnd::Exited(1)));
    if failure.gpu_fault.is_none()
        && let Some(fault) = own_failures.find(|it| it.symptom == Symptom::MachineFault)
    {
        failure = fault;
    }
    // A GPU fault or a fault of the machine says more than the framework knows.
    if failure.gpu_fault.is_none() && failure.symptom != Symptom::MachineFault {
        let last_line = || Some(text.trim().lines().last()?.to_owned());
        let message = test.message.clone().or_else(|| diagnose::first_error_line(&text));
        failure.message = message.or_else(last_line).unwrap_or("the test failed".into());
        failure.symptom = symptom;
    }
    failure.message = one_line(&failure.message);
    Some(failure)
}

fn failure_in(output: &str, end: ProcessEnd) -> Failure {
    let finished = ProcessOutput::new(end, output, Default::default());
    process::failure(Stage::Run, &["the test".into()], &finished).unwrap_or_else(|| {
        Failure::bad_output(Stage::Run, "the program exited with 0 in the middle of the test")
    })
}

fn one_line(message: &str) -> String {
    let line = message.split_whitespace().join(" ");
    printable(&line[..line.floor_char_boundary(MAX_MESSAGE_BYTES)]).into()
}

/// A shortage counts too, since it is as hard to tell which test met it.
pub fn is_gap(notice: &VgpuNotice) -> bool {
    matches!(notice, VgpuNotice::Unsupported(_) | VgpuNotice::Panicked(_) | VgpuNotice::RanShort(_))
}

fn was_ended_by(gap: &VgpuNotice, end: &ProcessEnd) -> bool {
    match gap {
        VgpuNotice::Panicked(_) => matches!(end, ProcessEnd::Signalled(_)),
        VgpuNotice::RanShort(_) => matches!(end, ProcessEnd::Signalled(_) | ProcessEnd::TimedOut),
        _ => *end == ProcessEnd::Exited(EXIT_UNSUPPORTED),
    }
}

/// The virtual GPU also prints the gap with which it ends a process, such as a test's child.
fn printed_gap(output: &str, gaps: &[VgpuNotice]) -> Option<VgpuNotice> {
    let (_, printed) = output.split_once(UNSUPPORTED_PREFIX)?;
    let is_printed = |notice: &&VgpuNotice| matches!(notice, VgpuNotice::Unsupported(what) if printed.starts_with(what));
    gaps.iter().find(is_printed).cloned()
}

fn breaks_runtime(failure: &Failure) -> bool {
    let hip_code = failure.hip_status.as_ref().map(|status| status.code);
    failure.gpu_fault.is_some() || hip_code.is_some_and(|code| STICKY_HIP_ERRORS.contains(&code))
}
