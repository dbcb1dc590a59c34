//! Real Apptainer. `.ci/setup/sif.sh` installs it and makes the base images.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};

use super::call;
use super::guarantees::is_running;
use crate::hardware::rig::Rig;
use crate::support::{Output, Project, assert_contains, assert_verdict, wait_until};

const NOBODY: u32 = 65534;
const ONE_CELL: &str = "[matrix]\nrocm = '6.3'\nllvm = '19'\ntarget = 'gfx900'\nkernel = 'math'\n";

fn image(name: &str) -> String {
    format!("{}/{name}", env::var("ROCMATRIX_TEST_IMAGES").unwrap())
}

fn set_base(project: &Project, base: &str) {
    let matrix = project.read("matrix.toml");
    project.write("matrix.toml", format!("{matrix}\n[settings]\nbase_image = '{base}'"));
}

fn log_of_first_cell(project: &Project) -> String {
    let cell = project.cells().remove(0);
    project.read(&format!("reports/latest/cells/{}/log.txt", cell["id"].as_str().unwrap()))
}

/// Runs as an ordinary user with a store of their own, as on a cluster.
fn as_user(project: &Project, args: &str) -> Output {
    if !project.path("rocmatrix").exists() {
        // The user may not be able to reach the folder in which the binary was built.
        project.write_program("rocmatrix", fs::read(env!("CARGO_BIN_EXE_rocmatrix")).unwrap());
        call(&format!("chown -R {NOBODY}:{NOBODY} '{}'", project.path("").display()));
    }
    let mut command = Command::new(project.path("rocmatrix"));
    command.args(args.split(' ')).current_dir(project.path("")).uid(NOBODY).gid(NOBODY);
    command.env("HOME", project.path("")).env("ROCMATRIX_HOME", project.path("store"));
    Output::of(command.env("ROCMATRIX_ENGINE", "apptainer"))
}

#[test]
#[ignore = "needs Apptainer"]
fn a_cell_passes_in_a_file_or_a_folder_and_so_does_its_reproducer() {
    for base in ["trixie.sif", "trixie"] {
        let project = Project::with_matrix(ONE_CELL);
        std::os::unix::fs::symlink(image(base), project.path("base")).unwrap();
        set_base(&project, "./base");
        let cell = project.run_one("--engine apptainer");
        assert_verdict(&cell, "pass shutdown");
        assert_eq!(cell["engine"], "apptainer");

        let id = cell["id"].as_str().unwrap();
        project
            .rocmatrix(&format!("repro reports/latest {id} --engine auto --out repro"))
            .expect(0);
        assert_contains(&project.read("repro/run.sh"), "ENGINE:=apptainer");
        Output::of(Command::new(project.path("repro/run.sh")).env("TMPDIR", project.path("")))
            .expect(0);
    }
}

#[test]
#[ignore = "needs Apptainer"]
fn a_cell_has_no_network_no_privilege_and_nothing_else_of_the_host() {
    let project = Project::with_script(
        "rocm_path",
        r#"
        echo "interfaces: $(tail -n +3 /proc/net/dev | cut -d: -f1 | xargs)."
        touch script.sh "$1/lib" 2>&1
        grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status
        echo "leaked: ${PLAIN-}${INJECTED-}${ftp_proxy-}$(ls /mnt)."
        head -c 70000000 /dev/zero >/tmp/large
        "#,
    );
    set_base(&project, &image("trixie"));
    let mut run = project.command("run --device virtual --engine apptainer");
    run.envs(["PLAIN", "APPTAINERENV_INJECTED", "ftp_proxy"].map(|name| (name, "x")));
    Output::of(run.env("APPTAINER_BIND", format!("{}:/mnt", project.path("").display()))).expect(0);
    assert_verdict(&project.cells()[0], "pass run");
    let log = log_of_first_cell(&project);
    assert_contains(&log, "interfaces: lo.");
    assert_contains(&log, "'script.sh': Read-only file system");
    assert_contains(&log, "/lib': Read-only file system");
    assert_contains(&log, "CapEff:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1");
    assert_contains(&log, "leaked: .");
}

