//! Which versions to support.

use serde_json::{Value, json};

use super::{cell, project_of, with};
use crate::support::{Project, assert_contains};

/// Each row is a ROCm release and a letter for each LLVM from 9 on: a `p`ass on the virtual GPU or
/// on `H`ardware, a `f`ailure, an `e`rror, a `s`kip, p`a`rtial, fla`k`y, or `.` for no cell.
fn grid(target: &str, kernel: &str, rows: &[(&str, &str)]) -> Vec<Value> {
    let mut cells = Vec::new();
    for (rocm, letters) in rows {
        for (letter, llvm) in letters.chars().zip(9..) {
            let verdict = match letter {
                'p' => "pass virtual",
                'H' => "pass hardware",
                'f' => "fail virtual load",
                'e' => "error",
                's' => "skip",
                'a' => "partial",
                'k' => "flaky virtual",
                _ => continue,
            };
            cells.push(cell(&format!("{rocm} {llvm} {target} {kernel}"), verdict));
        }
    }
    cells
}

fn rocm4() -> Vec<Value> {
    grid("gfx908", "math", &[("4.3", "ffff"), ("4.2", "ffff"), ("4.1", "pppf"), ("4.0", "pppp")])
}

fn text(cells: &[Value], flags: &str) -> String {
    project_of(cells).rocmatrix(&format!("recommend . {flags}")).expect(0).stdout
}

fn answer(cells: &[Value], flags: &str) -> Value {
    serde_json::from_str(&text(cells, &format!("--format json {flags}"))).unwrap()
}

fn newest_rocm(cells: &[Value], flags: &str) -> Value {
    answer(cells, flags)["overall"]["newest_rocm_for_every_llvm"].take()
}

#[test]
fn a_flag_that_matches_a_cell_does_not_call_its_name_untested() {
    let project = project_of(&[cell("6.1.2@debian 19 gfx90a:sramecc+:xnack- a.b", "pass virtual")]);
    let flags = "--rocm 6.1@debian --target gfx90a:xnack- --kernel a,a.b";
    let output = project.rocmatrix(&format!("recommend results.json {flags}")).expect(0);
    assert_eq!(output.stderr, "warning: there are no results for kernel a\n");
}

#[test]
fn rocm_4_0_is_the_newest_for_llvm_9_to_12() {
    assert_eq!(
        text(&rocm4(), ""),
        "Kernels that must pass: math

gfx908, with passes on the virtual GPU
  ROCm 4.0 is the newest that works with LLVM 9 to 12.
  No LLVM is known to work with all of ROCm 4.0 to 4.3.
  The largest sets that work together: ROCm 4.0, 4.1 with LLVM 9 to 11; ROCm 4.0 with LLVM 9 to 12.
    ROCm 4.3 is not known to work with any LLVM; fails with 9 to 12
    ROCm 4.2 is not known to work with any LLVM; fails with 9 to 12
    ROCm 4.1 works with LLVM 9 to 11; fails with 12
    ROCm 4.0 works with LLVM 9 to 12
"
    );
}

#[test]
fn the_axis_flags_constrain_the_answer() {
    assert_eq!(newest_rocm(&rocm4(), "--llvm 9..11"), "4.1");
    assert_eq!(answer(&rocm4(), "--rocm 4.0,4.1")["overall"]["newest_llvm_for_every_rocm"], "11");
    for bound in ["'>=10'", "10..", "'>=10 <20'"] {
        assert_eq!(newest_rocm(&rocm4(), &format!("--llvm {bound}")), "4.0");
    }
    let refusal = project_of(&rocm4()).rocmatrix("recommend . --target gfx1100").expect(2);
    assert_contains(&refusal.stderr, "the results have --target gfx908");
}

#[test]
fn what_was_asked_for_and_never_run_is_untested() {
    for flags in ["--llvm 12,13", "--llvm 9..13", "--target gfx908,gfx90a", "--kernel math,saxpy"] {
        assert_eq!(newest_rocm(&rocm4(), flags), Value::Null, "{flags}");
    }
}

#[test]
fn only_a_pass_counts_as_working_and_a_hole_is_shown() {
    let cells = grid("gfx900", "math", &[("6.0", "pfesak.pf"), ("6.1", "......f..")]);
    assert_eq!(
        answer(&cells, "")["overall"]["llvm_by_rocm"][0],
        json!({
            "release": "6.0",
            "works": ["9", "16"],
            "fails": ["10", "14", "17"],
            "untested": ["11", "12", "13", "15"],
            "holes": ["10", "11", "12", "13", "14", "15"],
        })
    );
    assert_contains(&text(&cells, ""), "ROCm 6.0 works with LLVM 9, 16; hole at 10 to 15;");
}

#[test]
fn a_pair_works_only_with_every_kernel_on_every_target() {
    let cells = [
        grid("gfx900", "math", &[("6.0", "pp"), ("6.1", "pp"), ("6.2", "pp")]),
        grid("gfx900", "saxpy", &[("6.0", "pp"), ("6.1", "pp"), ("6.2", "p.")]),
        grid("gfx90a", "math", &[("6.0", "pp"), ("6.1", "fp"), ("6.2", "pp")]),
        grid("gfx90a", "saxpy", &[("6.0", "pp"), ("6.1", "pp"), ("6.2", "pp")]),
    ]
    .concat();
    assert_eq!(newest_rocm(&cells, ""), "6.0");
    assert_eq!(newest_rocm(&cells, "--target gfx900"), "6.1");
    assert_eq!(newest_rocm(&cells, "--target gfx90a"), "6.2");
}

