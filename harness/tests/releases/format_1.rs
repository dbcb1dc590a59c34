//! What users have stored still opens. The fixtures are frozen: if a test fails, mend the reader.

use std::fs;

use super::planned_with_its_own_store;
use crate::support::Project;

const REAL_LOCK: &str = include_str!("fixtures/format-1-real.lock");

fn project_with(lock: &str) -> Project {
    let project = Project::with_matrix(include_str!("fixtures/format-1.toml"));
    project.write("matrix.lock", lock).write("k.cl", "");
    project
}

fn download_sizes(lock: &str) -> Vec<u64> {
    let releases = planned_with_its_own_store(&project_with(lock));
    releases.iter().map(|release| release["bytes"].as_u64().unwrap()).collect()
}

#[test]
fn each_part_gets_its_own_pins() {
    let sizes = download_sizes(include_str!("fixtures/format-1.lock"));
    assert_eq!(sizes, [11, 100, 1000, 10_000, 100_000, 1_000_000]);
}

#[test]
fn a_lock_that_fetch_wrote_is_read_whole() {
    assert_eq!(download_sizes(REAL_LOCK), [32_778_240, 70_528_686, 0, 0, 67_089_126, 62_449_019]);
}

/// A prefix has its own path written into it, so it can never be moved to a new name.
#[test]
fn releases_are_found_under_the_names_that_they_were_installed_with() {
    let project = project_with(REAL_LOCK);
    project.write("store/locks/store", "");
    for entry in include_str!("fixtures/format-1-store.txt").lines() {
        fs::create_dir_all(project.path("store").join(entry)).unwrap();
    }
    let releases = planned_with_its_own_store(&project);
    let states: Vec<_> = releases.iter().map(|release| &release["state"]).collect();
    assert_eq!(states, ["installed"; 6]);
}
