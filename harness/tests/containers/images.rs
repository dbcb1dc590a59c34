//! The sources of releases under an engine, pair images, and what becomes of images.

use std::fs;
use std::os::unix::fs::symlink;

use super::{ENGINES, build_image, call};
use crate::releases::installed;
use crate::support::{Output, Project, assert_contains, assert_verdict};

const ONE_CELL: &str = r#"
[matrix]
rocm = ["6.3"]
llvm = ["19"]
target = ["gfx900"]
kernel = ["saxpy"]
"#;

#[test]
#[ignore = "needs Podman and Docker"]
fn a_folder_takes_along_what_it_links_to_and_the_libraries_that_the_image_lacks() {
    let project = Project::with_matrix(&format!("{ONE_CELL}[llvm.own]\npath = 'own, \"llvm\"'"));
    let bin = project.path("own, \"llvm\"/bin");
    fs::create_dir_all(&bin).unwrap();
    let llvm = installed("releases/llvm-19-", "bin/llc");
    for tool in ["clang", "llvm-link", "opt", "ld.lld"] {
        symlink(llvm.join("bin").join(tool), bin.join(tool)).unwrap();
    }
    // An llc that lives in another folder and needs a library from a third.
    project.write("elsewhere/bin/.keep", "").write("system/real.c", "char *real = REAL;");
    project.write(
        "llc.c",
        "#include <unistd.h>\nextern char *real;\nint main(int n, char **v) { execv(real, v); }",
    );
    let (root, llc) = (project.path("").display().to_string(), llvm.join("bin/llc"));
    call(&format!(
        "cc -shared -fPIC '-DREAL={llc:?}' {root}/system/real.c -o {root}/system/libreal.so"
    ));
    call(&format!(
        "cc {root}/llc.c -L{root}/system -lreal -Wl,-rpath,{root}/system -o {root}/elsewhere/bin/llc"
    ));
    symlink(project.path("elsewhere/bin/llc"), bin.join("llc")).unwrap();
    for engine in ENGINES {
        let cell = project.run_one(&format!("--engine {engine} --llvm own"));
        assert_verdict(&cell, "pass shutdown");
        assert!(cell["versions"]["llvm"]["image"].is_string(), "{cell:#}");
    }
}

#[test]
#[ignore = "needs Podman and Docker"]
fn a_release_is_found_in_someone_elses_image() {
    let image = "localhost/theirs:rocm";
    let tables = format!(
        r#"[rocm.theirs]
        image = "{image}"
        [llvm.absent]
        image = "{image}"
        [kernel.own]
        image = "localhost/{{{{ rocm }}}}:rocm"
        run = ["test", "-e", "{{{{ rocm_path }}}}/amdgcn/bitcode/ocml.bc"]"#
    );
    let project = Project::with_matrix(&format!("{ONE_CELL}{tables}"));
    super::repository::lay_out_rocm(&project.path("context/rocm"));
    let lines = "FROM docker.io/library/debian:bookworm\nCOPY rocm /opt/rocm-6.3.3\n\
                 RUN ln -s rocm-6.3.3 /opt/rocm\nUSER nobody\nENTRYPOINT [\"false\"]\n";
    for engine in ENGINES {
        build_image(engine, image, &project.path("context"), lines);
        let cell = project.run_one(&format!("--engine {engine} --rocm theirs --kernel math"));
        assert_verdict(&cell, "pass shutdown");
        let rocm = &cell["versions"]["rocm"];
        assert_eq!([&rocm["version"], &rocm["packager"]], ["6.3.3", "image"]);

        let fetch = project.rocmatrix(&format!("fetch --engine {engine} --llvm absent")).expect(3);
        assert_contains(&fetch.stderr, "localhost/theirs:rocm has no LLVM");

        let own = format!("--engine {engine} --rocm theirs --llvm none --kernel own");
        assert_contains(&project.rocmatrix(&format!("fetch {own}")).expect(0).stdout, image);
        assert_verdict(&project.run_one(&own), "pass run");
    }
}

#[test]
#[ignore = "needs Podman"]
fn a_command_that_needs_two_images_gets_a_pair() {
    let project = Project::with_matrix(
        r#"
        [matrix]
        rocm = ["own"]
        llvm = ["11"]
        target = ["gfx900"]
        kernel = ["both"]

        [rocm.own]
        apt = { base = "docker.io/library/debian:bookworm", packages = ["libhsa-runtime64-1"] }

        [kernel.both]
        run = ["sh", "-ec", "llc --version; ldd {{ rocm_path }}/lib/*/libhsa-runtime64.so.1"]
        "#,
    );
    let cell = project.run_one("--engine podman");
    let log =
        project.read(&format!("reports/latest/cells/{}/log.txt", cell["id"].as_str().unwrap()));
    assert_contains(&log, "LLVM version 11.0.1");
    assert_contains(&log, "libhsakmt.so.1 => /");
    assert!(!log.contains("not found"), "{log}");
}

#[test]
#[ignore = "needs Podman"]
fn only_auto_turns_to_the_host_when_there_is_no_base_image() {
    let settings = "[settings]\nbase_image = 'localhost/absent:0'";
    let project = Project::with_matrix(&format!("{ONE_CELL}{settings}"));
    project.rocmatrix("fetch").expect(0);
    let refused = project.rocmatrix("run --offline --engine podman").expect(3);
    assert_contains(&(refused.stdout + &refused.stderr), "there is no image localhost/absent:0");

    let output = project.rocmatrix("run --offline --engine auto --device virtual").expect(0);
    assert_eq!(output.stderr.matches("using the host instead").count(), 1);
    assert_eq!(project.cells()[0]["engine"], "host");
}

#[test]
#[ignore = "needs Podman and Docker"]
fn an_image_is_built_once_and_pruned_with_the_store() {
    let project = Project::with_matrix(
        r#"
        [matrix]
        rocm = ["own"]
        target = ["gfx900"]
        kernel = ["any"]

        [rocm.own]
        path = "."

        [kernel.any]
        run = ["hostname"]

        [settings]
        image_packages = ["hostname"]
        "#,
    );
    project.write("lib/libhsa-runtime64.so.1", "");
    let rocmatrix = |args: &str| {
        Output::of(project.command(args).env("ROCMATRIX_HOME", project.path("store"))).expect(0)
    };
    let listing = rocmatrix("fetch --containerfiles out").stdout;
    let tag = listing.split('\t').next().unwrap();
    let built =
        || ENGINES.map(|engine| !call(&format!("{engine} images --quiet {tag}")).is_empty());
    for engine in ENGINES {
        assert_contains(&rocmatrix(&format!("fetch --engine {engine}")).stderr, "Building ");
        assert_eq!(rocmatrix(&format!("fetch --engine {engine} --offline")).stderr, "");
    }
    assert_eq!(built(), [true, true]);
    let size = rocmatrix("cache --format json").json()["areas"]["images"]["bytes"].as_u64();
    assert!(size > Some(100_000_000), "{size:?}");

    rocmatrix("cache prune --all");
    assert_eq!(built(), [false, false]);
}
