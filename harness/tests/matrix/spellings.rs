//! A matrix as people type and save it gives the same plan as the clean one.

use super::{cells, values};
use crate::support::{Output, Project};

const CLEAN: &str = r#"[matrix]
rocm = ["3.10", "6.1", "6.10"]
llvm = ["15"]
target = ["gfx90a", "gfx90a:sramecc+:xnack-"]
kernel = ["saxpy"]
code_object = ["4"]
loader = ["hsa-legacy"]
"#;

#[track_caller]
fn assert_same_plan(content: impl AsRef<[u8]>) {
    let project = Project::with_matrix(CLEAN);
    let clean = cells(&project, "");
    assert_eq!(values(&clean, "rocm"), ["3.10", "6.1", "6.10"]);
    assert_eq!(cells(project.write("matrix.toml", content), ""), clean);
}

#[track_caller]
fn assert_same_plan_with(clean: &str, spellings: &[&str]) {
    assert!(CLEAN.contains(clean));
    for spelling in spellings {
        assert_same_plan(CLEAN.replacen(clean, spelling, 1));
    }
}

#[test]
fn a_byte_order_mark_and_crlf() {
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    assert_same_plan(&windows);
    assert_same_plan(windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_same_plan(windows.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
}

#[test]
fn unquoted_versions_keep_their_zeros() {
    assert_same_plan_with(r#""3.10", "6.1", "6.10""#, &["3.10, 6.1, 6.10"]);
}

#[test]
fn one_value_in_place_of_a_list() {
    assert_same_plan_with(r#"["15"]"#, &["15", "'15'"]);
    assert_same_plan_with(r#"["saxpy"]"#, &["'saxpy'"]);
}

#[test]
fn duplicates() {
    assert_same_plan_with(r#""15""#, &["15, '15', 'llvm-15', '15..15'"]);
}

#[test]
fn releases_with_their_product_name() {
    assert_same_plan_with(r#""15""#, &["'llvm-15'", "'LLVM 15'", "'clang15'", "' 15 '"]);
    assert_same_plan_with(r#""6.1""#, &["'ROCm 6.1'", "'rocm-6.1'", "'v6.1'", "'6.1.x'"]);
}

#[test]
fn targets_in_any_case_and_with_their_triple() {
    assert_same_plan_with(r#""gfx90a""#, &["'GFX90A'"]);
    assert_same_plan_with(
        "gfx90a:sramecc+:xnack-",
        &["amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", "gfx90a:xnack-:sramecc+"],
    );
}

#[test]
fn other_words_in_any_case_and_with_either_dash() {
    assert_same_plan_with("saxpy", &["SAXPY"]);
    assert_same_plan_with("hsa-legacy", &["HSA_legacy"]);
    assert_same_plan_with(r#"code_object = ["4"]"#, &["code-object = 'v4'"]);
}

#[test]
fn a_release_is_defined_under_a_header_with_dots() {
    let matrix = CLEAN.replace("\"6.10\"", "\"6.2-rc1\"") + "[rocm.6.2-rc1]\nconda = 6.10";
    assert_eq!(values(&cells(&Project::with_matrix(&matrix), ""), "rocm")[2], "6.2-rc1");
}

#[test]
fn paths_with_a_tilde_spaces_and_accents() {
    let project = Project::new();
    project.write("home/mes noyaux/côté.cl", "").write("projet été/près d'ici.hsaco", "").write(
        "projet été/matrix.toml",
        CLEAN.replace("\"saxpy\"", "'far', 'near'")
            + "[kernel.far]\nsource = '~/mes noyaux/côté.cl'\n"
            + "[kernel.near]\nobject = \"près d'ici.hsaco\"",
    );
    let plan = |home| {
        let mut command = project.command("plan --matrix 'projet été/matrix.toml'");
        Output::of(
            command.env("HOME", project.path(home)).env("ROCMATRIX_HOME", project.path("store")),
        )
    };
    plan("home").expect(0);
    plan("elsewhere").expect(2);
}
