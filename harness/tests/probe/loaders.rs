//! The three loaders, offload bundles, and the ways to find a kernel.

use std::fs;

use serde_json::json;

use super::{MATRIX, assert_all, project};
use crate::support::{Project, assert_contains, assert_verdict};

const ANSWER: &str = "__kernel void answer(__global int *out) { *out = 42; }";
const LAUNCH: &str = r#"
grid = [1]
workgroup = [1]
args = [{ buffer = "i32", expect = [42] }]"#;

#[test]
fn the_legacy_loader_agrees_with_the_current_one() {
    let cells =
        project("k.cl", ANSWER, LAUNCH).run("--rocm 6.1 --code-object 5,6 --loader hsa-legacy");
    assert_verdict(&cells[0], "pass shutdown");
    assert_verdict(&cells[1], "fail load 0x1010");
    assert_eq!(cells[1]["hsa_status"]["call"], "hsa_executable_load_code_object");
}

#[test]
fn without_an_entry_every_kernel_is_looked_up_in_all_three_ways() {
    let source = format!("{ANSWER}\n__kernel void other() {{}}");
    let cell = project("k.cl", &source, "").run_one("");
    assert_verdict(&cell, "partial symbol");
    let found = |kernel| json!({ "kernel": kernel, "name": false, "name_kd": true, "iteration": format!("{kernel}.kd") });
    assert_eq!(cell["runtime"]["symbols"], json!([found("answer"), found("other")]));
}

#[test]
fn a_wrong_entry_gets_the_runtimes_status_and_the_names_that_exist() {
    let cell = project("k.cl", ANSWER, &format!("entry = \"anwser\"{LAUNCH}")).run_one("");
    assert_verdict(&cell, "fail symbol 0x1013");
    assert_contains(cell["message"].as_str().unwrap(), "no kernel `anwser`, only answer");
}

/// The layout that `clang-offload-bundler` writes.
fn bundle(entries: &[(String, Vec<u8>)]) -> Vec<u8> {
    const ALIGN: usize = 4096;
    let mut header = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &entries.len().to_le_bytes()].concat();
    let mut content = Vec::new();
    for (id, bytes) in entries {
        header.extend(
            [ALIGN + content.len(), bytes.len(), id.len()].map(usize::to_le_bytes).concat(),
        );
        header.extend(id.bytes());
        content.extend(bytes);
        content.resize(content.len().next_multiple_of(ALIGN), 0);
    }
    header.resize(ALIGN, 0);
    [header, content].concat()
}

#[test]
fn a_bundle_runs_on_each_gpu_that_it_has_an_entry_for() {
    let built = project("k.cl", ANSWER, LAUNCH);
    let entry = |cell: serde_json::Value| {
        let id = format!("hipv4-amdgcn-amd-amdhsa--{}", cell["target"].as_str().unwrap());
        let object = built.path("reports/latest").join(cell["object"]["file"].as_str().unwrap());
        (id, fs::read(object).unwrap())
    };
    let entries: Vec<_> = built.run("--target gfx900,gfx90a").into_iter().map(entry).collect();
    let project =
        Project::with_matrix(&format!("{MATRIX}[kernel.own]\nobject = \"k.hipfb\"{LAUNCH}"));
    project.write("k.hipfb", bundle(&entries));

    assert_all(&project.run("--loader hsa,hip"), 2, "pass shutdown");
    let cells = project.run("--target gfx1151 --loader hsa,hip");
    assert_all(&cells, 2, "fail load");
    assert_contains(cells[0]["message"].as_str().unwrap(), "no entry for gfx1151");
    assert_eq!(cells[1]["hip_status"]["name"], "hipErrorNoBinaryForGpu");
}
