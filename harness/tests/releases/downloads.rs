//! Downloads that go wrong, overlap, or are forbidden.

use std::fs;
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::mirror::Mirror;
use super::server::Fault;
use crate::support::{Output, assert_contains, wait_until};

const RUNTIME: &str = "channel/linux-64/rocr-runtime-6.3.3-0.tar.bz2";

/// A `fetch` that is stuck halfway through a package.
pub fn stalled_fetch(mirror: &Mirror, args: &str) -> Child {
    let (reached, stalled) = mpsc::channel();
    mirror.server.fail_next_download(Fault::Stall(reached));
    let mut fetch = mirror.command(&format!("fetch {args}"));
    let child = fetch.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    stalled.recv_timeout(Duration::from_secs(300)).unwrap();
    child
}

#[test]
fn the_size_is_told_first_and_nothing_is_downloaded_twice() {
    let mirror = Mirror::with_runtimes(&["6.3.3"]);
    let stderr = mirror.rocmatrix("fetch").expect(0).stderr;
    assert!(
        stderr.find("To download: ").unwrap() < stderr.find("Installing ").unwrap(),
        "{stderr}"
    );
    mirror.server.take_downloads();
    assert_eq!(mirror.rocmatrix("fetch").expect(0).stderr, "");
    assert_eq!(mirror.server.take_downloads(), [""; 0]);
}

#[test]
fn a_download_that_fails_is_tried_again() {
    let mirror = Mirror::with_runtimes(&["6.3.3"]);
    for fault in [Fault::Status(503), Fault::Disconnect, Fault::Disconnect] {
        mirror.server.fail_next_download(fault);
    }
    mirror.rocmatrix("fetch").expect(0);
    let downloads = mirror.server.take_downloads();
    assert_eq!(downloads.iter().filter(|file| file.ends_with(".tar.bz2")).count(), 2 + 3);
}

#[test]
fn a_package_that_is_not_the_pinned_one_is_never_installed() {
    let mirror = Mirror::with_runtimes(&["6.3.2", "6.3.3"]);
    let genuine = fs::read(mirror.project.path(RUNTIME)).unwrap();
    let other = fs::read(mirror.project.path(&RUNTIME.replace("6.3.3", "6.3.2"))).unwrap();
    mirror.project.write(RUNTIME, other);
    let in_a_folder = mirror.project.path("channel").display().to_string();
    for channel in ["", &in_a_folder] {
        let fetch = Output::of(mirror.command("fetch").env("ROCMATRIX_CONDA_CHANNEL", channel));
        assert_contains(&fetch.expect(3).stderr, "cannot download linux-64/rocr-runtime-6.3.3");
        assert_eq!(mirror.stored("releases"), [""; 0]);
    }
    mirror.project.write(RUNTIME, genuine);
    Output::of(mirror.command("fetch").env("ROCMATRIX_CONDA_CHANNEL", in_a_folder)).expect(0);
}

#[test]
fn an_install_that_is_cut_short_does_no_harm() {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let mirror = Mirror::with_runtimes(&["6.3.3"]);
        let mut fetch = stalled_fetch(&mirror, "");
        kill_process(Pid::from_child(&fetch), signal).unwrap();
        assert_eq!(fetch.wait().unwrap().code(), code);
        assert_eq!(mirror.stored("releases"), [""; 0]);

        mirror.rocmatrix("fetch").expect(0);
        let prefix = format!("store/releases/{}", mirror.stored("releases")[0]);
        let runtime = mirror.project.read(&format!("{prefix}/lib/libhsa-runtime64.so.1"));
        assert!(runtime == "6.3.3".repeat(10_000));
    }
}

#[test]
fn runs_that_share_a_store_download_once_and_keep_each_others_pins() {
    let mirror = Mirror::with_runtimes(&["6.1.0", "6.3.3"]);
    std::thread::scope(|scope| {
        for version in ["6.1", "6.3", "6.1", "6.3"] {
            let mirror = &mirror;
            scope.spawn(move || mirror.rocmatrix(&format!("fetch --rocm {version}")).expect(0));
        }
    });
    let downloads = mirror.server.take_downloads();
    assert_eq!(downloads.iter().filter(|file| file.ends_with(".tar.bz2")).count(), 3);
    mirror.rocmatrix("fetch --rocm 6.1,6.3 --locked --offline").expect(0);
}

#[test]
fn a_package_that_another_job_is_downloading_is_waited_for() {
    let mirror = Mirror::with_runtimes(&["6.1.0", "6.3.3"]);
    let mut first = stalled_fetch(&mirror, "--rocm 6.1");
    let log = fs::File::create(mirror.project.path("log")).unwrap();
    let mut second = mirror.command("fetch --rocm 6.3").stderr(log).spawn().unwrap();
    wait_until(|| mirror.project.read("log").contains("another job"));
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(second.wait().unwrap().success());
}

#[test]
fn offline_asks_nothing_of_the_channel() {
    let mirror = Mirror::with_runtimes(&["6.1.0", "6.3.3"]);
    mirror.rocmatrix("fetch").expect(0);
    mirror.empty_the_store();
    mirror.server.take_downloads();
    let output = mirror.rocmatrix("fetch --offline --rocm 6.1,6.3").expect(3);
    assert_eq!(output.stderr.matches("--offline forbids").count(), 2, "{}", output.stderr);
    assert_eq!(mirror.server.take_downloads(), [""; 0]);
}

#[test]
fn a_mirrors_password_stays_out_of_messages() {
    let mirror = Mirror::with_runtimes(&["6.3.3"]);
    let channel = mirror.server.address.replace("://", "://user:hunter2@") + "/channel";
    mirror.project.write(RUNTIME, "not an archive");
    let mut fetch = mirror.command("fetch --rocm 6.3,99.0");
    let output = Output::of(fetch.env("ROCMATRIX_CONDA_CHANNEL", channel)).expect(3);
    assert_contains(&output.stderr, "cannot download");
    assert!(!output.stderr.contains("hunter2"), "{}", output.stderr);
}
