//! What an output folder keeps from one night to the next.

use std::fs;

use super::{four_scripts, interrupted_tonight};
use crate::support::{Project, assert_contains};

const LAST_COMPLETE: &str = "reports/latest/last-complete-results.json";

#[test]
fn an_interruption_does_not_cost_the_baseline_in_the_same_folder() {
    for resume in ["--resume", ""] {
        let project = interrupted_tonight("--baseline reports/latest");
        let again = format!("run --device virtual --baseline reports/latest {resume}");
        let changes = project.rocmatrix(&again).expect(1).stdout;
        assert_contains(&changes, "Regressions (1)");
        assert_contains(&changes, "Fixes (1)");
        assert!(!project.path(LAST_COMPLETE).exists());
    }
}

#[test]
fn the_baseline_that_an_earlier_release_set_aside_is_found() {
    let project = interrupted_tonight("");
    fs::rename(project.path(LAST_COMPLETE), project.path("reports/latest/previous.json")).unwrap();
    let again = project.rocmatrix("run --device virtual --baseline reports/latest --resume");
    assert_contains(&again.expect(1).stdout, "Regressions (1)");
}

#[test]
fn the_users_own_files_in_the_output_folder_stay() {
    let project = Project::with_script("rocm", "true");
    let own = ["previous.json", "slurm/run-mi210/job.sh", "cells/rocm-6/a", "objects/a.hsaco"];
    own.iter().for_each(|file| _ = project.write(file, "mine"));
    project.rocmatrix("run --device virtual --out .").expect(0);
    assert_eq!(own.map(|file| project.read(file)), ["mine"; 4]);
}

#[test]
fn kinds_of_change_without_a_baseline_get_a_warning() {
    let stderr = |flags| four_scripts().rocmatrix(flags).expect(0).stderr;
    assert_contains(&stderr("run --device none --fail-on flaky"), "without --baseline");
    assert!(!stderr("run --device none").contains("--baseline"));
}
