//! Sources as people write them, whose failure would be our fault and no finding.

use super::PASSING;
use crate::support::{Project, assert_contains, assert_verdict, verdict};

const LAUNCH: &str =
    "grid = [4]\nworkgroup = [2]\nargs = [{ buffer = 'u32', expect = [0, 7, 14, 21] }]";

#[test]
fn opencl_builtins_and_relative_include_flags_work() {
    let kernel = "source = 'k.cl'\nflags = ['-Ione', '-include', 'two/b.h']";
    let project = Project::with_matrix(&format!("[kernel.k]\n{kernel}\n{LAUNCH}"));
    project.write("one/a.h", "#define A 3").write("two/b.h", "#define B 4").write(
        "k.cl",
        "#include <a.h>\n\
         __kernel void k(__global uint *x) { size_t i = get_global_id(0); x[i] = (A + B) * i; }",
    );
    let cell = project.run_one(&format!("{PASSING} --kernel k"));
    assert_verdict(&cell, "pass shutdown");
    assert!(cell["stages"].as_array().unwrap().iter().all(|stage| stage["status"] == "ok"));
}

#[test]
fn a_release_without_hips_headers_is_an_error_however_they_are_included() {
    let project = Project::with_matrix("[kernel.k]\nsource = 'k.hip'");
    project.write("k.hip", "#include \"a.h\"").write("a.h", "#include <hip/hip_absent.h>");
    project.rocmatrix(&format!("run --device virtual {PASSING} --kernel k")).expect(3);
    assert_contains(project.cells()[0]["message"].as_str().unwrap(), "without HIP's headers");
}

const HIP: &str = "extern \"C\" __global__ void k(unsigned *x) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&x[i], unsigned(sqrtf(49)) * i);
}";

#[test]
fn an_ordinary_hip_source_is_compiled_with_the_releases_header_for_hiprtc() {
    let project = Project::with_matrix(&format!("[kernel.k]\nsource = 'k.hip'\n{LAUNCH}"));
    for start in ["#include <hip/hip_runtime.h>\n", ""] {
        project.write("k.hip", format!("{start}{HIP}"));
        let cells = project.run("--rocm 6.1,6.3 --llvm 19,22 --target gfx90a --kernel k");
        let verdicts: Vec<_> = cells.iter().map(verdict).collect();
        assert_eq!(verdicts, ["pass shutdown", "fail compile", "pass shutdown", "fail compile"]);
        assert_eq!(cells[1]["cause"]["id"], "hip-headers-too-old");
    }
}

#[test]
fn comgr_compiles_hip_as_hiprtc_would() {
    let project = Project::with_matrix(&format!(
        "[kernel.k]\nsource = 'k.hip'\ncompiler = 'comgr'\n{LAUNCH}"
    ));
    for start in ["#include <hip/hip_runtime.h>\n", ""] {
        project.write("k.hip", format!("{start}{HIP}"));
        let cells = project.run("--rocm 6.0,6.1,6.3 --llvm none --target gfx90a --kernel k");
        assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["pass shutdown"; 3]);
    }
}

#[test]
fn that_header_is_whole_where_conda_has_rewritten_the_paths_in_it() {
    let project = Project::with_matrix(&format!("[kernel.k]\nsource = 'k.hip'\n{LAUNCH}"));
    let cell = project.write("k.hip", HIP).run_one("--rocm 6.0 --llvm 17 --target gfx90a");
    assert_verdict(&cell, "pass shutdown");
}

#[test]
fn fetch_pins_what_a_source_may_turn_out_to_want() {
    let project = Project::with_matrix(&format!("[kernel.k]\nsource = 'k.hip'\n{LAUNCH}"));
    project.write("k.hip", HIP).rocmatrix(&format!("fetch {PASSING}")).expect(0);
    assert_verdict(&project.run_one(&format!("{PASSING} --offline --locked")), "pass shutdown");
}

#[test]
fn printf_is_partial_without_hip_to_answer_it_and_a_null_pointer_is_still_a_fault() {
    let project = Project::with_matrix(&format!("[kernel.k]\nsource = 'k.hip'\n{LAUNCH}"));
    project.write("k.hip", HIP.replace("atomicAdd", "printf(\"%u\", i); atomicAdd"));
    let cells = project.run(&format!("{PASSING} --loader hsa,hip"));
    assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["partial symbol", "pass shutdown"]);
    project.write("k.hip", HIP.replace("&x[i]", "(unsigned *)(unsigned long)x[0]"));
    assert_verdict(&project.run_one(PASSING), "fail dispatch");
}
