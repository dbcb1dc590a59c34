//! The guide's examples, and what `init` writes.

use itertools::Itertools;

use crate::support::{Project, assert_contains, assert_verdict, verdict};

fn verdicts(example: &str) -> Vec<String> {
    Project::copy_of(&format!("examples/{example}")).run("").iter().map(verdict).collect()
}

#[test]
fn a_prebuilt_object() {
    assert_eq!(verdicts("prebuilt"), ["pass shutdown", "fail load 0x100d"].repeat(2));
}

#[test]
#[ignore = "needs python3"]
fn a_python_test_program() {
    assert_eq!(verdicts("python"), ["pass run", "fail run", "pass run", "pass run"]);
}

/// Two kernels fill, a graph of two runs three times, and one prints.
#[test]
#[ignore = "needs a Debian mirror and g++"]
fn a_hip_program() {
    let cells = Project::copy_of("examples/hip").run("");
    assert_eq!(cells.len(), 2);
    for cell in cells {
        assert_verdict(&cell, "pass run");
        assert_eq!(cell["dispatches"], 9);
        assert_eq!(cell["object"]["target"], cell["target"]);
        assert_contains(&cell["stages"].to_string(), "the GPU's total is 55200");
    }
}

#[test]
fn a_compiler_built_against_each_llvm() {
    let by_pair = verdicts("compiler").into_iter().dedup_with_count().collect_vec();
    let expected = [(2, "pass shutdown"), (2, "fail load 0x1010"), (4, "pass shutdown")];
    assert_eq!(by_pair, expected.map(|(count, verdict)| (count, verdict.to_owned())));
}

#[test]
#[ignore = "needs pip, and downloads two versions of Triton"]
fn three_kernels_with_two_versions_of_triton_on_three_chips() {
    let project = Project::copy_of("examples/triton");
    // Without the cache, the two installations do not stay in the store.
    let cells = project.run("--strict --no-cache");
    assert_eq!(cells.iter().map(verdict).collect_vec(), ["pass shutdown"; 18]);
    let objects = cells.iter().map(|cell| cell["object"]["sha256"].as_str().unwrap());
    assert_eq!(objects.unique().count(), 18);
}

#[test]
fn the_starter_passes() {
    let project = Project::new();
    project.rocmatrix("init").expect(0);
    assert_eq!(project.run("--strict").len(), 4);
}
