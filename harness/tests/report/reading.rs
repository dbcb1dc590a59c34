//! Results files as people and other tools write them.

use serde_json::{Value, json};

use super::{SAXPY_ID, cell, project_of, rendered, results, saxpy, with};
use crate::support::{Project, assert_contains};

fn reread(content: impl AsRef<[u8]>) -> Value {
    let project = Project::new();
    project.write("results.json", content);
    project.rocmatrix("report . --format json").expect(0).json()
}

#[test]
fn absent_axes_and_ids_take_their_defaults_and_unknown_fields_are_ignored() {
    let cell = with(saxpy("pass"), json!({ "llvm": 22, "gpu": null, "mood": "good" }));
    let file = reread(json!({ "format": 1, "cells": [cell], "note": 1 }).to_string());
    let fields = ["id", "llvm", "lld", "device_libs", "gpu", "code_object", "loader", "runner"];
    assert_eq!(
        fields.map(|field| file["cells"][0][field].as_str().unwrap()),
        [SAXPY_ID, "22", "22", "6.1", "gfx900", "default", "hsa", "local"]
    );
}

#[test]
fn a_status_may_be_written_as_people_and_other_languages_write_it() {
    for code in [json!(4112.0), json!("4112"), json!("0x1010")] {
        let cell = with(saxpy("fail"), json!({ "hsa_status": { "code": code } }));
        assert_eq!(reread(results(json!({}), &[cell]))["cells"][0]["hsa_status"]["code"], 4112);
    }
}

/// Every value of `old` must be in `new`, which may have more fields.
fn assert_kept(old: &Value, new: &Value, path: &str) {
    match old {
        Value::Object(fields) => {
            for (key, field) in fields {
                assert_kept(field, &new[key], &format!("{path}.{key}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{path}");
            for (index, item) in items.iter().enumerate() {
                assert_kept(item, &new[index], &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

/// The fixture is a real run of the first release. Never change it.
#[test]
fn a_file_of_format_1_is_opened_whole() {
    let frozen = include_str!("format-1.json");
    assert_kept(&serde_json::from_str(frozen).unwrap(), &reread(frozen), "results");
}

#[test]
fn the_encodings_of_windows_give_the_same_results() {
    let text = results(json!({}), &[with(saxpy("fail"), json!({ "message": "naïve ✕" }))]);
    let marked = format!("\u{feff}{text}\r\n");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let encodings: [Vec<u8>; 3] =
        [marked.clone().into(), utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes)];
    let expected = reread(&text);
    assert_eq!(expected["cells"][0]["message"], "naïve ✕");
    for encoded in encodings {
        assert_eq!(reread(encoded), expected);
    }

    let project = Project::new();
    project.write("unmarked.json", utf16(&text, u16::to_le_bytes));
    let refusal = project.rocmatrix("report unmarked.json").expect(2).stderr;
    assert_contains(&refusal, "unmarked.json: it looks like UTF-16 with no byte order mark");
}

#[test]
fn a_bad_file_is_refused_with_its_name_and_the_reason() {
    let one = |fields| results(json!({}), &[saxpy("pass"), with(saxpy("pass"), fields)]);
    let scattered: Vec<_> =
        (0..200).map(|n| cell(&format!("{n} {n} gfx{n} saxpy"), "pass")).collect();
    let refusals = [
        (results(json!({}), &scattered), "the cells' names make 8000000 combinations"),
        (String::new(), "it is empty"),
        (one(json!({}))[..60].into(), "it is cut short"),
        ("[matrix]".into(), "it is not JSON"),
        ("[1]".into(), "it has no \"format\""),
        (r#"{"format": 1}"#.into(), "it has no list of \"cells\""),
        (r#"{"format": 2, "cells": "moved"}"#.into(), "it has the newer format 2"),
        (r#"{"format": 2, "run": {}, "cells": []}"#.into(), "it has the newer format 2"),
        (one(json!({ "outcome": "\u{1b}[2J" })), r"in cell number 2: unknown variant `\u{1b}[2J`"),
        (one(json!({ "target": null })), "in cell number 2: missing field `target`"),
        (one(json!({ "rocm": 6.1 })), "in cell number 2: \"rocm\" is 6.1; write it in quotes"),
        (one(json!({ "rocm": 6.0 })), "in cell number 2: \"rocm\" is 6.0; write it in quotes"),
        (results(json!({ "shard": { "index": 4, "count": 3 } }), &[]), "there is no such shard"),
    ];
    let project = Project::new();
    for (content, reason) in refusals {
        project.write("bad.json", content);
        let output = project.rocmatrix("report bad.json --out index.html").expect(2);
        assert_contains(&output.stderr, &format!("cannot read bad.json: {reason}"));
        assert!(!project.path("index.html").exists());
    }
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    let project = Project::new();
    std::fs::File::create(project.path("huge.json")).unwrap().set_len(3 << 30).unwrap();
    assert_contains(&project.rocmatrix("report huge.json").expect(2).stderr, "limit of 2048 MiB");
}

#[test]
fn a_report_never_overwrites_its_results() {
    let project = project_of(&[saxpy("pass")]);
    let before = project.read("results.json");
    project.rocmatrix("report . --format csv --out results.json").expect(2);
    assert_eq!(project.read("results.json"), before);
}

#[test]
fn results_without_cells_render_in_every_format() {
    let project = project_of(&[]);
    let marks = ["0 cells", "\"cells\"", "0 cells", "tests=\"0\"", "id,rocm"];
    for (format, mark) in ["html", "json", "markdown", "junit", "csv"].into_iter().zip(marks) {
        assert_contains(&rendered(&project, &format!(". --format {format}")), mark);
    }
}

#[test]
fn a_detail_in_another_tools_shape_is_passed_over_with_a_warning() {
    let own = json!({ "attempts": 2, "versions": { "mine": "1" }, "hip_status": 209 });
    let project = project_of(&[with(saxpy("fail virtual load"), own)]);
    let output = project.rocmatrix("report . --format json").expect(0);
    assert_contains(&output.stderr, "\"attempts\" is passed over");
    assert_eq!(output.json()["cells"][0]["hip_status"]["code"], 209);
}
