//! The kinds of memory and of launch that real programs ask the driver for.

use crate::support::{Project, assert_contains, assert_verdict};

const MATRIX: &str = r#"
[matrix]
rocm = "7.2"
llvm = "22"
target = "gfx942"
kernel = "memory"
axes = { case = ["working", "pageable", "after-unmap", "after-free", "lend"] }

[[include]]
gpu = "gfx942:xnack+"
case = "pageable"

[kernel.memory]
program = "memory.hip"
flags = ["-lhsa-runtime64"]
run = ["{{ object }}", "{{ case }}"]
"#;

#[test]
#[ignore = "needs a Debian mirror and g++"]
fn a_program_reaches_the_memory_that_it_may_and_hears_what_is_lacking() {
    let project = Project::copy_of("examples/hip");
    project.write("matrix.toml", MATRIX).write("memory.hip", include_str!("memory.hip"));
    let cells = project.run("");
    let find = |gpu: &str, case: &str| {
        cells.iter().find(|cell| cell["gpu"] == gpu && cell["axes"]["case"] == case).unwrap()
    };
    assert_verdict(find("gfx942", "working"), "pass run");
    assert_verdict(find("gfx942:xnack+", "pageable"), "pass run");
    for case in ["pageable", "after-unmap", "after-free"] {
        assert_eq!(find("gfx942", case)["cause"]["id"], "memory-fault", "{case}");
    }
    let lent = find("gfx942", "lend");
    assert_eq!(lent["outcome"], "partial");
    assert_contains(
        lent["message"].as_str().unwrap(),
        "memory that is shared with another process",
    );
}
