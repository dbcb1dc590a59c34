//! Which cells `[[exclude]]`, `[[include]]` and `[[expect]]` are about.

use serde_json::Value;

use super::{assert_refused, cells, values};
use crate::support::{Project, assert_contains};

/// Ten lines.
const MATRIX: &str = r#"[matrix]
rocm = ["6.1", "6.3", "6.3.3@debian", "6.30"]
llvm = ["12", "19", "trunk"]
target = ["gfx900", "gfx90a", "gfx90a:xnack+"]
kernel = ["saxpy"]
[llvm.trunk]
path = "build"
[profile.old]
rocm = "2.7"
llvm = "9"
"#;

fn project(rules: &str) -> Project {
    Project::with_matrix(&format!("{MATRIX}{rules}"))
}

fn excluded(rule: &str) -> Vec<Value> {
    let mut cells = cells(&project(&format!("[[exclude]]\n{rule}")), "");
    assert_eq!(cells.len(), 36);
    cells.retain(|cell| !cell["excluded"].is_null());
    cells
}

#[test]
fn a_version_covers_its_patch_releases_from_any_packager() {
    assert_eq!(values(&excluded("rocm = 6.3"), "rocm"), ["6.3", "6.3.3@debian"]);
    assert_eq!(values(&excluded("rocm = '6.3@debian'"), "rocm"), ["6.3.3@debian"]);
    assert_eq!(values(&excluded("device_libs = '>6.3'"), "rocm"), ["6.30"]);
}

#[test]
fn a_name_matches_only_itself() {
    assert_eq!(values(&excluded("llvm = '>=13'"), "llvm"), ["19"]);
    assert_eq!(values(&excluded("llvm = ['trunk', '9..12']"), "llvm"), ["12", "trunk"]);
}

#[test]
fn a_chip_covers_itself_with_any_features() {
    assert_eq!(values(&excluded("gpu = 'gfx90a'"), "target"), ["gfx90a", "gfx90a:xnack+"]);
    assert_eq!(values(&excluded("target = 'gfx90a:xnack+'"), "target"), ["gfx90a:xnack+"]);
}

#[test]
fn an_exclusion_needs_all_of_its_keys_and_gives_its_reason() {
    let rule = "llvm = '<13'\ntarget = 'gfx900'\nrocm = 6.1";
    assert_eq!(values(&excluded(rule), "id"), ["rocm-6.1_llvm-12_gfx900_saxpy"]);
    assert_eq!(values(&excluded(rule), "excluded"), ["excluded by matrix.toml:11"]);
    let plan =
        project(&format!("[[exclude]]\n{rule}\nreason = 'too old'")).rocmatrix("plan").expect(0);
    assert_contains(&plan.stdout, "rocm-6.1_llvm-12_gfx900_saxpy  (excluded: too old)");
    assert_contains(&plan.stdout, "36 cells, 1 excluded");
}

#[test]
fn an_include_adds_one_cell_even_against_an_exclusion() {
    let project = project(
        "[[exclude]]\nllvm = 12\n\
         [[include]]\nrocm = 6.1\nllvm = 12\ntarget = 'gfx900'\n\
         [[include]]\nrocm = 6.3\nllvm = 22\nlld = 15\ntarget = 'gfx900'",
    );
    let all = cells(&project, "");
    assert_eq!(all.len(), 37);
    assert_eq!(all[0]["excluded"], Value::Null);
    assert_eq!(all[36]["id"], "rocm-6.3_llvm-22_lld-15_gfx900_saxpy");
    assert_eq!(values(&cells(&project, "--llvm 19"), "llvm"), ["19"]);
}

#[test]
fn a_rule_that_matches_nothing_is_refused() {
    assert_refused(&project("[[exclude]]\ntarget = 'gfx908'"), 12, "did you mean `gfx900`?");
    assert_refused(&project("[[exclude]]\nreason = 'all'"), 11, "every cell");
    assert_refused(&project("[[expect]]\nllvm = '>19'\noutcome = 'pass'"), 12, "12, 19, trunk, 9");
    let apart = "[[expect]]\nrocm = 2.7\nllvm = 19\noutcome = 'pass'";
    assert_refused(&project(apart), 11, "no cell has them all");
}

#[test]
fn an_idle_bound_in_an_exclusion_is_only_a_warning() {
    let stderr = project("[[exclude]]\nllvm = '<9'").rocmatrix("plan").expect(0).stderr;
    assert_contains(&stderr, "warning: this rule matches no cell");
    assert_contains(&stderr, "matrix.toml:12:");
}

#[test]
fn narrowing_a_run_makes_no_rule_a_mistake() {
    let project = project("[[exclude]]\nllvm = 12\n[[expect]]\nrocm = 2.7\noutcome = 'pass'");
    for flags in ["", "--profile old", "--llvm 22 --rocm 6.0"] {
        assert_eq!(project.rocmatrix(&format!("plan {flags}")).expect(0).stderr, "");
    }
}

#[test]
fn an_expectation_is_checked_for_slips() {
    assert_refused(&project("[[expect]]\nllvm = 19"), 11, "`outcome = \"pass\"`");
    assert_refused(&project("[[expect]]\noutcome = 'pas'"), 12, "did you mean `pass`?");
    assert_refused(&project("[[expect]]\noutcome = 'fail'\nstage = 'lod'"), 13, "`load`");
    let cause = "[[expect]]\noutcome = 'fail'\ncause = 'lld_too_old'";
    assert_refused(&project(cause), 13, "did you mean `lld-too-old`?");
}
