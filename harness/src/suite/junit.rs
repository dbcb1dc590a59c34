//! Reads JUnit XML. The format has no standard, so this takes what the common writers agree on.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};

use super::{TestEnd, TestReport};
use crate::util::{input, text};

/// The name of `{{ junit }}` in a process's scratch folder.
pub const FILE_NAME: &str = "junit.xml";
const MAX_FILE_MIB: u64 = 256;

/// `None` if there is no such file.
pub fn read(file: &Path) -> Result<Option<Vec<TestReport>>> {
    match fs::metadata(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => ensure!(metadata?.is_file(), "{{{{ junit }}}} must be written as one file"),
    }
    let bytes = input::read_file(file, MAX_FILE_MIB).context("cannot read the JUnit XML")?;
    // Tests print stray bytes, and some writers copy them as they are.
    parse(&text::decode_lossy(&bytes)).map(Some)
}

fn parse(xml: &str) -> Result<Vec<TestReport>> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut document = Document::default();
    loop {
        let start = reader.buffer_position();
        let event = reader.read_event();
        let event = event.map_err(|error| broken(xml, reader.error_position(), error.into()))?;
        document.add(&event).map_err(|error| broken(xml, start, error))?;
        if event == Event::Eof {
            return Ok(with_distinct_names(document.tests));
        }
    }
}

fn broken(xml: &str, position: u64, error: anyhow::Error) -> anyhow::Error {
    let before = &xml[..xml.floor_char_boundary(position as usize)];
    let line = before.split('\n').count();
    let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
    anyhow!("the JUnit XML is broken at line {line}, column {column}: {error}")
}

#[derive(Default)]
struct Document {
    tests: Vec<TestReport>,
    has_root: bool,
    open_elements: Vec<String>,
    /// The name of the last `<testsuite>` that was opened.
    suite: String,
    /// The test that is being read, and how many elements are around it.
    test: Option<(TestReport, usize)>,
}

