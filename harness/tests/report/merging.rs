//! Shards, runners and nights in one report.

use serde_json::{Value, json};

use super::{cell, night, project_of, rendered, results, saxpy, with};
use crate::support::{Project, assert_contains};

/// `OUTCOME DEVICE RUNNER` of each result that the merge keeps.
fn merged(files: &[(Value, Value)]) -> Vec<String> {
    let project = Project::new();
    let mut args = String::from("report --format json");
    for (index, (run, cell)) in files.iter().enumerate() {
        project.write(&format!("{index}.json"), results(run.clone(), std::slice::from_ref(cell)));
        args += &format!(" {index}.json");
    }
    let words =
        |cell: &Value| ["outcome", "device", "runner"].map(|f| cell[f].as_str().unwrap()).join(" ");
    project.rocmatrix(&args).expect(0).json()["cells"]
        .as_array()
        .unwrap()
        .iter()
        .map(words)
        .collect()
}

fn on(runner: &str, verdict: &str) -> Value {
    with(saxpy(verdict), json!({ "runner": runner }))
}

#[test]
fn the_newest_verdict_stands_whatever_the_order_of_the_files() {
    let (old, new) = ((night(1), saxpy("pass virtual")), (night(2), saxpy("fail virtual")));
    assert_eq!(merged(&[old.clone(), new.clone()]), ["fail virtual local"]);
    assert_eq!(merged(&[new, old]), ["fail virtual local"]);
}

#[test]
fn without_times_the_last_file_is_the_newest() {
    let files = [(json!({}), saxpy("fail virtual")), (json!({}), saxpy("pass virtual"))];
    assert_eq!(merged(&files), ["pass virtual local"]);
}

#[test]
fn a_skip_or_an_error_never_replaces_a_verdict() {
    for idle in ["skip", "error", "error hardware"] {
        let files =
            [(night(1), saxpy(idle)), (night(2), saxpy("pass hardware")), (night(3), saxpy(idle))];
        assert_eq!(merged(&files), ["pass hardware local"]);
    }
    let files = [(night(1), on("a", "pass hardware")), (night(1), on("b", "error"))];
    assert_eq!(merged(&files), ["pass hardware a", "error none b"]);
}

#[test]
fn a_virtual_result_never_hides_a_hardware_one() {
    let files = [(night(1), saxpy("fail hardware verify")), (night(2), saxpy("pass virtual"))];
    assert_eq!(merged(&files), ["fail hardware local", "pass virtual local"]);
    let table = rendered(&project_of(&files.map(|(_, cell)| cell)), ". --format markdown");
    assert_contains(&table, "❌ fail (verify, results differ)");
}

#[test]
fn runs_on_two_kinds_of_device_are_one_night_and_a_repeat_is_another() {
    let project = Project::new();
    for (name, verdict) in
        [("real", "pass hardware"), ("virtual", "pass virtual"), ("again", "fail hardware")]
    {
        project.write(name, results(night(1), &[saxpy(verdict)]));
    }
    assert!(!rendered(&project, "real virtual --format markdown").contains("What changed"));
    assert_contains(&rendered(&project, "real again --format markdown"), "Regressions (1)");
}

#[test]
fn runners_that_disagree_are_shown() {
    let project = project_of(&[on("a", "pass hardware"), on("b", "crash hardware load")]);
    let table = rendered(&project, ". --format markdown");
    assert_contains(&table, "Runners or devices disagree on 1 cell.");
    assert_contains(&table, "❌ crash (load, results differ)");
}

#[test]
fn a_build_that_broke_or_was_mended_outdates_the_night_before() {
    let (broken, working) = (saxpy("fail none compile"), saxpy("pass hardware"));
    let shown = |cells: &[Value]| rendered(&project_of(cells), ". --format markdown");
    assert_contains(&shown(&[broken.clone(), working.clone()]), "| ✅ pass (hardware) |");
    assert_contains(&shown(&[working, broken]), "| ❌ fail (compile) |");
}

#[test]
fn a_missing_shard_is_named_and_an_earlier_night_does_not_make_up_for_it() {
    let project = Project::new();
    for (day, index) in [(1, 1), (1, 2), (1, 3), (2, 1), (2, 3)] {
        let run = with(night(day), json!({ "plan": "p", "shard": { "index": index, "count": 3 } }));
        let cells = [cell(&format!("6.{index} 19 gfx900 saxpy"), "pass virtual")];
        project.write(&format!("{day}-{index}"), results(run, &cells));
    }
    let whole = project.rocmatrix("report 1-3 1-1 1-2 --format json").expect(0);
    assert_eq!((whole.json()["run"]["complete"].as_bool(), &*whole.stderr), (Some(true), ""));

    let short = project.rocmatrix("report 1-1 1-2 1-3 2-1 2-3 --format json").expect(0);
    assert_contains(&short.stderr, "shard 2/3 is missing");
    assert_eq!(short.json()["run"]["complete"], false);
    project.write("short.json", short.stdout);
    assert_contains(&rendered(&project, "short.json"), "shard 2/3 is missing");
}

#[test]
fn a_finished_run_makes_up_for_an_earlier_one_of_its_plan_that_was_cut_short() {
    let project = Project::new();
    let write = |name, run| project.write(name, results(run, &[saxpy("pass virtual")]));
    write("cut", json!({ "plan": "a", "complete": false }));
    write("whole", json!({ "plan": "a" }));
    write("other", json!({ "plan": "b" }));
    for (runs, is_complete) in [("cut whole", true), ("whole cut", false), ("cut other", false)] {
        let merged = project.rocmatrix(&format!("report --format json {runs}")).expect(0).json();
        assert_eq!(merged["run"]["complete"], is_complete, "{runs}");
    }
}

#[test]
fn a_baseline_is_not_overwritten_unless_it_is_merged_too() {
    let results = |rocm| {
        let cell = json!({ "rocm": rocm, "target": "gfx90a", "kernel": "k", "outcome": "pass" });
        json!({ "format": 1, "cells": [cell] }).to_string()
    };
    let project = Project::new();
    project.write("old.json", results("6.1")).write("new.json", results("6.3"));
    project.rocmatrix("report new.json --baseline old.json --out old.json").expect(2);
    assert_eq!(project.read("old.json"), results("6.1"));
    project.rocmatrix("report old.json new.json --baseline old.json --out old.json").expect(0);
    assert_contains(&project.read("old.json"), "6.1");
}