#[test]
#[ignore = "needs Apptainer"]
fn not_even_a_daemon_outlives_the_harness() {
    for signal in [Signal::INT, Signal::KILL] {
        let script =
            "trap '' TERM INT; (setsid sh -c 'sleep 86400; :' \"$PWD/stuck\" &); sleep 86400";
        let project = Project::with_script("rocm_path", script);
        set_base(&project, &image("trixie.sif"));
        let mut run = project.command("run --device virtual --engine apptainer --timeout 3600");
        let mut harness = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mark = project.path("stuck").display().to_string();
        wait_until(|| is_running(&mark));
        kill_process(Pid::from_child(&harness), signal).unwrap();
        harness.wait().unwrap();
        wait_until(|| !is_running(&mark));
    }
}

#[test]
#[ignore = "needs Apptainer and root"]
fn a_container_gets_every_gpu_and_the_index_of_its_own() {
    let rig = Rig::with(&["gfx900", "gfx906"]);
    let show = "echo /dev/kf? /dev/dri/* index=$ROCR_VISIBLE_DEVICES";
    rig.write_matrix("", &format!("[kernel.show]\nrun = ['sh', '-c', '{show}']"));
    set_base(&rig.project, &image("trixie"));
    // Apptainer passes a device only under its own name, so the run gets a /dev of its own.
    let script = r#"cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/tty /dev/ptmx "$0/dev"
        cp -a /dev/fd /dev/stdin /dev/stdout /dev/stderr "$0/dev"
        mkdir "$0/dev/pts" "$0/dev/shm"; mount --rbind /dev/pts "$0/dev/pts"
        mount --rbind "$0/dev" /dev; exec "$@""#;
    let mut run = Command::new("unshare");
    run.args(["--mount", "sh", "-ec", script, &rig.root, env!("CARGO_BIN_EXE_rocmatrix")]);
    run.args("run --device hardware --engine apptainer --kernel show --target gfx906".split(' '));
    Output::of(run.current_dir(rig.project.path("")).env("ROCMATRIX_SYSROOT", &rig.root)).expect(0);
    let seen = "/dev/kfd /dev/dri/renderD129 /dev/dri/renderD130 index=1";
    assert_contains(&rig.project.cells()[0]["stages"].to_string(), seen);
}

#[test]
#[ignore = "needs Apptainer and root"]
fn an_ordinary_user_builds_an_image_once_and_prunes_it() {
    let project = Project::with_matrix(&format!(
        "[matrix]\nrocm = 'own'\ntarget = 'gfx900'\n[kernel.own]\nrun = 'true'\n\
         [rocm.own]\napt = {{ base = '{0}', packages = 'libhsa-runtime64-1' }}\n\
         [rocm.bad]\napt = {{ base = '{0}', packages = 'no-such-package' }}",
        image("trixie.sif")
    ));
    assert_contains(&as_user(&project, "run --device virtual").expect(0).stderr, "Building ");
    assert_verdict(&project.cells()[0], "pass run");
    assert_eq!(as_user(&project, "fetch --offline").expect(0).stderr, "");

    let refused = as_user(&project, "fetch --rocm bad").expect(3).stderr;
    assert_contains(&refused, "Unable to locate package no-such-package");

    let size =
        || as_user(&project, "cache --format json").json()["areas"]["images"]["bytes"].as_u64();
    assert!(size() > Some(10_000_000));
    as_user(&project, "cache prune --all").expect(0);
    // `cache` lists only the areas that have entries.
    assert_eq!(size(), None);
}

/// The script answers `pull` in place of a registry, and leaves all else to the real Apptainer.
#[test]
#[ignore = "needs Apptainer"]
fn a_reference_is_pulled_once_into_the_store() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = 'own'\ntarget = 'gfx900'\n[kernel.own]\nrun = 'true'\n[rocm.own]\npath = '.'",
    );
    set_base(&project, "localhost/theirs:1");
    let (real, sif) = (call("which apptainer"), image("trixie.sif"));
    project.write("lib/libhsa-runtime64.so.1", "").write_program(
        "bin/apptainer",
        format!(
            "#!/bin/sh\n[ $1 = pull ] || exec {real} \"$@\"\n\
             [ $4 = docker://localhost/theirs:1 ] && cp {sif} $3"
        ),
    );
    let fetch = |args: &str| {
        let mut command = project.command(&format!("fetch --engine apptainer {args}"));
        let path = format!("{}:{}", project.path("bin").display(), env::var("PATH").unwrap());
        Output::of(command.env("PATH", path).env("ROCMATRIX_HOME", project.path("store")))
    };
    assert_contains(&fetch("--offline").expect(3).stderr, "--offline forbids pulling");
    assert_contains(&fetch("").expect(0).stderr, "Pulling localhost/theirs:1");
    assert_eq!(fetch("--offline").expect(0).stderr, "");
}
