use std::fs;

use tempfile::TempDir;

use super::*;

/// Each file holds `4.5.2-164`, which only `.info/version` is read for.
fn tree(files: &[&str]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for file in files {
        let path = root.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "4.5.2-164\n").unwrap();
    }
    root
}

#[test]
fn rocm_is_found_in_every_layout() {
    let layouts = [
        ("hsa/lib/libhsa-runtime64.so.1", "lib/ocml.amdgcn.bc"),
        ("lib/libhsa-runtime64.so.1", "amdgcn/bitcode/ocml.bc"),
        ("lib/libhsa-runtime64.so.1", "lib/llvm/lib/clang/18/lib/amdgcn/bitcode/ocml.bc"),
        ("core-7.14/lib/libhsa-runtime64.so.1", "core-7.14/lib/llvm/amdgcn/bitcode/ocml.bc"),
        ("lib64/libhsa-runtime64.so", "lib/amdgcn/bitcode/ocml.bc"),
        ("build/rocr/lib/libhsa-runtime64.so.1", "build/amdgcn/bitcode/ocml.bc"),
        ("libhsa-runtime64.so.1.14.0", "ocml.bc"),
        (
            "_rocm_sdk_core/lib/libhsa-runtime64.so.1",
            "_rocm_sdk_core/lib/llvm/amdgcn/bitcode/ocml.bc",
        ),
        (
            "usr/lib/x86_64-linux-gnu/libhsa-runtime64.so.1",
            "usr/lib/llvm-17/lib/clang/17/amdgcn/bitcode/ocml.bc",
        ),
    ];
    for (runtime, ocml) in layouts {
        let root = tree(&[runtime, ocml]);
        let found = rocm(root.path()).unwrap();
        let runtime = found.prefix.join(runtime);
        assert_eq!(found.library_dirs, [runtime.parent().unwrap()]);
        assert_eq!(found.runtime, Some(runtime));
        assert_eq!(found.device_libs.as_deref(), found.prefix.join(ocml).parent());
    }
}

#[test]
fn tritons_own_bitcode_is_not_taken_for_the_releases() {
    let root = tree(&["lib/libhsa-runtime64.so", "lib/bitcode/ocml.bc"]);
    assert_eq!(rocm(root.path()).unwrap().device_libs, None);
}

#[test]
fn a_library_goes_by_its_soname() {
    let root = tree(&["lib/libamdhip64.so", "lib/libamdhip64.so.6", "lib/libamdhip64.so.6.3.4"]);
    let found = rocm(root.path()).unwrap();
    assert_eq!(found.hip, Some(found.prefix.join("lib/libamdhip64.so.6")));
    assert_eq!(found.runtime, None);
}

#[test]
fn the_version_of_rocm_comes_from_whatever_tells_it() {
    let runtime = "lib/libhsa-runtime64.so.1";
    let cases = [
        ("", vec![runtime, ".info/version"], Some("4.5.2")),
        ("", vec!["lib/libhsa-runtime64.so.1.3.40301"], Some("4.3.1")),
        ("", vec![runtime, "conda-meta/rocr-runtime-6.1.0-h21e374e_1.json"], Some("6.1.0")),
        ("x-rocm-runtime-6.0.2", vec!["x-rocm-runtime-6.0.2/libhsa-runtime64.so"], Some("6.0.2")),
        ("", vec![runtime, "conda-meta/rocm-device-libs-5.2.3-2.json"], Some("5.2.3")),
        // AMD gave its package of the device libraries these numbers in every release.
        ("", vec![runtime, "conda-meta/rocm-device-libs-0.0.1-0.json"], None),
        ("", vec![runtime, "conda-meta/rocm-device-libs-1.0.0.559-0.json"], None),
        // That is ROCr's own number, which several releases share.
        ("", vec!["lib/libhsa-runtime64.so.1.13.0"], None),
    ];
    for (prefix, files, version) in cases {
        let root = tree(&files);
        let found = rocm(&root.path().join(prefix)).unwrap();
        assert_eq!(found.version.as_deref(), version, "{files:?}");
    }
}

#[test]
fn amds_manifest_adds_the_date_of_a_nightly() {
    let cases = [
        ("", "4.5.2a20261025", "4.5.2a20261025"),
        ("_rocm_sdk_core/", "4.5.2a20261025", "4.5.2a20261025"),
        ("_rocm_sdk_core/", "4.5.2rc3", "4.5.2"),
        ("", "9.9.0a20261025", "4.5.2"),
    ];
    for (top, in_manifest, version) in cases {
        let files =
            ["lib/libhsa-runtime64.so.1", ".info/version", "share/therock/therock_manifest.json"];
        let files = files.map(|file| format!("{top}{file}"));
        let root = tree(&files.each_ref().map(String::as_str));
        let manifest = format!(r#"{{"rocm_package_version": "{in_manifest}"}}"#);
        fs::write(root.path().join(&files[2]), manifest).unwrap();
        assert_eq!(rocm(root.path()).unwrap().version.as_deref(), Some(version));
    }
}

#[test]
fn a_runtime_with_no_package_is_known_by_its_build_id() {
    let cases = [
        ("1.7.0-rocm-rel-5.4-104-8c88", "roc-5.4.2", Some("5.4.2")),
        ("1.7.0-rocm-rel-5.4-104-8c88", "roc-5.3.0", Some("5.4")),
        // Anyone can build a runtime with the compiler of some release.
        ("1.21.0-local-build-d7a0", "roc-5.4.2", None),
    ];
    for (id, compiler, version) in cases {
        let root = tree(&["libhsa-runtime64.so"]);
        let text =
            format!("\0ROCR BUILD ID: \"{id}\"\0AMD clang (llvm-project {compiler} 22506)\0");
        fs::write(root.path().join("libhsa-runtime64.so"), text).unwrap();
        let found = rocm(root.path()).unwrap();
        assert_eq!(found.version.as_deref(), version);
        assert_eq!(found.packages[0].to_string(), format!("rocr={}", id.replacen('-', "=", 1)));
    }
}

#[test]
fn tools_of_two_releases_are_not_mixed() {
    let root = tree(&["bin/clang-19", "bin/clang-9", "bin/llc-9", "bin/opt", "bin/clang-format"]);
    let found = llvm(root.path()).unwrap();
    let tools = [(Tool::Clang, "bin/clang-19"), (Tool::Opt, "bin/opt")];
    assert_eq!(found.tools, tools.map(|(tool, file)| (tool, found.prefix.join(file))).into());
}

#[test]
fn the_prefix_of_llvm_is_the_folder_above_its_tools() {
    for (named, bin) in [("", "build/bin"), ("", "llvm/bin"), ("bin", "bin"), ("bin/llc", "bin")] {
        let root = tree(&[&format!("{bin}/llc")]);
        let found = llvm(&root.path().join(named)).unwrap();
        assert_eq!(found.prefix.join("bin"), root.path().canonicalize().unwrap().join(bin));
    }
}

#[test]
fn a_folder_without_a_release_yields_nothing() {
    let root = tree(&["lib/libz.so.1", "bin/gcc"]);
    assert_eq!(find_releases(Some(root.path())), FoundReleases::default());
    assert_eq!(find_releases(Some(&root.path().join("absent"))), FoundReleases::default());
}
