//! What a cell cannot do in a container, and that no container outlives its run.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use itertools::iproduct;
use rustix::process::{Pid, Signal, geteuid, kill_process};

use super::{ENGINES, build_image, call};
use crate::support::{Output, Project, assert_contains, assert_verdict, wait_until};

#[test]
#[ignore = "needs Podman, Docker and root"]
fn a_cell_has_no_network_no_privilege_and_read_only_inputs() {
    let project = Project::with_script(
        "rocm_path",
        r#"
        echo "interfaces: $(tail -n +3 /proc/net/dev | cut -d: -f1 | xargs)."
        touch script.sh "$1/lib" 2>&1
        grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status
        echo "user: $(id -u) $(id -G | tr ' ' '\n' | grep 34567) $USER."
        "#,
    );
    for engine in ENGINES {
        let mut run = Command::new("setpriv");
        run.args(["--groups=34567", env!("CARGO_BIN_EXE_rocmatrix"), "run", "--engine", engine]);
        Output::of(run.current_dir(project.path("")).env("USER", "tester")).expect(0);
        let cell = project.cells().remove(0);
        assert_contains(cell["image"].as_str().unwrap(), "sha256:");
        let log =
            project.read(&format!("reports/latest/cells/{}/log.txt", cell["id"].as_str().unwrap()));
        assert_contains(&log, "interfaces: lo.");
        assert_contains(&log, "'script.sh': Read-only file system");
        assert_contains(&log, "/lib': Read-only file system");
        assert_contains(
            &log,
            "CapEff:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1",
        );
        assert_contains(&log, &format!("user: {} 34567 tester.", geteuid().as_raw()));
    }
}

/// Run as root, this test would prove nothing. So it runs as a user who may use Docker's daemon.
#[test]
#[ignore = "needs Docker and root"]
fn what_a_container_writes_belongs_to_the_user() {
    use std::os::unix::process::CommandExt;
    const USER: u32 = 4242;
    let project = Project::with_matrix(
        r#"
        [matrix]
        rocm = ["empty"]
        target = ["gfx900"]
        kernel = ["own"]

        [rocm.empty]
        path = "."

        [kernel.own]
        compile = ["sh", "-c", "echo no object > $0", "{{ output }}"]
        inputs = []
        "#,
    );
    // The user may not be able to reach the folder in which the binary was built.
    project.write_program("rocmatrix", fs::read(env!("CARGO_BIN_EXE_rocmatrix")).unwrap());
    project.write("lib/libhsa-runtime64.so.1", "");
    call(&format!("chown -R {USER} '{}'", project.path("").display()));
    let socket = std::env::var("DOCKER_HOST").unwrap();
    let group = fs::metadata(socket.trim_start_matches("unix://")).unwrap().gid();
    let mut run = Command::new(project.path("rocmatrix"));
    run.args(["run", "--engine", "docker", "--device", "none"]).current_dir(project.path(""));
    run.env("HOME", project.path("")).env("ROCMATRIX_HOME", project.path("store"));
    Output::of(run.uid(USER).gid(group)).expect(0);

    let files = walkdir::WalkDir::new(project.path("")).into_iter().flatten();
    let files: Vec<_> = files.map(|file| file.path().to_owned()).collect();
    assert!(files.iter().any(|file| fs::read(file).is_ok_and(|bytes| bytes == b"no object\n")));
    for file in files {
        assert_eq!(fs::symlink_metadata(&file).unwrap().uid(), USER, "{file:?}");
    }
}

/// Whether some process, in a container or not, has this in its command line.
pub fn is_running(mark: &str) -> bool {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    processes.any(|dir| {
        fs::read_to_string(dir.path().join("cmdline")).is_ok_and(|line| line.contains(mark))
    })
}

/// A run whose one cell sleeps for ever, in a session of its own, and ignores SIGTERM.
struct StuckRun {
    project: Project,
    harness: Child,
    engine: &'static str,
}

impl StuckRun {
    fn start(engine: &'static str, args: &str) -> Self {
        let project = Project::with_script(
            "rocm_path",
            "trap '' TERM INT; setsid sh -c 'sleep 86400; :' \"$PWD/stuck\" & wait",
        );
        let mut run = project.command(&format!("run --device virtual --engine {engine} {args}"));
        let harness = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        Self { project, harness, engine }
    }

    fn is_sleeping(&self) -> bool {
        is_running(&self.project.path("stuck").display().to_string())
    }

    fn has_containers(&self) -> bool {
        let (engine, pid) = (self.engine, self.harness.id());
        !call(&format!("{engine} ps --all --quiet --filter name=rocmatrix-{pid}-")).is_empty()
    }

    fn signal(&mut self, signal: Signal) -> Option<i32> {
        wait_until(|| self.is_sleeping());
        assert!(self.has_containers());
        kill_process(Pid::from_child(&self.harness), signal).unwrap();
        self.harness.wait().unwrap().code()
    }
}

#[test]
#[ignore = "needs Podman and Docker"]
fn no_container_outlives_a_timeout() {
    for engine in ENGINES {
        let mut run = StuckRun::start(engine, "--timeout 2");
        assert!(run.harness.wait().unwrap().success());
        assert_verdict(&run.project.cells()[0], "timeout run");
        assert!(!run.has_containers() && !run.is_sleeping(), "{engine}");
    }
}

#[test]
#[ignore = "needs Podman and Docker"]
fn no_container_outlives_ctrl_c() {
    for engine in ENGINES {
        let mut run = StuckRun::start(engine, "--timeout 3600");
        assert_eq!(run.signal(Signal::INT), Some(130));
        assert!(!run.has_containers() && !run.is_sleeping(), "{engine}");
    }
}

#[test]
#[ignore = "needs Podman and Docker"]
fn no_container_outlives_a_killed_harness() {
    for engine in ENGINES {
        let mut run = StuckRun::start(engine, "--timeout 3600");
        assert_eq!(run.signal(Signal::KILL), None);
        wait_until(|| !run.has_containers() && !run.is_sleeping());
    }
}

#[test]
#[ignore = "needs Podman and Docker"]
fn no_image_build_outlives_its_harness() {
    const BASE: &str = "localhost/stuck-apt";
    for (engine, signal) in iproduct!(ENGINES, [Signal::TERM, Signal::KILL]) {
        let project = Project::with_matrix(&format!(
            "[matrix]\nrocm = 'own'\ntarget = 'gfx900'\n[kernel.own]\nrun = 'true'\n\
             [rocm.own]\napt = {{ base = '{BASE}', packages = 'any' }}"
        ));
        let mark = project.path("stuck").display().to_string();
        project.write_program("apt-get", format!("#!/bin/sh\nsh -c 'sleep 86400; :' {mark}"));
        let lines = "FROM docker.io/library/debian:trixie\nCOPY apt-get /usr/bin/";
        build_image(engine, BASE, &project.path(""), lines);

        let mut fetch = project.command(&format!("fetch --engine {engine}"));
        let mut fetch = fetch.env("ROCMATRIX_HOME", project.path("store")).spawn().unwrap();
        wait_until(|| is_running(&mark));
        kill_process(Pid::from_child(&fetch), signal).unwrap();
        fetch.wait().unwrap();
        wait_until(|| !is_running(&mark));
    }
}
