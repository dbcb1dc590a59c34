//! What each format holds, and what it must leave out or escape.

use serde_json::{Value, json};

use super::{cell, project_of, rendered, results, saxpy, with};
use crate::support::{Project, assert_contains};

const FORMATS: [&str; 5] = ["html", "json", "markdown", "junit", "csv"];

fn stage(command: &[&str], log: &str) -> Value {
    json!({ "stage": "load", "command": command, "status": "0x1010", "seconds": 0.5, "log": log })
}

#[test]
fn nothing_private_is_published() {
    let text =
        "-I/gpfs/u/ada/include, /home/grace/a.cl on node17.lab.example (node17) GPU-31415926535";
    let host = json!({
        "name": "node17.lab.example",
        "home": "/gpfs/u/ada",
        "gpus": [{ "serial": "31415926535" }],
        "cleared_env": { "LD_PRELOAD": text },
    });
    let fields = json!({
        "message": text,
        "cause": { "id": "x", "summary": text, "fix": text, "evidence": [text] },
        "versions": { "rocm": { "version": text, "packages": [text], "image": text } },
        "env": { "X": text },
        "stages": [stage(&[text], text)],
        "runtime": { "file": text, "hip_file": text },
        "crash": { "backtrace": [text], "kernel_log": [text, "node170 /rootfs"] },
        "attempts": [{ "outcome": "fail", "message": text }],
        "unexpected": text,
        "tests": [{ "name": "t[/home/grace/a]", "outcome": "fail", "message": text }],
    });
    let run = json!({ "hosts": { "local": host }, "matrix_flags": ["--matrix", text] });
    let project = Project::new();
    project.write("results.json", results(run, &[with(saxpy("fail virtual load"), fields)]));
    for format in FORMATS {
        let published = rendered(&project, &format!(". --format {format} --baseline ."));
        assert_contains(&published, "/a.cl on HOST (HOST) GPU-SERIAL");
        for secret in ["/ada", "grace", "node17.", "node17)", "lab.example", "31415926535"] {
            assert!(!published.contains(secret), "{format} has {secret}");
        }
    }
    assert_contains(&rendered(&project, ". --format json"), "node170 /rootfs");
    assert_contains(&rendered(&project, ". --format json --no-redact"), text);
}

#[test]
fn csv_has_a_row_for_each_result_and_no_formula() {
    let fields =
        json!({ "kernel": "=cmd|'/c calc'!A1", "message": "-1,\"x\"\n@y", "runner": "+a" });
    let project = project_of(&[with(saxpy("fail virtual load 0x1010"), fields)]);
    rendered(&project, ". --out table.csv");
    let mut table = csv::Reader::from_path(project.path("table.csv")).unwrap();
    let rows: Vec<std::collections::HashMap<String, String>> =
        table.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 1);
    assert_eq!(
        ["kernel", "message", "runner", "outcome", "hsa_status"].map(|column| &rows[0][column]),
        ["'=cmd|'/c calc'!A1", "'-1,\"x\"\\n@y", "'+a", "fail", "0x1010"]
    );
}

#[test]
fn junit_counts_outcomes_and_keeps_logs_as_text() {
    let outcomes = ["pass", "partial", "flaky", "fail", "crash", "timeout", "skip", "error"];
    let fields = json!({
        "stages": [stage(&[], "\u{1b}[31m]]></failure>\u{0}\u{ffff}&")],
        "attempts": [{ "outcome": "crash" }, { "outcome": "pass" }],
    });
    let cells = outcomes.map(|outcome| {
        with(
            cell(&format!("6.1 22 <gfx> {outcome}"), &format!("{outcome} virtual load")),
            fields.clone(),
        )
    });
    let xml = rendered(&project_of(&cells), ". --format junit");
    for part in [
        r#"name="&lt;gfx&gt;" tests="8""#,
        r#"errors="1" failures="3""#,
        ">]]&gt;&lt;/failure&gt;&amp;<",
    ] {
        assert_contains(&xml, part);
    }
    assert_eq!((xml.matches("<skipped").count(), xml.matches("<flakyFailure").count()), (2, 1));
}

#[test]
fn markdown_keeps_names_as_text() {
    let project = project_of(&[cell("6|1 <b> [a](b) *k*", "fail virtual load 0x1010")]);
    let table = "### \\[a\\](b)\n\n| ROCm | LLVM &lt;b&gt; |\n|---|---|\n| **6\\|1** | ❌ fail (load 0x1010) |";
    assert_contains(&rendered(&project, ". --format markdown"), table);
}

#[test]
fn ten_thousand_cells_with_logs_of_their_own_make_small_reports() {
    let cells: Vec<_> = (0..10_000)
        .map(|n| {
            let axes = format!("6.{} {} gfx{} saxpy", n % 10, 10 + n / 10 % 10, 900 + n / 100);
            let verdict = if n % 7 == 0 { "fail virtual load 0x1010" } else { "pass virtual" };
            let log = format!("log {n} {}", "x".repeat(500));
            with(cell(&axes, verdict), json!({ "stages": [stage(&["probe"], &log)] }))
        })
        .collect();
    let project = project_of(&cells);
    let page = rendered(&project, ".");
    assert!(page.len() < 5_000_000, "{} bytes", page.len());
    // The last failure's log is kept in preference to those of passes.
    assert_contains(&page, "log 9996 ");
    assert!(rendered(&project, ". --format markdown").len() < 65_536);
}

