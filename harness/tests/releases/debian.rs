//! Debian's real ROCm and LLVM, unpacked on a machine whose glibc is too old for them.

use std::process::Command;

use itertools::Itertools;

use crate::support::{Output, Project, assert_contains, assert_verdict, verdict};

const COMMANDS: &str = r#"
[matrix]
rocm = "7.2"
llvm = "24"
target = "gfx90a"

[kernel.starts]
run = ["sh", "-c", "./start && clang --version"]

[kernel.fails]
run = ["false"]

[kernel.absent]
run = ["./matrix.toml"]
"#;

fn project_with_commands() -> Project {
    let project = Project::with_matrix(COMMANDS);
    project.write_runtime_starter();
    project
}

/// Runs rocmatrix in a user namespace that may not have others below it.
fn without_namespaces(project: &Project, args: &str) -> Output {
    const FORBID: &str = r#"echo 0 >/proc/sys/user/max_user_namespaces && exec "$@""#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "sh", "-c", FORBID, "sh", env!("CARGO_BIN_EXE_rocmatrix")]);
    command.args(args.split(' ')).args(["--engine=host", "--device=virtual"]);
    Output::of(command.current_dir(project.path("")))
}

#[test]
#[ignore = "needs a Debian mirror"]
fn the_default_matrix_has_rocm_7_2() {
    let cells = Project::new().run("--locked");
    let cells = cells.iter().filter(|cell| cell["rocm"] == "7.2").collect_vec();
    assert_eq!(cells.len(), 18);
    for cell in cells {
        if cell["kernel"] == "math" && cell["llvm"] != "22" {
            assert_verdict(cell, "fail bitcode");
            assert_eq!(cell["cause"]["id"], "bitcode-too-new");
        } else {
            assert_verdict(cell, "pass shutdown");
            assert_eq!(cell["versions"]["rocm"]["version"], "7.2.4");
        }
    }
}

#[test]
#[ignore = "needs a Debian mirror"]
fn rocm_7_has_dropped_gfx803() {
    let cells = Project::new().run("--rocm 6.3,7.2 --llvm 19 --target gfx803 --kernel saxpy");
    assert_eq!(cells.iter().map(verdict).collect_vec(), ["pass shutdown", "fail init 0x1000"]);
    assert_eq!(cells[1]["cause"]["summary"], "ROCm 7.2 no longer supports GPUs older than gfx900.");
}

#[test]
#[ignore = "needs a Debian mirror, user namespaces and a glibc older than 2.38"]
fn our_steps_need_no_namespace_and_a_users_command_is_an_error_without_one() {
    let project = project_with_commands();
    let flags = "run --no-cache --kernel saxpy,hip --llvm 11,24 --target gfx900 --loader hsa,hip";
    without_namespaces(&project, flags).expect(0);
    assert_eq!(project.cells().len(), 8);
    for cell in project.cells() {
        // HIP 7 refuses code object v3, which is LLVM 11's default.
        let is_too_old = cell["llvm"] == "11" && cell["loader"] == "hip";
        assert_verdict(&cell, if is_too_old { "fail load" } else { "pass shutdown" });
        assert_eq!(cell["cause"]["id"] == "code-object-too-old", is_too_old);
    }

    without_namespaces(&project, "run --kernel starts").expect(3);
    assert_contains(project.cells()[0]["message"].as_str().unwrap(), "need a user namespace");

    let plan = |flags| without_namespaces(&project, &format!("plan {flags}")).expect(0).stdout;
    assert!(!plan("--kernel saxpy").contains("Cannot run"));
    assert_contains(&plan("--kernel starts"), "this machine's is too old for it");
    // This release is not installed, unless it was used by hand.
    assert_contains(&plan("--kernel starts --rocm 6.4"), "too old for it");
    assert!(!project.rocmatrix("plan --rocm 6.4,7.2").expect(0).stdout.contains("Cannot run"));
}

#[test]
#[ignore = "needs a Debian mirror and user namespaces"]
fn a_users_command_and_its_children_can_load_the_runtime() {
    let project = project_with_commands();
    project.rocmatrix("run --device virtual --kernel starts,fails,absent").expect(3);
    let cells = project.cells();
    assert_eq!(cells.iter().map(verdict).collect_vec(), ["pass run", "fail run", "error run"]);
    assert_eq!(cells[1]["message"], "false exited with 1");
}

#[test]
#[ignore = "needs a Debian mirror"]
fn a_reproducer_runs_without_rocmatrix() {
    let project = Project::new();
    let cell = project.run_one("--rocm 7.2 --llvm 24 --target gfx90a --kernel math");
    assert_verdict(&cell, "pass shutdown");
    let id = cell["id"].as_str().unwrap();
    project.rocmatrix(&format!("repro reports/latest {id} --out repro")).expect(0);
    Output::of(&mut Command::new(project.path("repro/run.sh"))).expect(0);
}

#[test]
#[ignore = "needs apt-get, debian-archive-keyring and a Debian mirror"]
fn an_update_asks_apt() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '5.2'\ntarget = 'gfx900'\n[kernel.a]\nobject = 'matrix.toml'",
    );
    let output = project.rocmatrix("fetch --update").expect(0);
    assert_contains(&output.stderr, "Looking up ROCm 5.2");
    assert_eq!(output.stdout, "ROCm 5.2: 5.2.3 (debian)\n");
    assert_contains(&project.read("matrix.lock"), "rocr-runtime/libhsa-runtime64-1_5.2.3");
    project.rocmatrix("fetch --offline --locked").expect(0);
}
