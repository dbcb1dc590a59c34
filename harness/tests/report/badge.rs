//! `report --format badge`.

use serde_json::{Value, json};

use super::{cell, project_of, rendered, results, saxpy, two_sets, with};
use crate::support::{Project, assert_contains};

fn title(run: Value, cells: &[Value]) -> String {
    let project = Project::new();
    project.write("results.json", results(run, cells));
    let svg = rendered(&project, ". --format badge");
    svg.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0.to_owned()
}

#[test]
fn it_names_only_the_releases_that_were_shown_to_work_everywhere() {
    let on = |rocm, verdict| cell(&format!("{rocm} 19 gfx900 saxpy"), verdict);
    let hardware = ["6.0", "6.1", "6.2", "7.2"].map(|rocm| on(rocm, "pass hardware"));
    let without_gpu = with(on("6.3", "pass none"), json!({ "stage": "run" }));
    for (cells, expected) in [
        (hardware.to_vec(), "ROCm: 6.0 to 6.2, 7.2"),
        (two_sets(), "ROCm: 6.3 (virtual GPU)"),
        (
            vec![on("6.1", "pass hardware"), on("6.3", "pass virtual")],
            "ROCm: 6.1, 6.3 (partly on hardware)",
        ),
        (vec![saxpy("fail virtual")], "ROCm: none works"),
        (vec![on("6.1", "fail virtual"), without_gpu], "ROCm: none proven"),
        (vec![], "ROCm: none proven"),
        (vec![on("<a>&", "pass hardware")], "ROCm: &lt;a&gt;&amp;"),
    ] {
        assert_eq!(title(json!({}), &cells), expected);
    }
    assert_eq!(title(json!({ "complete": false }), &hardware[..1]), "ROCm: 6.0, incomplete");
}

#[test]
fn the_extension_svg_chooses_it() {
    let project = project_of(&two_sets());
    rendered(&project, ". --out badge.svg");
    assert_contains(&project.read("badge.svg"), r#"<svg xmlns="http://www.w3.org/2000/svg""#);
}
