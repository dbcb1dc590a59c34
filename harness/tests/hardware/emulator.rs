//! `--device emulator`, with a launcher that puts the virtual driver beneath its command in the way
//! that rocjitsu's does.

use rocmatrix::amdgpu::messages::vgpu::NOTICES_VARIABLE;
use rocmatrix::vgpu::machine::MACHINE_VARIABLE;

use super::rig::{Rig, VIRTUAL_DRIVER, message};
use crate::support::{Output, Project, assert_contains, assert_verdict};

const RUN: &str = "run --device emulator --rocm 6.3 --llvm 19 --kernel saxpy";

/// The launcher is on the `PATH`, and plays a gfx942 whatever the matrix takes it for.
fn run(emulators: &str, args: &str) -> (Rig, Output) {
    let rig = Rig::with(&["gfx942"]);
    let launcher = format!(
        "#!/bin/sh\nunset {NOTICES_VARIABLE}\nread root < \"$2\" || exit 1\nshift 3\n\
         {MACHINE_VARIABLE}=$root LD_PRELOAD={VIRTUAL_DRIVER} exec \"$@\""
    );
    let matrix = "[matrix]\nrocm = ['6.3']\nllvm = ['19']\ntarget = ['gfx942']\nkernel = ['saxpy']";
    rig.project
        .write_program("emulator/bin/emulate", launcher)
        .write("chip.json", format!("{}\n", rig.root))
        .write("matrix.toml", format!("{matrix}\n[emulator]\n{emulators}"));
    let path = std::env::var("PATH").unwrap();
    let path = format!("{}:{path}", rig.project.path("emulator/bin").display());
    let output = Output::of(rig.project.command(&format!("{RUN} {args}")).env("PATH", path));
    (rig, output)
}

#[test]
fn a_chip_with_a_command_runs_and_the_others_are_skipped() {
    let emulators = "gfx942 = ['emulate', '--config', 'chip.json', '--']";
    let (rig, output) = run(emulators, "--target gfx900,gfx942");
    output.expect(0);
    let cells = rig.project.cells();
    assert_verdict(&cells[0], "skip");
    assert_verdict(&cells[1], "pass shutdown");
    assert_eq!(cells[1]["device"], "emulator");
}

#[test]
fn a_cell_that_asks_for_a_linux_is_skipped() {
    let emulators = "gfx942 = ['emulate', '--config', 'chip.json', '--']";
    let (rig, output) = run(emulators, "--driver none,6.18.4");
    output.expect(0);
    let cells = rig.project.cells();
    let cell = |driver| cells.iter().find(|cell| cell["driver"].as_str() == driver).unwrap();
    assert_verdict(cell(None), "pass shutdown");
    assert_verdict(cell(Some("6.18.4")), "skip");
    assert_contains(message(cell(Some("6.18.4"))), "its own driver");
}

#[test]
fn an_emulator_of_another_chip_gives_no_verdict() {
    let (rig, output) =
        run("gfx90a = ['emulate', '--config', 'chip.json', '--']", "--target gfx90a");
    output.expect(3);
    let cell = &rig.project.cells()[0];
    assert_eq!(cell["outcome"], "error");
    assert_contains(message(cell), "should be gfx90a, but the runtime shows");
}

#[test]
fn an_emulator_that_does_not_start_gives_no_verdict() {
    for command in ["['not-installed', '--']", "['emulate', '--config', 'missing.json', '--']"] {
        let (rig, output) = run(&format!("gfx942 = {command}"), "");
        output.expect(3);
        assert_eq!(rig.project.cells()[0]["outcome"], "error");
    }
}

#[test]
fn a_matrix_without_emulators_is_bad_input() {
    assert_contains(&Project::new().rocmatrix(RUN).expect(2).stderr, "[emulator]");
}
