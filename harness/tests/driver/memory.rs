//! The kinds of memory and of launch that real programs ask the driver for.

use crate::support::{Project, assert_contains, assert_verdict};

const MATRIX: &str = r#"
[matrix]
rocm = "7.2"
llvm = "22"
target = "gfx942"
kernel = "memory"
axes.case = [
    "working", "pageable", "after-unmap", "after-free", "after-unregister", "device-heap", "lend",
    "large-cooperative",
]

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
    for case in ["pageable", "after-unmap", "after-free", "after-unregister"] {
        assert_eq!(find("gfx942", case)["cause"]["id"], "memory-fault", "{case}");
    }
    assert_verdict(find("gfx942", "device-heap"), "pass run");
    for (case, lacking) in [
        ("lend", "memory that is shared with another process"),
        ("large-cooperative", "more than 64 MiB of LDS and scratch"),
    ] {
        assert_eq!(find("gfx942", case)["outcome"], "partial", "{case}");
        assert_contains(find("gfx942", case)["message"].as_str().unwrap(), lacking);
    }
}
