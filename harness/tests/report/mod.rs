//! `report`, `diff` and `recommend`, on results that the tests write.

mod badge;
mod browser;
mod diff;
mod edits;
mod findings;
mod formats;
mod layout;
mod merging;
mod reading;
mod recommend;
mod suites;
mod unused_gpu;

use serde_json::{Value, json};

use crate::support::Project;

/// From `ROCM LLVM TARGET KERNEL` and `OUTCOME [DEVICE [STAGE [HSA_STATUS]]]`.
fn cell(axes: &str, verdict: &str) -> Value {
    let mut cell = json!({});
    let axes = ["rocm", "llvm", "target", "kernel"].into_iter().zip(axes.split(' '));
    let verdict = ["outcome", "device", "stage", "hsa_status"].into_iter().zip(verdict.split(' '));
    for (field, word) in axes.chain(verdict) {
        cell[field] = match word.strip_prefix("0x") {
            Some(hex) => json!({ "code": u32::from_str_radix(hex, 16).unwrap() }),
            None => word.into(),
        };
    }
    cell
}

/// The cell that a test uses when it needs only one.
fn saxpy(verdict: &str) -> Value {
    cell("6.1 22 gfx900 saxpy", verdict)
}

/// The cell with these tests, each written as `NAME=OUTCOME`. Those that did not pass have a message.
fn with_tests(cell: Value, tests: &str) -> Value {
    let test = |word: &str| {
        let (name, outcome) = word.split_once('=').unwrap();
        let message = (outcome != "pass").then(|| format!("<b>{name}: {outcome}\nmore"));
        json!({ "name": name, "outcome": outcome, "message": message, "seconds": 0.25 })
    };
    with(cell, json!({ "tests": tests.split_whitespace().map(test).collect::<Vec<_>>() }))
}

/// Three prebuilt kernels on two chips. On one, each ends differently.
fn without_llvm() -> Vec<Value> {
    let on = |gpu, kernel, verdict| {
        with(cell(&format!("6.1 - gfx90a {kernel}"), verdict), json!({ "llvm": null, "gpu": gpu }))
    };
    vec![
        on("gfx90a", "a", "pass virtual"),
        on("gfx900", "a", "pass virtual"),
        on("gfx900", "b", "crash virtual load"),
        on("gfx900", "c", "fail virtual load"),
    ]
}

/// Two sets of releases work on gfx900, one of them on hardware. Only that one works on gfx90a.
fn two_sets() -> Vec<Value> {
    vec![
        cell("6.1 19 gfx900 saxpy", "pass virtual"),
        cell("6.3 22 gfx900 saxpy", "pass hardware"),
        cell("6.1 19 gfx90a saxpy", "fail virtual load"),
        cell("6.3 22 gfx90a saxpy", "pass virtual"),
    ]
}

/// A failure with a path in the store, backticks, a second cause and a tried fix.
fn cluttered() -> Value {
    let message = format!("/srv/store/releases/llvm-17-{}/bin/llc: refused", "a".repeat(32));
    let fields = json!({
        "message": message,
        "cause": { "id": "abi-mismatch", "fix": "Pass `-v5`.", "evidence": [message] },
        "other_causes": [{ "id": "other", "summary": "It may be.", "fix": "Look." }],
        "tried_fixes": [{ "summary": "passes with v5", "axes": saxpy("pass"), "outcome": "pass" }],
    });
    with(saxpy("fail none link"), fields)
}

const SAXPY_ID: &str = "rocm-6.1_llvm-22_gfx900_saxpy";

fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

fn results(run: Value, cells: &[Value]) -> String {
    let run = with(json!({ "complete": true }), run);
    json!({ "format": 1, "run": run, "cells": cells }).to_string()
}

/// The `run` of a day in March.
fn night(day: u8) -> Value {
    json!({ "started": format!("2026-03-{day:02}T02:00:00Z") })
}

/// A project that holds these cells in `results.json`.
fn project_of(cells: &[Value]) -> Project {
    let project = Project::new();
    project.write("results.json", results(json!({}), cells));
    project
}

fn rendered(project: &Project, args: &str) -> String {
    project.rocmatrix(&format!("report {args}")).expect(0).stdout
}
