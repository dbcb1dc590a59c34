//! The kinds of change, and the gate.

use serde_json::{Value, json};

use super::{SAXPY_ID, cell, rendered, results, saxpy, with};
use crate::support::{Project, assert_contains};

pub fn project(old: &[Value], new_run: Value, new: &[Value]) -> Project {
    let project = Project::new();
    project.write("old", results(json!({}), old)).write("new", results(new_run, new));
    project
}

/// The kinds under which the cell is listed, which must also decide the exit code.
pub fn kinds(old: &[Value], new_run: Value, new: &[Value]) -> String {
    let output = project(old, new_run, new).rocmatrix("diff old new --format json");
    let diff = output.json();
    let lists = |kind: &&str| diff[kind].as_array().unwrap().iter().any(|c| c["id"] == SAXPY_ID);
    let kinds: Vec<_> =
        ["regressions", "fixes", "changed", "flaky", "lost"].into_iter().filter(lists).collect();
    output.expect(i32::from(kinds.contains(&"regressions") || kinds.contains(&"lost")));
    kinds.join(" ")
}

#[test]
fn each_change_has_its_kind() {
    let changes = [
        ("pass virtual", "pass virtual", ""),
        ("pass virtual", "fail virtual load", "regressions"),
        ("flaky virtual", "crash virtual load", "regressions"),
        ("partial", "timeout none link", "regressions"),
        ("pass hardware", "fail none compile", "regressions"),
        ("fail none link", "pass virtual", "fixes"),
        ("fail none link", "partial none link", ""),
        ("fail virtual load", "crash virtual load", "changed"),
        ("fail virtual load", "fail none link", "changed"),
        ("fail virtual load 0x1010", "fail virtual load 0x100d", "changed"),
        ("fail virtual load 0x1010", "fail virtual load 0x1010", ""),
        ("pass virtual", "flaky virtual", "flaky"),
        ("error", "flaky virtual", "flaky"),
        ("flaky virtual", "flaky virtual", ""),
        ("fail none link", "error", "lost"),
        ("pass hardware", "skip", "lost"),
        ("pass virtual", "partial virtual", "lost"),
        ("pass hardware", "pass virtual", "lost"),
        ("pass hardware", "fail virtual load", "regressions lost"),
        ("pass virtual", "pass hardware", ""),
        ("error", "fail virtual load", ""),
        ("skip", "error", ""),
    ];
    for (before, now, expected) in changes {
        assert_eq!(kinds(&[saxpy(before)], json!({}), &[saxpy(now)]), expected, "{before} → {now}");
    }
}

#[test]
fn a_cell_is_lost_unless_it_was_left_out_on_purpose() {
    let old = [saxpy("pass virtual")];
    assert_eq!(kinds(&old, json!({}), &[]), "lost");
    assert_eq!(kinds(&old, json!({ "selected": { "llvm": ["22"] } }), &[]), "lost");
    assert_eq!(kinds(&old, json!({ "selected": { "llvm": ["19"] } }), &[]), "");
    assert_eq!(kinds(&old, json!({ "shard": { "index": 1, "count": 2 } }), &[]), "");
    assert_eq!(kinds(&old, json!({ "failures_only": true }), &[]), "");
    assert_eq!(kinds(&old, json!({}), &[with(saxpy("skip"), json!({ "excluded": true }))]), "");
}

#[test]
fn a_merge_loses_only_what_one_of_its_runs_set_out_to_do() {
    let after_merging = |runs: [Value; 2]| {
        let project = Project::new();
        let [a, b] = runs.map(|run| results(run, &[]));
        project.write("a", a).write("b", b);
        project.write("once", rendered(&project, "a b --format json"));
        let twice: Value = rendered(&project, "once --format json").parse().unwrap();
        kinds(&[saxpy("pass virtual")], twice["run"].clone(), &[])
    };
    let only = |selected| json!({ "selected": selected });
    let llvm_19 = || only(json!({ "llvm": ["19"] }));
    assert_eq!(after_merging([llvm_19(), only(json!({ "rocm": ["6.3"] }))]), "");
    assert_eq!(after_merging([llvm_19(), only(json!({ "rocm": ["6.3"], "llvm": ["22"] }))]), "");
    assert_eq!(after_merging([llvm_19(), json!({ "failures_only": true })]), "");
    assert_eq!(after_merging([llvm_19(), only(json!({ "rocm": ["6.1"] }))]), "lost");
    assert_eq!(after_merging([llvm_19(), json!({})]), "lost");
}

