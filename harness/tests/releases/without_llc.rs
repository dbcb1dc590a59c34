//! An LLVM that has no llc, as AMD builds it.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use super::installed;
use crate::support::{Project, assert_contains, assert_verdict};

/// Runs the cells with this LLVM and with a copy of it that lacks llc. Both must pass, with the
/// same bytes in their code objects.
fn assert_clang_stands_in(major: u32, axes: &str) {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.3'\nllvm = ['whole', 'cut']\ntarget = 'gfx900'\nkernel = 'saxpy'\n\
         [llvm.whole]\npath = 'whole'\n[llvm.cut]\npath = 'cut'",
    );
    let llvm = installed(&format!("releases/llvm-{major}-"), "bin/llc");
    for name in ["whole", "cut"] {
        fs::create_dir_all(project.path(name).join("bin")).unwrap();
        for tool in ["clang", "llvm-link", "opt", "llc", "ld.lld"] {
            symlink(llvm.join("bin").join(tool), project.path(name).join("bin").join(tool))
                .unwrap();
        }
    }
    fs::remove_file(project.path("cut/bin/llc")).unwrap();

    let (whole, cut): (Vec<Value>, Vec<Value>) =
        project.run(axes).into_iter().partition(|cell| cell["llvm"] == "whole");
    assert!(!cut.is_empty() && cut.len() == whole.len());
    for (whole, cut) in whole.iter().zip(&cut) {
        assert_verdict(cut, "pass shutdown");
        assert_contains(&whole["stages"].to_string(), "bin/llc");
        assert!(!cut["stages"].to_string().contains("bin/llc"));
        assert_eq!(cut["object"], whole["object"], "{}", cut["id"]);
    }
}

#[test]
fn clang_makes_what_llc_would_of_every_shipped_kernel() {
    let kernels = "saxpy,math,reduce,scratch,dynamic-stack,atomics,hidden-args,wave-size,f64,\
                   device-global,hip";
    assert_clang_stands_in(22, &format!("--target gfx942 --kernel {kernels}"));
}

#[test]
fn clang_heeds_target_features_and_code_object_versions() {
    let targets = "gfx90a:sramecc+:xnack-,gfx900:xnack+,gfx1030:wave64";
    assert_clang_stands_in(19, &format!("--target {targets} --code-object 4,5"));
}
