//! Axes, ranges, profiles, flags and shards.

use itertools::Itertools;
use serde_json::json;

use super::{ONE_CELL, cells, values};
use crate::support::{Project, assert_contains, repository};

#[test]
fn the_built_in_matrix_is_planned_without_writing_anything() {
    let project = Project::new();
    let cells = cells(&project, "");
    assert_eq!(cells.len(), 72);
    assert_eq!(
        cells[0],
        json!({
            "id": "rocm-6.0_llvm-17_gfx900_saxpy", "rocm": "6.0", "llvm": "17", "lld": "17",
            "device_libs": "6.0", "target": "gfx900", "gpu": "gfx900", "driver": null,
            "code_object": "default", "loader": "hsa", "kernel": "saxpy", "excluded": null,
            "optimize": null, "axes": null, "cannot_run": null,
        })
    );
    assert_contains(&project.rocmatrix("plan").expect(0).stdout, "\n72 cells\n");
    assert_eq!(project.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn the_rocm4_profile_is_four_releases_by_four() {
    let cells = cells(&Project::new(), "--profile rocm4");
    assert_eq!(cells.len(), 16);
    assert_eq!(values(&cells, "llvm"), ["9", "10", "11", "12"]);
    assert_eq!(values(&cells, "gpu"), ["gfx908:sramecc+"]);
    assert_eq!(values(&cells, "loader"), ["hip"]);
}

#[test]
fn a_flag_goes_over_a_profile_which_goes_over_the_matrix() {
    let project = Project::with_matrix(&format!(
        "{ONE_CELL}kernel = 'saxpy'\n[profile.wide]\nllvm = '15..17'\ntarget = 'gfx900'"
    ));
    let cells = cells(&project, "--profile wide --target gfx803,gfx906 --target gfx803");
    assert_eq!(values(&cells, "rocm"), ["6.3"]);
    assert_eq!(values(&cells, "llvm"), ["15", "16", "17"]);
    assert_eq!(values(&cells, "target"), ["gfx803", "gfx906"]);
    let stderr = project.rocmatrix("plan --profile wdie").expect(2).stderr;
    assert_contains(&stderr, "did you mean `wide`?");
}

#[test]
fn ranges_and_bounds_pick_from_the_known_releases() {
    let axis = |flag: &str, list: &str| {
        values(&cells(&Project::new(), &format!("--{flag} '{list}'")), &flag.replace('-', "_"))
    };
    assert_eq!(axis("rocm", "6.0..6.1"), ["6.0", "6.1"]);
    assert_eq!(axis("rocm", "4.0..4.1@amd"), ["4.0@amd", "4.1@amd"]);
    assert_eq!(axis("llvm", "<11"), ["9", "10"]);
    assert_eq!(axis("llvm", ">=15,<17"), ["15", "16"]);
    assert_eq!(axis("llvm", "40..41,7"), ["40", "41", "7"]);
    assert_eq!(axis("code-object", "default,4.."), ["default", "4", "5", "6"]);
}

#[test]
fn an_optional_axis_follows_its_leader_until_it_is_given() {
    let project = Project::with_matrix(&format!("{ONE_CELL}kernel = 'math'\nlld = ['15', '19']"));
    let cells = cells(&project, "--device-libs 6.1 --gpu gfx90a:sramecc+");
    assert_eq!(
        values(&cells, "id"),
        [
            "rocm-6.3_llvm-19_lld-15_libs-6.1_gfx90a_on-gfx90a~3asramecc~2b_math",
            "rocm-6.3_llvm-19_libs-6.1_gfx90a_on-gfx90a~3asramecc~2b_math"
        ]
    );
}

#[test]
fn llvm_can_be_left_out_where_no_kernel_needs_it() {
    let project =
        Project::with_matrix("[matrix]\nrocm = 6.3\ntarget = 'gfx900'\n[kernel.own]\nrun = 'true'");
    assert_eq!(values(&cells(&project, ""), "id"), ["rocm-6.3_gfx900_own"]);
    assert_eq!(values(&cells(&project, "--llvm none,19"), "lld"), ["null", "19"]);
    assert_contains(&project.rocmatrix("plan --kernel saxpy").expect(2).stderr, "needs an LLVM");
}

#[test]
fn only_the_parts_that_cells_use_are_downloaded() {
    let project = Project::with_matrix(&format!(
        "{ONE_CELL}lld = [19, 15]\n[kernel.built]\nobject = 'matrix.toml'\n[[exclude]]\nlld = 15"
    ));
    let releases = |kernel: &str| {
        let plan =
            project.rocmatrix(&format!("plan --format json --kernel {kernel}")).expect(0).json();
        values(plan["releases"].as_array().unwrap(), "release")
    };
    assert_eq!(releases("built"), ["ROCm 6.3"]);
    assert_eq!(releases("saxpy"), ["ROCm 6.3", "LLVM 19"]);
    assert_eq!(releases("math"), ["ROCm 6.3", "device libraries of ROCm 6.3", "LLVM 19"]);
}

#[test]
fn a_chip_that_is_not_known_yet_is_still_planned() {
    assert_eq!(values(&cells(&Project::new(), "--target gfx1399"), "target"), ["gfx1399"]);
}

#[test]
fn a_hundred_thousand_cells_are_planned_and_ten_million_are_refused() {
    let targets = (2000..3000).map(|number| format!("gfx{number}")).join(",");
    let plan =
        |more| Project::new().rocmatrix(&format!("plan --target {targets} --rocm 6.3 {more}"));
    assert!(plan("--llvm 1..50").expect(0).stdout.contains("\n100000 cells\n"));
    assert_contains(&plan("--llvm 1..71 --lld 1..71").expect(2).stderr, "the limit is 1000000");
}

#[test]
fn the_jobs_for_github_cover_the_plan_once() {
    let project = Project::new();
    let output = project.rocmatrix("plan --format github --shards 4").expect(0);
    assert_eq!(output.stdout.lines().count(), 1);
    let shards = values(output.json()["include"].as_array().unwrap(), "shard");
    assert_eq!(shards, ["1/4", "2/4", "3/4", "4/4"]);
    let ids = |flags: &str| values(&cells(&project, flags), "id");
    let parts = shards.iter().flat_map(|shard| ids(&format!("--shard {shard}")));
    assert_eq!(parts.sorted().collect_vec(), ids("").into_iter().sorted().collect_vec());
}

#[test]
fn no_job_for_github_is_empty() {
    let flags = "--shards 9 --rocm 6.3 --llvm 19 --target gfx90a";
    let jobs = Project::new().rocmatrix(&format!("plan --format github {flags}")).expect(0).json();
    assert_eq!(values(jobs["include"].as_array().unwrap(), "shard"), ["1/2", "2/2"]);
}

#[test]
fn a_shard_has_a_job_for_each_gpu_among_its_cells() {
    let flags = "--shards 2 --per-gpu --rocm 6.3 --llvm 19 --target gfx900,gfx90a:xnack+,gfx1100";
    let jobs = Project::new().rocmatrix(&format!("plan --format github {flags}")).expect(0).json();
    assert_eq!(
        values(jobs["include"].as_array().unwrap(), "name"),
        ["gfx900-1-of-2", "gfx90a-1-of-2", "gfx90a-2-of-2", "gfx1100-2-of-2"]
    );
    Project::new().rocmatrix("plan --shards 2").expect(2);
}

#[test]
fn a_frozen_matrix_of_format_1_still_opens() {
    let fixture = repository("harness/tests/matrix/format-1");
    let project = Project::new();
    for profile in ["", "--profile rocm4"] {
        let cells = cells(&project, &format!("--matrix '{}' {profile}", fixture.display()));
        let line = |cell: &serde_json::Value| format!("{} {}\n", cell["id"], cell["excluded"]);
        let name = if profile.is_empty() { "cells.txt" } else { "cells-rocm4.txt" };
        let expected = std::fs::read_to_string(fixture.join(name)).unwrap();
        assert_eq!(cells.iter().map(line).join(""), expected);
    }
}

#[test]
fn two_bounds_in_a_flag_are_one_range_wherever_they_stand() {
    for (list, expected) in [
        (">=17,<19", &["17", "18"][..]),
        ("<19,>=17", &["17", "18"]),
        ("22,>=17,<19,12", &["22", "17", "18", "12"]),
        ("<10,>=17,<19", &["9", "17", "18"]),
        (">=15,<16,>=19.1,<20", &["15", "19"]),
        ("18.1..19.1", &["18", "19"]),
        ("17.0..19.0", &["17", "18", "19"]),
        (">=16,<17.1", &["16", "17"]),
    ] {
        assert_eq!(values(&cells(&Project::new(), &format!("--llvm '{list}'")), "llvm"), expected);
    }
}

#[test]
fn no_two_cells_have_one_id() {
    let project = Project::with_script("rocm", "true");
    assert_eq!(cells(&project, "--llvm 19 --lld 22,none").len(), 2);
    let refused = project.rocmatrix("plan --llvm 19 --lld 19,none").expect(2);
    assert_contains(&refused.stderr, "two cells would have the id");
}
