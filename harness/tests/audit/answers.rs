//! What `audit` says of each GPU.

use serde_json::json;

use super::{audit, code, library, statuses, zip};
use crate::support::{Project, assert_contains};

fn with_wheel() -> Project {
    let (core, blas) = (library(&["gfx90a", "gfx1030", "gfx1100"]), "pkg/blas/library/a");
    let wheel = zip(&[
        ("pkg/libcore.so", &core),
        (&format!("{blas}_gfx90a.hsaco"), code("gfx90a")),
        (&format!("{blas}_gfx1100.hsaco"), code("gfx1100")),
        ("pkg/__init__.py", b""),
    ]);
    let project = Project::new();
    project.write("a.whl", wheel);
    project
}

#[test]
fn each_gpu_is_covered_partly_covered_or_missing() {
    let project = with_wheel();
    let found = audit(&project, "a.whl --gpu 'MI210,gfx1030,RX 7600' --gpu gfx1201", 1);
    let expected = "gfx90a covered, gfx1030 partly, gfx1102 missing 11.0.0, gfx1201 missing";
    assert_eq!(statuses(&found), expected);
    assert_eq!(found["gpus"][1]["lacking"], json!(["pkg/blas/library/"]));
    assert_eq!(found["objects"], 5);
    assert_eq!(found["targets"], json!(["gfx90a", "gfx1030", "gfx1100"]));
    assert_eq!(found["code_object_versions"], json!([5]));
    audit(&project, "a.whl --gpu gfx90a,gfx1100", 0);
}

#[test]
fn the_answer_for_all_gpus_fits_a_screen() {
    let text = with_wheel().rocmatrix("audit a.whl").expect(0).stdout;
    assert!(text.lines().count() <= 24, "{text}");
    assert_contains(&text, "needs ROCm 5.2 or later");
    assert_contains(&text, "lacking in pkg/blas/library/");
    assert_contains(&text, "can use HSA_OVERRIDE_GFX_VERSION=11.0.0");
    assert_contains(&text, "Missing, and no override is safe: gfx803, gfx900");
}

#[test]
fn generic_targets_and_features_count() {
    let project = Project::new();
    project.write("lib.so", library(&["gfx11-generic", "gfx90a:xnack+"]));
    let found = audit(&project, "lib.so --gpu gfx1151,gfx90a,gfx90a:xnack+", 1);
    assert_eq!(statuses(&found), "gfx1151 covered, gfx90a missing, gfx90a:xnack+ covered");
    assert_eq!(found["oldest_rocm"], "6.4");
}

#[test]
fn a_file_without_code_covers_nothing() {
    let project = Project::new();
    assert_eq!(audit(&project, "/bin/sh", 0)["objects"], 0);
    assert_eq!(statuses(&audit(&project, "/bin/sh --gpu gfx900", 1)), "gfx900 missing");
}

#[test]
fn a_bundled_runtime_and_a_compilers_constants_are_no_code_of_the_package() {
    let magic_in_x86_code = b"\xba\x10\xff\x10\xad\x01\0\0\0\x48\x89\x94\x24\x80\0\0\0".repeat(9);
    let project = Project::new();
    project.write("lib/libk.so", library(&["gfx90a"])).write("lib/libLLVM.so", magic_in_x86_code);
    project.write("lib/libhsa-runtime64-0123abcd.so.1", library(&["gfx1030"]));
    let found = audit(&project, "lib --gpu gfx90a,gfx1030", 1);
    assert_eq!(statuses(&found), "gfx90a covered, gfx1030 missing");
    assert_eq!(found["problems"], json!([]));
}

#[test]
fn bad_input_is_refused_with_its_reason() {
    let project = with_wheel();
    project.write("cut.whl", &std::fs::read(project.path("a.whl")).unwrap()[..100]);
    for (args, reason) in [
        ("absent.whl", "cannot read absent.whl"),
        ("cut.whl", "cut short"),
        ("a.whl --gpu 'RX 6700 XTT'", "did you mean `RX 6700 XT`?"),
        ("a.whl --gpu gfx1199", "unknown chip `gfx1199`"),
        ("a.whl --gpu ,", "--gpu is empty"),
        ("a.whl --rocm nine", "nine"),
    ] {
        assert_contains(&project.rocmatrix(&format!("audit {args}")).expect(2).stderr, reason);
    }
}

#[test]
fn a_name_in_a_package_cannot_drive_the_terminal() {
    let project = Project::new();
    let members = [("\x1b[2J.so", &library(&["gfx90a"])[..]), ("b.so", &library(&["gfx1100"]))];
    let text = project.write("a.whl", zip(&members)).rocmatrix("audit a.whl").expect(0).stdout;
    assert!(text.contains("[2J.so") && !text.contains('\x1b'), "{text}");
}
