//! The `gpu` axis decides which chip the runtime finds, and with which settings.

use serde_json::Value;

use crate::support::{Project, assert_contains, assert_verdict, verdict};

const SAXPY: &str = "--rocm 6.3 --llvm 19 --kernel saxpy";

fn isa(cell: &Value) -> &str {
    let agents = cell["runtime"]["agents"].as_array().unwrap();
    let chosen = agents.iter().find(|agent| agent["chosen"] == true).unwrap();
    chosen["isas"][0].as_str().unwrap().trim_start_matches("amdgcn-amd-amdhsa--")
}

#[test]
fn features_come_from_the_gpu_and_the_runtime_enforces_them() {
    let gpus = "gfx90a,gfx90a:sramecc+,gfx90a:xnack+,gfx90a:sramecc+:xnack+";
    let cells =
        Project::new().run(&format!("{SAXPY} --target gfx90a:sramecc+:xnack+ --gpu {gpus}"));
    let mut seen: Vec<_> =
        cells.iter().map(|cell| format!("{} {}", isa(cell), verdict(cell))).collect();
    seen.sort();
    assert_eq!(
        seen,
        [
            "gfx90a:sramecc+:xnack+ pass shutdown",
            "gfx90a:sramecc+:xnack- fail load 0x100d",
            "gfx90a:sramecc-:xnack+ fail load 0x100d",
            "gfx90a:sramecc-:xnack- fail load 0x100d",
        ]
    );
}

#[test]
fn hsa_xnack_switches_only_the_chips_that_can() {
    let project = Project::with_matrix(
        r#"
        [matrix]
        rocm = ["6.3"]
        llvm = ["19"]
        target = ["gfx900", "gfx90a"]
        kernel = ["saxpy"]
        env = { HSA_XNACK = "1" }
        "#,
    );
    let cells = project.run("");
    assert_eq!(
        cells.iter().map(isa).collect::<Vec<_>>(),
        ["gfx900:xnack-", "gfx90a:sramecc-:xnack+"]
    );
}

#[test]
fn near_relatives_are_known_by_their_own_names() {
    let targets = "gfx802,gfx902,gfx90c,gfx940,gfx1012,gfx1035,gfx1103,gfx1200";
    let cells = Project::new().run(&format!("{SAXPY} --target {targets}"));
    assert_eq!(cells.len(), 8);
    for cell in cells {
        assert_verdict(&cell, "pass shutdown");
        assert_eq!(isa(&cell).split(':').next(), cell["target"].as_str());
    }
}

#[test]
fn a_chip_that_cannot_be_played_is_partial() {
    let cell = Project::new().run_one(&format!("{SAXPY} --target gfx701"));
    assert_verdict(&cell, "partial link");
    assert_eq!(cell["device"], "none");
    assert_contains(cell["message"].as_str().unwrap(), "cannot play gfx701");
}
