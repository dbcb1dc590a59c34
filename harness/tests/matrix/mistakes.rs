//! Each mistake is refused with its line, and with what would be right.

use super::{ONE_CELL, assert_refused};
use crate::support::{Project, assert_contains};

#[test]
fn a_bad_key_or_value_is_shown_with_advice() {
    for (line, advice) in [
        ("kernels = ['saxpy']", "did you mean `kernel`?"),
        ("kernel = ['saxy']", "did you mean `saxpy`?"),
        ("kernel = []", "`kernel` is empty; give it a value such as \"saxpy\""),
        ("kernel = ['']", "is empty"),
        ("kernel = true", "takes a string, not true"),
        ("kernel = “saxpy”", "use straight quotes"),
        ("lld = 19.1.7", "needs quotes"),
        ("lld = '19..15'", "the lower version comes first"),
        ("lld = '17, 19'", "a list is written"),
        ("lld = 'trunk'", "[llvm.NAME]"),
        ("device_libs = '6.1@debain'", "did you mean `debian`?"),
        ("device_libs = '>90'", "the known ones are"),
        ("gpu = 'sm_80'", "gfx"),
        ("code_object = 7", "choose from 2, 3, 4, 5, 6, default"),
        ("loader = 'hpi'", "did you mean `hip`?"),
        ("env = { 'A=B' = '1' }", "environment variable"),
        ("[[exclud]]", "did you mean `exclude`?"),
        ("[llvm.none]", "another name"),
        ("```", "Markdown"),
        ("[rocm.site]", "exactly one of"),
        ("[profile.'a,b']", "comma"),
    ] {
        assert_refused(&Project::with_matrix(&format!("{ONE_CELL}{line}\n")), 5, advice);
    }
}

#[test]
fn a_mistake_in_a_release_or_a_setting_is_shown_with_its_line() {
    for (table, advice) in [
        ("[rocm.site]\napt = { base = 'debian', package = 'a' }", "did you mean `packages`?"),
        ("[rocm.site]\napt = { base = 'debian', packages = 'a', key = 'k' }", "`repository`"),
        ("[settings]\nimage_packages = ['g++', 'a b']", "is not a package"),
        ("[settings.mirrors]\n'docker.io' = 'a b'", "is not an image"),
    ] {
        assert_refused(
            &Project::with_matrix(&format!("{ONE_CELL}kernel = 'saxpy'\n{table}")),
            7,
            advice,
        );
    }
}

#[test]
fn the_line_is_shown_and_underlined() {
    let project = Project::with_matrix("\u{feff}[matrix]\r\n# é\r\ntraget = 'gfx90a'\r\n");
    assert_eq!(
        project.rocmatrix("plan").expect(2).stderr,
        "error: unknown key `traget`; did you mean `target`?\n \
         --> matrix.toml:3:1\n  |\n3 | traget = 'gfx90a'\n  | ^^^^^^\n"
    );
}

#[test]
fn a_mistake_in_the_layout_is_named() {
    for (matrix, advice) in [
        ("rocm = ['6.3']", "`rocm` belongs under [matrix]"),
        ("[matrix]\nrocm = '6.3'\nkernel = 'saxpy'", "has no `target`"),
        ("", "has no `rocm`"),
        ("format = 2\n[novelty]", "upgrade"),
    ] {
        assert_refused(&Project::with_matrix(matrix), 1, advice);
    }
    assert_refused(&Project::with_matrix("[kernel]\nsource = 'a.cl'"), 2, "[kernel.NAME]");
}

#[test]
fn a_profile_or_a_kernel_that_is_not_chosen_is_checked_for_slips() {
    for (table, advice) in [
        ("[profile.other]\nkernel = 'mth'", "did you mean `math`?"),
        ("[kernel.other]\nsorce = 'a.cl'", "did you mean `source`?"),
    ] {
        let project = Project::with_matrix(&format!("{ONE_CELL}kernel = 'saxpy'\n{table}"));
        assert_refused(&project, 7, advice);
    }
}

#[test]
fn a_bad_flag_is_named() {
    let stderr = Project::new().rocmatrix("plan --kernel saxpy,mth").expect(2).stderr;
    assert_eq!(stderr, "error: --kernel: unknown kernel `mth`; did you mean `math`?\n");
}

#[test]
fn a_file_that_is_no_matrix_is_refused() {
    let project = Project::new();
    let refusal = |flags| project.rocmatrix(&format!("plan {flags}")).expect(2).stderr;
    assert_contains(&refusal("--matrix absent.toml"), "cannot read absent.toml");
    project.write("large.toml", vec![b'#'; (8 << 20) + 1]);
    assert_contains(&refusal("--matrix large.toml"), "limit of 8 MiB");
    project.write("latin.toml", b"[matrix]\n# caf\xe9\n");
    assert_contains(&refusal("--matrix latin.toml"), "latin.toml:2: this line is not UTF-8");
    let unmarked: Vec<u8> = ONE_CELL.encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("wide.toml", unmarked);
    assert_contains(&refusal("--matrix wide.toml"), "UTF-16 with no byte order mark");
}

#[test]
fn a_name_too_long_for_a_folder_is_refused_before_the_run() {
    let matrix = format!("{ONE_CELL}[kernel.'{}']\nrun = 'true'", "é".repeat(50));
    assert_contains(&Project::with_matrix(&matrix).rocmatrix("plan").expect(2).stderr, "shorter");
}