#[test]
fn hardware_evidence_can_be_required_and_outranks_the_virtual_gpu() {
    let mut cells = grid("gfx900", "math", &[("6.0", "HH"), ("6.1", "Hp")]);
    assert_eq!(newest_rocm(&cells, ""), "6.1");
    assert_eq!(newest_rocm(&cells, "--device hardware"), "6.0");
    cells.insert(0, cell("6.1 10 gfx900 math", "fail hardware verify"));
    assert_eq!(newest_rocm(&cells, ""), "6.0");
}

#[test]
fn each_code_object_version_gets_its_own_advice() {
    let version = |version, verdict| {
        with(cell("6.1 22 gfx900 math", verdict), json!({ "code_object": version }))
    };
    let text = text(&[version("5", "pass virtual"), version("6", "fail virtual load")], "");
    assert_contains(&text, "gfx900 (code object 5), with passes on the virtual GPU\n  ROCm 6.1 is");
    assert_contains(&text, "gfx900 (code object 6)\n  No pair");
}

#[test]
fn a_single_included_cell_leaves_the_advice_for_the_rest_alone() {
    for (axis, name) in
        [("lld", "9"), ("device_libs", "4.3"), ("code_object", "2"), ("gpu", "gfx906")]
    {
        let included = with(cell("4.0 12 gfx908 math", "fail none link"), json!({ axis: name }));
        let answer = answer(&[rocm4(), vec![included]].concat(), "");
        assert_eq!(answer["overall"], self::answer(&rocm4(), "")["overall"], "{axis}");
        let targets = answer["targets"].as_array().unwrap();
        let own = targets.iter().find(|target| target[axis] == name).unwrap();
        assert_eq!(own["llvm_by_rocm"][0]["fails"], json!(["12"]));
        assert_eq!(targets.len(), 2);
    }
}

#[test]
fn each_lld_on_its_axis_gets_advice_that_covers_every_llvm() {
    let linked_by = |lld, letters| {
        let cells = grid("gfx900", "math", &[("6.0", letters)]).into_iter();
        cells.map(move |cell| with(cell, json!({ "lld": lld })))
    };
    let text = text(&Vec::from_iter(linked_by("9", "pf").chain(linked_by("10", "pp"))), "");
    let (overall, rest) = text.split_once("gfx900 (lld 10)").unwrap();
    assert_contains(overall, "ROCm 6.0 works with LLVM 9; fails with 10\n");
    assert_contains(rest, "ROCm 6.0 works with LLVM 9, 10\n");
}

#[test]
fn an_included_kernel_or_target_is_not_missed_elsewhere() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = ['6.1', '6.3']\ntarget = 'gfx900'\nkernel = 'all'\n\
         [[include]]\nrocm = '6.1'\nkernel = 'extra'\n\
         [[include]]\nrocm = '6.1'\ntarget = 'gfx90a'\n\
         [kernel.all]\nrun = 'true'\n[kernel.extra]\nrun = 'false'",
    );
    assert_eq!(project.run("").len(), 4);
    // Only a pass that opened a GPU counts, and `true` opens none.
    let results = project.read("reports/latest/results.json");
    project.write("opened.json", results.replace(r#""device":"none""#, r#""device":"virtual""#));
    let text = project.rocmatrix("recommend opened.json").expect(0).stdout;
    assert_contains(
        &text,
        "On every target, with passes on the virtual GPU
  Every kernel works with ROCm 6.3.
    ROCm 6.3 works
    ROCm 6.1 fails
",
    );
}

#[test]
fn a_flag_does_not_turn_an_excluded_kernel_into_a_pass() {
    let mut cells = grid("gfx900", "saxpy", &[("6.3", "pp")]);
    cells.extend(grid("gfx900", "math", &[("6.3", "p")]));
    cells.push(with(cell("6.3 10 gfx900 math", "skip"), json!({ "excluded": true })));
    for flags in ["", "--llvm 10"] {
        assert_eq!(answer(&cells, flags)["overall"]["llvm_by_rocm"][0]["untested"], json!(["10"]));
    }
}

#[test]
fn a_name_that_is_missing_on_an_optional_axis_is_untested() {
    let cells = grid("gfx900", "saxpy", &[("6.3", "p")]);
    let works = |flags| answer(&cells, flags)["overall"]["llvm_by_rocm"][0]["works"].clone();
    assert_eq!(works("--loader hsa"), json!(["9"]));
    assert_eq!(works("--loader hsa,hip"), json!([]));
}

#[test]
fn a_search_that_was_cut_short_says_so() {
    for (releases, is_whole) in [(5, true), (14, false)] {
        let cell = |(rocm, llvm): (u32, u32)| {
            let outcome = if rocm == llvm { "fail" } else { "pass" };
            let (rocm, llvm) = (format!("6.{rocm}"), (9 + llvm).to_string());
            json!({ "rocm": rocm, "llvm": llvm, "target": "gfx900", "kernel": "k", "outcome": outcome })
        };
        let cells: Vec<_> = itertools::iproduct!(0..releases, 0..releases).map(cell).collect();
        let project = Project::new();
        project.write("r.json", json!({ "format": 1, "cells": cells }).to_string());
        let output = project.rocmatrix("recommend r.json --format json").expect(0);
        assert_eq!(output.json()["overall"]["searched_every_set"], is_whole);
        assert_eq!(output.stderr.contains("a larger one may exist"), !is_whole);
    }
}
