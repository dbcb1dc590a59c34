//! The main job: real releases, through every stage, on the virtual GPU.

mod by_test;
mod cache;
mod credentials;
mod damage;
mod gates;
mod limits;
mod machine_faults;
mod sources;

use crate::support::{Project, assert_contains, assert_verdict, repository, verdict};

/// One quick cell that passes.
pub const PASSING: &str = "--rocm 6.3 --llvm 19 --target gfx90a";

/// What the real tools did when they were run without rocmatrix.
fn measured(rocm: &str, llvm: &str, target: &str, kernel: &str) -> &'static str {
    match (rocm, llvm, target, kernel) {
        ("6.0", _, "gfx1151", "math") | ("6.3", "17", _, "math") => "fail bitcode",
        ("6.0" | "6.1", "22", _, "math") => "fail link",
        ("6.0", _, "gfx1151", _) => "fail init",
        ("6.0" | "6.1", "22", _, _) => "fail load 0x1010",
        _ => "pass shutdown",
    }
}

#[test]
fn the_default_matrix_agrees_with_the_bare_tools() {
    // `releases::debian` has the cells of ROCm 7.2, which need another server.
    const FROM_CONDA: &str = "--rocm 6.0,6.1,6.3";
    let project = Project::new();
    let output = project.rocmatrix(&format!("run --device virtual {FROM_CONDA}")).expect(0);
    let cells = project.cells();
    assert_eq!(cells.len(), 54);
    for cell in &cells {
        let [rocm, llvm, target, kernel] =
            ["rocm", "llvm", "target", "kernel"].map(|axis| cell[axis].as_str().unwrap());
        assert_verdict(cell, measured(rocm, llvm, target, kernel));
        let reached_gpu = !matches!(cell["stage"].as_str(), Some("bitcode" | "link"));
        assert_eq!(cell["device"], if reached_gpu { "virtual" } else { "none" });
    }
    assert_contains(&output.stdout, "0x1010");
    assert_contains(&output.stderr, "[54/54]");
    assert_contains(&project.read("reports/latest/index.html"), "0x1010");

    let verdicts: Vec<_> = cells.iter().map(verdict).collect();
    let offline = project.run(&format!("{FROM_CONDA} --offline"));
    assert_eq!(offline.iter().map(verdict).collect::<Vec<_>>(), verdicts);
}

#[test]
fn a_cell_records_what_it_really_used() {
    let project = Project::new();
    let cell = project.run_one("--rocm 6.1 --llvm 22 --target gfx900 --kernel saxpy");
    assert_eq!(cell["hsa_status"]["name"], "HSA_STATUS_ERROR_INVALID_CODE_OBJECT");
    assert_eq!(cell["hsa_status"]["call"], "hsa_executable_load_agent_code_object");
    assert_eq!(cell["engine"], "host");
    assert_eq!(cell["versions"]["rocm"]["packager"], "conda");
    assert!(cell["versions"]["rocm"]["version"].as_str().unwrap().starts_with("6.1."));
    assert_contains(cell["runtime"]["file"].as_str().unwrap(), "libhsa-runtime64.so.1.13");
    assert_eq!(cell["object"]["code_object_version"], 6);
    let in_out = |file: &str| project.path("reports/latest").join(file);
    assert!(in_out(cell["object"]["file"].as_str().unwrap()).is_file());
    let log =
        project.read(&format!("reports/latest/cells/{}/log.txt", cell["id"].as_str().unwrap()));
    assert_contains(&log, "== load: 0x1010");
}

/// The shipped saxpy, with its source edited.
fn saxpy_with(from: &str, to: &str) -> Project {
    let shipped = |file: &str| std::fs::read_to_string(repository("kernels").join(file)).unwrap();
    let source = shipped("saxpy/saxpy.cl");
    assert_contains(&source, from);
    let include = format!("{:?}", repository("kernels"));
    let manifest = shipped("saxpy/kernel.toml").replace("\"..\"", &include);
    let project = Project::with_matrix(&format!("[kernel.edited]\n{manifest}"));
    project.write("saxpy.cl", source.replace(from, to));
    project
}

#[test]
fn a_saxpy_with_one_operator_changed_fails_at_verify() {
    let cell = saxpy_with("] + y[", "] - y[").run_one(&format!("{PASSING} --kernel edited"));
    assert_verdict(&cell, "fail verify");
    assert_contains(cell["message"].as_str().unwrap(), "of 1024 elements differ");
}

#[test]
fn a_store_through_a_wild_pointer_gives_the_runtimes_own_fault() {
    let project = saxpy_with("y[i] = ", "((__global float *)0x1000)[i] = ");
    let cell = project.run_one(&format!("{PASSING} --kernel edited"));
    assert_verdict(&cell, "fail dispatch");
    assert_contains(cell["message"].as_str().unwrap(), "Memory access fault by GPU node-1");
    assert_eq!(cell["crash"]["signal"], "SIGABRT");
}

#[test]
fn without_a_device_a_cell_is_built_and_partial() {
    let project = Project::new();
    project.rocmatrix(&format!("run {PASSING} --kernel math --device none")).expect(0);
    assert_verdict(&project.cells()[0], "partial link");
    assert_eq!(project.cells()[0]["device"], "none");
}

#[test]
fn an_inherited_override_cannot_falsify_a_verdict() {
    let project = Project::new();
    let flags =
        "--device virtual --rocm 6.3 --llvm 19 --target gfx1100 --gpu gfx1151 --kernel saxpy";
    let mut command = project.command(&format!("run {flags}"));
    assert!(command.env("HSA_OVERRIDE_GFX_VERSION", "11.0.0").output().unwrap().status.success());
    assert_verdict(&project.cells()[0], "fail load 0x100d");
    let cleared = &project.results()["run"]["hosts"]["local"]["cleared_env"];
    assert_eq!(cleared["HSA_OVERRIDE_GFX_VERSION"], "11.0.0");
}

#[test]
#[ignore = "needs libpci3 and libnuma1"]
fn rocm_2_7_runs_both_kernels() {
    let cells = Project::new().run("--rocm 2.7 --llvm 12 --target gfx900");
    assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["pass shutdown"; 2]);
}

#[test]
fn completions_and_manual_pages_know_the_flags() {
    let project = Project::new();
    assert_contains(&project.rocmatrix("completions bash").expect(0).stdout, "--try-fixes");
    assert_contains(&project.rocmatrix("man").expect(0).stdout, "rocmatrix\\-bisect");
    project.rocmatrix("man --out pages").expect(0);
    assert_contains(&project.read("pages/rocmatrix-run.1"), "try\\-fixes");
}

#[test]
fn a_command_finds_the_cells_clang_and_the_cells_lld_on_its_path() {
    let project = Project::with_matrix(
        "[kernel.k]\ncompile = ['sh', '-c', 'clang --version; ld.lld --version; exit 1']",
    );
    let cell = project.run_one(&format!("{PASSING} --lld 22 --kernel k"));
    let log = cell["stages"][0]["log"].as_str().unwrap();
    assert_contains(log, "clang version 19.");
    assert_contains(log, "LLD 22.");
}

#[test]
fn rocm_6_1_shuts_down_whatever_malloc_would_do_to_its_freed_mutex() {
    // A block filled with this byte reads as a plain mutex that is locked.
    let project = Project::with_matrix("[matrix]\nenv = { MALLOC_PERTURB_ = '128' }");
    let cell = project.run_one("--rocm 6.1 --llvm 19 --target gfx900 --kernel saxpy");
    assert_verdict(&cell, "pass shutdown");
}
