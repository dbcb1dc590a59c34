//! Where `audit` finds code, and what it does with damage and with input past its limits.

use std::io::Write;

use itertools::Itertools;
use rmpv::Value;
use serde_json::json;

use super::{audit, bundle_for, code, library, statuses, zip};
use crate::diagnose::objects::{built, compressed, host_file};
use crate::support::{Project, assert_contains};

fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

fn ar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ar::Builder::new(Vec::new());
    for (name, bytes) in members {
        archive
            .append(&ar::Header::new(name.as_bytes().into(), bytes.len() as u64), *bytes)
            .unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn message_pack<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.map(|(key, value)| (key.into(), value)).into())
}

fn encoded(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).unwrap();
    bytes
}

fn kpack(library: &str, target: &str) -> Vec<u8> {
    const HEADER_BYTES: usize = 16;
    let blob = zstd::encode_all(code(target), 1).unwrap();
    let blobs = [&1_u32.to_le_bytes()[..], &(blob.len() as u32).to_le_bytes(), &blob].concat();
    let entry = message_pack([(target, message_pack([("ordinal", 0.into())]))]);
    let index = message_pack([
        ("compression_scheme", "zstd-per-kernel".into()),
        ("zstd_offset", HEADER_BYTES.into()),
        ("toc", message_pack([(&format!("{library}#0"), entry)])),
    ]);
    let index_offset = (HEADER_BYTES + blobs.len()).to_le_bytes();
    [b"KPAK\x01\0\0\0".as_slice(), &index_offset, &blobs, &encoded(&index)].concat()
}

#[test]
fn code_is_found_in_every_kind_of_container() {
    let lib = library(&["gfx1100"]);
    let files = tar(&[("./usr/lib/liba.so", &lib)]);
    let packed_bundle = compressed(&bundle_for(&["gfx1100"]));
    for (name, bytes) in [
        ("bare.hsaco", code("gfx1100").to_vec()),
        ("compressed.co", packed_bundle.clone()),
        ("compressed.so", host_file(&[(".hip_fatbin", &packed_bundle)])),
        ("embedded.so", host_file(&[(".rodata", &[b"abc", code("gfx1100")].concat())])),
        ("a.tar.gz", gzip(&files)),
        ("a.tar.xz", liblzma::encode_all(&files[..], 1).unwrap()),
        ("a.conda", zip(&[("pkg-a.tar.zst", &zstd::encode_all(&files[..], 1).unwrap())])),
        ("a.deb", ar(&[("debian-binary", b"2.0\n"), ("data.tar.gz", &gzip(&files))])),
        ("liba.a", ar(&[("a.o", &lib)])),
        ("wheels.tar", tar(&[("a.whl", &zip(&[("liba.so", &lib)]))])),
        ("a.kpack", kpack("lib/liba.so", "gfx1100")),
    ] {
        let project = Project::new();
        let found = audit(project.write(name, bytes), &format!("{name} --gpu gfx1100"), 0);
        assert_eq!([&found["objects"], &found["problems"]], [&json!(1), &json!([])], "{name}");
    }
}

#[test]
fn the_offload_section_of_clangs_new_driver_is_read() {
    let project = Project::with_matrix(
        "[kernel.k]\ncompile = ['clang', '-xhip', '--offload-new-driver', '-fgpu-rdc', '-nogpulib',
         '--offload-arch=gfx90a,gfx1030', '-nogpuinc', '-c', 'k.hip', '-o', '{{ output }}']",
    );
    project.write("k.hip", "__attribute__((device)) int f() { return 1; }");
    project.write("k.o", built(&project, "--rocm 6.3 --llvm 19 --target gfx90a"));
    assert_eq!(audit(&project, "k.o", 0)["targets"], json!(["gfx90a", "gfx1030"]));
}

#[test]
fn a_library_whose_code_is_in_kpack_files_needs_the_one_for_the_gpu() {
    let reference = message_pack([
        ("kernel_name", "lib/liba.so#0".into()),
        ("kpack_search_paths", Value::Array(vec!["../.kpack/a_@GFXARCH@.kpack".into()])),
    ]);
    let project = Project::new();
    project.write("liba.so", host_file(&[(".rocm_kpack_ref", &encoded(&reference))]));
    project.write("device.whl", zip(&[(".kpack/a.kpack", &kpack("lib/liba.so", "gfx1100"))]));
    let alone = audit(&project, "liba.so --gpu gfx1100", 1);
    assert_contains(&alone["gpus"][0]["lacking"].to_string(), "no kpack file was given");
    let both = audit(&project, "liba.so device.whl --gpu gfx1100,gfx90a", 1);
    assert_eq!(statuses(&both), "gfx1100 covered, gfx90a missing");
}

#[test]
fn a_damaged_member_is_named_and_the_rest_is_read_but_no_gate_passes() {
    let (lib, packed) = (library(&["gfx1100"]), gzip(&library(&["gfx90a"])));
    let members = [
        ("cut.hsaco", &code("gfx90a")[..1000]),
        ("cut.so", &lib[..lib.len() / 2]),
        ("cut.so.gz", &packed[..100]),
        ("whole.so", &lib),
    ];
    let project = Project::new();
    for archive in [zip(&members), tar(&members)] {
        let found = audit(project.write("a", archive), "a --gpu gfx1100", 1);
        assert_eq!(statuses(&found), "gfx1100 covered");
        let files = found["problems"].as_array().unwrap().iter().map(|it| &it["file"]).dedup();
        assert_eq!(files.collect_vec(), ["a/cut.hsaco", "a/cut.so", "a/cut.so.gz"]);
    }
}

#[test]
fn nesting_and_unpacked_size_have_limits() {
    let nested = (0..13).fold(library(&["gfx1100"]), |inner, _| gzip(&inner));
    let mut huge = tar::Header::new_gnu();
    huge.set_path("huge").unwrap();
    huge.set_size(1 << 40);
    huge.set_cksum();
    let project = Project::new();
    project.write("nested", nested).write("huge.tar.gz", gzip(huge.as_bytes()));
    for (file, limit) in [("nested", "limit of 12 archives"), ("huge.tar.gz", "limit of 8.00 GiB")]
    {
        assert_contains(&project.rocmatrix(&format!("audit {file}")).expect(2).stderr, limit);
    }
}
