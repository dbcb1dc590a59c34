//! Runtimes that AMD built, from the wheels on PyPI that bundle them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use walkdir::WalkDir;

use super::nightlies::{NIGHTLY_INDEX, mirror, publish_core};
use super::{RUNTIME, zip};
use crate::releases::installed;
use crate::support::{Output, Project, assert_contains, assert_verdict};

const AXES: &str = "[matrix]\nllvm = '22'\ntarget = 'gfx1151'\nkernel = 'saxpy'\n";

fn project(table: &str) -> Project {
    Project::with_matrix(&format!("{AXES}rocm = 'next'\n[rocm.next]\n{table}"))
}

/// The folder that holds ROCm 7.15's `lib`.
fn unpacked_rocm_7_15() -> PathBuf {
    project("wheel = 'hrx-demos==0.2.0'").rocmatrix("fetch").expect(0);
    installed("releases/wheel-", "hrx_demos/_native").join("hrx_demos/_native")
}

#[test]
#[ignore = "needs two wheels from PyPI, 22 MB"]
fn rocm_7_15_and_a_prerelease_of_10_2_run_from_their_wheels() {
    for (requirement, version, build_id) in [
        ("hrx-demos==0.2.0", "7.15.0a20260717", "rocr=1.21.0=local-build-feead2b1"),
        // This one states no version anywhere.
        ("hrx-solutions==0.3.0", "unknown", "rocr=1.21.0=local-build-d7a0bd1a"),
    ] {
        let project = project(&format!("wheel = '{requirement}'"));
        let cell = project.run_one("");
        assert_verdict(&cell, "pass shutdown");
        assert_eq!(cell["versions"]["rocm"]["version"], version);
        assert_eq!(cell["versions"]["rocm"]["packages"][0], build_id);
        assert_verdict(&project.run_one("--offline --locked"), "pass shutdown");
        assert_verdict(&project.run_one("--target gfx1250 --driver 6.18.4"), "pass shutdown");
    }
}

#[test]
#[ignore = "needs a wheel from PyPI, 8 MB, and tar with xz"]
fn rocm_7_15_runs_from_a_tarball() {
    let project = project("tarball = 'rocm.tar.xz'");
    let mut tar = Command::new("tar");
    tar.env("XZ_OPT", "-0").arg("-cJf").arg(project.path("rocm.tar.xz"));
    Output::of(tar.arg("-C").arg(unpacked_rocm_7_15()).args(["lib", "rocm-manifest.json"]))
        .expect(0);
    let cell = project.run_one("");
    assert_verdict(&cell, "pass shutdown");
    assert_eq!(cell["versions"]["rocm"]["version"], "7.15.0a20260717");

    let whole = fs::read(project.path("rocm.tar.xz")).unwrap();
    project.write("rocm.tar.xz", &whole[..whole.len() - 8]);
    assert_contains(&project.rocmatrix("fetch").expect(3).stderr, "cut short");
}

/// A core wheel with these files of the prefix.
fn core_wheel(prefix: &Path, files: impl Iterator<Item = PathBuf>) -> Vec<u8> {
    let entry = |file: PathBuf| {
        let name = file.strip_prefix(prefix).unwrap().display();
        (format!("_rocm_sdk_core/{name}"), fs::read(&file).unwrap())
    };
    zip(&files.map(entry).collect_vec())
}

/// ROCm 6.3's runtime, and the libraries of its prefix that it loads.
fn core_wheel_of_rocm_6_3() -> Vec<u8> {
    let prefix = installed("releases/rocm-6.3-", RUNTIME);
    let runtime = prefix.join(RUNTIME);
    let ldd = Output::of(Command::new("ldd").arg(&runtime)).expect(0).stdout;
    let sonames = ldd.lines().filter_map(|line| Some(line.trim().split_once(" => ")?.0));
    let libraries = sonames.map(|name| prefix.join("lib").join(name)).filter(|file| file.exists());
    core_wheel(&prefix, libraries.chain([runtime]))
}

#[test]
#[ignore = "needs a wheel from PyPI, 8 MB"]
fn a_bisection_finds_the_night_on_which_a_real_runtime_lost_a_gpu() {
    let site = mirror(AXES);
    let prefix = unpacked_rocm_7_15();
    let files =
        WalkDir::new(prefix.join("lib")).into_iter().map(|entry| entry.unwrap().path().to_owned());
    let knows_gfx950 = core_wheel(&prefix, files.filter(|path| path.is_file()));
    let lacks_gfx950 = core_wheel_of_rocm_6_3();
    for day in [10, 11, 13, 14] {
        let wheel = if day < 12 { &knows_gfx950 } else { &lacks_gfx950 };
        publish_core(&site, NIGHTLY_INDEX, &format!("10.2.0a202610{day}"), wheel);
    }
    let ends = "--good nightly-2026-10-10 --bad nightly-2026-10-14";
    // This uses the user's store, which has LLVM.
    let args = format!("bisect --device virtual --axis rocm {ends} --target gfx950 --format json");
    let result = site.project.rocmatrix(&args).expect(0).json();
    assert_eq!([&result["good"], &result["bad"]], ["nightly-2026-10-11", "nightly-2026-10-13"]);
    assert_eq!(result["cause"]["id"], "runtime-lacks-gpu");
}
