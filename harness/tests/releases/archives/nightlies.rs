//! AMD's wheels in the catalogue, from a server that has their layout.

use super::{RUNTIME, Site, zip};
use crate::support::assert_contains;

const HOSTS: [&str; 4] =
    ["stable.repo.amd.com", "nightly.repo.amd.com", "rocm.nightlies.amd.com", "repo.amd.com"];
pub const NIGHTLY_INDEX: &str = "nightly.repo.amd.com/rocm/whl-next";

/// A site that mirrors each of AMD's hosts in a folder of that name.
pub fn mirror(matrix: &str) -> Site {
    let site = Site::new("");
    let server = &site.server.address;
    let mirrors = HOSTS.map(|host| format!("'https://{host}' = '{server}/{host}'")).join("\n");
    site.project.write("matrix.toml", format!("{matrix}\n[settings.mirrors]\n{mirrors}"));
    site
}

pub fn publish_core(site: &Site, index: &str, version: &str, wheel: &[u8]) {
    site.publish(index, &format!("rocm_sdk_core-{version}-py3-none-linux_x86_64.whl"), wheel, "\"");
}

fn fake_core(content: &str) -> Vec<u8> {
    zip(&[(format!("_rocm_sdk_core/{RUNTIME}"), content)])
}

const BUILT: &str = "[matrix]\ntarget = 'gfx900'\n[kernel.built]\nobject = 'built.hsaco'";

#[test]
fn releases_and_nightlies_come_from_the_index_that_has_them() {
    let site = mirror(BUILT);
    for (name, index, version, packager) in [
        ("10.2", "stable.repo.amd.com/rocm/whl-next", "10.2.0", "amd"),
        ("7.14@wheel", "repo.amd.com/rocm/whl-multi-arch", "7.14.0", "wheel"),
        ("nightly-2026-08-22", "rocm.nightlies.amd.com/whl-multi-arch", "10.1.0a20260822", "amd"),
        ("nightly-20260823", NIGHTLY_INDEX, "10.1.0a20260823", "amd"),
        ("10.3.0a20261025", NIGHTLY_INDEX, "10.3.0a20261025", "amd"),
    ] {
        publish_core(&site, index, version, &fake_core(version));
        let plan = site.rocmatrix(&format!("plan --rocm {name}")).expect(0).stdout;
        assert_contains(&plan, &format!("/{index}/ (an untried address)"));
        assert_eq!(site.fetch(&format!("--rocm {name}")), format!("{version} ({packager})"));
        site.fetch(&format!("--rocm {name} --locked --offline"));
    }
    let stderr = site.rocmatrix("fetch --rocm nightly-2026-10-24").expect(3).stderr;
    assert_contains(&stderr, "has no rocm-sdk-core of the night 2026-10-24");
}

#[test]
fn a_range_of_nights_has_each_date() {
    let site = mirror(BUILT);
    let plan = site.rocmatrix("plan --rocm nightly-2026-10-30..2026-11-01 --format json").expect(0);
    let releases = plan.json()["releases"].as_array().unwrap().clone();
    let names: Vec<_> =
        releases.iter().map(|release| release["release"].as_str().unwrap()).collect();
    assert_eq!(names, ["10-30", "10-31", "11-01"].map(|day| format!("ROCm nightly-2026-{day}")));

    for (name, complaint) in [
        ("nightly-2026-02-30", "is no nightly such as"),
        ("nightly-2020-01-01", "is too early"),
        ("nightly-2026-10-02..2026-10-01", "is empty"),
        ("nightly-2026-10-02..", "more than 366 nights"),
    ] {
        assert_contains(
            &site.rocmatrix(&format!("plan --rocm {name}")).expect(2).stderr,
            complaint,
        );
    }
}

#[test]
fn a_rule_matches_nightlies_by_date_or_by_the_version_in_their_name() {
    let nights = "10.1.0a20260901,nightly-2026-10-01,10.3.0a20261025,nightly-2026-11-01";
    for (pattern, kept) in [
        ("nightly-2026-10-02..", ["10.1.0a20260901", "nightly-2026-10-01"].as_slice()),
        (">=10.2", &["10.1.0a20260901", "nightly-2026-10-01", "nightly-2026-11-01"]),
    ] {
        let site = mirror(&format!("{BUILT}\n[[exclude]]\nrocm = '{pattern}'"));
        let plan = site.rocmatrix(&format!("plan --rocm {nights} --format json")).expect(0).json();
        let releases = plan["releases"].as_array().unwrap().iter();
        let names: Vec<_> =
            releases.map(|it| &it["release"].as_str().unwrap()["ROCm ".len()..]).collect();
        assert_eq!(names, kept);
    }
}

#[test]
fn a_bisection_passes_over_the_nights_with_no_build() {
    let kernel = "[kernel.check]\nrun = ['grep', '-rq', 'works', '{{ rocm_path }}']";
    let site = mirror(&format!("[matrix]\ntarget = 'gfx900'\n{kernel}"));
    for day in [10, 11, 12, 13, 16, 17, 18, 19, 20] {
        let release = if day < 17 { "10.2.0" } else { "10.3.0" };
        let wheel = fake_core(&format!("{day} {}", if day < 16 { "works" } else { "fails" }));
        publish_core(&site, NIGHTLY_INDEX, &format!("{release}a202610{day}"), &wheel);
    }
    let ends = "--good nightly-2026-10-10 --bad 10.3.0a20261020";
    let output =
        site.rocmatrix(&format!("bisect --device virtual --axis rocm {ends} --format json"));
    let output = output.expect(0);
    let result = output.json();
    assert_eq!([&result["good"], &result["bad"]], ["nightly-2026-10-13", "nightly-2026-10-16"]);
    assert_eq!(result["untested"], serde_json::json!([]));
    assert_contains(&output.stderr, "never published: nightly-2026-10-14, nightly-2026-10-15\n");
    let downloads = site.server.take_downloads();
    assert_eq!(downloads.iter().filter(|path| path.ends_with(".whl")).count(), 5);
}
