//! Ordinary HIP programs, built by `program` and by a `compile` command.

use serde_json::Value;

use super::message;
use crate::support::{Project, assert_contains, assert_verdict};

const KERNEL: &str = r#"
#include <hip/hip_runtime.h>
#include "factor.h"
extern "C" __global__ void fill(int *out) { out[threadIdx.x] = FACTOR * threadIdx.x; }
void launch(int *out) { fill<<<1, 4>>>(out); }
"#;

const MAIN: &str = r#"
#include <hip/hip_runtime_api.h>
void launch(int *out);
int main() {
  int *out;
  if (hipMallocManaged((void **)&out, 16) != hipSuccess) return 1;
  launch(out);
  return hipDeviceSynchronize() != hipSuccess || out[3] != 6;
}
"#;

const LAUNCH: &str = r#"
grid = [4]
workgroup = [4]
args = [{ buffer = "i32", len = 4, expect = "2 * i" }]
"#;

fn project(rocm: &str, keys: &str) -> Project {
    let matrix =
        format!("[matrix]\nrocm = '{rocm}'\nllvm = '22'\ntarget = 'gfx1030'\n[kernel.own]");
    let project = Project::with_matrix(&format!("{matrix}\n{keys}"));
    project
        .write("kernel.hip", KERNEL)
        .write("main.cpp", MAIN)
        .write("factor.h", "#define FACTOR 2");
    project
}

fn was_built_earlier(cell: &Value) -> bool {
    cell["stages"][0]["cached"] == true
}

#[test]
#[ignore = "needs a Debian mirror and g++"]
fn a_program_of_several_files_is_built_again_only_when_a_header_changes() {
    let project = project("7.2", "program = ['kernel.hip', 'main.cpp']");
    assert_verdict(&project.run_one(""), "pass run");
    assert!(was_built_earlier(&project.run_one("")));
    project.write("factor.h", "#error the header was read");
    let cell = project.run_one("");
    assert_verdict(&cell, "fail compile");
    assert_contains(message(&cell), "the header was read");
}

#[test]
#[ignore = "needs a Debian mirror and g++"]
fn a_race_fails_a_program_that_exits_with_0_and_exec_prints_it() {
    let run = "run = ['sh', '-c', 'cp $0 app && ./app', '{{ object }}']";
    let project = project("7.2", &format!("program = ['kernel.hip', 'main.cpp']\n{run}"));
    // The program does not look at the element that the race decides.
    let race = "__shared__ volatile int last; last = threadIdx.x; \
                if (threadIdx.x == 0) *out = last; else if (threadIdx.x < 4) out[";
    project.write("kernel.hip", KERNEL.replace("out[", race).replace("1, 4", "1, 64"));
    let cell = project.run_one("");
    assert_verdict(&cell, "fail run");
    assert_eq!(cell["findings"][0]["kernel"], "fill");

    let exec = |flags| {
        let flags = format!("--rocm 7.2 --gpu gfx1030 --device virtual {flags}");
        project.rocmatrix(&format!("exec {flags} -- ./app")).expect(0).stderr
    };
    assert_contains(&exec(""), "virtual GPU: data-race: ");
    assert!(!exec("--checks none").contains("data-race"));
}

#[test]
#[ignore = "needs a Debian mirror and g++"]
fn a_script_may_call_hipcc_and_clang() {
    let keys = "compile = ['sh', '-e', 'build.sh', '{{ output }}']\nrun = ['{{ object }}']";
    let script = "hipcc -c main.cpp -o main.o
        clang++ -x hip --offload-arch=gfx1030 -c kernel.hip -o kernel.o
        hipcc main.o kernel.o -o \"$1\"";
    let cell = project("7.2", keys).write("build.sh", script).run_one("");
    assert_verdict(&cell, "pass run");
    assert_eq!(cell["dispatches"], 1);
}

#[test]
#[ignore = "needs a Debian mirror and g++"]
fn hipcc_makes_a_code_object() {
    let compile = "compile = ['hipcc', '--genco', 'kernel.hip', '-o', '{{ output }}']";
    assert_verdict(&project("7.2", &format!("{compile}{LAUNCH}")).run_one(""), "pass shutdown");
}

#[test]
fn a_command_that_needs_only_the_bundler_gets_it() {
    let compile = "compile = ['clang', '-x', 'hip', '--cuda-device-only', '-nogpulib', '-nogpuinc', \
                   '--offload-arch={{ processor }}', '-O2', 'bare.hip', '-o', '{{ output }}']";
    let bare = r#"extern "C" __attribute__((global)) void fill(int *out) {
        out[__builtin_amdgcn_workitem_id_x()] = 2 * __builtin_amdgcn_workitem_id_x();
    }"#;
    let cell = project("6.3", &format!("{compile}{LAUNCH}")).write("bare.hip", bare).run_one("");
    assert_verdict(&cell, "pass shutdown");
}

#[test]
fn a_release_without_headers_is_an_error_that_names_those_with_them() {
    for keys in
        ["program = 'kernel.hip'", "compile = ['hipcc', 'kernel.hip', '-o', '{{ output }}']"]
    {
        let project = project("6.3", keys);
        project.rocmatrix("run --device virtual").expect(3);
        let cell = &project.cells()[0];
        assert_eq!(cell["outcome"], "error");
        assert_contains(message(cell), "ROCm 6.3 came without HIP's headers");
        assert_contains(message(cell), "6.1@debian, 6.4, 7.2");
    }
}

#[test]
fn mistakes_in_a_program_are_named() {
    let cases = [
        ("program = []", "`program` names no file"),
        ("program = 'factor.h'", "headers need no listing"),
        ("program = 'main.cpp'\ngrid = [4]", "launches its own kernels"),
        ("program = 'main.cpp'\nlibraries = ['ocml']", "picks its device libraries"),
    ];
    for (keys, complaint) in cases {
        assert_contains(&project("7.2", keys).rocmatrix("plan").expect(2).stderr, complaint);
    }
}
