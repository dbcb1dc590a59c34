//! `rocmatrix cache`.

use std::fs::File;
use std::time::{Duration, SystemTime};

use super::downloads::stalled_fetch;
use super::mirror::Mirror;
use crate::support::{Output, Project, assert_contains};

fn with_two_releases() -> Mirror {
    let mirror = Mirror::with_runtimes(&["6.1.0", "6.3.3"]);
    mirror.rocmatrix("fetch --rocm 6.1,6.3").expect(0);
    mirror
}

fn age(mirror: &Mirror, entry: &str, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60);
    File::open(mirror.project.path("store").join(entry)).unwrap().set_modified(then).unwrap();
}

fn releases(mirror: &Mirror) -> Vec<String> {
    mirror.stored("releases").iter().map(|name| name[.."rocm-6.3".len()].to_owned()).collect()
}

fn bytes(mirror: &Mirror) -> u64 {
    mirror.rocmatrix("cache --format json").expect(0).json()["bytes"].as_u64().unwrap()
}

#[test]
fn the_total_is_what_the_disk_holds() {
    let mirror = with_two_releases();
    let entries = ["releases", "packages", "index", "unpacked"]
        .iter()
        .flat_map(|area| mirror.stored(area).into_iter().map(move |name| format!("{area}/{name}")));
    let mut du = std::process::Command::new("du");
    du.args(["-sc", "-B1"]).args(entries).current_dir(mirror.project.path("store"));
    let total = format!("{}\ttotal", bytes(&mirror));
    assert_eq!(Output::of(&mut du).expect(0).stdout.lines().last(), Some(total.as_str()));
    assert_contains(&mirror.rocmatrix("cache").expect(0).stdout, "releases/rocm-6.3-");
}

#[test]
fn pruning_by_age_goes_by_the_last_use() {
    let mirror = with_two_releases();
    mirror.project.write("store/builds/old/record", "").write("store/builds/new/record", "");
    age(&mirror, "builds/old", 40);
    mirror.stored("releases").iter().for_each(|name| age(&mirror, &format!("releases/{name}"), 40));
    mirror.rocmatrix("fetch --rocm 6.3").expect(0);

    let before = bytes(&mirror);
    let dry = mirror.rocmatrix("cache prune --older-than 30d --dry-run --format json").expect(0);
    assert_eq!(bytes(&mirror), before);
    mirror.rocmatrix("cache prune --older-than 30d").expect(0);
    assert_eq!(dry.json()["remaining_bytes"], bytes(&mirror));

    assert_eq!(releases(&mirror), ["rocm-6.3"]);
    assert_eq!(mirror.stored("builds"), ["new"]);
    let packages = mirror.stored("packages").join(" ");
    assert!(packages.contains("libshared") && !packages.contains("6.1.0"), "{packages}");
    mirror.rocmatrix("fetch --rocm 6.3 --offline").expect(0);
}

#[test]
fn pruning_by_size_takes_the_oldest_and_then_stops() {
    let mirror = with_two_releases();
    age(&mirror, &format!("releases/{}", mirror.stored("releases")[1]), 1);
    mirror.rocmatrix(&format!("cache prune --max-size {}", bytes(&mirror) - 30_000)).expect(0);
    assert_eq!(releases(&mirror), ["rocm-6.1"]);

    mirror.rocmatrix("cache prune --all").expect(0);
    assert_eq!(bytes(&mirror), 0);
    mirror.rocmatrix("fetch --rocm 6.1,6.3 --locked").expect(0);
}

#[test]
fn what_a_running_job_uses_is_kept() {
    let mirror = Mirror::with_runtimes(&["6.0.2", "6.1.0", "6.3.3"]);
    mirror.rocmatrix("fetch --rocm 6.0,6.1").expect(0);
    mirror.project.write("store/builds/any/record", "");
    let mut job = stalled_fetch(&mirror, "--rocm 6.0,6.3");

    let pruned = mirror.rocmatrix("cache prune --all").expect(0);
    assert_contains(&pruned.stdout, "Kept for a running job");
    assert_eq!(releases(&mirror), ["rocm-6.0"]);
    assert_eq!(mirror.stored("builds"), ["any"]);
    assert_eq!(mirror.stored("scratch").len(), 1);

    job.kill().unwrap();
    job.wait().unwrap();
    mirror.rocmatrix("cache prune --all").expect(0);
    assert_eq!(bytes(&mirror), 0);
}

#[test]
fn pruning_needs_a_limit_with_its_unit() {
    let mirror = with_two_releases();
    for args in
        ["", "--older-than 30", "--older-than=-1d", "--max-size lots", "--all --max-size 1G"]
    {
        mirror.rocmatrix(&format!("cache prune {args}")).expect(2);
    }
    assert_eq!(releases(&mirror).len(), 2);
}

#[test]
fn a_users_own_folder_is_not_taken_for_the_store() {
    let project = Project::new();
    project.write("images/holiday.jpg", "dear");
    let mut prune = project.command("cache prune --all");
    let output = Output::of(prune.env("ROCMATRIX_HOME", project.path("."))).expect(3);
    assert_contains(&output.stderr, "`images` that is not rocmatrix's");
    assert_eq!(project.read("images/holiday.jpg"), "dear");
}

#[test]
fn verify_finds_a_damaged_release_and_fetch_replaces_it() {
    let mirror = with_two_releases();
    assert_contains(&mirror.rocmatrix("cache verify").expect(0).stdout, " 0 damaged");
    let release = &mirror.stored("releases")[0];
    mirror.project.write(&format!("store/releases/{release}/lib/libhsa-runtime64.so.1"), "");

    let report = mirror.rocmatrix("cache verify --format json").expect(3).json();
    assert_contains(&report["damaged"].to_string(), "libhsa-runtime64.so.1 is damaged");
    mirror.rocmatrix("fetch --rocm 6.1").expect(0);
    mirror.rocmatrix("cache verify").expect(0);
}

#[test]
fn an_image_whose_engine_is_gone_is_pruned_with_a_warning() {
    let mirror = with_two_releases();
    let project = &mirror.project;
    project.write("store/images/rocm-6.3-0123/built-by-docker", "");
    let mut prune = project.command("cache prune --all");
    prune.env("ROCMATRIX_HOME", project.path("store")).env("PATH", project.path("empty"));
    let advice = "`docker rmi localhost/rocmatrix:rocm-6.3-0123` removes its image";
    assert_contains(&Output::of(&mut prune).expect(0).stderr, advice);
    assert!(!project.path("store/images/rocm-6.3-0123").exists());
}
