//! `inspect` on sound files, and on files with one defect or several.

use std::fs::File;

use rocmatrix::amdgpu::code_object::CodeObject;
use serde_json::{Value, json};

use super::objects::{
    ABI_VERSION, MACHINE, OBJECTS, PROGRAM_HEADER_COUNT, built, bundle, compressed, host_file,
    patched,
};
use crate::support::{Output, Project, assert_contains};

fn inspect(file: &[u8], flags: &str) -> Output {
    Project::new().write("file", file).rocmatrix(&format!("inspect file {flags}"))
}

fn described(file: &[u8]) -> Value {
    inspect(file, "--format json").expect(0).json()
}

#[track_caller]
fn assert_problems(file: &[u8], expected: &[&str]) {
    let problems = described(file)["problems"].as_array().unwrap().clone();
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, expected) in problems.iter().zip(expected) {
        assert_contains(problem.as_str().unwrap(), expected);
    }
}

fn replaced(file: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let at = file.windows(old.len()).position(|window| window == old).unwrap();
    [&file[..at], new, &file[at + old.len()..]].concat()
}

#[test]
fn every_version_is_described_in_one_shape() {
    for version in 2..=6 {
        let file = described(OBJECTS.version(version));
        assert_eq!(file["code_object_version"], version);
        assert_eq!(file["problems"], json!([]));
        assert_contains(file["target"].as_str().unwrap(), "gfx900");
        assert_contains(file["producer"].as_str().unwrap(), "LLD");

        let kernel = &file["kernels"][0];
        assert_eq!(kernel["name"], "scale");
        assert_eq!(kernel["symbol"], if version == 2 { "scale" } else { "scale.kd" });
        assert_eq!(kernel["required_workgroup_size"], json!([64, 1, 1]));
        assert_eq!([&kernel["wave_size"], &kernel["descriptor"]["wave_size"]], [64, 64]);
        let args = kernel["args"].as_array().unwrap()[..4].iter();
        let layout: Value =
            args.map(|arg| json!([arg["offset"], arg["size"], arg["kind"]])).collect();
        let expected = json!([
            [0, 8, "global_buffer"],
            [8, 1, "by_value"],
            [16, 16, "by_value"],
            [32, 4, "dynamic_shared_pointer"]
        ]);
        assert_eq!(layout, expected, "v{version}");
    }
}

#[test]
fn the_text_names_what_matters() {
    let text = inspect(OBJECTS.version(5), "").expect(0).stdout;
    for expected in ["code object v5", "gfx900", "scale.kd", "global_buffer", "No problems found."]
    {
        assert_contains(&text, expected);
    }
}

#[test]
fn each_defect_is_named() {
    let sound = OBJECTS.version(5);
    assert_problems(&OBJECTS.relocatable, &["not linked"]);
    assert_problems(&OBJECTS.stripped, &["stripped"]);
    assert_problems(&patched(sound, &[(PROGRAM_HEADER_COUNT, 0)]), &["no program headers"]);
    assert_problems(&patched(sound, &[(MACHINE, 0)]), &["machine in e_flags is 0"]);
    assert_problems(
        &patched(sound, &[(MACHINE, 0x41)]),
        &["header says gfx1100, but its metadata says gfx900"],
    );
    assert_problems(
        &patched(sound, &[(ABI_VERSION, 2)]),
        &["v4, but its metadata is that of v5 or v6"],
    );
    assert_problems(&patched(sound, &[(ABI_VERSION, 9)]), &["ABI version is 9"]);
    assert_problems(&sound[..sound.len() - 100], &["truncated"]);
    assert_problems(
        &replaced(sound, b"amdhsa.kernels\x91", b"amdhsa.kernels\xdd"),
        &["metadata cannot be read"],
    );
}

#[test]
fn an_undefined_symbol_is_a_defect_only_if_the_code_refers_to_it() {
    assert_problems(&OBJECTS.needy, &["undefined symbols: helper"]);
    assert_problems(&OBJECTS.needy_relocatable, &["not linked", "undefined symbols: helper"]);
    assert_contains(&String::from_utf8_lossy(&OBJECTS.leftover), "\0unused\0");
    assert_problems(&OBJECTS.leftover, &[]);
}

#[test]
fn a_kernel_without_its_descriptor_symbol_is_a_defect() {
    let renamed = (0..2)
        .fold(OBJECTS.version(5).to_vec(), |it, _| replaced(&it, b"\0scale.kd\0", b"\0scale_kd\0"));
    assert_problems(&renamed, &["scale.kd, but it has no such symbol"]);
}

#[test]
fn a_descriptor_is_checked_against_the_metadata_and_itself() {
    let sound = OBJECTS.version(5);
    // The first segment is loaded at address 0, so the address is also the place in the file.
    let at =
        CodeObject::parse(sound).unwrap().kernels[0].descriptor.as_ref().unwrap().address as usize;
    assert_problems(
        &patched(sound, &[(at, 4)]),
        &["group segment size of scale is 4 in its descriptor, but 0"],
    );
    assert_problems(
        &patched(sound, &[(at + 57, 4)]),
        &["wave size of scale is 32 in its descriptor, but 64"],
    );
    assert_problems(&patched(sound, &[(at + 20, 1)]), &["where there is no code"]);
    assert_problems(&patched(sound, &[(at + 52, 0)]), &["has 0 user SGPRs"]);
    assert_problems(&patched(sound, &[(at + 56, 1)]), &["does not ask for the kernarg pointer"]);
}

