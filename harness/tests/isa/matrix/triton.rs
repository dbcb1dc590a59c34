//! Products that Triton compiled, whose layouts owe nothing to ours.

use std::process::Command;

use crate::isa::objdump::assert_decoder_agrees;
use crate::isa::{WHEEL, assert_all_pass, newest_axes};
use crate::support::{Output, Project, repository};

const EVERYWHERE: [&str; 4] = ["fp16", "bf16", "i8", "fp32"];
/// triton_dot.py explains the names.
const FURTHER_CASES: [(&str, &[&str]); 7] = [
    ("gfx908", &[]),
    ("gfx90a", &["fp64", "fp16:16"]),
    ("gfx942", &["fp64", "fp8e4b8", "fp8e5b16:16"]),
    ("gfx950", &["fp64", "fp8e4nv", "fp8e5:16", "e4m3*e2m1", "e2m1*e5m2:16"]),
    ("gfx1100", &[]),
    ("gfx1201", &["fp8e4nv", "fp8e5"]),
    ("gfx1250", &["fp8e4nv", "e4m3*e2m1"]),
];

#[test]
#[ignore = "needs pip, and downloads Triton, NumPy and a wheel of ROCm"]
fn every_type_agrees_with_numpy_on_every_chip() {
    let project = Project::new();
    let python = || {
        let mut command = Command::new("python3");
        command.current_dir(project.path("")).env("PYTHONPATH", project.path("packages"));
        command.env("TRITON_CACHE_DIR", project.path("cache"));
        command
    };
    let install = "-m pip install --no-compile --target=packages triton==3.9.0 numpy";
    Output::of(python().args(install.split(' '))).expect(0);
    for (chip, further) in FURTHER_CASES {
        let script = repository("harness/tests/isa/matrix/triton_dot.py");
        let compiled = Output::of(python().arg(script).arg(chip).args(EVERYWHERE).args(further));
        for line in compiled.expect(0).stdout.lines() {
            let is_plain = line == "fp32" && matches!(chip, "gfx1100" | "gfx1201");
            assert!(
                is_plain || line.contains("v_mfma") || line.contains("v_wmma"),
                "{chip} {line}"
            );
        }
        project.write("matrix.toml", project.read("kernels.toml") + WHEEL);
        let cells = project.run(&newest_axes(chip));
        assert_all_pass(&cells);
        // For gfx12, Triton's LLVM uses forms that llvm-objdump 22 does not read.
        if !chip.starts_with("gfx12") {
            assert_decoder_agrees(&project, &cells);
        }
    }
}
