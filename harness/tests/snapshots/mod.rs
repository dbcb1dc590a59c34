//! Pins everything that users see: each `--help`, and each output of one real run.
//!
//! After a change that is meant to show, run `UPDATE_EXPECT=1 cargo test snapshots`.

mod mask;

use std::fs;

use expect_test::expect_file;
use serde_json::Value;

use self::mask::Mask;
use crate::support::{Output, Project, repository};

const COMMANDS: [&str; 21] = [
    "",
    "run",
    "exec",
    "audit",
    "plan",
    "fetch",
    "init",
    "doctor",
    "report",
    "diff",
    "recommend",
    "bisect",
    "repro",
    "inspect",
    "explain",
    "cache",
    "cache show",
    "cache verify",
    "cache prune",
    "completions",
    "man",
];

fn assert_snapshot(name: &str, actual: &str) {
    expect_file![repository("harness/tests/snapshots/expected").join(name)].assert_eq(actual);
}

#[test]
fn every_help_text() {
    let project = Project::new();
    let mut text = String::new();
    for command in COMMANDS {
        let mut help = project.command(&format!("{command} --help"));
        help.env_remove("ROCMATRIX_ENGINE").env("COLUMNS", "100");
        let help = Output::of(&mut help).expect(0).stdout;
        text += &format!("$ rocmatrix {command} --help\n{help}\n");
    }
    assert_snapshot("help.txt", &text);
}

#[test]
fn every_output_of_a_real_run() {
    let project = Project::copy_of("harness/tests/snapshots/project");
    fs::copy(repository("matrix.lock"), project.path("matrix.lock")).unwrap();
    project.rocmatrix("fetch").expect(0);
    let mask = Mask::for_project(&project);

    // With one job and no cache, the same cell always is the first to run a shared build step.
    let run = project.rocmatrix("run --device virtual --jobs 1 --no-cache --try-fixes").expect(1);
    assert_snapshot("run.txt", &mask.text(&format!("{}\n{}", run.stderr, run.stdout)));
    assert_snapshot("results.json", &mask.results(project.results()));
    assert_snapshot("logs.txt", &mask.text(&logs(&project)));

    for (name, args) in [
        ("plan.txt", "plan"),
        ("report.md", "report reports/latest --no-redact --format markdown"),
        ("report.xml", "report reports/latest --no-redact --format junit"),
        ("report.csv", "report reports/latest --no-redact --format csv"),
        ("recommend.txt", "recommend reports/latest"),
    ] {
        assert_snapshot(name, &mask.text(&project.rocmatrix(args).expect(0).stdout));
    }
}

fn logs(project: &Project) -> String {
    let log_of = |cell: &Value| {
        let id = cell["id"].as_str().unwrap();
        format!("# {id}\n{}\n", project.read(&format!("reports/latest/cells/{id}/log.txt")))
    };
    project.cells().iter().filter(|cell| cell["excluded"] == false).map(log_of).collect()
}
