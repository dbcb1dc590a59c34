//! `bisect --axis`.

use serde_json::json;

use super::{assert_boundary, bisect, steps};
use crate::support::{Project, assert_contains};

#[test]
#[ignore = "needs LLVM 20 and 21, a further 300 MB"]
fn llvm_21_is_the_first_whose_objects_rocm_6_0_refuses() {
    let args = "--axis llvm --good 15 --bad 22 --rocm 6.0 --target gfx90a --kernel saxpy";
    let result = bisect(&Project::new(), args, 0);
    assert_boundary(&result, "20", "21", &[]);
    assert!(steps(&result, "search").len() <= 3);
    assert_eq!(steps(&result, "swap"), ["llvm 21 with lld 20 bad", "llvm 20 with lld 21 good"]);
    assert_eq!(result["blame"]["parts"], json!(["compiler"]));
    assert_eq!(result["cause"]["id"], "code-object-too-new");
}

#[test]
fn rocm_6_1_is_the_first_that_knows_gfx1151() {
    let project = Project::new();
    let args = "--axis rocm --good 6.3 --bad 6.0 --llvm 19 --target gfx1151 --kernel saxpy";
    let result = bisect(&project, args, 0);
    assert_boundary(&result, "6.1", "6.0", &[]);
    assert_eq!(result["blame"]["parts"], json!(["runtime"]));
    assert_eq!(result["cause"]["id"], "runtime-lacks-gpu");
    assert!(!project.path("matrix.lock").exists());

    let report = project.rocmatrix(&format!("bisect --device virtual {args}")).expect(0).stdout;
    assert_contains(&report, "The first rocm that works is 6.1.");
    assert_contains(&report, &format!("    rocmatrix bisect --device virtual {args}\n"));
}

#[test]
fn the_linux_that_refuses_a_queue_is_found_inside_a_series() {
    let cell = "--axis driver --rocm 6.3 --llvm 19 --target gfx1151 --kernel saxpy";
    let result = bisect(&Project::new(), &format!("{cell} --good 6.12 --bad 6.12.90"), 0);
    assert_boundary(&result, "6.12.63", "6.12.64", &[]);
    assert_eq!(result["cause"]["id"], "driver-refuses-queue");
}

#[test]
fn a_release_that_cannot_be_had_leaves_an_interval_and_the_swap_blames_the_libraries() {
    let project = Project::with_matrix("[rocm.\"6.2\"]\npath = \"empty\"\n");
    project.write("empty/README", "");
    let args = "--axis rocm --good 6.1 --bad 6.3 --llvm 17 --target gfx90a --kernel math";
    let result = bisect(&project, args, 0);
    assert_boundary(&result, "6.1", "6.3", &["6.2"]);
    assert_eq!(result["blame"]["parts"], json!(["device_libs"]));
    assert_eq!(result["cause"]["id"], "bitcode-too-new");
}

#[test]
fn the_report_shows_what_differs_between_the_objects() {
    let args =
        "--axis code_object --good 4 --bad 6 --rocm 6.1 --llvm 19 --target gfx900 --kernel saxpy";
    let report =
        Project::new().rocmatrix(&format!("bisect --device virtual {args}")).expect(0).stdout;
    assert_contains(&report, "The first code_object that fails is 6.");
    assert_contains(&report, "| code object version | 5 | 6 |");
    assert_contains(&report, "`code-object-too-new`");
}

/// A kernel that is only a program, whose ending depends on the code object axis as `cases` say.
fn scripted(cases: &str) -> Project {
    Project::with_script("code_object", &format!("echo $1 >> tried\ncase $1 in {cases} esac"))
}

const ENDS: &str = "--axis code_object --good 2 --bad 6";

#[test]
fn another_failure_is_stepped_around_unless_any_will_do() {
    let project = scripted("4) kill -ABRT $$;; 5|6) exit 1;;");
    assert_boundary(&bisect(&project, ENDS, 0), "3", "5", &["4"]);
    assert_boundary(&bisect(&project, &format!("{ENDS} --any-failure"), 0), "3", "4", &[]);
}

