//! The HTML report in Chromium. `reports/checks` holds the clicks and what they must show.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::edits::edited_between_two_runs;
use super::findings::after_a_race;
use super::layout::triton;
use super::{cell, night, rendered, results, saxpy, with, with_tests, without_llvm};
use crate::audit::after_an_audit;
use crate::support::{Output, Project, repository};

fn drive(scenario: &str, runs: &[String]) {
    let project = Project::new();
    let mut args = String::from("--out index.html");
    for (index, run) in runs.iter().enumerate() {
        project.write(&format!("{index}.json"), run);
        args += &format!(" {index}.json");
    }
    rendered(&project, &args);
    drive_page(scenario, &project.path("index.html"));
}

fn drive_page(scenario: &str, page: &Path) {
    let mut node = Command::new("node");
    node.arg(repository("reports/checks/drive.js")).arg(scenario).arg(page);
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
        "findings": [{ "check": markup, "message": markup, "instruction": markup, "source": markup }],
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

#[test]
#[ignore = "needs Chromium"]
fn a_regression_names_the_source_and_the_object_that_changed() {
    let project = edited_between_two_runs();
    drive_page("edited_kernel", &project.path("reports/latest/index.html"));
}

#[test]
#[ignore = "needs Chromium"]
fn an_audit_says_which_gpus_are_covered_and_why_a_cell_failed() {
    drive_page("audit", &after_an_audit().path("reports/latest/index.html"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_finding_shows_its_instructions_and_leads_to_its_cell() {
    drive_page("findings", &after_a_race().path("reports/latest/index.html"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_tile_says_what_a_filter_hides_of_it() {
    drive("hidden_by_a_filter", &varied());
}

#[test]
#[ignore = "needs Chromium"]
fn what_works_has_every_set_of_each_target_and_its_evidence() {
    drive("what_works", &[results(json!({}), &super::two_sets())]);
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_is_laid_out_by_the_axes_that_vary() {
    drive("own_axes", &[results(json!({}), &triton())]);
}

#[test]
#[ignore = "needs Chromium"]
fn grids_split_by_two_axes_are_the_same_without_javascript() {
    let at = |level| triton().into_iter().map(move |cell| with(cell, json!({ "optimize": level })));
    let mut cells: Vec<_> = at("0").chain(at("2")).collect();
    cells[0] = with(cells[0].clone(), json!({ "outcome": "fail", "stage": "load" }));
    drive("without_a_script", &[results(json!({}), &cells)]);
}

#[test]
#[ignore = "needs Chromium"]
fn any_night_can_be_compared_with_the_one_before() {
    let nights = [(1, ["pass", "fail"]), (2, ["crash", "fail"]), (3, ["crash", "pass"])];
    let runs = nights.map(|(day, [older, newer])| {
        let on = |llvm, outcome| {
            cell(&format!("6.1 {llvm} gfx900 saxpy"), &format!("{outcome} virtual"))
        };
        results(night(day), &[on(19, older), on(22, newer)])
    });
    drive("any_night", &runs);
}

/// A row of seven failures with five messages. One of them contradicts an `[[expect]]`.
fn row_of_failures() -> [String; 1] {
    let failure = |(message, llvm): (char, u8)| {
        let unexpected = (llvm == 13).then_some("matrix.toml:9 expects the outcome pass");
        let fields = json!({ "message": message, "unexpected": unexpected });
        with(cell(&format!("6.1 {llvm} gfx900 saxpy"), "fail virtual load"), fields)
    };
    [results(json!({}), &"aaabcde".chars().zip(10..).map(failure).collect::<Vec<_>>())]
}

#[test]
#[ignore = "needs Chromium"]
fn causes_follow_the_filters_and_each_link_leads_to_its_cells() {
    drive("causes", &row_of_failures());
}

#[test]
#[ignore = "needs Chromium"]
fn a_chip_or_a_cause_keeps_the_rest_of_the_view() {
    drive("links_keep_the_view", &varied());
}

#[test]
#[ignore = "needs Chromium"]
fn back_does_not_reopen_a_closed_panel() {
    drive("back", &varied());
}

#[test]
#[ignore = "needs Chromium"]
fn a_typed_status_ticks_its_box_and_an_unknown_cell_opens_no_panel() {
    drive("typed_addresses", &varied());
}

#[test]
#[ignore = "needs Chromium"]
fn the_caption_and_the_focus_stay_in_sight_on_a_phone() {
    drive("wide_grid_on_a_phone", &row_of_failures());
}

#[test]
#[ignore = "needs Chromium"]
fn a_tried_fix_follows_its_fix_and_messages_are_uncluttered() {
    drive("plain_messages", &[results(json!({}), &[super::cluttered()])]);
}

#[test]
#[ignore = "needs Chromium"]
fn the_chosen_theme_survives_a_reload() {
    drive("theme", &varied());
}
