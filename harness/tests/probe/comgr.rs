//! Compiling through a release's own comgr.

use std::path::PathBuf;
use std::process::Command;

use super::{assert_all, project};
use crate::support::{Output, Project, assert_contains, assert_verdict};

const KEYS: &str = r#"
compiler = "comgr"
grid = [1]
workgroup = [1]
args = [{ buffer = "f32", data = [9], expect = [3] }]
"#;

#[test]
fn opencl_is_compiled_with_its_header_and_the_device_libraries() {
    let source = "#include \"root.h\"\n__kernel void k(__global float *x) { *x = ROOT(x[get_global_id(0)]); }";
    let project = project("k.cl", source, &format!("{KEYS}libraries = [\"ocml\"]"));
    project.write("root.h", "#define ROOT sqrt");
    let cells = project.run("--rocm 6.0,6.3 --code-object 4,5");
    assert_all(&cells, 4, "pass shutdown");
    let versions: Vec<_> =
        cells.iter().map(|cell| &cell["object"]["code_object_version"]).collect();
    assert_eq!(versions, [4, 5, 4, 5]);
}

#[test]
fn llvm_ir_is_linked_with_the_device_libraries() {
    let source = r#"
        target triple = "amdgcn-amd-amdhsa"
        declare float @__ocml_sqrt_f32(float)
        define amdgpu_kernel void @k(ptr addrspace(1) %x) {
          %value = load float, ptr addrspace(1) %x
          %root = call float @__ocml_sqrt_f32(float %value)
          store float %root, ptr addrspace(1) %x
          ret void
        }"#;
    let cell = project("k.ll", source, &format!("{KEYS}libraries = [\"ocml\"]")).run_one("");
    assert_verdict(&cell, "pass shutdown");
}

#[test]
fn a_refusal_has_its_stage_and_the_compilers_words() {
    for (body, verdict, words) in [
        ("*x = ;", "fail compile", "expected expression"),
        ("float absent(void); *x = absent();", "fail link", "absent"),
    ] {
        let source = format!("__kernel void k(__global float *x) {{ {body} }}");
        let cell = project("k.cl", &source, KEYS).run_one("");
        assert_verdict(&cell, verdict);
        assert_contains(cell["message"].as_str().unwrap(), words);
    }
}

#[test]
#[ignore = "needs Debian's comgr 3"]
fn the_device_libraries_of_comgr_3_make_a_kernel_that_passes() {
    let project = Project::with_matrix(
        "[matrix]\nrocm = '6.3'\ndevice_libs = 'taken'\nllvm = '22'\n\
         target = ['gfx900', 'gfx1201']\nkernel = 'math'\n[rocm.taken]\npath = 'taken'",
    );
    let tree = PathBuf::from(std::env::var("ROCMATRIX_TEST_COMGR3").unwrap());
    let libraries = tree.join("usr/lib/x86_64-linux-gnu");
    let bitcode = project.path("taken/amdgcn/bitcode");
    // This comgr needs a newer C library than the machine may have.
    let mut probe = Command::new(libraries.join("ld-linux-x86-64.so.2"));
    probe.arg("--library-path").arg(&libraries);
    probe.args([concat!(env!("OUT_DIR"), "/probe"), "device-libs"]);
    Output::of(probe.arg(libraries.join("libamd_comgr.so.3")).arg(&bitcode)).expect(0);

    assert!(bitcode.join("oclc_isa_version_950.bc").is_file());
    assert!(!bitcode.join("temporary").exists());
    assert_all(&project.run(""), 2, "pass shutdown");
}
