//! `setup`, `compile` and `run`.

use super::{LAUNCH, TWICE, message, with_kernel};
use crate::support::{Project, assert_contains, assert_verdict};

/// Compiles `twice.cl` with the cell's clang, and counts its own runs.
const COMPILER: &str = r#"#!/bin/sh
printf x >>runs
clang --target=amdgcn-amd-amdhsa -mcpu="$1" -nogpulib -O2 -c twice.cl -o "$2.o" &&
  ld.lld -shared "$2.o" -o "$2"
"#;

fn with_compiler(keys: &str) -> Project {
    let project =
        with_kernel(&format!("compile = ['./cc', '{{{{ target }}}}', '{{{{ output }}}}']\n{keys}"));
    project.write_program("cc", COMPILER);
    project
}

#[test]
fn an_object_with_abi_version_0_and_no_program_headers_is_an_invalid_code_object() {
    const ABI_VERSION: usize = 8;
    const PROGRAM_HEADER_OFFSET: std::ops::Range<usize> = 32..40;
    const PROGRAM_HEADER_COUNT: std::ops::Range<usize> = 56..58;
    let good = crate::support::repository("examples/prebuilt/twice.hsaco");
    let mut object = std::fs::read(good).unwrap();
    object[ABI_VERSION] = 0;
    object[PROGRAM_HEADER_OFFSET].fill(0);
    object[PROGRAM_HEADER_COUNT].fill(0);

    let project = with_kernel("compile = ['cp', 'broken', '{{ output }}']");
    let cell = project.write("broken", object).run_one("--llvm none");
    assert_verdict(&cell, "fail load 0x1010");
    assert_eq!(cell["cause"]["id"], "malformed-code-object");
}

#[test]
fn a_program_that_exits_aborts_or_hangs() {
    let project = with_kernel(
        "run = 'true'\n\
         [kernel.exits]\nrun = ['sh', '-c', 'echo HSA_STATUS_ERROR_INVALID_ISA; exit 7']\n\
         [kernel.aborts]\nrun = ['sh', '-c', 'kill -ABRT $$']\n\
         [kernel.hangs]\nrun = ['sleep', '600']",
    );
    let cells = project.run("--llvm none --kernel own,exits,aborts");
    assert_verdict(&cells[0], "pass run");
    assert_verdict(&cells[1], "fail run 0x100f");
    assert_verdict(&cells[2], "crash run");
    assert_verdict(&project.run_one("--llvm none --kernel hangs --timeout 0.5"), "timeout run");
}

#[test]
fn editing_an_input_rebuilds_and_nothing_else_does() {
    let project = with_compiler(&format!("inputs = 'twice.cl'{LAUNCH}"));
    assert_verdict(&project.run_one(""), "pass shutdown");
    assert_verdict(&project.write("other.cl", "").run_one(""), "pass shutdown");
    assert_eq!(project.read("runs"), "x");
    project.write("twice.cl", TWICE.replace("2 *", "3 *"));
    assert_verdict(&project.run_one(""), "fail verify");
}

#[test]
fn without_inputs_nothing_is_cached() {
    let project = with_compiler(LAUNCH);
    project.run_one("");
    project.run_one("");
    assert_eq!(project.read("runs"), "xx");
}

#[test]
fn a_compiler_that_writes_nothing_is_not_believed() {
    assert_verdict(&with_kernel("compile = 'true'").run_one("--llvm none"), "fail compile");
}

#[test]
fn setup_runs_once_for_each_expansion_and_its_failure_is_its_own_stage() {
    let project = with_kernel(
        "setup = ['./prepare', '{{ target }}', '{{ setup_dir }}']\ninputs = 'prepare'\n\
         run = ['test', '-e', '{{ setup_dir }}/{{ target }}']",
    );
    let script = "#!/bin/sh\nprintf x >>runs\ntouch \"$2/$1\"\n\
                  [ $1 = gfx90a ] || { echo error: no such chip; exit 1; }";
    project.write_program("prepare", script);
    let cells = project.run("--llvm none --rocm 6.1,6.3 --target gfx90a,gfx900");
    assert_eq!(project.read("runs"), "xx");
    assert_verdict(&cells[2], "pass run");
    assert_verdict(&cells[3], "fail setup");
    assert_contains(message(&cells[3]), "no such chip");
}

