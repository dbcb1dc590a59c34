//! What is recorded when the runtime refuses, crashes, or cannot be loaded at all.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{Output, Project, assert_contains, assert_verdict};

/// Builds `runtime.c` as the release `odd`, with these further arguments for the C compiler.
fn with_runtime(fault: &str, link: &[&str]) -> Project {
    let project = Project::with_matrix(&format!(
        r#"
        rocm.odd.path = "odd"
        [matrix]
        rocm = ["odd"]
        llvm = ["19"]
        target = ["gfx90a"]
        kernel = ["saxpy"]
        env.FAULT = "{fault}""#
    ));
    project.write("odd/lib/runtime.c", include_str!("runtime.c"));
    for (library, link) in [("libneeded.so", &[][..]), ("libhsa-runtime64.so", link)] {
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "runtime.c", "-o", library]).args(link);
        Output::of(cc.current_dir(project.path("odd/lib"))).expect(0);
    }
    project
}

fn cell(fault: &str) -> Value {
    with_runtime(fault, &[]).run_one("")
}

#[test]
fn out_of_resources_is_the_runtimes_verdict_when_the_device_can_be_opened() {
    let cell = cell("0x1008");
    assert_verdict(&cell, "fail init 0x1008");
    assert!(cell["runtime"]["file"].as_str().unwrap().ends_with("odd/lib/libhsa-runtime64.so"));
}

#[test]
fn a_status_without_a_name_keeps_its_number() {
    let cell = cell("0x7777");
    assert_verdict(&cell, "fail init 0x7777");
    assert_eq!(cell["hsa_status"]["name"], Value::Null);
}

#[test]
fn a_crash_keeps_its_signal_its_call_and_a_backtrace() {
    for (fault, signal) in [("segv", "SIGSEGV"), ("heap", "SIGABRT")] {
        let cell = cell(fault);
        assert_verdict(&cell, "crash init");
        assert_eq!([&cell["crash"]["signal"], &cell["crash"]["call"]], [signal, "hsa_init"]);
        assert_contains(&cell["crash"]["backtrace"].to_string(), "(hsa_init)");
    }
}

#[test]
fn a_runtime_whose_dependency_is_missing_is_an_error_that_names_it() {
    let project = with_runtime("0", &["-Wl,--no-as-needed", "-L.", "-lneeded"]);
    fs::remove_file(project.path("odd/lib/libneeded.so")).unwrap();
    project.rocmatrix("run --device virtual").expect(3);
    let cell = &project.cells()[0];
    assert_eq!(cell["outcome"], "error");
    assert_contains(cell["message"].as_str().unwrap(), "libneeded.so");
}
