//! How a finding reaches the user: in the results, each summary and `exec`.

use std::fs;

use serde_json::json;

use super::rendered;
use crate::support::{Project, assert_contains, assert_verdict};

const MATRIX: &str = "
[matrix]
rocm = '6.3'
llvm = '19'
target = 'gfx900'
[kernel.swap]
source = 'swap.cl'
flags = ['-g']
grid = [128]
workgroup = [128]
args = [{ buffer = 'u32', len = 128, expect = 'i' }, { buffer = 'u32', len = 128 }]";

/// The two waves exchange values through LDS. The answer is right whatever they read.
const SWAP: &str = "kernel void swap(global uint *answer, global uint *unchecked) {
    volatile local uint shared[128];
    uint i = __builtin_amdgcn_workitem_id_x();
    shared[i] = i + 1;
    BETWEEN
    unchecked[i] = shared[i ^ 64];
    answer[i] = i;
}";

fn swap(between: &str) -> Project {
    let project = Project::with_matrix(MATRIX);
    project.write("swap.cl", SWAP.replace("BETWEEN", between));
    project
}

pub fn after_a_race() -> Project {
    let project = swap("");
    project.run("");
    project
}

#[test]
fn a_failed_check_names_both_instructions_and_their_lines_in_each_format() {
    let project = swap("");
    let terminal = project.rocmatrix("run --device virtual").expect(0).stdout;
    let cell = &project.cells()[0];
    assert_verdict(cell, "fail dispatch");
    assert_eq!(cell["cause"]["id"], "data-race");
    let finding = &cell["findings"][0];
    assert_eq!([&finding["check"], &finding["kernel"]], ["data-race", "swap"]);
    assert!(finding["offset"].as_u64().unwrap() > 0 && finding["lane"].is_u64(), "{finding}");

    for text in [terminal, rendered(&project, "reports/latest --format markdown")] {
        for part in ["swap+0x", "ds_write_b32 v", "swap.cl:4", "ds_read_b32 v", "swap.cl:6"] {
            assert_contains(&text.replace('\\', ""), part);
        }
    }
}

#[test]
fn only_the_chosen_checks_are_made_and_a_cell_is_repeated_with_them() {
    let project = swap("");
    assert_verdict(&project.run_one("--checks data-race"), "fail dispatch");
    for checks in ["none", "missing-wait,out-of-bounds"] {
        let cell = project.run_one(&format!("--checks {checks}"));
        assert_verdict(&cell, "pass shutdown");
        assert_eq!(cell["findings"], json!([]));
        assert_eq!(project.results()["run"]["matrix_flags"], json!(["--checks", checks]));
    }
    assert_contains(&project.rocmatrix("run --checks races").expect(2).stderr, "data-race");
}

#[test]
fn a_pass_with_fewer_checks_is_not_resumed_as_one_with_all() {
    let project = swap("");
    project.run("--checks none");
    let refusal = project.rocmatrix("run --device virtual --resume").expect(2);
    assert_contains(&refusal.stderr, "different plan");
}

#[test]
fn a_gpu_fault_names_its_instruction_and_line() {
    let cell = swap("*(volatile global uint *)0x1234000 = 1;").run_one("--checks none");
    let finding = &cell["findings"][0];
    assert_eq!(finding["check"], "memory-fault");
    assert_contains(finding["instruction"].as_str().unwrap(), "global_store_dword v");
    assert_contains(finding["source"].as_str().unwrap(), "swap.cl:5");
}

#[test]
fn a_pass_shows_the_defects_of_its_object() {
    let project = swap("answer[i] = i; return;");
    let built = project.run_one("");
    let file = project.path("reports/latest").join(built["object"]["file"].as_str().unwrap());
    let metadata_target = regex::bytes::Regex::new("amdhsa--gfx900").unwrap();
    let object = fs::read(file).unwrap();
    project.write("swap.hsaco", metadata_target.replace_all(&object, b"amdhsa--gfx906"));
    let prebuilt = MATRIX.replace("source = 'swap.cl'\nflags = ['-g']", "object = 'swap.hsaco'");
    project.write("matrix.toml", prebuilt);

    let terminal = project.rocmatrix("run --device virtual").expect(0).stdout;
    assert_verdict(&project.cells()[0], "pass shutdown");
    assert_contains(&terminal, "but its metadata says gfx906");
    assert_contains(&terminal, "1 cell passed with a warning");
}
