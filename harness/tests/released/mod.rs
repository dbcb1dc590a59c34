//! Files that a released binary wrote still open, whole. They are frozen: if a test fails, mend the
//! reader.
//!
//! Each folder is named after the release's commit. Its journal is that of a run that was
//! interrupted, and its `results.json` is what that release made of it with `--resume`. Only the
//! machine's name and paths were replaced.

use itertools::Itertools;
use serde_json::Value;

use crate::support::{Project, assert_contains, verdict};

const B457643: &str = "harness/tests/released/b457643";

fn stored_results(project: &Project) -> Value {
    serde_json::from_str(&project.read("results.json")).unwrap()
}

fn by_id(cells: &Value) -> Vec<&Value> {
    cells.as_array().unwrap().iter().sorted_by_key(|cell| cell["id"].as_str()).collect()
}

/// A later release may add fields, which are null in what it makes of older results.
fn without_added_nulls(written: &Value, stored: &Value) -> Value {
    let is_nothing = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    match written {
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, value)| !is_nothing(value) || stored.get(name).is_some())
            .map(|(name, value)| (name.clone(), without_added_nulls(value, &stored[name])))
            .collect(),
        Value::Array(items) => {
            let items = items.iter().enumerate();
            items.map(|(index, item)| without_added_nulls(item, &stored[index])).collect()
        }
        other => other.clone(),
    }
}

#[test]
fn results_are_read_and_written_again_with_every_field() {
    let project = Project::copy_of(B457643);
    let stored = stored_results(&project);
    let output = project.rocmatrix("report results.json --format json --no-redact").expect(0);
    let written = output.json();
    assert_eq!(output.stderr, "");
    assert_eq!(written["run"], stored["run"]);
    let (written, stored) = (by_id(&written["cells"]), by_id(&stored["cells"]));
    assert_eq!(written.len(), stored.len());
    for (written, stored) in written.into_iter().zip(stored) {
        assert_eq!(written["driver"], Value::Null);
        assert_eq!(&without_added_nulls(written, stored), stored);
    }
}

#[test]
fn an_interrupted_run_resumes_under_its_lock_file_to_the_same_results() {
    let project = Project::copy_of(B457643);
    let journal = project.read("journal.jsonl");
    project.write("reports/latest/journal.jsonl", &journal);

    let output = project.rocmatrix("run --device virtual --resume --locked").expect(0);
    assert_contains(&output.stderr, "cells already finished: 3");

    let (stored, resumed) = (stored_results(&project), project.results());
    assert_eq!(resumed["run"]["plan"], stored["run"]["plan"]);
    let verdicts = |results: &Value| {
        let cells = by_id(&results["cells"]).into_iter();
        cells.map(|cell| format!("{} {}", cell["id"], verdict(cell))).collect_vec()
    };
    assert_eq!(verdicts(&resumed), verdicts(&stored));
    assert_eq!(resumed["cells"][0]["finished"], stored["cells"][0]["finished"]);
}
