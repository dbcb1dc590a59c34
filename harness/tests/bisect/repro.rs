//! `repro`. Each folder is moved, and its `run.sh` is started from another.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::{Output, Project, assert_contains, assert_verdict};

const FOLDER: &str = "it's a $copy";

/// Runs the one cell, and returns a new project that holds only its reproducer.
fn reproduce(project: &Project, args: &str, verdict: &str) -> Project {
    let cell = project.run_one(args);
    assert_verdict(&cell, verdict);
    let (id, engine) = (&cell["id"], &cell["engine"]);
    let mut repro =
        project.command(&format!("repro reports/latest {id} --engine {engine} --out repro"));
    Output::of(repro.env("TOKEN", "a-secret")).expect(0);
    let elsewhere = Project::new();
    fs::rename(project.path("repro"), elsewhere.path(FOLDER)).unwrap();
    elsewhere
}

fn run_script(elsewhere: &Project, args: &[&str]) -> Output {
    let mut script = Command::new(elsewhere.path(FOLDER).join("run.sh"));
    Output::of(script.args(args).current_dir("/").env("TMPDIR", elsewhere.path("")))
}

fn read(elsewhere: &Project, name: &str) -> String {
    elsewhere.read(&format!("{FOLDER}/{name}"))
}

#[test]
fn the_script_fails_with_the_status_of_the_cell() {
    let args = "--rocm 6.1 --llvm 22 --target gfx90a --kernel saxpy";
    let repro = reproduce(&Project::new(), args, "fail load 0x1010");
    for args in [&[][..], &["--prebuilt"]] {
        let output = run_script(&repro, args).expect(1);
        assert_contains(&output.stdout, "HSA_STATUS_ERROR_INVALID_CODE_OBJECT (0x1010)");
        assert_eq!(output.stderr.contains("== compile"), args.is_empty());
    }
    assert_contains(&read(&repro, "source/saxpy/saxpy.cl"), "__kernel void saxpy");
    assert_contains(&read(&repro, "logs/recorded.txt"), "0x1010");
    assert_contains(&read(&repro, "Containerfile"), "rocr-runtime=6.1.0");
    assert_contains(&read(&repro, "README.md"), "code-object-too-new");
}

#[test]
fn the_script_plays_the_linux_of_the_cell() {
    let args = "--rocm 6.3 --llvm 19 --target gfx1151 --kernel saxpy --driver 6.18.4";
    let repro = reproduce(&Project::new(), args, "fail load 0x1008");
    assert_contains(&run_script(&repro, &[]).expect(1).stderr, "Linux 6.18.4 refuses the queue");
}

#[test]
#[ignore = "needs Podman and Docker"]
fn a_cell_that_ran_in_an_image_is_repeated_in_it() {
    for engine in ["podman", "docker"] {
        let args = format!("--engine {engine} --rocm 6.1 --llvm 22 --target gfx90a --kernel saxpy");
        let repro = reproduce(&Project::new(), &args, "fail load 0x1010");
        assert_contains(&read(&repro, "run.sh"), "in_image docker.io/library/debian");
        assert_contains(&run_script(&repro, &[]).expect(1).stdout, "(0x1010)");
    }
}

#[test]
fn the_script_of_a_cell_that_passes_checks_the_result() {
    let repro = reproduce(
        &Project::new(),
        "--rocm 6.3 --llvm 19 --target gfx1151 --kernel math",
        "pass shutdown",
    );
    assert_contains(&run_script(&repro, &[]).expect(0).stdout, "== verify");
    let source = format!("{FOLDER}/source/math.cl");
    repro.write(&source, repro.read(&source).replace("_sin_", "_cos_"));
    assert_contains(&run_script(&repro, &[]).expect(1).stdout, "elements differ");
}

#[test]
fn a_failure_of_the_build_is_the_tools_own() {
    let args = "--rocm 6.3 --llvm 17 --target gfx900 --kernel math";
    let repro = reproduce(&Project::new(), args, "fail bitcode");
    assert_contains(&run_script(&repro, &[]).expect(1).stderr, "Reader: 'LLVM 17");
}

#[test]
fn a_tool_that_was_not_believed_still_fails_the_script() {
    let project = Project::with_matrix(&format!("{OWN}source = \"k.ll\""));
    project.write("k.ll", "define amdgpu_kernel void @k() { ret void }");
    let repro = reproduce(&project, "--llvm 12 --code-object 5", "fail codegen");
    assert_contains(&run_script(&repro, &[]).expect(1).stderr, "asked for code object version 5");
}

const OWN: &str = r#"
[matrix]
rocm = ["6.3"]
llvm = ["19"]
target = ["gfx900"]
kernel = ["own"]
env = { WORDS = "it's $HOME" }
[kernel.own]
"#;

#[test]
fn comgr_and_hip_are_repeated_too() {
    let project = Project::with_matrix(&format!("{OWN}source = \"k.cl\"\ncompiler = \"comgr\""));
    project.write("k.cl", "#include \"sub/k.h\"").write("sub/k.h", "__kernel void k() {}");
    let repro = reproduce(&project, "--loader hip --gpu gfx90a", "fail load 0x100d");
    drop(project);
    assert_contains(&run_script(&repro, &[]).expect(1).stdout, "hipErrorNoBinaryForGpu (209)");
}

