//! The user's own axes and `optimize`, from a run to every command that reads its results.

use itertools::Itertools;
use serde_json::json;

use super::{LAUNCH, with_kernel};
use crate::support::{Project, assert_contains, verdict};

/// The output is right with a `factor` of 2 alone.
const SCALE: &str = r#"
__kernel void twice(__global unsigned *out, __global const unsigned *in) {
  unsigned i = __builtin_amdgcn_workitem_id_x();
  out[i] = FACTOR * in[i];
}
"#;

fn scaling(flags: &str, more: &str) -> Project {
    let project = with_kernel(&format!("source = 'twice.cl'\nflags = {flags}{LAUNCH}{more}"));
    project.write("twice.cl", SCALE);
    project
}

#[test]
fn every_command_tells_the_values_of_an_axis_apart() {
    let project = scaling("'-DFACTOR={{ factor }}'", "[matrix.axes]\nfactor = [2, 3]");
    let output = |args: &str, code| project.rocmatrix(args).expect(code);
    let failed = "rocm-6.3_llvm-19_gfx90a_own__factor-3";

    project.run("--shard 1/2");
    project.write("first.json", project.read("reports/latest/results.json"));
    let cell = project.run_one("--shard 2/2");
    assert_eq!((verdict(&cell).as_str(), &cell["axes"]), ("fail verify", &json!({"factor": "3"})));
    let resumed = output("run --device virtual --shard 2/2 --resume", 0);
    assert_contains(&resumed.stderr, "cells already finished: 1");
    output("run --device virtual --shard 2/2 --resume --set factor=2,4", 2);
    output("report first.json reports/latest --format json --out both.json", 0);

    for (format, expected) in [
        ("csv", ",optimize,factor"),
        ("junit", failed),
        ("markdown", "factor 3"),
        ("html", "--set factor=3"),
    ] {
        assert_contains(
            &output(&format!("report both.json --format {format}"), 0).stdout,
            expected,
        );
    }
    let advice = output("recommend both.json --format json", 0).json();
    let works = advice["targets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|target| json!([target["axes"]["factor"], target["newest_rocm_for_every_llvm"]]));
    assert_eq!(works.collect_vec(), [json!(["2", "6.3"]), json!(["3", null])]);
    let advice = output("recommend both.json --set factor=2 --format json", 0).json();
    assert_eq!(advice["overall"]["newest_rocm_for_every_llvm"], "6.3");

    assert_contains(&output(&format!("repro both.json {failed} --out repro"), 0).stdout, "fail");
    assert_contains(&project.read("repro/run.sh"), "-DFACTOR=3");

    // The cell that the flag left out is not lost.
    project.write("twice.cl", SCALE.replace("FACTOR", "1"));
    project.run("--set factor=2");
    let diff = output("diff both.json reports/latest --format json", 1).json();
    assert_eq!(diff["regressions"][0]["axes"], json!({ "factor": "2" }));
    assert_eq!(diff["lost"], json!([]));
}

#[test]
fn bisect_searches_an_axis_in_the_order_of_the_matrix() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = 6.3\ntarget = 'gfx900'\naxes.rev = ['f0', 'a1', 'e2', 'b3', 'c4']\n\
         [kernel.script]\nrun = ['sh', '-c', 'case {{ rev }} in b3|c4) exit 1;; esac']",
    );
    let args = "bisect --device virtual --axis rev --good f0 --bad c4 --format json";
    let found = project.rocmatrix(args).expect(0).json();
    assert_eq!([&found["good"], &found["bad"]], ["e2", "b3"]);
}

#[test]
fn env_is_a_template_and_other_braces_stay() {
    let project = Project::with_matrix(
        r#"
        [matrix]
        rocm = "6.3"
        target = "gfx1100"
        env = { TWICE = "{{ block * 2 }}", FORMAT = "{{.Id}}" }
        axes.block = [8, 16]

        [kernel.script]
        setup = ["sh", "-c", "echo $TWICE > {{ setup_dir }}/made"]
        env = { MADE = "{{ setup_dir }}/made", CELL = "{{ block }} {{ wave_size }} O{{ optimize }}" }
        run = ["sh", "-c", "echo $CELL $(cat $MADE) $FORMAT > {{ block }}.txt"]
        "#,
    );
    let cells = project.run("");
    assert_eq!(cells[1]["env"]["TWICE"], "32");
    assert_eq!(project.read("8.txt"), "8 32 O2 16 {{.Id}}\n");
    assert_eq!(project.read("16.txt"), "16 32 O2 32 {{.Id}}\n");
}

#[test]
fn the_optimization_level_reaches_the_compiler_over_the_kernels_own() {
    let project = scaling("['-O3', '-DFACTOR=(1 + __OPTIMIZE__)']", "optimize = 1");
    project
        .write("twice.cl", format!("#ifndef __OPTIMIZE__\n#define __OPTIMIZE__ 0\n#endif{SCALE}"));
    let verdicts = project.run("--optimize none,0,2").iter().map(verdict).collect_vec();
    assert_eq!(verdicts, ["pass shutdown", "fail verify", "pass shutdown"]);
    let args = "bisect --device virtual --axis optimize --good 3 --bad 0 --format json";
    let found = project.rocmatrix(args).expect(0).json();
    assert_eq!([&found["good"], &found["bad"]], ["1", "0"]);
}
