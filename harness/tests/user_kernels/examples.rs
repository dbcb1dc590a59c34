//! The guide's examples, and what `init` writes.

use itertools::Itertools;

use crate::support::{Project, verdict};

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

#[test]
fn a_compiler_built_against_each_llvm() {
    let by_pair = verdicts("compiler").into_iter().dedup_with_count().collect_vec();
    let expected = [(2, "pass shutdown"), (2, "fail load 0x1010"), (4, "pass shutdown")];
    assert_eq!(by_pair, expected.map(|(count, verdict)| (count, verdict.to_owned())));
}

#[test]
fn the_starter_passes() {
    let project = Project::new();
    project.rocmatrix("init").expect(0);
    assert_eq!(project.run("--strict").len(), 4);
}
