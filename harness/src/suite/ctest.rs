//! CTest. It gives each test a process and a deadline itself, so one run usually covers the suite.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, io};

use itertools::Itertools;
use regex::Regex;
use rocmatrix::amdgpu::messages::agent::{Heartbeat, ProcessSpec};

use super::{Batch, Framework, TestEnd, TestReport, Transcript, plain_lines, program_name};

/// CTest's own deadline should come first, because it then goes on with the other tests.
const GRACE: Duration = Duration::from_secs(2);
/// With these, CTest does not give a result for every test.
const DROPPED_FLAGS: [&str; 4] = ["-Q", "--quiet", "--progress", "--stop-on-failure"];
const TEST_DIR: &str = "--test-dir";
const TEST_FILE: &str = "CTestTestfile.cmake";
/// The first word that a result line contains decides. Any other result is a failure.
const RESULTS: [(&str, TestEnd); 8] = [
    ("Subprocess killed", TestEnd::Killed),
    ("***Failed", TestEnd::Failed),
    ("***Exception", TestEnd::Crashed),
    ("***Timeout", TestEnd::TimedOut),
    ("***Skipped", TestEnd::Skipped),
    ("***Not Run (Disabled)", TestEnd::Skipped),
    ("***Not Run", TestEnd::NotStarted),
    (" Passed ", TestEnd::Passed),
];

static STARTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ +Start +([0-9]+): (.+)$"));
/// A result such as `2/9 Test #2: sort ....   Passed    0.01 sec`, or a line of the list.
static NUMBERED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ *(?:[0-9]+/[0-9]+)? +Test +#([0-9]+): (.+)$"));

pub struct Ctest;

impl Framework for Ctest {
    fn prepare(&self, step: &mut ProcessSpec, batch: &Batch) -> io::Result<()> {
        step.argv.retain(|word| !DROPPED_FLAGS.contains(&word.as_str()));
        let seconds = step.timeout.as_secs_f64().to_string();
        step.argv.extend(["--output-on-failure".into(), "--timeout".into(), seconds]);
        if let Some(names) = batch.selection.only {
            let mut patterns = names.iter().map(|name| regex::escape(name));
            step.argv.extend(["-R".into(), format!("^({})$", patterns.join("|"))]);
        }
        if let Some(build) = build_folder(step) {
            write_stand_in(&build, batch.dir)?;
            step.argv.extend([TEST_DIR.into(), batch.dir.display().to_string()]);
        }
        step.timeout += GRACE;
        let markers = ["  Start ", " Test #", " Test  "];
        step.heartbeat = Some(Heartbeat::Output(markers.map(String::from).into()));
        Ok(())
    }

    fn read(&self, output: &str, _: &Batch) -> Transcript {
        follow(output)
    }

    fn list_argument(&self) -> Option<&'static str> {
        Some("-N")
    }

    fn read_list(&self, _: &[String], output: &str) -> Vec<String> {
        let name = |line: String| Some(numbered(&NUMBERED, &line)?.1.replace(" (Disabled)", ""));
        plain_lines(output).filter_map(name).collect()
    }

    /// CTest refuses a regular expression that compiles to more than 32 KiB.
    fn max_batch_bytes(&self) -> usize {
        8 << 10
    }
}

/// `None` if the command line does not tell, as with a script or a preset.
fn build_folder(step: &ProcessSpec) -> Option<PathBuf> {
    let start = step.argv.iter().position(|word| program_name(word) == "ctest")?;
    let mut arguments = step.argv[start..].iter();
    let mut folder = "";
    while let Some(word) = arguments.next() {
        match word.split_once('=').map_or((word.as_str(), None), |(flag, it)| (flag, Some(it))) {
            (TEST_DIR, value) => folder = value.or_else(|| Some(arguments.next()?))?,
            ("--preset", _) => return None,
            _ => {}
        }
    }
    Some(step.dir.join(folder)).filter(|build| build.join(TEST_FILE).is_file())
}

/// CTest insists on writing logs into the build folder, which all cells share and which a container
/// mounts read-only. So it starts in a folder that refers to the real one, where the tests still run.
fn write_stand_in(build: &Path, dir: &Path) -> io::Result<()> {
    fs::write(dir.join(TEST_FILE), format!("subdirs({})\n", quoted(build)))?;
    let custom = "CTestCustom.cmake";
    fs::write(dir.join(custom), format!("include({} OPTIONAL)\n", quoted(&build.join(custom))))
}

