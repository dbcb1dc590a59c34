//! Any program that writes JUnit XML.

use serde_json::json;

use super::{assert_rows, run_with_error, text, with_kernel};
use crate::support::{Project, assert_contains, assert_verdict};

const PASSES: &str = "<testcase classname='m' name='a' time='0.25'/>";
const FAILS: &str = "<testcase name='b'><failure message='1 is&#10;not 2'/></testcase>";
const SKIPS: &str = "<testcase name='c'><skipped message='no GPU'/></testcase>";

/// A program that reports these tests, and then runs `ending`.
fn reporting(tests: &[&str], ending: &str) -> Project {
    let project = Project::with_script("junit", &format!("cp tests.xml \"$1\"; {ending}"));
    project.write("tests.xml", xml(tests));
    project
}

fn xml(tests: &[&str]) -> String {
    format!("<testsuite>\n{}\n</testsuite>", tests.join("\n"))
}

#[test]
fn a_failed_test_fails_the_cell_whatever_the_exit_code() {
    for ending in ["exit 0", "exit 1"] {
        let cell = reporting(&[PASSES, FAILS, SKIPS], ending).run_one("");
        assert_verdict(&cell, "fail run");
        assert_eq!(cell["message"], "1 of 3 tests failed; b: 1 is not 2");
        let expected = json!([
            { "name": "m.a", "outcome": "pass", "message": null, "seconds": 0.25 },
            { "name": "b", "outcome": "fail", "message": "1 is not 2", "seconds": null },
            { "name": "c", "outcome": "skip", "message": "no GPU", "seconds": null },
        ]);
        assert_eq!(cell["tests"], expected);
    }
}

#[test]
fn passing_tests_do_not_hide_how_the_program_ended() {
    for (ending, verdict) in
        [("", "pass run"), ("exit 1", "fail run"), ("kill -SEGV $$", "crash run")]
    {
        let cell = reporting(&[PASSES, SKIPS], ending).run_one("");
        assert_verdict(&cell, verdict);
        assert_rows(&cell, &["m.a pass", "c skip"]);
    }
}

#[test]
fn a_program_that_ran_no_test_is_no_pass() {
    assert_verdict(&reporting(&[SKIPS], "").run_one(""), "partial run");
    for (project, message) in [
        (reporting(&[], "exit 0"), "the suite ran no test"),
        (reporting(&[], "exit 5"), "the suite ran no test: sh exited with 5"),
        (Project::with_script("junit", ""), "wrote nothing to {{ junit }}"),
        (Project::with_script("junit", "mkdir \"$1\""), "must be written as one file"),
    ] {
        assert_contains(text(&run_with_error(&project)["message"]), message);
    }
    assert_verdict(&Project::with_script("junit", "exit 1").run_one(""), "fail run");
}

#[test]
fn broken_xml_is_an_error_unless_a_crash_cut_it_short() {
    let unclosed = [PASSES, "  <testcase name='b'>"];
    let cell = run_with_error(&reporting(&unclosed, "exit 1"));
    assert_contains(text(&cell["message"]), "broken at line 4, column 1");
    assert_verdict(&reporting(&unclosed, "kill -SEGV $$").run_one(""), "crash run");
}

#[test]
fn a_byte_order_mark_changes_nothing() {
    let marked = format!("\u{feff}{}", xml(&[PASSES]));
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [marked.into_bytes(), utf16] {
        assert_rows(&reporting(&[], "").write("tests.xml", bytes).run_one(""), &["m.a pass"]);
    }
}

#[test]
fn tests_that_fail_in_turn_are_both_flaky() {
    let project = reporting(&[PASSES, FAILS, SKIPS], "cp second.xml tests.xml");
    let second = ["<testcase name='m.a'><error/></testcase><testcase name='b'/>", SKIPS];
    let cell = project.write("second.xml", xml(&second)).run_one("--retries 1");
    assert_verdict(&cell, "flaky run");
    assert_rows(&cell, &["m.a flaky", "b flaky", "c skip"]);
}

#[test]
fn a_misplaced_key_or_variable_is_refused() {
    for (keys, message) in [
        ("suite = 'pytset'\nrun = ['true']", "pytest"),
        ("suite = 'gtest'\ncompile = ['true']", "needs a `run` command"),
        ("compile = ['true', '{{ junit }}']", "only `run` has a `junit`"),
    ] {
        assert_contains(&with_kernel(keys).rocmatrix("plan").expect(2).stderr, message);
    }
}

#[test]
fn a_missing_library_is_an_error_wherever_the_report_has_it() {
    for failure in [
        "<error message='collection failure'>E ModuleNotFoundError: No module named 'a'</error>",
        "<failure message='liba.so: cannot open shared object file&#10;see the manual'/>",
    ] {
        super::run_with_error(&reporting(
            &[&format!("<testcase name='a'>{failure}</testcase>")],
            "",
        ));
    }
}

#[test]
fn a_password_in_the_name_of_a_test_is_left_out() {
    let test = "<testcase name='get[https://me:s3cret@a.example/?page=1]'/>";
    assert_eq!(
        reporting(&[test], "").run_one("")["tests"][0]["name"],
        "get[https://a.example/?page=1]"
    );
}
