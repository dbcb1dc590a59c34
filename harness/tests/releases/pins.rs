//! Choosing versions, and `matrix.lock`.

use std::fs;

use super::mirror::Mirror;
use super::planned_with_its_own_store;
use crate::support::{Project, assert_contains};

#[test]
fn a_series_means_its_newest_patch_until_it_is_pinned() {
    let mirror = Mirror::with_runtimes(&["6.3.2", "6.3.10", "6.30.0"]);
    let first = mirror.rocmatrix("fetch").expect(0);
    assert_eq!(first.stdout, "ROCm 6.3: 6.3.10 (conda)\n");
    let lock = mirror.project.read("matrix.lock");
    assert_contains(&lock, "\"linux-64/rocr-runtime-6.3.10-0.tar.bz2\" = { sha256 = ");
    assert!(!lock.contains("127.0.0.1"), "{lock}");

    mirror.publish_runtime("6.3.11");
    mirror.empty_the_store();
    assert_eq!(mirror.rocmatrix("fetch --locked").expect(0).stdout, first.stdout);
    assert_eq!(mirror.project.read("matrix.lock"), lock);
}

#[test]
fn update_gets_the_newest_build_and_offline_the_installed_one() {
    let mirror = Mirror::with_runtimes(&["6.3.2"]);
    mirror.rocmatrix("fetch").expect(0);
    mirror.publish_runtime("6.3.3");
    fs::remove_file(mirror.project.path("matrix.lock")).unwrap();
    assert_contains(&mirror.rocmatrix("fetch --offline").expect(0).stdout, "6.3.2");
    assert_contains(&mirror.rocmatrix("fetch --update").expect(0).stdout, "6.3.3");
    assert!(!mirror.project.read("matrix.lock").contains("6.3.2"));
}

#[test]
fn a_version_outside_the_catalogue_is_looked_up_and_fails_alone() {
    let mirror = Mirror::with_runtimes(&["6.3.3", "99.1.0"]);
    let output = mirror.rocmatrix("fetch --rocm 98.0,99.1").expect(3);
    assert_eq!(output.stdout, "ROCm 99.1: 99.1.0 (conda)\n");
    assert_contains(&output.stderr, "has no ROCm 98.0; its rocr-runtime comes in 6.3.3, 99.1.0");
}

#[test]
fn the_pins_of_releases_that_a_run_leaves_out_are_kept() {
    let mirror = Mirror::with_runtimes(&["6.1.0", "6.3.3"]);
    mirror.rocmatrix("fetch --rocm 6.1").expect(0);
    mirror.rocmatrix("fetch --rocm 6.3").expect(0);
    mirror.rocmatrix("fetch --rocm 6.1,6.3 --locked").expect(0);
}

#[test]
fn a_part_added_later_is_of_the_version_already_pinned() {
    let mirror = Mirror::with_runtimes(&["6.3.2"]);
    mirror.rocmatrix("fetch").expect(0);
    mirror.publish_runtime("6.3.3");
    for version in ["6.3.2", "6.3.3"] {
        let runtime = format!("rocr-runtime {version}");
        mirror.publish("hip-runtime-amd", version, "lib/libamdhip64.so.6", &[&runtime]);
    }
    let output = mirror.rocmatrix("fetch --loader hip").expect(0);
    assert_contains(&output.stdout, "HIP of ROCm 6.3: 6.3.2");
}

#[test]
fn a_pin_that_has_gone_is_resolved_again_unless_locked() {
    let mirror = Mirror::with_runtimes(&["6.3.2", "6.3.3"]);
    mirror.rocmatrix("fetch").expect(0);
    let lock = mirror.project.read("matrix.lock");
    mirror.withdraw("rocr-runtime-6.3.3-0.tar.bz2");
    // What is installed needs no channel.
    mirror.rocmatrix("fetch --locked").expect(0);
    mirror.empty_the_store();

    let refused = mirror.rocmatrix("fetch --locked").expect(2);
    assert_contains(&refused.stderr, "no longer has linux-64/rocr-runtime-6.3.3-0.tar.bz2");
    assert_eq!(mirror.project.read("matrix.lock"), lock);

    let again = mirror.rocmatrix("fetch").expect(0);
    assert_contains(&again.stderr, "warning: ");
    assert_contains(&again.stdout, "6.3.2");
    assert!(!mirror.project.read("matrix.lock").contains("6.3.3"));
}

#[test]
fn locked_refuses_to_add_a_pin() {
    let mirror = Mirror::with_runtimes(&["6.3.3"]);
    assert_contains(&mirror.rocmatrix("fetch --locked").expect(2).stderr, "lacks ROCm 6.3");
    assert!(!mirror.project.path("matrix.lock").exists());
}

#[test]
fn a_lock_that_cannot_be_read_is_refused_and_left_alone() {
    let mirror = Mirror::with_runtimes(&["6.3.3"]);
    let cases = [
        ("format = 2\nrocm = 1", "its format is 2"),
        ("<<<<<<< HEAD", "line 1"),
        ("format = 1\n[rocm.\"6.3\"]\nruntime = [\"linux-64/a-1-0.conda\"]", "[packages] lacks"),
    ];
    for (lock, complaint) in cases {
        mirror.project.write("matrix.lock", lock);
        assert_contains(&mirror.rocmatrix("fetch").expect(2).stderr, complaint);
        assert_eq!(mirror.project.read("matrix.lock"), lock);
    }
}

#[test]
fn plan_tells_the_download_without_asking_or_pinning() {
    let mirror = Mirror::with_runtimes(&["6.3.3"]);
    let state = || mirror.rocmatrix("plan --format json").expect(0).json()["releases"][0].clone();
    assert_eq!(state()["state"], "unpinned");
    assert_eq!(mirror.server.take_downloads(), [""; 0]);
    assert!(!mirror.project.path("matrix.lock").exists());

    mirror.rocmatrix("fetch").expect(0);
    assert_eq!(state()["state"], "installed");
    mirror.empty_the_store();
    let size = |name| fs::read(mirror.project.path("channel/linux-64").join(name)).unwrap().len();
    let sizes = size("rocr-runtime-6.3.3-0.tar.bz2") + size("libshared-1.0-0.tar.bz2");
    assert_eq!(state()["bytes"], sizes);
}

#[test]
fn the_built_in_matrix_is_pinned_and_writes_no_lock() {
    let project = Project::new();
    for release in planned_with_its_own_store(&project) {
        assert_eq!(release["state"], "download", "{release}");
    }
    project.rocmatrix("fetch --rocm 6.3 --llvm 19").expect(0);
    assert!(!project.path("matrix.lock").exists());
}

#[test]
fn a_lock_that_is_a_link_stays_one() {
    let mirror = Mirror::with_runtimes(&["6.3.3"]);
    mirror.project.write("shared.lock", "format = 1");
    std::os::unix::fs::symlink("shared.lock", mirror.project.path("matrix.lock")).unwrap();
    mirror.rocmatrix("fetch").expect(0);
    assert_contains(&mirror.project.read("shared.lock"), "rocr-runtime-6.3.3");
}
