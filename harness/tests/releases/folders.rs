//! Releases that the user has in a folder, made here of the real ones in the store.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Project, assert_contains, assert_verdict};

const TOOLS: [&str; 5] = ["clang", "llvm-link", "opt", "llc", "ld.lld"];
const MATRIX: &str = r#"
[matrix]
rocm = ["site"]
llvm = ["trunk"]
target = ["gfx900"]
kernel = ["saxpy"]

[rocm.site]
path = "rocm"

[llvm.trunk]
path = "llvm-project"
"#;

/// The entry of the store whose path starts with `start`, and that has `file`. ROCm 6.3 and LLVM 19
/// and 22 are installed first.
pub fn installed(start: &str, file: &str) -> PathBuf {
    let project = Project::new();
    project.rocmatrix("fetch --rocm 6.3 --llvm 19,22").expect(0);
    let home = std::env::var_os("ROCMATRIX_HOME").map(PathBuf::from);
    let store = home.unwrap_or_else(|| dirs::cache_dir().unwrap().join("rocmatrix"));
    let (area, release) = start.split_once('/').unwrap();
    let prefixes = fs::read_dir(store.join(area)).unwrap().map(|entry| entry.unwrap());
    let of_release =
        prefixes.filter(|entry| entry.file_name().to_str().unwrap().starts_with(release));
    of_release.map(|entry| entry.path()).find(|prefix| prefix.join(file).exists()).unwrap()
}

/// A build tree of LLVM, and a folder with a runtime and nothing else.
fn project() -> Project {
    let project = Project::with_matrix(MATRIX);
    let llvm = installed("releases/llvm-19-", "bin/llc");
    for tool in TOOLS {
        link(&project, &format!("llvm-project/build/bin/{tool}"), llvm.join("bin").join(tool));
    }
    link_library(&project, "libhsa-runtime64.so.1");
    project
}

fn link_library(project: &Project, name: &str) {
    let prefix = installed("releases/rocm-6.3-", "lib/libamd_comgr.so");
    link(project, &format!("rocm/lib/{name}"), prefix.join("lib").join(name));
}

fn link(project: &Project, name: &str, target: PathBuf) {
    fs::create_dir_all(project.path(name).parent().unwrap()).unwrap();
    symlink(target, project.path(name)).unwrap();
}

fn error_of(project: &Project, args: &str) -> String {
    project.rocmatrix(&format!("run --device virtual {args}")).expect(3);
    let cell: Value = project.cells().remove(0);
    assert_eq!(cell["outcome"], "error", "{cell:#}");
    cell["message"].as_str().unwrap().to_owned()
}

#[test]
fn a_build_tree_and_a_runtime_alone_are_releases() {
    let project = project();
    project.write("rocm/.info/version", "6.3.3-74\n");
    assert_verdict(&project.run_one(""), "pass shutdown");
    let versions = project.rocmatrix("fetch").expect(0).stdout;
    assert_contains(&versions, "ROCm site: 6.3.3 (path)\nLLVM trunk: 19.");
    assert!(!project.path("matrix.lock").exists());
}

#[test]
fn device_libraries_come_from_the_releases_own_comgr_or_not_at_all() {
    let project = project();
    assert_contains(&error_of(&project, "--kernel math"), "has no device libraries");
    link_library(&project, "libamd_comgr.so");
    assert_verdict(&project.run_one("--kernel math"), "pass shutdown");
}

#[test]
fn a_missing_tool_is_not_taken_from_the_machine() {
    let project = project();
    fs::create_dir(project.path("elsewhere")).unwrap();
    for tool in ["llc", "clang"] {
        let bin = project.path("llvm-project/build/bin");
        fs::rename(bin.join(tool), project.path("elsewhere").join(tool)).unwrap();
    }
    // Only a kernel in IR gets as far as llc without clang.
    project.write("matrix.toml", format!("{MATRIX}[kernel.ir]\nsource = 'k.ll'"));
    project.write("k.ll", "define amdgpu_kernel void @k() { ret void }");
    let path = format!("{}:/usr/bin:/bin", project.path("elsewhere").display());
    project.command("run --device virtual --kernel ir").env("PATH", path).output().unwrap();
    let cell = project.cells().remove(0);
    assert_eq!(cell["outcome"], "error");
    assert_contains(cell["message"].as_str().unwrap(), "has no llc");
}

#[test]
fn a_folder_that_is_absent_or_empty_is_named() {
    let project = Project::with_matrix(MATRIX);
    project.write("rocm/README", "");
    let stderr = project.rocmatrix("fetch").expect(3).stderr;
    assert_contains(&stderr, "rocm holds neither libhsa-runtime64.so nor device libraries");
    assert_contains(&stderr, "llvm-project does not exist");
}

#[test]
fn a_wrapper_script_that_now_leads_to_another_llvm_is_noticed() {
    let project = project();
    for tool in TOOLS {
        let wrapper = format!("llvm-project/build/bin/{tool}");
        fs::remove_file(project.path(&wrapper)).unwrap();
        let real = project.path("current/bin").join(tool);
        project.write_program(&wrapper, format!("#!/bin/sh\nexec {} \"$@\"", real.display()));
    }
    for (llvm, version) in [("19", 5), ("22", 6)] {
        let _ = fs::remove_file(project.path("current"));
        link(&project, "current", installed(&format!("releases/llvm-{llvm}-"), "bin/llc"));
        assert_eq!(project.run_one("")["object"]["code_object_version"], version);
    }
}
