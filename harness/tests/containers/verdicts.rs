//! Verdicts do not depend on the engine, and those from Debian's packages are the real tools'.

use std::os::unix::fs::symlink;

use super::{ENGINES, call};
use crate::support::{Project, assert_contains, assert_verdict, verdict};

#[test]
#[ignore = "needs Podman and Docker"]
fn the_default_matrix_is_the_same_under_every_engine() {
    // The image of ROCm 7.2 starts from a base that only a registry has.
    let releases = "--rocm 6.0,6.1,6.3";
    let project = Project::new();
    let on_host = project.run(&format!("--engine host {releases}"));
    assert_eq!(on_host.len(), 54);
    for engine in ENGINES {
        let cells = project.run(&format!("--engine {engine} {releases}"));
        assert_eq!(cells.len(), on_host.len());
        let base =
            call(&format!("{engine} inspect --format {{{{.Id}}}} docker.io/library/debian:trixie"));
        for (cell, on_host) in cells.iter().zip(&on_host) {
            let (id, messages) = (&cell["id"], [&cell["message"], &on_host["message"]]);
            assert_eq!(id, &on_host["id"]);
            assert_eq!(verdict(cell), verdict(on_host), "{id} under {engine}: {messages:#?}");
            assert_eq!(cell["engine"], engine);
            let image = cell["versions"]["llvm"]["image"].as_str().unwrap();
            assert!(image.ends_with(&base), "{image} is not {base}");
        }
    }
}

#[test]
#[ignore = "needs Podman"]
fn the_default_matrix_skips_rocm_7_2_where_its_image_cannot_be_built() {
    let cells = Project::new().run("--engine podman --llvm 19 --target gfx900 --kernel saxpy");
    let outcomes: Vec<_> = cells.iter().map(|cell| &cell["outcome"]).collect();
    assert_eq!(outcomes, ["pass", "pass", "pass", "skip"]);
    assert_contains(cells[3]["message"].as_str().unwrap(), "7.2");
}

/// The verdicts were taken with the same packages, by hand.
#[test]
#[ignore = "needs Podman"]
fn debians_releases_run_from_our_containerfiles_beside_condas() {
    let project = Project::new();
    let axes = "--rocm 5.2,6.1@debian --llvm 9,11,17,22 --target gfx900";
    let cells = project.run(&format!("--engine podman {axes}"));
    assert_eq!(cells.len(), 16);
    for cell in &cells {
        let axis = |name: &str| cell[name].as_str().unwrap();
        let expected = match (axis("llvm"), axis("kernel")) {
            ("9" | "11", "math") => "fail bitcode",
            ("22", "math") => "fail link",
            ("22", _) => "fail load 0x1010",
            _ => "pass shutdown",
        };
        assert_verdict(cell, expected);
    }
    let exact = |axis: &str| {
        let records = cells.iter().map(|cell| &cell["versions"][axis]);
        let words = records.filter_map(|record| {
            Some(format!("{}@{}", record["version"].as_str()?, record["packager"].as_str()?))
        });
        words.collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    assert_eq!(exact("rocm"), ["5.2.3@debian", "6.1.2@debian"]);
    assert_eq!(exact("device_libs"), ["5.2.3@debian", "6.0@debian"]);
    assert_eq!(exact("llvm"), ["11.0.1@debian", "17.0.6@conda", "22.1.2@conda", "9.0.1@debian"]);

    // Our pipeline cannot build HIP with clang 9. That is our limit, so it is an error, not a `fail`.
    let hip = "run --engine podman --device none --rocm 5.2 --llvm 9 --target gfx900 --kernel hip";
    assert_contains(&project.rocmatrix(hip).expect(3).stdout, "cannot stop at bitcode");

    // Debian patches its runtime to accept this, which is why the packager is recorded.
    let axes = "--rocm 6.1@debian,6.1@conda --llvm 17 --target gfx900 --gpu gfx906 --kernel saxpy";
    for cell in project.run(&format!("--engine podman {axes}")) {
        assert_eq!(verdict(&cell) == "fail load 0x100d", cell["rocm"] == "6.1@conda", "{cell:#}");
    }
}

#[test]
#[ignore = "needs Podman"]
fn hips_headers_and_the_one_for_hiprtc_are_found_in_an_image() {
    let kernels = [("a", "full", "llvm"), ("b", "bare", "llvm"), ("c", "full", "comgr")];
    let tables = kernels.map(|(name, source, compiler)| {
        format!(
            "[kernel.{name}]\nsource = '{source}.hip'\ncompiler = '{compiler}'\ngrid = 4\n\
             workgroup = 2\nargs = [{{ buffer = 'u32', expect = [0, 2, 4, 6] }}]\n"
        )
    });
    let bare = "extern \"C\" __global__ void k(unsigned *x) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        x[i] = sqrtf(4 + x[i]) * i;
    }";
    let project = Project::with_matrix(&tables.concat());
    project
        .write("bare.hip", bare)
        .write("full.hip", format!("#include <hip/hip_runtime.h>\n{bare}"));
    let axes = "--rocm 6.1@debian --llvm 17 --target gfx90a --kernel a,b,c";
    let cells = project.run(&format!("--engine podman {axes}"));
    assert_eq!(cells.iter().map(verdict).collect::<Vec<_>>(), ["pass shutdown"; 3]);
}

#[test]
#[ignore = "needs Podman"]
fn the_guests_work_on_glibc_2_17() {
    let project = Project::with_matrix(
        r#"
        [matrix]
        rocm = ["6.1"]
        llvm = ["17"]
        target = ["gfx90a"]
        kernel = ["math"]

        [settings]
        base_image = "localhost/glibc:2.17"
        "#,
    );
    let loader = call("podman run --rm --network none localhost/glibc:2.17 /lib64/libc.so.6");
    assert!(loader.contains("version 2.17"), "{loader}");
    assert_verdict(&project.run_one("--engine podman"), "pass shutdown");
}

#[test]
#[ignore = "needs Podman"]
fn a_hip_that_wants_an_executable_stack_loads_on_a_new_glibc() {
    let cell = "--rocm 6.0 --llvm 19 --target gfx90a --kernel saxpy --loader hip";
    assert_verdict(&Project::new().run_one(&format!("--engine podman {cell}")), "pass shutdown");
}

#[test]
#[ignore = "needs Podman and Docker"]
fn a_container_sees_the_files_that_a_kernel_names_outside_its_folder() {
    let project = Project::new();
    project
        .write(
            "project/gpu/matrix.toml",
            "[matrix]\nrocm = '6.3'\nllvm = '19'\ntarget = 'gfx900'\n\
            [kernel.above]\nrun = ['sh', '../tests/run.sh']\n\
            [kernel.linked]\nsource = 'link.cl'\n\
            [kernel.unnamed]\nrun = ['sh', '-c', 'test -e ../data/table']",
        )
        .write("project/tests/run.sh", ". ../tests/beside.sh")
        .write("project/tests/beside.sh", "true")
        .write("project/data/table", "")
        .write("outside/k.cl", "__kernel void k() {}");
    symlink("../../outside/k.cl", project.path("project/gpu/link.cl")).unwrap();
    let run = |engine| {
        let cells = project.run(&format!("--matrix project/gpu --engine {engine}"));
        cells.iter().map(verdict).collect::<Vec<_>>()
    };
    assert_eq!(run("podman"), ["pass run", "partial symbol", "fail run"]);
    // In a repository, all of it is there.
    project.write("project/.git/HEAD", "");
    assert_eq!(run("docker"), ["pass run", "partial symbol", "pass run"]);
}