#[test]
fn one_runners_old_failure_does_not_hide_anothers_new_one() {
    let on = |runner, verdict| with(saxpy(verdict), json!({ "runner": runner }));
    let old = [on("a", "fail hardware load"), on("b", "pass hardware")];
    assert_eq!(kinds(&old, json!({}), &old), "");
    let new = [on("a", "fail hardware load"), on("b", "fail hardware load")];
    assert_eq!(kinds(&old, json!({}), &new), "regressions");
}

#[test]
fn fail_on_chooses_the_gate() {
    let project = project(&[saxpy("fail virtual load")], json!({}), &[saxpy("pass virtual")]);
    project.rocmatrix("diff old new --fail-on changed,fixes").expect(1);
    project.rocmatrix("diff new old --fail-on lost").expect(0);
    project.rocmatrix("diff new old --fail-on none").expect(0);
    project.rocmatrix("diff new old --fail-on ''").expect(2);
    project.rocmatrix("diff old new --fail-on typo").expect(2);
    project.rocmatrix("diff absent new").expect(2);
}

#[test]
fn a_change_names_the_versions_image_and_driver_that_differ() {
    let side = |verdict, patch: u8| {
        let rocm = json!({
            "version": format!("6.1.{patch}"),
            "packager": "conda",
            "packages": [format!("rocr-runtime=6.1.{patch}=h0"), "libdrm=2.4=h0"],
            "image": format!("sha256:{patch}"),
        });
        let versions =
            json!({ "rocm": rocm, "llvm": { "version": "22.1.0", "packager": "conda" } });
        let hosts = json!({ "local": { "kernel": "6.8.0", "driver": format!("6.{patch}") } });
        results(json!({ "hosts": hosts }), &[with(saxpy(verdict), json!({ "versions": versions }))])
    };
    let project = Project::new();
    project
        .write("old", side("pass hardware", 0))
        .write("new", side("fail hardware load 0x1010", 2));
    assert_eq!(
        project.rocmatrix("diff old new").expect(1).stdout,
        "Regressions (1)
  rocm-6.1_llvm-22_gfx900_saxpy: pass on hardware → fail at load (0x1010) on hardware
      ROCm: 6.1.0 (conda) → 6.1.2 (conda)
      ROCm image: sha256:0 → sha256:2
      ROCm package rocr-runtime: 6.1.0=h0 → 6.1.2=h0
      amdgpu driver: 6.0 → 6.2
"
    );
}

#[test]
fn each_change_is_one_annotation_whatever_its_message_holds() {
    let math = |verdict| cell("6.1 22 gfx900 math", verdict);
    let failed = with(saxpy("fail virtual load"), json!({ "message": "5%0A\r::add-mask::x" }));
    let old = [saxpy("pass virtual"), math("fail none link")];
    let project = project(&old, json!({}), &[failed, math("pass virtual")]);
    let text = project.rocmatrix("diff old new --format github").expect(1).stdout;
    let [regression, fix] = text.lines().collect::<Vec<_>>()[..] else { panic!("{text}") };
    assert_eq!(
        regression,
        format!(
            "::error title=Regressions::{SAXPY_ID}: pass on the virtual GPU → fail at load on the \
             virtual GPU%0A5%250A\\r::add-mask::x"
        )
    );
    assert!(fix.starts_with("::notice title=Fixes::rocm-6.1_llvm-22_gfx900_math: "), "{fix}");

    let text = project.rocmatrix("diff old new --format github --fail-on none").expect(0).stdout;
    assert!(text.starts_with("::warning title=Regressions::"), "{text}");
}

#[test]
fn names_cannot_steer_the_terminal() {
    let fields = json!({ "id": "\u{1b}[2J", "message": "\r\u{9b}0m\u{202e}" });
    let side = |verdict| [with(cell("6.1 \u{1b}]0;x gfx900 \u{7}", verdict), fields.clone())];
    let project = project(&side("pass virtual"), json!({}), &side("fail virtual"));
    let text =
        project.rocmatrix("diff old new").stdout + &project.rocmatrix("recommend old").stdout;
    assert_contains(&text, r"\r\u{9b}0m\u{202e}");
    assert_contains(&text, r"LLVM \u{1b}]0;x");
    assert!(!text.replace('\n', "").contains(char::is_control), "{text:?}");
}
