//! The ways to give `explain` its input. The rules have their own tests, beside them.

use std::fs::File;

use serde_json::json;

use crate::support::{Output, Project, assert_contains};

const LOG: &str = "linking\r\n\x1b[31mld.lld: error: unknown abi\r\n version: \x04\x1b[0m\r\n";

fn first_cause(output: Output) -> String {
    output.expect(0).json()["causes"][0]["id"].as_str().unwrap().into()
}

#[test]
fn a_log_comes_from_a_file_in_either_encoding_or_from_stdin() {
    let project = Project::new();
    project.write("utf8", [b"\xff\x00\xc3", LOG.as_bytes()].concat());
    project.write(
        "utf16",
        format!("\u{feff}{LOG}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    for name in ["utf8", "utf16"] {
        assert_eq!(
            first_cause(project.rocmatrix(&format!("explain {name} --format json"))),
            "lld-too-old"
        );
    }
    let mut piped = project.command("explain - --format json");
    piped.stdin(File::open(project.path("utf8")).unwrap());
    assert_eq!(first_cause(Output::of(&mut piped)), "lld-too-old");
}

#[test]
fn a_status_or_a_message_may_stand_in_for_the_file() {
    for input in
        ["0x100D", "4109", "HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS", "209", "'load gave 0x100d'"]
    {
        let output = Project::new().rocmatrix(&format!("explain {input} --format json"));
        assert_eq!(first_cause(output), "target-mismatch", "{input}");
    }
}

#[test]
fn the_text_says_how_to_tell_the_suspects_apart() {
    let text = Project::new().rocmatrix("explain 4112").expect(0).stdout;
    assert_contains(&text, "HSA_STATUS_ERROR_INVALID_CODE_OBJECT (0x1010, 4112)");
    assert_contains(&text, "1. code-object-too-new (possible)");
    assert_eq!(text.matches("To tell:").count(), 4);
}

#[test]
fn where_nothing_fits_it_says_so() {
    let project = Project::new();
    project.write("log", "disk full");
    assert_eq!(project.rocmatrix("explain log").expect(0).stdout, "No known cause fits.\n");
    for input in ["log", "0x7777", "HSA_STATUS_SUCCESS"] {
        let output = project.rocmatrix(&format!("explain {input} --format json")).expect(0);
        assert_eq!(output.json()["causes"], json!([]));
    }
}

#[test]
fn bad_input_is_refused_with_the_reason() {
    let project = Project::new();
    File::create(project.path("huge")).unwrap().set_len(65 << 20).unwrap();
    for (input, reason) in [
        ("absent.log", "neither a file nor a status"),
        ("/bin/sh", "try `rocmatrix inspect`"),
        ("huge", "limit of 64 MiB"),
        ("/dev/zero", "limit of 64 MiB"),
    ] {
        assert_contains(&project.rocmatrix(&format!("explain {input}")).expect(2).stderr, reason);
    }
}