#[test]
fn all_defects_are_listed_and_not_just_the_first() {
    let broken =
        patched(&OBJECTS.stripped, &[(ABI_VERSION, 0), (PROGRAM_HEADER_COUNT, 0), (MACHINE, 0)]);
    let expected = [
        "ABI version is 0",
        "e_flags is 0",
        "no program headers",
        "stripped",
        "metadata is that of v5",
    ];
    assert_problems(&broken, &expected);
}

#[test]
fn bitcode_names_its_producer() {
    let file = described(&OBJECTS.bitcode);
    assert_contains(file["producer"].as_str().unwrap(), "LLVM19.");
    assert_contains(file["data_layout"].as_str().unwrap(), "e-p:64:64");
    assert_eq!([&file["triple"], &file["problems"]], [&json!("amdgcn-amd-amdhsa"), &json!([])]);
    assert_problems(&OBJECTS.bitcode[..1000], &["truncated"]);
}

#[test]
fn bundles_are_opened_bare_compressed_and_inside_a_program() {
    let bare = bundle(&[("gfx900", OBJECTS.version(5)), ("gfx906", OBJECTS.version(4))]);
    let both = [compressed(&bare), vec![0; 77], bare.clone()].concat();
    let program = host_file(&[(".hip_fatbin", &both)]);

    for (file, entries) in [(compressed(&bare), 2), (bare, 2), (program, 4)] {
        let file = described(&file);
        assert_eq!(file["entries"].as_array().unwrap().len(), entries);
        assert_eq!(file["entries"][1]["code_object_version"], 4);
        assert_eq!(file["kernels"][0]["name"], "scale");
        assert_contains(
            file["problems"][0].as_str().unwrap(),
            "lists it as gfx906, but it is for gfx900",
        );
    }
}

#[test]
fn relocatable_device_code_is_found_in_the_sections_of_a_host_object() {
    let file = described(&host_file(&[
        ("__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx900", &OBJECTS.bitcode),
        ("__CLANG_OFFLOAD_BUNDLE__host-x86_64-pc-linux-gnu-", b"\0"),
    ]));
    assert_eq!([&file["target"], &file["entries"][0]["kind"]], ["gfx900", "bitcode"]);
    assert_eq!(file["problems"], json!([]));
}

#[test]
fn what_is_no_gpu_code_is_refused_with_the_reason() {
    let host_program = std::fs::read("/bin/sh").unwrap();
    for (file, reason) in [
        (&b""[..], "it is empty"),
        (b"__kernel void k() {}", "not a code object"),
        (&OBJECTS.version(5)[..40], "ends inside the ELF header"),
        (&host_program, "not for an AMD GPU, and it holds no offload bundle"),
    ] {
        assert_contains(&inspect(file, "").expect(2).stderr, reason);
    }
    assert_contains(
        &Project::new().rocmatrix("inspect absent").expect(2).stderr,
        "cannot read absent",
    );
    assert_contains(&Project::new().rocmatrix("inspect .").expect(2).stderr, "holds no code");
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let project = Project::new();
    File::create(project.path("sparse")).unwrap().set_len(5 << 30).unwrap();
    assert_contains(&project.rocmatrix("inspect sparse").expect(2).stderr, "limit of 4096 MiB");

    let claims_a_terabyte = patched(&compressed(b""), &[(21, 1)]);
    assert_contains(&inspect(&claims_a_terabyte, "").expect(2).stderr, "limit of 8.00 GiB");
}

#[test]
fn names_in_the_file_cannot_drive_the_terminal() {
    let text =
        inspect(&replaced(OBJECTS.version(5), b"float*", b"\x1b[2J\n*"), "").expect(0).stdout;
    assert_contains(&text, "\\u{1b}[2J\\n*");
}

#[test]
fn a_library_that_is_cut_short_is_called_so() {
    let project = Project::new();
    let whole = std::fs::read("/bin/sh").unwrap();
    project.write("part.so", &whole[..whole.len() - 500]);
    for (file, reason) in [("part.so", "cut short"), ("/bin/sh", "no offload bundle")] {
        assert_contains(&project.rocmatrix(&format!("inspect {file}")).expect(2).stderr, reason);
    }
}

#[test]
fn a_large_object_a_folder_and_a_wheel_are_summarised_in_a_few_lines() {
    let project = Project::with_matrix("[kernel.many]\nsource = 'many.cl'");
    let kernel = |number| format!("kernel void k{number}(global int *x) {{ *x = {number}; }}\n");
    project.write("many.cl", (0..40).map(kernel).collect::<String>());
    let objects = ["gfx1030", "gfx1100"].map(|target| {
        (target, built(&project, &format!("--rocm 6.3 --llvm 19 --target {target}")))
    });
    for (target, object) in &objects {
        project.write(&format!("objects/{target}"), object);
    }
    project.write(
        "many.whl",
        crate::audit::zip(&objects.each_ref().map(|(it, code)| (*it, &code[..]))),
    );

    let text = |args: &str| project.rocmatrix(&format!("inspect {args}")).expect(0).stdout;
    for path in ["objects", "many.whl"] {
        assert_contains(&text(path), "  gfx1030     40 kernels in 1 object, v5\n  gfx1100     40");
        assert!(text(path).lines().count() < 10);
    }
    assert_contains(&text("objects/gfx1030"), "Kernels       40\n");
    assert_eq!(text("objects/gfx1030 --kernels").matches("Descriptor").count(), 40);
    assert_eq!(text("many.whl --kernels=k39").matches("Descriptor").count(), 2);
}
