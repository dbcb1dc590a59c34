//! The HTML report in Chromium. `reports/checks/drive.js` holds the clicks and what they must show.

use std::process::Command;

use serde_json::{Value, json};

use super::{cell, night, rendered, results, saxpy, with, with_tests, without_llvm};
use crate::support::{Output, Project, repository};

fn drive(scenario: &str, runs: &[String]) {
    let project = Project::new();
    let mut args = String::from("--out index.html");
    for (index, run) in runs.iter().enumerate() {
        project.write(&format!("{index}.json"), run);
        args += &format!(" {index}.json");
    }
    rendered(&project, &args);
    let mut node = Command::new("node");
    node.arg(repository("reports/checks/drive.js")).arg(scenario).arg(project.path("index.html"));
    Output::of(&mut node).expect(0);
}

fn rocm(version: &str) -> Value {
    json!({ "versions": { "rocm": { "version": version, "packager": "conda" } } })
}

/// Every kind of tile.
fn varied() -> [String; 1] {
    let explained = json!({
        "hsa_status": { "code": 0x1010, "name": "HSA_STATUS_ERROR_INVALID_CODE_OBJECT" },
        "cause": { "id": "code-object-too-new", "fix": "Pass -mcode-object-version=5." },
        "stages": [{
            "stage": "load",
            "command": ["probe", "run", "my request.json"],
            "status": "0x1010",
            "seconds": 0.125,
            "log": "\u{1b}[31mLoaderError:\u{1b}[0m unsupported code object version",
        }],
    });
    let cells = [
        with(with(saxpy("fail virtual load"), explained), rocm("6.1.2")),
        cell("6.1 22 gfx900 math", "fail none link"),
        cell("6.1 19 gfx900 math", "pass hardware"),
        cell("6.1 19 gfx900 saxpy", "pass virtual"),
        cell("6.3 19 gfx900 math", "pass hardware"),
        cell("6.3 19 gfx900 saxpy", "crash hardware dispatch"),
        cell("6.3 19 gfx900 saxpy", "pass virtual"),
        cell("6.3 22 gfx900 math", "partial virtual symbol"),
        cell("6.3 22 gfx900 saxpy", "skip"),
        cell("6.1 19 gfx90a math", "error"),
        cell("6.1 22 gfx90a math", "flaky virtual dispatch"),
        cell("6.3 19 gfx90a math", "timeout emulator dispatch"),
        cell("6.3 19 gfx90a saxpy", "pass emulator"),
        cell("6.1 19 gfx90a saxpy", "skip"),
    ];
    [results(json!({ "matrix_flags": ["--profile", "nightly"] }), &cells)]
}

#[test]
#[ignore = "needs Chromium"]
fn any_axes_and_filters_can_be_chosen_and_survive_a_reload() {
    drive("pivot_and_filter", &varied());
}

#[test]
#[ignore = "needs Chromium"]
fn a_tile_opens_on_its_cells_and_a_cell_has_its_own_url() {
    drive("open_a_cell", &varied());
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_works_by_keyboard_on_a_phone_in_light_and_dark() {
    drive("keyboard_and_phone", &varied());
}

#[test]
#[ignore = "needs Chromium"]
fn the_grids_are_the_same_without_javascript() {
    drive("without_a_script", &varied());
}

#[test]
#[ignore = "needs Chromium"]
fn so_are_grids_without_llvm() {
    drive("without_a_script", &[results(json!({}), &without_llvm())]);
}

#[test]
#[ignore = "needs Chromium"]
fn history_shows_the_night_on_which_a_cell_changed() {
    let steady = cell("6.1 19 gfx900 saxpy", "pass virtual");
    let nights =
        [(3, "fail virtual load", "6.1.2"), (1, "pass virtual", "6.1.0"), (2, "error", "6.1.0")];
    let runs = nights.map(|(day, verdict, version)| {
        results(night(day), &[steady.clone(), with(saxpy(verdict), rocm(version))])
    });
    drive("history", &runs);
}

#[test]
#[ignore = "needs Chromium"]
fn the_tests_that_differ_between_cells_come_first() {
    let passes: String = (0..40).map(|number| format!("t::{number}=pass ")).collect();
    let cells = [("19", "t::breaks=pass"), ("22", "t::only_new=pass t::breaks=crash")].map(
        |(llvm, tests)| {
            let cell = cell(&format!("6.1 {llvm} gfx900 ops"), "fail virtual run");
            with_tests(cell, &format!("{passes} t::broken=fail {tests}"))
        },
    );
    drive("tests", &[results(json!({}), &cells)]);
}

#[test]
#[ignore = "needs Chromium"]
fn markup_in_names_and_logs_is_inert() {
    let markup = "</script><img src=x onerror=alert(1)><!--<script>'\"{{ 7*7 }}";
    let mut hostile = json!({
        "cause": { "id": markup, "summary": markup, "fix": markup, "evidence": [markup] },
        "tests": [{ "name": markup, "outcome": "fail", "message": markup }],
        "stages": [{ "stage": "load", "command": [markup], "status": markup, "seconds": 0, "log": markup }],
    });
    for field in ["id", "rocm", "llvm", "target", "kernel", "runner", "engine", "message"] {
        hostile[field] = markup.into();
    }
    let run = |day, verdict| {
        results(
            with(night(day), json!({ "version": markup })),
            &[with(saxpy(verdict), hostile.clone())],
        )
    };
    drive("markup", &[run(1, "pass virtual"), run(2, "fail virtual load")]);
}
