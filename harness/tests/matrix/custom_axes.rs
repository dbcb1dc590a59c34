//! `[matrix.axes]`, `--set` and `optimize`, as far as the plan shows them.

use serde_json::json;

use super::{ONE_CELL, assert_refused, cells, values};
use crate::support::{Project, assert_contains};

const AXES: &str = "kernel = 'saxpy'\n[matrix.axes]\ntriton = ['3.4.0', '3.5.0rc1', 3.10]\n";

fn project(more: &str) -> Project {
    Project::with_matrix(&format!("{ONE_CELL}{AXES}{more}"))
}

/// The end of the id of each cell that would run.
fn running(project: &Project, flags: &str) -> Vec<String> {
    let cells = cells(project, flags).into_iter().filter(|cell| cell["excluded"].is_null());
    let start = "rocm-6.3_llvm-19_gfx90a_saxpy__";
    cells.map(|cell| cell["id"].as_str().unwrap().replace(start, "")).collect()
}

#[test]
fn an_axis_multiplies_the_cells_and_is_in_their_ids_and_fields() {
    let project = project("fast-math = [true, 'none']");
    let cells = cells(&project, "");
    assert_eq!(cells.len(), 6);
    assert_eq!(cells[5]["axes"], json!({ "fast_math": "none", "triton": "3.10" }));
    assert_eq!(cells[0]["id"], "rocm-6.3_llvm-19_gfx90a_saxpy__fast_math-true__triton-3.4.0");
    assert_contains(&project.rocmatrix("plan").expect(0).stdout, "kernel  fast_math  triton ");
}

#[test]
fn a_profile_and_a_flag_replace_one_axis_at_a_time() {
    let project = project("[profile.wide.axes]\nblock = 64\n[profile.old]\naxes.triton = '2'");
    assert_eq!(running(&project, "--profile old"), ["triton-2"]);
    assert_eq!(running(&project, "--profile wide --set triton=9"), ["block-64__triton-9"]);
    assert_eq!(running(&project, "--set triton=a,b --set triton=a"), ["triton-a", "triton-b"]);
    assert_eq!(running(&project, "--set 'triton=>=3.5'"), ["triton-3.5.0rc1", "triton-3.10"]);
    for (flag, advice) in [
        ("tritn=1", "did you mean `triton`?"),
        ("triton", "write NAME=LIST"),
        ("triton=", "is empty"),
        ("a/b=1", "cannot name an axis"),
    ] {
        assert_contains(&project.rocmatrix(&format!("plan --set {flag}")).expect(2).stderr, advice);
    }
}

#[test]
fn rules_name_the_axis_with_a_value_or_a_range() {
    for (rule, expected) in [
        ("[[exclude]]\ntriton = '3.4.0'", &["triton-3.5.0rc1", "triton-3.10"][..]),
        ("[[exclude]]\naxes = { triton = '>=3.5' }", &["triton-3.4.0"]),
        ("[[exclude]]\ntriton = '3..4'\n[[include]]\ntriton = 'main'", &["triton-main"]),
    ] {
        assert_eq!(running(&project(rule), ""), expected, "{rule}");
    }
    assert_eq!(cells(&project("[[include]]\nllvm = 22"), "").len(), 6);
    assert_refused(&project("[[exclude]]\ntriton = '3.4.1'"), 9, "did you mean `3.4.0`?");
}

#[test]
fn a_mistake_is_shown_with_its_line() {
    for (lines, line, advice) in [
        ("llvm = 19", 8, "is a built-in axis"),
        ("output = 1", 8, "another name"),
        ("'a b' = 1", 8, "cannot name an axis"),
        ("block = []", 8, "`block` is empty"),
        ("shape = '8,8'", 8, "comma"),
        ("[profile.a]\nenv = { V = '{{ tritn }}' }", 9, "did you mean `triton`?"),
        ("[profile.a]\noptimize = 4", 9, "choose from 0, 1, 2, 3, s"),
        ("[kernel.saxpy]\nrun = ['echo', '{{ b }}']\n[profile.a.axes]\nb = 1", 8, "--set b=VALUE"),
    ] {
        assert_refused(&project(lines), line, advice);
    }
}

#[test]
fn an_optimization_level_is_in_the_id_only_if_it_is_given() {
    let project = Project::with_matrix(&format!("{ONE_CELL}kernel = 'saxpy'"));
    let cells = cells(&project, "--optimize none,O0,-Os,1..2");
    assert_eq!(values(&cells, "optimize"), ["null", "0", "s", "1", "2"]);
    assert_eq!(cells[0]["id"], "rocm-6.3_llvm-19_gfx90a_saxpy");
    assert_eq!(cells[1]["id"], "rocm-6.3_llvm-19_gfx90a_O0_saxpy");
}

#[test]
fn a_kernel_that_ignores_the_optimization_level_gets_a_warning() {
    let project = Project::with_script("target", "");
    let output = project.rocmatrix("plan --optimize 0").expect(0);
    assert_contains(&output.stderr, "`optimize` does not change the kernel `script`");
}
