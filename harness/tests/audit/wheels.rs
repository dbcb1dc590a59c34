//! Wheels from PyPI, whose contents were counted with other tools.

use std::process::Command;

use serde_json::{Value, json};

use super::{audit, statuses};
use crate::support::{Output, Project};

fn audit_wheel(requirement: &str, flags: &str, code: i32) -> Value {
    let project = Project::new();
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]);
    pip.args(["--python-version=3.12", "--dest=wheel", requirement]);
    let platforms = ["manylinux2014", "manylinux_2_28", "manylinux_2_35"];
    pip.args(platforms.map(|name| format!("--platform={name}_x86_64")));
    Output::of(pip.current_dir(project.path(""))).expect(0);
    let found = audit(&project, &format!("wheel {flags}"), code);
    assert_eq!(found["problems"], json!([]));
    found
}

fn counts(audit: &Value) -> Value {
    json!([audit["objects"], audit["targets"], audit["code_object_versions"]])
}

#[test]
#[ignore = "needs three wheels from PyPI, 120 MB"]
fn the_counts_of_real_wheels_are_right() {
    let pennylane = audit_wheel("pennylane-lightning-amdgpu==0.45.0", "--gpu MI300X", 0);
    assert_eq!(counts(&pennylane), json!([30, ["gfx942"], [6]]));
    let aiter = audit_wheel("amd-aiter==0.1.7.post2.dev18", "", 0);
    assert_eq!(counts(&aiter), json!([2613, ["gfx942", "gfx950"], [4, 5, 6]]));
    let cupy = audit_wheel("cupy-rocm-7-0==14.2.0", "--gpu gfx908,gfx950,gfx1201", 0);
    assert_eq!((&cupy["objects"], cupy["targets"].as_array().unwrap().len()), (&json!(27), 9));
}

#[test]
#[ignore = "needs a wheel from PyPI, 60 MB"]
fn llama_cpp_runs_on_gfx1102_with_an_override_but_not_on_gfx1030() {
    let found = audit_wheel("cyllama-rocm==0.7.0", "--gpu gfx1102,gfx1030", 1);
    assert_eq!(counts(&found), json!([420, ["gfx90a", "gfx942", "gfx1100"], [5]]));
    assert_eq!(statuses(&found), "gfx1102 missing 11.0.0, gfx1030 missing");
}