#[test]
fn a_tried_fix_is_shown_only_beside_the_cell_that_it_mended() {
    let failure = |target: &str, fix: &str| {
        let cause = json!({ "id": "device-libs-missing", "summary": "It lacks one.", "fix": fix });
        with(cell(&format!("6.0 22 {target} math"), "fail none link"), json!({ "cause": cause }))
    };
    let axes = json!({
        "rocm": "6.0", "device_libs": "6.0", "target": "gfx1151", "gpu": "gfx1151",
        "code_object": "5", "loader": "hsa", "kernel": "math",
    });
    let tried = json!([{ "summary": "passes with v5", "axes": axes, "outcome": "pass" }]);
    let cells = [
        with(failure("gfx1151", "Use v5."), json!({ "tried_fixes": tried })),
        failure("gfx900", "Upgrade."),
        failure("gfx90a", "Upgrade."),
    ];
    let expected = "- **device-libs-missing**: 3 cells
  - ROCm 6.0, LLVM 22, gfx900, math and 1 more: It lacks one.
    - Fix: Upgrade.
  - ROCm 6.0, LLVM 22, gfx1151, math: It lacks one.
    - Fix: Use v5.
    - Tried: passes with v5
";
    assert_contains(&rendered(&project_of(&cells), ". --format markdown"), expected);
}

#[test]
fn without_llvm_the_columns_are_an_axis_that_varies_and_a_tile_counts_every_failure() {
    let markdown = rendered(&project_of(&super::without_llvm()), ". --format markdown");
    assert_contains(&markdown, "| kernel | GPU gfx900 | GPU gfx90a |\n");
    assert!(!markdown.contains("LLVM"), "{markdown}");
    let by_gpu = ". --format markdown --rows rocm --columns gpu";
    let mut cells = super::without_llvm();
    cells.push(with(cells[1].clone(), json!({ "target": "gfx900" })));
    let markdown = rendered(&project_of(&cells), by_gpu);
    assert_contains(&markdown, "| **6.1** | ❌ 2 of 3 fail (load) | ✅ pass (virtual) |");
}

#[test]
fn a_cause_says_how_many_of_its_cells_are_not_listed() {
    let failed = |n| with(cell(&format!("6.1 {n} gfx900 math"), "fail"), json!({ "message": n }));
    let cells = ["15", "16", "17", "18", "19"].map(failed);
    assert_contains(&rendered(&project_of(&cells), ". --format markdown"), "  - and 2 more\n");
}

#[test]
fn junit_drops_a_build_failure_that_a_later_pass_has_outdated() {
    let project = project_of(&[saxpy("fail none link"), saxpy("pass virtual")]);
    let junit = rendered(&project, ". --format junit");
    assert_contains(&junit, r#"tests="1""#);
    assert!(!junit.contains("<failure"), "{junit}");
}

#[test]
fn the_command_that_runs_a_cell_again_keeps_the_axis_flags_of_its_run() {
    let project = Project::new();
    let run = json!({ "selected": { "loader": ["hsa"] } });
    project.write("results.json", results(run, &[saxpy("pass virtual")]));
    assert_contains(&rendered(&project, "."), "--loader hsa");
}

#[test]
fn a_report_is_written_through_a_link_and_added_to_a_redirected_stdout() {
    let project = project_of(&[saxpy("pass virtual")]);
    let table = rendered(&project, ". --format csv");
    project.write("www/stale.csv", "stale").write("summary", "earlier\n");
    for name in ["stale.csv", "new.csv"] {
        std::os::unix::fs::symlink(format!("www/{name}"), project.path(name)).unwrap();
        rendered(&project, &format!(". --out {name}"));
        assert_eq!(project.read(&format!("www/{name}")), table);
    }

    let summary = std::fs::File::options().append(true).open(project.path("summary")).unwrap();
    let mut report = project.command("report . --format csv --out /dev/fd/1");
    assert!(report.stdout(summary).status().unwrap().success());
    assert_eq!(project.read("summary"), format!("earlier\n{table}"));
}

#[test]
fn scattered_cells_are_refused_in_a_merge_and_as_variants_too() {
    let project = Project::new();
    let write = |name: &str, cell: fn(usize) -> Value| {
        project.write(name, results(json!({}), &(0..200).map(cell).collect::<Vec<_>>()));
    };
    write("releases", |n| cell(&format!("{n} {n} gfx900 saxpy"), "pass"));
    write("targets", |n| cell(&format!("6.1 19 gfx{n} saxpy"), "pass"));
    write("gpus", |n| with(saxpy("pass"), json!({ "gpu": format!("gfx{n}") })));
    for args in ["report releases targets", "recommend releases targets", "recommend releases gpus"]
    {
        assert_contains(&project.rocmatrix(args).expect(2).stderr, "may be untested");
    }
}

#[test]
fn markdown_says_what_works_on_each_target_and_on_which_device() {
    let markdown = rendered(&project_of(&super::two_sets()), ". --format markdown");
    assert_contains(&markdown, "- This was shown on the virtual GPU.\n");
    let gfx900 = "ROCm 6.3 with LLVM 22 on hardware; ROCm 6.1 with LLVM 19 on the virtual GPU";
    assert_contains(&markdown, &format!("- gfx900: {gfx900}\n"));
}

#[test]
fn markdown_has_short_paths_and_code_and_the_tried_fix_after_its_fix() {
    let markdown = rendered(&project_of(&[super::cluttered()]), ". --format markdown");
    let lines = ": llvm-17/bin/llc: refused\n    - Fix: Pass `-v5`.\n    - Tried: passes with v5\n";
    assert_contains(&markdown, lines);
}
