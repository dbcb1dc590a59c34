//! What test frameworks print and how to steer them. Nothing here starts a process.
//!
//! A [`Framework`] prepares a process for a batch of tests, and reads its output into a
//! [`Transcript`]. `junit` reads the same from the XML that any other program writes.

mod ctest;
mod gtest;
pub mod junit;
pub mod pytest;

use std::io;
use std::path::Path;

use rocmatrix::amdgpu::messages::agent::ProcessSpec;
use serde::Serialize;
use strum::{Display, VariantArray};

/// The value of a kernel's `suite`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum SuiteKind {
    Gtest,
    Pytest,
    Ctest,
}

impl SuiteKind {
    pub fn framework(self) -> &'static dyn Framework {
        match self {
            Self::Gtest => &gtest::Gtest,
            Self::Pytest => &pytest::Pytest,
            Self::Ctest => &ctest::Ctest,
        }
    }
}

pub trait Framework {
    /// Makes the user's command run the batch, with a deadline for each test.
    fn prepare(&self, step: &mut ProcessSpec, batch: &Batch) -> io::Result<()>;

    fn read(&self, output: &str, batch: &Batch) -> Transcript;

    /// The argument that makes the command list its tests. `None` if every run lists them anyway.
    fn list_argument(&self) -> Option<&'static str> {
        None
    }

    fn read_list(&self, _command: &[String], _output: &str) -> Vec<String> {
        Vec::new()
    }

    /// How many bytes of names one batch may have.
    fn max_batch_bytes(&self) -> usize;
}

/// The tests that one process is to run.
pub struct Batch<'a> {
    pub selection: Selection<'a>,
    /// An empty folder that the process can write to.
    pub dir: &'a Path,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Selection<'a> {
    /// `None` for all the tests that the user's command chooses.
    pub only: Option<&'a [String]>,
    /// The files and folders in which tests could not be looked for, as when an import crashed.
    pub left_out: &'a [String],
}

/// What one process said about its tests.
#[derive(Debug, Default, PartialEq)]
pub struct Transcript {
    pub finished: Vec<TestReport>,
    /// The tests that had started and not finished when the process ended.
    pub running: Vec<TestReport>,
    /// All the tests that the process set out to run, if it got far enough to tell.
    pub listed: Option<Vec<String>>,
    /// Whether each test had a process of its own, and so could not break the runtime for the next.
    pub is_isolated: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TestReport {
    pub name: String,
    pub end: TestEnd,
    /// The framework's own summary of what went wrong, or of why it skipped the test.
    pub message: Option<String>,
    /// What the test printed, with the framework's full account of a failure.
    pub output: String,
    pub seconds: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestEnd {
    Passed,
    /// The framework repeated the test after a failure, and then it passed.
    PassedOnRetry,
    Skipped,
    #[default]
    Failed,
    Crashed,
    TimedOut,
    NotStarted,
    /// By SIGKILL, which comes from outside.
    Killed,
}

impl TestReport {
    fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    fn add_line(&mut self, line: &str) {
        self.output.extend([line, "\n"]);
    }
}

fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// The lines of a program's output, without colours or carriage returns.
fn plain_lines(output: &str) -> impl Iterator<Item = String> {
    output.lines().map(|line| {
        if line.contains('\x1b') { strip_ansi_escapes::strip_str(line) } else { line.into() }
    })
}

#[cfg(test)]
impl Transcript {
    /// Such as `a Passed` or `b Failed: why`, and `c running`.
    fn outline(&self) -> Vec<String> {
        let finished = self.finished.iter().map(|TestReport { name, end, message, .. }| {
            let message = message.as_ref().map(|message| format!(": {message}"));
            format!("{name} {end:?}{}", message.unwrap_or_default())
        });
        finished.chain(self.running.iter().map(|test| format!("{} running", test.name))).collect()
    }
}
