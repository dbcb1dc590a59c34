//! The shipped kernels on the virtual GPU.
//!
//! `ROCMATRIX_TEST_AXES` replaces the axis flags, for a wider sweep.

use std::{env, fs};

use itertools::Itertools;

use crate::isa::objdump::assert_decoder_agrees;
use crate::isa::{WHEEL, assert_all_pass, newest_axes};
use crate::support::{Project, assert_contains, assert_verdict, repository};

/// The first two link device libraries that LLVM 12 cannot read.
const NEED_NEWER_LLVM: [&str; 3] = ["math", "hidden-args", "dynamic-stack"];

pub fn shipped() -> Vec<String> {
    let entries = fs::read_dir(repository("kernels")).unwrap().map(|entry| entry.unwrap());
    let kernels = entries.filter(|entry| entry.path().join("kernel.toml").exists());
    kernels.map(|entry| entry.file_name().into_string().unwrap()).sorted().collect()
}

fn assert_they_pass(axes: &str) {
    let project = Project::new();
    let cells = project.run(&format!("--rocm 6.3 {axes}"));
    assert_decoder_agrees(&project, &cells);
    assert_all_pass(&cells);
}

#[test]
fn every_kernel_passes_on_each_generation() {
    let axes = env::var("ROCMATRIX_TEST_AXES");
    let axes =
        axes.as_deref().unwrap_or("--llvm 19 --target gfx900,gfx942,gfx1030,gfx1151,gfx1201");
    assert_they_pass(&format!("--kernel {} {axes}", shipped().join(",")));
}

#[test]
#[ignore = "needs a wheel from PyPI, 8 MB, and a Debian mirror"]
fn every_kernel_passes_on_gfx950_and_gfx1250() {
    let project = Project::with_matrix(&format!("[matrix]\ndevice_libs = '7.2'\n{WHEEL}"));
    for target in ["gfx950", "gfx1250"] {
        let cells =
            project.run(&format!("--kernel {} {}", shipped().join(","), newest_axes(target)));
        assert_decoder_agrees(&project, &cells);
        assert_all_pass(&cells);
    }
}

#[test]
fn most_kernels_pass_with_llvm_12() {
    let kernels = shipped().into_iter().filter(|name| !NEED_NEWER_LLVM.contains(&name.as_str()));
    assert_they_pass(&format!("--kernel {} --llvm 12 --target gfx803", kernels.format(",")));
}

#[test]
fn llvm_12_leaves_no_stack_for_recursion() {
    let cell =
        Project::new().run_one("--rocm 6.3 --llvm 12 --target gfx906 --kernel dynamic-stack");
    assert_verdict(&cell, "fail dispatch 0x29");
    assert_contains(&cell["cause"].to_string(), "beyond the scratch that was asked for");
    assert_contains(&cell["cause"]["fix"].to_string(), "use LLVM 14 or later");
}

#[test]
fn a_called_function_on_gfx803_looks_for_its_aperture_at_null_from_v5() {
    let run = |version| {
        let axes = "--rocm 6.3 --llvm 19 --target gfx803 --kernel dynamic-stack";
        Project::new().run_one(&format!("{axes} --code-object {version}"))
    };
    assert_verdict(&run(4), "pass shutdown");
    assert_contains(&run(5)["stages"].to_string(), "read from address 0xc0");
}

#[test]
fn the_full_profile_has_every_kernel() {
    let plan = Project::new().rocmatrix("plan --profile full --format json").expect(0).json();
    let kernels =
        plan["cells"].as_array().unwrap().iter().map(|cell| cell["kernel"].as_str().unwrap());
    assert_eq!(kernels.unique().sorted().collect_vec(), shipped());
}