#[test]
fn a_scan_lists_every_transition() {
    let result = bisect(&scripted("3|6) exit 1;;"), &format!("{ENDS} --scan"), 0);
    let transition =
        |good, bad, is_fix| json!({ "good": good, "bad": bad, "untested": [], "is_fix": is_fix });
    let expected = json!([
        transition("2", "3", false),
        transition("4", "3", true),
        transition("5", "6", false)
    ]);
    assert_eq!(result["transitions"], expected);
}

#[test]
fn retries_keep_a_flake_from_moving_the_boundary() {
    let project = scripted("4) mkdir flaked && exit 1; exit 0;; 6) exit 1;;");
    assert_boundary(&bisect(&project, &format!("{ENDS} --retries 1"), 0), "5", "6", &[]);
    assert!(project.path("flaked").exists());
}

#[test]
fn ends_that_are_not_what_they_were_called_are_exit_3() {
    for (cases, problem) in [
        ("2) exit 1;;", "swap --good and --bad"),
        ("*) exit 1;;", "the good end does not work"),
        ("*) ;;", "the bad end does not fail"),
    ] {
        let project = scripted(cases);
        let result = bisect(&project, ENDS, 3);
        assert_contains(result["problem"].as_str().unwrap(), problem);
        assert!(result["good"].is_null());
        assert_eq!(project.read("tried"), "2\n6\n");
    }
}

#[test]
fn an_interrupted_search_continues_and_a_finished_one_starts_afresh() {
    let project = scripted("5) mkdir waiting && sleep 600;; 6) exit 1;;");
    let mut search = project.command(&format!("bisect --device virtual {ENDS}")).spawn().unwrap();
    while !project.path("waiting").exists() {
        assert!(search.try_wait().unwrap().is_none(), "the search ended by itself");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let pid = rustix::process::Pid::from_child(&search);
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    assert_eq!(search.wait().unwrap().code(), Some(130));

    // Now `mkdir` fails, and so does version 5.
    let result = bisect(&project, ENDS, 0);
    assert_boundary(&result, "4", "5", &[]);
    assert_eq!(steps(&result, "end"), ["2 good", "6 bad"]);
    assert_eq!(project.read("tried"), "2\n6\n4\n5\n5\n");
    bisect(&project, ENDS, 0);
    assert!(project.read("tried").ends_with("5\n5\n2\n6\n4\n5\n"));
}

#[test]
fn a_request_that_is_not_about_one_cell_is_bad_input() {
    let one = "--rocm 6.3 --target gfx900 --kernel saxpy";
    for (args, message) in [
        (
            "--axis llvm --good 17 --bad 19 --kernel saxpy".into(),
            "--rocm (6.0, 6.1, 6.3, 7.2), --target",
        ),
        (format!("--axis llvm --good 15..17 --bad 19 {one}"), "one value of `llvm`"),
        (format!("--axis llvm --good 19 --bad llvm-19 {one}"), "both llvm 19"),
        (format!("--axis llvm --good trunk --bad 19 {one}"), "`trunk`"),
        (format!("--axis target --good gfx900 --bad gfx906 {one}"), "choose from rocm, llvm"),
    ] {
        assert_contains(
            &Project::new().rocmatrix(&format!("bisect {args}")).expect(2).stderr,
            message,
        );
    }
}

#[test]
fn an_include_at_one_end_is_no_second_cell() {
    let project = Project::with_script("rocm", "test $1 = 6.0");
    let include = "\n[[include]]\nrocm = '6.1'\ngpu = 'gfx906'";
    project.write("matrix.toml", project.read("matrix.toml") + include);
    assert_boundary(&bisect(&project, "--axis rocm --good 6.0 --bad 6.1", 0), "6.0", "6.1", &[]);
}
