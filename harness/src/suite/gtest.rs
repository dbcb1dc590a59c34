//! GoogleTest. Its XML is written only at the end, so tests are followed in what it prints.

use std::collections::HashSet;
use std::{io, mem};

use itertools::Itertools;
use rocmatrix::amdgpu::messages::agent::{Heartbeat, ProcessSpec};

use super::{Batch, Framework, Selection, TestEnd, TestReport, Transcript, junit, plain_lines};

const STARTED: &str = "[ RUN      ] ";
const ENDED: [(&str, TestEnd); 3] = [
    ("[       OK ] ", TestEnd::Passed),
    ("[  FAILED  ] ", TestEnd::Failed),
    ("[  SKIPPED ] ", TestEnd::Skipped),
];
/// Starts the lines before and after each group of tests.
const GROUP: &str = "[----------] ";
/// Starts the first line and the summary.
const WHOLE_RUN: &str = "[==========] ";
/// What gtest's XML calls a failure that belongs to no group.
const OUTSIDE_GROUPS: &str = "NonTestSuiteFailure";
/// With these, gtest does not give a result for every test.
const DROPPED_FLAGS: [&str; 2] = ["gtest_brief", "gtest_fail_fast"];

pub struct Gtest;

impl Framework for Gtest {
    fn prepare(&self, step: &mut ProcessSpec, batch: &Batch) -> io::Result<()> {
        for flag in DROPPED_FLAGS {
            step.argv.retain(|word| !word.starts_with(&format!("--{flag}")));
            step.env.remove(&flag.to_uppercase());
        }
        let xml = batch.dir.join(junit::FILE_NAME);
        step.env.insert("GTEST_OUTPUT".into(), format!("xml:{}", xml.display()));
        if let Some(names) = batch.selection.only {
            // A filter has no way to escape its separators, but `?` matches them.
            let mut patterns = names.iter().map(|name| name.replace([':', '-', '*'], "?"));
            step.argv.push(format!("--gtest_filter={}", patterns.join(":")));
        }
        step.heartbeat = Some(Heartbeat::Output(vec![STARTED.into(), GROUP.into()]));
        Ok(())
    }

    fn read(&self, output: &str, batch: &Batch) -> Transcript {
        let mut transcript = follow(output, batch.selection);
        // A program with a listener of its own may print only some of its tests, or none.
        if transcript.running.is_empty()
            && let Ok(Some(in_xml)) = junit::read(&batch.dir.join(junit::FILE_NAME))
        {
            add_unprinted(&mut transcript, in_xml);
        }
        transcript
    }

    fn list_argument(&self) -> Option<&'static str> {
        Some("--gtest_list_tests")
    }

    fn read_list(&self, command: &[String], output: &str) -> Vec<String> {
        let runs_disabled = command.iter().any(|word| word == "--gtest_also_run_disabled_tests");
        let mut group = None;
        let mut names = Vec::new();
        for line in plain_lines(output) {
            let without_comment = line.split("  # ").next().unwrap_or_default();
            match (without_comment.strip_prefix("  "), &group) {
                (Some(test), Some(group)) => names.push(format!("{group}{test}")),
                _ => group = Some(without_comment.to_owned()).filter(|it| it.ends_with('.')),
            }
        }
        names.retain(|name| runs_disabled || !is_disabled(name));
        names
    }

    /// Linux limits one argument to 128 KiB.
    fn max_batch_bytes(&self) -> usize {
        64 << 10
    }
}

fn follow(output: &str, selection: Selection) -> Transcript {
    let mut transcript = Transcript::default();
    let mut started = Vec::new();
    let mut running: Option<TestReport> = None;
    // What is printed between tests comes from a group's or the program's set-up and tear-down.
    let mut group = TestReport::named(OUTSIDE_GROUPS);
    let mut is_setting_up = false;
    for line in plain_lines(output) {
        // A test's own output may lack a final line break, so a marker need not start its line.
        if let Some((_, name)) = line.split_once(STARTED) {
            started.push(name.to_owned());
            running = Some(TestReport::named(name));
            (is_setting_up, transcript.listed) = (false, None);
        } else if let Some(heading) = line.strip_prefix(GROUP) {
            let name = opened_group(heading);
            (running, is_setting_up) = (None, name.is_some());
            let next = TestReport::named(name.unwrap_or(OUTSIDE_GROUPS));
            transcript.finished.extend(if_failed(mem::replace(&mut group, next)));
        } else if line.starts_with(WHOLE_RUN) && line.contains(" ran.") {
            transcript.listed = Some(started.clone());
        } else if let Some(test) = &mut running {
            if end_test(test, &line) {
                transcript.finished.extend(running.take());
            } else {
                test.add_line(&line);
            }
        } else {
            group.add_line(&line);
        }
    }
    // If the process ended in `SetUpTestSuite`, that counts against the test which needed it.
    let prefix = format!("{}.", group.name);
    let mut selected = selection.only.unwrap_or_default().iter();
    if let Some(name) = selected.find(|name| is_setting_up && name.starts_with(&prefix)) {
        running = Some(TestReport { name: name.clone(), ..group.clone() });
    }
    transcript.finished.extend(if_failed(group));
    transcript.running.extend(running);
    transcript
}

