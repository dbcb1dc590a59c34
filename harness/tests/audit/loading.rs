//! `audit --rocm`, with the real runtime.

use itertools::Itertools;
use serde_json::Value;

use super::{library, zip};
use crate::support::{Project, assert_contains, verdict};

const FLAGS: &str = "--rocm 6.3 --device virtual";

fn with_two_releases() -> Project {
    let project = Project::new();
    project.write("old.whl", zip(&[("libk-0123abcd.so.1", &library(&["gfx90a", "gfx1030"]))]));
    project.write("new.whl", zip(&[("libk-4567cdef.so.2", &library(&["gfx90a"]))]));
    project
}

pub fn after_an_audit() -> Project {
    let project = with_two_releases();
    let flags = format!("{FLAGS} --gpu gfx90a,gfx1030,gfx1031 --out reports/latest");
    project.rocmatrix(&format!("audit old.whl {flags}")).expect(1);
    project
}

#[test]
fn the_runtime_decides_and_the_result_is_an_ordinary_table() {
    let project = after_an_audit();
    let cells = project.cells();
    let verdicts = cells.iter().map(|cell: &Value| (cell["id"].as_str().unwrap(), verdict(cell)));
    let expected = [
        ("rocm-6.3_gfx90a_libk", "partial load"),
        ("rocm-6.3_gfx1030_libk", "partial load"),
        ("rocm-6.3_gfx1031_libk", "fail load 0x100d"),
    ];
    assert_eq!(verdicts.collect_vec(), expected.map(|(id, it)| (id, it.to_owned())));
    assert_eq!(cells[2]["cause"]["id"], "library-lacks-gpu");
    let markdown = project.rocmatrix("report reports/latest --format markdown").expect(0).stdout;
    assert_contains(&markdown, "| gfx1031 | RX 6700 XT | missing |");
}

#[test]
fn a_gpu_that_a_release_drops_fails_the_diff() {
    let project = with_two_releases();
    for (gpus, code, change) in [("", 0, "Lost"), ("--gpu gfx90a,gfx1030", 1, "Regressions")] {
        project.rocmatrix(&format!("audit old.whl {FLAGS} {gpus} --out old")).expect(0);
        project.rocmatrix(&format!("audit new.whl {FLAGS} {gpus} --out new")).expect(code);
        let changes = project.rocmatrix("diff old new").expect(1).stdout;
        assert_contains(&changes, change);
        assert_contains(&changes, "rocm-6.3_gfx1030_libk");
        project.rocmatrix("diff new old").expect(0);
    }
}

#[test]
fn code_that_is_there_but_does_not_load_fails_the_gate() {
    let project = Project::new();
    project.write("libk.so", library(&["gfx11-generic"]));
    project.rocmatrix("audit libk.so --gpu gfx1100").expect(0);
    let refusal = project.rocmatrix("audit libk.so --gpu gfx1100 --rocm 6.1 --device virtual");
    assert_contains(&refusal.expect(1).stderr, "the code did not load in 1 cell");
}
