//! Runs the tests of a kernel with `suite`.
//!
//! The first process runs the whole suite, so one that goes well costs no more than it does alone.
//! If a process ends early, the tests that it did not reach go to new processes, in batches.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::program::Program;
use crate::pipeline::cell_run::{CellRun, rounded_seconds, stage_record};
use crate::results::{Outcome, Stage, StageRecord};
use crate::suite::{Batch, Framework, Selection};
use crate::verdict::batch::{self, Doubt};
use crate::verdict::{self, AttemptEnd, GpuHealth, Observation, TestList, Verdict};

struct SuiteRun<'a, 'b> {
    run: &'b mut CellRun<'a>,
    program: Program<'a>,
    framework: &'static dyn Framework,
    tests: TestList,
    /// The tests whose failure is checked by running each in a process of its own.
    to_run_alone: BTreeSet<String>,
    left_out: Vec<String>,
    /// Once a real GPU has stopped working, no further process is started.
    gpu_is_broken: bool,
}

struct BatchEnd {
    listed: Option<Vec<String>>,
    /// How many tests got their verdict, or were put off to run alone.
    dealt_with: usize,
    /// That of the process as a whole.
    verdict: Verdict,
}

pub fn execute<'a>(
    run: &mut CellRun<'a>,
    program: Program<'a>,
    framework: &'static dyn Framework,
) -> Result<Observation> {
    let first_stage = run.stages.len();
    let only_tests = run.only_tests.take();
    let mut suite = SuiteRun {
        run,
        program,
        framework,
        tests: TestList::default(),
        to_run_alone: BTreeSet::new(),
        left_out: Vec::new(),
        gpu_is_broken: false,
    };
    let names = match only_tests {
        Some(names) => names,
        None => suite.run_whole()?,
    };
    suite.run_remaining(&names)?;
    let observation = suite.tests.into_observation(&names);
    let processes = run.stages.split_off(first_stage);
    run.stages.extend(processes.into_iter().reduce(join_stages));
    Ok(observation)
}

impl SuiteRun<'_, '_> {
    /// Runs the user's command as it is, and returns the names of all its tests.
    fn run_whole(&mut self) -> Result<Vec<String>> {
        loop {
            let end = self.run_batch(None)?;
            match (end.listed, self.framework.list_argument()) {
                (Some(names), _) => return Ok(names),
                (None, Some(argument)) => return self.list(argument, end.dealt_with > 0),
                // The process ended while it imported a file, which the next one leaves out.
                (None, None) if end.dealt_with > 0 && !self.gpu_is_broken => {
                    self.left_out = self.tests.names()
                }
                (None, None) => return Ok(Vec::new()),
            }
        }
    }

    fn list(&mut self, argument: &str, expects_tests: bool) -> Result<Vec<String>> {
        let (process, _) = self.program.start(self.run, |step, dir| {
            self.framework.prepare(step, &Batch { selection: Selection::default(), dir })?;
            step.argv.push(argument.into());
            Ok(())
        })?;
        let names = self.framework.read_list(&process.command, &process.finished.output);
        if names.is_empty() && expects_tests {
            let error = format!(
                "the suite stopped early, and cannot go on because {argument} listed no test; a \
                 script must pass its arguments on"
            );
            // A failed test outranks this error, so the log must have it too.
            let mut stage = stage_record(Stage::Run, &process.command, &process.finished);
            stage.log += &error;
            self.run.stages.push(stage);
            let ending = AttemptEnd::HarnessError(error);
            self.tests.add_failure_outside_tests(Observation::new(ending, Some(Stage::Run)));
        }
        Ok(names)
    }

    fn run_remaining(&mut self, names: &[String]) -> Result<()> {
        let remaining = self.remaining(names.iter().unique().cloned().collect());
        let mut batches = split(remaining, self.framework.max_batch_bytes());
        while let Some(names) =
            batches.pop_front().or_else(|| Some(vec![self.to_run_alone.pop_first()?]))
        {
            let end = if self.gpu_is_broken { broken_gpu() } else { self.run_batch(Some(&names))? };
            let count = names.len();
            let remaining = self.remaining(names);
            if remaining.len() == count {
                // Another process would end in the same way.
                remaining.into_iter().for_each(|name| self.tests.add_unrun(name, &end.verdict));
            } else if !remaining.is_empty() {
                batches.push_front(remaining);
            }
        }
        Ok(())
    }

    fn remaining(&self, mut names: Vec<String>) -> Vec<String> {
        names.retain(|name| self.is_waiting(name));
        names
    }

    fn is_waiting(&self, name: &str) -> bool {
        !self.tests.contains(name) && !self.to_run_alone.contains(name)
    }

    fn run_batch(&mut self, only: Option<&[String]>) -> Result<BatchEnd> {
        let selection = Selection { only, left_out: &self.left_out };
        let framework = self.framework;
        let (process, dir) = self
            .program
            .start(self.run, |step, dir| framework.prepare(step, &Batch { selection, dir }))?;
        let transcript =
            framework.read(&process.finished.output, &Batch { selection, dir: dir.path() });
        let (listed, end) = (transcript.listed.clone(), process.finished.end.clone());
        let observation = self.program.observe(self.run, process)?;
        self.gpu_is_broken = observation.gpu.health == Some(GpuHealth::Unhealthy);
        let verdict = verdict::classify(&observation);

        let mut judged = batch::judge(observation, &end, transcript);
        let is_alone = matches!(only, Some([_]));
        if is_alone || listed.as_ref().is_some_and(|names| names.len() == 1) || self.gpu_is_broken {
            judged.settle_doubts();
        }
        let mut dealt_with = 0;
        for test in judged.tests {
            let is_new = self.is_waiting(&test.record.name);
            match test.doubt {
                // The test stays among those that remain, and so runs in a fresh process.
                Some(Doubt::EarlierFault) => continue,
                Some(Doubt::Gap) => self.to_run_alone.extend(is_new.then_some(test.record.name)),
                None => self.tests.add(test),
            }
            dealt_with += usize::from(is_new);
        }
        judged.outside_tests.into_iter().for_each(|it| self.tests.add_failure_outside_tests(it));
        Ok(BatchEnd { listed, dealt_with, verdict })
    }
}

fn broken_gpu() -> BatchEnd {
    let message = Some("the GPU stopped working".into());
    let verdict = Verdict { outcome: Outcome::Error, stage: Some(Stage::Run), message };
    BatchEnd { listed: None, dealt_with: 0, verdict }
}

fn split(names: Vec<String>, max_bytes: usize) -> VecDeque<Vec<String>> {
    let mut bytes = 0;
    let batches = names.into_iter().chunk_by(|name| {
        bytes += name.len() + 1;
        bytes / max_bytes
    });
    batches.into_iter().map(|(_, batch)| batch.collect()).collect()
}

/// The cell gets one stage for all its processes, so that its size does not grow with its crashes.
fn join_stages(mut all: StageRecord, next: StageRecord) -> StageRecord {
    all.log += &format!("\n-- next process: {} ({:.3} s)\n{}", next.status, next.seconds, next.log);
    all.seconds = rounded_seconds(Duration::from_secs_f64(all.seconds + next.seconds));
    if all.status == "ok" {
        all.status = next.status;
    }
    all
}