/// The `Sort` in the heading `2 tests from Sort, where TypeParam = int`.
fn opened_group(heading: &str) -> Option<&str> {
    let (_, group) = heading.split_once(" from ").filter(|_| !heading.ends_with(" total)"))?;
    group.split(", where ").next()
}

fn if_failed(group: TestReport) -> Option<TestReport> {
    let message = message_from(&group.output, ": Failure")?;
    Some(TestReport { end: TestEnd::Failed, message: Some(message), ..group })
}

/// Whether the line ends the test, as `[  FAILED  ] Sort.Big/0, where GetParam() = 3 (5 ms)` does.
fn end_test(test: &mut TestReport, line: &str) -> bool {
    let found = ENDED.iter().find_map(|(marker, end)| {
        let (before, after) = line.split_once(marker)?;
        Some((before, after.strip_prefix(&test.name)?, *end))
    });
    let Some((before, rest, end)) = found else { return false };
    test.add_line(before);
    test.end = end;
    let milliseconds = rest.strip_suffix(" ms)").and_then(|rest| rest.rsplit('(').next());
    test.seconds = milliseconds.and_then(|it| it.parse::<u32>().ok()).map(|it| f64::from(it) / 1e3);
    test.message = match end {
        TestEnd::Failed => message_from(&test.output, ": Failure"),
        TestEnd::Skipped => message_from(&test.output, ": Skipped"),
        _ => None,
    };
    true
}

/// The paragraph that starts with a line such as `sort.cc:12: Failure`, as one line.
fn message_from(output: &str, heading: &str) -> Option<String> {
    let mut lines = output.lines().map(str::trim).skip_while(|line| !line.ends_with(heading));
    let place = lines.next()?.strip_suffix(heading)?.rsplit('/').next()?;
    let text = lines.take_while(|line| !line.is_empty() && !line.ends_with(heading)).join(" ");
    Some(if text.is_empty() { place.into() } else { format!("{place}: {text}") })
}

fn add_unprinted(transcript: &mut Transcript, mut in_xml: Vec<TestReport>) {
    in_xml.retain(|test| !(test.end == TestEnd::Skipped && is_disabled(&test.name)));
    transcript.listed = Some(in_xml.iter().map(|test| test.name.clone()).collect());
    let printed: HashSet<_> = transcript.finished.iter().map(|test| &test.name).collect();
    in_xml.retain(|test| !printed.contains(&test.name));
    transcript.finished.extend(in_xml);
}

fn is_disabled(name: &str) -> bool {
    name.split(['.', '/']).any(|part| part.starts_with("DISABLED_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_followed_through_colours_and_unfinished_lines() {
        let output = "[----------] 3 tests from A/0, where TypeParam = int\n\
                      \x1b[0;32m[ RUN      ] \x1b[mA/0.a\nno break[       OK ] A/0.a (12 ms)\n\
                      [ RUN      ] A/0.b\n/src/a.cc:7: Failure\nValue of: x\n  Actual: 1\n\n\
                      [  FAILED  ] A/0.b, where TypeParam = int (0 ms)\n\
                      [ RUN      ] A/0.c\nMemory access fault";
        let transcript = follow(output, Selection::default());
        let failed = "A/0.b Failed: a.cc:7: Value of: x Actual: 1";
        assert_eq!(transcript.outline(), ["A/0.a Passed", failed, "A/0.c running"]);
        assert_eq!(transcript.finished[0].seconds, Some(0.012));
        assert_eq!(transcript.running[0].output, "Memory access fault\n");
        assert_eq!(transcript.listed, None);
    }

    #[test]
    fn a_failed_set_up_outlasts_a_later_crash() {
        let output = "[----------] 1 test from A\na.cc:1: Failure\nno GPU\n\
                      [ RUN      ] A.a\n[  SKIPPED ] A.a (0 ms)\n\
                      [----------] 1 test from A (0 ms total)\n[----------] 1 test from B\n";
        let names = ["A.a".into(), "B.b".into()];
        let transcript = follow(output, Selection { only: Some(&names), left_out: &[] });
        assert_eq!(
            transcript.outline(),
            ["A.a Skipped", "A Failed: a.cc:1: no GPU", "B.b running"]
        );
    }

    #[test]
    fn a_list_leaves_out_comments_logs_and_disabled_tests() {
        let output = "Running main() from gtest_main.cc\n  indented log\n\
                      A/0.  # TypeParam = int\n  a\n  DISABLED_b\nP/B.\n  c/0  # GetParam() = 3\n";
        assert_eq!(Gtest.read_list(&[], output), ["A/0.a", "P/B.c/0"]);
    }
}