#[test]
fn the_users_commands_travel_with_their_inputs_and_without_secrets() {
    let project = Project::with_matrix(&format!(
        r#"{OWN}
        setup = ["cp", "data/code", "{{{{ setup_dir }}}}"]
        compile = ["cp", "{{{{ setup_dir }}}}/code", "{{{{ output }}}}"]
        run = ["./test.sh", "{{{{ object }}}}"]
        inputs = ["data"]"#
    ));
    project.write("data/code", "7").write("private.txt", "a-secret");
    project.write_program("test.sh", "#!/bin/sh\necho \"$WORDS\"; exit $(cat \"$1\")");
    let repro = reproduce(&project, "", "fail run");
    drop(project);
    assert_contains(&run_script(&repro, &[]).expect(7).stdout, "it's $HOME");
    let mut search = Command::new("grep");
    Output::of(search.args(["-r", "a-secret"]).arg(repro.path(FOLDER))).expect(1);
}

#[test]
fn without_inputs_the_commands_run_in_the_users_folder() {
    let project = Project::with_matrix(&format!(r#"{OWN}run = ["sh", "-c", "exit $(cat code)"]"#));
    project.write("code", "5");
    run_script(&reproduce(&project, "", "fail run"), &[]).expect(5);
}

#[test]
fn bad_input_overwrites_nothing() {
    let project = Project::new();
    project.run("--rocm 6.3 --llvm 19 --target gfx900 --kernel saxpy");
    project.write("taken/run.sh", "mine");
    let repro = |id, out| {
        project.rocmatrix(&format!("repro reports/latest {id} --out {out}")).expect(2).stderr
    };
    assert_contains(&repro("rocm-6.3_llvm-19_gfx900_saxpy", "taken"), "no empty folder");
    assert_contains(
        &repro("rocm-6.3_llvm-19_gfx900", "new"),
        "nearest is rocm-6.3_llvm-19_gfx900_saxpy",
    );
    assert_eq!(project.read("taken/run.sh"), "mine");
    assert!(!project.path("new").exists());
}

#[test]
fn a_reproducer_without_inputs_outlives_its_project_and_keeps_the_runs_deadline() {
    let (project, elsewhere) =
        (Project::with_script("rocm", "echo began; sleep 900"), Project::new());
    let id = project.run_one("--timeout 1")["id"].as_str().unwrap().to_owned();
    let repro = format!("repro reports/latest {id} --out {}", elsewhere.path("repro").display());
    assert_contains(&project.rocmatrix(&repro).expect(0).stderr, "lists no `inputs`");
    drop(project);
    let repeated = Output::of(&mut Command::new(elsewhere.path("repro/run.sh"))).expect(124);
    assert_contains(&repeated.stdout, "began");
}

#[test]
fn a_source_whose_libraries_were_added_for_it_is_built_as_in_the_last_try() {
    let opencl = "__kernel void k(__global uint *x) { x[get_global_id(0)] = 1; }";
    let hip = "extern \"C\" __global__ void k(unsigned *x) { x[threadIdx.x] = 1; }";
    for (file, source, compiler) in [
        ("k.cl", opencl, "llvm"),
        ("k.cl", opencl, "comgr"),
        ("k.hip", hip, "llvm"),
        ("k.hip", hip, "comgr"),
    ] {
        let project = Project::with_matrix(&format!(
            "[kernel.k]\nsource = '{file}'\ncompiler = '{compiler}'\ngrid = 2\nworkgroup = 2\n\
             args = [{{ buffer = 'u32', expect = [1, 1] }}]"
        ));
        let copy = reproduce(
            project.write(file, source),
            "--rocm 6.3 --llvm 19 --target gfx900",
            "pass shutdown",
        );
        run_script(&copy, &[]).expect(0);
    }
}

#[test]
fn headers_that_flags_name_are_copied() {
    let project =
        Project::with_matrix(&format!("{OWN}source = 'k.cl'\nflags = '-Iinc -include first.h'"));
    project.write("k.cl", "#include <k.h>\n__kernel void k(NONE) {}");
    project.write("first.h", "#define NOTHING void").write("inc/k.h", "#define NONE NOTHING");
    let repro = reproduce(&project, "", "partial symbol");
    drop(project);
    run_script(&repro, &[]).expect(0);
}

#[test]
fn a_word_of_several_lines_is_kept_as_it_is() {
    let project = Project::with_matrix(&format!(
        r#"{OWN}compile = ["sh", "-c", "echo 'a\nb'; exit 9", "{{{{ output }}}}"]"#
    ));
    let repro = reproduce(&project, "", "fail compile");
    let mut script = Command::new(format!("{FOLDER}/run.sh"));
    script.current_dir(repro.path("")).env("TMPDIR", repro.path("")).env("CDPATH", ".");
    assert_eq!(Output::of(&mut script).expect(9).stdout, "a\nb\n");
}

#[test]
fn a_redacted_report_still_leads_to_its_matrix() {
    let project = Project::with_script("rocm", "true");
    let run = json!({ "matrix_flags": ["--matrix", "~/matrix.toml"] });
    let cell = json!({ "rocm": "6.3", "target": "gfx900", "kernel": "script", "outcome": "pass" });
    project.write("report.json", json!({ "format": 1, "run": run, "cells": [cell] }).to_string());
    let store = project.rocmatrix("cache --format json").expect(0).json()["path"].clone();
    let mut repro = project.command("repro report.json rocm-6.3_gfx900_script --out repro");
    repro.env("HOME", project.path("")).env("ROCMATRIX_HOME", store.as_str().unwrap());
    Output::of(&mut repro).expect(0);
}