/// One argument in CMake's language.
fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy().replace('\\', r"\\");
    format!("\"{}\"", text.replace('"', r#"\""#).replace('$', r"\$"))
}

fn follow(output: &str) -> Transcript {
    let mut running = BTreeMap::new();
    let mut finished: Vec<TestReport> = Vec::new();
    let mut places = BTreeMap::new();
    // A failed test's output follows its result.
    let mut last_ended: Option<usize> = None;
    let mut is_complete = false;
    for line in plain_lines(output) {
        if let Some((number, name)) = numbered(&STARTED, &line) {
            running.insert(number, TestReport::named(name));
            (last_ended, is_complete) = (None, false);
        } else if let Some((number, text)) = numbered(&NUMBERED, &line)
            && let Some(mut test) = running.remove(&number)
        {
            end_test(&mut test, text);
            let place = *places.entry(number).or_insert(finished.len());
            match finished.get_mut(place) {
                Some(earlier) => add_repeat(earlier, test),
                None => finished.push(test),
            }
            last_ended = Some(place);
        } else if line.contains("% tests passed") {
            (last_ended, is_complete) = (None, true);
        } else if let Some(place) = last_ended {
            finished[place].add_line(&line);
        }
    }
    let by_number = places.values().map(|&place| finished[place].name.clone());
    // CTest itself uses no GPU, so a failure before its first test is no incompatibility.
    let started_none = finished.is_empty() && running.is_empty();
    let listed = (is_complete || started_none).then(|| by_number.collect());
    Transcript { finished, running: running.into_values().collect(), listed, is_isolated: true }
}

/// `text` is the test's name, dots, its result and its time.
fn end_test(test: &mut TestReport, text: &str) {
    let result = text.strip_prefix(&test.name).unwrap_or(text);
    let known = RESULTS.iter().find(|(word, _)| result.contains(word));
    test.end = known.map_or(TestEnd::Failed, |(_, end)| *end);
    let timed = result.strip_suffix(" sec").and_then(|rest| rest.rsplit_once(' '));
    test.seconds = timed.and_then(|(_, seconds)| seconds.parse().ok());
    let words = timed.map_or(result, |(words, _)| words).trim_start_matches([' ', '.']);
    let words = words.replace("***", " ").split_whitespace().join(" ");
    // After a plain failure, the test's own output says more.
    if test.end != TestEnd::Passed && words != "Failed" {
        test.message = Some(format!("ctest says: {}", words.trim_end_matches(':')));
    }
}

/// `--repeat` runs a test several times.
fn add_repeat(earlier: &mut TestReport, repeat: TestReport) {
    match (earlier.end, repeat.end) {
        (TestEnd::Passed, TestEnd::Passed) => {}
        (_, TestEnd::Passed) => earlier.end = TestEnd::PassedOnRetry,
        _ => *earlier = repeat,
    }
}

fn numbered<'a>(pattern: &Regex, line: &'a str) -> Option<(u32, &'a str)> {
    let (_, [number, text]) = pattern.captures(line)?.extract();
    Some((number.parse().ok()?, text))
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is written in the source")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parallel_and_repeated_tests_are_told_apart_by_number() {
        let output = [
            "    Start 1: Passed twice",
            "    Start 2: b",
            "1/3 Test #2: b ..............Subprocess aborted***Exception:   0.25 sec",
            "what b printed",
            "2/3 Test #1: Passed twice ...***Failed    0.00 sec",
            "    Start 1: Passed twice",
            "    Test #1: Passed twice ...   Passed    0.00 sec",
            "    Start 3: c",
        ];
        let transcript = follow(&output.join("\n"));
        let crashed = "b Crashed: ctest says: Subprocess aborted Exception";
        assert_eq!(transcript.outline(), [crashed, "Passed twice PassedOnRetry", "c running"]);
        assert_eq!(transcript.finished[0].output, "what b printed\n");
        assert_eq!(transcript.finished[0].seconds, Some(0.25));
    }
}