impl Document {
    fn add(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Start(element) => self.open(element)?,
            Event::End(_) => self.close(),
            Event::Text(text) => self.add_text(&text.decode()?),
            Event::CData(text) => self.add_text(&text.decode()?),
            Event::GeneralRef(name) => {
                self.add_text(&escape::unescape(&format!("&{};", name.decode()?))?);
            }
            Event::Eof => {
                ensure!(self.has_root, "it has no <testsuites> or <testsuite>");
                if let Some(element) = self.open_elements.last() {
                    bail!("it ends before </{element}>");
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn open(&mut self, element: &BytesStart) -> Result<()> {
        let tag = String::from_utf8_lossy(element.local_name().as_ref()).into_owned();
        let attributes = Attributes::of(element)?;
        let depth = self.open_elements.len();
        match (tag.as_str(), &mut self.test) {
            ("testsuites" | "testsuite", None) => {
                self.has_root = true;
                self.suite = attributes.get("name").into();
            }
            _ if depth == 0 => bail!("expected <testsuites> or <testsuite>, but found <{tag}>"),
            ("testcase", None) => self.test = Some((test_case(&attributes, &self.suite), depth)),
            ("testcase", Some(_)) => bail!("a <testcase> is inside another"),
            // Some writers put a failure to set the suite up outside every test.
            ("failure" | "error", None) => {
                let name = if self.suite.is_empty() { "unnamed" } else { &self.suite };
                let test = TestReport { message: attributes.message(), ..TestReport::named(name) };
                self.test = Some((test, depth));
            }
            (_, Some((test, _))) => add_detail(test, &tag, &attributes),
            (_, None) => {}
        }
        self.open_elements.push(tag);
        Ok(())
    }

    fn close(&mut self) {
        self.add_text("\n");
        self.open_elements.pop();
        let ended = self.test.take_if(|(_, depth)| *depth == self.open_elements.len());
        self.tests.extend(ended.map(|(test, _)| test));
    }

    fn add_text(&mut self, text: &str) {
        if let Some((test, _)) = &mut self.test {
            test.output += text;
        }
    }
}

struct Attributes(HashMap<String, String>);

impl Attributes {
    fn of(element: &BytesStart) -> Result<Self> {
        let mut values = HashMap::new();
        for attribute in element.attributes() {
            let attribute = attribute?;
            let name = String::from_utf8_lossy(attribute.key.as_ref()).into_owned();
            values.insert(name, attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned());
        }
        Ok(Self(values))
    }

    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value.trim())
    }

    fn message(&self) -> Option<String> {
        Some(self.get("message").to_owned()).filter(|message| !message.is_empty())
    }
}

fn test_case(attributes: &Attributes, suite: &str) -> TestReport {
    let name = match (attributes.get("classname"), attributes.get("name")) {
        ("", "") if suite.is_empty() => "unnamed".into(),
        ("", "") => suite.into(),
        ("", name) | (name, "") => name.into(),
        (class, name) if class == name => name.into(),
        (class, name) => format!("{class}.{name}"),
    };
    let says = |words: &[&str]| {
        let values = ["status", "result"].map(|name| attributes.get(name).to_lowercase());
        values.iter().any(|value| words.contains(&value.as_str()))
    };
    // If its global set-up stops it, gtest calls every test completed, but gives it no start time.
    let is_undated =
        ["1970-", "1969-"].iter().any(|it| attributes.get("timestamp").starts_with(it));
    let never_started = is_undated && says(&["completed"]);
    let end = if says(&["fail", "failed", "failure", "error"]) {
        TestEnd::Failed
    } else if never_started || says(&["notrun", "disabled", "skipped", "suppressed"]) {
        TestEnd::Skipped
    } else {
        TestEnd::Passed
    };
    let seconds = attributes.get("time").parse::<f64>().ok();
    let seconds = seconds.filter(|seconds| seconds.is_finite() && *seconds >= 0.0);
    TestReport { name, end, seconds, ..TestReport::default() }
}

/// An `<error>` is an exception in the test's fixtures, so it is a failure and not our `error`.
fn add_detail(test: &mut TestReport, tag: &str, attributes: &Attributes) {
    let end = match (tag, test.end) {
        (_, TestEnd::Failed) if test.message.is_some() => return,
        ("failure" | "error", _) => TestEnd::Failed,
        ("skipped", TestEnd::Passed | TestEnd::Skipped) => TestEnd::Skipped,
        ("flakyFailure" | "flakyError", TestEnd::Passed) => TestEnd::PassedOnRetry,
        _ => return,
    };
    (test.end, test.message) = (end, attributes.message());
}

/// The second test with a name gets ` (2)` after it, and so on.
fn with_distinct_names(mut tests: Vec<TestReport>) -> Vec<TestReport> {
    let mut taken = HashSet::new();
    let mut repeats: HashMap<String, usize> = HashMap::new();
    for test in &mut tests {
        let written = test.name.clone();
        while !taken.insert(test.name.clone()) {
            let count = repeats.entry(written.clone()).or_insert(1);
            *count += 1;
            test.name = format!("{written} ({count})");
        }
    }
    tests
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::Transcript;

    fn outline(xml: &str) -> Vec<String> {
        Transcript { finished: parse(xml).unwrap(), ..Transcript::default() }.outline()
    }

    #[test]
    fn each_writers_way_to_end_a_test_is_read() {
        let xml = r#"<?xml version="1.0"?><!DOCTYPE testsuites>
            <testsuites><testsuite name="outer"><testsuite name="inner">
              <testcase classname="a" name="passes" time="0.5"/>
              <testcase classname="a" name="x &lt; 1"><failure message="no"/><skipped/></testcase>
              <testcase classname="b" name="b"><error message="first"/><error message="2"/></testcase>
              <testcase name="skipped"><skipped message="no GPU"/></testcase>
              <testcase name="disabled" status="notrun"/>
              <testcase name="bare" status="FAILED"/>
              <testcase name="again"><flakyFailure message="once"/></testcase>
              <testcase name="again"/><testcase name="again (2)"/>
              <error message="no set-up"/>
            </testsuite></testsuite></testsuites>"#;
        let expected = [
            "a.passes Passed",
            "a.x < 1 Failed: no",
            "b Failed: first",
            "skipped Skipped: no GPU",
            "disabled Skipped",
            "bare Failed",
            "again PassedOnRetry: once",
            "again (2) Passed",
            "again (2) (2) Passed",
            "inner Failed: no set-up",
        ];
        assert_eq!(outline(xml), expected);
        assert_eq!(outline(&xml.replace('\n', "\r\n")), expected);
    }

    #[test]
    fn a_test_keeps_its_text_and_only_a_time_that_json_can_hold() {
        let xml = "<testsuite><testcase name='a' time='NaN'><failure>1 &gt; <![CDATA[<2>]]>\
                   </failure></testcase><testcase name='b' time='1.5'/></testsuite>";
        let tests = parse(xml).unwrap();
        assert_eq!(tests[0].output.trim(), "1 > <2>");
        assert_eq!([tests[0].seconds, tests[1].seconds], [None, Some(1.5)]);
    }

    #[test]
    fn broken_xml_is_refused_by_its_place() {
        for (xml, place, cause) in [
            ("", "line 1, column 1", "no <testsuites>"),
            ("3 passed\n", "line 2, column 1", "no <testsuites>"),
            ("\n<html/>", "line 2, column 1", "found <html>"),
            ("<testsuite>\n<testcase name='é'>", "line 2, column 20", "before </testcase>"),
            ("<testsuite>\n <testcase name='a", "line 2, column 2", "not found"),
            ("<testsuite>\n<testcase></testsuite>", "line 2, column 11", "`</testcase>`"),
            ("<testsuite>\n<testcase name=a/></testsuite>", "line 2, column 1", "enclosed"),
            ("<testsuite>&nbsp;</testsuite>", "line 1, column 12", "nbsp"),
        ] {
            let error = parse(xml).unwrap_err().to_string();
            assert!(error.contains(place) && error.contains(cause), "{xml:?}: {error}");
        }
    }
}