#[test]
fn a_name_reaches_a_command_as_one_plain_argument() {
    let name = "$(touch x); {{ rocm }} & é";
    let project = with_kernel(&format!(
        "run = 'true'\n[kernel.'{name}']\nenv = {{ GREETING = 'a b' }}\n\
         run = ['sh', '-c', 'printf \"%s|%s\" \"$0\" \"$GREETING\" >seen', '{{{{ kernel }}}}']"
    ));
    project.run_one(&format!("--llvm none --kernel '{name}'"));
    assert_eq!(project.read("seen"), format!("{name}|a b"));
}

#[test]
fn clangs_driver_links_with_the_cells_lld() {
    let project = with_kernel(&format!(
        "compile = ['clang', '--target=amdgcn-amd-amdhsa', '-mcpu={{{{ processor }}}}', \
         '-nogpulib', '-O2', 'twice.cl', '-o', '{{{{ output }}}}']{LAUNCH}"
    ));
    let cells = project.run("--llvm 22 --lld 15,22 --target gfx90a:xnack-");
    assert_verdict(&cells[0], "fail compile");
    assert_eq!(cells[0]["cause"]["id"], "lld-too-old");
    assert_verdict(&cells[1], "pass shutdown");
}

#[test]
fn an_axis_that_a_command_ignores_is_named_and_is_not_tried_as_a_fix() {
    let project = with_compiler(LAUNCH);
    let cell = project.run_one("--code-object 4");
    assert_contains(message(&cell), "`compile` does not pass {{ code_object }} on");
    assert_contains(cell["cause"]["fix"].as_str().unwrap(), "={{ code_object }}");
    let cell = project.run_one("--rocm 6.1 --llvm 22 --try-fixes");
    assert_eq!(
        cell["tried_fixes"][0]["summary"],
        "could not be tried with -mcode-object-version=5"
    );
}

#[test]
fn a_cell_whose_build_failed_only_at_first_is_flaky_on_the_device_that_ran_it() {
    let project = with_compiler(LAUNCH);
    project.write_program("cc", COMPILER.replace("printf x", "mkdir tried && exit 1\nprintf x"));
    let cell = project.run_one("--retries 1");
    assert_eq!([&cell["outcome"], &cell["device"]], ["flaky", "virtual"]);
}

#[test]
fn a_program_that_cannot_be_started_comes_with_a_remedy() {
    for (program, content, remedy) in [
        ("./absent", "", "it is not in /"),
        ("absent", "", "this machine has no absent on its PATH"),
        ("tool", "#!/bin/sh", "write ./tool"),
        ("./twice.cl", "", "chmod +x ./twice.cl"),
        ("./tool", "#!/bin/sh\r\ntrue\r\n", "CRLF"),
        ("./tool", "#!/bin/absent -x\n", "this machine has no /bin/absent"),
        ("./tool", "true", "#!/bin/sh"),
    ] {
        let project = with_kernel(&format!("run = '{program}'"));
        project
            .write_program("tool", content)
            .rocmatrix("run --llvm none --device virtual")
            .expect(3);
        assert_contains(message(&project.cells()[0]), remedy);
    }
}

#[test]
fn a_failed_download_or_a_missing_command_is_an_error_and_no_finding() {
    for keys in [
        "setup = ['sh', '-c', 'echo fatal: Could not resolve host: a.example; exit 128']\nrun = 'true'",
        "compile = ['sh', '-c', 'absent-compiler']",
    ] {
        let project = with_kernel(keys);
        project.rocmatrix("run --llvm none --device virtual").expect(3);
        assert_eq!(project.cells()[0]["outcome"], "error", "{keys}");
    }
}

#[test]
fn a_huge_object_is_refused() {
    let project = with_kernel("object = 'huge'");
    std::fs::File::create(project.path("huge")).unwrap().set_len(20 << 30).unwrap();
    assert_contains(&project.rocmatrix("run").expect(2).stderr, "limit of 1 GiB");
}

#[test]
fn the_summary_names_every_cause_and_blames_no_compiler_for_a_prebuilt_object() {
    const MACHINE: usize = 48;
    const ABI_VERSION: usize = 8;
    let summary_with_zero_at = |offset: usize| {
        let good = crate::support::repository("examples/prebuilt/twice.hsaco");
        let mut object = std::fs::read(good).unwrap();
        object[offset] = 0;
        let project = with_kernel("object = 'broken'");
        project
            .write("broken", object)
            .rocmatrix("run --device virtual --gpu gfx900")
            .expect(0)
            .stdout
    };
    assert_contains(&summary_with_zero_at(MACHINE), "malformed-code-object: 1 cell");
    assert_contains(&summary_with_zero_at(ABI_VERSION), "Also: target-mismatch");
}
